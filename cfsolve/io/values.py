"""Gives a column's cells the meaning that is expected of them."""

import re
import warnings
from collections.abc import Callable, Hashable, Mapping
from datetime import date, time, timedelta
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from cfsolve.errors import CfsolveError, listing, suggestion
from cfsolve.io.expectations import MISSING, Expectations, Expected, Holds
from cfsolve.io.header import is_blank
from cfsolve.io.numbers import COMMA, MARKS, POINT, Number, Readings, marks_shown, readings
from cfsolve.io.spelling import Spellings, fold, tidy
from cfsolve.io.table import Table
from cfsolve.schema.dtypes import plain

_BOOLEANS = {"true": True, "false": False}
_PADDED = re.compile(r"0\d+")
_BARE_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,14}")
_RARE = 0.02  # text in a smaller share of a column of numbers is taken for a slip
_MANY_NUMBERS = 20  # more distinct numbers than this are amounts, not categories such as 1, 2, 3 and "more"

Meanings = dict[Any, Any]  # cell -> value; a cell that is left out is missing


def read_columns(
    table: Table, positions: Mapping[Any, int], expected: Expectations, decimal: str | None = None
) -> pd.DataFrame:
    """The columns at these positions, under these names."""
    columns = {
        name: _Column(table, position, expected.get(name, Expected()), decimal).read()
        for name, position in positions.items()
    }
    return pd.DataFrame(columns, index=table.cells.index).reset_index(drop=True)


def read_keys(table: Table, position: int) -> pd.Index:
    """A column of identifiers, as written."""
    return pd.Index(_Column(table, position, Expected(Holds.DECLARED_CODES), None).read())


def holds_text(table: Table, position: int) -> bool:
    cells = table.cells[position].dropna().unique()
    return any(
        not (is_blank(cell) or readings(cell).is_number or fold(cell) in {*MISSING, *_BOOLEANS}) for cell in cells
    )


