"""Says what a column's dtype means for its values."""

from collections.abc import Hashable, Mapping
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from cfsolve.errors import CfsolveError

Dtype = Any  # This is a NumPy dtype or a pandas extension dtype.
Dtypes = Mapping[Hashable, Dtype]  # The keys are columns.


def is_numeric(dtype: Dtype) -> bool:
    """Return whether the dtype holds integers or floats."""
    return dtype.kind in "iuf"


def is_whole(dtype: Dtype) -> bool:
    """Return whether the dtype holds integers."""
    return dtype.kind in "iu"


def numpy_dtype(dtype: Dtype) -> Any:
    """Return the NumPy dtype behind a numeric one, be it nullable, Arrow or sparse."""
    return dtype.subtype if isinstance(dtype, pd.SparseDtype) else getattr(dtype, "numpy_dtype", dtype)


def precision_of(dtype: Dtype) -> type[np.floating]:
    """Return the float type in which a column's values are rounded."""
    if isinstance(dtype, pd.CategoricalDtype):
        return precision_of(dtype.categories.dtype)
    narrow = dtype.kind == "f" and numpy_dtype(dtype).itemsize < 8
    return numpy_dtype(dtype).type if narrow else np.float64


def value_range(dtype: Dtype) -> tuple[float, float]:
    """Return the least and greatest value that a numeric dtype holds."""
    if is_whole(dtype):
        whole = np.iinfo(numpy_dtype(dtype))
        return whole.min, whole.max
    greatest = float(np.finfo(precision_of(dtype)).max)
    return -greatest, greatest


def plain(value: Any) -> Any:
    """Return the value with NumPy's scalar types replaced by Python's, and lists and arrays by tuples."""
    if isinstance(value, tuple | list | np.ndarray):
        return tuple(map(plain, value))
    return value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value


def is_category(value: Any) -> bool:
    """Return whether the value is one that a schema can list and store. Intervals come from `pandas.cut`."""
    if isinstance(value, pd.Interval):
        return isinstance(plain(value.left), int | float)
    if isinstance(value, Decimal):
        return value.is_finite()
    return isinstance(value, str | int | float) and value == value


def as_category(value: Any, dtype: Dtype, column: Hashable) -> Any:
    """Return a declared category as the column would hold it."""
    held = _held(plain(value), dtype) if is_category(plain(value)) else None
    if held is None:
        raise CfsolveError(
            f"Column {column!r} has dtype {dtype}, which cannot hold the category {value!r}. "
            "Write it as it is in the data, or change the column's dtype."
        )
    return held


def _held(value: Any, dtype: Dtype) -> Any:
    """Return the value as a column of this dtype holds it, or None if it cannot."""
    if isinstance(dtype, pd.CategoricalDtype):
        listed = dtype.categories
        position = listed.get_loc(value) if value in listed else None
        return plain(listed[position]) if isinstance(position, int | np.integer) else None
    if is_numeric(dtype):
        low, high = value_range(dtype)
        if not (isinstance(value, int | float) and low <= value <= high):
            return None
        if is_whole(dtype):
            return int(value) if value == int(value) else None
        return float(precision_of(dtype)(value))
    if dtype.kind == "b":
        return bool(value) if value in (False, True) else None
    only_text = isinstance(dtype, pd.StringDtype) or dtype.kind == "U"
    return None if only_text and not isinstance(value, str) else value


def sort_key(value: Any) -> tuple[int, Any]:
    """Return a key for an order that also holds among mixed types."""
    if isinstance(value, pd.Interval):
        return 2, (value.left, value.right, value.closed)
    return int(isinstance(value, str)), value
