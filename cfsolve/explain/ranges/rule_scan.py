"""Proves in exact arithmetic how far a box extends along one axis with every point obeying the rules."""

from collections.abc import Hashable, Sequence
from enum import IntEnum
from fractions import Fraction
from typing import Any

from cfsolve.problem.layout import Layout, Points
from cfsolve.schema.features import Group
from cfsolve.schema.rules import All, AnyOf, Changed, Comparison, Condition, Member, Not, Rule
from cfsolve.solvers.backend import Clock
from cfsolve.solvers.boxes import Box, Scan, Varied


class _Where(IntEnum):
    """In how much of a box something is so."""

    NOWHERE = 0
    PERHAPS = 1
    SOMEWHERE = 2
    EVERYWHERE = 3


class RuleScanner:
    """No line may hold the row's own value, so the same features have changed throughout a box."""

    def __init__(self, rules: Sequence[Rule], layout: Layout, own: Points, varied: Varied) -> None:
        self._layout, self._varied = layout, varied
        self._old, self._new = layout.values_by_column(own), layout.values_by_column(varied.point)
        self._axis_of = {
            column: axis for axis, f in enumerate(varied.features) for column in layout.features[f].columns
        }
        self._rules = [
            (rule.condition, sorted({self._axis_of[column] for column in rule.columns if column in self._axis_of}))
            for rule in rules
            if rule.binds(self._old, self._new)
        ]

    def scan(self, box: Box, axis: int, clock: Clock) -> Scan:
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
        """None if the time ran out."""
        stack = [(whole, condition, axes) for condition, axes in self._rules if axis in axes]
        while stack:
            box, condition, axes = stack.pop()
            broken = self._where(condition, False, box)
            if broken >= _Where.SOMEWHERE:
                return False
            if broken is _Where.PERHAPS:
                if clock.left <= 0:
                    return None
                widest = max(axes, key=lambda each: len(box[each]))
                line, middle = box[widest], len(box[widest]) // 2
                stack += [(box.along(widest, half), condition, axes) for half in (line[middle:], line[:middle])]
        return True

    def _where(self, condition: Condition, truth: bool, box: Box) -> _Where:
        """Where the condition has this truth value. In a box of one point, that is nowhere or everywhere."""
        match condition:
            case Not(part):
                return self._where(part, not truth, box)
            case All(parts) | AnyOf(parts):
                found = [self._where(part, truth, box) for part in parts]
                if isinstance(condition, All) != truth:
                    return max(found, default=_Where.NOWHERE)
                partial = [each for each in found if each is not _Where.EVERYWHERE]
                return min([*partial, _Where.PERHAPS if len(partial) > 1 else _Where.EVERYWHERE])
            case Changed():
                return _spread([condition.holds(self._old, self._new) == truth])
            case Member(column, old, members):
                values = [self._old[column]] if old else self._values(column, box)
                return _spread([(value in members) == truth for value in values])
            case Comparison(_, "<" | "<=" as operator, _):
                ends = self._ends(condition, box)
                return _spread([(end < 0 if operator == "<" else end <= 0) == truth for end in ends])
            case _:
                low, high = self._ends(condition, box)
                equal = (condition.operator == "==") == truth
                if low == high or not low <= 0 <= high:
                    return _spread([(low == 0) == equal])
                return _Where.PERHAPS if equal else _Where.SOMEWHERE

    def _values(self, column: Hashable, box: Box) -> list[Any]:
        """The new values of a column that is not a numeric feature which varies."""
        if column not in self._axis_of:
            return [self._new[column]]
        f = self._layout.feature_of[column]
        feature, levels = (
            self._layout.features[f],
            [self._layout.levels[f][code] for code in box[self._axis_of[column]]],
        )
        return [level[feature.columns.index(column)] for level in levels] if isinstance(feature, Group) else levels

    def _ends(self, comparison: Comparison, box: Box) -> tuple[Fraction, Fraction]:
        """The least and the most by which the sum exceeds the constant."""
        by_axis: dict[int | None, list[Fraction]] = {None: [-comparison.constant]}
        for term in comparison.terms:
            axis = None if term.old else self._axis_of.get(term.column)
            if axis is not None and axis in self._varied.grids:
                step = Fraction(self._varied.grids[axis].step)
                values = [box[axis][0] * step, box[axis][-1] * step]
            else:
                values = list(map(term.exact, [self._old[term.column]] if term.old else self._values(term.column, box)))
            sums = by_axis.get(axis, [Fraction()] * len(values))
            by_axis[axis] = [total + term.coefficient * value for total, value in zip(sums, values, strict=True)]
        return sum(map(min, by_axis.values()), Fraction()), sum(map(max, by_axis.values()), Fraction())


def _spread(cases: list[bool]) -> _Where:
    return _Where.EVERYWHERE if all(cases) else _Where.SOMEWHERE if any(cases) else _Where.NOWHERE
