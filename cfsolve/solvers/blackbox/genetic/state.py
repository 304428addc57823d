"""The search's settings, and what it remembers of each row."""

from typing import NamedTuple

import numpy as np

from cfsolve.support.jit import Array, record

MOST_GENES = 256
MOST_CHILDREN = 504  # in a generation
MARKS = 96  # on a move list's curve
SEEN = 1 << 15  # places for the fingerprints of plans that were scored

# The places of a row's plans
BEST = 0
NICHES = 512  # for survivors, from place 1
FIRST_CHILD = NICHES + 1  # the first child

# The numbers below were tuned together; `experiments/genetic_quality.py` says on what.

# A parent's merit is its gain, less these for each unit. Costs are shares of the incumbent's.
COST_WEIGHT = 0.11
EXCESS_WEIGHT = 0.97  # of cost above the incumbent's
USE_WEIGHT = 0.0021
SIZE_WEIGHT = 0.0028
REPEAT_USES = 0.41  # a child that scores just as a survivor does counts as so many of its uses
PARENTS = 28
BROKEN_RULE_GAIN = 15 / 16  # of a plan that meets the target but breaks a rule

# Scans take all of the first generation, and then a share that falls to the last.
SCAN_SPAN = 2.9  # generations in which it falls by a factor of e
LAST_SCAN_SHARE = 0.1
TIGHTENINGS = 64  # children of a new incumbent in a generation

# A gap's need is its width times its interest: the difference in gain across it, and these.
LEVEL_INTEREST = 0.22  # in the gain at its ends, if they differ
BASE_INTEREST = 0.004
UNKNOWN_RISE = 0.29  # what is assumed past the last mark
QUANTILE_WIDTH = 3.4  # the width of all the data, beside 1 for the incumbent's cost

# Chances, until there is an incumbent
START_EMPTY = 0.31  # to start from an empty plan
ADD_MANY = 0.26  # to add several genes to a parent

# Chances in exploring
EXPLORE = 0.31  # for a child, once the incumbent has stood for long
PATIENCE = 3.4  # generations after which it is half of that
THIRD = 0.39  # to add a third gene

# Chances in varying a plan
ADD = 0.78  # to use a free place, and not to make one
SAME_MOVE_LIST = 0.57  # to put a gene that was taken out back on its move list
MOVE = 0.35  # to move another gene
MOVE_MORE = 0.13  # and then yet another
CROSS = 0.2  # to move it by taking a gene of another parent
REPLACE = 0.65  # or else by drawing a new one
GROW = 0.34  # or else up, and not down
SNAP_MOVED = 0.21

# Chances in drawing a gene
WILD = 0.065  # to take any move list, and not that of a good step
WHOLE_STEP = 0.78  # to take the good step just as it is
FULL = 0.8  # or else to spend all that is left
BY_MARKS = 0.32  # or else to draw by the curve's marks
SNAP_DRAWN = 0.3

# A good step is the best of a few.
MOST_DRAWS = 20
DRAWN_SHARE = 0.3  # of all steps, at most
PRICE = 0.29  # the gain that the incumbent's cost is worth

GENE = record(move_list=np.int64, rank=np.int64, cost=np.float64)  # one change
STEP = record(move_list=np.int64, rank=np.int64, cost=np.float64, gain=np.float64)  # a mark at which a curve rises
PLAN = record(
    size=np.int64,
    cost=np.float64,
    gain=np.float64,  # 1 if it meets the target, 0 if it is as far off as the row itself
    uses=np.float64,
    lowered=np.int64,  # the gene in which it differs from the incumbent, JOINT, or UNRELATED
)
UNRELATED, JOINT = -2, -1
# For a gene of the incumbent: the highest rank below it that failed, and the lowest that was just seen to work.
BRACKET = record(fails=np.int64, works=np.int64)
# A move list's *curve* is what its ranks gain on their own, at the marks where that was measured.
MARK = record(
    rank=np.int64,
    cost=np.float64,
    quantile=np.float64,  # among the data, from 0 to 1
    gain=np.float64,
    need=np.float64,  # how much a mark in the gap after it might show
)
MOVE_LIST = record(
    feature=np.int64,
    number=np.int64,  # among all move lists; a row lists only those that have ranks
    length=np.int64,
    start=np.int64,
    sign=np.int64,
    ordered=np.bool_,  # higher ranks go further the same way
    listed=np.bool_,  # its costs are in a table
    flat=np.float64,  # the cost of every rank of a fill, or 0
    origin=np.float64,  # the row's own position
    knot=np.int64,
    knots=np.int64,
    least=np.float64,
    most=np.float64,
    sweep=np.float64,  # the share of the data that it passes
    marks=np.int64,  # the first is the row itself, at rank -1
    top=np.int64,  # the highest rank that is cheaper than the incumbent
)
ROW = record(
    random=np.uint64,
    move_lists=np.int64,
    k=np.int64,
    best=np.float64,  # the cost of the incumbent
    stale=np.int64,  # generations since it was found
    steps=np.int64,
    wanted=np.int64,  # children to breed
    scans=np.int64,  # among those
    children=np.int64,
    winner=np.int64,  # the child that is the new incumbent, or -1
)


class CostTables(NamedTuple):
    """Costs as the kernels read them: categories from a table, and numbers from positions at some grid indices."""

    listed: Array
    indices: Array
    positions: Array
    prices: Array
    percentiles: Array  # of each feature's data, as grid indices
    quantiles: Array  # of those


class Population(NamedTuple):
    """All that is known of one row, or with one more axis of each row in a block."""

    move_lists: Array
    curves: Array
    plans: Array
    genes: Array
    brackets: Array
    seen: Array


class Offspring(NamedTuple):
    """The children of a whole block, for the model."""

    costs: Array
    moves: Array  # child, move list and rank


class Scratch(NamedTuple):
    """Filled anew for each row in each generation."""

    parents: Array
    merits: Array
    steps: Array
