"""Reads the two sides of a comparison: columns, literals, and linear sums of them."""

import ast
import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np

from cfsolve.errors import CfsolveError, suggestion
from cfsolve.schema.arguments import LARGEST_EXPONENT, as_decimal, speller
from cfsolve.schema.dtypes import Dtypes
from cfsolve.schema.features import Categorical, Feature, Group, Numeric
from cfsolve.schema.rules.source import FORMS, NAME_ADVICE, Source

BOOLEANS = {"true": True, "false": False}


class Vocabulary:
    """These are the names that rules may use. A name that is not text goes by its printed form, as in `0`."""

    def __init__(self, features: Sequence[Feature], dtypes: Dtypes) -> None:
        # A derived name that is no column of the data holds float64.
        self.dtypes = {feature.name: np.dtype(np.float64) for feature in features if isinstance(feature, Numeric)}
        self.dtypes |= dtypes
        self.owners = {name: feature for feature in features for name in (feature.name, *feature.columns)}
        members = [member for feature in features if isinstance(feature, Group) for member in feature.members]
        parts = {feature.name: feature for feature in (*features, *members)}
        self.parts = {str(name): part for name, part in parts.items()}
        self.parts |= {name: part for name, part in parts.items() if isinstance(name, str)}


@dataclass(frozen=True)
class Reference:
    """A rule refers to a column or a whole group, at its new value or its old one."""

    part: Feature
    old: bool

    @property
    def holds_numbers(self) -> bool:
        if isinstance(self.part, Categorical):
            values = self.part.categories
            return bool(values) and all(
                isinstance(v, int | float | Decimal) and -math.inf < v < math.inf for v in values
            )
        return isinstance(self.part, Numeric)


# A sum has its coefficients under (column, old), and its constant under None.
Sum = dict[tuple[Hashable, bool] | None, Fraction]


class OperandReader:
    """This reads the operands of one rule, and keeps track of the columns that they name."""

    def __init__(self, source: Source, vocabulary: Vocabulary) -> None:
        self.source = source
        self.vocabulary = vocabulary
        self.read: dict[tuple[Hashable, bool], None] = {}

    def reference(self, node: ast.expr) -> Reference | None:
        """Return what `name` or `old(name)` stands for, or None for any other node."""
        old = self.argument(node, "old")
        name = old or node
        if not isinstance(name, ast.Name) or (old is None and self.literal(name) is not None):
            return None
        part = self.part(name)
        self.read.update(dict.fromkeys((column, old is not None) for column in part.columns))
        return Reference(part, old is not None)

    def argument(self, node: ast.expr, function: str) -> ast.Name | None:
        """Return the name in `function(name)`, or None for any other node."""
        if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Name)):
            return None
        if self.source.token(node.func).text.lower() != function:
            return None
        if len(node.args) != 1 or node.keywords or not isinstance(node.args[0], ast.Name):
            raise self.source.error(node, f"{function}() takes the name of one feature. {NAME_ADVICE}")
        return node.args[0]

    def part(self, node: ast.Name) -> Feature:
        """Return the feature, or the column of a group, that has this name."""
        token, parts = self.source.token(node), self.vocabulary.parts
        name = token.content if token.content in parts else speller(parts)(token.content)
        if name not in parts:
            advice = f"{token.content!r} is not a feature. {suggestion(token.content, parts)} {NAME_ADVICE}"
            raise self.source.error(node, advice)
        return parts[name]

    def literal(self, node: ast.expr) -> Any:
        """Return the text, boolean or Fraction that a node spells out, or None if it is no literal."""
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub) and isinstance(node.operand, ast.Name):
            value = self.literal(node.operand)
            return -value if isinstance(value, Fraction) else None
        if not isinstance(node, ast.Name):
            return None
        token = self.source.token(node)
        if token.kind == "text":
            return token.content
        if token.kind == "number":
            try:
                return Fraction(as_decimal(token.text, "This"))
            except CfsolveError as error:
                raise self.source.error(node, f"{error} {NAME_ADVICE}") from None
        is_word = token.kind == "word" and token.text not in self.vocabulary.parts
        return BOOLEANS.get(token.text.lower()) if is_word else None

    def sum(self, node: ast.expr, depth: int) -> Sum:
        """Return a linear expression's coefficients and constant."""
        self.source.require_shallow(depth, self.source.token(node).start)
        # A long sum leans left; walking down that side in a loop keeps it from counting as nesting.
        operations = []
        while isinstance(node, ast.BinOp):
            operations.append(node)
            node = node.left
        total = self._factor(node, depth)
        for operation in reversed(operations):
            total = self._combine(total, operation, self.sum(operation.right, depth + 1))
        return total

    def _factor(self, node: ast.expr, depth: int) -> Sum:
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub | ast.UAdd):
            inner = self.sum(node.operand, depth + 1)
            return self._scale(inner, Fraction(-1), node) if isinstance(node.op, ast.USub) else inner
        if isinstance(value := self.literal(node), Fraction | bool):
            return {None: Fraction(value)}
        if value is not None:
            raise self.source.error(node, f"{value!r} is text, and a number is needed here. {NAME_ADVICE}")
        reference = self.reference(node)
        if reference is None:
            raise self.source.error(
                node, f"A number, a feature or old(feature) is needed here, as sums are linear. {FORMS}"
            )
        if not reference.holds_numbers:
            raise self.source.error(
                node, f"{reference.part.name!r} does not hold numbers. Compare it with a category in 'quotes'."
            )
        return {(reference.part.name, reference.old): Fraction(1)}

    def _combine(self, left: Sum, node: ast.BinOp, right: Sum) -> Sum:
        if isinstance(node.op, ast.Add | ast.Sub):
            return add(left, right, -1 if isinstance(node.op, ast.Sub) else 1)
        if set(right) != {None}:
            if isinstance(node.op, ast.Mult) and set(left) == {None}:
                return self._scale(right, left[None], node)
            raise self.source.error(
                node.right,
                "Rules are linear: multiply or divide by numbers only. For debt / income <= 0.4, "
                "write debt <= 0.4 * income.",
            )
        if isinstance(node.op, ast.Mult):
            return self._scale(left, right[None], node)
        if not right[None]:
            raise self.source.error(node.right, "This divides by zero.")
        return self._scale(left, 1 / right[None], node)

    def _scale(self, total: Sum, factor: Fraction, node: ast.expr) -> Sum:
        scaled = {key: coefficient * factor for key, coefficient in total.items()}
        if any(max(abs(c.numerator), c.denominator) > 10**LARGEST_EXPONENT for c in scaled.values()):
            raise self.source.error(node, "This product has too many digits. Use numbers of ordinary size.")
        return scaled


def add(total: Sum, other: Sum, sign: int) -> Sum:
    """Add `sign` times `other` to `total`, in place."""
    for key, coefficient in other.items():
        total[key] = total.get(key, Fraction(0)) + sign * coefficient
    return total
