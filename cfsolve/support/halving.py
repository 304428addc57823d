"""Finds the rows of a batch on which some work fails, in few calls if they are few."""

from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from cfsolve.support.arrays import Indices

T = TypeVar("T")
E = TypeVar("E", bound=Exception)


def by_halves(work: Callable[[Indices], T], positions: Indices, failure: type[E]) -> Iterator[tuple[Indices, T | E]]:
    """Does the work on all the positions, and on each half in turn wherever it raises `failure`.

    It yields, in order, each run of positions with the work's result, and each single position that fails with its
    error. It is lazy, so a caller that wants only the first failure pays for no more.
    """
    if not len(positions):
        return
    outcome: T | E
    try:
        outcome = work(positions)
    except failure as error:
        outcome = error
    if isinstance(outcome, failure) and len(positions) > 1:
        for half in np.array_split(positions, 2):
            yield from by_halves(work, half, failure)
    else:
        yield positions, outcome
