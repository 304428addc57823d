"""Proves in exact arithmetic how far a box extends along one axis with every point obeying the rules."""

from collections.abc import Hashable, Iterator, Sequence
from enum import IntEnum
from fractions import Fraction
from typing import Any

from cfsolve.problem.layout import Layout, Points
from cfsolve.schema.features import Categorical
from cfsolve.schema.rules import Changed, Member, Rule, SumComparison, walk
from cfsolve.solvers.backend import Clock
from cfsolve.solvers.boxes import Box, Scan, Varied


class _Where(IntEnum):
    """This says in how much of a box a condition holds."""

    NOWHERE = 0
    PERHAPS = 1
    SOMEWHERE = 2
    EVERYWHERE = 3


class RuleScanner:
    """This scans boxes for points that break a rule.

    No line of a box may hold the row's own value, so that the same features have changed throughout it.
    """

    def __init__(self, rules: Sequence[Rule], layout: Layout, own: Points, varied: Varied) -> None:
        self.layout, self.varied = layout, varied
        self.old, self.new = layout.values_by_column(own), layout.values_by_column(varied.point)
        self.axis_of = {column: axis for axis, f in enumerate(varied.features) for column in layout.features[f].columns}
        self._breaches = [
            (
                rule.condition.negated(),
                sorted({self.axis_of[column] for column in rule.columns if column in self.axis_of}),
            )
            for rule in rules
            if rule.binds(self.old, self.new)
        ]

    def scan(self, box: Box, axis: int, clock: Clock) -> Scan:
        """Bisect for the longest start of the axis's line that is safe."""
        line = box[axis]
        safe, failing, end = 0, len(line) + 1, len(line)
        while safe < end:
            obeys = self._obeys(box.along(axis, line[safe:end]), axis, clock)
            if obeys is None:
                return Scan(safe, proved=False)
            safe, failing = (end, failing) if obeys else (safe, end)
            end = (safe + failing) // 2
        return Scan(safe, proved=True)

    def _obeys(self, whole: Box, axis: int, clock: Clock) -> bool | None:
        """Return whether every point of the box obeys the rules, or None if the time ran out."""
        stack = [(whole, breach, axes) for breach, axes in self._breaches if axis in axes]
        while stack:
            box, breach, axes = stack.pop()
            broken = walk(breach, _Extent(self, box))
            if broken >= _Where.SOMEWHERE:
                return False
            if broken is _Where.PERHAPS:
                if clock.left <= 0:
                    return None
                widest = max(axes, key=lambda each: len(box[each]))
                line, middle = box[widest], len(box[widest]) // 2
                stack += [(box.along(widest, half), breach, axes) for half in (line[middle:], line[:middle])]
        return True


class _Extent:
    """This interprets a condition as where in a box it holds. In a box of one point, that is nowhere or everywhere."""

    def __init__(self, scanner: RuleScanner, box: Box) -> None:
        self._scanner, self._box = scanner, box

    def all_of(self, parts: Iterator[_Where]) -> _Where:
        partly = [part for part in parts if part is not _Where.EVERYWHERE]
        # Two parts that each hold somewhere need not hold at the same point.
        return min([*partly, _Where.PERHAPS if len(partly) > 1 else _Where.EVERYWHERE])

    def any_of(self, parts: Iterator[_Where]) -> _Where:
        return max(parts, default=_Where.NOWHERE)

    def changed(self, atom: Changed) -> _Where:
        return _where_true([atom.holds(self._scanner.old, self._scanner.new)])

    def member(self, atom: Member) -> _Where:
        return _where_true([atom.admits(value) for value in self._values(atom.column, atom.old)])

    def comparison(self, atom: SumComparison) -> _Where:
        """Bound the sum by each axis's least and largest part. The axes are independent, so both totals occur."""
        grids = self._scanner.varied.grids
        by_axis: dict[int | None, list[Fraction]] = {}
        for term in atom.terms:
            axis = None if term.old else self._scanner.axis_of.get(term.column)
            if axis is not None and axis in grids:
                line, step = self._box[axis], Fraction(grids[axis].step)
                values = [line[0] * step, line[-1] * step]
            else:
                values = [term.exact(value) for value in self._values(term.column, term.old)]
            sums = by_axis.get(axis, [Fraction()] * len(values))
            by_axis[axis] = [total + term.coefficient * value for total, value in zip(sums, values, strict=True)]
        least, most = sum(map(min, by_axis.values()), Fraction()), sum(map(max, by_axis.values()), Fraction())
        return _where_true([atom.admits(least), atom.admits(most)])

    def _values(self, column: Hashable, old: bool) -> list[Any]:
        """Return the values that a column has in the box, unless it is a numeric feature which varies."""
        scanner = self._scanner
        if old or column not in scanner.axis_of:
            return [(scanner.old if old else scanner.new)[column]]
        feature = scanner.layout.features[scanner.layout.feature_of[column]]
        assert isinstance(feature, Categorical)
        return [feature.value_in(column, code) for code in self._box[scanner.axis_of[column]]]


def _where_true(cases: list[bool]) -> _Where:
    return _Where.EVERYWHERE if all(cases) else _Where.SOMEWHERE if any(cases) else _Where.NOWHERE
