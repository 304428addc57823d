"""Asks the user's own models whether points meet the target. Their word is final."""

import math
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cfsolve.errors import CfsolveError, listing, suggestion
from cfsolve.models.functions import aim_functions
from cfsolve.models.inputs import typical_points
from cfsolve.models.predictor import ModelCallError, Predictor
from cfsolve.models.turns import quietly
from cfsolve.problem.layout import Layout, Points
from cfsolve.problem.rows import Rows
from cfsolve.problem.target import Between, Probability, Target, as_compared, as_target, labels_of
from cfsolve.support.arrays import Flags, Floats, Indices, Values
from cfsolve.support.halving import by_halves

# A reading is what one model says of one point: a class's position or a number, and the score shown beside it.
READING = np.dtype([("prediction", np.float64), ("score", np.float64)])
Readings = NDArray[np.void]  # It has a row for each point and a column for each model.
OUTLIER, INLIER = -1, 1  # An isolation forest predicts these.
_ULPS = 16  # A batch may move an output by this many units in the last place.
_FEW_TIES = 4
_OTHER_ROWS = 8


class MarginTarget(NamedTuple):
    """A class, or the best of several, leads its strongest rival by `at_least`, or with `avoid` it trails by that much.

    `methods` names the output of each model that is compared. Probabilities are compared by their logarithms.
    """

    label: Target
    avoid: bool
    at_least: float
    methods: tuple[str, ...]


class Aim(NamedTuple):
    """What one model must say. A label is a position among its `classes`. With none, the ends limit a number."""

    labels: tuple[int, ...]  # These are in rising order. Any of them will do, and their probabilities add up.
    classes: int = 0
    avoid: bool = False
    is_probability: bool = False
    ends: tuple[float, float] = (-np.inf, np.inf)
    margin_of: str = ""  # If the ends limit the labels' margin, this is the model's method that gives it.

    @property
    def limits_a_number(self) -> bool:
        """Whether the ends decide, and not the predicted class."""
        return not self.labels or self.is_probability or bool(self.margin_of)

    @property
    def others(self) -> tuple[int, ...]:
        """These are the classes that are not among the labels."""
        return tuple(label for label in range(self.classes) if label not in self.labels)

    def is_met_by(self, values: Values, avoided: Indices | int | None = None) -> Flags:
        """Whether each value meets the aim. The values are those that `values_from` gives."""
        if self.limits_a_number:
            return (self.ends[0] <= values) & (values <= self.ends[1])
        if self.avoid:
            return (values != avoided) & ~np.isnan(values)
        return values == self.labels[0] if len(self.labels) == 1 else np.isin(values, self.labels)

    def values_from(self, predictor: Predictor, layout: Layout, points: Points) -> Floats:
        """What the aim is about, for each point: the probability, the margin, the number or the position of the class.

        The last digits of a network's output depend on the batch. Where they decide, the point is asked about alone,
        as the user will ask about the answer.
        """
        if self.is_probability:
            values = predictor.call("predict_proba", layout, points)[:, self.labels].sum(axis=1)
        elif self.margin_of:
            values = self._margins(predictor.call(self.margin_of, layout, points).astype(np.float64))
        else:
            values = predictor.predict(layout, points)
        if not self.limits_a_number:
            return values.astype(np.float64, copy=False)
        compared = as_compared(values, self.ends)
        if len(points) > 1:
            for tied in self._near_ties(values):
                for position in tied:
                    alone = self.values_from(predictor, layout, points[[position]])[0]
                    if alone == compared[position] and len(tied) > _FEW_TIES:
                        break  # So many equal values are a plateau, which no batch changes.
                    compared[position] = alone
        return compared

    def _margins(self, outputs: Floats) -> Floats:
        if self.margin_of == "predict_proba":
            outputs = np.log(np.maximum(outputs, np.finfo(np.float64).tiny))
        if outputs.ndim == 1:
            outputs = np.column_stack([np.zeros(len(outputs)), outputs])
        margins = outputs[:, self.labels].max(axis=1) - outputs[:, self.others].max(axis=1)
        return -margins if self.avoid else margins

    def _near_ties(self, values: Values) -> Iterator[Indices]:
        """The positions of each value that rounding could put on the other side of an end.

        A round value on the end itself, or a probability that has run into 0 or 1, is no accident of rounding.
        """
        for end in self.ends:
            if math.isfinite(end) and not (self.is_probability and end in (0, 1)):
                near = np.abs(values - end) <= _ULPS * np.finfo(values.dtype).eps * max(abs(end), 1)
                for value in set(values[near]):
                    if value != end or round(end, 4) != end:
                        yield np.flatnonzero(values == value)


