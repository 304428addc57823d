"""A score for classifiers whose probabilities are absent or not linear: a class's margin over its strongest rival."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from cfsolve.explain.diagnosis.closest import Scale
from cfsolve.explain.job import Job
from cfsolve.models.judge import Judge, MarginTarget


def margin_scale(job: Job, methods: Sequence[str], own_class: Hashable) -> Scale:
    """Measure closeness by the margin, which `methods` gives for each model that decides."""
    target, predictors, models = job.question.target, job.judge.predictors, len(methods)
    label = own_class if target is None else target

    def job_for(low: float, high: float) -> Job:
        eased = MarginTarget(label, target is None, low, tuple(methods))
        return replace(job, judge=Judge(predictors[:models], eased, *predictors[models:]))

    return Scale((0.0, np.inf), job_for, models, is_shown=False)
