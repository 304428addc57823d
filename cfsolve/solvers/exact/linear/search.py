"""Branch and bound for one linear inequality at a time.

A goal's other inequalities are ignored, so its cost is bounded below by the dearest of these optima, and that
optimum is the goal's own if the model accepts it. A box is a range of *ranks* for each feature's moves.
"""

from typing import NamedTuple

import numpy as np

from cfsolve.problem.moves import KEEP, Moves
from cfsolve.solvers.exact.candidates import Found
from cfsolve.solvers.exact.goals import Goals
from cfsolve.solvers.exact.linear.segments import Lines, OwnTerms, Segments, list_segments
from cfsolve.support.jit import Array, entry_point, kernel, nth_largest, record

GAP = 2e-7  # a fifth of the tolerance of `optimal`
_DEPTH = 512
_WORK_PER_INEQUALITY = 3_000_000  # segments looked at; past this, CP-SAT does better
_PRICES = 40

RANKS = record(low=np.int64, high=np.int64)
# One feature's move: `offset` steps into a segment.
PICK = record(segment=np.int64, offset=np.int64, cost=np.float64, gain=np.float64)
TOTAL = record(cost=np.float64, gain=np.float64)
# The plans in hand: one short of the deficit, one that covers it, the latest, and the best that covers it.
SHORT, COVERING, LATEST, BEST = range(4)


class Plans(NamedTuple):
    boxes: Array
    picks: Array  # by plan and feature
    totals: Array
    keeps: Array  # by feature, the segment that keeps its value, or -1 if the box has none
    savings: Array
    scratch: Array
    goal_indices: Array
    rejected: Array  # plans, as indices, that the model has turned down


def allocate(features: int) -> Plans:
    return Plans(
        np.empty((_DEPTH, features), RANKS),
        np.empty((4, features), PICK),
        np.empty(4, TOTAL),
        np.empty(features, np.int64),
        np.empty(features),
        np.empty(features),
        np.empty(features, np.int64),
        np.empty((0, features), np.int64),
    )


@entry_point
def search_rows(
    lines: Lines,
    own: OwnTerms,
    goals: Goals,
    linear: Array,
    moves: Moves,
    k: int,
    row: int,
    work: int,
    segments: Segments,
    plans: Plans,
    found: Found,
) -> int:
    """Search from `row` on, on the inequalities marked `linear`, for about `work` steps. Returns the next row."""
    while row < len(moves.own) and work > 0:
        found.lower_bound[row] = np.inf
        for goal in range(len(goals.start) - 1):
            list_segments(lines, own, goals, goal, moves, row, np.inf, segments)
            cost = lower_bound = 0.0
            for f in range(len(plans.goal_indices)):
                plans.goal_indices[f] = KEEP
            for i in range(goals.start[goal + 1] - goals.start[goal]):
                if linear[goals.start[goal] + i] and lower_bound < np.inf:
                    bound, spent = _search(segments, i, k, plans)
                    lower_bound, work = max(lower_bound, bound), work - spent
                    if plans.totals[BEST].cost > cost:
                        cost = plans.totals[BEST].cost
                        _write_best(segments, plans, cost)
            found.lower_bound[row] = min(found.lower_bound[row], lower_bound)
            if cost < found.cost[row]:
                found.cost[row] = cost
                for f in range(len(plans.goal_indices)):
                    found.indices[row, f] = plans.goal_indices[f]
        row += 1
    return row


@kernel
def _write_best(segments: Segments, plans: Plans, cost: float) -> None:
    for f in range(len(plans.goal_indices) if cost < np.inf else 0):
        pick = plans.picks[BEST, f]
        plans.goal_indices[f] = segments.segments[pick.segment].first + pick.offset


@kernel
def _search(segments: Segments, i: int, k: int, plans: Plans) -> tuple[float, int]:
    """Leaves the best plan found in `plans`. Returns a lower bound, and the work done."""
    plans.totals[BEST].cost = np.inf
    for f in range(plans.boxes.shape[1]):
        last = segments.segments[segments.start[f + 1] - 1]
        plans.boxes[0, f].low, plans.boxes[0, f].high = 0, last.rank + last.count - 1
    open_boxes, work, root_bound = 1, 0, -1.0
    while open_boxes > 0:
        if work > _WORK_PER_INEQUALITY or open_boxes == _DEPTH:
            return max(root_bound, 0.0), work
        open_boxes -= 1
        size = _size(segments, plans.boxes[open_boxes])
        bound, passes = _bound(segments, i, k, plans.boxes[open_boxes], plans)
        work += passes * size
        root_bound = bound if root_bound < 0 else root_bound
        if bound < _cutoff(plans):
            for f in range(plans.boxes.shape[1]):
                plans.boxes[open_boxes + 1, f] = plans.boxes[open_boxes, f]
            if passes > 1:
                _split(segments, i, open_boxes, plans)
                open_boxes += 2
            elif _split_off_latest(segments, open_boxes, plans):
                open_boxes += 2
    return max(_cutoff(plans), 0.0), work


