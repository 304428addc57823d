"""Finds the features that would help a row most if each alone took its best value.

For a scorecard this is the method of points below the maximum. The form chooses the values where there is one, and
the models judge them in one call.
"""

from collections.abc import Callable, Sequence
from functools import partial, reduce

import numpy as np

from cfsolve.explain.job import Job
from cfsolve.explain.reasons.sampling import LONG_GRID, SHORT_GRID, first_samples, sample_moves
from cfsolve.models.judge import Judge
from cfsolve.models.predictor import ModelCallError
from cfsolve.problem.layout import Points
from cfsolve.problem.rows import Rows
from cfsolve.results.base import ResultBase
from cfsolve.results.reasons import PRINCIPAL, Reason, RowReasons
from cfsolve.solvers.single_moves import BestMoves, Move, Yardstick, sources_of
from cfsolve.support.arrays import Floats, Indices
from cfsolve.support.halving import by_halves


def find_reasons(job: Job, rows: Rows, n: int) -> list[RowReasons]:
    """Return up to `n` reasons for each row. Neither restrictions nor a plausibility model bear on them."""
    finder = _Finder(job, rows)
    try:
        expected = finder.expected_classes()
        found, avoided = finder.judged(expected, n)
        # On a near-tie the form may give a row another class than the model does.
        return found if (avoided == expected).all() else finder.judged(avoided, n)[0]
    except ModelCallError:
        finder.judge.blame(rows)
        raise


def reasons_for_letter(job: Job, result: ResultBase) -> list[Reason]:
    """Return a result's principal reasons without `enough`, so that a model which was read is not called at all."""
    row = result._rows.take([result._position])
    finder, own = _Finder(job, row), row.points[0]
    best = finder.best_moves(own, int(finder.expected_classes(result.before.prediction)[0]))
    return [finder.reason(own, move, None) for move in best.largest(PRINCIPAL)]


class _Finder:
    """Finds the reasons of one batch of rows."""

    def __init__(self, job: Job, rows: Rows) -> None:
        from cfsolve.explain.exact_tools import single_move_search

        self.judge = Judge(job.judge.deciding, job.judge.target)
        self._rows, self._layout, self._features = rows, rows.layout, job.question.schema.features
        self._search = single_move_search(job, rows)

    def expected_classes(self, known: object = None) -> Indices:
        """Return the class that each row must leave if there is no target, unless that of the only row is `known`."""
        judge, points = self.judge, self._rows.points
        if self._search is None:  # This call also shows what a function gives.
            return judge.avoided(judge.read(self._layout, points))
        if judge.target is not None:
            return np.zeros(len(points), dtype=np.intp)
        classes = judge.deciding[0].classes or []
        return self._search.classify(points) if known is None else np.array([classes.index(known)])

    def judged(self, avoided: Indices, n: int) -> tuple[list[RowReasons], Indices]:
        """Return the reasons, and the class that each row must leave by the model's own word."""
        judge, rows = self.judge, self._rows.points
        searched = (self.best_moves(own, label) for own, label in zip(rows, avoided.tolist(), strict=True))
        moves, proved = zip(*((best.largest(n), best.proved) for best in searched), strict=True)
        owners = [row for row, some in enumerate(moves) for _ in some]
        points = rows[owners]
        for point, move in zip(points, (move for some in moves for move in some), strict=True):
            point[move.feature] = move.entry
        readings = judge.read(self._layout, np.concatenate([rows, points]))
        before, after = readings[: len(rows)], readings[len(rows) :]
        avoided, accepted = judge.avoided(before), judge.already_meets(before).tolist()
        enough = iter(judge.meets(after, avoided[owners]).tolist())
        return [
            RowReasons([self.reason(own, move, next(enough)) for move in some], *flags)
            for own, some, *flags in zip(rows, moves, proved, accepted, strict=True)
        ], avoided

    def reason(self, own: Points, move: Move, enough: bool | None) -> Reason:
        f, entry, gain = move
        values = self._layout.value(f, own[f]), self._layout.value(f, entry)
        return Reason(self._features[f].name, *values, gain, enough, self._features[f].mutable)

    def best_moves(self, own: Points, avoided: int) -> BestMoves:
        """Search the form, and score the grids of the features that it has no runs for."""
        search, sources = self._search, sources_of(self._layout)
        yardsticks = list(map(Yardstick.of, self.judge.deciding, self.judge.aims(avoided)))
        samples = {}
        if search is not None and search.reproduces(yardsticks):
            best, merits_of = search.best_moves(own, yardsticks), partial(search.merits_at, yardsticks)
            for f in sources:
                samples[f], is_whole = first_samples(self._features[f], LONG_GRID)
                best.proved &= is_whole
        else:
            merits_of = partial(self._ask_models, yardsticks)
            best = BestMoves(self._features, own, float(merits_of(own[None])[0]))
            for f, feature in enumerate(self._features):
                samples[f], is_whole = first_samples(feature, SHORT_GRID)
                if search is not None and f not in sources:
                    # A form that lacks the outputs still says where they change.
                    runs = search.runs
                    ends, varies = runs.ends[:, runs.feature == f], runs.varies[runs.feature == f].any()
                    samples[f] = np.union1d(ends, samples[f]) if varies else np.unique(ends)
                    is_whole = is_whole or not varies or search.is_monotone(yardsticks)
                best.proved &= is_whole
        sample_moves(self._features, own, partial(self._followed, merits_of), best, samples)
        return best

    def _followed(self, merits_of: Callable[[Points], Floats], points: Points) -> Floats:
        """Return the merits once the derived columns have followed, or NaN where one of them has no value."""
        if self._layout.following is None:
            return merits_of(points)
        followed, undefined = self._layout.following.follow(points)
        return np.where(undefined.any(axis=1), np.nan, merits_of(followed))

    def _ask_models(self, yardsticks: Sequence[Yardstick], points: Points) -> Floats:
        """Return the worst model's merit for each point, or NaN where one raises."""

        def worst(some: Indices) -> Floats:
            pairs = zip(yardsticks, self.judge.deciding, strict=True)
            scores = [(each, each.ask(model, self._layout, points[some])) for each, model in pairs]
            return reduce(np.minimum, [each.merits(score, score) for each, score in scores])

        merits = np.full(len(points), np.nan)
        for some, outcome in by_halves(worst, np.arange(len(points)), ModelCallError):
            if not isinstance(outcome, ModelCallError):
                merits[some] = outcome
        return merits
