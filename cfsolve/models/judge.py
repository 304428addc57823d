"""Asks the user's own models whether points meet the target. Their word is final."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cfsolve.errors import CfsolveError, listing, suggestion
from cfsolve.models.functions import aim_functions
from cfsolve.models.predictor import ModelCallError, Predictor
from cfsolve.problem.layout import Layout, Points
from cfsolve.problem.target import Between, Probability, Target, as_compared

# What one model says of one point: a class's position or a number, and the score that is shown beside it.
READING = np.dtype([("prediction", np.float64), ("score", np.float64)])
Readings = NDArray[np.void]  # by point and model
OUTLIER, INLIER = -1, 1  # what an isolation forest predicts


class Aim(NamedTuple):
    """What one model must say. A label is a position among its `classes`; without one, the ends limit a number."""

    label: int | None
    classes: int = 0
    avoid: bool = False
    is_probability: bool = False
    ends: tuple[float, float] = (-np.inf, np.inf)


class Judge:
    """The target, for every model. With no target, each row's `avoided` class is the first model's prediction."""

    def __init__(self, predictors: Sequence[Predictor], target: Target, plausibility: Predictor | None = None) -> None:
        predictors = aim_functions(predictors, target)
        self.predictors = predictors + aim_functions([] if plausibility is None else [plausibility], INLIER)
        self._deciding = len(predictors)
        self.target = target
        self._aims = [_aim(predictor, target) for predictor in predictors]
        if plausibility is not None:
            self._aims.append(_aim(self.predictors[-1], INLIER))
        self.passes = 1 + any(aim.is_probability for aim in self._aims)  # of a model over a point, in `read`
        if target is None and any(predictor.classes != predictors[0].classes for predictor in predictors):
            raise CfsolveError("The models have different classes, so 'any other class' is unclear. Name a target.")

    def aims(self, avoided: int) -> tuple[Aim, ...]:
        return tuple(aim._replace(label=avoided) if aim.avoid else aim for aim in self._aims)

    def read(self, layout: Layout, points: Points) -> Readings:
        """The models' predictions, and those scores that the target depends on."""
        readings = self._blank(len(points))
        for m, (predictor, aim) in enumerate(zip(self.predictors, self._aims, strict=True)):
            readings["prediction"][:, m] = predictions = predictor.predict(layout, points)
            if aim.is_probability:
                probabilities = predictor.call("predict_proba", layout, points)[:, aim.label]
                readings["score"][:, m] = as_compared(probabilities, aim.ends)
            elif aim.label is None:
                readings["score"][:, m] = as_compared(predictions, aim.ends)
        return readings

    def try_to_read(self, layout: Layout, points: Points) -> Readings:
        """As `read`, with NaN for the points on which a model raises."""
        try:
            return self.read(layout, points) if len(points) else self._blank(0)
        except ModelCallError:
            if len(points) == 1:
                return self._blank(1)
            return np.concatenate([self.try_to_read(layout, half) for half in np.array_split(points, 2)])

    def read_with_scores(self, layout: Layout, points: Points, own: Readings) -> Readings:
        """As `read`, with the score to show. `own` is what was read of the points' rows."""
        readings, outputs = self.read(layout, points), self.predictors[0].outputs(layout, points)
        if outputs is not None:
            self.add_scores(readings, outputs, self.avoided(own))
        return readings

    @property
    def passes_with_scores(self) -> int:
        """As `passes`, for `read_with_scores`."""
        return self.passes + self.predictors[0].has_outputs

    def _blank(self, count: int) -> Readings:
        return np.full((count, len(self._aims)), np.nan, dtype=READING)

    def avoided(self, own: Readings) -> NDArray[np.intp]:
        return own["prediction"][:, 0].astype(np.intp) if self.target is None else np.zeros(len(own), np.intp)

    def meets(self, readings: Readings, avoided: NDArray[np.intp] | int) -> NDArray[np.bool_]:
        met = np.ones(len(readings), dtype=np.bool_)
        for m, aim in enumerate(self._aims[: readings.shape[1]]):
            prediction, score = readings["prediction"][:, m], readings["score"][:, m]
            if aim.avoid:
                met &= (prediction != avoided) & ~np.isnan(prediction)
            elif aim.label is None or aim.is_probability:
                met &= (aim.ends[0] <= score) & (score <= aim.ends[1])
            else:
                met &= prediction == aim.label
        return met

    def already_meets(self, own: Readings) -> NDArray[np.bool_]:
        """Only a changed row has to be plausible."""
        return self.meets(own[:, : self._deciding], self.avoided(own))

    def add_scores(self, readings: Readings, outputs: NDArray[np.floating], avoided: NDArray[np.intp]) -> None:
        """Show the first model's probability or decision value for the wanted class, or for the avoided one."""
        aim = self._aims[0]
        if aim.label is not None and not aim.is_probability:
            labels = avoided if aim.avoid else aim.label
            shown = outputs * (2 * labels - 1) if outputs.ndim == 1 else outputs[np.arange(len(outputs)), labels]
            readings["score"][:, 0] = shown


def _aim(predictor: Predictor, target: Target) -> Aim:
    classes = predictor.classes
    if isinstance(target, Between):
        if classes is not None:
            raise CfsolveError(
                f"Between is for models that predict a number, but this one predicts the classes {listing(classes)}. "
                "Give a class as the target, or a Probability."
            )
        return Aim(None, ends=target.ends)
    if classes is None:
        raise CfsolveError(
            f"The model predicts a number, so the target cannot be {target!r}. Use target=cfsolve.Between(low, high)."
        )
    if target is None:
        return Aim(0, len(classes), avoid=True)
    if not isinstance(target, Probability):
        return Aim(_position(target, classes), len(classes))
    if not predictor.has_probabilities:
        raise CfsolveError(
            f"This {type(predictor.model).__name__} gives no probabilities. Give the class itself as the target."
        )
    return Aim(_position(target.label, classes), len(classes), is_probability=True, ends=target.ends)


def _position(label: object, classes: list[Hashable]) -> int:
    if not isinstance(label, Hashable) or label not in set(classes):
        raise CfsolveError(
            f"The target {label!r} is not one of the model's classes ({listing(classes)}). {suggestion(label, classes)}"
        )
    return classes.index(label)
