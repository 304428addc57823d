"""Follows each raw column through a pipeline's steps.

Only the exact types listed here are read: sampling cannot show that an arbitrary step is monotone or column-wise.
Values always come from the real steps; this module says only where they can change.
"""

import copy
from collections.abc import Callable, Sequence
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn import preprocessing
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from cfsolve.errors import UnsupportedModelError
from cfsolve.models.stages import Guard, Stage, Wire

Wires = list[Wire]


def trace(step: Any, wires: Wires, guards: list[Guard]) -> Wires:
    """The step's output columns. Conditions under which it raises are added to `guards`."""
    if step is None or (isinstance(step, str) and step == "passthrough"):
        return wires
    tracer = _TRACERS.get(type(step))
    if tracer is None:
        raise UnsupportedModelError(f"the pipeline step {type(step).__name__} cannot be read exactly")
    return tracer(step, wires, guards)


def _pipeline(pipeline: Pipeline, wires: Wires, guards: list[Guard]) -> Wires:
    for _, step in pipeline.steps:
        wires = trace(step, wires, guards)
    return wires


def _column_transformer(step: ColumnTransformer, wires: Wires, guards: list[Guard]) -> Wires:
    outputs = []
    for name, part, _ in step.transformers_:
        inputs = [wires[i] for i in step._transformer_to_input_indices[name]]
        if part != "drop" and inputs:
            weight = (step.transformer_weights or {}).get(name)
            weighting = () if weight is None else (Stage(partial(np.multiply, weight)),)
            outputs += [wire.then(*weighting) for wire in trace(part, inputs, guards)]
    return outputs


def _function(step: preprocessing.FunctionTransformer, wires: Wires, guards: list[Guard]) -> Wires:
    if step.func is not None:
        name = getattr(step.func, "__name__", type(step.func).__name__)
        raise UnsupportedModelError(f"the pipeline step FunctionTransformer({name}) cannot be read exactly")
    return wires


def _scaler(step: Any, wires: Wires, guards: list[Guard]) -> Wires:
    clip = (Stage(breaks=getattr(step, "feature_range", (-1, 1))),) if getattr(step, "clip", False) else ()
    return [wire.then(Stage(partial(_transform_column, step, j)), *clip) for j, wire in enumerate(wires)]


def _transform_column(step: Any, j: int, values: NDArray[Any]) -> NDArray[Any]:
    """The real transformer's output for column `j` alone."""
    single = copy.copy(step)
    for name in ("mean_", "scale_", "center_", "min_"):
        if getattr(step, name, None) is not None:
            setattr(single, name, getattr(step, name)[j : j + 1])
    single.n_features_in_ = 1
    vars(single).pop("feature_names_in_", None)
    single._sklearn_output_config = {"transform": "default"}
    return single.transform(values[:, None])[:, 0]


def _one_hot(step: preprocessing.OneHotEncoder, wires: Wires, guards: list[Guard]) -> Wires:
    outputs = []
    for j, wire in enumerate(_encoder(step, wires, guards)):
        infrequent = getattr(step, "infrequent_categories_", [None] * len(wires))[j]
        merged = 0 if infrequent is None else len(infrequent) - 1
        dropped = step.drop_idx_ is not None and step.drop_idx_[j] is not None
        outputs += [wire] * (len(step.categories_[j]) - merged - dropped)
    return outputs


def _encoder(step: Any, wires: Wires, guards: list[Guard]) -> Wires:
    outputs = []
    for wire, categories in zip(wires, step.categories_, strict=True):
        numbers = [float(category) for category in categories if isinstance(category, Real | np.bool_)]
        if getattr(step, "handle_unknown", None) == "error":
            guards.append(Guard(wire, partial(_is_known, categories), numbers))
        outputs.append(wire.then(Stage(breaks=numbers, flat=True)))
    return outputs


def _is_known(categories: Sequence[Any], values: NDArray[Any]) -> NDArray[np.bool_]:
    known = {category for category in categories if not pd.isna(category)}
    takes_missing = len(known) < len(categories)
    return np.array(
        [takes_missing if pd.isna(value) else value in known for value in values.tolist()], dtype=bool
    )


_TRACERS: dict[type, Callable[[Any, Wires, list[Guard]], Wires]] = {
    Pipeline: _pipeline,
    ColumnTransformer: _column_transformer,
    preprocessing.FunctionTransformer: _function,
    preprocessing.StandardScaler: _scaler,
    preprocessing.MinMaxScaler: _scaler,
    preprocessing.MaxAbsScaler: _scaler,
    preprocessing.RobustScaler: _scaler,
    preprocessing.OneHotEncoder: _one_hot,
    preprocessing.OrdinalEncoder: _encoder,
}
