"""What a strategy is given to work on."""

from collections.abc import Callable
from dataclasses import dataclass

from cfsolve.problem.layout import Points
from cfsolve.problem.moves import Problems
from cfsolve.solvers.backend import Clock, Incumbents, Watch
from cfsolve.solvers.exact.goals import Conditions, Goals
from cfsolve.solvers.exact.tables import FormTables
from cfsolve.solvers.targets import RowTargets
from cfsolve.support.arrays import Integers


@dataclass
class Query:
    """Rows that have the same goals on one form."""

    tables: FormTables
    conditions: Conditions
    goals: Goals  # A strategy may ask for more than the conditions' own.
    problems: Problems
    targets: RowTargets
    watch: Watch

    @property
    def is_stepwise(self) -> bool:
        """The target is linear in the leaves of trees, and there are no terms."""
        return self.tables.is_stepwise and self._is_additive

    @property
    def is_linear(self) -> bool:
        """The target is linear in terms, and there are no trees."""
        return self.tables.form.has_terms and not self.tables.form.has_trees and self._is_additive

    @property
    def _is_additive(self) -> bool:
        return self.conditions.is_linear and self.problems.layout.following is None

    @property
    def is_mixed(self) -> bool:
        return not (self.is_stepwise or self.is_linear)


@dataclass
class OpenRow(Query):
    """One row that the first search left unresolved, with its incumbent, which `offer` improves in place."""

    incumbent: Incumbents
    candidate: Integers  # These are the indices of the first search's plan.
    is_hard: bool  # The first search stopped before its candidate and its bound met.
    ask_black_box: Callable[[Problems, Clock], Incumbents]
    was_misled: bool  # the model did not bear out the first search

    def offer(self, indices: Integers) -> bool:
        """Make a plan the incumbent if it is cheaper and valid. Returns False if it proves not to be valid."""
        return self.offer_point(self.problems.points(indices[None]))

    def offer_point(self, point: Points) -> bool:
        """Do as `offer` does, for a point whose every value is the row's own or an allowed move."""
        problem, incumbent, judge = self.problems, self.incumbent, self.targets.judge
        cost = problem.change_costs(point).sum()
        if cost >= incumbent.cost[0]:
            return True
        if not (problem.obey_rules(point)[0] and self.targets.meets(reading := judge.read(problem.layout, point))[0]):
            return False
        judge.add_scores(
            reading, self.tables.outputs(self.tables.form.scores(problem.layout.followed(point))), self.targets.avoided
        )
        incumbent.points[:], incumbent.after[:], incumbent.cost[:], incumbent.centred[:] = point, reading, cost, False
        return True
