"""Loads and verifies saved results and audits."""

from os import PathLike
from typing import Any

from cfsolve.analysis.audit.result import Audit
from cfsolve.analysis.verification.result import Fault, Verification
from cfsolve.analysis.verification.verifier import Verifier
from cfsolve.explain.explainer import Explainer
from cfsolve.results.records.read import DamagedRecordError, read_record, read_whole
from cfsolve.results.restore import all_results
from cfsolve.results.result import Results


def load_record(path: str | PathLike[str]) -> Results | Audit:
    """Open saved results or a saved audit. This needs no model, and runs no code from the file.

    Parameters
    ----------
    path : str or path-like
        A file that `save` or `audit(..., record=...)` wrote, with this release or an earlier one.

    Returns
    -------
    Results or Audit
        Whichever was saved. A single `Result` comes back as `Results` of one.

    Raises
    ------
    CfsolveError
        If the file was changed or cut short.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> X, y = cfsolve.make_loans()
    >>> X = X[["income", "debt_payments", "savings"]]
    >>> model = DecisionTreeClassifier(max_depth=3, random_state=0).fit(X, y)
    >>> declined = X[model.predict(X) == "declined"]
    >>> results = cfsolve.Explainer(model, X).explain_many(declined.head(2), "approved")
    >>> results.save("results.jsonl")
    >>> cfsolve.load_record("results.jsonl") == results
    True
    """
    record = read_whole(path)
    return Audit(record) if record.header.grouping else all_results(record)


def verify(
    path: str | PathLike[str],
    model: Any,
    *,
    plausibility: Any = None,
    rows: Any = None,
    prove: bool = False,
    time_limit: float | None = 10,
    n_jobs: int | None = -1,
) -> Verification:
    """Recheck a record: that it is whole, that this model made it, and that each plan is valid and rightly priced.

    Parameters
    ----------
    path : str or path-like
        Saved results or a saved audit.
    model : fitted model, list of them, or Explainer
        What the record was made with.
    plausibility : fitted outlier detector, optional
        The plausibility model that the record was made with. An explainer brings its own.
    rows : table, optional
        The rows that the record should be about, in its order.
    prove : bool, default False
        Whether to solve each claim again, by the other exact route where there is one. Only this catches a false
        "optimal" or "infeasible".
    time_limit : float or None, default 10
        The most seconds to spend on proving one claim. None sets no limit.
    n_jobs : int or None, default -1
        The number of cores to prove with. -1 uses them all.

    Returns
    -------
    Verification
        It is true if the record passed, and lists the faults if it did not.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> X, y = cfsolve.make_loans()
    >>> X = X[["income", "debt_payments", "savings"]]
    >>> model = DecisionTreeClassifier(max_depth=3, random_state=0).fit(X, y)
    >>> declined = X[model.predict(X) == "declined"]
    >>> results = cfsolve.Explainer(model, X).explain_many(declined.head(2), "approved")
    >>> results.save("results.jsonl")
    >>> cfsolve.verify("results.jsonl", model, prove=True)
    Verified. The answers to 2 rows are valid, allowed and rightly priced.
    Claims proved again: 2
    """
    if isinstance(model, Explainer):
        model, plausibility = model.model, model.plausibility if plausibility is None else plausibility
    try:
        verifier = Verifier(read_record(path), model, plausibility)
    except DamagedRecordError as error:
        return Verification([Fault(str(error))])
    verifier.run(rows, prove, {"time_limit": time_limit, "n_jobs": n_jobs})
    return verifier.verification
