"""Parses a rule's text into its condition, in negation normal form."""

import ast
from collections.abc import Sequence
from fractions import Fraction
from itertools import pairwise
from typing import Any

from cfsolve.errors import CfsolveError
from cfsolve.limits import MAX_RULES
from cfsolve.schema.arguments import as_text
from cfsolve.schema.dtypes import Dtypes, precision_of
from cfsolve.schema.features import Categorical, Feature, Numeric, Ordinal
from cfsolve.schema.rules import categories
from cfsolve.schema.rules.categories import Operator
from cfsolve.schema.rules.conditions import All, AnyOf, Changed, Condition, Rule, SumComparison, Term, equality
from cfsolve.schema.rules.operands import OperandReader, Reference, Vocabulary, add
from cfsolve.schema.rules.source import FORMS, Source

# This gives each operator, and whether its sides are swapped so that only "less" remains.
COMPARISONS: dict[type[ast.cmpop], tuple[Operator, bool]] = {
    ast.Lt: ("<", False),
    ast.LtE: ("<=", False),
    ast.Gt: ("<", True),
    ast.GtE: ("<=", True),
    ast.Eq: ("==", False),
}


def add_rules(
    rules: tuple[Rule, ...], texts: Sequence[Any], features: Sequence[Feature], dtypes: Dtypes
) -> tuple[Rule, ...]:
    """Return the rules, followed by those of the texts that are not yet among them."""
    known = {rule.text for rule in rules}
    stripped = (as_text(text, "Each rule").strip() for text in texts)
    fresh = [text for text in dict.fromkeys(stripped) if text not in known]
    if not fresh:
        return rules
    if (count := len(rules) + len(fresh)) > MAX_RULES:
        raise CfsolveError(
            f"There are {count:,} rules, and the limit is {MAX_RULES:,}. "
            "Use bounds, choices or transitions for those that read one feature."
        )
    vocabulary = Vocabulary(features, dtypes)
    return (*rules, *(Parser(text, vocabulary).rule() for text in fresh))


