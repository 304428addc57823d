"""Collects the answers and the proofs, and sets them side by side."""

import time
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from cfsolve.analysis.compare.candidates import from_results, from_table
from cfsolve.analysis.compare.comparison import Comparison
from cfsolve.analysis.compare.grading import grade
from cfsolve.analysis.compare.referee import Referee
from cfsolve.errors import CfsolveError
from cfsolve.explain.explainer import Explainer
from cfsolve.explain.internals import job_of, model_set_of
from cfsolve.problem.rows import as_table, many_rows
from cfsolve.problem.target import Target
from cfsolve.results.base import Status
from cfsolve.results.result import Results


def compare(
    explainer: Explainer,
    rows: Any,
    target: Target = None,
    k: int | None = None,
    *,
    candidates: Any = None,
    time_limit: float | None = 10,
    seed: int = 0,
    max_evaluations: int | None = None,
    proof_evaluations: int | None = None,
    n_jobs: int | None = -1,
    progress: bool = True,
) -> Comparison:
    """Grade the genetic search, or another tool's `candidates`, against the proved optimum of each row.

    `candidates` has a line for each answer, under the index label of its row. `max_evaluations` is the genetic
    search's budget. `proof_evaluations` is the proof's, where the model can only be called.
    """
    if not isinstance(explainer, Explainer):
        raise CfsolveError(
            f"compare takes an Explainer, not this {type(explainer).__name__}. Pass cfsolve.Explainer(model, schema)."
        )
    model_set = model_set_of(explainer)
    table = as_table(rows, model_set.layout)
    if not len(table):
        raise CfsolveError("There are no rows to compare on. Give at least one.")
    encoded = many_rows(table, model_set.layout)
    answers = None if candidates is None else from_table(candidates, table, encoded)
    solve = partial(
        _timed, explainer, table, target=target, k=k, time_limit=time_limit, seed=seed, n_jobs=n_jobs, progress=progress
    )
    proofs, proof_seconds = solve(backend="auto", max_evaluations=proof_evaluations)
    by_row = _proved(proofs).assign(evaluations=np.nan, seconds=np.nan, proof_seconds=proof_seconds / len(table))
    if answers is None:
        searched, seconds = solve(backend="genetic", max_evaluations=max_evaluations)
        answers = from_results(searched, encoded)
        by_row["evaluations"] = [result.evaluations for result in searched]
        # Rows share each call of the model, so they share the time, by how much they had scored.
        work = by_row["evaluations"].clip(lower=1)
        by_row["seconds"] = seconds * work / work.sum()
    job = job_of(explainer, target, k)
    referee = Referee(job.action_set, job.judge, len(model_set.deciding), encoded, answers)
    grades = grade(referee, answers.points, k, by_row.iloc[answers.owners])
    return Comparison(grades.set_axis(answers.owners), by_row, table.index, proofs)


def _timed(explainer: Explainer, table: pd.DataFrame, **question: Any) -> tuple[Results, float]:
    """The results, and the seconds that they took apart from compiling the solver or loading it from the cache."""
    from numba.core.event import install_timer

    compiling: list[float] = []
    start = time.perf_counter()
    with install_timer("numba:compiler_lock", compiling.append):
        results = explainer.explain_many(table, **question)
    return results, time.perf_counter() - start - sum(compiling)


def _proved(proofs: Results) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "optimum": [proof.cost if proof.is_proved else np.nan for proof in proofs],
            "best_cost": [proof.cost for proof in proofs],
            "lower_bound": [proof.lower_bound for proof in proofs],
            "optimum_n_changes": [proof.n_changes if proof.status is Status.OPTIMAL else np.nan for proof in proofs],
            "proof": [str(proof.status) for proof in proofs],
        }
    )
