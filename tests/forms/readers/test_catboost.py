"""CatBoost's losses, grow policies, thresholds and bare models, and what is refused."""

from functools import partial

import catboost as cb
import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tests.cases import Case, catboost, fit, outcome
from tests.forms.readers import checks
from tests.forms.readers.checks import DATA

CLASSIFIERS = {
    "nan_max": (catboost(nan_mode="Max"), 2),
    "depthwise": (catboost(grow_policy="Depthwise"), 3),
    "lossguide": (catboost(grow_policy="Lossguide"), 2),
}


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_classifier_modes(name):
    checks.check_classifier(*CLASSIFIERS[name])


@pytest.mark.parametrize("loss", ["RMSE", "Tweedie:variance_power=1.5"])
def test_regression_losses(loss):
    checks.check_regressor(catboost("Regressor", loss_function=loss))


@pytest.mark.parametrize("loss", ["MAE", "LogLinQuantile", "Poisson"])
def test_less_common_losses(loss):
    checks.check_number(fit(catboost("Regressor", loss_function=loss), DATA, 0, None))


def test_ranker():
    checks.check_number(catboost("Ranker").fit(DATA, outcome(DATA, 0), group_id=checks.QUERIES))


def test_early_stopping():
    model = catboost(iterations=60, learning_rate=1)
    model.fit(*checks.TRAINING, eval_set=[checks.VALIDATION], early_stopping_rounds=9)
    assert model.best_iteration_ < 50
    Case(model, DATA).check_denied(1)


@pytest.mark.parametrize("threshold", [0.7, 0.0, 1.0])
def test_threshold_scale_and_bias(threshold):
    model = fit(catboost(), DATA, 0)
    model.set_probability_threshold(threshold)
    model.set_scale_and_bias(1.5, [0.2])
    Case(model, DATA).check_denied(None)


@pytest.mark.parametrize("steps", [[], [StandardScaler()]], ids=["bare", "pipeline"])
def test_a_model_whose_unused_features_were_dropped(steps):
    booster = catboost(depth=1, iterations=4)
    model = make_pipeline(*steps, booster) if steps else booster
    model.fit(DATA, np.where((DATA.income > 1) & (DATA.balance > -1), 1, 0))
    booster.drop_unused_features()
    assert len(booster.feature_names_) == 2
    data = DATA if steps else DATA[booster.feature_names_]
    assert any(truth.valid.any() for truth in Case(model, data).check_denied(1))


@pytest.mark.parametrize(("n_classes", "fitted_on"), checks.BARE_KINDS)
def test_bare_boosters(n_classes, fitted_on):
    loss = {None: "RMSE", 2: "Logloss", 3: "MultiClass"}[n_classes]
    booster = cb.CatBoost(catboost().get_params() | {"loss_function": loss})
    booster.fit(*checks.bare_training(n_classes, fitted_on))
    output = partial(booster.predict, prediction_type="Probability" if n_classes else "RawFormulaVal")
    checks.check_bare_booster(booster, output, n_classes, fitted_on)


def test_a_refusal_names_the_loss():
    checks.check_refusal("MultiClassOneVsAll", catboost(loss_function="MultiClassOneVsAll"), 3)
