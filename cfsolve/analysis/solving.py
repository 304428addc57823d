"""Solves a batch of rows so that a row which fails takes no other with it."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from cfsolve.errors import CfsolveError
from cfsolve.explain.explainer import Explainer
from cfsolve.explain.internals import model_set_of
from cfsolve.models.predictor import ModelCallError
from cfsolve.problem.rows import Rows, many_rows
from cfsolve.results.base import Question
from cfsolve.results.records.result_arrays import OPTIMAL, UNKNOWN, ResultArrays
from cfsolve.support.arrays import Indices
from cfsolve.support.halving import by_halves


def solve_rows(
    explainer: Explainer, question: Question, table: pd.DataFrame, options: dict[str, Any]
) -> tuple[ResultArrays, dict[int, str]]:
    """Return the rows' results, and by position why any row failed.

    A row that the model cannot take is left unasked. One that it denies, but whose search fails, is `unknown`.
    """
    batch, positions = _Batch(explainer, question, table, options), np.arange(len(table))
    try:
        if len(table):
            batch.explain(positions)
    except CfsolveError:
        # Reading rows and asking the model are far cheaper than solving, so they sift first.
        positions = batch.sift(batch.encode, positions, CfsolveError)
        positions = batch.sift(batch.decide, positions, ModelCallError)
        batch.sift(batch.explain, positions, CfsolveError)
    return batch.result_arrays, batch.errors


class _Batch:
    """The three stages of solving some rows, each of which can fail on a row of its own."""

    def __init__(self, explainer: Explainer, question: Question, table: pd.DataFrame, options: dict[str, Any]) -> None:
        self._explainer, self._question, self._table, self._options = explainer, question, table, options
        self._model_set = model_set_of(explainer)
        self.result_arrays = ResultArrays.blank(len(table), len(question.schema.features))
        self.errors: dict[int, str] = {}

    def encode(self, positions: Indices) -> Rows:
        return many_rows(self._table.iloc[positions], self._model_set.layout)

    def decide(self, positions: Indices) -> None:
        rows, judge = self.encode(positions), self._model_set.judge(self._question.target)
        met = judge.already_meets(judge.read(rows.layout, rows.points))
        self.result_arrays.status[positions] = np.where(met, OPTIMAL, UNKNOWN)
        self.result_arrays.cost[positions[met]] = 0.0

    def explain(self, positions: Indices) -> None:
        asked = self._question
        options: dict[str, Any] = self._options | {"minimize": asked.minimize, "progress": False}
        results = self._explainer.explain_many(self._table.iloc[positions], asked.target, asked.k, **options)
        self.result_arrays.put(positions, ResultArrays.of(results, len(asked.schema.features)))

    def sift(self, work: Callable[[Indices], object], positions: Indices, failure: type[Exception]) -> Indices:
        """Do the work, note why it fails on the rows on which it does, and return the other rows."""
        kept = [positions[:0]]
        for part, outcome in by_halves(work, positions, failure):
            if isinstance(outcome, failure):
                # Identical rows share the message, so it names none.
                label = self._table.index[part].tolist()[0]
                self.errors[int(part[0])] = str(outcome).replace(f"Row {label!r}", "the row", 1)
            else:
                kept.append(part)
        return np.concatenate(kept)
