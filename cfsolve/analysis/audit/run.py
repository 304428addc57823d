"""Runs an audit: in batches, each distinct row once, and into a record that a later run can take up."""

import time
from collections.abc import Iterable
from dataclasses import replace
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from numpy.typing import NDArray

from cfsolve.analysis.audit.direct import only_sensitive
from cfsolve.analysis.audit.groups import group_rows
from cfsolve.analysis.audit.result import Audit
from cfsolve.analysis.solving import solve_rows
from cfsolve.errors import CfsolveError, suggestion
from cfsolve.explain.explainer import Explainer
from cfsolve.explain.internals import DEFAULT_OPTIONS, job_of, model_set_of, rebuilt
from cfsolve.problem.rows import as_table, many_rows
from cfsolve.problem.target import Target
from cfsolve.results.base import Question
from cfsolve.results.records.data_hash import data_hash, labels_hash, value_codes
from cfsolve.results.records.journal import Journal
from cfsolve.results.records.model_hash import hash_of
from cfsolve.results.records.record import DIRECT, MAIN, Grouping, Header, Record, versions
from cfsolve.solvers.backend import Watch
from cfsolve.solvers.threads import progress_bar

_LEAST_BATCH, _LARGEST_BATCH = 16, 8192  # rows for each worker
_SECONDS_A_BATCH = 5.0  # about what a kill may lose; shorter batches leave workers waiting for the last row


class _Pass(NamedTuple):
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
    reference: Any = None,
    other_costs: str | Iterable[str] = (),
    record: str | PathLike[str] | None = None,
    n_jobs: int | None = -1,
    progress: bool = True,
    **options: Any,
) -> Audit:
    """Who is denied, who has recourse and at what cost, by group.

    `sensitive_features` are column names or values by row, one or several. Those that the model takes are frozen.
    `other_costs` repeats the audit under those costs. `record` is a file that takes the rows as they are finished;
    the same call goes on from it after a kill. Other keywords go to `explain_many`.
    """
    if not isinstance(explainer, Explainer):
        raise CfsolveError(f"audit takes an Explainer, not a {type(explainer).__name__}. Use Explainer(model, data).")
    model_set = model_set_of(explainer)
    layout = model_set.layout
    given = as_table(rows, layout)
    if not len(given):
        raise CfsolveError("There are no rows to audit. Give at least one.")
    many_rows(given.iloc[:0], layout)  # refuses absent and repeated columns
    explainer.explain_many(given.iloc[:0], target, n_jobs=n_jobs, progress=False)  # and a bad n_jobs
    grouping, groups = group_rows(given, explainer.schema, sensitive_features, reference)
    table = given[list(layout.dtypes)].copy()
    passes = _passes(explainer, grouping, target, k, other_costs, _complete(options))
    header = Header(
        questions={name: each.question for name, each in passes.items()},
        model_hash=hash_of(model_set),
        data_hash=data_hash(table, explainer.schema),
        labels_hash=labels_hash(table.index, groups),
        count=len(table),
        index_names=tuple(table.index.names),
        classes=model_set.named_classes,
        versions=versions(),
        options=passes[MAIN].options | {"plausibility": explainer.plausibility is not None},
        grouping=grouping,
    )
    content = Record.unanswered(header, table, groups)
    _solve_all(content, passes, None if record is None else Journal(content, record), n_jobs, progress)
    if not content.result_arrays[MAIN].asked.any():
        raise CfsolveError(f"No row could be audited. For the first, {content.errors[0]}")
    return Audit(content)


def _complete(options: dict[str, Any]) -> dict[str, Any]:
    for name in options:
        if name not in DEFAULT_OPTIONS:
            known = [*DEFAULT_OPTIONS, "reference", "other_costs", "record", "n_jobs", "progress"]
            raise CfsolveError(f"audit has no keyword {name!r}. {suggestion(name, known)}")
    return DEFAULT_OPTIONS | options


def _passes(
    explainer: Explainer, grouping: Grouping, target: Target, k: int | None, costs: Any, options: dict[str, Any]
) -> dict[str, _Pass]:
    frozen = explainer.restrict(immutable=grouping.frozen)
    question = job_of(frozen, target, k, **options).question
    effort = {name: value for name, value in options.items() if name != "minimize"}
    passes = {MAIN: _Pass(frozen, question, effort)}
    for cost in [costs] if isinstance(costs, str) else costs or ():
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
    if journal:
        journal.finish()


def _first_copies(table: pd.DataFrame) -> NDArray[np.intp]:
    """For each row, the position of the first that is identical to it."""
    keys = np.zeros(len(table), dtype=np.int64)
    for _, column in table.items():
        keys = pd.factorize(keys * len(table) + value_codes(column))[0]
    return np.unique(keys, return_index=True)[1][keys]


def _solve_batch(record: Record, passes: dict[str, _Pass], positions: NDArray[np.intp], n_jobs: int | None) -> None:
    for name, (explainer, question, options) in passes.items():
        result_arrays, errors = solve_rows(
            explainer, question, record.table.iloc[positions], options | {"n_jobs": n_jobs}
        )
        record.result_arrays[name].put(positions, result_arrays)
        for i, message in errors.items():
            record.errors.setdefault(int(positions[i]), message if name == MAIN else f"{message} ({name})")
        positions = positions[result_arrays.denied]  # only the denied are asked any more


def _copy_answers(record: Record, positions: NDArray[np.intp], sources: NDArray[np.intp]) -> None:
    copies = positions != sources
    positions, sources = positions[copies], sources[copies]
    for result_arrays in record.result_arrays.values():
        result_arrays.put(positions, result_arrays.take(sources))
    pairs = zip(positions.tolist(), sources.tolist(), strict=True)
    record.errors.update({position: record.errors[source] for position, source in pairs if source in record.errors})
