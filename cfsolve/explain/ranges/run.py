"""Finds ranges around a plan's new values in which every combination is allowed and meets the target.

Each end in turn moves out as far as it can. The box only grows, so an end that was stopped stays stopped.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice, product
from typing import Any

import numpy as np

from cfsolve.errors import CfsolveError
from cfsolve.explain.job import Job
from cfsolve.explain.ranges.point_scan import PointScanner
from cfsolve.explain.ranges.rule_scan import RuleScanner
from cfsolve.problem.layout import Layout, Points
from cfsolve.problem.moves import ActionSet, Problems
from cfsolve.results.result import Result
from cfsolve.schema import Numeric, Rule, Schema
from cfsolve.solvers.backend import Clock
from cfsolve.solvers.boxes import Box, Scan, Scanner, Varied
from cfsolve.solvers.check import is_allowed
from cfsolve.support.arrays import Flags

Accepts = Callable[[Points], Flags]
ScannerFor = Callable[[Layout, int, Varied, Box, Accepts], Scanner]  # The number is the class to avoid.
_EVALUATIONS = 1_000_000  # A black box scores this many points, unless the caller says otherwise.
_CORNERS_CONFIRMED = 32


class SafeRanges(dict[Hashable, Any]):
    """The leeway around a plan, as `Explainer.safe_ranges` returns it.

    It is a dict that gives `(low, high)` for each changed number, and a list of categories for any other changed
    feature. Every combination of their values, on the features' steps, is proved to work.

    Attributes
    ----------
    widest : bool
        Whether it is also proved that no end can move out a step and no category can be added.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> X, y = cfsolve.make_loans()
    >>> X = X[["income", "debt_payments", "savings"]]
    >>> model = DecisionTreeClassifier(max_depth=3, random_state=0).fit(X, y)
    >>> explainer, row = cfsolve.Explainer(model, X), X[model.predict(X) == "declined"].iloc[0]
    >>> ranges = explainer.safe_ranges(explainer.explain(row, "approved"))
    >>> ranges, ranges.widest
    ({'income': (3436, 8000)}, True)
    """

    widest = True

    def __repr__(self) -> str:
        remark = "" if self.widest else " (safe, but a limit cut the search short, so there may be wider ranges)"
        return super().__repr__() + remark


def check_plan(plan: Any, layout: Layout) -> None:
    """Refuse anything but a result with a plan for these features."""
    if not isinstance(plan, Result):
        raise CfsolveError(f"safe_ranges takes one result of explain, not this {type(plan).__name__}.")
    if not plan._has_plan:
        raise CfsolveError(f"This result is {plan.status}, so it has no plan to put ranges around. Try diagnose.")
    if _grids_and_categories(plan._rows.layout) != _grids_and_categories(layout):
        raise CfsolveError("This result has other features, steps or categories. Use the explainer that gave it.")


def _grids_and_categories(layout: Layout) -> list[tuple[Any, ...]]:
    """Return what two layouts must share for a point of one to mean the same in the other."""
    return [
        (each.name, each.special, getattr(each, "grid", None), getattr(each, "categories", None))
        for each in layout.features
    ]


def safe_ranges(job: Job, plan: Result, form_scanner: ScannerFor | None) -> SafeRanges:
    """Return the ranges around a plan. They keep both to the job's schema and to that of the plan."""
    assert plan._point is not None
    row, features, judge = plan._rows.take([plan._position]), plan._changed_positions, job.judge
    if not features:
        return SafeRanges()
    layout, own, schema = row.layout, row.points[0], plan._question.schema
    limits = [job.problems(row)]
    if schema is not job.question.schema:
        limits.append(job.asking(schema=schema).problems(row))
    if not all(_allows(problems, plan._point) for problems in limits):
        raise CfsolveError("This explainer does not allow the result's plan. Use the explainer that gave it.")
    avoided = int(judge.avoided(judge.read(layout, row.points))[0]) if judge.target is None else 0

    def accepts(points: Points) -> Flags:
        return judge.meets(judge.try_to_read(layout, points), avoided)

    grids = job.action_set.grids
    varied = Varied(plan._point, features, {axis: grids[f] for axis, f in enumerate(features) if f in grids})
    start = [int(grids[f].floor(plan._point[f]) if f in grids else plan._point[f]) for f in features]
    outer = Box(_allowed_line(limits, f, entry) for f, entry in zip(features, start, strict=True))
    rules = list({rule.text: rule for problems in limits for rule in problems.action_set.schema.rules}.values())
    evaluations = job.effort.max_evaluations or _EVALUATIONS
    scanners: list[Scanner]
    if layout.following is not None and any(set(features) & set(each) for each in layout.following.sources.values()):
        # The image of a box under a formula is no box, so every point is judged and checked.
        rules = [rule for rule in rules if not _reads_derived(rule, schema)]
        scanners = [PointScanner(varied, partial(_follows_and_meets, limits, accepts), evaluations)]
    elif form_scanner is None:
        scanners = [PointScanner(varied, accepts, evaluations)]
    else:
        scanners = [form_scanner(layout, avoided, varied, outer, accepts)]
    if rules:
        scanners.insert(0, RuleScanner(rules, layout, own, varied))
    box, widest = _grow(start, outer, scanners, Clock(job.effort.time_limit, job.effort.watch))
    _confirm(varied, start, box, accepts)
    return _as_ranges(layout, varied, box, widest)


