"""Visits the box on top of the stack: closes it, narrows it or splits it."""

from cfsolve.forms.ir.trees import has_bit
from cfsolve.solvers.exact.candidates import CandidatePlans
from cfsolve.solvers.exact.deepening import ACCEPTED, ROUNDING, UNASKED, cost_limit, note_covered
from cfsolve.solvers.exact.goals import Goals
from cfsolve.solvers.exact.presolve import Reach
from cfsolve.solvers.exact.trees.bound import best_multiplier, bound_at, fix_by_reduced_cost, list_options, note_demand
from cfsolve.solvers.exact.trees.boxes import copy_box, filter_leaves, find_anchor, holds, propagate_bounds, remove
from cfsolve.solvers.exact.trees.gains import best_single_move, tally_gains
from cfsolve.solvers.exact.trees.state import Bound, Stack, TreeSearch, Visit
from cfsolve.support.jit import Array, Record, kernel


@kernel
def visit_box(reach: Reach, goals: Goals, k: int, search: TreeSearch, candidates: CandidatePlans) -> bool:
    """Process the top box. Returns False, with the box still open, if the model must first judge `search.candidate`."""
    progress, stack, visit = search.progress[0], search.stack, search.visit
    top, row = progress.open_boxes - 1, progress.row
    box = stack.boxes[top]
    first, stop = goals.start[progress.goal - 1], goals.start[progress.goal]
    need, error_bound = goals.need[first:stop], goals.error_bound[first:stop]
    progress.open_boxes = top

    limit = cost_limit(progress, candidates)
    cost, changes = find_anchor(reach, box, visit.sides)
    if cost > limit or changes > k:
        return True
    budget, changes_left = limit * (1 + ROUNDING) - cost, k - changes
    propagate_bounds(reach, box, visit.sides, budget, changes_left)
    open_trees = filter_leaves(reach, stack, top, visit, len(need), budget, changes_left)
    hopeless, near_tie, focus = _assess(visit.scores, need, error_bound)
    if hopeless:
        score = visit.scores[focus]
        note_covered(progress, score.best - score.anchor, need[focus] - score.anchor)
        return True

    if focus < 0:
        if near_tie and progress.careful and progress.verdict == UNASKED:
            _write_anchor(reach, visit.sides, search.candidate)
            progress.open_boxes = top + 1
            return False
        accepted = progress.verdict in (UNASKED, ACCEPTED)
        progress.verdict = UNASKED
        if accepted:
            _write_anchor(reach, visit.sides, candidates.indices[row])
            candidates.cost[row] = cost
        elif open_trees > 0:
            progress.open_boxes = _split_off_a_leaf(reach, stack, top, visit)
        return True

    granted = tally_gains(reach, box, visit, search.bound, open_trees, focus, len(need), budget, changes_left)
    f, cell, extra = best_single_move(reach, box, visit, search.bound, need, error_bound, progress.careful)
    if cost + extra <= limit:
        _write_anchor(reach, visit.sides, candidates.indices[row])
        candidates.indices[row, f], candidates.cost[row] = reach.cells[cell].index, cost + extra
        budget = cost_limit(progress, candidates) * (1 + ROUNDING) - cost
    if budget >= 0:
        required_gain = need[focus] - visit.scores[focus].anchor - granted
        progress.open_boxes = _bound_and_split(reach, search, top, budget, changes_left, required_gain)
    return True


@kernel
def _assess(scores: Array, need: Array, error_bound: Array) -> tuple[bool, bool, int]:
    """Return whether the best leaves fall short, whether the anchor is a near-tie, and its hardest unmet inequality."""
    near_tie, focus, hardest = False, -1, 0.0
    for inequality in range(len(need)):
        score = scores[inequality]
        if score.best < need[inequality]:
            return True, False, inequality
        required_gain = need[inequality] - score.anchor
        near_tie |= required_gain > -error_bound[inequality]
        if required_gain > 0 and required_gain / (score.best - score.anchor) >= hardest:
            focus, hardest = inequality, required_gain / (score.best - score.anchor)
    return False, near_tie, focus


