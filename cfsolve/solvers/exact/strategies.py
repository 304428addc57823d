"""The ways to solve a row exactly, each with what it applies to. A new search or bound is listed here.

The first of `SEARCHES` that applies runs on the whole batch. A row that it leaves unresolved goes down the `CASCADE`,
through every strategy that applies, until its incumbent and its bound meet or its time is up.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from cfsolve.solvers.backend import Clock
from cfsolve.solvers.exact.candidates import CandidatePlans
from cfsolve.solvers.exact.heuristics import build_greedily, search_neighbourhoods
from cfsolve.solvers.exact.mixed.branch import CAREFUL_GAP
from cfsolve.solvers.exact.near_ties import enumerate_near_ties
from cfsolve.solvers.exact.query import OpenRow, Query
from cfsolve.solvers.exact.rules.search import search_with_rules
from cfsolve.solvers.exact.searches import ENDLESS, limits_for, search_boxes, search_linear, search_mixed, search_trees
from cfsolve.support.arrays import Floats

# These count a search's steps, of which there are about 15 million a second.
_FIRST_WORK = 3_000_000  # A row that takes more is *hard*, and gets a good plan before its proof goes on.
_SECOND_WORK = 15_000_000  # A row that takes more again is worth the black-box search.
_RESUMED_GROWTH = 1.15


class BatchSearch(NamedTuple):
    """A compiled search of rows that share their goals. It ignores the rules, and takes each row's seconds."""

    applies: Callable[[Query], bool]
    run: Callable[[Query, Floats], CandidatePlans]
    gains_from_threads: bool


class Strategy(NamedTuple):
    """A way to go on with one row. `improve` offers the plans that it finds, and returns a lower bound."""

    applies: Callable[[OpenRow], bool]
    improve: Callable[[OpenRow, Clock], float]
    solved_by: str = "search"
    share: float = 1.0  # of the time that is left


def _search_briefly(query: Query, seconds: Floats) -> CandidatePlans:
    return search_boxes(query, seconds, limits_for(query, most_work=_FIRST_WORK))


def _resume(most_work: int, row: OpenRow, clock: Clock) -> float:
    """Search on from the row's bound, for a plan that is cheaper than its incumbent."""
    cutoff, cost = row.incumbent.lower_bound[0] * _RESUMED_GROWTH, row.incumbent.cost[0]
    limits = limits_for(row, first_cutoff=cutoff, ceiling=cost, most_work=most_work)
    found = search_boxes(row, np.array([clock.left]), limits)
    row.is_hard = found.lower_bound[0] < found.cost[0]
    if found.cost[0] < cost and not row.offer(found.indices[0]):
        row.candidate, row.was_misled = found.indices[0], True
    return found.lower_bound[0]


def _ask_black_box(row: OpenRow, clock: Clock) -> float:
    """Offer the plan that the genetic search finds, so that a row is never worse off for its model being readable."""
    found = row.ask_black_box(row.problems, clock)
    if found.found[0]:
        row.offer_point(found.points)
    return 0.0


def _is_hard_with_a_plan(row: OpenRow) -> bool:
    return row.is_hard and bool(row.incumbent.found[0])


def _is_hard_without_rules(row: OpenRow) -> bool:
    return row.is_hard and not row.problems.ruled


def _search_trees_carefully(row: OpenRow, clock: Clock) -> float:
    """Search again, and have the model judge every plan before it becomes the candidate."""
    goals = row.goals._replace(error_bound=np.full_like(row.goals.error_bound, np.inf))
    candidates = search_trees(replace(row, goals=goals), np.array([clock.left]), limits_for(row))
    if candidates.cost[0] < np.inf:
        row.offer(candidates.indices[0])
    return candidates.lower_bound[0]


def _search_mixed_carefully(row: OpenRow, clock: Clock) -> float:
    """Judge the candidate alone. If it fails, search again, and trust no plan that is as near a tie as it was."""
    if row.offer(row.candidate) and row.incumbent.settled[0]:
        return row.incumbent.lower_bound[0]
    points = row.problems.layout.followed(row.problems.points(row.candidate[None]))
    _, radius = row.conditions.slacks.enclosed(*row.tables.form.scores_and_errors(points))
    epsilon = max(head.epsilon for head, _ in row.tables.form.heads)
    candidates = search_mixed(row, np.array([clock.left]), limits_for(row), margin=4 * radius.max() + 32 * epsilon)
    if candidates.cost[0] < np.inf:
        row.offer(candidates.indices[0])
    return candidates.lower_bound[0] - CAREFUL_GAP


def _prove_with_cpsat(row: OpenRow, clock: Clock) -> float:
    with clock.paused():
        from cfsolve.solvers.exact.cpsat.prove import prove  # OR-Tools takes a third of a second to import
    return prove(row, clock)


SEARCHES = (
    BatchSearch(lambda query: query.is_linear, search_linear, gains_from_threads=False),
    BatchSearch(lambda query: True, _search_briefly, gains_from_threads=True),
)
CASCADE = (
    Strategy(lambda row: row.is_hard and row.is_stepwise and len(row.goals.start) == 2, build_greedily, share=0.7),
    Strategy(_is_hard_with_a_plan, search_neighbourhoods, share=0.2),
    Strategy(_is_hard_without_rules, partial(_resume, _SECOND_WORK), share=0.2),
    Strategy(lambda row: row.is_hard, _ask_black_box, share=0.4),
    Strategy(_is_hard_with_a_plan, partial(search_neighbourhoods, most_released=12, patience=200), share=0.4),
    Strategy(_is_hard_without_rules, partial(_resume, ENDLESS)),
    Strategy(lambda row: row.is_stepwise and row.was_misled, _search_trees_carefully),
    Strategy(lambda row: row.is_linear, enumerate_near_ties),
    Strategy(lambda row: row.is_mixed and row.was_misled, _search_mixed_carefully),
    Strategy(lambda row: not row.is_linear and bool(row.problems.ruled), search_with_rules, share=0.7),
    Strategy(lambda row: True, _prove_with_cpsat, solved_by="cpsat"),
)


def first_search(query: Query) -> BatchSearch:
    return next(search for search in SEARCHES if search.applies(query))
