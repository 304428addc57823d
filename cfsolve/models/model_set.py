"""The user's models, matched to the columns of a schema."""

import copy
from collections.abc import Hashable, Sequence
from typing import Any, Self, cast, get_args

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, is_regressor

from cfsolve.errors import CfsolveError, UnsupportedModelError
from cfsolve.models.adapters import as_estimator, check_fitted, opened
from cfsolve.models.functions import FunctionPredictor
from cfsolve.models.inputs import Container, by_stored_name
from cfsolve.models.judge import INLIER, OUTLIER, Judge
from cfsolve.models.libraries import is_from_library, library_for
from cfsolve.models.libraries.base import Adapter
from cfsolve.models.networks.network import Network
from cfsolve.models.pipelines import has_made_up_names, input_names
from cfsolve.models.predictor import Predictor
from cfsolve.models.watch import ChangeWatch
from cfsolve.problem.layout import Layout
from cfsolve.problem.target import Between, Target
from cfsolve.schema import Schema
from cfsolve.support.tables import library_of, to_pandas


class ModelSet:
    """The models that must all meet the target, and the plausibility model if there is one.

    It describes them as they were when it was made. Once `watch` sees a change, `renewed` describes them afresh.
    """

    def __init__(self, model: Any, schema: Any, classes: Sequence[Hashable] | None, plausibility: Any) -> None:
        """`schema` is a `Schema`, or data to infer one from."""
        self._model, self._classes, self.plausibility = opened(model), classes, opened(plausibility)
        library = library_of(schema)
        self._given = cast(Container, library) if library in get_args(Container) else None
        estimators = self._adapt()
        self.schema = _matched_schema(estimators, to_pandas(schema))
        self.layout = Layout(self.schema._axes, self.schema.dtypes)
        self._match(estimators)

    def renewed(self) -> Self:
        """The models as they are now, under the same schema."""
        other = copy.copy(self)
        other._match(other._adapt())
        return other

    def _adapt(self) -> list[Any]:
        """Each model as an estimator, with the plausibility model last."""
        self.models = list(self._model) if isinstance(self._model, list | tuple) else [self._model]
        if not self.models:
            raise CfsolveError("The list of models is empty. Give at least one fitted model.")
        estimators = [as_estimator(each, self._classes) for each in self.models]
        if self.plausibility is not None:
            estimators.append(self.plausibility)
        for each in estimators:
            check_fitted(each)
        return estimators

    def _match(self, estimators: list[Any]) -> None:
        self.watch = ChangeWatch((self._model, self.plausibility))
        columns, count, given = list(self.schema.dtypes), len(self.models), self._given
        if given in ("polars", "pyarrow") and not self.watch.has_own_code:
            given = "pandas"  # The libraries read the same values from either, and pandas needs no conversion.
        self.deciding = [_predictor_for(each, columns, self._classes, given) for each in estimators[:count]]
        self._detectors = [_predictor_for(each, columns, (OUTLIER, INLIER), given) for each in estimators[count:]]
        self._for_numbers = [
            _predictor_for(each.for_numbers, columns, None, given)
            if isinstance(each, Adapter) and each.for_numbers
            else own
            for each, own in zip(estimators, self.deciding, strict=False)
        ]

    @property
    def predictors(self) -> list[Predictor]:
        return self.deciding + self._detectors

    @property
    def named_classes(self) -> tuple[Any, ...] | None:
        """The user's `classes=`, where they say something that the models do not."""
        for model, predictor in zip(self.models, self.deciding, strict=True):
            bare = model if isinstance(model, Network) else predictor.model
            own = np.asarray(getattr(bare, "classes_", []), dtype=object).tolist()
            if predictor.classes is not None and predictor.classes != own:
                return tuple(predictor.classes)
        return None

    @property
    def is_from_libraries(self) -> bool:
        """Whether no model is a function or class of the user's own."""
        return all(is_from_library(predictor.model) for predictor in self.predictors)

    def require_readable(self) -> None:
        """Refuses models that would be read as their class, although an instance no longer behaves as its class."""
        if self.watch.replaced_method is not None:
            raise UnsupportedModelError(
                f"{self.watch.replaced_method} was replaced, so the model cannot be read exactly"
            )

    def for_target(self, target: Target) -> Self:
        """The models that a target is about. A scorecard has classes, but `Between` is about its points."""
        if not isinstance(target, Between) or self._for_numbers == self.deciding:
            return self
        other = copy.copy(self)
        other.deciding = self._for_numbers
        return other

    def judge(self, target: Target) -> Judge:
        return Judge(self.for_target(target).deciding, target, *self._detectors)

    def without_plausibility(self) -> Self:
        other = copy.copy(self)
        other.plausibility, other._detectors = None, []
        return other


def _matched_schema(models: Sequence[Any], schema: Any) -> Schema:
    """The schema, inferred if it is data, without the columns that no model takes."""
    names = [None if has_made_up_names(model) else input_names(model) for model in models]
    if isinstance(schema, np.ndarray) and names[0] is not None and schema.shape[1:] == (len(names[0]),):
        schema = pd.DataFrame(schema, columns=names[0]).infer_objects()
    if isinstance(schema, Schema):
        used = _used_columns(list(schema.dtypes), names)
        return schema.select(used) if 0 < len(used) < len(schema.dtypes) else schema
    if isinstance(schema, pd.DataFrame) and (used := _used_columns(schema.columns.tolist(), names)):
        schema = schema.loc[:, schema.columns.isin(used)]
    return Schema.infer(schema)


def _used_columns(columns: list[Hashable], names: Sequence[list[Hashable] | None]) -> list[Hashable]:
    """The columns that some model names. There are none if any model takes its columns by position."""
    if not all(names):
        return []
    present = by_stored_name(columns)
    taken = {present.get(str(name)) for each in names for name in each or ()}
    return [column for column in columns if column in taken]


def _predictor_for(
    model: Any, columns: Sequence[Hashable], classes: Sequence[Hashable] | None, given: Container | None
) -> Predictor:
    if _describes_itself(model) or (classes is not None and hasattr(model, "predict_proba")):
        return Predictor(model, columns, classes, given)
    return FunctionPredictor(model, columns, classes, given)


def _describes_itself(model: Any) -> bool:
    """Whether it is known, before any call, if the model predicts classes or numbers."""
    if not hasattr(model, "predict"):
        return False
    if (is_from_library(model) and library_for(model).has_estimators) or getattr(model, "classes_", None) is not None:
        return True
    return isinstance(model, BaseEstimator) and is_regressor(model)
