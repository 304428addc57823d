"""Reads a feature from its table in the file. Settings and restrictions go through the same code as in `infer`."""

import reprlib
from collections.abc import Hashable
from dataclasses import replace
from decimal import Decimal
from itertools import pairwise
from typing import Any

import pandas as pd

from cfsolve.errors import CfsolveError
from cfsolve.schema import restrictions, settings
from cfsolve.schema.arguments import LARGEST_EXPONENT, as_decimal, as_list, is_among, place, speller
from cfsolve.schema.boxing import NUMBER_TYPES, Boxing, can_box
from cfsolve.schema.columns import (
    declared_categories,
    locked_categorical,
    locked_numeric,
    require_distinct,
    require_few,
)
from cfsolve.schema.dtypes import Dtype, Dtypes, as_category, is_numeric, precision_of
from cfsolve.schema.features import Categorical, Direction, Feature, Group, Hint, Lock, Numeric, Ordinal
from cfsolve.schema.file.table import Table
from cfsolve.schema.file.vocabulary import KINDS, decode, named_dtype
from cfsolve.schema.grid import Grid
from cfsolve.schema.groups import make_group
from cfsolve.schema.infer import require_narrow
from cfsolve.schema.special import read_codes, with_codes

COMMON_KEYS = ("name", "kind", "label", "unit", "has_missing")
WHOLE_FEATURE_KEYS = ("mutable", "fillable", "weight", "hint", "locked")
KEYS = {
    "numeric": ("dtype", "holds", "special", "bounds", "step", "direction", "max_change", "mad", "percentiles"),
    "categorical": ("dtype", "special", "categories", "choices", "transitions"),
    "ordinal": ("dtype", "special", "categories", "choices", "transitions", "direction", "max_change"),
    "group": ("column", "categories", "ones", "choices", "transitions"),
}
_SETTINGS = {"weight": settings.with_weight, "label": settings.with_label, "unit": settings.with_unit}


def read_features(tables: list[Any], dtypes: dict[Hashable, Dtype], *, members: bool = False) -> list[Feature]:
    """Return the features, or a group's columns, and add their dtypes to `dtypes`."""
    require_narrow(len(dtypes) + len(tables))
    noun = "column" if members else "feature"
    features = []
    for number, entries in enumerate(tables, 1):
        with place(f"{noun} number {number}"):
            table = Table(entries)
            name = decode(table.require("name"))
        with place(f"{noun} {name!r}"):
            features.append(_feature(name, table, dtypes, member=members))
    return features


def _feature(name: Hashable, table: Table, dtypes: dict[Hashable, Dtype], *, member: bool) -> Feature:
    kind = table.word("kind", [kind for kind in KINDS if not (member and kind == "group")]) or table.require("kind")
    owner = f"a group's {kind} column" if member else f"this {kind} feature"
    table.allow([*COMMON_KEYS, *KEYS[kind], *(() if member else WHOLE_FEATURE_KEYS)], owner)
    if kind == "group":
        feature: Feature = _group(name, table, dtypes)
    else:
        dtypes[name] = _dtype(table.require("dtype"))
        codes = read_codes(name, decode(table.get("special", list) or []), dtypes[name], numeric=kind == "numeric")
        feature = with_codes(_column(name, KINDS[kind], table, dtypes[name]), codes)
    return _restricted(_configured(feature, table), table, dtypes)


def _dtype(given: Any) -> Dtype:
    if isinstance(given, str):
        return named_dtype(given.strip())
    with place("dtype"):
        table = Table(given)
        table.allow(["of", "ordered", "categories"], "a category dtype")
        held_as, values = named_dtype(table.require("of", str)), decode(table.require("categories", list))
        ordered = bool(table.get("ordered", bool))
        try:
            return pd.CategoricalDtype(pd.Index(values, dtype=held_as, tupleize_cols=False), ordered)
        except (TypeError, ValueError, OverflowError, NotImplementedError) as error:
            raise CfsolveError(f"Its categories must be distinct values of {held_as} ({error}).") from None


def _column(name: Hashable, kind: type[Feature], table: Table, dtype: Dtype) -> Feature:
    boxing = read_boxing(table, dtype) if kind is Numeric else None
    if word := table.word("locked", Lock):
        table.allow([*COMMON_KEYS, *WHOLE_FEATURE_KEYS, "dtype", "holds"], "a locked feature, which cannot change")
        if kind is Numeric:
            return replace(locked_numeric(name, Lock(word), precision_of(dtype)), boxing=boxing)
        return locked_categorical(name, Lock(word))
    if kind is Numeric:
        return replace(_numeric(name, table, dtype), boxing=boxing)
    categories = declared_categories(name, decode(table.require("categories", list)), dtype)
    return (Ordinal if kind is Ordinal else Categorical)(name=name, categories=categories)


def read_boxing(table: Table, dtype: Dtype) -> Boxing | None:
    """Return how a numeric column holds its numbers, if its dtype does not say."""
    number_type: Any = table.word("holds", NUMBER_TYPES)
    if number_type and can_box(dtype):
        return Boxing(number_type, dtype)
    if not number_type and is_numeric(dtype):
        return None
    raise CfsolveError(
        f"A numeric feature needs an integer or float dtype, or else 'object' and the key holds. It has {dtype}."
    )


def read_percentiles(table: Table) -> tuple[float, ...]:
    percentiles = tuple(_statistic(value, "Each percentile") for value in table.require("percentiles", list))
    if len(percentiles) != 101 or any(low > high for low, high in pairwise(percentiles)):
        raise CfsolveError("percentiles must be 101 numbers in rising order. Infer the schema again.")
    return percentiles


