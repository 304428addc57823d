"""These heads decide between classes by the decisions, or by the separate probabilities, of several members."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, product

import numpy as np

from cfsolve.forms.ir.expressions import Expression
from cfsolve.forms.ir.heads import DOUBLE_EPSILON, Head, Inequality, Labels, Layered, Votes, Ways
from cfsolve.forms.ir.links import normalised
from cfsolve.limits import MAX_GOALS
from cfsolve.support.arrays import Flags, Floats, Indices

_MOST_BALLOTS = 4096  # The members' votes can fall in this many ways, and still be listed one by one.
_WEIGHT_UNIT = 2.0**-10  # Weights that are multiples of this add up without rounding.


@dataclass(frozen=True)
class _Tally(Votes):
    """Tallies that differ at all do so by more than `gap`, so a limit at that distance leaves no near ties."""

    gap: float = 0.0
    method = "predict"

    def beats(self, winner: int, loser: int) -> Inequality:
        return Inequality(super().beats(winner, loser).weights, self.gap if winner > loser else -self.gap)


class HardVote(Layered):
    """Each member gives its weight to the class that it predicts, and the first class with the most weight wins.

    A target is a disjunction of the members' own inequalities, if that is short enough. Otherwise, it is a limit on
    the tallies, in which each member's decision is a step function of its scores.
    """

    def __init__(
        self, members: Sequence[tuple[Head, slice]], weights: Floats, classes: int, decisions: Sequence[Expression]
    ) -> None:
        self._members, self._weights, self._classes = members, weights, classes
        tallies = Expression.stack(decisions).mapped(np.kron(weights, np.eye(classes)), rounding=DOUBLE_EPSILON)
        gap = 0.0 if (weights % _WEIGHT_UNIT).any() else _WEIGHT_UNIT / 2
        super().__init__(tallies, _Tally(classes, float(weights.sum()), gap=gap))

    def outputs(self, scores: Floats) -> Floats:
        """A hard vote has no score to show."""
        return np.full((len(scores), self._classes), np.nan)

    def classify(self, scores: Floats) -> Indices:
        return self._winner([head.classify(scores[:, own]) for head, own in self._members])

    def wins(self, labels: Labels, rivals: Labels) -> Ways:
        if self._classes ** len(self._members) <= _MOST_BALLOTS:
            winners = self._winner(list(np.indices((self._classes,) * len(self._members))))
            by_coalition = [
                [self._member_ways(member, allowed) for member, allowed in enumerate(coalition)]
                for coalition in _coalitions(np.isin(winners, labels))
            ]
            if sum(math.prod(map(len, by_member)) for by_member in by_coalition) <= MAX_GOALS:
                return [list(chain(*choice)) for by_member in by_coalition for choice in product(*by_member)]
        return super().wins(labels, rivals)

    def _winner(self, ballots: Sequence[Indices]) -> Indices:
        """Return the winning classes, given an array of votes for each member. Weights add up in their order."""
        tallies = sum(
            weight * np.eye(self._classes)[votes] for weight, votes in zip(self._weights, ballots, strict=True)
        )
        return np.argmax(tallies, axis=-1)

    def _member_ways(self, member: int, labels: list[int]) -> Ways:
        """Return the ways in which one member predicts one of these classes, over the scores of all the members."""
        rivals = tuple(label for label in range(self._classes) if label not in labels)
        if not rivals:
            return [[]]
        (head, own), count = self._members[member], self._members[-1][1].stop
        return [[_among(each, own, count) for each in way] for way in head.wins(tuple(labels), rivals)]


def _coalitions(is_won: Flags) -> list[list[list[int]]]:
    """Cover the winning ballots with boxes, each of which lists the classes that every member may vote for.

    Each box grows from a ballot that is not yet covered, for as long as all of it wins, as a prime implicant does.
    """
    boxes, is_covered = [], ~is_won
    for ballot in np.argwhere(is_won).tolist():
        if is_covered[tuple(ballot)]:
            continue
        box = [[vote] for vote in ballot]
        for member, label in product(range(len(box)), range(len(is_won))):
            if label not in box[member] and is_won[np.ix_(*box[:member], [label], *box[member + 1 :])].all():
                box[member].append(label)
        is_covered[np.ix_(*box)] = True
        boxes.append(box)
    return boxes


def _among(inequality: Inequality, own: slice, count: int) -> Inequality:
    """Restate an inequality on a member's own scores over all `count` scores."""
    if inequality.expression is not None:
        return inequality._replace(expression=inequality.expression.of(Expression.scores(count)[own]))
    weights = np.zeros(count)
    weights[own] = inequality.weights
    return inequality._replace(weights=weights)


@dataclass(frozen=True)
class Shares(Head):
    """Each class has two scores. The first maximum of the first half wins, and the second half holds shares.

    A probability is a share over the sum of all shares, so a limit on it is linear in them.
    """

    classes: int
    epsilon: float = DOUBLE_EPSILON
    method = "predict_proba"

    def outputs(self, scores: Floats) -> Floats:
        shares = np.maximum(scores[:, self.classes :], np.finfo(np.float64).tiny)
        return shares / shares.sum(axis=1, keepdims=True)

    def classify(self, scores: Floats) -> Indices:
        return scores[:, : self.classes].argmax(axis=1)

    def beats(self, winner: int, loser: int) -> Inequality:
        each = np.eye(2 * self.classes)
        return Inequality(each[winner] - each[loser], -4 * self.epsilon)

    def probability(self, labels: Labels, low: float, high: float) -> Ways:
        is_wanted, slack = np.isin(np.arange(self.classes), labels), self.classes * self.epsilon
        limits = [sign * (is_wanted - end) + slack for sign, end in ((1, low), (-1, high)) if np.isfinite(end)]
        return [[Inequality(np.concatenate([np.zeros(self.classes), weights]), 0.0) for weights in limits]]

    def expressed(self, method: str, scores: Expression) -> Expression:
        if method == "predict_proba":
            return normalised(scores[self.classes :], self.epsilon)
        return scores[: self.classes]
