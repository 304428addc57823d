"""Walks the trees, down every path that the row can afford."""

import numpy as np

from cfsolve.forms.ir.trees import Trees, has_bit
from cfsolve.problem.moves import Moves
from cfsolve.solvers.exact.goals import EXACT_FRACTION, Goals
from cfsolve.solvers.exact.presolve.arrays import Ensemble, Reach, Walk
from cfsolve.solvers.exact.presolve.axes import entry_cost, open_axis, place_row
from cfsolve.solvers.exact.presolve.numbering import number_cells
from cfsolve.support.jit import Array, Record, entry_point, kernel, lowest_bit


@kernel
def gather(
    model: Ensemble, goals: Goals, goal: int, moves: Moves, k: int, cutoff: float, reach: Reach, walk: Walk
) -> bool:
    """Build the reach of the row that was last placed. Returns False if the arrays are too small."""
    sizes = reach.sizes[0]
    sizes.leaves = sizes.conditions = sizes.words = sizes.trail = sizes.branches = 0
    for f in range(len(reach.axes)):
        open_axis(model, moves, f, cutoff if k > 0 or reach.axes[f].paid else -1.0, reach)
    for tree in range(len(model.trees.trees)):
        if _matters(goals, goal, model.trees.trees[tree]) and not _walk_tree(
            model, goals, goal, moves.level_costs, tree, k, cutoff, reach, walk
        ):
            return False
    number_cells(model, moves, reach, walk)
    return True


@entry_point
def gather_one(
    model: Ensemble, goals: Goals, goal: int, moves: Moves, k: int, cutoff: float, reach: Reach, walk: Walk
) -> bool:
    """Place the first row of `moves`, and build its reach as `gather` does."""
    place_row(model, moves, 0, reach.axes.paid, reach.axes)
    return gather(model, goals, goal, moves, k, cutoff, reach, walk)


@kernel
def _matters(goals: Goals, goal: int, tree: Record) -> bool:
    """Return whether the tree adds to a score that the goal reads."""
    for inequality in range(goals.start[goal], goals.start[goal + 1]):
        for score in range(tree.first_score, tree.first_score + tree.scores):
            if goals.weights[inequality, score] != 0:
                return True
    return False


@kernel
def _walk_tree(
    model: Ensemble,
    goals: Goals,
    goal: int,
    level_costs: Array,
    tree: int,
    k: int,
    cutoff: float,
    reach: Reach,
    walk: Walk,
) -> bool:
    """Walk depth first. Each node's cheaper side is followed at once; the other waits, if it is affordable."""
    sizes = reach.sizes[0]
    position, total, changes = model.trees.trees[tree].root, 0.0, 0
    while True:
        position = _skip_decided(model, reach, position)
        while position >= 0:
            node = model.trees.nodes[position]
            axis = reach.axes[node.feature]
            if sizes.trail + 2 >= len(walk.trail) or sizes.words + 2 * axis.words > len(reach.words):
                return False
            far = walk.branches[sizes.branches]
            far.feature, far.trail, far.node = node.feature, sizes.trail, position
            if axis.ordered:
                position, low, high = _fork_range(model.spans, node, axis, far)
            else:
                position, low, high = _fork_set(model, level_costs, node, axis, far, reach)
            far.total = total - axis.cost + far.cost
            far.changes = changes + (not axis.paid and _holds_own(axis, reach.words))
            if far.total <= cutoff and far.changes <= k:
                sizes.branches += 1
                sizes.words += 0 if axis.ordered else 2 * axis.words
                _narrow(node.feature, low, high, axis.cost, reach, walk)
            position = _skip_decided(model, reach, position)
        if sizes.leaves == len(reach.leaves) or sizes.conditions + len(reach.axes) > len(reach.conditions):
            return False
        _add_leaf(model.trees, goals, goal, tree, ~position, reach, walk)
        if sizes.branches == 0:
            _undo(0, reach, walk)
            return True
        sizes.branches -= 1
        far = walk.branches[sizes.branches]
        _undo(far.trail, reach, walk)
        _narrow(far.feature, far.low, far.high, far.cost, reach, walk)
        position, total, changes = far.node, far.total, far.changes


@kernel
def _skip_decided(model: Ensemble, reach: Reach, position: int) -> int:
    """Go down to the first node that has affordable cells on both sides, or to a leaf."""
    steps = 0
    while position >= 0:
        steps += 1
        node = model.trees.nodes[position]
        axis = reach.axes[node.feature]
        if axis.ordered:
            is_left = axis.high <= node.test
            is_open = axis.is_fill | (is_left == (axis.low > node.test))
        else:
            is_left = has_bit(model.trees.masks, axis.mask_start + node.test * axis.words, axis.own)
            is_open = not axis.frozen
        if is_open:
            break
        # The side is as good as random, so a branch on it would often be mispredicted.
        position = node.right ^ ((node.left ^ node.right) & -np.int32(is_left))
    reach.sizes[0].work += steps
    return position


@kernel
def _holds_own(axis: Record, words: Array) -> bool:
    return axis.low <= axis.own <= axis.high if axis.ordered else has_bit(words, axis.low, axis.own)


