"""Says what a change costs. Every backend, comparison and audit takes its costs from here."""

from collections.abc import Sequence
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cfsolve.errors import CfsolveError, suggestion
from cfsolve.problem.layout import Layout, Points, differs
from cfsolve.schema.derived import Derived, Original
from cfsolve.schema.features import Categorical, Feature, Numeric, Ordinal

CostName = Literal["range", "squared", "mad", "percentile", "certifai"]
COSTS = get_args(CostName)
# This is what a feature's moves cost. A search that starts from a point that has moved already has paid `sunk`.
PRICE = np.dtype([("down", np.float64), ("up", np.float64), ("sunk", np.float64), ("is_squared", np.bool_)], align=True)


def tolerance(cost: Any) -> Any:
    """Return how much cheaper than an `optimal` answer another row may be."""
    return 1e-6 * np.maximum(1.0, cost)


def move_cost(distance: Any, down: Any, up: Any, is_squared: bool) -> Any:
    """Return the cost of a signed distance between two positions, given the weight of each direction.

    It takes arrays or single numbers, and the kernels compile it as it stands.
    """
    weighted = np.maximum(up * distance, -down * distance)
    return weighted * np.abs(distance) if is_squared else weighted


class Costs:
    """A numeric move is priced by `move_cost`, on the distance between two *positions*, which rise with the value.

    Positions are linear in the value, apart from bends at `knots` under the percentile cost.
    """

    def __init__(self, features: Sequence[Feature], name: str) -> None:
        if not isinstance(name, str) or name not in COSTS:
            raise CfsolveError(f"There is no cost {name!r}. {suggestion(name, COSTS)}")
        self.name = name
        self.features = features
        numeric = {f: feature for f, feature in enumerate(features) if isinstance(feature, Numeric)}
        priced = [f for f, feature in enumerate(features) if not isinstance(feature, Derived | Original)]
        self._numeric_share = sum(f in numeric for f in priced) / len(priced)
        self._codes = [(f, code) for f, feature in numeric.items() for code in feature.special]
        self.is_squared = name == "squared"
        self.down, self.up = np.array([feature.weights for feature in features], dtype=np.float64).T.copy()
        self.fill_costs = np.maximum(self.down, self.up)  # A fill has no direction, so it takes the dearer weight.
        self.prices = np.zeros(len(features), PRICE)
        self.prices["down"], self.prices["up"], self.prices["is_squared"] = self.down, self.up, self.is_squared
        self.origins = np.zeros(len(features))
        self.slopes = np.zeros(len(features))
        self.knots: dict[int, tuple[NDArray[np.float64], NDArray[np.float64]]] = {}
        for f, feature in numeric.items():
            self.origins[f] = feature.percentiles[0]
            self.slopes[f] = self._per_unit(feature)
            if name == "percentile":
                values, tie = np.unique(feature.percentiles, return_inverse=True)
                ranks = np.bincount(tie, np.linspace(0, 1, len(tie))) / np.bincount(tie)
                self.knots[f] = values, ranks
        spans = [self.fill_costs[f] * self.slopes[f] * numeric[f].span for f in priced if f in numeric]
        self.unit = float(np.median(spans or self.fill_costs[priced]))  # Crossing a feature's range costs about this.

    def _per_unit(self, feature: Numeric) -> float:
        if self.name == "certifai":
            return self._numeric_share
        return 1 / (feature.mad if self.name == "mad" and feature.mad else feature.span)

    def position(self, f: int, values: ArrayLike) -> NDArray[np.float64]:
        """Return the positions of some values of one numeric feature."""
        values = np.asarray(values, dtype=np.float64)
        if f not in self.knots:
            return (values - self.origins[f]) * self.slopes[f]
        knots, ranks = self.knots[f]
        beyond = values - np.clip(values, knots[0], knots[-1])
        return np.interp(values, knots, ranks) + beyond * self.slopes[f]

    def positions(self, points: Points) -> NDArray[np.float64]:
        """Return the position of every entry of the points. A category has 0, and a special code NaN as if missing."""
        positions = self._positions_with_codes(points)
        for f, code in self._codes:
            np.copyto(positions[..., f], np.nan, where=points[..., f] == code)
        return positions

    def _positions_with_codes(self, points: Points) -> NDArray[np.float64]:
        positions = (points - self.origins) * self.slopes
        for f in self.knots:
            positions[..., f] = self.position(f, points[..., f])
        return positions

    def numeric_costs(self, own_positions: NDArray[np.float64], points: Points) -> NDArray[np.float64]:
        """Return the cost of changing each number to the point's. A value with no position is filled."""
        # A search may step over a special code, and its costs must go on rising there.
        distances = self._positions_with_codes(points) - own_positions
        return np.where(np.isnan(own_positions), self.fill_costs, self.of_distances(distances))

    def of_distances(self, distances: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return the costs of signed distances between positions, whose last axis has one for each feature."""
        return np.asarray(move_cost(distances, self.down, self.up, self.is_squared))

    def level_positions(self, f: int) -> NDArray[np.float64] | None:
        """Return the positions of a feature's levels, or None if no change to it is longer than another."""
        feature = self.features[f]
        if not isinstance(feature, Ordinal) or self.name == "certifai":
            return None
        return np.arange(len(feature.categories)) / max(len(feature.categories) - 1, 1)

    def mismatch(self, f: int) -> float:
        """Return the unweighted distance between two values that do not both have a position."""
        is_shared = self.name == "certifai" and not isinstance(self.features[f], Numeric)
        return 1 - self._numeric_share if is_shared else 1.0

    def level_costs(self, f: int, own: Any) -> NDArray[np.float64]:
        """Return the cost of changing a feature that is not numeric from the value `own` to each of its categories."""
        feature = self.features[f]
        assert isinstance(feature, Categorical)
        if feature.is_missing(own):
            return np.full(len(feature.categories), self.fill_costs[f])
        if not isinstance(feature, Ordinal) or own not in feature.codes:
            return np.full(len(feature.categories), self.fill_costs[f] * self.mismatch(f))
        positions, shifts = self.level_positions(f), np.arange(len(feature.categories)) - feature.codes[own]
        lengths = self.mismatch(f) if positions is None else positions[np.abs(shifts)]
        return np.asarray(move_cost(np.sign(shifts) * lengths, self.down[f], self.up[f], is_squared=False))

    def of_changes(self, layout: Layout, own: Points, points: Points) -> NDArray[np.float64]:
        """Return what each change costs, allowed or not. A move to a missing, special or unseen value is NaN."""
        changed = differs(points, own)
        spent = self.numeric_costs(self.positions(own), points)
        spent[np.isnan(self.positions(points))] = np.nan
        for f, levels in layout.levels.items():
            for code in np.unique(own[changed[:, f], f]):
                movers = changed[:, f] & (own[:, f] == code)
                prices = np.append(self.level_costs(f, levels[int(code)]), np.nan)
                spent[movers, f] = prices.take(points[movers, f].astype(np.intp), mode="clip")
        return np.where(changed, spent, 0.0)
