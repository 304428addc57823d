"""How one feature's move is written in CP-SAT."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from cfsolve.problem.moves import KEEP
from cfsolve.solvers.exact.cpsat.program import Program


class SegmentVariables(NamedTuple):
    """A segment's variables: whether it is taken, and how many steps past its first index."""

    segment: int
    first: int
    count: int  # type: ignore[assignment]
    taken: int
    offset: int | None


class Choice:
    """Exactly one segment is taken. Linear terms and rules need this, since they see every step."""

    def __init__(self, program: Program, segments: Sequence[tuple[int, int, int]]) -> None:
        """`segments` holds each one's position, first index and count."""
        self._program = program
        self.runs = []
        self.keep = program.variable()
        self.changed = program.variable()
        program.exactly_one([self.keep, self.changed])
        for segment, first, count in segments:
            taken, offset = program.variable(), program.variable(count - 1) if count > 1 else None
            if offset is not None:
                program.linear({offset: 1, taken: 1 - count}, high=0)
            self.runs.append(SegmentVariables(segment, first, count, taken, offset))
        program.exactly_one([self.keep, *(run.taken for run in self.runs)])

    def line(self, at_first: Sequence[float], slopes: Sequence[float]) -> Iterator[tuple[int, float]]:
        """Yield the coefficients of a quantity that is linear on each segment, and 0 for keeping the value."""
        for run in self.runs:
            yield run.taken, at_first[run.segment]
            if run.offset is not None:
                yield run.offset, slopes[run.segment]

    def tie(self, beyond: int, index: int, direction: int) -> None:
        """Make `beyond` mean that the feature changes to `index` or further in that direction."""
        steps = {}
        for run in self.runs:
            steps[run.taken] = direction * (run.first - index)
            if run.offset is not None:
                steps[run.offset] = direction
        self._program.clause([~beyond, self.changed])
        self._program.linear(steps, low=0, when=[beyond])
        self._program.linear(steps, high=-1, when=[~beyond, self.changed])

    def index(self, values: Sequence[int]) -> int:
        for run in self.runs:
            if values[run.taken]:
                return run.first + (0 if run.offset is None else values[run.offset])
        return KEEP

    def departures(self, values: Sequence[int]) -> list[int]:
        """Return literals of which one holds if the feature's move is any other than in `values`."""
        run = next((run for run in self.runs if values[run.taken]), None)
        if run is None or run.offset is None:
            return [self.changed if run is None else ~run.taken]
        lower, higher = self._program.variable(), self._program.variable()
        self._program.linear({run.offset: 1}, high=values[run.offset] - 1, when=[lower])
        self._program.linear({run.offset: 1}, low=values[run.offset] + 1, when=[higher])
        return [~run.taken, lower, higher]


class OrderEncoding:
    """Each cell but the row's own has a literal, which says that the feature moves at least that far.

    Trees need no more than this order encoding (Tamura and others, 2009).
    """

    def __init__(self, program: Program, costs: Sequence[float], indices: Sequence[int], home: int) -> None:
        self.home, self.indices = home, indices
        self.beyond = {cell: program.variable() for cell in range(len(costs)) if cell != home}
        self.costs = {}
        for side in (range(home, len(costs)), range(home, -1, -1)):
            for inner, outer in pairwise(side):
                self.costs[self.beyond[outer]] = costs[outer] - costs[inner]
                if inner != home:
                    program.clause([~self.beyond[outer], self.beyond[inner]])
        self.changed = program.variable()
        program.exactly_one(
            [~self.changed, *(self.beyond[cell] for cell in (home - 1, home + 1) if cell in self.beyond)]
        )

    def within(self, low: int, high: int) -> Iterator[int]:
        """Yield the literals that put the feature in the cells from `low` to `high`."""
        if low > 0:
            yield self.beyond[low] if low > self.home else ~self.beyond[low - 1]
        if high < len(self.indices) - 1:
            yield self.beyond[high] if high < self.home else ~self.beyond[high + 1]

    def index(self, values: Sequence[int]) -> int:
        reached = [cell for cell, literal in self.beyond.items() if values[literal]]
        return self.indices[max(reached, key=lambda cell: abs(cell - self.home), default=self.home)]

    def departures(self, values: Sequence[int]) -> list[int]:
        return [~literal if values[literal] else literal for literal in self.beyond.values()]
