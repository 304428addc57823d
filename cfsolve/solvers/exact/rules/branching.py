"""Domain branching: it leaves out a point that breaks a rule, and keeps every point that obeys the rule."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cfsolve.problem.moves import Problems
from cfsolve.schema.derived import Derived
from cfsolve.schema.features import Categorical, Numeric
from cfsolve.schema.rules import Changed, Member, Rule, SumComparison, Term, walk


class Domain(NamedTuple):
    """One feature may keep its value, or change to one of a range of grid indices or a set of categories.

    A derived column has no grid, so its `first` and `last` are values.
    """

    keep: bool
    first: Any = 0
    last: Any = -1
    codes: frozenset[int] = frozenset()

    @property
    def is_empty(self) -> bool:
        return not (self.keep or self.first <= self.last or self.codes)


Domains = Mapping[int, Domain]  # There is one for each feature that a rule reads.
Branches = list[Domains] | None
Values = Mapping[Hashable, Any]


class RuleCuts:
    """This splits one row's domains around the points that break a rule. `whole` is all that the row may do."""

    def __init__(self, problem: Problems, usable: Mapping[int, NDArray[np.bool_]]) -> None:
        """`usable` says, for each feature that is not numeric, which levels the model takes."""
        self._problem, moves = problem, problem.moves
        self.own = problem.layout.values_by_column(moves.own[0])
        self.whole = {}
        schema = problem.action_set.schema
        self.derived = {len(schema.features) + d: each for d, each in enumerate(schema.derived)}
        for f in problem.ruled:
            if f in self.derived:
                largest = float(np.finfo(self.derived[f].grid.precision).max)
                self.whole[f] = Domain(True, *np.clip(self.derived[f].allowed_range, -largest, largest).tolist())
            elif f in problem.action_set.grids:
                self.whole[f] = Domain(True, int(moves.first[0, f]), int(moves.last[0, f]))
            else:
                costs = moves.category_costs(0, f)
                codes = np.flatnonzero((costs < np.inf) & usable[f][: len(costs)]).tolist()
                self.whole[f] = Domain(True, codes=frozenset(codes) - {int(moves.own[0, f])})

    def around(self, rule: Rule, new: Values, domains: Domains) -> list[Domains]:
        """Return the branches for a rule that the point `new` breaks."""
        branching = _Branching(self._problem, self.own, new, domains)
        branches = walk(rule.condition, branching) or []
        missing = [column for column, _ in rule.operands if pd.isna(self.own[column])]
        # The rule does not bind while an operand stays missing, or while nothing that it reads changes.
        branches += [branching.kept([column]) for column in missing]
        if not missing and not rule.condition.holds(self.own, self.own):
            branches.append(branching.kept(rule.columns))
        branches = [{f: self._without_end_holes(f, domain) for f, domain in branch.items()} for branch in branches]
        return [branch for branch in branches if not any(domain.is_empty for domain in branch.values())]

    def _without_end_holes(self, f: int, domain: Domain) -> Domain:
        """The search may move to either end of a range, so neither may be a special code."""
        feature = self._problem.layout.features[f]
        if not (feature.special and isinstance(feature, Numeric)) or domain.first > domain.last or f in self.derived:
            return domain
        first, last = int(feature.past_holes(domain.first, 1)), int(feature.past_holes(domain.last, -1))
        return Domain(domain.keep, first, last)


