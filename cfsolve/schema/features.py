"""The four kinds of feature, and the moves that each one allows."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from enum import StrEnum
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cfsolve.schema.grid import Grid


class Direction(StrEnum):
    ANY = "any"
    UP = "up"
    DOWN = "down"


class MaxChange(NamedTuple):
    """How far a value may move from the row's own: in its units, or in percent of its size."""

    amount: Decimal
    percent: bool = False


@dataclass(frozen=True, kw_only=True)
class Feature:
    name: Hashable
    mutable: bool = True
    fillable: bool = False
    weight: float = 1.0
    label: str | None = None
    unit: str | None = None

    @property
    def columns(self) -> tuple[Hashable, ...]:
        return (self.name,)

    def permits(self, old: Any, new: Any) -> bool:
        """Whether `old` may be changed to a different value `new`."""
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class Numeric(Feature):
    grid: Grid
    bounds: tuple[float, float]
    percentiles: tuple[float, ...]  # 101 of them, so the ends are the data's min and max
    mad: float  # median absolute deviation
    direction: Direction = Direction.ANY
    max_change: MaxChange | None = None

    @property
    def span(self) -> float:
        """The cost scale: the data's range, whatever the bounds."""
        return self.percentiles[-1] - self.percentiles[0] or 1.0

    @property
    def median(self) -> float:
        return self.percentiles[50]

    @cached_property
    def index_bounds(self) -> tuple[int, int]:
        """The first and last grid index within the bounds."""
        low, high = np.array(self.bounds, dtype=self.grid.precision).astype(np.float64)
        return int(self.grid.ceil(low)), int(self.grid.floor(high))

    def reach(self, own: NDArray[np.float64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The first and last grid index that each own value may change to; first > last where there is none."""
        first, last = (np.full(len(own), bound) for bound in self.index_bounds)
        present = ~np.isnan(own)
        if self.direction is Direction.UP:
            first[present] = np.maximum(first[present], self.grid.floor(own[present]) + 1)
        if self.direction is Direction.DOWN:
            last[present] = np.minimum(last[present], self.grid.ceil(own[present]) - 1)
        if self.max_change is not None:
            for row in np.flatnonzero(present):
                low, high = self._within_max_change(own[row], self.max_change)
                first[row], last[row] = max(int(first[row]), low), min(int(last[row]), high)
        frozen = ~(self.mutable & (present | self.fillable))
        last[frozen] = first[frozen] - 1
        return first, last

    def _within_max_change(self, own: float, limit: MaxChange) -> tuple[int, int]:
        value = self.decimal(own)
        distance = abs(value) * limit.amount / 100 if limit.percent else limit.amount
        first, last = self.index_bounds
        low = ((value - distance) / self.grid.step).__ceil__()
        high = ((value + distance) / self.grid.step).__floor__()
        return min(low, last + 1), max(high, first - 1)

    def decimal(self, value: float) -> Decimal:
        """The shortest decimal that stands for `value` in the column's dtype."""
        narrow = self.grid.precision(value)
        return Decimal(str(narrow if float(narrow) == value else float(value)))

    def permits(self, old: Any, new: Any) -> bool:
        if pd.isna(new):
            return False
        first, last = self.reach(np.array([np.nan if pd.isna(old) else old], dtype=np.float64))
        return bool(self.grid.values(first[0]) <= new <= self.grid.values(last[0]))


@dataclass(frozen=True, kw_only=True)
class Categorical(Feature):
    """A feature with listed values. A value's *code* is its position in `categories`."""

    categories: tuple[Any, ...]
    choices: tuple[Any, ...] | None = None
    transitions: Mapping[Any, tuple[Any, ...]] = field(default_factory=dict)

    @cached_property
    def codes(self) -> dict[Any, int]:
        return {category: code for code, category in enumerate(self.categories)}

    def permits(self, old: Any, new: Any) -> bool:
        if not self.mutable or new not in self.codes or (self.choices is not None and new not in self.choices):
            return False
        if self.is_missing(old):
            return self.fillable
        return old not in self.transitions or new in self.transitions[old]

    def is_missing(self, value: Any) -> bool:
        return bool(pd.isna(value))


@dataclass(frozen=True, kw_only=True)
class Ordinal(Categorical):
    """Categories in rising order."""

    direction: Direction = Direction.ANY
    max_change: int | None = None  # in levels

    def permits(self, old: Any, new: Any) -> bool:
        if not super().permits(old, new):
            return False
        if self.is_missing(old):
            return True
        if old not in self.codes:
            # An unseen value has no place in the order, so no move from it is known to be up, down or short.
            return self.direction is Direction.ANY and self.max_change is None
        rise = self.codes[new] - self.codes[old]
        wrong_way = self.direction is (Direction.DOWN if rise > 0 else Direction.UP)
        return not wrong_way and (self.max_change is None or abs(rise) <= self.max_change)


@dataclass(frozen=True, kw_only=True)
class Group(Categorical):
    """Columns that change together. Each category is a tuple, with no missing value in it.

    `members` describes the columns one by one, and holds the directions, bounds, choices and transitions that
    were put on them. `mutable`, `fillable` and `weight` live on the group, and its members are all mutable and
    fillable.
    """

    members: tuple[Feature, ...]

    @property
    def columns(self) -> tuple[Hashable, ...]:
        return tuple(member.name for member in self.members)

    def permits(self, old: Any, new: Any) -> bool:
        return super().permits(old, new) and all(
            (not pd.isna(before) and before == after) or member.permits(before, after)
            for member, before, after in zip(self.members, old, new, strict=True)
        )

    def is_missing(self, value: Any) -> bool:
        return any(pd.isna(part) for part in value)
