"""What one row may do with each feature, in terms of the model's cells."""

import numpy as np

from cfsolve.forms.ir.cells import cell_of
from cfsolve.forms.ir.trees import word_count
from cfsolve.problem.moves import Moves
from cfsolve.solvers.exact.presolve.arrays import Ensemble, Reach
from cfsolve.solvers.prices import unpaid_cost
from cfsolve.support.jit import Array, Record, kernel


@kernel
def place_row(model: Ensemble, moves: Moves, row: int, paid: Array, axes: Array) -> None:
    """Fill in what the axes need to know of a row, whatever the cutoff."""
    for f in range(len(axes)):
        axis, block = axes[f], model.cells.axes[f]
        axis.ordered, axis.paid = block.numeric, paid[f]
        axis.own = cell_of(model.cells, f, moves.own[row, f])
        axis.is_fill = np.isnan(moves.own_position[row, f])
        axis.code_cell = -1
        if axis.is_fill and axis.own != block.start:
            # A special code is searched as a missing value is: from the cell before all the others.
            axis.code_cell, axis.own = axis.own, block.start
        axis.price = moves.prices[f]
        axis.fill_cost = model.fill_costs[f] - axis.price.sunk
        axis.own_position = moves.own_position[row, f]
        axis.first_position, axis.last_position = moves.first_position[row, f], moves.last_position[row, f]
        axis.first_index, axis.last_index = moves.first[row, f], moves.last[row, f]
        axis.level_start = moves.level_start[row, f]
        if axis.ordered:
            _place_range(model.spans, block, axis)
            continue
        axis.own -= block.start
        axis.mask_start = model.trees.mask_start[f]
        axis.words = word_count(block.stop - block.start)


@kernel
def _place_range(spans: Array, block: Record, axis: Record) -> None:
    """Find the first and last cell that a numeric feature may change to."""
    axis.first, axis.last = block.stop, block.start
    if axis.first_index <= axis.last_index:
        axis.first = spans[_cell_with(spans, block, axis.first_index)].next_filled
        axis.last = spans[_cell_with(spans, block, axis.last_index)].previous_filled


@kernel
def _cell_with(spans: Array, block: Record, index: int) -> int:
    """Return the cell that holds a grid index."""
    low, high = block.start + 1, block.stop - 1
    while low < high:
        middle = (low + high) // 2
        if index <= spans[middle].last:
            high = middle
        else:
            low = middle + 1
    return low


@kernel
def entry_cost(spans: Array, axis: Record, cell: int) -> float:
    """Return the cost of the cheapest way into a filled cell other than the row's own."""
    if axis.is_fill:
        return axis.fill_cost
    if cell > axis.own:
        position = max(spans[cell].first_position, axis.first_position)
    else:
        position = min(spans[cell].last_position, axis.last_position)
    return unpaid_cost(axis.price, position - axis.own_position)


@kernel
def open_axis(model: Ensemble, moves: Moves, f: int, cutoff: float, reach: Reach) -> None:
    """Set a feature's region to all the cells that one change within the cutoff can enter."""
    axis, sizes = reach.axes[f], reach.sizes[0]
    axis.cost, axis.depth, axis.tested = 0.0, 0, False
    if axis.ordered:
        axis.low = _last_within(model.spans, axis, min(axis.own - 1, axis.last), axis.first - 1, -1, cutoff)
        axis.high = _last_within(model.spans, axis, max(axis.own + 1, axis.first), axis.last + 1, 1, cutoff)
        axis.frozen = axis.low == axis.high
    else:
        axis.low = sizes.words
        sizes.words += axis.words
        for word in range(axis.low, sizes.words):
            reach.words[word] = 0
        axis.frozen = True
        for level in range(moves.categories[f]):
            usable = model.cells.usable[model.cells.axes[f].start + level]
            if usable and level != axis.own and moves.level_costs[axis.level_start + level] <= cutoff:
                reach.words[axis.low + (level >> 6)] |= 1 << (level & 63)
                axis.frozen = False
        reach.words[axis.low + (axis.own >> 6)] |= 1 << (axis.own & 63)
    axis.root_low, axis.root_high = axis.low, axis.high


@kernel
def _last_within(spans: Array, axis: Record, start: int, stop: int, direction: int, cutoff: float) -> int:
    """Return the farthest cell from `start` towards `stop` that the cutoff may pay for, or else the row's own."""
    inside, outside = start - direction, stop
    while (outside - inside) * direction > 1:
        middle = (inside + outside) // 2
        if entry_cost(spans, axis, middle) <= cutoff:
            inside = middle
        else:
            outside = middle
    return axis.own if inside == start - direction else inside
