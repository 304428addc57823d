"""The trees' part in a box of the mixed search, which is the tree search's own filter and tally."""

from typing import NamedTuple

from cfsolve.solvers.exact.mixed.circuit import TreeTallies
from cfsolve.solvers.exact.mixed.knapsack import Allowance
from cfsolve.solvers.exact.mixed.options import row_of
from cfsolve.solvers.exact.mixed.runs import run_at
from cfsolve.solvers.exact.mixed.state import MixedSearch
from cfsolve.solvers.exact.presolve import Ensemble, Reach, Walk
from cfsolve.solvers.exact.trees.boxes import filter_leaves, find_anchor, holds, propagate_bounds
from cfsolve.solvers.exact.trees.gains import tally_gains
from cfsolve.solvers.exact.trees.state import TreeSearch, Visit
from cfsolve.support.jit import Array, kernel


class Forest(NamedTuple):
    """These are the trees of a mixed search and their state, whose stack runs in step with the search's own."""

    model: Ensemble
    target: TreeTallies
    reach: Reach
    walk: Walk
    state: TreeSearch


@kernel
def add_anchor_leaves(forest: Forest | None, top: int, budget: float, changes_left: int, search: MixedSearch) -> int:
    """Keep the leaves that meet the box, and add the anchor's to its sums. Returns the number of open trees."""
    read_cells(forest, top, search)
    return keep_leaves(forest, top, budget, changes_left, search)


@kernel
def read_cells(forest: Forest | None, top: int, search: MixedSearch) -> None:
    """Give the trees the box and its anchor, in their own cells."""
    if forest is None:
        return
    cells, sides = forest.state.stack.boxes[top], forest.state.visit.sides
    _write_cells(search, search.boxes[top], sides, cells)
    find_anchor(forest.reach, cells, sides)
    for f in range(len(sides)):
        # A move may have been paid for without leaving the row's own cell of the trees.
        sides[f].unchanged, sides[f].anchor_cost = search.sides[f].unchanged, search.sides[f].anchor_cost


@kernel
def keep_leaves(forest: Forest | None, top: int, budget: float, changes_left: int, search: MixedSearch) -> int:
    """Do as `add_anchor_leaves` does, once the cells have been read."""
    if forest is None:
        return 0
    state, tallies = forest.state, forest.target.tallies
    cells, sides = state.stack.boxes[top], state.visit.sides
    propagate_bounds(forest.reach, cells, sides, budget, changes_left)
    open_trees = filter_leaves(forest.reach, state.stack, top, state.visit, len(tallies), budget, changes_left)
    for t in range(len(tallies)):
        if t == 0 or tallies[t].unit != tallies[t - 1].unit:
            search.anchor.sums[tallies[t].unit] += tallies[t].sign * state.visit.scores[t].anchor
    return open_trees


@kernel
def _write_cells(search: MixedSearch, box: Array, sides: Array, cells: Array) -> None:
    """Restate a box of ranks as a box of the trees' cells."""
    runs = search.runs.runs
    for f in range(len(sides)):
        side, first, last = sides[f], run_at(search.runs, f, box[f].low), run_at(search.runs, f, box[f].high)
        if side.ordered:
            cells[side.slot], cells[side.slot + 1] = runs[first].tree_cell, runs[last].tree_cell
            continue
        for word in range(side.words):
            cells[side.slot + word] = 0
        for position in range(first, last + 1):
            level = runs[position].tree_cell - side.start
            cells[side.slot + (level >> 6)] |= 1 << (level & 63)


@kernel
def shift_by_trees(forest: Forest | None, top: int, open_trees: int, allowance: Allowance, search: MixedSearch) -> None:
    """Add each tally's gains to the shifts of its unit. In a direction without a tally, the trees may do anything."""
    if forest is None:
        return
    for t in range(len(forest.target.tallies)):
        shift_by_tally(forest, top, open_trees, t, allowance, search)


@kernel
def shift_by_tally(
    forest: Forest, top: int, open_trees: int, t: int, allowance: Allowance, search: MixedSearch
) -> None:
    tallies, shifts, count = forest.target.tallies, search.shifts, allowance.options
    unit, sign = tallies[t].unit, tallies[t].sign
    search.units[unit].has_trees = True
    has_trees = _tally(forest, top, open_trees, t, allowance)
    has_twin = (t > 0 and tallies[t - 1].unit == unit) or (t + 1 < len(tallies) and tallies[t + 1].unit == unit)
    if has_trees and not has_twin:
        (shifts.added_lower if sign > 0 else shifts.added_upper)[unit * count] -= sign * forest.target.spans[unit]
    added = (shifts.added_upper if sign > 0 else shifts.added_lower)[row_of(unit, count)]
    for f in range(len(search.sides)):
        side = forest.state.visit.sides[f]
        for o in range(search.sides[f].option_start, search.sides[f].option_stop):
            cell = search.runs.runs[search.knapsack.options[o].run].tree_cell
            # Only casting can make a cell of an option too dear, and then its gain does not matter.
            if side.low <= cell <= side.high and holds(side, forest.state.stack.boxes[top], cell):
                added[o] += sign * forest.state.bound.tallies[cell].gain


@kernel
def _tally(forest: Forest, top: int, open_trees: int, t: int, allowance: Allowance) -> bool:
    """Tally the gains of the open trees that add to one unit, and say whether there are any."""
    state, tally, visit = forest.state, forest.target.tallies[t], forest.state.visit
    first = stop = 0
    for tree in visit.trees[:open_trees]:
        number = forest.reach.leaves[visit.live[tree.start].leaf].tree
        first, stop = first + (number < tally.first_tree), stop + (number < tally.stop_tree)
    own = Visit(visit.sides, visit.live, visit.shifts, visit.trees[first:stop], visit.scores)
    # This search notes no demand, so nothing is granted beside the cells' gains.
    tally_gains(
        forest.reach, state.stack.boxes[top], own, state.bound, stop - first, t, 0, allowance.budget, allowance.changes
    )
    return first < stop


@kernel
def part_from_a_leaf(forest: Forest | None, box: Array, search: MixedSearch) -> tuple[int, int]:
    """Return a feature and the rank nearest to the anchor that leads towards some other live leaf."""
    if forest is None:
        return -1, -1
    shift = forest.state.visit.shifts[0]
    f, runs = shift.feature, search.runs
    side, is_ordered = search.sides[f], forest.state.visit.sides[f].ordered
    direction = 1 if shift.cell > runs.runs[side.run].tree_cell else -1
    for position in range(run_at(runs, f, box[f].low), run_at(runs, f, box[f].high) + 1):
        run = runs.runs[position]
        if not is_ordered and run.tree_cell == shift.cell:
            return f, run.rank
        if is_ordered and direction > 0 and run.tree_cell >= shift.cell:
            return f, run.rank
        if is_ordered and direction < 0 and run.tree_cell > shift.cell:
            return f, run.rank - 1
    return f, box[f].high
