"""A head says how a model turns its scores into a prediction, and so which scores meet a target.

Every condition here is a relaxation: it holds whenever the real model would meet the target with these scores.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax

from cfsolve.errors import UnsupportedModelError
from cfsolve.forms.ir.expressions import Expression
from cfsolve.forms.ir.transforms import LARGEST, WIDEST, Precision, crossings
from cfsolve.support.arrays import Flags, Floats, Indices

Link = Callable[[Floats], Floats]  # A link is monotone.
# These are the relative rounding errors of outputs that are computed in float32 and in float64.
SINGLE_EPSILON, DOUBLE_EPSILON = 2.0**-22, 2.0**-50
_EXACT_VOTE = 2.0**-10  # Multiples of this add up without rounding.


class Inequality(NamedTuple):
    """This states that `weights @ scores >= bound`. If it is `strict`, an exactly summed tie fails.

    An inequality that is not linear in the scores has an `expression` of them, whose outputs the weights apply to.
    """

    weights: Floats
    bound: float
    strict: bool = False
    expression: Expression | None = None

    def may_hold(self, scores: Floats, errors: Floats) -> Flags:
        """Say where the inequality holds for some scores within the errors."""
        if self.expression is not None:
            scores, errors = self.expression.enclosed(scores, errors)
        return (scores * self.weights + errors * np.abs(self.weights)).sum(axis=1) >= self.bound


class Head:
    """A head is a model's link function and its decision rule.

    Scores come as an array with a row for each point. A class is its position in the model's classes.
    """

    method = "predict"  # This is the model's method that `outputs` reproduces.
    epsilon: float  # This bounds the relative rounding error of that method's output.

    @property
    def precision(self) -> Precision:
        """The model gives its outputs in this dtype."""
        return np.float32 if self.epsilon >= SINGLE_EPSILON else np.float64

    def outputs(self, scores: Floats) -> Floats:
        """Compute what the model's `method` returns for these scores."""
        raise NotImplementedError

    def classify(self, scores: Floats) -> Indices:
        """Compute the class that the model predicts for these scores."""
        raise NotImplementedError

    def without_layers(self, scores: Floats, errors: Floats) -> tuple["Head", Floats, Floats]:
        """Return the head that makes the final decision, with its own scores and their error bounds."""
        return self, scores, errors

    def beats(self, winner: int, loser: int) -> Inequality:
        """Return an inequality that holds wherever the model prefers one class to another."""
        raise NotImplementedError

    def probability(self, label: int, low: float, high: float) -> list[Inequality]:
        """Return inequalities that hold wherever the probability of `label` lies between the ends."""
        raise UnsupportedModelError("a probability of this model does not reduce to a limit on its scores")

    def between(self, low: float, high: float) -> list[Inequality]:
        """Do the same for a regressor's prediction, or for a binary classifier's decision function."""
        raise UnsupportedModelError("the decision function of this model is not a single score")

    def score_weights(self, label: int | None) -> Floats:
        """Return the weights that turn the scores into the own additive score of `label`, or of a regressor."""
        raise UnsupportedModelError("this model's output is no sum of trees or terms")


@dataclass(frozen=True)
class Margin(Head):
    """Two classes share one score. Class 1 wins above `threshold`, and `link` gives its probability."""

    link: Link | None = None
    threshold: float = 0.0
    epsilon: float = DOUBLE_EPSILON

    def __post_init__(self) -> None:
        object.__setattr__(self, "method", "decision_function" if self.link is None else "predict_proba")

    def outputs(self, scores: Floats) -> Floats:
        if self.link is None:
            return scores[:, 0]
        positive = self.link(scores)
        return np.concatenate([1 - positive, positive], axis=1)

    def classify(self, scores: Floats) -> Indices:
        return (scores[:, 0] > self.threshold).astype(np.intp)

    def beats(self, winner: int, loser: int) -> Inequality:
        sign = winner - loser
        # A probability that rounds to one half hides a margin of up to four times the rounding error.
        bound = sign * self.threshold - 4 * self.epsilon
        return Inequality(np.array([float(sign)]), min(max(bound, -LARGEST), LARGEST))

    def probability(self, label: int, low: float, high: float) -> list[Inequality]:
        if self.link is None:
            return super().probability(label, low, high)
        low, high = (low, high) if label else (1 - high, 1 - low)
        return linked_between(self.link, low - self.epsilon, high + self.epsilon)

    def between(self, low: float, high: float) -> list[Inequality]:
        return Regression(epsilon=self.epsilon).between(low, high)

    def score_weights(self, label: int | None) -> Floats:
        return np.array([1.0 if label else -1.0]) * _factor_of(self.link)


