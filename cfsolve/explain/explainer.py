"""The explainer validates a question, hands it to a backend, and checks the answers."""

import copy
import math
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cache, partial
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Literal, Self, get_args

import pandas as pd

from cfsolve.errors import CfsolveError, suggestion
from cfsolve.explain.alternatives import Alternatives, alternatives
from cfsolve.explain.diagnosis.lifting import with_data_bounds
from cfsolve.explain.diagnosis.run import Diagnosis, diagnose
from cfsolve.explain.frontier import Frontier, frontier
from cfsolve.explain.job import Job
from cfsolve.explain.ranges.run import SafeRanges, check_plan, safe_ranges
from cfsolve.explain.reasons.run import find_reasons, reasons_for_letter
from cfsolve.explain.unboxing import unboxed_if_needed
from cfsolve.limits import MAX_FEATURES
from cfsolve.models.adapters import opened
from cfsolve.models.model_set import ModelSet
from cfsolve.problem.costs import CostName, Costs
from cfsolve.problem.moves import ActionSet
from cfsolve.problem.rows import as_table, batch_layout, one_row
from cfsolve.problem.target import Target
from cfsolve.results.base import Origin, Question
from cfsolve.results.reasons import PRINCIPAL, Reason
from cfsolve.results.result import Result, Results
from cfsolve.schema.arguments import refusing_other_keywords
from cfsolve.schema.schema import ByName, Names, only_restrictions
from cfsolve.solvers.backend import Effort
from cfsolve.solvers.threads import count_workers

if TYPE_CHECKING:  # The backends bring in numba, so they load only once there is a model to read.
    from cfsolve.solvers.choose import Solvers

BackendName = Literal["auto", "exact", "cpsat", "genetic"]
Objective = Literal["cost", "changes"]
BACKENDS, OBJECTIVES = get_args(BackendName), get_args(Objective)
SEARCH_DEFAULTS: dict[str, Any] = {"backend": "auto", "time_limit": 10, "seed": 0, "max_evaluations": None}
_only_options = refusing_other_keywords("There is no option {} here.")


