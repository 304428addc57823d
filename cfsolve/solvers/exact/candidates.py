"""What a search finds. A candidate meets the widened goals, and the model has yet to confirm it."""

from typing import NamedTuple

import numpy as np

from cfsolve.problem.moves import KEEP, Problems
from cfsolve.support.jit import Array


class CandidatePlans(NamedTuple):
    """The outcome of a search, as arrays by row."""

    indices: Array
    cost: Array  # infinite while there is no candidate
    lower_bound: Array
    seconds: Array  # the time that the row took, as far as it was noticed


def no_candidates(problems: Problems) -> CandidatePlans:
    shape = problems.moves.own.shape
    return CandidatePlans(np.full(shape, KEEP), np.full(shape[0], np.inf), np.zeros(shape[0]), np.zeros(shape[0]))
