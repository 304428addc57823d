"""Gives a letter's template the facts about a result, as plain values. They are only what was proved or confirmed.

docs/letters.md lists them for those who write templates.
"""

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from cfsolve.errors import CfsolveError
from cfsolve.problem.target import Between, Probability, labels_of
from cfsolve.results.base import ResultBase
from cfsolve.results.reasons import Reason
from cfsolve.schema.dummies import is_one_hot
from cfsolve.schema.features import Direction, Feature, Group, Numeric
from cfsolve.support.text import printable, show

Way = Literal["up", "down"] | None


class Part(NamedTuple):
    """This is one column of a group, whose value is a tuple of these."""

    label: str
    unit: str
    value: Any


class Detail(NamedTuple):
    """This is one reason. `better` says which way a number would have helped, if the person could take that way."""

    name: Hashable
    label: str
    unit: str
    value: Any
    best_value: Any
    better: Way
    gain: float
    mutable: bool


class PlannedChange(NamedTuple):
    """This is one change of a plan. The last five fields describe its safe range, and are empty without one."""

    name: Hashable
    label: str
    unit: str
    kind: Literal["fill", "increase", "decrease", "category"]
    old: Any
    new: Any
    low: float | None = None
    high: float | None = None
    step: float | None = None
    is_count: bool = False  # The step is 1, and the row's value and the data's ends are whole.
    others: tuple[Any, ...] = ()


class Wanted(NamedTuple):
    """This is the target. `outcomes` is empty for a number, and for any other class than the row's own."""

    kind: Literal["class", "probability", "number"]
    outcomes: tuple[Any, ...]
    low: float | None = None
    high: float | None = None


NAMES = (
    *("id", "status", "k", "wanted", "outcome", "score", "new_outcome", "new_score"),
    *("reasons", "changes", "effects", "locked"),
)
_MOST_LISTED = 3  # A range with up to this many values is also given as a list.


def variables(
    result: ResultBase,
    ranges: Mapping[Hashable, Any] | None,
    reasons: Sequence[Reason],
    outcomes: Mapping[Any, str],
) -> dict[str, Any]:
    """Return a value for each of `NAMES`."""
    plan, schema, after = result.changes, result._question.schema, result.after
    if plan and ranges is not None:
        check_ranges(plan, ranges)
    changes = [_change(schema[name], *values, ranges and ranges[name]) for name, values in plan.items()]
    derived = {each.name: each for each in schema.derived}
    kinds = {change.name: change.kind for change in changes}

    def named(outcome: Any) -> Any:
        return _plain(outcomes.get(outcome, outcome))

    target = result._question.target
    if isinstance(target, Between):
        wanted = Wanted("number", (), *map(_plain, target.ends))
    elif isinstance(target, Probability):
        wanted = Wanted("probability", tuple(map(named, labels_of(target))), *map(_plain, target.ends))
    else:
        wanted = Wanted("class", tuple(map(named, labels_of(target))))
    return {
        "id": _plain(result.index),
        "status": str(result.status),
        "k": result._question.k,
        "wanted": wanted,
        "outcome": named(result.before.prediction),
        "score": _plain(result.before.score),
        "new_outcome": after and named(after.prediction),
        "new_score": after and _plain(after.score),
        "reasons": [_detail(schema[reason.feature], reason, kinds.get(reason.feature)) for reason in reasons],
        "changes": changes,
        "effects": [_change(derived[name], *values, None) for name, values in result.effects.items()],
        # The locked columns are named, since nobody decided that they cannot change.
        "locked": [_label(feature) for feature in schema.features if feature.locked],
    }


def check_ranges(changes: Mapping[Hashable, tuple[Any, Any]], ranges: Mapping[Hashable, Any]) -> None:
    """Refuse anything but ranges around these changes."""

    def holds(span: Any, new: Any) -> bool:
        return new in span if isinstance(span, list) else span[0] <= new <= span[1]

    if not isinstance(ranges, Mapping):
        raise CfsolveError(f"ranges is {ranges!r:.60}. Pass explainer.safe_ranges(result), or leave it out.")
    if set(ranges) != set(changes) or not all(holds(ranges[name], new) for name, (_, new) in changes.items()):
        raise CfsolveError("These ranges belong to another plan. Pass explainer.safe_ranges(result) of this result.")


def _detail(feature: Feature, reason: Reason, planned: str | None) -> Detail:
    """Describe one reason. As a model need not be monotone, `better` must agree with the schema and the plan."""
    value, best = value_of(feature, reason.value), value_of(feature, reason.best_value)
    better: Way = None
    if isinstance(feature, Numeric) and feature.mutable and value is not None:
        if best > value and feature.direction is not Direction.DOWN and planned != "decrease":
            better = "up"
        elif best < value and feature.direction is not Direction.UP and planned != "increase":
            better = "down"
    return Detail(*_naming(feature), value, best, better, reason.gain, reason.mutable)


def _change(feature: Feature, old: Any, new: Any, span: Any) -> PlannedChange:
    """Describe one change of a plan, with its safe range `span` if there is one."""
    change = PlannedChange(*_naming(feature), "category", value_of(feature, old), value_of(feature, new))
    if change.old is None:
        change = change._replace(kind="fill")
    elif isinstance(feature, Numeric):
        change = change._replace(kind="increase" if new > old else "decrease")
    if not span:
        return change
    if not isinstance(feature, Numeric):
        return change._replace(others=tuple(value_of(feature, each) for each in span if each != new))
    if span[0] == span[1]:
        return change
    grid, (low, high) = feature.grid, map(_plain, span)
    step = float(grid.step)
    first, last = round(low / step), round(high / step)
    values = grid.values(range(first, last + 1)).astype(grid.precision) if last - first < _MOST_LISTED else ()
    others = tuple(value for value in map(_plain, values) if value != change.new)
    is_count = step == 1 and not any(each % 1 for each in (change.old or 0, *feature.data_range))
    return change._replace(low=low, high=high, step=_plain(step), is_count=is_count, others=others)


def _naming(feature: Feature) -> tuple[Hashable, str, str]:
    """Return the feature's name, label and unit."""
    return _plain(feature.name), _label(feature), printable(feature.unit or "")


def _label(feature: Feature) -> str:
    return printable(feature.label or (f"column {feature.name}" if isinstance(feature.name, int) else feature.name))


def value_of(feature: Feature, value: Any) -> Any:
    """Return a feature's value as a template gets it. A missing value or a special code is None."""
    if feature.is_missing(value):
        return None
    if not isinstance(feature, Group):
        return _plain(value)
    pairs, prefix = list(zip(feature.members, value, strict=True)), f"{feature.name}_"
    has_prefix = all(str(column).startswith(prefix) for column in feature.columns)
    if not (has_prefix and all(map(is_one_hot, (*feature.categories, value)))):
        return tuple(Part(*_naming(member)[1:], _plain(part)) for member, part in pairs)
    parts = [Part(_label(member).removeprefix(prefix), "", bool(part)) for member, part in pairs]
    return next((part.label for part in parts if part.value), tuple(parts))


def _plain(value: Any) -> Any:
    """Return None, a boolean, a number or printable text, so that a template can reach no object of the user's."""
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, int | np.integer):
        return int(value)
    if isinstance(value, float | np.floating):
        number = float(str(value))  # A float32 keeps its own short decimal.
        return None if not math.isfinite(number) else int(number) if number.is_integer() else number
    return None if value is None or value is pd.NA else show(value)
