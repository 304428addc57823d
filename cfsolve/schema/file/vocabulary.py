"""Says how the file spells kinds, values and dtypes. Files in use depend on all of it."""

import re
import reprlib
from decimal import Decimal
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from cfsolve.errors import CfsolveError
from cfsolve.schema.arguments import as_decimal
from cfsolve.schema.dtypes import Dtype
from cfsolve.schema.features import Categorical, Feature, Group, Numeric, Ordinal
from cfsolve.support.compat import TEXT

VERSION = 2  # Each version only adds keys and words, so one reader serves them all.
KINDS: dict[str, type[Feature]] = {
    "numeric": Numeric,
    "categorical": Categorical,
    "ordinal": Ordinal,
    "group": Group,
}
ARROW_DICTIONARY = re.compile(r"dictionary<values=(\w+), indices=(\w+), ordered=([01])>\[pyarrow\]")
ARROW_DECIMAL = re.compile(r"(decimal(?:32|64|128|256))\((\d+), (-?\d+)\)\[pyarrow\]")


def encode(value: Any) -> Any:
    """Return a name or category as TOML can hold it."""
    if isinstance(value, pd.Interval):
        left, right = np.array([value.left, value.right]).tolist()
        return {"left": left, "right": right, "closed": value.closed}
    if isinstance(value, Decimal):
        return {"decimal": str(value)}
    if isinstance(value, tuple | list):
        return [encode(part) for part in value]
    if not isinstance(value, str | int | float) or value != value:
        raise CfsolveError(f"A schema file cannot hold {value!r}. Use text or numbers for names and categories.")
    return value


def decode(value: Any) -> Any:
    """Return the name or category that `encode` wrote."""
    if isinstance(value, list):
        return tuple(map(decode, value))
    if isinstance(value, str | int | float) and value == value:
        return value
    if isinstance(value, dict) and list(value) == ["decimal"]:
        return as_decimal(value["decimal"], "A decimal")
    try:
        return pd.Interval(**value)
    except (TypeError, ValueError):
        raise CfsolveError(f"{reprlib.repr(value)} is no name or category. Put text in quotes.") from None


def dtype_name(dtype: Dtype) -> str:
    """Return a name that `named_dtype` reads back. Dtypes that have none, such as Arrow lists, go by 'object'."""
    name = str(dtype)
    if isinstance(dtype, pd.ArrowDtype) and name == "string[pyarrow]":
        return "utf8[pyarrow]"  # pandas reads its own spelling as StringDtype.
    if name == "string" and dtype.storage == "python":
        return "string[python]"
    try:
        named_dtype(name)
    except CfsolveError:
        return "object"
    return name


@lru_cache
def named_dtype(name: str) -> Dtype:
    """Return the dtype of this name. The name 'str' stands for the dtype that this pandas gives to text."""
    try:
        dtype = _arrow_dtype(name) or pd.api.types.pandas_dtype(TEXT if name == "str" else name)
    except (TypeError, ValueError, OverflowError, AttributeError, SyntaxError, NotImplementedError, AssertionError):
        dtype = None  # Each family of dtypes has its own way to reject a name.
    if dtype is None or dtype.kind == "V" or isinstance(dtype, pd.CategoricalDtype):
        raise CfsolveError(
            f"{name!r} is not a column's dtype. Use a pandas name such as 'int64', 'float64' or 'str', "
            "or a table of categories."
        )
    return dtype


def _arrow_dtype(name: str) -> Dtype:
    """Return an Arrow dtype with parameters, whose name pandas writes but cannot read, or None for any other name."""
    if match := ARROW_DICTIONARY.fullmatch(name):
        import pyarrow as pa

        values, indices, ordered = match.groups()
        return pd.ArrowDtype(pa.dictionary(pa.type_for_alias(indices), pa.type_for_alias(values), ordered == "1"))
    if match := ARROW_DECIMAL.fullmatch(name):
        import pyarrow as pa

        return pd.ArrowDtype(getattr(pa, match[1])(int(match[2]), int(match[3])))
    return None
