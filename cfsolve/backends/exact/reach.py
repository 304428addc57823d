"""A row's *reach*: the leaves that it can get to within `k` changes and a cost cap, over cells of its own.

Both provers start from this. It describes the model correctly for every point within `k` and the cap; outside,
leaves may be absent or overlap, because a condition that only such points could break is left out.
"""

from typing import NamedTuple

import numpy as np

from cfsolve.backends.exact.goals import Goals
from cfsolve.kernel import Array, Record, entry_point, kernel, lowest_bit, record
from cfsolve.models.cells import Cells, cell_of
from cfsolve.models.trees import Trees, has_bit, mask_of, word_count
from cfsolve.problem import KEEP, Moves

# A feature is *ordered* if numeric: its regions are ranges of cells. Otherwise they are sets, kept as words of bits.
AXIS = record(
    ordered=np.bool_,
    is_fill=np.bool_,  # the row's value is missing, so every change costs `fill_cost`
    tested=np.bool_,  # some leaf in reach has a condition on it
    frozen=np.bool_,  # within the cap
    own=np.int32,  # the model's cell, or the level
    first=np.int32,  # the filled cells that a change may go to
    last=np.int32,
    root_low=np.int32,  # the cells within the cap
    root_high=np.int32,
    low=np.int32,  # the region on the path being walked; for a set, `low` is where its words start
    high=np.int32,
    depth=np.int32,  # how often that path has narrowed it
    words=np.int32,
    start=np.int32,  # the row's own cells for this feature
    stop=np.int32,
    home=np.int32,  # the one among them that holds the row's value
    cost=np.float64,  # of getting into the region
    widest=np.float64,  # the dearest change
    fill_cost=np.float64,
    own_position=np.float64,
    first_position=np.float64,
    last_position=np.float64,
    first_index=np.int64,
    last_index=np.int64,
    level_start=np.int64,
)
CELL = record(cost=np.float64, index=np.int64)  # the cheapest grid index or the code, and what it costs
LEAF = record(tree=np.int32, start=np.int32, stop=np.int32)  # with its conditions
CONDITION = record(feature=np.int32, low=np.int32, high=np.int32)
REGION = record(feature=np.int32, low=np.int32, high=np.int32, cost=np.float64)
BRANCH = record(
    node=np.int32,
    feature=np.int32,
    low=np.int32,
    high=np.int32,
    changes=np.int32,
    trail=np.int32,
    cost=np.float64,
    total=np.float64,
)
SIZES = record(
    leaves=np.int64, conditions=np.int64, words=np.int64, cells=np.int64, trail=np.int64, branches=np.int64,
    work=np.int64,
)  # fmt: skip


class Ensemble(NamedTuple):
    trees: Trees
    cells: Cells
    spans: Array
    fill_costs: Array  # by feature


class Reach(NamedTuple):
    sizes: Array  # one record: how much of each array is in use
    axes: Array
    cells: Array
    leaves: Array  # in the order of their trees
    gains: Array  # by leaf and inequality
    conditions: Array
    words: Array


class Walk(NamedTuple):
    """Scratch space for `gather`."""

    branches: Array  # still to be walked
    trail: Array  # the regions that the current path replaced
    marks: Array  # by model cell: one of the row's cells begins here, going outwards
    offset: Array  # by model cell: the row's cell that holds it, counted from home


def allocate(model: Cells, inequalities: int, room: int) -> tuple[Reach, Walk]:
    """Arrays for about `room` leaves. Pages that are never written cost no memory."""
    features, model_cells = len(model.axes), len(model.upper)
    reach = Reach(
        np.zeros(1, dtype=SIZES),
        np.zeros(features, dtype=AXIS),
        np.empty(model_cells + features, dtype=CELL),
        np.empty(room, dtype=LEAF),
        np.empty((room, inequalities)),
        np.empty(8 * room + features, dtype=CONDITION),
        np.empty(2 * room + model_cells, dtype=np.int64),
    )
    depth = room // 16
    marks, offset = np.zeros(model_cells, dtype=np.bool_), np.empty(model_cells, dtype=np.int32)
    return reach, Walk(np.empty(depth, dtype=BRANCH), np.empty(depth, dtype=REGION), marks, offset)


