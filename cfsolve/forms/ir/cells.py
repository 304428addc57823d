"""A cell is a run of one feature's values that a model treats alike."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cfsolve.problem.layout import Points
from cfsolve.support.arrays import Flags, Floats, for_kernel
from cfsolve.support.jit import Array, entry_point, kernel, record

AXIS = record(numeric=np.bool_, start=np.int32, stop=np.int32)


class Cells(NamedTuple):
    """The cells of all features share one numbering, in which those of numeric features come first.

    A numeric feature has a cell for missing, then its ranges in rising order. Any other has a cell per level.
    """

    axes: Array  # Each feature has one, which says where its cells start and stop.
    upper: Floats  # This is the largest value in each numeric cell.
    usable: Flags  # A cell is unusable where the model would raise.

    def of(self, f: int) -> slice:
        """Return the numbers of the cells of feature `f`."""
        return slice(int(self.axes["start"][f]), int(self.axes["stop"][f]))


@kernel
def cell_of(cells: Cells, f: int, entry: float) -> int:
    """Find the cell that holds one entry of a point, by binary search if the feature is numeric."""
    axis = cells.axes[f]
    if not axis.numeric:
        # A feature that no model reads may have more levels than cells.
        return min(axis.start + int(entry), axis.stop - 1)
    if np.isnan(entry):
        return axis.start
    low, high = axis.start + 1, axis.stop - 1
    while low < high:
        middle = (low + high) // 2
        if entry <= cells.upper[middle]:
            high = middle
        else:
            low = middle + 1
    return low


@entry_point
def _locate(cells: Cells, points: Array, located: Array) -> None:
    for row in range(len(points)):
        for f in range(points.shape[1]):
            located[row, f] = cell_of(cells, f, points[row, f])


def locate(cells: Cells, points: Points) -> NDArray[np.int32]:
    """Find the cell of every entry of the points."""
    located = np.empty(points.shape, dtype=np.int32)
    _locate(cells, for_kernel(points), located)
    return located
