"""A model that has learnt nothing is read like any other."""

import numpy as np
import pytest
from sklearn import ensemble, linear_model, tree

import cfsolve
from tests.cases import ROUTES, lightgbm, numeric_data, xgboost

DATA = numeric_data(0)
ZEROS, RARE, MORE = np.zeros(len(DATA), int), np.arange(len(DATA)) % 10 == 0, cfsolve.Between(2)
MODELS = {
    "forest": (ensemble.RandomForestRegressor(2), ZEROS, MORE),
    "stumps": (ensemble.RandomForestClassifier(2, min_samples_split=900), RARE, True),
    "tree_of_one_class": (tree.DecisionTreeClassifier(), ZEROS, None),
    "adaboost_of_one_class": (ensemble.AdaBoostClassifier(), ZEROS, None),
    "lasso": (linear_model.Lasso(1e6), RARE, MORE),
    "least_squares": (linear_model.LinearRegression(), ZEROS, MORE),
    "lightgbm": (lightgbm(min_child_samples=900), RARE, True),
    "lightgbm_of_one_class": (lightgbm(), ZEROS, None),
    "xgboost_of_one_class": (xgboost(), ZEROS, None),
    "xgboost_without_trees": (xgboost("Regressor", n_estimators=0), ZEROS, MORE),
    "xgboost_without_counts": (xgboost("Regressor", objective="count:poisson"), ZEROS, MORE),
}


@pytest.mark.parametrize("name", MODELS)
def test_a_constant_model_is_infeasible_without_a_warning(name, recwarn):
    estimator, y, target = MODELS[name]
    try:
        model = estimator.fit(DATA, y)
    except ValueError as error:
        if "base_score" not in str(error):
            raise
        pytest.skip("this XGBoost cannot be fitted on one class")
    recwarn.clear()
    explainer = cfsolve.Explainer(model, DATA)
    assert {explainer.explain(DATA.head(1), target, backend=route).status for route in ROUTES} == {"infeasible"}
    assert not [each for each in recwarn if not issubclass(each.category, DeprecationWarning | FutureWarning)]
