"""From a table to its unrestricted features."""

from collections import Counter
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from cfsolve.errors import CfsolveError, listing
from cfsolve.limits import MAX_FEATURES
from cfsolve.schema.arguments import as_items, as_list, known_names, require_known
from cfsolve.schema.columns import declared_ordinal, describe
from cfsolve.schema.dtypes import plain
from cfsolve.schema.dummies import find_dummies
from cfsolve.schema.features import Feature
from cfsolve.schema.groups import declared_groups, make_group, require_movable, seen_combinations

Columns = dict[Hashable, pd.Series]


def read_columns(data: Any) -> Columns:
    """The columns of a DataFrame or 2-D array, by name."""
    if not isinstance(data, pd.DataFrame | np.ndarray) or data.ndim != 2:
        shape = f" of shape {data.shape}" if hasattr(data, "shape") else ""
        raise CfsolveError(
            f"The data must be a pandas DataFrame or a 2-D NumPy array, not a {type(data).__name__}{shape}. "
            "Convert it first, for example with pandas.DataFrame, to_pandas or toarray."
        )
    if 0 in data.shape:
        raise CfsolveError(f"The data is empty (shape {data.shape}). Pass the rows the model was fitted on.")
    require_narrow(data.shape[1])
    if isinstance(data, np.ndarray) and data.dtype == object:
        data = pd.DataFrame(data).infer_objects()  # an array has one dtype, so its numbers had no choice
    frame = data if isinstance(data, pd.DataFrame) else pd.DataFrame(data, copy=False)
    require_unique([plain(name) for name in frame.columns])
    return {plain(name): column for name, column in frame.items()}


def require_narrow(width: int) -> None:
    if width > MAX_FEATURES:
        raise CfsolveError(
            f"There are {width:,} columns, and the limit is {MAX_FEATURES:,}. "
            "Pass the raw columns, and leave encoding to the model's pipeline."
        )


def require_unique(names: list[Hashable]) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise CfsolveError(f"The name {listing(repeated)} is used more than once. Give each its own name.")


def infer_features(columns: Columns, categorical: Any, ordinal: Any, groups: Any) -> tuple[Feature, ...]:
    declared = declared_groups(groups, columns)
    grouped = {member for members in declared.values() for member in members}
    singles = _single_features(columns, categorical, ordinal, grouped)
    free = {name: column for name, column in columns.items() if name not in grouped}
    owners = dict(singles)
    for name, members in [*declared.items(), *find_dummies(free, {*columns, *declared}).items()]:
        if members != [name]:  # a column declared as its own group just stays out of any other
            parts = [singles[member] for member in members]
            require_movable(name, parts)
            combinations = seen_combinations(name, [columns[member] for member in members])
            group = make_group(name, parts, combinations)
            owners.update(dict.fromkeys(members, group))
    return tuple({feature.name: feature for feature in owners.values()}.values())


def _single_features(
    columns: Columns, categorical: Any, ordinal: Any, grouped: set[Hashable]
) -> dict[Hashable, Feature]:
    unordered = set(known_names(categorical, columns, "categorical"))
    ordinals = {}
    for name, levels in as_items(ordinal, "ordinal"):
        require_known(name, columns, "ordinal")
        if name in unordered:
            raise CfsolveError(f"{name!r} is listed as both categorical and ordinal. Keep one of the two.")
        if isinstance(levels, set | frozenset):
            raise CfsolveError(f"The levels of {name!r} are a set, which has no order. Pass a list.")
        ordinals[name] = declared_ordinal(name, columns[name], as_list(levels, f"The levels of {name!r}"))
    return {
        name: ordinals.get(name) or describe(name, column, categorical=name in unordered, listed=name in grouped)
        for name, column in columns.items()
    }
