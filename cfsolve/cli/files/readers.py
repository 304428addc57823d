"""Reads CSV, TSV, Excel and Parquet files into tables of cells.

The `csv` module reads the top of a text file under each delimiter, and the expected names pick the reading. Sniffers go
by the shape of the lines, and so take `25,355` for two cells, or give up at a title.
"""

import csv
import gzip
import re
import warnings
import zlib
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pandas as pd

from cfsolve.cli.files.header import LINES_SEARCHED, Cells, HeaderGuess, find_header, holds_values, is_blank
from cfsolve.cli.files.spelling import Spellings
from cfsolve.cli.files.table import FileTable
from cfsolve.errors import CfsolveError, listing, suggestion
from cfsolve.limits import MAX_FEATURES, MAX_TABLE_COLUMNS
from cfsolve.support.compat import TEXT
from cfsolve.support.decoding import decoded

_DELIMITERS = ",;\t|"
_SPACED_QUOTE = re.compile(r'(?<!\S)"(?:[^"]|"")*+"(?!\S)')  # This is a whole value, if spaces separate values.
_CHARACTERS_SEARCHED = 200_000  # The header is sought only in these, so that a wide file is not read four times.
_LINES_AT_ONCE = 20_000  # This many are held as Python strings, before pandas packs them.
_LONGEST_CELL = 2**31 - 1  # Under a wrong delimiter a whole line is one cell, which can pass csv's own limit.


def read_table(
    path: Path,
    names: Iterable[Hashable] = (),
    encoding: str = "utf-8",
    sheet: str | None = None,
    most_columns: int = MAX_TABLE_COLUMNS,
) -> FileTable:
    """Read the file in the format of its ending. The expected `names` show which line is the header."""
    suffix, known = path.suffix.lower(), Spellings(map(str, names))
    if suffix in (".xls", ".xlsb", ".ods", ".numbers", ".json", ".jsonl", ".zip"):
        raise CfsolveError(f"Cannot read {str(path)!r}. Save the table as .csv, .xlsx or .parquet.")
    if suffix == ".toml":
        raise CfsolveError(f"{str(path)!r} is a schema file, where a table is needed. A schema goes after --schema.")
    try:
        if suffix in (".parquet", ".pq"):
            return _parquet(path, most_columns)
        if suffix in (".xlsx", ".xlsm"):
            return _excel(path, known, sheet, most_columns)
        return _text(path, known, encoding, most_columns)
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise CfsolveError(f"Cannot read {str(path)!r}: {reason}. Check the path and the file.") from None


def _text(path: Path, names: Spellings, encoding: str, most_columns: int) -> FileTable:
    csv.field_size_limit(_LONGEST_CELL)
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rb") as raw, decoded(raw, encoding, newline="") as file:
            first = [file.readline().removeprefix("\ufeff"), *file.readlines(_CHARACTERS_SEARCHED)]
            return _split_text(path, first, file, names, most_columns)
    except UnicodeError:
        raise CfsolveError(
            f"{str(path)!r} is not {encoding} text. Save it as CSV in UTF-8, "
            "or name its encoding, as in --encoding cp1252."
        ) from None
    except LookupError:
        raise CfsolveError(f"There is no text encoding {encoding!r}. Use a name such as cp1252.") from None
    except csv.Error as error:
        raise CfsolveError(f"{str(path)!r} is not a CSV file: {error}. Save it again as CSV.") from None


