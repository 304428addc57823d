"""This reads dense networks of rectifiers. The first layer is linear in the columns, and the head holds the rest."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cfsolve.forms.ir.activations import Activation
from cfsolve.forms.ir.expressions import Expression, summing_error
from cfsolve.forms.ir.heads import Head, Layered
from cfsolve.forms.ir.transforms import Precision
from cfsolve.support.arrays import Floats


class Dense(NamedTuple):
    """A dense layer computes `weights @ inputs + bias`, and then applies its activation, if it has one."""

    weights: Floats
    bias: Floats
    activation: Activation | None


def network_head(layers: Sequence[Dense], last: Head, precision: Precision) -> Head:
    """Return the head that takes the first layer's sums through the other layers to `last`."""
    if len(layers) == 1 and layers[0].activation is None:
        return last
    expression = Expression.scores(len(layers[0].bias))
    for depth, (weights, bias, activation) in enumerate(layers):
        if depth:
            expression = expression.mapped(weights, bias, summing_error(weights.shape[1], precision))
        if activation is not None:
            # A rectifier rounds only where it multiplies by its leak.
            expression = expression.activated(activation, float(np.finfo(precision).eps) if activation.leak else 0.0)
    return Layered(expression, last)
