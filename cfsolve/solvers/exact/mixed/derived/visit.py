"""Visits a box of a search that has derived columns."""

from cfsolve.solvers.exact.candidates import CandidatePlans
from cfsolve.solvers.exact.deepening import ROUNDING, SearchLimits
from cfsolve.solvers.exact.mixed.branch import (
    HOPELESS,
    NEAR_TIE,
    adopt_anchor,
    bound_box,
    branching_rank,
    hardest_inequality,
    part_from_near_tie,
    plan_limit,
    split,
    try_relaxation,
)
from cfsolve.solvers.exact.mixed.derived.branching import (
    NO_SPLIT,
    halve_a_source,
    part_from_missing,
    part_from_poles,
    steer,
)
from cfsolve.solvers.exact.mixed.derived.charges import charge_terms, charge_trees, move_anchor_terms
from cfsolve.solvers.exact.mixed.derived.images import evaluate_box
from cfsolve.solvers.exact.mixed.derived.placing import (
    bound_shifts,
    narrow_to_budget,
    narrow_to_images,
    place_anchor,
    write_tree_cells,
)
from cfsolve.solvers.exact.mixed.derived.state import Derivation
from cfsolve.solvers.exact.mixed.evaluation import add_scaled, evaluate, fill, meets_goal
from cfsolve.solvers.exact.mixed.forward import relax_units
from cfsolve.solvers.exact.mixed.knapsack import Allowance
from cfsolve.solvers.exact.mixed.leaves import Forest, keep_leaves, read_cells, shift_by_tally
from cfsolve.solvers.exact.mixed.options import find_anchor, list_options, shift_by_terms, sum_anchor_terms
from cfsolve.solvers.exact.mixed.state import MixedProblem, MixedSearch
from cfsolve.support.jit import kernel, subroutine

_WORK_PER_SHIFT = 3
_WIDEST = 1e100  # A line over a wider range than this gives no bound.


