"""The search's settings, and what it remembers of each row. The kernels' cache is renewed when this file changes."""

from typing import NamedTuple

import numpy as np

from cfsolve.kernel import Array, record

NICHES = 256  # places for survivors, after the best answer's place 0
BROOD = 160  # children in a generation
NURSERY = NICHES + 1  # the place of the first child
SEEN = 1 << 15  # places for the fingerprints of plans that were tried
MOST_GENES = 256
MARKS = 64  # on a ladder's curve
POOL = 512  # places for genes that did well
SHELVES = 2048  # entries of the table that finds a similar gene's place in the pool

# Ranking parents: a plan's cost, as a share of the best answer's, plus these for each unit
SHORTFALL_WEIGHT = 5
WEIGHT_SPREAD = 4  # a generation weighs shortfall up to this many times more, or less
USE_WEIGHT = 0.01
SIZE_WEIGHT = 0.02
PARENTS = 80

# Where a child comes from, as chances taken in turn
SCAN = 0.22
FOUND = 0.03
FOUND_WITHOUT_ANSWER = 0.3
FROM_BEST = 0.08
TIGHTEN_FAILING = 0.25
TIGHTEN_VALID = 0.6
REFILL = 0.52

# Probes and scans
PROBE_RATIO = 0.45  # of one distance to the last
LEVEL_INTEREST = 0.2  # in a gap's gain, beside the rise across it
BASE_INTEREST = 0.02

# The chances of the steps that vary a plan
OVERSPEND = 0.2
DROP = 0.25
CROSS = 0.25
SHRINK = 0.4
REST_AFTER_CROSS = 0.4
REST = 0.1
ADD = 0.8
REPLACE = 0.4
PARTIAL = 0.55
BY_PERCENTILE = 0.5
BY_LOGARITHM = 0.2

# Their sizes
MOST_OVERSPENT = 0.4  # as a share of the best answer's cost
DEAREST = 1.3  # times the budget
LEAST_SLACK = 0.01  # as a share of the cost
LADDER_DRAWS = 5
PROMISE_KEPT = 0.95  # after each try

# The pool
POOL_DRAWS = 56
SHELVES_PER_DOUBLING = 5  # of the rung
POOL_LEARNING = 0.3
POOL_PRICE = 0.5  # the gain that the best answer's cost is worth
DROP_MORE = 0.3
HOPE = 0.3  # how much further off than its parent a child may be expected to be

# Niches
NICHES_PER_DOUBLING = 0.5  # of a gene's cost
LEAST_SHARE = 0.05  # of a plan's cost; smaller genes share a niche
NICHE_SHORTFALL_WEIGHT = 6
NICHE_USE_WEIGHT = 0.007

# One change, whose `gain` is the share of the way to the target that it is thought to cover. `floor` is the highest
# lower rung known to do worse, or -1, and `slack` the cost above it. A `fresh` gene has not been scored yet, and
# `shelf` is its place in the pool if it was just taken from there.
GENE = record(
    ladder=np.int64,
    rung=np.int64,
    floor=np.int64,
    cost=np.float64,
    slack=np.float64,
    gain=np.float64,
    fresh=np.bool_,
    shelf=np.int32,
)
# A ladder's *curve* is what its rungs gain on their own, at the marks where that was measured.
MARK = record(rung=np.int64, cost=np.float64, gain=np.float64)
PLAN = record(
    size=np.int64,
    cost=np.float64,
    shortfall=np.float64,  # 0 if it meets the target, 1 if it is as far off as the row itself
    uses=np.float64,
    print=np.uint64,
    parent=np.int64,
    parent_print=np.uint64,
    parent_shortfall=np.float64,
    tightened=np.int64,  # the one gene that was lowered from the parent, or -1
    tried=np.int64,  # the ladder that was added to the parent, or -1
)
LADDER = record(
    feature=np.int64,
    number=np.int64,  # among all ladders; a row lists only those that have rungs
    length=np.int64,
    start=np.int64,
    sign=np.int64,
    ordered=np.bool_,  # higher rungs go further the same way
    listed=np.bool_,  # its costs are in a table
    flat=np.float64,  # the cost of every rung of a fill, or 0
    origin=np.float64,  # the row's own position
    knot=np.int64,
    knots=np.int64,
    least=np.float64,
    most=np.float64,
    promise=np.float64,  # what adding it has lately gained
    marks=np.int64,  # on its curve
    need=np.float64,  # how much another mark might show
)
ROW = record(
    random=np.uint64,
    ladders=np.int64,
    k=np.int64,
    best=np.float64,  # the cost of the best answer
    pooled=np.int64,
    probes=np.int64,
    probed=np.int64,
    wanted=np.int64,  # children to breed
    born=np.int64,
    winner=np.int64,  # the child that is the new best answer, or -1
)


class Prices(NamedTuple):
    """Costs as the kernels read them: categories from a table, and numbers from positions at some grid indices."""

    listed: Array
    indices: Array
    positions: Array
    percentiles: Array
