"""A row's moves as *segments*: runs of grid indices, or single categories, on which cost and gain are linear.

Segments are a relaxation: no move costs less, or gains more, than its segment says.
"""

from typing import NamedTuple

import numpy as np

from cfsolve.forms.ir.terms import Terms
from cfsolve.problem.moves import KEEP, Moves, Problems
from cfsolve.schema.grid import LARGEST_INDEX
from cfsolve.solvers.exact.goals import Goals
from cfsolve.solvers.exact.grid_cells import Pieces
from cfsolve.support.jit import Array, Record, entry_point, kernel, record

# `rank` counts the feature's moves before this segment. Keeping the value is a segment too, with the index KEEP.
# `piece` is the piece of a numeric feature's grid that holds the segment, or else -1.
SEGMENT = record(first=np.int64, count=np.int64, rank=np.int64, cost=np.float64, cost_slope=np.float64, piece=np.int64)


class PiecewiseLinear(NamedTuple):
    """A form's terms, with the pieces of the grids on which they and the costs are linear."""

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
            _set_gains(terms, weights, cell, 0.0, 0.0, 0.0, _add(f, level, 1, cost, 0.0, -1, out), out)
    if own >= moves.categories[f]:
        _add_keep(f, out)


@kernel
def _add_numeric(
    model: PiecewiseLinear, weights: Array, moves: Moves, row: int, f: int, home: int, cutoff: float, out: Segments
) -> None:
    """Add the segments below the row's value, then keeping it, and then those above."""
    is_fill, own = np.isnan(moves.own_position[row, f]), moves.own_position[row, f]
    for direction in range(-1, 2, 2):
        for p in range(model.pieces.start[f], model.pieces.start[f + 1]):
            piece = model.pieces.pieces[p]
            first, last = max(piece.first, moves.first[row, f]), min(piece.last, moves.last[row, f])
            if not is_fill:
                near = _index_at(piece, own) if home == KEEP else home + (direction > 0)
                most_drift = 2 * piece.drift * max(-piece.first, piece.last)
                far = _index_at(piece, own + direction * (cutoff + most_drift))
                first = max(first, near if direction > 0 else far - 1)
                last = min(last, far if direction > 0 else near - 1)
                cost, cost_slope = _cost_line(piece, own, direction, first)
            elif direction > 0 and model.fill_costs[f] <= cutoff:
                cost, cost_slope = model.fill_costs[f], 0.0
            else:
                continue
            if first <= last:
                s = _add(f, first, last - first + 1, cost, cost_slope, p, out)
                _set_gains(model.terms, weights, piece.cell, first * piece.step, piece.step, piece.cast, s, out)
        if direction < 0:
            _add_keep(f, out)


@kernel
def _cost_line(piece: Record, own: float, direction: int, first: int) -> tuple[float, float]:
    """Return the cost at the index `first` and its slope, lowered by all that casting could take off a true cost."""
    slope = direction * piece.position_slope
    cost = direction * (piece.first_position - own) + slope * (first - piece.first)
    return cost - piece.drift * (abs(first) + abs(piece.first)), slope - (piece.drift if first >= 0 else -piece.drift)


@kernel
def _index_at(piece: Record, position: float) -> int:
    """Return the piece's first index whose position is at least this one, or the index past its end."""
    if position <= piece.first_position:
        return piece.first
    steps = np.ceil((position - piece.first_position) / piece.position_slope)
    return piece.first + int(min(steps, piece.last - piece.first + 1))


@kernel
def _add_keep(f: int, out: Segments) -> None:
    s = _add(f, KEEP, 1, 0.0, 0.0, -1, out)
    for i in range(out.gains.shape[1]):
        out.gain_slopes[s, i] = 0.0


@kernel
def _add(f: int, first: int, count: int, cost: float, cost_slope: float, piece: int, out: Segments) -> int:
    """Append a segment to the feature's, and return its number."""
    s = out.start[f + 1]
    out.start[f + 1] += 1
    segment = out.segments[s]
    segment.first, segment.count, segment.cost, segment.cost_slope = first, count, cost, cost_slope
    segment.piece = piece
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
