"""A tap gives the table that flows at one place in a pipeline, by running only the real steps that lead there."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import config_context
from sklearn.utils import _safe_indexing

from cfsolve.errors import UnsupportedModelError
from cfsolve.forms.steps.catalogue import entry_for
from cfsolve.models.turns import quietly
from cfsolve.support.arrays import Floats
from cfsolve.support.tables import to_pandas

_MANY_ROWS = 10_000
_STORED_ZERO = float(np.nextafter(0, 1))  # XGBoost tells a zero that a sparse matrix stores from one that it omits.


class Tap:
    """The first tap gives the model's input. Any other applies an `operation` to what its `parent` gives."""

    def __init__(self, parent: "Tap | None" = None, operation: Callable[[Any], Any] | None = None) -> None:
        self._parent, self._operation = parent, operation
        self.depth: int = 0 if parent is None else parent.depth + 1
        self._following: list[tuple[Any, Tap]] = []

    def after(self, step: Any) -> "Tap":
        """Return the tap behind a step that is fed from this one."""
        if step is None or isinstance(step, str):
            return self
        if not any(known is step for known, _ in self._following):
            self._following.append((step, Tap(self, partial(_transform, step))))
        return next(tap for known, tap in self._following if known is step)

    def into(self, container: Any, name: str) -> "Tap":
        """Return the tap in front of one branch of a `ColumnTransformer` or a `FeatureUnion`."""
        return self if hasattr(container, "transformer_list") else Tap(self, partial(_select, container, name))

    def read(self, inputs: Any, earlier: dict["Tap", Any] | None = None) -> Any:
        """Return the table that these inputs of the model give here. `earlier` shares the work between taps."""
        if self._parent is None or self._operation is None:
            return inputs
        earlier = {} if earlier is None else earlier
        if self not in earlier:
            earlier[self] = self._operation(self._parent.read(inputs, earlier))
        return earlier[self]


def _transform(step: Any, table: Any) -> Any:
    """Run a step. While the grid of another column goes by, a listed step needs to see only one row."""
    entry = entry_for(step) if isinstance(table, pd.DataFrame) and len(table) > _MANY_ROWS else None
    if entry is None or entry.touched is None or entry.published:
        return step.transform(table)
    is_constant = all((table[name] == table[name].iloc[0]).sum() == len(table) for name in entry.touched)
    first = step.transform(table.iloc[:1]) if is_constant else None
    if not isinstance(first, pd.DataFrame) or not first.columns.is_unique:
        return step.transform(table)
    repeated = first.take(np.zeros(len(table), dtype=np.intp)).set_axis(table.index)
    for name in first.columns.intersection(table.columns.difference(list(entry.touched))):
        repeated[name] = table[name]
    return repeated


def _select(container: Any, name: str, table: Any) -> Any:
    """Pick the columns that a `ColumnTransformer` gives to a branch."""
    keys = container._transformer_to_input_indices[name]
    if hasattr(container, "feature_names_in_") and hasattr(table, "columns"):
        keys = container.feature_names_in_[keys].tolist()
    is_single = any(np.isscalar(columns) for each, _, columns in container.transformers_ if each == name)
    return _safe_indexing(table, keys[0] if is_single else keys, axis=1)


def read_columns(places: Iterable[tuple[Tap, int]], inputs: Any) -> Floats:
    """Return these columns of these taps as numbers, with a row for each column."""
    wanted: dict[Tap, list[tuple[int, int]]] = {}
    for position, (tap, column) in enumerate(places):
        wanted.setdefault(tap, []).append((position, column))
    found = np.empty((sum(map(len, wanted.values())), len(inputs)))
    earlier: dict[Tap, Any] = {}
    # A step may write into its input, so each table is copied from before a later step gets it.
    for tap in sorted(wanted, key=lambda tap: tap.depth):
        positions, columns = zip(*wanted[tap], strict=True)
        found[list(positions)] = comparable(tap.read(inputs, earlier), columns).T
    return found


def comparable(table: Any, columns: Sequence[int] | None = None) -> Floats:
    """Return a table, or some of its columns, as numbers that are equal only where its values are."""
    chosen = slice(None) if columns is None else list(columns)
    if sparse.issparse(table):
        stored = sparse.csc_array(table, dtype=np.float64, copy=True)[:, chosen]
        stored.data[stored.data == 0] = _STORED_ZERO
        return stored.toarray()
    table = to_pandas(table)
    if not isinstance(table, pd.DataFrame):
        array = np.asarray(table).reshape(len(table), -1)[:, chosen]
        if array.dtype.kind in "biuf":
            return array.astype(np.float64, copy=False)
        table, chosen = pd.DataFrame(array), slice(None)
    numbers = [_comparable_column(column) for _, column in table.iloc[:, chosen].items()]
    return np.array(numbers).reshape(len(numbers), len(table)).T


def _comparable_column(column: pd.Series) -> Floats:
    """Keep the numbers, and put a hash in place of anything else, such as the name of a bin."""
    if column.dtype.kind in "biuf":
        return column.to_numpy(dtype=np.float64, na_value=np.nan)
    codes, distinct = pd.factorize(column)
    values = np.asarray(distinct, dtype=object)
    is_number = np.array([isinstance(value, Number | np.bool_) for value in values], dtype=np.bool_)
    numbers = np.full(len(values) + 1, np.nan)  # The code of a missing value is -1.
    numbers[:-1][is_number] = values[is_number].astype(np.float64)
    numbers[:-1][~is_number] = pd.util.hash_array(values[~is_number].astype(str).astype(object)) >> np.uint64(11)
    return numbers[codes]


@contextmanager
def refusing_failures() -> Iterator[None]:
    """Call the user's steps without warnings, and refuse the model if they raise."""
    try:
        with quietly(), config_context(assume_finite=True):
            yield
    except Exception as error:
        raise UnsupportedModelError(
            f"the model raised {type(error).__name__} on values that the schema allows: {error}"
        ) from error
