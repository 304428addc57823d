"""Proves one row with CP-SAT, under a cost cutoff that grows until it covers the optimum."""

import numpy as np

from cfsolve.problem.costs import tolerance
from cfsolve.solvers.backend import Clock, is_settled
from cfsolve.solvers.exact.cpsat.derived import TooManyCombinationsError
from cfsolve.solvers.exact.cpsat.encoding import Encoding
from cfsolve.solvers.exact.linear.segments import list_segments
from cfsolve.solvers.exact.presolve import gather_one
from cfsolve.solvers.exact.query import OpenRow
from cfsolve.support.jit import overloads

_GROWTH = 2.0
_SHARE_OF_TOLERANCE = 0.25
_MOST_VARIABLES_WITH_CUTS = 1000  # Among more leaves, cutting planes slow each node by more than they save in nodes.


def prove(row: OpenRow, clock: Clock) -> float:
    """Improve the row's incumbent until it meets the lower bound or the time is up, and return that bound."""
    tables, incumbent = row.tables, row.incumbent
    if not overloads(gather_one if tables.form.has_trees else list_segments):
        with clock.paused():
            Encoding(row, 0, 0.0, clock)
    bound, cutoff, dearest = incumbent.lower_bound[0], np.inf, row.problems.dearest_plan(0)
    if (not row.is_linear and not incumbent.found[0]) or row.problems.layout.following is not None:
        cutoff = max(10 * tables.first_cutoff, bound * _GROWTH)
    while not is_settled(incumbent.cost[0], bound) and clock.left > 0:
        cutoff = np.inf if cutoff >= dearest else cutoff
        try:
            by_goal = [_prove_goal(row, goal, cutoff, bound, clock) for goal in range(len(row.goals.start) - 1)]
        except TooManyCombinationsError:
            break
        bound = max(bound, min(by_goal))
        if cutoff == np.inf:
            break
        cutoff *= _GROWTH
    return bound


def _prove_goal(row: OpenRow, goal: int, cutoff: float, known_bound: float, clock: Clock) -> float:
    """Return a lower bound on the cost of meeting one goal.

    The program is a relaxation, so each of its optima is judged and priced as it really is, and then excluded.
    """
    problem, incumbent = row.problems, row.incumbent
    if incumbent.found[0]:
        cutoff = min(cutoff, incumbent.cost[0] - _SHARE_OF_TOLERANCE * tolerance(incumbent.cost[0]))
    if cutoff < 0 or clock.left <= 0:
        return 0.0
    encoding = Encoding(row, goal, cutoff, clock)
    gap = _SHARE_OF_TOLERANCE * tolerance(known_bound) * encoding.scale
    with_cuts = not row.is_stepwise or len(encoding.program.upper) < _MOST_VARIABLES_WITH_CUTS
    bound = 0.0
    while clock.left > 0 and not is_settled(incumbent.cost[0], bound):
        values, proved, finished = encoding.program.solve(clock, gap, with_cuts)
        bound = max(bound, min(proved / encoding.scale, cutoff, incumbent.cost[0]))
        if values is None:
            break
        indices = encoding.indices(values)
        rejected = not row.offer(indices) and problem.obey_rules(problem.points(indices[None]))[0]
        if not finished:
            break
        encoding.exclude(values, whole_region=bool(rejected and row.tables.is_stepwise))
        if rejected:
            encoding.refine(values)
    return bound
