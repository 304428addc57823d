"""Plans that are within rounding error of the target, or of the best cost, so that only the real thing can tell."""

from dataclasses import replace

import numpy as np

from cfsolve.problem.costs import tolerance
from cfsolve.solvers.backend import Clock, is_settled
from cfsolve.solvers.exact.assessment import assess
from cfsolve.solvers.exact.query import OpenRow
from cfsolve.solvers.exact.searches import list_linear, search_linear
from cfsolve.support.arrays import Floats, Integers

_EXTRA_ERRORS = (1.0, 1.1, 4.0)  # 1 takes back the benefit of the doubt, and 4 leaves no doubt
_FEW_PLANS = 100
_MOST_OVERFLOWS = 3


def enumerate_near_ties(row: OpenRow, clock: Clock) -> float:
    """Judge the linear search's optimum, and then all plans under a rising cost, until none could beat the incumbent.

    The listing stops where no plan obeys the rules and is near the target, since there would be no end to those.
    """
    optimum = search_linear(row)
    bound = optimum.lower_bound[0]
    if optimum.cost[0] == np.inf or not _offer_the_cheapest(row, optimum.indices):
        return bound
    if not row.incumbent.found[0]:
        _offer_a_safer_plan(row, row.tables.form.scores_and_errors(row.problems.points(optimum.indices))[1][0])
    return _list_upwards(row, bound, clock) if is_settled(optimum.cost[0], bound) else bound


def _list_upwards(row: OpenRow, bound: float, clock: Clock) -> float:
    """Raise the bound in strides. The plans under it multiply as a power of the way, so many call for a short one."""
    incumbent, dearest = row.incumbent, row.problems.dearest_plan(0)
    stride, judged, overflows = tolerance(bound), 0, 0
    while not is_settled(incumbent.cost[0], bound) and overflows < _MOST_OVERFLOWS and clock.left > 0:
        ceiling = min(bound + stride if bound < dearest else np.inf, incumbent.cost[0])
        plans, reached = list_linear(row, ceiling, clock.left)
        is_whole = is_settled(ceiling, reached) and reached > bound
        # A whole list holds the last whole list, so one of the same length has nothing new.
        if len(plans) and not (is_whole and len(plans) == judged) and not _offer_the_cheapest(row, plans):
            break
        if is_whole:
            bound, judged, stride = reached, len(plans), stride * (4 if len(plans) < _FEW_PLANS else 1.5)
        else:
            overflows, stride = overflows + 1, max(stride / 4, tolerance(bound))
    return min(bound, incumbent.cost[0])


def _offer_the_cheapest(row: OpenRow, plans: Integers) -> bool:
    """Price and judge the plans as they really are. Returns whether any could be valid but for rounding."""
    problem, rows = row.problems, np.zeros(len(plans), np.intp)
    points = problem.points(plans, rows)
    is_hopeful = problem.obey_rules(points, rows)
    if row.goals.width > 1:  # The search sees one inequality at a time, so its plans may miss by far.
        is_hopeful &= np.any(assess(row.tables, row.targets, *row.tables.form.scores_and_errors(points)), axis=0)
    costs = problem.change_costs(points, rows).sum(axis=1)
    (cheaper,) = (is_hopeful & (costs < row.incumbent.cost[0])).nonzero()
    if len(cheaper) > 1:
        cheaper = cheaper[row.targets.accepts(points[cheaper])]
    for position in cheaper[np.argsort(costs[cheaper], kind="stable")]:
        if row.offer_point(points[[position]]):
            break
    return bool(is_hopeful.any())


def _offer_a_safer_plan(row: OpenRow, errors: Floats) -> None:
    """A plan with more slack is often within the tolerance, and is worth having if the time runs out."""
    goals = row.goals
    for extra in _EXTRA_ERRORS:
        stricter = goals._replace(need=goals.need + extra * (goals.error_bound / 2 + np.abs(goals.weights) @ errors))
        if row.offer(search_linear(replace(row, goals=stricter)).indices[0]):
            return
