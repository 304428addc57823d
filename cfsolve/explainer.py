"""The entry point: validates a question, hands it to a backend, and checks the answers."""

import copy
import math
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cache, partial
from numbers import Integral, Real
from typing import Any, Self

from cfsolve.analysis.recourse.alternatives import Alternatives, alternatives
from cfsolve.analysis.recourse.diagnosis import Diagnosis, diagnose
from cfsolve.analysis.recourse.frontier import Frontier, frontier
from cfsolve.analysis.recourse.lifting import with_data_bounds
from cfsolve.analysis.recourse.ranges import SafeRanges, check_plan, safe_ranges
from cfsolve.answers import Backend, Effort
from cfsolve.backends.exact.backend import ExactBackend, ExactModels
from cfsolve.batches import map_chunks, sharing_threads
from cfsolve.costs import Costs
from cfsolve.errors import CfsolveError, UnsupportedModelError, suggestion
from cfsolve.exact_tools import form_scanner, score_scale
from cfsolve.job import Job
from cfsolve.judge import INLIER, OUTLIER, Judge
from cfsolve.layout import Layout
from cfsolve.limits import MAX_FEATURES
from cfsolve.models.boosters import as_estimator
from cfsolve.models.predictor import check_fitted, match_schema, predictor_for
from cfsolve.problem import Space
from cfsolve.result import Origin, Question, Result, Results
from cfsolve.rows import as_table, batch_layout, one_row
from cfsolve.target import Target

BACKENDS = ("auto", "exact", "cpsat", "genetic")
SEARCH_DEFAULTS: dict[str, Any] = {"backend": "auto", "time_limit": 10, "seed": 0, "max_evaluations": None}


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
        # The solvers' tables cover the costs' bounds, and `diagnose` may lift the schema's to the data's.
        self._space = Space(self.schema, Costs(tuple(map(with_data_bounds, self.schema.features)), cost))
        self._read_models()

    def _read_models(self) -> None:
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
        return job.solve(one_row(row, self._layout))[0]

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
        threads = sharing_threads(len(table), n_jobs) if self._exact_for(job) else 1
        if threads > 1:
            job, n_jobs = replace(job, effort=replace(job.effort, threads=threads)), 1
        solve = partial(job.solve_chunk, batch_layout(table, self._layout))
        results = map_chunks(solve, table, n_jobs, job.effort.watch, progress)
        for result in results:
            result.question.origin.explainer = self  # it does not come back from another process
        return Results(results, table.index)

    def frontier(self, row: Any, target: Target = None, max_k: int = 5, **search: Any) -> Frontier:
        """The results for k = 1 to `max_k`.

        Like the tools below, it takes `backend`, `time_limit`, `seed` and `max_evaluations` as `explain` does.
        """
        return frontier(self._tool_job(target, _count("max_k", max_k), search), one_row(row, self._layout))

    def alternatives(
        self, row: Any, target: Target = None, k: int | None = None, n: int = 3, **search: Any
    ) -> Alternatives:
        """Up to `n` cheapest plans, of which none changes all the features of an earlier one."""
        return alternatives(self._tool_job(target, k, search), one_row(row, self._layout), _count("n", n))

    def diagnose(self, row: Any, target: Target = None, k: int | None = None, **search: Any) -> Diagnosis:
        """Why a row has no plan: the smallest k that works, the restrictions in the way and the best score."""
        job = self._tool_job(target, k, search)
        implausible = cache(lambda: self._implausible()._tool_job(target, k, search)) if self._detectors else None
        scale_of = partial(score_scale, job, self._exact_for(job), len(self._predictors))
        return diagnose(job, one_row(row, self._layout), implausible, scale_of)

    def safe_ranges(self, result: Result, **search: Any) -> SafeRanges:
        """For each changed feature, `(low, high)` or a list of categories, in which every combination works."""
        check_plan(result, self._layout)
        job = self._tool_job(result.question.target, result.question.k, search)
        exact = self._exact_for(job)
        return safe_ranges(job, result, None if exact is None else partial(form_scanner, exact, job.judge))

    def _tool_job(self, target: Target, k: int | None, search: dict[str, Any], minimize: str = "cost") -> Job:
        for keyword in search.keys() - SEARCH_DEFAULTS.keys():
            raise CfsolveError(f"There is no option {keyword!r} here. {suggestion(keyword, SEARCH_DEFAULTS)}")
        given = SEARCH_DEFAULTS | search
        backend = given.pop("backend")
        return self._job(target, k, backend, minimize, _effort(**given))

    def _job(self, target: Target, k: int | None, backend: str, minimize: str, effort: Effort) -> Job:
        if k is not None and (not isinstance(k, Integral) or isinstance(k, bool) or k < 0):
            raise CfsolveError(f"k is {k!r}. Give the most features that may change, 0 or more, or None for no cap.")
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
        question = Question(self.schema, target, cap, self.cost, minimize, columns, fallback, Origin(self))
        return Job(question, judge, solver, effort, self._space)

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

    def _implausible(self) -> Self:
        """This explainer without its plausibility model."""
        other = copy.copy(self)
        other.plausibility, other._detectors = None, []
        other._read_models()
        return other

    def _exact_for(self, job: Job) -> ExactModels | None:
        return self._exact if isinstance(job.backend, ExactBackend) else None


def _effort(time_limit: float | None, seed: int, max_evaluations: int | None) -> Effort:
    if time_limit is not None and not (isinstance(time_limit, Real) and time_limit >= 0):
        raise CfsolveError(f"time_limit is {time_limit!r}. Give the seconds to spend on a row, or None for no limit.")
    if not isinstance(seed, Integral) or seed < 0:
        raise CfsolveError(f"seed is {seed!r}. Give a whole number, 0 or more.")
    if max_evaluations is not None and not (isinstance(max_evaluations, Integral) and max_evaluations > 0):
        raise CfsolveError(f"max_evaluations is {max_evaluations!r}. Give a whole number above 0, or None.")
    return Effort(math.inf if time_limit is None else float(time_limit), int(seed), max_evaluations)


def _count(name: str, value: Any) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or not 1 <= int(value) <= MAX_FEATURES:
        raise CfsolveError(f"{name} is {value!r}. Give a whole number from 1 to {MAX_FEATURES:,}.")
    return int(value)
