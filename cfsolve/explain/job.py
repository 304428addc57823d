"""A validated question with all that it takes to answer it: hands rows to a backend and checks the answers."""

import warnings
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from cfsolve.errors import CfsolveError, UnsupportedModelError
from cfsolve.models.judge import Judge, MarginTarget
from cfsolve.models.predictor import ModelCallError
from cfsolve.models.recheck import COPIES, evaluations_for, require_accepted
from cfsolve.problem.layout import Layout, differs
from cfsolve.problem.moves import ActionSet, Problems
from cfsolve.problem.rows import Rows, many_rows
from cfsolve.results.base import Question
from cfsolve.results.result import Result, build_results
from cfsolve.solvers.backend import Backend, Effort, Incumbents
from cfsolve.solvers.check import confirm
from cfsolve.solvers.threads import LARGEST_CHUNK, map_chunks, workers_are_threads
from cfsolve.support.halving import by_halves

_LEAST_CHUNK = 64  # between threads, which take turns with the model: smaller ones only add calls of it


class _FaultError(Exception):
    """A solver raised an exception that is neither a refusal nor the model's."""


@dataclass(frozen=True)
class Job:
    question: Question
    judge: Judge
    backend: Backend
    effort: Effort
    action_set: ActionSet
    has_own_code: bool  # Some model has a step, a function or a class that no known library supplies.

    def asking(self, **changes: Any) -> Self:
        """Return the job with these fields of its question replaced. A schema must have the same features and grids."""
        question = replace(self.question, **changes)
        action_set = ActionSet(question.schema, self.action_set.costs) if "schema" in changes else self.action_set
        return replace(self, question=question, action_set=action_set)

    def within(self, seconds: float) -> Self:
        return replace(self, effort=replace(self.effort, time_limit=seconds))

    def falling_back(self, refusal: UnsupportedModelError) -> Self:
        """Return the job for a black box. A batch's own dtypes or values can be what makes a model unreadable."""
        from cfsolve.solvers.choose import black_box_backend

        return replace(self.asking(fallback=str(refusal), vouched=()), backend=black_box_backend())

    def problems(self, rows: Rows) -> Problems:
        features, k = len(rows.layout.features), self.question.k
        moves = self.action_set.moves(rows.points, rows.layout)
        cap = features if k is None else min(k, features)
        return Problems(self.action_set, rows.layout, moves, cap, self.question.minimize == "changes")

    def solve(self, rows: Rows) -> list[Result]:
        """Solve and check the rows. A fault of cfsolve's own leaves its row `unknown`, and takes no other with it."""
        with suppress(_FaultError):
            return self._solve(rows)
        results: list[Result] = []
        outcomes = by_halves(lambda some: self._solve(rows.take(some)), np.arange(len(rows)), _FaultError)
        for positions, outcome in outcomes:
            results += self._give_up(rows.take(positions), outcome) if isinstance(outcome, _FaultError) else outcome
        return results

    def _solve(self, rows: Rows) -> list[Result]:
        problems = self.problems(rows)
        try:
            incumbents = self.backend.solve(problems, self.judge, self._search_effort())
            confirm(problems, incumbents)
            self._recheck(rows, incumbents)
        except (ModelCallError, UnsupportedModelError) as error:
            self.judge.blame(rows)
            if isinstance(error, UnsupportedModelError) and self.backend.may_fall_back:
                return self.falling_back(error)._solve(rows)
            raise
        except CfsolveError:
            raise
        except Exception as fault:
            raise _FaultError(repr(fault)) from fault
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

    @property
    def _copies(self) -> int:
        """How many copies of an answer a black box must accept. They take at most a fiftieth of a budget."""
        budget = self.effort.max_evaluations
        return COPIES if budget is None else min(COPIES, budget // 50)

    def _search_effort(self) -> Effort:
        """Return the effort that is left once the recheck has its share."""
        budget = self.effort.max_evaluations
        if budget is None or not self._copies:
            return self.effort
        return replace(self.effort, max_evaluations=budget - evaluations_for(self.judge.target, self._copies))

    def _recheck(self, rows: Rows, incumbents: Incumbents) -> None:
        """Put the answers to the models in the user's own frame.

        A model that was read is not random, and has just accepted the very values that the result holds. So it is
        spared this second call, unless it has a batch and code of the user's own, which may mind the other rows.
        """
        if isinstance(self.judge.target, MarginTarget):
            return  # such a plan only shows how close a row can get, and no model is said to accept it
        is_black_box = self.backend.solved_by == "genetic"
        if is_black_box or (self.has_own_code and len(rows) > 1):
            copies = self._copies if is_black_box else 1
            moved = np.flatnonzero(incumbents.found & differs(incumbents.points, rows.points).any(axis=1))
            if copies and len(moved):
                require_accepted(self.judge.deciding, self.judge.target, rows, incumbents.points, moved, copies)

    def _give_up(self, row: Rows, fault: _FaultError) -> list[Result]:
        problem, label = self.problems(row), row.index.tolist()[0]
        before = self.judge.read(problem.layout, problem.moves.own)
        message = f"Row {label!r} was left unsolved by a fault in cfsolve: {fault}. Please report this as a bug."
        warnings.warn(message, RuntimeWarning, stacklevel=2)
        incumbents = Incumbents.empty(problem, before, self.backend.solved_by)
        incumbents.keep_rows(problem, self.judge.already_meets(before))
        return build_results(self.question, row, incumbents, self.judge.predictors[0].classes)