class _Column:
    """Each distinct cell is looked at once."""

    def __init__(self, table: Table, position: int, expected: Expected, decimal: str | None) -> None:
        self.table, self.position, self.expected, self.decimal = table, position, expected, decimal
        self.cells = table.cells[position]

    def read(self) -> pd.Series:
        values = self.cells if self._is_ready() else self._converted()
        if not self.expected.native or isinstance(values.dtype, pd.CategoricalDtype):
            return values
        listed = dict.fromkeys([*self.expected.categories, *sorted(plain(values.dropna().unique().tolist()), key=str)])
        if self.expected.categories:
            return values.astype(pd.CategoricalDtype(list(listed), self.expected.ordered))
        return values.astype("category")

    def _is_ready(self) -> bool:
        """Whether the file itself has given the column a type that suits."""
        if self.table.format != "parquet":
            return False
        if self.expected.holds is Holds.NUMBERS:
            return self.cells.dtype.kind in "iufb" and self.expected.precision is np.float64
        return not self.expected.categories or set(self.expected.categories).issuperset(self._present)

    @cached_property
    def _distinct(self) -> tuple[np.ndarray, list[Any]]:
        codes, distinct = pd.factorize(self.cells)
        return codes, distinct.tolist()

    @cached_property
    def _present(self) -> list[Any]:
        return [cell for cell in self._distinct[1] if (cell and not is_blank(cell)) or cell in (0, time(), timedelta())]

    @cached_property
    def _readings(self) -> dict[Any, Readings]:
        """Of the cells that do not stand for a missing number."""
        every = {cell: readings(cell) for cell in self._present}
        return {cell: read for cell, read in every.items() if read.is_number or fold(cell) not in MISSING}

    def _converted(self) -> pd.Series:
        meanings = self._interpreter()()
        codes, distinct = self._distinct
        values = [meanings.get(cell, np.nan) for cell in distinct] + [np.nan]
        used = np.flatnonzero(np.bincount(codes % len(values), minlength=len(values)))
        typed = pd.Series([values[i] for i in used], index=used, dtype=None if len(used) else float)
        return typed.loc[codes % len(values)].set_axis(self.cells.index)

    def _interpreter(self) -> Callable[[], Meanings]:
        holds = self.expected.holds
        if holds is Holds.NUMBERS or self.expected.lists_numbers:
            return self._numbers
        if self.expected.categories:
            return self._known_categories
        if holds is Holds.TIMES:
            return self._times
        if holds is Holds.UNKNOWN and self._looks_numeric():
            return self._numbers
        return self._codes

    def _looks_numeric(self) -> bool:
        if self._is_boolean():
            return True
        words = [cell for cell, read in self._readings.items() if not read.is_number]
        numbers = len(self._readings) - len(words)
        if not words or not numbers:
            return not words and not any(_PADDED.fullmatch(tidy(str(cell))) for cell in self._readings)
        count = int(self.cells.isin(words).sum())
        if count <= max(1, _RARE * len(self.cells)) < numbers or numbers > _MANY_NUMBERS * len(words):
            raise self._refusal(
                words[0],
                "is not a number, unlike most of its column. "
                "Correct it or leave it empty; if the column holds codes, name it under --categorical.",
            )
        return False

    def _is_boolean(self) -> bool:
        return bool(self._readings) and all(fold(cell) in _BOOLEANS for cell in self._readings)

    def _numbers(self) -> Meanings:
        if self._is_boolean():
            return {cell: _BOOLEANS[fold(cell)] for cell in self._readings}
        for cell, read in self._readings.items():
            if not read.is_number:
                raise self._refusal(cell, "is not a number. Write a plain number, or leave it empty if it is unknown.")
        doubtful = {cell: read for cell, read in self._readings.items() if read.in_doubt}
        mark = self._decimal_mark(doubtful) if doubtful else POINT
        numbers: Meanings = {cell: read.under(mark) for cell, read in self._readings.items()}
        if self.expected.precision is np.float64:
            return numbers
        return {cell: self.expected.precision(number) for cell, number in numbers.items()}

    def _decimal_mark(self, doubtful: Mapping[Any, Readings]) -> str:
        """The mark under which to read cells such as `1,234`."""
        cell, read = next(iter(doubtful.items()))
        written = {
            COMMA if each.point > each.comma > 0 or each.point < each.comma < 0 else POINT for each in doubtful.values()
        }  # type: ignore[operator]
        shown = marks_shown(self._readings.values())
        if len(shown) == 1:
            return shown.pop()
        if written == {POINT} and self.table.delimiter == ",":
            return POINT
        mark = self._likely_mark(doubtful, written.pop()) if len(written) == 1 and not shown else None
        mark = mark or MARKS.get(self.decimal or "")
        if mark is None:
            raise self._refusal(
                cell, f"could be {read.point} or {read.comma}. Give --decimal point or --decimal comma."
            )
        return mark

    def _likely_mark(self, doubtful: Mapping[Any, Readings], written: str) -> str | None:
        """The mark that the file or the schema speaks for, if nothing speaks against it."""
        other = POINT if written == COMMA else COMMA
        fitting = {mark for mark in (POINT, COMMA) if all(self._fits(read.under(mark)) for read in doubtful.values())}
        if len(self.table.decimal_marks) == 1:
            (mark,) = self.table.decimal_marks
        elif self.decimal:
            return None
        elif self.expected.whole:
            mark = other
        elif written == POINT or self.table.delimiter == ";":
            # Programs that write 1.25 do not write 1.250, and 850 beside 1.275 may well be 1275.
            grouped = len(doubtful) < len(self._readings) or any(tidy(str(cell)).endswith("0") for cell in doubtful)
            if grouped and fitting != {written}:
                return None
            mark = written
        else:
            return None
        return mark if mark in fitting or not fitting else None

    def _fits(self, number: Number | None) -> bool:
        low, high = self.expected.range or (-np.inf, np.inf)
        return number is not None and low <= number <= high

    def _known_categories(self) -> Meanings:
        known = Spellings(self.expected.categories)
        meanings, unseen = {}, []
        for cell in self._present:
            matches = known.matches(cell)
            if len(matches) > 1:
                raise self._refusal(cell, f"could be any of {listing(matches)}. Spell it exactly.")
            if matches:
                meanings[cell] = matches[0]
            elif fold(cell) not in MISSING:
                meanings[cell] = tidy(str(cell))
                unseen.append(cell)
        if unseen and isinstance(self.expected.categories[0], bool):
            raise self._refusal(unseen[0], "is neither true nor false. Write true, false, 1 or 0.")
        if unseen:
            others = f", like {len(unseen) - 1:,} more in its column" if unseen[1:] else ""
            advice = suggestion(unseen[0], self.expected.categories)
            warnings.warn(str(self._refusal(unseen[0], f"is kept as a new category{others}. {advice}")), stacklevel=1)
        return meanings

    def _codes(self) -> Meanings:
        if self._present and all(isinstance(cell, date | time | timedelta) for cell in self._present):
            return {cell: cell for cell in self._present}
        texts = {cell: tidy(str(cell)) for cell in self._present}
        if all(_BARE_INTEGER.fullmatch(text) for text in texts.values()):
            return {cell: int(text) for cell, text in texts.items()}
        if self.expected.holds is not Holds.DECLARED_CODES:
            self._require_one_spelling(texts)
        return texts

    def _require_one_spelling(self, texts: Mapping[Any, str]) -> None:
        """With no list to go by, `High` beside `high` may be a slip or another category."""
        if len(texts) > len(self.cells) / 2 > _MANY_NUMBERS:
            return  # names or free text
        counts = self.cells.value_counts()
        spellings: dict[Hashable, str] = {}
        for cell in sorted(texts, key=counts.to_dict().__getitem__, reverse=True):
            usual = spellings.setdefault(fold(cell), texts[cell])
            if usual != texts[cell]:
                raise self._refusal(
                    cell,
                    f"is elsewhere spelt {usual!r}. Use one spelling; "
                    "if they are different categories, name the column under --categorical.",
                )

    def _times(self) -> Meanings:
        meanings = {}
        for cell in self._readings:
            meanings[cell] = pd.to_datetime(tidy(str(cell)), format="ISO8601", errors="coerce")
            if pd.isna(meanings[cell]):
                raise self._refusal(cell, "is not a date in the form 2024-12-31. Write it so.")
        return meanings

    def _refusal(self, cell: Any, problem: str) -> CfsolveError:
        codes, distinct = self._distinct
        row = self.cells.index[np.argmax(codes == distinct.index(cell))]
        return CfsolveError(f"{self.table.place(row, self.position)}: {cell!r:.80} {problem}")
