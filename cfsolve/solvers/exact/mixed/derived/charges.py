"""Charges what the models gain from a derived column to the options of its sources.

A line takes the shifts as they are. A gain that comes in steps is exact for a source that moves alone. Where several
can move, each is granted the least function of its shift that is above the steps and whose ratio to the shift never
rises. Such a function is subadditive, so the grants of a point's moves add up to its gain at least.
"""

import numpy as np

from cfsolve.forms.ir.cells import Cells, cell_of
from cfsolve.solvers.exact.mixed.derived.images import blur, evaluate_point, point_value, sources_of, stored_as
from cfsolve.solvers.exact.mixed.derived.intervals import ROUNDING
from cfsolve.solvers.exact.mixed.derived.placing import far_end, varies
from cfsolve.solvers.exact.mixed.derived.state import MOST_VALUES, Derivation, Formulas
from cfsolve.solvers.exact.mixed.evaluation import add_scaled
from cfsolve.solvers.exact.mixed.leaves import Forest
from cfsolve.solvers.exact.mixed.options import row_of
from cfsolve.solvers.exact.mixed.state import MixedProblem, MixedSearch
from cfsolve.support.jit import Array, Record, kernel, subroutine


@subroutine
def add_column_term(problem: MixedProblem, row: int, column: Record, value: float, sums: Array) -> None:
    """Add what a column adds to each unit at this value."""
    if np.isnan(value) or value == column.stored:
        add_scaled(sums, 1.0, problem.own.values[row, column.axis])
    else:
        cell = cell_of(problem.lines.terms.cells, column.axis, value)
        add_scaled(sums, 1.0, problem.lines.terms.intercept[cell])
        add_scaled(sums, value, problem.lines.terms.slope[cell])


@kernel
def move_anchor_terms(problem: MixedProblem, row: int, program: Formulas, search: MixedSearch) -> None:
    """Put the columns' terms at the anchor in place of those that the row has."""
    for column in program.columns:
        if column.has_terms:
            terms = search.anchor_terms[column.axis]
            add_scaled(search.anchor.sums, -1.0, terms)
            add_scaled(terms, -1.0, terms)
            add_column_term(problem, row, column, column.value, terms)
            add_scaled(search.anchor.sums, 1.0, terms)


@subroutine
def add_trial_terms(problem: MixedProblem, row: int, program: Formulas, search: MixedSearch) -> bool:
    """Move the columns' terms from the anchor to the plan being tried, and say whether its values are allowed."""
    evaluate_point(program, search.runs, search.sides, True)
    for column in program.columns:
        value, is_allowed = point_value(program, column)
        if not is_allowed:
            return False
        if column.has_terms:
            add_scaled(search.trial.sums, -1.0, search.anchor_terms[column.axis])
            add_column_term(problem, row, column, value, search.trial.sums)
    return True


@subroutine
def charge_terms(problem: MixedProblem, derivation: Derivation, count: int, search: MixedSearch) -> bool:
    """Charge each column's terms as the anchor's line and steps above it. Says whether any steps are shared."""
    terms, steps, is_shared = problem.lines.terms, derivation.scratch.steps, False
    for d in range(len(derivation.program.columns)):
        column = derivation.program.columns[d]
        if not column.has_terms or np.isnan(column.value):
            continue
        is_stairs = _has_few_values(column)
        size, home = _list_values(column, steps) if is_stairs else _list_cells(terms.cells, column, steps)
        own = cell_of(terms.cells, column.axis, column.value)
        for unit in range(len(search.units)):
            _allow_for_errors(problem, column, unit, count, search)
            slope = 0.0 if is_stairs or not varies(column) else terms.slope[own, unit]
            if slope != 0:
                _charge_line(derivation, d, slope, row_of(unit, count), search)
            at_anchor = terms.intercept[own, unit] + terms.slope[own, unit] * column.value
            for sign in (1.0, -1.0):
                for step in steps[: size if size > 1 else 0]:
                    cell = cell_of(terms.cells, column.axis, step.low)
                    tilt = terms.slope[cell, unit] - slope
                    gap = terms.intercept[cell, unit] - at_anchor + slope * column.value
                    step.gain = max(sign * (gap + tilt * step.low), sign * (gap + tilt * step.high))
                if size > 1:
                    is_shared |= _charge_steps(derivation, d, size, home, sign, row_of(unit, count), search)
    return is_shared


@kernel
def _has_few_values(column: Record) -> bool:
    """Say whether a column is rounded, far more coarsely than it is cast, to a few values within its range."""
    is_clear = blur(column, max(abs(column.low), abs(column.high))) < 0.6 * column.unit
    return is_clear and column.high - column.low < MOST_VALUES * column.unit


