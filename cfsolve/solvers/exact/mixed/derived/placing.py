"""Places the derived columns in a row's search, and in each box: their values at the anchor, ranges and shifts."""

import numpy as np

from cfsolve.forms.ir.cells import cell_of
from cfsolve.problem.moves import KEEP
from cfsolve.schema.derived.formula import COLUMN, CONSTANT, OLD
from cfsolve.solvers.exact.mixed.derived.images import (
    admits,
    allowed_range,
    confine,
    evaluate_box,
    evaluate_columns,
    evaluate_point,
    number_at,
    point_value,
    reads,
    sources_of,
    stored_as,
)
from cfsolve.solvers.exact.mixed.derived.intervals import ROUNDING, size_of
from cfsolve.solvers.exact.mixed.derived.state import Derivation, Formulas
from cfsolve.solvers.exact.mixed.knapsack import Allowance
from cfsolve.solvers.exact.mixed.leaves import Forest
from cfsolve.solvers.exact.mixed.state import MixedSearch, Runs
from cfsolve.support.jit import Array, Record, kernel, subroutine


@subroutine
def open_columns(derivation: Derivation, row: int, runs: Runs, forest: Forest | None) -> None:
    """Load a row, and give the first box and the presolve the columns' ranges over all the runs."""
    program = derivation.program
    _load_row(derivation, row)
    for f in range(len(program.sources)):
        source, last = program.sources[f], runs.runs[runs.start[f + 1] - 1]
        source.reach_low, source.reach_high = 0, last.rank + last.count - 1
    find_kept_ranks(program, runs)
    evaluate_box(program, runs)
    for d in range(len(program.columns)):
        column = program.columns[d]
        low, high = allowed_range(column, column.image_low, column.image_high)
        derivation.scratch.ranges[0, d, 0], derivation.scratch.ranges[0, d, 1] = low, high
        if forest is not None:
            axis, cells = forest.reach.axes[column.axis], forest.model.cells
            axis.paid, axis.fill_cost = True, 0.0
            axis.own_position = axis.first_position = axis.last_position = 0.0
            if column.may_follow and low <= high:
                axis.first, axis.last = cell_of(cells, column.axis, low), cell_of(cells, column.axis, high)
            else:
                axis.first, axis.last = cells.axes[column.axis].stop, cells.axes[column.axis].start


@kernel
def _load_row(derivation: Derivation, row: int) -> None:
    program, rows = derivation.program, derivation.rows
    for d in range(len(program.columns)):
        column, given = program.columns[d], rows.columns[row, d]
        column.stored, column.is_missing, column.is_frozen = given.stored, given.is_missing, given.is_frozen
        column.may_keep, column.least, column.most = given.may_keep, given.least, given.most
    for f in range(len(program.sources)):
        program.sources[f].own, program.sources[f].has_moved = rows.sources[row, f].own, rows.sources[row, f].has_moved
    for position in range(len(program.nodes)):
        node = program.nodes[position]
        if node.kind in (CONSTANT, COLUMN, OLD):
            node.number = node.low = node.high = node.centre = rows.numbers[row, position]


@subroutine
def find_kept_ranks(program: Formulas, runs: Runs) -> None:
    for f in range(len(program.sources)):
        for position in range(runs.start[f], runs.start[f + 1]):
            if runs.runs[position].first == KEEP:
                program.sources[f].keep = runs.runs[position].rank


@kernel
def place_anchor(program: Formulas, search: MixedSearch) -> None:
    """Note the columns' values at the anchor and each source's affordable ranks, and evaluate the columns on those."""
    evaluate_point(program, search.runs, search.sides, False)
    for node in program.nodes:
        node.centre = node.low
    for column in program.columns:
        column.value, column.is_allowed = point_value(program, column)
    for f in range(len(search.sides)):
        side, source = search.sides[f], program.sources[f]
        source.reach_low = source.reach_high = side.rank
        for o in range(side.option_start, side.option_stop if source.is_source else 0):
            rank = search.knapsack.options[o].rank
            source.reach_low, source.reach_high = min(source.reach_low, rank), max(source.reach_high, rank)
    evaluate_box(program, search.runs)


@kernel
def narrow_to_images(derivation: Derivation, top: int) -> bool:
    """Set the columns' ranges from their images of the box, and say whether each has an allowed value."""
    program = derivation.program
    for d in range(len(program.columns)):
        column = program.columns[d]
        root = program.nodes[column.node_stop - 1]
        if not column.may_follow:
            column.low = column.high = column.stored
            if not column.may_keep:
                return False
            continue
        column.low, column.high = derivation.scratch.ranges[top, d, 0], derivation.scratch.ranges[top, d, 1]
        if not _narrow(program, column, column.image_low, column.image_high):
            return False
        column.is_coarse = not (column.is_regular and np.isfinite(root.noise + root.centre))
        column.centre, column.noise = root.centre, root.noise
        if column.is_coarse:
            column.centre = min(max(0.0, column.low), column.high)
            column.noise = ROUNDING * size_of(root) if column.is_regular and np.isfinite(root.centre) else 0.0
    return True


@kernel
def _narrow(program: Formulas, column: Record, low: float, high: float) -> bool:
    """Narrow a column's range to what it may have if it follows to values between these. Says if any is left."""
    low, high = allowed_range(column, low, high)
    column.low, column.high = max(column.low, low), min(column.high, high)
    if column.low == column.high:
        return column.low == column.stored or admits(program.codes, column, column.low)
    return column.low < column.high


