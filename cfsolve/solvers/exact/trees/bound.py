"""The separable bound: a gain for each cell, such that no point in the box gains more than the sum over its cells.

Choosing one cell for each feature, within a budget and a number of changes, is then a multiple-choice knapsack with a
cardinality constraint (Sinha and Zoltners, 1979). Both constraints are priced by Lagrangian relaxation (Fisher, 1981).
docs/how-it-works.md has the argument.
"""

import numpy as np

from cfsolve.solvers.exact.presolve import Reach
from cfsolve.solvers.exact.trees.boxes import holds, remove
from cfsolve.solvers.exact.trees.state import Bound, Visit
from cfsolve.support.jit import Array, Record, kernel, lowest_bit, nth_largest

_BISECTIONS = 6
# With few changes left, a new change is scarce, so its feature takes more of a leaf's gain. Any value is sound.
_CHANGE_PENALTY = 0.3  # as a share of the budget
_FEW_CHANGES = 4


@kernel
def tally_gains(
    reach: Reach,
    box: Array,
    visit: Visit,
    bound: Bound,
    open_trees: int,
    focus: int,
    inequalities: int,
    budget: float,
    changes_left: int,
) -> None:
    """Fill in each cell's gain on the inequality `focus`, and the exact gains of single moves on all of them.

    Any split of a leaf's gain among the features that it must move is sound. It goes by their extra cost, plus a
    `penalty` for a new change.
    """
    penalty = _CHANGE_PENALTY * budget if changes_left < _FEW_CHANGES else 0.0
    for t in range(open_trees):
        tree = visit.trees[t]
        anchor = visit.live[tree.anchor].leaf
        exact = _moves_one_feature(visit, tree)
        touched = 0
        for position in range(tree.start, tree.stop):
            live = visit.live[position]
            gain = reach.gains[live.leaf, focus] - reach.gains[anchor, focus]
            if live.stop - live.start == 1:
                _add_single(reach, box, visit, bound, live, anchor, inequalities, gain if exact else 0.0)
                if gain > 0 and not exact:
                    touched = _cover(reach, box, visit, bound, live, gain, penalty, touched)
        # Single moves leave no choice, so they go first, and the other leaves only add what is still missing.
        for position in range(tree.start, tree.stop):
            live = visit.live[position]
            gain = reach.gains[live.leaf, focus] - reach.gains[anchor, focus]
            if gain > 0 and live.stop - live.start > 1:
                touched = _cover(reach, box, visit, bound, live, gain, penalty, touched)
        for i in range(touched):
            _add_stairs(visit.sides[bound.touched[i]], bound.tallies)
    for f in range(len(visit.sides)):
        _accumulate(visit.sides[f], bound, inequalities)


@kernel
def _moves_one_feature(visit: Visit, tree: Record) -> bool:
    """Return whether the tree depends on one feature alone in this box, in which case its losses can count too."""
    first, stop = visit.live[tree.start].start, visit.live[tree.stop - 1].stop
    for shift in range(first + 1, stop):  # noqa: SIM110
        if visit.shifts[shift].feature != visit.shifts[first].feature:
            return False
    return True


@kernel
def _add_single(
    reach: Reach, box: Array, visit: Visit, bound: Bound, live: Record, anchor: int, inequalities: int, gain: float
) -> None:
    """Tally a leaf that a move of one feature reaches, on every cell that leads to it."""
    shift = visit.shifts[live.start]
    side = visit.sides[shift.feature]
    if side.ordered:
        low, high = max(shift.low, side.low), min(shift.high, side.high)
        _add_between(reach, bound, low, high, live.leaf, anchor, inequalities, gain)
        return
    for word in range(side.words):
        bits = box[side.slot + word] & reach.words[shift.low + word]
        while bits:
            cell = side.start + 64 * word + lowest_bit(bits)
            bits &= bits - 1
            _add_between(reach, bound, cell, cell, live.leaf, anchor, inequalities, gain)


@kernel
def _add_between(
    reach: Reach, bound: Bound, low: int, high: int, leaf: int, anchor: int, inequalities: int, gain: float
) -> None:
    """Add a leaf's gain over the anchor's leaf to the cells from `low` to `high`."""
    _raise(bound.tallies, low, high, gain)
    for inequality in range(inequalities):
        exact = reach.gains[leaf, inequality] - reach.gains[anchor, inequality]
        bound.single[low, inequality] += exact
        bound.single[high + 1, inequality] -= exact


@kernel
def _raise(tallies: Array, low: int, high: int, gain: float) -> None:
    """Add a gain to a range of cells, as two differences that `_accumulate` sums."""
    tallies[low].change += gain
    tallies[high + 1].change -= gain


