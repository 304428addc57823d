"""Sorts rows into groups by their sensitive features."""

import math
from collections.abc import Hashable, Mapping
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cfsolve.errors import CfsolveError, listing, suggestion
from cfsolve.limits import MAX_GROUPS
from cfsolve.results.records.record import Grouping
from cfsolve.schema import Group, Schema
from cfsolve.schema.dtypes import plain

MISSING = "(missing)"
_NO_DUMMY = "(none)"


def group_rows(table: pd.DataFrame, schema: Schema, given: Any, reference: Any) -> tuple[Grouping, NDArray[np.intp]]:
    """The groups, and each row's position among them."""
    sources = _sources(table, schema, given)
    if not sources:
        raise CfsolveError("sensitive_features is empty. Name a column, or give each row's group.")
    names = tuple(name for name, _ in sources)
    if len(set(names)) < len(names):
        raise CfsolveError(f"The sensitive features {listing(names)} repeat a name. Give each its own.")
    codes, levels = zip(*(_levels(name, values) for name, values in sources), strict=True)
    sizes = [len(each) for each in levels]
    if math.prod(sizes) <= MAX_GROUPS:
        combinations, groups = list(product(*map(range, sizes))), np.asarray(np.ravel_multi_index(codes, sizes))
    else:
        seen, groups = np.unique(np.column_stack(codes), axis=0, return_inverse=True)
        combinations = seen.tolist()
    if len(combinations) > MAX_GROUPS:
        raise CfsolveError(
            f"{listing(names)} would make {len(combinations):,} groups, and the limit is {MAX_GROUPS:,}. "
            "Merge rare values, or cut numbers into bands with pandas.cut."
        )
    labels = tuple(tuple(each[code] for each, code in zip(levels, codes, strict=True)) for codes in combinations)
    frozen = tuple(dict.fromkeys(schema[name].name for name in names if name in schema))
    return Grouping(names, labels, _reference(labels, groups, reference), frozen), groups


def _sources(table: pd.DataFrame, schema: Schema, given: Any) -> list[tuple[Hashable, pd.Series]]:
    if isinstance(given, np.ndarray) and given.ndim == 2:
        return _sources(table, schema, list(given.T))
    if isinstance(given, pd.DataFrame | Mapping):
        return [(name, _aligned(table, values, name)) for name, values in given.items()]
    several = isinstance(given, list | tuple) and not _holds_labels(table, schema, given)
    parts = list(given) if several else [given]
    sources = []
    for i, part in enumerate(parts):
        if pd.api.types.is_list_like(part):
            name = getattr(part, "name", None)
            name = (f"group {i + 1}" if len(parts) > 1 else "group") if name is None else name
            sources.append((name, _aligned(table, part, name)))
        else:
            sources.append((part, _named(table, schema, part)))
    return sources


def _holds_labels(table: pd.DataFrame, schema: Schema, given: Any) -> bool:
    """Whether a list gives each row's group, and not the sensitive features."""
    if len(given) != len(table) or any(map(pd.api.types.is_list_like, given)):
        return False
    return len(set(given)) < len(given) or not any(part in table.columns or part in schema for part in given)


def _named(table: pd.DataFrame, schema: Schema, name: Hashable) -> pd.Series:
    if name in table.columns:
        if isinstance(column := table[name], pd.DataFrame):
            raise CfsolveError(f"The rows have more than one column named {name!r}. Keep one.")
        return column
    if name in schema and isinstance(feature := schema[name], Group):
        return _combinations(table[list(feature.columns)])
    if name is not None and name in table.index.names:
        return pd.Series(table.index.get_level_values(name))
    raise CfsolveError(f"The rows have no sensitive feature {name!r}. {suggestion(name, table.columns)}")


def _combinations(columns: pd.DataFrame) -> pd.Series:
    """For dummies, the name of the column that is 1; otherwise the values, joined."""
    known = columns.notna().all(axis=1).to_numpy()
    ones = columns[known] == 1
    labels = np.full(len(columns), None)
    if (ones | (columns[known] == 0)).all(axis=None) and (ones.sum(axis=1) <= 1).all():
        labels[known] = ones.idxmax(axis=1).where(ones.any(axis=1), _NO_DUMMY)
    else:
        labels[known] = [", ".join(map(str, values)) for values in columns[known].itertuples(index=False)]
    return pd.Series(labels)


def _aligned(table: pd.DataFrame, values: Any, name: Hashable) -> pd.Series:
    """A Series goes by its index, and anything else by position."""
    if isinstance(values, pd.Series):
        if values.index.equals(table.index):
            return values
        if not (values.index.is_unique and table.index.isin(values.index).all()):
            raise CfsolveError(
                f"The index of the sensitive feature {name!r} does not name each row once. "
                "Give it the rows' index, or pass its .to_numpy() to match by position."
            )
        return values.reindex(table.index)
    if isinstance(values, pd.DataFrame | set | Mapping) or getattr(values, "ndim", 1) != 1:
        raise CfsolveError(f"The sensitive feature {name!r} is not one value a row. Give a Series or a list.")
    series = pd.Series(values)
    if len(series) != len(table):
        raise CfsolveError(
            f"The sensitive feature {name!r} has {len(series):,} values for {len(table):,} rows. Give one for each."
        )
    return series


def _levels(name: Hashable, values: pd.Series) -> tuple[NDArray[np.intp], list[Any]]:
    """A categorical's unused categories are kept, as empty groups."""
    try:
        categorical = pd.Categorical(values)
    except TypeError:
        raise CfsolveError(f"The sensitive feature {name!r} holds lists or the like. Give single values.") from None
    levels = [plain(level) for level in categorical.categories.tolist()]
    codes = categorical.codes.astype(np.intp)
    if (codes < 0).any():
        label = MISSING
        while label in levels:
            label = f"({label})"
        codes[codes < 0] = len(levels)
        levels.append(label)
    return codes, levels


def _reference(labels: tuple[tuple[Any, ...], ...], groups: NDArray[np.intp], given: Any) -> int:
    if given is None:
        return int(np.bincount(groups).argmax())
    known = [label if len(label) > 1 else label[0] for label in labels]
    wanted = plain(given)
    wanted = wanted[0] if len(labels[0]) == 1 and isinstance(wanted, tuple) and len(wanted) == 1 else wanted
    if wanted not in known:
        raise CfsolveError(f"The reference {given!r} is not one of the groups. {suggestion(given, known)}")
    return known.index(wanted)
