"""The errors that cfsolve raises on purpose, and help for wording them."""

from collections.abc import Iterable
from difflib import get_close_matches
from itertools import islice


class CfsolveError(ValueError):
    """A refusal. The message names the cause and the remedy."""


class UnsupportedModelError(CfsolveError):
    """Part of a model cannot be read exactly, so nothing can be proved from its structure."""


def listing(values: Iterable[object], most: int = 12) -> str:
    shown = [repr(value) for value in islice(values, most + 1)]
    return ", ".join(shown[:most]) + (", ..." if len(shown) > most else "")


def suggestion(wrong: object, known: Iterable[object]) -> str:
    """A sentence that offers the closest known value, or else lists them."""
    values = list(known)
    by_text = {str(value).casefold(): value for value in values}
    close = get_close_matches(str(wrong).casefold(), by_text, n=1)
    return f"Did you mean {by_text[close[0]]!r}?" if close else f"Use one of {listing(values)}."
