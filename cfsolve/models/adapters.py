"""Takes whatever was passed as a model, and gives it the interface of a fitted estimator or refuses it."""

import copy
from collections.abc import Hashable, Sequence
from os import PathLike
from types import MethodType
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from cfsolve.errors import CfsolveError
from cfsolve.models.libraries import is_from_library, library_for, type_name
from cfsolve.models.libraries.base import are_made_up
from cfsolve.models.libraries.mlflow import PyfuncAdapter, raw_model_of
from cfsolve.models.networks.network import Network, is_onnx, open_onnx, with_classes


class Regressor(FrozenEstimator):
    """Hides the empty `classes_` that a pipeline or search takes from a CatBoost regressor."""

    def __getattr__(self, name: str) -> Any:
        if name == "classes_":
            raise AttributeError(name)
        return super().__getattr__(name)


def opened(model: Any) -> Any:
    """The model or the list of models, with each bare ONNX model as a `Network`."""
    if isinstance(model, list | tuple) and any(map(is_onnx, model)):
        return list(map(opened, model))
    return open_onnx(model) if is_onnx(model) else model


def as_estimator(model: Any, named_classes: Sequence[Hashable] | None = None) -> Any:
    """The model behind an adapter, if it needs one. An adapter would bypass a `predict` that the user replaced."""
    if type(model) is Network and named_classes is not None:
        return with_classes(model, named_classes)
    if isinstance(model, MethodType):
        adapter = library_for(model.__self__).adapters.get(f"{type(model.__self__).__name__}.{model.__name__}")
        return model if adapter is None else adapter(model)
    if type_name(model) == ("mlflow", "PyFuncModel"):
        return _as_raw(model)
    adapter = library_for(model).adapters.get(type(model).__name__)
    if adapter is not None:
        return model if {"predict", "predict_proba"} & vars(model).keys() else adapter(model)
    classes = getattr(model, "classes_", None)
    if classes is not None and type_name(model) == ("sklearn", "FixedThresholdClassifier"):
        return _as_fitted(model)
    return Regressor(model) if isinstance(classes, np.ndarray) and not classes.size else model


def check_fitted(model: Any) -> None:
    """Refuses what cannot predict. The user's own estimator may need no fit, so only a call can tell."""
    if isinstance(model, str | PathLike):
        raise CfsolveError(f"The model is the path {model!r:.60}, which cannot predict. Load it, and pass the model.")
    if type_name(model)[0] == "torch":
        raise CfsolveError("The model is a torch module. Pass cfsolve.Network(module), with classes= for a classifier.")
    if isinstance(model, type) or not callable(getattr(model, "predict", model)):
        raise CfsolveError(
            f"The model is {model!r:.60}, which cannot predict. Pass a fitted estimator, a pipeline or a function."
        )
    if isinstance(model, BaseEstimator) and is_from_library(model):
        try:
            check_is_fitted(model)
        except NotFittedError:
            raise CfsolveError(f"This {type(model).__name__} is not fitted. Call its fit method first.") from None


def _as_raw(pyfunc: Any) -> Any:
    """A pyfunc around a library's model takes on that model's interface. Any other is called as a function."""
    raw = as_estimator(raw_model_of(pyfunc))
    if not is_from_library(raw):
        return pyfunc
    names = getattr(raw, "feature_names_in_", None)
    is_named = names is not None and not are_made_up(names, library_for(raw).made_up_name)
    return PyfuncAdapter(pyfunc, raw, np.asarray(names).tolist() if is_named else None)


def _as_fitted(threshold: Any) -> Any:
    """A threshold around a fitted model predicts without a fit of its own, but then does not name its columns."""
    fitted = copy.copy(threshold)
    fitted.estimator_ = getattr(threshold, "estimator_", threshold.estimator)
    for name in ("n_features_in_", "feature_names_in_"):
        if hasattr(fitted.estimator_, name):
            setattr(fitted, name, getattr(fitted.estimator_, name))
    return fitted
