"""Defines the four kinds of feature, and the moves that each one allows."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from enum import StrEnum
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cfsolve.limits import MAX_CATEGORIES
from cfsolve.schema.boxing import Boxing
from cfsolve.schema.grid import Grid, cast, shortest_decimal
from cfsolve.support.arrays import Flags, Floats, Indices, Integers


class Direction(StrEnum):
    """This says which way an ordered feature may move."""

    ANY = "any"
    UP = "up"
    DOWN = "down"


class Lock(StrEnum):
    """A lock says why inference found no values that a column could move to."""

    EMPTY = "empty"
    IDENTIFIER = "identifier"
    MANY = "many-categories"
    MAGNITUDE = "magnitude"
    TIME = "time"
    OPAQUE = "opaque"

    @property
    def reason(self) -> str:
        return _LOCK_WORDING[self][0]

    @property
    def remedy(self) -> str:
        return _LOCK_WORDING[self][1]


_LOCK_WORDING = {
    Lock.EMPTY: ("has no values in the data", "Infer the schema from data in which it has some."),
    Lock.IDENTIFIER: ("looks like an identifier or free text", "If it is neither, list it under categorical."),
    Lock.MANY: (f"has more than {MAX_CATEGORIES:,} categories", "Merge the rare ones."),
    Lock.MAGNITUDE: ("has values too large or too small for exact steps", "Rescale the column."),
    Lock.TIME: (
        "holds dates or times",
        "Give the model a number instead, such as an age in days. Dates that are text can be declared categorical.",
    ),
    Lock.OPAQUE: ("holds values other than text, numbers and booleans", "Convert it with astype."),
}


class Hint(StrEnum):
    """A hint is what the data suggests that a column is. It is printed, and changes no answer."""

    IDENTIFIER = "identifier"
    CODES = "codes"
    HEAVY_TAIL = "heavy-tail"
    AMOUNTS = "amounts-as-text"


class MaxChange(NamedTuple):
    """This limits how far a value may move from the row's own: in its units, or in percent of its size."""

    amount: Decimal
    percent: bool = False
    cap: Decimal | None = None  # This is in units, where a limit of each sort was set.

    def distance(self, own: Fraction) -> Fraction:
        """Return how far this value may move."""
        distance = abs(own) * Fraction(self.amount) / 100 if self.percent else Fraction(self.amount)
        return distance if self.cap is None else min(distance, Fraction(self.cap))


@dataclass(frozen=True, kw_only=True)
class Feature:
    """A feature is one column, or a group of them, that changes as one and counts once towards `k`."""

    name: Hashable
    mutable: bool = True
    fillable: bool = False
    weight: float | tuple[float, float] = 1.0  # A pair has one weight for moving down, and another for moving up.
    label: str | None = None
    unit: str | None = None
    locked: Lock | None = None  # This says why the feature cannot be made mutable.
    hint: Hint | None = None
    special: tuple[Any, ...] = ()  # These codes behave as missing values.
    # The data had a missing value in this column. It bears on no plan, so it does not make two schemas differ.
    has_missing: bool = field(default=False, compare=False)

    @property
    def columns(self) -> tuple[Hashable, ...]:
        """Return the names of the data's columns that the feature covers."""
        return (self.name,)

    @property
    def parts(self) -> tuple["Feature", ...]:
        """Return a feature for each of the columns: a group's members, or else this feature alone."""
        return (self,)

    @property
    def weights(self) -> tuple[float, float]:
        """Return the weight of a move down, and that of a move up."""
        return self.weight if isinstance(self.weight, tuple) else (self.weight, self.weight)

    def permits(self, old: Any, new: Any) -> bool:
        """Return whether `old` may be changed to a different value `new`."""
        raise NotImplementedError

    def is_missing(self, value: Any) -> bool:
        """Return whether the value is missing or a special code. Nothing moves to it, and leaving it is a fill."""
        return bool(pd.isna(value)) or value in self.special


