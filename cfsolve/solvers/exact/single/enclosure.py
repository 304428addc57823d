"""Bounds what a head puts out while its scores move along a straight segment.

This is affine arithmetic with one symbol (Stolfi and de Figueiredo, Self-Validated Numerical Methods and Applications,
1997). It is exact for a network in which no unit passes its kink, so only the parts of a segment with kinks are split.
"""

from typing import NamedTuple

import numpy as np

from cfsolve.forms.ir.activations import (
    EXPONENTIAL,
    LARGEST_EXPONENT,
    LEAST_LOGARITHM,
    LOGARITHM,
    LOGISTIC,
    RECTIFIER,
    Activation,
)
from cfsolve.forms.ir.expressions import Expression, Source
from cfsolve.forms.ir.heads import Head, Layered
from cfsolve.solvers.single_moves import Yardstick
from cfsolve.support.arrays import Floats

# An activation is convex or concave between these arguments. An interpolation is so between its knots.
_BENDS = {RECTIFIER: [], LOGISTIC: [0.0], EXPONENTIAL: [LARGEST_EXPONENT], LOGARITHM: [LEAST_LOGARITHM]}


class Enclosure(NamedTuple):
    """At the place t from -1 to 1 on each segment, the values are within `radius` of `middle + t * rise`."""

    middle: Floats
    rise: Floats
    radius: Floats


def score_range(head: Head, yardstick: Yardstick, scores: Enclosure) -> tuple[Floats, Floats]:
    """Return a lower and an upper bound of the yardstick's score on each segment."""
    while isinstance(head, Layered):
        head, scores = head.last, _through(head.expression, scores)
    middle, rise, radius = scores
    if middle.shape[1] > 1 and yardstick.classes is not None:
        # The score never falls with that of a wanted class, and never rises with that of another.
        signs = np.where(yardstick.classes, 1.0, -1.0)
        reach = signs * (np.abs(rise) + radius)
    else:
        reach = np.abs(rise) + radius
    first, second = (yardstick.scores(head.outputs(corner)) for corner in (middle - reach, middle + reach))
    return np.minimum(first, second), np.maximum(first, second)


def _through(expression: Expression, scores: Enclosure) -> Enclosure:
    values: dict[Source, Enclosure] = {None: scores}

    def total(part: Expression) -> Enclosure:
        sources = [(values[source], each.weights.T) for source, each in part.sources.items()]
        return Enclosure(
            part.bias + sum(value.middle @ weights for value, weights in sources),
            np.add.reduce([value.rise @ weights for value, weights in sources]),
            np.add.reduce([value.radius @ np.abs(weights) for value, weights in sources]),
        )

    for layer in expression.layers:
        values[layer] = _activated(layer.activation, total(layer.argument))
    return total(expression)


def _activated(activation: Activation, argument: Enclosure) -> Enclosure:
    """Put the chord in the activation's place, and add how far the two can be apart.

    A convex or concave function keeps to one side of its chord, by at most twice their gap in the middle. Across a
    bend, all that is known is that the function never falls.
    """
    middle, rise, radius = argument
    reach = np.abs(rise) + radius
    low, high = middle - reach, middle + reach
    at_low, at_middle, at_high = activation(low), activation(middle), activation(high)
    bends = _BENDS.get(activation.kind, activation.knots)
    chord, half = (at_low + at_high) / 2, (at_high - at_low) / 2
    gap, slope = at_middle - chord, half / np.where(reach > 0, reach, 1.0)
    beside_chord = Enclosure(chord + gap, slope * rise, slope * radius + np.abs(gap))
    if not len(bends):
        return beside_chord
    is_bent = np.searchsorted(bends, low, side="right") < np.searchsorted(bends, high)
    return Enclosure(*(np.where(is_bent, *pair) for pair in zip((chord, 0.0, half), beside_chord, strict=True)))
