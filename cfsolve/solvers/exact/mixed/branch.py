"""Visits the box on top of the stack: closes it, narrows it or splits it."""

import numpy as np

from cfsolve.solvers.exact.candidates import CandidatePlans
from cfsolve.solvers.exact.deepening import ROUNDING, SearchLimits, cost_limit
from cfsolve.solvers.exact.mixed.backward import evaluate_optimum, find_gains, move_tangents
from cfsolve.solvers.exact.mixed.circuit import Circuit
from cfsolve.solvers.exact.mixed.derived.state import Formulas
from cfsolve.solvers.exact.mixed.dive import dive
from cfsolve.solvers.exact.mixed.evaluation import bound_anchor_errors, evaluate, meets_goal
from cfsolve.solvers.exact.mixed.forward import relax_units
from cfsolve.solvers.exact.mixed.knapsack import Allowance, crossing, fix_by_reduced_cost, solve_dual, usage
from cfsolve.solvers.exact.mixed.leaves import Forest, add_anchor_leaves, part_from_a_leaf, shift_by_trees
from cfsolve.solvers.exact.mixed.options import find_anchor, list_options, shift_by_terms, sum_anchor_terms, write_plan
from cfsolve.solvers.exact.mixed.state import MixedProblem, MixedSearch
from cfsolve.solvers.exact.trees.boxes import copy_box
from cfsolve.support.jit import Array, Record, kernel

# While near-ties are put to the model, a plan must save this much to be worth it. That is within the tolerance of
# `optimal`, and spares thousands of them on fine steps.
CAREFUL_GAP = 9e-7
SQUARED_GAP = 5e-7  # A square is flat around its optimum, so countless plans lie within this of it.
_ROUNDS = 3  # The bound is taken this often, with the tangents and the emphasis moved in between.
_STEP = 0.5
_SLACK_MERIT = 4.0  # Branching removes the slack of a relaxation, so that counts this much more than exact gain.
HOPELESS, NEAR_TIE = -1, -2


