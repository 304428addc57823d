"""The ways to solve a row exactly, each with what it applies to. A new search or bound is listed here.

The first of `SEARCHES` that applies runs on the whole batch. A row that it leaves unresolved goes down the `CASCADE`,
through every strategy that applies, until its incumbent and its bound meet or its time is up.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cfsolve.solvers.backend import Clock
from cfsolve.solvers.exact.candidates import CandidatePlans
from cfsolve.solvers.exact.near_ties import enumerate_near_ties
from cfsolve.solvers.exact.query import OpenRow, Query
from cfsolve.solvers.exact.rules.search import search_with_rules
from cfsolve.solvers.exact.searches import search_linear, search_trees
from cfsolve.solvers.exact.tables import FormTables
from cfsolve.support.arrays import Floats


class BatchSearch(NamedTuple):
    """A compiled search of rows that share their goals. It ignores the rules, and takes each row's seconds."""

    applies: Callable[[FormTables], bool]
    run: Callable[[Query, Floats], CandidatePlans]
    gains_from_threads: bool


class Strategy(NamedTuple):
    """A way to go on with one row. `improve` offers the plans that it finds, and returns a lower bound."""

    applies: Callable[[OpenRow], bool]
    improve: Callable[[OpenRow, Clock], float]
    solved_by: str = "search"
    share: float = 1.0  # of the time that is left


def _search_trees_carefully(row: OpenRow, clock: Clock) -> float:
    """Search again, and have the model judge every plan before it becomes the candidate."""
    goals = row.goals._replace(error_bound=np.full_like(row.goals.error_bound, np.inf))
    candidates = search_trees(replace(row, goals=goals), np.array([clock.left]))
    if candidates.cost[0] < np.inf:
        row.offer(candidates.indices[0])
    return candidates.lower_bound[0]


def _prove_with_cpsat(row: OpenRow, clock: Clock) -> float:
    with clock.paused():
        from cfsolve.solvers.exact.cpsat.prove import prove  # OR-Tools takes a third of a second to import
    return prove(row, clock)


SEARCHES = (
    BatchSearch(lambda tables: tables.is_stepwise, search_trees, gains_from_threads=True),
    BatchSearch(lambda tables: tables.form.has_terms, search_linear, gains_from_threads=False),
)
CASCADE = (
    Strategy(lambda row: row.tables.is_stepwise and row.was_misled, _search_trees_carefully),
    Strategy(lambda row: row.tables.form.has_terms, enumerate_near_ties),
    Strategy(lambda row: row.tables.is_stepwise and bool(row.problems.ruled), search_with_rules, share=0.7),
    Strategy(lambda row: True, _prove_with_cpsat, solved_by="cpsat"),
)
