"""Verifies a record against a model."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from cfsolve.analysis.audit.direct import only_sensitive
from cfsolve.analysis.audit.flips import count_flips
from cfsolve.analysis.audit.freezing import sensitive_in
from cfsolve.analysis.audit.tables import AuditTables
from cfsolve.analysis.solving import solve_rows
from cfsolve.analysis.verification.checks import Faults, ResultChecker, confirmed, refutations
from cfsolve.analysis.verification.result import Fault, Verification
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

_PROVED_AT_ONCE = 8192
_OTHER_ROUTE = {"search": "cpsat", "cpsat": "exact"}


class Verifier:
    """Runs the checks on one record, and gathers what they find in `verification`."""

    def __init__(self, record_file: RecordFile, model: Any, plausibility: Any) -> None:
        self._record_file, self._model, self._plausibility = record_file, model, plausibility
        self.record: Record = record_file.record
        self.verification = Verification(n_rows=len(self.record.table))

    def run(self, rows: Any, prove: bool, options: dict[str, Any]) -> None:
        """Check the file, the model and each result. The dearer checks run only while no fault has been found."""
        header = self.record.header
        if header.grouping:
            self._check_audit_questions()
        self._fail(self._file_faults())
        if rows is not None and not self._holds(rows):
            self._fail(["the rows given are not those of the record"])
        assumptions = dict.fromkeys(text for question in header.questions.values() for text in question.assumptions)
        self.verification.notes += assumptions
        try:
            main = self._explainer(columnwise=bool(assumptions))
        except CfsolveError as error:
            self._fail([f"the model does not fit the record. {error}"])
            return
        self._check_model_hash(main)
        self._check_failed_rows(main)
        for name in header.questions:
            self._check(name, main)
        if header.grouping and not self.verification.faults:
            self._check_sensitive_features(main)
        if self.record.proofs and not self.verification.faults:
            from cfsolve.analysis.audit.proofs import refuted  # It loads the solvers.

            profiles = AuditTables(self.record).profiles if self.record.proofs.profiles else []
            self._fail(refuted(main, self.record, profiles, options["time_limit"]))
        if prove and not self.verification.faults:
            self.verification.n_proved = 0
            for name in header.questions:
                self._prove(name, main, options)

    def _fail(self, faults: Iterable[str]) -> None:
        self.verification.faults += map(Fault, faults)

    def _fail_rows(self, positions: Indices, faults: Faults, name: str = MAIN) -> None:
        for wrong, what in faults:
            text = what if name == MAIN else f"{what} ({name})"
            self.verification.faults += [Fault(text, row) for row in self.record.table.index[positions[wrong]].tolist()]

    def _explainer(self, columnwise: bool) -> Explainer:
        """Return an explainer for the main question, or refuse a model that cannot be asked it."""
        header = self.record.header
        cost: Any = header.questions[MAIN].cost
        main = Explainer(
            self._model,
            header.schema,
            cost,
            classes=header.classes,
            plausibility=self._plausibility,
            columnwise=columnwise,
        )
        if main.schema != header.schema:
            raise CfsolveError("It takes other columns.")
        model_set_of(main).judge(header.questions[MAIN].target)
        return main

    def _check_model_hash(self, main: Explainer) -> None:
        header = self.record.header
        if header.model_hash is None:
            self.verification.notes.append("The record has no hash of its model, so only its answers were compared.")
        elif not has_hash(model_set_of(main), header.model_hash):
            self._fail(["the model, or the plausibility model, is not the one that the record was made with"])
            self._note_other_versions()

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

    def _check_audit_questions(self) -> None:
        """Check that the record asks what an audit asks, and of every denied row."""
        record = self.record
        questions, grouping, schema = record.header.questions, record.header.grouping, record.header.schema
        assert grouping is not None
        frozen = tuple(name for name in grouping.frozen if name in schema)
        named = {schema[name].name for name in grouping.names if name in schema}
        if not named <= set(frozen) or any(schema[name].mutable for name in frozen):
            self._fail(["a sensitive feature was not frozen"])
        if frozen and DIRECT not in questions:
            self._fail(["direct dependence was not examined"])
        main, denied = questions[MAIN], record.result_arrays[MAIN].denied
        for name, question in questions.items():
            expected = (only_sensitive(schema, frozen), None) if name == DIRECT else (schema, main.k)
            if (question.schema, question.k, question.target) != (*expected, main.target):
                self._fail([f"the question {name!r} does not match the audit's"])
            if name != MAIN:
                wrong = record.result_arrays[name].asked != denied
                self._fail_rows(np.arange(len(denied)), [(wrong, "a result is absent or out of place")], name)

    def _check_failed_rows(self, main: Explainer) -> None:
        """Check that each row recorded as failed does fail, so that no row can be left out by calling it so."""
        record = self.record
        failed = np.flatnonzero(~np.any([each.asked for each in record.result_arrays.values()], axis=0))
        question, quick = record.header.questions[MAIN], {"time_limit": 0, "max_evaluations": 1, "n_jobs": 1}
        fresh, _ = solve_rows(main, question, record.table.iloc[failed], quick)
        self._fail_rows(failed, [(fresh.asked, "it is recorded as failed, but the model takes it")])

    def _check_sensitive_features(self, main: Explainer) -> None:
        """Find again which features hold the sensitive ones, and count the flips again. Version 1 did neither."""
        record, header = self.record, self.record.header
        assert header.grouping is not None
        if header.version == 1 and record.flips is None:
            return
        held = sensitive_in(record.table, header.schema, header.grouping, record.groups)
        judge = model_set_of(main).without_plausibility().judge(header.questions[MAIN].target)
        if set().union(*held) != set(header.grouping.frozen):
            self._fail(["the frozen features are not those that hold the sensitive ones"])
        elif count_flips(record, judge, held) != record.flips:
            self._fail(["the flips are not those that the model gives"])

    def _check(self, name: str, main: Explainer) -> None:
        question, result_arrays = self.record.header.questions[name], self.record.result_arrays[name]
        model_set = model_set_of(main).without_plausibility() if name == DIRECT else model_set_of(main)
        checker = ResultChecker(question, model_set.judge(question.target))
        for positions, rows in self.record.batches(np.flatnonzero(result_arrays.asked)):
            self._fail_rows(positions, checker.faults(rows, result_arrays.take(positions)), name)

    def _prove(self, name: str, main: Explainer, options: dict[str, Any]) -> None:
        """Solve one question's claims again, each by the exact route that did not make it where there is one."""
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
                self._fail_rows(positions, faults, name)
                standing, proved = ~np.any([wrong for wrong, _ in faults], axis=0), confirmed(claimed, fresh)
                self.verification.n_proved = (self.verification.n_proved or 0) + int((standing & proved).sum())
                self.verification.n_unconfirmed += int((standing & ~proved).sum())
