"""The bound on what a box gains, given a gain for each cell.

Choosing one cell for each feature, within a budget and a number of changes, is a multiple-choice knapsack with a
cardinality constraint (Sinha and Zoltners, 1979). Both constraints are priced by Lagrangian relaxation (Fisher, 1981).
"""

import numpy as np

from cfsolve.solvers.exact.presolve import Reach
from cfsolve.solvers.exact.trees.boxes import holds, remove
from cfsolve.solvers.exact.trees.state import DEMAND_KEPT, Bound
from cfsolve.support.jit import Array, Record, kernel, nth_largest

_BISECTIONS = 4


@kernel
def list_options(reach: Reach, box: Array, sides: Array, bound: Bound, budget: float) -> None:
    """List the affordable cells that gain more than any nearer one, as the others are dominated."""
    count = 0
    for f in range(len(sides)):
        side = sides[f]
        side.option_start = count
        for direction in range(-1, 2, 2):
            nearer_gain, end = 0.0, side.high if direction > 0 else side.low
            for cell in range(side.anchor + direction, end + direction, direction):
                gain, extra = bound.tallies[cell].gain, reach.cells[cell].cost - side.anchor_cost
                if gain > nearer_gain and extra <= budget and holds(side, box, cell):
                    option = bound.options[count]
                    option.cell, option.extra, option.gain = cell, extra, gain
                    count += 1
                    nearer_gain = gain if side.ordered else 0.0
        side.option_stop = count


@kernel
def best_multiplier(sides: Array, bound: Bound, budget: float, changes_left: int, required_gain: float) -> float:
    """Bisect for the Lagrange multiplier of the budget that gives the lowest bound."""
    low, high = 0.0, max(required_gain, 0.0) / budget
    multiplier = best_multiplier = 0.0
    lowest = np.inf
    for _ in range(_BISECTIONS + 1):
        value, spent, _ = bound_at(sides, bound, multiplier, budget, changes_left)
        if value < lowest:
            lowest, best_multiplier = value, multiplier
        if value < required_gain or (multiplier == 0 and spent <= budget):
            break
        if spent > budget:
            low = multiplier
        else:
            high = multiplier
        multiplier = (low + high) / 2
    return best_multiplier


@kernel
def bound_at(
    sides: Array, bound: Record, multiplier: float, budget: float, changes_left: int
) -> tuple[float, float, float]:
    """Return the bound at one multiplier, what its maximisers spend, and the multiplier of the changes left.

    `bound` is either search's scratch space, with its `options` and `terms`.
    """
    candidates = 0
    for f in range(len(sides)):
        side = sides[f]
        side.term, side.best = 0.0, -1
        for o in range(side.option_start, side.option_stop):
            term = bound.options[o].gain - multiplier * bound.options[o].extra
            if term > side.term:
                side.term, side.best = term, o
        if side.unchanged and side.best >= 0:
            bound.terms[candidates] = side.term
            candidates += 1
    entry = nth_largest(bound.terms, candidates, changes_left) if changes_left < candidates else 0.0
    # Each change left is worth `entry` at least, and a new change adds what it has beyond that.
    value, spent = multiplier * budget + (changes_left * entry if changes_left > 0 else 0.0), 0.0
    for f in range(len(sides)):
        side = sides[f]
        fee = entry if side.unchanged else 0.0
        side.counted = side.best >= 0 and side.term >= fee
        if side.counted:
            value += side.term - fee
            spent += bound.options[side.best].extra
    return value, spent, entry


@kernel
def note_demand(side: Record, bound: Bound) -> None:
    """Raise the demand for the cell that the knapsack has just taken, and for those on the way to it."""
    if side.counted:
        taken = bound.options[side.best].cell
        first = side.anchor + (1 if taken > side.anchor else -1) if side.ordered else taken
        for cell in range(min(first, taken), max(first, taken) + 1):
            bound.tallies[cell].demand += 1 - DEMAND_KEPT


@kernel
def forget_demand(reach: Reach, bound: Bound) -> None:
    """Start afresh, as a new reach has cells of its own."""
    for cell in range(reach.sizes[0].cells):
        bound.tallies[cell].demand = 0.0


@kernel
def fix_by_reduced_cost(
    reach: Reach, box: Array, side: Record, bound: Bound, multiplier: float, surplus: float, entry: float
) -> bool:
    """Drop the cells at which the bound would lose more than its `surplus`, and return whether the anchor stays.

    This is reduced-cost fixing (Crowder, Johnson and Padberg, 1983).
    """
    fee = entry if side.unchanged else 0.0
    least = max(side.term - fee, 0.0) - surplus  # a cell must add this much to the bound
    if side.ordered:
        while side.low < side.high and _worth(reach, side, bound, side.low, multiplier, fee) < least:
            side.low += 1
        while side.high > side.low and _worth(reach, side, bound, side.high, multiplier, fee) < least:
            side.high -= 1
        box[side.slot], box[side.slot + 1] = side.low, side.high
        return side.low <= side.anchor <= side.high
    keep = side.anchor if side.best < 0 or least <= 0 else bound.options[side.best].cell
    for cell in range(side.low, side.high + 1):
        if cell != keep and holds(side, box, cell) and _worth(reach, side, bound, cell, multiplier, fee) < least:
            remove(side, box, cell)
    return holds(side, box, side.anchor)


@kernel
def _worth(reach: Reach, side: Record, bound: Bound, cell: int, multiplier: float, fee: float) -> float:
    """Return what a cell adds to the bound at these multipliers."""
    if cell == side.anchor:
        return 0.0
    return bound.tallies[cell].gain - multiplier * (reach.cells[cell].cost - side.anchor_cost) - fee
