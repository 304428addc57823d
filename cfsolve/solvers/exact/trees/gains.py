"""The separable bound: a gain for each cell, such that no point in the box gains more than the sum over its cells.

There are many such gains, and each cell's *demand* picks among them. It makes them tight around the knapsack's recent
optima, and no demand makes them unsound. docs/how-it-works.md has the argument.
"""

import numpy as np

from cfsolve.solvers.exact.presolve import Reach
from cfsolve.solvers.exact.trees.boxes import holds
from cfsolve.solvers.exact.trees.state import DEMAND_KEPT, Bound, Visit
from cfsolve.support.jit import Array, Record, kernel, lowest_bit

# With few changes left, a new change is scarce, so its feature takes more of a leaf's gain. Any value is sound.
_CHANGE_PENALTY = 0.3  # as a share of the budget
_FEW_CHANGES = 4
_HIGH_DEMAND = 0.5
_LEAST_DEMAND = 0.05  # A cell that was never in demand may yet come to be.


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
) -> float:
    """Fill in each cell's gain on the inequality `focus`, and the exact gains of single moves on all of them.

    Returns what is granted to every point beside its cells' gains, which is 0 where there is no demand.
    """
    penalty, granted = _CHANGE_PENALTY * budget if changes_left < _FEW_CHANGES else 0.0, 0.0
    for t in range(open_trees):
        tree = visit.trees[t]
        anchor, is_exact, demand = visit.live[tree.anchor].leaf, _moves_one_feature(visit, tree), 0.0
        for position in range(tree.start, tree.stop):
            live = visit.live[position]
            live.gain = reach.gains[live.leaf, focus] - reach.gains[anchor, focus]
            if live.stop - live.start == 1:
                _add_single(reach, box, visit, bound, live, anchor, inequalities, live.gain if is_exact else 0.0)
                demand = max(demand, bound.tallies[visit.shifts[live.start].cell].demand)
        if not is_exact:
            if demand > _LEAST_DEMAND:
                granted += _grant_rival_gain(visit, bound.tallies, tree)
                _count_a_loss(reach, visit, bound.tallies, tree, budget)
            _cover_leaves(reach, box, visit, bound, tree, penalty)
    for f in range(len(visit.sides)):
        _accumulate(visit.sides[f], bound, inequalities)
    return granted


@kernel
def _grant_rival_gain(visit: Visit, tallies: Array, tree: Record) -> float:
    """Take the lesser gain of two moves in demand off every leaf, and return it.

    A point with both moves still lies in one leaf, so what is granted once would otherwise be counted twice.
    """
    best, rival, best_feature = 0.0, 0.0, -1
    for position in range(tree.start, tree.stop):
        live = visit.live[position]
        shift = visit.shifts[live.start]
        if live.stop - live.start == 1 and live.gain > rival and tallies[shift.cell].demand > _HIGH_DEMAND:
            if shift.feature != best_feature:
                rival = min(best, live.gain)
            if live.gain > best:
                best, best_feature = live.gain, shift.feature
    for position in range(tree.start, tree.stop):
        visit.live[position].gain -= rival
    return rival


@kernel
def _count_a_loss(reach: Reach, visit: Visit, tallies: Array, tree: Record, budget: float) -> None:
    """Charge the cells of one losing move with its loss, if that takes more off the cells in demand than it adds.

    A point with that move may lie in another leaf, so every leaf that allows the move must gain the loss back.
    """
    loser, saving = -1, 0.0
    for position in range(tree.start, tree.stop):
        live = visit.live[position]
        shift = visit.shifts[live.start]
        if live.stop - live.start == 1 and -live.gain * tallies[shift.cell].demand > saving:
            loser, saving = position, -live.gain * tallies[shift.cell].demand
    if loser < 0:
        return
    move, loss = visit.shifts[visit.live[loser].start], -visit.live[loser].gain
    side = visit.sides[move.feature]
    if not side.ordered:
        return
    for position in range(tree.start, tree.stop):
        live = visit.live[position]
        live.allows_loss = live.gain + loss > 0 and _allows(reach, visit, live, move, budget)
        if live.allows_loss:
            saving -= (_least_demand(visit, tallies, live) + _LEAST_DEMAND) * min(live.gain + loss, loss)
    if saving > 0:
        _raise(tallies, max(move.low, side.low), min(move.high, side.high), -loss)
        for position in range(tree.start, tree.stop):
            visit.live[position].gain += loss * visit.live[position].allows_loss


@kernel
def _allows(reach: Reach, visit: Visit, live: Record, move: Record, budget: float) -> bool:
    """Return whether an affordable point of a leaf may have its feature among the cells of another leaf's `move`.

    The anchor's leaf has none, or else the anchor with that one move would lie in both leaves.
    """
    extra = move.extra
    for s in range(live.start, live.stop):
        extra += visit.shifts[s].extra * (visit.shifts[s].feature != move.feature)
    allows = extra <= budget and live.start < live.stop
    for c in range(reach.leaves[live.leaf].start, reach.leaves[live.leaf].stop):
        condition = reach.conditions[c]
        allows &= (condition.feature != move.feature) | ((condition.low <= move.high) & (move.low <= condition.high))
    return allows


@kernel
def _least_demand(visit: Visit, tallies: Array, live: Record) -> float:
    """Return the demand for the cell on which most of a leaf's gain will go."""
    least = 1.0
    for s in range(live.start, live.stop):
        least = min(least, tallies[visit.shifts[s].cell].demand)
    return least


@kernel
def _cover_leaves(reach: Reach, box: Array, visit: Visit, bound: Bound, tree: Record, penalty: float) -> None:
    """Build a staircase for each feature, such that they cover every leaf's gain, and add them to the cells' gains."""
    touched = 0
    # Single moves leave no choice, so they go first, and the other leaves only add what is still missing.
    for has_choice in (False, True):
        for position in range(tree.start, tree.stop):
            live = visit.live[position]
            if (live.gain > 0) & ((live.stop - live.start > 1) == has_choice):
                touched = _cover(reach, box, visit, bound, live, penalty, touched)
    for i in range(touched):
        _add_stairs(visit.sides[bound.touched[i]], bound.tallies)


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
def _cover(reach: Reach, box: Array, visit: Visit, bound: Bound, live: Record, penalty: float, touched: int) -> int:
    """Raise this tree's staircases until, summed over the features that a leaf must move, they reach its gain.

    Any split of the gain is sound. It goes by extra cost, plus a `penalty` for a new change, and away from demand.
    """
    gain, total = live.gain, 0.0
    for s in range(live.start, live.stop):
        shift = visit.shifts[s]
        side = visit.sides[shift.feature]
        shift.level = _stair_level(side, bound.tallies, shift.cell)
        gain -= shift.level
        room = 1 + _LEAST_DEMAND - bound.tallies[shift.cell].demand
        shift.weight = (shift.extra + penalty * side.unchanged) * room
        total += shift.weight
    if gain <= 0:
        return touched
    for s in range(live.start, live.stop):
        shift = visit.shifts[s]
        side = visit.sides[shift.feature]
        part = shift.weight / total if total > 0 else 1 / (live.stop - live.start)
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
    """Turn differences into sums, and let the demand fade."""
    gain = 0.0
    for cell in range(side.low, side.high + 2):
        tally = bound.tallies[cell]
        gain += tally.change
        tally.gain, tally.change, tally.peak = gain, 0.0, 0.0
        tally.demand *= DEMAND_KEPT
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
