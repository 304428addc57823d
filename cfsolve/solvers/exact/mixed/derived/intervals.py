"""Evaluates one operation of a formula on intervals, with its slopes from the anchor.

Each operation is monotone in each argument in floating point too, so its ends are exact. The slopes are those of
Krawczyk and Neumaier (1985): a node's shift is `a` times its left argument's plus `b` times its right one's, for some
`a` and `b` within intervals. Rounding errors are carried along as noise.
"""

import math

import numpy as np

from cfsolve.schema.derived.formula import ABSOLUTE, ADD, DIVIDE, LOG, LOG1P, MAXIMUM, MINIMUM, MULTIPLY, ROOT, SUBTRACT
from cfsolve.support.jit import Record, kernel, subroutine

ROUNDING = 2.0**-48  # This share of a value's size covers the rounding of a few operations in double precision.
SINGLE_ROUNDING = 2.0**-23


@subroutine
def round_to(value: float, digits: float) -> float:
    scale = 10.0 ** abs(digits)
    return np.rint(value * scale) / scale if digits >= 0 else np.rint(value / scale) * scale


@subroutine
def _apply(kind: int, left: float, right: float, digits: float) -> float:
    """Compute one operation as `Formula.evaluate` does."""
    if kind == ADD:
        return left + right
    if kind == SUBTRACT:
        return left - right
    if kind == MULTIPLY:
        return left * right
    if kind == DIVIDE:
        return left / (right + 0.0)
    if kind == MINIMUM:
        return np.minimum(left, right)
    if kind == MAXIMUM:
        return np.maximum(left, right)
    if kind == ABSOLUTE:
        return abs(left)
    if kind == ROOT:
        return math.sqrt(left)
    if kind == LOG:
        return math.log(left)
    return math.log1p(left) if kind == LOG1P else round_to(left, digits)


@kernel
def enclose(node: Record, left: Record, right: Record) -> bool:
    """Set a node's ends from its arguments'. Returns whether it is finite throughout, or else one constant."""
    low = high = _apply(node.kind, left.low, right.low, node.number)
    undefined = 1 if np.isnan(low) else 0
    if left.low == left.high and right.low == right.high:
        node.low, node.high = low, high
        return True
    for first, second in ((left.high, right.high), (left.low, right.high), (left.high, right.low)):
        value = _apply(node.kind, first, second, node.number)
        low, high, undefined = min(low, value), max(high, value), undefined + np.isnan(value)
    if node.kind == ABSOLUTE and left.low < 0 < left.high:
        low = 0.0
    if undefined == 4:
        node.low = node.high = np.nan
        return True
    node.low, node.high = low, high
    has_pole = node.kind == DIVIDE and right.low <= 0 <= right.high and right.low < right.high
    return undefined == 0 and not has_pole and (low == high or np.isfinite(high - low))


@kernel
def size_of(node: Record) -> float:
    return max(abs(node.low), abs(node.high), abs(node.centre))


@kernel
def is_constant(node: Record) -> bool:
    """Say whether a regular node has the anchor's value throughout."""
    return np.isnan(node.low) or (node.low == node.high and node.low == node.centre)


@kernel
def chain_slopes(node: Record, left: Record, right: Record) -> None:
    """Set a regular node's slopes and noise from its arguments'."""
    node.least_slope = node.most_slope = node.noise = 0.0
    if is_constant(node):
        return
    if node.kind > MAXIMUM:
        _add_argument(node, left, *_unary_factors(node, left))
    else:
        left_low, left_high, right_low, right_high = _binary_factors(node, left, right)
        _add_argument(node, left, left_low, left_high)
        _add_argument(node, right, right_low, right_high)
    node.noise += ROUNDING * size_of(node) + (10.0**-node.number if node.kind > LOG1P else 0.0)


@subroutine
def _add_argument(node: Record, argument: Record, low: float, high: float) -> None:
    """Add an argument's slopes, times a factor between `low` and `high`, to a node's."""
    if is_constant(argument):
        return
    least, most = argument.least_slope, argument.most_slope
    node.least_slope += min(low * least, low * most, high * least, high * most)
    node.most_slope += max(low * least, low * most, high * least, high * most)
    node.noise += max(abs(low), abs(high)) * (argument.noise + ROUNDING * size_of(argument))


@kernel
def _binary_factors(node: Record, left: Record, right: Record) -> tuple[float, float, float, float]:
    """Return the ends of the factor on the left argument's shift, and those of the factor on the right one's."""
    if node.kind in (ADD, SUBTRACT):
        sign = 1.0 if node.kind == ADD else -1.0
        return 1.0, 1.0, sign, sign
    if node.kind == MULTIPLY:
        return right.low, right.high, left.centre, left.centre
    if node.kind == DIVIDE:
        return 1 / right.high, 1 / right.low, -node.centre / right.high, -node.centre / right.low
    is_below = left.high <= right.low and left.centre <= right.centre
    is_above = left.low >= right.high and left.centre >= right.centre
    if not (is_below or is_above):
        return 0.0, 1.0, 0.0, 1.0
    takes_left = 1.0 if is_below == (node.kind == MINIMUM) else 0.0
    return takes_left, takes_left, 1 - takes_left, 1 - takes_left


@kernel
def _unary_factors(node: Record, argument: Record) -> tuple[float, float]:
    """Return the ends of the factor on the argument's shift. Rounding to digits is all noise."""
    low, high = min(argument.low, argument.centre), max(argument.high, argument.centre)
    if node.kind == ABSOLUTE:
        return (1.0 if low >= 0 else -1.0), (-1.0 if high <= 0 else 1.0)
    if node.kind == ROOT:
        return 1 / (node.high + node.centre), 1 / (node.low + node.centre)
    if node.kind in (LOG, LOG1P):
        return 1 / (high + (node.kind == LOG1P)), 1 / (low + (node.kind == LOG1P))
    return 1.0, 1.0
