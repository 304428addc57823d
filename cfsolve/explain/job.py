"""A validated question with all that it takes to answer it: hands rows to a backend and checks the answers."""

import warnings
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from cfsolve.errors import CfsolveError, UnsupportedModelError
from cfsolve.models.judge import Judge
from cfsolve.models.predictor import ModelCallError
from cfsolve.problem.layout import Layout
from cfsolve.problem.moves import ActionSet, Problems
from cfsolve.problem.rows import Rows, many_rows
from cfsolve.results.base import Question
from cfsolve.results.result import Result, build_results
from cfsolve.solvers.backend import Backend, Effort, Incumbents
from cfsolve.solvers.check import confirm
from cfsolve.solvers.threads import LARGEST_CHUNK, map_chunks, workers_are_threads

_LEAST_CHUNK = 64  # between threads, which take turns with the model: smaller ones only add calls of it


@dataclass(frozen=True)
class Job:
    question: Question
    judge: Judge
    backend: Backend
    effort: Effort
    action_set: ActionSet

    def asking(self, **changes: Any) -> Self:
        """Return the job with these fields of its question replaced. A schema must have the same features and grids."""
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
        """Solve and check the rows. A fault of cfsolve's own leaves its row `unknown`, and takes no other with it."""
        problems = self.problems(rows)
        try:
            incumbents = self.backend.solve(problems, self.judge, self.effort)
            confirm(problems, incumbents)
        except (ModelCallError, UnsupportedModelError):
            _blame_a_row(self.judge, rows)
            raise
        except CfsolveError:
            raise
        except Exception as fault:
            if len(rows) > 1:
                return [
                    result for half in np.array_split(range(len(rows)), 2) for result in self.solve(rows.take(half))
                ]
            incumbents = self._give_up(problems, rows.index.tolist()[0], fault)
        return build_results(self.question, rows, incumbents, self.judge.predictors[0].classes)

    def solve_many(self, table: pd.DataFrame, layout: Layout, workers: int, progress: bool) -> list[Result]:
        """Solve the rows of a table in chunks, on so many workers."""
        job, watch, local = self, self.effort.watch, workers_are_threads()
        if local and self.backend.uses_threads and len(table) <= LARGEST_CHUNK:
            # The threads share the rows as one chunk, and so one call of the model.
            job, workers = replace(self, effort=replace(self.effort, threads=workers)), 1
        return map_chunks(
            partial(job._solve_chunk, layout), table, workers, watch, progress, _LEAST_CHUNK if local else 1
        )

    def _solve_chunk(self, layout: Layout, table: pd.DataFrame) -> list[Result]:
        results = self.solve(many_rows(table, layout))
        self.effort.watch.rows_done += len(results)
        return results

    def _give_up(self, problem: Problems, label: Hashable, fault: Exception) -> Incumbents:
        before = self.judge.read(problem.layout, problem.moves.own)
        message = f"Row {label!r} was left unsolved by a fault in cfsolve: {fault!r}. Please report this as a bug."
        warnings.warn(message, RuntimeWarning, stacklevel=2)
        incumbents = Incumbents.empty(problem, before, self.backend.solved_by)
        incumbents.keep_rows(problem, self.judge.already_meets(before))
        return incumbents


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
