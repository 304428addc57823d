"""A branch and bound for one linear inequality at a time.

The problem is a multiple-choice knapsack (Sinha and Zoltners, 1979) in its covering form, with a cardinality
constraint, and its bound is Lagrangian (Fisher, 1981). A goal's other inequalities are ignored, so its cost is bounded
below by the dearest of these optima, and that optimum is the goal's own if the model accepts it. A box is a range of
*ranks* for each feature's moves.
"""

from typing import NamedTuple

import numpy as np

from cfsolve.problem.moves import KEEP, Moves
from cfsolve.solvers.exact.candidates import CandidatePlans
from cfsolve.solvers.exact.goals import Goals
from cfsolve.solvers.exact.linear.segments import OwnTerms, PiecewiseLinear, Segments, cost_along, list_segments
from cfsolve.support.jit import Array, Record, entry_point, kernel, nth_largest, record

GAP = 2e-7  # a fifth of the tolerance of `optimal`
_DEPTH = 512
_WORK_PER_INEQUALITY = 3_000_000  # segments looked at; past this, CP-SAT does better
_MOST_PASSES = 40  # over one box

RANKS = record(low=np.int64, high=np.int64)
# One feature's move: `offset` steps into a segment.
PICK = record(segment=np.int64, offset=np.int64, cost=np.float64, gain=np.float64)
TOTAL = record(cost=np.float64, gain=np.float64)
# While a listing is on, the search keeps no best plan, and so goes through every plan that costs less than the ceiling.
LISTING = record(is_on=np.bool_, ceiling=np.float64, most_work=np.int64, count=np.int64)
# The plans in hand: one short of the required gain, one that covers it, the latest, and the best that covers it.
SHORT, COVERING, LATEST, BEST = range(4)


class Plans(NamedTuple):
    """The stack of boxes, the plans in hand, and scratch space."""

    boxes: Array
    picks: Array  # by plan and feature
    totals: Array
    keeps: Array  # by feature, the segment that keeps its value, or -1 if the box has none
    savings: Array
    scratch: Array
    goal_indices: Array
    listing: Array  # one record
    listed: Array  # Plans are listed here as indices, if it has any room.


def allocate(features: int) -> Plans:
    return Plans(
        np.empty((_DEPTH, features), RANKS),
        np.empty((4, features), PICK),
        np.empty(4, TOTAL),
        np.empty(features, np.int64),
        np.empty(features),
        np.empty(features),
        np.empty(features, np.int64),
        np.zeros(1, LISTING),
        np.empty((0, features), np.int64),
    )


@entry_point
def search_rows(
    model: PiecewiseLinear,
    own: OwnTerms,
    goals: Goals,
    moves: Moves,
    k: int,
    row: int,
    work: int,
    segments: Segments,
    plans: Plans,
    candidates: CandidatePlans,
) -> int:
    """Search from `row` on, for about `work` steps. Returns the next row."""
    while row < len(moves.own) and work > 0:
        candidates.lower_bound[row] = np.inf
        for goal in range(len(goals.start) - 1):
            list_segments(model, own, goals, goal, moves, row, np.inf, segments)
            cost, lower_bound, spent = _search_goal(segments, goals.start[goal + 1] - goals.start[goal], k, plans)
            work -= spent
            candidates.lower_bound[row] = min(candidates.lower_bound[row], lower_bound)
            if cost < candidates.cost[row]:
                candidates.cost[row] = cost
                for f in range(len(plans.goal_indices)):
                    candidates.indices[row, f] = plans.goal_indices[f]
        row += 1
    return row


@kernel
def _search_goal(segments: Segments, inequalities: int, k: int, plans: Plans) -> tuple[float, float, int]:
    """Leave the dearest optimum of the goal's inequalities in `plans`. Returns its cost, a bound and the work done.

    If there is room for a list, one more search lists the plans of that inequality, and the bound leaves those out.
    """
    cost, lower_bound, work, dearest, listing = -np.inf, 0.0, 0, 0, plans.listing[0]
    for f in range(len(plans.goal_indices)):
        plans.goal_indices[f] = KEEP
    for turn in range(inequalities + (len(plans.listed) > 0)):
        if lower_bound < np.inf:
            listing.is_on = turn == inequalities
            bound, spent = _search(segments, dearest if listing.is_on else turn, k, plans)
            lower_bound, work = max(lower_bound, bound), work + spent
            if plans.totals[BEST].cost > cost and not listing.is_on:
                cost, dearest = plans.totals[BEST].cost, turn
                if cost < np.inf:
                    _write_plan(segments, plans.picks[BEST], plans.goal_indices)
    return max(cost, 0.0), lower_bound, work


