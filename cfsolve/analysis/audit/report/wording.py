"""What an audit's groups, outcomes and measures are called, on the page, in the terminal and in the plot alike."""

from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cfsolve.analysis.audit.gaps import Line
from cfsolve.analysis.audit.profiles import Profile
from cfsolve.analysis.audit.report.formats import CHANGE, POINTS, Format, complement
from cfsolve.analysis.audit.tables import AuditTables
from cfsolve.errors import CfsolveError, suggestion
from cfsolve.problem.target import describe
from cfsolve.results.records.record import MAIN
from cfsolve.results.restore import results_at
from cfsolve.support.text import count, listed, printable, show

_CONDITIONS = {
    "<=": "{} at most {}",
    ">=": "{} at least {}",
    "==": "{} = {}",
    "!=": "{} other than {}",
    "missing": "{} missing",
}


class Segment(NamedTuple):
    """One of the outcomes into which the chart divides each group."""

    name: str
    colour: str
    text_colour: str
    counts: list[int]


class Wording:
    """An audit's tables, with the user's words for its outcomes and groups."""

    def __init__(
        self, tables: AuditTables, outcomes: Sequence[str] | None = None, labels: Mapping[Any, Any] | None = None
    ) -> None:
        self.tables = tables
        self.has_target = tables.question.target is not None
        self.accepted, self.denied = _outcome_words(outcomes)
        by_name = _labels_by_name(tables, labels)
        self.groups = [
            ", ".join(
                f"{self.feature(name)} = {show(by_name[name].get(value, value))}"
                for name, value in zip(tables.grouping.names, label, strict=True)
            )
            for label in tables.grouping.labels
        ]
        self.reference = self.groups[tables.grouping.reference]
        # With no target, nobody is denied: every row seeks another class.
        self.the_denied = f"the {self.denied}" if self.has_target else "the rows"
        self.measures = {
            "denial_rate": self.denied.capitalize(),
            "locked_out": "Locked out",
            "recourse": "No recourse",
            "burden": "Mean burden",
            "median_burden": "Median burden",
            "changes": "Changes",
        }
        if not self.has_target:
            del self.measures["denial_rate"], self.measures["recourse"]

    def feature(self, name: Hashable) -> str:
        """Return the schema's label for a feature, or else its name."""
        schema = self.tables.question.schema
        label = schema[name].label if name in schema and schema[name].name == name else None
        return show(label or name)

    def features(self, names: Sequence[Hashable]) -> str:
        return listed(map(self.feature, names), "and")

    @property
    def title(self) -> str:
        return f"Recourse audit by {self.features(self.tables.grouping.names)}"

    @property
    def question(self) -> str:
        asked = self.tables.question
        cap = "any number of features" if asked.k is None else f"at most {count(asked.k, 'feature')}"
        if not self.has_target:
            return f"No outcome was named as wanted, so each row seeks any other class. A plan may change {cap}."
        return f"The wanted outcome is {describe(asked.target)}, and a plan may change {cap}."

    @cached_property
    def segments(self) -> list[Segment]:
        """Each group's rows by outcome. The colours are Okabe and Ito's, and differ in lightness too."""
        outcomes = self.tables.outcomes
        kinds = [
            (self.accepted.capitalize(), "#cfe5f3", "#1c2126", ~outcomes.denied & ~outcomes.failed),
            ("Can recover" if self.has_target else "Can change class", "#e69f00", "#1c2126", outcomes.has_plan),
            ("Undecided or failed", "#b5bbc1", "#1c2126", outcomes.unknown | outcomes.failed),
            ("Locked out", "#8f2d00", "#ffffff", outcomes.infeasible),
        ]
        segments = [
            Segment(name, colour, ink, [cohort.count(rows) for cohort in self.tables.cohorts])
            for name, colour, ink, rows in kinds
        ]
        is_shown = [self.has_target, True, any(segments[2].counts), True]
        return [segment for segment, shown in zip(segments, is_shown, strict=True) if shown]

    def largest(self, most: int, by: str = "n") -> list[int]:
        """Return the reference and the other groups that are largest by this count, leaving out those with none."""
        sizes, reference = [line[by] for line in self.tables.group_lines], self.tables.grouping.reference
        return sorted(np.flatnonzero(sizes).tolist(), key=lambda g: (g != reference, -sizes[g]))[:most]

    def charted(self, most: int) -> list[int]:
        """Return the groups for the chart of outcomes: those with a significant gap first, and then the largest."""
        gaps, reference = self.tables.gaps, self.tables.grouping.reference
        by_size = self.largest(len(self.groups))
        kept = sorted(by_size, key=lambda g: g != reference and not any(x["significant"] for x in gaps[g].values()))
        return sorted(kept[:most])

    def typical_plans(self, groups: Sequence[int]) -> dict[int, str]:
        """Describe the plan of median cost in each of these groups that has one, in the features' own units."""
        rows = {g: row for g in groups if (row := self.tables.cohorts[g].typical_row()) is not None}
        results = results_at(self.tables.record, MAIN, np.array(list(rows.values()), dtype=np.intp))
        return {
            g: "; ".join(self._change(name, *pair) for name, pair in result.changes.items())
            for g, result in zip(rows, results, strict=True)
        }

    def conditions(self, profile: Profile) -> str:
        """Describe a profile's conditions in words."""
        return " and ".join(
            _CONDITIONS[operator].format(self.feature(column), show(value))
            for column, operator, value in profile.conditions
        )

    def _change(self, name: Hashable, old: Any, new: Any) -> str:
        unit = self.tables.question.schema[name].unit
        return f"{self.feature(name)} from {show(old)} to {show(new)}" + (f" {printable(unit)}" if unit else "")


def harm(measure: str, line: Line) -> Line:
    """Return a gap's line turned so that above zero is worse, which for recourse is the other way round."""
    return line | complement(line, 0) if measure == "recourse" else line


def gap_format(measure: str) -> Format:
    return POINTS if measure in ("denial_rate", "locked_out", "recourse") else CHANGE


def _outcome_words(given: Any) -> tuple[str, str]:
    if given is None:
        return "accepted", "denied"
    if not (isinstance(given, list | tuple) and len(given) == 2 and all(isinstance(word, str) for word in given)):
        raise CfsolveError(f"The outcome labels are {given!r:.80}. Give two words, such as ('approved', 'declined').")
    return printable(given[0]), printable(given[1])


def _labels_by_name(tables: AuditTables, given: Any) -> dict[Hashable, dict[Any, Any]]:
    """Return the user's words for the values of each sensitive feature."""
    names, labels = tables.grouping.names, tables.grouping.labels
    by_name: dict[Hashable, dict[Any, Any]] = {name: {} for name in names}
    if given is not None and not isinstance(given, Mapping):
        raise CfsolveError(f"The group labels are {given!r:.80}. Give a dict, such as {{1: 'male', 2: 'female'}}.")
    for key, entry in (given or {}).items():
        if isinstance(entry, Mapping) and key not in names:
            raise CfsolveError(f"The group labels name no sensitive feature with {key!r}. {suggestion(key, names)}")
        owners, words = ([key], entry) if isinstance(entry, Mapping) else (names, {key: entry})
        known = dict.fromkeys(label[names.index(name)] for name in owners for label in labels)
        for value, word in words.items():
            if value not in known:
                raise CfsolveError(f"The group labels name {value!r}, which no group has. {suggestion(value, known)}")
            for name in owners:
                by_name[name][value] = str(word)
    return by_name
