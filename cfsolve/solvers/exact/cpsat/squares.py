"""Squared costs in CP-SAT, by outer approximation (Duran and Grossmann, 1986).

A segment's cost is its tangent at the end nearest to the row, plus a *bend*: the curvature times the square of the
steps taken from there. The square of a whole number lies on or above the line through any two neighbouring squares.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from cfsolve.solvers.exact.cpsat.features import Choice, SegmentVariables
from cfsolve.solvers.exact.cpsat.program import Program
from cfsolve.support.jit import Array

_FIRST_LINES = 32  # The segment that bends most starts with this many, and the others with as small an error.


class _Bend(NamedTuple):
    """This is one segment's bend, in the objective's units."""

    run: SegmentVariables
    variable: int
    curvature: float
    direction: int
    lines: set[int]  # Each of these steps has a line through its square and the next.


def tangent_lines(segments: Array) -> tuple[list[float], list[float]]:
    """Return each segment's cost without its bend, as the value at its first index and a slope."""
    near = np.where(segments["direction"] > 0, 0, segments["count"] - 1)
    from_vertex = near - segments["vertex"]
    slopes = 2 * segments["curvature"] * from_vertex
    at_first = segments["cost"] + segments["curvature"] * from_vertex**2 - slopes * near
    return at_first.tolist(), (segments["cost_slope"] + slopes).tolist()


class Bends:
    """These are the bends of one program. Under a cost that is not squared, there are none."""

    def __init__(self, program: Program, choices: Iterable[Choice], segments: Array) -> None:
        self._program, self._segments = program, segments
        self._runs = [run for choice in choices for run in choice.runs if self._greatest(run) > 0]
        self._bends: list[_Bend] = []
        self.greatest_total = sum(map(self._greatest, self._runs))

    def add(self, scale: float) -> dict[int, int]:
        """Add the bends to the program with their first lines, and return their terms of the objective."""
        greatest = max(map(self._greatest, self._runs), default=0.0)
        for run in self._runs:
            curvature, direction = self._segments[["curvature", "direction"]][run.segment].tolist()
            variable = self._program.variable(math.ceil(self._greatest(run) * scale))
            self._bends.append(_Bend(run, variable, curvature * scale, direction, set()))
            spacing = math.ceil(math.sqrt(greatest / curvature) / _FIRST_LINES)
            self._add_lines(self._bends[-1], range(0, run.count, spacing))
        return {bend.variable: 1 for bend in self._bends}

    def refine(self, values: Sequence[int]) -> None:
        """Make the costs exact at a solution, and nearly so around it, where the next one is likely to be."""
        for bend in self._bends:
            run = bend.run
            if values[run.taken] and run.offset is not None:
                steps = values[run.offset] if bend.direction > 0 else run.count - 1 - values[run.offset]
                around = [sign * 2**power for power in range(run.count.bit_length()) for sign in (-1, 1)]
                self._add_lines(bend, [steps, *(steps + shift for shift in around)])

    def _greatest(self, run: SegmentVariables) -> float:
        return float(self._segments["curvature"][run.segment]) * (run.count - 1) ** 2

    def _add_lines(self, bend: _Bend, steps: Iterable[int]) -> None:
        """Hold the bend above the lines at these steps, which are rounded down."""
        run = bend.run
        assert run.offset is not None
        for step in sorted({step for step in steps if 0 <= step < run.count - 1} - bend.lines):
            bend.lines.add(step)
            slope, drop = math.floor(bend.curvature * (2 * step + 1)), math.ceil(bend.curvature * step * (step + 1))
            at_first = (0 if bend.direction > 0 else slope * (run.count - 1)) - drop
            self._program.linear({bend.variable: 1, run.offset: -bend.direction * slope, run.taken: -at_first}, low=0)
