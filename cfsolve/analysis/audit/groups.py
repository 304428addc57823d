"""Sorts rows into groups by their sensitive features, or into strata by their control features."""

import math
from collections.abc import Hashable, Mapping, Set
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from cfsolve.errors import CfsolveError, listing, suggestion
from cfsolve.limits import MAX_GROUPS
from cfsolve.results.records.record import Grouping
from cfsolve.schema import Group, Schema
from cfsolve.schema.dtypes import plain
from cfsolve.support.arrays import Indices
from cfsolve.support.tables import named_values, to_pandas

MISSING = "(missing)"
_NO_DUMMY = "(none)"

Source = tuple[Hashable, pd.Series]


def group_rows(
    table: pd.DataFrame, schema: Schema, given: Any, reference: Any = None, role: str = "sensitive"
) -> tuple[Grouping, Indices]:
    """Return the groups, with nothing frozen yet, and each row's position among them."""
    sources = _SourceReader(table, schema, role).sources(given)
    if not sources:
        raise CfsolveError(f"{role}_features is empty. Name a column, or give each row's group.")
    names = tuple(name for name, _ in sources)
    if len(set(names)) < len(names):
        raise CfsolveError(f"The {role} features {listing(names)} repeat a name. Give each its own.")
    codes, levels = zip(*(_levels(name, values, role) for name, values in sources), strict=True)
    sizes = [len(each) for each in levels]
    if math.prod(sizes) <= MAX_GROUPS:
        combinations, groups = list(product(*map(range, sizes))), np.asarray(np.ravel_multi_index(codes, sizes))
    else:
        seen, groups = np.unique(np.column_stack(codes), axis=0, return_inverse=True)
        combinations, groups = seen.tolist(), groups.ravel()
    if len(combinations) > MAX_GROUPS:
        raise CfsolveError(
            f"{listing(names)} would make {len(combinations):,} groups, and the limit is {MAX_GROUPS:,}. "
            "Merge rare values, or cut numbers into bands with pandas.cut."
        )
    labels = tuple(tuple(each[code] for each, code in zip(levels, codes, strict=True)) for codes in combinations)
    return Grouping(names, labels, _reference(labels, groups, reference), frozen=()), groups


def level_codes(grouping: Grouping, groups: Indices, part: int) -> tuple[list[Hashable], Indices]:
    """Return the values of one of the grouping's names, and each row's position among them."""
    position: dict[Hashable, int] = {}
    by_group = [position.setdefault(label[part], len(position)) for label in grouping.labels]
    return list(position), np.array(by_group, dtype=np.intp)[groups]


