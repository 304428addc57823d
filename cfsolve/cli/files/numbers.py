"""Reads numbers as people write them, with a decimal point or a decimal comma."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal
from typing import Any, NamedTuple

from cfsolve.support.text import tidy

Number = int | float
POINT, COMMA = ".", ","

_INTEGER = re.compile(r"-?[0-9]{1,18}")
_PLAIN_DECIMAL = re.compile(r"-?[0-9]+\.(?![0-9]{3}$)[0-9]+")
_WRITTEN = {
    mark: re.compile(
        rf"[+-]?(?=[{mark}]?\d)(?:[1-9]\d{{0,2}}(?:[{other} '\u2019]\d{{3}}){{1,6}}|\d{{0,300}})"
        rf"(?:[{mark}]\d*)?(?:[eE][+-]?\d+)?"
    )
    for mark, other in ((POINT, COMMA), (COMMA, POINT))
}


class Interpretations(NamedTuple):
    """These are a cell's values under each decimal mark, or None where it is not a number."""

    point: Number | None
    comma: Number | None

    @property
    def is_number(self) -> bool:
        return self.point is not None or self.comma is not None

    @property
    def in_doubt(self) -> bool:
        """Whether the values differ, as for `1,234`, which is a little over one or a little over a thousand."""
        return self.point is not None and self.comma is not None and self.point != self.comma

    @property
    def written_mark(self) -> str:
        """The mark that a doubtful cell is written with."""
        return POINT if abs(self.point or 0) < abs(self.comma or 0) else COMMA

    def under(self, mark: str) -> Number | None:
        """Return the value under this mark, or else the only value."""
        first, second = (self.point, self.comma) if mark == POINT else (self.comma, self.point)
        return second if first is None else first


def interpretations(cell: Any) -> Interpretations:
    if isinstance(cell, int | float):
        return Interpretations(cell, cell)
    if isinstance(cell, Decimal):
        return interpretations(float(cell))
    text = str(cell)
    if _INTEGER.fullmatch(text):
        return Interpretations(int(text), int(text))
    if _PLAIN_DECIMAL.fullmatch(text):
        return Interpretations(float(text), None)
    text = "".join(map(_typed_plainly, tidy(text)))
    return Interpretations(_parse(text, POINT), _parse(text, COMMA))


def marks_shown(cells: Iterable[Interpretations]) -> set[str]:
    """Return the decimal marks that some cell cannot be read without."""
    return {POINT if comma is None else COMMA for point, comma in cells if (point is None) != (comma is None)}


def _typed_plainly(char: str) -> str:
    # Only part of NFKC is applied, since the whole would read 10² as 102.
    widened = unicodedata.decomposition(char).startswith(("<wide>", "<noBreak>"))
    return unicodedata.normalize("NFKC", char) if widened else char.replace("\u2212", "-")


def _parse(text: str, mark: str) -> Number | None:
    if not _WRITTEN[mark].fullmatch(text):
        return None
    plain = re.sub(rf"[^\d{mark}eE+-]", "", text).replace(mark, ".")
    return int(plain) if plain.lstrip("+-").isdigit() else float(plain)
