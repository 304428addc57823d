"""Follows each raw column through a pipeline's steps.

Only the exact types listed here are read: sampling cannot show that an arbitrary step is monotone or column-wise.
What is read of a step says where its values can change; those values are then checked against the real pipeline.
"""

from collections.abc import Callable, Iterable
from typing import Any

from sklearn import feature_selection
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import PowerTransformer

from cfsolve.errors import UnsupportedModelError
from cfsolve.forms.ir.transforms import Guard, Lineage
from cfsolve.forms.steps import discrete, smooth

Wires = list[Lineage]


def trace(step: Any, wires: Wires, guards: list[Guard]) -> Wires:
    """The step's output columns. The places where it might raise are added to `guards`."""
    if step is None or (isinstance(step, str) and step == "passthrough"):
        return wires
    if type(step) in _CONTAINERS:
        return _CONTAINERS[type(step)](step, wires, guards)
    if type(step) not in _TRACERS:
        raise UnsupportedModelError(f"the pipeline step {type(step).__name__} cannot be read exactly")
    guards += discrete.guards(step, wires)
    outputs = _TRACERS[type(step)](step, wires)
    if type(step) is PowerTransformer:
        # It raises where its formula gives no number, while a logarithm passes that on.
        guards += [Guard(wire, (id(step), "output")) for wire in outputs]
    return outputs


def _pipeline(pipeline: Pipeline, wires: Wires, guards: list[Guard]) -> Wires:
    for _, step in pipeline.steps:
        wires = trace(step, wires, guards)
    return wires


def _frozen(step: FrozenEstimator, wires: Wires, guards: list[Guard]) -> Wires:
    return trace(step.estimator, wires, guards)


def _column_transformer(step: ColumnTransformer, wires: Wires, guards: list[Guard]) -> Wires:
    positions = step._transformer_to_input_indices
    branches = ((name, part, [wires[i] for i in positions[name]]) for name, part, _ in step.transformers_)
    return _side_by_side(step, branches, guards)


def _union(step: FeatureUnion, wires: Wires, guards: list[Guard]) -> Wires:
    return _side_by_side(step, ((name, part, wires) for name, part in step.transformer_list), guards)


def _side_by_side(step: Any, branches: Iterable[tuple[str, Any, Wires]], guards: list[Guard]) -> Wires:
    outputs = []
    for name, part, inputs in branches:
        if part != "drop" and inputs:
            weight = (step.transformer_weights or {}).get(name)
            weighting = () if weight is None else (smooth.weighting(weight),)
            outputs += [wire.then(*weighting) for wire in trace(part, inputs, guards)]
    return outputs


def _selector(step: Any, wires: Wires) -> Wires:
    return [wires[j] for j in step.get_support(indices=True)]


_CONTAINERS: dict[type, Callable[[Any, Wires, list[Guard]], Wires]] = {
    Pipeline: _pipeline,
    FrozenEstimator: _frozen,
    ColumnTransformer: _column_transformer,
    FeatureUnion: _union,
}
_SELECTORS = (
    feature_selection.GenericUnivariateSelect,
    feature_selection.RFE,
    feature_selection.RFECV,
    feature_selection.SelectFdr,
    feature_selection.SelectFpr,
    feature_selection.SelectFromModel,
    feature_selection.SelectFwe,
    feature_selection.SelectKBest,
    feature_selection.SelectPercentile,
    feature_selection.SequentialFeatureSelector,
    feature_selection.VarianceThreshold,
)
_TRACERS: dict[type, Callable[[Any, Wires], Wires]] = (
    smooth.TRACERS | discrete.TRACERS | dict.fromkeys(_SELECTORS, _selector)
)