@dataclass(frozen=True)
class Argmax(Head):
    """Each class has a score, and the first maximum wins. The probabilities, if there are any, are the softmax."""

    method: str = "predict_proba"
    epsilon: float = DOUBLE_EPSILON
    classes: int = 2

    def outputs(self, scores: Floats) -> Floats:
        return softmax(scores, axis=1) if self.method == "predict_proba" else scores

    def classify(self, scores: Floats) -> Indices:
        return scores.argmax(axis=1)

    def beats(self, winner: int, loser: int) -> Inequality:
        return Inequality(_unit(winner, self.classes) - _unit(loser, self.classes), -4 * self.epsilon)

    def probability(self, label: int, low: float, high: float) -> list[Inequality]:
        if self.classes != 2:
            raise UnsupportedModelError("a probability over three or more classes is not linear in this model's scores")
        limits = Margin(expit, epsilon=self.epsilon).probability(label, low, high)
        return [each._replace(weights=each.weights * [-1.0, 1.0]) for each in limits]

    def score_weights(self, label: int | None) -> Floats:
        own = _unit(label or 0, self.classes)
        return own - own[::-1] if self.classes == 2 else own


@dataclass(frozen=True)
class Votes(Head):
    """Each class has a sum of votes, and the first maximum wins. A probability is such a sum over `total`."""

    classes: int
    total: float
    epsilon: float = DOUBLE_EPSILON
    method = "predict_proba"

    def outputs(self, scores: Floats) -> Floats:
        return scores / self.total

    def classify(self, scores: Floats) -> Indices:
        return scores.argmax(axis=1)

    def beats(self, winner: int, loser: int) -> Inequality:
        return Inequality(_unit(winner, self.classes) - _unit(loser, self.classes), 0.0, strict=winner > loser)

    def probability(self, label: int, low: float, high: float) -> list[Inequality]:
        return [self._limit(label, sign, end) for sign, end in ((1, low), (-1, high)) if np.isfinite(end)]

    def score_weights(self, label: int | None) -> Floats:
        return _unit(label or 0, self.classes) / self.total

    def _limit(self, label: int, sign: int, end: float) -> Inequality:
        """State that `sign * probability >= sign * end`, strictly if an exact sum of votes misses that by a hair."""
        weights, votes = sign * _unit(label, self.classes), end * self.total
        tie = np.round(votes / _EXACT_VOTE) * _EXACT_VOTE
        if abs(tie - votes) <= 1e-11 * self.total and sign * (tie / self.total) < sign * end:
            return Inequality(weights, sign * tie, strict=True)
        return Inequality(weights, sign * votes - self.epsilon * self.total)


@dataclass(frozen=True)
class Regression(Head):
    """There is one score, and a monotone `link` takes it to the prediction."""

    link: Link = np.positive
    epsilon: float = DOUBLE_EPSILON

    def outputs(self, scores: Floats) -> Floats:
        return self.link(scores[:, 0])

    def between(self, low: float, high: float) -> list[Inequality]:
        return linked_between(self.link, self._lowered(low), -self._lowered(-high))

    def score_weights(self, label: int | None) -> Floats:
        return np.array([_factor_of(self.link)])

    def _lowered(self, end: float) -> float:
        """Move a lower end below every number that the model could round, underflow or overflow to meet it."""
        info = np.finfo(self.precision)
        largest, tiny = float(info.max), float(info.tiny)
        if end <= -largest:
            return -np.inf
        end = min(end, largest)
        return end - abs(end) * self.epsilon - tiny


