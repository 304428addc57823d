"""Profiles: a few short conditions that describe who is locked out.

They are found by sequential covering with a beam search, as in CN2 (Clark and Niblett, Machine Learning 1989). Sets of
rows are bit sets. The search is a heuristic, but the counts of what it finds are exact.
"""

import keyword
from collections.abc import Hashable, Iterator
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cfsolve.results.records.data_hash import as_numbers
from cfsolve.schema import Categorical, Feature, Numeric, Schema
from cfsolve.support.arrays import Flags, Floats
from cfsolve.support.text import printable, show

_MOST_PROFILES, _MOST_CONDITIONS = 5, 3
_BEAM = 8
_MOST_COLUMNS = 24  # The search keeps to the columns that do best alone.
_THRESHOLDS, _CATEGORIES = 16, 16  # These many are tried for each column.
_DIGITS = 3  # Thresholds are rounded to these significant digits.
_RECALL_WEIGHT = 0.1  # This is the square of beta in the F score: a profile should first of all be right.
_WORTH_A_CONDITION = 1.03  # Another condition must raise the score by this factor.
_LEAST_SHARE, _LEAST_ROWS = 0.05, 3  # A profile must add this much of the locked-out rows.

Bits = NDArray[np.uint64]


class ProfileCondition(NamedTuple):
    """A test of one column. A missing value passes only "missing" and "!="."""

    column: Hashable
    operator: Literal["<=", ">=", "==", "!=", "missing"]
    value: Any = None

    def __str__(self) -> str:
        """Write the condition as `DataFrame.query` reads it."""
        name = printable(self.column)
        name = name if name.isidentifier() and not keyword.iskeyword(name) else f"`{name}`"
        if self.operator == "missing":
            return f"{name}.isna()"
        return f"{name} {self.operator} {repr(self.value) if isinstance(self.value, str) else show(self.value)}"


class Profile(NamedTuple):
    """Conditions that hold together, and so make a box, with the rows that meet them."""

    conditions: tuple[ProfileCondition, ...]
    n: int
    n_locked_out: int
    proved: bool = False  # Every possible person who meets the conditions is locked out.

    @property
    def text(self) -> str:
        return " and ".join(map(str, self.conditions))


def find_profiles(table: pd.DataFrame, schema: Schema, locked_out: Flags) -> list[Profile]:
    """Return profiles that each add locked-out rows to those of the earlier ones."""
    if locked_out.all() or not locked_out.any():
        return []
    conditions, masks = _candidates(table, schema, locked_out)
    everyone, locked = _packed(np.ones_like(locked_out)), _packed(locked_out)
    # Most of a profile's rows must be locked out, or else twice the share among all rows.
    base = locked_out.mean()
    least_precision, least_added = min(2 * base, (1 + base) / 2), max(_LEAST_ROWS, _LEAST_SHARE * locked_out.sum())
    profiles: list[Profile] = []
    left = locked
    while conditions and len(profiles) < _MOST_PROFILES and _count(left) >= least_added:
        chosen = _best_conjunction(masks, left, everyone & ~locked)
        rows = np.bitwise_and.reduce(masks[list(chosen)])
        added, wrong = _count(rows & left), _count(rows & ~locked)
        if added < least_added or added < least_precision * (added + wrong):
            break
        profiles.append(Profile(tuple(conditions[at] for at in chosen), int(_count(rows)), int(_count(rows & locked))))
        left = left & ~rows
    return profiles