def _numeric(name: Hashable, table: Table, dtype: Dtype) -> Numeric:
    percentiles = read_percentiles(table)
    mad = _statistic(table.require("mad"), "mad")
    if mad < 0:
        raise CfsolveError(f"mad must be 0 or more, not {mad}.")
    ends = percentiles[0], percentiles[-1]
    grid = Grid(Decimal(1), precision_of(dtype))
    feature = Numeric(name=name, grid=grid, bounds=ends, percentiles=percentiles, mad=mad)
    bounds = table.get("bounds", list)
    return settings.with_grid(feature, dtype, table.require("step"), ends if bounds is None else bounds)


def _statistic(value: Any, what: str) -> float:
    # Tiny values are data like any other, though no setting may be that small.
    ordinary = type(value) in (int, float) and abs(value) < 10.0**LARGEST_EXPONENT
    return float(value if ordinary else as_decimal(value, what))


def _group(name: Hashable, table: Table, dtypes: dict[Hashable, Dtype]) -> Group:
    members = read_features(table.require("column", list), dtypes, members=True)
    if table.get("locked") is not None or not members:
        raise CfsolveError("A group needs at least one [[feature.column]], and cannot be locked.")
    if (table.get("ones") is None) == (table.get("categories") is None):
        raise CfsolveError("A group needs either categories or ones. Give one of the two.")
    one_hot = table.get("ones") is not None
    rows = decode(table.get("ones" if one_hot else "categories", list))
    require_few(name, len(rows))
    require_distinct(name, rows)
    combinations = _one_hot(rows, members, dtypes) if one_hot else [_row(row, members, dtypes) for row in rows]
    require_distinct(name, combinations)
    return make_group(name, members, combinations)


def _row(row: Any, members: list[Feature], dtypes: Dtypes) -> tuple[Any, ...]:
    if not isinstance(row, tuple) or len(row) != len(members):
        raise CfsolveError(f"Each category needs {len(members)} values, one a column, unlike {reprlib.repr(row)}.")
    return tuple(_member_value(member, value, dtypes) for member, value in zip(members, row, strict=True))


def _member_value(member: Feature, value: Any, dtypes: Dtypes) -> Any:
    if isinstance(member, Categorical):
        return member.categories[restrictions.code_of(member, value, "A combination", dtypes)]
    return as_category(value, dtypes[member.name], member.name)


def _one_hot(rows: tuple[Any, ...], members: list[Feature], dtypes: Dtypes) -> list[tuple[Any, ...]]:
    """Expand the entries of `ones`, each of which names the column that is 1 or none, into whole combinations."""
    positions = {(member.name,): position for position, member in enumerate(members)}
    zeros = [as_category(0, dtypes[member.name], member.name) for member in members]
    combinations = []
    for row in rows:
        values = zeros.copy()
        if is_among(row, positions):
            values[positions[row]] = _member_value(members[positions[row]], 1, dtypes)
        elif row != ():
            raise CfsolveError(f"Each entry of ones lists one of the group's columns or none, unlike {row!r}.")
        combinations.append(tuple(values))
    return combinations


def _configured(feature: Feature, table: Table) -> Feature:
    """Return the feature with the table's settings, such as its weight and label."""
    for key, change in _SETTINGS.items():
        if (value := table.get(key)) is not None:
            feature = change(feature, value)
    if table.get("fillable", bool):
        feature = settings.made_fillable(feature)
    if table.get("has_missing", bool):
        feature = replace(feature, has_missing=True)
    hint = table.word("hint", Hint)
    return replace(feature, hint=Hint(hint)) if hint else feature


def _restricted(feature: Feature, table: Table, dtypes: Dtypes) -> Feature:
    """Return the feature with the table's restrictions."""
    mutable = table.get("mutable", bool)
    if mutable:
        settings.require_unlocked(feature, "mutable")
    elif mutable is not None:
        feature = restrictions.frozen(feature)
    if (direction := Direction(table.word("direction", Direction) or Direction.ANY)) is not Direction.ANY:
        feature = restrictions.with_direction(feature, direction)
    if (limit := table.get("max_change")) is not None:
        feature = restrictions.with_max_change(feature, limit)
    return _with_moves(feature, table, dtypes) if isinstance(feature, Categorical) else feature


def _with_moves(feature: Categorical, table: Table, dtypes: Dtypes) -> Feature:
    """Return the feature with the table's choices and transitions, whose categories may be in any letter case."""
    spell = speller(feature.categories)

    def categories(given: Any) -> list[Any]:
        return [spell(value) for value in as_list(decode(given), "Categories")]

    narrowed: Feature = feature
    if (choices := table.get("choices")) is not None:
        narrowed = restrictions.with_choices(narrowed, categories(choices), dtypes)
    moves = {}
    for start, ends in _transitions(table.get("transitions")):
        if (origin := spell(decode(start))) in moves:
            raise CfsolveError(f"transitions lists {origin!r} twice. Merge the two entries.")
        moves[origin] = categories(ends)
    return restrictions.with_transitions(narrowed, moves, dtypes) if moves else narrowed


def _transitions(given: Any) -> list[tuple[Any, Any]]:
    """Return the pairs in a list of {from, to} tables, or in one table whose keys are text categories."""
    if isinstance(given, dict):
        return list(given.items())
    with place("transitions"):
        tables = [Table(entry) for entry in as_list(given, "It")]
        for table in tables:
            table.allow(["from", "to"], "a transition")
        return [(table.require("from"), table.require("to")) for table in tables]
