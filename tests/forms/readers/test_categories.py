"""Models that split on categories themselves."""

import pickle

import numpy as np
import pytest
import xgboost as xgb
from sklearn import ensemble
from sklearn.tree import DecisionTreeClassifier

import cfsolve
from cfsolve.errors import UnsupportedModelError
from cfsolve.support.compat import release
from tests.cases import (
    JOBS,
    ROUTES,
    Case,
    catboost,
    fit,
    lightgbm,
    native_data,
    numeric_data,
    outcome,
    with_missing,
    xgboost,
)
from tests.oracle import Oracle

TREES_TAKE_CATEGORIES = "categorical_features" in DecisionTreeClassifier().get_params()
XGBOOST_KEEPS_CATEGORIES = release(xgb.__version__) >= (3, 1)
SKLEARN = {
    "histograms": lambda **given: ensemble.HistGradientBoostingClassifier(max_iter=8, learning_rate=0.4, **given),
    "tree": lambda **given: DecisionTreeClassifier(max_depth=6, **given),
    "forest": lambda **given: ensemble.RandomForestClassifier(6, max_depth=5, **given),
    "extra_trees": lambda **given: ensemble.ExtraTreesClassifier(6, max_depth=5, **given),
}
LIBRARIES = [*SKLEARN, "xgboost", "lightgbm", "catboost"]
CHEAP = {"job": 0.1, "years": 0.15, "savings": 0.2}


def fit_natively(library, data, columns):
    """A model that takes these columns as categories."""
    if library in SKLEARN:
        if library != "histograms" and not TREES_TAKE_CATEGORIES:
            pytest.skip("needs scikit-learn 1.10")
        return fit(SKLEARN[library](categorical_features=columns), data, 0)
    if library == "catboost":
        return fit(catboost(cat_features=tuple(columns), one_hot_max_size=20, iterations=12), data, 0)
    if library == "xgboost":
        types = ["c" if name in columns else "q" for name in data]
        return fit(xgboost(enable_categorical=True, max_cat_to_onehot=1, feature_types=types), data, 0)
    unordered = [name for name in columns if name != "savings"]
    return lightgbm(max_cat_to_onehot=1).fit(data, outcome(data, 0), categorical_feature=unordered)


def changes(truths):
    """The features that the cheapest answers change."""
    return set().union(*(truth.valid_rows().changed.iloc[0] for truth in truths if truth.valid.any()))


@pytest.mark.parametrize("library", LIBRARIES)
def test_category_dtypes(library):
    data = native_data(0)
    if library != "catboost":  # which takes no missing category
        data = with_missing(data, ["job"], 0, share=0.1)
    case = Case(fit_natively(library, data, list(CHEAP)), data, weights=CHEAP, fillable=["job"])
    assert changes(case.check_denied(None, caps=(1, 2, 2, 3))) & set(CHEAP)
    case.check(data[data.job.isna() | (library == "catboost")].head(1), None, k=2)
    pickle.dumps(case.explainer)


@pytest.mark.parametrize("library", ["histograms", "xgboost", "lightgbm", "catboost"])
def test_categories_in_another_order_than_in_training(library):
    data = native_data(0)
    model = fit_natively(library, data, list(CHEAP))
    data = data.assign(job=data.job.cat.reorder_categories(JOBS), years=data.years.cat.reorder_categories([8, 12, 16]))
    Case(model, data, weights=CHEAP).check_denied(None, caps=(1, 2))


@pytest.mark.parametrize("library", ["histograms", "extra_trees", "lightgbm", "catboost"])
def test_unseen_category(library):
    data = native_data(0)
    model = fit_natively(library, data, list(CHEAP))
    wider = data.assign(job=data.job.cat.add_categories("pilot"))
    for i, route in enumerate(ROUTES):
        row = wider.iloc[[i]].copy()
        row.loc[:, "job"] = "pilot"
        explainer = cfsolve.Explainer(model, cfsolve.Schema.infer(data, weights=CHEAP))
        result = explainer.explain(row.iloc[0].to_dict(), k=2, backend=route)
        assert result.cost == pytest.approx(Oracle(model, wider, weights=CHEAP).solve(row, None, 2).optimum)


@pytest.mark.skipif(XGBOOST_KEEPS_CATEGORIES, reason="XGBoost records its categories from 3.1")
def test_a_category_that_an_older_xgboost_never_saw_is_just_another_code():
    data = native_data(0)
    wider = data.assign(job=data.job.cat.add_categories("pilot"))
    wider.loc[0, "job"] = "pilot"
    Case(fit_natively("xgboost", data, list(CHEAP)), wider, weights=CHEAP).check(wider.head(1), None, k=2)


@pytest.mark.skipif(not XGBOOST_KEEPS_CATEGORIES, reason="needs XGBoost 3.1")
def test_a_category_that_xgboost_never_saw_is_refused():
    data = native_data(0)
    explainer = cfsolve.Explainer(fit_natively("xgboost", data, list(CHEAP)), data)
    with pytest.raises(cfsolve.CfsolveError, match="pilot"):
        explainer.explain(data.head(1).assign(job="pilot"), backend="exact")


@pytest.mark.parametrize("library", LIBRARIES)
def test_codes_that_the_schema_calls_numeric(library):
    data = numeric_data(0, 300).assign(balance=lambda data: (data.balance + 2) * 2)  # the odd codes are unseen
    model = fit_natively(library, data, ["age", "balance"])
    case = Case(model, data, weights={"age": 0.2, "balance": 0.2}, bounds={"balance": (-1, 11)})
    assert changes(case.check_denied(None, caps=(1, 2, None))) & {"age", "balance"}


@pytest.mark.parametrize("library", ["histograms", "xgboost", "lightgbm"])
def test_fractions_of_codes(library):
    data = numeric_data(0, 300)
    case = Case(fit_natively(library, data, ["debt"]), data, steps={"debt": 0.5}, bounds={"debt": (-1.5, 6)})
    for i, debt in enumerate([-0.5, 1.25, np.nan]):
        case.check(data.iloc[[i]].assign(debt=debt), None, k=2)


def test_catboost_asks_for_large_codes_to_be_declared():
    data = numeric_data(0).assign(age=lambda data: data.age + 70_000)
    model = fit_natively("catboost", data, ["age"])
    with pytest.raises(UnsupportedModelError, match="declare it categorical"):
        cfsolve.Explainer(model, data).explain(data.head(1), backend="exact")
    Case(model, data, categorical=["age"], weights={"age": 0.1}).check_denied()
