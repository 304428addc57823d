"""Puts restrictions on one feature. Each is intersected with what the feature has, so it can only narrow it."""

from dataclasses import replace
from decimal import Decimal
from typing import Any

import pandas as pd

from cfsolve.errors import CfsolveError, suggestion
from cfsolve.schema.arguments import as_decimal, as_items, as_list, is_among
from cfsolve.schema.dtypes import Dtype, Dtypes, precision_of
from cfsolve.schema.features import Categorical, Direction, Feature, Group, MaxChange, Numeric, Ordinal
from cfsolve.schema.grid import cast
from cfsolve.schema.settings import read_bounds, require_numeric, require_unlocked

DIRECTION_KEYWORDS = {Direction.UP: "increase_only", Direction.DOWN: "decrease_only"}


def frozen(feature: Feature) -> Feature:
    return replace(feature, mutable=False) if feature.mutable else feature


def with_direction(feature: Feature, direction: Direction) -> Feature:
    ordered = _require_ordered(feature, DIRECTION_KEYWORDS[direction])
    if ordered.direction in (Direction.ANY, direction):
        return replace(ordered, direction=direction)
    # Neither up nor down. That still leaves filling a missing value, which freezing would forbid.
    return with_max_change(ordered, 0)


def within_bounds(feature: Feature, bounds: Any) -> Feature:
    numeric = require_numeric(feature, "bounds")
    low, high = read_bounds(numeric, bounds)
    low = numeric.bounds[0] if low is None else max(low, numeric.bounds[0])
    high = numeric.bounds[1] if high is None else min(high, numeric.bounds[1])
    return replace(numeric, bounds=(low, high)) if low <= high else frozen(numeric)


def with_max_change(feature: Feature, given: Any) -> Feature:
    ordered = _require_ordered(feature, "max_change")
    what = f"The max_change of {feature.name!r}"
    limits = [_read_limit(limit, what) for limit in as_list(given, what) or [given]]
    if isinstance(ordered, Numeric):
        earlier = [] if ordered.max_change is None else [ordered.max_change]
        return replace(ordered, max_change=_tightest(limits + earlier))
    if any(limit.percent or limit.amount != int(limit.amount) for limit in limits):
        raise CfsolveError(f"{what} is {given!r}, but an ordinal moves by levels. Give a whole number.")
    levels = min(len(ordered.categories), *(int(limit.amount) for limit in limits))
    return replace(ordered, max_change=levels if ordered.max_change is None else min(levels, ordered.max_change))


def _read_limit(given: Any, what: str) -> MaxChange:
    percent = isinstance(given, str) and given.rstrip().endswith("%")
    amount = as_decimal(given.rstrip()[:-1] if percent else given, what)
    if amount < 0:
        raise CfsolveError(f"{what} is {given!r}. Give a distance of 0 or more, such as 2 or '25%'.")
    return MaxChange(amount, percent)


def _tightest(limits: list[MaxChange]) -> MaxChange:
    """Return one limit that allows only what all of these do."""
    percents = [limit.amount for limit in limits if limit.percent]
    amounts: list[Decimal] = [limit.amount for limit in limits if not limit.percent]
    amounts += [limit.cap for limit in limits if limit.cap is not None]
    return MaxChange(min(percents), True, min(amounts, default=None)) if percents else MaxChange(min(amounts))


def with_choices(feature: Feature, given: Any, dtypes: Dtypes) -> Feature:
    listed = _require_listed(feature, "choices")
    return replace(listed, choices=_among(listed, given, listed.choices, "choices", dtypes))


def with_transitions(feature: Feature, given: Any, dtypes: Dtypes) -> Feature:
    listed = _require_listed(feature, "transitions")
    transitions = dict(listed.transitions)
    for start, ends in as_items(given, f"The transitions of {feature.name!r}"):
        origin = listed.categories[code_of(listed, start, "transitions", dtypes)]
        transitions[origin] = _among(listed, ends, transitions.get(origin), "transitions", dtypes)
    return replace(listed, transitions=transitions)


def _among(
    feature: Categorical, given: Any, before: tuple[Any, ...] | None, keyword: str, dtypes: Dtypes
) -> tuple[Any, ...]:
    """Return the given categories that were allowed before, in the feature's order."""
    values = as_list(given, f"The {keyword} of {feature.name!r}")
    codes = {code_of(feature, value, keyword, dtypes) for value in values}
    if before is not None:
        codes &= {feature.codes[value] for value in before}
    return tuple(feature.categories[code] for code in sorted(codes))


def code_of(feature: Categorical, value: Any, keyword: str, dtypes: Dtypes) -> int:
    """Return the code of a category as a user writes it."""
    held = _combination(feature, value, dtypes) if isinstance(feature, Group) else _rounded(value, dtypes[feature.name])
    if isinstance(held, str) and feature.categories and isinstance(feature.categories[0], pd.Interval):
        held = next((interval for interval in feature.categories if str(interval) == held), held)
    if isinstance(held, float) and held not in feature.codes:
        held = Decimal(repr(held))  # The categories may be decimals, and Decimal("0.1") differs from 0.1.
    if not is_among(held, feature.codes):
        raise CfsolveError(
            f"{keyword} names {value!r}, which is not a category of {feature.name!r}. "
            f"{suggestion(value, feature.categories)}"
        )
    return feature.codes[held]


def _rounded(value: Any, dtype: Dtype) -> Any:
    return cast(value, precision_of(dtype)) if isinstance(value, float) else value


def _combination(group: Group, value: Any, dtypes: Dtypes) -> Any:
    """Return a group's category, given in full or, for dummies, by the column or suffix that is 1."""
    if isinstance(value, tuple) and len(value) == len(group.members):
        return tuple(_rounded(part, dtypes[name]) for part, name in zip(value, group.columns, strict=True))
    ones = tuple(int(name in (value, f"{group.name}_{value}")) for name in group.columns)
    return ones if any(ones) else value


def _require_ordered(feature: Feature, keyword: str) -> Numeric | Ordinal:
    require_unlocked(feature, keyword)
    if not isinstance(feature, Numeric | Ordinal):
        raise CfsolveError(
            f"{keyword} needs an order, and the categories of {feature.name!r} have none. "
            "List its levels under ordinal, or use transitions."
        )
    return feature


def _require_listed(feature: Feature, keyword: str) -> Categorical:
    require_unlocked(feature, keyword)
    if not isinstance(feature, Categorical):
        raise CfsolveError(
            f"{keyword} applies to categories, and {feature.name!r} is numeric. "
            "Use bounds and steps, or list it under categorical or ordinal."
        )
    return feature
