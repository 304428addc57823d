"""Defines the filters of a letter's template. `number` suits any language, and the others write English."""

import unicodedata
from typing import Any

import numpy as np

from cfsolve.support.text import listed, show

_YEARS = range(1900, 2101)  # Such a number without a unit gets no comma, since it may be a year.
_ROUGH_DIGITS = 3
_MOST_DECIMALS = 17


def number(value: Any, decimals: int | None = None, thousands: str = ",", point: str = ".") -> str:
    """Write a number with these marks, in full or else rounded to so many decimals."""
    if not _is_number(value):
        raise TypeError(f"the filter number takes a number, but got {value!r}")
    text = show(value) if decimals is None else f"{value:.{decimals}f}"
    whole, _, fraction = text.lstrip("-").partition(".")
    sign = "-" if float(text) < 0 else ""
    return sign + f"{int(whole):,}".replace(",", thousands) + (point + fraction if fraction else "")


def rough(value: Any, beside: Any = None) -> Any:
    """Round a number such as 219.1333 to 219, but no further than keeps it on its own side of `beside`.

    A number with up to two decimals may be a sum of money, and stays whole.
    """
    if not isinstance(value, float) or round(value, 2) == value:
        return value
    fewest = max(_ROUGH_DIGITS - 1 - int(np.floor(np.log10(abs(value)))), 0)
    shorter = (round(value, decimals) for decimals in range(fewest, _MOST_DECIMALS))
    return next((each for each in shorter if not _is_number(beside) or (each - beside) * (value - beside) > 0), value)


def words(value: Any, unit: str = "") -> str:
    """Write any value with its unit, as in "$13,600", "1 month", "yes" or a category in quotation marks."""
    if value is None:
        return "not on record"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, tuple):
        if all(part.value is False for part in value):
            return "something other than " + listed(words(part.label) for part in value)
        return listed((f"{part.label} {words(part.value, part.unit)}" for part in value), "and")
    if not _is_number(value):
        return f'"{value}"' + (f" {unit}" if unit else "")
    is_money = bool(unit) and unicodedata.category(unit[-1]) == "Sc"
    has_cents = is_money and value % 1 != 0 and round(value, 2) == value
    text = number(value, 2 if has_cents else None, "" if not unit and value in _YEARS else ",")
    if is_money:
        return f"{'-' if value < 0 else ''}{unit}{text.lstrip('-')}"
    if unit in ("", "%"):
        return text + unit
    return f"{text} {_singular(unit) if value == 1 else unit}"


def about(value: Any, unit: str = "", beside: Any = None) -> str:
    """Write a value as `words` does, after `rough`, and say so if that changed it."""
    shorter = rough(value, beside)
    return ("" if shorter == value else "about ") + words(shorter, unit)


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _singular(unit: str) -> str:
    """Turn "months" into "month" and "hours a week" into "hour a week". Anything but a regular plural stays."""
    noun, space, rest = unit.partition(" ")
    if len(noun) > 3 and noun.islower() and noun.endswith("s") and not noun.endswith(("ss", "us", "hes", "ses", "xes")):
        noun = noun[:-3] + "y" if noun.endswith("ies") else noun[:-1]
    return noun + space + rest


FILTERS = {each.__name__: each for each in (number, rough, words, about, listed)}
