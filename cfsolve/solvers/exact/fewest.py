"""The fewest changes first, then the cheapest: solve under caps of 1, 2, ... changes until one is feasible."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from cfsolve.problem.layout import differs
from cfsolve.problem.moves import Problems
from cfsolve.solvers.backend import Incumbents, RowClocks

_CAPS_TRIED_FIRST = 3


def solve_for_fewest(
    problems: Problems, clocks: RowClocks, solve: Callable[[Problems, RowClocks], Incumbents]
) -> Incumbents:
    """Return each row's cheapest plan among those with the fewest changes. `solve` works under one cap."""

    def solve_rows(rows: NDArray[np.intp], k: int) -> Incumbents:
        return solve(replace(problems.take(rows), k=k), clocks.take(rows))

    rows = np.arange(len(problems))  # infeasible under every cap so far
    incumbents = solve_rows(rows, min(1, problems.k))
    under_full_cap = incumbents.take(rows)  # filled in once that cap is tried
    rows, undecided = rows[incumbents.infeasible], incumbents.unknown & (problems.k > 1)
    for k in range(2, problems.k + 1):
        if k == _CAPS_TRIED_FIRST + 1 and len(rows):
            # One solve under the full cap settles the rows that have no answer at all, and gives the others one.
            under_full_cap.put(rows, solve_rows(rows, problems.k))
            rows = rows[~under_full_cap.infeasible[rows]]
        changes = differs(under_full_cap.points[rows], problems.moves.own[rows]).sum(axis=1)
        done = under_full_cap.settled[rows] & (changes == k)
        incumbents.put(rows[done], under_full_cap.take(rows[done]))
        rows = rows[~done]
        if not len(rows):
            break
        latest = solve_rows(rows, k)
        incumbents.put(rows, latest)
        # Under the full cap the bound holds as it is, but a plan that is already in hand is worth more.
        undecided[rows] = latest.unknown & ((k < problems.k) | under_full_cap.found[rows])
        rows = rows[latest.infeasible]
    in_hand = np.flatnonzero(undecided & under_full_cap.found)
    incumbents.put(in_hand, under_full_cap.take(in_hand))
    # A bound under a smaller cap says nothing of plans with more changes, and no plan is known to have the fewest.
    incumbents.lower_bound[undecided] = 0.0
    return incumbents