@dataclass(frozen=True, kw_only=True)
class Numeric(Feature):
    """A numeric feature moves to the multiples of a step that lie within its bounds."""

    grid: Grid
    bounds: tuple[float, float]
    percentiles: tuple[float, ...]  # There are 101, so the ends are the data's least and greatest value.
    mad: float  # This is the median absolute deviation.
    boxing: Boxing | None = None
    direction: Direction = Direction.ANY
    max_change: MaxChange | None = None

    @property
    def data_range(self) -> tuple[float, float]:
        """Return the data's least and greatest value, which are the default bounds."""
        return self.percentiles[0], self.percentiles[-1]

    @property
    def span(self) -> float:
        """Return the cost scale, which is the data's range whatever the bounds."""
        return self.percentiles[-1] - self.percentiles[0] or 1.0

    @property
    def median(self) -> float:
        return self.percentiles[50]

    @cached_property
    def index_bounds(self) -> tuple[int, int]:
        """Return the first and last grid index that a value may change to."""
        low, high = np.array(self.bounds, dtype=self.grid.precision).astype(np.float64)
        negated_first, last = self.grid.floor([-low, high]).tolist()
        return int(self.past_holes(-negated_first, 1)), int(self.past_holes(last, -1))

    @cached_property
    def holes(self) -> list[tuple[int, int]]:
        """Return the first and last grid index of each special code that is on the grid, in rising order."""
        ends = ((code, int(self.grid.ceil(code)), int(self.grid.floor(code))) for code in self.special)
        return [(first, last) for code, first, last in ends if self.grid.values(first) == code]

    def past_holes(self, indices: Any, direction: int) -> Any:
        """Return each grid index, or for that of a special code the nearest other one above (1) or below (-1) it."""
        for first, last in self.holes[::direction]:
            beyond = last + 1 if direction > 0 else first - 1
            indices = np.where((first <= indices) & (indices <= last), beyond, indices)
        return indices

    def allowed_moves(self, own: Floats) -> tuple[Integers, Integers]:
        """Return the first and last grid index that each own value may change to. If there is none, first > last.

        Neither is a special code, but there may be holes between them.
        """
        first, last = (np.full(len(own), bound) for bound in self.index_bounds)
        present = ~np.isnan(own)
        for code in self.special:
            present &= own != code
        if self.direction is Direction.UP:
            first[present] = np.maximum(first[present], self.grid.floor(own[present]) + 1)
        if self.direction is Direction.DOWN:
            last[present] = np.minimum(last[present], self.grid.ceil(own[present]) - 1)
        if self.max_change is not None:
            for row in np.flatnonzero(present):
                low, high = self._within_max_change(own[row], self.max_change)
                first[row], last[row] = max(int(first[row]), low), min(int(last[row]), high)
        first, last = self.past_holes(first, 1), self.past_holes(last, -1)
        frozen = ~(self.mutable & (present | self.fillable))
        last[frozen] = first[frozen] - 1
        return first, last

    def _within_max_change(self, own: float, limit: MaxChange) -> tuple[int, int]:
        lowest, highest = self._window(own, limit)
        first, last = self.index_bounds
        step = Fraction(self.grid.step)
        low, high = math.ceil(lowest / step), math.floor(highest / step)
        return min(low, last + 1), max(high, first - 1)

    def _window(self, own: float, limit: MaxChange) -> tuple[Fraction, Fraction]:
        value = Fraction(self.decimal(own))
        distance = limit.distance(value)
        return value - distance, value + distance

    def decimal(self, value: float) -> Decimal:
        """Return the shortest decimal that stands for `value` in the column's dtype."""
        return shortest_decimal(value, self.grid.precision)

    def permits(self, old: Any, new: Any) -> bool:
        """Return whether the restrictions allow the change. The step is none of them, so `new` may be off the grid."""
        if not self.mutable or self.is_missing(new) or not self.bounds[0] <= float(new) <= self.bounds[1]:
            return False
        if self.is_missing(old):
            return self.fillable
        before, after = float(old), float(new)
        if self.direction is (Direction.DOWN if after > before else Direction.UP):
            return False
        if self.max_change is None:
            return True
        low, high = (cast(end, self.grid.precision) for end in self._window(before, self.max_change))
        return low <= after <= high


