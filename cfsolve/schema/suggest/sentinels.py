"""Finds sentinels: values such as 98 or 99999 that stand for no value, at either end of a column."""

import re

import numpy as np

from cfsolve.schema.hints import FEWEST_FOR_HINT, MOST_CODES
from cfsolve.schema.special import MOST_INFERRED
from cfsolve.schema.suggest.survey import Variable
from cfsolve.support.arrays import Floats, Indices

NINES = re.compile(r"9+[5-9]\.0|99+\.9+")  # This matches 96, 98, 999, 99999 and 999.9.
FAR = 3  # A value is far off if the gap before it is this many times the range of the rest.
APART = 0.5  # A repeated value of nines needs a gap of only this share of that range.
SPIKE = 5  # Or else it needs this many times the usual gap and the usual count among the last values.
LAST_VALUES = 10


def find_sentinels(variable: Variable) -> list[float]:
    """Return the column's sentinels in order."""
    distinct, counts = variable.distinct, variable.counts
    if counts.sum() < FEWEST_FOR_HINT:
        return []
    # A sentinel at one end would hide one at the other by stretching the range, so the top is looked at twice.
    high = _count_at_top(distinct, counts)
    low = _count_at_top(-distinct[::-1][high:], counts[::-1][high:])
    high = high or _count_at_top(distinct[low:], counts[low:])
    return [*distinct[:low].tolist(), *distinct[len(distinct) - high :].tolist()]


def _count_at_top(ascending: Floats, counts: Indices) -> int:
    """Return how many of the greatest values are sentinels."""
    found = 0
    for taken in range(1, min(MOST_INFERRED, len(ascending) - 2) + 1):
        rest, code, repeats = ascending[:-taken], ascending[-taken], counts[-taken:].sum()
        gap, span = code - rest[-1], np.ptp(rest[rest > -abs(code)]) if rest[-1] > -abs(code) else np.inf
        if not NINES.fullmatch(str(np.float32(code) if code < 1e6 else code)):
            is_common = repeats >= max(FEWEST_FOR_HINT, counts.sum() / 100) and len(rest) > MOST_CODES
            return 1 if taken == 1 and code > 0 and is_common and gap > FAR * span else found
        is_spike = (
            len(rest) > LAST_VALUES
            and gap > SPIKE * np.diff(rest[-LAST_VALUES:]).mean()
            and repeats > SPIKE * counts[:-taken][-LAST_VALUES:].mean()
        )
        if is_spike or gap > (APART if repeats > 2 else FAR) * span:
            found = taken
    return found
