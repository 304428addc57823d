"""Turns a table into its unrestricted features."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from cfsolve.errors import CfsolveError, listing
from cfsolve.limits import MAX_FEATURES
from cfsolve.schema.arguments import as_items, as_list, known_names, require_known
from cfsolve.schema.boxing import as_floats, boxing_of
from cfsolve.schema.columns import declared_ordinal, describe
from cfsolve.schema.dtypes import plain
from cfsolve.schema.dummies import find_dummies
from cfsolve.schema.features import Feature
from cfsolve.schema.groups import declared_groups, make_group, require_movable, seen_combinations
from cfsolve.schema.special import codes_of, is_ordinary, with_codes
from cfsolve.support.tables import to_pandas

Columns = dict[Hashable, pd.Series]


def columns_of(data: Any) -> Columns:
    """Return the columns of a table or 2-D array by name."""
    table = to_pandas(data)
    if not isinstance(table, pd.DataFrame | np.ndarray) or table.ndim != 2:
        shape = f" of shape {data.shape}" if isinstance(getattr(data, "shape", None), tuple) else ""
        raise CfsolveError(
            "The data must be a table (pandas, Polars or Arrow) or a 2-D NumPy array, "
            f"not a {type(data).__name__}{shape}. {_conversion_advice(data)}"
        )
    if isinstance(table, np.ndarray) and table.dtype.kind == "V":
        raise CfsolveError("The data is a 2-D array of records. Pass a 1-D one, with a record for each row.")
    if 0 in table.shape:
        raise CfsolveError(f"The data is empty (shape {table.shape}). Pass the rows the model was fitted on.")
    require_narrow(table.shape[1])
    if isinstance(table, np.ndarray):
        # An array has one dtype, so the numbers among its objects had no choice.
        table = pd.DataFrame(table).infer_objects() if table.dtype == object else pd.DataFrame(table, copy=False)
    require_unique([plain(name) for name in table.columns])
    for name, column in table.items():
        _require_readable(name, column)
    return {plain(name): column for name, column in table.items()}


def _require_readable(name: Hashable, column: pd.Series) -> None:
    """Refuse the objects on which pandas or a cast to float raises: signalling NaNs and integers past 10**308."""
    try:
        if boxing_of(column):
            as_floats(column)
    except ArithmeticError:
        raise CfsolveError(
            f"Column {name!r} holds a number that does not fit a float. Replace it with NaN for missing."
        ) from None


def _conversion_advice(data: Any) -> str:
    if isinstance(data, str | PathLike):
        return "Read a file of data into a DataFrame first, or a schema file with Schema.load."
    if isinstance(data, pd.Series):
        return "Pass all the columns that the model was fitted on; to_frame() makes a table of one."
    for method in ("toarray", "collect", "toPandas", "compute", "numpy"):
        if hasattr(type(data), method):
            return f"Convert it first, with {method}()."
    return "Pass the rows that the model was fitted on, for example as pandas.DataFrame(rows)."


def require_narrow(width: int) -> None:
    if width > MAX_FEATURES:
        raise CfsolveError(
            f"There are {width:,} columns, and the limit is {MAX_FEATURES:,}. "
            "Pass the raw columns, and leave encoding to the model's pipeline."
        )


def require_unique(names: list[Hashable]) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise CfsolveError(f"The name {listing(repeated)} is used more than once. Give each its own name.")


def infer_features(columns: Columns, categorical: Any, ordinal: Any, groups: Any, special: Any) -> tuple[Feature, ...]:
    """Return a feature for each group and each other column, in the order of the columns."""
    declared = declared_groups(groups, columns)
    grouped = {member for members in declared.values() for member in members}
    singles = _single_features(columns, categorical, ordinal, special, grouped)
    free = {name: column for name, column in columns.items() if name not in grouped}
    owners = dict(singles)
    for name, members in [*declared.items(), *find_dummies(free, {*columns, *declared}).items()]:
        if members != [name]:  # A column declared as its own group just stays out of any other.
            parts = [singles[member] for member in members]
            require_movable(name, parts)
            ordinary = np.ones(len(columns[members[0]]), dtype=np.bool_)
            for part in parts:
                if part.special:
                    ordinary &= is_ordinary(columns[part.name], part.special)
            combinations = seen_combinations(name, [columns[member] for member in members], ordinary)
            owners.update(dict.fromkeys(members, make_group(name, parts, combinations)))
    return tuple({feature.name: feature for feature in owners.values()}.values())


def _single_features(
    columns: Columns, categorical: Any, ordinal: Any, special: Any, grouped: set[Hashable]
) -> dict[Hashable, Feature]:
    """Describe each column on its own, by the values that are not special codes."""
    unordered = set(known_names(categorical, columns, "categorical"))
    levels, declared_codes = _declared_levels(ordinal, columns, unordered), dict(as_items(special, "special"))
    for name in declared_codes:
        require_known(name, columns, "special")
    features = {}
    for name, column in columns.items():
        codes = codes_of(name, column, declared_codes.get(name), listed=name in unordered or name in levels)
        ordinary = column[is_ordinary(column, codes)] if codes else column
        if name in levels:
            feature: Feature = declared_ordinal(name, ordinary, levels[name])
        else:
            feature = describe(name, ordinary, categorical=name in unordered, listed=name in grouped)
        features[name] = replace(with_codes(feature, codes), has_missing=column.hasnans)
    return features


def _declared_levels(ordinal: Any, columns: Columns, unordered: set[Hashable]) -> dict[Hashable, list[Any]]:
    declared = {}
    for name, levels in as_items(ordinal, "ordinal"):
        require_known(name, columns, "ordinal")
        if name in unordered:
            raise CfsolveError(f"{name!r} is listed as both categorical and ordinal. Keep one of the two.")
        if isinstance(levels, set | frozenset):
            raise CfsolveError(f"The levels of {name!r} are a set, which has no order. Pass a list.")
        declared[name] = as_list(levels, f"The levels of {name!r}")
    return declared
