"""Rules between features, in CP-SAT."""

import math
from collections.abc import Hashable, Mapping
from fractions import Fraction
from typing import Any

import pandas as pd

from cfsolve.problem.moves import Problems
from cfsolve.schema.features import Group
from cfsolve.schema.rules import All, AnyOf, Changed, Comparison, Condition, Member, Not, Rule
from cfsolve.solvers.exact.cpsat.features import Choice
from cfsolve.solvers.exact.cpsat.program import LARGEST_SUM, Program


def add_rules(program: Program, problem: Problems, choices: Mapping[int, Choice]) -> None:
    rules = problem.action_set.schema.rules
    if rules:
        encoder = _RuleEncoder(program, problem, choices)
        for rule in rules:
            encoder.add(rule)


class _RuleEncoder:
    def __init__(self, program: Program, problem: Problems, choices: Mapping[int, Choice]) -> None:
        self._program, self._choices = program, choices
        self._layout, self._grids = problem.layout, problem.action_set.grids
        self._own = problem.layout.values_by_column(problem.moves.own[0])

    def add(self, rule: Rule) -> None:
        missing = [(column, old) for column, old in rule.operands if pd.isna(self._own[column])]
        if any(old for _, old in missing):
            return
        holds = self._implying(rule.condition, True)
        still_missing = [self._choice(column).keep for column, _ in missing]
        for changed in {self._choice(column).changed for column in rule.columns}:
            self._program.clause([~changed, *still_missing, holds])

    def _choice(self, column: Hashable) -> Choice:
        return self._choices[self._layout.feature_of[column]]

    def _implying(self, condition: Condition, truth: bool) -> int:
        """A literal that can hold only if the condition has this truth value."""
        match condition:
            case Not(part):
                return self._implying(part, not truth)
            case All(parts) | AnyOf(parts):
                literals = [self._implying(part, truth) for part in parts]
                return self._all(literals) if isinstance(condition, All) == truth else self._any(literals)
            case Changed(_, columns):
                return self._choice(columns[0]).changed if truth else self._choice(columns[0]).keep
            case Member(column, old, values):
                levels = [(self._program.true, self._own[column])] if old else self._levels(column)
                return self._any([literal for literal, value in levels if (value in values) == truth])
            case Comparison(_, "<" | "<=" as operator, _):
                return self._at_most(condition, 1 if truth else -1, strict=(operator == "<") == truth)
            case _:
                equal = (condition.operator == "==") == truth
                sides = [self._at_most(condition, sign, strict=not equal) for sign in (1, -1)]
                return self._all(sides) if equal else self._any(sides)

    def _all(self, literals: list[int]) -> int:
        whole = self._program.variable()
        for literal in literals:
            self._program.clause([~whole, literal])
        return whole

    def _any(self, literals: list[int]) -> int:
        whole = self._program.variable()
        self._program.clause([~whole, *literals])
        return whole

    def _levels(self, column: Hashable) -> list[tuple[int, Any]]:
        """For a feature that is not numeric, each literal with the column's value under it."""
        f, choice = self._layout.feature_of[column], self._choice(column)
        feature, levels = self._layout.features[f], self._layout.levels[f]
        part = feature.columns.index(column)
        changes = [
            (run.taken, levels[run.first][part] if isinstance(feature, Group) else levels[run.first])
            for run in choice.runs
        ]
        return [(choice.keep, self._own[column]), *changes]

    def _at_most(self, comparison: Comparison, sign: int, strict: bool) -> int:
        """A literal for `sign * sum <= sign * constant`, written in changes so that keeping a value is always exact."""
        room = sign * comparison.constant
        terms: dict[int, Fraction] = {}
        for term in comparison.terms:
            own = Fraction() if pd.isna(self._own[term.column]) else term.exact(self._own[term.column])
            room -= sign * term.coefficient * own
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
                terms[variable] = terms.get(variable, 0) + sign * term.coefficient * change
        size = sum(abs(value) * self._program.upper[variable] for variable, value in terms.items())
        # The common denominator is exact. Where that overflows, rounding down only lets more through.
        scale = Fraction(math.lcm(*(value.denominator for value in terms.values())))
        if size * scale > LARGEST_SUM:
            scale = Fraction(10) ** math.floor(math.log10(LARGEST_SUM / size))
        limit = math.ceil(room * scale) - 1 if strict else math.floor(room * scale)
        literal = self._program.variable()
        scaled = {variable: math.floor(value * scale) for variable, value in terms.items()}
        self._program.linear(scaled, high=limit, when=[literal])
        return literal
