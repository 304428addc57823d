"""A score for classifiers whose probabilities are absent or not linear: a class's lead over its strongest rival."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from cfsolve.explain.diagnosis.closest import Scale
from cfsolve.explain.job import Job
from cfsolve.models.judge import Judge, Readings
from cfsolve.problem.layout import Layout, Points


def margin_scale(job: Job, methods: Sequence[str], own_class: object) -> Scale:
    """Measure closeness by the margin, which `methods` gives for each model that decides."""

    def job_for(low: float, high: float) -> Job:
        return replace(job, judge=_LeadJudge(job.judge, methods, own_class, low))

    return Scale((0.0, np.inf), job_for, len(methods), is_shown=False)


class _LeadJudge(Judge):
    """With no target, the lead is that of the strongest rival over the row's own class."""

    def __init__(self, plain: Judge, methods: Sequence[str], own_class: object, least: float) -> None:
        super().__init__(plain.predictors[: len(methods)], plain.target, *plain.predictors[len(methods) :])
        self._methods, self._least = methods, least
        self._label, self._sign = (own_class, -1) if plain.target is None else (plain.target, 1)
        self._aims[: len(methods)] = [aim._replace(ends=(least, np.inf)) for aim in self._aims[: len(methods)]]

    def read(self, layout: Layout, points: Points) -> Readings:
        readings = super().read(layout, points)
        for m, (predictor, method) in enumerate(zip(self.predictors, self._methods, strict=False)):
            outputs = predictor.call(method, layout, points).astype(np.float64)
            if method == "predict_proba":
                outputs = np.log(np.maximum(outputs, np.finfo(np.float64).tiny))
            if outputs.ndim == 1:
                outputs = np.column_stack([np.zeros(len(outputs)), outputs])
            label = (predictor.classes or []).index(self._label)
            readings["score"][:, m] = self._sign * (outputs[:, label] - np.delete(outputs, label, axis=1).max(axis=1))
        return readings

    def meets(self, readings: Readings, avoided: NDArray[np.intp] | int) -> NDArray[np.bool_]:
        met = (readings["score"][:, : len(self._methods)] >= self._least).all(axis=1)
        for m, aim in list(enumerate(self.aims(0)))[len(self._methods) : readings.shape[1]]:
            met &= readings["prediction"][:, m] == aim.label
        return met

    def add_scores(self, readings: Readings, outputs: NDArray[np.floating], avoided: NDArray[np.intp]) -> None:
        """The lead stays in place of the usual score."""
