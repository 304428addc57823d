"""Carries a weighted sum of the inequalities back through the relaxed layers, to a gain for each option.

This is the backward pass of CROWN (Zhang and others, 2018). Moving the tangents follows alpha-CROWN (Xu and others,
2021).
"""

from cfsolve.forms.ir.activations import EXPONENTIAL, RECTIFIER
from cfsolve.solvers.exact.mixed.circuit import Circuit
from cfsolve.solvers.exact.mixed.evaluation import activate, add_scaled, copy_into, evaluate, fill, weights_of
from cfsolve.solvers.exact.mixed.knapsack import Dual, usage
from cfsolve.solvers.exact.mixed.options import row_of
from cfsolve.solvers.exact.mixed.secants import derivative, within_domain
from cfsolve.solvers.exact.mixed.state import MixedSearch
from cfsolve.support.jit import kernel, subroutine


@subroutine
def find_gains(circuit: Circuit, count: int, wanted: int, search: MixedSearch) -> float:
    """Fill in the gains of the first `wanted` of `count` options on the emphasised sum of inequalities.

    Returns the gain that a point needs.
    """
    shifts, coefficients, last = search.shifts, search.coefficients, len(circuit.layers) - 1
    gains, slacks = search.knapsack.gains[:wanted], search.knapsack.slacks[:wanted]
    fill(gains, 0.0)
    fill(slacks, 0.0)
    fill(coefficients, 0.0)
    required_gain = 0.0
    for position in range(last, -1, -1):
        layer = circuit.layers[position]
        for unit in range(layer.start, layer.stop):
            described, coefficient = search.units[unit], coefficients[unit]
            if position == last:
                coefficient = described.emphasis
                required_gain -= coefficient * search.anchor.values[unit]
            elif coefficient > 0:
                if described.overshoots:
                    add_scaled(slacks, coefficient, shifts.overshoot[row_of(unit, count)])
                coefficient *= described.upper_slope
            elif coefficient < 0:
                if described.undershoots:
                    add_scaled(slacks, -coefficient, shifts.undershoot[row_of(unit, count)])
                required_gain += coefficient * described.lower_offset
                coefficient *= described.lower_slope
            # From here on, the coefficient is that of the unit's argument.
            coefficients[unit] = coefficient
            if coefficient != 0:
                added = (shifts.added_upper if coefficient > 0 else shifts.added_lower)[row_of(unit, count)]
                add_scaled(gains[: wanted if layer.has_terms or described.has_trees else 1], coefficient, added)
        for link in range(layer.input_start, layer.input_stop):
            weights, total = circuit.weights[weights_of(layer, link)], 0.0
            for i in range(len(weights)):
                total += weights[i] * coefficients[layer.start + i]
            coefficients[circuit.inputs[link]] += total
    add_scaled(gains, 1.0, slacks)
    return required_gain - gains[0]


@kernel
def evaluate_optimum(circuit: Circuit, count: int, dual: Dual, search: MixedSearch) -> None:
    """Compute the circuit at the relaxation's optimum, where trees count as doing their best."""
    sums, shifts = search.trial.sums, search.shifts
    copy_into(sums, search.anchor.sums)
    for o in range(1, count):
        share = usage(search.knapsack.options[o], dual)
        if share > 0:
            for unit in range(len(sums)):
                added = shifts.added_upper if search.coefficients[unit] >= 0 else shifts.added_lower
                sums[unit] += share * added[unit * count + o]
    evaluate(circuit, search.trial)


@kernel
def move_tangents(circuit: Circuit, step: float, search: MixedSearch) -> bool:
    """Move each convex unit's lower line towards its tangent at the trial point, and say whether any has moved.

    Every tangent of a convex function lies below it, and so does any average of such lines.
    """
    has_moved = False
    for position in range(len(circuit.layers) - 1):
        layer = circuit.layers[position]
        if layer.kind not in (RECTIFIER, EXPONENTIAL):
            continue
        for unit in range(layer.start, layer.stop):
            described = search.units[unit]
            if layer.kind == RECTIFIER and not described.overshoots:
                continue
            argument = within_domain(layer, search.trial.arguments[unit])
            slope = derivative(layer, argument)
            at_anchor = activate(circuit, layer, argument) + slope * (search.anchor.arguments[unit] - argument)
            has_moved |= slope != described.lower_slope
            described.lower_slope += step * (slope - described.lower_slope)
            described.lower_offset += step * (search.anchor.values[unit] - at_anchor - described.lower_offset)
    return has_moved