@kernel
def _cutoff(plans: Plans) -> float:
    best = plans.totals[BEST].cost
    return min(best - GAP, best * (1 - GAP))


@kernel
def _bound(segments: Segments, i: int, k: int, box: Array, plans: Plans) -> tuple[float, int]:
    """The Lagrangian bound, at the price where a short plan and a covering one are equally good."""
    deficit = segments.deficits[i]
    short, covering, latest = plans.totals[SHORT], plans.totals[COVERING], plans.totals[LATEST]
    price = bound = 0.0
    for passes in range(1, _PRICES):
        # The cheapest plan comes first, then the one with the most gain.
        if not _best_plan(segments, i, k, box, 0.0 if passes == 2 else 1.0, 1.0 if passes == 2 else price, plans):
            return np.inf, passes
        covers = latest.gain >= deficit
        if covers and latest.cost < plans.totals[BEST].cost and not _is_rejected(segments, plans):
            _keep_latest(plans, BEST)
        if passes == 1 and covers:
            return latest.cost, passes
        if passes == 2 and not covers:
            return np.inf, passes
        if passes != 2:
            value = latest.cost + price * (deficit - latest.gain)
            bound = max(bound, value)
            converged = passes > 2 and value >= (short.cost + price * (deficit - short.gain)) * (1 - 1e-12)
            if bound >= _cutoff(plans):
                return bound, passes
            if converged:
                _trim(segments, i, box, price, _cutoff(plans) - value, plans)
                return bound, passes
        _keep_latest(plans, COVERING if covers else SHORT)
        if passes > 1:
            price = max((covering.cost - short.cost) / (covering.gain - short.gain), 0.0)
    return bound, _PRICES


@kernel
def _segment_at(segments: Segments, f: int, rank: int) -> int:
    low, high = segments.start[f], segments.start[f + 1] - 1
    while low < high:
        middle = (low + high + 1) // 2
        if segments.segments[middle].rank <= rank:
            low = middle
        else:
            high = middle - 1
    return low


@kernel
def _size(segments: Segments, box: Array) -> int:
    size = 0
    for f in range(len(box)):
        size += _segment_at(segments, f, box[f].high) - _segment_at(segments, f, box[f].low) + 1
    return size


@kernel
def _trim(segments: Segments, i: int, box: Array, price: float, room: float, plans: Plans) -> None:
    """Drop the outer segments that alone would raise the bound at this price by more than `room`."""
    for f in range(len(box)):
        short, covering = plans.picks[SHORT, f].segment, plans.picks[COVERING, f].segment
        first, last = _segment_at(segments, f, box[f].low), _segment_at(segments, f, box[f].high)
        least = plans.savings[f] if plans.keeps[f] < 0 else max(plans.savings[f], 0.0)
        while first < min(short, covering) and _saving(segments, i, first, price) < least - room:
            first += 1
            box[f].low = segments.segments[first].rank
        while last > max(short, covering) and _saving(segments, i, last, price) < least - room:
            box[f].high = segments.segments[last].rank - 1
            last -= 1


@kernel
def _saving(segments: Segments, i: int, s: int, price: float) -> float:
    """The most that a move in the segment saves. Keeping frees a change, whose worth is not known here."""
    segment = segments.segments[s]
    if segment.first == KEEP:
        return np.inf
    rise = price * segments.gain_slopes[s, i] - segment.cost_slope
    return price * segments.gains[s, i] - segment.cost + max(rise * (segment.count - 1), 0.0)


@kernel
def _is_rejected(segments: Segments, plans: Plans) -> bool:
    for rejected in plans.rejected:
        for f in range(len(rejected)):
            pick = plans.picks[LATEST, f]
            if segments.segments[pick.segment].first + pick.offset != rejected[f]:
                break
        else:
            return True
    return False


@kernel
def _keep_latest(plans: Plans, plan: int) -> None:
    plans.totals[plan] = plans.totals[LATEST]
    for f in range(plans.picks.shape[1]):
        plans.picks[plan, f] = plans.picks[LATEST, f]


