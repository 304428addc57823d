"""LightGBM's objectives, boosting modes, bare boosters and missing values, and what is refused."""

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest

import cfsolve
from tests.cases import ROUTES, Case, lightgbm, outcome
from tests.forms.readers import checks
from tests.forms.readers.checks import DATA
from tests.oracle import Between

FOREST = {"boosting_type": "rf", "subsample": 0.6, "subsample_freq": 1}
CLASSIFIERS = {
    "dart": (lightgbm(boosting_type="dart", skip_drop=0, drop_rate=0.5), 2),
    "forest": (lightgbm(**FOREST), 2),
    "forest_of_three": (lightgbm(**FOREST), 3),
    "sigmoid": (lightgbm(sigmoid=0.4), 2),
    "softmax_of_two": (lightgbm(objective="multiclass", num_class=2), 2),
    "cross_entropy": (lightgbm(objective="cross_entropy"), 2),
    "zero_missing": (lightgbm(zero_as_missing=True), 2),
    "no_missing": (lightgbm(use_missing=False), 2),
}
REGRESSORS = {
    **{objective: {"objective": objective} for objective in ["l2", "l1", "huber", "quantile", "poisson", "gamma"]},
    "sqrt": {"reg_sqrt": True},
    "forest": FOREST | {"objective": "gamma"},
}


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_classifier_modes(name):
    checks.check_classifier(*CLASSIFIERS[name])


@pytest.mark.parametrize("name", REGRESSORS)
def test_regression_objectives(name):
    checks.check_regressor(lightgbm("Regressor", **REGRESSORS[name]))


def test_a_link_that_wobbles_at_the_targets_end_keeps_its_direction():
    data = pd.DataFrame({"a": np.arange(200) % 10})
    case = Case(lightgbm("Regressor", objective="cross_entropy_lambda").fit(data, data.a / 10), data)
    for low in (0.69, 0.7, 0.71):
        assert case.check(data.head(1), Between(low, np.inf)).valid.any()


def test_ranker():
    checks.check_number(lightgbm("Ranker").fit(DATA, outcome(DATA, 0), group=np.bincount(checks.QUERIES)))


@pytest.mark.filterwarnings("ignore:.*eval_set")
def test_early_stopping():
    stop = lgb.early_stopping(9, verbose=False)
    model = lightgbm(n_estimators=60).fit(*checks.TRAINING, eval_set=[checks.VALIDATION], callbacks=[stop])
    assert model.best_iteration_ < 50
    Case(model, DATA).check_denied(1)


@pytest.mark.parametrize(("n_classes", "fitted_on"), checks.BARE_KINDS)
def test_bare_boosters(n_classes, fitted_on):
    model = lightgbm("Classifier" if n_classes else "Regressor").fit(*checks.bare_training(n_classes, fitted_on))
    checks.check_bare_booster(model.booster_, model.booster_.predict, n_classes, fitted_on)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("container", [np.array, pd.DataFrame], ids=["array", "frame"])
def test_large_integers_pass_through_float32_only_in_an_array(container, route):
    values = 10**9 + np.arange(400)[:, None]
    data = container(values)
    model = lightgbm().fit(data, values[:, 0] > 10**9 + 200)
    result = cfsolve.Explainer(model, data).explain(data[:1], True, backend=route)
    assert result.status == "optimal"
    assert [new for _, new in result.changes.values()] == [values[model.predict(data).argmax(), 0]]


REFUSED = {
    "linear leaves": (lightgbm(linear_tree=True), 2),
    "multiclassova": (lightgbm(objective="multiclassova"), 3),
    "pred_early_stop": (lightgbm(pred_early_stop=True), 2),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_refusals_name_their_cause(cause):
    checks.check_refusal(cause, *REFUSED[cause])