class Explainer:
    """A fitted model, and what may be changed to get another outcome from it.

    It reads the model once, and again if the model changes. Threads can share it, and it pickles.

    Parameters
    ----------
    model : estimator, pipeline, function or list of these
        A fitted model, or a function from a table of rows to labels, numbers or probabilities. With a list, a plan
        must meet the target under every model.
    schema : Schema, DataFrame or 2-D array
        What may change, or the training data to infer that from.
    cost : {"range", "squared", "mad", "percentile", "certifai"}, default "range"
        A number's move is measured against the data's range, against its median absolute deviation, or in
        percentiles. "squared" is the square of the first, which favours several small moves over one large one.
        "certifai" is the distance of the CERTIFAI paper.
    classes : list, optional
        The labels that a function returns, or that its columns of probabilities stand for.
    plausibility : IsolationForest or pipeline that ends in one, optional
        A fitted outlier detector. Every changed row must be an inlier.
    columnwise : bool, default False
        Your statement that each output of your own pipeline steps depends on one column of the same row. Such steps
        are then read exactly. The statement is spot-checked, and every proof that rests on it says so.

    Attributes
    ----------
    model, cost, plausibility, columnwise
        These are as they were given.
    schema : Schema
        The schema in use, without the columns that no model takes.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> X, y = cfsolve.make_loans()
    >>> X = X[["income", "debt_payments", "savings"]]
    >>> model = DecisionTreeClassifier(max_depth=3, random_state=0).fit(X, y)
    >>> explainer, row = cfsolve.Explainer(model, X), X[model.predict(X) == "declined"].iloc[0]
    >>> explainer.explain(row, "approved").changes
    {'income': (2230, 3436)}
    """

    def __init__(
        self,
        model: Any,
        schema: Any,
        cost: CostName = "range",
        *,
        classes: Sequence[Hashable] | None = None,
        plausibility: Any = None,
        columnwise: bool = False,
    ) -> None:
        if columnwise not in (True, False):
            raise CfsolveError(f"columnwise is {columnwise!r:.60}. Give True or False.")
        self.columnwise = bool(columnwise)
        model, plausibility = opened(model), opened(plausibility)
        self._model_set = ModelSet(model, schema, classes, plausibility)
        if (unboxed := unboxed_if_needed(self._model_set)) is not None:
            self._model_set = ModelSet(model, unboxed, classes, plausibility)
        self.model, self.schema, self.cost, self.plausibility = model, self._model_set.schema, cost, plausibility
        self._layout = self._model_set.layout
        # The solvers' tables cover the costs' bounds, and `diagnose` may lift the schema's to the data's.
        self._action_set = ActionSet(self.schema, Costs(tuple(map(with_data_bounds, self.schema._axes)), cost))
        self._solvers = self._read(self._model_set)

    @only_restrictions
    def restrict(
        self,
        *,
        immutable: Names = None,
        mutable: Names = None,
        increase_only: Names = None,
        decrease_only: Names = None,
        bounds: ByName = None,
        max_change: ByName = None,
        choices: ByName = None,
        transitions: ByName = None,
        rules: Sequence[str] | None = None,
    ) -> Self:
        """Narrow what may change, without reading the model again.

        Parameters
        ----------
        immutable : list, optional
            The features that never change, whatever else is set on them.
        mutable : list, optional
            The only features that may change.
        increase_only, decrease_only : list, optional
            The numeric and ordinal features that move only one way.
        bounds : dict, optional
            The inclusive ends for new values, such as `{"debt": (0, None)}`. None leaves an end as it is.
        max_change : dict, optional
            The farthest move from the row's own value, such as `{"age": 2, "debt": "25%"}`. It counts levels for an
            ordinal feature, and `["25%", 500]` sets both sorts of limit.
        choices : dict, optional
            The only categories to change to, such as `{"job": ["clerk"]}`. A group's are tuples.
        transitions : dict, optional
            Where a category may go, such as `{"job": {"none": ["clerk"]}}`. Unlisted categories are free.
        rules : list of str, optional
            Conditions on the changed row, such as `"debt <= 0.4 * income"` or
            `"if changed(degree) then age >= old(age) + 2"`. They are parsed, and never run as code.

        Returns
        -------
        Explainer
            An explainer that allows only the changes that both this one and the keywords allow.

        Examples
        --------
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> X, y = cfsolve.make_loans()
        >>> X = X[["income", "debt_payments", "savings"]]
        >>> model = DecisionTreeClassifier(max_depth=3, random_state=0).fit(X, y)
        >>> explainer, row = cfsolve.Explainer(model, X), X[model.predict(X) == "declined"].iloc[0]
        >>> explainer.restrict(immutable=["income"]).explain(row, "approved", k=1).changes
        {'savings': (700, 8551)}
        """
        narrower = copy.copy(self)
        narrower.schema = self.schema.restrict(
            immutable=immutable,
            mutable=mutable,
            increase_only=increase_only,
            decrease_only=decrease_only,
            bounds=bounds,
            max_change=max_change,
            choices=choices,
            transitions=transitions,
            rules=rules,
        )
        narrower._action_set = ActionSet(narrower.schema, self._action_set.costs)
        return narrower

    def explain(
        self,
        row: Any,
        target: Target = None,
        k: int | None = None,
        *,
        backend: BackendName = "auto",
        minimize: Objective = "cost",
        time_limit: float | None = 10,
        seed: int = 0,
        max_evaluations: int | None = None,
    ) -> Result:
        """Find the cheapest change to one row that meets the target.

        Parameters
        ----------
        row : Series, dict, one-row DataFrame or 1-D array
            The row to explain. Values that have names are matched by name.
        target : label, list of labels, Probability or Between, optional
            The wanted class, range of probabilities or range of predicted numbers. The default is any class other
            than the row's own.
        k : int, optional
            The most features that may change. By default there is no cap.
        backend : {"auto", "exact", "cpsat", "genetic"}, default "auto"
            "exact" proves its answers from the model's structure, and "cpsat" does so with the second prover.
            "genetic" searches the model as a black box. "auto" is exact wherever the model can be read.
        minimize : {"cost", "changes"}, default "cost"
            With "changes", the plan is the cheapest of those that change the fewest features.
        time_limit : float or None, default 10
            The seconds to spend. When they run out, the result holds the best plan and bound so far.
        seed : int, default 0
            The seed of the black-box search.
        max_evaluations : int, optional
            The most rows that a black-box search may have the model score.

        Returns
        -------
        Result
            Its status is "optimal" or "infeasible" where that is proved, and else "feasible" or "unknown".

        Examples
        --------
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> X, y = cfsolve.make_loans()
        >>> X = X[["income", "debt_payments", "savings"]]
        >>> model = DecisionTreeClassifier(max_depth=3, random_state=0).fit(X, y)
        >>> explainer, row = cfsolve.Explainer(model, X), X[model.predict(X) == "declined"].iloc[0]
        >>> result = explainer.explain(row, target="approved", k=2)
        >>> print(result.status, result.changes)
        optimal {'income': (2230, 3436)}
        """
        job = self._job(target, k, backend, minimize, _effort(time_limit, seed, max_evaluations))
        return job.solve(one_row(row, self._layout))[0]

    def explain_many(
        self,
        rows: Any,
        target: Target = None,
        k: int | None = None,
        *,
        backend: BackendName = "auto",
        minimize: Objective = "cost",
        time_limit: float | None = 10,
        seed: int = 0,
        max_evaluations: int | None = None,
        n_jobs: int | None = -1,
        progress: bool = True,
    ) -> Results:
        """Find the cheapest change to each of many rows.

        Parameters
        ----------
        rows : DataFrame, 2-D array or list of rows
            The rows to explain. Columns that have names are matched by name.
        target : label, list of labels, Probability or Between, optional
            The wanted class, range of probabilities or range of predicted numbers. The default is any class other
            than the row's own.
        k : int, optional
            The most features that may change. By default there is no cap.
        backend : {"auto", "exact", "cpsat", "genetic"}, default "auto"
            "exact" proves its answers from the model's structure, and "cpsat" does so with the second prover.
            "genetic" searches the model as a black box. "auto" is exact wherever the model can be read.
        minimize : {"cost", "changes"}, default "cost"
            With "changes", the plan is the cheapest of those that change the fewest features.
        time_limit : float or None, default 10
            The seconds to spend on each row.
        seed : int, default 0
            The seed of the black-box search.
        max_evaluations : int, optional
            The most rows that a black-box search may have the model score.
        n_jobs : int or None, default -1
            The number of workers, where -1 stands for all cores.
        progress : bool, default True
            Whether a long run shows its progress.

        Returns
        -------
        Results
            One result for each row, in the order of the input.

        Examples
        --------
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> X, y = cfsolve.make_loans()
        >>> X = X[["income", "debt_payments", "savings"]]
        >>> model = DecisionTreeClassifier(max_depth=3, random_state=0).fit(X, y)
        >>> explainer, row = cfsolve.Explainer(model, X), X[model.predict(X) == "declined"].iloc[0]
        >>> explainer.explain_many(X[:4], "approved", k=2).to_frame()["n_changes"].tolist()
        [0, 0, 0, 1]
        """
        table = as_table(rows, self._layout)
        self._keep_up(len(table))
        job = self._job(target, k, backend, minimize, _effort(time_limit, seed, max_evaluations))
        workers = count_workers(n_jobs, self._model_set)
        results = job.solve_many(table, batch_layout(table, self._layout), workers, progress)
        for result in results:
            result._question.origin.restore(job.question.origin)  # It does not come back from another process.
        return Results(results, table.index)

    @_only_options
    def frontier(
        self,
        row: Any,
        target: Target = None,
        max_k: int = 5,
        *,
        backend: BackendName = "auto",
        time_limit: float | None = 10,
        seed: int = 0,
        max_evaluations: int | None = None,
    ) -> Frontier:
        """Find the cheapest plan under each cap on changes.

        Parameters
        ----------
        row : Series, dict, one-row DataFrame or 1-D array
            The row to explain. Values that have names are matched by name.
        target : label, list of labels, Probability or Between, optional
            The wanted class, range of probabilities or range of predicted numbers. The default is any class other
            than the row's own.
        max_k : int, default 5
            The largest cap.
        backend : {"auto", "exact", "cpsat", "genetic"}, default "auto"
            "exact" proves its answers from the model's structure, and "cpsat" does so with the second prover.
            "genetic" searches the model as a black box. "auto" is exact wherever the model can be read.
        time_limit : float or None, default 10
            The seconds to spend on each cap.
        seed : int, default 0
            The seed of the black-box search.
        max_evaluations : int, optional
            The most rows that a black-box search may have the model score.

        Returns
        -------
        Frontier
            The results for k = 1 to `max_k`.

        Examples
        --------
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> X, y = cfsolve.make_loans()
        >>> X = X[["income", "debt_payments", "savings"]]
        >>> model = DecisionTreeClassifier(max_depth=3, random_state=0).fit(X, y)
        >>> explainer, row = cfsolve.Explainer(model, X), X[model.predict(X) == "declined"].iloc[0]
        >>> [round(result.cost, 3) for result in explainer.frontier(row, "approved", max_k=2)]
        [0.177, 0.177]
        """
        job = self._job(target, _count("max_k", max_k), backend, "cost", _effort(time_limit, seed, max_evaluations))
        return frontier(job, one_row(row, self._layout))

    @_only_options
    def alternatives(
        self,
        row: Any,
        target: Target = None,
        k: int | None = None,
        n: int = 3,
        *,
        backend: BackendName = "auto",
        time_limit: float | None = 10,
        seed: int = 0,
        max_evaluations: int | None = None,
    ) -> Alternatives:
        """Find the cheapest plans that really differ: none changes all the features of an earlier one.

        Parameters
        ----------
        row : Series, dict, one-row DataFrame or 1-D array
            The row to explain. Values that have names are matched by name.
        target : label, list of labels, Probability or Between, optional
            The wanted class, range of probabilities or range of predicted numbers. The default is any class other
            than the row's own.
        k : int, optional
            The most features that may change. By default there is no cap.
        n : int, default 3
            The most plans to return.
        backend : {"auto", "exact", "cpsat", "genetic"}, default "auto"
            "exact" proves its answers from the model's structure, and "cpsat" does so with the second prover.
            "genetic" searches the model as a black box. "auto" is exact wherever the model can be read.
        time_limit : float or None, default 10
            The seconds to spend on the first plan, and again on all the others together.
        seed : int, default 0
            The seed of the black-box search.
        max_evaluations : int, optional
            The most rows that a black-box search may have the model score.

        Returns
        -------
        Alternatives
            Up to `n` plans, cheapest first.

        Examples
        --------
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> X, y = cfsolve.make_loans()
        >>> X = X[["income", "debt_payments", "savings"]]
        >>> model = DecisionTreeClassifier(max_depth=3, random_state=0).fit(X, y)
        >>> explainer, row = cfsolve.Explainer(model, X), X[model.predict(X) == "declined"].iloc[0]
        >>> [plan.changes for plan in explainer.alternatives(row, "approved", k=1, n=2)]
        [{'income': (2230, 3436)}, {'savings': (700, 8551)}]
        """
        job = self._job(target, k, backend, "cost", _effort(time_limit, seed, max_evaluations))
        return alternatives(job, one_row(row, self._layout), _count("n", n))

    @_only_options
    def diagnose(
        self,
        row: Any,
        target: Target = None,
        k: int | None = None,
        *,
        backend: BackendName = "auto",
        time_limit: float | None = 10,
        seed: int = 0,
        max_evaluations: int | None = None,
    ) -> Diagnosis:
        """Find out why a row has no plan.

        Parameters
        ----------
        row : Series, dict, one-row DataFrame or 1-D array
            The row to explain. Values that have names are matched by name.
        target : label, list of labels, Probability or Between, optional
            The wanted class, range of probabilities or range of predicted numbers. The default is any class other
            than the row's own.
        k : int, optional
            The most features that may change. By default there is no cap.
        backend : {"auto", "exact", "cpsat", "genetic"}, default "auto"
            "exact" proves its answers from the model's structure, and "cpsat" does so with the second prover.
            "genetic" searches the model as a black box. "auto" is exact wherever the model can be read.
        time_limit : float or None, default 10
            The seconds to spend on each stage of the diagnosis.
        seed : int, default 0
            The seed of the black-box search.
        max_evaluations : int, optional
            The most rows that a black-box search may have the model score.

        Returns
        -------
        Diagnosis
            The smallest k that works, the restrictions in the way, and the best score that can be reached.

        Examples
        --------
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> X, y = cfsolve.make_loans()
        >>> X = X[["income", "debt_payments", "savings"]]
        >>> model = DecisionTreeClassifier(max_depth=3, random_state=0).fit(X, y)
        >>> explainer, row = cfsolve.Explainer(model, X), X[model.predict(X) == "declined"].iloc[0]
        >>> print(*explainer.restrict(mutable=[]).diagnose(row, "approved").blocking)
        income is immutable
        """
        from cfsolve.explain.exact_tools import score_scale

        effort = _effort(time_limit, seed, max_evaluations)
        job = self._job(target, k, backend, "cost", effort)
        implausible = cache(lambda: self._implausible()._job(target, k, backend, "cost", effort))
        scale_of = partial(score_scale, job, len(self._model_set.deciding))
        return diagnose(job, one_row(row, self._layout), None if self.plausibility is None else implausible, scale_of)

    @_only_options
    def safe_ranges(
        self,
        result: Result,
        *,
        backend: BackendName = "auto",
        time_limit: float | None = 10,
        seed: int = 0,
        max_evaluations: int | None = None,
    ) -> SafeRanges:
        """Find ranges around a plan's new values in which every combination works.

        Parameters
        ----------
        result : Result
            A result of this explainer that has a plan.
        backend : {"auto", "exact", "cpsat", "genetic"}, default "auto"
            "exact" proves its answers from the model's structure, and "cpsat" does so with the second prover.
            "genetic" searches the model as a black box. "auto" is exact wherever the model can be read.
        time_limit : float or None, default 10
            The seconds to spend. When they run out, the ranges are safe but may not be the widest.
        seed : int, default 0
            The seed of the black-box search.
        max_evaluations : int, optional
            The most rows that a black-box search may have the model score.

        Returns
        -------
        SafeRanges
            `(low, high)` for each changed number, and a list of categories for any other changed feature.

        Examples
        --------
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> X, y = cfsolve.make_loans()
        >>> X = X[["income", "debt_payments", "savings"]]
        >>> model = DecisionTreeClassifier(max_depth=3, random_state=0).fit(X, y)
        >>> explainer, row = cfsolve.Explainer(model, X), X[model.predict(X) == "declined"].iloc[0]
        >>> explainer.safe_ranges(explainer.explain(row, "approved"))
        {'income': (3436, 8000)}
        """
        from cfsolve.explain.exact_tools import form_scanner, suited_to

        check_plan(result, self._layout)
        effort = _effort(time_limit, seed, max_evaluations)
        job = self._job(result._question.target, result._question.k, backend, "cost", effort)
        return safe_ranges(job, result, form_scanner(suited_to(job, result._rows)))

    def reasons(self, row: Any, target: Target = None, n: int = PRINCIPAL) -> pd.DataFrame:
        """Find the principal reasons why a row misses its target, whether or not it has a plan.

        Each feature in turn takes its best value, on its steps and within the data's range. Restrictions do not
        count, since a reason must be given even for what cannot be changed.

        Parameters
        ----------
        row : Series, dict, one-row DataFrame or 1-D array
            The row to explain. Values that have names are matched by name.
        target : label, list of labels, Probability or Between, optional
            The wanted class, range of probabilities or range of predicted numbers. The default is any class other
            than the row's own.
        n : int, default 4
            The most reasons to return.

        Returns
        -------
        pandas.DataFrame
            It is indexed by feature, with the largest `gain` first and without the features that gain nothing. `gain`
            is how much the wanted class's probability rises, or how much nearer the score gets to another target,
            when the feature alone goes from `value` to `best_value`. `enough` says whether that meets the target, and
            `mutable` whether the schema lets the feature change. `attrs["proved"]` is false if values were only
            sampled, as for a black box with long grids.

        Examples
        --------
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> X, y = cfsolve.make_loans()
        >>> X = X[["income", "debt_payments", "savings"]]
        >>> model = DecisionTreeClassifier(max_depth=3, random_state=0).fit(X, y)
        >>> explainer, row = cfsolve.Explainer(model, X), X[model.predict(X) == "declined"].iloc[0]
        >>> explainer.reasons(row, "approved", n=2).round(2)
                value best_value  gain  enough  mutable
        feature
        income   2230       3436  0.64    True     True
        savings   700       8551  0.44    True     True
        """
        count = _count("n", n)
        return find_reasons(self._reasons_job(target), one_row(row, self._layout), count)[0].to_frame()

    def warm_up(self, portable: bool = True) -> None:
        """Compile and import now whatever a later call would, by asking about a typical row.

        The compiled solvers are saved in the cache, where every later process finds them.

        Parameters
        ----------
        portable : bool, default True
            Whether to save them for other processors too, so that an image which is built here compiles nothing
            wherever it runs. This doubles the time of a first compilation, and needs a cache that can be written.

        Examples
        --------
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> X, y = cfsolve.make_loans()
        >>> X = X[["income", "debt_payments", "savings"]]
        >>> model = DecisionTreeClassifier(max_depth=3, random_state=0).fit(X, y)
        >>> cfsolve.Explainer(model, X).warm_up(portable=False)
        """
        from cfsolve.explain.warm_up import rehearse
        from cfsolve.support.jit_portable import save_portable_kernels

        rehearse(self)
        if portable:
            save_portable_kernels()

    def _reasons_for(self, result: Result) -> list[Reason]:
        """Answer for a result whose models are known not to have changed."""
        question, backend = result._question, self._solvers.reader()
        judge, has_own_code = self._model_set.judge(question.target), self._model_set.watch.has_own_code
        job = Job(question, judge, backend, Effort(math.inf), self._action_set, has_own_code)
        return reasons_for_letter(job, result)

    def _reasons_job(self, target: Target) -> Job:
        """Reasons need no inequalities, so they use the form even for a target that has none."""
        job = self._tool_job(target, None, {})
        return replace(job, backend=self._solvers.reader())

    def _tool_job(self, target: Target, k: int | None, search: dict[str, Any], minimize: str = "cost") -> Job:
        for keyword in search:
            if keyword not in SEARCH_DEFAULTS:
                raise CfsolveError(f"There is no option {keyword!r} here. {suggestion(keyword, SEARCH_DEFAULTS)}")
        given = SEARCH_DEFAULTS | search
        backend = given.pop("backend")
        return self._job(target, k, backend, minimize, _effort(**given))

    def _job(self, target: Target, k: int | None, backend: str, minimize: str, effort: Effort) -> Job:
        """Validate a question, and choose the backend that answers it."""
        if k is not None and (not isinstance(k, Integral) or isinstance(k, bool) or k < 0):
            raise CfsolveError(f"k is {k!r}. Give the most features that may change, 0 or more, or None for no cap.")
        for name, value, known in (("backend", backend, BACKENDS), ("minimize", minimize, OBJECTIVES)):
            if value not in known:
                raise CfsolveError(f"{name} cannot be {value!r}. {suggestion(value, known)}")
        self._keep_up(rows=1)
        judge = self._model_set.judge(target)
        solver, fallback = self._solvers.choose(backend, judge)
        columns = tuple(self._model_set.deciding[0].columns)
        cap = None if k is None else int(k)
        question = Question(
            self.schema,
            target,
            cap,
            self.cost,
            minimize,
            columns,
            fallback,
            Origin(self._model_set, self),
            vouched=self._solvers.vouched(solver),
        )
        return Job(question, judge, solver, effort, self._action_set, self._model_set.watch.has_own_code)

    def _keep_up(self, rows: int) -> None:
        """Read the models again if they have changed. A question about more rows pays for a closer look."""
        if self._model_set.watch.has_changed(rows):
            renewed = self._model_set.renewed()
            # The solvers go first, so that no thread finds the new models beside the old solvers.
            self._solvers = self._read(renewed)
            self._model_set = renewed

    def _implausible(self) -> Self:
        """Return this explainer without its plausibility model."""
        other = copy.copy(self)
        other._model_set = self._model_set.without_plausibility()
        other._solvers = self._read(other._model_set)
        return other

    def _read(self, model_set: ModelSet) -> "Solvers":
        from cfsolve.solvers.choose import Solvers

        return Solvers(model_set, self._action_set.costs, self.columnwise)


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