def _as_ranges(layout: Layout, varied: Varied, box: Box, widest: bool) -> SafeRanges:
    """Turn a box of grid indices and codes into the features' own values."""
    ranges = SafeRanges()
    for axis, (f, line) in enumerate(zip(varied.features, box, strict=True)):
        is_number = axis in varied.grids
        entries = np.array([line[0], line[-1]] if is_number else sorted(line))
        values = [layout.value(f, entry) for entry in varied.values(axis, entries)]
        ranges[layout.features[f].name] = tuple(values) if is_number else values
    ranges.widest = widest
    return ranges


def _reads_derived(rule: Rule, schema: Schema) -> bool:
    return any(each.name in rule.columns for each in schema.derived)


def _follows_and_meets(limits: list[Problems], accepts: Accepts, points: Points) -> Flags:
    """Say which points the models accept, with derived values that keep to their bounds and rules."""
    safe = accepts(points)
    for problems in limits:
        schema = problems.action_set.schema
        schema = replace(schema, rules=tuple(rule for rule in schema.rules if _reads_derived(rule, schema)))
        on_derived = replace(problems, action_set=ActionSet(schema, problems.action_set.costs))
        safe[safe] = on_derived.obey_rules(points[safe], np.zeros(safe.sum(), dtype=np.intp))
    return safe


def _allows(problems: Problems, point: Points) -> bool:
    return bool(is_allowed(problems, point[None])[0] and np.isfinite(problems.change_costs(point[None])).all())


def _allowed_line(limits: list[Problems], f: int, entry: int) -> Sequence[int]:
    """Return a feature's allowed changes. They stay on the plan's side of the old value, so that none is needless."""
    all_moves, feature = [problems.moves for problems in limits], limits[0].layout.features[f]
    own = all_moves[0].own[0, f]
    if not isinstance(feature, Numeric):
        costs = sum(moves.category_costs(0, f) for moves in all_moves)
        return [code for code in np.flatnonzero(np.isfinite(costs)).tolist() if code != own]
    first, last = max(int(each.first[0, f]) for each in all_moves), min(int(each.last[0, f]) for each in all_moves)
    # A range holds every step between its ends, so it also stops short of each special code.
    stops = list(feature.holes)
    if not feature.is_missing(own):
        stops.append((int(feature.grid.ceil(own)), int(feature.grid.floor(own))))
    for stop_first, stop_last in stops:
        if stop_last < entry:
            first = max(first, stop_last + 1)
        else:
            last = min(last, stop_first - 1)
    return range(first, last + 1)


def _grow(start: list[int], outer: Box, scanners: list[Scanner], clock: Clock) -> tuple[Box, bool]:
    """Return the box grown from the plan within `outer`, and whether it is proved that it cannot grow further."""
    box = Box(
        range(entry, entry + 1) if isinstance(line, range) else [entry]
        for entry, line in zip(start, outer, strict=True)
    )
    scans = []

    def extent(axis: int, line: Sequence[int], turn: Clock) -> Scan:
        scan = Scan(len(line), proved=True)
        for scanner in scanners:
            if scan.safe:
                shorter = scanner.scan(box.along(axis, line[: scan.safe]), axis, turn)
                scan = shorter if shorter.safe < scan.safe else scan
        scans.append(scan)
        return scan

    for axis, (entry, allowed) in enumerate(zip(start, outer, strict=True)):
        turn = Clock(clock.left / (len(start) - axis), clock.watch)
        if isinstance(allowed, range):
            down = extent(axis, range(entry - 1, allowed.start - 1, -1), turn).safe
            up = extent(axis, range(entry + 1, allowed.stop), turn).safe
            box = box.along(axis, range(entry - down, entry + up + 1))
            continue
        kept, waiting = [entry], [code for code in allowed if code != entry]
        while waiting:
            scan = extent(axis, waiting, turn)
            kept += waiting[: scan.safe]
            waiting = waiting[scan.safe + 1 :] if scan.proved else []
        box = box.along(axis, kept)
    return box, all(scan.proved for scan in scans)


def _confirm(varied: Varied, start: list[int], box: Box, accepts: Accepts) -> None:
    """Put the plan and the box's corners to the models, which have the last word."""
    corners = islice(product(*({line[0], line[-1]} for line in box)), _CORNERS_CONFIRMED)
    points = varied.points(np.array([start, *corners]))
    # A linear model may round a row differently in a batch, so a rejected one is asked about alone.
    for position in np.flatnonzero(~accepts(points)):
        if accepts(points[[position]])[0]:
            continue
        if position == 0:
            raise CfsolveError("This explainer's models reject the result's plan. Use the explainer that gave it.")
        raise RuntimeError("cfsolve found ranges that fail its own check. Please report this as a bug.")
