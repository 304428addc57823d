"""Good plans for rows that are too hard to prove quickly, from exact searches of a few features at a time.

Effort is counted in the searches' own steps, so the plans do not depend on the machine unless the clock cuts in.
"""

from dataclasses import replace
from itertools import count

import numpy as np

from cfsolve.problem.layout import Points, differs
from cfsolve.problem.moves import Problems
from cfsolve.solvers.backend import Clock
from cfsolve.solvers.exact.query import OpenRow, Query
from cfsolve.solvers.exact.searches import limits_for, search_boxes
from cfsolve.support.arrays import Flags

_FIRST_STRIDES = 4  # A greedy move is first asked to cover this fraction of the way.
_MOST_STRIDES = 1024
_NEIGHBOURHOOD_WORK = 200_000


def build_greedily(row: OpenRow, clock: Clock) -> float:
    """Offer a plan that is made of single moves, each the cheapest to cover a stride of what the row still lacks."""
    problem, goals, form = row.problems, row.goals, row.tables.form

    def deficits(point: Points) -> Points:
        return np.maximum(goals.need - goals.weights @ (form.scores(point)[0] - form.base), 0.0)

    point = problem.moves.own
    whole, strides, cutoff = deficits(point), _FIRST_STRIDES, row.tables.first_cutoff
    while (left := deficits(point)).any() and strides <= _MOST_STRIDES and clock.left > 0:
        changed = differs(point, problem.moves.own)[0]
        movable = changed if changed.sum() == problem.k else np.ones_like(changed)
        # Inequalities that hold already must go on holding, and all the others must gain.
        eased = goals._replace(need=goals.need - np.maximum(left - whole / strides, 0.0))
        step = replace(row, goals=eased, problems=_around(problem, point, movable, 1))
        found = search_boxes(step, np.array([clock.left]), limits_for(step, first_cutoff=cutoff))
        if found.cost[0] == 0:
            break
        if found.cost[0] == np.inf:
            strides *= 4
        else:
            point, cutoff = step.problems.points(found.indices), found.cost[0]
    row.offer_point(point)
    return 0.0


def search_neighbourhoods(row: OpenRow, clock: Clock, most_released: int = 6, patience: int = 12) -> float:
    """Undo a few of the incumbent's changes, and find the cheapest way to make up for them, again and again.

    This is large neighbourhood search (Shaw, 1998). It gives up after `patience` tries in a row without a saving, and
    one more for each change.
    """
    problem, random, failures = row.problems, np.random.default_rng(patience), 0
    best, own = row.incumbent.points.copy(), problem.moves.own
    for turn in count():
        costs, changed = problem.change_costs(best)[0], differs(best, own)[0]
        if failures > patience + changed.sum() or clock.left <= 0 or not changed.any():
            break
        size = min(1 + turn % most_released, changed.sum())
        odds = np.sqrt(costs[changed]) + 1e-9
        released = np.isin(np.arange(len(costs)), random.choice(changed.nonzero()[0], size, False, odds / odds.sum()))
        # With few changes to make, any feature can step in. With more, only a few others can.
        others = ~changed & (size <= 2 or random.random(len(costs)) < size / len(costs))
        k = min(size + 1, problem.k - (changed & ~released).sum())
        start = np.where(released, own, best)
        better = _cheaper(
            replace(row, problems=_around(problem, start, released | others, k)), costs[released].sum(), clock
        )
        failures += 1
        if better is not None and problem.obey_rules(better)[0]:
            best, failures = better, 0
    row.offer_point(best)
    return 0.0


def _cheaper(query: Query, cost: float, clock: Clock) -> Points | None:
    """Return the best point that a short search finds under a cost."""
    limits = limits_for(query, first_cutoff=cost, ceiling=cost * (1 - 1e-6), most_work=_NEIGHBOURHOOD_WORK)
    found = search_boxes(query, np.array([clock.left]), limits)
    return query.problems.points(found.indices) if found.cost[0] < limits.ceiling else None


def _around(problem: Problems, point: Points, movable: Flags, k: int) -> Problems:
    """Return the problem of moving on from a point, with at most `k` changes of the movable features."""
    moves = problem.moves
    forbidden = np.full(moves.categories.max(), np.inf)
    narrowed = moves._replace(
        own=point,
        own_position=problem.action_set.costs.positions(point),
        last=np.where(movable, moves.last, moves.first - 1),
        level_start=np.where(movable, moves.level_start, len(moves.level_costs)),
        level_costs=np.append(moves.level_costs, forbidden),
    )
    return replace(problem, moves=narrowed, k=int(k))
