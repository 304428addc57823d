"""Bounds an expression on many boxes at once, by affine arithmetic (de Figueiredo and Stolfi, 2004).

It is exact wherever no unit bends within a box, which plain intervals are not.
"""

from typing import NamedTuple

import numpy as np

from cfsolve.forms.ir.expressions import Expression, Source
from cfsolve.solvers.exact.envelopes import ROUNDING, chord_band
from cfsolve.support.arrays import Floats


class AffineBounds(NamedTuple):
    """Each number is within `radius` of `middle + places @ slopes`, where a point's places run from -1 to 1."""

    middle: Floats  # It is by box and number, as the radius is.
    slopes: Floats  # It is by box, axis and number.
    radius: Floats

    @property
    def spread(self) -> Floats:
        """No number is further than this from its middle."""
        return np.abs(self.slopes).sum(axis=1) + self.radius


def bound_outputs(expression: Expression, scores: AffineBounds, is_rounded: bool = True) -> AffineBounds:
    """Bound the library's outputs, or unless `is_rounded` those of exact arithmetic."""
    values: dict[Source, AffineBounds] = {None: scores}
    for layer in expression.layers:
        argument = _weighted_sum(layer.argument, values, is_rounded)
        middle, spread = argument.middle, argument.spread
        slope, below, above = chord_band(layer.activation, middle - spread, middle + spread)
        values[layer] = AffineBounds(
            slope * middle + (below + above) / 2,
            slope[:, None] * argument.slopes,
            slope * argument.radius + (above - below) / 2,
        )
    return _weighted_sum(expression, values, is_rounded)


def _weighted_sum(expression: Expression, values: dict[Source, AffineBounds], is_rounded: bool) -> AffineBounds:
    middle, slopes = expression.bias, np.zeros(1)
    radius = is_rounded * (expression.bias_error + ROUNDING * np.abs(expression.bias))
    for source, (weights, errors) in expression.sources.items():
        each, sizes = values[source], np.abs(weights.T)
        middle, slopes = middle + each.middle @ weights.T, slopes + each.slopes @ weights.T
        radius = radius + each.radius @ sizes
        if is_rounded:
            radius += (np.abs(each.middle) + each.spread) @ (errors.T + ROUNDING * sizes)
    return AffineBounds(middle, slopes, radius)
