"""What comparisons, audits and records need from an explainer. No other module reaches past its public methods."""

from typing import Any

import numpy as np

from cfsolve.explainer import SEARCH_DEFAULTS, Explainer
from cfsolve.job import Job
from cfsolve.judge import Judge
from cfsolve.layout import Layout
from cfsolve.models.predictor import Predictor
from cfsolve.schema import Schema
from cfsolve.target import Target

DEFAULT_OPTIONS: dict[str, Any] = SEARCH_DEFAULTS | {"minimize": "cost"}


def layout_of(explainer: Explainer) -> Layout:
    return explainer._layout


def predictors_of(explainer: Explainer, plausibility: bool = True) -> list[Predictor]:
    return explainer._predictors + (explainer._detectors if plausibility else [])


def judge_of(explainer: Explainer, target: Target, plausibility: bool = True) -> Judge:
    return Judge(explainer._predictors, target, *(explainer._detectors if plausibility else ()))


def classes_of(explainer: Explainer) -> tuple[Any, ...] | None:
    """The explainer's `classes=`, where they say something that its models do not."""
    for predictor in explainer._predictors:
        own = np.asarray(getattr(predictor.model, "classes_", []), dtype=object).tolist()
        if predictor.classes is not None and predictor.classes != own:
            return tuple(predictor.classes)
    return None


def job_of(explainer: Explainer, target: Target, k: int | None, minimize: str = "cost", **search: Any) -> Job:
    """Refuses what `explain_many` would refuse."""
    return explainer._tool_job(target, k, search, minimize)


def rebuilt(explainer: Explainer, schema: Schema, cost: str, plausibility: bool = True) -> Explainer:
    """The same models under another schema or cost."""
    detector = explainer.plausibility if plausibility else None
    return Explainer(explainer.model, schema, cost, classes=classes_of(explainer), plausibility=detector)
