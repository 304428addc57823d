"""The loop that the tree search and the mixed search share: iterative deepening (Korf, 1985) on the cost.

Each round searches every goal under a cutoff, and each cutoff that is exhausted is a lower bound.
"""

from typing import NamedTuple

import numpy as np

from cfsolve.problem.moves import Moves
from cfsolve.solvers.exact.candidates import CandidatePlans
from cfsolve.solvers.prices import unpaid_cost
from cfsolve.support.jit import Array, Record, kernel, nth_largest, record

# A search returns to Python when it is done, for the clock, for the model's verdict, or for larger arrays.
FINISHED, PAUSED, ASKING, CRAMPED = range(4)
START_ROW, OPEN_GOAL, VISIT_BOX, STOP = range(4)
UNASKED, ACCEPTED, REJECTED = range(3)

GAP = 1e-9  # A new candidate must be cheaper than the last by this share.
ROUNDING = 1e-12  # Two ways to add up a cost differ by a smaller share than this.
_GROWTH = 1.4
_LEAST_GROWTH = 1.03
_LONG_ROUND = 1_000_000  # From here on, each round is meant to take `_WORK_GROWTH` times as long as the last.
_WORK_GROWTH = 2.5
_LEAP = 3.0  # The cutoff grows by this after a round of no more than a few boxes for each goal.
_FEW_BOXES = 3
_LONGEST_LEAP = 20.0
_DIVE_WORK = 200_000

PROGRESS = record(
    row=np.int64,
    started=np.bool_,
    careful=np.bool_,  # The model judges the plans that nearly tie with the target.
    verdict=np.int8,
    goal=np.int64,  # This many goals have been opened under the cutoff, and the last of them is being searched.
    open_boxes=np.int64,
    work=np.int64,  # This counts steps of about 70 ns, and is the search's own clock.
    row_work=np.int64,  # The count stood here when the row was started.
    round_work=np.int64,  # It stood here when the round was opened.
    last_round=np.int64,  # The last round that was exhausted took this many steps.
    boxes=np.int64,  # This many were visited under the cutoff.
    dive_until=np.int64,  # A dive gives up at this count. It is 0 outside of one.
    covered=np.float64,  # This is the largest share of its required gain that a closed box had, or -1 if none said.
    cutoff=np.float64,
    next_cutoff=np.float64,  # The search goes back to this after a dive.
    widest=np.float64,  # This cutoff leaves nothing out.
)


class SearchLimits(NamedTuple):
    """These say how far the search of each row may go."""

    k: int
    first_cutoff: float
    last_cutoff: float  # Once this is exhausted, the row is left with that bound.
    paid: Array  # Each of these features counts as changed already, so moving it uses none of `k`.
    ceiling: float  # Only a plan that costs less is of interest. Without one, this comes back as the cost.
    most_work: int  # After this many steps, a row is left with the candidate and the bound that it has.


@kernel
def next_step(progress: Record, goals: int, limits: SearchLimits, candidates: CandidatePlans) -> int:
    """Say what the search is to do next, closing rounds and rows as they are exhausted."""
    while progress.row < len(candidates.cost):
        if not progress.started:
            candidates.cost[progress.row], candidates.lower_bound[progress.row] = limits.ceiling, 0.0
            return START_ROW
        if progress.work - progress.row_work > limits.most_work and (progress.open_boxes > 0 or progress.goal < goals):
            progress.row, progress.started = progress.row + 1, False
            continue
        if progress.dive_until > 0 and (progress.work > progress.dive_until or candidates.cost[progress.row] < np.inf):
            _open_round(progress, progress.next_cutoff, 0)
        if progress.open_boxes > 0:
            progress.boxes += 1
            return VISIT_BOX
        if progress.goal < goals:
            progress.goal, progress.open_boxes = progress.goal + 1, 1
            return OPEN_GOAL
        _close_round(progress, candidates, limits.last_cutoff)
    return STOP


