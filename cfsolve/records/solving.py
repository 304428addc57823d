"""Solves a batch of rows so that a row which fails takes no other with it."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cfsolve.errors import CfsolveError
from cfsolve.explainer import Explainer
from cfsolve.layout import Layout
from cfsolve.records.asking import judge_of
from cfsolve.records.findings import OPTIMAL, UNKNOWN, Findings
from cfsolve.result import Question
from cfsolve.rows import many_rows

Positions = NDArray[np.intp]


def solve_rows(
    explainer: Explainer, question: Question, table: pd.DataFrame, options: dict[str, Any]
) -> tuple[Findings, dict[int, str]]:
    """The findings, and by position why a row failed.

    A row that the model cannot take is left unasked. One that it denies, but whose search fails, is `unknown`.
    """
    features = len(question.schema.features)
    findings, errors = Findings.blank(len(table), features), dict[int, str]()
    layout, judge = Layout(question.schema.features, question.schema.dtypes), judge_of(explainer, question.target)

    def explain(positions: Positions) -> None:
        results = explainer.explain_many(
            table.iloc[positions], question.target, question.k, minimize=question.minimize, progress=False, **options
        )
        findings.put(positions, Findings.of(results, features))

    def decide(positions: Positions) -> None:
        rows = many_rows(table.iloc[positions], layout)
        met = judge.already_meets(judge.read(rows.layout, rows.points))
        findings.status[positions] = np.where(met, OPTIMAL, UNKNOWN)
        findings.cost[positions[met]] = 0.0

    def isolate(work: Callable[[Positions], None], positions: Positions) -> None:
        try:
            if len(positions):
                work(positions)
        except CfsolveError as error:
            if len(positions) == 1:
                label = table.index[positions].tolist()[0]
                errors[int(positions[0])] = str(error).replace(f"Row {label!r}", "The row", 1)
            else:
                for half in np.array_split(positions, 2):
                    isolate(work, half)

    try:
        if len(table):
            explain(np.arange(len(table)))
    except CfsolveError:
        # Asking the model is far cheaper than solving, so the rows that it refuses are sifted out first.
        isolate(decide, np.arange(len(table)))
        isolate(explain, np.flatnonzero(findings.asked))
    return findings, errors
