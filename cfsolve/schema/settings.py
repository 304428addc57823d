"""Applies the settings that shape one feature: its grid, weight and wording. They may also widen it."""

import math
import reprlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pandas.api.types import is_list_like

from cfsolve.errors import CfsolveError
from cfsolve.schema.arguments import as_decimal, as_pair, as_positive, as_text
from cfsolve.schema.dtypes import Dtype, is_whole, value_range
from cfsolve.schema.features import Feature, Numeric, Ordinal
from cfsolve.schema.grid import Grid, cast


def require_unlocked(feature: Feature, keyword: str) -> None:
    if feature.locked:
        raise CfsolveError(
            f"{feature.name!r} {feature.locked.reason}, so it cannot change and {keyword} does not apply. "
            f"{feature.locked.remedy}"
        )


def require_numeric(feature: Feature, keyword: str) -> Numeric:
    require_unlocked(feature, keyword)
    if not isinstance(feature, Numeric):
        raise CfsolveError(
            f"{keyword} applies to numeric features, and {feature.name!r} is not one. "
            "Use choices to limit its categories."
        )
    return feature


def read_bounds(feature: Numeric, given: Any) -> tuple[float | None, float | None]:
    """Return the two ends, rounded as the column rounds. None stands for an end that is left as it is."""
    what = f"The bounds of {feature.name!r}"
    low, high = (_read_end(end, feature) for end in as_pair(given, what))
    if low is not None and high is not None and low > high:
        raise CfsolveError(f"{what} are {tuple(given)}, which leaves no value. Put the lower one first.")
    return low, high


def _read_end(end: Any, feature: Numeric) -> float | None:
    if end is None or (isinstance(end, float) and math.isinf(end)):
        return end
    return cast(as_decimal(end, f"Each of the bounds of {feature.name!r}"), feature.grid.precision)


def with_grid(feature: Feature, dtype: Dtype, step: Any, bounds: Any) -> Numeric:
    """Return the feature with a new step, new bounds or both. None keeps what it has."""
    numeric = require_numeric(feature, "bounds" if step is None else "steps")
    if step is not None:
        size = as_positive(step, f"The step of {feature.name!r}")
        if is_whole(dtype) and size != size.to_integral_value():
            raise CfsolveError(
                f"{feature.name!r} has dtype {dtype}, which cannot move in steps of {size}. "
                "Use a whole step, or convert the column to float."
            )
        numeric = replace(numeric, grid=Grid(size, numeric.grid.precision))
    if bounds is not None:
        numeric = replace(numeric, bounds=_new_bounds(numeric, dtype, bounds))
    if not numeric.grid.is_exact_to(max(map(abs, numeric.bounds))):
        raise CfsolveError(
            f"Steps of {numeric.grid.step} within the bounds {numeric.bounds} of {feature.name!r} need more "
            "digits than a float has. Use a step with fewer digits, or narrower bounds."
        )
    return numeric


def _new_bounds(feature: Numeric, dtype: Dtype, given: Any) -> tuple[float, float]:
    ends = read_bounds(feature, given)
    low, high = (own if end is None else end for end, own in zip(ends, feature.bounds, strict=True))
    least, greatest = value_range(dtype)
    if low < least or high > greatest:
        raise CfsolveError(
            f"The bounds {tuple(given)} of {feature.name!r} do not fit its dtype, {dtype}. "
            "Use finite bounds that it can hold, or None for the data's own end."
        )
    if low > high:
        raise CfsolveError(
            f"The bounds {tuple(given)} of {feature.name!r} leave no value, as the data runs from "
            f"{feature.bounds[0]} to {feature.bounds[1]}. Give both ends."
        )
    return low, high


def with_weight(feature: Feature, weight: Any) -> Feature:
    """Return the feature with one weight, or with a pair of them for moving down and up."""
    what = f"The weight of {feature.name!r}"
    given = list(weight) if is_list_like(weight, allow_sets=False) and not isinstance(weight, Mapping) else [weight] * 2
    if len(given) != 2:
        raise CfsolveError(f"{what} must be a number or a pair (down, up), not {reprlib.repr(weight)}.")
    down, up = (float(as_positive(each, what)) for each in given)
    if down != up and not isinstance(feature, Numeric | Ordinal):
        raise CfsolveError(f"{what} differs by direction, but its values have no order. Give one weight, or ordinal=.")
    return replace(feature, weight=down if down == up else (down, up))


def with_label(feature: Feature, label: Any) -> Feature:
    return replace(feature, label=as_text(label, f"The label of {feature.name!r}"))


def with_unit(feature: Feature, unit: Any) -> Feature:
    return replace(feature, unit=as_text(unit, f"The unit of {feature.name!r}"))


def made_fillable(feature: Feature) -> Feature:
    require_unlocked(feature, "fillable")
    return replace(feature, fillable=True)
