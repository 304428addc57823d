"""Scalers and curves apply a monotone function to each column.

The functions repeat the library's arithmetic operation by operation, and so give the same bits, without the
validation that is nearly all of a `transform` call's time.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from scipy import special
from sklearn import preprocessing

from cfsolve.forms import versions
from cfsolve.forms.ir.transforms import WIDEST, Function, Lineage, Transform
from cfsolve.support.arrays import Floats, Values

_EDGE = 1e-7  # QuantileTransformer keeps this far from the ends of a normal distribution.
_LEAST_RANK = _EDGE - np.spacing(1)


def _each_column(
    transforms_of: Callable[[Any, int], Sequence[Transform]], step: Any, lineages: list[Lineage]
) -> list[Lineage]:
    return [lineage.then(*transforms_of(step, j)) for j, lineage in enumerate(lineages)]


def _in_place(operation: np.ufunc, operand: Any, values: Values) -> Values:
    return operation(values, operand).astype(values.dtype, copy=False)


def _plus(offset: Any) -> Transform:
    return Transform(partial(_in_place, np.add, offset), offset=float(offset))


def _times(factor: Any) -> Transform:
    return Transform(partial(_in_place, np.multiply, factor), scale=float(factor))


def weighting(weight: Any) -> Transform:
    """Return the transform for one of a container's `transformer_weights`."""
    return replace(_times(weight), keeps_integers=isinstance(weight, Integral) and weight != 1)


def _over(divisor: Any, when_sparse: Function | None) -> Transform:
    return Transform(partial(_in_place, np.divide, divisor), scale=1 / float(divisor), variant=when_sparse)


def _sparse_scaling(step: Any, j: int, centres: bool) -> Function | None:
    """Return how a scaler treats a sparse matrix, which it multiplies by the reciprocal. Centring rules one out."""
    return None if centres else _times(1 / step.scale_[j]).function


def _clipping(step: Any, low: float, high: float) -> list[Transform]:
    return [Transform(partial(_clip, low, high), breaks=(low, high))] if getattr(step, "clip", False) else []


def _clip(low: float, high: float, values: Values) -> Values:
    return np.clip(values, low, high).astype(values.dtype, copy=False)


def _standard(step: preprocessing.StandardScaler, j: int) -> list[Transform]:
    transforms = [_plus(-versions.scaler_constant(step.mean_[j]))] if step.with_mean else []
    if step.with_std:
        transforms.append(_over(versions.scaler_constant(step.scale_[j]), _sparse_scaling(step, j, step.with_mean)))
    return transforms


def _robust(step: preprocessing.RobustScaler, j: int) -> list[Transform]:
    transforms = [_plus(-step.center_[j])] if step.with_centering else []
    if step.with_scaling:
        transforms.append(_over(step.scale_[j], _sparse_scaling(step, j, step.with_centering)))
    return transforms


def _min_max(step: preprocessing.MinMaxScaler, j: int) -> list[Transform]:
    return [_times(step.scale_[j]), _plus(step.min_[j]), *_clipping(step, *step.feature_range)]


def _max_abs(step: preprocessing.MaxAbsScaler, j: int) -> list[Transform]:
    return [_over(step.scale_[j], _sparse_scaling(step, j, centres=False)), *_clipping(step, -1, 1)]


def _curve(function: Function, least: float | None = None, roundings: float = 4) -> Transform:
    """Describe a function that gives NaN below `least`, and changes curvature at 0 if anywhere."""
    if least is None:
        return Transform(function, curved=True, bends=(0.0,), roundings=roundings)
    return Transform(function, breaks=(least,), domain=(least, WIDEST), curved=True, roundings=roundings)


UFUNCS: dict[Any, Transform] = {
    **{ufunc: _curve(ufunc, 0.0) for ufunc in (np.log, np.log2, np.log10, np.sqrt)},
    **{ufunc: _curve(ufunc) for ufunc in (np.cbrt, np.exp, np.expm1, np.arcsinh, np.arctan, np.tanh)},
    np.log1p: _curve(np.log1p, -1.0),
}


def is_listed_function(step: preprocessing.FunctionTransformer) -> bool:
    return step.func is None or (isinstance(step.func, np.ufunc) and step.func in UFUNCS and not step.kw_args)


