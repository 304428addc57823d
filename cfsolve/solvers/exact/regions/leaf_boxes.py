"""The leaves that a point can reach when a few of its features vary, each as a box over those features."""

import numpy as np

from cfsolve.problem.costs import PRICE
from cfsolve.problem.moves import Moves
from cfsolve.schema.grid import LARGEST_INDEX
from cfsolve.solvers.boxes import Box, Varied
from cfsolve.solvers.exact.goals import Goals
from cfsolve.solvers.exact.tables import FormTables


class LeafBoxes:
    """The reach of a point that may move freely within `outer`, restated as arrays by leaf.

    `ends` has each leaf's first and last grid index for each numeric axis, and `levels` its codes for each other.
    """

    def __init__(self, tables: FormTables, goals: Goals, varied: Varied, outer: Box) -> None:
        as_one_goal = goals._replace(start=goals.start[[0, -1]], width=len(goals.need))
        moves = _free_moves(varied, outer)
        reach = tables.presolve(as_one_goal, 0, moves, len(outer), np.inf)
        leaves, conditions = reach.leaves[: reach.sizes["leaves"][0]], reach.conditions[: reach.sizes["conditions"][0]]
        self.tree, self.gains = leaves["tree"], reach.gains[: len(leaves)]
        self.ends, self.levels = {}, {}
        owners = np.repeat(np.arange(len(leaves)), leaves["stop"] - leaves["start"])
        for axis, f in enumerate(varied.features):
            tested, own = owners[conditions["feature"] == f], conditions[conditions["feature"] == f]
            if axis in varied.grids:
                start, home, stop = reach.axes[["start", "home", "stop"]][f].tolist()
                # Each of the reach's cells is known by its index nearest to the point.
                below, above = reach.cells["index"][start:home], reach.cells["index"][home + 1 : stop]
                firsts = np.concatenate([[-LARGEST_INDEX], below + 1, above, [LARGEST_INDEX]])
                self.ends[axis] = np.tile([[-LARGEST_INDEX], [LARGEST_INDEX]], len(leaves))
                self.ends[axis][:, tested] = firsts[own["low"] - start], firsts[own["high"] - start + 1] - 1
            else:
                codes = np.arange(moves.categories[f])
                self.levels[axis] = np.ones((len(leaves), len(codes)), dtype=np.bool_)
                self.levels[axis][tested] = reach.words[own["low"][:, None] + codes // 64] >> (codes % 64) & 1


def _free_moves(varied: Varied, outer: Box) -> Moves:
    """Return moves that cover the box. Their costs mean nothing, since there is no cutoff."""
    own = np.array([varied.point])
    first, level_start, categories = np.zeros((3, *own.shape), dtype=np.int64)
    last, zeros, position = first - 1, np.zeros(own.shape), np.where(np.isnan(own), np.nan, 0.0)
    for axis, (f, line) in enumerate(zip(varied.features, outer, strict=True)):
        if axis in varied.grids:
            first[0, f], last[0, f] = sorted([line[0], line[-1]])
        else:
            categories[0, f] = max(line) + 1
    level_costs, prices = np.zeros(categories.max()), np.zeros(own.size, PRICE)
    return Moves(own, position, first, last, zeros, zeros, level_start, level_costs, categories[0], prices)
