"""Loading and verifying saved results and audits."""

from os import PathLike
from typing import Any

import numpy as np

from cfsolve.analysis.audit.direct import only_sensitive
from cfsolve.analysis.audit.result import Audit
from cfsolve.analysis.verification.verifier import Fault, Verification, Verifier
from cfsolve.explain.explainer import Explainer
from cfsolve.results.records.read import DamagedRecordError, read_record, read_whole
from cfsolve.results.records.record import DIRECT, MAIN
from cfsolve.results.restore import all_results
from cfsolve.results.result import Results


def load_record(path: str | PathLike[str]) -> Results | Audit:
    """What `save` wrote. It needs no model, runs no code, and refuses a file that was changed or cut short."""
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
    """Recheck a record against a model, a list of them or an explainer, and against `rows` if they are given.

    With `prove`, each claim is solved again, by the other exact route where there is one.
    """
    if isinstance(model, Explainer):
        model, plausibility = model.model, model.plausibility if plausibility is None else plausibility
    try:
        verifier = Verifier(read_record(path), model, plausibility)
    except DamagedRecordError as error:
        return Verification([Fault(str(error))])
    if verifier.record.header.grouping:
        _check_audit(verifier)
    verifier.run(rows, prove, {"time_limit": time_limit, "n_jobs": n_jobs})
    return verifier.outcome


def _check_audit(verifier: Verifier) -> None:
    """That the record asks what an audit asks, and of every denied row."""
    record = verifier.record
    questions, grouping, schema = record.header.questions, record.header.grouping, record.header.schema
    assert grouping is not None
    frozen = tuple(dict.fromkeys(schema[name].name for name in grouping.names if name in schema))
    if frozen != grouping.frozen or any(schema[name].mutable for name in frozen):
        verifier.fail(["a sensitive feature was not frozen"])
    if frozen and DIRECT not in questions:
        verifier.fail(["direct dependence was not examined"])
    main, denied = questions[MAIN], record.result_arrays[MAIN].denied
    for name, question in questions.items():
        expected = (only_sensitive(schema, frozen), None) if name == DIRECT else (schema, main.k)
        if (question.schema, question.k, question.target) != (*expected, main.target):
            verifier.fail([f"the question {name!r} does not match the audit's"])
        if name != MAIN:
            wrong = record.result_arrays[name].asked != denied
            verifier.fail_rows(np.arange(len(denied)), iter([(wrong, "an answer is absent or out of place")]), name)
