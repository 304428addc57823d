"""Finds a table's header among the first lines of a file."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from cfsolve.cli.files.numbers import POINT, interpretations
from cfsolve.cli.files.spelling import Spellings
from cfsolve.support.text import tidy

LINES_SEARCHED = 100

Cells = Sequence[Any]


class HeaderGuess(NamedTuple):
    """One line may be the header. Of two such guesses, the one with the greater `merit` is the better."""

    position: int
    known: int  # This many of its cells are expected names.
    fitting: int  # This many lines from here on are as long.
    width: int

    @property
    def merit(self) -> tuple[int, bool, int, int]:
        return self.known, self.width > 1, self.fitting, self.width


def is_blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not tidy(cell))


def find_header(lines: Sequence[Cells], names: Spellings) -> HeaderGuess | None:
    """Find the first line with the most expected names or, if none has any, the first that is full."""
    filled = [[cell for cell in line if not is_blank(cell)] for line in lines]
    if not any(filled):
        return None
    known = [sum(isinstance(cell, str) and cell in names for cell in cells) for cells in filled]
    if any(known):
        position = known.index(max(known))
    else:
        # pandas leaves the first cell of its header empty, above the index.
        widths = [
            len(cells) + 1 if len(cells) > 1 and is_blank(line[0]) else len(cells)
            for cells, line in zip(filled, lines, strict=True)
        ]
        position = widths.index(max(widths))
    fitting = sum(len(line) == len(lines[position]) for line in lines[position:])
    return HeaderGuess(position, known[position], fitting, len(filled[position]))


def holds_values(header: HeaderGuess, lines: Sequence[Cells]) -> bool:
    """Tell whether the line looks like a row of data, which must not be lost as a header."""
    cells = [cell for cell in lines[header.position] if not is_blank(cell)]
    numbers = [interpretations(cell).under(POINT) for cell in cells if interpretations(cell).is_number]
    if header.known or not numbers:
        return False
    counts_columns = numbers == list(range(len(numbers))) and len(numbers) >= min(len(cells), 3)  # pandas does this.
    names_years = len(numbers) < len(cells) and all(number in range(1900, 2200) for number in numbers)
    return not (counts_columns or names_years)
