"""A hash of what decides a model's predictions, which is the same in every process and after saving and loading."""

from collections import UserList
from collections.abc import Sequence
from contextlib import suppress
from types import FunctionType
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from cfsolve.models.adapters import as_estimator
from cfsolve.models.libraries import type_name
from cfsolve.models.libraries.statsmodels import ResultsAdapter, link_of
from cfsolve.models.model_set import ModelSet
from cfsolve.models.networks.network import Network, runner_of
from cfsolve.results.records.hashing.boosters import catboost_content, is_a, lightgbm_content, xgboost_content
from cfsolve.results.records.hashing.hasher import IGNORED, Hasher, is_from_library, pickled_state, responses
from cfsolve.results.records.hashing.user_code import function_parts, object_parts
from cfsolve.results.records.hashing.version_1 import version_1_hash

_PREFIX = "v2:"  # A hash of version 1 has no prefix.
# These say how a search or a calibration was run. Some hold its timings, or objects that cannot be saved.
_TRAINING = {"cv", "cv_results_", "param_distributions", "param_grid", "refit_time_", "scorer_", "scoring"}


def hash_of(model_set: ModelSet) -> str:
    """Return the models' hash, in the newest version."""
    hasher = _ModelHasher()
    parts: list[Any] = [hasher.digest(model_set.models), hasher.digest(model_set.plausibility)]
    if hasher.met_user_code:
        # Such code can read any state, so it is also known by what it says of fixed rows.
        for predictor in model_set.predictors:
            model = predictor.model
            methods = [getattr(model, name, None) for name in ("predict", "predict_proba", "decision_function")]
            for method in list(filter(None, methods)) or [model]:
                parts.append(list(responses(method, predictor, model_set.layout)))
    return _PREFIX + hasher.digest(parts).hex()


def has_hash(model_set: ModelSet, recorded: str) -> bool:
    """Tell whether the models have the hash that a record holds, in whichever version that is."""
    if recorded.startswith(_PREFIX):
        return hash_of(model_set) == recorded
    try:
        return version_1_hash(model_set) == recorded
    except Exception:  # Version 1 fails on some models, so no record of that version was made with them.
        return False


class _ModelHasher(Hasher):
    def __init__(self) -> None:
        super().__init__()
        self._functions: dict[FunctionType, bytes] = {}  # Many paths can lead to one function.

    def function_content(self, function: FunctionType) -> Sequence[Any]:
        if function not in self._functions:
            self._functions[function] = self.digest(function_parts(function))
        return [self._functions[function]]

    def object_content(self, value: Any) -> Sequence[Any]:
        with suppress(Exception):
            return self._read(value)
        self.met_user_code = True  # An object that cannot be read is known by the model's outputs alone.
        return [type(value).__name__]

    def _read(self, value: Any) -> Sequence[Any]:
        if isinstance(value, UserList):
            return value.data
        if type(value) is Network:
            runner = runner_of(value)
            self.met_user_code |= runner.library == "torch"  # A module's `forward` may be the user's own.
            return ["Network", _labels(value), runner.content()]
        if type_name(value)[0] == "statsmodels" and isinstance(adapter := as_estimator(value), ResultsAdapter):
            # A formula's knots and categories, and a link's parameters, show in the outputs. The rest is training data.
            self.met_user_code = True
            kinds = [type(part).__name__ for part in (value.model, link_of(value))]
            return [kinds, np.asarray(value.params), value.model.data.xnames, adapter.design.names]
        booster = _booster_content(value)
        attributes = getattr(value, "__dict__", {})
        if not is_from_library(type(value)):
            self.met_user_code = True
            if booster is None and isinstance(saved := value.__getstate__(), dict):
                attributes = saved  # What the object leaves out of a pickle must not count.
            kept = {name: part for name, part in attributes.items() if name not in IGNORED - {"_tree"}}
            return [type(value).__name__, booster, object_parts(value, kept)]
        if booster is not None:
            replaced = {name: part for name, part in attributes.items() if callable(getattr(type(value), name, None))}
            return [booster, replaced]
        if isinstance(value, BaseEstimator):
            kept = {name: part for name, part in attributes.items() if name not in IGNORED | _TRAINING}
            return [type(value).__name__, kept]
        return [type(value).__name__, pickled_state(value)]


def _booster_content(model: Any) -> list[Any] | None:
    """Return a booster's trees and the way it predicts with them, or None if the model is no booster.

    A wrapper and its file agree if they predict alike. A search keeps an unfitted booster, which predicts nothing.
    """
    if is_a(model, "xgboost", "XGBModel"):
        if not model.__sklearn_is_fitted__():
            return []
        booster = model.get_booster()
        best = booster.attr("best_iteration")
        rounds = booster.num_boosted_rounds() if best is None else int(best) + 1
        return [xgboost_content(booster), _labels(model), rounds, None if pd.isna(model.missing) else model.missing]
    if is_a(model, "xgboost", "Booster"):
        return [xgboost_content(model), _labels(model), model.num_boosted_rounds(), None]
    if is_a(model, "lightgbm", "LGBMModel"):
        if not model.__sklearn_is_fitted__():
            return []
        options = {name: value for name, value in model.get_params().items() if name.startswith("pred_early_stop")}
        return [lightgbm_content(model.booster_), _labels(model), options if options.get("pred_early_stop") else {}]
    if is_a(model, "lightgbm", "Booster"):
        return [lightgbm_content(model), _labels(model), {}]
    if is_a(model, "catboost", "CatBoost"):
        if not model.is_fitted():
            return []
        loss = str(model.get_all_params()["loss_function"]).partition(":")[0]
        is_exponential = is_a(model, "catboost", "CatBoostRegressor") and loss in ("Poisson", "Tweedie")
        return [catboost_content(model), _labels(model), loss, is_exponential]
    return None


def _labels(model: Any) -> list[Any]:
    """Return the model's classes, in which 1, 1.0 and True are one label, since a file may keep any of them."""
    labels = np.asarray(getattr(as_estimator(model), "classes_", []), dtype=object).tolist()
    return [label if isinstance(label, str) else float(label) for label in labels]
