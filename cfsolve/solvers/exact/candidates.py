"""What a search finds. Its answers meet the widened goals, and the model has yet to confirm them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cfsolve.problem.moves import KEEP, Problems
from cfsolve.support.jit import Array

# Says whether a row's grid indices are valid, and keeps them as its answer if they are also the cheapest so far.
Offer = Callable[[NDArray[np.int64]], bool]


class Found(NamedTuple):
    """By row."""

    indices: Array
    cost: Array  # infinite while there is no answer
    lower_bound: Array


def nothing_found(problems: Problems) -> Found:
    count = len(problems)
    return Found(np.full(problems.moves.own.shape, KEEP), np.full(count, np.inf), np.zeros(count))
