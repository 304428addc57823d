"""Tidies points without making them dearer: no change that could be undone, and fills near the median."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from cfsolve.problem.layout import Points, differs
from cfsolve.problem.moves import Problems
from cfsolve.schema.features import Numeric
from cfsolve.solvers.backend import Incumbents

_FILLS_PER_ROUND = 33
_FILL_ROUNDS = 4
FILL_TRIALS = _FILLS_PER_ROUND * _FILL_ROUNDS  # the most rows that are scored to centre one fill
_ROUNDING = 1e-8  # more than the share by which a solver's exact bound may be off

Rows = NDArray[np.intp]
Works = Callable[[Points, Rows], NDArray[np.bool_]]  # whether each point meets the target of its row


class Polisher:
    """Alters `points`, which has one for each of the problems, in place."""

    def __init__(self, problems: Problems, points: Points, works: Works) -> None:
        self._problems, self._points, self._works = problems, points, works

    def undo_changes(self, incumbents: Incumbents) -> None:
        problems = self._problems
        spent = problems.change_costs(self._points)
        # Undoing a change cannot take the cost below its lower bound.
        saving = np.where(incumbents.found, incumbents.cost, 0.0) * (1 + _ROUNDING) - incumbents.lower_bound
        (rows,) = (differs(self._points, problems.moves.own) & (spent <= saving[:, None])).any(axis=1).nonzero()
        while len(rows):
            spent = problems.change_costs(self._points[rows], rows)
            trial, feature = np.nonzero(differs(self._points[rows], problems.moves.own[rows]))  # a tiny one is free
            points = self._points[rows[trial]]
            points[np.arange(len(points)), feature] = problems.moves.own[rows[trial], feature]
            rows = self._adopt_best(rows[trial], points, -spent[trial, feature])

    def centre_fills(self, wanted: NDArray[np.bool_]) -> None:
        """Of the `wanted` rows."""
        filled = np.isnan(self._problems.moves.own) > np.isnan(self._points)
        filled &= wanted[:, None]
        for f in filled.any(axis=0).nonzero()[0].tolist():
            self._centre(np.flatnonzero(filled[:, f]), f)

    def _centre(self, rows: Rows, f: int) -> None:
        """Scan from the median out to the fill in hand, on both sides, and then ever closer to the best that works."""
        moves, feature = self._problems.moves, self._problems.action_set.schema.features[f]
        assert isinstance(feature, Numeric)
        grid = feature.grid
        centre = float(grid.floor(feature.median + float(grid.step) / 2))
        middle = np.full(len(rows), centre)
        radius = np.abs(grid.floor(self._points[rows, f]) - centre)
        for _ in range(_FILL_ROUNDS):
            wide = radius > 0
            rows, middle, radius = rows[wide], middle[wide], radius[wide]
            scan = np.rint(middle[:, None] + radius[:, None] * np.linspace(-1, 1, _FILLS_PER_ROUND))
            values = grid.values(np.clip(scan, moves.first[rows, f, None], moves.last[rows, f, None]).ravel())
            trials = np.repeat(rows, _FILLS_PER_ROUND)
            points, distance = self._points[trials], np.abs(values - feature.median)
            nearer = distance < np.abs(points[:, f] - feature.median)
            if not nearer.any():
                break
            points[:, f] = values
            self._adopt_best(trials[nearer], points[nearer], distance[nearer])
            spacing = 2 * radius / (_FILLS_PER_ROUND - 1)
            middle, radius = grid.floor(self._points[rows, f]), np.where(spacing > 1, spacing, 0)

    def _adopt_best(self, rows: Rows, points: Points, rank: NDArray[np.float64]) -> Rows:
        """Give each row the valid one of its points with the lowest rank. Returns the rows that had one."""
        valid = np.flatnonzero(self._works(points, rows))
        valid = valid[self._problems.obey_rules(points[valid], rows[valid])]
        order = valid[np.argsort(rank[valid], kind="stable")]
        improved, first = np.unique(rows[order], return_index=True)
        self._points[improved] = points[order[first]]
        return improved
