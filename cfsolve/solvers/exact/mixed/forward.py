"""Carries each option's shifts through the layers, and relaxes each activation around the anchor.

This is symbolic interval propagation (Wang and others, 2018), with relaxations that are exact at the anchor and know
the budget.
"""

import numpy as np

from cfsolve.forms.ir.activations import RECTIFIER
from cfsolve.solvers.exact.mixed.circuit import Circuit
from cfsolve.solvers.exact.mixed.evaluation import activate, add_scaled, copy_into, weights_of
from cfsolve.solvers.exact.mixed.knapsack import Allowance, solve_dual
from cfsolve.solvers.exact.mixed.options import row_of
from cfsolve.solvers.exact.mixed.secants import secant_slopes
from cfsolve.solvers.exact.mixed.state import MixedSearch
from cfsolve.support.jit import Array, Record, kernel, subroutine


@kernel
def relax_units(circuit: Circuit, allowance: Allowance, search: MixedSearch) -> None:
    """Bound every unit's argument in the box, and relax every activation on those bounds."""
    count, shifts = allowance.options, search.shifts
    for position in range(len(circuit.layers)):
        layer, is_last = circuit.layers[position], position == len(circuit.layers) - 1
        _add_rounding(circuit, layer, count, search)
        for unit in range(layer.start, layer.stop):
            _bound_additive_part(layer, unit, is_last, allowance, search)
        _add_input_ranges(circuit, layer, search.units)
        if is_last:
            break
        block = slice(layer.start * count, layer.stop * count)
        copy_into(shifts.upper[block], shifts.added_upper[block])
        copy_into(shifts.lower[block], shifts.added_lower[block])
        _add_input_shifts(circuit, layer, count, search)
        for unit in range(layer.start, layer.stop):
            _relax(circuit, layer, unit, allowance, search)


@kernel
def _add_rounding(circuit: Circuit, layer: Record, count: int, search: MixedSearch) -> None:
    """Count the error of weighting the layer's inputs among what every point may gain or lose."""
    errors = search.coefficients[layer.start : layer.stop]
    for i in range(len(errors)):
        errors[i] = 0.0
    for position in range(layer.input_start, layer.input_stop):
        source = circuit.inputs[position]
        value, described = search.anchor.values[source], search.units[source]
        size = max(abs(value + described.value_low), abs(value + described.value_high))
        add_scaled(errors, size, circuit.weight_errors[weights_of(layer, position)])
    for unit in range(layer.start, layer.stop):
        search.shifts.added_upper[unit * count] += errors[unit - layer.start]
        search.shifts.added_lower[unit * count] -= errors[unit - layer.start]


@kernel
def _bound_additive_part(layer: Record, unit: int, is_last: bool, allowance: Allowance, search: MixedSearch) -> None:
    """Narrow a unit's range to what its own terms and trees can add."""
    described = search.units[unit]
    upper = search.shifts.added_upper[row_of(unit, allowance.options)]
    lower = search.shifts.added_lower[row_of(unit, allowance.options)]
    described.low, described.high = lower[0], upper[0]
    if layer.has_terms or described.has_trees:
        is_tight = layer.kind != RECTIFIER and not is_last
        described.high = _farthest(upper, 1.0, is_tight, allowance, search)
        described.low = -_farthest(lower, -1.0, is_tight, allowance, search)


@subroutine
def _farthest(shifts: Array, sign: float, is_tight: bool, allowance: Allowance, search: MixedSearch) -> float:
    """Bound the sum of `sign * shifts` over any point of the box.

    Rectifiers are many, so they get quick bounds from the changes alone and from the budget alone.
    """
    if is_tight:
        for o in range(1, allowance.options):
            search.knapsack.gains[o] = sign * shifts[o]
        return sign * shifts[0] + solve_dual(search.sides, search.knapsack, allowance, -np.inf).bound
    changed = unchanged = largest = free = steepest = 0.0
    for side in search.sides:
        most = most_free = 0.0
        for o in range(side.option_start, side.option_stop):
            shift, extra = sign * shifts[o], search.knapsack.options[o].extra
            most = max(most, shift)
            if extra == 0:
                most_free = max(most_free, shift)
            elif shift > steepest * extra:
                steepest = shift / extra
        free += most_free
        if side.unchanged:
            unchanged, largest = unchanged + most, max(largest, most)
        else:
            changed += most
    by_changes = changed + min(unchanged, allowance.changes * largest)
    return sign * shifts[0] + min(by_changes, free + steepest * allowance.budget)


@kernel
def _add_input_ranges(circuit: Circuit, layer: Record, units: Array) -> None:
    """Widen the layer's ranges by those of its inputs, in plain interval arithmetic."""
    for position in range(layer.input_start, layer.input_stop):
        source, weights = units[circuit.inputs[position]], circuit.weights[weights_of(layer, position)]
        low, high = source.value_low, source.value_high
        if low < high:
            for i in range(len(weights)):
                units[layer.start + i].low += min(weights[i] * low, weights[i] * high)
                units[layer.start + i].high += max(weights[i] * low, weights[i] * high)