@kernel
def place_row(model: Ensemble, moves: Moves, row: int, axes: Array) -> None:
    """Fill in what the axes need to know of a row, whatever the cap."""
    for f in range(len(axes)):
        axis, block = axes[f], model.cells.axes[f]
        axis.ordered = block.numeric
        axis.own = cell_of(model.cells, f, moves.own[row, f])
        axis.is_fill = np.isnan(moves.own[row, f])
        axis.fill_cost = model.fill_costs[f]
        axis.own_position = moves.own_position[row, f]
        axis.first_position, axis.last_position = moves.first_position[row, f], moves.last_position[row, f]
        axis.first_index, axis.last_index = moves.first[row, f], moves.last[row, f]
        axis.level_start = moves.level_start[row, f]
        axis.widest = 0.0
        if axis.ordered:
            _place_range(model.spans, block, axis)
            continue
        axis.own -= block.start
        axis.words = word_count(block.stop - block.start)
        for level in range(moves.categories[f]):
            cost = moves.level_costs[axis.level_start + level]
            if cost < np.inf:
                axis.widest = max(axis.widest, cost)


@kernel
def _place_range(spans: Array, block: Record, axis: Record) -> None:
    axis.first, axis.last = block.stop, block.start
    if axis.first_index <= axis.last_index:
        axis.first = spans[_cell_with(spans, block, axis.first_index)].next_filled
        axis.last = spans[_cell_with(spans, block, axis.last_index)].previous_filled
        distance = max(axis.last_position - axis.own_position, axis.own_position - axis.first_position)
        axis.widest = axis.fill_cost if axis.is_fill else distance


@kernel
def _cell_with(spans: Array, block: Record, index: int) -> int:
    low, high = block.start + 1, block.stop - 1
    while low < high:
        middle = (low + high) // 2
        if index <= spans[middle].last:
            high = middle
        else:
            low = middle + 1
    return low


@kernel
def _entry_cost(spans: Array, axis: Record, cell: int) -> float:
    """The cheapest way into a filled cell other than the row's own."""
    if axis.is_fill:
        return axis.fill_cost
    if cell > axis.own:
        return max(spans[cell].first_position, axis.first_position) - axis.own_position
    return axis.own_position - min(spans[cell].last_position, axis.last_position)


@kernel
def gather(
    model: Ensemble, goals: Goals, goal: int, moves: Moves, k: int, cap: float, reach: Reach, walk: Walk
) -> bool:
    """Build the reach of the row that was last placed. Returns False if the arrays are too small."""
    sizes = reach.sizes[0]
    sizes.leaves = sizes.conditions = sizes.words = sizes.trail = sizes.branches = 0
    for f in range(len(reach.axes)):
        _open_axis(model, moves, f, cap if k > 0 else -1.0, reach)
    for tree in range(len(model.trees.trees)):
        if _matters(goals, goal, model.trees.trees[tree]) and not _walk_tree(
            model, goals, goal, moves.level_costs, tree, k, cap, reach, walk
        ):
            return False
    _number_cells(model, moves, reach, walk)
    return True


@entry_point
def gather_one(
    model: Ensemble, goals: Goals, goal: int, moves: Moves, k: int, cap: float, reach: Reach, walk: Walk
) -> bool:
    """`gather` for the first row of `moves`."""
    place_row(model, moves, 0, reach.axes)
    return gather(model, goals, goal, moves, k, cap, reach, walk)


@kernel
def _open_axis(model: Ensemble, moves: Moves, f: int, cap: float, reach: Reach) -> None:
    axis, sizes = reach.axes[f], reach.sizes[0]
    axis.cost, axis.depth, axis.tested = 0.0, 0, False
    if axis.ordered:
        axis.low = _last_within(model.spans, axis, min(axis.own - 1, axis.last), axis.first - 1, -1, cap)
        axis.high = _last_within(model.spans, axis, max(axis.own + 1, axis.first), axis.last + 1, 1, cap)
        axis.frozen = axis.low == axis.high
    else:
        axis.low = sizes.words
        sizes.words += axis.words
        for word in range(axis.low, sizes.words):
            reach.words[word] = 0
        axis.frozen = True
        for level in range(moves.categories[f]):
            usable = model.cells.usable[model.cells.axes[f].start + level]
            if usable and level != axis.own and moves.level_costs[axis.level_start + level] <= cap:
                reach.words[axis.low + (level >> 6)] |= 1 << (level & 63)
                axis.frozen = False
        reach.words[axis.low + (axis.own >> 6)] |= 1 << (axis.own & 63)
    axis.root_low, axis.root_high = axis.low, axis.high


@kernel
def _last_within(spans: Array, axis: Record, start: int, stop: int, direction: int, cap: float) -> int:
    """The farthest cell from `start` towards `stop` that might be entered within the cap; else the row's own."""
    inside, outside = start - direction, stop
    while (outside - inside) * direction > 1:
        middle = (inside + outside) // 2
        if _entry_cost(spans, axis, middle) <= cap:
            inside = middle
        else:
            outside = middle
    return axis.own if inside == start - direction else inside


