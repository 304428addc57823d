"""The search's settings, and what it remembers of each row."""

from typing import NamedTuple

import numpy as np

from cfsolve.solvers.blackbox.genetic.tuning import Tuning
from cfsolve.support.jit import Array, record

MOST_GENES = 256
MOST_CHILDREN = 504  # in a generation
MARKS = 96  # on a move list's curve
SEEN = 1 << 15  # places for the fingerprints of plans that were scored

# The places of a row's plans
BEST = 0
NICHES = 512  # for survivors, from place 1
FIRST_CHILD = NICHES + 1  # the first child

BROKEN_RULE_GAIN = 15 / 16  # A plan that breaks a rule keeps this share of its gain.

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
    tuning=record(**dict.fromkeys(Tuning._fields, np.float64)),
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


class Breeding(NamedTuple):
    """Filled anew for each row in each generation."""

    parents: Array
    merits: Array
    steps: Array