@kernel
def _write_plan(segments: Segments, picks: Array, indices: Array) -> None:
    for f in range(len(indices)):
        indices[f] = segments.segments[picks[f].segment].first + picks[f].offset


@kernel
def _search(segments: Segments, i: int, k: int, plans: Plans) -> tuple[float, int]:
    """Leave the best plan found in `plans`, or list all under the ceiling. Returns a lower bound, and the work done."""
    listing = plans.listing[0]
    plans.totals[BEST].cost = listing.ceiling if listing.is_on else np.inf
    most_work = listing.most_work if listing.is_on else _WORK_PER_INEQUALITY
    for f in range(plans.boxes.shape[1]):
        last = segments.segments[segments.start[f + 1] - 1]
        plans.boxes[0, f].low, plans.boxes[0, f].high = 0, last.rank + last.count - 1
    open_boxes, work, root_bound = 1, 0, 0.0
    while open_boxes > 0:
        if work > most_work or open_boxes == _DEPTH or (listing.is_on and listing.count == len(plans.listed)):
            return max(root_bound, 0.0), work
        open_boxes -= 1
        size = _size(segments, plans.boxes[open_boxes])
        bound, passes = _bound(segments, i, k, plans.boxes[open_boxes], plans)
        if work == 0:
            root_bound = bound
        work += passes * size
        if bound < _cutoff(plans):
            for f in range(plans.boxes.shape[1]):
                plans.boxes[open_boxes + 1, f] = plans.boxes[open_boxes, f]
            if passes > 1:
                _split(segments, i, open_boxes, plans)
                open_boxes += 2
            elif _split_off_latest(segments, open_boxes, plans):
                open_boxes += 2
            elif listing.is_on:
                _write_plan(segments, plans.picks[LATEST], plans.listed[listing.count])
                listing.count += 1
    return max(_cutoff(plans), 0.0), work


@kernel
def _cutoff(plans: Plans) -> float:
    """Return the cost that a plan must beat to be worth finding."""
    best = plans.totals[BEST].cost
    return min(best - GAP, best * (1 - GAP))


@kernel
def _bound(segments: Segments, i: int, k: int, box: Array, plans: Plans) -> tuple[float, int]:
    """Return a lower bound on the cost of covering the required gain within the box, and the passes over it."""
    if not _best_plan(segments, i, k, box, 1.0, 0.0, plans):
        return np.inf, 1
    cheapest = plans.totals[LATEST].cost
    if _covers(segments, i, plans) or cheapest >= _cutoff(plans):
        return cheapest, 1
    _keep_latest(plans, SHORT)
    _best_plan(segments, i, k, box, 0.0, 1.0, plans)  # the plan with the most gain
    if not _covers(segments, i, plans):
        return np.inf, 2
    _keep_latest(plans, COVERING)
    return _lagrangian_bound(segments, i, k, box, cheapest, plans)


@kernel
def _lagrangian_bound(segments: Segments, i: int, k: int, box: Array, bound: float, plans: Plans) -> tuple[float, int]:
    """Raise `bound` at the multiplier where the short plan and the covering one tie, until no plan beats them there.

    This is Kelley's cutting-plane method (1960) on the dual, which has one variable.
    """
    required_gain = segments.required_gains[i]
    short, covering, latest = plans.totals[SHORT], plans.totals[COVERING], plans.totals[LATEST]
    for passes in range(3, _MOST_PASSES):
        multiplier = max((covering.cost - short.cost) / (covering.gain - short.gain), 0.0)
        tie = short.cost + multiplier * (required_gain - short.gain)
        _best_plan(segments, i, k, box, 1.0, multiplier, plans)
        value = latest.cost + multiplier * (required_gain - latest.gain)
        bound = max(bound, value)
        covers = _covers(segments, i, plans)
        if bound >= _cutoff(plans):
            return bound, passes
        if value >= tie - 1e-12 * abs(tie):
            _fix_by_reduced_cost(segments, i, box, multiplier, _cutoff(plans) - value, plans)
            return bound, passes
        _keep_latest(plans, COVERING if covers else SHORT)
    return bound, _MOST_PASSES


@kernel
def _covers(segments: Segments, i: int, plans: Plans) -> bool:
    """Return whether the latest plan covers the required gain, and keep it if it is the best to do so."""
    latest = plans.totals[LATEST]
    covers = latest.gain >= segments.required_gains[i]
    if covers and latest.cost < plans.totals[BEST].cost and not plans.listing[0].is_on:
        _keep_latest(plans, BEST)
    return covers


