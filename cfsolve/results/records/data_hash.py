"""Hashes tables by their values and the order of those, and not by dtypes or library versions."""

from collections.abc import Iterable
from hashlib import sha256
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from cfsolve.schema import Numeric, Schema
from cfsolve.support.arrays import Floats, Indices


def data_hash(table: pd.DataFrame, schema: Schema) -> str:
    """Hash the schema's columns, in the schema's order."""
    numeric = {feature.name for feature in (*schema.features, *schema.derived) if isinstance(feature, Numeric)}
    return _joined(
        _number_bytes(table[name]) if name in numeric else _value_bytes(table[name]) for name in schema.dtypes
    )


def labels_hash(index: pd.Index, groups: Indices) -> str:
    """Hash what names the rows and sorts them into groups."""
    labels = pd.Series(index.to_flat_index()).infer_objects()
    is_numeric = labels.dtype.kind in "iuf"
    return _joined([_number_bytes(labels) if is_numeric else _value_bytes(labels), groups.astype("<i8").tobytes()])


def value_codes(column: pd.Series) -> Indices:
    """Give identical values one number. Objects go by their `repr`, which keeps None from NaN and takes lists."""
    values = np.array(list(map(repr, column.tolist())), dtype=object) if column.dtype == object else column
    return pd.factorize(values, use_na_sentinel=False)[0]


def as_numbers(column: pd.Series) -> Floats:
    """Return the column as floats, with NaN where a value is missing or no number."""
    numbers = column if column.dtype.kind in "iufb" else pd.to_numeric(column.astype(object), errors="coerce")
    return numbers.to_numpy(dtype=np.float64, na_value=np.nan)


def _joined(parts: Iterable[bytes]) -> str:
    digest = sha256()
    for part in parts:
        digest.update(sha256(part).digest())
    return digest.hexdigest()


def _number_bytes(column: pd.Series) -> bytes:
    numbers = as_numbers(column)
    one_nan = np.where(np.isnan(numbers), np.nan, numbers + 0.0)
    return one_nan.astype("<f8").tobytes() + column.isna().to_numpy(dtype=np.bool_).tobytes()


def _value_bytes(column: pd.Series) -> bytes:
    _, first, codes = np.unique(value_codes(column), return_index=True, return_inverse=True)
    digests = [sha256(_text(value).encode(errors="surrogatepass")).digest() for value in column.iloc[first].tolist()]
    return np.array(digests, dtype="S32")[codes].tobytes()


def _text(value: Any) -> str:
    if isinstance(value, str):
        return f"text {value}"
    if isinstance(value, tuple | list):
        return repr([_text(part) for part in value])
    if pd.isna(value) is True:
        return "missing"
    if isinstance(value, Real | np.bool_):
        return str(int(value) if float(value).is_integer() else float(value))  # type: ignore[arg-type]
    return str(value)
