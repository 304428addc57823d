"""Writes the rules between features in CP-SAT."""

import math
from collections.abc import Hashable, Iterator, Mapping
from fractions import Fraction
from typing import Any

import pandas as pd

from cfsolve.problem.moves import Problems
from cfsolve.schema.features import Categorical
from cfsolve.schema.rules import Changed, Member, Rule, SumComparison, walk
from cfsolve.solvers.exact.cpsat.derived import reads_derived
from cfsolve.solvers.exact.cpsat.features import Choice
from cfsolve.solvers.exact.cpsat.program import LARGEST_SUM, Program


def add_rules(program: Program, problem: Problems, choices: Mapping[int, Choice]) -> None:
    """Add the schema's rules to one row's program. Those on derived columns are left to their tables, and to cuts."""
    rules = [rule for rule in problem.action_set.schema.rules if not reads_derived(problem, rule)]
    if rules:
        encoder = _RuleEncoder(program, problem, choices)
        for rule in rules:
            encoder.add(rule)


class _RuleEncoder:
    """This interprets a condition as a literal that can be true only where the condition holds."""

    def __init__(self, program: Program, problem: Problems, choices: Mapping[int, Choice]) -> None:
        self._program, self._choices = program, choices
        self._layout, self._grids = problem.layout, problem.action_set.grids
        self._own = problem.layout.values_by_column(problem.moves.own[0])

    def add(self, rule: Rule) -> None:
        """Require the rule's condition wherever the rule binds."""
        missing = [(column, old) for column, old in rule.operands if pd.isna(self._own[column])]
        if any(old for _, old in missing):
            return
        holds = walk(rule.condition, self)
        still_missing = [self._choice(column).keep for column, _ in missing]
        for changed in {self._choice(column).changed for column in rule.columns}:
            self._program.clause([~changed, *still_missing, holds])

    def _choice(self, column: Hashable) -> Choice:
        return self._choices[self._layout.feature_of[column]]

    def changed(self, atom: Changed) -> int:
        choice = self._choice(atom.columns[0])
        return choice.changed if atom.wanted else choice.keep

    def member(self, atom: Member) -> int:
        levels = [(self._program.true, self._own[atom.column])] if atom.old else self._levels(atom.column)
        return self.any_of(literal for literal, value in levels if atom.admits(value))

    def all_of(self, parts: Iterator[int]) -> int:
        whole = self._program.variable()
        for literal in parts:
            self._program.clause([~whole, literal])
        return whole

    def any_of(self, parts: Iterator[int]) -> int:
        whole = self._program.variable()
        self._program.clause([~whole, *parts])
        return whole

    def _levels(self, column: Hashable) -> list[tuple[int, Any]]:
        """Return each literal of a feature that is not numeric, with the column's value under it."""
        feature, choice = self._layout.features[self._layout.feature_of[column]], self._choice(column)
        assert isinstance(feature, Categorical)
        changes = [(run.taken, feature.value_in(column, run.first)) for run in choice.runs]
        return [(choice.keep, self._own[column]), *changes]

    def comparison(self, atom: SumComparison) -> int:
        """The sum is written in changes from the row's own values, so that keeping a value is always exact."""
        room = atom.constant
        terms: dict[int, Fraction] = {}
        for term in atom.terms:
            own = Fraction() if pd.isna(self._own[term.column]) else term.exact(self._own[term.column])
            room -= term.coefficient * own
            grid = self._grids.get(self._layout.feature_of[term.column])
            if term.old:
                changes = []
            elif grid is None:
                changes = [(literal, term.exact(value) - own) for literal, value in self._levels(term.column)[1:]]
            else:
                step, runs = Fraction(grid.step), self._choice(term.column).runs
                changes = [(run.taken, run.first * step - own) for run in runs]
                changes += [(run.offset, step) for run in runs if run.offset is not None]
            for variable, change in changes:
                terms[variable] = terms.get(variable, 0) + term.coefficient * change
        size = sum(abs(value) * self._program.upper[variable] for variable, value in terms.items())
        # The common denominator is exact. Where that overflows, rounding down only lets more through.
        scale = Fraction(math.lcm(*(value.denominator for value in terms.values())))
        if size * scale > LARGEST_SUM:
            scale = Fraction(10) ** math.floor(math.log10(LARGEST_SUM / size))
        limit = math.ceil(room * scale) - 1 if atom.strict else math.floor(room * scale)
        literal = self._program.variable()
        scaled = {variable: math.floor(value * scale) for variable, value in terms.items()}
        self._program.linear(scaled, high=limit, when=[literal])
        return literal
