"""What a parsed rule is made of, and what it means.

Conditions are in negation normal form. The parser pushes each `not` down to the atoms, and writes `==` and `!=` as
two inequalities. So whoever reads a rule meets only `All`, `AnyOf` and three kinds of atom, and `walk` visits them.
"""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from numbers import Integral
from typing import Any, Literal, Protocol, Self, TypeVar

import numpy as np
import pandas as pd

from cfsolve.schema.grid import shortest_decimal

Row = Mapping[Hashable, Any]
Meaning = TypeVar("Meaning")


@dataclass(frozen=True)
class Term:
    """A coefficient times a column's new value, or its `old` one. The column may be a categorical of numbers."""

    column: Hashable
    old: bool
    coefficient: Fraction
    precision: type[np.floating] = np.float64

    def exact(self, value: Any) -> Fraction:
        """Return the number that a value of the column stands for, without the coefficient."""
        if isinstance(value, Integral):
            return Fraction(int(value))
        return Fraction(shortest_decimal(value, self.precision))


@dataclass(frozen=True)
class SumComparison:
    """The sum of the terms is below the constant, or at most it. No coefficient is 0, so there may be no terms."""

    terms: tuple[Term, ...]
    operator: Literal["<", "<="]
    constant: Fraction

    @property
    def strict(self) -> bool:
        return self.operator == "<"

    def admits(self, total: Fraction | int) -> bool:
        """Return whether the comparison holds where the terms add up to `total`."""
        return total < self.constant if self.strict else total <= self.constant

    def holds(self, old: Row, new: Row) -> bool:
        return self.admits(sum(t.coefficient * t.exact((old if t.old else new)[t.column]) for t in self.terms))

    def negated(self) -> "SumComparison":
        terms = tuple(replace(term, coefficient=-term.coefficient) for term in self.terms)
        return SumComparison(terms, "<=" if self.strict else "<", -self.constant)


def equality(terms: tuple[Term, ...], constant: Fraction) -> "All":
    """Return the condition that the terms add up to the constant: they are at most it, and not below it."""
    return All((SumComparison(terms, "<=", constant), SumComparison(terms, "<", constant).negated()))


@dataclass(frozen=True)
class Member:
    """A categorical column's new value, or its `old` one, is among `values`. Unless `wanted`, it is not."""

    column: Hashable
    old: bool
    values: frozenset[Any]
    wanted: bool = True

    def admits(self, value: Any) -> bool:
        return (value in self.values) == self.wanted

    def holds(self, old: Row, new: Row) -> bool:
        return self.admits((old if self.old else new)[self.column])

    def negated(self) -> Self:
        return replace(self, wanted=not self.wanted)


@dataclass(frozen=True)
class Changed:
    """A feature differs from its old value in one of its `columns`. Unless `wanted`, it does not. A fill counts."""

    columns: tuple[Hashable, ...]
    wanted: bool = True

    def holds(self, old: Row, new: Row) -> bool:
        return any(_values_differ(old[column], new[column]) for column in self.columns) == self.wanted

    def negated(self) -> Self:
        return replace(self, wanted=not self.wanted)


@dataclass(frozen=True)
class All:
    """Every part holds."""

    parts: tuple["Condition", ...]

    def holds(self, old: Row, new: Row) -> bool:
        return all(part.holds(old, new) for part in self.parts)

    def negated(self) -> "AnyOf":
        return AnyOf(tuple(part.negated() for part in self.parts))


@dataclass(frozen=True)
class AnyOf:
    """At least one part holds."""

    parts: tuple["Condition", ...]

    def holds(self, old: Row, new: Row) -> bool:
        return any(part.holds(old, new) for part in self.parts)

    def negated(self) -> All:
        return All(tuple(part.negated() for part in self.parts))


Condition = SumComparison | Member | Changed | All | AnyOf


class Interpreter(Protocol[Meaning]):
    """What each kind of condition means to one reader of rules. Parts are interpreted only as they are asked for."""

    def comparison(self, atom: SumComparison) -> Meaning: ...
    def member(self, atom: Member) -> Meaning: ...
    def changed(self, atom: Changed) -> Meaning: ...
    def all_of(self, parts: Iterator[Meaning]) -> Meaning: ...
    def any_of(self, parts: Iterator[Meaning]) -> Meaning: ...


def walk(condition: Condition, interpreter: Interpreter[Meaning]) -> Meaning:
    """Return what the condition means to the interpreter, from the atoms up."""
    match condition:
        case SumComparison():
            return interpreter.comparison(condition)
        case Member():
            return interpreter.member(condition)
        case Changed():
            return interpreter.changed(condition)
    parts = (walk(part, interpreter) for part in condition.parts)
    return interpreter.all_of(parts) if isinstance(condition, All) else interpreter.any_of(parts)


@dataclass(frozen=True)
class Rule:
    """A condition that must hold once one of `columns` has changed, unless one of `operands` is missing.

    `columns` has every column of each feature that the rule reads. `operands` has the (column, old) pairs
    that it reads. `changed(x)` reads the new value only, so a rule can bind on a fill.
    """

    text: str
    condition: Condition
    columns: tuple[Hashable, ...]
    operands: tuple[tuple[Hashable, bool], ...]

    def allows(self, old: Row, new: Row) -> bool:
        """Return whether the change from the row `old` to the row `new` obeys the rule."""
        return not self.binds(old, new) or self.condition.holds(old, new)

    def binds(self, old: Row, new: Row) -> bool:
        """Return whether the condition has to hold for this change."""
        if not any(_values_differ(old[column], new[column]) for column in self.columns):
            return False
        return not any(pd.isna((old if is_old else new)[column]) for column, is_old in self.operands)


def _values_differ(old: Any, new: Any) -> bool:
    """Return whether two values differ, where all missing values are alike."""
    old_missing, new_missing = pd.isna(old), pd.isna(new)
    return old_missing != new_missing if old_missing or new_missing else bool(old != new)
