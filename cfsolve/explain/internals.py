"""Gives comparisons, audits and verification what they need from behind an explainer's public methods."""

from typing import Any

import pandas as pd

from cfsolve.explain.explainer import Explainer, _count
from cfsolve.explain.job import Job
from cfsolve.explain.reasons.run import find_reasons
from cfsolve.models.model_set import ModelSet
from cfsolve.problem.rows import batch_layout, many_rows
from cfsolve.problem.target import Target
from cfsolve.results.reasons import RowReasons
from cfsolve.schema import Schema
from cfsolve.solvers.backend import Watch
from cfsolve.solvers.threads import count_workers, map_chunks


def model_set_of(explainer: Explainer) -> ModelSet:
    """Return the explainer's models, as they are now."""
    explainer._keep_up(rows=1)
    return explainer._model_set


def job_of(explainer: Explainer, target: Target, k: int | None, minimize: str = "cost", **search: Any) -> Job:
    """Return the job for a question, and refuse whatever `explain_many` would refuse."""
    return explainer._tool_job(target, k, search, minimize)


def reasons_of(explainer: Explainer, table: pd.DataFrame, target: Target, n: int, n_jobs: int) -> list[RowReasons]:
    """Return the reasons of every row, with one call of the model for each chunk of them."""
    job, count = explainer._reasons_job(target), _count("n", n)
    layout, workers = batch_layout(table, explainer._layout), count_workers(n_jobs, explainer._model_set)
    return map_chunks(lambda some: find_reasons(job, many_rows(some, layout), count), table, workers, Watch(), True)


def rebuilt(explainer: Explainer, schema: Schema, cost: Any, plausibility: bool = True) -> Explainer:
    """Return an explainer of the same models under another schema or cost."""
    detector = explainer.plausibility if plausibility else None
    return Explainer(
        explainer.model,
        schema,
        cost,
        classes=explainer._model_set.named_classes,
        plausibility=detector,
        columnwise=explainer.columnwise,
    )
