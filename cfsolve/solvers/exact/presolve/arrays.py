"""The arrays of a reach."""

from typing import NamedTuple

import numpy as np

from cfsolve.forms.ir.cells import Cells
from cfsolve.forms.ir.trees import Trees
from cfsolve.problem.costs import PRICE
from cfsolve.support.jit import Array, record

# A feature is *ordered* if numeric: its regions are ranges of cells. Otherwise they are sets, kept as words of bits.
AXIS = record(
    ordered=np.bool_,
    is_fill=np.bool_,  # the row's value is missing or special, so every change costs `fill_cost`
    paid=np.bool_,  # it counts as changed already, so moving it uses none of `k`
    tested=np.bool_,  # some leaf in reach has a condition on it
    frozen=np.bool_,  # within the cutoff
    own=np.int32,  # the model's cell, or the level
    code_cell=np.int32,  # The model sees a special code in this cell, and it is -1 for any other value.
    first=np.int32,  # the filled cells that a change may go to
    last=np.int32,
    root_low=np.int32,  # the cells within the cutoff
    root_high=np.int32,
    low=np.int32,  # the region on the path being walked; for a set, `low` is where its words start
    high=np.int32,
    depth=np.int32,  # how often that path has narrowed it
    words=np.int32,
    mask_start=np.int32,
    start=np.int32,  # the row's own cells for this feature
    stop=np.int32,
    home=np.int32,  # the one among them that holds the row's value
    cost=np.float64,  # of getting into the region
    fill_cost=np.float64,
    price=PRICE,
    own_position=np.float64,
    first_position=np.float64,
    last_position=np.float64,
    first_index=np.int64,
    last_index=np.int64,
    level_start=np.int64,
)
CELL = record(cost=np.float64, index=np.int64)  # the cheapest grid index or the code, and what it costs
LEAF = record(tree=np.int32, start=np.int32, stop=np.int32)  # with its conditions
CONDITION = record(feature=np.int32, low=np.int32, high=np.int32)
REGION = record(feature=np.int32, low=np.int32, high=np.int32, cost=np.float64)
BRANCH = record(
    node=np.int32,
    feature=np.int32,
    low=np.int32,
    high=np.int32,
    changes=np.int32,
    trail=np.int32,
    cost=np.float64,
    total=np.float64,
)
SIZES = record(
    leaves=np.int64, conditions=np.int64, words=np.int64, cells=np.int64, trail=np.int64, branches=np.int64,
    work=np.int64,
)  # fmt: skip


class Ensemble(NamedTuple):
    """A form's trees and cells, with where the cells lie on the grids and on the cost scale."""

    trees: Trees
    cells: Cells
    spans: Array
    fill_costs: Array  # by feature


class Reach(NamedTuple):
    """The leaves that one row can get to, over cells of its own."""

    sizes: Array  # one record: how much of each array is in use
    axes: Array
    cells: Array
    leaves: Array  # in the order of their trees
    gains: Array  # by leaf and inequality
    conditions: Array
    words: Array


class Walk(NamedTuple):
    """Scratch space for `gather`."""

    branches: Array  # still to be walked
    trail: Array  # the regions that the current path replaced
    marks: Array  # by model cell: one of the row's cells begins here, going outwards
    offset: Array  # by model cell: the row's cell that holds it, counted from home


def allocate(model: Cells, inequalities: int, room: int) -> tuple[Reach, Walk]:
    """Return arrays for about `room` leaves. Pages that are never written cost no memory."""
    features, model_cells = len(model.axes), len(model.upper)
    reach = Reach(
        np.zeros(1, dtype=SIZES),
        np.zeros(features, dtype=AXIS),
        np.empty(model_cells + features, dtype=CELL),
        np.empty(room, dtype=LEAF),
        np.empty((room, inequalities)),
        np.empty(8 * room + features, dtype=CONDITION),
        np.empty(2 * room + model_cells, dtype=np.int64),
    )
    depth = room // 16
    marks, offset = np.zeros(model_cells, dtype=np.bool_), np.empty(model_cells, dtype=np.int32)
    return reach, Walk(np.empty(depth, dtype=BRANCH), np.empty(depth, dtype=REGION), marks, offset)
