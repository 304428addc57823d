"""Runs the mixed search on row after row."""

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
from cfsolve.solvers.exact.mixed.branch import visit_box
from cfsolve.solvers.exact.mixed.derived.placing import find_kept_ranks, open_columns
from cfsolve.solvers.exact.mixed.derived.state import Derivation
from cfsolve.solvers.exact.mixed.derived.visit import visit_derived_box
from cfsolve.solvers.exact.mixed.leaves import Forest
from cfsolve.solvers.exact.mixed.runs import bound_term_errors, list_runs
from cfsolve.solvers.exact.mixed.state import MixedProblem, MixedSearch
from cfsolve.solvers.exact.presolve import gather, place_row
from cfsolve.solvers.exact.trees.boxes import has_room, open_root
from cfsolve.support.jit import entry_point, kernel


@entry_point
def advance_mixed(
    problem: MixedProblem,
    limits: SearchLimits,
    search: MixedSearch,
    forest: Forest | None,
    derivation: Derivation | None,
    candidates: CandidatePlans,
    work: int,
) -> int:
    """Go on from where the last call stopped, for about `work` steps.

    Without a forest no tree code is compiled, and without a derivation none for derived columns.
    """
    progress, ties = search.progress[0], search.tie_counts[0]
    pause = progress.work + work
    while progress.work < pause:
        # No bound may be claimed while a plan under it has yet to be judged.
        if ties.count >= ties.enough or (ties.count > 0 and progress.open_boxes == 0):
            return ASKING
        step = next_step(progress, len(problem.circuit.goal_start) - 1, limits, candidates)
        if step == STOP:
            return FINISHED
        if step == START_ROW:
            start_row(progress, problem.moves, problem.lines.fill_costs, limits, search.knapsack.terms)
            ties.enough = 1
            if forest is not None:
                place_row(forest.model, problem.moves, progress.row, limits.paid, forest.reach.axes)
        elif step == OPEN_GOAL:
            if not _open_goal(problem, limits.k, round_cutoff(progress, candidates), search, forest, derivation):
                return CRAMPED
        elif progress.open_boxes == len(search.boxes) or not _trees_have_room(forest, progress.open_boxes):
            return CRAMPED
        elif derivation is None:
            visit_box(problem, limits, search, forest, candidates)
        else:
            visit_derived_box(problem, limits, search, forest, derivation, candidates)
        if forest is not None:
            progress.work, forest.reach.sizes[0].work = progress.work + forest.reach.sizes[0].work, 0
    return PAUSED


@kernel
def _trees_have_room(forest: Forest | None, open_boxes: int) -> bool:
    if forest is None:
        return True
    return has_room(forest.state.stack, open_boxes)


@kernel
def _open_goal(
    problem: MixedProblem,
    k: int,
    cutoff: float,
    search: MixedSearch,
    forest: Forest | None,
    derivation: Derivation | None,
) -> bool:
    """Put every move within the cutoff on the stack as one box. Returns False if the trees need larger arrays."""
    row, runs = search.progress[0].row, search.runs
    if derivation is not None:
        list_runs(problem, row, cutoff, None, runs)
        open_columns(derivation, row, runs, forest)
    elif forest is None:
        list_runs(problem, row, cutoff, None, runs)
    if forest is not None:
        if not gather(forest.model, forest.target.goals, 0, problem.moves, k, cutoff, forest.reach, forest.walk):
            return False
        open_root(forest.reach, forest.state.stack, forest.state.visit.sides)
        list_runs(problem, row, cutoff, forest.reach, runs)
        if derivation is not None:
            find_kept_ranks(derivation.program, runs)
    bound_term_errors(problem, row, runs, search.coefficients, search.units)
    for f in range(len(search.sides)):
        last = runs.runs[runs.start[f + 1] - 1]
        search.boxes[0, f].low, search.boxes[0, f].high = 0, last.rank + last.count - 1
    search.anchor_is_listed[0] = False
    return True
