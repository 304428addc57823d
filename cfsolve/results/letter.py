"""Gives the letter's template what it says about a result, which is only what was proved or confirmed."""

from collections.abc import Hashable, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np

from cfsolve.errors import CfsolveError
from cfsolve.results.base import ResultBase
from cfsolve.schema.features import Feature, Group, Numeric, Ordinal
from cfsolve.support.templates import render
from cfsolve.support.text import printable, show

_SMALLEST_GROUPED = 10_000  # A smaller number without a unit gets no comma, since it may be a year.
_OLD_DIGITS = 6


class WordedChange(NamedTuple):
    """One change, with its values as text. The last four fields describe its safe range, if it has one."""

    kind: Literal["fill", "increase", "decrease", "level", "category"]
    name: str
    old: str
    new: str
    options: tuple[str, ...] = ()
    low: str = ""
    high: str = ""
    step: str = ""


def letter(result: ResultBase, ranges: Mapping[Hashable, Any] | None) -> str:
    changes, features = result.changes, {feature.name: feature for feature in result._question.schema}
    if changes and ranges is not None:
        _check_ranges(changes, ranges)
    worded = []
    for name, (old, new) in changes.items():
        change = _worded(features[name], old, new)
        worded.append(_with_range(change, features[name], ranges[name]) if ranges else change)
    # The locked columns are named, since nobody decided that they cannot change.
    locked = [_name(feature) for feature in features.values() if feature.locked]
    return render("letter.txt", status=str(result.status), k=result._question.k, changes=worded, locked=locked).strip()


def _check_ranges(changes: Mapping[Hashable, tuple[Any, Any]], ranges: Mapping[Hashable, Any]) -> None:
    def holds(span: Any, new: Any) -> bool:
        return new in span if isinstance(span, list) else span[0] <= new <= span[1]

    if set(ranges) != set(changes) or not all(holds(ranges[name], new) for name, (_, new) in changes.items()):
        raise CfsolveError("These ranges belong to another plan. Pass explainer.safe_ranges(result) of this result.")


def _worded(feature: Feature, old: Any, new: Any) -> WordedChange:
    name, wanted = _name(feature), _value(feature, new)
    if feature.is_missing(old):
        return WordedChange("fill", name, "", wanted)
    if isinstance(feature, Numeric):
        return WordedChange(
            "increase" if new > old else "decrease", name, _value(feature, _shortened(old, new)), wanted
        )
    is_ranked = isinstance(feature, Ordinal) and old in feature.codes
    return WordedChange("level" if is_ranked else "category", name, _value(feature, old), wanted)


def _shortened(old: Any, new: Any) -> Any:
    """Drop the last digits of an old value such as 33.05993364, if it still lies on its side of the new one."""
    short = round(float(old), max(2, _OLD_DIGITS - len(str(int(abs(old))))))
    return short if isinstance(old, float) and (short - new) * (old - new) > 0 else old


def _with_range(change: WordedChange, feature: Feature, span: Any) -> WordedChange:
    if not isinstance(feature, Numeric):
        return change._replace(options=tuple(_value(feature, each) for each in span)) if len(span) > 1 else change
    low, high = span
    if low == high:
        return change
    step = "1" if feature.grid.step == 1 else _value(feature, float(feature.grid.step))  # This avoids "1 months".
    return change._replace(low=_value(feature, low), high=_value(feature, high), step=step)


def _name(feature: Feature) -> str:
    return printable(feature.label or feature.name)


def _value(feature: Feature, value: Any) -> str:
    if isinstance(feature, Group):
        return _combination(feature, value)
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    text = show(value)
    if isinstance(feature, Numeric) and abs(value) >= (1000 if feature.unit else _SMALLEST_GROUPED):
        whole, point, decimals = text.partition(".")
        text = f"{int(whole):,}{point}{decimals}"
    return f"{text}{'' if feature.unit == '%' else ' '}{printable(feature.unit)}" if feature.unit else text


def _combination(group: Group, values: tuple[Any, ...]) -> str:
    pairs = list(zip(group.members, values, strict=True))
    prefix = f"{group.name}_"
    is_dummies = all(str(column).startswith(prefix) for column in group.columns) and all(
        set(category) <= {0, 1} and sum(category) <= 1 for category in (*group.categories, values)
    )
    if not is_dummies:
        return "(" + ", ".join(f"{_name(member)}: {_value(member, value)}" for member, value in pairs) + ")"
    names = {printable(member.label or str(member.name).removeprefix(prefix)): value for member, value in pairs}
    return next((name for name, value in names.items() if value), "something other than " + " or ".join(names))
