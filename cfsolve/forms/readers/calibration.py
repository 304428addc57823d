"""This states scikit-learn's calibrators as expressions, for a calibrated model that is averaged or blended.

A *pair* is one fitted model with its calibrators. `CalibratedClassifierCV` has one for each fold. Except for an
isotonic one, a calibrator computes in the precision of what it is given.
"""

from typing import Any

import numpy as np
from scipy.special import expit, logit

from cfsolve.errors import UnsupportedModelError
from cfsolve.forms import versions
from cfsolve.forms.ir.activations import INTERPOLATION, LOG, SIGMOID, Activation
from cfsolve.forms.ir.expressions import Expression
from cfsolve.forms.ir.heads import DOUBLE_EPSILON, Argmax, Head
from cfsolve.forms.ir.links import normalised, of_both_classes
from cfsolve.forms.readers.parsed import epsilon_of
from cfsolve.support.arrays import Floats

_NEGLIGIBLE = 1e-7  # An error of this size in a probability leaves hardly any near ties for the model to judge.
_LOGIT_STEP = 0.25


def first_method(model: Any, methods: Any) -> str:
    """Return the first of these methods that the model has, which is how scikit-learn chooses among them."""
    return next(method for method in methods if hasattr(model, method))


def response_method(pair: Any) -> str:
    """Return the method of the pair's model whose output the calibrators take."""
    return first_method(pair.estimator, versions.calibrated_methods())


def require_readable(pair: Any) -> None:
    """Refuse a pair whose probabilities cannot be stated exactly."""
    if len(pair.estimator.classes_) != len(pair.classes) or len(pair.classes) < 2:
        raise UnsupportedModelError("a CalibratedClassifierCV with a fold that lacks a class cannot be read exactly")
    if pair.method == "temperature":
        takes_probabilities = response_method(pair) == "predict_proba"
        # The library takes decision values for probabilities whenever those of a whole batch happen to add up to 1.
        if not (versions.calibrates_logits() if takes_probabilities else len(pair.classes) == 2):
            what = "probabilities before scikit-learn 1.10" if takes_probabilities else "several decision values"
            raise UnsupportedModelError(f"temperature scaling of {what} cannot be read exactly")
    elif pair.method not in ("sigmoid", "isotonic"):
        raise UnsupportedModelError(f"{pair.method} calibration cannot be read exactly")


def calibrated_probabilities(pair: Any, head: Head, scores: Expression) -> Expression:
    """Return the pair's probabilities, given the head and the scores of its model."""
    if len(pair.classes) == 2:
        return of_both_classes(calibrated_shares(pair, head, scores), DOUBLE_EPSILON)
    if pair.method == "temperature":
        softmax = Argmax(epsilon=epsilon_of(head.precision), classes=len(pair.classes))
        return softmax.expressed("predict_proba", tempered_logits(pair, head, scores))
    return normalised(calibrated_shares(pair, head, scores), DOUBLE_EPSILON)


def calibrated_shares(pair: Any, head: Head, scores: Expression) -> Expression:
    """Return what each of the pair's calibrators gives. Two classes have one calibrator, for the second."""
    method, count = response_method(pair), len(pair.calibrators)
    takes_logits = method == "predict_proba" and pair.method != "isotonic" and versions.calibrates_logits()
    log_odds = head.log_odds(scores) if takes_logits else None
    responses = (head.expressed(method, scores) if log_odds is None else log_odds)[-count:]
    shares = []
    for c, calibrator in enumerate(pair.calibrators):
        if pair.method == "isotonic":
            shares.append(_isotonic(calibrator, responses[[c]]))
            continue
        if pair.method == "sigmoid":
            slope, offset = -float(calibrator.a_), -float(calibrator.b_)
        else:  # A decision value and its negative are the logits of two classes.
            slope, offset = float(calibrator.beta_) * (1 if takes_logits else 2), 0.0
        curve = _Sigmoid(slope, offset, head, len(pair.classes))
        state = curve.of_number if not takes_logits else curve.of_probability if log_odds is None else curve.of_log_odds
        shares.append(state(responses[[c]]))
    return Expression.stack(shares)


def tempered_logits(pair: Any, head: Head, scores: Expression) -> Expression:
    """Return the logits of several classes under temperature scaling, but for a shift that they all share."""
    least, count = float(np.finfo(head.precision).eps), len(pair.classes)
    logarithms = head.expressed("predict_proba", scores).activated(_clip(least, 1 - least)).activated(LOG)
    # The library divides by the geometric mean, and no logarithm on the way is larger than that of `least`.
    rounding = 4 * (1 - np.log(least)) * epsilon_of(head.precision)
    return logarithms.widened(rounding).mapped(float(pair.calibrators[0].beta_) * np.eye(count))


