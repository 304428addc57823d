"""Decides whether `1,234` or `1.234` is a little over one or a little over a thousand."""

from collections.abc import Mapping
from typing import Any

from cfsolve.cli.files.expectations import Expected
from cfsolve.cli.files.numbers import COMMA, POINT, Interpretations, marks_shown
from cfsolve.cli.files.table import FileTable
from cfsolve.support.text import tidy

_NAMED = {"point": POINT, "comma": COMMA}


def decimal_mark(
    column: Mapping[Any, Interpretations], table: FileTable, expected: Expected, option: str | None
) -> str | None:
    """Return the mark under which to read a column's doubtful cells, or None if the user must say."""
    doubtful = {cell: read for cell, read in column.items() if read.in_doubt}
    shown = marks_shown(column.values())
    written = {read.written_mark for read in doubtful.values()}
    if len(shown) == 1:
        return shown.pop()
    if not doubtful or (written == {POINT} and table.delimiter == ","):
        return POINT
    if shown or len(written) > 1:
        return _NAMED.get(option or "")
    fitting = {mark for mark in (POINT, COMMA) if all(expected.fits(read.under(mark)) for read in doubtful.values())}
    if len(table.decimal_marks) == 1:
        (likely,) = table.decimal_marks
    elif option:
        return _NAMED[option]
    elif expected.whole:
        (likely,) = {POINT, COMMA} - written
    elif (written == {POINT} or table.delimiter == ";") and (fitting == written or not _may_be_thousands(column)):
        (likely,) = written
    else:
        return None
    return likely if likely in fitting or not fitting else _NAMED.get(option or "")


def _may_be_thousands(column: Mapping[Any, Interpretations]) -> bool:
    """Tell whether the mark may group thousands, as in 1.275 beside 850, or in 1.250, which programs write as 1.25."""
    return any(not read.in_doubt or tidy(str(cell)).endswith("0") for cell, read in column.items())
