"""Boxes of points: a few features of one point vary, each over its own *line* of grid indices or codes."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from cfsolve.problem.layout import Points
from cfsolve.schema.grid import Grid
from cfsolve.solvers.backend import Clock


class Box(tuple[Sequence[int], ...]):
    """A line for each *axis*: a rising or falling range if the feature is numeric, else a list."""

    def along(self, axis: int, line: Sequence[int]) -> "Box":
        return Box((*self[:axis], line, *self[axis + 1 :]))


class Varied(NamedTuple):
    """A point, and the features of it that vary."""

    point: Points
    features: list[int]  # by axis
    grids: Mapping[int, Grid]  # by numeric axis

    def values(self, axis: int, entries: NDArray[np.int64]) -> Points:
        return self.grids[axis].values(entries) if axis in self.grids else entries.astype(np.float64)

    def points(self, entries: NDArray[np.int64]) -> Points:
        """Return the points that have these entries, which are by point and axis."""
        points = np.tile(self.point, (len(entries), 1))
        for axis, f in enumerate(self.features):
            points[:, f] = self.values(axis, entries[:, axis])
        return points


class Scan(NamedTuple):
    """How far a line was found to be safe."""

    safe: int  # leading entries of a line that are safe with every combination of the other axes
    proved: bool  # that the next one, if there is any, is not


class Scanner(Protocol):
    def scan(self, box: Box, axis: int, clock: Clock) -> Scan: ...


def as_array(line: Sequence[int]) -> NDArray[np.int64]:
    if isinstance(line, range):
        return np.arange(line.start, line.stop, line.step, dtype=np.int64)
    return np.array(line, dtype=np.int64)
