"""Proves one row with CP-SAT, under a cost cap that grows until it covers the answer."""

import numpy as np

from cfsolve.problem.costs import tolerance
from cfsolve.problem.moves import Problems
from cfsolve.solvers.backend import Clock, Incumbents, is_settled
from cfsolve.solvers.exact.candidates import Offer
from cfsolve.solvers.exact.cpsat.encoding import Encoding
from cfsolve.solvers.exact.goals import Goals
from cfsolve.solvers.exact.linear.segments import list_segments
from cfsolve.solvers.exact.presolve import gather_one
from cfsolve.solvers.exact.tables import Tables
from cfsolve.support.jit import is_loaded

_GROWTH = 2.0
_SHARE_OF_TOLERANCE = 0.25


def prove(tables: Tables, goals: Goals, problem: Problems, answer: Incumbents, offer: Offer, clock: Clock) -> None:
    """Improve the row's answer and lower bound until they meet or the time is up."""
    if not is_loaded(gather_one if tables.form.has_trees else list_segments):
        with clock.paused():
            Encoding(tables, goals, 0, problem, 0.0)
    widest = problem.dearest_plan(0)
    cap = np.inf
    if tables.form.has_trees and not answer.found[0]:
        cap = max(10 * tables.first_cap, answer.lower_bound[0] * _GROWTH)
    while not answer.settled[0] and clock.left > 0:
        cap = np.inf if cap >= widest else cap
        bounds = [
            _prove_goal(tables, goals, goal, problem, answer, offer, clock, cap) for goal in range(len(goals.start) - 1)
        ]
        answer.lower_bound[0] = max(answer.lower_bound[0], min(bounds))
        if cap == np.inf:
            return
        cap *= _GROWTH


def _prove_goal(
    tables: Tables,
    goals: Goals,
    goal: int,
    problem: Problems,
    answer: Incumbents,
    offer: Offer,
    clock: Clock,
    cap: float,
) -> float:
    """A lower bound on the cost of meeting one goal."""
    if answer.found[0]:
        cap = min(cap, answer.cost[0] - _SHARE_OF_TOLERANCE * tolerance(answer.cost[0]))
    if cap < 0 or clock.left <= 0:
        return 0.0
    encoding = Encoding(tables, goals, goal, problem, cap)
    gap = _SHARE_OF_TOLERANCE * tolerance(answer.lower_bound[0]) * encoding.scale
    bound = 0.0
    while clock.left > 0 and not is_settled(answer.cost[0], bound):
        values, proved, finished = encoding.program.solve(clock, gap)
        bound = max(bound, min(proved / encoding.scale, cap))
        if values is None:
            break
        indices = encoding.indices(values)
        if offer(indices) or not finished:
            break
        # Trees say the same of every point that reaches the same leaves.
        by_leaves = not tables.form.has_terms and problem.obey_rules(problem.points(indices[None]))[0]
        encoding.exclude(values, whole_region=bool(by_leaves))
    return bound
