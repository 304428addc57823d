"""Runs an audit in batches, solving each distinct row once, into a record that a later run can take up."""

import time
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain
from os import PathLike
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from joblib import effective_n_jobs

from cfsolve.analysis.audit.codes import row_codes
from cfsolve.analysis.audit.direct import only_sensitive
from cfsolve.analysis.audit.flips import count_flips
from cfsolve.analysis.audit.freezing import sensitive_in
from cfsolve.analysis.audit.groups import group_rows
from cfsolve.analysis.audit.result import Audit
from cfsolve.analysis.solving import solve_rows
from cfsolve.errors import CfsolveError
from cfsolve.explain.explainer import Explainer
from cfsolve.explain.internals import job_of, model_set_of, rebuilt
from cfsolve.problem.rows import as_table, many_rows
from cfsolve.problem.target import Target
from cfsolve.results.base import Question
from cfsolve.results.records.data_hash import data_hash, labels_hash
from cfsolve.results.records.journal import Journal
from cfsolve.results.records.model_hash import hash_of
from cfsolve.results.records.record import DIRECT, MAIN, Controls, Grouping, Header, Record, versions
from cfsolve.schema import Schema
from cfsolve.solvers.backend import Watch
from cfsolve.solvers.threads import progress_bar
from cfsolve.support.arrays import Indices

_LEAST_BATCH, _LARGEST_BATCH = 16, 8192  # A batch has between these numbers of rows for each worker.
_SECONDS_A_BATCH = 5.0  # A kill may lose about this. Shorter batches leave workers waiting for the last row.


class _Pass(NamedTuple):
    """One question that is put about the rows, with what answers it."""

    explainer: Explainer
    question: Question
    options: dict[str, Any]


def audit(
    explainer: Explainer,
    rows: Any,
    sensitive_features: Any,
    target: Target = None,
    k: int | None = None,
    *,
    control_features: Any = None,
    reference: Any = None,
    other_costs: str | Iterable[str] = (),
    record: str | PathLike[str] | None = None,
    backend: Literal["auto", "exact", "cpsat", "genetic"] = "auto",
    minimize: Literal["cost", "changes"] = "cost",
    time_limit: float | None = 10,
    seed: int = 0,
    max_evaluations: int | None = None,
    n_jobs: int | None = -1,
    progress: bool = True,
) -> Audit:
    """Measure who is denied, who has a way to acceptance and what it costs, and compare groups.

    Parameters
    ----------
    explainer : Explainer
        The model, what may change, and the cost.
    rows : DataFrame or array
        The population, with the accepted as well as the denied.
    sensitive_features : name, Series, array or several of them
        A column of `rows`, or each row's group. A Series is matched by its index, and an array by position. Several
        make their intersections. Every feature that holds them, under any name or coding, is frozen.
    target : class, Probability or Between, optional
        The wanted outcome. Without one, every row seeks any other class than its own.
    k : int, optional
        The most features that a plan may change. By default there is no cap.
    control_features : name, Series, array or several of them, optional
        What makes applicants alike, for `Audit.adjusted_gaps`. Cut numbers into bands first. Nothing is frozen.
    reference : label, optional
        The group that gaps are measured from. By default it is the largest.
    other_costs : str or list of str, optional
        Further ways of counting cost, under each of which the denied are solved again.
    record : path, optional
        A file that takes the rows as they are finished. After a kill, the same call goes on from it.
    backend : {"auto", "exact", "cpsat", "genetic"}, default "auto"
        How rows are solved, as in `Explainer.explain`.
    minimize : {"cost", "changes"}, default "cost"
        Whether the best plan is the cheapest, or the cheapest of those with the fewest changes.
    time_limit : float or None, default 10
        The seconds to spend on one row. A row that is cut off widens the figures' bounds.
    seed : int, default 0
        The seed of the genetic search.
    max_evaluations : int, optional
        The most rows that a black box scores for one answer.
    n_jobs : int or None, default -1
        The number of workers, as in joblib.
    progress : bool, default True
        Whether a long audit shows a progress bar.

    Returns
    -------
    Audit
        The findings, the tables behind them and the report.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> X, y = cfsolve.make_loans()
    >>> sex, X = X["sex"], X[["income", "debt_payments", "loan"]]
    >>> model = DecisionTreeClassifier(max_depth=4, random_state=0).fit(X, y)
    >>> schema = cfsolve.Schema.infer(X, immutable=["income"], max_change={"debt_payments": 200})
    >>> explainer = cfsolve.Explainer(model, schema)
    >>> audit = cfsolve.audit(explainer, X, sex, target="approved", k=1)
    >>> audit.by_group[["n", "n_denied", "n_no_recourse"]]
               n  n_denied  n_no_recourse
    sex
    female  1435       588            348
    male    1565       479            260
    """
    if not isinstance(explainer, Explainer):
        raise CfsolveError(f"audit takes an Explainer, not a {type(explainer).__name__}. Use Explainer(model, data).")
    model_set, schema = model_set_of(explainer), explainer.schema
    given = as_table(rows, model_set.layout)
    if not len(given):
        raise CfsolveError("There are no rows to audit. Give at least one.")
    # With no rows, this only refuses absent or repeated columns and a bad n_jobs.
    many_rows(given.iloc[:0], model_set.layout)
    explainer.explain_many(given.iloc[:0], target, n_jobs=n_jobs, progress=False)
    table = given[list(model_set.layout.position)].copy()
    grouping, groups = group_rows(given, schema, sensitive_features, reference)
    controls, strata = _stratified(given, schema, control_features)
    held = sensitive_in(table, schema, grouping, groups)
    grouping = replace(grouping, frozen=tuple(dict.fromkeys(chain.from_iterable(held))))
    effort = {"backend": backend, "time_limit": time_limit, "seed": seed, "max_evaluations": max_evaluations}
    passes = _passes(explainer, grouping, target, k, _cost_names(other_costs), minimize, effort)
    header = Header(
        questions={name: each.question for name, each in passes.items()},
        model_hash=hash_of(model_set),
        data_hash=data_hash(table, schema),
        labels_hash=labels_hash(table.index, groups),
        count=len(table),
        index_names=tuple(table.index.names),
        classes=model_set.named_classes,
        versions=versions(),
        options=effort | {"plausibility": explainer.plausibility is not None},
        grouping=grouping,
        controls=controls,
    )
    content = Record.unanswered(header, table, groups)
    content.strata = strata
    journal = None if record is None else Journal(content, record)
    _solve_all(content, passes, journal, n_jobs, progress)
    if content.flips is None:
        content.flips = count_flips(content, model_set.without_plausibility().judge(target), held)
    result = Audit(content)
    if content.proofs is None:
        from cfsolve.analysis.audit.proofs import prove  # It loads the solvers.

        content.proofs = prove(explainer, content, result._tables.unproved_profiles)
    if journal:
        journal.finish()
    if not content.result_arrays[MAIN].asked.any():
        raise CfsolveError(f"No row could be audited. For the first, {content.errors[0]}")
    return result


