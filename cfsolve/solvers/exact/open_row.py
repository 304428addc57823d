"""A row that the first search left unresolved, as each strategy of the cascade sees it."""

from dataclasses import dataclass

from cfsolve.problem.moves import Problems
from cfsolve.solvers.backend import Incumbents
from cfsolve.solvers.exact.goals import Goals
from cfsolve.solvers.exact.tables import Tables
from cfsolve.solvers.targets import RowTargets
from cfsolve.support.arrays import Integers


@dataclass(frozen=True)
class OpenRow:
    """One row's problem and target, and its incumbent, which `offer` improves in place."""

    tables: Tables
    goals: Goals
    problem: Problems
    target: RowTargets
    incumbent: Incumbents
    was_misled: bool  # the model did not bear out the first search

    def offer(self, indices: Integers) -> bool:
        """Make a plan the incumbent if it is cheaper and valid. Returns False if it proves not to be valid."""
        problem, incumbent, judge = self.problem, self.incumbent, self.target.judge
        point = problem.points(indices[None])
        cost = problem.change_costs(point).sum()
        if cost >= incumbent.cost[0]:
            return True
        if not problem.obey_rules(point)[0]:
            return False
        reading = judge.read(problem.layout, point)
        if not self.target.meets(reading)[0]:
            return False
        judge.add_scores(reading, self.tables.outputs(self.tables.form.scores(point)), self.target.avoided)
        incumbent.points[:], incumbent.after[:], incumbent.cost[:], incumbent.centred[:] = point, reading, cost, False
        return True
