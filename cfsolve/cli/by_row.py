"""Runs a recourse tool on every row, in threads, and prints or writes what it finds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd

from cfsolve.cli.loading import Request
from cfsolve.cli.output import answer_text, note_remarks, say, write_frame
from cfsolve.explain.alternatives import Alternatives
from cfsolve.explain.diagnosis.run import Diagnosis
from cfsolve.explain.frontier import Frontier
from cfsolve.explain.internals import model_set_of
from cfsolve.explain.ranges.run import SafeRanges
from cfsolve.results.result import Result
from cfsolve.solvers.backend import Watch
from cfsolve.solvers.threads import count_workers, map_chunks
from cfsolve.support.text import show

T = TypeVar("T")
RangedResult = tuple[Result, SafeRanges | None]


@dataclass(frozen=True)
class ByRow:
    """Has one method for each recourse command."""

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

    def advice(self, k: int | None, with_ranges: bool) -> None:
        self._report(self._plans(k, with_ranges), _letter, _letter_table)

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


def _letter(plan: RangedResult) -> str:
    result, ranges = plan
    return result.to_text(ranges)


def _letter_table(plan: RangedResult) -> pd.DataFrame:
    return pd.DataFrame([{"status": str(plan[0].status), "text": _letter(plan)}])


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
