"""A box holds a range or a set of cells for each feature. Here it is read, narrowed and matched with its leaves."""

import numpy as np

from cfsolve.forms.ir.trees import has_bit
from cfsolve.solvers.exact.presolve import Reach
from cfsolve.solvers.exact.trees.state import Stack, Visit
from cfsolve.support.jit import Array, Record, kernel, lowest_bit


@kernel
def open_root(reach: Reach, stack: Stack, sides: Array) -> None:
    """Put the whole reach on the stack as one box."""
    slot = 0
    for f in range(len(sides)):
        axis, side = reach.axes[f], sides[f]
        side.ordered = axis.ordered or not axis.tested
        side.slot, side.words, side.start = slot, axis.words, axis.start
        side.stair_up = side.stair_down = -1
        if side.ordered:
            stack.boxes[0, slot], stack.boxes[0, slot + 1] = axis.start, axis.stop - 1
        else:
            for word in range(axis.words):
                stack.boxes[0, slot + word] = reach.words[axis.root_low + word]
        slot += 2 if side.ordered else axis.words
    stack.frames[0].start, stack.frames[0].stop = 0, reach.sizes[0].leaves
    for leaf in range(reach.sizes[0].leaves):
        stack.leaves[leaf] = leaf
    for inequality in range(stack.constants.shape[1]):
        stack.constants[0, inequality] = 0.0


@kernel
def holds(side: Record, box: Array, cell: int) -> bool:
    """Return whether a cell between the side's ends is in the box."""
    return side.ordered or has_bit(box, side.slot, cell - side.start)


@kernel
def remove(side: Record, box: Array, cell: int) -> None:
    """Take a cell out of a set."""
    level = cell - side.start
    box[side.slot + (level >> 6)] &= ~(1 << (level & 63))


@kernel
def find_anchor(reach: Reach, box: Array, sides: Array) -> tuple[float, int]:
    """Read the box into `sides`. Returns the anchor's cost and its number of changes."""
    cost, changes = 0.0, 0
    for f in range(len(sides)):
        side, home = sides[f], reach.axes[f].home
        if side.ordered:
            side.low, side.high = box[side.slot], box[side.slot + 1]
            side.anchor = min(max(home, side.low), side.high)
        else:
            side.low, side.high = side.start, reach.axes[f].stop - 1
            side.anchor = home if holds(side, box, home) else _cheapest_in(reach, side, box, box, side.slot)
        side.unchanged = side.anchor == home and not reach.axes[f].paid
        side.anchor_cost = reach.cells[side.anchor].cost
        cost += side.anchor_cost
        changes += side.anchor != home and not reach.axes[f].paid
    return cost, changes


@kernel
def _cheapest_in(reach: Reach, side: Record, box: Array, words: Array, start: int) -> int:
    """Return the cheapest cell that is both in the box and among the given words' bits, or -1 if there is none."""
    cheapest, cost = -1, np.inf
    for word in range(side.words):
        bits = box[side.slot + word] & words[start + word]
        while bits:
            cell = side.start + 64 * word + lowest_bit(bits)
            if reach.cells[cell].cost < cost:
                cheapest, cost = cell, reach.cells[cell].cost
            bits &= bits - 1
    return cheapest


@kernel
def propagate_bounds(reach: Reach, box: Array, sides: Array, budget: float, changes_left: int) -> None:
    """Drop the cells that a move of one feature cannot afford."""
    for f in range(len(sides)):
        side = sides[f]
        most = -1.0 if side.unchanged and changes_left == 0 else side.anchor_cost + budget
        if side.ordered:
            while side.low < side.anchor and reach.cells[side.low].cost > most:
                side.low += 1
            while side.high > side.anchor and reach.cells[side.high].cost > most:
                side.high -= 1
            box[side.slot], box[side.slot + 1] = side.low, side.high
            continue
        low = high = side.anchor
        for word in range(side.words):
            bits = box[side.slot + word]
            while bits:
                cell = side.start + 64 * word + lowest_bit(bits)
                bits &= bits - 1
                if cell != side.anchor and reach.cells[cell].cost > most:
                    remove(side, box, cell)
                else:
                    low, high = min(low, cell), max(high, cell)
        side.low, side.high = low, high


