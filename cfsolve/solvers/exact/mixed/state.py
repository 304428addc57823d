"""Everything that a mixed search keeps between calls, and its scratch space."""

from typing import NamedTuple

import numpy as np

from cfsolve.problem.moves import Moves
from cfsolve.solvers.exact.deepening import PROGRESS
from cfsolve.solvers.exact.goals import Goals
from cfsolve.solvers.exact.linear import segments
from cfsolve.solvers.exact.linear.segments import OwnTerms, PiecewiseLinear, Segments
from cfsolve.solvers.exact.mixed.circuit import Circuit
from cfsolve.support.jit import Array, record

# A run is the part of a segment in one cell of the trees. A feature's moves are ranked in the order of its runs.
RUN = record(
    first=np.int64,  # This is its first grid index, a category's code, or KEEP.
    count=np.int64,
    rank=np.int64,
    # These five give its costs, as they do a segment's.
    direction=np.int64,
    cost=np.float64,
    cost_slope=np.float64,
    curvature=np.float64,
    vertex=np.float64,
    piece=np.int64,  # This is the piece of a numeric feature's grid that it lies in, or else -1.
    cell=np.int64,  # This is its cell of the terms.
    tree_cell=np.int64,
    step=np.float64,
)
RANKS = record(low=np.int64, high=np.int64)

# A side is one feature of the box being visited. The anchor is its cheapest move.
SIDE = record(
    rank=np.int64,
    run=np.int64,
    anchor_cost=np.float64,
    unchanged=np.bool_,  # The anchor keeps the row's value, so a move would be a new change.
    option_start=np.int64,
    option_stop=np.int64,
    # The knapsack bound leaves these three.
    counted=np.bool_,
    best=np.int64,
    term=np.float64,
    trial=np.int64,  # This is its rank in the plan being tried.
)
# The options of a side go outwards from the anchor, first down and then up. Option 0 is no move: it stands for what
# every point gains from rounding.
OPTION = record(
    run=np.int64,
    rank=np.int64,
    extra=np.float64,  # It costs this much more than the anchor.
    gain=np.float64,
    # If ranks between an inner option, or the anchor, and this one lie on a line, that line starts at `origin`.
    is_joined=np.bool_,
    inner=np.int64,  # It is 0 for the anchor.
    origin=np.float64,
    # It is in the best plan at a multiplier that is too low, and at one that is high enough for the budget.
    in_dear_plan=np.bool_,
    in_cheap_plan=np.bool_,
    merit=np.float64,  # The option with the most is the one to branch on.
)
# These describe a unit in the box being visited. Its shift is its distance from the anchor's.
UNIT = record(
    term_error=np.float64,  # This bounds the rounding error of its terms anywhere within the cutoff.
    anchor_error=np.float64,  # This bounds that of its terms, trees and bias at the anchor.
    low=np.float64,  # Its argument shifts by at least this, and by at most `high`.
    high=np.float64,
    value_low=np.float64,
    value_high=np.float64,
    # Its value shifts by at most `upper_slope * shift + overshoot`,
    # and by at least `lower_slope * shift - undershoot - lower_offset`.
    upper_slope=np.float64,
    lower_slope=np.float64,
    lower_offset=np.float64,
    overshoots=np.bool_,
    undershoots=np.bool_,
    has_trees=np.bool_,
    emphasis=np.float64,  # An inequality has this weight in the sum that is bounded.
)
TIES = record(count=np.int64, enough=np.int64)  # The model is asked once there are enough.
MOST_TIES = 1024
# Each side of a source of derived columns is cut into about this many pieces. They take fewer options than corners do.
SOURCE_PIECES = 6
MOST_CORNERS = 30  # A run with a squared cost has up to this many options beyond its nearest.


class MixedProblem(NamedTuple):
    """This is a batch of rows and their target, as the kernels read them."""

    circuit: Circuit
    lines: PiecewiseLinear  # Its terms add to the circuit's units.
    own: OwnTerms
    moves: Moves
    # A plan with less slack than this is put to the model before it becomes the candidate. At 0, the model is never
    # asked, and any plan that rounding could carry over the line will do.
    margin: float
    no_goals: Goals  # Segments are listed for these, so that they come without gains.


class Runs(NamedTuple):
    """These are one row's moves within the cutoff."""

    segments: Segments
    runs: Array
    start: Array  # Each feature's runs start here; the last entry is their number.


class Values(NamedTuple):
    """These are the units at one point."""

    sums: Array  # This is the bias, the terms and the trees.
    arguments: Array
    values: Array


class Shifts(NamedTuple):
    """Each matrix has a row for each unit and a column for each option, and is stored flat.

    A point shifts a unit by no more than the sum, over its features, of `upper` interpolated between options.
    """

    added_upper: Array  # These two are what a unit's own terms and trees add to its argument.
    added_lower: Array
    upper: Array  # These two are of the whole argument, until the activation turns them into those of the value.
    lower: Array
    overshoot: Array
    undershoot: Array


class Knapsack(NamedTuple):
    """This is the scratch space of the Lagrangian bound."""

    options: Array
    terms: Array
    gains: Array  # The options' gains are gathered here, where vector instructions can fill them.
    slacks: Array  # This much of each gain is owed to the layers' relaxations.


class MixedSearch(NamedTuple):
    """This is the whole state of a search, which can therefore pause at any box."""

    progress: Array
    boxes: Array  # The stack has a range of ranks for each feature.
    anchor_is_listed: Array  # The box's anchor is among the near-ties already.
    runs: Runs
    sides: Array
    units: Array
    anchor_terms: Array  # Each feature has a row with its term of every unit.
    anchor: Values
    trial: Values
    coefficients: Array  # The bounded sum changes by this much for each unit's value.
    shifts: Shifts
    knapsack: Knapsack
    tie_counts: Array
    ties: Array  # These plans are too near the target for any judge but the model.


def allocate(lines: PiecewiseLinear, tree_cells: int, depth: int) -> MixedSearch:
    """Return a search with room for `depth` open boxes. Pages that are never written cost no memory."""
    features, units = len(lines.fill_costs), lines.terms.intercept.shape[1]
    listing = segments.allocate(lines, 0)
    runs = len(listing.segments) + tree_cells
    options = (1 + MOST_CORNERS) * (runs + features) + 1
    return MixedSearch(
        np.zeros(1, PROGRESS),
        np.empty((depth, features), RANKS),
        np.zeros(depth, np.bool_),
        Runs(listing, np.empty(runs, RUN), np.zeros(features + 1, np.int64)),
        np.zeros(features, SIDE),
        np.zeros(units, UNIT),
        np.empty((features, units)),
        Values(*np.zeros((3, units))),
        Values(*np.zeros((3, units))),
        np.empty(units),
        Shifts(*(np.empty(units * options) for _ in Shifts._fields)),
        Knapsack(np.empty(options, OPTION), np.empty(features), np.empty(options), np.empty(options)),
        np.zeros(1, TIES),
        np.empty((MOST_TIES, features), np.int64),
    )
