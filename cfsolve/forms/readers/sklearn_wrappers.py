"""These estimators wrap one model, and at most change how its scores become a prediction."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from cfsolve.errors import UnsupportedModelError
from cfsolve.forms import versions
from cfsolve.forms.ir.expressions import Expression
from cfsolve.forms.ir.heads import ALWAYS, SINGLE_EPSILON, Head, Inequality, Labels, Ways, certainty, linked_between
from cfsolve.forms.ir.links import Link
from cfsolve.forms.ir.transforms import Precision
from cfsolve.forms.readers import calibration
from cfsolve.forms.readers.sklearn_targets import InverseTransformed, target_steps
from cfsolve.support.arrays import Floats, Indices

_WIDEST_DECISION = 1e30  # A calibrator can scale a decision value of this size without overflow, even in float32.


class Wrapped(NamedTuple):
    """This is the model inside a wrapper, and the wrapper's change to its head if it makes one."""

    model: Any
    rewrite: Callable[[Head], Head] | None = None


@dataclass(frozen=True)
class _Response:
    """A wrapper asks a binary classifier for the probability of `label`, or for the decision value in its favour."""

    head: Head
    method: str
    label: int = 1

    def __post_init__(self) -> None:
        if self.method == "predict_proba" and self.head.method != self.method:
            raise UnsupportedModelError("the probabilities of the wrapped model do not follow from its scores")

    def values(self, scores: Floats) -> Floats:
        if self.method == "predict_proba":
            return self.head.outputs(scores)[:, self.label]
        return scores[:, 0] if self.label else -scores[:, 0]

    def between(self, low: float, high: float) -> list[Inequality]:
        if self.method == "predict_proba":
            (limits,) = self.head.probability((self.label,), low, high)
            return limits
        return self.head.between(low, high) if self.label else self.head.between(-high, -low)


class _Thresholded(Head):
    """The response's label wins from the threshold on."""

    def __init__(self, method: str, label: int, threshold: float, head: Head) -> None:
        self._response, self._threshold = _Response(head, method, label), threshold
        self.method, self.epsilon = head.method, head.epsilon

    @property
    def precision(self) -> Precision:
        return self._response.head.precision

    def outputs(self, scores: Floats) -> Floats:
        return self._response.head.outputs(scores)

    def classify(self, scores: Floats) -> Indices:
        label = self._response.label
        return np.where(self._response.values(scores) >= self._threshold, label, 1 - label)

    def beats(self, winner: int, loser: int) -> Inequality:
        if winner == self._response.label:
            return _only(self._response.between(self._threshold, np.inf))
        return _only(self._response.between(-np.inf, np.nextafter(self._threshold, -np.inf)))

    def expressed(self, method: str, scores: Expression) -> Expression:
        return self._response.head.expressed(method, scores)

    def log_odds(self, scores: Expression) -> Expression | None:
        return self._response.head.log_odds(scores)

    def probability(self, labels: Labels, low: float, high: float) -> Ways:
        return self._response.head.probability(labels, low, high)

    def between(self, low: float, high: float) -> list[Inequality]:
        return self._response.head.between(low, high)

    def score_weights(self, label: int | None) -> Floats:
        return self._response.head.score_weights(label)


class _Calibrated(Head):
    """Class 1 has a probability that is monotone in the response, and wins above one half."""

    method = "predict_proba"

    def __init__(self, method: str, pair: Any, head: Head) -> None:
        self._response, self._pair = _Response(head, method), pair
        self._link = partial(_calibrate, pair, method, head.precision)
        isotonic = pair.calibrators[0] if pair.method == "isotonic" else None
        # An isotonic calibrator computes in the precision in which it was fitted, whatever it is given.
        is_single = isotonic is not None and isotonic.X_thresholds_.dtype == np.float32
        self.epsilon = max(head.epsilon, SINGLE_EPSILON) if is_single else head.epsilon
        # Slack would put a whole plateau on both sides of a limit, so there is none where plateaus are exact.
        is_exact = isotonic is not None and self.epsilon < SINGLE_EPSILON and _has_exact_plateaus(isotonic)
        self._slack = 0.0 if is_exact else 16 * self.epsilon

    @property
    def precision(self) -> Precision:
        return np.float64

    def outputs(self, scores: Floats) -> Floats:
        positive = self._link(self._response.values(scores))
        return np.stack([1 - positive, positive], axis=1)

    def classify(self, scores: Floats) -> Indices:
        return self.outputs(scores).argmax(axis=1)

    def beats(self, winner: int, loser: int) -> Inequality:
        if winner == 1:
            return _only(self._limits(1, np.nextafter(0.5, 1), np.inf))
        return _only(self._limits(1, -np.inf, 0.5))

    def expressed(self, method: str, scores: Expression) -> Expression:
        return calibration.calibrated_probabilities(self._pair, self._response.head, scores)

    def probability(self, labels: Labels, low: float, high: float) -> Ways:
        return certainty(low, high, self.epsilon) if len(labels) == 2 else [self._limits(labels[0], low, high)]

    def _limits(self, label: int, low: float, high: float) -> list[Inequality]:
        link = self._link if label else partial(_complement, self._link)
        limits = []
        for limit in linked_between(link, low - self._slack, high + self._slack):
            if limit.weights[0] > 0:  # The bound is the last response that fails.
                limits += self._response.between(np.nextafter(limit.bound, np.inf), np.inf)
            elif limit.weights[0] < 0:
                limits += self._response.between(-np.inf, -limit.bound)
            else:
                limits.append(limit)
        return limits

    def score_weights(self, label: int | None) -> Floats:
        """The score is that of the model inside, turned round if the calibrator falls."""
        least, most = self._link(np.array([-np.inf, np.inf]))
        return self._response.head.score_weights(label) * (-1.0 if most < least else 1.0)


