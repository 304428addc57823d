"""The user's rows, checked and turned into points."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cfsolve.errors import CfsolveError, listing, suggestion
from cfsolve.problem.layout import Layout, Points
from cfsolve.schema.dtypes import numpy_dtype
from cfsolve.schema.features import Categorical, Group

_LARGEST_EXACT_INTEGER = 2.0**53
_FIRST_ROW = pd.RangeIndex(1)


@dataclass(frozen=True)
class Rows:
    points: Points
    layout: Layout
    index: pd.Index
    long_integers: Mapping[Hashable, NDArray[Any]]  # columns whose values a float64 cannot hold

    def __len__(self) -> int:
        return len(self.points)

    def take(self, which: Any) -> "Rows":
        exact = {column: values[which] for column, values in self.long_integers.items()}
        return replace(self, points=self.points[which], index=self.index[which], long_integers=exact)

    def frame(self, points: Points) -> pd.DataFrame:
        """One point for each of these rows, in the user's columns and dtypes."""
        layout, recoded = self._with_own_extras(points)
        frame = layout.frame(recoded, self.index)
        for column, exact in self.long_integers.items():
            f = self.layout.feature_of[column]
            kept = np.where(points[:, f] == self.points[:, f], exact, frame[column].to_numpy(dtype=object))
            frame[column] = pd.array(kept, dtype=self.layout.dtypes[column])
        return frame

    def _with_own_extras(self, points: Points) -> tuple[Layout, Points]:
        """An unseen value elsewhere in the batch must not alter these rows' dtypes."""
        layout = self.layout
        if not layout.extras or all(array.dtype == layout.dtypes[name] for name, array in layout.level_arrays.items()):
            return layout, points
        points, extras = points.copy(), {}
        for f, values in layout.extras.items():
            first = len(layout.levels[f]) - len(values)
            codes = np.union1d(self.points[:, f], points[:, f])
            codes, is_extra = codes[codes >= first], points[:, f] >= first
            extras[f] = tuple(layout.levels[f][int(code)] for code in codes)
            points[is_extra, f] = first + np.searchsorted(codes, points[is_extra, f])
        return Layout(layout.features, layout.dtypes, extras), points


def one_row(row: Any, layout: Layout) -> Rows:
    """A one-row DataFrame, a Series, a dict or a 1-D array."""
    if isinstance(row, pd.Series):
        table = row.to_numpy(dtype=object)[None, _positions(row.index, layout)]
        return _encode(table, layout, pd.Index([0 if row.name is None else row.name]))
    if isinstance(row, Mapping):
        return one_row(pd.Series(list(row.values()), index=pd.Index(list(row), dtype=object), dtype=object), layout)
    if isinstance(row, pd.DataFrame) and len(row) == 1:
        return many_rows(row, layout)
    table = row if isinstance(row, pd.DataFrame) else np.atleast_2d(np.asarray(row, dtype=object))
    if len(table) != 1 or table.ndim != 2:
        raise CfsolveError(f"explain takes one row, but got {len(table)}. Use explain_many for any other number.")
    _check_width(table, layout)
    return _encode(table, layout, _FIRST_ROW)


def many_rows(rows: pd.DataFrame, layout: Layout) -> Rows:
    wanted = rows if rows.columns.equals(layout.columns) else rows.iloc[:, _positions(rows.columns, layout)]
    return _encode(wanted.to_numpy(dtype=object), layout, rows.index)


def as_table(rows: Any, layout: Layout) -> pd.DataFrame:
    """A DataFrame, from that, a 2-D array or a list of rows."""
    if isinstance(rows, list | tuple):
        named = all(isinstance(row, Mapping | pd.Series) for row in rows)
        for names in dict.fromkeys(tuple(row.keys()) for row in rows) if named else ():
            _positions(pd.Index(names, dtype=object, tupleize_cols=False), layout)  # pandas would fill a gap with NaN
        rows = pd.DataFrame(rows, dtype=object) if named else np.array(rows, dtype=object)
    if isinstance(rows, pd.DataFrame):
        return rows
    if isinstance(rows, np.ndarray) and rows.ndim != 2:
        raise CfsolveError(
            f"The rows have the shape {rows.shape}, which is not a table. Give every row in the same form, "
            "with one value for each column. For a single row, use explain."
        )
    if not isinstance(rows, np.ndarray):
        raise CfsolveError(
            f"The rows must be a DataFrame, a 2-D array or a list of rows, not this {type(rows).__name__}. "
            "For a single row, use explain."
        )
    _check_width(rows, layout)
    return pd.DataFrame(
        rows, columns=layout.columns, dtype=rows.dtype if rows.dtype.kind in "biuf" else object, copy=False
    )


def batch_layout(table: pd.DataFrame, layout: Layout) -> Layout:
    """The numeric dtypes that hold the whole table, so that the model sees the same however it is cut into chunks."""
    if not len(table):
        return layout
    positions, given = np.array(_positions(table.columns, layout)), table.dtypes.tolist()
    widened: dict[Hashable, Any] = {}
    for dtype, _, block in layout.numeric_blocks:
        for one in block[:, None] if numpy_dtype(dtype) != np.float64 else ():
            if given[positions[one[0]]] != dtype:
                values = table.iloc[:, positions[one]].to_numpy(dtype=object)
                if len(_lossy_columns(_numbers(values, layout.columns, one, table.index), dtype)):
                    widened[layout.columns[one[0]]] = np.dtype(np.float64)
    return Layout(layout.features, layout.dtypes | widened) if widened else layout


