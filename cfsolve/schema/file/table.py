"""Gives strict access to a TOML table."""

import reprlib
from collections.abc import Collection, Iterable
from typing import Any

from cfsolve.errors import CfsolveError, suggestion
from cfsolve.support.text import fold

TYPE_NAMES = {
    bool: "true or false",
    int: "a whole number",
    str: "text in quotes",
    list: "a [list]",
    dict: "a table",
}


class Table:
    """This wraps a TOML table. Keys and fixed words match in any letter case, and without the spaces around them."""

    def __init__(self, entries: Any) -> None:
        if not isinstance(entries, dict):
            raise CfsolveError(f"A table of keys is needed here, not {reprlib.repr(entries)}.")
        self._entries: dict[str, Any] = {}
        for key, value in entries.items():
            if fold(key) in self._entries:
                raise CfsolveError(f"The key {key!r} is given twice. Keep one.")
            self._entries[fold(key)] = value

    def allow(self, keys: Collection[str], owner: str) -> None:
        """Refuse any key but these. `owner` says what the table describes."""
        for key in self._entries:
            if key not in keys:
                advice = "Put it above the first [[feature]]." if key == "rules" else suggestion(key, keys)
                raise CfsolveError(f"{key!r} is not a key of {owner}. {advice}")

    def get(self, key: str, kind: type = object) -> Any:
        """Return the value, or None if it is absent, since TOML has no null."""
        value = self._entries.get(key)
        if value is not None and kind is not object and type(value) is not kind:
            raise CfsolveError(f"{key} must be {TYPE_NAMES[kind]}, not {reprlib.repr(value)}.")
        return value

    def require(self, key: str, kind: type = object) -> Any:
        if key not in self._entries:
            raise CfsolveError(f"The key {key!r} is missing. Add it, or save the schema again.")
        return self.get(key, kind)

    def word(self, key: str, words: Iterable[str]) -> str | None:
        """Return the key's value, which must be one of the words, or None if it is absent."""
        given, known = self.get(key, str), [str(word) for word in words]
        if given is not None and fold(given) not in known:
            raise CfsolveError(f"{key} cannot be {given!r}. {suggestion(given, known)}")
        return given and fold(given)