class Parser:
    """A parser reads one rule."""

    def __init__(self, text: str, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self.source = Source(text, vocabulary.parts)
        self.operands = OperandReader(self.source, vocabulary)

    def rule(self) -> Rule:
        condition = self._condition(self.source.parse(), 1)
        operands = tuple(self.operands.read)
        if not operands:
            raise self.source.error(0, f"It reads no feature. {FORMS}")
        owners = {owner.name: owner for owner in (self.vocabulary.owners[column] for column, _ in operands)}
        columns = tuple(column for owner in owners.values() for column in owner.columns)
        return Rule(self.source.text, condition, columns, operands)

    def _condition(self, node: ast.expr, depth: int) -> Condition:
        self.source.require_shallow(depth, self.source.token(node).start)
        match node:
            case ast.BoolOp(op=op, values=values):
                parts = tuple(self._condition(value, depth + 1) for value in values)
                return All(parts) if isinstance(op, ast.And) else AnyOf(parts)
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return self._condition(operand, depth + 1).negated()
            case ast.Lambda(
                args=ast.arguments(args=[_], defaults=[premise], vararg=None, kwarg=None, posonlyargs=[], kwonlyargs=[])
            ):
                return AnyOf((self._condition(premise, depth + 1).negated(), self._condition(node.body, depth + 1)))
            case ast.Compare(left=first, ops=ops, comparators=rest):
                links = zip(ops, pairwise([first, *rest]), strict=True)
                parts = tuple(self._compare(left, op, right, depth) for op, (left, right) in links)
                return parts[0] if len(parts) == 1 else All(parts)
        return self._flag(node)

    def _flag(self, node: ast.expr) -> Condition:
        """Read a condition without an operator: changed(x), or a column of booleans or of 0 and 1."""
        if name := self.operands.argument(node, "changed"):
            feature = self.vocabulary.owners[self.operands.part(name).name]
            self.operands.read.update(dict.fromkeys((column, False) for column in feature.columns))
            return Changed(feature.columns)
        reference = self.operands.reference(node)
        match reference and reference.part:
            case Categorical(categories=values) if values and set(values) <= {0, 1}:
                return self._linear(node, "==", None, 1).negated()
            case Numeric(percentiles=values) if {values[0], values[-1]} <= {0, 1}:
                return self._linear(node, "==", None, 1).negated()
        raise self.source.error(node, f"This is not true or false; compare it with something. {FORMS}")

    def _compare(self, left: ast.expr, op: ast.cmpop, right: ast.expr, depth: int) -> Condition:
        if isinstance(op, ast.NotIn | ast.NotEq):
            return self._compare(left, ast.In() if isinstance(op, ast.NotIn) else ast.Eq(), right, depth).negated()
        if isinstance(op, ast.In):
            return self._within(left, right, depth)
        operator, swapped = COMPARISONS[type(op)]
        if swapped:
            left, right = right, left
        return self._category_test(left, operator, right) or self._linear(left, operator, right, depth)

    def _within(self, left: ast.expr, right: ast.expr, depth: int) -> Condition:
        # ('clerk') is no tuple to Python, but it is a list of one to its writer.
        items = right.elts if isinstance(right, ast.List | ast.Tuple | ast.Set) else [right]
        literals = [self.operands.literal(item) for item in items]
        if not items or None in literals:
            place = items[literals.index(None)] if items else right
            raise self.source.error(place, "'in' needs a list of categories or numbers, such as ['a', 'b'].")
        reference = self.operands.reference(left)
        if reference and isinstance(reference.part, Categorical):
            with self.source.pointing_at(right):
                return categories.among(reference.part, reference.old, literals, self.vocabulary.dtypes)
        if len(items) > 1 and reference is None:
            raise self.source.error(left, "'in' needs one feature on its left. Join tests of a sum with 'or'.")
        return AnyOf(tuple(self._linear(left, "==", item, depth) for item in items))

    def _category_test(self, left: ast.expr, operator: Operator, right: ast.expr) -> Condition | None:
        """Return the comparison as a test on categories, or None if it is one on numbers."""
        first, second = self.operands.reference(left), self.operands.reference(right)
        if first and second:
            return self._between_columns(left, first, operator, second)
        reference, other = (first, right) if first else (second, left)
        literal, dtypes = self.operands.literal(other), self.vocabulary.dtypes
        if reference is None or literal is None or not isinstance(reference.part, Categorical):
            return None
        with self.source.pointing_at(other):
            if operator == "==":
                return categories.among(reference.part, reference.old, [literal], dtypes)
            if _compares_as_number(reference):
                return None
            return categories.ranked(reference.part, reference.old, operator, literal, dtypes, flipped=other is left)

    def _between_columns(
        self, node: ast.expr, left: Reference, operator: Operator, right: Reference
    ) -> Condition | None:
        if not (isinstance(left.part, Categorical) and isinstance(right.part, Categorical)):
            return None
        if _compares_as_number(left) and _compares_as_number(right):
            return None
        owner = self.vocabulary.owners[left.part.name]
        with self.source.pointing_at(node):
            return categories.between_columns(left.part, left.old, operator, right.part, right.old, owner)

    def _linear(self, left: ast.expr, operator: Operator, right: ast.expr | None, depth: int) -> Condition:
        """Return `left operator right`, where None stands for 0."""
        total = add(self.operands.sum(left, depth), self.operands.sum(right, depth) if right else {}, -1)
        terms = tuple(
            Term(*key, coefficient, precision_of(self.vocabulary.dtypes[key[0]]))
            for key, coefficient in total.items()
            if key is not None and coefficient
        )
        constant = -total.get(None, Fraction(0))
        return equality(terms, constant) if operator == "==" else SumComparison(terms, operator, constant)


def _compares_as_number(reference: Reference) -> bool:
    """Return whether the column holds numbers, and no declared order of them says otherwise."""
    if not reference.holds_numbers:
        return False
    return not isinstance(reference.part, Ordinal) or all(a < b for a, b in pairwise(reference.part.categories))
