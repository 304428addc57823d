"""Searches row after row under a growing cost cap. Each cap that is exhausted is a proved lower bound."""

from typing import NamedTuple

import numpy as np

from cfsolve.problem.moves import Moves
from cfsolve.solvers.exact.candidates import Found
from cfsolve.solvers.exact.goals import Goals
from cfsolve.solvers.exact.presolve import Ensemble, Reach, Walk, gather, place_row
from cfsolve.solvers.exact.trees.boxes import open_root
from cfsolve.solvers.exact.trees.branch import GAP, ROUNDING, visit_box
from cfsolve.solvers.exact.trees.state import UNASKED, Search
from cfsolve.support.jit import Array, Record, entry_point, kernel, nth_largest

FINISHED, PAUSED, ASKING, CRAMPED = range(4)
_GROWTH = 1.4
_LEAP = 3.0  # after a cap that took no more than a few boxes a goal
_FEW_BOXES = 3
_SCOUT_WORK = 200_000
_CAREFUL_WORK = 1_000_000  # from here on, a call of the model costs less than starting the row again


class Task(NamedTuple):
    k: int
    first_cap: float
    last_cap: float  # once it is exhausted, the row is left with that bound
    paid: Array  # by feature: it counts as changed already, so moving it uses none of `k`
    careful: bool  # ask the model about doubtful anchors from the start


@entry_point
def advance(
    model: Ensemble,
    goals: Goals,
    moves: Moves,
    task: Task,
    reach: Reach,
    walk: Walk,
    search: Search,
    found: Found,
    work: int,
) -> int:
    """Go on from where the last call stopped, for about `work` visits of nodes and leaves."""
    progress, sizes = search.progress[0], reach.sizes[0]
    pause = sizes.work + work
    while progress.row < len(moves.own):
        row = progress.row
        if not progress.started:
            _start_row(model, moves, task, reach, search)
        if progress.scout_until > 0 and (sizes.work > progress.scout_until or found.cost[row] < np.inf):
            _open_round(progress, progress.next_cap, 0)
        if progress.open_boxes > 0:
            if not _has_room(search):
                return CRAMPED
            progress.careful |= sizes.work - progress.row_work > _CAREFUL_WORK
            if not visit_box(reach, goals, task.k, search, found):
                return ASKING
        elif progress.goal < len(goals.start) - 1:
            cap = min(progress.cap, found.cost[row]) * (1 + 2 * ROUNDING)
            if not gather(model, goals, progress.goal, moves, task.k, cap, reach, walk):
                return CRAMPED
            open_root(reach, search.stack, search.visit.sides)
            progress.first_inequality = goals.start[progress.goal]
            progress.inequalities = goals.start[progress.goal + 1] - progress.first_inequality
            progress.open_boxes, progress.goal = 1, progress.goal + 1
        else:
            _close_round(progress, found, task.last_cap, sizes.work)
        if sizes.work >= pause:
            return PAUSED
    return FINISHED


@kernel
def _start_row(model: Ensemble, moves: Moves, task: Task, reach: Reach, search: Search) -> None:
    progress = search.progress[0]
    place_row(model, moves, progress.row, reach.axes)
    progress.started, progress.careful = True, task.careful
    progress.row_work = reach.sizes[0].work
    changes = task.k
    for f in range(len(reach.axes)):
        reach.axes[f].paid = task.paid[f]
        changes += task.paid[f]
    progress.widest = _dearest_plan(reach.axes, changes, search.bound.terms) * (1 + GAP)
    _open_round(progress, task.first_cap, 0)


@kernel
def _dearest_plan(axes: Array, k: int, scratch: Array) -> float:
    for f in range(len(axes)):
        scratch[f] = axes[f].widest
    if k < len(axes):
        nth_largest(scratch, len(axes), k)
    total = 0.0
    for f in range(min(k, len(axes))):
        total += scratch[f]
    return total


@kernel
def _has_room(search: Search) -> bool:
    open_boxes = search.progress[0].open_boxes
    frame = search.stack.frames[open_boxes - 1]
    return open_boxes < len(search.stack.frames) and 2 * frame.stop - frame.start <= len(search.stack.leaves)


@kernel
def _close_round(progress: Record, found: Found, last_cap: float, work: int) -> None:
    """Every box under the cap is closed: finish the row, or choose the next cap."""
    row = progress.row
    if found.cost[row] <= progress.cap or progress.cap >= progress.widest:
        found.lower_bound[row] = found.cost[row]
        progress.row, progress.started = row + 1, False
        return
    found.lower_bound[row] = progress.cap
    progress.next_cap = progress.cap * (_GROWTH if progress.boxes > _FEW_BOXES * progress.goal else _LEAP)
    spent = work - progress.row_work
    if progress.cap >= last_cap:
        progress.row, progress.started = row + 1, False
    elif spent > _SCOUT_WORK and found.cost[row] == np.inf:
        # A roomier cap soon gives some answer, which is worth having if the time runs out.
        _open_round(progress, progress.cap * _LEAP, work + spent // 4)
    else:
        _open_round(progress, progress.next_cap, 0)


@kernel
def _open_round(progress: Record, cap: float, scout_until: int) -> None:
    progress.cap, progress.scout_until = min(cap, progress.widest), scout_until
    progress.open_boxes = progress.goal = progress.boxes = 0
    progress.verdict = UNASKED
