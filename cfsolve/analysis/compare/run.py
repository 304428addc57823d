"""Collects the answers and the proofs, and sets them side by side."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from cfsolve.analysis.compare.candidates import from_results, from_table
from cfsolve.analysis.compare.checker import CandidateChecker
from cfsolve.analysis.compare.comparison import Comparison
from cfsolve.analysis.compare.grading import grade
from cfsolve.errors import CfsolveError
from cfsolve.explain.explainer import Explainer
from cfsolve.explain.internals import job_of, model_set_of
from cfsolve.problem.rows import as_table, many_rows
from cfsolve.problem.target import Target
from cfsolve.results.base import Status
from cfsolve.results.result import Results
from cfsolve.support.stopwatch import STOPWATCH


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
    """Grade the genetic search, or another tool's answers, against the proved optimum of each row.

    Parameters
    ----------
    explainer : Explainer
        The model, what may change, and the cost by which answers are judged.
    rows : DataFrame or array
        The rows that were to be explained.
    target : class, Probability or Between, optional
        The wanted outcome. Without one, every row seeks any other class than its own.
    k : int, optional
        The most features that an answer may change. By default there is no cap.
    candidates : DataFrame, dict, Results or array, optional
        Another tool's answers, as whole rows. Each is under the label of the row that it answers, and a row may have
        several or none. A table with no index is matched by position. By default the genetic search is graded.
    time_limit : float or None, default 10
        The seconds to spend on one row, for the proof and again for the search.
    seed : int, default 0
        The seed of the genetic search.
    max_evaluations : int, optional
        The most rows that the genetic search scores for one answer.
    proof_evaluations : int, optional
        The same budget for the proof, where the model can only be called.
    n_jobs : int or None, default -1
        The number of workers, as in joblib.
    progress : bool, default True
        Whether a long run shows a progress bar.

    Returns
    -------
    Comparison
        A verdict for each answer, and a summary.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> X, y = cfsolve.make_loans()
    >>> X = X[["income", "debt_payments", "loan"]]
    >>> model = DecisionTreeClassifier(max_depth=4, random_state=0).fit(X, y)
    >>> rows = X[model.predict(X) == "declined"].head(3)
    >>> answers = rows.assign(debt_payments=300)
    >>> comparison = cfsolve.compare(cfsolve.Explainer(model, X), rows, "approved", candidates=answers)
    >>> comparison.to_frame()["verdict"].tolist()
    ['invalid', 'suboptimal', 'suboptimal']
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
    checker = CandidateChecker(job.action_set, job.judge, len(model_set.deciding), encoded, answers)
    grades = grade(checker, answers.points, k, by_row.iloc[answers.owners])
    return Comparison(grades.set_axis(answers.owners), by_row, table.index, proofs)


def _timed(explainer: Explainer, table: pd.DataFrame, **question: Any) -> tuple[Results, float]:
    """Return the results, and the seconds that they took apart from compiling or loading the solver."""
    start = STOPWATCH.now()
    return explainer.explain_many(table, **question), STOPWATCH.now() - start


def _proved(proofs: Results) -> pd.DataFrame:
    """Return what the proofs establish about each row."""
    return pd.DataFrame(
        {
            "optimum": [proof.cost if proof.is_proved else np.nan for proof in proofs],
            "best_cost": [proof.cost for proof in proofs],
            "lower_bound": [proof.lower_bound for proof in proofs],
            "optimum_n_changes": [proof.n_changes if proof.status is Status.OPTIMAL else np.nan for proof in proofs],
            "proof": [str(proof.status) for proof in proofs],
        }
    )