def _split_text(path: Path, first: list[str], rest: Iterable[str], names: Spellings, most_columns: int) -> FileTable:
    """Choose the delimiter and the header from the `first` lines, and then split the whole file into cells."""

    def reader(lines: Iterable[str], delimiter: str, strict: bool) -> Any:
        # Otherwise leading spaces are kept: a model may have been fitted on categories that start with one.
        is_padded = delimiter == " " or any(f'{delimiter} "' in line for line in first)
        return csv.reader(lines, delimiter=delimiter, skipinitialspace=is_padded, strict=strict)

    tops = {delimiter: _top(reader(first, delimiter, strict=False)) for delimiter in _delimiters(first)}
    delimiter, header = _best_headers(path, tops, names, most_columns)[0]
    lines = islice(_numbered(path, reader(chain(first, rest), delimiter, strict=True)), header.position, None)
    written = next(lines)[1]
    body = (line for line in tops[delimiter][header.position + 1 :] if not all(map(is_blank, line)))
    usual = Counter(map(len, body)).most_common(1)
    rows = _checked_rows(path, lines, written, usual[0][0] if usual else 0)
    parts = []
    while part := dict(islice(rows, _LINES_AT_ONCE)):
        parts.append(_frame(part, len(written), TEXT))
    return FileTable(path, written, pd.concat(parts or [_frame({}, len(written), TEXT)]), "text", delimiter)


def _delimiters(first: list[str]) -> str:
    """Return the delimiters to try. Values hold spaces too, so a space is tried only if no other could be meant."""
    unquoted = [_SPACED_QUOTE.sub("", line) for line in first]
    has_other = any(delimiter in line for line in unquoted for delimiter in _DELIMITERS)
    is_spaced = all(len(line.split()) != 1 for line in first)
    return ", " if is_spaced and not has_other else _DELIMITERS


def _numbered(path: Path, reader: Any) -> Iterator[tuple[int, list[str]]]:
    start = 1
    try:
        for cells in reader:
            yield start, cells
            start = reader.line_num + 1
    except csv.Error as error:
        raise CfsolveError(f"{str(path)!r}, line {start}: {error}. Check the quotes on that line.") from None


def _checked_rows(
    path: Path, lines: Iterable[tuple[int, list[str]]], header: Cells, usual: int
) -> Iterator[tuple[int, list[str]]]:
    """Yield the lines that are not empty. Refuse one of an odd length, whose values would be in the wrong columns."""
    named = max(position for position, cell in enumerate(header) if not is_blank(cell)) + 1
    lengths = {len(header), max(usual, named)}
    for number, cells in lines:
        if all(map(is_blank, cells)):
            continue
        if len(cells) not in lengths or not all(map(is_blank, cells[len(header) :])):
            raise CfsolveError(
                f"{str(path)!r}, line {number} ({listing(cells, 4)}) does not fit the header's {len(header)} columns. "
                "Remove the line if it is no row, or put quotes around values that hold the separator."
            )
        yield number, cells


def _top(lines: Iterable[Cells]) -> list[Cells]:
    return [line[: MAX_TABLE_COLUMNS + 1] for line in islice(lines, LINES_SEARCHED)]


def _require_narrow(path: Path, width: int, most_columns: int) -> None:
    if width > most_columns:
        raise CfsolveError(
            f"{str(path)!r} has too many columns: the limit is {MAX_FEATURES:,} features, and {MAX_TABLE_COLUMNS:,} "
            "columns with those that no model uses. Keep only the model's raw columns."
        )


def _best_headers(
    path: Path, tops: dict[str, list[Cells]], names: Spellings, most_columns: int
) -> list[tuple[str, HeaderGuess]]:
    """Return the ways to see the file (by delimiter, or by sheet) that have a header, best first."""
    found = [(key, header) for key, lines in tops.items() if (header := find_header(lines, names))]
    if not found:
        raise CfsolveError(f"{str(path)!r} is empty. It needs a header and rows.")
    found.sort(key=lambda each: each[1].merit, reverse=True)
    key, header = found[0]
    _require_narrow(path, header.width, most_columns)
    if holds_values(header, tops[key]):
        raise CfsolveError(
            f"{str(path)!r} has no header: its first full line holds {listing(tops[key][header.position], 4)}. "
            "Put a line above the rows that names every column."
        )
    return found