def _clip(low: float, high: float) -> Activation:
    return Activation(INTERPOLATION, knots=np.array([low, high]), heights=np.array([low, high]))


def _isotonic(calibrator: Any, response: Expression) -> Expression:
    """State an isotonic calibrator, which computes in the precision in which it was fitted, whatever it is given."""
    knots, heights = calibrator.X_thresholds_, calibrator.y_thresholds_
    epsilon = epsilon_of(knots.dtype)
    curve = Activation(INTERPOLATION, knots=knots.astype(np.float64), heights=heights.astype(np.float64))
    return response.mapped(1.0, rounding=epsilon / 4).activated(curve, error=2 * epsilon)


class _Sigmoid:
    """This is the logistic function of `slope * response + offset` (Platt, 1999).

    From scikit-learn 1.10, the response to a probability is its logit, after it is kept `least` away from 0 and 1.
    """

    def __init__(self, slope: float, offset: float, head: Head, classes: int) -> None:
        self._slope, self._offset, self._epsilon = slope, offset, epsilon_of(head.precision)
        self._least = float(np.finfo(head.precision).eps)
        self._widest = float(logit(1 - self._least))
        self._logits = np.append(np.arange(0, self._widest, _LOGIT_STEP), self._widest)
        self._probability_error = classes * head.epsilon

    def _at(self, responses: Floats) -> Floats:
        return expit(self._slope * responses + self._offset)

    def of_number(self, response: Expression) -> Expression:
        argument = response.mapped(self._slope, self._offset, self._epsilon)
        return argument.activated(SIGMOID, error=self._epsilon)

    def of_log_odds(self, log_odds: Expression) -> Expression:
        """State the curve on log-odds. The logit undoes the model's own sigmoid, but for clipping and rounding."""
        noise, ends = self._noise(), np.array([-self._widest, self._widest])
        error = noise[-1] + np.abs(self._at(1e6 * ends) - self._at(ends)).max()
        if error <= max(_NEGLIGIBLE, 16 * self._probability_error):
            return self.of_number(log_odds).widened(error)
        clipped = log_odds.activated(_clip(*ends))
        # These two units add nothing but error, and only far out on either side.
        errors = clipped.mapped([[1.0], [-1.0]]).activated(Activation(INTERPOLATION, knots=self._logits, heights=noise))
        return self.of_number(clipped).widened_by(errors)

    def _noise(self) -> Floats:
        """Bound what the probability's rounding does to the output, up to the next logit on either side of 0."""
        inner, outer = self._logits, np.append(self._logits[1:], self._widest)
        shift = np.log1p(2 * self._probability_error / np.maximum(expit(-outer) - self._probability_error, self._least))
        middle, radius = (inner + outer) / 2, (outer - inner) / 2 + shift
        # The logistic function is steepest where its argument is nearest to 0.
        nearest = np.maximum(np.abs(abs(self._slope) * middle - abs(self._offset)) - abs(self._slope) * radius, 0)
        return np.maximum.accumulate(abs(self._slope) * expit(nearest) * expit(-nearest) * shift)

    def of_probability(self, probability: Expression) -> Expression:
        """State the whole curve as one polyline, since a logarithm near 0 would be far too steep to bound well."""
        knots = np.unique(np.clip(expit([-self._logits, self._logits]), self._least, 1 - self._least))
        pieces = np.ceil(np.sqrt(self._chord_errors(knots) / _NEGLIGIBLE)).clip(1).astype(np.intp)
        knots = np.unique(np.interp(np.arange(pieces.sum() + 1), np.cumsum([0, *pieces]), knots))
        sign = 1.0 if self._slope >= 0 else -1.0
        heights = np.maximum.accumulate(sign * self._at(logit(knots)))
        error = self._chord_errors(knots).max() + self._epsilon * (8 + 4 * abs(self._slope) + abs(self._offset))
        return probability.activated(Activation(INTERPOLATION, knots=knots, heights=heights), error=error).mapped(sign)

    def _chord_errors(self, knots: Floats) -> Floats:
        """Bound the distance of each chord from the curve at the floats between its ends.

        On a convex or concave piece, that is at most twice the distance in the middle. The quarters cover a piece in
        which the curve turns from one to the other.
        """
        between = knots[:-1] + np.array([[0.25], [0.5], [0.75]]) * np.diff(knots)
        chords = np.interp(between, knots, self._at(logit(knots)))
        return 2 * np.abs(chords - self._at(logit(between))).max(axis=0)