@kernel
def _allow_for_errors(problem: MixedProblem, column: Record, unit: int, count: int, search: MixedSearch) -> None:
    terms, size, worst = problem.lines.terms, max(abs(column.low), abs(column.high)), 0.0
    first, last = cell_of(terms.cells, column.axis, column.low), cell_of(terms.cells, column.axis, column.high)
    for cell in range(first, last + 1):
        worst = max(worst, terms.error[cell, unit] + terms.error_slope[cell, unit] * size)
    search.shifts.added_upper[unit * count] += worst
    search.shifts.added_lower[unit * count] -= worst
    own = cell_of(terms.cells, column.axis, column.value)
    search.units[unit].anchor_error += terms.error[own, unit] + terms.error_slope[own, unit] * abs(column.value)


@kernel
def _charge_line(derivation: Derivation, d: int, slope: float, row: slice, search: MixedSearch) -> None:
    """Charge a line's gain. Each option allows for rounding, and for the jump from a stored value."""
    column = derivation.program.columns[d]
    added_upper, added_lower = search.shifts.added_upper[row], search.shifts.added_lower[row]
    noise = column.noise + blur(column, max(abs(column.low), abs(column.high)))
    rise, fall = column.centre - column.value + noise, column.centre - column.value - noise
    for f in derivation.program.source_lists[sources_of(column)]:
        for o in range(search.sides[f].option_start, search.sides[f].option_stop):
            shift = derivation.scratch.shifts[d, o]
            if shift.is_alone and (column.is_coarse or shift.image_low == shift.image_high):
                # Where the image is out of range no plan is allowed, so any number will do.
                upper = _within(column, shift.image_high) - column.value
                lower = _within(column, shift.image_low) - column.value
            elif column.is_coarse:
                upper, lower = column.high - column.value, column.low - column.value
            else:
                upper = shift.upper + (rise if shift.is_alone else max(rise, 0.0))
                lower = shift.lower + (fall if shift.is_alone else min(fall, 0.0))
            added_upper[o] += max(slope * upper, slope * lower)
            added_lower[o] += min(slope * upper, slope * lower)


@kernel
def _within(column: Record, value: float) -> float:
    return column.value if np.isnan(value) else min(max(value, column.low), column.high)


@subroutine
def charge_trees(
    derivation: Derivation, forest: Forest, unit: int, sign: float, count: int, search: MixedSearch
) -> bool:
    """Charge the latest tally's gains on the columns' cells. Says whether any steps are shared."""
    steps, is_shared = derivation.scratch.steps, False
    for d in range(len(derivation.program.columns)):
        column = derivation.program.columns[d]
        side = forest.state.visit.sides[column.axis]
        if side.low < side.high:
            size, home = _list_cells(forest.model.cells, column, steps)
            first, axis = cell_of(forest.model.cells, column.axis, column.low), forest.reach.axes[column.axis]
            for j in range(size):
                steps[j].gain = forest.state.bound.tallies[axis.home + forest.walk.offset[first + j]].gain
            is_shared |= _charge_steps(derivation, d, size, home, sign, row_of(unit, count), search)
    return is_shared


@subroutine
def _list_cells(cells: Cells, column: Record, steps: Array) -> tuple[int, int]:
    """Make a step of each cell in a column's range. Returns their number, and the position of the anchor's."""
    first, last = cell_of(cells, column.axis, column.low), cell_of(cells, column.axis, column.high)
    for cell in range(first, last + 1):
        steps[cell - first].low = column.low if cell == first else np.nextafter(cells.upper[cell - 1], np.inf)
        steps[cell - first].high = min(cells.upper[cell], column.high)
    home = cell_of(cells, column.axis, column.value) - first
    _measure(column, steps, last - first + 1, home)
    return last - first + 1, home


@kernel
def _list_values(column: Record, steps: Array) -> tuple[int, int]:
    """Make a step of each rounded value in a column's range, and of the row's and the anchor's wherever those lie."""
    size, home, value = 0, 0, column.low
    while value <= column.high:
        steps[size].low = steps[size].high = value
        home, size = size if value == column.value else home, size + 1
        following = _next_value(column, np.nextafter(value, np.inf), 1.0)
        for odd in (column.stored, column.value):
            following = odd if value < odd < following else following
        value = following
    _measure(column, steps, size, home)
    return size, home


