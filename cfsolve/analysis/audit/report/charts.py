"""Places the marks of the report's charts, in percent, so that a chart fits any width and its text does not shrink."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from cfsolve.analysis.audit.gaps import Line
from cfsolve.analysis.audit.report.formats import SHARE
from cfsolve.analysis.audit.report.wording import Wording, gap_format, harm
from cfsolve.support.arrays import Floats

# These are Okabe and Ito's colours. The dashes keep lines apart in black and white.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#777777")
_DASHES = ("none", "7 3", "2 3", "10 3 2 3")
_MOST_BARS = 8
_CURVE_POINTS = 241
_PLOTTED_SHARE = 0.99  # The dearest few plans would squeeze the rest into a corner.


class Mark(NamedTuple):
    """One gap in a forest plot: its interval from `start` to `end`, around its bounds from `low` to `high`."""

    name: str
    text: str
    interval: str
    significant: bool
    start: float
    low: float
    high: float
    end: float


class Panel(NamedTuple):
    """The forest plot of one measure."""

    title: str
    marks: list[Mark]


def outcome_bars(words: Wording) -> list[dict[str, Any]]:
    """Return a bar for each charted group, divided into its shares of each outcome."""
    bars = []
    for g in words.charted(_MOST_BARS):
        size, start, parts = len(words.tables.cohorts[g].rows), 0.0, []
        for segment in words.segments:
            share = segment.counts[g] / size
            parts.append({"segment": segment, "start": 100 * start, "width": 100 * share, "text": SHARE.one(share)})
            start += share
        bars.append({"name": words.groups[g], "size": size, "parts": parts})
    return bars


def forest(words: Wording, gaps: dict[int, dict[str, Line]], groups: Iterable[int]) -> list[Panel]:
    """Return a panel for each measure. Zero is in the middle, and a group that is worse off lies to the right."""
    panels = []
    others = [g for g in groups if g != words.tables.grouping.reference]
    for measure, title in words.measures.items():
        lines = {g: harm(measure, gaps[g][measure]) for g in others if measure in gaps[g]}
        lines = {g: line for g, line in lines.items() if not math.isnan(line["low"])}
        if not lines:
            continue
        form = gap_format(measure)
        # The scale is that of the gaps and the narrowest interval, so that one tiny group does not flatten the rest.
        intervals = [size for line in lines.values() if 0 < (size := _extent(line, "ci_low", "ci_high")) < np.inf]
        points = [size for line in lines.values() if (size := _extent(line, "low", "high")) < np.inf]
        limit = min(1.1 * max([*intervals, *points, 0]), 2 * max([min(intervals, default=0), *points])) or 1.0
        marks = [
            Mark(words.groups[g], form.bounds(line), form.interval(line), line["significant"], *_places(line, limit))
            for g, line in lines.items()
        ]
        panels.append(Panel(f"{title}, in points" if form.scale == 100 else title, marks))
    return panels


def _extent(line: Line, *ends: str) -> float:
    return float(np.abs([line[end] for end in ends]).max())


def _places(line: Line, limit: float) -> list[float]:
    ends = np.array([line["ci_low"], line["low"], line["high"], line["ci_high"]])
    ends = np.where(np.isnan(ends), ends[[1, 1, 2, 2]], ends)
    return (50 + 50 * np.clip(ends / limit, -1, 1)).round(1).tolist()


def cost_curves(words: Wording) -> dict[str, Any] | None:
    """Return the share of each group's denied with a plan within each cost, or None if there is nothing to draw."""
    tables, outcomes = words.tables, words.tables.outcomes
    groups = sorted(words.largest(len(_COLOURS), by="n_denied"))
    if not groups:
        return None
    plan_costs = outcomes.cost[outcomes.has_plan & (outcomes.cost > 0)]
    ticks = _round_ticks(np.quantile(plan_costs, _PLOTTED_SHARE, method="higher") if len(plan_costs) else 1.0)
    costs, curves = np.linspace(0, ticks[-1], _CURVE_POINTS), []
    for i, g in enumerate(groups):
        low, high = (_steps(counts / tables.group_lines[g]["n_denied"]) for counts in tables.cohorts[g].within(costs))
        band = " ".join(low + high[::-1]) if low != high else ""
        look = {"colour": _COLOURS[i], "dashes": _DASHES[i % len(_DASHES)]}
        curves.append({"name": words.groups[g], "line": " ".join(low), "band": band, **look})
    return {
        "curves": curves,
        "ticks": [(round(100 * tick / ticks[-1], 1), f"{tick:.4g}") for tick in ticks],
        "beyond": int((plan_costs > ticks[-1]).sum()),
        "left_out": sum(line["n_denied"] > 0 for line in tables.group_lines) - len(groups),
    }


def _steps(shares: Floats) -> list[str]:
    places = np.linspace(0, 100, len(shares))
    return [f"{x:.1f},{100 - 100 * share:.1f}" for i, share in enumerate(shares) for x in places[i : i + 2]]


def _round_ticks(largest: float) -> Floats:
    """Return at most six round numbers from 0 that reach `largest`."""
    power = 10 ** np.floor(np.log10(largest / 5))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor * 5 >= largest)
    return np.arange(np.ceil(largest / step) + 1) * step
