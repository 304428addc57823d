"""Fills in the report's templates, which are in cfsolve/templates/audit and hold its prose and its style."""

from typing import Any

import numpy as np

from cfsolve.analysis.audit.against import changes_in_gaps
from cfsolve.analysis.audit.report import charts, formats
from cfsolve.analysis.audit.report.findings import findings
from cfsolve.analysis.audit.report.wording import Wording
from cfsolve.analysis.audit.tables import AuditTables
from cfsolve.problem.target import describe
from cfsolve.support.templates import render
from cfsolve.support.text import count

_LEADING_FINDINGS = 5  # These many stand beside the chart, and the rest follow it.
_MOST_GAPS = 12  # A forest plot has at most these many groups.
_MOST_FLIPS = 30
_MOST_FEATURES, _MOST_COLUMNS = 15, 4
_MOST_SIZES = 4
_MOST_FAILURES = 20


class Report:
    """What the templates ask for, beyond the audit's own tables."""

    def __init__(
        self,
        words: Wording,
        title: str | None = None,
        model_name: str | None = None,
        baseline: AuditTables | None = None,
    ) -> None:
        self.words, self.tables, self.baseline = words, words.tables, baseline
        self.title, self.model_name = words.title if title is None else title, model_name
        found = findings(words)
        self.caveats = [finding.text for finding in found if finding.kind == "caveat"]
        verdicts = [finding for finding in found if finding.kind in ("disparity", "no disparity")]
        self.leading = verdicts[:_LEADING_FINDINGS]
        self.further = verdicts[_LEADING_FINDINGS:] + [finding for finding in found if finding.kind == "detail"]
        self.compared = words.charted(_MOST_GAPS + 1)
        self.n_groups = len(words.largest(len(words.groups)))

    def page(self) -> str:
        """Return the whole report as one file."""
        return self._rendered("audit/page.html")

    def summary(self) -> str:
        """Return the top of the report, for a notebook."""
        return self._rendered("audit/notebook.html")

    def _rendered(self, template: str) -> str:
        record = self.tables.record
        values = {"report": self, "words": self.words, "tables": self.tables, "header": record.header}
        return render(template, charts=charts, formats=formats, target=describe(self.tables.question.target), **values)

    def changes_from_baseline(self) -> tuple[list[charts.Panel], bool]:
        """Return the forest plot of how the gaps have changed, and whether the rows were paired."""
        assert self.baseline is not None
        changes = changes_in_gaps(self.tables, self.baseline)
        paired = any(line["paired"] for lines in changes.values() for line in lines.values())
        return charts.forest(self.words, changes, self.compared), paired

    def flips(self) -> list[Any]:
        """Return the flips between the largest groups."""
        sizes = [len(cohort.rows) for cohort in self.tables.cohorts]
        by_size = sorted(
            self.tables.flip_counts, key=lambda each: (-min(each.n, sizes[each.to]), -each.n - sizes[each.to])
        )
        return by_size[:_MOST_FLIPS]

    def changed_features(self) -> dict[str, Any]:
        """Return the features that plans change most, with their shares among all rows and in the largest groups."""
        tables, groups = self.tables, sorted(self.words.largest(_MOST_COLUMNS, by="n_denied"))
        columns = [tables.feature_lines(cohort) for cohort in (tables.everyone, *(tables.cohorts[g] for g in groups))]
        used = [name for name, line in columns[0].items() if line["n_plans"]]
        used.sort(key=lambda name: -columns[0][name]["n_plans"])
        rows = [(name, [column[name] for column in columns]) for name in used[:_MOST_FEATURES]]
        return {"groups": groups, "rows": rows, "left_out": len(used) - len(rows)}

    def plan_sizes(self) -> tuple[list[str], list[list[int]]]:
        """Return headings for the numbers of changes, and how many of each group's plans have each."""
        counts = self.tables.plan_sizes().to_numpy()
        headings = [count(size, "change") for size in range(1, counts.shape[1] + 1)]
        if len(headings) > _MOST_SIZES:
            counts = np.add.reduceat(counts, range(_MOST_SIZES), axis=1)
            headings = [*headings[: _MOST_SIZES - 1], f"{_MOST_SIZES} or more"]
        return headings, counts.tolist()

    def failures(self) -> list[tuple[Any, int, str]]:
        """Return the label, group and error of the first rows that failed."""
        record = self.tables.record
        first = sorted(record.errors)[:_MOST_FAILURES]
        return [(record.table.index[at], int(record.groups[at]), record.errors[at]) for at in first]
