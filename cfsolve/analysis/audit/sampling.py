"""Sampling intervals, which say how far a figure could move by chance in who was sampled.

Each end is found on its own, for a given chance `tail` that the truth lies beyond it. Nothing is resampled.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv, gammainccinv, ndtri

from cfsolve.support.arrays import Floats

TAIL = 0.025  # A 95% interval leaves this chance on each side.
_LEAST_SKEW = 1e-3  # Below this, a gamma distribution is as good as normal.


class Figure(NamedTuple):
    """A figure's proof bounds, and a sampling interval around them."""

    low: float
    high: float
    ci_low: float
    ci_high: float


NO_FIGURE = Figure(np.nan, np.nan, np.nan, np.nan)


def wilson(count: ArrayLike, total: int) -> tuple[Any, Any]:
    """Return the 95% score interval of a share (Wilson, JASA 1927)."""
    count, z = np.asarray(count, dtype=np.float64), -ndtri(TAIL)
    if not total:
        return count * np.nan, count * np.nan
    centre = (count + z**2 / 2) / (total + z**2)
    half_width = z * np.sqrt(count * (total - count) / total + z**2 / 4) / (total + z**2)
    return np.clip(centre - half_width, 0, count / total), np.clip(centre + half_width, count / total, 1)


def exact_share(least: int, most: int, total: int, tail: float) -> Figure:
    """Return a share with the interval of Clopper and Pearson (Biometrika 1934), which holds at any count."""
    ci_low = betaincinv(least, total - least + 1, tail) if least > 0 else 0.0
    ci_high = betaincinv(most + 1, total - most, 1 - tail) if most < total else 1.0
    return Figure(least / total, most / total, float(ci_low), float(ci_high))


def margin_of_error(contributions: Floats, unseen: float, tail: float) -> float:
    """Return how far the truth may lie above a mean, given what each row contributes to the mean's error.

    A small sample of skewed costs often lacks the rare dear row, and then both its mean and its variance are too low.
    So one more row is imagined, which contributes `unseen`. The quantile is that of a gamma distribution with the
    sum's first three cumulants, after the interval for weighted counts of Fay and Feuer (Statistics in Medicine 1997).
    It is never less than the normal quantile.
    """
    parts = np.append(contributions, unseen)
    squares = parts * parts
    deviation, quantile = math.sqrt(squares.sum()), -ndtri(tail)
    skew = 2 * (squares @ parts) / deviation**3 if deviation else 0.0
    if skew > _LEAST_SKEW:
        shape = 4 / skew**2
        quantile = max(quantile, (gammainccinv(shape, tail) - shape) / math.sqrt(shape))
    return float(unseen + deviation * quantile)


def median_rank(size: float, tail: float) -> int:
    """Return which value, counted from either end of a sample, bounds its median. It is 0 if none does."""
    return max(math.floor((size + 1 + ndtri(tail) * math.sqrt(size)) / 2), 0)


def difference(first: Figure, second: Figure) -> Figure:
    """Subtract independent figures, by recovering their variances from their intervals.

    This is the method of Zou and Donner (Statistics in Medicine 2008). For shares it gives Newcombe's interval.
    """
    low, high = first.low - second.high, first.high - second.low
    below = math.hypot(first.low - first.ci_low, _room_above(second))
    above = math.hypot(_room_above(first), second.low - second.ci_low)
    return Figure(low, high, low - below, high + above)


def ratio(first: Figure, second: Figure) -> Figure:
    """Divide independent figures that are not negative. The interval excludes 1 where that of `difference` excludes 0.

    This is Fieller's interval with recovered variances (Donner and Zou, Statistical Methods in Medical Research 2012).
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        low, high = np.divide([first.low, first.high], [second.high, second.low]).tolist()
        return Figure(low, high, _least_ratio(first, second), float(np.divide(1, _least_ratio(second, first))))


def _room_above(figure: Figure) -> float:
    return 0.0 if math.isinf(figure.high) else figure.ci_high - figure.high


def _least_ratio(first: Figure, second: Figure) -> float:
    if math.isnan(first.ci_low) or math.isnan(second.ci_high):
        return np.nan
    if first.ci_low <= 0 or math.isinf(second.ci_high):
        return 0.0
    product = first.low * second.high
    numerator = first.ci_low * (2 * first.low - first.ci_low)
    discriminant = product**2 - numerator * second.ci_high * (2 * second.high - second.ci_high)
    return float(np.divide(numerator, product + math.sqrt(max(discriminant, 0.0))))
