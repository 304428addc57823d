"""Scorecards and weight-of-evidence pipelines. Each is made for a table, since it names its columns."""

from collections.abc import Callable
from typing import Any

import pandas as pd
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


def _bins(table: pd.DataFrame) -> Any:
    from optbinning import BinningProcess

    # A variable with a single bin would make the covariance in optbinning's counterfactual MIP singular.
    categories, useful = list(table.select_dtypes(exclude="number")), {"iv": {"min": 0.001}}
    return BinningProcess(list(table), categorical_variables=categories, selection_criteria=useful)


def scorecard(table: pd.DataFrame) -> Any:
    from optbinning import Scorecard

    scale = {"pdo": 20, "odds": 1, "scorecard_points": 600}
    return Scorecard(_bins(table), LogisticRegression(), "pdo_odds", scale, reverse_scorecard=True, rounding=True)


def _optbinning(table: pd.DataFrame) -> Any:
    return make_pipeline(_bins(table), LogisticRegression())


def _category_encoders(_: pd.DataFrame) -> Any:
    from category_encoders import WOEEncoder

    return make_pipeline(WOEEncoder(), SimpleImputer(), StandardScaler(), LogisticRegression())


def _feature_engine(_: pd.DataFrame) -> Any:
    from feature_engine import discretisation, encoding, imputation

    return make_pipeline(
        imputation.MeanMedianImputer(),
        imputation.CategoricalImputer(),
        discretisation.EqualFrequencyDiscretiser(return_object=True),
        encoding.RareLabelEncoder(0.01, n_categories=2),
        encoding.WoEEncoder(fill_value=0.001),
        LogisticRegression(),
    )


def _capped(_: pd.DataFrame) -> Any:
    """This publishes no bins, so its numbers are read by running it on their grids."""
    from feature_engine import encoding, imputation, outliers

    return make_pipeline(
        imputation.MeanMedianImputer(),
        imputation.CategoricalImputer(),
        outliers.Winsorizer("quantiles", fold=0.01),
        encoding.RareLabelEncoder(0.01, n_categories=2),
        encoding.WoEEncoder(fill_value=0.001),
        StandardScaler(),
        LogisticRegression(),
    )


# Each has its library, and the function that makes it.
WHOLE_MODELS: dict[str, tuple[str, Callable[[pd.DataFrame], Any]]] = {
    "scorecard": ("optbinning", scorecard),
    "woe-optbinning": ("optbinning", _optbinning),
    "woe-encoders": ("category_encoders", _category_encoders),
    "woe-engine": ("feature_engine", _feature_engine),
    "woe-capped": ("feature_engine", _capped),
}
