"""Straight lines below and above an activation on an interval."""

from typing import NamedTuple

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

    slope: float
    below: float
    above: float


def kinks(activation: Activation) -> Floats:
    """Return the arguments at which the activation's slope jumps."""
    places = {RECTIFIER: [0.0], LOGISTIC: [], EXPONENTIAL: [LARGEST_EXPONENT], LOGARITHM: [LEAST_LOGARITHM]}
    return np.asarray(places.get(activation.kind, activation.knots), dtype=np.float64)


def is_smooth(activation: Activation) -> bool:
    return activation.kind in (LOGISTIC, EXPONENTIAL, LOGARITHM)


def chord_band(activation: Activation, low: float, high: float) -> Band:
    """Return the narrowest band that is parallel to the chord."""
    bottom, top = activation(np.array([low, high]))
    return band(activation, low, high, float((top - bottom) / (high - low)) if high > low else 0.0)


def band(activation: Activation, low: float, high: float, slope: float) -> Band:
    """The distance from a line is extreme at an end, at a kink, or where the activation has the line's slope."""
    places = np.clip(np.concatenate([[low, high], kinks(activation), _where_slope(activation, slope)]), low, high)
    heights, lines = activation(places), slope * places
    errors = ROUNDING * (np.abs(heights) + np.abs(lines))
    return Band(slope, float((heights - lines - errors).min()), float((heights - lines + errors).max()))


def _where_slope(activation: Activation, slope: float) -> list[float]:
    if slope <= 0 or not is_smooth(activation):
        return []
    if activation.kind != LOGISTIC:
        return [np.log(slope) if activation.kind == EXPONENTIAL else 1 / slope]
    # The logistic function has the slope `p * (1 - p)` at the height `p`. This root loses no digits.
    place = logit(min(2 * slope / (1 + np.sqrt(max(1 - 4 * slope, 0.0))), 0.5))
    return [place, -place]
