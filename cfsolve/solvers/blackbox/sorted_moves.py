"""Each row's allowed moves as *move lists*, each in order of cost. A move's *rank* is its place in its list.

Feature `f` has the lists `2f` and `2f + 1`: up and down for a number. Fills and categories use only the first.
"""

import numpy as np
from numpy.typing import NDArray

from cfsolve.problem.costs import move_cost
from cfsolve.problem.layout import Points
from cfsolve.problem.moves import KEEP, Problems
from cfsolve.support.arrays import Integers


class SortedMoves:
    """The move lists, as arrays by row and list. The first move, `start`, is a grid index or a place in `codes`."""

    def __init__(self, problems: Problems) -> None:
        self.problems = problems
        moves, action_set = problems.moves, problems.action_set
        count, width = moves.own.shape
        self.start, self.length = np.zeros((2, count, 2 * width), dtype=np.int64)
        self.sign = np.tile([1, -1], width)
        self.is_numeric = np.repeat(action_set.is_numeric, 2)
        self.is_fill = np.repeat(moves.is_fill, 2, axis=1)
        self._ratios = np.ones((2, width))
        for f, grid in action_set.grids.items():
            self._ratios[:, f] = grid.ratio
            self._add_number(f)
        self._narrow = [f for f, grid in action_set.grids.items() if grid.precision is not np.float64]
        self.codes, self.code_costs = self._add_categories()

    def _add_number(self, f: int) -> None:
        moves, grid = self.problems.moves, self.problems.action_set.grids[f]
        first, last, missing = moves.first[:, f], moves.last[:, f], self.is_fill[:, 2 * f]
        own = np.where(missing, 0.0, moves.own[:, f])
        up = np.where(missing, first, np.maximum(grid.floor(own) + 1, first))
        down = np.where(missing, first - 1, np.minimum(grid.ceil(own) - 1, last))
        self.start[:, 2 * f], self.length[:, 2 * f] = up, np.maximum(last - up + 1, 0)
        self.start[:, 2 * f + 1], self.length[:, 2 * f + 1] = down, np.maximum(down - first + 1, 0)

    def _add_categories(self) -> tuple[Integers, NDArray[np.float64]]:
        moves = self.problems.moves
        codes, costs, size = [np.zeros(1, dtype=np.int64)], [np.zeros(1)], 1
        for f in self.problems.layout.levels:
            for own, row in zip(*np.unique(moves.own[:, f], return_index=True), strict=True):
                prices = moves.category_costs(row, f)
                order = np.argsort(prices, kind="stable")
                order = order[(prices[order] < np.inf) & (order != own)]
                rows = moves.own[:, f] == own
                self.start[rows, 2 * f], self.length[rows, 2 * f] = size, len(order)
                codes.append(order)
                costs.append(prices[order])
                size += len(order)
        return np.concatenate(codes), np.concatenate(costs)

    def indices(self, rows: Integers | int, move_lists: Integers, ranks: Integers) -> Integers:
        """Return the grid indices or codes of these moves."""
        places = self.start[rows, move_lists] + self.sign[move_lists] * ranks
        return np.where(self.is_numeric[move_lists], places, self.codes.take(places, mode="clip"))

    def points(self, rows: Integers, plans: Integers, move_lists: Integers, ranks: Integers) -> Points:
        """Return a point for each of `rows`, where point `plans[i]` takes the move `ranks[i]` of `move_lists[i]`."""
        features, indices = move_lists >> 1, self.indices(rows[plans], move_lists, ranks)
        values = indices * self._ratios[0][features] / self._ratios[1][features]
        for f in self._narrow:
            values[features == f] = self.problems.action_set.grids[f].values(indices[features == f])
        columns = self.problems.moves.own.T.take(rows, axis=1)  # frames are built a column at a time
        columns[features, plans] = values
        return columns.T

    def costs(self, row: int, move_list: int, count: int) -> NDArray[np.float64]:
        """Return the cost of each of the first `count` moves of a list."""
        action_set, f, start = self.problems.action_set, move_list >> 1, self.start[row, move_list]
        if not self.is_numeric[move_list]:
            return self.code_costs[start : start + count]
        if self.is_fill[row, move_list]:
            return np.full(count, action_set.costs.fill_costs[f])
        values = action_set.grids[f].values(start + self.sign[move_list] * np.arange(count))
        costs = action_set.costs
        distances = costs.position(f, values) - self.problems.moves.own_position[row, f]
        return np.asarray(move_cost(distances, costs.down[f], costs.up[f], costs.is_squared))

    def rank_costs(self, rows: Integers, ranks: Integers) -> NDArray[np.float64]:
        """Return the cost of one move in every list of these rows, which is infinite past a list's end."""
        exists = ranks < self.length[rows]
        indices = np.where(exists, self.indices(rows[:, None], np.arange(len(self.sign)), ranks), KEEP)
        both = np.concatenate([rows, rows])
        points = self.problems.points(np.concatenate([indices[:, ::2], indices[:, 1::2]]), both)
        costs = np.stack(np.split(self.problems.change_costs(points, both), 2), axis=-1)
        return np.where(exists, costs.reshape(exists.shape), np.inf)

    def count_below(self, rows: Integers, cutoffs: NDArray[np.float64], most: int) -> Integers:
        """Count the moves of each list that cost less than the row's cutoff. Counts past `most` may be cut short."""
        counts = np.zeros((len(rows), len(self.sign)), dtype=np.int64)
        for bit in reversed(range(int(min(most + 1, self.length[rows].max(initial=0))).bit_length())):
            counts += (self.rank_costs(rows, counts + (1 << bit) - 1) < cutoffs[:, None]) << bit
        return counts