@subroutine
def _next_value(column: Record, edge: float, direction: float) -> float:
    """Return a value from `edge` on in one direction, before which the column has none."""
    if column.unit > 0 and abs(edge) * ROUNDING < column.unit:
        nearest = np.rint(edge / column.unit)
        for multiple in (nearest - direction, nearest, nearest + direction):
            value = stored_as(column, multiple * column.unit)
            if (value - edge) * direction >= 0:
                return edge if multiple == nearest - direction else value
    return edge


@kernel
def _measure(column: Record, steps: Array, size: int, home: int) -> None:
    """Find how far the sources must shift a column for it to get to each step."""
    for j in range(size):
        direction = 1.0 if j > home else -1.0
        edge = _next_value(column, steps[j].low if j > home else steps[j].high, direction)
        distance = (edge - column.centre) * direction - column.noise - blur(column, abs(edge))
        steps[j].distance = 0.0 if column.is_coarse or j == home else max(distance, 0.0)


@subroutine
def _charge_steps(
    derivation: Derivation, d: int, size: int, home: int, sign: float, row: slice, search: MixedSearch
) -> bool:
    """Charge the listed steps to the sources of one column, and say whether several of them share a gain."""
    program, scratch, options = derivation.program, derivation.scratch, search.knapsack.options
    column, steps, shifts = program.columns[d], scratch.steps[:size], scratch.shifts[d]
    most, is_shared = max(_sum_up(steps, home, 1), _sum_up(steps, home, -1)), False
    for f in program.source_lists[sources_of(column)]:
        for o in range(search.sides[f].option_start, search.sides[f].option_stop):
            is_shared |= most > 0 and not shifts[o].is_alone
    if is_shared:
        added = (scratch.shared_upper if sign > 0 else scratch.shared_lower)[row]
        added[0] += sign * most
    else:
        added = (search.shifts.added_upper if sign > 0 else search.shifts.added_lower)[row]
    for f in program.source_lists[sources_of(column)]:
        near = search.sides[f].option_start
        while near < search.sides[f].option_stop:
            far = far_end(options, near, search.sides[f])
            first, second = shifts[near], shifts[far]
            if first.is_alone:
                at_near = at_far = _most_within(
                    steps, _within(column, first.image_low), _within(column, first.image_high)
                )
            elif column.is_coarse:
                at_near = at_far = most
            else:
                up_near, up_far = _grant(steps, home, 1, first.upper, second.upper)
                down_near, down_far = _grant(steps, home, -1, -first.lower, -second.lower)
                at_near, at_far = max(up_near, down_near), max(up_far, down_far)
            added[near] += sign * at_near
            added[far] += sign * at_far if far > near else 0.0
            near = far + 1
    return is_shared


@kernel
def _sum_up(steps: Array, home: int, direction: int) -> float:
    """Fill in `best` and `rate` on one side of the anchor's step, and return the most that is gained there."""
    end, best, rate = len(steps) if direction > 0 else -1, 0.0, 0.0
    for j in range(home + direction, end, direction):
        steps[j].best = best = max(best, steps[j].gain)
    for j in range(end - direction, home, -direction):
        steps[j].rate = rate = max(rate, steps[j].gain / steps[j].distance if steps[j].distance > 0 else 0.0)
    return best


@subroutine
def _grant(steps: Array, home: int, direction: int, first: float, second: float) -> tuple[float, float]:
    """Return grants for two shifts, such that the line between them is above the grant of any shift in between."""
    first, second = max(first, 0.0), max(second, 0.0)
    farthest = _last_reached(steps, home, direction, max(first, second))
    best = steps[farthest].best if farthest != home else 0.0
    rate = steps[farthest + direction].rate if 0 <= farthest + direction < len(steps) else 0.0
    return max(best, rate * first), max(best, rate * second)


@kernel
def _last_reached(steps: Array, home: int, direction: int, shift: float) -> int:
    """Return the farthest step in one direction whose distance is within a shift, or else the anchor's."""
    inside, outside = home, len(steps) if direction > 0 else -1
    while abs(outside - inside) > 1:
        middle = (inside + outside) // 2
        if steps[middle].distance <= shift:
            inside = middle
        else:
            outside = middle
    return inside


@kernel
def _most_within(steps: Array, low: float, high: float) -> float:
    """Return the largest gain of a step that meets a range of values."""
    first, last = 0, len(steps) - 1
    while first < last:
        middle = (first + last) // 2
        if steps[middle].high < low:
            first = middle + 1
        else:
            last = middle
    most = steps[first].gain
    while first + 1 < len(steps) and steps[first + 1].low <= high:
        first += 1
        most = max(most, steps[first].gain)
    return most
