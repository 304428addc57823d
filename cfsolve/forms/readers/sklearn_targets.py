"""This reads `TransformedTargetRegressor`, which takes its model's prediction back through a rising function."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy import special
from sklearn import config_context, preprocessing
from sklearn.pipeline import Pipeline

from cfsolve.errors import UnsupportedModelError
from cfsolve.forms.ir.expressions import Expression
from cfsolve.forms.ir.heads import Head, Inequality, linked_between
from cfsolve.forms.ir.links import linked
from cfsolve.forms.ir.transforms import Lineage, Precision
from cfsolve.forms.steps import smooth
from cfsolve.models.turns import quietly
from cfsolve.support.arrays import Floats

_SCALERS = (
    *(preprocessing.StandardScaler, preprocessing.MinMaxScaler),
    *(preprocessing.MaxAbsScaler, preprocessing.RobustScaler),
)
_CURVES = (preprocessing.PowerTransformer, preprocessing.QuantileTransformer)
_RISING = (
    *(np.exp, np.expm1, np.exp2, special.exp10, np.log, np.log1p, np.log2, np.log10, np.sqrt, np.cbrt),
    *(np.sinh, np.arcsinh, np.tanh, np.arctan, special.expit),
)
_WOBBLE = 16  # A computed curve may fail to be monotone within this many times its rounding error.


class InverseTransformed(Head):
    """The prediction of `head` goes backwards through the steps that the target was transformed by."""

    def __init__(self, steps: Sequence[Any], head: Head) -> None:
        self._steps, self._head, self.epsilon = steps, head, head.epsilon
        # A power transform subtracts 1 from a power, and a scaler adds a mean, so their rounding is not relative.
        self._cancelled = abs(float(self._inverse(np.zeros(1))[0])) + any(
            getattr(step, "method", None) == "yeo-johnson" for step in steps
        )

    def _inverse(self, predictions: Floats) -> Floats:
        """Run the real steps. Beyond either end of a step's domain, which holds 0, the result is infinite."""
        largest = np.finfo(self.precision).max
        with quietly(), config_context(assume_finite=True), np.errstate(all="ignore"):
            values = predictions.astype(self.precision).reshape(-1, 1)
            for step in reversed(self._steps):
                restored = np.asarray(step.inverse_transform(np.clip(values, -largest, largest)))
                values = np.where(np.isnan(restored), np.copysign(np.inf, values), restored).astype(restored.dtype)
        return values.reshape(predictions.shape).astype(np.float64)

    def outputs(self, scores: Floats) -> Floats:
        return self._inverse(self._head.outputs(scores))

    def between(self, low: float, high: float) -> list[Inequality]:
        limits = []
        for limit in linked_between(self._inverse, self._lowered(low), -self._lowered(-high)):
            if limit.weights[0] > 0:
                limits += self._head.between(limit.bound, np.inf)
            elif limit.weights[0] < 0:
                limits += self._head.between(-np.inf, -limit.bound)
            else:
                limits.append(limit)
        return limits

    def _lowered(self, end: float) -> float:
        cancelled = self._cancelled if np.isfinite(self._cancelled) else 0.0
        return end - _WOBBLE * self.epsilon * (abs(end) + cancelled) - float(np.finfo(self.precision).tiny)

    def expressed(self, method: str, scores: Expression) -> Expression:
        values = self._head.expressed(method, scores)
        for step in reversed(self._steps):
            function = getattr(step, "inverse_func", None)
            if type(step) in _SCALERS:
                for scale, offset in reversed(_straight_parts([step], 1)[0]):
                    values = values.mapped(1 / scale, -offset / scale, self.epsilon)
            elif function in (np.exp, np.expm1):
                values = linked(np.exp, values, self.epsilon).mapped(1.0, -float(function is np.expm1), self.epsilon)
            else:
                raise UnsupportedModelError("only scalers, exp and expm1 are read there as the inverse of its target")
        return values


def target_steps(transformer: Any) -> Iterator[Any]:
    """Yield the steps that transform a target, and refuse any whose inverse is not known to rise."""
    if type(transformer) is Pipeline:
        for _, step in transformer.steps:
            yield from () if step in (None, "passthrough") else target_steps(step)
    elif type(transformer) is preprocessing.FunctionTransformer:
        function = transformer.inverse_func
        if function is not None and (function not in _RISING or transformer.inv_kw_args):
            name = getattr(function, "__name__", type(function).__name__)
            raise UnsupportedModelError(f"the inverse {name} of a transformed target is not known to be monotone")
        yield from () if function is None else (transformer,)
    elif type(transformer) in _SCALERS + _CURVES:
        yield transformer
    else:
        raise UnsupportedModelError(
            f"a target that is transformed by {type(transformer).__name__} cannot be read exactly"
        )


def _straight_parts(steps: Sequence[Any], count: int) -> list[list[tuple[float, float]]]:
    """List, for each of `count` columns, the scale and the offset of each operation of these scalers."""
    lineages = [Lineage(j) for j in range(count)]
    for step in steps:
        lineages = smooth.TRACERS[type(step)](step, lineages)
    return [[(each.scale, each.offset) for each in lineage.transforms] for lineage in lineages]


def straight_line(steps: Sequence[Any], count: int, precision: Precision) -> Expression:
    """Return what some scalers make of `count` columns, and refuse any other step."""
    steps = [step for step in steps if step not in (None, "passthrough")]
    for step in steps:
        if type(step) not in _SCALERS or getattr(step, "clip", False):
            raise UnsupportedModelError(f"{type(step).__name__} in a stack's final estimator cannot be read exactly")
    columns = Expression.scores(count)
    for operation in zip(*_straight_parts(steps, count), strict=True):
        scales, offsets = np.transpose(operation)
        columns = columns.mapped(np.diag(scales), offsets, 2 * float(np.finfo(precision).eps))
    return columns
