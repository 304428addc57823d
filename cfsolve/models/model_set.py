"""The user's models, matched to the columns of a schema."""

import copy
from collections.abc import Hashable, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, is_regressor

from cfsolve.errors import CfsolveError
from cfsolve.models.adapters import as_estimator
from cfsolve.models.functions import FunctionPredictor
from cfsolve.models.judge import INLIER, OUTLIER, Judge
from cfsolve.models.predictor import Predictor, by_stored_name, check_fitted, input_names
from cfsolve.problem.layout import Layout
from cfsolve.problem.target import Target
from cfsolve.schema import Schema

_LIBRARIES = ("sklearn", "imblearn", "xgboost", "lightgbm", "catboost", "cfsolve")


class ModelSet:
    """The models that must all meet the target, and the plausibility model if there is one."""

    def __init__(self, model: Any, schema: Any, classes: Sequence[Hashable] | None, plausibility: Any) -> None:
        """`schema` is a `Schema`, or data to infer one from."""
        self.models = list(model) if isinstance(model, list | tuple) else [model]
        self.plausibility = plausibility
        if not self.models:
            raise CfsolveError("The list of models is empty. Give at least one fitted model.")
        estimators = [as_estimator(each) for each in self.models]
        detectors = [] if plausibility is None else [plausibility]
        for each in estimators + detectors:
            check_fitted(each)
        self.schema = _matched_schema(estimators + detectors, schema)
        self.layout = Layout(self.schema.features, self.schema.dtypes)
        columns = list(self.schema.dtypes)
        self.deciding = [_predictor_for(each, columns, classes) for each in estimators]
        self._detectors = [_predictor_for(each, columns, (OUTLIER, INLIER)) for each in detectors]

    @property
    def predictors(self) -> list[Predictor]:
        return self.deciding + self._detectors

    @property
    def named_classes(self) -> tuple[Any, ...] | None:
        """The user's `classes=`, where they say something that the models do not."""
        for predictor in self.deciding:
            own = np.asarray(getattr(predictor.model, "classes_", []), dtype=object).tolist()
            if predictor.classes is not None and predictor.classes != own:
                return tuple(predictor.classes)
        return None

    @property
    def is_from_libraries(self) -> bool:
        """Whether no model is a function or class of the user's own."""
        return all(_is_from_library(predictor.model) for predictor in self.predictors)

    def judge(self, target: Target) -> Judge:
        return Judge(self.deciding, target, *self._detectors)

    def without_plausibility(self) -> Self:
        other = copy.copy(self)
        other.plausibility, other._detectors = None, []
        return other


def _matched_schema(models: Sequence[Any], schema: Any) -> Schema:
    """The schema, inferred if it is data, without the columns that no model takes."""
    names = [input_names(model) for model in models]
    if isinstance(schema, np.ndarray) and names[0] is not None and schema.shape[1:] == (len(names[0]),):
        schema = pd.DataFrame(schema, columns=names[0]).infer_objects()
    columns = schema.dtypes if isinstance(schema, Schema) else getattr(schema, "columns", ())
    taken = {str(name) for each in names for name in each or ()}
    used = [column for name, column in by_stored_name(columns).items() if name in taken] if all(names) else []
    if isinstance(schema, Schema):
        return schema.select(used) if 0 < len(used) < len(columns) else schema
    return Schema.infer(schema.loc[:, schema.columns.isin(used)] if used else schema)


def _predictor_for(model: Any, columns: Sequence[Hashable], classes: Sequence[Hashable] | None) -> Predictor:
    if _describes_itself(model) or (classes is not None and hasattr(model, "predict_proba")):
        return Predictor(model, columns, classes)
    return FunctionPredictor(model, columns, classes)


def _describes_itself(model: Any) -> bool:
    """Whether it is known, before any call, if the model predicts classes or numbers."""
    return hasattr(model, "predict") and (
        _is_from_library(model)
        or hasattr(model, "classes_")
        or (isinstance(model, BaseEstimator) and is_regressor(model))
    )


def _is_from_library(model: Any) -> bool:
    return type(model).__module__.partition(".")[0] in _LIBRARIES
