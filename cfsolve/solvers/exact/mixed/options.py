"""Reads a box: its anchor, and the options that stand for all its other affordable moves."""

import numpy as np

from cfsolve.forms.ir.cells import cell_of
from cfsolve.problem.moves import KEEP
from cfsolve.solvers.exact.mixed.evaluation import add_scaled, add_term, copy_into, fill
from cfsolve.solvers.exact.mixed.runs import cost_at, index_at, least_cost_at, run_at, value_at
from cfsolve.solvers.exact.mixed.state import MOST_CORNERS, SOURCE_PIECES, MixedProblem, MixedSearch, Runs, Shifts
from cfsolve.support.jit import Array, Record, kernel, subroutine


@kernel
def find_anchor(problem: MixedProblem, row: int, paid: Array, box: Array, search: MixedSearch) -> tuple[float, int]:
    """Write the box's cheapest move of each feature into the sides. Returns their cost and the number of changes."""
    cost, changes = 0.0, 0
    for f in range(len(box)):
        side, cheapest = search.sides[f], np.inf
        for position in range(run_at(search.runs, f, box[f].low), run_at(search.runs, f, box[f].high) + 1):
            run = search.runs.runs[position]
            rank = min(run.rank + run.count - 1, box[f].high) if run.direction < 0 else max(run.rank, box[f].low)
            move_cost = -1.0 if run.first == KEEP else cost_at(problem, row, f, run, rank)
            if move_cost < cheapest:
                side.run, side.rank, cheapest = position, rank, move_cost
        keeps = search.runs.runs[side.run].first == KEEP
        side.anchor_cost, side.unchanged = max(cheapest, 0.0), keeps and not paid[f]
        cost += side.anchor_cost
        changes += not keeps and not paid[f]
    return cost, changes


@kernel
def sum_anchor_terms(problem: MixedProblem, row: int, search: MixedSearch) -> None:
    copy_into(search.anchor.sums, problem.circuit.bias)
    for f in range(len(search.sides)):
        side, terms = search.sides[f], search.anchor_terms[f]
        fill(terms, 0.0)
        add_term(problem, row, f, search.runs.runs[side.run], side.rank, 1.0, terms)
        add_scaled(search.anchor.sums, 1.0, terms)


@kernel
def write_plan(search: MixedSearch, indices: Array) -> None:
    """Write the grid indices and codes of the plan being tried."""
    for f in range(len(search.sides)):
        rank = search.sides[f].trial
        indices[f] = index_at(search.runs.runs[run_at(search.runs, f, rank)], rank)


@kernel
def list_options(
    problem: MixedProblem,
    row: int,
    box: Array,
    budget: float,
    changes_left: int,
    search: MixedSearch,
    is_source: Array | None,
) -> tuple[int, float]:
    """List both ends of each affordable run. Returns the number of options, and a budget that allows for casting."""
    count, allowance, corners = 1, 0.0, _corners_for(search.sides, changes_left)
    for f in range(len(box)):
        side = search.sides[f]
        side.option_start = count
        if changes_left > 0 or not side.unchanged:
            for direction in range(-1, 2, 2):
                end = box[f].high if direction > 0 else box[f].low
                most = side.anchor_cost + budget
                if is_source is not None:  # noqa: SIM102
                    if is_source[f]:
                        count = _list_pieces(f, direction, end, most, count, search)
                        continue
                count = _list_outwards(problem, row, f, direction, end, most, corners, count, search)
        side.option_stop = count
        # A run's line may lie a little under the anchor's real cost. The budget makes up for raising it.
        shortfall = 0.0
        if side.option_start < count:
            shortfall = max(side.anchor_cost - least_cost_at(search.runs.runs[side.run], side.rank), 0.0)
        for o in range(side.option_start, count):
            option = search.knapsack.options[o]
            shortfall = max(shortfall, -option.extra)
            option.extra = max(option.extra, 0.0)
        allowance += shortfall
    return count, budget + allowance


@kernel
def _corners_for(sides: Array, changes_left: int) -> int:
    """Return how finely to trace a parabola. Its gap falls with the square of this, and adds up over the changes."""
    changes = changes_left
    for side in sides:
        changes += not side.unchanged
    return min(5 * int(np.sqrt(max(changes, 1))), MOST_CORNERS)


