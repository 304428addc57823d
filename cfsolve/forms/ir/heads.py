"""A head says how a model turns its scores into a prediction, and so which scores meet a target.

Every condition here is a relaxation: it holds whenever the real model would meet the target with these scores.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit, softmax

from cfsolve.errors import UnsupportedModelError
from cfsolve.forms.ir.activations import EXP, RELU, SIGMOID
from cfsolve.forms.ir.expressions import Expression
from cfsolve.forms.ir.links import (
    Link,
    factor_of,
    is_positive,
    linked,
    logistic_argument,
    of_both_classes,
    softmax_log_odds,
)
from cfsolve.forms.ir.transforms import LARGEST, WIDEST, Precision, crossings
from cfsolve.limits import MAX_GOALS
from cfsolve.support.arrays import Flags, Floats, Indices

# These are the relative rounding errors of outputs that are computed in float32 and in float64.
SINGLE_EPSILON, DOUBLE_EPSILON = 2.0**-22, 2.0**-50
_EXACT_VOTE = 2.0**-10  # Multiples of this add up without rounding.
_OVERLAP = 2.0**-6  # Ways that only divide a condition overlap by this much, so that their borders make no near ties.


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


Labels = tuple[int, ...]  # These are positions among a model's classes, in rising order.
Ways = list[list[Inequality]]  # A condition holds where all the inequalities of some one way do.
ALWAYS, NEVER = Inequality(np.zeros(1), -1.0), Inequality(np.zeros(1), 1.0)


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

    def leads(self, winner: int, loser: int, margin: float) -> Inequality:
        """Return an inequality that holds wherever one class's score is above another's by the margin."""
        inequality = self.beats(winner, loser)
        return Inequality(inequality.weights, margin - 4 * self.epsilon) if inequality.weights.any() else inequality

    def wins(self, labels: Labels, rivals: Labels) -> Ways:
        """Return ways that cover every point at which the model predicts one of the labels, and so no rival."""
        return [[self.beats(label, rival) for rival in rivals] for label in labels]

    def probability(self, labels: Labels, low: float, high: float) -> Ways:
        """Return ways that cover every point at which the labels' probabilities add up to between the ends."""
        raise UnsupportedModelError("a probability of this model does not reduce to a limit on its scores")

    def between(self, low: float, high: float) -> list[Inequality]:
        """Return inequalities that hold wherever a prediction, or a binary decision function, lies between the ends."""
        raise UnsupportedModelError("the decision function of this model is not a single score")

    def expressed(self, method: str, scores: Expression) -> Expression:
        """Return what one of the model's methods gives a blend, with its rounding, from an expression of the scores."""
        raise UnsupportedModelError("it does not follow from the model's scores")

    def log_odds(self, scores: Expression) -> Expression | None:
        """Return what each class's probability is the logistic function of, if the model computes it in that way."""
        return None

    def decisions(self, classes: int, scores: Expression) -> Expression:
        """Return 1 for the class that the model predicts and 0 for the others. In a tie, the errors allow either."""
        first, second = np.triu_indices(classes, 1)
        pairs = zip(first.tolist(), second.tolist(), strict=True)
        second_wins = is_positive(Expression.stack([self._preference(b, a, scores) for a, b in pairs]))
        each = np.eye(classes)
        victories = second_wins.mapped((each[second] - each[first]).T, np.bincount(first, minlength=classes))
        return victories if classes == 2 else victories.mapped(each, 2 - classes).activated(RELU)

    def _preference(self, winner: int, loser: int, scores: Expression) -> Expression:
        """Return a number that is above 0 where the model prefers the one class, and below 0 where the other."""
        won, lost = self.beats(winner, loser), self.beats(loser, winner)
        for inequality, sign in ((won, -1.0), (lost, 1.0)):
            if not inequality.weights.any() and inequality.bound > 0:
                return scores.mapped(np.zeros(len(scores)), sign)
        if not won.weights.any() or (won.weights != -lost.weights).any():
            raise UnsupportedModelError("its threshold lies within rounding error of an end of its scale")
        return scores.mapped(won.weights, (lost.bound - won.bound) / 2).widened(abs(won.bound + lost.bound) / 2)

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

    def probability(self, labels: Labels, low: float, high: float) -> Ways:
        if self.link is None:
            return super().probability(labels, low, high)
        if len(labels) == 2:
            return certainty(low, high, self.epsilon)
        low, high = (low, high) if labels[0] else (1 - high, 1 - low)
        return [linked_between(self.link, low - self.epsilon, high + self.epsilon)]

    def between(self, low: float, high: float) -> list[Inequality]:
        return Regression(epsilon=self.epsilon).between(low, high)

    def expressed(self, method: str, scores: Expression) -> Expression:
        if method == "decision_function":
            return scores
        if self.link is None:
            return super().expressed(method, scores)
        return of_both_classes(linked(self.link, scores, self.epsilon), self.epsilon)

    def log_odds(self, scores: Expression) -> Expression | None:
        argument = None if self.link is None else logistic_argument(self.link, scores, self.epsilon)
        return None if argument is None else argument.mapped([[-1.0], [1.0]])

    def score_weights(self, label: int | None) -> Floats:
        return np.array([1.0 if label else -1.0]) * factor_of(self.link)


