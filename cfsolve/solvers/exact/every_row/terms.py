"""A linear model's term for one feature is traced over that feature's slots, where its extremes can be read off."""

from typing import NamedTuple

import numpy as np

from cfsolve.forms.ir.terms import Terms
from cfsolve.problem.layout import Layout
from cfsolve.solvers.possible.slots import HeldNumbers, Slots
from cfsolve.support.arrays import Floats

_SAMPLES = 2**18  # A curved term is traced at up to this many numbers.


class TermTrace(NamedTuple):
    """This gives a term's `gains` at some rising `entries`, and bounds what it does between them."""

    entries: Floats
    gains: Floats
    overshoot: float  # Between neighbouring entries, the term passes the gains at both by at most this.
    skips_curve: bool  # Some numbers on a curve are not among the entries.
    error: float  # This bounds the model's own rounding.


def trace_term(terms: Terms, layout: Layout, f: int, slots: Slots, weights: Floats) -> TermTrace:
    """Trace the term of feature `f` in the score that has these weights.

    In a slot the term is a line plus some monotone curves. Between two numbers it can therefore overshoot only by the
    lesser of what its rising parts rise and its falling parts fall.
    """
    curves = [curve for curve in terms.curves if curve.feature == f]
    entries = slots.low if f in layout.levels else _numbers(HeldNumbers(layout, f), slots, bool(curves))
    cells = Slots.single(entries).cells(terms.cells, f)
    intercept, slope, error, error_slope = terms.straight[:, cells]
    present = np.nan_to_num(entries)
    parts = [intercept @ weights + slope @ weights * present]
    errors = error @ np.abs(weights) + error_slope @ np.abs(weights) * np.abs(present)
    for curve in curves:
        column = np.asarray(curve.lineage.run(entries, curve.precision), dtype=np.float64)
        column = np.where(np.isfinite(column) & ~np.isnan(entries), column, 0.0)
        parts.append(column * (curve.coefficients @ weights))
        errors += np.abs(column) * (curve.errors @ np.abs(weights))
    if not curves:
        return TermTrace(entries, parts[0], 0.0, False, float(errors.max()))
    skipped = (np.diff(cells) == 0) & (HeldNumbers(layout, f).above(entries[:-1]) < entries[1:])
    steps = np.diff(parts)[:, skipped]
    overshoot = np.minimum(steps.clip(min=0).sum(axis=0), -steps.clip(max=0).sum(axis=0)).max(initial=0.0)
    return TermTrace(entries, np.sum(parts, axis=0), float(overshoot), bool(skipped.any()), float(errors.max()))


def _numbers(held: HeldNumbers, slots: Slots, is_curved: bool) -> Floats:
    """List the ends of each slot and their inner neighbours, and on a curve many numbers in between."""
    inner = np.clip([held.above(slots.low), held.below(slots.high)], *slots)
    low, high = np.nanmin(slots.low, initial=np.inf), np.nanmax(slots.high, initial=-np.inf)
    between = np.unique(held.floor(np.linspace(low, high, _SAMPLES))) if is_curved and low < high else np.empty(0)
    owner = np.searchsorted(np.nan_to_num(slots.high, nan=-np.inf), between)
    return np.unique(np.concatenate([*slots, *inner, between[slots.low[owner] <= between]]))
