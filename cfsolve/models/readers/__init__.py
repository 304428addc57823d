"""One small reader per library. A library is imported only when one of its models arrives."""

from importlib import import_module
from typing import Any, NamedTuple

from sklearn.pipeline import Pipeline

from cfsolve.errors import UnsupportedModelError
from cfsolve.models.structure import Structure

_READERS = {"sklearn": ("sklearn_trees", "sklearn_linear"), "xgboost": ("xgboost",)}


class Reading(NamedTuple):
    steps: list[Any]  # the transformers in front of the estimator
    structure: Structure


def read(model: Any) -> Reading:
    """Only exact types are read, since a subclass may predict in any way it likes."""
    if type(model) is Pipeline:
        steps, structure = read(model.steps[-1][1])
        return Reading([step for _, step in model.steps[:-1]] + steps, structure)
    for module in _READERS.get(type(model).__module__.partition(".")[0], ()):
        reader = import_module(f"{__name__}.{module}").READERS.get(type(model).__name__)
        if reader is not None:
            return Reading([], reader(model))
    name = getattr(model, "__name__", type(model).__name__)
    raise UnsupportedModelError(f"the model {name} cannot be read exactly")