@kernel
def start_row(progress: Record, moves: Moves, fill_costs: Array, limits: SearchLimits, scratch: Array) -> None:
    """Open a row's first round. `scratch` has an entry for each feature."""
    progress.started, progress.row_work, progress.last_round = True, progress.work, 0
    changes = limits.k
    for f in range(len(fill_costs)):
        scratch[f] = _dearest_change(moves, progress.row, f, fill_costs[f])
        changes += limits.paid[f]
    if changes < len(fill_costs):
        nth_largest(scratch, len(fill_costs), changes)
    progress.widest = 0.0
    for f in range(min(changes, len(fill_costs))):
        progress.widest += scratch[f] * (1 + GAP)
    _open_round(progress, limits.first_cutoff, 0)


@kernel
def _dearest_change(moves: Moves, row: int, f: int, fill_cost: float) -> float:
    own, dearest = moves.own_position[row, f], 0.0
    if moves.first[row, f] <= moves.last[row, f]:
        if np.isnan(own):
            return fill_cost
        down, up = moves.first_position[row, f] - own, moves.last_position[row, f] - own
        return max(unpaid_cost(moves.prices[f], down), unpaid_cost(moves.prices[f], up))
    for level in range(moves.categories[f]):
        cost = moves.level_costs[moves.level_start[row, f] + level]
        if cost < np.inf:
            dearest = max(dearest, cost)
    return dearest


@kernel
def round_cutoff(progress: Record, candidates: CandidatePlans) -> float:
    """Return a cost that every plan of interest to this round stays under, however it is added up."""
    return min(progress.cutoff, candidates.cost[progress.row]) * (1 + 2 * ROUNDING)


@kernel
def cost_limit(progress: Record, candidates: CandidatePlans) -> float:
    """Return the most that a plan may cost to be worth finding."""
    return min(progress.cutoff, candidates.cost[progress.row] * (1 - GAP))


@kernel
def note_covered(progress: Record, gain: float, required_gain: float) -> None:
    """Note how near the bound of a closed box came, which guides the next cutoff."""
    progress.covered = max(progress.covered, gain / required_gain)


@kernel
def _close_round(progress: Record, candidates: CandidatePlans, last_cutoff: float) -> None:
    """Every box under the cutoff is closed: finish the row, or choose the next cutoff."""
    row = progress.row
    if candidates.cost[row] <= progress.cutoff or progress.cutoff >= progress.widest:
        candidates.lower_bound[row] = candidates.cost[row]
        progress.row, progress.started = row + 1, False
        return
    progress.next_cutoff = progress.cutoff * _growth(progress, candidates.lower_bound[row])
    candidates.lower_bound[row], progress.last_round = progress.cutoff, progress.work - progress.round_work
    spent = progress.work - progress.row_work
    if progress.cutoff >= last_cutoff:
        progress.row, progress.started = row + 1, False
    elif spent > _DIVE_WORK and candidates.cost[row] == np.inf:
        # A roomier cutoff soon gives some candidate (a primal dive), which is worth having if the time runs out.
        _open_round(progress, progress.cutoff * _LEAP, progress.work + spent // 4)
    else:
        _open_round(progress, progress.next_cutoff, 0)


@kernel
def _growth(progress: Record, last_cutoff: float) -> float:
    """Return the factor for the next cutoff. A round that is cut short proves nothing, so long ones grow less."""
    if progress.boxes <= progress.goal and progress.covered >= 0:
        # No goal needed a split. The further short they fell, the longer the leap, by a power fitted on real models.
        return min(2 * progress.covered**-0.7, _LONGEST_LEAP)
    if progress.boxes <= _FEW_BOXES * progress.goal:
        return _LEAP
    work = progress.work - progress.round_work
    if work < _LONG_ROUND or work <= progress.last_round:
        return _GROWTH
    if progress.last_round == 0:
        return np.sqrt(_GROWTH)
    # The work is taken to grow as a power of the cutoff.
    factor = (progress.cutoff / last_cutoff) ** (np.log(_WORK_GROWTH) / np.log(work / progress.last_round))
    return min(max(factor, _LEAST_GROWTH), _GROWTH)


@kernel
def _open_round(progress: Record, cutoff: float, dive_until: int) -> None:
    """Begin to search every goal under a new cutoff."""
    progress.cutoff, progress.dive_until = min(cutoff, progress.widest), dive_until
    progress.open_boxes = progress.goal = progress.boxes = 0
    progress.verdict, progress.round_work, progress.covered = UNASKED, progress.work, -1.0
