"""A row's moves as *segments*: runs of grid indices, or single categories, on which the gain is linear.

The cost is a line on each, or a parabola if it is squared.
Segments are a relaxation: no move costs less, or gains more, than its segment says.
"""

from typing import NamedTuple

import numpy as np

from cfsolve.forms.ir.terms import Terms
from cfsolve.problem.moves import KEEP, Moves, Problems
from cfsolve.schema.grid import LARGEST_INDEX
from cfsolve.solvers.exact.goals import Goals
from cfsolve.solvers.exact.grid_cells import Pieces
from cfsolve.solvers.prices import affordable_distance, move_cost, weight_towards
from cfsolve.support.jit import Array, Record, entry_point, kernel, record

# `rank` counts the feature's moves before this segment. Keeping the value is a segment too, with the index KEEP.
# `piece` is the piece of a numeric feature's grid that holds the segment, or else -1.
SEGMENT = record(
    first=np.int64,
    count=np.int64,
    rank=np.int64,
    piece=np.int64,
    direction=np.int64,  # The cost rises towards the first index if this is -1, and towards the last if it is 1.
    # `cost_along` works out the cost from these four. A line has no curvature, and a parabola no slope.
    cost=np.float64,
    cost_slope=np.float64,
    curvature=np.float64,
    vertex=np.float64,
)


class PiecewiseLinear(NamedTuple):
    """A form's terms, with the pieces of the grids on which they and the positions are linear."""

    terms: Terms
    pieces: Pieces
    fill_costs: Array


class OwnTerms(NamedTuple):
    """The terms of the rows as they are."""

    values: Array  # by row, feature and score
    errors: Array
    indices: Array  # by row and feature: the value's grid index, or KEEP if it is off the grid


def own_terms(model: PiecewiseLinear, problems: Problems) -> OwnTerms:
    own, action_set = problems.moves.own, problems.action_set
    nearest = action_set.nearest_indices(own)
    on_grid = (action_set.values(nearest) == own) & (np.abs(nearest) <= LARGEST_INDEX)
    return OwnTerms(*model.terms.at(own), np.where(on_grid, nearest, KEEP).astype(np.int64))


class Segments(NamedTuple):
    """Gains are by segment and inequality, over keeping the value, with all rounding counted in their favour."""

    segments: Array  # by feature, then in the order of the values
    start: Array  # by feature; then their number
    gains: Array  # at the first index
    gain_slopes: Array
    required_gains: Array  # by inequality, what the gains and the leaves must add up to


def allocate(model: PiecewiseLinear, inequalities: int) -> Segments:
    features = len(model.fill_costs)
    most = len(model.pieces.pieces) + len(model.terms.cells.upper) + 2 * features
    gains, slopes = np.empty((2, most, inequalities))
    return Segments(np.empty(most, SEGMENT), np.zeros(features + 1, np.int64), gains, slopes, np.empty(inequalities))


@kernel
def cost_along(segment: Record, offset: float) -> float:
    """Return the least that a move costs which lies `offset` steps past a segment's first index."""
    if segment.curvature == 0:
        return float(segment.cost + segment.cost_slope * offset)
    return float(segment.cost + segment.curvature * (offset - segment.vertex) * (offset - segment.vertex))


@entry_point
def list_segments(
    model: PiecewiseLinear, own: OwnTerms, goals: Goals, goal: int, moves: Moves, row: int, cutoff: float, out: Segments
) -> None:
    """List every segment that costs at most `cutoff`, and perhaps a step more."""
    weights = goals.weights[goals.start[goal] : goals.start[goal + 1]]
    for i in range(len(weights)):
        out.required_gains[i] = goals.need[goals.start[goal] + i]
    for f in range(len(model.fill_costs)):
        out.start[f + 1] = out.start[f]
        if model.terms.cells.axes[f].numeric:
            _add_numeric(model, weights, moves, row, f, own.indices[row, f], cutoff, out)
        else:
            _add_levels(model.terms, weights, moves, row, f, cutoff, out)
        for i in range(len(weights)):
            kept = 0.0
            for score in range(weights.shape[1]):
                kept += (
                    weights[i, score] * own.values[row, f, score] + abs(weights[i, score]) * own.errors[row, f, score]
                )
            out.required_gains[i] -= kept
            for s in range(out.start[f], out.start[f + 1]):
                out.gains[s, i] = 0.0 if out.segments[s].first == KEEP else out.gains[s, i] - kept


@kernel
def _add_levels(terms: Terms, weights: Array, moves: Moves, row: int, f: int, cutoff: float, out: Segments) -> None:
    """Add a segment for each category that the row may take."""
    own = int(moves.own[row, f])
    for level in range(moves.categories[f]):
        cell, cost = terms.cells.axes[f].start + level, moves.level_costs[moves.level_start[row, f] + level]
        if level == own:
            _add_keep(f, out)
        elif cost <= cutoff and cost < np.inf and terms.cells.usable[cell]:
            _set_gains(terms, weights, cell, 0.0, 0.0, 0.0, _add(f, level, 1, cost, -1, out), out)
    if own >= moves.categories[f]:
        _add_keep(f, out)


