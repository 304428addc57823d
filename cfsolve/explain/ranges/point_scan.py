"""Proves for a black box how far a box extends along one axis, by having the model score every point."""

import math
from collections.abc import Callable

import numpy as np

from cfsolve.problem.layout import Points
from cfsolve.solvers.backend import Clock
from cfsolve.solvers.boxes import Box, Scan, Varied, as_array
from cfsolve.support.arrays import Flags

_FIRST_BATCH = 256
_LARGEST_BATCH = 16_384


class PointScanner:
    """This scores a box's points in growing batches, within one budget of evaluations for all its scans."""

    def __init__(self, varied: Varied, accepts: Callable[[Points], Flags], evaluations: int) -> None:
        self._varied, self._accepts, self._left = varied, accepts, evaluations

    def scan(self, box: Box, axis: int, clock: Clock) -> Scan:
        across = math.prod(map(len, box)) // len(box[axis])
        affordable = box[axis][: self._left // across]
        order = [axis, *(other for other in range(len(box)) if other != axis)]
        lines = [as_array(line) for line in box.along(axis, affordable)]
        done, batch = 0, _FIRST_BATCH
        while done < len(affordable) * across and clock.left > 0:
            numbers = np.arange(done, min(done + batch, len(affordable) * across))
            places = dict(zip(order, np.unravel_index(numbers, [len(lines[each]) for each in order]), strict=True))
            entries = np.column_stack([line[places[each]] for each, line in enumerate(lines)])
            accepted = self._accepts(self._varied.points(entries))
            self._left -= len(numbers)
            if not accepted.all():
                return Scan(int(places[axis][accepted.argmin()]), proved=True)
            done, batch = done + len(numbers), min(4 * batch, _LARGEST_BATCH)
        return Scan(done // across, proved=done == len(box[axis]) * across)