@kernel
def _cover(
    reach: Reach, box: Array, visit: Visit, bound: Bound, live: Record, gain: float, penalty: float, touched: int
) -> int:
    """Raise this tree's staircases until, summed over the features that a leaf must move, they reach its gain."""
    total = 0.0
    for s in range(live.start, live.stop):
        shift = visit.shifts[s]
        side = visit.sides[shift.feature]
        shift.level = _stair_level(side, bound.tallies, shift.cell)
        gain -= shift.level
        total += shift.extra + penalty * side.unchanged
    if gain <= 0:
        return touched
    for s in range(live.start, live.stop):
        shift = visit.shifts[s]
        side = visit.sides[shift.feature]
        part = (shift.extra + penalty * side.unchanged) / total if total > 0 else 1 / (live.stop - live.start)
        share = shift.level + gain * part
        if not side.touched:
            side.touched = True
            bound.touched[touched] = shift.feature
            touched += 1
        if not side.ordered:
            _raise_peaks(reach, box, side, shift, bound.tallies, share)
        elif shift.cell > side.anchor:
            side.stair_up = _add_stair(bound.tallies, side.stair_up, shift.cell, 1, share)
        else:
            side.stair_down = _add_stair(bound.tallies, side.stair_down, shift.cell, -1, share)
    return touched


@kernel
def _stair_level(side: Record, tallies: Array, cell: int) -> float:
    """Return what the current tree already grants at this cell and beyond. A set has no staircase, and grants 0."""
    stair, direction = (side.stair_up, 1) if cell > side.anchor else (side.stair_down, -1)
    level = 0.0
    while stair >= 0 and (cell - stair) * direction >= 0:
        level, stair = tallies[stair].peak, tallies[stair].next_stair
    return level


@kernel
def _raise_peaks(reach: Reach, box: Array, side: Record, shift: Record, tallies: Array, share: float) -> None:
    """Make the current tree grant at least `share` to each category that leads to a leaf."""
    for word in range(side.words):
        bits = box[side.slot + word] & reach.words[shift.low + word]
        while bits:
            tally = tallies[side.start + 64 * word + lowest_bit(bits)]
            tally.peak = max(tally.peak, share)
            bits &= bits - 1


@kernel
def _add_stair(tallies: Array, first: int, cell: int, direction: int, share: float) -> int:
    """Keep one tree's running maximum of shares as a linked list that rises outwards. Returns its first step."""
    previous, current = -1, first
    while current >= 0 and (cell - current) * direction > 0:
        if tallies[current].peak >= share:
            return first
        previous, current = current, tallies[current].next_stair
    if current == cell and tallies[current].peak >= share:
        return first
    while current >= 0 and tallies[current].peak <= share:
        current = tallies[current].next_stair
    tallies[cell].peak, tallies[cell].next_stair = share, current
    if previous < 0:
        return cell
    tallies[previous].next_stair = cell
    return first


@kernel
def _add_stairs(side: Record, tallies: Array) -> None:
    """Add one tree's maxima to the cells' gains, and clear them for the next tree."""
    side.touched = False
    if not side.ordered:
        for cell in range(side.low, side.high + 1):
            _raise(tallies, cell, cell, tallies[cell].peak)
            tallies[cell].peak = 0.0
    level = 0.0
    while side.stair_up >= 0:
        stair = tallies[side.stair_up]
        _raise(tallies, side.stair_up, side.high, stair.peak - level)
        level, side.stair_up = stair.peak, stair.next_stair
    level = 0.0
    while side.stair_down >= 0:
        stair = tallies[side.stair_down]
        _raise(tallies, side.low, side.stair_down, stair.peak - level)
        level, side.stair_down = stair.peak, stair.next_stair


@kernel
def _accumulate(side: Record, bound: Bound, inequalities: int) -> None:
    """Turn differences into sums."""
    gain = 0.0
    for cell in range(side.low, side.high + 2):
        tally = bound.tallies[cell]
        gain += tally.change
        tally.gain, tally.change, tally.peak = gain, 0.0, 0.0
    bound.tallies[side.anchor].gain = 0.0
    for inequality in range(inequalities):
        for cell in range(side.low + 1, side.high + 1):
            bound.single[cell, inequality] += bound.single[cell - 1, inequality]


@kernel
def best_single_move(
    reach: Reach, box: Array, visit: Visit, bound: Bound, need: Array, error_bound: Array, careful: bool
) -> tuple[int, int, float]:
    """Return the feature, cell and extra cost of the cheapest single move that meets the goal, and clear `single`."""
    best_feature, best_cell, cheapest = -1, -1, np.inf
    for f in range(len(visit.sides)):
        side = visit.sides[f]
        for cell in range(side.low, side.high + 2):
            meets = cell <= side.high and cell != side.anchor
            for inequality in range(len(need)):
                slack = visit.scores[inequality].anchor + bound.single[cell, inequality] - need[inequality]
                meets &= slack >= (error_bound[inequality] if careful else 0.0)
                bound.single[cell, inequality] = 0.0
            if meets and holds(side, box, cell) and reach.cells[cell].cost - side.anchor_cost < cheapest:
                best_feature, best_cell, cheapest = f, cell, reach.cells[cell].cost - side.anchor_cost
    return best_feature, best_cell, cheapest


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
    low, high = 0.0, required_gain / budget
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
