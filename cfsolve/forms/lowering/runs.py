"""Columns that are known at every grid value are split into runs, on each of which they are close to straight lines.

The splitting is one greedy pass that keeps the cone of slopes which fit every value so far, as in Sklansky and
Gonzalez, Fast polygonal approximation of digitized curves (1980). The errors are then measured at every value.
"""

from typing import NamedTuple

import numpy as np

from cfsolve.forms.lowering.piecewise import FLATTEST, SHARE_OF_SPAN
from cfsolve.support.arrays import Flags, Floats, for_kernel
from cfsolve.support.jit import Array, entry_point, kernel

_LOOSENINGS = (1, 16, 256)  # A noisy column gets looser lines, which leave more near-ties.
_NOISE = 2.0**-48
_SHARE_OF_HEIGHT = 1e-5  # However steep the columns are, a line is not wrong by more of their range than this.


class _Tolerance(NamedTuple):
    """A line may be wrong by what so many `steps` gain at its start, within these limits."""

    steps: float
    least: float
    most: float


class FittedLines(NamedTuple):
    """All arrays but the first are by column and run."""

    last: Floats  # This is each run's greatest value.
    intercept: Floats
    slope: Floats
    error: Floats  # No value of the run is further from the line.
    size: Floats  # The column is no larger on the run.


def straight_runs(values: Floats, columns: Floats, weights: Floats, grid_length: int, most: int) -> FittedLines | None:
    """Split a stretch of a grid into at most so many runs, or return None if the columns are too rough for that.

    A line may be wrong by what a tiny share of the grid gains, where a unit of each column gains its weight. Values at
    which a column is not finite get runs of their own, on which it counts as 0.
    """
    forced = np.zeros(len(values), dtype=np.bool_)
    if not np.isfinite(columns).all():
        forced[:-1] = np.diff(_finiteness(columns)).any(axis=0)
        columns = np.where(np.isfinite(columns), columns, 0.0)
    values, weighted = for_kernel(values), for_kernel(columns * weights[:, None])
    least, greatest = weighted.min(axis=1), weighted.max(axis=1)
    height, noise = (greatest - least).sum(), _NOISE * max(greatest.max(), -least.min())
    for loosening in _LOOSENINGS:
        steps = loosening * SHARE_OF_SPAN * grid_length
        bounds = steps * FLATTEST * height / len(values), loosening * _SHARE_OF_HEIGHT * height
        is_last, cone = forced.copy(), np.empty((2, len(columns)))
        _mark_runs(values, weighted, _Tolerance(steps, *(float(each + noise) for each in bounds)), cone, is_last)
        if is_last.sum() <= most:
            return _lines(values, columns, is_last)
    return None


def _finiteness(columns: Floats) -> Floats:
    """Give finite numbers, NaN and each infinity a code of their own."""
    return np.nan_to_num(np.where(np.isfinite(columns), 0.0, columns), nan=1, posinf=2, neginf=3)


@entry_point
def _mark_runs(values: Array, columns: Array, allowed: _Tolerance, cone: Array, is_last: Array) -> None:
    """Mark the end of each run, beside those that are marked already."""
    start, tolerance = 0, 0.0
    for i in range(len(values)):
        if i == 0 or is_last[i - 1] or not _extend(values, columns, start, i, tolerance, cone):
            is_last[i - 1 if i else len(values) - 1] = True  # The first pass marks the end of the last run.
            start = i
            # Of two rises, the lesser is no jump.
            gain = allowed.steps * min(_rise(columns, i), _rise(columns, i + 1))
            tolerance = min(max(gain, allowed.least), allowed.most)
            for column in range(len(columns)):
                cone[0, column], cone[1, column] = -np.inf, np.inf


@kernel
def _rise(columns: Array, i: int) -> float:
    total = 0.0
    if i + 1 < columns.shape[1]:
        for column in range(len(columns)):
            total += abs(columns[column, i + 1] - columns[column, i])
    return total


@kernel
def _extend(values: Array, columns: Array, start: int, i: int, tolerance: float, cone: Array) -> bool:
    """Say whether the secants from `start` to `i` fit the values between, and narrow the cones by the value at `i`."""
    per_unit = 1 / (values[i] - values[start])
    for column in range(len(columns)):
        slope = (columns[column, i] - columns[column, start]) * per_unit
        if not cone[0, column] <= slope <= cone[1, column]:
            return False
        cone[0, column] = max(cone[0, column], slope - tolerance * per_unit)
        cone[1, column] = min(cone[1, column], slope + tolerance * per_unit)
    return True


def _lines(values: Floats, columns: Floats, is_last: Flags) -> FittedLines:
    last = np.flatnonzero(is_last)
    first = np.append(0, last[:-1] + 1)
    slope = (columns[:, last] - columns[:, first]) / np.where(last > first, values[last] - values[first], 1.0)
    intercept = columns[:, first] - slope * values[first]
    error, size = np.empty((2, *slope.shape))
    for j, column in enumerate(columns):
        line = np.repeat(intercept[j], last - first + 1) + np.repeat(slope[j], last - first + 1) * values
        error[j], size[j] = (np.maximum.reduceat(np.abs(each), first) for each in (column - line, column))
    return FittedLines(values[last], intercept, slope, error, size)
