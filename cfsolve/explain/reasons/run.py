"""Finds the features that would help a row most if each alone took its best value.

For a scorecard this is the method of points below the maximum. The form chooses the values where there is one, and
the models judge them in one call.
"""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from cfsolve.explain.job import Job
from cfsolve.explain.reasons.sampling import first_samples, sample_moves
from cfsolve.models.judge import Judge
from cfsolve.models.predictor import ModelCallError
from cfsolve.problem.layout import Layout, Points
from cfsolve.problem.rows import Rows
from cfsolve.results.reasons import Reason, RowReasons
from cfsolve.solvers.single_moves import BestMoves, Move, Yardstick
from cfsolve.support.arrays import Floats, Indices
from cfsolve.support.halving import by_halves

if TYPE_CHECKING:
    from cfsolve.explain.exact_tools import SingleMoveSearch


def find_reasons(job: Job, rows: Rows, n: int) -> list[RowReasons]:
    """Return up to `n` reasons for each row. Neither restrictions nor a plausibility model bear on them."""
    from cfsolve.explain.exact_tools import single_move_search

    judge = Judge(job.judge.deciding, job.judge.target)
    search = single_move_search(job, rows)
    try:
        if search is None:
            avoided = judge.avoided(judge.read(rows.layout, rows.points))
        else:
            avoided = search.classify(rows.points) if judge.target is None else np.zeros(len(rows), dtype=np.intp)
        found, really_avoided = _find(job, judge, search, rows, avoided, n)
        # On a near-tie the form may give a row another class than the model does.
        return found if (avoided == really_avoided).all() else _find(job, judge, search, rows, really_avoided, n)[0]
    except ModelCallError:
        judge.blame(rows)
        raise


def _find(
    job: Job, judge: Judge, search: "SingleMoveSearch | None", rows: Rows, avoided: Indices, n: int
) -> tuple[list[RowReasons], Indices]:
    """Return the reasons, and the class that each row must leave by the model's own word."""
    layout, features = rows.layout, job.question.schema.features
    moves: list[list[Move]] = []
    proved = []
    for own, label in zip(rows.points, avoided.tolist(), strict=True):
        yardsticks = list(map(Yardstick.of, judge.deciding, judge.aims(label)))
        if search is not None and search.reproduces(yardsticks):
            best = search.best_moves(own, yardsticks)
        else:
            best = _ask_models(judge, search, layout, own, yardsticks)
        moves.append(best.largest(n))
        proved.append(best.proved)
    owners = [row for row, some in enumerate(moves) for _ in some]
    points = rows.points[owners]
    for point, move in zip(points, (move for some in moves for move in some), strict=True):
        point[move.feature] = move.entry
    readings = judge.read(layout, np.concatenate([rows.points, points]))
    really_avoided = judge.avoided(readings[: len(rows)])
    enough = iter(judge.meets(readings[len(rows) :], really_avoided[owners]).tolist())

    def reason(own: Points, move: Move) -> Reason:
        f, entry, gain = move
        values = layout.value(f, own[f]), layout.value(f, entry)
        return Reason(features[f].name, *values, gain, next(enough), features[f].mutable)

    by_row = zip(rows.points, moves, proved, strict=True)
    return [RowReasons([reason(own, move) for move in some], flag) for own, some, flag in by_row], really_avoided


def _ask_models(
    judge: Judge, search: "SingleMoveSearch | None", layout: Layout, own: Points, yardsticks: Sequence[Yardstick]
) -> BestMoves:
    """Have the models score each feature's values. A form that lacks their outputs still says where those change."""
    features, merits_of = layout.features, partial(_merits, judge, layout, yardsticks)
    best = BestMoves(features, own, float(merits_of(own[None])[0]))
    samples = {}
    for f, feature in enumerate(features):
        samples[f], is_whole = first_samples(feature)
        if search is not None:
            runs = search.runs
            ends, varies = runs.ends[:, runs.feature == f], runs.varies[runs.feature == f].any()
            samples[f] = np.union1d(ends, samples[f]) if varies else np.unique(ends)
            is_whole = is_whole or not varies or search.is_monotone(yardsticks)
        best.proved &= is_whole
    sample_moves(features, own, merits_of, best, samples)
    return best


def _merits(judge: Judge, layout: Layout, yardsticks: Sequence[Yardstick], points: Points) -> Floats:
    """Return the worst model's merit for each point, or NaN where one raises."""

    def worst(some: Indices) -> Floats:
        scores = [each.ask(model, layout, points[some]) for each, model in zip(yardsticks, judge.deciding, strict=True)]
        return np.min([each.merits(score, score) for each, score in zip(yardsticks, scores, strict=True)], axis=0)

    merits = np.full(len(points), np.nan)
    for some, outcome in by_halves(worst, np.arange(len(points)), ModelCallError):
        if not isinstance(outcome, ModelCallError):
            merits[some] = outcome
    return merits
