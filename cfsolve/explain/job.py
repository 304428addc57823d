"""A validated question with all that it takes to answer it: hands rows to a backend and checks the answers."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cfsolve.errors import CfsolveError, UnsupportedModelError
from cfsolve.models.judge import Judge
from cfsolve.models.predictor import ModelCallError
from cfsolve.problem.layout import Layout, Points, differs
from cfsolve.problem.moves import ActionSet, Problems
from cfsolve.problem.rows import Rows, many_rows
from cfsolve.results.base import Question
from cfsolve.results.result import Result, build_results
from cfsolve.solvers.backend import Backend, Effort, Incumbents, Prover
from cfsolve.solvers.check import confirm
from cfsolve.solvers.polish import Polisher


@dataclass(frozen=True)
class Job:
    question: Question
    judge: Judge
    backend: Backend
    effort: Effort
    action_set: ActionSet

    def asking(self, **changes: Any) -> Self:
        """The job with these fields of its question replaced. A schema must have the same features and grids."""
        question = replace(self.question, **changes)
        action_set = ActionSet(question.schema, self.action_set.costs) if "schema" in changes else self.action_set
        return replace(self, question=question, action_set=action_set)

    def within(self, seconds: float) -> Self:
        return replace(self, effort=replace(self.effort, time_limit=seconds))

    def problems(self, rows: Rows) -> Problems:
        features, k = len(rows.layout.features), self.question.k
        moves = self.action_set.moves(rows.points, rows.layout)
        cap = features if k is None else min(k, features)
        return Problems(self.action_set, rows.layout, moves, cap, self.question.minimize == "changes")

    def solve(self, rows: Rows) -> list[Result]:
        problems, judge = self.problems(rows), self.judge
        try:
            incumbents = self.backend.solve(problems, judge, self.effort)
        except (ModelCallError, UnsupportedModelError):
            _blame_a_row(judge, rows)
            raise
        self._polish(problems, incumbents)
        confirm(problems, incumbents)
        return build_results(self.question, rows, incumbents, judge.predictors[0].classes)

    def _polish(self, problems: Problems, incumbents: Incumbents) -> None:
        judge, layout, confirmed = self.judge, problems.layout, incumbents.points.copy()

        def works(points: Points, rows: NDArray[np.intp]) -> NDArray[np.bool_]:
            incumbents.count_evaluations(rows, judge.passes)
            return judge.meets(judge.try_to_read(layout, points), judge.avoided(incumbents.before[rows]))

        polisher = Polisher(problems, incumbents.points, works)
        polisher.centre_fills(~incumbents.centred)
        polisher.undo_changes(incumbents)
        rows = np.flatnonzero(differs(incumbents.points, confirmed).any(axis=1))
        if not len(rows):
            return
        if isinstance(self.backend, Prover):
            # A fill ends up at the very edge of the target, where a batch's verdict may not be the row's own.
            for row in rows[self.backend.close_calls(layout, judge, incumbents.take(rows))]:
                if not judge.meets(
                    judge.read(layout, incumbents.points[[row]]), judge.avoided(incumbents.before[[row]])
                )[0]:
                    incumbents.points[row] = confirmed[row]
        incumbents.after[rows] = judge.read_with_scores(layout, incumbents.points[rows], incumbents.before[rows])
        incumbents.count_evaluations(rows, judge.passes_with_scores)

    def solve_chunk(self, layout: Layout, table: pd.DataFrame) -> list[Result]:
        results = self.solve(many_rows(table, layout))
        self.effort.watch.rows_done += len(results)
        return results


def _blame_a_row(judge: Judge, rows: Rows) -> None:
    """Name the row that the model itself cannot take, if there is one."""
    try:
        judge.read(rows.layout, rows.points)
    except ModelCallError as error:
        if len(rows) == 1:
            raise CfsolveError(
                f"Row {rows.index.tolist()[0]!r} cannot be explained, because {error}\n"
                "Correct the row, or give the pipeline a step that handles such values."
            ) from error.__cause__
        for half in (slice(len(rows) // 2), slice(len(rows) // 2, None)):
            _blame_a_row(judge, rows.take(half))
