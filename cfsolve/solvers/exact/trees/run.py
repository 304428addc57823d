"""Searches row after row by iterative deepening (Korf, 1985): each cost cutoff that is exhausted is a lower bound."""

from typing import NamedTuple

import numpy as np

from cfsolve.problem.moves import Moves
from cfsolve.solvers.exact.candidates import CandidatePlans
from cfsolve.solvers.exact.goals import Goals
from cfsolve.solvers.exact.presolve import Ensemble, Reach, Walk, gather, place_row
from cfsolve.solvers.exact.trees.boxes import open_root
from cfsolve.solvers.exact.trees.branch import GAP, ROUNDING, visit_box
from cfsolve.solvers.exact.trees.state import UNASKED, TreeSearch
from cfsolve.support.jit import Array, Record, entry_point, kernel, nth_largest

FINISHED, PAUSED, ASKING, CRAMPED = range(4)
_GROWTH = 1.4
_LEAP = 3.0  # after a cutoff that took no more than a few boxes a goal
_FEW_BOXES = 3
_DIVE_WORK = 200_000
_CAREFUL_WORK = 1_000_000  # from here on, a call of the model costs less than starting the row again


class SearchLimits(NamedTuple):
    """How far the search of each row may go."""

    k: int
    first_cutoff: float
    last_cutoff: float  # once it is exhausted, the row is left with that bound
    paid: Array  # by feature: it counts as changed already, so moving it uses none of `k`


@entry_point
def advance(
    model: Ensemble,
    goals: Goals,
    moves: Moves,
    limits: SearchLimits,
    reach: Reach,
    walk: Walk,
    search: TreeSearch,
    candidates: CandidatePlans,
    work: int,
) -> int:
    """Go on from where the last call stopped, for about `work` visits of nodes and leaves."""
    progress, sizes = search.progress[0], reach.sizes[0]
    pause = sizes.work + work
    while progress.row < len(moves.own):
        row = progress.row
        if not progress.started:
            _start_row(model, moves, limits, reach, search)
            progress.careful = goals.error_bound[0] == np.inf  # then the model judges every anchor from the start
        if progress.dive_until > 0 and (sizes.work > progress.dive_until or candidates.cost[row] < np.inf):
            _open_round(progress, progress.next_cutoff, 0)
        if progress.open_boxes > 0:
            if not _has_room(search):
                return CRAMPED
            progress.careful |= sizes.work - progress.row_work > _CAREFUL_WORK
            if not visit_box(reach, goals, limits.k, search, candidates):
                return ASKING
        elif progress.goal < len(goals.start) - 1:
            cutoff = min(progress.cutoff, candidates.cost[row]) * (1 + 2 * ROUNDING)
            if not gather(model, goals, progress.goal, moves, limits.k, cutoff, reach, walk):
                return CRAMPED
            open_root(reach, search.stack, search.visit.sides)
            progress.first_inequality = goals.start[progress.goal]
            progress.inequalities = goals.start[progress.goal + 1] - progress.first_inequality
            progress.open_boxes, progress.goal = 1, progress.goal + 1
        else:
            _close_round(progress, candidates, limits.last_cutoff, sizes.work)
        if sizes.work >= pause:
            return PAUSED
    return FINISHED


@kernel
def _start_row(model: Ensemble, moves: Moves, limits: SearchLimits, reach: Reach, search: TreeSearch) -> None:
    """Place the next row among the model's cells, and open its first round."""
    progress = search.progress[0]
    place_row(model, moves, progress.row, reach.axes)
    progress.started = True
    progress.row_work = reach.sizes[0].work
    changes = limits.k
    for f in range(len(reach.axes)):
        reach.axes[f].paid = limits.paid[f]
        changes += limits.paid[f]
    progress.widest = _dearest_plan(reach.axes, changes, search.bound.terms) * (1 + GAP)
    _open_round(progress, limits.first_cutoff, 0)


@kernel
def _dearest_plan(axes: Array, k: int, scratch: Array) -> float:
    """Return the most that `k` changes can cost."""
    for f in range(len(axes)):
        scratch[f] = axes[f].widest
    if k < len(axes):
        nth_largest(scratch, len(axes), k)
    total = 0.0
    for f in range(min(k, len(axes))):
        total += scratch[f]
    return total


@kernel
def _has_room(search: TreeSearch) -> bool:
    """Return whether the stack can hold the children of its top box."""
    open_boxes = search.progress[0].open_boxes
    frame = search.stack.frames[open_boxes - 1]
    return open_boxes < len(search.stack.frames) and 2 * frame.stop - frame.start <= len(search.stack.leaves)


@kernel
def _close_round(progress: Record, candidates: CandidatePlans, last_cutoff: float, work: int) -> None:
    """Every box under the cutoff is closed: finish the row, or choose the next cutoff."""
    row = progress.row
    if candidates.cost[row] <= progress.cutoff or progress.cutoff >= progress.widest:
        candidates.lower_bound[row] = candidates.cost[row]
        progress.row, progress.started = row + 1, False
        return
    candidates.lower_bound[row] = progress.cutoff
    progress.next_cutoff = progress.cutoff * (_GROWTH if progress.boxes > _FEW_BOXES * progress.goal else _LEAP)
    spent = work - progress.row_work
    if progress.cutoff >= last_cutoff:
        progress.row, progress.started = row + 1, False
    elif spent > _DIVE_WORK and candidates.cost[row] == np.inf:
        # A roomier cutoff soon gives some candidate (a primal dive), which is worth having if the time runs out.
        _open_round(progress, progress.cutoff * _LEAP, work + spent // 4)
    else:
        _open_round(progress, progress.next_cutoff, 0)


@kernel
def _open_round(progress: Record, cutoff: float, dive_until: int) -> None:
    """Begin to search every goal under a new cutoff."""
    progress.cutoff, progress.dive_until = min(cutoff, progress.widest), dive_until
    progress.open_boxes = progress.goal = progress.boxes = 0
    progress.verdict = UNASKED
