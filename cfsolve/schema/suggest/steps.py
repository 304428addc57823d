"""Chooses round steps, so that advice reads "12,500" and not "12,483.07"."""

from decimal import Decimal

import numpy as np

from cfsolve.schema.features import Numeric
from cfsolve.schema.suggest.survey import Variable

FEWEST_STEPS = 40  # The middle 90% of the values span at least this many steps.
FEWEST_IN_A_LIMIT = 5  # So many fit within the user's bounds and `max_change`.


def round_step(variable: Variable) -> tuple[Decimal, str] | None:
    """Return a step and the reason for it, unless the default is as good."""
    feature, distinct = variable.feature, variable.distinct
    assert isinstance(feature, Numeric)
    if len(distinct) < 3:
        return None
    low, high = _middle(variable)
    room = _room(feature)
    step = _round_below(min((high - low) / FEWEST_STEPS, room / FEWEST_IN_A_LIMIT))
    own = _common_step(variable, feature)
    if own > feature.grid.step and step < 2 * own and 2 * own <= room:
        return own, f"Steps of {own:f}, as every value is a multiple of that."
    if step % own and step > own:
        step = own * _round_below(float(step / own))
    if step <= feature.grid.step:
        return None
    start, end = (round(Decimal(each) / step) * step for each in (low, high))
    most = "most values" if 2 * variable.unusual >= variable.counts.sum() else "most values but the commonest"
    return step, f"Steps of {step:f}, as {most} lie between {start:f} and {end:f}."


def _middle(variable: Variable) -> tuple[float, float]:
    """Return the 5th and 95th percentiles, without a value that most rows share."""
    counts = np.where(2 * variable.counts > variable.counts.sum(), 1, variable.counts)
    low, high = variable.distinct[np.searchsorted(counts.cumsum(), np.array([0.05, 0.95]) * counts.sum())]
    return float(low), float(high)


def _room(feature: Numeric) -> float:
    """Return how far a typical row may move."""
    room = feature.bounds[1] - feature.bounds[0]
    if (limit := feature.max_change) is None:
        return room
    distance = float(limit.amount) * (abs(feature.median) / 100 if limit.percent else 1)
    return min(room, distance, np.inf if limit.cap is None else float(limit.cap))


def _common_step(variable: Variable, feature: Numeric) -> Decimal:
    """Return the greatest multiple of the default step that divides every value."""
    numerator, denominator = feature.grid.ratio
    indices = np.rint(variable.distinct * denominator / numerator)
    if (feature.grid.values(indices) != variable.distinct).any():
        return feature.grid.step
    return _plain(feature.grid.step * int(np.gcd.reduce(indices.astype(np.int64))))


def _round_below(size: float) -> Decimal:
    """Return the greatest of ..., 0.5, 1, 5, 10, 50, ... that is at most `size`, or 0."""
    if size <= 0:
        return Decimal(0)
    exact = Decimal(str(size))
    power = Decimal(1).scaleb(exact.adjusted())
    return _plain(5 * power if exact >= 5 * power else power)


def _plain(number: Decimal) -> Decimal:
    return Decimal(f"{number.normalize():f}")
