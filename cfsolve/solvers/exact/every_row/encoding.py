"""One row's slots and leaves are encoded for CP-SAT.

This is the formulation of Mišić, Optimization of Tree Ensembles (2020): a tree takes exactly one leaf, and the leaves
behind a test add up to at most that test's literal. A number's literals form a chain over its thresholds.
"""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np

from cfsolve.solvers.backend import Clock
from cfsolve.solvers.exact.cpsat.program import Program, SolverResponse
from cfsolve.solvers.exact.every_row.leaves import Region, Test, members
from cfsolve.solvers.possible.slots import Slots

_FEW_SETS = 100
_BITS = 30


def whole_scale(largest: float) -> float:
    """Return the factor that makes leaves into CP-SAT's whole numbers. As a power of two, it keeps votes exact."""
    return 2.0 ** (_BITS - math.frexp(largest)[1])


class SlotEncoding:
    """This makes the literals of sets of slots as they are needed."""

    def __init__(self, axes: Sequence[Slots], ordered: Sequence[bool]) -> None:
        self.program, self._axes, self._ordered = Program(), axes, ordered
        self._literals: list[dict[int, int]] = [{} for _ in axes]  # These are by axis and set.
        self._prefixes: list[dict[int, int]] = [{} for _ in axes]  # These say that the slot is among the first so many.
        self._levels: dict[int, list[int]] = {}

    def literal(self, axis: int, slots: int) -> int:
        """Return a literal that holds just where the axis is in the set."""
        everything = self._everything(axis)
        if slots > everything >> 1:
            return ~self.literal(axis, everything ^ slots)
        if not slots:
            return ~self.program.true
        if slots not in self._literals[axis]:
            self._literals[axis][slots] = self._define(axis, slots)
        return self._literals[axis][slots]

    def take_one(self, leaves: Iterable[tuple[int, Region]]) -> None:
        """Require that exactly one of these variables holds, and only inside its region."""
        behind: dict[Test, list[int]] = {}
        by_set: dict[int, dict[int, list[int]]] = {}
        variables = []
        for variable, region in leaves:
            variables.append(variable)
            for test in dict.fromkeys([*region.tests, *region.sets.items()]):
                behind.setdefault(test, []).append(variable)
            for axis, slots in region.sets.items():
                by_set.setdefault(axis, {}).setdefault(slots, []).append(variable)
        self.program.exactly_one(variables)
        for (axis, slots), own in behind.items():
            # Leaves in other branches may imply the test too. They tighten the relaxation, at a quadratic cost.
            is_cheap = len(by_set[axis]) <= _FEW_SETS
            implying = (
                [leaf for inner, each in by_set[axis].items() if not inner & ~slots for leaf in each]
                if is_cheap
                else own
            )
            self.program.at_most_one([*implying, ~self.literal(axis, slots)])

    def solve(self, clock: Clock) -> SolverResponse:
        """Link the chains, and solve. Cutting planes cost more here than they gain."""
        for prefixes in self._prefixes:
            for shorter, longer in pairwise(sorted(prefixes)):
                self.program.clause([~prefixes[shorter], prefixes[longer]])
        return self.program.solve(clock, gap=0, with_cuts=False)

    def chosen(self, values: Sequence[int]) -> list[Slots]:
        """Return, by axis, the slots that agree with a solution."""
        chosen = []
        for axis, literals in enumerate(self._literals):
            left = self._everything(axis)
            for slots, variable in literals.items():
                left &= slots if values[variable] else ~slots
            chosen.append(self._axes[axis].take(np.array(members(left))))
        return chosen

    def _everything(self, axis: int) -> int:
        return (1 << len(self._axes[axis].low)) - 1

    def _define(self, axis: int, slots: int) -> int:
        """Make the variable of a set that lacks the last slot."""
        if self._ordered[axis]:
            # A run of slots is one prefix less another, and each of these edges starts or ends a run.
            edges = [edge for edge in members(slots ^ slots << 1) if edge]
            terms = {self._prefix(axis, edge): -1 if slots >> edge & 1 else 1 for edge in edges}
        else:
            if axis not in self._levels:
                self._levels[axis] = [self.program.variable() for _ in self._axes[axis].low]
                self.program.exactly_one(self._levels[axis])
            terms = {self._levels[axis][level]: 1 for level in members(slots)}
        if len(terms) == 1:
            return next(iter(terms))
        variable = self.program.variable()
        self.program.linear({**terms, variable: -1}, 0, 0)
        return variable

    def _prefix(self, axis: int, length: int) -> int:
        if length not in self._prefixes[axis]:
            self._prefixes[axis][length] = self.program.variable()
        return self._prefixes[axis][length]