class Judge:
    """The target, for every model. With no target, each row's `avoided` class is the first model's prediction."""

    def __init__(
        self, predictors: Sequence[Predictor], target: Target | MarginTarget, plausibility: Predictor | None = None
    ) -> None:
        target = target if isinstance(target, MarginTarget) else as_target(target)
        predictors = aim_functions(predictors, target.label if isinstance(target, MarginTarget) else target)
        self.predictors = predictors + aim_functions([] if plausibility is None else [plausibility], INLIER)
        self.deciding = predictors
        self.target: Any = target
        self._aims = [_aim(predictor, target, m) for m, predictor in enumerate(predictors)]
        if plausibility is not None:
            self._aims.append(_aim(self.predictors[-1], INLIER))
        # `read` has a model score each point this many times.
        self.passes = 1 + any(aim.is_probability or aim.margin_of for aim in self._aims)
        if target is None and any(predictor.classes != predictors[0].classes for predictor in predictors):
            raise CfsolveError("The models have different classes, so 'any other class' is unclear. Name a target.")

    def aims(self, avoided: int) -> tuple[Aim, ...]:
        """Each model's aim, for a row whose own class is `avoided`."""
        return tuple(
            aim._replace(labels=(avoided,)) if aim.avoid and self.target is None else aim for aim in self._aims
        )

    def read(self, layout: Layout, points: Points) -> Readings:
        """The models' predictions, and those scores that the target depends on."""
        readings = self._blank(len(points))
        for m, (predictor, aim) in enumerate(zip(self.predictors, self._aims, strict=True)):
            values = aim.values_from(predictor, layout, points)
            is_prediction = not (aim.is_probability or aim.margin_of)
            readings["prediction"][:, m] = values if is_prediction else predictor.predict(layout, points)
            if aim.limits_a_number:
                readings["score"][:, m] = values
        return readings

    def try_to_read(self, layout: Layout, points: Points) -> Readings:
        """Does what `read` does, but gives NaN for the points on which a model raises."""
        readings = self._blank(len(points))
        for positions, outcome in self._read_by_halves(layout, points):
            if not isinstance(outcome, ModelCallError):
                readings[positions] = outcome
        return readings

    def blame(self, rows: Rows) -> None:
        """Refuses the first row that a model cannot take, if there is one. The remedy depends on who is at fault."""
        outcomes = self._read_by_halves(rows.layout, rows.points)
        positions, error = next((each for each in outcomes if isinstance(each[1], ModelCallError)), (None, None))
        if positions is None or not isinstance(error, ModelCallError):
            return
        with quietly():
            others = np.concatenate([typical_points(rows.layout), rows.points[:_OTHER_ROWS]])
            takes_others = any(not isinstance(each, Exception) for _, each in self._read_by_halves(rows.layout, others))
        if takes_others:
            raise CfsolveError(
                f"Row {rows.index[positions].tolist()[0]!r} cannot be explained, because {error}\n"
                "Correct the row, or give the pipeline a step that handles such values."
            ) from error.__cause__
        raise CfsolveError(
            f"No row can be explained, because {error}\n"
            f"It fails on typical rows too. It was given a {self.deciding[0].takes.container} table of the columns "
            f"{listing(self.deciding[0].columns)}. Check that it predicts on the data that the schema came from."
        ) from error.__cause__

    def _read_by_halves(self, layout: Layout, points: Points) -> Iterator[tuple[Indices, Readings | ModelCallError]]:
        return by_halves(lambda some: self.read(layout, points[some]), np.arange(len(points)), ModelCallError)

    def read_with_scores(self, layout: Layout, points: Points, own: Readings) -> Readings:
        """Does what `read` does, and adds the score to show. `own` is what was read of the points' rows."""
        readings, outputs = self.read(layout, points), self.predictors[0].outputs(layout, points)
        if outputs is not None:
            self.add_scores(readings, outputs, self.avoided(own))
        return readings

    @property
    def passes_with_scores(self) -> int:
        """How many times `read_with_scores` has a model score each point."""
        return self.passes + self.predictors[0].has_outputs

    def _blank(self, count: int) -> Readings:
        return np.full((count, len(self._aims)), np.nan, dtype=READING)

    def avoided(self, own: Readings) -> NDArray[np.intp]:
        """The class that each row must leave if there is no target. With a target it is not used."""
        return own["prediction"][:, 0].astype(np.intp) if self.target is None else np.zeros(len(own), np.intp)

    def meets(self, readings: Readings, avoided: NDArray[np.intp] | int) -> NDArray[np.bool_]:
        """Whether each point's readings meet every model's aim."""
        met = np.ones(len(readings), dtype=np.bool_)
        for m, aim in enumerate(self._aims[: readings.shape[1]]):
            met &= aim.is_met_by(readings["score" if aim.limits_a_number else "prediction"][:, m], avoided)
        return met

    def already_meets(self, own: Readings) -> NDArray[np.bool_]:
        """Whether each row meets the target as it is. Only a changed row has to be plausible."""
        return self.meets(own[:, : len(self.deciding)], self.avoided(own))

    def add_scores(self, readings: Readings, outputs: NDArray[np.floating], avoided: NDArray[np.intp]) -> None:
        """Show the first model's probability or decision value for the wanted class, or for the avoided one.

        Several classes show the sum of their probabilities, or the largest of their decision values.
        """
        aim = self._aims[0]
        if aim.limits_a_number:
            return
        if len(aim.labels) > 1:
            wanted = (np.column_stack([-outputs, outputs]) if outputs.ndim == 1 else outputs)[:, aim.labels]
            readings["score"][:, 0] = wanted.sum(axis=1) if self.predictors[0].has_probabilities else wanted.max(axis=1)
        else:
            labels = avoided if aim.avoid else np.intp(aim.labels[0])
            shown = outputs * (2 * labels - 1) if outputs.ndim == 1 else outputs[np.arange(len(outputs)), labels]
            readings["score"][:, 0] = shown