@kernel
def _best_plan(segments: Segments, i: int, k: int, box: Array, per_cost: float, per_gain: float, plans: Plans) -> bool:
    """Minimise `per_cost * cost - per_gain * gain` within the box and `k`. Returns False if nothing is."""
    picks, total = plans.picks[LATEST], plans.totals[LATEST]
    changes_left, candidates = k, 0
    for f in range(len(box)):
        plans.savings[f] = _best_change(segments, i, f, box, per_cost, per_gain, plans)
        if plans.keeps[f] < 0:
            changes_left -= 1
        elif plans.savings[f] > 0:
            plans.scratch[candidates] = plans.savings[f]
            candidates += 1
    if changes_left < 0:
        return False
    entry = nth_largest(plans.scratch, candidates, changes_left) if changes_left < candidates else 0.0
    for f in range(len(box)):
        changes_left -= plans.keeps[f] >= 0 and plans.savings[f] > entry
    total.cost = total.gain = 0.0
    for f in range(len(box)):
        ties = plans.savings[f] == entry and entry > 0 and changes_left > 0
        if plans.keeps[f] >= 0 and ties:
            changes_left -= 1
        elif plans.keeps[f] >= 0 and plans.savings[f] <= entry:
            picks[f].segment, picks[f].offset, picks[f].cost, picks[f].gain = plans.keeps[f], 0, 0.0, 0.0
        total.cost += picks[f].cost
        total.gain += picks[f].gain
    return True


@kernel
def _best_change(
    segments: Segments, i: int, f: int, box: Array, per_cost: float, per_gain: float, plans: Plans
) -> float:
    """Pick the feature's best change, which is at an end of a segment, and return what it saves over keeping."""
    pick, saving = plans.picks[LATEST, f], -np.inf
    plans.keeps[f] = -1
    for s in range(_segment_at(segments, f, box[f].low), _segment_at(segments, f, box[f].high) + 1):
        segment = segments.segments[s]
        low, high = max(box[f].low - segment.rank, 0), min(box[f].high - segment.rank, segment.count - 1)
        if segment.first == KEEP:
            plans.keeps[f] = s
            continue
        offset = high if per_gain * segments.gain_slopes[s, i] > per_cost * segment.cost_slope else low
        cost = max(segment.cost + segment.cost_slope * offset, 0.0)
        gain = segments.gains[s, i] + segments.gain_slopes[s, i] * offset
        if per_gain * gain - per_cost * cost > saving:
            saving = per_gain * gain - per_cost * cost
            pick.segment, pick.offset, pick.cost, pick.gain = s, offset, cost, gain
    return saving


@kernel
def _split(segments: Segments, i: int, top: int, plans: Plans) -> None:
    """Part the short plan from the covering one, on the feature that adds most. The latter's side goes on top."""
    chosen, most = 0, -np.inf
    for f in range(plans.boxes.shape[1]):
        if plans.picks[COVERING, f].gain - plans.picks[SHORT, f].gain > most:
            chosen, most = f, plans.picks[COVERING, f].gain - plans.picks[SHORT, f].gain
    short, covering = plans.picks[SHORT, chosen], plans.picks[COVERING, chosen]
    if short.segment == covering.segment:
        rising = covering.offset > short.offset
        steps = np.ceil((segments.deficits[i] - plans.totals[SHORT].gain) / abs(segments.gain_slopes[short.segment, i]))
        needed = max(int(min(steps, abs(covering.offset - short.offset))), 1)
        upper = segments.segments[short.segment].rank + short.offset + (needed if rising else 1 - needed)
    else:
        rising = covering.segment > short.segment
        upper = segments.segments[(short.segment + covering.segment + 1) // 2].rank
    plans.boxes[top + rising, chosen].low = upper
    plans.boxes[top + (not rising), chosen].high = upper - 1


@kernel
def _split_off_latest(segments: Segments, top: int, plans: Plans) -> bool:
    """Part a rejected plan from some of its box, which goes on top. Returns False if it is the box's only plan."""
    for f in range(plans.boxes.shape[1]):
        inner, outer = plans.boxes[top, f], plans.boxes[top + 1, f]
        rank = segments.segments[plans.picks[LATEST, f].segment].rank + plans.picks[LATEST, f].offset
        if inner.low < rank:
            inner.low, outer.high = rank, rank - 1
            return True
        if inner.high > rank:
            inner.high, outer.low = rank, rank + 1
            return True
    return False
