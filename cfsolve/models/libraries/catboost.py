"""CatBoost."""

from typing import Any

import pandas as pd

from cfsolve.errors import CfsolveError
from cfsolve.models.libraries.base import Adapter, Gauge, Library
from cfsolve.support.arrays import Values

_MADE_UP_NAME = "{}"
_TYPES = ("CatBoost", "CatBoostClassifier", "CatBoostRegressor", "CatBoostRanker")


class _CatBoostAdapter(Adapter):
    def __init__(self, booster: Any) -> None:
        if not booster.is_fitted():
            raise CfsolveError(f"This {type(booster).__name__} is not fitted. Call its fit method first.")
        super().__init__(booster, booster.feature_names_, _MADE_UP_NAME, booster.classes_)

    def predict(self, rows: pd.DataFrame) -> Values:
        return self._ask(rows, prediction_type="Class") if hasattr(self, "classes_") else self._ask(rows)

    def _probabilities(self, rows: pd.DataFrame) -> Values:
        return self._ask(rows, prediction_type="Probability")

    def _ask(self, rows: pd.DataFrame, **options: str) -> Values:
        return self.booster.predict(rows.set_axis(self._names, axis=1), **options)


def _gauge(model: Any) -> Gauge | None:
    """Each fit gets an identifier of its own, and the rest can be set on a fitted model."""
    from catboost import CatBoost

    if not isinstance(model, CatBoost) or not model.is_fitted():
        return None

    def read() -> object:
        metadata = model.get_metadata()
        settings = metadata.get("model_guid"), metadata.get("binclass_probability_threshold")
        return settings, model.get_scale_and_bias(), model.get_leaf_values().tobytes()

    return read


CATBOOST = Library(
    "catboost",
    readers=("catboost",),
    adapters=dict.fromkeys(_TYPES, _CatBoostAdapter),
    made_up_name=_MADE_UP_NAME,
    gauge=_gauge,
)
