"""What a parsed rule is made of, and what it means."""

import operator
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from numbers import Integral
from typing import Any, Literal

import numpy as np
import pandas as pd

from cfsolve.schema.grid import shortest_decimal

Row = Mapping[Hashable, Any]
Operator = Literal["<", "<=", "==", "!="]
OPERATORS: dict[Operator, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
}


@dataclass(frozen=True)
class Term:
    """`coefficient` times a column's new value, or its `old` one. It may be a categorical of numbers."""

    column: Hashable
    old: bool
    coefficient: Fraction
    precision: type[np.floating] = np.float64

    def exact(self, value: Any) -> Fraction:
        """The number that a value of the column stands for, without the coefficient."""
        if isinstance(value, Integral):
            return Fraction(int(value))
        return Fraction(shortest_decimal(value, self.precision))


@dataclass(frozen=True)
class Comparison:
    """`sum(terms) operator constant`. No coefficient is 0, so there may be no terms at all."""

    terms: tuple[Term, ...]
    operator: Operator
    constant: Fraction

    def holds(self, old: Row, new: Row) -> bool:
        total = sum(term.coefficient * term.exact((old if term.old else new)[term.column]) for term in self.terms)
        return OPERATORS[self.operator](total, self.constant)


@dataclass(frozen=True)
class Member:
    """A categorical column's new value, or its `old` one, is among `values`."""

    column: Hashable
    old: bool
    values: frozenset[Any]

    def holds(self, old: Row, new: Row) -> bool:
        return (old if self.old else new)[self.column] in self.values


@dataclass(frozen=True)
class Changed:
    """A feature differs from its old value, in any of its `columns`. A fill is a change."""

    feature: Hashable
    columns: tuple[Hashable, ...]

    def holds(self, old: Row, new: Row) -> bool:
        return any(differs(old[column], new[column]) for column in self.columns)


@dataclass(frozen=True)
class All:
    parts: tuple["Condition", ...]

    def holds(self, old: Row, new: Row) -> bool:
        return all(part.holds(old, new) for part in self.parts)


@dataclass(frozen=True)
class AnyOf:
    parts: tuple["Condition", ...]

    def holds(self, old: Row, new: Row) -> bool:
        return any(part.holds(old, new) for part in self.parts)


@dataclass(frozen=True)
class Not:
    part: "Condition"

    def holds(self, old: Row, new: Row) -> bool:
        return not self.part.holds(old, new)


Atom = Comparison | Member | Changed
Condition = Atom | All | AnyOf | Not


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
        return not self.binds(old, new) or self.condition.holds(old, new)

    def binds(self, old: Row, new: Row) -> bool:
        if not any(differs(old[column], new[column]) for column in self.columns):
            return False
        return not any(pd.isna((old if is_old else new)[column]) for column, is_old in self.operands)


def differs(old: Any, new: Any) -> bool:
    old_missing, new_missing = pd.isna(old), pd.isna(new)
    return old_missing != new_missing if old_missing or new_missing else bool(old != new)