@dataclass(frozen=True, kw_only=True)
class Categorical(Feature):
    """A categorical feature has listed values. A value's *code* is its position in `categories`."""

    categories: tuple[Any, ...]
    choices: tuple[Any, ...] | None = None
    transitions: Mapping[Any, tuple[Any, ...]] = field(default_factory=dict, hash=False)

    @cached_property
    def codes(self) -> dict[Any, int]:
        return {category: code for code, category in enumerate(self.categories)}

    def value_in(self, column: Hashable, code: int) -> Any:
        """Return the value that one of the feature's columns has in the category with this code."""
        return self.categories[code]

    def permits(self, old: Any, new: Any) -> bool:
        return new in self.codes and bool(self.allowed_moves(old)[self.codes[new]])

    def allowed_moves(self, own: Any) -> Flags:
        """Return, for each code, whether `own` may change to that category."""
        missing = self.is_missing(own)
        allowed = self._chosen & (self.mutable and (self.fillable or not missing))
        return allowed & self._among(self.transitions[own]) if not missing and own in self.transitions else allowed

    @cached_property
    def _chosen(self) -> Flags:
        return np.ones(len(self.categories), dtype=np.bool_) if self.choices is None else self._among(self.choices)

    def _among(self, values: tuple[Any, ...]) -> Flags:
        listed = np.zeros(len(self.categories), dtype=np.bool_)
        listed[[self.codes[value] for value in values]] = True
        return listed

    @property
    def is_uniform(self) -> bool:
        """Return whether moves and their costs are the same from every value, transitions and fills aside."""
        return True


@dataclass(frozen=True, kw_only=True)
class Ordinal(Categorical):
    """An ordinal feature has its categories, or *levels*, in rising order."""

    direction: Direction = Direction.ANY
    max_change: int | None = None  # This counts levels.

    @property
    def is_uniform(self) -> bool:
        return False

    def allowed_moves(self, own: Any) -> Flags:
        allowed = super().allowed_moves(own)
        if self.is_missing(own):
            return allowed
        if own not in self.codes:
            # An unseen value has no place in the order, so no move from it is known to be up, down or short.
            return allowed & (self.direction is Direction.ANY and self.max_change is None)
        rise = np.arange(len(allowed)) - self.codes[own]
        if self.direction is not Direction.ANY:
            allowed &= (rise > 0) == (self.direction is Direction.UP)
        return allowed if self.max_change is None else allowed & (np.abs(rise) <= self.max_change)


@dataclass(frozen=True, kw_only=True)
class Group(Categorical):
    """A group's columns change together. Each category is a tuple, with no missing value in it.

    `members` describes the columns one by one, and holds the directions, bounds, choices and transitions
    that were put on them. `mutable`, `fillable` and `weight` live on the group, and its members are all
    mutable and fillable.
    """

    members: tuple[Feature, ...]

    @cached_property
    def columns(self) -> tuple[Hashable, ...]:
        return tuple(member.name for member in self.members)

    @property
    def parts(self) -> tuple[Feature, ...]:
        return self.members

    def value_in(self, column: Hashable, code: int) -> Any:
        return self.categories[code][self.columns.index(column)]

    def allowed_moves(self, own: Any) -> Flags:
        allowed = super().allowed_moves(own)
        for part, (values, positions) in self._restricted.items():
            kept = not pd.isna(own[part]) and np.array([value == own[part] for value in values])
            allowed &= (_permitted(self.members[part], own[part], values) | kept)[positions]
        return allowed

    @property
    def is_uniform(self) -> bool:
        return not self._restricted

    @cached_property
    def _restricted(self) -> dict[int, tuple[list[Any], Indices]]:
        """Return the distinct values of each member that could refuse a move, and each category's position in them.

        A group of dummies has many members, and seldom any such.
        """
        restricted = {}
        for part, (member, column) in enumerate(zip(self.members, zip(*self.categories, strict=True), strict=True)):
            values = list(dict.fromkeys(column))
            if depends_on_own_value(member) or not _permitted(member, np.nan, values).all():
                position = {value: index for index, value in enumerate(values)}
                restricted[part] = values, np.array([position[value] for value in column])
        return restricted

    def is_missing(self, value: Any) -> bool:
        return any(member.is_missing(part) for member, part in zip(self.members, value, strict=True))


def depends_on_own_value(feature: Feature) -> bool:
    """Return whether a direction, a `max_change` or transitions limit the feature's moves."""
    if isinstance(feature, Numeric | Ordinal) and (feature.direction, feature.max_change) != (Direction.ANY, None):
        return True
    return isinstance(feature, Categorical) and bool(feature.transitions)


def _permitted(feature: Feature, old: Any, values: list[Any]) -> Flags:
    """Return what `permits` says of each of the values."""
    if isinstance(feature, Categorical):
        return np.append(feature.allowed_moves(old), False)[[feature.codes.get(value, -1) for value in values]]
    return np.array([feature.permits(old, value) for value in values])
