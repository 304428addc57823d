"""Finds the known name or value that a piece of typed text stands for."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import Any

from cfsolve.errors import CfsolveError, listing
from cfsolve.support.text import fold

_SHORT_NUMBER = re.compile(r"[+-]?\d{1,15}(\.\d+)?")


def _as_words(value: object) -> str:
    """Return the text with spaces for its underscores and hyphens, since LightGBM and people swap those."""
    return " ".join(re.sub(r"_|(?<=[^\W\d])-(?=[^\W\d])|\.$", " ", fold(value)).split()) or fold(value)


def _as_number(value: object) -> float | None:
    """Return the number that the text spells, if any, since spreadsheets turn `007` into 7 and pandas 7 into 7.0."""
    if isinstance(value, int | float):
        return value
    return float(fold(value)) if _SHORT_NUMBER.fullmatch(fold(value)) else None


_KEYS: tuple[Callable[[Any], Hashable], ...] = (str, lambda value: str(value).strip(), fold, _as_words, _as_number)


class Spellings:
    """Looks up known values by how they are written. A closer spelling wins over a looser one."""

    def __init__(self, values: Iterable[Any]) -> None:
        self._values = list(dict.fromkeys(values))
        self._indexes: list[dict[Hashable, list[Any]]] = []

    def __contains__(self, written: object) -> bool:
        return bool(self.matches(written))

    def get(self, written: object, default: Any = None) -> Any:
        matches = self.matches(written)
        if len(matches) > 1:
            raise CfsolveError(f"{written!r} could be any of {listing(matches)}. Spell it exactly.")
        return matches[0] if matches else default

    def matches(self, written: object) -> list[Any]:
        for level, key in enumerate(_KEYS):
            if level == len(self._indexes):
                self._indexes.append(_index(self._values, key))
            if found := self._indexes[level].get(key(written)):
                return found
        return []


def _index(values: Iterable[Any], key: Callable[[Any], Hashable]) -> dict[Hashable, list[Any]]:
    index = defaultdict(list)
    for value in values:
        index[key(value)].append(value)
    index.pop(None, None)
    return index