@dataclass(frozen=True)
class _SourceReader:
    """Turns whatever the user gave into named columns that are in the order of the rows."""

    table: pd.DataFrame
    schema: Schema
    role: str

    def sources(self, given: Any) -> list[Source]:
        if self._is_name(given):
            return [(given, self._named(given))]
        if isinstance(given, Mapping) and given and not any(map(pd.api.types.is_list_like, given.values())):
            given = pd.Series(given)  # It maps each row's label to its group.
        elif isinstance(given, list | tuple) and given and all(map(self._is_record, given)):
            given = pd.DataFrame([dict(named_values(row) or {}) for row in given]).to_dict("list")
        elif not isinstance(given, Mapping):
            given = self._converted(given)
        if isinstance(given, pd.DataFrame | Mapping):
            return [(name, self._aligned(values, name)) for name, values in given.items()]
        if isinstance(given, np.ndarray) and given.ndim == 2:
            if len(given) != len(self.table):
                raise CfsolveError(
                    f"The {self.role} features have the shape {given.shape}, but there are {len(self.table):,} rows. "
                    "Give one line for each row."
                )
            given = list(given.T)
        parts = list(given) if self._lists_features(given) else [given]
        unnamed = "group" if self.role == "sensitive" else self.role
        return [self._source(part, f"{unnamed} {i}" if len(parts) > 1 else unnamed) for i, part in enumerate(parts, 1)]

    def _converted(self, given: Any) -> Any:
        """Return another library's table or column in pandas. If it has no index, it gets that of the rows."""
        converted = to_pandas(given)
        if converted is given or not isinstance(converted, pd.DataFrame | pd.Series):
            return given
        if isinstance(converted.index, pd.RangeIndex) and len(converted) == len(self.table):
            return converted.set_axis(self.table.index)
        return converted

    def _is_name(self, given: Any) -> bool:
        if not isinstance(given, str | int | tuple) or not pd.api.types.is_hashable(given):
            return False
        return given in self.schema or given in set(self.table.columns)

    def _is_record(self, part: Any) -> bool:
        return not isinstance(part, pd.Series | np.ndarray) and named_values(part) is not None

    def _lists_features(self, given: Any) -> bool:
        """Tell a list of features from a list of each row's group."""
        if not isinstance(given, list | tuple):
            return False
        if len(given) != len(self.table):
            is_far_too_long = len(given) > len(self.table.columns) and not any(map(self._is_name, given))
            return not is_far_too_long or any(map(pd.api.types.is_list_like, given))
        if any(map(pd.api.types.is_list_like, given)):
            return not all(isinstance(part, tuple) and len(part) != len(given) for part in given)
        return any(map(self._is_name, given)) and not pd.Index(given, dtype=object).has_duplicates

    def _source(self, part: Any, unnamed: str) -> Source:
        if self._is_name(part) or pd.api.types.is_scalar(part):
            return part, self._named(part)
        part = self._converted(part)
        name = getattr(part, "name", None)
        name = name if pd.api.types.is_hashable(name) and name not in (None, "") else unnamed
        return name, self._aligned(part, name)

    def _named(self, name: Hashable) -> pd.Series:
        table = self.table
        if name in table.columns:
            if isinstance(column := table[name], pd.DataFrame):
                raise CfsolveError(f"The rows have more than one column named {name!r}. Keep one.")
            return column
        if name in self.schema and isinstance(feature := self.schema[name], Group):
            return _combinations(table[list(feature.columns)])
        if isinstance(name, str) and name in table.index.names:
            return pd.Series(table.index.get_level_values(name))
        raise CfsolveError(f"The rows have no {self.role} feature {name!r}. {suggestion(name, table.columns)}")

    def _aligned(self, values: Any, name: Hashable) -> pd.Series:
        """Match a Series or a mapping to the rows by their labels, and anything else by position."""
        index = self.table.index
        values = pd.Series(values) if isinstance(values, Mapping) else self._converted(values)
        if isinstance(values, pd.Series):
            if values.index.equals(index):
                return values
            labels, wanted = values.index.to_flat_index(), index.to_flat_index()
            if not (labels.is_unique and wanted.isin(labels).all()):
                raise CfsolveError(
                    f"The index of the {self.role} feature {name!r} does not name each row once. "
                    "Give it the rows' index, or pass its .to_numpy() to match by position."
                )
            return values.iloc[labels.get_indexer(wanted)]
        is_column = pd.api.types.is_list_like(values) and hasattr(values, "__len__") and getattr(values, "ndim", 1) == 1
        if not is_column or isinstance(values, Set):
            raise CfsolveError(
                f"The {self.role} feature {name!r} is a {type(values).__name__}, which is not one value a row. "
                "Give a column's name, a Series or a list."
            )
        series = pd.Series(values.to_flat_index() if isinstance(values, pd.MultiIndex) else values)
        if len(series) != len(index):
            raise CfsolveError(
                f"The {self.role} feature {name!r} has {len(series):,} values for {len(index):,} rows. "
                "Give one for each."
            )
        return series


def _combinations(columns: pd.DataFrame) -> pd.Series:
    """Name each row by its dummy that is 1, or else by its values."""
    known = columns.notna().all(axis=1).to_numpy()
    ones = columns[known] == 1
    labels = np.full(len(columns), None)
    if (ones | (columns[known] == 0)).all(axis=None) and (ones.sum(axis=1) <= 1).all():
        labels[known] = ones.idxmax(axis=1).where(ones.any(axis=1), _NO_DUMMY)
    else:
        labels[known] = [", ".join(map(str, values)) for values in columns[known].itertuples(index=False)]
    return pd.Series(labels)


def _levels(name: Hashable, values: pd.Series, role: str) -> tuple[Indices, list[Any]]:
    """Return each row's code, and the values that they stand for. A categorical keeps its unused categories."""
    try:
        categorical = pd.Categorical(values)
    except (TypeError, ValueError, NotImplementedError):
        raise CfsolveError(
            f"The {role} feature {name!r} holds lists or other values that cannot be labels. Give text or numbers."
        ) from None
    levels = [plain(level) for level in categorical.categories.tolist()]
    codes = categorical.codes.astype(np.intp)
    if (codes < 0).any():
        label = MISSING
        while label in levels:
            label = f"({label})"
        codes[codes < 0] = len(levels)
        levels.append(label)
    return codes, levels


def _reference(labels: tuple[tuple[Any, ...], ...], groups: Indices, given: Any) -> int:
    if given is None:
        return int(np.bincount(groups).argmax())
    position = {label: g for g, label in enumerate(labels)}
    wanted = plain(tuple(given) if isinstance(given, list) else given)
    for label in ((wanted,), wanted) if pd.api.types.is_hashable(wanted) else ():
        if label in position:
            return position[label]
    known = [label if len(label) > 1 else label[0] for label in labels]
    raise CfsolveError(f"The reference {given!r} is not one of the groups. {suggestion(given, known)}")
