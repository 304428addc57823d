"""Signs that a numeric column needs a second look before its advice is trusted."""

import re
from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import NDArray

from cfsolve.schema.features import Hint

FEWEST_FOR_HINT = 20  # values
MOST_CODES = 12
ROWS_PER_CODE = 5
TAIL_RATIO = 4  # of the range to the range of the middle 90%
IDENTIFIER_WORDS = {"id", "key", "uid", "index", "unnamed"}
CODE_WORDS = {"code", "zip", "zipcode", "postcode", "fips"}
WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


def numeric_hint(name: Hashable, ascending: NDArray[np.float64], percentiles: Sequence[float]) -> Hint | None:
    count, distinct = len(ascending), np.count_nonzero(np.diff(ascending)) + 1
    span = percentiles[-1] - percentiles[0]
    if distinct <= 2:
        return None
    if (ascending == np.rint(ascending)).all():
        words = {word.lower() for word in WORD.findall(str(name))}
        # Wide amounts can all differ by chance; a serial number also fills its range, or is far from 0.
        serial = count >= FEWEST_FOR_HINT and (span < 10 * count or span < percentiles[0] / 10)
        if distinct == count and (serial or words & IDENTIFIER_WORDS):
            return Hint.IDENTIFIER
        if words & (CODE_WORDS | {"id"}) or (distinct <= MOST_CODES and count >= ROWS_PER_CODE * distinct):
            return Hint.CODES
    heavy = count >= FEWEST_FOR_HINT and span > TAIL_RATIO * (percentiles[95] - percentiles[5])
    return Hint.HEAVY_TAIL if heavy else None
