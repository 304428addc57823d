"""Everything that a tree search keeps between calls."""

from typing import NamedTuple

import numpy as np

from cfsolve.forms.ir.cells import Cells
from cfsolve.solvers.exact.deepening import PROGRESS
from cfsolve.support.jit import Array, record

# An open box, with the leaves that its parent had not ruled out.
FRAME = record(start=np.int64, stop=np.int64)

# One feature of the box being visited. The *anchor* is the box's cell nearest to the row.
SIDE = record(
    ordered=np.bool_,
    unchanged=np.bool_,  # the anchor keeps the row's value, so a move would be a new change
    touched=np.bool_,  # by the tree whose gains are being shared out
    counted=np.bool_,  # in the bound
    slot=np.int32,  # where it is stored in a box: its two end cells, or its words of bits
    words=np.int32,
    start=np.int32,  # its first cell
    low=np.int32,
    high=np.int32,
    anchor=np.int32,
    stair_up=np.int32,  # the first step of the current tree's staircase in each direction
    stair_down=np.int32,
    option_start=np.int32,
    option_stop=np.int32,
    best=np.int32,  # the option that gives `term`
    anchor_cost=np.float64,
    term=np.float64,
)
# A leaf in the box, with its shifts, and the gain over the anchor's leaf that the cells' gains must cover.
LIVE = record(leaf=np.int32, start=np.int32, stop=np.int32, allows_loss=np.bool_, gain=np.float64)
# What a leaf needs of one feature: the nearest cell that will do, and what that costs beyond the anchor.
SHIFT = record(
    feature=np.int32, cell=np.int32, low=np.int32, high=np.int32, extra=np.float64, level=np.float64, weight=np.float64
)
OPEN_TREE = record(start=np.int32, stop=np.int32, anchor=np.int32)  # a tree with several live leaves
OPTION = record(cell=np.int32, extra=np.float64, gain=np.float64)
# A cell's *demand*, from 0 to 1, is a fading average of how often the knapsack's optimum has moved to it or beyond.
TALLY = record(change=np.float64, gain=np.float64, peak=np.float64, demand=np.float64, next_stair=np.int32)
DEMAND_KEPT = 0.7  # from one box to the next
SCORE = record(anchor=np.float64, best=np.float64)  # by inequality


class Stack(NamedTuple):
    """The open boxes of the depth-first search."""

    frames: Array
    boxes: Array
    constants: Array  # by box and inequality: the sum of the trees that have one leaf left
    leaves: Array  # the frames' lists of leaves


class Visit(NamedTuple):
    """Scratch space for one box."""

    sides: Array
    live: Array
    shifts: Array
    trees: Array
    scores: Array


class Bound(NamedTuple):
    """Scratch space for the separable bound."""

    tallies: Array
    single: Array  # by cell and inequality, as differences: the exact gain of moving there alone
    options: Array
    touched: Array
    terms: Array


class TreeSearch(NamedTuple):
    """The whole state of a search, from which it can resume."""

    progress: Array  # one record
    stack: Stack
    visit: Visit
    bound: Bound
    candidate: Array  # the anchor that the model is asked about


def allocate(model: Cells, inequalities: int, room: int) -> TreeSearch:
    """Return the arrays for a search over at most `room` leaves."""
    features, axes = len(model.axes), model.axes
    depth, cells = room // 64, len(model.upper) + features
    slots = np.where(axes["numeric"], 2, (axes["stop"] - axes["start"]) // 64 + 2).sum()
    stack = Stack(
        np.empty(depth, dtype=FRAME),
        np.empty((depth, slots), dtype=np.int64),
        np.empty((depth, inequalities)),
        np.empty(16 * room, dtype=np.int32),
    )
    visit = Visit(
        np.zeros(features, dtype=SIDE),
        np.empty(room, dtype=LIVE),
        np.empty(8 * room + features, dtype=SHIFT),
        np.empty(room, dtype=OPEN_TREE),
        np.empty(inequalities, dtype=SCORE),
    )
    bound = Bound(
        np.zeros(cells, dtype=TALLY),
        np.zeros((cells, inequalities)),
        np.empty(cells, dtype=OPTION),
        np.empty(features, dtype=np.int32),
        np.empty(features),
    )
    return TreeSearch(np.zeros(1, dtype=PROGRESS), stack, visit, bound, np.empty(features, dtype=np.int64))
