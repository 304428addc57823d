"""Runs the tree search on row after row."""

import numpy as np

from cfsolve.problem.moves import Moves
from cfsolve.solvers.exact.candidates import CandidatePlans
from cfsolve.solvers.exact.deepening import (
    ASKING,
    CRAMPED,
    FINISHED,
    OPEN_GOAL,
    PAUSED,
    START_ROW,
    STOP,
    SearchLimits,
    next_step,
    round_cutoff,
    start_row,
)
from cfsolve.solvers.exact.goals import Goals
from cfsolve.solvers.exact.presolve import Ensemble, Reach, Walk, gather, place_row
from cfsolve.solvers.exact.trees.bound import forget_demand
from cfsolve.solvers.exact.trees.boxes import has_room, open_root
from cfsolve.solvers.exact.trees.branch import visit_box
from cfsolve.solvers.exact.trees.state import TreeSearch
from cfsolve.support.jit import entry_point

_CAREFUL_WORK = 1_000_000  # From here on, a call of the model costs less than starting the row again.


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
    pause = progress.work + work
    while progress.work < pause:
        step = next_step(progress, len(goals.start) - 1, limits, candidates)
        if step == STOP:
            return FINISHED
        if step == START_ROW:
            start_row(progress, moves, model.fill_costs, limits, search.bound.terms)
            place_row(model, moves, progress.row, limits.paid, reach.axes)
            progress.careful = goals.error_bound[0] == np.inf  # Then the model judges every anchor from the start.
        elif step == OPEN_GOAL:
            cutoff = round_cutoff(progress, candidates)
            if not gather(model, goals, progress.goal - 1, moves, limits.k, cutoff, reach, walk):
                return CRAMPED
            open_root(reach, search.stack, search.visit.sides)
            forget_demand(reach, search.bound)
        elif not has_room(search.stack, progress.open_boxes):
            return CRAMPED
        else:
            progress.careful |= progress.work - progress.row_work > _CAREFUL_WORK
            if not visit_box(reach, goals, limits.k, search, candidates):
                return ASKING
        progress.work, sizes.work = progress.work + sizes.work, 0
    return PAUSED
