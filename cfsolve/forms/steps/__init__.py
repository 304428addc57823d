"""Tracing follows each raw column through a pipeline's steps.

The exact types listed here have readers, which say where their values can change. Any other step is opaque, and is run
on the grid if it is known to work column by column. Either way, the values are then checked against the real pipeline.
"""

from collections.abc import Callable, Iterable
from typing import Any

from sklearn import feature_selection
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import FunctionTransformer, PowerTransformer

from cfsolve.forms.ir.transforms import Guard, Lineage
from cfsolve.forms.steps import discrete, smooth
from cfsolve.forms.steps.formulas import trace_design
from cfsolve.forms.steps.opaque import Tracing, trace_opaque
from cfsolve.forms.steps.taps import Tap
from cfsolve.models.libraries.mlflow import Signature
from cfsolve.models.libraries.statsmodels import Design
from cfsolve.models.pipelines import branches

Lineages = list[Lineage]


def trace(step: Any, lineages: Lineages, tracing: Tracing, tap: Tap) -> Lineages:
    """Return the lineages of the outputs of a step that is fed from `tap`, and note where it might raise."""
    if step is None or (isinstance(step, str) and step == "passthrough"):
        return lineages
    if type(step) in _CONTAINERS:
        return _CONTAINERS[type(step)](step, lineages, tracing, tap)
    if is_opaque(step):
        return trace_opaque(step, lineages, tracing, tap)
    tracing.guards += discrete.guards(step, lineages)
    outputs = _TRACERS[type(step)](step, lineages)
    if type(step) is PowerTransformer:
        # It raises where its formula gives no number, while a logarithm passes that on.
        tracing.guards += [Guard(lineage, (id(step), "output")) for lineage in outputs]
    return [lineage.tapped_at((tap.after(step), j)) for j, lineage in enumerate(outputs)]


def is_opaque(step: Any) -> bool:
    """Say whether a step has no reader."""
    if step is None or isinstance(step, str) or type(step) in _CONTAINERS:
        return False
    return type(step) not in _TRACERS or (type(step) is FunctionTransformer and not smooth.is_listed_function(step))


def trace_all(steps: Iterable[Any], lineages: Lineages, tracing: Tracing, tap: Tap) -> Lineages:
    """Trace steps that follow one another."""
    for step in steps:
        lineages, tap = trace(step, lineages, tracing, tap), tap.after(step)
    return lineages


def _pipeline(pipeline: Pipeline, lineages: Lineages, tracing: Tracing, tap: Tap) -> Lineages:
    return trace_all((step for _, step in pipeline.steps), lineages, tracing, tap)


def _frozen(step: FrozenEstimator, lineages: Lineages, tracing: Tracing, tap: Tap) -> Lineages:
    return trace(step.estimator, lineages, tracing, tap)


def _side_by_side(step: ColumnTransformer | FeatureUnion, lineages: Lineages, tracing: Tracing, tap: Tap) -> Lineages:
    """Trace each branch of a container, and join their outputs with the container's weights."""
    outputs: Lineages = []
    for name, branch, inputs in branches(step, lineages):
        weight = (step.transformer_weights or {}).get(name)
        for lineage in trace(branch, inputs, tracing, tap.into(step, name)):
            place = tap.after(step), len(outputs)
            outputs.append(lineage if weight is None else lineage.then(smooth.weighting(weight)).tapped_at(place))
    return outputs


def _selector(step: Any, lineages: Lineages) -> Lineages:
    return [lineages[j] for j in step.get_support(indices=True)]


def _unchanged(_step: Any, lineages: Lineages) -> Lineages:
    return lineages


_CONTAINERS: dict[type, Callable[[Any, Lineages, Tracing, Tap], Lineages]] = {
    Pipeline: _pipeline,
    FrozenEstimator: _frozen,
    ColumnTransformer: _side_by_side,
    FeatureUnion: _side_by_side,
    Design: trace_design,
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
    smooth.TRACERS | discrete.TRACERS | dict.fromkeys(_SELECTORS, _selector) | {Signature: _unchanged}
)
