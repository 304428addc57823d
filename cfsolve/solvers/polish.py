"""Tidies points without making them dearer: no change that could be undone, and fills near the median."""

from collections.abc import Callable

import numpy as np

from cfsolve.models.judge import Judge
from cfsolve.problem.layout import Points, differs
from cfsolve.problem.moves import Problems
from cfsolve.schema.features import Numeric
from cfsolve.solvers.backend import Incumbents
from cfsolve.solvers.targets import RowTargets
from cfsolve.support.arrays import Flags, Floats, Indices

_FILLS_PER_ROUND = 33
_FILL_ROUNDS = 4
FILL_TRIALS = _FILLS_PER_ROUND * _FILL_ROUNDS  # the most rows that are scored to centre one fill
_ROUNDING = 1e-8  # more than the share by which a solver's exact bound may be off

Works = Callable[[Points, Indices], Flags]  # whether each point meets the target of its row
NearTies = Callable[[RowTargets, Points], Flags]


def finish(problems: Problems, incumbents: Incumbents, judge: Judge, near_ties: NearTies | None = None) -> None:
    """Tidy the incumbents in place. `near_ties` picks the points that the model must also accept one at a time."""
    layout, confirmed = problems.layout, incumbents.points.copy()

    def targets_of(rows: Indices) -> RowTargets:
        return RowTargets(judge, layout, judge.avoided(incumbents.before[rows]))

    def works(points: Points, rows: Indices) -> Flags:
        return targets_of(rows).meets(judge.try_to_read(layout, points))

    polisher = Polisher(problems, incumbents.points, works)
    polisher.centre_fills(~incumbents.centred)
    polisher.undo_changes(incumbents)
    rows = np.flatnonzero(differs(incumbents.points, confirmed).any(axis=1))
    if not len(rows):
        return
    if near_ties is not None:
        # A fill ends up at the very edge of the target, where a batch's verdict may not be the row's own.
        for one in rows[near_ties(targets_of(rows), incumbents.points[rows]), None]:
            if not targets_of(one).accepts(incumbents.points[one])[0]:
                incumbents.points[one] = confirmed[one]
    incumbents.after[rows] = judge.read_with_scores(layout, incumbents.points[rows], incumbents.before[rows])


class Polisher:
    """Alters `points`, which has one for each of the problems, in place."""

    def __init__(self, problems: Problems, points: Points, works: Works) -> None:
        self._problems, self._points, self._works = problems, points, works

    def undo_changes(self, incumbents: Incumbents) -> None:
        """Undo each row's dearest needless change, again and again, until it has none."""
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

    def centre_fills(self, wanted: Flags) -> None:
        """Move each fill of the `wanted` rows as near to its feature's median as still works."""
        filled = self._problems.moves.is_fill & differs(self._points, self._problems.moves.own) & wanted[:, None]
        for f in filled.any(axis=0).nonzero()[0].tolist():
            self._centre(np.flatnonzero(filled[:, f]), f)

    def _centre(self, rows: Indices, f: int) -> None:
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

    def _adopt_best(self, rows: Indices, points: Points, rank: Floats) -> Indices:
        """Give each row the valid one of its points with the lowest rank. Returns the rows that had one."""
        valid = np.flatnonzero(self._works(points, rows))
        valid = valid[self._problems.obey_rules(points[valid], rows[valid])]
        order = valid[np.argsort(rank[valid], kind="stable")]
        improved, first = np.unique(rows[order], return_index=True)
        self._points[improved] = points[order[first]]
        return improved
