"""States the question that a backend answers for a batch: the allowed moves, their costs and the cap on changes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cfsolve.problem.costs import Costs
from cfsolve.problem.layout import Layout, Points, differs
from cfsolve.problem.obeying import allowed_by
from cfsolve.schema import Schema
from cfsolve.schema.features import Categorical, Direction, Numeric
from cfsolve.support.arrays import for_kernel

KEEP = np.iinfo(np.int64).min  # In place of a grid index or a code, this stands for the row's own value.
_MOST_CACHED_COSTS = 4_000_000
_ANY_VALUE = ...  # This keys the costs that are the same from every value. No category is an ellipsis.


class Moves(NamedTuple):
    """These arrays say what each row (first axis) may do with each feature (second axis)."""

    own: Points
    own_position: NDArray[np.float64]  # This is NaN for a missing number or a special code, whose change is a fill.
    first: NDArray[np.int64]  # A number may change to the grid indices from first to last, but for special codes.
    last: NDArray[np.int64]
    first_position: NDArray[np.float64]
    last_position: NDArray[np.float64]
    level_start: NDArray[np.int64]  # This is where another feature's costs start in `level_costs`.
    level_costs: NDArray[np.float64]  # A category that is not allowed costs infinity. Keeping is always free.
    categories: NDArray[np.int64]  # This counts each feature's categories.
    prices: NDArray[np.void]  # Each feature has one `PRICE`, for all the rows.

    @property
    def is_fill(self) -> NDArray[np.bool_]:
        """Return where a change to a number would be a fill."""
        return np.isnan(self.own_position)

    def category_costs(self, row: int, f: int) -> NDArray[np.float64]:
        """Return one row's part of `level_costs` for a feature that is not numeric."""
        return self.level_costs[self.level_start[row, f] :][: self.categories[f]]


class ActionSet:
    """The action set is a schema and a cost, arranged for work on whole batches."""

    def __init__(self, schema: Schema, costs: Costs) -> None:
        self.schema = schema
        self.costs = costs
        features = schema._axes
        self.grids = {f: feature.grid for f, feature in enumerate(features) if isinstance(feature, Numeric)}
        self._numerators, self._denominators = np.ones((2, len(features)))
        self._first = np.zeros(len(features), dtype=np.int64)
        self._last = self._first - 1
        self._row_dependent: list[tuple[int, Numeric]] = []
        for f, feature in enumerate(features):
            if isinstance(feature, Numeric):
                self._numerators[f], self._denominators[f] = feature.grid.ratio
                if feature.mutable:
                    self._first[f], self._last[f] = feature.index_bounds
                    if feature.direction is not Direction.ANY or feature.max_change is not None:
                        self._row_dependent.append((f, feature))
        # Bounds keep a number from its other special codes. These lie between them, and each acts as one more rule.
        self.inner_codes = [
            (f, code)
            for f, feature in enumerate(features)
            if isinstance(feature, Numeric) and feature.mutable
            for code in feature.special
            if feature.bounds[0] < code < feature.bounds[1]
        ]
        self._categories = np.array([len(getattr(feature, "categories", ())) for feature in features], np.int64)
        self.is_numeric = np.array([isinstance(feature, Numeric) for feature in features])
        self._narrow = [f for f, grid in self.grids.items() if grid.precision is not np.float64]
        self._unfillable = np.array([not feature.fillable for feature in features])
        self._level_costs: dict[tuple[int, Any], NDArray[np.float64]] = {}
        self._cached_costs = 0

    def values(self, indices: NDArray[Any]) -> Points:
        """Return the points with these grid indices and codes."""
        points = indices * self._numerators / self._denominators
        for f in self._narrow:
            points[..., f] = self.grids[f].values(indices[..., f])
        return points

    def nearest_indices(self, points: Points) -> NDArray[np.float64]:
        """Return the grid index nearest to each entry of the points, as a float."""
        return np.rint(points * self._denominators / self._numerators)

    def moves(self, own: Points, layout: Layout) -> Moves:
        """Return what these rows may do."""
        own = for_kernel(own)
        first, last = ends = np.empty((2, *own.shape), dtype=np.int64)
        first[:], last[:] = self._first, self._last
        for f, feature in self._row_dependent:
            first[:, f], last[:, f] = feature.allowed_moves(own[:, f])
        own_position = self.costs.positions(own)
        np.putmask(last, np.isnan(own_position) & self._unfillable, first - 1)
        first_position, last_position = self.costs.positions(self.values(ends))
        levels = *self._level_moves(own, layout), self._categories
        return Moves(own, own_position, first, last, first_position, last_position, *levels, self.costs.prices)

    def _level_moves(self, own: Points, layout: Layout) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        level_start = np.zeros(own.shape, dtype=np.int64)
        vectors = [np.zeros(1)]
        starts: dict[int, int] = {}  # Rows share a vector wherever they can.
        size = 1
        for f, levels in layout.levels.items():
            codes = own[:, f].tolist()
            start_of = {}
            for code in set(codes):
                vector = self._costs_from(f, levels[int(code)])
                if id(vector) not in starts:
                    starts[id(vector)] = size
                    vectors.append(vector)
                    size += len(vector)
                start_of[code] = starts[id(vector)]
            level_start[:, f] = [start_of[code] for code in codes]
        return level_start, np.concatenate(vectors)

    def _costs_from(self, f: int, own: Any) -> NDArray[np.float64]:
        feature = self.schema.features[f]
        assert isinstance(feature, Categorical)
        is_uniform = feature.is_uniform and own not in feature.transitions and not feature.is_missing(own)
        key = (f, _ANY_VALUE if is_uniform or not feature.mutable else own)
        vector = self._level_costs.get(key)
        if vector is None:
            vector = np.where(feature.allowed_moves(own), self.costs.level_costs(f, own), np.inf)
            if self._cached_costs < _MOST_CACHED_COSTS:
                self._cached_costs += len(vector) + 100
                self._level_costs[key] = vector
        return vector