class _Branching:
    """This interprets a condition as branches: narrower domains that cover every point at which it holds.

    They leave out the point `new`. A condition that holds at `new` has nothing to branch on, and gives None.
    A numeric domain that must change always lies to one side of the row's value.
    """

    def __init__(self, problem: Problems, own: Values, new: Values, domains: Domains) -> None:
        self._layout, self._grids, self._own_point = problem.layout, problem.action_set.grids, problem.moves.own[0]
        self._own, self._new, self._domains = own, new, domains

    def all_of(self, parts: Iterator[Branches]) -> Branches:
        return next((branches for branches in parts if branches is not None), None)

    def any_of(self, parts: Iterator[Branches]) -> Branches:
        together: list[Domains] = []
        for branches in parts:
            if branches is None:
                return None
            together += branches
        return together

    def member(self, atom: Member) -> Branches:
        if atom.holds(self._own, self._new):
            return None
        return [] if atom.old else [self._levels_where(atom.column, atom.admits, self._domains)]

    def changed(self, atom: Changed) -> Branches:
        if atom.holds(self._own, self._new):
            return None
        if not atom.wanted:
            return [self.kept(atom.columns)]
        f = self._layout.feature_of[atom.columns[0]]
        forced = self._domains[f]._replace(keep=False)
        if f not in self._grids:
            return [{**self._domains, f: forced}]
        below: float
        above: float
        if not isinstance(self._layout.features[f], Derived):
            below = int(self._grids[f].ceil(self._own_point[f])) - 1
            above = int(self._grids[f].floor(self._own_point[f])) + 1
        elif np.isnan(self._own_point[f]):
            return [{**self._domains, f: forced}]
        else:
            below, above = (math.nextafter(self._own_point[f], end) for end in (-math.inf, math.inf))
        sides = forced._replace(last=min(forced.last, below)), forced._replace(first=max(forced.first, above))
        return [{**self._domains, f: side} for side in sides]

    def comparison(self, atom: SumComparison) -> Branches:
        """The excess over the constant is shared out among the terms, and some term must fall by its share."""
        terms, domains = atom.terms, self._domains
        values = [term.coefficient * term.exact((self._own if term.old else self._new)[term.column]) for term in terms]
        if atom.admits(sum(values)):
            return None
        excess = sum(values) - atom.constant
        rooms = [0 if term.old else value - self._least(term) for term, value in zip(terms, values, strict=True)]
        if sum(rooms) < excess:
            return []
        whole = sum(min(room, excess) for room in rooms)
        branches = []
        for term, value, room in zip(terms, values, rooms, strict=True):
            if room > 0:
                limit = value - (excess * min(room, excess) / whole if excess else 0)
                share = SumComparison((term,), atom.operator, limit)
                branches.append(self._limited(share, domains))
                domains = self._limited(share.negated(), domains)
        return branches

    def kept(self, columns: Iterable[Hashable]) -> Domains:
        features = [self._layout.feature_of[column] for column in columns]
        return {**self._domains, **{f: Domain(self._domains[f].keep) for f in features}}

    def _least(self, term: Term) -> Fraction:
        f = self._layout.feature_of[term.column]
        domain, own = self._domains[f], self._own[term.column]
        values = [term.exact(own)] if domain.keep and not pd.isna(own) else []
        values += [term.exact(self._value(term.column, code)) for code in domain.codes]
        if domain.first <= domain.last and isinstance(self._layout.features[f], Derived):
            values += [term.exact(domain.first), term.exact(domain.last)]
        elif domain.first <= domain.last:
            values += [index * Fraction(self._grids[f].step) for index in (domain.first, domain.last)]
        return min(term.coefficient * value for value in values)

    def _limited(self, limit: SumComparison, domains: Domains) -> Domains:
        """Return the part of the domains in which a comparison of one term holds."""
        [term] = limit.terms

        def within(value: Any) -> bool:
            return limit.admits(term.coefficient * term.exact(value))

        f, own = self._layout.feature_of[term.column], self._own[term.column]
        if f not in self._grids:
            return self._levels_where(term.column, within, domains)
        steps = limit.constant / abs(term.coefficient) / Fraction(self._grids[f].step)
        end: float = math.ceil(steps) - 1 if limit.strict else math.floor(steps)
        if isinstance(self._layout.features[f], Derived):
            end = _last_within(limit)
        keep, first, last, _ = domains[f]
        first, last = (first, min(last, end)) if term.coefficient > 0 else (max(first, -end), last)
        keep = keep and (pd.isna(own) or within(own))
        return {**domains, f: Domain(keep, first, last) if first <= last else Domain(keep)}

    def _levels_where(self, column: Hashable, wanted: Callable[[Any], bool], domains: Domains) -> Domains:
        f, own = self._layout.feature_of[column], self._own[column]
        codes = frozenset(code for code in domains[f].codes if wanted(self._value(column, code)))
        return {**domains, f: Domain(domains[f].keep and (pd.isna(own) or wanted(own)), codes=codes)}

    def _value(self, column: Hashable, code: int) -> Any:
        feature = self._layout.features[self._layout.feature_of[column]]
        assert isinstance(feature, Categorical)
        return feature.value_in(column, code)


def _last_within(limit: SumComparison) -> float:
    """Return the largest float `x` for which a comparison of one term holds at `x` times its coefficient's sign."""
    [term] = limit.terms
    size, largest = abs(term.coefficient), Fraction(float(np.finfo(term.precision).max)) / 2
    end = term.precision(float(min(max(limit.constant / size, -largest), largest)))
    # The nearest float is at most a step or two from the last, so the walk starts just beyond that.
    end = np.nextafter(end, term.precision(np.inf))
    for _ in range(3):
        if not limit.admits(size * term.exact(float(end))):
            end = np.nextafter(end, term.precision(-np.inf))
    return float(end)
