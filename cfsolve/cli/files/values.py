"""Gives a column's cells the meaning that is expected of them."""

import re
import unicodedata
import warnings
from collections.abc import Callable, Hashable, Mapping
from datetime import date, time, timedelta
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from cfsolve.cli.files.decimal_mark import decimal_mark
from cfsolve.cli.files.expectations import MISSING, Expectations, Expected, Holds
from cfsolve.cli.files.header import is_blank
from cfsolve.cli.files.numbers import Interpretations, interpretations
from cfsolve.cli.files.spelling import Spellings
from cfsolve.cli.files.table import FileTable
from cfsolve.errors import CfsolveError, listing, suggestion
from cfsolve.schema.dtypes import plain
from cfsolve.support.text import fold, tidy

_BOOLEANS = {"true": True, "false": False}
_PADDED = re.compile(r"0\d+")
_BARE_INTEGER = re.compile(r"(0|-?[1-9][0-9]{0,14})(\.0)?")
_PLAIN_NUMBER = r"(-?(0|[1-9][0-9]*)(\.[0-9]+)?(e[+-][0-9]{2})?)?"
_LEDGER_NEGATIVE = re.compile(r"\(\d[\d.,]*\)|\d[\d.,]*-")
_TOTAL = re.compile(r"(grand )?(totals?|sum|summe|gesamt)\b")
_RARE = 0.02  # Text in a smaller share of a column of numbers is taken for a slip.
_MANY_NUMBERS = 20  # More distinct numbers than this are amounts, not categories such as 1, 2, 3 and "more".

Meanings = dict[Any, Any]  # It maps each cell to its value. A cell that is left out is missing.


def read_columns(
    table: FileTable, positions: Mapping[Any, int], expected: Expectations, decimal: str | None = None
) -> pd.DataFrame:
    """Read the columns at these positions, under these names."""
    columns = {
        name: _Column(table, position, expected.get(name, Expected()), decimal).read()
        for name, position in positions.items()
    }
    frame = pd.DataFrame(columns, index=table.cells.index)
    if table.format != "parquet" and _ends_in_totals(table, frame):
        raise CfsolveError(f"{table.place(frame.index[-1])} holds the totals of the rows above it. Remove it.")
    return frame.reset_index(drop=True)


def _ends_in_totals(table: FileTable, frame: pd.DataFrame) -> bool:
    """Tell whether the last row adds up the others. Taken for a row, it would stretch every range and cost."""
    if len(frame) < 3:
        return False
    numbers = frame.select_dtypes("number").to_numpy(dtype=float)
    last, above = numbers[-1], np.nan_to_num(numbers[:-1])
    sums = np.isclose(last, above.sum(axis=0), rtol=1e-6, atol=0)
    telling = (sums & (last != 0) & (np.count_nonzero(above, axis=0) > 1)).sum()
    if any(isinstance(cell, str) and _TOTAL.match(fold(cell)) for cell in table.cells.iloc[-1]):
        return telling > 0
    return telling > 1 and len(frame) > 4 and (sums | np.isnan(last)).all()


def read_keys(table: FileTable, position: int) -> pd.Index:
    """Read a column of identifiers as they are written."""
    return pd.Index(_Column(table, position, Expected(Holds.DECLARED_CODES), None).read())


