"""Verifies a record against a model."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cfsolve.analysis.audit.flips import count_flips
from cfsolve.analysis.audit.freezing import sensitive_in
from cfsolve.analysis.audit.tables import AuditTables
from cfsolve.analysis.solving import solve_rows
from cfsolve.analysis.verification.checks import Faults, ResultChecker, confirmed, refutations
from cfsolve.errors import CfsolveError
from cfsolve.explain.explainer import Explainer
from cfsolve.explain.internals import job_of, model_set_of, rebuilt
from cfsolve.problem.rows import as_table, many_rows
from cfsolve.results.records.data_hash import data_hash, labels_hash
from cfsolve.results.records.model_hash import has_hash
from cfsolve.results.records.read import RecordFile
from cfsolve.results.records.record import DIRECT, MAIN, Record, versions
from cfsolve.support.arrays import Indices
from cfsolve.support.text import show

_FAULTS_SHOWN = 20
_PROVED_AT_ONCE = 8192
_OTHER_ROUTE = {"search": "cpsat", "cpsat": "exact"}


class Fault(NamedTuple):
    """One thing that is wrong with a record.

    Attributes
    ----------
    what : str
        What is wrong.
    row : hashable or None
        The label of the row that it concerns, or None if it concerns the whole record.

    Examples
    --------
    >>> cfsolve.Fault("the cost is not that of the changes", row=7).row
    7
    """

    what: str
    row: Hashable = None


@dataclass(repr=False)
class Verification:
    """What `verify` found. It is true if the record passed.

    Attributes
    ----------
    ok : bool
        Whether there is no fault, and every claim that was to be proved again was.
    faults : list of Fault
        Each fault in words, with the label of its row.
    notes : list of str
        Remarks that do not fail the record.
    n_rows : int
        The number of rows in the record.
    n_proved : int or None
        The number of claims that a second solve confirmed. It is None if there was no second solve.
    n_unconfirmed : int
        The number of claims that the second solve could neither confirm nor refute within its limits.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> X, y = cfsolve.make_loans()
    >>> X = X[["income", "debt_payments", "savings"]]
    >>> model = DecisionTreeClassifier(max_depth=3, random_state=0).fit(X, y)
    >>> declined = X[model.predict(X) == "declined"]
    >>> results = cfsolve.Explainer(model, X).explain_many(declined.head(2), "approved")
    >>> results.save("results.jsonl")
    >>> verification = cfsolve.verify("results.jsonl", model.set_params(max_depth=4).fit(X, y))
    >>> verification.ok
    False
    >>> verification.faults[0].what
    'the model, or the plausibility model, is not the one that the record was made with'
    """

    faults: list[Fault] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    n_rows: int = 0
    n_proved: int | None = None
    n_unconfirmed: int = 0

    @property
    def ok(self) -> bool:
        """Whether there is no fault, and every claim that was to be proved again was."""
        return not self.faults and not self.n_unconfirmed

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        if self.faults:
            lines = [f"FAILED. Faults found: {len(self.faults):,}"]
        elif self.n_unconfirmed:
            lines = [f"NOT CONFIRMED. No fault was found, but {self.n_unconfirmed:,} claims were not proved again."]
        else:
            lines = [f"Verified. The answers to {self.n_rows:,} rows are valid, allowed and rightly priced."]
        for what, row in self.faults[:_FAULTS_SHOWN]:
            lines.append(f"  {what}" if row is None else f"  row {show(row)}: {what}")
        if len(self.faults) > _FAULTS_SHOWN:
            lines.append(f"  ... and {len(self.faults) - _FAULTS_SHOWN:,} more")
        if self.n_proved is not None:
            lines.append(f"Claims proved again: {self.n_proved:,}")
        elif not self.faults:
            lines.append("Claims that an answer is cheapest, or that there is none, were not proved again.")
        return "\n".join([*lines, *self.notes])


class Verifier:
    """Runs the checks on one record, and gathers what they find in `verification`."""

    def __init__(self, record_file: RecordFile, model: Any, plausibility: Any) -> None:
        self._record_file, self._model, self._plausibility = record_file, model, plausibility
        self.record: Record = record_file.record
        self.verification = Verification(n_rows=len(self.record.table))

    def run(self, rows: Any, prove: bool, options: dict[str, Any]) -> None:
        self.fail(self._file_faults())
        header = self.record.header
        if rows is not None and not self._holds(rows):
            self.fail(["the rows given are not those of the record"])
        assumptions = dict.fromkeys(text for question in header.questions.values() for text in question.assumptions)
        self.verification.notes += assumptions
        try:
            cost: Any = header.questions[MAIN].cost
            main = Explainer(
                self._model,
                header.schema,
                cost,
                classes=header.classes,
                plausibility=self._plausibility,
                columnwise=bool(assumptions),
            )
            if main.schema != header.schema:
                raise CfsolveError("It takes other columns.")
            model_set_of(main).judge(header.questions[MAIN].target)
        except CfsolveError as error:
            self.fail([f"the model does not fit the record. {error}"])
            return
        if header.model_hash is None:
            self.verification.notes.append("The record has no hash of its model, so only its answers were compared.")
        elif not has_hash(model_set_of(main), header.model_hash):
            self.fail(["the model, or the plausibility model, is not the one that the record was made with"])
            self._note_other_versions()
        self._check_failed_rows(main)
        for name in header.questions:
            self._check(name, main)
        if header.grouping and not self.verification.faults:
            self._check_sensitive_features(main)
        if self.record.proofs and not self.verification.faults:
            from cfsolve.analysis.audit.proofs import refuted  # It loads the solvers.

            profiles = AuditTables(self.record).profiles if self.record.proofs.profiles else []
            self.fail(refuted(main, self.record, profiles, options["time_limit"]))
        if prove and not self.verification.faults:
            self.verification.n_proved = 0
            for name in header.questions:
                self._prove(name, main, options)

    def fail(self, faults: Iterable[str]) -> None:
        self.verification.faults += map(Fault, faults)

    def fail_rows(self, positions: Indices, faults: Faults, name: str = MAIN) -> None:
        for wrong, what in faults:
            text = what if name == MAIN else f"{what} ({name})"
            self.verification.faults += [Fault(text, row) for row in self.record.table.index[positions[wrong]].tolist()]

    def _note_other_versions(self) -> None:
        here = versions()
        recorded = self.record.header.versions.items()
        if others := [f"{name} {version}" for name, version in recorded if here.get(name, version) != version]:
            self.verification.notes.append(
                f"The record was made with {', '.join(map(show, others))}. Other versions can change a model's hash."
            )

    def _file_faults(self) -> Iterator[str]:
        record, header = self.record, self.record.header
        yield from (f"line {number} was changed, added or moved" for number in self._record_file.altered)
        if not self._record_file.finished or len(record.table) != header.count:
            ending = "" if self._record_file.finished else " and no last line"
            yield f"the record is not whole: it has {len(record.table):,} of {header.count:,} rows{ending}"
            return
        if data_hash(record.table, header.schema) != header.data_hash:
            yield "the rows do not have the recorded hash"
        if labels_hash(record.table.index, record.groups) != header.labels_hash:
            yield "the rows' index and groups do not have the recorded hash"
        controls, strata = header.controls, record.strata
        if controls and strata is not None and labels_hash(record.table.index, strata) != controls.hash:
            yield "the rows' control features do not have the recorded hash"

    def _holds(self, rows: Any) -> bool:
        table = as_table(rows, self.record.layout)
        many_rows(table.iloc[:0], self.record.layout)
        return data_hash(table, self.record.header.schema) == self.record.header.data_hash

    def _check_failed_rows(self, main: Explainer) -> None:
        """Calling a row failed must be no way to leave it out."""
        record = self.record
        failed = np.flatnonzero(~np.any([each.asked for each in record.result_arrays.values()], axis=0))
        question, quick = record.header.questions[MAIN], {"time_limit": 0, "max_evaluations": 1, "n_jobs": 1}
        fresh, _ = solve_rows(main, question, record.table.iloc[failed], quick)
        self.fail_rows(failed, [(fresh.asked, "it is recorded as failed, but the model takes it")])

    def _check_sensitive_features(self, main: Explainer) -> None:
        """Find again which features hold the sensitive ones, and count the flips again. Version 1 did neither."""
        record, header = self.record, self.record.header
        assert header.grouping is not None
        if header.version == 1 and record.flips is None:
            return
        held = sensitive_in(record.table, header.schema, header.grouping, record.groups)
        judge = model_set_of(main).without_plausibility().judge(header.questions[MAIN].target)
        if set().union(*held) != set(header.grouping.frozen):
            self.fail(["the frozen features are not those that hold the sensitive ones"])
        elif count_flips(record, judge, held) != record.flips:
            self.fail(["the flips are not those that the model gives"])

    def _check(self, name: str, main: Explainer) -> None:
        question, result_arrays = self.record.header.questions[name], self.record.result_arrays[name]
        model_set = model_set_of(main).without_plausibility() if name == DIRECT else model_set_of(main)
        checker = ResultChecker(question, model_set.judge(question.target))
        for positions, rows in self.record.batches(np.flatnonzero(result_arrays.asked)):
            self.fail_rows(positions, checker.faults(rows, result_arrays.take(positions)), name)

    def _prove(self, name: str, main: Explainer, options: dict[str, Any]) -> None:
        question, result_arrays = self.record.header.questions[name], self.record.result_arrays[name]
        explainer = main if name == MAIN else rebuilt(main, question.schema, question.cost, name != DIRECT)
        claims = result_arrays.denied & (result_arrays.lower_bound > 0)
        routes = pd.Series(result_arrays.solved_by).map(_OTHER_ROUTE).fillna("auto").to_numpy()
        if job_of(explainer, question.target, question.k).question.fallback:
            routes = np.full(len(routes), "auto")
        for route in sorted(set(routes[claims])):
            waiting = np.flatnonzero(claims & (routes == route))
            for positions in np.array_split(waiting, len(waiting) // _PROVED_AT_ONCE + 1):
                claimed = result_arrays.take(positions)
                fresh, _ = solve_rows(
                    explainer, question, self.record.table.iloc[positions], options | {"backend": route}
                )
                faults = list(refutations(claimed, fresh, question.minimize == "changes"))
                self.fail_rows(positions, faults, name)
                standing, proved = ~np.any([wrong for wrong, _ in faults], axis=0), confirmed(claimed, fresh)
                self.verification.n_proved = (self.verification.n_proved or 0) + int((standing & proved).sum())
                self.verification.n_unconfirmed += int((standing & ~proved).sum())
