"""Sampling intervals: how far a figure could move by chance in who was sampled."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from cfsolve.support.arrays import Floats

CONFIDENCE = 0.95
_TAIL = (1 - CONFIDENCE) / 2
_Z = float(ndtri(1 - _TAIL))
_DRAWS = 1999
_MOST_RESAMPLED = 2_000  # values; past this the bootstrap distribution has a closed form that is as good


def wilson(count: ArrayLike, total: int) -> tuple[Any, Any]:
    """The Wilson interval of a share."""
    count = np.asarray(count, dtype=np.float64)
    if not total:
        return count * np.nan, count * np.nan
    reach = _Z * np.sqrt(count * (total - count) / total + _Z**2 / 4)
    low, high = ((count + _Z**2 / 2 + sign * reach) / (total + _Z**2) for sign in (-1, 1))
    return np.clip(low, 0, count / total), np.clip(high, count / total, 1)


def draws(values: Floats, median: bool, seed: int) -> Floats:
    """The bootstrap distribution of the mean or the median. It is NaN for fewer than two values."""
    from scipy.stats import bootstrap

    count, rng = len(values), np.random.default_rng(seed)
    if np.isinf(np.median(values) if median and count else values.sum()):
        return np.full(_DRAWS, np.inf)
    if count < 2:
        return np.full(_DRAWS, np.nan)
    if median:
        # A resample's middle value lies at a beta-distributed quantile of the sample, and the next one above it.
        middle = (count + 1) // 2
        lower = rng.beta(middle, count - middle + 1, _DRAWS)
        upper = lower if count % 2 else lower + (1 - lower) * rng.beta(1, count - middle, _DRAWS)
        return np.sort(values)[np.minimum(np.array([lower, upper]) * count, count - 1).astype(np.intp)].mean(axis=0)
    if count > _MOST_RESAMPLED:
        return rng.normal(values.mean(), values.std() / np.sqrt(count), _DRAWS)
    result = bootstrap(
        (np.sort(values),), np.mean, n_resamples=_DRAWS, method="percentile", batch=256, random_state=rng
    )
    return result.bootstrap_distribution


def lower_end(drawn: Floats) -> float:
    return float(np.quantile(drawn, _TAIL, method="lower"))


def upper_end(drawn: Floats) -> float:
    return float(np.quantile(drawn, 1 - _TAIL, method="higher"))
