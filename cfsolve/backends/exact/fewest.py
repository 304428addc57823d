"""The fewest changes first, then the cheapest: solve under caps of 1, 2, ... changes until one is feasible."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from cfsolve.answers import Answers
from cfsolve.backends.exact.searches import Seconds
from cfsolve.layout import differs
from cfsolve.problem import Problems

_CAPS_TRIED_FIRST = 3


def solve_for_fewest(problems: Problems, seconds: Seconds, solve: Callable[[Problems, Seconds], Answers]) -> Answers:
    def solve_rows(rows: np.ndarray, k: int) -> Answers:
        left = seconds[rows]
        answers = solve(replace(problems.take(rows), k=k), left)
        seconds[rows] = left
        return answers

    k = min(1, problems.k)
    answers = solve_rows(np.arange(len(problems)), k)
    rows = np.flatnonzero(~answers.found & answers.settled)  # infeasible under every cap so far
    undecided = ~answers.found & ~answers.settled
    fallback = None
    while len(rows) and k < problems.k:
        if k == _CAPS_TRIED_FIRST:
            # One solve under the full cap settles the rows that have no answer at all, and gives the others one.
            fallback = answers.take(np.arange(len(problems)))
            fallback.put(rows, solve_rows(rows, problems.k))
            rows = rows[fallback.lower_bound[rows] < np.inf]
        k += 1
        if fallback is not None:
            changes = differs(fallback.points[rows], problems.moves.own[rows]).sum(axis=1)
            done = fallback.found[rows] & fallback.settled[rows] & (changes == k)
            answers.put(rows[done], fallback.take(rows[done]))
            rows = rows[~done]
        if len(rows):
            latest = solve_rows(rows, k)
            answers.put(rows, latest)
            # Under the full cap the bound holds as it is, but a plan that is already in hand is worth more.
            in_hand = fallback.found[rows] if fallback is not None else False
            undecided[rows] = ~latest.found & ~latest.settled & ((k < problems.k) | in_hand)
            rows = rows[~latest.found & latest.settled]
    if fallback is not None:
        answers.put(np.flatnonzero(undecided), fallback.take(undecided))
    # A bound under a smaller cap says nothing of plans with more changes, and no plan is known to have the fewest.
    answers.lower_bound[undecided & (problems.k > 1)] = 0.0
    return answers
