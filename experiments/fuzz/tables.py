"""Small tables of awkward columns, restrictions on them, and the shapes in which users pass a row."""

from collections import namedtuple
from decimal import Decimal
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

from tests import oracle

ROWS = 120

# A numeric column holds the multiples of a step, from some multiple on: dtype, step, first multiple.
GRIDS = [
    ("int64", "1", 0),
    ("int64", "1", -3),
    ("int64", "500", 2),
    ("int64", "1", 2**24 - 3),
    ("int64", "100000007", 1),
    ("int32", "3", 5),
    ("int8", "15", -4),
    ("uint8", "30", 0),
    ("float64", "0.1", 0),
    ("float64", "0.1", -4),
    ("float64", "0.01", 1),
    ("float64", "2500", 4),
    ("float64", "0.000001", 1),
    ("float64", "0.001", 40600),
    ("float32", "0.1", 1),
    ("float32", "0.25", -3),
    ("float32", "0.001", 40600),
    ("Int64", "2", 0),
    ("Float64", "0.5", 1),
]
CATEGORIES = [["clerk", "cook", "nurse", "sales"], ["b", "a", "c"], ["é", "Z", "10"]]


class Table(NamedTuple):
    data: pd.DataFrame
    steps: dict
    derived: dict | None = None

    @property
    def numbers(self):
        return [*self.steps, *(self.derived or ())]

    @property
    def others(self):
        return [name for name in self.data if name not in self.numbers]


def table(chance, with_categories, with_missing):
    columns, steps = {}, {}
    for name in "abc"[: chance.whole(2, 3)]:
        dtype, step, first = chance.pick(*GRIDS)
        values = [
            float(Decimal(step) * (first + i)) for i in chance.numpy.integers(0, chance.whole(3, 8), ROWS).tolist()
        ]
        columns[name] = pd.Series(values).astype(dtype)
        steps[name] = int(step) if step.isdigit() else float(step)
        if with_missing and dtype.startswith("float") and chance.happens(0.6):
            columns[name] = columns[name].mask(chance.numpy.random(ROWS) < 0.15)
    for name in "pq"[: chance.whole(1, 2) if with_categories else 0]:
        names = chance.pick(*CATEGORIES)
        values = pd.Series(chance.numpy.choice(names, ROWS).tolist())
        dtypes = values.dtype, object, "category", pd.CategoricalDtype(names), pd.CategoricalDtype(names, ordered=True)
        columns[name] = values.astype(chance.pick(*dtypes))
    order = chance.numpy.permutation(list(columns)).tolist()
    return Table(pd.DataFrame(columns)[order], steps)


def with_derived(chance, table):
    """The table with a derived column or two, their formulas for the oracle, and perhaps bounds on them."""
    first, second = chance.numpy.permutation(table.numbers).tolist()[:2]
    formulas = {
        f"{first} / {second}": lambda a, b: a / b,
        f"{first} * {second} - {first}": lambda a, b: a * b - a,
        f"min({first} / ({second} - {first}), 2)": lambda a, b: np.minimum(a / (b - a), 2),
        f"sqrt({first}) + abs({second} - 1)": lambda a, b: np.sqrt(a) + abs(b - 1),
        f"round(log1p(max({first}, {second})), 3)": lambda a, b: np.log1p(np.maximum(a, b)).round(3),
    }
    data, derived = table.data.copy(), {}
    for name in "rs"[: chance.whole(1, 2)]:
        text, digits = chance.pick(*formulas), chance.pick(None, None, 1, 3)
        compute = partial(lambda formula, new, _: formula(new[first], new[second]), formulas[text])
        with np.errstate(all="ignore"):
            exact = compute(data[[first, second]].astype(float), None).replace([np.inf, -np.inf], np.nan)
        if digits is not None and 10.0**-digits < 128 * np.spacing(exact.abs().median()):
            digits = None  # Rounding that moves only the last few bits cannot be told from another way to compute.
        stored = exact if digits is None else exact.round(digits)
        if digits is not None and (stored.dropna() == exact.dropna()).all():
            digits = None  # Nothing in the data shows the rounding.
        elif digits is not None and (stored.dropna().round(digits - 1) == stored.dropna()).all():
            stored, digits = exact, None
        data[name] = stored if table.data.isna().any(axis=None) else stored.fillna(0.0)
        derived[name] = oracle.Derived(text, [first, second], compute, digits)
    return Table(data, table.steps, derived)


def scores(chance, data):
    """A noisy score that rises with some columns and waves with others."""
    values = pd.get_dummies(data).astype(float)
    values = ((values - values.mean()) / values.std().replace(0, 1)).fillna(1.5).to_numpy()
    linear, wavy = chance.numpy.normal(size=(2, values.shape[1]))
    score = values @ linear + np.sin(2 * values) @ wavy + chance.numpy.normal(size=len(data)) * chance.pick(0.1, 1)
    return score / score.std()


def restrictions(chance, table):
    """Keywords for `Schema.infer`, which the oracle takes too."""
    if table.derived:
        keywords = restrictions(chance, Table(table.data.drop(columns=list(table.derived)), table.steps))
        if chance.happens(0.3) and table.data["r"].notna().any():
            keywords["bounds"] = keywords.get("bounds", {}) | {"r": (None, float(table.data["r"].median()))}
        return keywords | {"derived": table.derived, "special": {name: [] for name in table.derived}}
    first, second = chance.numpy.permutation(table.numbers).tolist()[:2]
    low, high = table.data[first].min(), table.data[first].max()
    wider = tuple(
        float(Decimal(str(end)) + side * Decimal(str(table.steps[first]))) for end, side in [(low, 0), (high, 2)]
    )
    optional = {
        "immutable": [chance.pick(*table.data)],
        "increase_only": [first],
        "decrease_only": [second],
        "max_change": {second: 2 * table.steps[second]},
        "weights": {name: chance.pick(0.1, 1, 3) for name in table.data}
        | {name: chance.pick((0.2, 2), (3, 1)) for name in table.numbers if chance.happens(0.5)},
        "fillable": [name for name in table.data if table.data[name].isna().any()],
        "cost": chance.pick("squared", "squared", "mad", "percentile", "certifai"),
    }
    if table.data[first].dtype.itemsize > 1:
        optional["bounds"] = {first: wider}
    chosen = {name: value for name, value in optional.items() if chance.happens(0.6 if name == "fillable" else 0.25)}
    for name in chosen.get("immutable", ()):
        chosen["fillable"] = [each for each in chosen.get("fillable", ()) if each != name]
    return chosen | {"steps": table.steps}


def as_users_pass_it(chance, row):
    """A one-row frame as some other object that holds the same named values, in another order."""
    shuffled = row[chance.numpy.permutation(row.columns).tolist()]
    values = {name: shuffled[name].iloc[0] for name in shuffled}
    shapes = {
        "frame": lambda: row,
        "shuffled frame": lambda: shuffled.assign(unused="x"),
        "series": lambda: pd.Series(values, dtype=object),
        "dict": lambda: values,
        "namedtuple": lambda: namedtuple("Row", values)(**values),
        "arrow": lambda: pa.Table.from_pandas(shuffled, preserve_index=False),
        "polars": lambda: pl.from_pandas(shuffled),
    }
    name = chance.pick("frame", *shapes)
    return name, shapes[name]()
