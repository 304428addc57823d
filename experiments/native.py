"""These models take raw columns themselves, and are fitted at their defaults."""

from collections.abc import Callable
from typing import Any

import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline


def _explainable(_: pd.DataFrame) -> Any:
    from interpret.glassbox import ExplainableBoostingClassifier

    return ExplainableBoostingClassifier(n_jobs=1, random_state=0)


def _catboost(table: pd.DataFrame) -> Any:
    """CatBoost takes no missing category, so those are filled first."""
    from catboost import CatBoostClassifier

    text = table.select_dtypes(exclude="number").columns.tolist()
    model = CatBoostClassifier(cat_features=text, thread_count=1, verbose=False, allow_writing_files=False)
    if not table[text].isna().any(axis=None):
        return model
    filling = (SimpleImputer(strategy="constant"), text)
    steps = make_column_transformer(filling, remainder="passthrough", verbose_feature_names_out=False)
    return make_pipeline(steps.set_output(transform="pandas"), model)


NATIVE_MODELS: dict[str, tuple[str, Callable[[pd.DataFrame], Any]]] = {
    "ebm": ("interpret", _explainable),
    "catboost-native": ("catboost", _catboost),
}