def _check_width(rows: NDArray[Any], layout: Layout) -> None:
    if rows.shape[1] != len(layout.columns):
        raise CfsolveError(
            f"A row has {rows.shape[1]} values, but the schema has {len(layout.columns)} columns "
            f"({listing(layout.columns)}). Give one value for each, or name them in a DataFrame."
        )


def _positions(columns: pd.Index, layout: Layout) -> list[int]:
    names = columns.tolist()
    position = {name: i for i, name in enumerate(names)}
    absent = [column for column in layout.position if column not in position]
    if absent:
        spare = [name for name in names if name not in layout.position]
        hint = f" The rows also have {listing(spare)}; rename one if it is meant." if spare else ""
        raise CfsolveError(f"The rows have no column {listing(absent)}. Add it, with NaN where it is unknown.{hint}")
    if len(position) < len(names):
        repeated = {name for name in columns[columns.duplicated()] if name in layout.position}
        if repeated:
            raise CfsolveError(f"The rows have more than one column named {listing(repeated)}. Keep one of each.")
    return [position[column] for column in layout.position]


def _encode(table: NDArray[np.object_], layout: Layout, index: pd.Index) -> Rows:
    points = np.empty((len(table), len(layout.features)))
    widened: dict[Hashable, Any] = {}
    long_integers = {}
    for dtype, features, positions in layout.numeric_blocks:
        numbers = _numbers(table[:, positions], layout.columns, positions, index)
        points[:, features] = numbers
        for i in _lossy_columns(numbers, dtype):
            widened[layout.columns[positions[i]]] = np.dtype(np.float64)
        if numpy_dtype(dtype).kind in "iu":
            for i in np.flatnonzero((np.abs(numbers) >= _LARGEST_EXACT_INTEGER).any(axis=0)):
                long_integers[layout.columns[positions[i]]] = table[:, positions[i]].copy()
    extras = {}
    for f in layout.levels:
        feature = layout.features[f]
        assert isinstance(feature, Categorical)
        if isinstance(feature, Group):
            values = list(map(tuple, table[:, [layout.position[column] for column in feature.columns]].tolist()))
        else:
            values = table[:, layout.position[feature.name]].tolist()
        points[:, f], unseen = _codes(values, feature)
        if unseen:
            extras[f] = unseen
    if widened or extras:
        layout = Layout(layout.features, layout.dtypes | widened, extras)
    return Rows(points, layout, index, long_integers)


def _numbers(
    block: NDArray[np.object_], columns: pd.Index, positions: NDArray[np.intp], index: pd.Index
) -> NDArray[np.float64]:
    try:
        numbers = np.where(pd.isna(block), np.nan, block).astype(np.float64)
    except (TypeError, ValueError, OverflowError):
        _refuse_numbers(block, columns[positions], index)
    if np.isinf(numbers).any():
        _refuse_numbers(block, columns[positions], index)
    return numbers


def _refuse_numbers(block: NDArray[np.object_], columns: pd.Index, index: pd.Index) -> NoReturn:
    row, column = next(place for place, value in np.ndenumerate(block) if not _is_number(value))
    raise CfsolveError(
        f"Row {index.tolist()[row]!r} has {block[row, column]!r} for {columns.tolist()[column]!r}, "
        "which is not a finite number. Give a number, or NaN if it is unknown."
    )


def _is_number(value: Any) -> bool:
    try:
        return bool(pd.isna(value) or not np.isinf(float(value)))
    except (TypeError, ValueError, OverflowError):
        return False


def _lossy_columns(numbers: NDArray[np.float64], dtype: Any) -> Any:
    """The columns that hold a value which `dtype` cannot, such as NaN or 2.5 among integers."""
    kind = numpy_dtype(dtype)
    if kind == np.float64:
        return ()
    with np.errstate(invalid="ignore", over="ignore"):
        lost = numbers.astype(kind) != numbers
    if kind.kind in "fO" or not isinstance(dtype, np.dtype):
        lost &= ~np.isnan(numbers)
    return np.flatnonzero(lost.any(axis=0))


def _codes(values: list[Any], feature: Categorical) -> tuple[list[int], tuple[Any, ...]]:
    """Each value's code, and the extras that those beyond the categories stand for."""
    known = feature.codes
    unseen: dict[Any, int] = {}
    try:
        codes = [
            known[value] if value in known else unseen.setdefault(_canonical(value), len(known) + len(unseen))
            for value in values
        ]
    except TypeError:
        raise CfsolveError(f"{feature.name!r} holds a list or another container. Give single values.") from None
    _refuse_mistyped(unseen, feature)
    return codes, tuple(unseen)


def _canonical(value: Any) -> Any:
    """NaN differs from itself, so every NaN becomes one object, which a dict finds by identity."""
    if isinstance(value, tuple):
        return tuple(map(_canonical, value))
    return np.nan if isinstance(value, float | np.floating) and np.isnan(value) else value


def _refuse_mistyped(unseen: Iterable[Any], feature: Categorical) -> None:
    """The text "1" for the category 1 would pass for unseen, and get the answer to another question."""
    if feature.categories:
        category = feature.categories[0]
        suspects = [v for v in unseen if isinstance(v, str) != isinstance(category, str) and not feature.is_missing(v)]
        texts = set(map(str, feature.categories)) if suspects else ()
        for value in suspects:
            if str(value) in texts:
                raise CfsolveError(
                    f"{feature.name!r} is the {type(value).__name__} {value!r}, but its categories are of type "
                    f"{type(category).__name__}. {suggestion(value, feature.categories)}"
                )