def _complement(link: Link, responses: Floats) -> Floats:
    return 1 - link(responses)


def _only(limits: list[Inequality]) -> Inequality:
    """Return the one inequality of a one-sided limit, or one that always holds if there is none."""
    return limits[0] if limits else ALWAYS


def _thresholded(wrapper: Any, model: Any, positive: Any, threshold: Any) -> Wrapped:
    if len(model.classes_) != 2:
        raise UnsupportedModelError(f"a {type(wrapper).__name__} needs two classes to be read exactly")
    method = calibration.first_method(model, np.atleast_1d(wrapper._get_response_method()).tolist())
    if threshold == "auto":
        threshold = 0.5 if method == "predict_proba" else 0.0
    label = 1 if positive is None else list(model.classes_).index(positive)
    return Wrapped(model, partial(_Thresholded, method, label, float(threshold)))


def _fixed_threshold(model: Any) -> Wrapped:
    return _thresholded(model, getattr(model, "estimator_", model.estimator), model.pos_label, model.threshold)


def _tuned_threshold(model: Any) -> Wrapped:
    return _thresholded(model, model.estimator_, model._curve_scorer._get_pos_label(), model.best_threshold_)


def _calibrated(model: Any) -> Wrapped:
    """Read one calibrated model of two classes. Any other is a blend."""
    (pair,) = model.calibrated_classifiers_
    return Wrapped(pair.estimator, partial(_Calibrated, calibration.response_method(pair), pair))


def _calibrate(pair: Any, method: str, precision: Precision, responses: Floats) -> Floats:
    """Run the real calibrator on responses in the model's own precision, which decides where a logit is clipped."""
    low, high = (0, 1) if method == "predict_proba" else (-_WIDEST_DECISION, _WIDEST_DECISION)
    inputs = versions.calibrator_input(np.clip(responses, low, high).astype(precision).ravel(), method, pair.method)
    calibrate = pair.calibrators[0].predict
    positive = calibrate(inputs)[:, 1] if pair.method == "temperature" else calibrate(inputs.ravel())
    return np.minimum(positive, 1).astype(np.float64)


def _has_exact_plateaus(isotonic: Any) -> bool:
    """Say whether interpolation never overshoots on its way to a knot."""
    knots, heights = isotonic.X_thresholds_, isotonic.y_thresholds_
    return bool((isotonic.predict(np.nextafter(knots, -np.inf)) <= heights).all())


def _transformed_target(model: Any) -> Wrapped:
    return Wrapped(model.regressor_, partial(InverseTransformed, list(target_steps(model.transformer_))))


def _frozen(model: Any) -> Wrapped:
    return Wrapped(model.estimator)


def _search(model: Any) -> Wrapped:
    if not hasattr(model, "best_estimator_"):
        raise UnsupportedModelError(f"a {type(model).__name__} with refit=False holds no model")
    return Wrapped(model.best_estimator_)


WRAPPERS = {
    ("sklearn", "FixedThresholdClassifier"): _fixed_threshold,
    ("sklearn", "TunedThresholdClassifierCV"): _tuned_threshold,
    ("sklearn", "CalibratedClassifierCV"): _calibrated,
    ("sklearn", "TransformedTargetRegressor"): _transformed_target,
    ("sklearn", "FrozenEstimator"): _frozen,
    ("cfsolve", "Regressor"): _frozen,
    **{("sklearn", f"{kind}SearchCV"): _search for kind in ("Grid", "Randomized", "HalvingGrid", "HalvingRandom")},
}
