"""Version 1 of the model hash, which is kept only to verify the records that hold it.

It gives some different models one hash, and its hash of a function changes with the version of Python.
"""

import dis
from collections.abc import Iterable, Sequence
from contextlib import suppress
from types import CodeType, FunctionType, MethodType
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from cfsolve.models.model_set import ModelSet
from cfsolve.results.records.hashing.boosters import catboost_content, is_a, lightgbm_content, xgboost_content
from cfsolve.results.records.hashing.hasher import IGNORED, Hasher, is_from_library, pickled_state, responses


def version_1_hash(model_set: ModelSet) -> str:
    hasher = _Version1Hasher()
    parts: list[Any] = [hasher.digest(model_set.models), hasher.digest(model_set.plausibility)]
    if hasher.met_user_code:
        for predictor in model_set.predictors:
            model = predictor.model
            method = getattr(model, "predict_proba", None) or getattr(model, "predict", model)
            parts.append(list(responses(method, predictor, model_set.layout)))
    return hasher.digest(parts).hex()


class _Version1Hasher(Hasher):
    def function_content(self, function: FunctionType) -> Sequence[Any]:
        return [function.__code__, _constants(function)]

    def object_content(self, value: Any) -> Sequence[Any]:
        if isinstance(value, CodeType):
            return [value.co_code, value.co_names, value.co_consts]
        return _booster_content(value) or [type(value).__name__, self._state(value)]

    def _state(self, value: Any) -> Any:
        is_users = not is_from_library(type(value))
        self.met_user_code |= is_users
        if isinstance(value, BaseEstimator):
            return {name: part for name, part in vars(value).items() if name not in IGNORED}
        return _lasting(getattr(value, "__dict__", {}).items()) if is_users else pickled_state(value)


def _lasting(named: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """Keep the models, arrays and functions, since other state of the user's code may be a counter or a cache."""
    return {
        name: value
        for name, value in named
        if isinstance(value, np.ndarray | FunctionType | MethodType) or hasattr(type(value), "predict")
    }


def _constants(function: FunctionType) -> dict[str, Any]:
    """Return what the function reads from outside, apart from containers and the names that it assigns to."""
    code = function.__code__
    outside = {name: function.__globals__[name] for name in code.co_names if name in function.__globals__}
    outside |= {f"default {i}": value for i, value in enumerate(function.__defaults__ or ())}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # The name is not bound yet.
            outside[name] = cell.cell_contents
    assigned = {step.argval for step in dis.get_instructions(code) if step.opname in ("STORE_GLOBAL", "STORE_DEREF")}
    read = [(name, value) for name, value in outside.items() if name not in assigned]
    return _lasting(read) | {name: value for name, value in read if isinstance(value, str | int | float)}


def _booster_content(model: Any) -> list[Any]:
    if is_a(model, "xgboost", "XGBModel"):
        missing = [] if pd.isna(model.missing) else [model.missing]
        return [*_booster_content(model.get_booster()), *missing]
    if is_a(model, "xgboost", "Booster"):
        return [*xgboost_content(model), model.attr("best_iteration")]
    if is_a(model, "lightgbm", "LGBMModel"):
        return lightgbm_content(model.booster_)
    if is_a(model, "lightgbm", "Booster"):
        return lightgbm_content(model)
    return catboost_content(model) if is_a(model, "catboost", "CatBoost") else []
