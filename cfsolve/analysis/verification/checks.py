"""Rechecks a record's results against the model and the schema."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cfsolve.models.judge import Judge, Readings
from cfsolve.models.recheck import rejected_answers
from cfsolve.problem.costs import Costs, tolerance
from cfsolve.problem.layout import differs
from cfsolve.problem.moves import ActionSet, Problems
from cfsolve.problem.rows import Rows
from cfsolve.results.base import Question
from cfsolve.results.records.result_arrays import FAILED, INFEASIBLE, OPTIMAL, ResultArrays
from cfsolve.solvers.backend import is_settled
from cfsolve.solvers.check import is_allowed
from cfsolve.support.arrays import Flags

Faults = Iterable[tuple[Flags, str]]  # Each pair marks the rows that have a fault, and words it.
_SCORE_TOLERANCE = 1e-4  # A recorded score can come from the model's form, which rounds in its own way.


class ResultChecker:
    """Finds the faults in the results of one question."""

    def __init__(self, question: Question, judge: Judge) -> None:
        self._question, self._judge = question, judge
        self._action_set = ActionSet(question.schema, Costs(question.schema._axes, question.cost))

    def faults(self, rows: Rows, result_arrays: ResultArrays) -> Faults:
        yield from _status_faults(result_arrays)
        yield from self._schema_faults(rows, result_arrays)
        yield from self._model_faults(rows, result_arrays)

    def _schema_faults(self, rows: Rows, result_arrays: ResultArrays) -> Faults:
        features, k = len(rows.layout.features), self._question.k
        moves = self._action_set.moves(rows.points, rows.layout)
        problems = Problems(self._action_set, rows.layout, moves, features if k is None else k)
        points = result_arrays.points(rows.points)
        cost = problems.change_costs(points).sum(axis=1)
        allowed = is_allowed(problems, points) & (cost < np.inf)
        yield ~allowed, "the answer breaks k, a step, a restriction or a rule"
        changed = differs(points, rows.points)[:, : len(self._question.schema.features)]
        yield (result_arrays.changed != changed).any(axis=1), "a listed change changes nothing"
        priced = np.isclose(cost, result_arrays.cost, rtol=1e-9, atol=1e-12)
        yield result_arrays.answered & allowed & ~priced, "the cost is not that of the changes"

    def _model_faults(self, rows: Rows, result_arrays: ResultArrays) -> Faults:
        judge, points = self._judge, result_arrays.points(rows.points)
        before = judge.try_to_read(rows.layout, rows.points)
        read = ~np.isnan(before["prediction"]).any(axis=1)
        yield ~read, "the model cannot take the row"
        before["prediction"][~read] = 0
        met, denied = judge.already_meets(before), result_arrays.denied
        yield read & met & denied, "the row already meets the target"
        yield read & ~met & ~denied, "the row does not meet the target, but is recorded as meeting it"
        moved = read & result_arrays.answered & denied
        after = before.copy()
        after[moved] = judge.try_to_read(rows.layout, points[moved])
        avoided = judge.avoided(before)
        valid = judge.meets(after, avoided)
        accepted = np.flatnonzero(moved & valid)
        valid[accepted] = ~rejected_answers(judge.deciding, judge.target, rows, points, accepted)
        yield moved & ~valid, "the model rejects the answer"
        sides = [
            ("before", read & (result_arrays.solved_by != FAILED), before, rows.points),
            ("after", moved & valid, after, points),
        ]
        for side, (name, which, readings, where) in enumerate(sides):
            wrong = np.zeros(len(rows), dtype=np.bool_)
            if which.any():
                shown = readings[which]
                if (outputs := judge.predictors[0].outputs(rows.layout, where[which])) is not None:
                    judge.add_scores(shown, outputs, avoided[which])
                recorded = result_arrays.predictions[which, side], result_arrays.scores[which, side]
                wrong[which] = ~self._agrees(shown, *recorded)
            yield wrong, f"the model's output {name} the changes is not the recorded one"

    def _agrees(self, readings: Readings, predictions: NDArray[Any], scores: NDArray[Any]) -> Flags:
        classes, first = self._judge.predictors[0].classes, readings[:, 0]
        close: dict[str, Any] = {"rtol": _SCORE_TOLERANCE, "atol": _SCORE_TOLERANCE, "equal_nan": True}
        if classes is None:
            numbers = [one if isinstance(one, int | float) else np.nan for one in predictions]
            same = np.isclose(first["prediction"], numbers, **close).tolist()
        else:
            same = [classes[int(at)] == one for at, one in zip(first["prediction"], predictions, strict=True)]
        return np.array(same) & (np.isclose(first["score"], scores, **close) | np.isnan(scores))


def _status_faults(result_arrays: ResultArrays) -> Faults:
    cost, bound, status = result_arrays.cost, result_arrays.lower_bound, result_arrays.status
    settled = (status == OPTIMAL) | (status == INFEASIBLE)
    fits = (result_arrays.answered == (cost < np.inf)) & (is_settled(cost, bound) == settled)
    yield ~(fits & (bound >= 0) & (bound <= cost)), "the status does not fit the cost and the lower bound"
    yield ~result_arrays.answered & result_arrays.changed.any(axis=1), "changes are listed without an answer"


def refutations(claimed: ResultArrays, fresh: ResultArrays, fewest_changes: bool) -> Faults:
    """Mark the rows for which a second solve has found what the claims rule out."""
    changes, fresh_changes = claimed.changed.sum(axis=1), fresh.changed.sum(axis=1)
    cheaper = fresh.answered & (fresh.cost + 2 * tolerance(fresh.cost) < claimed.lower_bound)
    if fewest_changes:
        yield (claimed.status == OPTIMAL) & fresh.answered & (fresh_changes < changes), "fewer changes are enough"
        cheaper &= (fresh.status == OPTIMAL) | ~claimed.answered | (fresh_changes <= changes)
    infeasible = claimed.status == INFEASIBLE
    yield infeasible & fresh.answered, "it is recorded as infeasible, but has an answer"
    yield ~infeasible & cheaper, "there is an answer below the recorded lower bound"


def confirmed(claimed: ResultArrays, fresh: ResultArrays) -> Flags:
    """Mark the rows for which a second solve has proved the claimed bound."""
    proved = fresh.lower_bound + 2 * tolerance(fresh.lower_bound) >= claimed.lower_bound
    return fresh.asked & proved
