"""Turns a record's arrays into results again."""

import numpy as np

from cfsolve.problem.rows import Rows
from cfsolve.results.base import Outcome, Question
from cfsolve.results.records.record import Record
from cfsolve.results.records.result_arrays import STATUSES, UNKNOWN, ResultArrays
from cfsolve.results.result import Result, Results
from cfsolve.support.arrays import Indices


def all_results(record: Record) -> Results:
    """Return each row's result for the main question, or for the only other one that was put about it."""
    results: dict[int, Result] = {}
    left = np.ones(len(record.table), dtype=np.bool_)
    for name, result_arrays in record.result_arrays.items():
        positions = np.flatnonzero(left if record.header.grouping else result_arrays.asked)
        results.update(zip(positions.tolist(), results_at(record, name, positions), strict=True))
        left[positions] = False
    return Results([results[position] for position in range(len(left))], record.table.index)


def results_at(record: Record, name: str, positions: Indices) -> list[Result]:
    """Return these rows' results for the question of this name."""
    question, result_arrays = record.header.questions[name], record.result_arrays[name]
    batches = record.batches(positions)
    return [result for part, rows in batches for result in _results(result_arrays.take(part), question, rows)]


def _results(result_arrays: ResultArrays, question: Question, rows: Rows) -> list[Result]:
    """Return the results in these arrays. That of a row which was not asked about is `unknown`."""
    points = result_arrays.points(rows.points)
    points.flags.writeable = rows.points.flags.writeable = False
    statuses = np.where(result_arrays.asked, result_arrays.status, UNKNOWN).tolist()
    costs, bounds = result_arrays.cost.tolist(), result_arrays.lower_bound.tolist()
    evaluations = result_arrays.evaluations.tolist()
    predictions, scores = result_arrays.predictions.tolist(), result_arrays.scores.tolist()
    return [
        Result(
            status=STATUSES[statuses[i]],
            cost=costs[i],
            lower_bound=bounds[i],
            before=Outcome(predictions[i][0], scores[i][0]),
            after=Outcome(predictions[i][1], scores[i][1]) if answered else None,
            solved_by=result_arrays.solved_by[i],
            evaluations=evaluations[i],
            _question=question,
            _rows=rows,
            _position=i,
            _point=points[i] if answered else None,
        )
        for i, answered in enumerate(result_arrays.answered.tolist())
    ]