def _excel(path: Path, names: Spellings, sheet: str | None, most_columns: int) -> FileTable:
    with _workbook(path, values=True) as book:
        tops = {page.title: _top(page.values) for page in _pages(path, book, sheet)}
        (title, header), *others = _best_headers(path, tops, names, most_columns)
        if rivals := [other for other, guess in others if guess.known == header.known and guess.width > 1]:
            raise CfsolveError(f"{str(path)!r} has tables in the sheets {listing([title, *rivals])}. Give --sheet.")
        lines = _calculated_lines(path, book[title])
    written = ["" if cell is None else str(cell) for cell in lines[header.position]]
    numbered = islice(enumerate(lines, start=1), header.position + 1, None)
    rows = {number: line for number, line in numbered if not all(map(is_blank, line))}
    return FileTable(path, written, _frame(rows, len(written), object), "excel")


def _frame(rows: Mapping[int, Cells], width: int, dtype: Any) -> pd.DataFrame:
    even = [line if len(line) == width else [*line, *[None] * width][:width] for line in rows.values()]
    return pd.DataFrame(even, index=list(rows), columns=range(width), dtype=dtype)


@contextmanager
def _workbook(path: Path, *, values: bool) -> Iterator[Any]:
    import openpyxl

    with _refusing_damage(path, "an Excel workbook"), warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # They are about styles and the like, which hold no values.
        with closing(openpyxl.load_workbook(path, read_only=True, data_only=values)) as book:
            for page in book.worksheets:
                page.reset_dimensions()  # Some programs state a size that cuts rows off.
            yield book


def _pages(path: Path, book: Any, sheet: str | None) -> list[Any]:
    if sheet is None or len(book.worksheets) == 1:
        return [page for page in book.worksheets if page.sheet_state == "visible"]
    title = Spellings(book.sheetnames).get(sheet)
    if title is None:
        raise CfsolveError(f"{str(path)!r} has no sheet {sheet!r}. {suggestion(sheet, book.sheetnames)}")
    return [book[title]]


def _calculated_lines(path: Path, page: Any) -> list[Cells]:
    """Return the sheet's values. A formula that no spreadsheet program has calculated would read as a missing one."""
    from openpyxl.cell.read_only import EMPTY_CELL

    lines: list[Cells] = []
    unset: set[str] = set()  # A formula that gave empty text is not among these, since its type is "str".
    for row in page.rows:
        lines.append([cell.value for cell in row])
        unset.update(c.coordinate for c in row if c.value is None and c.data_type == "n" and c is not EMPTY_CELL)
    if unset:
        with _workbook(path, values=False) as typed:
            for cell in chain.from_iterable(typed[page.title].rows):
                if cell.data_type == "f" and cell.coordinate in unset:
                    raise CfsolveError(
                        f"{str(path)!r}, cell {cell.coordinate} holds a formula without a value. "
                        "Open the workbook in a spreadsheet program and save it."
                    )
    return lines


def _parquet(path: Path, most_columns: int) -> FileTable:
    from pyarrow.parquet import ParquetDataset

    with _refusing_damage(path, "a Parquet file"):
        _require_narrow(path, len(ParquetDataset(path).schema), most_columns)
        frame = pd.read_parquet(path)
    keys = [name for name in frame.index.names if name is not None and name not in frame]
    frame = frame.reset_index(keys) if keys else frame
    cells = frame.set_axis(range(frame.shape[1]), axis=1).set_axis(range(1, len(frame) + 1))
    return FileTable(path, list(map(str, frame.columns)), cells, "parquet")


@contextmanager
def _refusing_damage(path: Path, kind: str) -> Iterator[None]:
    """Turn whatever a library raises on a damaged file into a refusal."""
    try:
        yield
    except (CfsolveError, OSError, MemoryError):
        raise
    except Exception as error:
        raise CfsolveError(f"{str(path)!r} cannot be read as {kind}: {error}. Save it again.") from None