def _function(step: preprocessing.FunctionTransformer, j: int) -> list[Transform]:
    return [] if step.func is None else [UFUNCS[step.func]]


def _power(step: preprocessing.PowerTransformer, j: int) -> list[Transform]:
    power = step.lambdas_[j]
    # An exponent magnifies the error of the logarithm inside it, by up to the size of that logarithm.
    if step.method == "box-cox":
        curve = _curve(partial(_box_cox, power), 0.0, roundings=32)
    elif (own_function := versions.power_yeo_johnson(step)) is not None:
        # It subtracts one from a power and divides by the exponent, which magnifies the rounding of that one.
        exponents = [abs(float(each)) for each in (power, 2 - power) if abs(each) >= np.spacing(1.0)]
        curve = replace(_curve(partial(own_function, lmbda=power), roundings=32), cancelled=1 + 1 / min(exponents))
    else:
        curve = _curve(partial(_yeo_johnson, power), roundings=32)
    return [curve, *(_standard(step._scaler, j) if step.standardize else ())]


def _box_cox(power: Any, values: Values) -> Values:
    # The step raises at 0, where the formula may be finite.
    return np.where(values <= 0, -np.inf, special.boxcox(values, power)).astype(values.dtype, copy=False)


def _yeo_johnson(power: Any, values: Values) -> Values:
    smallest = np.finfo(np.result_type(values, power)).eps
    logs = np.log1p(np.abs(values))
    above = logs if abs(power) < smallest else np.expm1(power * logs) / power
    below = np.expm1((2 - power) * logs) / (2 - power) if abs(power - 2) > smallest else logs
    return np.where(values >= 0, above, -below).astype(values.dtype, copy=False)


def _quantile(step: preprocessing.QuantileTransformer, j: int) -> list[Transform]:
    """Trace a column to its rank among the quantiles, and from there to a normal score if the step asks for one."""
    quantiles, normal = np.ascontiguousarray(step.quantiles_[:, j]), step.output_distribution == "normal"
    # The rank jumps on both sides of a repeated quantile.
    repeated = quantiles[1:][np.diff(quantiles) == 0]
    margins = [quantiles[0] + _EDGE, quantiles[-1] - _EDGE] if normal else []
    rank = Transform(
        partial(_rank, quantiles, step.references_, normal),
        breaks=(0.0,),  # Sparse input keeps its zeros.
        curved=True,
        bends=np.concatenate([quantiles, np.nextafter(repeated, -np.inf), margins]),
        roundings=2,
    )
    if not normal:
        return [rank]
    return [
        rank,
        Transform(_probit, domain=(0, 1), curved=True, bends=(_LEAST_RANK, 0.5, 1 - _LEAST_RANK), roundings=2),
    ]


def _rank(quantiles: Floats, references: Floats, normal: bool, values: Values) -> Values:
    """Interpolate from both sides and take the mean, which puts a repeated quantile in the middle of its ranks."""
    rising = np.interp(values, quantiles, references)
    falling = np.interp(-values, -quantiles[::-1], -references[::-1])
    ranks = (0.5 * (rising - falling)).astype(values.dtype, copy=False)
    ranks[values + _EDGE > quantiles[-1] if normal else values == quantiles[-1]] = 1
    ranks[values - _EDGE < quantiles[0] if normal else values == quantiles[0]] = 0
    return ranks


def _probit(ranks: Values) -> Values:
    return _clip(special.ndtri(_LEAST_RANK), special.ndtri(1 - _LEAST_RANK), special.ndtri(ranks)).astype(ranks.dtype)


TRACERS: dict[type, Callable[[Any, list[Lineage]], list[Lineage]]] = {
    preprocessing.StandardScaler: partial(_each_column, _standard),
    preprocessing.RobustScaler: partial(_each_column, _robust),
    preprocessing.MinMaxScaler: partial(_each_column, _min_max),
    preprocessing.MaxAbsScaler: partial(_each_column, _max_abs),
    preprocessing.FunctionTransformer: partial(_each_column, _function),
    preprocessing.PowerTransformer: partial(_each_column, _power),
    preprocessing.QuantileTransformer: partial(_each_column, _quantile),
}