@kernel
def _list_outwards(
    problem: MixedProblem,
    row: int,
    f: int,
    direction: int,
    end: int,
    most: float,
    corners: int,
    count: int,
    search: MixedSearch,
) -> int:
    """List the options on one side of the anchor, as far as the rank `end` and the cost `most`."""
    side, options = search.sides[f], search.knapsack.options
    for position in range(side.run, run_at(search.runs, f, end) + direction, direction):
        run = search.runs.runs[position]
        near = side.rank + direction if position == side.run else run.rank + (direction < 0) * (run.count - 1)
        far = min(end, run.rank + run.count - 1) if direction > 0 else max(end, run.rank)
        spare = most - least_cost_at(run, near)
        if (far - near) * direction < 0 or spare < 0:
            continue
        if run.curvature > 0:
            count = _list_corners(side, position, near, far, direction, most, corners, count, search)
            continue
        if run.cost_slope * direction > 0:
            far = near + direction * int(min(spare / abs(run.cost_slope) + 1e-6, abs(far - near)))
        origin = float(side.rank) if position == side.run else _origin_at_own(problem, row, f, run, near, far, search)
        inner = 0
        if np.isnan(origin):
            _set_option(options[count], search.runs, position, near, side, 0, np.nan)
            inner, origin, count = count, float(near), count + 1
        if inner == 0 or far != near:
            _set_option(options[count], search.runs, position, far, side, inner, origin)
            count += 1
    return count


