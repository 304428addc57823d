"""Points: rows as float64 vectors with one entry per feature, and the way back to the user's columns.

An entry is a numeric feature's value (NaN if missing), or the code of any other feature's value. A schema with
derived columns adds entries after those of its features, which following.py describes.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cfsolve.errors import CfsolveError
from cfsolve.problem.following import Following
from cfsolve.schema.derived import Original, has_column
from cfsolve.schema.dtypes import numpy_dtype
from cfsolve.schema.features import Categorical, Feature, Group, Numeric
from cfsolve.support.compat import frame_from_blocks
from cfsolve.support.tables import to_array

Points = NDArray[np.float64]


class Layout:
    """The dtypes and the value codes that a batch of rows needs.

    A feature's *levels* are its categories, then its *extras*: missing or unseen values, which a row may keep but
    never change to.
    """

    def __init__(
        self,
        features: Sequence[Feature],
        dtypes: Mapping[Hashable, Any],
        extras: Mapping[int, tuple[Any, ...]] | None = None,
    ) -> None:
        self.features = tuple(features)
        self.boxings = {each.name: each.boxing for each in features if isinstance(each, Numeric) and each.boxing}
        unseen = dict.fromkeys((each.name for each in features if not has_column(each)), np.dtype(np.float64))
        self.dtypes = dict(dtypes) | dict.fromkeys(self.boxings, np.dtype(np.float64)) | unseen
        self.extras = dict(extras or {})
        self.position = {column: position for position, column in enumerate(c for c in dtypes if c not in unseen)}
        self.columns = _column_index(list(self.position))
        self.feature_of = {column: f for f, feature in enumerate(features) for column in feature.columns}
        self.numeric = np.flatnonzero([isinstance(feature, Numeric) for feature in features])
        self.levels = {
            f: feature.categories + self.extras.get(f, ()) or (np.nan,)
            for f, feature in enumerate(features)
            if isinstance(feature, Categorical)
        }
        for name in (features[f].name for f in self.numeric.tolist()):
            if isinstance(self.dtypes[name], pd.SparseDtype):
                raise CfsolveError(f"{name!r} is a sparse column. Make it dense first, with .sparse.to_dense().")
        is_followed = bool(features) and isinstance(features[-1], Original) and features[-1].is_followed
        self.following = Following(features, self.levels) if is_followed else None

    @cached_property
    def free(self) -> "Layout":
        """The same layout, with derived columns that take any value. Models are read on it."""
        if self.following is None:
            return self
        axes = [replace(each, is_followed=False) if isinstance(each, Original) else each for each in self.features]
        return Layout(axes, self.dtypes, self.extras)

    def followed(self, points: Points) -> Points:
        """Return the points as the models see them, with the derived values that their sources give."""
        return points if self.following is None else self.following.follow(points)[0]

    @cached_property
    def numeric_blocks(self) -> list[tuple[Any, NDArray[np.intp], NDArray[np.intp]]]:
        """Each dtype of numeric features, with those features and their columns' positions."""
        members: dict[Any, list[int]] = {}
        for f in self.numeric.tolist():
            if self.features[f].name in self.position:
                members.setdefault(self.dtypes[self.features[f].name], []).append(f)
        return [
            (dtype, np.array(block), np.array([self.position[self.features[f].name] for f in block]))
            for dtype, block in members.items()
        ]

    @cached_property
    def level_arrays(self) -> dict[Hashable, Any]:
        """For each column of a non-numeric feature, its value at every level."""
        arrays = {}
        for f, levels in self.levels.items():
            feature = self.features[f]
            for part, column in enumerate(feature.columns):
                values = [level[part] for level in levels] if isinstance(feature, Group) else list(levels)
                arrays[column] = _array_of(values, self.dtypes[column])
        return arrays

    def frame(self, points: Points, index: pd.Index | None = None) -> pd.DataFrame:
        """Return the points in the user's columns and dtypes."""
        blocks, points = [], self.followed(points)
        for dtype, features, positions in self.numeric_blocks:
            values = points.T[features]
            if isinstance(dtype, np.dtype):
                blocks.append((values.astype(dtype, copy=False), positions))
            else:
                blocks += [(_nullable(values[i], dtype), positions[i : i + 1]) for i in range(len(positions))]
        for column, levels in self.level_arrays.items():
            values = levels.take(points[:, self.feature_of[column]].astype(np.intp))
            two_dimensional = isinstance(values, np.ndarray) or values.dtype.kind in "mM"
            if two_dimensional and not isinstance(values.dtype, pd.ArrowDtype):
                values = values.reshape(1, -1)
            blocks.append((values, np.array([self.position[column]])))
        rows = pd.RangeIndex(len(points)) if index is None else index
        frame = frame_from_blocks(blocks, rows, self.columns.view())
        for column, boxing in self.boxings.items():
            boxed = boxing.array(points[:, self.feature_of[column]])
            frame.isetitem(self.position[column], pd.Series(boxed, rows, dtype=boxed.dtype))
        return frame

    def array(self, points: Points) -> NDArray[Any]:
        """The points for a model that was fitted on an array."""
        is_one_block = not self.levels and not self.boxings and len(self.numeric_blocks) == 1
        if is_one_block and has_column(self.features[-1]) and isinstance(self.numeric_blocks[0][0], np.dtype):
            return points.astype(self.numeric_blocks[0][0])
        return to_array(self.frame(points))

    def value(self, f: int, entry: float) -> Any:
        """What the user would call a point's entry for feature `f`."""
        if f in self.levels:
            return self.levels[f][int(entry)]
        dtype = numpy_dtype(self.dtypes[self.features[f].name])
        if np.isnan(entry):
            return np.nan
        boxing = self.boxings.get(self.features[f].name)
        if dtype.kind in "iu" or (boxing and boxing.number_type == "int" and entry == int(entry)):
            return int(entry)
        return dtype.type(entry) if dtype.itemsize < 8 else float(entry)

    def values_by_column(self, point: Points, features: Iterable[int] | None = None) -> dict[Hashable, Any]:
        """Return the point as rules read it: by column, and with NaN for a special code."""
        values: dict[Hashable, Any] = {}
        point = self.followed(point[None])[0]
        for f in range(len(self.features)) if features is None else features:
            feature, value = self.features[f], self.value(f, point[f])
            parts = zip(feature.members, value, strict=True) if isinstance(feature, Group) else [(feature, value)]
            for part, held in parts:
                values[part.name] = np.nan if part.special and part.is_missing(held) else held
        return values

    def column_values(self, points: Points, column: Hashable) -> NDArray[Any]:
        """Return one column of the points as rules read it, with NaN for a missing value or a special code."""
        f = self.feature_of[column]
        feature, entries = self.features[f], points[:, f]
        if f not in self.levels:
            return np.where(np.isin(entries, feature.special), np.nan, entries) if feature.special else entries
        values: Iterable[Any] = self.levels[f]
        if isinstance(feature, Group):
            part = feature.columns.index(column)
            feature, values = feature.members[part], (level[part] for level in values)
        by_level = np.fromiter((np.nan if feature.is_missing(value) else value for value in values), dtype=object)
        return by_level[entries.astype(np.intp)]


