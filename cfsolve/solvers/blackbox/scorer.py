"""Puts many rows' plans to a black box in one call, and keeps each row's account of evaluations and time."""

from time import perf_counter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cfsolve.models.judge import Aim, Judge
from cfsolve.models.predictor import ModelCallError, Predictor
from cfsolve.problem.layout import Layout, Points, differs
from cfsolve.problem.moves import Problems
from cfsolve.solvers.backend import Effort, RowClocks
from cfsolve.solvers.polish import FILL_TRIALS
from cfsolve.support.arrays import Flags, Floats, Indices

MOST_CELLS = 2_000_000  # rows times features in one call of the model
_FEWEST_POINTS = 8  # of a row in a call, however short its time
_UNLIMITED = 2**62
_LEAST_PROBABILITY = 1e-6


class Guess(NamedTuple):
    """What one call of each model says. Where it gave scores for a label, `predict` may yet disagree."""

    met: Flags
    gaps: Floats  # by model and point: how far the target is, or below 0 how far it is passed


class Scorer:
    """Asks the models about plans, and charges each to its row. Its methods pair `points[i]` with the row `rows[i]`."""

    def __init__(self, problems: Problems, judge: Judge, effort: Effort) -> None:
        self.problems, self.judge = problems, judge
        self.avoided = np.zeros(len(problems), dtype=np.intp)
        self.spent = np.zeros(len(problems), dtype=np.int64)
        self.clocks = RowClocks(np.full(len(problems), effort.time_limit), effort.watch)
        self.budget = min(effort.max_evaluations or _UNLIMITED, _UNLIMITED)
        self._largest_call, self._seconds_per_point = 0, 0.0
        self._aims = judge.aims(0)
        self._since = perf_counter()

    @property
    def guesses(self) -> bool:
        """Whether `guess` can be wrong."""
        pairs = zip(self.judge.predictors, self._aims, strict=True)
        return any(_is_guided(predictor, aim) and predictor.deciding_columns is None for predictor, aim in pairs)

    def left(self, rows: Indices) -> NDArray[np.int64]:
        return np.where(self.clocks.left[rows] > 0, self.budget - self.spent[rows], 0)

    def closing_cost(self, changes: NDArray[np.integer], fills: NDArray[np.integer] | int) -> NDArray[np.int64]:
        """Return the most evaluations that it takes to confirm, tidy and show a plan of this size."""
        trials = changes * (changes + 1) // 2 + FILL_TRIALS * fills
        return (self.judge.passes * trials + 2 * (self.judge.passes + 1)).astype(np.int64)

    def closing_cost_of(self, points: Points, rows: Indices) -> NDArray[np.int64]:
        moves = self.problems.moves
        changed = differs(points, moves.own[rows])
        return self.closing_cost(changed.sum(axis=1), (changed & moves.is_fill[rows]).sum(axis=1))

    def restart_clock(self) -> None:
        self._since = perf_counter()

    def charge(self, rows: Indices, passes: int = 1) -> None:
        """Count an evaluation for each entry of `rows`, and share among them the time since the last charge."""
        self.clocks.watch.check()
        counts = np.bincount(rows, minlength=len(self.spent))
        now = perf_counter()
        each = (now - self._since) / max(len(rows), 1)
        self.spent += counts * passes
        self.clocks.charge(counts * each)
        self._since = now
        if 2 * len(rows) >= self._largest_call:  # a small call is mostly overhead
            self._largest_call, self._seconds_per_point = max(self._largest_call, len(rows)), each

    def affordable(self, rows: Indices | int) -> NDArray[np.int64]:
        """Return how many points fit into each row's time."""
        points = self.clocks.left[rows] / max(self._seconds_per_point, 1e-9)
        return np.clip(points, _FEWEST_POINTS, MOST_CELLS).astype(np.int64)

    def accepts(self, points: Points, rows: Indices) -> Flags:
        """Have the models judge the points."""
        return self._ask(points, rows, guided=False).met

    def guess(self, points: Points, rows: Indices) -> Guess:
        return self._ask(points, rows, guided=True)

    def _ask(self, points: Points, rows: Indices, guided: bool) -> Guess:
        met, gaps = np.ones(len(rows), dtype=np.bool_), np.empty((len(self._aims), len(rows)))
        if len(rows):
            layout = self.problems.layout
            for m, (predictor, aim) in enumerate(zip(self.judge.predictors, self._aims, strict=True)):
                ask = _by_scores if guided and _is_guided(predictor, aim) else _by_verdict
                passed, gaps[m] = ask(predictor, aim, self.avoided[rows], layout, points)
                met &= passed
            self.charge(rows)
        return Guess(met, gaps)


def _is_guided(predictor: Predictor, aim: Aim) -> bool:
    return not aim.limits_a_number and predictor.has_outputs


def _by_verdict(
    predictor: Predictor, aim: Aim, avoided: Indices, layout: Layout, points: Points
) -> tuple[Flags, Floats]:
    values = aim.values_from(predictor, layout, points)
    met = aim.is_met_by(values, avoided)
    if not aim.limits_a_number:
        return met, np.where(met, 0.0, 1.0)
    _refuse_nan(values)
    nearest = np.clip(values, *aim.ends)
    if aim.is_probability:
        return met, np.abs(_log(values) - _log(1 - values) - _log(nearest) + _log(1 - nearest))
    return met, np.abs(np.subtract(values, nearest, out=np.zeros(len(met)), where=~met))


def _by_scores(
    predictor: Predictor, aim: Aim, avoided: Indices, layout: Layout, points: Points
) -> tuple[Flags, Floats]:
    """Guess from the best label's margin over its best rival. Probabilities are logged, so that effects add up."""
    outputs = predictor.outputs(layout, points)
    assert outputs is not None
    _refuse_nan(outputs)
    mine, rival = np.full((2, len(points)), -np.finfo(np.float32).max, dtype=np.float64)
    columns = (np.zeros(len(points)), outputs) if outputs.ndim == 1 else outputs.T
    ahead = np.zeros(len(points), dtype=np.bool_)  # of every earlier class, since the first wins a tie
    for position in predictor.deciding_columns or range(len(columns)):
        column = columns[position]
        is_label = avoided == position if aim.avoid else np.bool_(position in aim.labels)
        is_best = is_label & (column > mine)
        np.copyto(mine, column, where=is_best)
        np.copyto(ahead, column > rival, where=is_best)
        np.maximum(rival, column, out=rival, where=~is_label)
    margin = _log(mine) - _log(rival) if predictor.has_probabilities else mine - rival
    return (ahead & (mine >= rival)) != aim.avoid, margin if aim.avoid else -margin


def _log(probabilities: Floats) -> Floats:
    return np.log(np.maximum(probabilities, 0.0) + _LEAST_PROBABILITY)


def _refuse_nan(values: NDArray[np.floating]) -> None:
    if np.isnan(values).any():
        raise ModelCallError("the model returned NaN")
