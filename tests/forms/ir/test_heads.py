"""Sweeps every link with thousands of target ends: the inequalities keep all that the real model accepts."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn import ensemble, linear_model
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier

from cfsolve.forms.ir.heads import DOUBLE_EPSILON, SINGLE_EPSILON, Regression, linked_between
from cfsolve.forms.ir.links import single_expit
from cfsolve.forms.readers.lightgbm import _signed_square, _softplus
from cfsolve.forms.readers.sklearn_linear import _MODIFIED_HUBER
from tests.cases import catboost, lightgbm, xgboost
from tests.forms.reading import forms_of

RANDOM = np.random.default_rng(0)
DATA = pd.DataFrame({"a": RANDOM.integers(-50, 50, 300), "b": RANDOM.integers(0, 9, 300)}, dtype=float)
SHARE = expit(DATA.a / 8 + DATA.b / 4 - 1)
LABELS, OTHER_LABELS = (RANDOM.random((2, len(DATA))) < [SHARE, 0.3 + 0.4 * SHARE]).astype(int)
# Far rows saturate the link of a linear model.
ROWS = pd.concat([DATA[:200], DATA[200:].assign(a=np.geomspace(50, 9000, 100).round() * np.resize([1, -1], 100))])
SINGLE = DATA.astype(np.float32)
SPECIAL = [0.0, 0.5, 1.0, -1.0, np.inf, -np.inf, 5e-324, 1e-300, 1e-50, 1e-40, 1e-17, 1e-8, 1 - 1e-8, 1 - 1e-16]
SPECIAL += [1e39, -1e39, 1e300, -1e300]
DRAWS = 14  # Each draw gives up to four ends, which makes some thousands over all the links.
STEEP = {"n_estimators": 20, "learning_rate": 1.5}


def calibrated(inner, method, fitted_on=DATA, calibrated_on=DATA, labels=OTHER_LABELS):
    frozen = FrozenEstimator(clone(inner).fit(fitted_on, LABELS))
    return CalibratedClassifierCV(frozen, method=method, cv=2).fit(calibrated_on, labels)


LOGISTIC, FOREST = linear_model.LogisticRegression(), ensemble.RandomForestClassifier(10, random_state=0)
CLASSIFIERS = {
    "logistic": LOGISTIC,
    "modified_huber": linear_model.SGDClassifier("modified_huber", alpha=1, random_state=0),
    "forest": FOREST,
    "soft_forest": ensemble.ExtraTreesClassifier(7, max_depth=4, random_state=0),
    "exponential": ensemble.GradientBoostingClassifier(loss="exponential", **STEEP),
    "adaboost": ensemble.AdaBoostClassifier(n_estimators=8),
    "xgboost": xgboost(min_child_weight=0, reg_lambda=0, **STEEP),
    "xgboost_raw": xgboost(objective="binary:logitraw"),
    "xgboost_hinge": xgboost(objective="binary:hinge"),
    "xgboost_softmax": xgboost(objective="multi:softmax", num_class=2),
    "lightgbm": lightgbm(sigmoid=0.4, min_child_weight=0, **STEEP),
    "lightgbm_forest": lightgbm(boosting_type="rf", subsample=0.6, subsample_freq=1),
    "lightgbm_softmax": lightgbm(objective="multiclass", num_class=2),
    "catboost": catboost(),
    "threshold": FixedThresholdClassifier(LOGISTIC, threshold=0.8, pos_label=0),
}
REGRESSORS = {
    "least_squares": linear_model.LinearRegression(),
    "poisson": linear_model.PoissonRegressor(alpha=0),
    "forest_mean": ensemble.RandomForestRegressor(7, max_depth=5, random_state=0),
    **{each: xgboost("Regressor", objective=each) for each in ["reg:squarederror", "reg:logistic", "reg:gamma"]},
    **{each: lightgbm("Regressor", objective=each) for each in ["cross_entropy_lambda", "cross_entropy", "tweedie"]},
    "signed_square": lightgbm("Regressor", reg_sqrt=True),
    "catboost_poisson": catboost("Regressor", loss_function="Poisson"),
}
# By name, these give a fitted model and the dtype of the rows that it is asked about.
MODELS = {
    **{name: (lambda each=each: clone(each).fit(DATA, LABELS), float) for name, each in CLASSIFIERS.items()},
    **{name: (lambda each=each: clone(each).fit(DATA, SHARE), float) for name, each in REGRESSORS.items()},
    "logistic_32": (lambda: clone(LOGISTIC).fit(SINGLE, LABELS), np.float32),
    "ridge_32": (lambda: linear_model.Ridge().fit(SINGLE, SHARE.astype(np.float32)), np.float32),
    "poisson_32": (lambda: linear_model.PoissonRegressor(alpha=9).fit(SINGLE, SHARE.astype(np.float32)), np.float32),
    "sigmoid_32": (lambda: calibrated(LOGISTIC, "sigmoid", SINGLE, SINGLE), np.float32),
    "sigmoid_fitted_in_32": (lambda: calibrated(LOGISTIC, "sigmoid", SINGLE), float),
    "sigmoid_falling": (lambda: calibrated(FOREST, "sigmoid", labels=1 - LABELS), float),
    "sigmoid_xgboost": (lambda: calibrated(CLASSIFIERS["xgboost"], "sigmoid"), float),
    "sigmoid_twice": (lambda: calibrated(FrozenEstimator(calibrated(xgboost(), "sigmoid")), "sigmoid"), float),
    "isotonic_forest": (lambda: calibrated(FOREST, "isotonic"), float),
    "isotonic_fitted_in_32": (lambda: calibrated(LOGISTIC, "isotonic", SINGLE, SINGLE), float),
    "isotonic_xgboost": (lambda: calibrated(xgboost(), "isotonic"), float),
}


def ends_for(outputs, count):
    """Draw ends that equal predictions, lie one float beside them, or are what a user would type."""
    outputs = outputs[np.isfinite(outputs)]
    random = np.random.default_rng(1)
    own = np.append(random.choice(outputs, count), [outputs.min(), outputs.max()])
    typed = [float(str(each)) for each in own] + random.choice(outputs, count).astype(float).round(2).tolist()
    beside = np.nextafter(own.astype(float), np.resize([-np.inf, np.inf], len(own)))
    return sorted({*own.tolist(), *typed, *beside.tolist(), *SPECIAL})


@pytest.mark.parametrize("name", MODELS)
def test_the_inequalities_of_any_end_keep_what_the_model_accepts_and_little_else(name):
    make, dtype = MODELS[name]
    model, rows = make(), ROWS.astype(dtype)
    forms, layout = forms_of(model, DATA.astype(dtype))
    form = forms.get(layout)
    scores, errors = form.scores_and_errors(rows.to_numpy(dtype=float))
    is_classifier = len(getattr(model, "classes_", ())) > 0
    with np.errstate(over="ignore"):
        outputs = model.predict_proba(rows) if is_classifier else model.predict(rows)
    for label in (0, 1) if is_classifier else (None,):
        values = outputs[:, label] if is_classifier else outputs
        for end in ends_for(values, DRAWS // (1 + is_classifier)):
            for low, high in [(end, np.inf), (-np.inf, end)]:
                if low == np.inf or high == -np.inf or (is_classifier and np.isfinite(end) and not 0 <= end <= 1):
                    continue
                kept, surely_kept = np.ones((2, len(rows)), bool)
                for weights, bound, strict, _ in form.limits(0, (label,) if is_classifier else (), low, high)[0]:
                    value, error = (scores * weights).sum(axis=1), (errors * np.abs(weights)).sum(axis=1)
                    # The votes of whole trees have no rounding error, so a strict inequality is taken at its word.
                    kept &= value > bound if strict and name != "soft_forest" else value + error >= bound
                    surely_kept &= value - error > bound
                with np.errstate(over="ignore"):
                    accepted = (low <= values) & (values <= high)
                assert kept[accepted].all(), (label, low, high)
                # A calibrator magnifies float32's steps near a probability of 1.
                tolerance = 0.05 if name in ("sigmoid_32", "sigmoid_xgboost") else 1e-4 * (1 + abs(end))
                near = values[surely_kept & ~accepted].astype(float)
                assert (np.abs(near - end) <= tolerance).all(), (label, low, high)


@pytest.mark.parametrize(
    "link",
    [np.positive, np.exp, expit, single_expit, _softplus, _signed_square, _MODIFIED_HUBER],
    ids=lambda f: getattr(f, "__name__", "modified_huber"),
)
def test_each_link_keeps_the_right_side_of_a_thousand_ends(link):
    head = Regression(link, SINGLE_EPSILON if link is single_expit else DOUBLE_EPSILON)
    scores = np.concatenate([np.linspace(-3, 3, 800), np.linspace(-60, 60, 200)])
    outputs = link(scores)
    for i, end in enumerate(outputs.tolist()):
        low, high = (end, np.inf) if i % 2 else (-np.inf, end)
        kept = np.ones(len(scores), bool)
        for weights, bound, *_ in head.between(low, high):
            kept &= weights * scores >= bound
        accepted = (low <= outputs) & (outputs <= high)
        assert kept[accepted].all(), end
        assert (np.abs(outputs[kept & ~accepted] - end) <= 1e-6).all(), end


@pytest.mark.parametrize("direction", [1, -1])
def test_a_link_that_wobbles_everywhere_keeps_its_direction(direction):
    def link(scores):
        return direction * scores * (1 + 2.0**-51 * (scores.view(np.uint64) % 3))

    for end in np.linspace(-3, 3, 100):
        lower, upper = linked_between(link, end, end)
        assert (lower.weights[0], upper.weights[0]) == (direction, -direction)
        assert (lower.bound, upper.bound) == pytest.approx((end, -end), rel=1e-13)