@kernel
def _write_anchor(reach: Reach, sides: Array, indices: Array) -> None:
    """Write the anchor as grid indices."""
    for f in range(len(sides)):
        indices[f] = reach.cells[sides[f].anchor].index


@kernel
def _bound_and_split(
    reach: Reach, search: TreeSearch, top: int, budget: float, changes_left: int, required_gain: float
) -> int:
    """Close the box if its bound falls short, else narrow and split it. Returns the new number of open boxes."""
    stack, visit, bound = search.stack, search.visit, search.bound
    box, sides = stack.boxes[top], visit.sides
    list_options(reach, box, sides, bound, budget)
    multiplier = best_multiplier(sides, bound, max(budget, 1e-300), changes_left, required_gain)
    value, _, entry = bound_at(sides, bound, multiplier, budget, changes_left)
    for f in range(len(sides)):
        note_demand(sides[f], bound)
    if value < required_gain:
        note_covered(search.progress[0], value, required_gain)
        return top
    anchor_stays, chosen, most = True, -1, 0.0
    for f in range(len(sides)):
        if sides[f].low < sides[f].high:
            anchor_stays &= fix_by_reduced_cost(reach, box, sides[f], bound, multiplier, value - required_gain, entry)
            if sides[f].counted:
                # Midway between a feature's gain and its term did best on real models.
                merit = sides[f].term + bound.options[sides[f].best].gain
                if merit > most:
                    chosen, most = f, merit
    if not anchor_stays:
        return top + 1
    if chosen < 0 or not _split_at_gain(stack, top, sides[chosen], bound):
        return top + 1 if _is_stale(reach, box, visit) else _split_off_a_leaf(reach, stack, top, visit)
    return top + 2


@kernel
def _split_at_gain(stack: Stack, top: int, side: Record, bound: Bound) -> bool:
    """Part the anchor from the cells that have half the best option's gain. The latter are visited first."""
    best = bound.options[side.best]
    if not (side.low <= best.cell <= side.high and holds(side, stack.boxes[top], best.cell)):
        return False
    copy_box(stack, top)
    if side.ordered:
        direction = 1 if best.cell > side.anchor else -1
        cell = side.anchor + direction
        while bound.tallies[cell].gain < best.gain / 2:
            cell += direction
        _cut(stack, top, side, cell)
    else:
        for cell in range(side.low, side.high + 1):
            remove(side, stack.boxes[top + (bound.tallies[cell].gain < best.gain / 2)], cell)
    return True


@kernel
def _is_stale(reach: Reach, box: Array, visit: Visit) -> bool:
    """Return whether reduced-cost fixing took away the cell that `_split_off_a_leaf` would use."""
    shift = visit.shifts[0]
    side = visit.sides[shift.feature]
    return not (side.low <= shift.cell <= side.high and holds(side, box, shift.cell))


@kernel
def _split_off_a_leaf(reach: Reach, stack: Stack, top: int, visit: Visit) -> int:
    """Where the bound suggests no split, any one that parts the anchor from a live leaf makes progress."""
    shift = visit.shifts[0]
    side = visit.sides[shift.feature]
    copy_box(stack, top)
    if side.ordered:
        _cut(stack, top, side, shift.cell)
    else:
        for cell in range(side.low, side.high + 1):
            remove(side, stack.boxes[top + (not has_bit(reach.words, shift.low, cell - side.start))], cell)
    return top + 2


@kernel
def _cut(stack: Stack, top: int, side: Record, cell: int) -> None:
    """The upper of two equal boxes takes `cell` and what lies beyond it; the lower keeps the anchor."""
    if cell > side.anchor:
        stack.boxes[top + 1, side.slot], stack.boxes[top, side.slot + 1] = cell, cell - 1
    else:
        stack.boxes[top + 1, side.slot + 1], stack.boxes[top, side.slot] = cell, cell + 1
