"""The user's rows, checked and turned into points."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cfsolve.errors import CfsolveError, listing, suggestion
from cfsolve.problem.layout import Layout, Points, differs
from cfsolve.schema.dtypes import numpy_dtype
from cfsolve.schema.features import Categorical, Group
from cfsolve.support.tables import named_values, to_pandas

_LARGEST_EXACT_INTEGER = 2.0**53
_FIRST_ROW = pd.RangeIndex(1)


@dataclass(frozen=True)
class Rows:
    """A batch of rows as points, with what it takes to give them back as the user had them."""

    points: Points
    layout: Layout
    index: pd.Index
    long_integers: Mapping[Hashable, NDArray[Any]]  # These columns have values that a float64 cannot hold.
    given: pd.DataFrame | None = None  # This is the user's own frame, if they gave one, in the schema's columns.

    def __getstate__(self) -> dict[str, Any]:
        """Only the check of new answers needs the user's frame."""
        return vars(self) | {"given": None}

    def __len__(self) -> int:
        return len(self.points)

    def take(self, which: Any) -> "Rows":
        """The rows at these positions."""
        exact = {column: values[which] for column, values in self.long_integers.items()}
        return replace(self, points=self.points[which], index=self.index[which], long_integers=exact, given=None)

    def frame(self, points: Points) -> pd.DataFrame:
        """One point for each of these rows, in the user's columns and dtypes."""
        points = self.layout.followed(points)
        layout, recoded = self._with_own_extras(points)
        frame = layout.free.frame(recoded, self.index)
        for column, exact in self.long_integers.items():
            f = self.layout.feature_of[column]
            kept = np.where(points[:, f] == self.points[:, f], exact, frame[column].to_numpy(dtype=object))
            frame[column] = pd.array(kept, dtype=self.layout.dtypes[column])
        return frame

    def frames_as_given(self, points: Points) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The rows before and after the changes that lead to `points`, with the user's own cells wherever they can be.

        A column that the user gave in another dtype than the schema's is converted, as it is in a result.
        """
        before, after = self.frame(self.points), self.frame(points)
        if self.given is not None:
            changed = differs(self.layout.followed(points), self.points)
            reproduced = _reproduced_numbers(self.given, before)
            for position, column in enumerate(self.layout.position):
                if position in reproduced:
                    continue
                own, new = self.given.iloc[:, position].array, after.iloc[:, position].array
                if _are_alike(own.dtype, new.dtype):
                    is_changed = changed[:, self.layout.feature_of[column]]
                    edited = own.copy()
                    edited[is_changed] = new[is_changed]
                    before.isetitem(position, pd.Series(own, index=self.index, dtype=before.dtypes.iloc[position]))
                    after.isetitem(position, pd.Series(edited, index=self.index, dtype=after.dtypes.iloc[position]))
        return before, after

    def _with_own_extras(self, points: Points) -> tuple[Layout, Points]:
        """A layout with only these rows' extras, so that an unseen value in another row cannot alter their dtypes."""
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
    """One row, from a table of one row, anything that names its values, or a 1-D array in the schema's order."""
    if isinstance(row, pd.DataFrame):
        _require_one(len(row))
        return many_rows(row, layout)
    if isinstance(row, pd.Series):
        return _named_row(row.index.tolist(), row.to_numpy(dtype=object), row.name, layout)
    values = named_values(row)
    if values is not None and not all(map(pd.api.types.is_list_like, values.values())):
        label = values.get("Index") if isinstance(row, tuple) else None  # `itertuples` puts the label there.
        return _named_row(list(values), np.fromiter(values.values(), dtype=object), label, layout)
    table = to_pandas(row)
    if isinstance(table, pd.DataFrame) or (isinstance(table, pd.Series) and table.index.dtype.kind != "i"):
        return one_row(table, layout)
    if isinstance(row, list | tuple) and any(named_values(item) is not None for item in row):
        return one_row(as_table(row, layout), layout)
    cells = np.atleast_2d(_as_objects(table))
    if cells.shape == (1, 1) and cells[0, 0] is row and len(layout.columns) > 1:
        raise CfsolveError(
            f"The row is {row!r:.60}, which holds no values to read. Give a Series, a dict, a table of one row or a "
            "1-D array."
        )
    _require_one(len(cells))
    _check_shape(cells, layout)
    return _encode(cells, layout, _FIRST_ROW)


def many_rows(rows: pd.DataFrame, layout: Layout) -> Rows:
    """The rows of a frame that has the schema's columns, in any order and among any others."""
    wanted = rows if rows.columns.equals(layout.columns) else rows.iloc[:, _positions(rows.columns.tolist(), layout)]
    return _encode(wanted.to_numpy(dtype=object), layout, rows.index, wanted)


def as_table(rows: Any, layout: Layout) -> pd.DataFrame:
    """A DataFrame, from any table with names, a 2-D array or a list of rows."""
    table = to_pandas(rows)
    if isinstance(table, list | tuple | Iterator):
        table = _from_list(list(table), layout)
    if isinstance(table, pd.DataFrame):
        return table
    if not isinstance(table, np.ndarray):
        raise CfsolveError(
            f"The rows must be a pandas, Polars or Arrow table, a dense 2-D array or a list of rows, not this "
            f"{type(rows).__name__}. For a single row, use explain."
        )
    _check_shape(table, layout)
    dtype = table.dtype if table.dtype.kind in "biuf" and not np.ma.is_masked(table) else object
    return pd.DataFrame(table, columns=layout.columns, dtype=dtype, copy=False)


