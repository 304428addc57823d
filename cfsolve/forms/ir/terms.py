"""A linear model has a term for each raw feature, which on each cell is close to a straight line in its value."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cfsolve.forms.ir.cells import Cells, locate
from cfsolve.forms.ir.transforms import Lineage, Precision
from cfsolve.problem.layout import Points
from cfsolve.support.arrays import Floats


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
        intercept, slope, error, error_slope = self.straight[:, locate(self.cells, points)]
        present = ~np.isnan(points)
        values = np.where(present, points, 0.0)[:, :, None]
        terms, errors = intercept + slope * values, error + error_slope * np.abs(values)
        for f, lineage, precision, coefficients, unit_errors in self.curves:
            column = np.asarray(lineage.run(points[:, f], precision), dtype=np.float64)
            # A missing value's term is in its cell, and the model refuses a column that is not finite.
            column = np.where(present[:, f] & np.isfinite(column), column, 0.0)[:, None]
            terms[:, f] += column * coefficients
            errors[:, f] += np.abs(column) * unit_errors
        return terms, errors

    def secant_errors(self, points: Points) -> Floats:
        """Bound, by point and score, how far the lines of the points' cells may be from their curves."""
        located = locate(self.cells, points)
        _, _, rounding, _ = self.straight
        return (self.error[located] - rounding[located]).sum(axis=1)