@kernel
def _list_pieces(f: int, direction: int, end: int, most: float, count: int, search: MixedSearch) -> int:
    """List one side of a source of derived columns in short pieces, each with an option at both ends."""
    side, runs, options = search.sides[f], search.runs, search.knapsack.options
    stride = abs(_last_affordable(runs, f, side.rank, end, most) - side.rank) // SOURCE_PIECES + 1
    for position in range(side.run, run_at(runs, f, end) + direction, direction):
        run = runs.runs[position]
        near = side.rank + direction if position == side.run else run.rank + (direction < 0) * (run.count - 1)
        last = min(end, run.rank + run.count - 1) if direction > 0 else max(end, run.rank)
        if (last - near) * direction < 0 or least_cost_at(run, near) > most:
            continue
        last = last if least_cost_at(run, last) <= most else _last_affordable(runs, f, near, last, most)
        length = max(stride, abs(last - near) // SOURCE_PIECES + 1)
        for start in range(near, last + direction, direction * length):
            far = start + direction * min(length - 1, abs(last - start))
            _set_option(options[count], runs, position, start, side, 0, np.nan)
            if far != start:
                _set_option(options[count + 1], runs, position, far, side, count, float(start))
                # A parabola lies above its tangent at the near end.
                options[count + 1].extra -= run.curvature * (far - start) ** 2
            count += 1 + (far != start)
    return count


@subroutine
def _last_affordable(runs: Runs, f: int, inside: int, end: int, most: float) -> int:
    """Bisect for the last rank from `inside` towards `end` that costs at most `most`, where costs rise that way."""
    outside = end + (1 if end >= inside else -1)
    while abs(outside - inside) > 1:
        middle = (inside + outside) // 2
        if least_cost_at(runs.runs[run_at(runs, f, middle)], middle) <= most:
            inside = middle
        else:
            outside = middle
    return inside


@subroutine
def _list_corners(
    side: Record,
    position: int,
    near: int,
    far: int,
    direction: int,
    most: float,
    corners: int,
    count: int,
    search: MixedSearch,
) -> int:
    """List a run whose cost is a parabola as the corners of a few of its tangents, since it lies above them all.

    Tangents that touch `2 * half` ranks apart meet `curvature * half**2` under it, so the gap closes as boxes shrink.
    """
    run, options = search.runs.runs[position], search.knapsack.options
    radius = np.sqrt(max(most - run.cost, 0.0) / run.curvature)
    affordable = radius + direction * (run.vertex - (near - run.rank))
    far = near + direction * int(min(max(affordable, 0.0) + 1e-6, abs(far - near)))
    inner, rank = 0, side.rank
    if position != side.run:
        _set_option(options[count], search.runs, position, near, side, 0, np.nan)
        inner, rank, count = count, near, count + 1
    # Ranks that span little of the budget are nearly on a line, and need few corners.
    span = min(np.sqrt(max(most - side.anchor_cost, 0.0) / run.curvature), abs(far - side.rank))
    half = min(int(np.ceil(max(span, abs(far - rank)) / corners)), abs(far - rank))
    stride = half
    while rank != far:
        corner = rank + direction * min(stride, abs(far - rank))
        _set_option(options[count], search.runs, position, corner, side, inner, float(rank))
        if half > 1:
            options[count].extra -= run.curvature * half * half
            stride = 2 * half
        inner, rank, count = count, corner, count + 1
    return count


@subroutine
def _set_option(option: Record, runs: Runs, position: int, rank: int, side: Record, inner: int, origin: float) -> None:
    option.run, option.rank = position, rank
    option.extra = least_cost_at(runs.runs[position], rank) - side.anchor_cost
    option.is_joined, option.inner, option.origin = not np.isnan(origin), inner, origin
    option.merit = 0.0


@kernel
def _origin_at_own(
    problem: MixedProblem, row: int, f: int, run: Record, near: int, far: int, search: MixedSearch
) -> float:
    """Return the fractional rank of the row's own value if it is the anchor and lies on the run's line, or else NaN.

    The run's near end then needs no option of its own, which halves the options of most boxes.
    """
    side = search.sides[f]
    home, own = search.runs.runs[side.run], problem.moves.own[row, f]
    if home.first != KEEP or run.piece < 0 or near == far or abs(near - side.rank) != 1:
        return np.nan
    is_straight = problem.circuit.features[f].is_straight and run.tree_cell == home.tree_cell
    if not is_straight or run.cell != cell_of(problem.lines.terms.cells, f, own):
        return np.nan
    origin = near + (own - value_at(run, near)) / run.step
    cost_is_linear = run.cost + run.cost_slope * (origin - run.rank) >= -1e-13
    return origin if cost_is_linear and 0 < (near - origin) * np.sign(far - near) < 1.001 else np.nan


@kernel
def row_of(unit: int, count: int) -> slice:
    """Say where a unit's row is in a flat matrix that has `count` options."""
    return slice(unit * count, (unit + 1) * count)


@kernel
def shift_by_terms(problem: MixedProblem, count: int, search: MixedSearch) -> None:
    """Start each unit's additive shifts with those of its terms, which are exact but for rounding."""
    terms, shifts = problem.lines.terms, search.shifts
    for layer in problem.circuit.layers:
        if not layer.has_terms:
            fill(shifts.added_upper[layer.start * count : layer.stop * count], 0.0)
            continue
        for f in range(len(search.sides)):
            at_anchor = search.anchor_terms[f]
            for o in range(search.sides[f].option_start, search.sides[f].option_stop):
                option = search.knapsack.options[o]
                run = search.runs.runs[option.run]
                intercept, slope, value = terms.intercept[run.cell], terms.slope[run.cell], value_at(run, option.rank)
                for unit in range(layer.start, layer.stop):
                    shifts.added_upper[unit * count + o] = intercept[unit] + slope[unit] * value - at_anchor[unit]
    copy_into(shifts.added_lower[: len(search.units) * count], shifts.added_upper)
    for unit in range(len(search.units)):
        search.units[unit].has_trees = False
        error = search.units[unit].term_error + problem.circuit.bias_errors[unit]
        shifts.added_upper[unit * count], shifts.added_lower[unit * count] = error, -error
    for f in range(len(search.sides)):
        side = search.sides[f]
        if not problem.circuit.features[f].is_straight:
            if search.runs.runs[side.run].first != KEEP:
                _widen(shifts, 0, count, terms.error[search.runs.runs[side.run].cell])
            for o in range(side.option_start, side.option_stop):
                _widen(shifts, o, count, terms.error[search.runs.runs[search.knapsack.options[o].run].cell])
    for unit in range(len(search.units)):
        search.units[unit].anchor_error = shifts.added_upper[unit * count]


@kernel
def _widen(shifts: Shifts, o: int, count: int, errors: Array) -> None:
    """Allow one option's shifts the errors of a secant."""
    for unit in range(len(errors)):
        shifts.added_upper[unit * count + o] += errors[unit]
        shifts.added_lower[unit * count + o] -= errors[unit]
