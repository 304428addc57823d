"""Finds the known name or value that a piece of typed text stands for."""

import unicodedata
from collections.abc import Iterable
from typing import Any

from cfsolve.errors import CfsolveError, listing


def fold(text: object) -> str:
    """The text without the differences that people do not mean: letter case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", str(text)).casefold().split())


class Spellings:
    """Known values, by how they are written. An exact spelling wins over a loose one."""

    def __init__(self, values: Iterable[Any]) -> None:
        self._exact = {str(value): value for value in values}
        self._loose: dict[str, list[Any]] = {}
        for text, value in self._exact.items():
            self._loose.setdefault(fold(text), []).append(value)
        self._numbers = {value: value for value in self._exact.values() if isinstance(value, int | float)}

    def __contains__(self, text: str) -> bool:
        return bool(self._matches(text))

    def get(self, text: str, default: Any = None) -> Any:
        matches = self._matches(text)
        if len(matches) > 1:
            raise CfsolveError(f"{text!r} could be any of {listing(matches)}. Spell it exactly.")
        return matches[0] if matches else default

    def _matches(self, text: str) -> list[Any]:
        for exact in (text, text.strip()):
            if exact in self._exact:
                return [self._exact[exact]]
        if (loose := fold(text)) in self._loose:
            return self._loose[loose]
        try:
            return [self._numbers[float(text)]]
        except (KeyError, ValueError):
            return []
