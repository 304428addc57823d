"""What a change costs. Every backend takes its costs from here."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cfsolve.errors import CfsolveError, suggestion
from cfsolve.problem.layout import Points
from cfsolve.schema.features import Categorical, Feature, Numeric, Ordinal

COSTS = ("range", "mad", "percentile", "certifai")


def tolerance(cost: Any) -> Any:
    """How much cheaper than an `optimal` answer another row may be."""
    return 1e-6 * np.maximum(1.0, cost)


class Costs:
    """A numeric move costs the distance between two *positions*, which rise with the value.

    Positions are linear in the value, apart from bends at `knots` under the percentile cost.
    """

    def __init__(self, features: Sequence[Feature], name: str) -> None:
        if not isinstance(name, str) or name not in COSTS:
            raise CfsolveError(f"There is no cost {name!r}. {suggestion(name, COSTS)}")
        self.name = name
        self.features = features
        numeric = {f: feature for f, feature in enumerate(features) if isinstance(feature, Numeric)}
        self._numeric_share = len(numeric) / len(features)
        self.weights = np.array([feature.weight for feature in features], dtype=np.float64)
        self.origins = np.zeros(len(features))
        self.slopes = np.zeros(len(features))
        self.knots: dict[int, tuple[NDArray[np.float64], NDArray[np.float64]]] = {}
        for f, feature in numeric.items():
            self.origins[f] = feature.percentiles[0]
            self.slopes[f] = feature.weight * self._per_unit(feature)
            if name == "percentile":
                values, tie = np.unique(feature.percentiles, return_inverse=True)
                ranks = np.bincount(tie, np.linspace(0, 1, len(tie))) / np.bincount(tie)
                self.knots[f] = values, feature.weight * ranks
        spans = [self.slopes[f] * feature.span for f, feature in numeric.items()]
        self.unit = float(np.median(spans or self.weights))  # about what crossing one feature's range costs

    def _per_unit(self, feature: Numeric) -> float:
        if self.name == "certifai":
            return self._numeric_share
        return 1 / (feature.mad if self.name == "mad" and feature.mad else feature.span)

    def position(self, f: int, values: ArrayLike) -> NDArray[np.float64]:
        values = np.asarray(values, dtype=np.float64)
        if f not in self.knots:
            return (values - self.origins[f]) * self.slopes[f]
        knots, ranks = self.knots[f]
        beyond = values - np.clip(values, knots[0], knots[-1])
        return np.interp(values, knots, ranks) + beyond * self.slopes[f]

    def positions(self, points: Points) -> NDArray[np.float64]:
        """`position` for every entry of the points; 0 for the features that are not numeric."""
        positions = (points - self.origins) * self.slopes
        for f in self.knots:
            positions[..., f] = self.position(f, points[..., f])
        return positions

    def level_costs(self, f: int, own: Any) -> NDArray[np.float64]:
        """The cost of changing a feature that is not numeric from the value `own` to each of its categories."""
        feature = self.features[f]
        assert isinstance(feature, Categorical)
        count = len(feature.categories)
        if feature.is_missing(own):
            return np.full(count, feature.weight)
        if self.name == "certifai":
            return np.full(count, feature.weight * (1 - self._numeric_share))
        if isinstance(feature, Ordinal) and own in feature.codes:
            return feature.weight * np.abs(np.arange(count) - feature.codes[own]) / max(count - 1, 1)
        return np.full(count, feature.weight)
