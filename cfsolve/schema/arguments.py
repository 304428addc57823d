"""Checks the shape of what users pass as keywords, or write in a schema file."""

import reprlib
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from decimal import Decimal, InvalidOperation
from functools import wraps
from inspect import signature
from numbers import Real
from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd

from cfsolve.errors import CfsolveError, suggestion
from cfsolve.schema.dtypes import plain
from cfsolve.support.text import fold

Method = TypeVar("Method", bound=Callable[..., Any])
LARGEST_EXPONENT = 300  # This keeps every amount, and exact arithmetic on it, within the range of a float.


def as_list(given: Any, what: str) -> list[Any]:
    """Return the items of a list-like. A lone name or value stands for a list of one."""
    if given is None:
        return []
    if isinstance(given, Mapping | pd.DataFrame):
        raise CfsolveError(f"{what} must be a list, not {reprlib.repr(given)}.")
    lone = isinstance(given, str | bytes) or not isinstance(given, Iterable)
    return [plain(item) for item in ([given] if lone else given)]


def as_items(given: Any, what: str) -> list[tuple[Any, Any]]:
    """Return the pairs of a dict or Series."""
    if given is None:
        return []
    if not isinstance(given, Mapping | pd.Series):
        raise CfsolveError(f"{what} must be a dict such as {{name: value}}, not {reprlib.repr(given)}.")
    return [(plain(key), value) for key, value in given.items()]


def as_decimal(given: Any, what: str) -> Decimal:
    """Return a finite number as the decimal that was typed."""
    try:
        numeric = isinstance(given, Real | Decimal | str) and not isinstance(given, bool)
        number = Decimal(str(given) if numeric else "NaN")
    except (InvalidOperation, ValueError):
        number = Decimal("NaN")
    if not number.is_finite() or abs(number.adjusted()) > LARGEST_EXPONENT:
        raise CfsolveError(f"{what} must be a finite number of ordinary size, not {reprlib.repr(given)}.")
    return number


def as_positive(given: Any, what: str) -> Decimal:
    number = as_decimal(given, what)
    if number <= 0:
        raise CfsolveError(f"{what} must be above 0, not {number}.")
    return number


def as_text(given: Any, what: str) -> str:
    if not isinstance(given, str):
        raise CfsolveError(f"{what} must be text, not {reprlib.repr(given)}.")
    return str(given)


def as_pair(given: Any, what: str) -> tuple[Any, Any]:
    if not isinstance(given, tuple | list | np.ndarray | pd.Series) or len(given) != 2:
        raise CfsolveError(f"{what} must be a pair (low, high), not {reprlib.repr(given)}.")
    low, high = given
    return low, high


def is_among(value: Any, known: Mapping[Any, Any]) -> bool:
    """Return `value in known`, for a value that may not be hashable."""
    try:
        return value in known
    except TypeError:
        return False


def known_names(given: Any, known: Mapping[Hashable, Any], keyword: str) -> list[Hashable]:
    names = as_list(given, keyword)
    for name in names:
        require_known(name, known, keyword)
    return names


def require_known(name: Any, known: Mapping[Hashable, Any], keyword: str) -> None:
    if not is_among(name, known):
        raise CfsolveError(f"{keyword} names {name!r}, which is not a feature. {suggestion(name, known)}")


def speller(known: Iterable[Any]) -> Callable[[Any], Any]:
    """Return a function that restores the letter case and spaces of a known text, where only one can be meant."""
    spellings: dict[str, list[str]] = {}
    for value in known:
        if isinstance(value, str):
            spellings.setdefault(fold(value), []).append(value)

    def spell(value: Any) -> Any:
        matches = spellings.get(fold(value), []) if isinstance(value, str) else []
        return matches[0] if len(matches) == 1 else value

    return spell


def refusing_other_keywords(advice: str) -> Callable[[Method], Method]:
    """Make a method refuse an unknown keyword with a suggestion. `advice` has a place for the keyword."""

    def decorate(method: Method) -> Method:
        known = [name for name in signature(method).parameters if name != "self"]

        @wraps(method)
        def checked(*arguments: Any, **keywords: Any) -> Any:
            for keyword in keywords:
                if keyword not in known:
                    raise CfsolveError(f"{advice.format(repr(keyword))} {suggestion(keyword, known)}")
            return method(*arguments, **keywords)

        return cast(Method, checked)

    return decorate


@contextmanager
def place(where: str) -> Iterator[None]:
    """Start the message of any refusal from the block with `where`, such as a file or the name of a feature."""
    try:
        yield
    except CfsolveError as error:
        raise CfsolveError(f"{where}: {error}") from None
