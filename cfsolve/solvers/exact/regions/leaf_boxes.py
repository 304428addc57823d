"""The leaves that a point can reach when a few of its features vary, each as a box over those features."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cfsolve.forms.ir.cells import locate
from cfsolve.forms.ir.form import Form
from cfsolve.problem.layout import Points
from cfsolve.solvers.exact.goals import EXACT_FRACTION, Goals
from cfsolve.support.arrays import Floats, Integers


class Paths(NamedTuple):
    """Paths down the trees, as arrays by path. An *axis* is one of the features that vary."""

    tree: Integers
    node: Integers  # `~leaf` once the path has ended
    low: Integers  # by path and numeric axis, the cells that lead here
    high: Integers
    levels: NDArray[np.bool_]  # by path, the levels that lead here, one other axis after another

    def take(self, which: NDArray[np.integer] | NDArray[np.bool_]) -> "Paths":
        return Paths._make(values[which] for values in self)


class LeafBoxes:
    """Walks all trees at once, a level at a time. `cells[axis]` holds the model's cells that an axis may be in."""

    def __init__(self, form: Form, point: Points, features: Sequence[int], cells: Sequence[range]) -> None:
        self._trees, self._blocks = form.trees, form.cells.axes
        self._located = locate(form.cells, point[None])[0].astype(np.int64)
        self._words = (self._blocks["stop"] - self._blocks["start"] + 63) >> 6
        self._axis_of = np.full(len(point), -1)
        self._axis_of[list(features)] = range(len(features))
        self.level_columns: dict[int, slice] = {}  # by axis that is not numeric
        width = 0
        for axis, f in enumerate(features):
            if not self._blocks["numeric"][f]:
                self.level_columns[axis] = slice(width, width := width + len(cells[axis]))
        count = len(form.trees.trees)
        # The spare last axis takes the writes for features that do not vary.
        low, high = (np.tile([*(each[end] for each in cells), 0], (count, 1)) for end in (0, -1))
        roots = form.trees.trees["root"].astype(np.int64)
        paths = Paths(np.arange(count), roots, low, high, np.ones((count, width), dtype=np.bool_))
        ended = [paths.take(roots < 0)]
        while (going := paths.node >= 0).any():
            paths = self._descend(paths.take(going))
            ended.append(paths.take(paths.node < 0))
        leaves = Paths(*map(np.concatenate, zip(*ended, strict=True)))
        self.leaves = leaves.take(np.argsort(leaves.tree, kind="stable"))

    def _descend(self, paths: Paths) -> Paths:
        nodes, everyone = self._trees.nodes[paths.node], np.arange(len(paths.node))
        f, test = nodes["feature"], nodes["test"]
        axis, cell, numeric = self._axis_of[f], self._located[f], self._blocks["numeric"][f]
        level = cell - self._blocks["start"][f]
        low = np.where(axis < 0, cell, paths.low[everyone, axis])
        high = np.where(axis < 0, cell, paths.high[everyone, axis])
        missing = numeric & (axis < 0) & (level == 0)
        go_left, go_right = (low <= test) | missing, (high > test) & ~missing
        left = Paths(
            paths.tree,
            np.where(missing, nodes["missing"], nodes["left"]),
            paths.low,
            paths.high.copy(),
            paths.levels.copy(),
        )
        right = Paths(paths.tree, nodes["right"], paths.low.copy(), paths.high, paths.levels)
        left.high[everyone, axis], right.low[everyone, axis] = np.minimum(high, test), np.maximum(low, test + 1)
        if not numeric.all():
            fixed = ~numeric & (axis < 0)
            go_left[fixed] = self._sent_left(f[fixed], test[fixed], level[fixed])
            go_right[fixed] = ~go_left[fixed]
            for varying, columns in self.level_columns.items():
                here = axis == varying
                sent = self._sent_left(f[here, None], test[here, None], np.arange(columns.stop - columns.start))
                for side, goes, mask in ((left, go_left, sent), (right, go_right, ~sent)):
                    side.levels[here, columns] &= mask
                    goes[here] = side.levels[here, columns].any(axis=1)
        return Paths._make(map(np.concatenate, zip(left.take(go_left), right.take(go_right), strict=True)))

    def _sent_left(self, f: Integers, test: Integers, level: Integers) -> NDArray[np.bool_]:
        words = self._trees.masks[self._trees.mask_start[f] + test * self._words[f] + (level >> 6)]
        return (words >> (level & 63)) & 1 != 0

    def gains(self, goals: Goals) -> Floats:
        """Return what each leaf adds to each inequality."""
        trees, values = self._trees.trees[self.leaves.tree], self._trees.values[~self.leaves.node]
        gains = np.zeros((len(trees), len(goals.need)))
        inexact = np.zeros(gains.shape, dtype=np.bool_)
        for score in range(trees["scores"].max(initial=0)):
            has = trees["scores"] > score
            weights, value = goals.weights.T[trees["first_score"][has] + score], values[has, score, None]
            gains[has] += weights * value
            inexact[has] |= (weights != 0) & (value * EXACT_FRACTION % 1 != 0)
        return gains + goals.bonus * inexact