@kernel
def _add_numeric(
    model: PiecewiseLinear, weights: Array, moves: Moves, row: int, f: int, home: int, cutoff: float, out: Segments
) -> None:
    """Add the segments below the row's value, then keeping it, and then those above."""
    is_fill, own = np.isnan(moves.own_position[row, f]), moves.own_position[row, f]
    price = moves.prices[f]
    fill_cost = model.fill_costs[f] - price.sunk
    for direction in range(-1, 2, 2):
        farthest = affordable_distance(price, direction, cutoff)
        for p in range(model.pieces.start[f], model.pieces.start[f + 1]):
            piece = model.pieces.pieces[p]
            first, last = max(piece.first, moves.first[row, f]), min(piece.last, moves.last[row, f])
            if not is_fill:
                near = _index_at(piece, own) if home == KEEP else home + (direction > 0)
                most_drift = 2 * piece.drift * max(-piece.first, piece.last)
                far = _index_at(piece, own + direction * (farthest + most_drift))
                first = max(first, near if direction > 0 else far - 1)
                last = min(last, far if direction > 0 else near - 1)
            elif direction < 0 or fill_cost > cutoff:
                continue
            if first <= last:
                s = _add(f, first, last - first + 1, fill_cost, p, out)
                if not is_fill:
                    _set_cost(piece, price, own, direction, out.segments[s])
                _set_gains(model.terms, weights, piece.cell, first * piece.step, piece.step, piece.cast, s, out)
        if direction < 0:
            _add_keep(f, out)


@kernel
def _set_cost(piece: Record, price: Record, own: float, direction: int, segment: Record) -> None:
    """Write `move_cost` in terms of the offset into a segment, along which the distance is linear."""
    distance, slope = _distance_line(piece, own, direction, segment.first)
    weight = weight_towards(price, direction)
    segment.direction = direction
    if not price.is_squared:
        segment.cost, segment.cost_slope = weight * distance - price.sunk, weight * slope
    elif slope == 0:
        segment.cost = move_cost(direction * max(distance, 0.0), price.down, price.up, True) - price.sunk
    else:
        # The line may start a little under 0, where its square would overstate the cost.
        overlap = min(distance, distance + slope * (segment.count - 1), 0.0)
        segment.cost = -price.sunk - weight * overlap * overlap
        segment.curvature, segment.vertex = weight * slope * slope, -distance / slope


@kernel
def _distance_line(piece: Record, own: float, direction: int, first: int) -> tuple[float, float]:
    """Return the distance at the index `first` and its slope, lowered by all that casting could take off."""
    slope = direction * piece.position_slope
    distance = direction * (piece.first_position - own) + slope * (first - piece.first)
    drift = piece.drift * (abs(first) + abs(piece.first))
    return distance - drift, slope - (piece.drift if first >= 0 else -piece.drift)


@kernel
def _index_at(piece: Record, position: float) -> int:
    """Return the piece's first index whose position is at least this one, or the index past its end."""
    if position <= piece.first_position:
        return piece.first
    steps = np.ceil((position - piece.first_position) / piece.position_slope)
    return piece.first + int(min(steps, piece.last - piece.first + 1))


@kernel
def _add_keep(f: int, out: Segments) -> None:
    s = _add(f, KEEP, 1, 0.0, -1, out)
    for i in range(out.gains.shape[1]):
        out.gain_slopes[s, i] = 0.0


@kernel
def _add(f: int, first: int, count: int, cost: float, piece: int, out: Segments) -> int:
    """Append a segment of one cost to the feature's, and return its number."""
    s = out.start[f + 1]
    out.start[f + 1] += 1
    segment = out.segments[s]
    segment.first, segment.count, segment.piece, segment.direction = first, count, piece, 1
    segment.cost, segment.cost_slope, segment.curvature, segment.vertex = cost, 0.0, 0.0, 0.0
    segment.rank = 0 if s == out.start[f] else out.segments[s - 1].rank + out.segments[s - 1].count
    return s


@kernel
def _set_gains(
    terms: Terms, weights: Array, cell: int, value: float, step: float, cast: float, s: int, out: Segments
) -> None:
    """Set a segment's gains from its cell's lines. Its values have one sign, and casting moves them by `cast`."""
    for i in range(len(weights)):
        constant = per_unit = 0.0
        for score in range(weights.shape[1]):
            weight, slope = weights[i, score], terms.slope[cell, score]
            growth = abs(weight) * (terms.error_slope[cell, score] + abs(slope) * cast)
            constant += weight * terms.intercept[cell, score] + abs(weight) * terms.error[cell, score]
            per_unit += weight * slope + (growth if value >= 0 else -growth)
        out.gains[s, i], out.gain_slopes[s, i] = constant + per_unit * value, per_unit * step
