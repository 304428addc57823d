"""Shows and compares users' names and values as text."""

import io
import re
import sys
import unicodedata
from collections.abc import Collection, Iterable, Sequence

import numpy as np
import pandas as pd

_INVISIBLE = re.compile("[\x00\u00ad\u200b\u200e\u200f\u2060\ufeff]")
_JOINERS = "\u00ad\u200c\u200d\u2060"  # These only say where letters join and where words may break.


def tidy(text: str) -> str:
    """Return the text without invisible characters and the spaces around it."""
    return _INVISIBLE.sub("", text).strip()


def as_identifier(name: str) -> str:
    """Return a column's name as skl2onnx spells it for an input."""
    return re.sub(r"[^\w+]|^(?=\d)", "_", name)


def fold(value: object) -> str:
    """Return the text without the differences that people do not mean: letter case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", tidy(str(value))).casefold().split())


def printable(text: object) -> str:
    """Return the text with control characters spelt out, so that a terminal cannot act on them."""
    whole = str(text)
    return whole if whole.isprintable() else "".join(char if _is_writing(char) else repr(char)[1:-1] for char in whole)


def _is_writing(char: str) -> bool:
    """Tell whether ordinary text has the character, as French has no-break spaces and Persian has non-joiners."""
    return char.isprintable() or char in _JOINERS or unicodedata.category(char) == "Zs"


def show(value: object) -> str:
    """Return a feature's value in full precision, without the noise of its type."""
    if isinstance(value, tuple):
        return "(" + ", ".join(map(show, value)) + ")"
    if pd.isna(value):
        return "missing"
    if isinstance(value, float | np.floating):
        return np.format_float_positional(value, trim="-")
    return printable(value)


def count(number: int, noun: str) -> str:
    """Return the number with its noun, as in "1 row" or "1,200 rows"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(items: Iterable[str], conjunction: str = "or") -> str:
    """Join texts as in "a, b or c"."""
    *others, last = [*items] or [""]
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def text_table(rows: Iterable[Sequence[object]], *, right: Collection[int] = (), indent: int = 2) -> list[str]:
    """Return one line for each row, with the columns aligned as a terminal shows them. A header is the first row.

    The columns at the positions in `right` are aligned to the right. No cell is wrapped, cut or read as markup.
    """
    from rich.console import Console  # Only printing needs rich, so `import cfsolve` does not pay for it.
    from rich.table import Table
    from rich.text import Text

    table = Table.grid(padding=(0, 2))
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    for position, column in enumerate(table.columns):
        column.justify = "right" if position in right else "left"
    page = io.StringIO()
    # The size and the kind of console are fixed, so that the text does not depend on where it is shown.
    Console(file=page, width=sys.maxsize, height=1, color_system=None, force_jupyter=False).print(table)
    return [(" " * indent + line).rstrip() for line in page.getvalue().splitlines()[: table.row_count]]
