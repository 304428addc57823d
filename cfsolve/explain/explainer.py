"""The entry point: validates a question, hands it to a backend, and checks the answers."""

import copy
import math
from collections.abc import Hashable, Sequence
from functools import cache, partial
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Self

from cfsolve.errors import CfsolveError, suggestion
from cfsolve.explain.alternatives import Alternatives, alternatives
from cfsolve.explain.diagnosis.lifting import with_data_bounds
from cfsolve.explain.diagnosis.run import Diagnosis, diagnose
from cfsolve.explain.frontier import Frontier, frontier
from cfsolve.explain.job import Job
from cfsolve.explain.ranges.run import SafeRanges, check_plan, safe_ranges
from cfsolve.explain.unboxing import unboxed_if_needed
from cfsolve.limits import MAX_FEATURES
from cfsolve.models.model_set import ModelSet
from cfsolve.problem.costs import Costs
from cfsolve.problem.moves import ActionSet
from cfsolve.problem.rows import as_table, batch_layout, one_row
from cfsolve.problem.target import Target
from cfsolve.results.base import Origin, Question
from cfsolve.results.result import Result, Results
from cfsolve.solvers.backend import Effort
from cfsolve.solvers.threads import count_workers

if TYPE_CHECKING:  # the backends bring in numba, so they load only once there is a model to read
    from cfsolve.solvers.choose import Solvers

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
        self._model_set = ModelSet(model, schema, classes, plausibility)
        if (unboxed := unboxed_if_needed(self._model_set)) is not None:
            self._model_set = ModelSet(model, unboxed, classes, plausibility)
        self.model, self.schema, self.cost, self.plausibility = model, self._model_set.schema, cost, plausibility
        self._layout = self._model_set.layout
        # The solvers' tables cover the costs' bounds, and `diagnose` may lift the schema's to the data's.
        self._action_set = ActionSet(self.schema, Costs(tuple(map(with_data_bounds, self.schema.features)), cost))
        self._solvers = _read(self._model_set, self._action_set.costs)

    def restrict(self, **restrictions: Any) -> Self:
        """A narrower explainer, without reading the model again. It takes the schema's restriction keywords."""
        narrower = copy.copy(self)
        narrower.schema = self.schema.restrict(**restrictions)
        narrower._action_set = ActionSet(narrower.schema, self._action_set.costs)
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
        workers = count_workers(n_jobs, self._model_set)
        results = job.solve_many(table, batch_layout(table, self._layout), workers, progress)
        for result in results:
            result.question.origin.model_set = self._model_set  # it does not come back from another process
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
        from cfsolve.explain.exact_tools import score_scale

        job = self._tool_job(target, k, search)
        implausible = cache(lambda: self._implausible()._tool_job(target, k, search))
        scale_of = partial(score_scale, job, len(self._model_set.deciding))
        return diagnose(job, one_row(row, self._layout), None if self.plausibility is None else implausible, scale_of)

    def safe_ranges(self, result: Result, **search: Any) -> SafeRanges:
        """For each changed feature, `(low, high)` or a list of categories, in which every combination works."""
        from cfsolve.explain.exact_tools import form_scanner

        check_plan(result, self._layout)
        job = self._tool_job(result.question.target, result.question.k, search)
        return safe_ranges(job, result, form_scanner(job))

    def _tool_job(self, target: Target, k: int | None, search: dict[str, Any], minimize: str = "cost") -> Job:
        for keyword in search:
            if keyword not in SEARCH_DEFAULTS:
                raise CfsolveError(f"There is no option {keyword!r} here. {suggestion(keyword, SEARCH_DEFAULTS)}")
        given = SEARCH_DEFAULTS | search
        backend = given.pop("backend")
        return self._job(target, k, backend, minimize, _effort(**given))

    def _job(self, target: Target, k: int | None, backend: str, minimize: str, effort: Effort) -> Job:
        if k is not None and (not isinstance(k, Integral) or isinstance(k, bool) or k < 0):
            raise CfsolveError(f"k is {k!r}. Give the most features that may change, 0 or more, or None for no cap.")
        for name, value, known in (("backend", backend, BACKENDS), ("minimize", minimize, ("cost", "changes"))):
            if value not in known:
                raise CfsolveError(f"{name} cannot be {value!r}. {suggestion(value, known)}")
        judge = self._model_set.judge(target)
        solver, fallback = self._solvers.choose(backend, judge)
        columns = tuple(self._model_set.deciding[0].columns)
        cap = None if k is None else int(k)
        question = Question(self.schema, target, cap, self.cost, minimize, columns, fallback, Origin(self._model_set))
        return Job(question, judge, solver, effort, self._action_set)

    def _implausible(self) -> Self:
        """This explainer without its plausibility model."""
        other = copy.copy(self)
        other._model_set = self._model_set.without_plausibility()
        other._solvers = _read(other._model_set, self._action_set.costs)
        return other


def _read(model_set: ModelSet, costs: Costs) -> "Solvers":
    from cfsolve.solvers.choose import Solvers

    return Solvers(model_set, costs)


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
