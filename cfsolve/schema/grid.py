"""Defines the values that a numeric feature may move to."""

from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import SupportsFloat

import numpy as np
from numpy.typing import ArrayLike

from cfsolve.support.arrays import Floats, Integers

LARGEST_INDEX = 2**53
FINEST_DECIMALS = 22  # 10**22 is the last power of ten that a float holds exactly.


@dataclass(frozen=True)
class Grid:
    """A grid holds the exact decimal multiples of `step`, cast to `precision`. A value's *index* is its multiple."""

    step: Decimal
    precision: type[np.floating] = np.float64

    @cached_property
    def ratio(self) -> tuple[float, float]:
        """Return the step as a fraction. One division of whole numbers gives the nearest float to each multiple."""
        numerator, denominator = self.step.as_integer_ratio()
        return float(numerator), float(denominator)

    @cached_property
    def _largest_size(self) -> float:
        """Return the size up to which values have an index."""
        numerator, denominator = self.ratio
        return min(LARGEST_INDEX * numerator / denominator, float(np.nextafter(np.finfo(self.precision).max, 0)))

    def is_exact_to(self, size: float) -> bool:
        """Return whether `values` is exact for multiples up to `size`, with room to add or subtract two indices."""
        numerator, denominator = self.step.as_integer_ratio()
        room = LARGEST_INDEX // 2
        return denominator <= 10**FINEST_DECIMALS and numerator <= room and size * denominator <= room

    def values(self, indices: ArrayLike) -> Floats:
        """Return the values at these indices."""
        numerator, denominator = self.ratio
        multiples = np.asarray(indices) * numerator / denominator
        return multiples.astype(self.precision, copy=False).astype(np.float64, copy=False)

    def floor(self, values: ArrayLike) -> Integers:
        """Return the largest index whose value is at most each of `values`."""
        numerator, denominator = self.ratio
        limit = np.minimum(np.maximum(np.asarray(values, dtype=np.float64), -self._largest_size), self._largest_size)
        # Everything up to the midpoint between two floats of this precision is cast to the lower one.
        below = round_down(limit, self.precision)
        midpoint = below / 2 + np.nextafter(below.astype(self.precision), np.inf).astype(np.float64) / 2
        indices = np.floor(midpoint * denominator / numerator).astype(np.int64)
        indices = indices + (self.values(indices + 1) <= limit)
        return indices - (self.values(indices) > limit)

    def ceil(self, values: ArrayLike) -> Integers:
        """Return the smallest index whose value is at least each of `values`."""
        return -self.floor(np.negative(values))


def round_down(values: ArrayLike, precision: type[np.floating]) -> Floats:
    """Return the largest floats of `precision` that are at most `values`."""
    exact = np.asarray(values, dtype=np.float64)
    if precision is np.float64:
        return exact
    with np.errstate(over="ignore"):
        nearest = exact.astype(precision)
        return np.where(nearest > exact, np.nextafter(nearest, precision(-np.inf)), nearest).astype(np.float64)


def cast(value: SupportsFloat, precision: type[np.floating]) -> float:
    """Return the nearest float of `precision`, which is infinite past its range."""
    with np.errstate(over="ignore"):
        return float(precision(float(value)))


def shortest_decimal(value: float, precision: type[np.floating]) -> Decimal:
    """Return the shortest decimal that rounds to `value` in `precision`, or in float64 if it is no such float."""
    wide = float(value)
    narrow = precision is not np.float64 and cast(wide, precision) == wide
    return Decimal(str(precision(wide)) if narrow else repr(wide))
