"""Gaps between groups: as they are, among like applicants, and from one audit to another.

A table of gaps has a budget of false findings, which Bonferroni's rule shares equally among its comparisons.
"""

from bisect import bisect_left
from collections.abc import Sequence
from typing import Any

import numpy as np

from cfsolve.analysis.audit.estimates import FEWEST_FOR_AN_INTERVAL, Mean, Median, Share
from cfsolve.analysis.audit.measures import MEASURES, Cohort
from cfsolve.analysis.audit.sampling import TAIL, Figure, difference, exact_share, margin_of_error, ratio
from cfsolve.support.arrays import Flags, Indices

# An audit's 5% is split once and for all, so that adding control features changes no other verdict.
GAPS_BUDGET, ADJUSTED_BUDGET = 0.04, 0.01
CHANGES_BUDGET = 0.05  # A comparison of two audits is a question of its own.
_ROUNDING = 1e-9  # Equal figures can differ by this share, which is no gap.

Line = dict[str, Any]


def tail_for(budget: float, cohorts: Sequence[Cohort]) -> float:
    """Return the chance that each side of each comparison with the reference may have of a false finding."""
    compared = sum(len(cohort.rows) > 0 for cohort in cohorts) - 1
    return budget / (2 * len(MEASURES) * max(compared, 1))


def gap(own: Mean, reference: Mean, tail: float) -> Line:
    """Return the columns of `Audit.gaps` for one group and measure."""
    if own is reference:
        zero = np.nan if np.isnan(own.figure.low) else 0.0
        gap_figure, quotient = Figure(zero, zero, zero, zero), Figure(*[zero + 1] * 4)
        point, significant = zero, False
    else:
        gap_figure, quotient = difference(own.figure, reference.figure), ratio(own.figure, reference.figure)
        point = _point(own) - _point(reference)
        significant = _excludes_zero(difference(own.at(tail), reference.at(tail)), own)
    ratios = {f"ratio_{end}": value for end, value in quotient._asdict().items()}
    return {"difference": point, **gap_figure._asdict(), **ratios, "significant": significant}


def proved_sign(line: Line) -> int:
    """Return 1 or -1 if the proof bounds put a gap above or below zero, and else 0."""
    return int(line["ratio_low"] > 1 + _ROUNDING) - int(line["ratio_high"] < 1 - _ROUNDING)


def smallest_visible_gap(own: Share, reference: Share, tail: float) -> float:
    """Return the least gap that would be significant at these sizes, in the direction with more room, or else NaN."""
    base, size = reference.at(tail), own.highest.size
    rising = base.low + base.high <= 1

    def gap_with(steps: int) -> float:
        counted = steps if rising else size - steps
        figure = difference(exact_share(counted, counted, size, tail), base)
        is_visible = figure.ci_low > 0 if rising else figure.ci_high < 0
        return max(abs(figure.low), abs(figure.high)) if is_visible else np.nan

    steps = bisect_left(range(size), True, key=lambda steps: not np.isnan(gap_with(steps)))
    return gap_with(steps)


class Standardiser:
    """Gives cohorts the whole sample's mix of strata by weighting their rows, which is direct standardisation."""

    def __init__(self, strata: Indices, reference: Cohort) -> None:
        self._strata, self._sizes, self._reference = strata, np.bincount(strata), reference
        self._in_reference = self._counts(reference) > 0
        self._references: dict[bytes, Cohort] = {}

    def pair(self, cohort: Cohort) -> tuple[Cohort, Cohort, float]:
        """Return the cohort and the reference over the strata in which both have rows, and those strata's share."""
        shared = self._in_reference & (self._counts(cohort) > 0)
        if shared.tobytes() not in self._references:
            self._references[shared.tobytes()] = self._weighted(self._reference, shared)
        reference = self._references[shared.tobytes()]
        own = reference if cohort is self._reference else self._weighted(cohort, shared)
        return own, reference, float(self._sizes[shared].sum() / self._sizes.sum())

    def _counts(self, cohort: Cohort) -> Indices:
        return np.bincount(self._strata[cohort.rows], minlength=len(self._sizes))

    def _weighted(self, cohort: Cohort, shared: Flags) -> Cohort:
        rows = cohort.rows[shared[self._strata[cohort.rows]]]
        strata = self._strata[rows]
        weights = self._sizes[strata] / self._counts(cohort)[strata]
        return Cohort(cohort.outcomes, rows, weights / weights.mean() if len(rows) else weights)


def change_in_gap(own: tuple[Mean, Mean], reference: tuple[Mean, Mean], pairing: Indices | None, tail: float) -> Line:
    """Return the columns of `Audit.against` for one group and measure.

    Each pair holds the measure in this audit and in the other. `pairing` has, for each of the other's rows, the
    position of the same row in this audit, or is None if the rows differ.
    """
    if not all(map(_can_be_paired, (*own, *reference))):
        pairing = None

    def at(level: float) -> Figure:
        return difference(_change(*own, pairing, level), _change(*reference, pairing, level))

    now, before = (_point(one) - _point(base) for one, base in zip(own, reference, strict=True))
    if own[0] is reference[0]:
        figure, significant = Figure(*[now - before] * 4), False
    else:
        figure, significant = at(TAIL), _excludes_zero(at(tail), own[0])
    points = {"gap": now, "other_gap": before, "difference": now - before}
    return points | figure._asdict() | {"significant": significant, "paired": pairing is not None}


def _can_be_paired(estimate: Mean) -> bool:
    """Tell whether each row has one known part in the estimate. It has none in a median, which is no sum."""
    least = 1 if isinstance(estimate, Share) else FEWEST_FOR_AN_INTERVAL
    same_rows = estimate.lowest.size == estimate.highest.size >= least
    return same_rows and estimate.is_point and not isinstance(estimate, Median)


def _change(now: Mean, before: Mean, pairing: Indices | None, tail: float) -> Figure:
    """Return how one group's figure changed. What a row contributes to both audits cancels."""
    if pairing is None:
        return difference(now.figure, before.figure) if tail == TAIL else difference(now.at(tail), before.at(tail))
    new, old = now.highest, before.highest
    rows = np.concatenate([new.rows, pairing[old.rows]])
    contributions = np.bincount(rows, np.concatenate([new.contributions(), -old.contributions()]))
    below = margin_of_error(-contributions, old.shift_by(before.ceiling) - new.shift_by(now.floor), tail)
    above = margin_of_error(contributions, new.shift_by(now.ceiling) - old.shift_by(before.floor), tail)
    low, high = now.bounds[0] - before.bounds[1], now.bounds[1] - before.bounds[0]
    return Figure(low, high, low - below, high + above)


def _point(estimate: Mean) -> float:
    """Return the figure if its proof bounds meet, and otherwise NaN."""
    return estimate.bounds[1] if estimate.is_point else np.nan


def _excludes_zero(figure: Figure, of: Mean) -> bool:
    noise = _ROUNDING * abs(of.bounds[0])
    return bool(figure.ci_low > noise or figure.ci_high < -noise)
