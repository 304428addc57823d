"""A formula is a list of operations, each on the values of earlier ones. It is parsed, and never run as code."""

import math
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cfsolve.support.arrays import Floats

CONSTANT, COLUMN, OLD, ADD, SUBTRACT, MULTIPLY, DIVIDE, MINIMUM, MAXIMUM, ABSOLUTE, ROOT, LOG, LOG1P, ROUND = range(14)

Columns = Mapping[Hashable, Floats]


class Operation(NamedTuple):
    """This is one step of a formula. `left` and `right` are the positions of its arguments."""

    kind: int
    left: int = 0
    right: int = 0
    number: float = 0.0  # This is a constant, or the digits to round to.
    column: Hashable = None


@dataclass(frozen=True)
class Formula:
    """A formula has its text and the operations parsed from it, of which the last gives its value."""

    text: str
    operations: tuple[Operation, ...]

    @cached_property
    def operands(self) -> tuple[tuple[Hashable, bool], ...]:
        """Return each column that is read, and whether it is read at its old value."""
        read = ((each.column, each.kind == OLD) for each in self.operations if each.kind in (COLUMN, OLD))
        return tuple(dict.fromkeys(read))

    def evaluate(self, old: Columns, new: Columns) -> Floats:
        """Compute the formula in float64. It is NaN wherever its value is not finite.

        A step on the way may be infinite, as in `min(debt / income, 5)` without income.
        """
        values: list[Floats] = []
        with np.errstate(all="ignore"):
            for kind, left, right, number, column in self.operations:
                if kind == CONSTANT:
                    value = np.asarray(number)
                elif kind in (COLUMN, OLD):
                    value = (old if kind == OLD else new)[column]
                elif kind == ROUND:
                    value = rounded(values[left], int(number))
                elif kind in _BINARY:
                    value = _BINARY[kind](values[left], values[right])
                else:
                    value = _UNARY[kind](values[left])
                values.append(value)
        return np.where(np.isfinite(values[-1]), values[-1], np.nan)


def rounded(values: Floats, digits: int) -> Floats:
    """Round as NumPy and pandas do."""
    scale = 10.0 ** abs(digits)
    return np.rint(values * scale) / scale if digits >= 0 else np.rint(values / scale) * scale


def _logarithm(function: Callable[[float], float], pole: float) -> Callable[[Floats], Floats]:
    """Apply one of the C library's logarithms to arrays, as the search does. NumPy's differ between processors."""

    def one(value: float) -> float:
        return function(value) if value > pole else -math.inf if value == pole else math.nan

    return np.vectorize(one, otypes=[np.float64])


_BINARY: dict[int, Callable[[Floats, Floats], Floats]] = {
    ADD: np.add,
    SUBTRACT: np.subtract,
    MULTIPLY: np.multiply,
    DIVIDE: lambda left, right: left / (right + 0.0),  # Adding 0.0 turns -0.0 into 0.0, so that 0 has one sign.
    MINIMUM: np.minimum,
    MAXIMUM: np.maximum,
}
_UNARY: dict[int, Callable[[Floats], Floats]] = {
    ABSOLUTE: np.abs,
    ROOT: np.sqrt,
    LOG: _logarithm(math.log, 0.0),
    LOG1P: _logarithm(math.log1p, -1.0),
}