@kernel
def filter_leaves(
    reach: Reach, stack: Stack, top: int, visit: Visit, inequalities: int, budget: float, changes_left: int
) -> int:
    """Keep the leaves that meet the box within the budget, and sum the scores. Returns the number of open trees."""
    frame, box = stack.frames[top], stack.boxes[top]
    shared = top > 0 and stack.frames[top - 1].start == frame.start
    start = frame.stop if shared else frame.start
    for inequality in range(inequalities):
        visit.scores[inequality].anchor = visit.scores[inequality].best = 0.0
    kept = shifts = open_trees = 0
    position = frame.start
    while position < frame.stop:
        tree = visit.trees[open_trees]
        tree.start, tree.anchor = kept, -1
        number = reach.leaves[stack.leaves[position]].tree
        while position < frame.stop and reach.leaves[stack.leaves[position]].tree == number:
            leaf = stack.leaves[position]
            position += 1
            stop = _find_shifts(reach, box, visit, leaf, shifts, budget, changes_left)
            if stop >= 0:
                live = visit.live[kept]
                live.leaf, live.start, live.stop = leaf, shifts, stop
                if stop == shifts:
                    tree.anchor = kept
                stack.leaves[start + kept] = leaf
                kept, shifts = kept + 1, stop
        tree.stop = kept
        assert tree.anchor >= 0, "a point within the cutoff has no leaf"
        if tree.stop - tree.start == 1:
            kept -= 1
            for inequality in range(inequalities):
                stack.constants[top, inequality] += reach.gains[visit.live[kept].leaf, inequality]
        else:
            _add_scores(reach, visit, tree, inequalities)
            open_trees += 1
    for inequality in range(inequalities):
        visit.scores[inequality].anchor += stack.constants[top, inequality]
        visit.scores[inequality].best += stack.constants[top, inequality]
    reach.sizes[0].work += frame.stop - frame.start + len(visit.sides)
    frame.start, frame.stop = start, start + kept
    return open_trees


@kernel
def _find_shifts(
    reach: Reach, box: Array, visit: Visit, leaf: int, start: int, budget: float, changes_left: int
) -> int:
    """List, from `start` on, how the anchor must move to get to the leaf. Returns the end, or -1 if it cannot."""
    stop = start
    for c in range(reach.leaves[leaf].start, reach.leaves[leaf].stop):
        condition = reach.conditions[c]
        side = visit.sides[condition.feature]
        if side.ordered:
            cell = min(max(side.anchor, condition.low), condition.high)
            if cell == side.anchor:
                continue
        elif has_bit(reach.words, condition.low, side.anchor - side.start):
            continue
        else:
            cell = _cheapest_in(reach, side, box, reach.words, condition.low)
        if cell < side.low or cell > side.high:
            return -1
        shift = visit.shifts[stop]
        shift.feature, shift.cell, shift.low, shift.high = condition.feature, cell, condition.low, condition.high
        shift.extra = reach.cells[cell].cost - side.anchor_cost
        budget -= shift.extra
        changes_left -= side.unchanged
        stop += 1
    return stop if budget >= 0 and changes_left >= 0 else -1


@kernel
def _add_scores(reach: Reach, visit: Visit, tree: Record, inequalities: int) -> None:
    """Add an open tree's leaf at the anchor, and its best live leaf, to each inequality's sums."""
    for inequality in range(inequalities):
        best = -np.inf
        for live in range(tree.start, tree.stop):
            best = max(best, reach.gains[visit.live[live].leaf, inequality])
        visit.scores[inequality].best += best
        visit.scores[inequality].anchor += reach.gains[visit.live[tree.anchor].leaf, inequality]


@kernel
def copy_box(stack: Stack, top: int) -> None:
    """Push a copy of the top box."""
    stack.frames[top + 1].start, stack.frames[top + 1].stop = stack.frames[top].start, stack.frames[top].stop
    for slot in range(stack.boxes.shape[1]):
        stack.boxes[top + 1, slot] = stack.boxes[top, slot]
    for inequality in range(stack.constants.shape[1]):
        stack.constants[top + 1, inequality] = stack.constants[top, inequality]


@kernel
def has_room(stack: Stack, open_boxes: int) -> bool:
    """Return whether the stack can hold the children of its top box."""
    frame = stack.frames[open_boxes - 1]
    return open_boxes < len(stack.frames) and 2 * frame.stop - frame.start <= len(stack.leaves)
