"""Finishes a row that the first search left open: by a second search, a search with the rules, and then CP-SAT."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from cfsolve.problem.moves import Problems
from cfsolve.solvers.backend import Clock, Incumbents
from cfsolve.solvers.exact.candidates import Found
from cfsolve.solvers.exact.near_ties import settle_close_calls
from cfsolve.solvers.exact.rules.search import search_with_rules
from cfsolve.solvers.exact.searcher import SHARE_BEFORE_CPSAT, Searcher
from cfsolve.solvers.exact.trees.run import Task

_SHARE_WITH_RULES = 0.7  # of the time that is left


class Leftover:
    """One row's problem, and its `answer`, which is improved in place."""

    def __init__(self, searcher: Searcher, problem: Problems, answer: Incumbents, avoided: int, clock: Clock) -> None:
        self._searcher, self._problem, self._answer = searcher, problem, answer
        self._avoided, self._clock = avoided, clock
        self._tables, self._goals = searcher.tables, searcher.goals(avoided)

    def settle(self, misled: bool) -> None:
        """The row was `misled` if the model did not bear out the first search."""
        has_terms = self._searcher.form.has_terms
        if misled and self._is_open:
            self._raise_bound(self._search_lines_again() if has_terms else self._search_trees_again())
        if self._problem.action_set.schema.rules and not has_terms and self._is_open:
            self._raise_bound(self._search_with_rules())
        if self._is_open:
            with self._clock.paused():
                from cfsolve.solvers.exact.cpsat.prove import prove  # OR-Tools takes a third of a second
            self._answer.solved_by[:] = "cpsat"
            prove(self._tables, self._goals, self._problem, self._answer, self._offer, self._clock)

    @property
    def _is_open(self) -> bool:
        return not self._answer.settled[0] and self._clock.left > 0

    def _raise_bound(self, searched: float) -> None:
        if not self._searcher.only_cpsat:
            self._answer.lower_bound[:] = np.maximum(self._answer.lower_bound, searched)

    def _offer(self, indices: NDArray[np.int64]) -> bool:
        searcher, problem, answer = self._searcher, self._problem, self._answer
        point = problem.points(indices[None])
        if not problem.obey_rules(point)[0]:
            return False
        reading = searcher.judge.read(problem.layout, point)
        if not searcher.judge.meets(reading, self._avoided)[0]:
            return False
        cost = problem.change_costs(point).sum()
        if cost < answer.cost[0]:
            searcher.show_scores(reading, searcher.form.scores(point), np.array([self._avoided]))
            answer.points[:], answer.after[:], answer.cost[:], answer.centred[:] = point, reading, cost, False
        return True

    def _search_trees_again(self) -> float:
        """Like the two below, it offers what it finds and returns a lower bound."""
        found = self._searcher.search(self._problem, self._avoided, np.array([self._clock.left]), careful=True)
        if found.cost[0] < np.inf:
            self._offer(found.indices[0])
        return found.lower_bound[0]

    def _search_lines_again(self) -> float:
        problem = self._problem
        accepts = partial(self._searcher.accepts, problem.layout, self._avoided)
        return settle_close_calls(self._tables, self._goals, problem, self._answer, accepts, self._offer, self._clock)

    def _search_with_rules(self) -> float:
        share = SHARE_BEFORE_CPSAT if self._searcher.only_cpsat else _SHARE_WITH_RULES
        clock = Clock(share * self._clock.left, self._clock.watch)

        def search(narrowed: Problems, task: Task) -> Found:
            return self._searcher.search_trees(narrowed, self._avoided, task, np.array([clock.left]))[0]

        return search_with_rules(self._tables, self._problem, self._answer.lower_bound[0], search, self._offer, clock)
