"""Walks pipelines and wrappers, to find what takes the raw columns and where each of them goes."""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from cfsolve.models.adapters import Regressor, as_estimator
from cfsolve.models.libraries import is_from_library, library_for
from cfsolve.models.libraries.base import are_made_up

T = TypeVar("T")


def inner_models(model: Any) -> Sequence[Any]:
    """The fitted models to which a wrapper passes its input unchanged. Any other model has none."""
    if isinstance(model, Regressor):
        return [model.estimator]
    find = library_for(model).wrappers.get(type(model).__name__)
    return () if find is None else find(model)


def branches(step: Any, inputs: Sequence[T]) -> Iterator[tuple[str, Any, list[T]]]:
    """The name, the transformer and the inputs of each branch of a `ColumnTransformer` or a `FeatureUnion`.

    `inputs` has one item for each column that the step takes. Branches that give no output are left out.
    """
    if hasattr(step, "transformer_list"):
        every = [(name, part, list(inputs)) for name, part in step.transformer_list]
    else:
        positions = step._transformer_to_input_indices  # No public attribute resolves names, masks and selectors.
        every = [(name, part, [inputs[i] for i in positions[name]]) for name, part, _ in step.transformers_]
    return ((name, part, taken) for name, part, taken in every if part != "drop" and taken)


def input_names(model: Any) -> list[Hashable] | None:
    """The columns that the model was fitted on, in order, or None if it does not say."""
    for receiver in _receivers(model):
        names = getattr(as_estimator(receiver), "feature_names_in_", None)
        if names is not None:
            return np.asarray(names).tolist()
    return None


def has_made_up_names(model: Any) -> bool:
    """Whether the model's names are only those that its library gives to the columns of an array."""
    *_, innermost = _receivers(model)
    names = input_names(model)
    return names is not None and are_made_up(names, library_for(innermost).made_up_name)


def records_names(model: Any) -> bool:
    """Whether the model would have kept the names of its columns, had it been fitted on any that are text."""
    *_, innermost = _receivers(model)
    return is_from_library(innermost) and hasattr(innermost, "n_features_in_")


def dropped_inputs(model: Any) -> set[int]:
    """The positions of the columns that the model's first step throws away."""
    from sklearn.compose import ColumnTransformer

    step = next(_receivers(model))
    if not isinstance(step, ColumnTransformer):
        return set()
    positions = range(step.n_features_in_)
    return set(positions).difference(*(taken for _, _, taken in branches(step, positions)))


def _receivers(model: Any) -> Iterator[Any]:
    """The wrappers that pass the raw columns on, outermost first, and then the step that uses them."""
    from sklearn.pipeline import Pipeline  # It brings in scipy.stats, which takes half a second.

    while isinstance(model, Pipeline | Regressor):
        if isinstance(model, Regressor):
            model = model.estimator
        else:
            model = next((step for _, step in model.steps if step is not None and not isinstance(step, str)), None)
    yield model
    if inner := inner_models(model):
        yield from _receivers(inner[0])
