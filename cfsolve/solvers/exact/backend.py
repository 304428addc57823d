"""The exact backend, and the models that it has read."""

from collections.abc import Callable, Sequence

import numpy as np

from cfsolve.forms.lowering.build import Forms
from cfsolve.forms.lowering.derived_outputs import DerivedOutputs
from cfsolve.models.judge import Judge
from cfsolve.models.predictor import Predictor
from cfsolve.problem.costs import Costs
from cfsolve.problem.layout import Layout, Points
from cfsolve.problem.moves import Problems
from cfsolve.solvers.backend import Backend, Effort, Incumbents, RowClocks
from cfsolve.solvers.exact.assessment import assess
from cfsolve.solvers.exact.fewest import solve_for_fewest
from cfsolve.solvers.exact.goals import Conditions
from cfsolve.solvers.exact.portfolio import Portfolio
from cfsolve.solvers.exact.tables import FormTables
from cfsolve.solvers.polish import finish
from cfsolve.solvers.targets import RowTargets
from cfsolve.support.arrays import Flags
from cfsolve.support.memo import Memo


class ExactModels:
    """The models, read once. Raises `UnsupportedModelError` for what it cannot read exactly."""

    def __init__(
        self,
        predictors: Sequence[Predictor],
        layout: Layout,
        costs: Costs,
        columnwise: bool = False,
        outputs: DerivedOutputs | None = None,
    ) -> None:
        self._outputs = outputs
        self._forms = Forms(predictors if outputs is None else outputs.readable_predictors(), layout.free, columnwise)
        self.vouched = self._forms.vouched
        self._costs = costs
        self._tables: Memo[FormTables] = Memo(8)
        self._layout = layout
        if layout.following is not None:
            self.tables(layout).derived_columns(layout)

    def tables(self, layout: Layout, own: Points | None = None) -> FormTables:
        """Return the tables for a batch. Its `own` points may have values that are off the grids."""
        if own is not None and self._outputs is not None:
            self._outputs.require_held(layout, own)
        form = self._forms.get(layout.free, own)
        return self._tables.get(form, lambda: FormTables(form, self._costs))

    def check_target(self, judge: Judge) -> Conditions:
        """Return the target as inequalities on the scores, or raise `UnsupportedModelError`."""
        return self.tables(self._layout).conditions(judge.aims(0))


class ExactBackend:
    """Proves rows from the models' form. The `prover`, "search" or "cpsat", is the first whose bounds count."""

    uses_threads = True

    def __init__(self, models: ExactModels, prover: str, black_box: Callable[[], Backend], may_fall_back: bool) -> None:
        self.may_fall_back = may_fall_back
        self.models, self.solved_by, self._black_box = models, prover, black_box

    def solve(self, problems: Problems, judge: Judge, effort: Effort) -> Incumbents:
        tables = self.models.tables(problems.layout, problems.moves.own)
        portfolio = Portfolio(tables, judge, effort, self.solved_by, self._black_box)
        clocks = RowClocks(np.full(len(problems.moves.own), effort.time_limit), effort.watch)
        if problems.fewest_changes:
            incumbents = solve_for_fewest(problems, clocks, portfolio.solve)
        else:
            incumbents = portfolio.solve(problems, clocks)

        def near_ties(targets: RowTargets, points: Points) -> Flags:
            return assess(tables, targets, *tables.form.scores_and_errors(problems.layout.followed(points))).near_tie

        finish(problems, incumbents, judge, near_ties if tables.rounds_by_batch else None)
        return incumbents