@dataclass(frozen=True)
class Argmax(Head):
    """Each class has a score, and the first maximum wins. The probabilities, if there are any, are the softmax."""

    method: str = "predict_proba"
    epsilon: float = DOUBLE_EPSILON
    classes: int = 2
    decision_scale: float = 1.0  # The model's decision function gives this multiple of the scores.

    def outputs(self, scores: Floats) -> Floats:
        return softmax(scores, axis=1) if self.method == "predict_proba" else scores

    def classify(self, scores: Floats) -> Indices:
        return scores.argmax(axis=1)

    def beats(self, winner: int, loser: int) -> Inequality:
        return Inequality(_unit(winner, self.classes) - _unit(loser, self.classes), -4 * self.epsilon)

    def probability(self, labels: Labels, low: float, high: float) -> Ways:
        others = tuple(label for label in range(self.classes) if label not in labels)
        if self.method != "predict_proba":
            return super().probability(labels, low, high)
        if not others:
            return certainty(low, high, self.classes * self.epsilon)
        if self.classes == 2:
            (limits,) = Margin(expit, epsilon=self.epsilon).probability(labels, low, high)
            return [[each._replace(weights=each.weights * [-1.0, 1.0]) for each in limits]]
        at_least = self._odds_reach(labels, others, self._widened_log_odds(low, -1))
        return both(at_least, self._odds_reach(others, labels, -self._widened_log_odds(high, 1)))

    def _widened_log_odds(self, end: float, sign: int) -> float:
        """Move an end outwards by the softmax's rounding, which is relative, and grows with the scores' distance."""
        if np.isfinite(end):
            tiny = float(np.finfo(self.precision).tiny) / self.epsilon
            end += sign * (abs(end) * self.epsilon * (self.classes + 1 + abs(math.log(abs(end) + tiny))) + tiny)
        return float(logit(min(max(end, 0.0), 1.0)))

    def _odds_reach(self, labels: Labels, others: Labels, log_odds: float) -> Ways:
        """State that the labels' exponentials add up to at least exp(`log_odds`) times those of the others.

        There is a way for each label c, in which it has the largest score among them, and both sides are divided by
        exp(s_c). The linear inequalities between c and each other class follow from that, and tighten the search.
        """
        if not np.isfinite(log_odds):
            return [[NEVER] if log_odds > 0 else []]
        if len(labels) * self.classes > MAX_GOALS:
            raise UnsupportedModelError(f"this limit on a probability takes more than {MAX_GOALS:,} inequalities")
        each, lead, ways = np.eye(self.classes), log_odds - math.log(len(labels)) - _OVERLAP, []
        for best in labels:
            rest = [label for label in range(self.classes) if label != best]
            is_ally = np.isin(rest, labels)
            arguments = Expression.scores(self.classes).mapped(each[rest] - each[best], np.where(is_ally, 0, log_odds))
            way = [Inequality(np.where(is_ally, 1.0, -1.0), -1.0, expression=arguments.activated(EXP))]
            ways.append(way + [Inequality(each[best] - each[j], -_OVERLAP if j in labels else lead) for j in rest])
        return ways

    def expressed(self, method: str, scores: Expression) -> Expression:
        if method == "decision_function":
            scale = self.decision_scale
            return scores if scale == 1 else scores.mapped(scale * np.eye(self.classes), rounding=self.epsilon)
        log_odds = self.log_odds(scores)
        if log_odds is None:
            return super().expressed(method, scores)
        return log_odds.activated(SIGMOID, self.classes * self.epsilon, float(np.finfo(np.float32).tiny))

    def log_odds(self, scores: Expression) -> Expression | None:
        return softmax_log_odds(scores, self.epsilon) if self.method == "predict_proba" else None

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

    def probability(self, labels: Labels, low: float, high: float) -> Ways:
        if len(labels) == self.classes:
            return certainty(low, high, self.classes * self.epsilon)
        return [[self._limit(labels, sign, end) for sign, end in ((1, low), (-1, high)) if np.isfinite(end)]]

    def expressed(self, method: str, scores: Expression) -> Expression:
        if method != self.method:
            return super().expressed(method, scores)
        return scores if self.total == 1 else scores.mapped(np.eye(self.classes) / self.total, rounding=self.epsilon)

    def score_weights(self, label: int | None) -> Floats:
        return _unit(label or 0, self.classes) / self.total

    def _limit(self, labels: Labels, sign: int, end: float) -> Inequality:
        """State that `sign * probability >= sign * end`, strictly if an exact sum of votes misses that by a hair."""
        weights, votes = sign * np.isin(np.arange(self.classes), labels).astype(np.float64), end * self.total
        tie = np.round(votes / _EXACT_VOTE) * _EXACT_VOTE
        # Several probabilities are rounded before they are added up, so their sum may pass where the votes fail.
        if len(labels) == 1 and abs(tie - votes) <= 1e-11 * self.total and sign * (tie / self.total) < sign * end:
            return Inequality(weights, sign * tie, strict=True)
        return Inequality(weights, sign * votes - len(labels) * self.epsilon * self.total)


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
        return np.array([factor_of(self.link)])

    def expressed(self, method: str, scores: Expression) -> Expression:
        return linked(self.link, scores, self.epsilon)

    def _lowered(self, end: float) -> float:
        """Move a lower end below every number that the model could round, underflow or overflow to meet it."""
        info = np.finfo(self.precision)
        largest, tiny = float(info.max), float(info.tiny)
        if end <= -largest:
            return -np.inf
        end = min(end, largest)
        return end - abs(end) * self.epsilon - tiny


