"""Runs a recourse tool on every row, in threads, and prints or writes what it finds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd

from cfsolve.cli.files.spelling import Spellings
from cfsolve.cli.loading import Request
from cfsolve.cli.options import Texts
from cfsolve.cli.output import note_remarks, say, write_frame
from cfsolve.errors import CfsolveError, listing
from cfsolve.explain.alternatives import Alternatives
from cfsolve.explain.diagnosis.run import Diagnosis
from cfsolve.explain.frontier import Frontier
from cfsolve.explain.internals import model_set_of, reasons_of
from cfsolve.explain.ranges.run import SafeRanges
from cfsolve.results.display import answer_text
from cfsolve.results.letters.template import LetterTemplate
from cfsolve.results.letters.write import require_restricted
from cfsolve.results.reasons import Reason, RowReasons
from cfsolve.results.result import Result
from cfsolve.solvers.backend import Watch
from cfsolve.solvers.threads import count_workers, map_chunks
from cfsolve.support.text import count, show, text_table

T = TypeVar("T")
RangedResult = tuple[Result, SafeRanges | None]


@dataclass(frozen=True)
class ByRow:
    """This runs the recourse commands on a request's rows, and has one method for each."""

    request: Request
    search: dict[str, Any]
    n_jobs: int
    output: Path | None

    def frontiers(self, max_k: int) -> list[Frontier]:
        found = self._ask(self.request.explainer.frontier, max_k)
        self._report(found, repr, lambda results: results.to_frame().reset_index())
        return found

    def alternatives(self, k: int | None, n: int) -> None:
        self._report(self._ask(self.request.explainer.alternatives, k, n), repr, _alternatives_table)

    def diagnoses(self, k: int | None) -> None:
        self._report(self._ask(self.request.explainer.diagnose, k), repr, Diagnosis.to_frame)

    def safe_ranges(self, k: int | None) -> None:
        self._report(self._plans(k, with_ranges=True), _ranges_text, _ranges_table)

    def advice(self, k: int | None, with_ranges: bool, template: Path | None, names: Texts) -> None:
        """Write each row's letter. Whatever would refuse every letter is found out before any row is solved."""
        require_restricted(self.request.explainer.schema)
        LetterTemplate(template)
        outcomes = _outcomes(names, model_set_of(self.request.explainer).deciding[0].classes or [])

        def letter(plan: RangedResult) -> str:
            return plan[0].to_text(plan[1], template, outcomes=outcomes)

        def table(plan: RangedResult) -> pd.DataFrame:
            return pd.DataFrame([{"status": str(plan[0].status), "text": letter(plan)}])

        self._report(self._plans(k, with_ranges), letter, table)

    def reasons(self, n: int) -> None:
        found = reasons_of(self.request.explainer, self.request.rows, self.request.target, n, self.n_jobs)
        self._report(found, _reasons_text, _reasons_table)

    def _ask(self, tool: Callable[..., T], *caps: int | None) -> list[T]:
        rows = self.request.rows
        return self._map(lambda i: tool(rows.iloc[[i]], self.request.target, *caps, **self.search), range(len(rows)))

    def _plans(self, k: int | None, with_ranges: bool) -> list[RangedResult]:
        def ranged(plan: Result) -> RangedResult:
            return plan, explainer.safe_ranges(plan, **self.search) if with_ranges and plan.changes else None

        explainer = self.request.explainer
        plans = explainer.explain_many(self.request.rows, self.request.target, k, n_jobs=self.n_jobs, **self.search)
        note_remarks(plans)
        return self._map(ranged, list(plans))

    def _report(self, found: Sequence[T], text: Callable[[T], str], table: Callable[[T], pd.DataFrame]) -> None:
        """Print what was found, or write it under the rows' keys. A diagnosis solves once more to be shown."""
        index = self.request.rows.index
        if self.output is None:
            for key, each in zip(index, self._map(text, found), strict=True):
                say(f"{show(index.name)} {show(key)}: {each}\n")
        else:
            tables = self._map(table, found)
            write_frame(lambda: pd.concat(tables).set_axis(index.repeat(list(map(len, tables)))), self.output)

    def _map(self, work: Callable[[Any], T], items: Sequence[Any]) -> list[T]:
        watch = Watch()

        def counted(position: int) -> T:
            watch.check()
            done = work(items[position])
            watch.rows_done += 1
            return done

        positions = pd.Series(range(len(items)))
        workers = count_workers(self.n_jobs, model_set_of(self.request.explainer))
        return map_chunks(lambda chunk: list(map(counted, chunk)), positions, workers, watch, progress=True)


def _alternatives_table(plans: Alternatives) -> pd.DataFrame:
    """Return a line for each plan, or one with the status alone."""
    lines = plans.to_frame().reset_index().astype({"plan": "Int64", "n_changes": "Int64"})
    return lines if len(plans) else lines.reindex([0]).assign(status="infeasible" if plans.exhausted else "unknown")


def _outcomes(names: Texts, classes: list[Any]) -> dict[Any, str]:
    outcomes, known = {}, Spellings(classes)
    for text in names or ():
        label, _, name = text.rpartition("=")  # A class such as <=50K has the mark too.
        if label not in known or not name:
            raise CfsolveError(f"--outcome is {text!r}. Write it as CLASS=TEXT, for one of {listing(classes)}.")
        outcomes[known.get(label)] = name
    return outcomes


def _reasons_text(found: RowReasons) -> str:
    if found.is_accepted or not found.reasons:
        return "already gets the target" if found.is_accepted else "no feature gains anything alone"
    lines = [
        (show(name), show(value), show(best), f"{gain:.4g}", *("yes" if flag else "no" for flag in flags))
        for name, value, best, gain, *flags in found.reasons
    ]
    remark = "" if found.proved else ", from a sample of each feature's values"
    return "\n".join([count(len(lines), "reason") + remark, *text_table([Reason._fields, *lines], right=[1, 2, 3])])


def _reasons_table(found: RowReasons) -> pd.DataFrame:
    """Return a line for each reason, or one that says only whether the row is accepted."""
    reasons = [] if found.is_accepted else found.reasons
    lines: list[tuple[Any, ...]] = [(found.is_accepted, rank, *reason) for rank, reason in enumerate(reasons, 1)]
    empty = (found.is_accepted, *[None] * (1 + len(Reason._fields)))
    return pd.DataFrame(lines or [empty], columns=["accepted", "rank", *Reason._fields], dtype=object)


def _ranges_text(plan: RangedResult) -> str:
    result, ranges = plan
    if ranges is None:
        return answer_text(result)
    lines = [
        f"  {show(name)}: " + (" to " if isinstance(span, tuple) else ", ").join(map(show, span))
        for name, span in ranges.items()
    ]
    remark = "" if ranges.widest else "; a limit cut in, so there may be wider ranges"
    return "\n".join([answer_text(result), f"Every combination of these works{remark}:", *lines])


def _ranges_table(plan: RangedResult) -> pd.DataFrame:
    """Return a line for each changed feature, or one with the status alone."""
    result, ranges = plan
    columns = ["status", "feature", "old", "new", "low", "high", "categories", "widest"]
    if ranges is None:
        return pd.DataFrame([[str(result.status), *[None] * (len(columns) - 1)]], columns=columns, dtype=object)
    lines = []
    for name, span in ranges.items():
        ends = (*span, None) if isinstance(span, tuple) else (None, None, "; ".join(map(show, span)))
        lines.append([str(result.status), name, *result.changes[name], *ends, ranges.widest])
    return pd.DataFrame(lines, columns=columns, dtype=object)