@kernel
def _fork_range(spans: Array, node: Record, axis: Record, far: Record) -> tuple[int, int, int]:
    """Describe the dearer side in `far`, and return the cheaper side's child and cells."""
    if axis.is_fill and axis.low == axis.own:
        # The filled values come back to this same node, to be split there.
        far.low, far.high = axis.first, axis.high
        far.cost = axis.fill_cost if axis.first <= min(axis.high, axis.last) else np.inf
        if axis.code_cell >= 0:
            return node.left if axis.code_cell <= node.test else node.right, axis.own, axis.own
        return node.missing, axis.own, axis.own
    if min(max(axis.own, axis.low), axis.high) <= node.test:
        far.node, far.high, far.cost = node.right, axis.high, np.inf
        if node.test < axis.high:
            far.low = max(spans[node.test + 1].next_filled, axis.first)
            if far.low <= far.high:
                far.cost = entry_cost(spans, axis, far.low)
        return node.left, axis.low, node.test
    far.node, far.low, far.high = node.left, axis.low, min(spans[node.test].previous_filled, axis.last)
    far.cost = entry_cost(spans, axis, far.high) if far.low <= far.high else np.inf
    return node.right, node.test + 1, axis.high


@kernel
def _fork_set(
    model: Ensemble, level_costs: Array, node: Record, axis: Record, far: Record, reach: Reach
) -> tuple[int, int, int]:
    """Do as `_fork_range` does, for a set. Both sides' words go just past those in use."""
    mask = axis.mask_start + node.test * axis.words
    left = reach.sizes[0].words
    right = left + axis.words
    for word in range(axis.words):
        reach.words[left + word] = reach.words[axis.low + word] & model.trees.masks[mask + word]
        reach.words[right + word] = reach.words[axis.low + word] & ~model.trees.masks[mask + word]
    left_cost = _cheapest_level(level_costs, axis, reach.words, left)
    right_cost = _cheapest_level(level_costs, axis, reach.words, right)
    if left_cost <= right_cost:
        far.node, far.low, far.cost = node.right, right, right_cost
        return node.left, left, 0
    far.node, far.low, far.cost = node.left, left, left_cost
    return node.right, right, 0


@kernel
def _cheapest_level(level_costs: Array, axis: Record, words: Array, start: int) -> float:
    if has_bit(words, start, axis.own):
        return 0.0
    cheapest = np.inf
    for word in range(axis.words):
        bits = words[start + word]
        while bits:
            cheapest = min(cheapest, level_costs[axis.level_start + 64 * word + lowest_bit(bits)])
            bits &= bits - 1
    return cheapest


@kernel
def _narrow(f: int, low: int, high: int, cost: float, reach: Reach, walk: Walk) -> None:
    """Narrow a feature's region, and note the old one on the trail."""
    axis, sizes = reach.axes[f], reach.sizes[0]
    before = walk.trail[sizes.trail]
    sizes.trail += 1
    # The first narrowing of a feature is told apart by its sign, so that a leaf lists each feature once.
    before.feature = f if axis.depth == 0 else ~f
    before.low, before.high, before.cost = axis.low, axis.high, axis.cost
    axis.low, axis.high, axis.cost = low, high, cost
    axis.depth += 1


@kernel
def _undo(length: int, reach: Reach, walk: Walk) -> None:
    """Restore the regions until the trail has this length."""
    sizes = reach.sizes[0]
    while sizes.trail > length:
        sizes.trail -= 1
        before = walk.trail[sizes.trail]
        axis = reach.axes[max(before.feature, ~before.feature)]
        axis.low, axis.high, axis.cost = before.low, before.high, before.cost
        axis.depth -= 1


@kernel
def _add_leaf(trees: Trees, goals: Goals, goal: int, tree: int, leaf: int, reach: Reach, walk: Walk) -> None:
    """Add a leaf to the reach, with the current regions as its conditions, and its gain on each inequality."""
    sizes = reach.sizes[0]
    added = reach.leaves[sizes.leaves]
    added.tree, added.start = tree, sizes.conditions
    for step in range(sizes.trail):
        f = walk.trail[step].feature
        if f >= 0:
            axis, condition = reach.axes[f], reach.conditions[sizes.conditions]
            condition.feature, condition.low, condition.high = f, axis.low, axis.high
            sizes.conditions += 1
            axis.tested = True
            if axis.ordered and axis.low > axis.root_low:
                walk.marks[axis.low - (axis.low <= axis.own)] = True
            if axis.ordered and axis.high < axis.root_high:
                walk.marks[axis.high + (axis.high >= axis.own)] = True
    added.stop = sizes.conditions
    for inequality in range(goals.start[goal], goals.start[goal + 1]):
        gain, inexact = 0.0, False
        for score in range(trees.trees[tree].scores):
            weight = goals.weights[inequality, trees.trees[tree].first_score + score]
            value = trees.values[leaf, score]
            gain += weight * value
            inexact |= weight != 0 and value * EXACT_FRACTION != np.floor(value * EXACT_FRACTION)
        reach.gains[sizes.leaves, inequality - goals.start[goal]] = gain + goals.bonus[inequality] * inexact
    sizes.leaves += 1