@kernel
def varies(column: Record) -> bool:
    return column.low < column.high


@subroutine
def bound_shifts(derivation: Derivation, allowance: Allowance, search: MixedSearch) -> None:
    """Bound how far each option of each source shifts each column. Options come in pairs, at the ends of a piece."""
    program, runs, options = derivation.program, search.runs, search.knapsack.options
    for f in range(len(search.sides)):
        side, source = search.sides[f], program.sources[f]
        if not source.is_source or side.option_start == side.option_stop:
            continue
        takes_last_change = side.unchanged and allowance.changes == 1
        for g in range(len(search.sides)):
            other = program.sources[g]
            if other.is_source:
                is_pinned = takes_last_change and search.sides[g].unchanged
                first, last = (other.keep, other.keep) if is_pinned else (other.reach_low, other.reach_high)
                confine(other, runs, g, first, last)
        evaluate_columns(program, runs, f, False)
        start = number_at(source, runs.runs[side.run], side.rank)
        near = side.option_start
        while near < side.option_stop:
            far = far_end(options, near, side)
            ends = options[near].rank, options[far].rank
            confine(source, runs, f, min(ends), max(ends))
            evaluate_columns(program, runs, f, True)
            for d in range(len(program.columns)):
                if reads(program.source_lists, program.columns[d], f):
                    for o in range(near, far + 1):
                        moved = number_at(source, runs.runs[options[o].run], options[o].rank) - start
                        _set_shift(program, d, f, moved if source.is_numeric else 1.0, derivation.scratch.shifts[d, o])
            near = far + 1


@kernel
def far_end(options: Array, near: int, side: Record) -> int:
    """Return the option at the other end of a source's piece, which may be the same."""
    return near + (near + 1 < side.option_stop and options[near + 1].is_joined)


@kernel
def _set_shift(program: Formulas, d: int, f: int, moved: float, shift: Record) -> None:
    column = program.columns[d]
    root = program.nodes[column.node_stop - 1]
    shift.is_alone = column.is_regular and column.may_follow
    for g in program.source_lists[sources_of(column)]:
        shift.is_alone &= g == f or program.sources[g].first == program.sources[g].last
    shift.image_low, shift.image_high = column.image_low, column.image_high
    shift.lower = min(root.least_slope * moved, root.most_slope * moved)
    shift.upper = max(root.least_slope * moved, root.most_slope * moved)
    if column.is_coarse or not np.isfinite(shift.upper - shift.lower):
        column.is_coarse = True


@kernel
def narrow_to_budget(derivation: Derivation, top: int, allowance: Allowance, search: MixedSearch) -> bool:
    """Narrow the ranges to what the shifts can add up to, and settle the anchor's values. Says if any plan is left."""
    program = derivation.program
    evaluate_box(program, search.runs)
    for d in range(len(program.columns)):
        column = program.columns[d]
        if not column.may_follow:
            continue
        if varies(column) and not column.is_coarse:
            rise = _farthest(program, column, derivation.scratch.shifts[d], 1.0, allowance, search) + column.noise
            fall = _farthest(program, column, derivation.scratch.shifts[d], -1.0, allowance, search) + column.noise
            ends = stored_as(column, column.centre - fall), stored_as(column, column.centre + rise)
            if not _narrow(program, column, *ends):
                return False
        derivation.scratch.ranges[top, d, 0], derivation.scratch.ranges[top, d, 1] = column.low, column.high
        column.is_allowed &= column.low <= column.value <= column.high
        if not column.is_allowed:
            column.value = min(max(column.value if np.isfinite(column.value) else 0.0, column.low), column.high)
    return True


@subroutine
def _farthest(
    program: Formulas, column: Record, shifts: Array, sign: float, allowance: Allowance, search: MixedSearch
) -> float:
    """Bound the sum of a point's shifts in one direction, by the sources' longest and by the best for their cost."""
    longest = free = steepest = 0.0
    for f in program.source_lists[sources_of(column)]:
        most = most_free = 0.0
        for o in range(search.sides[f].option_start, search.sides[f].option_stop):
            shift, extra = shifts[o].upper if sign > 0 else -shifts[o].lower, search.knapsack.options[o].extra
            most = max(most, shift)
            if extra == 0:
                most_free = max(most_free, shift)
            elif shift > steepest * extra:
                steepest = shift / extra
        longest, free = longest + most, free + most_free
    return min(longest, free + steepest * allowance.budget) * (1 + ROUNDING)


@subroutine
def tree_cell(forest: Forest, column: Record, value: float) -> int:
    """Return the reach's cell that holds a value in a column's range."""
    axis = forest.reach.axes[column.axis]
    if not axis.tested or value == column.stored or np.isnan(value):
        return axis.home
    return axis.home + forest.walk.offset[cell_of(forest.model.cells, column.axis, value)]


@kernel
def write_tree_cells(program: Formulas, forest: Forest | None, top: int) -> None:
    """Put the columns' ranges and anchors into the trees' box. Moving one costs nothing of its own."""
    if forest is None:
        return
    for column in program.columns:
        side, cells = forest.state.visit.sides[column.axis], forest.state.stack.boxes[top]
        side.low, side.high = tree_cell(forest, column, column.low), tree_cell(forest, column, column.high)
        side.anchor, side.unchanged = tree_cell(forest, column, column.value), False
        cells[side.slot], cells[side.slot + 1] = side.low, side.high