class Layered(Head):
    """The scores go through an expression, such as a network's later layers, whose outputs are the scores of `last`.

    The scores' own error bounds have a `spare` share of their size. An inequality that reads no layer, and whose
    rounding fits into that share, is given as a linear one.
    """

    expression: Expression
    last: Head

    def __init__(self, expression: Expression, last: Head, spare: float = 0.0) -> None:
        if type(last) is Layered:
            expression, last = last.expression.of(expression), last.last
        self.expression, self.last, self.spare = expression, last, spare
        self.method, self.epsilon = last.method, last.epsilon

    @property
    def precision(self) -> Precision:
        return self.last.precision

    def outputs(self, scores: Floats) -> Floats:
        return self.last.outputs(self.expression.at(scores))

    def classify(self, scores: Floats) -> Indices:
        return self.last.classify(self.expression.at(scores))

    def without_layers(self, scores: Floats, errors: Floats) -> tuple[Head, Floats, Floats]:
        return self.last.without_layers(*self.expression.enclosed(scores, errors))

    def beats(self, winner: int, loser: int) -> Inequality:
        return self._behind_layers(self.last.beats(winner, loser))

    def leads(self, winner: int, loser: int, margin: float) -> Inequality:
        return self._behind_layers(self.last.leads(winner, loser, margin))

    def probability(self, labels: Labels, low: float, high: float) -> Ways:
        return [list(map(self._behind_layers, way)) for way in self.last.probability(labels, low, high)]

    def between(self, low: float, high: float) -> list[Inequality]:
        return [self._behind_layers(each) for each in self.last.between(low, high)]

    def expressed(self, method: str, scores: Expression) -> Expression:
        return self.last.expressed(method, self.expression.of(scores))

    def log_odds(self, scores: Expression) -> Expression | None:
        return self.last.log_odds(self.expression.of(scores))

    def decisions(self, classes: int, scores: Expression) -> Expression:
        return self.last.decisions(classes, self.expression.of(scores))

    def _behind_layers(self, inequality: Inequality) -> Inequality:
        weights, bound, _, own = inequality
        if own is not None:
            return Inequality(weights, bound, expression=own.of(self.expression))
        if not weights.any():
            return NEVER if bound > 0 else ALWAYS
        read = np.flatnonzero(weights)
        weights, outputs = weights[read], self.expression[read]
        if not outputs.layers:
            slopes, errors = weights @ outputs.sources[None].weights, np.abs(weights) @ outputs.sources[None].errors
            if (errors <= self.spare * np.abs(slopes)).all():
                return Inequality(slopes, bound - float(weights @ outputs.bias + np.abs(weights) @ outputs.bias_error))
        return Inequality(weights, bound, expression=outputs)


class Settled(Head):
    """This stands in for a head whose scores never change, so that `label` always wins."""

    def __init__(self, head: Head, label: int) -> None:
        self._head, self._label = head, label
        self.method, self.epsilon = head.method, head.epsilon

    def outputs(self, scores: Floats) -> Floats:
        return self._head.outputs(scores)

    def classify(self, scores: Floats) -> Indices:
        return np.full(len(scores), self._label)

    def without_layers(self, scores: Floats, errors: Floats) -> tuple[Head, Floats, Floats]:
        last, scores, errors = self._head.without_layers(scores, errors)
        return Settled(last, self._label), scores, errors

    def beats(self, winner: int, loser: int) -> Inequality:
        return NEVER if loser == self._label else ALWAYS

    def leads(self, winner: int, loser: int, margin: float) -> Inequality:
        return self._head.leads(winner, loser, margin)

    def probability(self, labels: Labels, low: float, high: float) -> Ways:
        return self._head.probability(labels, low, high)

    def between(self, low: float, high: float) -> list[Inequality]:
        return self._head.between(low, high)

    def score_weights(self, label: int | None) -> Floats:
        return self._head.score_weights(label)


def both(first: Ways, second: Ways) -> Ways:
    """Return the ways to meet two conditions at once."""
    return [[*one, *other] for one in first for other in second]


def certainty(low: float, high: float, error: float) -> Ways:
    """Limit the sum of the probabilities of all the classes, which is 1 but for the error."""
    return [[] if low <= 1 + error and high >= 1 - error else [NEVER]]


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
            inequalities.append(NEVER)
    return inequalities


def _unit(position: int, size: int) -> Floats:
    return (np.arange(size) == position).astype(np.float64)