@dataclass(frozen=True)
class Problems:
    """There is one problem for each row. Methods that take `rows` pair `points[i]` with the row `rows[i]`."""

    action_set: ActionSet
    layout: Layout
    moves: Moves
    k: int  # Where there is no cap, this is the number of features.
    fewest_changes: bool = False
    # A search within rules narrows some derived columns: whether each may keep its value, and the ends of its others.
    derived_domains: Mapping[int, tuple[bool, float, float]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.moves.own)

    def take(self, rows: Sequence[int] | NDArray[np.intp]) -> "Problems":
        """Return the problems of these rows."""
        *by_row, level_costs, categories, prices = self.moves
        return replace(self, moves=Moves._make([*(array[rows] for array in by_row), level_costs, categories, prices]))

    def points(self, indices: NDArray[np.int64], rows: Any = slice(None)) -> Points:
        """Return the points that grid indices, codes and `KEEP` stand for."""
        kept = indices == KEEP
        own, values = self.moves.own[rows], self.action_set.values(np.where(kept, 0, indices))
        return np.where(kept | (values == own), own, values)  # -0.0 equals 0.0, and must stay as it is.

    def change_costs(self, points: Points, rows: Any = slice(None)) -> NDArray[np.float64]:
        """Return what each feature of each point costs, which is infinite for a category that is not allowed."""
        moves, costs = self.moves, self.action_set.costs
        changed = differs(points, moves.own[rows])
        spent = costs.numeric_costs(moves.own_position[rows], points) - moves.prices["sunk"]
        if self.layout.levels:
            discrete = list(self.layout.levels)
            codes = np.where(changed[:, discrete], points[:, discrete], 0).astype(np.intp)
            spent[:, discrete] = moves.level_costs.take(moves.level_start[rows][:, discrete] + codes, mode="clip")
        return np.where(changed, spent, 0.0)

    def dearest_plan(self, row: int) -> float:
        """Return a cost that no allowed plan of this row exceeds."""
        moves, own = self.moves, self.moves.own_position[row]
        ends = np.array([moves.first_position[row], moves.last_position[row]])
        dearest = self.action_set.costs.of_distances(ends - own).max(axis=0)
        dearest = np.where(np.isnan(own), self.action_set.costs.fill_costs, dearest)
        dearest[moves.first[row] > moves.last[row]] = 0.0
        for f in self.layout.levels:
            costs = moves.category_costs(row, f)
            dearest[f] = costs.max(initial=0.0, where=costs < np.inf)
        return float(np.sort(dearest)[::-1][: self.k].sum())

    @cached_property
    def ruled(self) -> list[int]:
        """Return the features and derived columns that rules read, and the features with special codes in range."""
        read = {self.layout.feature_of[column] for rule in self.action_set.schema.rules for column in rule.columns}
        return sorted(read.union(f for f, _ in self.action_set.inner_codes))

    @cached_property
    def constrained(self) -> list[int]:
        """Return the features on which the verdict of `obey_rules` depends."""
        following = self.layout.following
        return self.ruled if following is None else sorted(set(self.ruled).union(*following.sources.values()))

    def obey_rules(self, points: Points, rows: Any = slice(None)) -> NDArray[np.bool_]:
        """Return whether each point obeys every rule, moves to no special code, and has allowed derived values."""
        rules = self.action_set.schema.rules
        obeyed = np.ones(len(points), dtype=np.bool_)
        for f, code in self.action_set.inner_codes:
            obeyed &= (points[:, f] != code) | (self.moves.own[rows, f] == code)
        if self.layout.following is not None:
            obeyed &= ~self.layout.following.forbidden(points, self.action_set.schema.derived).any(axis=1)
        if rules:
            old, new = self.moves.own[rows], self.layout.followed(points)
            for rule in rules:
                obeyed &= allowed_by(rule, self.layout.free, old, new)
        return obeyed
