"""Tracing follows each raw column through a pipeline's steps.

Only the exact types listed here are read: sampling cannot show that an arbitrary step is monotone or column-wise.
What is read of a step says where its values can change; those values are then checked against the real pipeline.
"""

from collections.abc import Callable
from typing import Any

from sklearn import feature_selection
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import PowerTransformer

from cfsolve.errors import UnsupportedModelError
from cfsolve.forms.ir.transforms import Guard, Lineage
from cfsolve.forms.steps import discrete, smooth
from cfsolve.models.pipelines import branches

Lineages = list[Lineage]


def trace(step: Any, lineages: Lineages, guards: list[Guard]) -> Lineages:
    """Return the lineages of the step's output columns, and add the places where it might raise to `guards`."""
    if step is None or (isinstance(step, str) and step == "passthrough"):
        return lineages
    if type(step) in _CONTAINERS:
        return _CONTAINERS[type(step)](step, lineages, guards)
    if type(step) not in _TRACERS:
        raise UnsupportedModelError(f"the pipeline step {type(step).__name__} cannot be read exactly")
    guards += discrete.guards(step, lineages)
    outputs = _TRACERS[type(step)](step, lineages)
    if type(step) is PowerTransformer:
        # It raises where its formula gives no number, while a logarithm passes that on.
        guards += [Guard(lineage, (id(step), "output")) for lineage in outputs]
    return outputs


def _pipeline(pipeline: Pipeline, lineages: Lineages, guards: list[Guard]) -> Lineages:
    for _, step in pipeline.steps:
        lineages = trace(step, lineages, guards)
    return lineages


def _frozen(step: FrozenEstimator, lineages: Lineages, guards: list[Guard]) -> Lineages:
    return trace(step.estimator, lineages, guards)


def _side_by_side(step: ColumnTransformer | FeatureUnion, lineages: Lineages, guards: list[Guard]) -> Lineages:
    """Trace each branch of a container, and join their outputs with the container's weights."""
    outputs = []
    for name, branch, inputs in branches(step, lineages):
        weight = (step.transformer_weights or {}).get(name)
        weighting = () if weight is None else (smooth.weighting(weight),)
        outputs += [lineage.then(*weighting) for lineage in trace(branch, inputs, guards)]
    return outputs


def _selector(step: Any, lineages: Lineages) -> Lineages:
    return [lineages[j] for j in step.get_support(indices=True)]


_CONTAINERS: dict[type, Callable[[Any, Lineages, list[Guard]], Lineages]] = {
    Pipeline: _pipeline,
    FrozenEstimator: _frozen,
    ColumnTransformer: _side_by_side,
    FeatureUnion: _side_by_side,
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
_TRACERS: dict[type, Callable[[Any, Lineages], Lineages]] = (
    smooth.TRACERS | discrete.TRACERS | dict.fromkeys(_SELECTORS, _selector)
)
