"""This reads dense networks of rectifiers. The first layer is linear in the columns, and the head holds the rest."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cfsolve.forms.ir.activations import LOGISTIC, Activation
from cfsolve.forms.ir.expressions import Expression, Weights, summing_error
from cfsolve.forms.ir.heads import Head, Layered
from cfsolve.forms.ir.transforms import Precision
from cfsolve.support.arrays import Floats


class Dense(NamedTuple):
    """A dense layer computes `weights @ inputs + bias`, and then applies its activation, if it has one."""

    weights: Floats
    bias: Floats
    activation: Activation | None
    # These bound the errors of the weights and of the bias, where the library does more than one product and a sum.
    errors: tuple[Floats, Floats] | None = None


def link_error(precision: Precision) -> float:
    """Bound the error of a sigmoid or a softmax. ONNX Runtime only approximates them in float32."""
    return 8 * float(np.finfo(precision).eps)


def network_head(layers: Sequence[Dense], last: Head, precision: Precision) -> Head:
    """Return the head that takes the first layer's sums through the other layers to `last`."""
    if len(layers) == 1 and layers[0].activation is None:
        return last
    expression = Expression.scores(len(layers[0].bias))
    for depth, (weights, bias, activation, errors) in enumerate(layers):
        if depth and errors is None:
            expression = expression.mapped(weights, bias, summing_error(weights.shape[1], precision))
        elif depth and errors is not None:
            expression = Expression({None: Weights(weights, errors[0])}, bias, errors[1]).of(expression)
        if activation is not None:
            # A rectifier rounds only where it multiplies by its leak, which may itself be rounded.
            rounding = 2 * float(np.finfo(precision).eps) if activation.leak else 0.0
            error = link_error(precision) if activation.kind == LOGISTIC else 0.0
            expression = expression.activated(activation, rounding, error)
    return Layered(expression, last)
