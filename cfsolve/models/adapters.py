"""Gives bare boosters, and other models that lack part of it, the interface of a fitted estimator.

A booster with a classification objective becomes a classifier; any other predicts what its own `predict` does.
"""

import copy
import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.frozen import FrozenEstimator

from cfsolve.errors import CfsolveError


class Adapter:
    """`made_up` is the pattern of the names that the library gives to an array's columns."""

    def __init__(self, booster: Any, names: Sequence[str], made_up: str, classes: Sequence[Any] | range) -> None:
        self.booster = booster
        self.n_features_in_ = len(names)
        self._names = list(names)
        if self._names != [made_up.format(i) for i in range(len(names))]:
            self.feature_names_in_ = np.array(names, dtype=object)
        if len(classes):
            self.classes_ = np.asarray(classes)
            self.predict_proba = self._probabilities

    def predict(self, rows: pd.DataFrame) -> NDArray[Any]:
        return self._probabilities(rows).argmax(axis=1) if hasattr(self, "classes_") else self._output(rows)

    def _probabilities(self, rows: pd.DataFrame) -> NDArray[Any]:
        output = self._output(rows)
        return np.stack([1 - output, output], axis=1) if output.ndim == 1 else output

    def _output(self, rows: pd.DataFrame) -> NDArray[Any]:
        return self.booster.predict(rows)


class _XGBoost(Adapter):
    def __init__(self, booster: Any) -> None:
        learner = json.loads(booster.save_config())["learner"]
        self._objective = learner["objective"]["name"]
        self._linear = learner["gradient_booster"]["name"] == "gblinear"
        binary = self._objective in ("binary:logistic", "binary:hinge")
        classes = 2 if binary else int(learner["learner_model_param"]["num_class"])
        names = booster.feature_names or [f"f{i}" for i in range(booster.num_features())]
        super().__init__(booster, names, "f{}", range(classes))

    def _output(self, rows: pd.DataFrame) -> NDArray[Any]:
        from xgboost import DMatrix

        rows, margins = rows.set_axis(self._names, axis=1), self._objective == "multi:softmax"
        if self._linear:
            output = self.booster.predict(DMatrix(rows), output_margin=margins)
        else:
            output = self.booster.inplace_predict(rows, predict_type="margin" if margins else "value")
        return softmax(output, axis=1) if margins else output


class _LightGBM(Adapter):
    def __init__(self, booster: Any) -> None:
        objective = booster.dump_model(num_iteration=1).get("objective", "custom").split()[0]
        scores = booster.num_model_per_iteration()
        classes = 2 if objective == "binary" else scores if objective.startswith("multiclass") else 0
        super().__init__(booster, booster.feature_name(), "Column_{}", range(classes))


class _CatBoost(Adapter):
    def __init__(self, booster: Any) -> None:
        if not booster.is_fitted():
            raise CfsolveError(f"This {type(booster).__name__} is not fitted. Call its fit method first.")
        super().__init__(booster, booster.feature_names_, "{}", booster.classes_)

    def predict(self, rows: pd.DataFrame) -> NDArray[Any]:
        return self._ask(rows, prediction_type="Class") if hasattr(self, "classes_") else self._ask(rows)

    def _probabilities(self, rows: pd.DataFrame) -> NDArray[Any]:
        return self._ask(rows, prediction_type="Probability")

    def _ask(self, rows: pd.DataFrame, **options: str) -> NDArray[Any]:
        return self.booster.predict(rows.set_axis(self._names, axis=1), **options)


class Regressor(FrozenEstimator):
    """Hides the empty `classes_` that a pipeline or search takes from a CatBoost regressor."""

    def __getattr__(self, name: str) -> Any:
        if name == "classes_":
            raise AttributeError(name)
        return super().__getattr__(name)


_ADAPTERS = {
    ("xgboost", "Booster"): _XGBoost,
    ("lightgbm", "Booster"): _LightGBM,
    **{("catboost", f"CatBoost{kind}"): _CatBoost for kind in ("", "Classifier", "Regressor", "Ranker")},
}
# By wrapper, the fitted models to which it passes its input unchanged.
INNER_MODELS = {
    "CalibratedClassifierCV": lambda model: [model.calibrated_classifiers_[0].estimator],
    "FixedThresholdClassifier": lambda model: [getattr(model, "estimator_", model.estimator)],
    "FrozenEstimator": lambda model: [model.estimator],
    "GridSearchCV": lambda model: [getattr(model, "best_estimator_", None)],
    "HalvingGridSearchCV": lambda model: [getattr(model, "best_estimator_", None)],
    "HalvingRandomSearchCV": lambda model: [getattr(model, "best_estimator_", None)],
    "OneVsRestClassifier": lambda model: model.estimators_[:1],
    "RandomizedSearchCV": lambda model: [getattr(model, "best_estimator_", None)],
    "StackingClassifier": lambda model: model.estimators_,
    "StackingRegressor": lambda model: model.estimators_,
    "TransformedTargetRegressor": lambda model: [model.regressor_],
    "TunedThresholdClassifierCV": lambda model: [model.estimator_],
    "VotingClassifier": lambda model: model.estimators_,
    "VotingRegressor": lambda model: model.estimators_,
}


def type_name(model: Any) -> tuple[str, str]:
    """The library and the name of a model's exact type, found without importing that library."""
    return type(model).__module__.partition(".")[0], type(model).__name__


def as_estimator(model: Any) -> Any:
    adapter: Any = _ADAPTERS.get(type_name(model))
    if adapter is not None:
        return adapter(model)
    classes = getattr(model, "classes_", None)
    if classes is not None and type_name(model) == ("sklearn", "FixedThresholdClassifier"):
        return _as_fitted(model)
    return Regressor(model) if isinstance(classes, np.ndarray) and not classes.size else model


def _as_fitted(threshold: Any) -> Any:
    """A threshold around a fitted model predicts without a fit of its own, but then does not name its columns."""
    fitted = copy.copy(threshold)
    fitted.estimator_ = getattr(threshold, "estimator_", threshold.estimator)
    for name in ("n_features_in_", "feature_names_in_"):
        if hasattr(fitted.estimator_, name):
            setattr(fitted, name, getattr(fitted.estimator_, name))
    return fitted
