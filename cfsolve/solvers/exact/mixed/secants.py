"""The least and the greatest slope of an activation's secants from one argument, as in interval slope arithmetic.

See Krawczyk and Neumaier, Interval slopes for rational functions and associated centered forms (1985).
"""

import numpy as np

from cfsolve.forms.ir.activations import (
    EXPONENTIAL,
    INTERPOLATION,
    LARGEST_EXPONENT,
    LEAST_LOGARITHM,
    LOGISTIC,
    RECTIFIER,
)
from cfsolve.solvers.exact.mixed.circuit import Circuit
from cfsolve.solvers.exact.mixed.evaluation import activate, first_knot_above
from cfsolve.support.jit import Record, kernel, subroutine

_SHORT = 1e-5  # Over a shorter distance, rounding spoils a secant, and derivatives bound it well enough.
_BISECTIONS = 8


@subroutine
def derivative(layer: Record, argument: float) -> float:
    """Return the derivative of any activation but an interpolation, at an argument inside its domain."""
    if layer.kind == RECTIFIER:
        return 1.0 if argument > 0 else layer.leak
    if layer.kind == LOGISTIC:
        tail = np.exp(-abs(argument))
        return tail / (1 + tail) ** 2
    return np.exp(argument) if layer.kind == EXPONENTIAL else 1 / argument


@kernel
def within_domain(layer: Record, argument: float) -> float:
    """Return the nearest argument at which a smooth activation is not level."""
    if layer.kind == EXPONENTIAL:
        return min(argument, LARGEST_EXPONENT)
    return argument if layer.kind in (LOGISTIC, RECTIFIER) else max(argument, LEAST_LOGARITHM)


@subroutine
def secant_slopes(circuit: Circuit, layer: Record, start: float, end: float) -> tuple[float, float]:
    """Bound the slopes of the secants from `start` to every argument up to `end`. If there are none, any will do."""
    if start == end:
        return np.inf, 0.0
    if layer.kind == INTERPOLATION:
        return _interpolated(circuit, layer, start, end)
    inner_start, inner_end = within_domain(layer, start), within_domain(layer, end)
    least, most = _smooth(circuit, layer, inner_start, inner_end)
    return least if inner_start == start and inner_end == end else 0.0, most


@kernel
def _secant(circuit: Circuit, layer: Record, start: float, end: float) -> float:
    return (activate(circuit, layer, end) - activate(circuit, layer, start)) / (end - start)


@kernel
def _interpolated(circuit: Circuit, layer: Record, start: float, end: float) -> tuple[float, float]:
    """The extreme secants of a polyline end at a knot, or at the end."""
    least = most = _secant(circuit, layer, start, end)
    height = activate(circuit, layer, start)
    first = first_knot_above(circuit.knots, layer, min(start, end))
    for knot in range(first, first_knot_above(circuit.knots, layer, max(start, end))):
        if circuit.knots[knot] != start:
            slope = (circuit.heights[knot] - height) / (circuit.knots[knot] - start)
            least, most = min(least, slope), max(most, slope)
    return max(least, 0.0), most


@kernel
def _smooth(circuit: Circuit, layer: Record, start: float, end: float) -> tuple[float, float]:
    """The derivative rises and then falls along the way, so the secants' slope does too, with one peak at most."""
    at_start, at_end = derivative(layer, start), derivative(layer, end)
    passes_peak = layer.kind == LOGISTIC and start * end < 0
    if abs(end - start) < _SHORT * (1.0 if layer.kind in (LOGISTIC, EXPONENTIAL) else start):
        return min(at_start, at_end), 0.25 if passes_peak else max(at_start, at_end)
    whole = _secant(circuit, layer, start, end)
    least, most = min(at_start, whole), max(at_start, whole)
    if passes_peak and at_end < whole:
        # The steepest secant is a tangent, which touches between 0 and the mirror image of the start.
        before, beyond = 0.0, -start
        for _ in range(_BISECTIONS):
            middle = (before + beyond) / 2
            if derivative(layer, middle) >= _secant(circuit, layer, start, middle) + _SHORT:
                before = middle
            else:
                beyond = middle
        most = derivative(layer, before)
    return least, most
