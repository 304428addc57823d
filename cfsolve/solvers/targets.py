"""The target of each row of a batch."""

from collections.abc import Sequence
from typing import NamedTuple

from cfsolve.models.judge import Aim, Judge, Readings
from cfsolve.problem.layout import Layout, Points
from cfsolve.support.arrays import Flags, Indices


class RowTargets(NamedTuple):
    """The judge's target, with "any other class" resolved to the class that each row must leave.

    Its methods pair point `i` with row `i`, or every point with the only row.
    """

    judge: Judge
    layout: Layout
    avoided: Indices  # all 0 where the target is the same for every row

    def take(self, rows: Sequence[int] | Indices) -> "RowTargets":
        return RowTargets(self.judge, self.layout, self.avoided[rows])

    def groups(self) -> list[tuple[tuple[Aim, ...], Flags]]:
        """Return each distinct target as the models' aims, with the rows that have it."""
        return [(self.judge.aims(label), self.avoided == label) for label in set(self.avoided.tolist())]

    def meets(self, readings: Readings) -> Flags:
        return self.judge.meets(readings, self.avoided)

    def accepts(self, points: Points) -> Flags:
        """Have the models judge the points."""
        return self.meets(self.judge.read(self.layout, points))
