"""Bounds a sum of the program's variables, from the plans that the program allows."""

from collections.abc import Sequence

import numpy as np

from cfsolve.solvers.exact.cpsat.enclosures import RealSum
from cfsolve.solvers.exact.cpsat.features import Choice
from cfsolve.solvers.exact.cpsat.program import Program
from cfsolve.solvers.exact.envelopes import ROUNDING
from cfsolve.support.arrays import Floats, Values

_PRICES = np.array([0.0, 0.25, 0.5, 0.75, 1.0])  # These are shares of the best gain for each unit of cost.


class SumBounds:
    """Each tree has one leaf, and at most `k` features take a segment, at a total cost within the cutoff."""

    def __init__(
        self,
        program: Program,
        choices: Sequence[Choice],
        segments: Values,
        trees: Sequence[Sequence[int]],
        k: int,
        cutoff: float,
    ) -> None:
        """`trees` has the literals of each tree's leaves."""
        self._program, self._k, self._cutoff = program, k, cutoff
        features = [choice.runs for choice in choices if choice.runs]
        runs = [run for each in features for run in each]
        self._feature_starts = np.cumsum([0, *map(len, features)])[:-1]
        self._taken = np.array([run.taken for run in runs], dtype=np.intp)
        self._offsets = np.array([run.taken if run.offset is None else run.offset for run in runs], dtype=np.intp)
        # A gain and a cost are both linear on a segment, so only its two ends count.
        self._steps = np.array([[0.0] * len(runs), [run.count - 1.0 for run in runs]])
        taken = segments[[run.segment for run in runs]]
        self._costs = taken["cost"] + taken["cost_slope"] * self._steps
        self._leaves = np.array([leaf for leaves in trees for leaf in leaves], dtype=np.intp)
        self._tree_starts = np.cumsum([0, *map(len, trees)])[:-1]
        self._upper = np.zeros(0)

    def largest(self, terms: RealSum) -> float:
        if len(self._upper) < len(self._program.upper):
            self._upper = np.append(self._upper, self._program.upper[len(self._upper) :])
        values = np.zeros(len(self._upper))
        values[list(terms)] = list(terms.values())
        with np.errstate(all="ignore"):
            rounding = ROUNDING * (1 + len(terms) / 64) * (np.abs(values) @ self._upper)
            total = values[self._program.true] + self._from_features(values)
            total += np.maximum.reduceat(values[self._leaves], self._tree_starts).sum()
            values[np.concatenate([[self._program.true], self._taken, self._offsets, self._leaves])] = 0.0
            return float(total + np.maximum(values, 0.0) @ self._upper + rounding)

    def _from_features(self, values: Floats) -> float:
        """At any price, the gains are at most the cutoff's worth, plus what the `k` best gain beyond their cost."""
        gains = values[self._taken] + values[self._offsets] * self._steps
        priced = self._costs > self._cutoff / 2
        prices = _PRICES * (gains[priced] / self._costs[priced]).max(initial=0.0)
        surplus = np.maximum.reduceat(
            (gains - prices[:, None, None] * self._costs).max(axis=1), self._feature_starts, 1
        )
        best = -np.sort(-np.maximum(surplus, 0.0), axis=1)[:, : self._k]
        worth = prices * self._cutoff * (1 + ROUNDING) if priced.any() else 0.0
        return float((worth + best.sum(axis=1)).min())
