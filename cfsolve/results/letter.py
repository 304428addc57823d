"""A result in plain sentences, for the person whose row it is. It says only what was proved or confirmed."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from cfsolve.errors import CfsolveError
from cfsolve.results.base import Solution
from cfsolve.results.display import count
from cfsolve.schema.features import Feature, Group, Numeric, Ordinal
from cfsolve.support.text import printable, show

_SMALLEST_GROUPED = 10_000  # of numbers without a unit, so that a year has no comma
_OLD_DIGITS = 6


def letter(result: Solution, ranges: Mapping[Hashable, Any] | None) -> str:
    changes, schema = result.changes, result.question.schema
    if result.point is None:
        return "\n".join([_no_plan(result), *_not_considered(schema)])
    if not changes:
        return "No change is needed: your details already get the outcome that you want."
    if ranges is not None:
        _check_ranges(changes, ranges)
    which = "this change" if len(changes) == 1 else "all of these changes"
    lines = [f"You would get the outcome that you want with {which}, if your other details stay the same:"]
    features = {feature.name: feature for feature in schema}
    for name, (old, new) in changes.items():
        leeway = _leeway(features[name], ranges[name]) if ranges else ""
        lines.append(f"- {_change(features[name], old, new)}{leeway}")
    if result.status == "feasible":
        lines.append("There may be an easier way that we did not find.")
    return "\n".join(lines + _not_considered(schema))


def _not_considered(features: Iterable[Feature]) -> list[str]:
    """Name the locked columns, since nobody decided that they cannot change."""
    names = [_name(feature) for feature in features if feature.locked]
    return [f"We did not consider changes to: {', '.join(names)}."] if names else []


def _no_plan(result: Solution) -> str:
    k = result.question.k
    cap = "" if k is None else f" to at most {count(k, 'detail')}"
    if result.status == "infeasible":
        return f"Of the changes that we can consider, no change{cap} would get the outcome that you want."
    return f"We did not find a change{cap} that gets the outcome that you want, but there may be one."


def _check_ranges(changes: Mapping[Hashable, tuple[Any, Any]], ranges: Mapping[Hashable, Any]) -> None:
    def holds(span: Any, new: Any) -> bool:
        return new in span if isinstance(span, list) else span[0] <= new <= span[1]

    if set(ranges) != set(changes) or not all(holds(ranges[name], new) for name, (_, new) in changes.items()):
        raise CfsolveError("These ranges belong to another plan. Pass explainer.safe_ranges(result) of this result.")


def _change(feature: Feature, old: Any, new: Any) -> str:
    name, wanted = _name(feature), _value(feature, new)
    if any(map(pd.isna, old if isinstance(feature, Group) else [old])):
        return f"Provide {name}, which is missing, with a value of {wanted}."
    if isinstance(feature, Numeric):
        return f"{'Raise' if new > old else 'Lower'} {name} from {_value(feature, _shortened(old, new))} to {wanted}."
    is_ranked = isinstance(feature, Ordinal) and old in feature.codes
    verb = "Move" if is_ranked else "Change"
    return f"{verb} {name} from {_value(feature, old)} to {wanted}."


def _shortened(old: Any, new: Any) -> Any:
    """An old value such as 33.05993364 without its last digits, if it still lies on its side of the new one."""
    short = round(float(old), max(2, _OLD_DIGITS - len(str(int(abs(old))))))
    return short if isinstance(old, float) and (short - new) * (old - new) > 0 else old


def _leeway(feature: Feature, span: Any) -> str:
    if not isinstance(feature, Numeric):
        options = " or ".join(_value(feature, category) for category in span)
        return f" Any of these works: {options}." if len(span) > 1 else ""
    low, high = span
    if low == high:
        return ""
    step = "1" if feature.grid.step == 1 else _value(feature, float(feature.grid.step))  # not "1 months"
    return f" Any value from {_value(feature, low)} to {_value(feature, high)} works, in steps of {step}."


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
