"""The entry point: validates a question, hands it to a backend, and checks the answers."""

import copy
import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Integral, Real
from typing import Any, Self

import pandas as pd

from cfsolve.answers import Backend, Effort
from cfsolve.backends.exact.backend import ExactBackend, ExactModels
from cfsolve.batches import map_chunks
from cfsolve.check import confirm
from cfsolve.costs import Costs
from cfsolve.errors import CfsolveError, UnsupportedModelError, suggestion
from cfsolve.judge import INLIER, OUTLIER, Judge
from cfsolve.layout import Layout
from cfsolve.models.boosters import as_estimator
from cfsolve.models.predictor import ModelCallError, check_fitted, match_schema, predictor_for
from cfsolve.polish import polish
from cfsolve.problem import Problems, Space
from cfsolve.result import Question, Result, Results, build_results
from cfsolve.rows import Rows, as_table, many_rows, one_row
from cfsolve.target import Target

BACKENDS = ("auto", "exact", "cpsat", "genetic")


@dataclass(frozen=True)
class _Job:
    question: Question
    judge: Judge
    backend: Backend
    effort: Effort


class Explainer:
    """A fitted model and what may be changed. It reads the model once; threads can share it, and it pickles."""

    def __init__(
        self,
        model: Any,
        schema: Any,
        cost: str = "range",
        *,
        classes: Sequence[Hashable] | None = None,
        plausibility: Any = None,
    ) -> None:
        """`schema` is a `Schema`, or a DataFrame or array to infer one from."""
        self.model = model
        models = [as_estimator(each) for each in (model if isinstance(model, list | tuple) else [model])]
        if not models:
            raise CfsolveError("The list of models is empty. Give at least one fitted model.")
        detectors = [] if plausibility is None else [plausibility]
        for each in models + detectors:
            check_fitted(each)
        self.schema = match_schema(models + detectors, schema)
        self.plausibility = plausibility
        self.cost = cost
        self._layout = Layout(self.schema.features, self.schema.dtypes)
        columns = list(self.schema.dtypes)
        self._predictors = [predictor_for(each, columns, classes) for each in models]
        self._detectors = [predictor_for(each, columns, (OUTLIER, INLIER)) for each in detectors]
        self._space = Space(self.schema, Costs(self.schema.features, cost))
        self._exact: ExactModels | None = None
        self._refusal = ""
        try:
            self._exact = ExactModels(self._predictors + self._detectors, self._layout, self._space.costs)
        except UnsupportedModelError as error:
            self._refusal = str(error)

    def restrict(self, **restrictions: Any) -> Self:
        """A narrower explainer, without reading the model again. It takes the schema's restriction keywords."""
        narrower = copy.copy(self)
        narrower.schema = self.schema.restrict(**restrictions)
        narrower._space = Space(narrower.schema, self._space.costs)
        return narrower

    def explain(
        self,
        row: Any,
        target: Target = None,
        k: int | None = None,
        *,
        backend: str = "auto",
        minimize: str = "cost",
        time_limit: float | None = 10,
        seed: int = 0,
        max_evaluations: int | None = None,
    ) -> Result:
        """The cheapest change to at most `k` features of one row that meets the target."""
        job = self._job(target, k, backend, minimize, _effort(time_limit, seed, max_evaluations))
        return self._solve(job, one_row(row, self._layout))[0]

    def explain_many(
        self,
        rows: Any,
        target: Target = None,
        k: int | None = None,
        *,
        backend: str = "auto",
        minimize: str = "cost",
        time_limit: float | None = 10,
        seed: int = 0,
        max_evaluations: int | None = None,
        n_jobs: int | None = -1,
        progress: bool = True,
    ) -> Results:
        """`explain` for each row of a DataFrame or array, on all cores."""
        job = self._job(target, k, backend, minimize, _effort(time_limit, seed, max_evaluations))
        table = as_table(rows, self._layout)
        results = map_chunks(partial(self._solve_chunk, job), table, n_jobs, job.effort.watch, progress)
        return Results(results, table.index)

    def _job(self, target: Target, k: int | None, backend: str, minimize: str, effort: Effort) -> _Job:
        if k is not None and (not isinstance(k, Integral) or isinstance(k, bool) or k < 0):
            raise CfsolveError(
                f"k is {k!r}. Give the most features that may change, 0 or more, or None for no cap."
            )
        for name, value, known in (
            ("backend", backend, BACKENDS),
            ("minimize", minimize, ("cost", "changes")),
        ):
            if value not in known:
                raise CfsolveError(f"{name} cannot be {value!r}. {suggestion(value, known)}")
        judge = Judge(self._predictors, target, *self._detectors)
        solver, fallback = self._backend(backend, judge)
        columns = tuple(self._predictors[0].columns)
        cap = None if k is None else int(k)
        return _Job(
            Question(self.schema, target, cap, self.cost, minimize, columns, fallback), judge, solver, effort
        )

    def _backend(self, name: str, judge: Judge) -> tuple[Backend, str | None]:
        """The backend to use, and why "auto" fell back, if it did."""
        refusal = self._refusal
        if self._exact is not None and name != "genetic":
            try:
                self._exact.check_target(judge)
                return ExactBackend(self._exact, only_cpsat=name == "cpsat"), None
            except UnsupportedModelError as error:
                refusal = str(error)
        if name in ("exact", "cpsat"):
            raise UnsupportedModelError(
                f"backend={name!r} cannot prove anything here, because {refusal}. "
                "Use backend='auto' to search the model as a black box."
            )
        from cfsolve.backends.genetic import GeneticBackend

        return GeneticBackend(), refusal if name == "auto" else None

    def _solve_chunk(self, job: _Job, table: pd.DataFrame) -> list[Result]:
        results = self._solve(job, many_rows(table, self._layout))
        job.effort.watch.rows_done += len(results)
        return results

    def _solve(self, job: _Job, rows: Rows) -> list[Result]:
        features, k = len(self.schema.features), job.question.k
        moves = self._space.moves(rows.points, rows.layout)
        cap = features if k is None else min(k, features)
        problems = Problems(self._space, rows.layout, moves, cap, job.question.minimize == "changes")
        try:
            answers = job.backend.solve(problems, job.judge, job.effort)
        except (ModelCallError, UnsupportedModelError):
            _blame_a_row(job.judge, rows)
            raise
        polished = polish(problems, job.judge, answers)
        if len(polished):
            answers.after[polished] = job.judge.read_with_scores(
                rows.layout, answers.points[polished], answers.before[polished]
            )
        confirm(problems, answers)
        return build_results(job.question, rows, answers, job.judge.predictors[0].classes)


def _effort(time_limit: float | None, seed: int, max_evaluations: int | None) -> Effort:
    if time_limit is not None and not (isinstance(time_limit, Real) and time_limit >= 0):
        raise CfsolveError(
            f"time_limit is {time_limit!r}. Give the seconds to spend on a row, or None for no limit."
        )
    if not isinstance(seed, Integral) or seed < 0:
        raise CfsolveError(f"seed is {seed!r}. Give a whole number, 0 or more.")
    if max_evaluations is not None and not (isinstance(max_evaluations, Integral) and max_evaluations > 0):
        raise CfsolveError(f"max_evaluations is {max_evaluations!r}. Give a whole number above 0, or None.")
    return Effort(math.inf if time_limit is None else float(time_limit), int(seed), max_evaluations)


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
