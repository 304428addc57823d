"""A link takes a score to a probability or a prediction. A blend needs its members' links as expressions."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from cfsolve.errors import UnsupportedModelError
from cfsolve.forms.ir.activations import EXP, INTERPOLATION, LOG, SIGMOID, Activation
from cfsolve.forms.ir.expressions import Expression
from cfsolve.forms.ir.transforms import LARGEST
from cfsolve.support.arrays import Floats

Link = Callable[[Floats], Floats]  # A link is monotone.
_RAMP = 2.0**-40  # A step is stated as a ramp, which rises from 0 to 1 within this distance of 0.
_STEP = Activation(INTERPOLATION, knots=np.array([-_RAMP, _RAMP]), heights=np.array([0.0, 1.0]))


def single_expit(scores: Floats) -> Floats:
    """Compute the logistic function in float32, for models that do, since a calibrator can magnify the difference."""
    return expit(np.clip(scores, -LARGEST, LARGEST).astype(np.float32)).astype(np.float64)


@dataclass(frozen=True)
class _Scaled:
    link: Link
    factor: float

    def __call__(self, scores: Floats) -> Floats:
        return self.link(self.factor * scores)


def scaled(link: Link, factor: float) -> Link:
    """Return a link that first multiplies the score by `factor`."""
    return _Scaled(link, factor)


def factor_of(link: Link | None) -> float:
    """Return the number by which a link first multiplies the score."""
    return link.factor if isinstance(link, _Scaled) else 1.0


def linked(link: Link, scores: Expression, epsilon: float) -> Expression:
    """Apply a link whose relative rounding error is at most `epsilon`."""
    link, argument = _unscaled(link, scores, epsilon)
    if link is np.positive:
        return argument
    if link is np.exp:
        return argument.activated(EXP, epsilon, error=1 / LARGEST)
    if link in (expit, single_expit):
        return argument.activated(SIGMOID, error=epsilon)
    if isinstance(link, Activation):
        return argument.activated(link, error=epsilon)
    raise UnsupportedModelError("its link function is not read inside a blend")


def logistic_argument(link: Link, scores: Expression, epsilon: float) -> Expression | None:
    """Return what a link takes the logistic function of, or None if it is another kind of link."""
    link, argument = _unscaled(link, scores, epsilon)
    return argument if link in (expit, single_expit) else None


def _unscaled(link: Link, scores: Expression, epsilon: float) -> tuple[Link, Expression]:
    if not isinstance(link, _Scaled):
        return link, scores
    return link.link, scores if link.factor == 1 else scores.mapped(link.factor, rounding=epsilon)


def of_both_classes(positive: Expression, epsilon: float) -> Expression:
    """Return the probabilities of two classes, given that of the second."""
    return positive.mapped([[-1.0], [1.0]], [1.0, 0.0]).widened(np.array([epsilon, 0.0]))


def softmax_log_odds(scores: Expression, epsilon: float) -> Expression:
    """Return the log-odds of each class c under a softmax, which is minus the logarithm of sum(exp(s_j - s_c))."""
    count, each = len(scores), np.eye(len(scores))
    own, rival = np.nonzero(1 - each)
    differences = scores.mapped(each[rival] - each[own], rounding=epsilon)
    if count == 2:
        return differences.mapped(-each)
    return differences.activated(EXP).mapped(each[own].T).activated(LOG).mapped(-each)


def normalised(shares: Expression, epsilon: float) -> Expression:
    """Divide each of some outputs, none of which is negative, by their sum.

    The quotient is the logistic function of the difference between two logarithms. Where all outputs are within their
    errors of 0, nothing is known of the quotients, and any fallback of the library's is covered.
    """
    each = np.eye(len(shares))
    logarithms = shares.mapped(np.vstack([each, 1 - each])).widened(1 / LARGEST).activated(LOG)
    return logarithms.mapped(np.hstack([each, -each])).activated(SIGMOID, error=len(shares) * epsilon)


def is_positive(arguments: Expression) -> Expression:
    """Return 1 where an argument is above 0, and 0 where it is below. At 0, the errors allow either."""
    return arguments.widened(2 * _RAMP).activated(_STEP)
