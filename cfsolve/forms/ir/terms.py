"""A linear model has a term for each raw feature, which on each cell is close to a straight line in its value."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cfsolve.forms.ir.cells import Cells, cell_of
from cfsolve.forms.ir.transforms import Lineage, Precision
from cfsolve.problem.layout import Points
from cfsolve.support.arrays import Floats, for_kernel
from cfsolve.support.jit import Array, entry_point


class CurvedTerm(NamedTuple):
    """This is what one curved column adds to its feature's term."""

    feature: int
    lineage: Lineage
    precision: Precision
    coefficients: Floats  # Each score has one.
    errors: Floats  # Each score has this error for each unit of the column's size.


class _Lines(NamedTuple):
    cells: Cells
    intercept: Floats
    slope: Floats
    error: Floats
    error_slope: Floats


class Terms(_Lines):
    """The terms are arrays by cell and score, and those are all that a kernel sees.

    On allowed values, the model's own arithmetic is within `error + error_slope * |value|` of the line.
    """

    # These are the same four arrays, without the secants that stand in for the curves.
    straight: Floats
    curves: Sequence[CurvedTerm]

    def at(self, points: Points) -> tuple[Floats, Floats]:
        """Compute the terms of any points and their rounding errors, by point, feature and score."""
        terms, errors = np.zeros((2, *points.shape, self.intercept.shape[1]))
        self._add(points, self.straight[2], terms, errors)
        return terms, errors

    def sums(self, points: Points) -> tuple[Floats, Floats]:
        """Add up each point's terms, and bound how far the model's arithmetic or the cells' lines are from the sums."""
        sums, errors = np.zeros((2, len(points), 1, self.intercept.shape[1]))
        self._add(points, self.error, sums, errors)
        return sums[:, 0], errors[:, 0]

    def _add(self, points: Points, cell_errors: Floats, terms: Floats, errors: Floats) -> None:
        """Add each feature's term to its own place along the second axis, or to the only place."""
        intercept, slope, _, error_slope = self.straight
        lines = _Lines(self.cells, intercept, slope, cell_errors, error_slope)
        _add_lines(lines, for_kernel(points), terms, errors)
        for f, lineage, precision, coefficients, unit_errors in self.curves:
            column = np.asarray(lineage.run(points[:, f], precision), dtype=np.float64)
            # A missing value's term is in its cell, and the model refuses a column that is not finite.
            column = np.where(~np.isnan(points[:, f]) & np.isfinite(column), column, 0.0)[:, None]
            terms[:, f % terms.shape[1]] += column * coefficients
            errors[:, f % terms.shape[1]] += np.abs(column) * unit_errors


@entry_point
def _add_lines(lines: _Lines, points: Array, terms: Array, errors: Array) -> None:
    for row in range(len(points)):
        for f in range(points.shape[1]):
            cell, place = cell_of(lines.cells, f, points[row, f]), f % terms.shape[1]
            value = 0.0 if np.isnan(points[row, f]) else points[row, f]
            for score in range(terms.shape[2]):
                terms[row, place, score] += lines.intercept[cell, score] + lines.slope[cell, score] * value
                errors[row, place, score] += lines.error[cell, score] + lines.error_slope[cell, score] * abs(value)
