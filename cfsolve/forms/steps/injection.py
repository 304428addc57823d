"""A model is read as if its steps took each derived output from the point, so that it is one more free column.

That is done on a copy of the model. The real model judges every answer, and its steps are held to the formulas.
"""

import copy
from collections.abc import Hashable, Mapping, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from cfsolve.forms.ir.transforms import FLOAT32_CAST, Lineage
from cfsolve.models.inputs import Container, ModelInputs
from cfsolve.models.predictor import Predictor
from cfsolve.problem.layout import Layout, Points
from cfsolve.support.tables import from_pandas, library_of, to_pandas

_LATEST_POINTS: ContextVar[Points] = ContextVar("latest points")


class DerivedOutput(NamedTuple):
    """One output of a step is this derived column."""

    name: Hashable
    axis: int
    sources: tuple[Hashable, ...]
    is_single: bool  # The step gives it in single precision.

    @property
    def lineage(self) -> Lineage:
        return Lineage(self.name, (FLOAT32_CAST,) if self.is_single else ())


class Injecting(BaseEstimator):
    """This runs a step, and overwrites some outputs with entries of the points that the model was given last."""

    def __init__(self, step: Any, outputs: Mapping[int, DerivedOutput]) -> None:
        self.step, self.outputs = step, outputs

    def __getattr__(self, name: str) -> Any:
        if name == "step" or name.startswith("__"):
            raise AttributeError(name)
        return getattr(self.step, name)

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def transform(self, table: Any) -> Any:
        given, points = self.step.transform(table), _LATEST_POINTS.get()
        result = to_pandas(given).copy()
        for j, output in self.outputs.items():
            values = points[:, output.axis].astype(np.float32 if output.is_single else np.float64)
            if isinstance(result, pd.DataFrame):
                result.isetitem(j, values)
            else:
                result[:, j] = values
        library = library_of(given)
        return from_pandas(result, library) if library in ("polars", "pyarrow") else result


class _Announcing(ModelInputs):
    """These are a model's inputs, which also leave the points where the injecting steps find them."""

    def __init__(self, inputs: ModelInputs) -> None:
        vars(self).update(vars(inputs))

    def of_points(self, layout: Layout, points: Points, container: Container) -> Any:
        _LATEST_POINTS.set(points)
        return super().of_points(layout, points, container)


def with_injections(predictor: Predictor, steps: Sequence[Injecting]) -> Predictor:
    """Return the predictor of a copy of the model, in which these stand in for their steps."""
    if not steps:
        return predictor
    other = copy.copy(predictor)
    other.model = copy.deepcopy(predictor.model, {id(each.step): each for each in steps})
    other.takes = _Announcing(predictor.takes)
    return other