@kernel
def _segment_at(segments: Segments, f: int, rank: int) -> int:
    """Return the segment that holds a feature's move of this rank."""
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
    """Count the segments in a box."""
    size = 0
    for f in range(len(box)):
        size += _segment_at(segments, f, box[f].high) - _segment_at(segments, f, box[f].low) + 1
    return size


@kernel
def _fix_by_reduced_cost(segments: Segments, i: int, box: Array, multiplier: float, room: float, plans: Plans) -> None:
    """Drop the outer segments that alone would raise the bound at this multiplier by more than `room`."""
    for f in range(len(box)):
        short, covering = plans.picks[SHORT, f].segment, plans.picks[COVERING, f].segment
        first, last = _segment_at(segments, f, box[f].low), _segment_at(segments, f, box[f].high)
        least = plans.savings[f] if plans.keeps[f] < 0 else max(plans.savings[f], 0.0)
        while first < min(short, covering) and _saving(segments, i, first, multiplier) < least - room:
            first += 1
            box[f].low = segments.segments[first].rank
        while last > max(short, covering) and _saving(segments, i, last, multiplier) < least - room:
            box[f].high = segments.segments[last].rank - 1
            last -= 1


@kernel
def _saving(segments: Segments, i: int, s: int, multiplier: float) -> float:
    """Return the most that a move in the segment saves. Keeping frees a change, whose worth is not known here."""
    segment = segments.segments[s]
    if segment.first == KEEP:
        return np.inf
    rise = multiplier * segments.gain_slopes[s, i]
    offset = _best_offset(segment, 1.0, rise, 0, segment.count - 1)
    return multiplier * segments.gains[s, i] + rise * offset - cost_along(segment, offset)


@kernel
def _best_offset(segment: Record, per_cost: float, rise: float, low: int, high: int) -> int:
    """Maximise `rise * offset - per_cost * cost` from `low` to `high`: at an end, or nearest to a parabola's top."""
    if per_cost * segment.curvature == 0:
        return high if rise > per_cost * segment.cost_slope else low
    top = segment.vertex + rise / (2 * per_cost * segment.curvature)
    return int(min(max(np.rint(top), low), high))


@kernel
def _keep_latest(plans: Plans, plan: int) -> None:
    plans.totals[plan] = plans.totals[LATEST]
    for f in range(plans.picks.shape[1]):
        plans.picks[plan, f] = plans.picks[LATEST, f]


@kernel
def _best_plan(segments: Segments, i: int, k: int, box: Array, per_cost: float, per_gain: float, plans: Plans) -> bool:
    """Minimise `per_cost * cost - per_gain * gain` within the box and `k`. Returns False if they allow no plan."""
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
    """Pick the feature's best change, and return what it saves over keeping."""
    pick, saving = plans.picks[LATEST, f], -np.inf
    plans.keeps[f] = -1
    for s in range(_segment_at(segments, f, box[f].low), _segment_at(segments, f, box[f].high) + 1):
        segment = segments.segments[s]
        low, high = max(box[f].low - segment.rank, 0), min(box[f].high - segment.rank, segment.count - 1)
        if segment.first == KEEP:
            plans.keeps[f] = s
            continue
        offset = _best_offset(segment, per_cost, per_gain * segments.gain_slopes[s, i], low, high)
        cost = cost_along(segment, offset)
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
        steps = np.ceil(
            (segments.required_gains[i] - plans.totals[SHORT].gain) / abs(segments.gain_slopes[short.segment, i])
        )
        needed = max(int(min(steps, abs(covering.offset - short.offset))), 1)
        upper = segments.segments[short.segment].rank + short.offset + (needed if rising else 1 - needed)
    else:
        rising = covering.segment > short.segment
        upper = segments.segments[(short.segment + covering.segment + 1) // 2].rank
    plans.boxes[top + rising, chosen].low = upper
    plans.boxes[top + (not rising), chosen].high = upper - 1


@kernel
def _split_off_latest(segments: Segments, top: int, plans: Plans) -> bool:
    """Part the latest plan, whose side goes on top, from some of its box. Returns False if it is the only one."""
    for f in range(plans.boxes.shape[1]):
        outer, inner = plans.boxes[top, f], plans.boxes[top + 1, f]
        rank = segments.segments[plans.picks[LATEST, f].segment].rank + plans.picks[LATEST, f].offset
        if inner.low < rank:
            inner.low, outer.high = rank, rank - 1
            return True
        if inner.high > rank:
            inner.high, outer.low = rank, rank + 1
            return True
    return False
