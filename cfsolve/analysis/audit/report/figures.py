"""The report's sections of figures."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from cfsolve.analysis.audit.report.audited import Audited
from cfsolve.analysis.audit.report.plots import MOST_CURVES, Curve, bar, curve_plot, round_ticks
from cfsolve.analysis.audit.report.wording import (
    CHANGE,
    COUNT,
    NOTHING,
    NUMBER,
    POINTS,
    SHARE,
    Format,
    group_names,
    no_recourse,
)
from cfsolve.results.display import count
from cfsolve.results.records.record import MAIN
from cfsolve.support.markup import Html, join, table, tag
from cfsolve.support.text import show

_MOST_FEATURES = 15
_MOST_COLUMNS = 5  # groups side by side
_MOST_SIZES = 6
_CURVE_POINTS = 361
_PLOTTED_SHARE = 0.99  # of the plans; the dearest few would squeeze the rest into a corner
_GAPS = {
    "denial_rate": ("Denied, in points", POINTS),
    "recourse": ("No recourse, in points", POINTS),
    "burden": ("Mean burden", CHANGE),
    "median_burden": ("Median burden", CHANGE),
    "changes": ("Changes", CHANGE),
}


def _cell(form: Format, line: Any, measure: str = "") -> Html:
    """The proved figure, over its sampling interval."""
    interval = form.bounds(line, f"{measure}_ci" if measure else "ci")
    return join([form.bounds(line, measure), "" if interval == NOTHING else tag("small", f"[{interval}]")])


def _complement(line: Any, whole: float, measure: str = "") -> dict[str, float]:
    """The bounds and the interval of `whole` less the measure."""
    prefix = measure and f"{measure}_"
    ends = {"low": "high", "high": "low", "ci_low": "ci_high", "ci_high": "ci_low"}
    return {end: whole - line[prefix + other] for end, other in ends.items()}


def _by_group(audit: Audited, frame: Any) -> list[list[Any]]:
    """The lines of a table that has equally many for each group."""
    lines, groups = frame.to_dict("records"), len(audit.grouping.labels)
    size = len(lines) // groups
    return [lines[g * size : (g + 1) * size] for g in range(groups)]


def _largest(audit: Audited, most: int) -> list[int]:
    """The reference and the groups with the most denied, if they have any."""
    denied = audit.by_group["n_denied"].to_numpy()
    ranked = sorted(np.flatnonzero(denied).tolist(), key=lambda g: (g != audit.grouping.reference, -denied[g]))
    return sorted(ranked[:most])


def _left_out(audit: Audited, shown: list[int]) -> str:
    left_out = int((audit.by_group["n_denied"] > 0).sum()) - len(shown)
    return f" The {left_out:,} groups with the fewest denied are not shown here." if left_out else ""


def curve(audit: Audited) -> Iterator[Html]:
    shown, names = _largest(audit, MOST_CURVES), group_names(audit)
    if not shown:
        return
    found = audit.record.result_arrays[MAIN]
    plan_costs = found.cost[found.answered & found.denied]
    ticks = round_ticks(np.quantile(plan_costs, _PLOTTED_SHARE, method="higher") if len(plan_costs) else 1.0)
    costs = np.linspace(0, ticks[-1], _CURVE_POINTS)
    lines = _by_group(audit, audit.curve(costs))
    curves = [Curve(names[g], *(np.array([at[end] for at in lines[g]]) for end in ("low", "high"))) for g in shown]
    yield tag("h2", "Who can turn a denial round, and at what cost")
    cost = audit.record.header.questions[MAIN].cost
    yield curve_plot(ticks, costs, curves, f"Cost of the changes ({cost} cost)", "Share of the denied with recourse")
    dearer = int((plan_costs > ticks[-1]).sum())
    yield tag(
        "p",
        "Higher is better. Each line is the share of a group's denied rows with a plan that costs no more than that.",
        " A band reaches up to what undecided rows might add." * bool(audit.overall["n_undecided"]),
        f" The dearest plans ({dearer:,}) lie beyond the plot." * bool(dearer),
        _left_out(audit, shown),
        class_="aside",
    )


def groups(audit: Audited) -> Iterator[Html]:
    def cells(name: str, line: Any) -> list[str]:
        return [
            join([name, tag("small", line["note"])]),
            f"{line['n']:,}",
            _cell(SHARE, line, "denial_rate"),
            _cell(SHARE, _complement(line, 1, "recourse")),
            *(_cell(NUMBER, line, measure) for measure in ("burden", "median_burden", "changes")),
        ]

    lines = map(cells, group_names(audit), audit.by_group.to_dict("records"))
    yield tag("h2", "Figures by group")
    header = ["Group", "Rows", "Denied", "No recourse", "Mean burden", "Median burden", "Changes"]
    yield table(header, [*lines, cells("All rows", audit.overall)])
    yield tag(
        "p",
        "No recourse is the share of the denied for whom no allowed change works. Burden is the cost of the cheapest "
        "plan, and leaves those rows out, so read the two together. Upper figures are proved for these rows; "
        "brackets are 95% sampling intervals.",
        class_="aside",
    )


def gaps(audit: Audited) -> Iterator[Html]:
    names, reference = group_names(audit), audit.grouping.reference
    if len(names) < 2:
        return
    lines = [
        [names[g]]
        + [
            _cell(form, _complement(line, 0) if measure == "recourse" else line)
            for (measure, (_, form)), line in zip(_GAPS.items(), by_measure, strict=True)
        ]
        for g, by_measure in enumerate(_by_group(audit, audit.gaps))
        if g != reference
    ]
    yield tag("h2", f"Gaps from the reference group: {names[reference]}")
    yield table(["Group", *(heading for heading, _ in _GAPS.values())], lines)
    yield tag(
        "p",
        "Above zero, the group is worse off than the reference. Where the brackets include zero, chance alone could "
        "explain the gap. They are not widened for the number of comparisons.",
        class_="aside",
    )


def other_costs(audit: Audited) -> Iterator[Html]:
    costs = audit.by_cost.index.get_level_values(-1).unique().tolist()
    names = group_names(audit)
    if len(names) < 2:
        return
    yield tag("h2", "Does the way of counting cost matter?")
    if len(costs) < 2:
        yield tag("p", f"Only the {costs[0]} cost was used. Under another, the groups' burdens may rank differently.")
        return
    lines = [
        [
            names[g],
            no_recourse(by_cost[0]),
            *(NUMBER.bounds(line, "ratio") for line in by_cost),
            tag("b", "yes") if by_cost[0]["reversal"] else "none proved",
        ]
        for g, by_cost in enumerate(_by_group(audit, audit.by_cost))
    ]
    yield table(["Group", "No recourse", *(f"Ratio, {cost} cost" for cost in costs), "Reversal"], lines)
    yield tag(
        "p",
        "Each ratio is the group's mean burden over the reference's. A reversal is a ratio above 1 under one cost and "
        "below 1 under another: then burden alone does not say who is worse off.",
        class_="aside",
    )


def plans(audit: Audited) -> Iterator[Html]:
    shown, names, importance = _largest(audit, _MOST_COLUMNS), group_names(audit), audit.importance
    if not importance["n_plans"].any():
        return
    yield tag("h2", "What the plans change")
    by_group = _by_group(audit, audit.features)
    free = [feature.name for feature in audit.record.header.schema.features if feature.mutable]
    used = importance[importance["n_plans"] > 0]
    lines = [
        [show(name), *(_bar(line) for line in [total, *(by_group[g][free.index(name)] for g in shown)])]
        for name, total in zip(used.index[:_MOST_FEATURES], used.to_dict("records"), strict=False)
    ]
    yield table(["Feature", "All rows", *(names[g] for g in shown)], lines)
    yield tag(
        "p",
        "The share of the denied whose cheapest plan changes the feature. Of equally cheap plans, one is counted.",
        f" {len(used) - len(lines):,} less used features are not shown." * (len(used) > len(lines)),
        _left_out(audit, shown),
        class_="aside",
    )
    yield _sizes(audit)


def _bar(line: Any) -> Html:
    found = "" if line["low"] == line["high"] else tag("small", f"in {line['n_plans']:,.0f} of those found")
    return join([SHARE.bounds(line), bar(line["low"], line["high"]), found])


def _sizes(audit: Audited) -> Html:
    counts = audit.plan_sizes.to_numpy()
    header = [count(size, "change") for size in audit.plan_sizes.columns]
    if len(header) > _MOST_SIZES:
        counts = np.add.reduceat(counts, range(_MOST_SIZES), axis=1)
        header = [*header[: _MOST_SIZES - 1], f"{_MOST_SIZES} or more"]
    counts = np.column_stack([counts, audit.by_group["n_filling"]])
    lines = ([name, *map(COUNT.one, line)] for name, line in zip(group_names(audit), counts, strict=True))
    return table(["Plans found", *header, "Fill in a missing value"], lines)


def certifai(audit: Audited) -> Iterator[Html]:
    scores = audit.certifai
    yield tag("h2", "CERTIFAI's scores")
    cells = [_cell(NUMBER, scores.loc["CERScore"]), _cell(NUMBER, scores.loc["NCERScore"])]
    line = ["All rows", _cell(SHARE, _complement(scores.loc["recourse"], 1)), *cells]
    yield table(["", "No recourse", "CERScore", "NCERScore"], [line])
    yield tag(
        "p",
        "CERScore is the mean cost of the cheapest plan, and NCERScore divides it by the mean distance between two "
        "rows with the same prediction (Sharma, Henderson and Ghosh, AIES 2020).",
        class_="aside",
    )
