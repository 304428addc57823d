"""Shares, means and medians of weighted rows, each between the least and the most that undecided rows allow."""

import math
from bisect import bisect_left
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cfsolve.analysis.audit.sampling import NO_FIGURE, TAIL, Figure, exact_share, margin_of_error, median_rank, wilson
from cfsolve.problem.costs import tolerance
from cfsolve.support.arrays import Floats, Indices

FEWEST_FOR_AN_INTERVAL = 20  # Fewer plans than this say too little about their spread.
_ROUNDING = 1e-12


class Sample(NamedTuple):
    """A value and a weight for each of some rows, which are given by their positions in the audit."""

    values: Floats
    weights: Floats
    rows: Indices

    @property
    def size(self) -> int:
        return len(self.values)

    def take(self, which: slice | Indices) -> "Sample":
        return Sample(self.values[which], self.weights[which], self.rows[which])

    def joined(self, other: "Sample") -> "Sample":
        return Sample(*(np.concatenate(pair) for pair in zip(self, other, strict=True)))

    def negated(self) -> "Sample":
        return self._replace(values=-self.values)

    def sorted(self) -> "Sample":
        return self.take(np.argsort(self.values))

    def mean(self) -> float:
        return float(self.values @ self.weights / self.weights.sum()) if self.size else np.nan

    def median(self) -> float:
        return float(self.quantiles(0.5 - _ROUNDING, 0.5 + _ROUNDING).mean()) if self.size else np.nan

    def quantiles(self, *levels: float) -> Floats:
        """Return for each level the first value, in rising order, that brings the share of the weight up to it."""
        ordered = self.sorted()
        cumulative = ordered.weights.cumsum()
        return ordered.values.take(np.searchsorted(cumulative, np.array(levels) * cumulative[-1]), mode="clip")

    def contributions(self) -> Floats:
        """Return what each row contributes to the error of the mean."""
        return self.weights * (self.values - self.mean()) / self.weights.sum()

    def shift_by(self, value: float) -> float:
        """Return how far one more row, of this value and the greatest weight, would move the mean."""
        heaviest = self.weights.max()
        return float(heaviest * (value - self.mean()) / (self.weights.sum() + heaviest))


def with_least_mean(certain: Sample, optional: Sample) -> Sample:
    """Return `certain` with whichever rows of `optional` make the mean least."""
    optional = optional.sorted()
    weights = certain.weights.sum() + np.append(0.0, optional.weights.cumsum())
    sums = certain.values @ certain.weights + np.append(0.0, (optional.values * optional.weights).cumsum())
    means = np.divide(sums, weights, out=np.full(len(weights), np.inf), where=weights > 0)
    return certain.joined(optional.take(slice(means.argmin())))


def with_least_median(certain: Sample, optional: Sample) -> Sample:
    """Return `certain` with whichever rows of `optional` make the median least.

    A value lowers the median only if it lies below it, and once one does not, no greater one does.
    """
    optional = optional.sorted()

    def is_no_help(j: int) -> bool:
        return bool(optional.values[j] >= certain.joined(optional.take(slice(j))).median())

    return certain.joined(optional.take(slice(bisect_left(range(optional.size), True, key=is_no_help))))


@dataclass
class Mean:
    """A mean, from the samples that make it least and greatest. An unseen row lies between `floor` and `ceiling`."""

    lowest: Sample
    highest: Sample
    floor: float = 0.0
    ceiling: float = 1.0
    _figures: dict[float, Figure] = field(default_factory=dict, init=False)

    @cached_property
    def bounds(self) -> tuple[float, float]:
        return self.lowest.mean(), self.highest.mean()

    @property
    def is_point(self) -> bool:
        """Whether the bounds meet, to within what `optimal` means."""
        low, high = self.bounds
        return bool(high - low <= 2 * tolerance(low))

    @property
    def figure(self) -> Figure:
        """The bounds and the 95% interval that are shown."""
        return self.at(TAIL)

    def at(self, tail: float) -> Figure:
        """Return the bounds, and an interval that misses the truth on each side with at most this chance."""
        if tail not in self._figures:
            self._figures[tail] = self._with_interval(tail) if self.highest.size else NO_FIGURE
        return self._figures[tail]

    def _with_interval(self, tail: float) -> Figure:
        if self.highest.size < FEWEST_FOR_AN_INTERVAL:
            return Figure(*self.bounds, np.nan, np.nan)
        return Figure(*self.bounds, *self._interval(tail))

    def _interval(self, tail: float) -> tuple[float, float]:
        low, high = self.bounds
        below = margin_of_error(-self.lowest.contributions(), -self.lowest.shift_by(self.floor), tail)
        if math.isinf(high):
            return max(low - below, self.floor), high
        above = margin_of_error(self.highest.contributions(), self.highest.shift_by(self.ceiling), tail)
        return max(low - below, self.floor), high + above


class Share(Mean):
    """A mean of zeros and ones. Where no row is weighted, it has the intervals that are known for counts."""

    @property
    def counts(self) -> tuple[int, int, int]:
        """The least and the most rows that are counted, and the rows in all."""
        return int(self.lowest.values.sum()), int(self.highest.values.sum()), self.highest.size

    @property
    def is_point(self) -> bool:
        return self.bounds[0] == self.bounds[1]

    @cached_property
    def _is_weighted(self) -> bool:
        return not np.allclose(self.highest.weights, 1)

    @cached_property
    def figure(self) -> Figure:
        return self.at(TAIL) if self._is_weighted else share_of(*self.counts)

    def _with_interval(self, tail: float) -> Figure:
        if not self._is_weighted:
            return exact_share(*self.counts, tail)
        ci_low, ci_high = self._interval(tail)
        return Figure(*self.bounds, ci_low, min(ci_high, 1.0))


class Median(Mean):
    """A median. Its interval lies between two of the sample's own values, and assumes nothing of their distribution."""

    @cached_property
    def bounds(self) -> tuple[float, float]:
        return self.lowest.median(), self.highest.median()

    def _interval(self, tail: float) -> tuple[float, float]:
        # Costs come in clumps, for which an exact interval of each median gives too short a one for their gap.
        below, above = _median_level(self.lowest, tail / 2), _median_level(self.highest, tail / 2)
        ci_low = float(self.lowest.quantiles(below)[0]) if below > 0 else self.floor
        ci_high = float(self.highest.quantiles(1 - above)[0]) if above > 0 else np.inf
        return ci_low, ci_high


def share_of(least: int, most: int, total: int) -> Figure:
    """Return a share of counted rows, with Wilson's interval."""
    if not total:
        return NO_FIGURE
    return Figure(least / total, most / total, float(wilson(least, total)[0]), float(wilson(most, total)[1]))


def _median_level(sample: Sample, tail: float) -> float:
    """Return the level of the quantile that bounds the median from below. Weighted rows count as fewer rows."""
    size = float(sample.weights.sum() ** 2 / (sample.weights @ sample.weights))
    return (median_rank(size, tail) - 0.5) / size
