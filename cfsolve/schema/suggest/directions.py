"""Finds the direction of each ordered feature that goes with the wanted outcome.

The test is Armitage's for a trend in proportions (1955), on ranks and on the values themselves.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from cfsolve.schema.features import Direction, Numeric, Ordinal
from cfsolve.schema.suggest.survey import Variable
from cfsolve.support.arrays import Flags, Floats, Indices
from cfsolve.support.text import show

FALSE_ALARM = 0.001  # This is about the chance of any direction in data that has nothing to do with the outcome.
# A lesser trend is the likelier to be real, the more trends are beyond doubt. Each of those adds `LEVEL_PER_TREND` to
# its level of significance, up to `USUAL_LEVEL`. One is enough for the usual level if its correlation is `SIZEABLE`.
LEVEL_PER_TREND = 0.005
USUAL_LEVEL = 0.05
SIZEABLE = 0.05
TAIL = 0.01  # This share of the values at each end is clipped, so that a few far ones make no trend.


class Trend(NamedTuple):
    """This is how the outcome goes with one feature. A positive `z` says that higher values go with it."""

    variable: Variable
    hits: Indices  # This many rows had the outcome at each distinct value.
    z: float

    @property
    def is_sizeable(self) -> bool:
        return bool(abs(self.z) >= SIZEABLE * np.sqrt(self.variable.counts.sum()))


def find_directions(variables: Sequence[Variable], wanted: Flags) -> Iterator[tuple[Variable, Direction, str]]:
    """Yield each variable that has a direction, with its evidence. One without a clear trend gets `Direction.ANY`."""
    trends = [_trend(variable, wanted) for variable in variables if len(variable.distinct) > 1]
    strict_level = FALSE_ALARM / (2 * max(len(trends), 1))  # This is Bonferroni's correction, for two tests of each.
    sure = sum(_p_value(trend.z) < strict_level for trend in trends)
    for trend in trends:
        level = USUAL_LEVEL if sure and trend.is_sizeable else min(sure * LEVEL_PER_TREND, USUAL_LEVEL)
        if _p_value(trend.z) >= level:
            yield trend.variable, Direction.ANY, "Either way, as the outcome has no clear trend in it."
        elif trend.z > 0:
            yield trend.variable, Direction.UP, f"Increase only, as {_contrast(trend)}."
        else:
            yield trend.variable, Direction.DOWN, f"Decrease only, as {_contrast(trend)}."


def _p_value(z: float) -> float:
    return math.erfc(abs(z) / math.sqrt(2))


def _trend(variable: Variable, wanted: Flags) -> Trend:
    """Return the stronger of the trends on ranks and on values, or no trend if the two clearly disagree."""
    distinct, counts = variable.distinct, variable.counts
    hits = np.diff(np.searchsorted(np.sort(variable.values[wanted]), distinct, side="right"), prepend=0)
    total = counts.cumsum()
    low, high = distinct[np.searchsorted(total, np.array([TAIL, 1 - TAIL]) * total[-1])]
    scores = total - counts / 2, np.clip(distinct, low, high)
    weaker, stronger = sorted((_z_score(score, counts, hits) for score in scores), key=abs)
    if weaker * stronger < 0 and _p_value(weaker) < USUAL_LEVEL:
        return Trend(variable, hits, 0.0)
    if 2 * variable.unusual < total[-1]:
        stronger = np.sign(stronger) * min(abs(stronger), _most_surprise(counts, hits))
    return Trend(variable, hits, float(stronger))


def _z_score(scores: Floats, counts: Indices, hits: Indices) -> float:
    """Return Armitage's statistic, given the score, the rows and the wanted outcomes at each distinct value."""
    rate, centred = hits.sum() / counts.sum(), scores - np.average(scores, weights=counts)
    variance = rate * (1 - rate) * (counts @ centred**2)
    return float(hits @ centred / np.sqrt(variance)) if variance > 0 and scores[0] < scores[-1] else 0.0


def _most_surprise(counts: Indices, hits: Indices) -> float:
    """Return a cap on the z-score of a feature that seldom leaves one value, where the normal curve overstates it.

    It is the root of the likelihood ratio statistic for the other rows, and applies if they expect few of an outcome.
    """
    mode, rate = counts.argmax(), hits.sum() / counts.sum()
    rows, won = counts.sum() - counts[mode], hits.sum() - hits[mode]
    seen, expected = np.array([won, rows - won]), rows * np.array([rate, 1 - rate])
    if expected.min() >= 10 or expected.min() == 0:
        return np.inf
    return float(np.sqrt(max(2 * seen @ np.log(np.maximum(seen, 1) / expected), 0.0)))


def _contrast(trend: Trend) -> str:
    """Word the outcome's rates at the two ends, for the share of rows at each end that shows the trend best."""
    variable, total = trend.variable, trend.variable.counts.cumsum()
    won, last = trend.hits.cumsum(), len(total) - 1
    contrasts = []
    for share in (1 / 4, 1 / 10):
        low = min(int(np.searchsorted(total, share * total[-1])), last - 1)
        high = max(int(np.searchsorted(total, (1 - share) * total[-1])), low + 1)
        contrasts.append((won[low] / total[low], (won[-1] - won[high - 1]) / (total[-1] - total[high - 1]), low, high))
    low_rate, high_rate, low, high = max(contrasts, key=lambda rates: np.sign(trend.z) * (rates[1] - rates[0]))
    return (
        f"{low_rate:.0%} of rows at {_value(variable, low)}{' or less' * (low > 0)} had the outcome, "
        f"and {high_rate:.0%} at {_value(variable, high)}{' or more' * (high < last)}"
    )


def _value(variable: Variable, position: int) -> str:
    feature, value = variable.feature, variable.distinct[position]
    if isinstance(feature, Ordinal):
        return show(feature.categories[int(value)])
    assert isinstance(feature, Numeric)
    return show(float(value) if value.is_integer() else float(f"{value:.4g}"))
