"""Lists a row's moves within a cutoff as runs, on each of which every term is linear."""

import numpy as np

from cfsolve.problem.moves import KEEP
from cfsolve.solvers.exact.linear.segments import cost_along, list_segments
from cfsolve.solvers.exact.mixed.state import MixedProblem, Runs
from cfsolve.solvers.exact.presolve import Reach
from cfsolve.solvers.prices import unpaid_cost
from cfsolve.support.jit import Array, Record, kernel

_SINGLE_CAST = 1e-10  # Casting to float32 moves a value by a larger share than this, and casting to float64 by less.


@kernel
def list_runs(problem: MixedProblem, row: int, cutoff: float, reach: Reach | None, out: Runs) -> None:
    """Cut the row's segments wherever they pass from one of the reach's cells to the next."""
    list_segments(problem.lines, problem.own, problem.no_goals, 0, problem.moves, row, cutoff, out.segments)
    for f in range(len(out.start) - 1):
        out.start[f + 1], direction = out.start[f], -1
        for s in range(out.segments.start[f], out.segments.start[f + 1]):
            segment = out.segments.segments[s]
            first, stop = segment.first, segment.first + segment.count
            if first == KEEP:
                direction = 1
            while first < stop:
                tree_cell, end = _tree_cell(reach, f, first, direction)
                end = min(end, stop)
                if tree_cell >= 0:
                    _add_run(problem, f, segment, first, end, direction, tree_cell, out)
                first = end


@kernel
def _tree_cell(reach: Reach | None, f: int, index: int, direction: int) -> tuple[int, int]:
    """Return the reach's cell that holds a move, or -1 if none does, and the first index that it does not hold."""
    endless = np.iinfo(np.int64).max
    if reach is None:
        return 0, endless
    axis = reach.axes[f]
    if index == KEEP or not axis.tested:
        return axis.home, endless
    if not axis.ordered:
        return axis.start + index if reach.cells[axis.start + index].cost < np.inf else -1, endless
    # A cell is known by its index nearest to the row.
    cell = axis.home
    if direction > 0:
        while cell + 1 < axis.stop and reach.cells[cell + 1].index <= index:
            cell += 1
        return cell, reach.cells[cell + 1].index if cell + 1 < axis.stop else endless
    while cell > axis.start and reach.cells[cell - 1].index >= index:
        cell -= 1
    return cell, reach.cells[cell].index + 1 if cell < axis.home else endless


@kernel
def _add_run(
    problem: MixedProblem, f: int, segment: Record, first: int, stop: int, direction: int, tree_cell: int, out: Runs
) -> None:
    position = out.start[f + 1]
    out.start[f + 1] += 1
    run = out.runs[position]
    run.piece, run.tree_cell, run.step = segment.piece, tree_cell, 0.0
    run.cell = 0 if first == KEEP else problem.lines.terms.cells.axes[f].start + first
    if segment.piece >= 0:
        piece = problem.lines.pieces.pieces[segment.piece]
        run.cell, run.step = piece.cell, piece.step
        if not problem.circuit.is_sloped[piece.cell]:
            # The models treat all its values alike, so the nearest is the only one worth having.
            first = first if direction > 0 else stop - 1
            stop = first + 1
    run.first, run.count = first, stop - first
    run.cost, run.cost_slope = segment.cost + segment.cost_slope * (first - segment.first), segment.cost_slope
    run.curvature, run.vertex = segment.curvature, segment.vertex - (first - segment.first)
    run.direction = segment.direction
    run.rank = 0 if position == out.start[f] else out.runs[position - 1].rank + out.runs[position - 1].count


@kernel
def run_at(runs: Runs, f: int, rank: int) -> int:
    """Return the run that holds a feature's move of this rank."""
    low, high = runs.start[f], runs.start[f + 1] - 1
    while low < high:
        middle = (low + high + 1) // 2
        if runs.runs[middle].rank <= rank:
            low = middle
        else:
            high = middle - 1
    return low


@kernel
def index_at(run: Record, rank: int) -> int:
    return run.first + (rank - run.rank)


@kernel
def value_at(run: Record, rank: int) -> float:
    """Return a numeric move's value before any cast, and 0 for any other move."""
    return index_at(run, rank) * run.step


@kernel
def least_cost_at(run: Record, rank: int) -> float:
    """Return a move's cost on its run's line or parabola, which casting cannot undercut."""
    return cost_along(run, rank - run.rank)


@kernel
def cost_at(problem: MixedProblem, row: int, f: int, run: Record, rank: int) -> float:
    """Return what a move really costs."""
    if run.piece < 0 or (run.cost_slope == 0 and run.curvature == 0):
        return least_cost_at(run, rank)
    piece = problem.lines.pieces.pieces[run.piece]
    if piece.cast < _SINGLE_CAST:
        return least_cost_at(run, rank)
    distance = np.float64(np.float32(value_at(run, rank))) - np.float64(np.float32(piece.first * piece.step))
    position = piece.first_position + piece.position_slope / piece.step * distance
    return unpaid_cost(problem.moves.prices[f], position - problem.moves.own_position[row, f])


@kernel
def bound_term_errors(problem: MixedProblem, row: int, runs: Runs, worst: Array, units: Array) -> None:
    """Bound the rounding error of each unit's terms over all the runs. `worst` is scratch space.

    The error of a secant is far larger and varies more, so it is left to each box.
    """
    terms = problem.lines.terms
    for unit in range(len(units)):
        units[unit].term_error = 0.0
    for f in range(len(runs.start) - 1):
        for unit in range(len(units)):
            worst[unit] = problem.own.errors[row, f, unit]
        is_straight = problem.circuit.features[f].is_straight
        for position in range(runs.start[f], runs.start[f + 1]):
            run = runs.runs[position]
            if run.first == KEEP:
                continue
            size = max(abs(value_at(run, run.rank)), abs(value_at(run, run.rank + run.count - 1)))
            cast = problem.lines.pieces.pieces[run.piece].cast if run.piece >= 0 else 0.0
            error, error_slope, slope = terms.error[run.cell], terms.error_slope[run.cell], terms.slope[run.cell]
            for unit in range(len(units)):
                growth = (error_slope[unit] + cast * abs(slope[unit])) * size
                worst[unit] = max(worst[unit], is_straight * error[unit] + growth)
        for unit in range(len(units)):
            units[unit].term_error += worst[unit]
