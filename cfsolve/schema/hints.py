"""Finds signs that a column needs a second look before its advice is trusted."""

import re
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from cfsolve.schema.features import Hint
from cfsolve.support.arrays import Floats

FEWEST_FOR_HINT = 20  # Fewer values than this are no evidence.
MOST_CODES = 12
ROWS_PER_CODE = 5
TAIL_RATIO = 4  # A tail is heavy if the range is this many times that of the middle 90%.
AMOUNT_SHARE = 0.8  # The rest may be words such as "n/a".
IDENTIFIER_WORDS = {"id", "key", "uid", "index", "unnamed"}
CODE_WORDS = {"code", "zip", "zipcode", "postcode", "fips"}
WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
# This matches 14.90%, $1,200, 1.200,50 EUR and (35). A code such as 007 or A12 is no amount.
AMOUNT = re.compile(r"\s*[-+(]?\s*[$€£¥₹]?\s*-?(?!0\d)\d[\d.,' ]*(%|[$€£¥₹]|(?<= )[A-Za-z]{2,7})?\)?\s*")


def numeric_hint(name: Hashable, ascending: Floats, percentiles: Sequence[float]) -> Hint | None:
    """Return what the name and the sorted values of a numeric column suggest."""
    count, distinct = len(ascending), np.count_nonzero(np.diff(ascending)) + 1
    span = percentiles[-1] - percentiles[0]
    if distinct <= 2:
        return None
    if (ascending == np.rint(ascending)).all():
        words = set(words_in(str(name)))
        # Wide amounts can all differ by chance; a serial number also fills its range, or is far from 0.
        serial = count >= FEWEST_FOR_HINT and (span < 10 * count or span < percentiles[0] / 10)
        if distinct == count and (serial or words & IDENTIFIER_WORDS):
            return Hint.IDENTIFIER
        if words & (CODE_WORDS | {"id"}) or (distinct <= MOST_CODES and count >= ROWS_PER_CODE * distinct):
            return Hint.CODES
    heavy = count >= FEWEST_FOR_HINT and span > TAIL_RATIO * (percentiles[95] - percentiles[5])
    return Hint.HEAVY_TAIL if heavy else None


def categorical_hint(seen: Sequence[Any], present: int) -> Hint | None:
    """Return what the distinct values of a column suggest, of which there are `present` with their repeats."""
    amounts = [value for value in seen if isinstance(value, str) and AMOUNT.fullmatch(value)]
    # A few plain numbers, such as "1", "2" and "3", are more likely to be labels.
    is_varied = len(amounts) > MOST_CODES or not all(map(str.isdigit, amounts))
    if is_varied and len(amounts) > 2 and len(amounts) >= AMOUNT_SHARE * len(seen):
        return Hint.AMOUNTS
    return Hint.IDENTIFIER if len(seen) == present >= FEWEST_FOR_HINT else None


def words_in(text: str) -> list[str]:
    """Return the words of a name such as `applicantAge` or `ZIP_code`, in lower case."""
    return [word.lower() for word in WORD.findall(text)]