@subroutine
def visit_derived_box(
    problem: MixedProblem,
    limits: SearchLimits,
    search: MixedSearch,
    forest: Forest | None,
    derivation: Derivation,
    candidates: CandidatePlans,
) -> None:
    progress = search.progress[0]
    progress.open_boxes = top = progress.open_boxes - 1
    cost, changes = find_anchor(problem, progress.row, limits.paid, search.boxes[top], search)
    limit = plan_limit(problem, progress, candidates)
    if cost > limit or changes > limits.k:
        return
    budget, changes_left = limit * (1 + ROUNDING) - cost, limits.k - changes
    count, roomy = list_options(
        problem, progress.row, search.boxes[top], budget, changes_left, search, derivation.is_source
    )
    progress.work += 30 + count * (len(search.units) + len(problem.circuit.weights) // 16 + 16 * _WORK_PER_SHIFT) // 16
    allowance = Allowance(roomy, changes_left, count)
    is_open, (f, rank) = _place_columns(derivation, top, allowance, search)
    if is_open and f < 0:
        f, rank = _bound_and_branch(problem, search, forest, derivation, candidates, cost, budget, allowance)
    if f >= 0:
        for d in range(len(derivation.program.columns)):
            for end in range(2):
                derivation.scratch.ranges[top + 1, d, end] = derivation.scratch.ranges[top, d, end]
        split(search, forest, top, f, rank)


@subroutine
def _place_columns(
    derivation: Derivation, top: int, allowance: Allowance, search: MixedSearch
) -> tuple[bool, tuple[int, int]]:
    """Say whether the columns have allowed values in the box, and where it must be split before it can be bounded."""
    program = derivation.program
    place_anchor(program, search)
    f, rank = part_from_missing(program, search)
    if f < 0:
        f, rank = part_from_poles(program, search)
    if f >= 0:
        return True, (f, rank)
    evaluate_box(program, search.runs)
    if not narrow_to_images(derivation, top):
        return False, NO_SPLIT
    bound_shifts(derivation, allowance, search)
    if not narrow_to_budget(derivation, top, allowance, search):
        return False, NO_SPLIT
    for d in range(len(program.columns)):
        if program.columns[d].has_terms and program.columns[d].high - program.columns[d].low > _WIDEST:
            return True, halve_a_source(derivation, d, search)
    return True, NO_SPLIT


@kernel
def _bound_and_branch(
    problem: MixedProblem,
    search: MixedSearch,
    forest: Forest | None,
    derivation: Derivation,
    candidates: CandidatePlans,
    cost: float,
    budget: float,
    allowance: Allowance,
) -> tuple[int, int]:
    """Return where to split the box, unless it is closed. Its anchor has this `cost`, and leaves this `budget`."""
    progress, circuit, program = search.progress[0], problem.circuit, derivation.program
    row, goal, top = progress.row, progress.goal - 1, progress.open_boxes
    sum_anchor_terms(problem, row, search)
    move_anchor_terms(problem, row, program, search)
    read_cells(forest, top, search)
    write_tree_cells(program, forest, top)
    open_trees = keep_leaves(forest, top, budget, allowance.changes, search)
    evaluate(circuit, search.anchor)
    forbidden = -1
    for d in range(len(program.columns)):
        forbidden = forbidden if program.columns[d].is_allowed else d
    if forbidden < 0 and meets_goal(problem, goal, search.anchor):
        adopt_anchor(search, cost, candidates)
        return NO_SPLIT

    if _charge(problem, derivation, forest, top, open_trees, allowance, search):
        if not _survives_free_steps(problem, derivation, goal, top, allowance, search):
            return NO_SPLIT
        _grant_shared_steps(derivation, allowance.options, search)
    focus = _bound(problem, goal, top, allowance, search)
    if focus == HOPELESS:
        return NO_SPLIT
    if focus != NEAR_TIE:
        if forest is None:
            try_relaxation(problem, allowance.changes, search, program, candidates)
        f, rank = branching_rank(search)
    elif forbidden >= 0:
        f, rank = halve_a_source(derivation, forbidden, search)
    else:
        f, rank = part_from_near_tie(problem, search, forest, open_trees, cost, candidates)
        for d in range(len(program.columns)):
            if f == program.columns[d].axis:
                f, rank = halve_a_source(derivation, d, search)
    return NO_SPLIT if f < 0 else (f, steer(problem, program, forest, f, rank, search))


@subroutine
def _charge(
    problem: MixedProblem,
    derivation: Derivation,
    forest: Forest | None,
    top: int,
    open_trees: int,
    allowance: Allowance,
    search: MixedSearch,
) -> bool:
    """Fill in the options' shifts of every unit, and say whether any steps are shared and so still left out."""
    count, scratch = allowance.options, derivation.scratch
    fill(scratch.shared_upper[: len(search.units) * count], 0.0)
    fill(scratch.shared_lower[: len(search.units) * count], 0.0)
    shift_by_terms(problem, count, search)
    is_shared = charge_terms(problem, derivation, count, search)
    if forest is not None:
        for t in range(len(forest.target.tallies)):
            tally = forest.target.tallies[t]
            shift_by_tally(forest, top, open_trees, t, allowance, search)
            is_shared |= charge_trees(derivation, forest, tally.unit, tally.sign, count, search)
    return is_shared


@subroutine
def _bound(problem: MixedProblem, goal: int, top: int, allowance: Allowance, search: MixedSearch) -> int:
    """Relax and narrow the box. Returns the inequality that the anchor fails most, `NEAR_TIE` or `HOPELESS`."""
    relax_units(problem.circuit, allowance, search)
    focus = hardest_inequality(problem.circuit, goal, allowance.options, search)
    if focus >= 0 and not bound_box(problem.circuit, goal, focus, allowance, search.boxes[top], search):
        return HOPELESS
    return focus


@kernel
def _survives_free_steps(
    problem: MixedProblem, derivation: Derivation, goal: int, top: int, allowance: Allowance, search: MixedSearch
) -> bool:
    """Bound the box with each column's best shared step granted for nothing, but only once.

    The grants count a step again for each source that can reach it, however small the box. This bound does not.
    """
    count, scratch, shifts = allowance.options, derivation.scratch, search.shifts
    for unit in range(len(search.units)):
        place = unit * count
        scratch.saved[unit, 0], scratch.saved[unit, 1] = shifts.added_upper[place], shifts.added_lower[place]
        shifts.added_upper[place] += scratch.shared_upper[place]
        shifts.added_lower[place] += scratch.shared_lower[place]
    return _bound(problem, goal, top, allowance, search) != HOPELESS


@kernel
def _grant_shared_steps(derivation: Derivation, count: int, search: MixedSearch) -> None:
    scratch, shifts, size = derivation.scratch, search.shifts, len(search.units) * count
    add_scaled(shifts.added_upper[:size], 1.0, scratch.shared_upper)
    add_scaled(shifts.added_lower[:size], 1.0, scratch.shared_lower)
    for unit in range(len(search.units)):
        shifts.added_upper[unit * count], shifts.added_lower[unit * count] = (
            scratch.saved[unit, 0],
            scratch.saved[unit, 1],
        )
