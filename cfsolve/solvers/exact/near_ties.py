"""Plans that are within rounding error of the target, or of the best cost, so that only the real thing can tell."""

from dataclasses import replace

import numpy as np

from cfsolve.solvers.backend import Clock, is_settled
from cfsolve.solvers.exact.assessment import assess
from cfsolve.solvers.exact.query import OpenRow
from cfsolve.solvers.exact.searches import search_linear
from cfsolve.support.arrays import Floats

_EXTRA_ERRORS = (1.0, 1.1, 4.0)  # 1 takes back the benefit of the doubt, and 4 leaves no doubt


def enumerate_near_ties(row: OpenRow, clock: Clock) -> float:
    """List the linear search's optima, cheapest first, until none is left that could beat the incumbent.

    Each is judged and priced as it really is, and then excluded by a no-good cut. The listing stops at an optimum
    that breaks a rule or clearly misses the target, since there would be no end to those.
    """
    tables, problem, incumbent = row.tables, row.problems, row.incumbent
    listed, unjudged = np.empty((0, problem.moves.own.shape[1]), dtype=np.int64), 0
    sees_whole_goal = row.goals.width == 1  # so its optima miss only by rounding
    while True:
        optimum = search_linear(row, excluded=listed)
        listed, unjudged = np.concatenate([listed, optimum.indices]), unjudged + 1
        bound, point = optimum.lower_bound[0], problem.points(optimum.indices)
        scores, errors = tables.form.scores_and_errors(point)
        is_proved = optimum.cost[0] < np.inf and is_settled(optimum.cost[0], bound)
        is_near = sees_whole_goal or np.any(assess(tables, row.targets, scores, errors))
        may_be_valid = is_near and problem.obey_rules(point)[0]
        goes_on = is_proved and may_be_valid and not is_settled(incumbent.cost[0], bound) and clock.left > 0
        # In float32 there can be thousands, so the model is asked about ever more at a time.
        if goes_on and 4 * unjudged < len(listed):
            continue
        batch, unjudged = listed[-unjudged:], 0
        if len(batch) > 1:
            batch = batch[row.targets.accepts(problem.points(batch))]
        for indices in batch:
            row.offer(indices)
        if len(listed) == 1 and may_be_valid and not incumbent.found[0]:
            _offer_a_safer_plan(row, errors[0])
        if not goes_on or is_settled(incumbent.cost[0], bound):
            return min(bound, incumbent.cost[0])


def _offer_a_safer_plan(row: OpenRow, errors: Floats) -> None:
    """A plan with more slack is often within the tolerance, and is worth having if the time runs out."""
    goals = row.goals
    for extra in _EXTRA_ERRORS:
        stricter = goals._replace(need=goals.need + extra * (goals.error_bound / 2 + np.abs(goals.weights) @ errors))
        if row.offer(search_linear(replace(row, goals=stricter)).indices[0]):
            return