def _aim(predictor: Predictor, target: Target | MarginTarget, m: int = 0) -> Aim:
    """What the target asks of model number `m`."""
    classes = predictor.classes
    if isinstance(target, Between):
        if classes is not None:
            raise CfsolveError(
                f"Between is for models that predict a number, but this one predicts the classes {listing(classes)}. "
                "Give a class as the target, or a Probability."
            )
        return Aim((), ends=target.ends)
    if classes is None:
        raise CfsolveError(
            f"The model predicts a number, so the target cannot be {target!r}. Use target=cfsolve.Between(low, high)."
        )
    if target is None:
        return Aim((0,), len(classes), avoid=True)
    if isinstance(target, MarginTarget):
        labels, ends = _positions(target.label, classes), (target.at_least, np.inf)
        return Aim(labels, len(classes), target.avoid, ends=ends, margin_of=target.methods[m])
    if not isinstance(target, Probability):
        return Aim(_positions(target, classes), len(classes))
    if not predictor.has_probabilities:
        raise CfsolveError(
            f"This {type(predictor.model).__name__} gives no probabilities. Give the class itself as the target."
        )
    return Aim(_positions(target.label, classes), len(classes), is_probability=True, ends=target.ends)


def _positions(named: Target, classes: list[Hashable]) -> tuple[int, ...]:
    return tuple(sorted(_position(label, classes) for label in labels_of(named) or [named]))


def _position(label: object, classes: list[Hashable]) -> int:
    if not pd.api.types.is_hashable(label) or label not in set(classes):
        advice = "Give several classes as a list." if isinstance(label, tuple) else suggestion(label, classes)
        raise CfsolveError(f"The target {label!r} is not one of the model's classes ({listing(classes)}). {advice}")
    return classes.index(label)