@kernel
def _add_input_shifts(circuit: Circuit, layer: Record, count: int, search: MixedSearch) -> None:
    shifts = search.shifts
    for position in range(layer.input_start, layer.input_stop):
        source, weights = circuit.inputs[position], circuit.weights[weights_of(layer, position)]
        if search.units[source].value_low == search.units[source].value_high:
            continue
        upper, lower = shifts.upper[row_of(source, count)], shifts.lower[row_of(source, count)]
        for i in range(len(weights)):
            weight = weights[i]
            add_scaled(shifts.upper[row_of(layer.start + i, count)], weight, upper if weight > 0 else lower)
            add_scaled(shifts.lower[row_of(layer.start + i, count)], weight, lower if weight > 0 else upper)


@kernel
def _relax(circuit: Circuit, layer: Record, unit: int, allowance: Allowance, search: MixedSearch) -> None:
    """Relax one unit, and turn the shifts of its argument into those of its value if a later layer needs them."""
    described, shifts, count = search.units[unit], search.shifts, allowance.options
    upper, lower = shifts.upper[row_of(unit, count)], shifts.lower[row_of(unit, count)]
    overshoot, undershoot = shifts.overshoot[row_of(unit, count)], shifts.undershoot[row_of(unit, count)]
    if layer.input_start < layer.input_stop:
        is_tight = layer.kind != RECTIFIER
        described.high = min(described.high, _farthest(upper, 1.0, is_tight, allowance, search))
        described.low = max(described.low, -_farthest(lower, -1.0, is_tight, allowance, search))
    argument, value = search.anchor.arguments[unit], search.anchor.values[unit]
    described.value_low = activate(circuit, layer, argument + described.low) - value
    described.value_high = activate(circuit, layer, argument + described.high) - value
    described.lower_offset = 0.0
    if layer.kind == RECTIFIER:
        _relax_rectifier(layer, described, argument, lower if argument > 0 else upper, overshoot, allowance, search)
    else:
        _relax_curve(circuit, layer, described, argument, upper, lower, overshoot, undershoot)
    if layer.feeds_layers:
        for o in range(count):
            upper[o] = described.upper_slope * upper[o] + (overshoot[o] if described.overshoots else 0.0)
            lower[o] = described.lower_slope * lower[o] - (undershoot[o] if described.undershoots else 0.0)


@kernel
def _relax_curve(
    circuit: Circuit,
    layer: Record,
    described: Record,
    argument: float,
    upper: Array,
    lower: Array,
    overshoot: Array,
    undershoot: Array,
) -> None:
    """Bound a curve from above by two secants that meet at the anchor in a convex kink, and likewise from below.

    A convex kink through 0 is subadditive, so each option can take its own part.
    """
    least_up, most_up = secant_slopes(circuit, layer, argument, argument + described.high)
    least_down, most_down = secant_slopes(circuit, layer, argument, argument + described.low)
    described.upper_slope, described.lower_slope = min(least_down, most_up), min(least_up, most_down)
    described.overshoots, described.undershoots = most_up > least_down, most_down > least_up
    for o in range(len(upper)):
        overshoot[o] = (most_up - described.upper_slope) * max(upper[o], 0.0)
        undershoot[o] = (most_down - described.lower_slope) * max(-lower[o], 0.0)


@kernel
def _relax_rectifier(
    layer: Record,
    described: Record,
    argument: float,
    shifts: Array,
    overshoot: Array,
    allowance: Allowance,
    search: MixedSearch,
) -> None:
    """A rectifier follows its line at the anchor, and overshoots it by as much as it passes its kink."""
    is_active = argument > 0
    described.upper_slope = described.lower_slope = 1.0 if is_active else layer.leak
    sign, farthest = (-1.0, -described.low) if is_active else (1.0, described.high)
    described.overshoots, described.undershoots = farthest > abs(argument), False
    if not described.overshoots:
        return
    margin = abs(argument) - sign * shifts[0]
    overshoot[0] = (1 - layer.leak) * max(-margin, 0.0)
    scale, per_cost, per_change = _share_margin(
        shifts, sign, max(margin, 0.0), farthest - sign * shifts[0], allowance, search
    )
    for o in range(1, allowance.options):
        passed = scale * sign * shifts[o] - per_cost * search.knapsack.options[o].extra - per_change
        overshoot[o] = (1 - layer.leak) * max(passed, 0.0)


@kernel
def _share_margin(
    shifts: Array, sign: float, margin: float, farthest: float, allowance: Allowance, search: MixedSearch
) -> tuple[float, float, float]:
    """Share the distance to the kink out among a point's moves, in the way that leaves the least overshoot.

    The moves' shares must add up to the margin at most. They can go by the shifts, whose sum is at most `farthest`;
    by the costs, whose sum is at most the budget; or evenly. Returns the factor on a shift, and what to take off it
    for each unit of cost and for each move.
    """
    changed = unchanged = 0
    for side in search.sides:
        can_move = side.option_start < side.option_stop
        changed, unchanged = changed + (can_move and not side.unchanged), unchanged + (can_move and side.unchanged)
    scale = 1 - margin / farthest if margin > 0 else 1.0
    per_cost = margin / allowance.budget if allowance.budget > 0 else 0.0
    per_change = margin / max(changed + min(unchanged, allowance.changes), 1)
    by_shift = by_cost = evenly = 0.0
    for o in range(1, allowance.options):
        shift = max(sign * shifts[o], 0.0)
        by_shift += scale * shift
        by_cost += max(shift - per_cost * search.knapsack.options[o].extra, 0.0)
        evenly += max(shift - per_change, 0.0)
    if by_cost <= min(by_shift, evenly):
        return 1.0, per_cost, 0.0
    return (scale, 0.0, 0.0) if by_shift < evenly else (1.0, 0.0, per_change)
