"""Holds a file's cells under its header, before they are given a meaning."""

from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from cfsolve.cli.files.numbers import interpretations, marks_shown
from cfsolve.cli.files.spelling import Spellings
from cfsolve.errors import CfsolveError, listing, suggestion
from cfsolve.support.text import tidy


@dataclass(frozen=True)
class FileTable:
    """This is a table as its file has it: the header as written, and cells that have no meaning yet."""

    path: Path
    header: Sequence[str]
    cells: pd.DataFrame  # Its columns go by position, and its index numbers the rows as the file does.
    format: Literal["text", "excel", "parquet"]
    delimiter: str = ""

    def place(self, row: Hashable, position: int | None = None) -> str:
        line = f"{str(self.path)!r}, {'line' if self.format == 'text' else 'row'} {row}"
        return line if position is None else f"{line}, column {tidy(self.header[position])!r}"

    def locate(self, names: Iterable[Hashable]) -> dict[Any, int]:
        """Return the position of each of the names that the header holds, however it is spelt there."""
        wanted = list(dict.fromkeys(names))
        exact = {str(name) for name in wanted}
        loose = Spellings(written for written in self.header if written not in exact)
        positions: dict[str, list[int]] = {}
        for position, written in enumerate(self.header):
            positions.setdefault(written, []).append(position)
        found: dict[int, Hashable] = {}
        for name in wanted:
            spellings = [str(name)] if str(name) in positions else loose.matches(name)
            places = [position for written in spellings for position in positions[written]]
            if len(places) > 1:
                raise self._unclear(f"Columns {listing(p + 1 for p in places)} are all named {name!r}")
            if places and found.setdefault(places[0], name) != name:
                raise self._unclear(f"{spellings[0]!r} could be {found[places[0]]!r} or {name!r}")
        return {name: position for position, name in sorted(found.items())}

    def require(self, names: Collection[Hashable], remedy: str) -> dict[Any, int]:
        found = self.locate(names)
        if absent := [name for name in names if name not in found]:
            taken = set(found.values())
            spare = [written for p, written in enumerate(self.header) if p not in taken and tidy(written)]
            hint = f" Its other columns are {listing(spare)}." if spare else ""
            raise CfsolveError(f"{str(self.path)!r} has no column {listing(absent)}.{hint} {remedy}")
        return found

    def named_column(self, typed: str, option: str) -> int:
        """Return the position of the column that an option names."""
        found = self.locate([typed])
        if not found:
            raise CfsolveError(
                f"{option} names {typed!r}, which is no column of {str(self.path)!r}. {suggestion(typed, self.header)}"
            )
        return found[typed]

    @cached_property
    def decimal_marks(self) -> set[str]:
        texts = {cell for _, column in self.cells.items() for cell in column.tolist() if isinstance(cell, str)}
        return marks_shown(map(interpretations, texts))

    def _unclear(self, problem: str) -> CfsolveError:
        return CfsolveError(f"{problem} in {str(self.path)!r}. Give each column its own, exact name.")
