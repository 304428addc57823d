"""Turns any table or row that has names into pandas, and a pandas frame back into another library's table."""

import dataclasses
from collections.abc import Hashable, Mapping
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd


def to_pandas(table: Any) -> Any:
    """Return a DataFrame for a table with named columns, and a Series for one column of another library.

    It takes Polars, Arrow, whatever else offers the Arrow stream interface, structured arrays, and mappings from
    names to columns. Anything else is returned as it is, for the caller to take or refuse.
    """
    if isinstance(table, pd.DataFrame | pd.Series):
        return table
    if isinstance(table, np.ndarray):
        return pd.DataFrame(table) if table.dtype.names and table.ndim == 1 else table
    if isinstance(table, Mapping):
        return _from_columns(table)
    if hasattr(type(table), "to_pandas"):
        return _with_none_in_text(table.to_pandas())
    if hasattr(type(table), "__arrow_c_stream__"):
        return to_pandas(import_module("pyarrow").table(table))
    return table


def named_values(row: Any) -> Mapping[Hashable, Any] | None:
    """Return the values of one row by name, or None if the row has no names."""
    if isinstance(row, Mapping):
        return row
    if isinstance(row, np.void | np.ndarray):
        names = row.dtype.names
        return dict(zip(names, row.item(), strict=True)) if names and row.ndim == 0 else None
    if dataclasses.is_dataclass(row) and not isinstance(row, type):
        return {field.name: getattr(row, field.name) for field in dataclasses.fields(row)}
    # These are the methods of named tuples and SQLAlchemy's rows, of Spark's rows, and of pydantic's models.
    for method in ("_asdict", "asDict", "model_dump"):
        if hasattr(type(row), method):
            return getattr(row, method)()
    if hasattr(type(row), "keys") and not isinstance(row, pd.DataFrame):
        return {name: row[name] for name in row.keys()}  # noqa: SIM118 (a database's row iterates over its values)
    return None


def library_of(value: Any) -> str:
    """Return the name of the package that defines the value's type, such as "polars", without importing it."""
    return type(value).__module__.partition(".")[0]


def from_pandas(frame: pd.DataFrame, library: str) -> Any:
    """Return the frame as a table of the library "polars" or "pyarrow"."""
    table = import_module("pyarrow").Table.from_pandas(frame, preserve_index=False)
    if library != "polars":
        return table
    if any(map(import_module("pyarrow").types.is_decimal256, table.schema.types)):
        raise ValueError("Polars holds no decimal of more than 38 digits")  # It would panic, which is no Exception.
    return import_module("polars").from_arrow(table)


def to_array(frame: pd.DataFrame) -> Any:
    """Return the frame as a new array with NaN for every missing value, since models do not know those of pandas."""
    array = frame.to_numpy(copy=True)
    if array.dtype != object:
        return array
    are_numbers = all(dtype.kind in "iuf" for dtype in frame.dtypes)
    return frame.to_numpy(dtype=np.float64 if are_numbers else object, copy=True, na_value=np.nan)


def _from_columns(columns: Mapping[Hashable, Any]) -> Any:
    """Return the mapping as a frame if its values are sequences of one length, and otherwise as it is."""
    converted = {name: to_pandas(column) for name, column in columns.items()}
    if not all(isinstance(column, list | tuple) or getattr(column, "ndim", 0) == 1 for column in converted.values()):
        return columns
    return pd.DataFrame(converted) if len({len(column) for column in converted.values()}) == 1 else columns


def _with_none_in_text(table: Any) -> Any:
    """Write missing text as None, as a model sees it in Polars or Arrow, since an encoder tells that from NaN."""
    if isinstance(table, pd.DataFrame) and table.columns.is_unique:
        for name, column in table.items():
            if isinstance(column.dtype, pd.StringDtype) and column.hasnans:
                table[name] = column.astype(object).where(column.notna(), None)
    return table
