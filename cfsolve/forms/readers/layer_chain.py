"""Collects the operators of an ONNX or PyTorch network, one after another, into dense layers.

A runtime may fold a normalisation into its neighbour or add in any order. In every such way, each product of weights
and inputs goes through no more roundings than the operators between two activations have in all. So the error is
within that many roundings of the products' total size (Higham, 2002, section 3.1).
"""

from typing import Any, Literal, NoReturn

import numpy as np
from scipy.special import expit

from cfsolve.errors import UnsupportedModelError
from cfsolve.forms.ir.activations import RECTIFIER, SIGMOID, Activation
from cfsolve.forms.ir.expressions import summing_error
from cfsolve.forms.ir.heads import Argmax, Head, Margin, Regression, Votes
from cfsolve.forms.ir.transforms import Precision
from cfsolve.forms.readers.networks import Dense, link_error, network_head
from cfsolve.forms.readers.parsed import ParsedEstimator, as_stored
from cfsolve.support.arrays import Floats

Ending = Literal["sigmoid", "softmax", "log-softmax"]
_UNDERFLOW = 1e-30  # This is more than all that a layer loses by flushing tiny numbers to zero.


def refuse(what: str) -> NoReturn:
    raise UnsupportedModelError(f"a network with {what} cannot be read exactly")


class LayerChain:
    """A chain holds a network's layers so far, and the affine map since the last activation."""

    def __init__(self) -> None:
        self._layers: list[tuple[Floats, Floats, int, Activation | None]] = []
        self._precision: Precision = np.float64
        self._ending: Ending | None = None
        self._start(1)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, LayerChain) and self._numbers() == other._numbers()

    def _numbers(self) -> list[Any]:
        layers = [*self._layers, (self._weights, self._bias, 0, None)]
        return [self._ending, *((w.tobytes(), b.tobytes(), unit and unit.leak) for w, b, _, unit in layers)]

    def _start(self, width: int) -> None:
        # Each array holds the values and then their total sizes. Until a matrix comes, the weights are a diagonal.
        self._weights, self._bias = np.ones((2, width)), np.zeros((2, width))
        self._roundings = 1  # The input is cast.

    def cast(self, dtype: str) -> None:
        """Note a precision in which the network computes. The narrowest one counts for all of it."""
        if dtype not in ("float32", "float64"):
            refuse(f"numbers in {dtype}")
        if dtype == "float32":
            self._precision = np.float32

    def multiply(self, matrix: Any) -> None:
        """Apply a matrix that has a row for each output."""
        both = self._with_sizes(np.atleast_2d(matrix), roundings=np.shape(matrix)[-1] + 1)
        if both.ndim != 3 or self._bias.shape[1] not in (1, both.shape[2]):
            refuse("a product of more than a row and a matrix")
        self._weights = both @ self._weights if self._weights.ndim == 3 else both * self._weights[:, None, :]
        self._bias = (both * self._bias[:, None, :]).sum(axis=2)

    def scale(self, factors: Any, roundings: int = 3) -> None:
        """Multiply each unit by a factor, which may itself be the rounded inverse of a rounded divisor."""
        both = self._with_sizes(np.ravel(factors), roundings)
        self._weights = self._weights * (both[:, :, None] if self._weights.ndim == 3 else both)
        self._bias = self._bias * both

    def shift(self, offsets: Any) -> None:
        self._bias = self._bias + self._with_sizes(np.ravel(offsets), roundings=2)

    def normalise(self, mean: Any, variance: Any, epsilon: float, weight: Any, bias: Any) -> None:
        self.shift(np.negative(mean))
        self.scale(np.asarray(weight, np.float64) / np.sqrt(np.asarray(variance, np.float64) + epsilon), roundings=8)
        self.shift(bias)

    def _with_sizes(self, values: Any, roundings: int) -> Floats:
        self._require_open()
        values = np.asarray(values, dtype=np.float64)
        if not np.isfinite(values).all():
            refuse("weights that are not finite")
        self._roundings += roundings
        return np.stack([values, np.abs(values)])

    def _require_open(self) -> None:
        if self._ending is not None:
            refuse(f"a {self._ending} before its last layer")

    def rectify(self, leak: float = 0.0) -> None:
        self._require_open()
        self._close(Activation(RECTIFIER, leak))

    def end(self, ending: Ending) -> None:
        self._require_open()
        self._ending = ending

    def _close(self, activation: Activation | None) -> None:
        weights, bias = self._weights, self._bias
        if weights.ndim == 2:
            weights = np.broadcast_to(weights, bias.shape)[:, :, None] * np.eye(bias.shape[1])
        self._layers.append((weights, bias, self._roundings, activation))
        self._start(bias.shape[1])

    def parsed(self, classes: int) -> ParsedEstimator:
        """Return the whole network. A regressor has no classes."""
        width = self._bias.shape[1]
        if self._ending in ("softmax", "log-softmax") and width == 1:
            refuse(f"a {self._ending} of one output")
        # The head of two classes has a sigmoid of its own.
        has_sigmoid_units = self._ending == "sigmoid" and (width > 1 or not classes)
        self._close(SIGMOID if has_sigmoid_units else None)
        layers = []
        for weights, bias, roundings, activation in self._layers:
            share = summing_error(roundings, self._precision) + 2 * summing_error(roundings, np.float64)
            layers.append(Dense(weights[0], bias[0], activation, (share * weights[1], share * bias[1] + _UNDERFLOW)))
        first = layers[0]
        assert first.errors is not None
        return ParsedEstimator(
            head=network_head(layers, self._last_head(classes, width), self._precision),
            base=first.bias,
            coefficients=first.weights,
            coefficient_errors=first.errors[0],
            extra_error=float(first.errors[1].max()),
            encode_stored=as_stored,
        )

    def _last_head(self, classes: int, width: int) -> Head:
        epsilon = link_error(self._precision) * max(width / 8, 1)
        if not classes:
            return Regression(epsilon=epsilon)
        if width == 1:
            return Margin(expit, epsilon=epsilon)
        return Votes(width, 1.0, epsilon) if self._ending == "sigmoid" else Argmax(epsilon=epsilon, classes=width)
