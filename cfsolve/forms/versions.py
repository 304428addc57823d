"""The supported versions of the model libraries differ in what they compute, and in how they store it.

The readers and steps ask here, and hold no test of a version themselves. A difference that is not listed here fails
the parity check, so the model is refused.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import sklearn
from sklearn import calibration

from cfsolve.support.arrays import Values
from cfsolve.support.compat import release

_SKLEARN = release(sklearn.__version__)


def scaler_constant(value: np.floating) -> float | np.floating:
    """Give a `StandardScaler`'s mean or scale the type that makes NumPy round as the scaler does.

    From scikit-learn 1.8 the constant is first rounded to the input's precision, as a Python float is.
    """
    return float(value) if _SKLEARN >= (1, 8) else value


def power_yeo_johnson(step: Any) -> Callable[..., Values] | None:
    """Return the step's own Yeo-Johnson function before scikit-learn 1.9, which takes a power and subtracts one."""
    return step._yeo_johnson_transform if _SKLEARN < (1, 9) else None


def calibrated_methods() -> tuple[str, ...]:
    """Return the methods whose output a calibrator takes, in order of preference. scikit-learn 1.10 reversed it."""
    return ("predict_proba", "decision_function") if _SKLEARN >= (1, 10) else ("decision_function", "predict_proba")


def calibrates_logits() -> bool:
    """Say whether a sigmoid or a temperature is applied to the logit of a probability, as from scikit-learn 1.10."""
    return _SKLEARN >= (1, 10)


def calibrator_input(responses: Values, method: str, calibration_method: str) -> Values:
    """Prepare a model's output for its calibrator. From scikit-learn 1.10, a sigmoid takes a probability's logit."""
    if not calibrates_logits():
        return responses
    return calibration._ensure_logits(responses, response_method_name=method, method=calibration_method)


def logistic_scheme(model: Any) -> str | None:
    """Return "ovr" or "multinomial" where a logistic regression before scikit-learn 1.8 is set to use that scheme."""
    scheme = getattr(model, "multi_class", None) if type(model).__name__.startswith("LogisticRegression") else None
    if scheme in ("ovr", "multinomial"):
        return scheme
    return "ovr" if getattr(model, "solver", None) == "liblinear" else None


def has_native_categories(model: Any) -> bool:
    """Say whether a tree or forest splits on categories itself, as it can from scikit-learn 1.10."""
    return getattr(model, "is_categorical_", None) is not None


def xgboost_least_probability(version: list[int]) -> np.float32:
    """Return how far the base score is kept from a probability of 0 or 1, which XGBoost does from 3.2."""
    return np.float32(1e-6 if version >= [3, 2] else 0)


def xgboost_least_mean(version: list[int]) -> np.float32:
    """Return how far the base score is kept from 0 before its logarithm is taken, which XGBoost does from 3.5."""
    return np.float32(1e-6 if version >= [3, 5] else 0)


def xgboost_forest(booster: dict[str, Any]) -> tuple[dict[str, Any], list[float] | None]:
    """Return the stored trees and their dropout weights. Up to XGBoost 3.2, a "dart" booster wraps a "gbtree"."""
    forest = booster.get("gbtree", booster)["model"]
    return forest, booster.get("weight_drop") or forest.get("weight_drop")


def xgboost_categories(forest: dict[str, Any]) -> list[dict[str, Any]]:
    """Return each column's stored categories. Before 3.1, XGBoost keeps none and takes a frame's own codes."""
    return forest.get("cats", {}).get("enc", [])


def xgboost_category_text(stored: dict[str, Any]) -> bytes:
    """Return the names of a column's categories, joined. Up to XGBoost 3.2, they are signed bytes under "values"."""
    return bytes(byte % 256 for byte in stored["utf8_bytes" if "utf8_bytes" in stored else "values"])


def xgboost_raw_is_probability(model: Any) -> bool:
    """Say whether a "binary:logitraw" classifier gives its raw score as the probability, as older versions do."""
    blank = np.full((1, model.n_features_in_), np.nan)
    score = model.predict(blank, output_margin=True, validate_features=False)[0]
    return bool(model.predict_proba(blank, validate_features=False)[0, 1] == score)
