"""`PCA` and `TruncatedSVD` mix columns linearly, so they are folded into a linear model or a network's first layer.

The bounds on rounding follow Higham, Accuracy and Stability of Numerical Algorithms (2002), chapter 3.
"""

import copy
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import FeatureUnion, Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from cfsolve.errors import UnsupportedModelError
from cfsolve.forms.ir.transforms import Precision
from cfsolve.forms.readers.parsed import ParsedEstimator, as_stored, dense
from cfsolve.models.libraries import type_name
from cfsolve.support.arrays import Floats

_PROJECTIONS = (("sklearn", "PCA"), ("sklearn", "TruncatedSVD"))
_EXTRA_ROUNDINGS = 8


class _Scores(NamedTuple):
    """The scores are `coefficients @ columns + shift`, to within `errors @ |columns| + error`."""

    coefficients: Floats
    errors: Floats
    shift: Floats
    error: Floats


def fold_projections(steps: list[Any], parsed: ParsedEstimator) -> tuple[list[Any], ParsedEstimator]:
    """Return the steps in front of the projections, and an estimator that takes their outputs.

    What cannot be folded is returned as it is, for tracing to refuse.
    """
    only_casts = not parsed.column_transforms and not any(len(each.breaks) or each.flat for each in parsed.transforms)
    projections = [projection for step in steps for projection in _projections_in(step)]
    if not projections or parsed.coefficients is None or parsed.trees or not only_casts:
        return steps, parsed
    is_single = any(projection.components_.dtype == np.float32 for projection in projections)
    coefficients, own = parsed.coefficients, _rounding(parsed.coefficients.shape[1], parsed.precision)
    errors = own * np.abs(coefficients) + parsed.coefficient_errors
    scores = _Scores(coefficients, errors, parsed.base, own * np.abs(parsed.base))
    front, scores = _fold(steps, scores, np.float32 if is_single else np.float64)
    return front, replace(
        parsed,
        base=scores.shift,
        coefficients=scores.coefficients,
        coefficient_errors=scores.errors,
        extra_error=parsed.extra_error + float(scores.error.max()),
        encode=dense,
        encode_stored=as_stored,
        transforms=(),
    )


def _parts(step: Any) -> list[Any]:
    """List the steps directly inside a container."""
    if type(step) is FrozenEstimator:
        return [step.estimator]
    listed = {Pipeline: "steps", ColumnTransformer: "transformers_", FeatureUnion: "transformer_list"}.get(type(step))
    return [] if listed is None else [part for _, part, *_ in getattr(step, listed)]


def _projections_in(step: Any) -> list[Any]:
    """List the fitted projections in a step. One that is given no column is never fitted."""
    if type_name(step) in _PROJECTIONS:
        return [step] if hasattr(step, "components_") else []
    return [projection for part in _parts(step) for projection in _projections_in(part)]


def _fold(steps: list[Any], scores: _Scores, precision: Precision) -> tuple[list[Any], _Scores]:
    """Take steps off the end and into the scores, until no projection is left."""
    steps = list(steps)
    while projections := [projection for step in steps for projection in _projections_in(step)]:
        step = steps.pop()
        if type(step) in (Pipeline, FrozenEstimator):
            steps += _parts(step)
        elif type_name(step) in _PROJECTIONS:
            scores = _before_projection(step, scores, precision)
        elif type(step) is StandardScaler:
            scores = _before_scaler(step, scores, precision)
        elif type(step) in (ColumnTransformer, FeatureUnion) and len(projections) == len(_projections_in(step)):
            container, scores = _fold_branches(step, scores, precision)
            return [*steps, container], scores
        elif step is not None and not isinstance(step, str):
            raise UnsupportedModelError(
                f"the pipeline step {type(projections[0]).__name__} cannot be read exactly before {type(step).__name__}"
            )
    return steps, scores


def _fold_branches(step: Any, scores: _Scores, precision: Precision) -> tuple[Any, _Scores]:
    """Return a copy of a container whose branches stop short of their projections."""
    listed = "transformers_" if type(step) is ColumnTransformer else "transformer_list"
    branches, blocks, start = [], [], 0
    shift, error, nothing = scores.shift, scores.error, np.zeros(len(scores.shift))
    for name, branch, *columns in getattr(step, listed):
        outputs = slice(start, start := start + _width(step, name, branch))
        block = _Scores(scores.coefficients[:, outputs], scores.errors[:, outputs], nothing, nothing)
        if _projections_in(branch):
            # The copy applies the weight to the projection's inputs, which leaves the constant.
            weight = (step.transformer_weights or {}).get(name, 1)
            front, block = _fold([branch], block, precision)
            shift, error = shift + weight * block.shift, error + abs(weight) * block.error
            branch = make_pipeline(*front, FunctionTransformer())
        branches.append((name, branch, *columns))
        blocks.append(block)
    container = copy.copy(step)
    setattr(container, listed, branches)
    container._sklearn_output_config = {"transform": "default"}  # It knows no names for its new outputs.
    coefficients, errors = (
        np.hstack([each.coefficients for each in blocks]),
        np.hstack([each.errors for each in blocks]),
    )
    return container, _Scores(coefficients, errors, shift, error)


def _width(container: Any, name: str, branch: Any) -> int:
    if type(container) is ColumnTransformer:
        return int(container.output_indices_[name].stop - container.output_indices_[name].start)
    if isinstance(branch, str):
        return 0 if branch == "drop" else int(container.n_features_in_)
    return len(branch.get_feature_names_out())


def _before_projection(step: Any, scores: _Scores, precision: Precision) -> _Scores:
    matrix = step.components_.astype(np.float64)
    if getattr(step, "whiten", False):
        scale = np.sqrt(step.explained_variance_)
        matrix = matrix / np.maximum(scale, np.finfo(scale.dtype).eps)[:, None]
    mean = getattr(step, "mean_", np.zeros(matrix.shape[1])).astype(np.float64).ravel()
    errors = _with_rounding(scores, _rounding(matrix.shape[1], precision)) @ np.abs(matrix)
    return _centred(scores, scores.coefficients @ matrix, errors, mean)


def _before_scaler(step: StandardScaler, scores: _Scores, precision: Precision) -> _Scores:
    scale = step.scale_ if step.with_std else 1.0
    mean = step.mean_ if step.with_mean else np.zeros(step.n_features_in_)
    return _centred(scores, scores.coefficients / scale, _with_rounding(scores, _rounding(0, precision)) / scale, mean)


def _centred(scores: _Scores, coefficients: Floats, errors: Floats, mean: Floats) -> _Scores:
    """Return the scores that put these coefficients on the columns less their `mean`."""
    return _Scores(coefficients, errors, scores.shift - coefficients @ mean, scores.error + errors @ np.abs(mean))


def _with_rounding(scores: _Scores, rounding: float) -> Floats:
    """Return the errors for each unit of size, where the columns themselves are this far off."""
    return scores.errors * (1 + rounding) + rounding * np.abs(scores.coefficients)


def _rounding(products: int, precision: Precision) -> float:
    """Bound the error of a sum of products, relative to the sum of their sizes, with that of folding it here."""
    total = (products + _EXTRA_ROUNDINGS) * (float(np.finfo(precision).eps) / 2 + 2.0**-51)
    return total / (1 - total)
