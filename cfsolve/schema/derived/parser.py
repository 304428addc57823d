"""Parses a formula's text, with the names and numbers that rules have."""

import ast
from fractions import Fraction

from cfsolve.schema.derived import formula
from cfsolve.schema.derived.formula import Formula, Operation
from cfsolve.schema.rules.operands import OperandReader, Vocabulary
from cfsolve.schema.rules.source import Source

MOST_DIGITS = 15
FORMS = "Formulas have numbers, columns, + - * /, min, max, abs, sqrt, log, log1p, round(x, digits) and old(column)."
_OPERATORS = {ast.Add: formula.ADD, ast.Sub: formula.SUBTRACT, ast.Mult: formula.MULTIPLY, ast.Div: formula.DIVIDE}
_OF_ONE = {"abs": formula.ABSOLUTE, "sqrt": formula.ROOT, "log": formula.LOG, "log1p": formula.LOG1P}
_OF_SEVERAL = {"min": formula.MINIMUM, "max": formula.MAXIMUM}


def parse_formula(text: str, vocabulary: Vocabulary) -> Formula:
    return _FormulaParser(text, vocabulary).formula()


class _FormulaParser:
    """This parses one formula. Each method appends a node's operations, and returns the position of the last."""

    def __init__(self, text: str, vocabulary: Vocabulary) -> None:
        self._source = Source(text, vocabulary.parts, "formula", FORMS)
        self._operands = OperandReader(self._source, vocabulary)
        self._operations: list[Operation] = []

    def formula(self) -> Formula:
        self._value(self._source.parse(), 1)
        if not self._operands.read:
            raise self._source.error(0, f"It reads no column. {FORMS}")
        return Formula(self._source.text, tuple(self._operations))

    def _append(self, operation: Operation) -> int:
        self._operations.append(operation)
        return len(self._operations) - 1

    def _value(self, node: ast.expr, depth: int) -> int:
        self._source.require_shallow(depth, self._source.token(node).start)
        # A long sum leans left; walking down that side in a loop keeps it from counting as nesting.
        chain = []
        while isinstance(node, ast.BinOp) and type(node.op) in _OPERATORS:
            chain.append(node)
            node = node.left
        position = self._factor(node, depth)
        for link in reversed(chain):
            position = self._append(Operation(_OPERATORS[type(link.op)], position, self._value(link.right, depth + 1)))
        return position

    def _factor(self, node: ast.expr, depth: int) -> int:
        if isinstance(number := self._operands.literal(node), Fraction):
            return self._append(Operation(formula.CONSTANT, number=float(number)))
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub | ast.UAdd):
            sign = self._append(Operation(formula.CONSTANT, number=-1.0 if isinstance(node.op, ast.USub) else 1.0))
            return self._append(Operation(formula.MULTIPLY, sign, self._value(node.operand, depth + 1)))
        if reference := self._operands.reference(node):
            if not reference.holds_numbers or reference.part.locked:
                raise self._source.error(node, f"{reference.part.name!r} does not hold numbers that can be used.")
            return self._append(Operation(formula.OLD if reference.old else formula.COLUMN, column=reference.part.name))
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and not node.keywords:
            return self._call(node, self._source.token(node.func).text.lower(), depth)
        raise self._source.error(node, f"This is no number. {FORMS}")

    def _call(self, node: ast.Call, name: str, depth: int) -> int:
        count = len(node.args)
        if name in _OF_ONE and count == 1:
            return self._append(Operation(_OF_ONE[name], self._value(node.args[0], depth + 1)))
        if name in _OF_SEVERAL and count > 1:
            position = self._value(node.args[0], depth + 1)
            for argument in node.args[1:]:
                position = self._append(Operation(_OF_SEVERAL[name], position, self._value(argument, depth + 1)))
            return position
        if name == "round" and count in (1, 2):
            digits = self._operands.literal(node.args[1]) if count == 2 else Fraction(0)
            if not isinstance(digits, Fraction) or digits.denominator != 1 or abs(digits) > MOST_DIGITS:
                raise self._source.error(node.args[1], f"The digits must be a whole number, at most {MOST_DIGITS}.")
            return self._append(Operation(formula.ROUND, self._value(node.args[0], depth + 1), number=float(digits)))
        raise self._source.error(node, f"There is no function {name!r} of this many arguments. {FORMS}")
