"""Numbers that a column holds as Python objects or as Arrow decimals, as money from SQL, Spark or Parquet often is.

Such *boxed* numbers are solved for as float64. They are boxed again on their way out, since a model's own code and
its encoders can tell `Decimal("0.1")` from `0.1`.
"""

from contextlib import suppress
from decimal import Decimal
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
import pandas as pd

from cfsolve.schema.dtypes import Dtype
from cfsolve.schema.grid import LARGEST_INDEX
from cfsolve.support.arrays import Floats

NumberType = Literal["int", "float", "decimal"]
NUMBER_TYPES = get_args(NumberType)


class Boxing(NamedTuple):
    """This says how a column holds its numbers: as which Python type, and in which dtype."""

    number_type: NumberType
    dtype: Dtype

    def value(self, number: float) -> Any:
        """Return one number as the column holds it. A database gives None for a missing decimal."""
        if np.isnan(number):
            return None if self.number_type == "decimal" else np.nan
        shortest = int(number) if number.is_integer() and self.number_type != "float" else float(number)
        return Decimal(repr(shortest)) if self.number_type == "decimal" else shortest

    def array(self, numbers: Floats) -> Any:
        """Return the numbers as a column, of objects if one has more digits than an Arrow decimal holds."""
        distinct, positions = np.unique(numbers, return_inverse=True)
        values = np.array([self.value(number) for number in distinct.tolist()], dtype=object)
        if isinstance(self.dtype, pd.ArrowDtype):
            with suppress(ValueError):
                return pd.array(values, dtype=self.dtype).take(positions)
        return values[positions]


def boxing_of(column: pd.Series) -> Boxing | None:
    """Return how the column boxes its numbers, or None if it has a numeric dtype or holds anything but numbers."""
    if not can_box(column.dtype):
        return None
    values = column.to_numpy(dtype=object, na_value=np.nan)
    present = values[~pd.isna(values)]
    types = set(map(type, present))
    if (
        not types
        or bool in types
        or not all(issubclass(t, int | float | Decimal | np.integer | np.floating) for t in types)
    ):
        return None
    if any(issubclass(each, Decimal) for each in types):
        return Boxing("decimal", column.dtype)
    if any(issubclass(each, float | np.floating) for each in types):
        return Boxing("float", column.dtype)
    # Longer integers are labels of some kind, and a float64 would round them.
    return Boxing("int", column.dtype) if np.abs(present).max() < LARGEST_INDEX else None


def can_box(dtype: Dtype) -> bool:
    """Return whether the dtype is object or an Arrow decimal."""
    return dtype.type is np.object_ or dtype.type is Decimal


def as_floats(column: pd.Series) -> Floats:
    """Return a column of numbers, boxed or not, with NaN for the missing ones."""
    if can_box(column.dtype):
        values = column.to_numpy(dtype=object, na_value=np.nan)
        return np.where(pd.isna(values), np.nan, values).astype(np.float64)
    return column.to_numpy(dtype=np.float64, na_value=np.nan)
