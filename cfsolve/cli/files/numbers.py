"""Numbers as people write them, with a decimal point or a decimal comma."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal
from typing import Any, NamedTuple

from cfsolve.cli.files.spelling import tidy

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


class Readings(NamedTuple):
    """A cell's value under each decimal mark; None where it is not a number."""

    point: Number | None
    comma: Number | None

    @property
    def is_number(self) -> bool:
        return self.point is not None or self.comma is not None

    @property
    def in_doubt(self) -> bool:
        """As in `1,234`, which is a little over one or a little over a thousand."""
        return self.point is not None and self.comma is not None and self.point != self.comma

    @property
    def written_mark(self) -> str:
        """The mark in a doubtful cell."""
        return POINT if abs(self.point or 0) < abs(self.comma or 0) else COMMA

    def under(self, mark: str) -> Number | None:
        """The value under this mark, or else the only value."""
        first, second = self if mark == POINT else self[::-1]
        return second if first is None else first


def readings(cell: Any) -> Readings:
    if isinstance(cell, int | float):
        return Readings(cell, cell)
    if isinstance(cell, Decimal):
        return readings(float(cell))
    text = str(cell)
    if _INTEGER.fullmatch(text):
        return Readings(number := int(text), number)
    if _PLAIN_DECIMAL.fullmatch(text):
        return Readings(float(text), None)
    text = "".join(map(_typed_plainly, tidy(text)))
    return Readings(_parse(text, POINT), _parse(text, COMMA))


def marks_shown(cells: Iterable[Readings]) -> set[str]:
    """The decimal marks that some cell cannot be read without."""
    return {POINT if comma is None else COMMA for point, comma in cells if (point is None) != (comma is None)}


def _typed_plainly(char: str) -> str:
    # Not NFKC as a whole, which would read 10² as 102.
    widened = unicodedata.decomposition(char).startswith(("<wide>", "<noBreak>"))
    return unicodedata.normalize("NFKC", char) if widened else char.replace("\u2212", "-")


def _parse(text: str, mark: str) -> Number | None:
    if not _WRITTEN[mark].fullmatch(text):
        return None
    plain = re.sub(rf"[^\d{mark}eE+-]", "", text).replace(mark, ".")
    return int(plain) if plain.lstrip("+-").isdigit() else float(plain)
