"""The scalar functions that a unit of a network or of a blend may apply. None of them ever falls."""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import expit

from cfsolve.errors import UnsupportedModelError
from cfsolve.support.arrays import Floats

RECTIFIER, LOGISTIC, EXPONENTIAL, LOGARITHM, INTERPOLATION = range(5)
# The exponential and the logarithm stay level beyond these arguments, so that no bound overflows.
LARGEST_EXPONENT = 100.0
LEAST_LOGARITHM = 1e-100


@dataclass(frozen=True, eq=False)
class Activation:
    """An activation is one of five kinds of function, with the parameters that its kind takes."""

    kind: int
    leak: float = 0.0  # A rectifier has this slope below zero.
    # An interpolation joins these points by lines, and stays level beyond them.
    knots: Floats = field(default_factory=lambda: np.zeros(0))
    heights: Floats = field(default_factory=lambda: np.zeros(0))

    def __post_init__(self) -> None:
        if not 0 <= self.leak <= 1:
            raise UnsupportedModelError(f"a leaky ReLU with the slope {self.leak} cannot be read exactly")
        if not ((np.diff(self.knots) > 0).all() and (np.diff(self.heights) >= 0).all()):
            raise UnsupportedModelError("a calibration curve that does not rise cannot be read exactly")

    def __call__(self, arguments: Floats) -> Floats:
        if self.kind == RECTIFIER:
            return np.maximum(arguments, self.leak * arguments)
        if self.kind == LOGISTIC:
            return expit(arguments)
        if self.kind == EXPONENTIAL:
            return np.exp(np.minimum(arguments, LARGEST_EXPONENT))
        if self.kind == LOGARITHM:
            return np.log(np.maximum(arguments, LEAST_LOGARITHM))
        return np.interp(arguments, self.knots, self.heights)


RELU, SIGMOID, EXP, LOG = map(Activation, (RECTIFIER, LOGISTIC, EXPONENTIAL, LOGARITHM))
