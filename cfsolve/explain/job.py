"""A validated question with all that it takes to answer it: hands rows to a backend and checks the answers."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cfsolve.errors import CfsolveError, UnsupportedModelError
from cfsolve.models.judge import Judge
from cfsolve.models.predictor import ModelCallError
from cfsolve.problem.encoding import Layout, Points, differs
from cfsolve.problem.moves import Problems, Space
from cfsolve.problem.rows import Rows, many_rows
from cfsolve.results.base import Question
from cfsolve.results.result import Result, build_results
from cfsolve.solvers.backend import Answers, Backend, Effort, Prover
from cfsolve.solvers.check import confirm
from cfsolve.solvers.polish import Polisher


@dataclass(frozen=True)
class Job:
    question: Question
    judge: Judge
    backend: Backend
    effort: Effort
    space: Space

    def asking(self, **changes: Any) -> Self:
        """The job with these fields of its question replaced. A schema must have the same features and grids."""
        question = replace(self.question, **changes)
        space = Space(question.schema, self.space.costs) if "schema" in changes else self.space
        return replace(self, question=question, space=space)

    def within(self, seconds: float) -> Self:
        return replace(self, effort=replace(self.effort, time_limit=seconds))

    def problems(self, rows: Rows) -> Problems:
        features, k = len(rows.layout.features), self.question.k
        moves = self.space.moves(rows.points, rows.layout)
        cap = features if k is None else min(k, features)
        return Problems(self.space, rows.layout, moves, cap, self.question.minimize == "changes")

    def solve(self, rows: Rows) -> list[Result]:
        problems, judge = self.problems(rows), self.judge
        try:
            answers = self.backend.solve(problems, judge, self.effort)
        except (ModelCallError, UnsupportedModelError):
            _blame_a_row(judge, rows)
            raise
        self._polish(problems, answers)
        confirm(problems, answers)
        return build_results(self.question, rows, answers, judge.predictors[0].classes)

    def _polish(self, problems: Problems, answers: Answers) -> None:
        judge, layout, confirmed = self.judge, problems.layout, answers.points.copy()

        def works(points: Points, rows: NDArray[np.intp]) -> NDArray[np.bool_]:
            answers.count_evaluations(rows, judge.passes)
            return judge.meets(judge.try_to_read(layout, points), judge.avoided(answers.before[rows]))

        polisher = Polisher(problems, answers.points, works)
        polisher.centre_fills(~answers.centred)
        polisher.undo_changes(answers)
        rows = np.flatnonzero(differs(answers.points, confirmed).any(axis=1))
        if not len(rows):
            return
        if isinstance(self.backend, Prover):
            # A fill ends up at the very edge of the target, where a batch's verdict may not be the row's own.
            for row in rows[self.backend.close_calls(layout, judge, answers.take(rows))]:
                if not judge.meets(judge.read(layout, answers.points[[row]]), judge.avoided(answers.before[[row]]))[0]:
                    answers.points[row] = confirmed[row]
        answers.after[rows] = judge.read_with_scores(layout, answers.points[rows], answers.before[rows])
        answers.count_evaluations(rows, judge.passes_with_scores)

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
