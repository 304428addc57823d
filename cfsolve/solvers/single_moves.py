"""Measures how near a point is to its target, and keeps the best value of each feature when it moves alone."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cfsolve.models.judge import Aim
from cfsolve.models.predictor import Predictor
from cfsolve.problem.layout import Layout, Points
from cfsolve.schema.features import Feature, Numeric
from cfsolve.support.arrays import Flags, Floats, Indices, Integers, Values

_TOLERANCE = 1e-10  # Two merits that differ by less than this share of their size are equal.


class Yardstick(NamedTuple):
    """A yardstick turns one model's outputs into a *merit*, which is higher nearer to the target.

    The *score* is the probability of the aim's classes, or their lead in decision values, or whether one of them is
    predicted, or a regressor's number. The merit is the score, its negative, or minus its distance from two ends.
    """

    method: str
    classes: Flags | None  # These are the aim's classes, among all.
    ends: tuple[float, float]  # The best scores lie between these. Both are infinite where there is no best.

    @classmethod
    def of(cls, predictor: Predictor, aim: Aim) -> "Yardstick":
        """Return the yardstick for a model that has been called once, since only a call shows what a function gives."""
        low, high = aim.ends
        least, most = (0.0, 1.0) if aim.is_probability else (-np.inf, np.inf)
        if aim.avoid or (low <= least and high < most):
            low = high = -np.inf
        elif high >= most:
            low = high = np.inf
        if not aim.labels:
            return cls("predict", None, (low, high))
        method = "predict_proba" if predictor.has_probabilities else "decision_function"
        classes = np.zeros(len(predictor.classes or ()), dtype=np.bool_)
        classes[list(aim.labels)] = True
        return cls(method if predictor.has_outputs or aim.is_probability else "predict", classes, (low, high))

    def ask(self, predictor: Predictor, layout: Layout, points: Points) -> Floats:
        """Have the model itself score the points."""
        if self.method != "predict":
            return self.scores(predictor.call(self.method, layout, points).astype(np.float64))
        predictions = predictor.predict(layout, points)
        if self.classes is None:
            return predictions.astype(np.float64)
        return np.isin(predictions, np.flatnonzero(self.classes)).astype(np.float64)

    def scores(self, outputs: Values) -> Floats:
        """Return the score for each row of the method's outputs."""
        if self.classes is None:
            return outputs
        if outputs.ndim == 1:
            outputs = np.column_stack([np.zeros(len(outputs)), outputs])
        outputs = outputs[:, : len(self.classes)]
        if self.method == "predict_proba":
            return outputs @ self.classes
        if self.classes.all():
            return np.zeros(len(outputs))
        return outputs[:, self.classes].max(axis=1) - outputs[:, ~self.classes].max(axis=1)

    def merits(self, least: Floats, most: Floats) -> Floats:
        """Return the highest merit of any score from `least` to `most`."""
        low, high = self.ends
        if low == np.inf:
            return most
        return -least if high == -np.inf else -np.maximum(np.maximum(low - most, least - high), 0.0)


class Move(NamedTuple):
    """One feature takes this entry, and the merit rises by `gain`."""

    feature: int
    entry: float
    gain: float


class BestMoves:
    """Collects the merits of a row's single moves. `proved` says that no other move is better than those offered."""

    def __init__(self, features: Sequence[Feature], own: Points, own_merit: float) -> None:
        self._features, self._own, self._own_merit = features, own, own_merit
        self._merits = np.full(len(features), own_merit)
        self._offers: list[tuple[Indices, Floats, Floats]] = []
        self.proved = True

    def offer(self, features: Indices, entries: Floats, merits: Floats) -> None:
        """Take note of some moves. A merit is NaN where the model raised."""
        (kept,) = (merits > _above(self._own_merit)).nonzero()
        features, merits = features[kept], merits[kept]
        np.maximum.at(self._merits, features, merits)
        self._offers.append((features, entries[kept], merits))

    def could_improve(self, features: Indices, bounds: Floats) -> Flags:
        """Return whether each bound is above the best merit of its feature."""
        return bounds > _above(self._merits[features])

    def largest(self, n: int) -> list[Move]:
        """Return the best move of the `n` features that gain most. Of equal moves, it is the shortest."""
        if not self._offers:
            return []
        features, entries, merits = map(np.concatenate, zip(*self._offers, strict=True))
        is_best = _above(merits) >= self._merits[features]
        features, entries, gains = features[is_best], entries[is_best], self._merits - self._own_merit
        moves = []
        for f in np.argsort(-gains, kind="stable")[: min(n, np.count_nonzero(gains > 0))].tolist():
            feature, start, tied = self._features[f], self._own[f], entries[features == f]
            if isinstance(feature, Numeric) and feature.is_missing(start):
                start = feature.median
            moves.append(Move(f, float(tied[np.abs(tied - start).argmin()]), float(gains[f])))
        return moves


def _above(merits: Floats | float) -> Floats:
    return merits + _TOLERANCE * np.abs(merits)


def sources_of(layout: Layout) -> list[int]:
    """Return the features that some derived column follows."""
    return [] if layout.following is None else sorted(set().union(*layout.following.sources.values()))


def data_runs(feature: Feature, cuts: Integers | None = None) -> Integers:
    """Return the first and the last index of each run of values that a feature may take, whatever its restrictions.

    A number's runs cover its steps within the data's range, without special codes, and one ends at each of the `cuts`.
    Each category is a run of its own.
    """
    if feature.locked or not isinstance(feature, Numeric):
        return np.tile(np.arange(0 if feature.locked else len(getattr(feature, "categories", ()))), (2, 1))
    low, high = int(feature.grid.ceil(feature.percentiles[0])), int(feature.grid.floor(feature.percentiles[-1]))
    around_holes = [end for first, last in feature.holes for end in (first - 1, last)]
    last = np.unique(np.append(np.array([high, *around_holes]), np.array([], np.int64) if cuts is None else cuts))
    last = last[(low <= last) & (last <= high)]
    return np.array([np.append(low, last + 1)[:-1], last])[:, feature.past_holes(last, 1) == last]