class _Column:
    """Reads one column, and looks at each distinct cell only once."""

    def __init__(self, table: FileTable, position: int, expected: Expected, decimal: str | None) -> None:
        self.table, self.position, self.expected, self.decimal = table, position, expected, decimal
        self.cells = table.cells[position]

    def read(self) -> pd.Series:
        if self._holds_plain_decimals():
            return self.cells.replace("", None).astype("float64[pyarrow]").astype(self.expected.precision)
        values = self.cells if self._is_ready() else self._converted()
        if not self.expected.native or isinstance(values.dtype, pd.CategoricalDtype):
            return values
        listed = dict.fromkeys([*self.expected.categories, *sorted(plain(values.dropna().unique().tolist()), key=str)])
        if self.expected.categories:
            return values.astype(pd.CategoricalDtype(list(listed), self.expected.ordered))
        return values.astype("category")

    def _holds_plain_decimals(self) -> bool:
        """Tell whether these are measurements as programs write them, which Arrow reads ten times faster."""
        return (
            self.table.delimiter == ","
            and self.expected.holds in (Holds.NUMBERS, Holds.UNKNOWN)
            and self.cells.str.contains(".", regex=False).any()
            and self.cells.str.fullmatch(_PLAIN_NUMBER).all()
        )

    def _is_ready(self) -> bool:
        """Tell whether the file itself has given the column a type that suits."""
        if self.table.format != "parquet":
            return False
        if self.expected.holds is Holds.NUMBERS:
            return self.cells.dtype.kind in "iufb" and self.expected.precision is np.float64
        return not self.expected.categories or set(self.expected.categories).issuperset(self._present)

    @cached_property
    def _distinct(self) -> tuple[np.ndarray, list[Any]]:
        try:
            codes, distinct = pd.factorize(self.cells)
        except (TypeError, NotImplementedError):
            place = self.table.place(self.cells.first_valid_index(), self.position)
            raise CfsolveError(f"{place} holds a list or another container. Give single values.") from None
        return codes, distinct.tolist()

    @cached_property
    def _present(self) -> list[Any]:
        return [cell for cell in self._distinct[1] if not is_blank(cell)]

    @cached_property
    def _interpretations(self) -> dict[Any, Interpretations]:
        """The numeric values of the cells that do not stand for a missing number."""
        every = {cell: interpretations(cell) for cell in self._present}
        return {cell: read for cell, read in every.items() if read.is_number or fold(cell) not in MISSING}

    def _converted(self) -> pd.Series:
        meanings = self._interpreter()()
        codes, distinct = self._distinct
        values = [meanings.get(cell, np.nan) for cell in distinct] + [np.nan]
        codes = np.where(codes < 0, len(distinct), codes)  # An empty cell takes the last value.
        used = np.flatnonzero(np.bincount(codes))
        typed = pd.Series([values[i] for i in used], index=used, dtype=None if len(used) else float)
        return typed.loc[codes].set_axis(self.cells.index)

    def _interpreter(self) -> Callable[[], Meanings]:
        """Choose the method that gives the cells their meanings."""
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
        """Tell whether a column of unknown kind holds numbers, and refuse one in which a word seems to be a slip."""
        if self._is_boolean():
            return True
        words = [cell for cell, read in self._interpretations.items() if not read.is_number]
        numbers = len(self._interpretations) - len(words)
        if not words or not numbers:
            return not words and not any(_PADDED.fullmatch(tidy(str(cell))) for cell in self._interpretations)
        if all(_LEDGER_NEGATIVE.fullmatch(tidy(str(cell))) for cell in words):
            raise self._refusal(
                words[0],
                "may be a negative number. Write it with a minus in front; "
                "if the column holds codes, name it under --categorical or --drop.",
            )
        count = int(self.cells.isin(words).sum())
        words_are_rare = count <= max(1, _RARE * len(self.cells)) < numbers
        if words_are_rare or numbers > max(_MANY_NUMBERS, len(words) / 2):
            raise self._refusal(
                words[0],
                "is not a number, unlike others in its column. "
                "Correct it or leave it empty; if the column holds codes, name it under --categorical or --drop.",
            )
        return False

    def _is_boolean(self) -> bool:
        return bool(self._interpretations) and all(fold(cell) in _BOOLEANS for cell in self._interpretations)

    def _numbers(self) -> Meanings:
        if self._is_boolean():
            return {cell: _BOOLEANS[fold(cell)] for cell in self._interpretations}
        for cell, read in self._interpretations.items():
            if not read.is_number:
                raise self._refusal(cell, "is not a number. Write a plain number, or leave it empty if it is unknown.")
        mark = decimal_mark(self._interpretations, self.table, self.expected, self.decimal)
        if mark is None:
            cell, (point, comma) = next((cell, read) for cell, read in self._interpretations.items() if read.in_doubt)
            raise self._refusal(cell, f"could be {point} or {comma}. Give --decimal point or --decimal comma.")
        numbers: Meanings = {cell: read.under(mark) for cell, read in self._interpretations.items()}
        if self.expected.precision is np.float64:
            return numbers
        return {cell: self.expected.precision(number) for cell, number in numbers.items()}

    def _known_categories(self) -> Meanings:
        known = Spellings(self.expected.categories)
        meanings: Meanings = {}
        unseen: dict[str, Any] = {}
        for cell in self._present:
            matches = known.matches(cell)
            if len(matches) > 1:
                raise self._refusal(cell, f"could be any of {listing(matches)}. Spell it exactly.")
            if matches:
                meanings[cell] = matches[0]
            elif fold(cell) not in MISSING:
                meanings[cell] = tidy(str(unseen.setdefault(fold(cell), cell)))
        if unseen:
            self._report_unseen(*unseen.values())
        return meanings

    def _report_unseen(self, first: Any, *others: Any) -> None:
        if isinstance(self.expected.categories[0], bool):
            raise self._refusal(first, "is neither true nor false. Write true, false, 1 or 0.")
        more = f", like {len(others):,} more in its column" if others else ""
        advice = suggestion(first, self.expected.categories)
        warnings.warn(str(self._refusal(first, f"is kept as an unknown category{more}. {advice}")), stacklevel=1)

    def _codes(self) -> Meanings:
        """Read categories that nothing lists, as whole numbers if they all are, and otherwise as text."""
        if self._present and all(isinstance(cell, date | time | timedelta) for cell in self._present):
            return {cell: cell for cell in self._present}
        known_among, written = self.expected.known_among, {cell: str(cell) for cell in self._present}
        if known_among and known_among([text for text in written.values() if text != tidy(text)]):
            return written  # The model was fitted with these spaces.
        texts = {cell: tidy(text) for cell, text in written.items()}
        if all(_BARE_INTEGER.fullmatch(text) for text in texts.values()):
            # CatBoost takes 7 and "7" for the same category, and as text it is not taken for an amount.
            return {cell: text.removesuffix(".0") if known_among else int(float(text)) for cell, text in texts.items()}
        if spellings := self.expected.misspelt(list(texts.values())):
            cell = next(cell for cell, text in texts.items() if text == spellings[0])
            raise self._refusal(cell, f"is {spellings[1]!r} to the model. Spell this column as in the training data.")
        return texts if self.expected.holds is Holds.DECLARED_CODES else self._in_one_spelling(texts)

    def _in_one_spelling(self, texts: Meanings) -> Meanings:
        """Refuse `High` or `high.` beside `high`, which may be a slip or another category."""
        if len(self.cells) > 2 * _MANY_NUMBERS and len(texts) > len(self.cells) / 2:
            return texts  # These are names or free text.
        counts = self.cells.value_counts().to_dict()
        spellings: dict[Hashable, str] = {}
        keys = {cell: fold(cell).removesuffix(".") for cell in texts}
        for cell in sorted(texts, key=counts.__getitem__, reverse=True):
            usual = spellings.setdefault(keys[cell], texts[cell])
            if unicodedata.normalize("NFC", usual) != unicodedata.normalize("NFC", texts[cell]):
                raise self._refusal(
                    cell,
                    f"is elsewhere spelt {usual!r}. Use one spelling; "
                    "if they are different categories, name the column under --categorical.",
                )
        return {cell: spellings[keys[cell]] for cell in texts}

    def _times(self) -> Meanings:
        meanings = {}
        for cell in self._interpretations:
            meanings[cell] = pd.to_datetime(tidy(str(cell)), format="ISO8601", errors="coerce")
            if pd.isna(meanings[cell]):
                raise self._refusal(cell, "is not a date in the form 2024-12-31. Write it so.")
        return meanings

    def _refusal(self, cell: Any, problem: str) -> CfsolveError:
        codes, distinct = self._distinct
        row = self.cells.index[np.argmax(codes == distinct.index(cell))]
        return CfsolveError(f"{self.table.place(row, self.position)}: {cell!r:.80} {problem}")