class Layered(Head):
    """The scores go through an expression, such as a network's later layers, whose outputs are the scores of `last`."""

    def __init__(self, expression: Expression, last: Head) -> None:
        self.expression, self.last = expression, last
        self.method, self.epsilon = last.method, last.epsilon

    def outputs(self, scores: Floats) -> Floats:
        return self.last.outputs(self.expression.at(scores))

    def classify(self, scores: Floats) -> Indices:
        return self.last.classify(self.expression.at(scores))

    def without_layers(self, scores: Floats, errors: Floats) -> tuple[Head, Floats, Floats]:
        return self.last.without_layers(*self.expression.enclosed(scores, errors))

    def beats(self, winner: int, loser: int) -> Inequality:
        return self._behind_layers(self.last.beats(winner, loser))

    def probability(self, label: int, low: float, high: float) -> list[Inequality]:
        return [self._behind_layers(each) for each in self.last.probability(label, low, high)]

    def between(self, low: float, high: float) -> list[Inequality]:
        return [self._behind_layers(each) for each in self.last.between(low, high)]

    def _behind_layers(self, inequality: Inequality) -> Inequality:
        weights, bound, _, own = inequality
        return Inequality(weights, bound, expression=self.expression if own is None else own.of(self.expression))


class Settled(Head):
    """This stands in for a head whose scores never change, so that `label` always wins."""

    def __init__(self, head: Head, label: int) -> None:
        self._head, self._label = head, label
        self.method, self.epsilon = head.method, head.epsilon

    def outputs(self, scores: Floats) -> Floats:
        return self._head.outputs(scores)

    def classify(self, scores: Floats) -> Indices:
        return np.full(len(scores), self._label)

    def beats(self, winner: int, loser: int) -> Inequality:
        own = self._head.beats(winner, loser)
        return Inequality(np.zeros_like(own.weights), 1.0) if loser == self._label else own

    def probability(self, label: int, low: float, high: float) -> list[Inequality]:
        return self._head.probability(label, low, high)

    def between(self, low: float, high: float) -> list[Inequality]:
        return self._head.between(low, high)

    def score_weights(self, label: int | None) -> Floats:
        return self._head.score_weights(label)


def single_expit(scores: Floats) -> Floats:
    """Compute the logistic function in float32, for models that do, since a calibrator can magnify the difference."""
    return expit(np.clip(scores, -LARGEST, LARGEST).astype(np.float32)).astype(np.float64)


def scaled(link: Link, factor: float) -> Link:
    """Return a link that first multiplies the score by `factor`."""
    return partial(_scaled, link, factor)


def _scaled(link: Link, factor: float, scores: Floats) -> Floats:
    return link(factor * scores)


def _factor_of(link: Link | None) -> float:
    """Return the number by which a link first multiplies the score."""
    return link.args[1] if isinstance(link, partial) and link.func is _scaled else 1.0


def linked_between(link: Link, low: float, high: float) -> list[Inequality]:
    """Return limits on the single score that a monotone link, rising or falling, takes to between the ends.

    A computed link may wobble in its last digits, so callers widen the ends by that much. For the same reason, the
    direction is taken from the extreme scores, and never from a score near the boundary.
    """
    inequalities = []
    for cut, wanted_above in ((math.nextafter(low, -np.inf), True), (high, False)):
        if not np.isfinite(cut):
            continue
        with np.errstate(all="ignore"):
            lowest_will_do, highest_will_do = (link(np.array([-WIDEST, WIDEST])) > cut) == wanted_above
        if lowest_will_do != highest_will_do:
            sign = 1.0 if highest_will_do else -1.0
            bound = sign * crossings(link, np.array([cut]), (-WIDEST, WIDEST))[0]
            # A bound too large for the solvers to scale is weakened or left out, which only relaxes it.
            if bound > -LARGEST:
                inequalities.append(Inequality(np.array([sign]), min(bound, LARGEST)))
        elif not lowest_will_do:
            inequalities.append(Inequality(np.zeros(1), 1.0))  # No score will do.
    return inequalities


def _unit(position: int, size: int) -> Floats:
    return (np.arange(size) == position).astype(np.float64)
