"""XGBoost's objectives, boosting modes, bare boosters and missing values, and what is refused."""

import numpy as np
import pandas as pd
import pytest
import xgboost as xgb

import cfsolve
from tests.cases import Case, amount, outcome, xgboost
from tests.forms.readers import checks
from tests.forms.readers.checks import DATA
from tests.oracle import Between, Probability

pytestmark = pytest.mark.filterwarnings("ignore:.*deprecated:UserWarning")

CLASSIFIERS = {
    "dart": (xgboost(booster="dart", rate_drop=0.3), 2),
    "forest": (xgboost("RFClassifier"), 3),
    "pruned": (xgboost(tree_method="exact", gamma=3, max_depth=5), 2),
    "softmax": (xgboost(objective="multi:softmax"), 3),
    "softmax_of_two": (xgboost(objective="multi:softmax", num_class=2), 2),
    "raw": (xgboost(objective="binary:logitraw"), 2),
    "hinge": (xgboost(objective="binary:hinge"), 2),
    "sentinel": (xgboost(missing=1), 2),
    "linear": (xgboost(booster="gblinear", max_depth=None, n_estimators=50), 3),
}


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_classifier_modes(name):
    checks.check_classifier(*CLASSIFIERS[name])


@pytest.mark.parametrize(
    "objective", ["reg:squarederror", "reg:absoluteerror", "count:poisson", "reg:tweedie", "survival:cox"]
)
def test_regression_objectives(objective):
    checks.check_regressor(xgboost("Regressor", objective=objective))


def test_ranker():
    checks.check_number(xgboost("Ranker").fit(DATA, outcome(DATA, 0), qid=checks.QUERIES))


def test_time_to_failure():
    times = amount(DATA, 0)
    rows = xgb.DMatrix(DATA, label_lower_bound=times, label_upper_bound=times)
    booster = xgb.train({"objective": "survival:aft", "max_depth": 3, "nthread": 1}, rows, 6)
    checks.check_number(booster, lambda rows: booster.predict(xgb.DMatrix(rows)))


def stopped_early():
    model = xgboost(n_estimators=60, learning_rate=1, early_stopping_rounds=9)
    return model.fit(*checks.TRAINING, eval_set=[checks.VALIDATION], verbose=0)


def test_early_stopping():
    model = stopped_early()
    assert model.best_iteration < 50
    Case(model, DATA).check_denied(1)


def test_a_bare_booster_uses_the_trees_past_its_best_iteration():
    booster = stopped_early().get_booster()
    result = cfsolve.Explainer(booster, DATA).explain(DATA.head(1), 1, backend="exact")
    assert result.before.score == pytest.approx(booster.predict(xgb.DMatrix(DATA.head(1)))[0], abs=1e-6)


@pytest.mark.parametrize(("n_classes", "fitted_on"), checks.BARE_KINDS)
def test_bare_boosters(n_classes, fitted_on):
    objective = {None: "count:poisson", 2: "binary:logistic", 3: "multi:softprob"}[n_classes]
    options = {"objective": objective, "max_depth": 3} | ({"num_class": 3} if n_classes == 3 else {})
    booster = xgb.train(options, xgb.DMatrix(*checks.bare_training(n_classes, fitted_on)), 6)
    checks.check_bare_booster(booster, lambda rows: booster.predict(xgb.DMatrix(rows)), n_classes, fitted_on)


@pytest.mark.parametrize("objective", ["reg:logistic", "count:poisson"])
def test_a_tiny_base_score_is_raised_in_just_the_versions_that_raise_it(objective):
    model = xgboost("Regressor", objective=objective, base_score=1e-8, min_child_weight=0).fit(DATA, outcome(DATA, 0))
    checks.check_number(model)


@pytest.mark.parametrize("backend", ["exact", "cpsat", "genetic"])
@pytest.mark.parametrize(("value", "target"), [(4.1, cfsolve.Between(4.1)), (0.1, cfsolve.Between(high=0.1))])
def test_a_float32_prediction_meets_the_end_that_rounds_to_it(value, target, backend):
    data = pd.DataFrame({"a": np.arange(500) % 10})
    model = xgboost("Regressor", n_estimators=20, learning_rate=1, reg_lambda=0, base_score=value)
    model.fit(data, np.where(data.a > 5, value, 1.0))
    [prediction] = model.predict(data[6:7])
    assert prediction == value != float(prediction)
    assert cfsolve.Explainer(model, data).explain({"a": 1}, target, backend=backend).changes == {"a": (1, 6)}
    Case(model, data).check(data[1:2], Between(*target.ends))


def test_the_missing_value_is_compared_with_the_frames_own_codes():
    names = [f"c{i:03}" for i in range(600)]
    data = pd.DataFrame({"x": np.arange(3000) % 2 + 11, "c": pd.Categorical(np.repeat(names, 5))})
    data.loc[::20, "c"] = np.nan
    model = xgboost(max_depth=2, enable_categorical=True, missing=1).fit(data, data.c.isna() | (data.c == names[1]))
    later = data[data.c.cat.codes > 1].assign(c=lambda rows: rows.c.cat.remove_unused_categories())
    row, second_category = later[later.x == 11].tail(1), later[(later.x == 11) & (later.c == "c003")]
    end = float(model.predict_proba(second_category)[0, 1])
    assert model.predict_proba(row)[0, 1] < end
    assert Case(model, later).check(row, Probability(1, at_least=end)).valid.any()


REFUSED = {
    "vector leaves": (xgboost(multi_strategy="multi_output_tree"), 3),
    "reg:squarederror": (xgboost(objective="reg:squarederror"), 2),
    "multi:softprob and two classes": (xgboost(objective="multi:softprob", num_class=2), 2),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_refusals_name_their_cause(cause):
    checks.check_refusal(cause, *REFUSED[cause])
