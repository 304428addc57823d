"""Tidies answers without making them dearer: no change that could be undone, and fills near the median."""

import numpy as np
from numpy.typing import NDArray

from cfsolve.answers import Answers
from cfsolve.judge import Judge
from cfsolve.layout import Points
from cfsolve.problem import Problems
from cfsolve.schema.features import Numeric

_FILLS_PER_ROUND = 33
_FILL_ROUNDS = 4
FILL_TRIALS = _FILLS_PER_ROUND * _FILL_ROUNDS  # the most rows that are scored to centre one fill
_ROUNDING = 1e-8  # more than the share by which a solver's exact bound may be off


def polish(problems: Problems, judge: Judge, answers: Answers) -> NDArray[np.intp]:
    """Returns the rows whose answers it altered."""
    spent = problems.change_costs(answers.points)
    # Undoing a change cannot take the cost below its lower bound.
    saving = np.where(answers.found, answers.cost, 0.0) * (1 + _ROUNDING) - answers.lower_bound
    suspect = ((spent > 0) & (spent <= saving[:, None])).any(axis=1)
    filled = np.isnan(problems.moves.own) & (spent > 0)
    rows = np.flatnonzero(suspect | filled.any(axis=1))
    if len(rows):
        for f in np.flatnonzero(filled.any(axis=0)).tolist():
            _centre_fills(problems, judge, answers, np.flatnonzero(filled[:, f]), f)
        _undo_changes(problems, judge, answers, np.flatnonzero(suspect))
    return rows


def _undo_changes(problems: Problems, judge: Judge, answers: Answers, rows: NDArray[np.intp]) -> None:
    while len(rows):
        spent = problems.change_costs(answers.points[rows], rows)
        trial, feature = np.nonzero(spent > 0)
        points = answers.points[rows[trial]]
        points[np.arange(len(points)), feature] = problems.moves.own[rows[trial], feature]
        rows = _adopt_best(problems, judge, answers, rows[trial], points, -spent[trial, feature])


def _centre_fills(problems: Problems, judge: Judge, answers: Answers, rows: NDArray[np.intp], f: int) -> None:
    """Scan from the median out to the fill in hand, on both sides, and then ever closer to the best that works."""
    feature = problems.space.schema.features[f]
    assert isinstance(feature, Numeric)
    grid = feature.grid
    centre = float(grid.floor(feature.median + float(grid.step) / 2))
    middle = np.full(len(rows), centre)
    radius = np.abs(grid.floor(answers.points[rows, f]) - centre)
    for _ in range(_FILL_ROUNDS):
        wide = radius > 0
        rows, middle, radius = rows[wide], middle[wide], radius[wide]
        scan = np.rint(middle[:, None] + radius[:, None] * np.linspace(-1, 1, _FILLS_PER_ROUND))
        scan = np.clip(scan, problems.moves.first[rows, f, None], problems.moves.last[rows, f, None])
        trials = np.repeat(rows, _FILLS_PER_ROUND)
        points = answers.points[trials]
        distance = np.abs(grid.values(scan.ravel()) - feature.median)
        nearer = distance < np.abs(points[:, f] - feature.median)
        points[:, f] = grid.values(scan.ravel())
        _adopt_best(problems, judge, answers, trials[nearer], points[nearer], distance[nearer])
        spacing = 2 * radius / (_FILLS_PER_ROUND - 1)
        middle, radius = grid.floor(answers.points[rows, f]), np.where(spacing > 1, spacing, 0)


def _adopt_best(
    problems: Problems,
    judge: Judge,
    answers: Answers,
    rows: NDArray[np.intp],
    points: Points,
    rank: NDArray[np.float64],
) -> NDArray[np.intp]:
    """Give each row the valid one of its points with the lowest rank. Returns the rows that had one."""
    readings = judge.try_to_read(problems.layout, points)
    valid = judge.meets(readings, judge.avoided(answers.before[rows])) & problems.obey_rules(points, rows)
    order = np.flatnonzero(valid)[np.argsort(rank[valid], kind="stable")]
    improved, first = np.unique(rows[order], return_index=True)
    answers.points[improved], answers.after[improved] = points[order[first]], readings[order[first]]
    return improved
