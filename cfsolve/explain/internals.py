"""Gives comparisons, audits and verification what they need from behind an explainer's public methods."""

from typing import Any

from cfsolve.explain.explainer import Explainer
from cfsolve.explain.job import Job
from cfsolve.models.model_set import ModelSet
from cfsolve.problem.target import Target
from cfsolve.schema import Schema


def model_set_of(explainer: Explainer) -> ModelSet:
    """Return the explainer's models, as they are now."""
    explainer._keep_up(rows=1)
    return explainer._model_set


def job_of(explainer: Explainer, target: Target, k: int | None, minimize: str = "cost", **search: Any) -> Job:
    """Return the job for a question, and refuse whatever `explain_many` would refuse."""
    return explainer._tool_job(target, k, search, minimize)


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