def _named_row(names: list[Hashable], values: NDArray[np.object_], label: Hashable, layout: Layout) -> Rows:
    index = _FIRST_ROW if label is None else pd.Index([label])
    return _encode(values[None, _positions(names, layout)], layout, index)


def _from_list(rows: list[Any], layout: Layout) -> pd.DataFrame | NDArray[np.object_]:
    """Rows with names are matched by name, each on its own. pandas would fill a missing column with NaN."""
    named = [row if isinstance(row, pd.Series) else named_values(row) for row in rows]
    records = [each for each in named if each is not None]
    if rows and not records:
        return _as_objects(rows)
    if len(records) < len(rows):
        raise CfsolveError("Some of the rows name their values and some do not. Give every row in the same form.")
    for names in dict.fromkeys(tuple(record.keys()) for record in records):
        _positions(list(names), layout)
    if records and all(isinstance(record, pd.Series) for record in records):
        return pd.DataFrame(records, dtype=object)  # Their names become the index.
    cells = [[record[column] for column in layout.position] for record in records]
    return pd.DataFrame(cells, columns=layout.columns, dtype=object)


def _as_objects(rows: Any) -> NDArray[np.object_]:
    if np.ma.isMaskedArray(rows):
        return np.ma.filled(rows.astype(object), np.nan)
    try:
        return np.asarray(rows, dtype=object)
    except (TypeError, ValueError):
        raise CfsolveError("The rows differ in shape. Give every row in the same form.") from None


def _reproduced_numbers(given: pd.DataFrame, rebuilt: pd.DataFrame) -> set[int]:
    """Find the plain numeric columns that were rebuilt bit for bit. Editing them one by one would dominate a batch."""
    dtypes = list(zip(given.dtypes.tolist(), rebuilt.dtypes.tolist(), strict=False))
    plain = [
        i for i, (own, new) in enumerate(dtypes) if isinstance(own, np.dtype) and own.kind in "biuf" and own == new
    ]
    own, new = (frame.iloc[:, plain].to_numpy(dtype=np.float64) for frame in (given, rebuilt))
    # Past 2**53, different integers can share a float.
    is_same = (own.view(np.int64) == new.view(np.int64)) & ~(np.abs(own) >= 2.0**53)
    return {position for position, same in zip(plain, is_same.all(axis=0), strict=True) if same}


def _are_alike(first: Any, second: Any) -> bool:
    """pandas calls two categorical dtypes equal even if their codes differ."""
    return first == second and (
        not isinstance(first, pd.CategoricalDtype) or first.categories.equals(second.categories)
    )


def _require_one(count: int) -> None:
    if count != 1:
        raise CfsolveError(f"explain takes one row, but got {count}. Use explain_many for any other number.")


def batch_layout(table: pd.DataFrame, layout: Layout) -> Layout:
    """A layout whose dtypes hold the whole table, so that the model sees the same however it is cut into chunks."""
    if not len(table):
        return layout
    positions, given = np.array(_positions(table.columns.tolist(), layout)), table.dtypes.tolist()
    widened: dict[Hashable, Any] = {}
    for dtype, _, block in layout.numeric_blocks:
        if numpy_dtype(dtype) == np.float64:
            continue
        others = block[[given[position] != dtype for position in positions[block]]]
        if len(others):
            numbers = _numbers(
                table.iloc[:, positions[others]].to_numpy(dtype=object), layout.columns, others, table.index
            )
            widened |= {layout.columns[others[i]]: np.dtype(np.float64) for i in _lossy_columns(numbers, dtype)}
    return Layout(layout.features, layout.dtypes | widened) if widened else layout


def _check_shape(rows: NDArray[Any], layout: Layout) -> None:
    if rows.ndim != 2:
        raise CfsolveError(
            f"The rows have the shape {rows.shape}, which is not a table. Give every row in the same form, "
            "with one value for each column. For a single row, use explain."
        )
    if rows.shape[1] != len(layout.columns):
        raise CfsolveError(
            f"A row has {rows.shape[1]} values, but the schema has {len(layout.columns)} columns "
            f"({listing(layout.columns)}). Give one value for each, or name them in a DataFrame."
        )


def _positions(names: list[Hashable], layout: Layout) -> list[int]:
    """Where each of the schema's columns stands among the names."""
    position = {name: i for i, name in enumerate(names)}
    absent = [column for column in layout.position if column not in position]
    if absent:
        spare = [name for name in names if name not in layout.position]
        hint = f" The rows also have {listing(spare)}; rename one if it is meant." if spare else ""
        if any(re.fullmatch(r"_\d+", str(name)) for name in spare):
            hint = " A named tuple loses the names that are no identifiers, so use iterrows and not itertuples."
        raise CfsolveError(f"The rows have no column {listing(absent)}. Add it, with NaN where it is unknown.{hint}")
    if len(position) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1 and name in layout.position]
        if repeated:
            raise CfsolveError(f"The rows have more than one column named {listing(repeated)}. Keep one of each.")
    return [position[column] for column in layout.position]


def _encode(table: NDArray[np.object_], layout: Layout, index: pd.Index, given: pd.DataFrame | None = None) -> Rows:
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
    if layout.following is not None:
        layout.following.begin(points)
    return Rows(points, layout, index, long_integers, given)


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
    """Refuses the text "1" for the category 1, which would pass for unseen and get another question's answer."""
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
