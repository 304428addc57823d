"""Gives the row cells of its own, and restates the leaves' conditions in them."""

import numpy as np

from cfsolve.forms.ir.trees import has_bit
from cfsolve.problem.moves import KEEP, Moves
from cfsolve.solvers.exact.presolve.arrays import Ensemble, Reach, Walk
from cfsolve.solvers.exact.presolve.axes import entry_cost
from cfsolve.support.jit import Array, Record, kernel


@kernel
def number_cells(model: Ensemble, moves: Moves, reach: Reach, walk: Walk) -> None:
    """Merge the model's cells that no leaf in reach tells apart. A spare cell follows each feature's."""
    sizes = reach.sizes[0]
    sizes.cells = 0
    for f in range(len(reach.axes)):
        axis = reach.axes[f]
        axis.start = axis.home = sizes.cells
        if axis.tested and axis.ordered:
            _add_side(model.spans, axis, axis.root_low, -1, reach, walk)
            _reverse(reach.cells, axis.start, sizes.cells)
            axis.home = sizes.cells
            sizes.cells += 1
            walk.offset[axis.own] = 0
            _add_side(model.spans, axis, axis.root_high, 1, reach, walk)
        elif axis.tested:
            axis.home += axis.own
            for level in range(model.cells.axes[f].stop - model.cells.axes[f].start):
                cell = reach.cells[sizes.cells]
                allowed = level != axis.own and has_bit(reach.words, axis.root_low, level)
                cell.cost, cell.index = moves.level_costs[axis.level_start + level] if allowed else np.inf, level
                sizes.cells += 1
        else:
            sizes.cells += 1
        reach.cells[axis.home].cost, reach.cells[axis.home].index = 0.0, KEEP
        axis.stop = sizes.cells
        sizes.cells += 1
    for c in range(sizes.conditions):
        condition = reach.conditions[c]
        axis = reach.axes[condition.feature]
        if axis.ordered:
            condition.low = axis.home + walk.offset[condition.low]
            condition.high = axis.home + walk.offset[condition.high]


@kernel
def _add_side(spans: Array, axis: Record, end: int, direction: int, reach: Reach, walk: Walk) -> None:
    """Going outwards from the row's value, add a cell wherever some leaf's region begins."""
    sizes = reach.sizes[0]
    offset, pending = 0, False
    for cell in range(axis.own + direction, end + direction, direction):
        pending |= walk.marks[cell]
        if pending:
            walk.marks[cell] = False
            if axis.first <= cell <= axis.last and spans[cell].next_filled == cell:
                added = reach.cells[sizes.cells]
                added.cost = entry_cost(spans, axis, cell)
                if direction > 0:
                    added.index = max(spans[cell].first, axis.first_index)
                else:
                    added.index = min(spans[cell].last, axis.last_index)
                sizes.cells += 1
                offset, pending = offset + direction, False
        walk.offset[cell] = offset


@kernel
def _reverse(cells: Array, start: int, stop: int) -> None:
    for i in range((stop - start) // 2):
        first, second = cells[start + i], cells[stop - 1 - i]
        first.cost, second.cost = second.cost, first.cost
        first.index, second.index = second.index, first.index
