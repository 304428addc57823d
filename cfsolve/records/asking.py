"""What records and audits need from an explainer beyond its public methods."""

from typing import Any

import numpy as np

from cfsolve.explainer import Explainer, _effort
from cfsolve.judge import Judge
from cfsolve.records.model_hash import model_hash
from cfsolve.result import Question
from cfsolve.schema import Schema
from cfsolve.target import Target

DEFAULT_OPTIONS: dict[str, Any] = {
    "backend": "auto",
    "minimize": "cost",
    "time_limit": 10,
    "seed": 0,
    "max_evaluations": None,
}


def judge_of(explainer: Explainer, target: Target, plausibility: bool = True) -> Judge:
    return Judge(explainer._predictors, target, *(explainer._detectors if plausibility else ()))


def classes_of(explainer: Explainer) -> tuple[Any, ...] | None:
    """The explainer's `classes=`, where they say something that its models do not."""
    for predictor in explainer._predictors:
        own = np.asarray(getattr(predictor.model, "classes_", []), dtype=object).tolist()
        if predictor.classes is not None and predictor.classes != own:
            return tuple(predictor.classes)
    return None


def hash_of(explainer: Explainer) -> str:
    """Of its models and its plausibility model."""
    models = list(explainer.model) if isinstance(explainer.model, list | tuple) else [explainer.model]
    return model_hash([models, explainer.plausibility], explainer._predictors + explainer._detectors, explainer._layout)


def question_of(explainer: Explainer, target: Target, k: int | None, **options: Any) -> Question:
    """Refuses what `explain_many` would refuse."""
    given = DEFAULT_OPTIONS | options
    effort = _effort(given["time_limit"], given["seed"], given["max_evaluations"])
    return explainer._job(target, k, given["backend"], given["minimize"], effort).question


def rebuilt(explainer: Explainer, schema: Schema, cost: str, plausibility: bool = True) -> Explainer:
    """The same models under another schema or cost."""
    detector = explainer.plausibility if plausibility else None
    return Explainer(explainer.model, schema, cost, classes=classes_of(explainer), plausibility=detector)
