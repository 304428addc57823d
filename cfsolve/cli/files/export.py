"""Writes tables as CSV, TSV, Parquet, Excel or JSON Lines. Text stays text in a spreadsheet."""

import json
import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from cfsolve.errors import CfsolveError
from cfsolve.schema.dtypes import plain
from cfsolve.support.atomic import replacing
from cfsolve.support.compat import TEXT
from cfsolve.support.text import printable, show

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_FORMULA = re.compile(r"\s*(?![+-]\d+(\.\d+)?\Z)[=+\-@]")
_EXCEL_ROWS, _EXCEL_CHARACTERS = 1_048_576, 32_767


def write_table(frame: pd.DataFrame, path: Path) -> None:
    """Write the index and the columns, in the format that the name asks for."""
    write = writer_for(path)
    keys = [f"{name}_key" if name in frame.columns else name for name in frame.index.names]
    flat = frame.rename_axis(index=keys).reset_index()
    with replacing(path) as draft:
        write(flat.set_axis([str(name) for name in flat.columns], axis=1), draft)


def writer_for(path: Path) -> Callable[[pd.DataFrame, Path], None]:
    for ending, write in _WRITERS.items():
        if path.name.lower().endswith(ending):
            return write
    raise CfsolveError(f"Cannot tell the format of {str(path)!r}. End its name in one of {', '.join(_WRITERS)}.")


def _scalar(value: Any) -> Any:
    """Return the value as None, a Boolean, a number or text."""
    if isinstance(value, tuple):
        return show(value)
    if pd.isna(value):
        return None
    if pd.api.types.is_float(value):
        return float(str(value))  # This way a float32 keeps its short decimals.
    value = plain(value)
    return value if isinstance(value, int | str) else str(value)


def _lines(frame: pd.DataFrame) -> list[list[Any]]:
    return [list(map(_scalar, line)) for line in frame.itertuples(index=False, name=None)]


def _without_controls(text: str) -> str:
    return _CONTROL.sub(lambda found: printable(found[0]), text)


def _inert(value: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula. A CSV file has no other guard."""
    if not isinstance(value, str):
        return value
    text = _without_controls(value)
    return f"'{text}" if _FORMULA.match(text) else text


def _delimited(frame: pd.DataFrame, path: Path) -> None:
    lines = [list(map(_inert, line)) for line in _lines(frame)]
    separator = "\t" if path.name.lower().endswith((".tsv", ".tsv.gz")) else ","
    pd.DataFrame(lines, columns=list(map(_inert, frame.columns)), dtype=object).to_csv(path, sep=separator, index=False)


def _excel(frame: pd.DataFrame, path: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    def cell(value: Any) -> Any:
        if value is None or (isinstance(value, int | float) and abs(value) < 1e15):  # Excel keeps 15 digits.
            return value
        text = WriteOnlyCell(page, _without_controls(str(value)))
        text.data_type = "s"
        return text

    lines = [list(frame.columns), *_lines(frame)]
    if len(lines) > _EXCEL_ROWS or any(len(str(value)) > _EXCEL_CHARACTERS for line in lines for value in line):
        raise CfsolveError("The table has more rows, or longer text, than Excel holds. Write .csv or .parquet.")
    book = Workbook(write_only=True)
    page = book.create_sheet("cfsolve")
    page.freeze_panes = "A2"
    for line in lines:
        page.append(list(map(cell, line)))
    book.save(path)


def _json_lines(frame: pd.DataFrame, path: Path) -> None:
    with path.open("w", encoding="ascii", newline="\n") as file:
        for line in _lines(frame):
            finite = (None if isinstance(value, float) and math.isinf(value) else value for value in line)
            print(json.dumps(dict(zip(frame.columns, finite, strict=True))), file=file)


def _parquet(frame: pd.DataFrame, path: Path) -> None:
    loose = {name: _one_type(column) for name, column in frame.items() if pd.api.types.is_object_dtype(column)}
    frame.assign(**loose).to_parquet(path, index=False)


def _one_type(column: pd.Series) -> Any:
    """Return a column of objects in one type, as Parquet needs. A mixed one becomes text."""
    values = list(map(_scalar, column))
    types = {type(value) for value in values if value is not None}
    if types in ({bool}, {int}, {float}, {int, float}):
        return pd.array(values)
    return pd.array([None if value is None else str(value) for value in values], dtype=TEXT)


_WRITERS = {
    ".csv": _delimited,
    ".tsv": _delimited,
    ".csv.gz": _delimited,
    ".tsv.gz": _delimited,
    ".parquet": _parquet,
    ".xlsx": _excel,
    ".jsonl": _json_lines,
}
