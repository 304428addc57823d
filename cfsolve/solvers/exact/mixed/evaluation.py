"""Computes the circuit at one point."""

import numpy as np

from cfsolve.forms.ir.activations import (
    EXPONENTIAL,
    LARGEST_EXPONENT,
    LEAST_LOGARITHM,
    LOGARITHM,
    LOGISTIC,
    RECTIFIER,
)
from cfsolve.problem.moves import KEEP
from cfsolve.solvers.exact.mixed.circuit import Circuit
from cfsolve.solvers.exact.mixed.runs import value_at
from cfsolve.solvers.exact.mixed.state import MixedProblem, Values
from cfsolve.support.jit import Array, Record, kernel, subroutine


@kernel
def activate(circuit: Circuit, layer: Record, argument: float) -> float:
    if layer.kind == RECTIFIER:
        return max(argument, layer.leak * argument)
    return _curve(circuit.knots, circuit.heights, layer, argument)


@subroutine
def _curve(knots: Array, heights: Array, layer: Record, argument: float) -> float:
    if layer.kind == LOGISTIC:
        return 1 / (1 + np.exp(-argument))
    if layer.kind == EXPONENTIAL:
        return np.exp(min(argument, LARGEST_EXPONENT))
    if layer.kind == LOGARITHM:
        return np.log(max(argument, LEAST_LOGARITHM))
    above = first_knot_above(knots, layer, argument)
    if above == layer.knot_start:
        return heights[above]
    if above == layer.knot_stop:
        return heights[above - 1]
    share = (argument - knots[above - 1]) / (knots[above] - knots[above - 1])
    return heights[above - 1] + share * (heights[above] - heights[above - 1])


@kernel
def first_knot_above(knots: Array, layer: Record, argument: float) -> int:
    low, high = layer.knot_start, layer.knot_stop
    while low < high:
        middle = (low + high) // 2
        if knots[middle] > argument:
            high = middle
        else:
            low = middle + 1
    return low


@kernel
def weights_of(layer: Record, position: int) -> slice:
    """Say where a layer's weights are for the input at this position of `circuit.inputs`."""
    width = layer.stop - layer.start
    start = layer.weight_start + (position - layer.input_start) * width
    return slice(start, start + width)


@subroutine
def add_scaled(target: Array, factor: float, source: Array) -> None:
    for i in range(len(target)):
        target[i] += factor * source[i]


@subroutine
def copy_into(target: Array, source: Array) -> None:
    for i in range(len(target)):
        target[i] = source[i]


@subroutine
def fill(target: Array, value: float) -> None:
    for i in range(len(target)):
        target[i] = value


@kernel
def add_term(problem: MixedProblem, row: int, f: int, run: Record, rank: int, factor: float, sums: Array) -> None:
    """Add a multiple of what one move of a feature adds to each unit."""
    if run.first == KEEP:
        add_scaled(sums, factor, problem.own.values[row, f])
    else:
        add_scaled(sums, factor, problem.lines.terms.intercept[run.cell])
        add_scaled(sums, factor * value_at(run, rank), problem.lines.terms.slope[run.cell])


@subroutine
def evaluate(circuit: Circuit, point: Values) -> None:
    """Compute every unit's argument and value from the sums."""
    copy_into(point.arguments, point.sums)
    for layer in circuit.layers:
        arguments = point.arguments[layer.start : layer.stop]
        for position in range(layer.input_start, layer.input_stop):
            value = point.values[circuit.inputs[position]]
            if value != 0:
                add_scaled(arguments, value, circuit.weights[weights_of(layer, position)])
        for unit in range(layer.start, layer.stop):
            point.values[unit] = activate(circuit, layer, point.arguments[unit])


@kernel
def bound_anchor_errors(circuit: Circuit, units: Array, anchor: Values, errors: Array) -> None:
    """Bound how far the library's value of each unit may be from the anchor's, by interval arithmetic."""
    for layer in circuit.layers:
        own = errors[layer.start : layer.stop]
        for unit in range(layer.start, layer.stop):
            errors[unit] = units[unit].anchor_error
        for position in range(layer.input_start, layer.input_stop):
            source, weights = circuit.inputs[position], circuit.weights[weights_of(layer, position)]
            add_scaled(
                own, abs(anchor.values[source]) + errors[source], circuit.weight_errors[weights_of(layer, position)]
            )
            for i in range(len(own)):
                own[i] += abs(weights[i]) * errors[source]
        for unit in range(layer.start, layer.stop):
            argument, value = anchor.arguments[unit], anchor.values[unit]
            above, below = (
                activate(circuit, layer, argument + errors[unit]),
                activate(circuit, layer, argument - errors[unit]),
            )
            errors[unit] = max(above - value, value - below)


@kernel
def meets_goal(problem: MixedProblem, goal: int, point: Values) -> bool:
    """Say whether a point meets every inequality of a goal in exact arithmetic, with the margin to spare."""
    meets = True
    for unit in range(problem.circuit.goal_start[goal], problem.circuit.goal_start[goal + 1]):
        meets &= point.values[unit] >= problem.margin
    return meets
