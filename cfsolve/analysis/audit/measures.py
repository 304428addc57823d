"""One group's figures, each between the least and the most that its undecided rows allow."""

from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cfsolve.analysis.audit.sampling import draws, lower_end, upper_end, wilson
from cfsolve.problem.costs import tolerance
from cfsolve.results.base import Question
from cfsolve.results.records.result_arrays import FEASIBLE, INFEASIBLE, OPTIMAL, UNKNOWN, ResultArrays
from cfsolve.support.arrays import Floats


class Figure(NamedTuple):
    low: float  # proof bounds
    high: float
    ci_low: float  # a sampling interval around them
    ci_high: float
    drawn: tuple[Floats, Floats] | None = None  # bootstrap draws of each bound; None for a share

    @property
    def is_point(self) -> bool:
        """Whether the bounds meet: for a cost, to within what `optimal` means."""
        slack = 0.0 if self.drawn is None else 2 * tolerance(self.low)
        return bool(self.high - self.low <= slack)


def share(least: int, most: int, total: int) -> Figure:
    if not total:
        return Figure(np.nan, np.nan, np.nan, np.nan)
    return Figure(least / total, most / total, float(wilson(least, total)[0]), float(wilson(most, total)[1]))


def average(lowest: Floats, highest: Floats, seed: int, median: bool = False) -> Figure:
    """From the samples that make it least and greatest."""
    statistic = np.median if median else np.mean
    low, high = (float(statistic(values)) if len(values) else np.nan for values in (lowest, highest))
    low_draws = draws(lowest, median, seed)
    alike = len(lowest) == len(highest) and bool((np.abs(highest - lowest) <= 2 * tolerance(lowest)).all())
    high_draws = low_draws + (high - low) if alike else draws(highest, median, seed)
    ends = np.minimum(lower_end(low_draws), low), np.maximum(upper_end(high_draws), high)
    return Figure(low, high, *ends, (low_draws, high_draws))


def difference(first: Figure, second: Figure) -> Figure:
    """For independent groups. Shares get Newcombe's interval."""
    low, high = first.low - second.high, first.high - second.low
    if first.drawn is None or second.drawn is None:
        below = np.hypot(first.low - first.ci_low, second.ci_high - second.high)
        above = np.hypot(first.ci_high - first.high, second.low - second.ci_low)
        return Figure(low, high, low - below, high + above)
    ci_low = np.minimum(lower_end(first.drawn[0] - second.drawn[1]), low)
    return Figure(low, high, ci_low, np.maximum(upper_end(first.drawn[1] - second.drawn[0]), high))


def with_least_mean(certain: Floats, optional: Floats) -> Floats:
    """`certain` and whichever of `optional` make the mean least."""
    optional = np.sort(optional)
    counts = len(certain) + np.arange(len(optional) + 1)
    sums = certain.sum() + np.concatenate([[0.0], optional.cumsum()])
    means = np.divide(sums, counts, out=np.full(len(counts), np.inf), where=counts > 0)
    return np.concatenate([certain, optional[: means.argmin()]])


def with_least_median(certain: Floats, optional: Floats) -> Floats:
    """A value lowers the median only if it lies below it, and once one does not, no greater one does."""
    optional = np.sort(optional)

    def is_no_help(j: int) -> bool:
        return len(certain) + j > 0 and bool(optional[j] >= np.median(np.concatenate([certain, optional[:j]])))

    return np.concatenate([certain, optional[: bisect_left(range(len(optional)), True, key=is_no_help)]])


@dataclass(frozen=True)
class Denied:
    """A group's denied rows. `seed` is its own, so that groups are resampled independently."""

    result_arrays: ResultArrays
    question: Question
    seed: int

    def __len__(self) -> int:
        return len(self.result_arrays.status)

    def count(self, *statuses: int) -> int:
        return int(np.isin(self.result_arrays.status, statuses).sum())

    @cached_property
    def n_changes(self) -> Floats:
        return self.result_arrays.changed.sum(axis=1).astype(np.float64)

    @cached_property
    def _most(self) -> Floats:
        """What each row's best plan costs at most."""
        # Where fewer changes come first, the best plan may cost more than the one that was found.
        may_rise = (
            (self.result_arrays.status == FEASIBLE) & (self.n_changes > 1) & (self.question.minimize == "changes")
        )
        return np.where(may_rise, np.inf, self.result_arrays.cost)

    @cached_property
    def recourse(self) -> Figure:
        return share(self.count(OPTIMAL, FEASIBLE), len(self) - self.count(INFEASIBLE), len(self))

    @cached_property
    def burden(self) -> Figure:
        return average(with_least_mean(*self._lower_bounds), self._upper_bounds, self.seed)

    @cached_property
    def median_burden(self) -> Figure:
        return average(with_least_median(*self._lower_bounds), self._upper_bounds, self.seed, median=True)

    @property
    def _lower_bounds(self) -> tuple[Floats, Floats]:
        bounds = self.result_arrays.lower_bound
        return bounds[self.result_arrays.answered], bounds[self.result_arrays.status == UNKNOWN]

    @property
    def _upper_bounds(self) -> Floats:
        return np.concatenate([self._most[self.result_arrays.answered], np.full(self.count(UNKNOWN), np.inf)])

    @cached_property
    def changes(self) -> Figure:
        """The mean number of changes. An undecided row's best plan has anything from one to the cap."""
        free, k = sum(feature.mutable for feature in self.question.schema.features), self.question.k
        cap = free if k is None else min(k, free)
        proved = self.result_arrays.status[self.result_arrays.answered] == OPTIMAL
        found, unknown = self.n_changes[self.result_arrays.answered], np.ones(self.count(UNKNOWN))
        fewest = with_least_mean(np.where(proved, found, 1.0), unknown)
        return average(fewest, -with_least_mean(-np.where(proved, found, cap), -cap * unknown), self.seed)

    def within(self, costs: Floats) -> tuple[Floats, Floats]:
        """For each cost, how many rows surely have recourse for no more, and how many may."""
        status = self.result_arrays.status
        least = np.where(status == OPTIMAL, self.result_arrays.cost, self.result_arrays.lower_bound)[
            status != INFEASIBLE
        ]
        surely = np.searchsorted(np.sort(self._most[self.result_arrays.answered]), costs, side="right")
        return surely.astype(np.float64), np.searchsorted(np.sort(least), costs, side="right").astype(np.float64)
