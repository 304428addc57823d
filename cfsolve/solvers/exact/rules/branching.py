"""Where a point breaks a rule, narrower domains that leave the point out and keep every point that obeys the rule."""

import math
from collections.abc import Callable, Hashable, Mapping
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cfsolve.problem.moves import Problems
from cfsolve.schema.features import Group
from cfsolve.schema.rules import All, AnyOf, Changed, Comparison, Condition, Member, Not, Rule, Term


class Domain(NamedTuple):
    """What one feature may do: keep its value, or change to one of a range of grid indices or a set of categories."""

    keep: bool
    first: int = 0
    last: int = -1
    codes: frozenset[int] = frozenset()

    @property
    def is_empty(self) -> bool:
        return not (self.keep or self.first <= self.last or self.codes)


Domains = Mapping[int, Domain]  # for the features that rules read
Values = Mapping[Hashable, Any]


class RuleCuts:
    """A numeric domain that must change always lies to one side of the row's value."""

    def __init__(self, problem: Problems, usable: Mapping[int, NDArray[np.bool_]]) -> None:
        """`usable` says, for each feature that is not numeric, which levels the model takes."""
        self._layout, self._grids, moves = problem.layout, problem.action_set.grids, problem.moves
        self._own_point = moves.own[0]
        self.own = problem.layout.values_by_column(self._own_point)
        self.whole = {}
        for f in {
            self._layout.feature_of[column] for rule in problem.action_set.schema.rules for column in rule.columns
        }:
            if f in self._grids:
                self.whole[f] = Domain(True, int(moves.first[0, f]), int(moves.last[0, f]))
            else:
                costs = moves.category_costs(0, f)
                codes = np.flatnonzero((costs < np.inf) & usable[f][: len(costs)]).tolist()
                self.whole[f] = Domain(True, codes=frozenset(codes) - {int(self._own_point[f])})

    def around(self, rule: Rule, new: Values, domains: Domains) -> list[Domains]:
        ways = self._ways(rule.condition, True, new, domains)
        missing = [column for column, _ in rule.operands if pd.isna(self.own[column])]
        # The rule does not bind while an operand stays missing, or while nothing that it reads changes.
        ways += [self._kept([column], domains) for column in missing]
        if not missing and not rule.condition.holds(self.own, self.own):
            ways.append(self._kept(rule.columns, domains))
        return [way for way in ways if not any(domain.is_empty for domain in way.values())]

    def _ways(self, condition: Condition, truth: bool, new: Values, domains: Domains) -> list[Domains]:
        """Domains that cover the points at which the condition has this truth value, which at `new` it has not."""
        match condition:
            case Not(part):
                return self._ways(part, not truth, new, domains)
            case All(parts) | AnyOf(parts):
                failing = [part for part in parts if part.holds(self.own, new) != truth]
                needed = failing[:1] if isinstance(condition, All) == truth else failing
                return [way for part in needed for way in self._ways(part, truth, new, domains)]
            case Changed(_, columns):
                return self._changed(columns[0], domains) if truth else [self._kept(columns, domains)]
            case Member(column, old, values):
                return [] if old else [self._levels_where(column, lambda value: (value in values) == truth, domains)]
            case Comparison(_, "<" | "<=" as operator, _):
                return self._lowered(condition, 1 if truth else -1, (operator == "<") == truth, new, domains)
            case _:
                strict = (condition.operator == "==") != truth
                return [way for sign in (1, -1) for way in self._lowered(condition, sign, strict, new, domains)]

    def _kept(self, columns: Any, domains: Domains) -> Domains:
        features = [self._layout.feature_of[column] for column in columns]
        return {**domains, **{f: Domain(domains[f].keep) for f in features}}

    def _changed(self, column: Hashable, domains: Domains) -> list[Domains]:
        f = self._layout.feature_of[column]
        forced = domains[f]._replace(keep=False)
        if f not in self._grids:
            return [{**domains, f: forced}]
        below, above = (
            int(self._grids[f].ceil(self._own_point[f])) - 1,
            int(self._grids[f].floor(self._own_point[f])) + 1,
        )
        sides = forced._replace(last=min(forced.last, below)), forced._replace(first=max(forced.first, above))
        return [{**domains, f: side} for side in sides]

    def _lowered(self, comparison: Comparison, sign: int, strict: bool, new: Values, domains: Domains) -> list[Domains]:
        """For `sign * sum <= sign * constant`. The excess is shared out, and some term must fall by its share."""
        terms = [Term(term.column, term.old, sign * term.coefficient, term.precision) for term in comparison.terms]
        values = [term.coefficient * term.exact((self.own if term.old else new)[term.column]) for term in terms]
        excess = sum(values) - sign * comparison.constant
        rooms = [
            0 if term.old else value - self._least(term, domains) for term, value in zip(terms, values, strict=True)
        ]
        if excess < 0 or (excess == 0 and not strict) or sum(rooms) < excess:
            return []
        whole = sum(min(room, excess) for room in rooms)
        ways = []
        for term, value, room in zip(terms, values, rooms, strict=True):
            if room > 0:
                limit = value - (excess * min(room, excess) / whole if excess else 0)
                ways.append(self._limited(term, limit, strict, domains))
                opposite = Term(term.column, False, -term.coefficient, term.precision)
                domains = self._limited(opposite, -limit, not strict, domains)
        return ways

    def _least(self, term: Term, domains: Domains) -> Fraction:
        f = self._layout.feature_of[term.column]
        domain, own = domains[f], self.own[term.column]
        values = [term.exact(own)] if domain.keep and not pd.isna(own) else []
        values += [term.exact(self._value(term.column, code)) for code in domain.codes]
        if domain.first <= domain.last:
            values += [index * Fraction(self._grids[f].step) for index in (domain.first, domain.last)]
        return min(term.coefficient * value for value in values)

    def _limited(self, term: Term, limit: Fraction, strict: bool, domains: Domains) -> Domains:
        """The domains with the term at most `limit`, or below it."""

        def within(value: Any) -> bool:
            product = term.coefficient * term.exact(value)
            return product < limit if strict else product <= limit

        f, own = self._layout.feature_of[term.column], self.own[term.column]
        if f not in self._grids:
            return self._levels_where(term.column, within, domains)
        steps = limit / abs(term.coefficient) / Fraction(self._grids[f].step)
        end = math.ceil(steps) - 1 if strict else math.floor(steps)
        keep, first, last, _ = domains[f]
        first, last = (first, min(last, end)) if term.coefficient > 0 else (max(first, -end), last)
        keep = keep and (pd.isna(own) or within(own))
        return {**domains, f: Domain(keep, first, last) if first <= last else Domain(keep)}

    def _levels_where(self, column: Hashable, wanted: Callable[[Any], bool], domains: Domains) -> Domains:
        f, own = self._layout.feature_of[column], self.own[column]
        codes = frozenset(code for code in domains[f].codes if wanted(self._value(column, code)))
        return {**domains, f: Domain(domains[f].keep and (pd.isna(own) or wanted(own)), codes=codes)}

    def _value(self, column: Hashable, code: int) -> Any:
        f = self._layout.feature_of[column]
        feature, level = self._layout.features[f], self._layout.levels[f][code]
        return level[feature.columns.index(column)] if isinstance(feature, Group) else level
