"""Defines a derived column, and the entries that it adds to a point."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from cfsolve.schema.derived.formula import Columns, Formula, rounded
from cfsolve.schema.features import Feature, Numeric
from cfsolve.support.arrays import Flags, Floats


@dataclass(frozen=True, kw_only=True)
class Derived(Numeric):
    """A derived column follows its sources by a formula.

    It is no feature. It describes its values as a number that never moves does, so that models are read alike on both.
    """

    formula: Formula
    sources: tuple[Hashable, ...]  # These are the features' columns that it reads, also through other derived ones.
    in_data: bool  # Otherwise a pipeline's step makes it, or only rules and formulas read it.
    digits: int | None = None  # The data's column is rounded to this many decimals.
    limits: tuple[float, float] = (-math.inf, math.inf)  # These are the user's bounds.
    capacity: tuple[float, float] = (-math.inf, math.inf)  # Its dtype holds no value outside of these.

    @property
    def is_bounded(self) -> bool:
        return self.limits != (-math.inf, math.inf)

    def unbounded(self) -> Self:
        return replace(self, limits=(-math.inf, math.inf))

    @property
    def allowed_range(self) -> tuple[float, float]:
        """Return the least and greatest value that it may change to."""
        return max(self.limits[0], self.capacity[0]), min(self.limits[1], self.capacity[1])

    def computed(self, old: Columns, new: Columns) -> Floats:
        """Return the formula's values, rounded and cast as the column's are, or NaN where it cannot hold them."""
        values = self.formula.evaluate(old, new)
        with np.errstate(all="ignore"):
            if self.digits is not None:
                values = rounded(values, self.digits)
            values = values.astype(self.grid.precision).astype(np.float64)
        return np.where(
            np.isfinite(values) & (self.capacity[0] <= values) & (values <= self.capacity[1]), values, np.nan
        )

    def admits(self, values: Floats) -> Flags:
        """Return whether it may change to each of these values."""
        low, high = self.allowed_range
        return (low <= values) & (values <= high) & ~np.isin(values, self.special)


@dataclass(frozen=True, kw_only=True)
class Original(Numeric):
    """This entry of a point remembers the row's own entry for a source. It has no column, and no model sees it."""

    source: int  # This is the position of the feature.
    is_followed: bool = True  # Otherwise the derived entries are taken as they are, as in reading a model.


def has_column(axis: Feature) -> bool:
    """Return whether an entry of a point stands for columns of the data."""
    return axis.in_data if isinstance(axis, Derived) else not isinstance(axis, Original)