@kernel
def _matters(goals: Goals, goal: int, tree: Record) -> bool:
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
    cap: float,
    reach: Reach,
    walk: Walk,
) -> bool:
    """Depth first. Each node's cheaper side is followed at once; the other waits, if it is affordable."""
    sizes = reach.sizes[0]
    position, total, changes = model.trees.trees[tree].root, 0.0, 0
    while True:
        while position >= 0:
            sizes.work += 1
            node = model.trees.nodes[position]
            axis = reach.axes[node.feature]
            if axis.ordered and not axis.is_fill and (axis.high <= node.test or axis.low > node.test):
                position = node.left if axis.high <= node.test else node.right
                continue
            if sizes.trail + 2 >= len(walk.trail) or sizes.words + 2 * axis.words > len(reach.words):
                return False
            far = walk.branches[sizes.branches]
            far.feature, far.trail, far.node = node.feature, sizes.trail, position
            if axis.ordered:
                position, low, high = _fork_range(model.spans, node, axis, far)
            else:
                position, low, high = _fork_set(model, level_costs, node, axis, far, reach)
            far.total = total - axis.cost + far.cost
            far.changes = changes + _holds_own(axis, reach.words)
            if far.total <= cap and far.changes <= k:
                sizes.branches += 1
                sizes.words += 0 if axis.ordered else 2 * axis.words
                _narrow(node.feature, low, high, axis.cost, reach, walk)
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
def _holds_own(axis: Record, words: Array) -> bool:
    return axis.low <= axis.own <= axis.high if axis.ordered else has_bit(words, axis.low, axis.own)


@kernel
def _fork_range(spans: Array, node: Record, axis: Record, far: Record) -> tuple[int, int, int]:
    """Describe the dearer side in `far`, and return the cheaper side's child and cells."""
    if axis.is_fill and axis.low == axis.own:
        # The filled values come back to this same node, to be split there.
        far.low, far.high = axis.first, axis.high
        far.cost = axis.fill_cost if axis.first <= min(axis.high, axis.last) else np.inf
        return node.missing, axis.own, axis.own
    if min(max(axis.own, axis.low), axis.high) <= node.test:
        far.node, far.high, far.cost = node.right, axis.high, np.inf
        if node.test < axis.high:
            far.low = max(spans[node.test + 1].next_filled, axis.first)
            if far.low <= far.high:
                far.cost = _entry_cost(spans, axis, far.low)
        return node.left, axis.low, node.test
    far.node, far.low, far.high = node.left, axis.low, min(spans[node.test].previous_filled, axis.last)
    far.cost = _entry_cost(spans, axis, far.high) if far.low <= far.high else np.inf
    return node.right, node.test + 1, axis.high


@kernel
def _fork_set(
    model: Ensemble, level_costs: Array, node: Record, axis: Record, far: Record, reach: Reach
) -> tuple[int, int, int]:
    """As `_fork_range`. Both sides' words go just past those in use."""
    mask = mask_of(model.trees, model.cells, node.feature, node.test)
    if axis.frozen:
        far.cost = np.inf
        return node.left if has_bit(model.trees.masks, mask, axis.own) else node.right, 0, 0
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
    sizes = reach.sizes[0]
    while sizes.trail > length:
        sizes.trail -= 1
        before = walk.trail[sizes.trail]
        axis = reach.axes[max(before.feature, ~before.feature)]
        axis.low, axis.high, axis.cost = before.low, before.high, before.cost
        axis.depth -= 1


@kernel
def _add_leaf(trees: Trees, goals: Goals, goal: int, tree: int, leaf: int, reach: Reach, walk: Walk) -> None:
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
            weight, value = (
                goals.weights[inequality, trees.trees[tree].first_score + score],
                trees.values[leaf, score],
            )
            gain += weight * value
            inexact |= weight != 0 and value * 1024 != np.floor(value * 1024)
        reach.gains[sizes.leaves, inequality - goals.start[goal]] = gain + goals.bonus[inequality] * inexact
    sizes.leaves += 1


@kernel
def _number_cells(model: Ensemble, moves: Moves, reach: Reach, walk: Walk) -> None:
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
                cell.cost, cell.index = (moves.level_costs[axis.level_start + level] if allowed else np.inf, level)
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
    sizes = reach.sizes[0]
    offset, pending = 0, False
    for cell in range(axis.own + direction, end + direction, direction):
        pending |= walk.marks[cell]
        if pending:
            walk.marks[cell] = False
            if axis.first <= cell <= axis.last and spans[cell].next_filled == cell:
                added = reach.cells[sizes.cells]
                added.cost = _entry_cost(spans, axis, cell)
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