def _best_conjunction(masks: Bits, wanted: Bits, unwanted: Bits) -> tuple[int, ...]:
    """Return the positions of the conditions that together best pick out the wanted rows."""
    beam: list[tuple[tuple[int, ...], float]] = [((), 0.0)]
    best: tuple[int, ...] = (0,)
    best_score = 0.0
    for _ in range(_MOST_CONDITIONS):
        extended: dict[tuple[int, ...], float] = {}
        for chosen, score in beam:
            rows = np.bitwise_and.reduce(masks[list(chosen)])
            scores = _scores(masks, rows & wanted, rows & unwanted, _count(wanted))
            for at in np.argsort(-scores, kind="stable")[:_BEAM].tolist():
                if scores[at] > score * _WORTH_A_CONDITION:
                    extended[tuple(sorted((*chosen, at)))] = scores[at]
        beam = sorted(extended.items(), key=lambda entry: -entry[1])[:_BEAM]
        if beam and beam[0][1] > best_score * _WORTH_A_CONDITION:
            best, best_score = beam[0]
    return best


def _scores(masks: Bits, wanted: Bits, unwanted: Bits, total: int) -> Floats:
    hits = _count(masks & wanted)
    return hits / (hits + _count(masks & unwanted) + _RECALL_WEIGHT * total)


def _candidates(table: pd.DataFrame, schema: Schema, locked_out: Flags) -> tuple[list[ProfileCondition], Bits]:
    """Return the conditions that are worth combining, and the rows that meet each."""
    locked, others = _packed(locked_out), _packed(~locked_out)
    columns = []
    for feature in schema.features:
        for member in feature.parts:
            found = {
                condition: _packed(mask) for condition, mask in _conditions(table[member.name], member, locked_out)
            }
            if found:
                columns.append((_scores(np.array([*found.values()]), locked, others, _count(locked)).max(), found))
    columns.sort(key=lambda entry: -entry[0])
    kept = {condition: mask for _, found in columns[:_MOST_COLUMNS] for condition, mask in found.items()}
    return list(kept), np.array(list(kept.values()))


def _conditions(column: pd.Series, feature: Feature, locked_out: Flags) -> Iterator[tuple[ProfileCondition, Flags]]:
    if feature.locked:
        return
    if column.hasnans:
        yield ProfileCondition(feature.name, "missing"), column.isna().to_numpy()
    if isinstance(feature, Numeric):
        numbers = as_numbers(column)
        for threshold in _thresholds(numbers, locked_out):
            as_stored = feature.grid.precision(threshold)
            yield ProfileCondition(feature.name, ">=", threshold), numbers >= as_stored
            yield ProfileCondition(feature.name, "<=", threshold), numbers <= as_stored
    elif isinstance(feature, Categorical):
        known = feature.codes
        codes = np.array([known.get(value, -1) if isinstance(value, Hashable) else -1 for value in column.tolist()])
        sizes = np.bincount(codes[codes >= 0], minlength=len(known))
        among_locked = np.bincount(codes[locked_out & (codes >= 0)], minlength=len(known))
        commonest = np.lexsort((-sizes, -among_locked))[:_CATEGORIES].tolist()
        for code in commonest:
            yield ProfileCondition(feature.name, "==", feature.categories[code]), codes == code
        for code in np.argsort(-sizes, kind="stable")[:_CATEGORIES].tolist():
            yield ProfileCondition(feature.name, "!=", feature.categories[code]), codes != code


def _thresholds(numbers: Floats, locked_out: Flags) -> list[float]:
    """Return round numbers across the values of all rows and, more densely, of the locked-out rows."""
    levels = np.linspace(0, 1, _THRESHOLDS + 1)
    thresholds = set()
    for values in (numbers, numbers[locked_out]):
        values = values[np.isfinite(values)]
        for value in np.quantile(values, levels, method="nearest").tolist() if len(values) else []:
            thresholds.add(value if value.is_integer() else float(f"{value:.{_DIGITS}g}"))
    return sorted(thresholds)


def _packed(mask: Flags) -> Bits:
    padded = np.zeros(-(-len(mask) // 64) * 64, dtype=np.bool_)
    padded[: len(mask)] = mask
    return np.packbits(padded).view(np.uint64)


def _count(bits: Bits) -> Any:
    return np.bitwise_count(bits).sum(axis=-1, dtype=np.int64)
