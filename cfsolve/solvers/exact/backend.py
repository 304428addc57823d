"""The exact backend, and the models that it has read."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from cfsolve.forms.lowering.build import Forms
from cfsolve.models.judge import Judge
from cfsolve.models.predictor import Predictor
from cfsolve.problem.costs import Costs
from cfsolve.problem.layout import Layout
from cfsolve.problem.moves import Problems
from cfsolve.solvers.backend import Effort, Incumbents
from cfsolve.solvers.exact.fewest import solve_for_fewest
from cfsolve.solvers.exact.near_ties import close_calls
from cfsolve.solvers.exact.portfolio import Run
from cfsolve.solvers.exact.searcher import Searcher
from cfsolve.solvers.exact.tables import Tables
from cfsolve.support.memo import Memo


class ExactModels:
    """The models, read once. Raises `UnsupportedModelError` for what it cannot read exactly."""

    def __init__(self, predictors: Sequence[Predictor], layout: Layout, costs: Costs) -> None:
        self._forms = Forms(predictors, layout)
        self._costs = costs
        self._tables: Memo[Tables] = Memo(8)
        self._layout = layout

    def tables(self, layout: Layout) -> Tables:
        form = self._forms.get(layout)
        return self._tables.get(form, lambda: Tables(form, self._costs))

    def check_target(self, judge: Judge) -> None:
        """Raises `UnsupportedModelError` unless the target reduces to inequalities on the scores."""
        self.tables(self._layout).goals(judge.aims(0))


class ExactBackend:
    def __init__(self, tables_for: Callable[[Layout], Tables], only_cpsat: bool = False) -> None:
        self._tables_for = tables_for
        self._only_cpsat = only_cpsat

    def solve(self, problems: Problems, judge: Judge, effort: Effort) -> Incumbents:
        searcher = Searcher(self._tables_for(problems.layout), judge, effort.watch, self._only_cpsat)
        run = Run(searcher, effort.threads)
        seconds = np.full(len(problems), effort.time_limit)
        if problems.fewest_changes:
            return solve_for_fewest(problems, seconds, run.solve)
        return run.solve(problems, seconds)

    def close_calls(self, layout: Layout, judge: Judge, incumbents: Incumbents) -> NDArray[np.bool_]:
        tables = self._tables_for(layout)
        if not tables.form.has_terms:
            return np.zeros(len(incumbents.points), dtype=np.bool_)
        return close_calls(
            tables, judge, *tables.form.scores_and_errors(incumbents.points), judge.avoided(incumbents.before)
        )