def _stratified(table: pd.DataFrame, schema: Schema, given: Any) -> tuple[Controls | None, Indices | None]:
    """Return the strata of the control features, and each row's position among them."""
    if given is None:
        return None, None
    grouping, strata = group_rows(table, schema, given, role="control")
    return Controls(grouping.names, grouping.labels, labels_hash(table.index, strata)), strata


def _cost_names(given: Any) -> list[Any]:
    if given is None:
        return []
    return list(given) if pd.api.types.is_list_like(given) else [given]


def _passes(
    explainer: Explainer,
    grouping: Grouping,
    target: Target,
    k: int | None,
    costs: list[Any],
    minimize: str,
    effort: dict[str, Any],
) -> dict[str, _Pass]:
    """Return the questions to put about each row, by the names that the record gives them."""
    frozen = explainer.restrict(immutable=grouping.frozen)
    question = job_of(frozen, target, k, minimize, **effort).question
    passes = {MAIN: _Pass(frozen, question, effort)}
    for cost in costs:
        if cost != explainer.cost:
            passes[f"{cost} cost"] = _Pass(rebuilt(frozen, frozen.schema, cost), replace(question, cost=cost), effort)
    if grouping.frozen:
        # The count is to be exact, so it is not held to the limits of the search for recourse.
        direct = rebuilt(explainer, only_sensitive(explainer.schema, grouping.frozen), "range", plausibility=False)
        passes[DIRECT] = _Pass(direct, job_of(direct, target, None).question, {})
    return passes


def _solve_all(
    record: Record, passes: dict[str, _Pass], journal: Journal | None, n_jobs: int | None, progress: bool
) -> None:
    first, count = _first_copies(record.table), len(record.table)
    watch, size, workers = Watch(rows_done=journal.done if journal else 0), _LEAST_BATCH, effective_n_jobs(n_jobs)
    with progress_bar(watch, count, progress):
        while watch.rows_done < count:
            batch, began = np.arange(watch.rows_done, min(watch.rows_done + size * workers, count)), time.perf_counter()
            _solve_batch(record, passes, batch[first[batch] == batch], n_jobs)
            _copy_answers(record, batch, first[batch])
            watch.rows_done += len(batch)
            if journal:
                journal.extend(watch.rows_done)
            growth = min(_SECONDS_A_BATCH / max(time.perf_counter() - began, 1e-3), 8)
            size = int(np.clip(size * growth, _LEAST_BATCH, _LARGEST_BATCH))


def _first_copies(table: pd.DataFrame) -> Indices:
    """Return for each row the position of the first that is identical to it."""
    keys = row_codes(column for _, column in table.items())
    return np.unique(keys, return_index=True)[1][keys]


def _solve_batch(record: Record, passes: dict[str, _Pass], positions: Indices, n_jobs: int | None) -> None:
    for name, (explainer, question, options) in passes.items():
        result_arrays, errors = solve_rows(
            explainer, question, record.table.iloc[positions], options | {"n_jobs": n_jobs}
        )
        record.result_arrays[name].put(positions, result_arrays)
        for i, message in errors.items():
            record.errors.setdefault(int(positions[i]), message if name == MAIN else f"{message} ({name})")
        positions = positions[result_arrays.denied]  # Only the denied are asked any more.


def _copy_answers(record: Record, positions: Indices, sources: Indices) -> None:
    copies = positions != sources
    positions, sources = positions[copies], sources[copies]
    for result_arrays in record.result_arrays.values():
        result_arrays.put(positions, result_arrays.take(sources))
    pairs = zip(positions.tolist(), sources.tolist(), strict=True)
    record.errors.update({position: record.errors[source] for position, source in pairs if source in record.errors})
