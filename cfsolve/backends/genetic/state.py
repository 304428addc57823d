"""What the search remembers of each row, in arrays that the kernels work on."""

from typing import NamedTuple

import numpy as np

from cfsolve.kernel import Array, record

NICHES = 256  # places for survivors, after the best answer's place 0
BROOD = 160  # children in a generation
NURSERY = NICHES + 1  # the place of the first child
SEEN = 1 << 15  # places for the fingerprints of plans that were tried
MOST_GENES = 256

# One change. `floor` is the highest lower rung that is known to do worse, or -1.
GENE = record(ladder=np.int64, rung=np.int64, floor=np.int64, cost=np.float64, slack=np.float64)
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
    promise=np.float64,
)
ROW = record(
    random=np.uint64,
    ladders=np.int64,
    k=np.int64,
    best=np.float64,  # the cost of the best answer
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


class Tribe(NamedTuple):
    """One row's part of the state."""

    row: Array
    ladders: Array
    plans: Array
    genes: Array
    prices: Prices