@kernel
def visit_box(
    problem: MixedProblem, limits: SearchLimits, search: MixedSearch, forest: Forest | None, candidates: CandidatePlans
) -> None:
    progress, circuit = search.progress[0], problem.circuit
    progress.open_boxes = top = progress.open_boxes - 1
    row, goal, box = progress.row, progress.goal - 1, search.boxes[top]
    cost, changes = find_anchor(problem, row, limits.paid, box, search)
    limit = plan_limit(problem, progress, candidates)
    if cost > limit or changes > limits.k:
        return
    budget, changes_left = limit * (1 + ROUNDING) - cost, limits.k - changes
    sum_anchor_terms(problem, row, search)
    open_trees = add_anchor_leaves(forest, top, budget, changes_left, search)
    evaluate(circuit, search.anchor)
    if meets_goal(problem, goal, search.anchor):
        adopt_anchor(search, cost, candidates)
        return

    count, budget = list_options(problem, row, box, budget, changes_left, search, None)
    allowance = Allowance(budget, changes_left, count)
    progress.work += 30 + count * (len(search.units) + len(circuit.weights) // 16) // 16
    shift_by_terms(problem, count, search)
    shift_by_trees(forest, top, open_trees, allowance, search)
    relax_units(circuit, allowance, search)
    focus = hardest_inequality(circuit, goal, count, search)
    if focus == HOPELESS:
        return
    if focus == NEAR_TIE:
        f, rank = part_from_near_tie(problem, search, forest, open_trees, cost, candidates)
    else:
        if not bound_box(circuit, goal, focus, allowance, box, search):
            return
        if open_trees == 0:
            try_relaxation(problem, changes_left, search, None, candidates)
        f, rank = branching_rank(search)
    if f >= 0:
        split(search, forest, top, f, rank)


@kernel
def plan_limit(problem: MixedProblem, progress: Record, candidates: CandidatePlans) -> float:
    """Return the most that a plan may cost to be worth finding."""
    gap = CAREFUL_GAP if problem.margin > 0 else SQUARED_GAP * problem.moves.prices[0].is_squared
    return min(cost_limit(progress, candidates), candidates.cost[progress.row] - gap)


@kernel
def adopt_anchor(search: MixedSearch, cost: float, candidates: CandidatePlans) -> None:
    _write_anchor(search, candidates.indices[search.progress[0].row])
    candidates.cost[search.progress[0].row] = cost


@kernel
def part_from_near_tie(
    problem: MixedProblem,
    search: MixedSearch,
    forest: Forest | None,
    open_trees: int,
    cost: float,
    candidates: CandidatePlans,
) -> tuple[int, int]:
    """Adopt an anchor that nearly ties, or else list it for the model and return where to split the rest off."""
    if problem.margin == 0:
        adopt_anchor(search, cost, candidates)
        return -1, -1
    top = search.progress[0].open_boxes
    _list_near_tie(search, top)
    if open_trees:
        return part_from_a_leaf(forest, search.boxes[top], search)
    return _part_from_the_anchor(problem.circuit, search)


@kernel
def _write_anchor(search: MixedSearch, indices: Array) -> None:
    for side in search.sides:
        side.trial = side.rank
    write_plan(search, indices)


@kernel
def _list_near_tie(search: MixedSearch, top: int) -> None:
    """Set the anchor aside for the model to judge. Meanwhile, the search goes on as if it had been rejected."""
    if not search.anchor_is_listed[top]:
        search.anchor_is_listed[top] = True
        _write_anchor(search, search.ties[search.tie_counts[0].count])
        search.tie_counts[0].count += 1


@kernel
def _emphasise(circuit: Circuit, unit: int, step: float, units: Array) -> None:
    """Shift a share of the emphasis to one inequality, in units of its own range."""
    for other in range(circuit.goal_start[0], len(units)):
        units[other].emphasis *= 1 - step
    units[unit].emphasis += step / _scale(units[unit])


@kernel
def _scale(described: Record) -> float:
    return max(described.high, 1e-30)


@kernel
def hardest_inequality(circuit: Circuit, goal: int, count: int, search: MixedSearch) -> int:
    """Return the unit that the anchor surely fails and that has the farthest to go within its range."""
    focus, hardest, units = NEAR_TIE, 0.0, search.units
    for unit in range(circuit.goal_start[goal], circuit.goal_start[goal + 1]):
        deficit = -search.anchor.values[unit]
        if deficit > units[unit].high:
            return HOPELESS
        if deficit / _scale(units[unit]) > hardest:
            _emphasise(circuit, unit, 1.0, units)
            # With option 0 alone, this is what the anchor lacks even if all rounding favours it.
            if find_gains(circuit, count, 1, search) > 0:
                focus, hardest = unit, deficit / _scale(units[unit])
    return _failure_at_anchor(circuit, goal, search) if focus == NEAR_TIE else focus


@kernel
def _failure_at_anchor(circuit: Circuit, goal: int, search: MixedSearch) -> int:
    """Look for a failure by the anchor's own rounding errors, since steep curves can inflate those of a whole box."""
    errors = search.coefficients
    bound_anchor_errors(circuit, search.units, search.anchor, errors)
    for unit in range(circuit.goal_start[goal], circuit.goal_start[goal + 1]):
        if search.anchor.values[unit] + errors[unit] < 0:
            return unit
    return NEAR_TIE


@kernel
def bound_box(circuit: Circuit, goal: int, focus: int, allowance: Allowance, box: Array, search: MixedSearch) -> bool:
    """Narrow the box to where the bounds allow a plan, and say whether anything is left."""
    knapsack, units = search.knapsack, search.units
    _emphasise(circuit, focus, 1.0, units)
    for _ in range(_ROUNDS):
        required_gain = find_gains(circuit, allowance.options, allowance.options, search)
        dual = solve_dual(search.sides, knapsack, allowance, required_gain)
        if dual.bound < required_gain:
            return False
        fix_by_reduced_cost(search.sides, knapsack, allowance, dual, required_gain, box)
        for ranks in box:
            if ranks.low > ranks.high:
                return False
        for o in range(1, allowance.options):
            option = knapsack.options[o]
            option.merit += usage(option, dual) * (option.gain + _SLACK_MERIT * knapsack.slacks[o])
        evaluate_optimum(circuit, allowance.options, dual, search)
        worst = focus
        for unit in range(circuit.goal_start[goal], circuit.goal_start[goal + 1]):
            if search.trial.values[unit] / _scale(units[unit]) < search.trial.values[worst] / _scale(units[worst]):
                worst = unit
        has_moved = move_tangents(circuit, _STEP, search)
        if search.trial.values[worst] >= 0 or (worst == focus and not has_moved):
            break
        _emphasise(circuit, worst, _STEP, units)
    return True


@kernel
def try_relaxation(
    problem: MixedProblem, changes_left: int, search: MixedSearch, program: Formulas | None, candidates: CandidatePlans
) -> None:
    """Try the relaxation's cheap plan, and then its dear one."""
    progress = search.progress[0]
    for is_dear in (False, True):
        cost = dive(problem, progress.row, progress.goal - 1, is_dear, changes_left, search, program)
        if cost < candidates.cost[progress.row] * (1 - ROUNDING):
            write_plan(search, candidates.indices[progress.row])
            candidates.cost[progress.row] = cost
        if cost < np.inf:
            return


@kernel
def branching_rank(search: MixedSearch) -> tuple[int, int]:
    """Return the feature of the option with the most merit, and the nearest rank with half of its gain, if any."""
    options, chosen, best = search.knapsack.options, -1, 0
    for f in range(len(search.sides)):
        for o in range(search.sides[f].option_start, search.sides[f].option_stop):
            if best == 0 or options[o].merit > options[best].merit:
                chosen, best = f, o
    if chosen < 0:
        return -1, -1
    side, half = search.sides[chosen], options[best].gain / 2
    direction = 1 if options[best].rank > side.rank else -1
    if search.runs.runs[options[best].run].piece < 0 or half <= 0:
        return chosen, options[best].rank
    o = side.option_start
    while (options[o].rank - side.rank) * direction < 0 or options[o].gain < half:
        o += 1
    if not options[o].is_joined:
        return chosen, options[o].rank
    inner_gain = options[options[o].inner].gain if options[o].inner > 0 else 0.0
    steps = (crossing(options[o], inner_gain - half, options[o].gain - half) - side.rank) * direction
    return chosen, side.rank + direction * max(int(np.ceil(steps)), 1)


@kernel
def _part_from_the_anchor(circuit: Circuit, search: MixedSearch) -> tuple[int, int]:
    """Return a rank next to the anchor, of a feature whose terms could change the model's verdict, or -1 for both."""
    for f in range(len(search.sides)):
        side = search.sides[f]
        if circuit.features[f].has_terms and side.option_start < side.option_stop:
            return f, side.rank + (1 if search.knapsack.options[side.option_start].rank > side.rank else -1)
    return -1, -1


@kernel
def split(search: MixedSearch, forest: Forest | None, top: int, f: int, rank: int) -> None:
    """Put the part of the box from `rank` outwards on top of the rest.

    If narrowing has taken either part away already, the box is smaller than it was, and is visited again.
    """
    near, far, is_upwards = search.boxes[top], search.boxes[top + 1], rank > search.sides[f].rank
    for other in range(len(near)):
        search.anchor_is_listed[top] &= near[other].low <= search.sides[other].rank <= near[other].high
        far[other] = near[other]
    search.progress[0].open_boxes = top + 1
    upper_start = rank if is_upwards else rank + 1
    if not near[f].low < upper_start <= near[f].high:
        return
    (far if is_upwards else near)[f].low = upper_start
    (near if is_upwards else far)[f].high = upper_start - 1
    search.anchor_is_listed[top + 1], search.progress[0].open_boxes = False, top + 2
    if forest is not None:
        copy_box(forest.state.stack, top)
