"""An expression is what a network or a blend computes from its additive scores: affine maps and activations.

It is exact arithmetic, and carries bounds on how far the library's own arithmetic may be from it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cfsolve.forms.ir.activations import Activation
from cfsolve.support.arrays import Floats

# This share of each product is allowed for our own float64 sums, on top of the library's rounding.
_OWN_ROUNDING = 2.0**-44


@dataclass(frozen=True, eq=False)
class Layer:
    """A layer has one unit for each output of `argument`, to which the unit applies the activation."""

    activation: Activation
    argument: "Expression"


Source = Layer | None  # None stands for the scores.


class Weights(NamedTuple):
    """An expression adds `weights @ source`, to within `errors @ |source|`."""

    weights: Floats
    errors: Floats


@dataclass(frozen=True, eq=False)
class Expression:
    """A vector of outputs, each the sum of a bias and of weighted scores and units.

    Build one from `Expression.scores`. Layers are shared by identity, so what is built once is computed once.
    """

    sources: Mapping[Source, Weights]
    bias: Floats
    bias_error: Floats

    @classmethod
    def scores(cls, count: int) -> "Expression":
        """Return the expression whose outputs are the scores themselves."""
        return cls._identity(None, count, 0.0, 0.0)

    @classmethod
    def _identity(cls, source: Source, count: int, rounding: float, error: float) -> "Expression":
        return cls({source: Weights(np.eye(count), rounding * np.eye(count))}, np.zeros(count), np.full(count, error))

    @classmethod
    def stack(cls, parts: Sequence["Expression"]) -> "Expression":
        """Return the outputs of several expressions over the same scores, one after another."""
        starts = np.cumsum([0, *map(len, parts)])
        sources: dict[Source, Weights] = {}
        for part, start in zip(parts, starts, strict=False):
            for source, (weights, errors) in part.sources.items():
                if source not in sources:
                    sources[source] = Weights(*np.zeros((2, starts[-1], weights.shape[1])))
                rows = slice(start, start + len(part))
                sources[source].weights[rows], sources[source].errors[rows] = weights, errors
        return cls(sources, np.concatenate([p.bias for p in parts]), np.concatenate([p.bias_error for p in parts]))

    def __len__(self) -> int:
        return len(self.bias)

    def __getitem__(self, outputs: Any) -> "Expression":
        """Select outputs by a slice or a list, and leave out the layers that none of them reads."""
        sources = {
            source: Weights(each.weights[outputs], each.errors[outputs]) for source, each in self.sources.items()
        }
        read = {source: each for source, each in sources.items() if each.weights.any() or each.errors.any()}
        return Expression(read or sources, self.bias[outputs], self.bias_error[outputs])

    def widened(self, error: Floats | float) -> "Expression":
        """Return this expression with so much more error in each output."""
        return Expression(self.sources, self.bias, self.bias_error + error)

    def widened_by(self, errors: "Expression") -> "Expression":
        """Return this expression with more error in each output: the total size of the outputs of `errors`."""
        count, more = len(self), len(errors)
        sum_up = Weights(np.eye(count, count + more), np.hstack([np.zeros((count, count)), np.ones((count, more))]))
        return Expression({None: sum_up}, *np.zeros((2, count))).of(Expression.stack([self, errors]))

    def mapped(self, matrix: Any, bias: Any = 0.0, rounding: float = 0.0) -> "Expression":
        """Return `matrix @ self + bias`, which the library computes to within `rounding` of its terms' total size."""
        matrix = np.atleast_2d(np.asarray(matrix, dtype=np.float64))
        bias = np.broadcast_to(np.asarray(bias, dtype=np.float64), len(matrix))
        rounding += _OWN_ROUNDING
        return Expression({None: Weights(matrix, rounding * np.abs(matrix))}, bias, rounding * np.abs(bias)).of(self)

    def activated(self, activation: Activation, rounding: float = 0.0, error: float = 0.0) -> "Expression":
        """Apply an activation to each output, which the library does to within `rounding * |result| + error`."""
        return Expression._identity(Layer(activation, self), len(self), rounding + _OWN_ROUNDING, error)

    def of(self, inner: "Expression") -> "Expression":
        """Return this expression with the outputs of `inner` in place of the scores."""
        rebuilt: dict[Layer, Layer] = {}
        for layer in self.layers:
            rebuilt[layer] = Layer(layer.activation, layer.argument._substituted(inner, rebuilt))
        return self._substituted(inner, rebuilt)

    def _substituted(self, inner: "Expression", rebuilt: Mapping[Layer, Layer]) -> "Expression":
        sources: dict[Source, Weights] = {rebuilt[layer]: each for layer, each in self.sources.items() if layer}
        if None not in self.sources:
            return Expression(sources, self.bias, self.bias_error)
        weights, errors = self.sources[None]
        # The inner errors pass through weights that are themselves off by `errors`.
        sizes = np.abs(weights) + errors
        for source, each in inner.sources.items():
            sources[source] = Weights(weights @ each.weights, sizes @ each.errors + errors @ np.abs(each.weights))
        bias_error = self.bias_error + sizes @ inner.bias_error + errors @ np.abs(inner.bias)
        return Expression(sources, self.bias + weights @ inner.bias, bias_error)

    @cached_property
    def layers(self) -> list[Layer]:
        """These are all the layers that the outputs depend on, each after those that it reads."""
        ordered: dict[Layer, None] = {}
        for layer in filter(None, self.sources):
            ordered |= dict.fromkeys([*layer.argument.layers, layer])
        return list(ordered)

    def at(self, scores: Floats) -> Floats:
        """Compute the outputs, with a row for each row of scores."""
        values: dict[Source, Floats] = {None: scores}

        def total(expression: Expression) -> Floats:
            return expression.bias + sum(values[source] @ each.weights.T for source, each in expression.sources.items())

        for layer in self.layers:
            values[layer] = layer.activation(total(layer.argument))
        return total(self)

    def enclosed(self, scores: Floats, errors: Floats) -> tuple[Floats, Floats]:
        """Return the middle and the radius of intervals that hold the library's outputs, by interval arithmetic."""
        values: dict[Source, tuple[Floats, Floats]] = {None: (scores, errors)}
        for layer in self.layers:
            middle, radius = layer.argument._enclosed_sum(values)
            low, high = layer.activation(middle - radius), layer.activation(middle + radius)
            values[layer] = (low + high) / 2, (high - low) / 2
        return self._enclosed_sum(values)

    def _enclosed_sum(self, values: Mapping[Source, tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
        middle, radius = self.bias, self.bias_error
        for source, (weights, errors) in self.sources.items():
            value, error = values[source]
            middle = middle + value @ weights.T
            radius = radius + error @ np.abs(weights.T) + (np.abs(value) + error) @ errors.T
        return middle, radius


def summing_error(terms: int, precision: type[np.floating]) -> float:
    """Bound the error of a dot product plus a bias, in any order, relative to the total size of its terms.

    See Higham, Accuracy and Stability of Numerical Algorithms (2002), section 3.1.
    """
    roundings = (terms + 2) * float(np.finfo(precision).eps) / 2
    return roundings / (1 - roundings)
