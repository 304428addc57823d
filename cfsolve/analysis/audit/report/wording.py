"""An audit's figures and findings in plain words, for the page and the terminal alike."""

import math
from collections.abc import Iterator
from decimal import Decimal
from typing import Any, NamedTuple

import pandas as pd

from cfsolve.analysis.audit.report.audited import Audited
from cfsolve.problem.costs import tolerance
from cfsolve.problem.target import describe
from cfsolve.results.display import count
from cfsolve.results.records.record import MAIN
from cfsolve.support.text import show

NOTHING = "n/a"
_MOST_NAMED = 4  # groups in a sentence


class Format(NamedTuple):
    """How to write a kind of figure."""

    scale: float = 1
    spec: str = ".3g"
    unit: str = ""

    def one(self, value: float) -> str:
        if math.isnan(value):
            return NOTHING
        if math.isinf(value):
            return "no limit"
        text = format(value * self.scale + 0.0, self.spec)
        if "e" in text:  # a lay reader may not know 5e-05
            text = format(Decimal(text), "+f" if "+" in self.spec else "f")
        # A share of one in ten thousand must not read as nobody, nor its complement as everybody.
        if self.scale == 100 and abs(float(text)) in (0, 100) and abs(value) not in (0, 1):
            text = format(value * 100, self.spec.replace(".1f", ".4f")).rstrip("0")
        return (text.lstrip("+") if value == 0 else text) + self.unit

    def span(self, low: float, high: float) -> str:
        """One figure if the ends agree to within what `optimal` means."""
        if math.isnan(low) or math.isnan(high):
            return NOTHING
        if math.isinf(low) or math.isinf(high):
            if math.isinf(low) == math.isinf(high):
                return "unbounded"
            return f"at least {self.one(low)}" if math.isinf(high) else f"at most {self.one(high)}"
        if high - low <= 4 * tolerance(abs(high)) * (self.scale == 1) or self.one(low) == self.one(high):
            return self.one(high)
        return f"{self.one(low)} to {self.one(high)}"

    def bounds(self, line: Any, measure: str = "") -> str:
        prefix = measure and f"{measure}_"
        return self.span(line[f"{prefix}low"], line[f"{prefix}high"])


SHARE = Format(100, ".1f", "%")
POINTS = Format(100, "+.1f")
NUMBER = Format()
CHANGE = Format(spec="+.3g")
COUNT = Format(spec=",.0f")


def group_names(audit: Audited) -> list[str]:
    return [", ".join(map(show, label)) for label in audit.grouping.labels]


def title(audit: Audited) -> str:
    return f"Recourse audit by {' and '.join(map(show, audit.grouping.names))}"


def no_recourse(line: Any) -> str:
    return SHARE.span(1 - line["recourse_high"], 1 - line["recourse_low"])


def question(audit: Audited) -> str:
    asked = audit.record.header.questions[MAIN]
    cap = "any number of features" if asked.k is None else f"at most {count(asked.k, 'feature')}"
    return f"The wanted outcome is {describe(asked.target)}, and a plan may change {cap}."


def findings(audit: Audited) -> Iterator[str]:
    """What a reader must not miss, most basic first."""
    total = audit.overall
    yield _coverage(total)
    if total["n_failed"]:
        yield (
            f"The model could not take {total['n_failed']:,} of the rows. They count towards each group's size and "
            "widen its denial rate, and are in no other figure."
        )
    yield from _misleading_burdens(audit)
    if reversed_ := _named(audit, audit.by_cost["reversal"].to_numpy().reshape(len(audit.by_group), -1)[:, 0]):
        yield (
            f"Reversal: whether the mean burden is above or below the reference's depends on how cost is counted, "
            f"for {reversed_}."
        )
    if total["n_direct_high"]:
        yield (
            f"Of the denied, {COUNT.bounds(total, 'n_direct')} would be accepted if only their sensitive features "
            "differed."
        )
    if small := _named(audit, audit.by_group["small"] & (audit.by_group["n"] > 0)):
        yield f"Small groups, whose figures may be largely chance: {small}."


def _coverage(total: pd.Series) -> str:
    if not total["n_denied"]:
        return f"None of the {total['n']:,} rows is denied."
    denied = f"Of {total['n']:,} rows, the model denies {total['n_denied']:,}."
    if total["n_undecided"]:
        return f"{denied} The search left {total['n_undecided']:,} of them undecided, so figures are proved ranges."
    return (
        f"{denied} Each is settled by proof: {total['n_denied'] - total['n_no_recourse']:,} with a cheapest plan, "
        f"and {total['n_no_recourse']:,} with none at all."
    )


def _misleading_burdens(audit: Audited) -> Iterator[str]:
    """Mean burden leaves out those with no recourse, so the worse-off group can have the lower one."""
    lines, names, r = audit.by_group.to_dict("records"), group_names(audit), audit.grouping.reference
    pairs = [pair for g in range(len(lines)) for pair in ((g, r), (r, g))]
    misleading = [
        (a, b)
        for a, b in pairs
        if lines[a]["burden_high"] + tolerance(lines[a]["burden_high"]) < lines[b]["burden_low"]
        and lines[a]["recourse_high"] < lines[b]["recourse_low"]
    ]
    for a, b in misleading[:_MOST_NAMED]:
        yield (
            f"Burden alone would mislead: it is lower for {names[a]} than for {names[b]}, but "
            f"{no_recourse(lines[a])} of the denied have no recourse, against {no_recourse(lines[b])}."
        )
    if len(misleading) > _MOST_NAMED:
        yield f"The same holds for {len(misleading) - _MOST_NAMED:,} more pairs of groups."


def _named(audit: Audited, chosen: Any) -> str:
    names = [name for name, is_chosen in zip(group_names(audit), chosen, strict=True) if is_chosen]
    rest = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return "; ".join(names[:_MOST_NAMED]) + rest