def differs(first: Points, second: Points) -> NDArray[np.bool_]:
    """Where two points differ; a missing value equals itself."""
    return (first != second) & ~(np.isnan(first) & np.isnan(second))


def _column_index(names: list[Hashable]) -> pd.Index:
    """Return a MultiIndex for tuples of one length, since XGBoost reads their names from nothing else."""
    lengths = {len(name) if isinstance(name, tuple) else 0 for name in names}
    return pd.Index(names, tupleize_cols=len(lengths) == 1 and 0 not in lengths)


def _nullable(values: NDArray[np.float64], dtype: Any) -> Any:
    missing = np.isnan(values)
    array = pd.array(np.where(missing, 0, values).astype(numpy_dtype(dtype)), dtype=dtype)
    if missing.any():
        array[missing] = pd.NA
    return array


def _array_of(values: list[Any], dtype: Any) -> Any:
    """The values in `dtype`, or in the nearest dtype that loses none of them."""
    if isinstance(dtype, pd.CategoricalDtype):
        known = set(dtype.categories)
        unseen = list(dict.fromkeys(value for value in values if not pd.isna(value) and value not in known))
        dtype = pd.CategoricalDtype([*dtype.categories, *unseen], dtype.ordered) if unseen else dtype
    try:
        series = pd.Series(values, dtype=dtype)
        missing = pd.isna(np.fromiter(values, dtype=object))
        lossless = bool((series.isna() == missing).all()) and series[~missing].tolist() == [*compress(values, ~missing)]
    except (TypeError, ValueError, OverflowError):
        lossless = False
    if not lossless:
        series = pd.Series([np.nan if pd.isna(value) else value for value in values])
    return series.to_numpy() if isinstance(series.dtype, np.dtype) and series.dtype.kind not in "mM" else series.array
