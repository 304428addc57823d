"""A primal heuristic for boxes without open trees: try a plan of the relaxation, and shorten its moves if it works."""

import numpy as np

from cfsolve.solvers.exact.mixed.derived.charges import add_trial_terms
from cfsolve.solvers.exact.mixed.derived.state import Formulas
from cfsolve.solvers.exact.mixed.evaluation import add_scaled, add_term, copy_into, evaluate, meets_goal
from cfsolve.solvers.exact.mixed.runs import cost_at, run_at
from cfsolve.solvers.exact.mixed.state import MixedProblem, MixedSearch
from cfsolve.support.jit import kernel, subroutine


@kernel
def dive(
    problem: MixedProblem,
    row: int,
    goal: int,
    is_dear: bool,
    changes_left: int,
    search: MixedSearch,
    program: Formulas | None,
) -> float:
    """Leave a plan that meets the goal in the sides' `trial`, and return its cost, or infinity if there is none."""
    sides, options = search.sides, search.knapsack.options
    for side in sides:
        side.trial, side.term = side.rank, np.inf
        for o in range(side.option_start, side.option_stop):
            if options[o].in_dear_plan if is_dear else options[o].in_cheap_plan:
                side.trial, side.term = options[o].rank, options[o].gain / max(options[o].extra, 1e-300)
                changes_left -= side.unchanged
    if changes_left < 0 or not _works(problem, row, goal, search, program):
        return np.inf
    # The moves that gain least for their cost give way first.
    while True:
        worst = 0
        for f in range(len(sides)):
            if sides[f].term < sides[worst].term:
                worst = f
        if sides[worst].term == np.inf:
            break
        sides[worst].term = np.inf
        _shorten(problem, row, goal, worst, search, program)
    cost = 0.0
    for f in range(len(sides)):
        cost += cost_at(problem, row, f, search.runs.runs[run_at(search.runs, f, sides[f].trial)], sides[f].trial)
    return cost


@kernel
def _shorten(problem: MixedProblem, row: int, goal: int, f: int, search: MixedSearch, program: Formulas | None) -> None:
    """Undo a move, or else bisect for the shortest that still works."""
    side = search.sides[f]
    failing, working = side.rank, side.trial
    side.trial = failing
    if _works(problem, row, goal, search, program):
        return
    while problem.lines.terms.cells.axes[f].numeric and abs(working - failing) > 1:
        side.trial = (working + failing) // 2
        if _works(problem, row, goal, search, program):
            working = side.trial
        else:
            failing = side.trial
    side.trial = working


@subroutine
def _works(problem: MixedProblem, row: int, goal: int, search: MixedSearch, program: Formulas | None) -> bool:
    sums = search.trial.sums
    copy_into(sums, search.anchor.sums)
    for f in range(len(search.sides)):
        side = search.sides[f]
        if side.trial != side.rank:
            add_scaled(sums, -1.0, search.anchor_terms[f])
            add_term(problem, row, f, search.runs.runs[run_at(search.runs, f, side.trial)], side.trial, 1.0, sums)
    if program is not None:  # noqa: SIM102
        if not add_trial_terms(problem, row, program, search):
            return False
    evaluate(problem.circuit, search.trial)
    return meets_goal(problem, goal, search.trial)
