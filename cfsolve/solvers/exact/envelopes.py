"""Straight lines below and above an activation on an interval, or on each of an array of intervals."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import logit

from cfsolve.forms.ir.activations import (
    EXPONENTIAL,
    LARGEST_EXPONENT,
    LEAST_LOGARITHM,
    LOGARITHM,
    LOGISTIC,
    RECTIFIER,
    Activation,
)
from cfsolve.support.arrays import Floats

ROUNDING = 2.0**-44  # This share of a number's size covers our own arithmetic on it.


class Band(NamedTuple):
    """On some interval, the activation of `x` is between `slope * x + below` and `slope * x + above`."""

    slope: Any
    below: Any
    above: Any


def kinks(activation: Activation) -> Floats:
    """Return the arguments at which the activation's slope jumps."""
    places = {RECTIFIER: [0.0], LOGISTIC: [], EXPONENTIAL: [LARGEST_EXPONENT], LOGARITHM: [LEAST_LOGARITHM]}
    return np.asarray(places.get(activation.kind, activation.knots), dtype=np.float64)


def is_smooth(activation: Activation) -> bool:
    return activation.kind in (LOGISTIC, EXPONENTIAL, LOGARITHM)


def chord_band(activation: Activation, low: Any, high: Any) -> Band:
    """Return the narrowest band that is parallel to the chord."""
    rise = np.maximum(activation(np.asarray(high)) - activation(np.asarray(low)), 0.0)
    return band(activation, low, high, rise / np.where(high > low, high - low, 1.0))


def band(activation: Activation, low: Any, high: Any, slope: Any) -> Band:
    """The distance from a line is extreme at an end, at a kink, or where the activation has the line's slope."""
    corners = kinks(activation)
    corners = corners[(corners > np.min(low)) & (corners < np.max(high))]
    places = np.clip(np.broadcast_arrays(low, high, *corners, *_where_slope(activation, slope)), low, high)
    heights, lines = activation(places), slope * places
    errors = ROUNDING * (np.abs(heights) + np.abs(lines))
    return Band(slope, (heights - lines - errors).min(axis=0), (heights - lines + errors).max(axis=0))


def _where_slope(activation: Activation, slope: Any) -> list[Any]:
    if not is_smooth(activation):
        return []
    slope = np.maximum(slope, np.finfo(np.float64).tiny)
    if activation.kind != LOGISTIC:
        return [np.log(slope) if activation.kind == EXPONENTIAL else 1 / slope]
    # The logistic function has the slope `p * (1 - p)` at the height `p`. This root loses no digits.
    place = logit(np.minimum(2 * slope / (1 + np.sqrt(np.maximum(1 - 4 * slope, 0.0))), 0.5))
    return [place, -place]
