"""Thresholds, calibration, searches and other wrappers around one model."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    HalvingGridSearchCV,
    HalvingRandomSearchCV,
    RandomizedSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from cfsolve.models.judge import Judge
from tests.cases import GROUPS, ROUTES, Case, catboost, fit, lightgbm, mixed_data, numeric_data, outcome, xgboost
from tests.forms.readers.checks import check_number
from tests.oracle import Between, Probability

DATA = numeric_data(0)
INNER = {
    "forest": RandomForestClassifier(10, random_state=0),
    "boosting": GradientBoostingClassifier(n_estimators=8, learning_rate=0.4),
    "xgboost": xgboost(),
    "lightgbm": lightgbm(),
    "logistic": LogisticRegression(max_iter=1000),
    "linear_svc": LinearSVC(),
}


def check_both_classes(model, data=DATA, **keywords):
    case = Case(model, data, **keywords)
    for label in model.classes_.tolist():
        case.check_denied(label, caps=[None if data is DATA else 2])
    return case


@pytest.mark.parametrize(
    ("inner", "options"),
    [
        ("forest", {}),
        ("forest", {"threshold": 0.7, "pos_label": "bad"}),
        ("xgboost", {"threshold": 0.3}),
        ("logistic", {"threshold": 0.8, "pos_label": "bad"}),
        ("linear_svc", {"threshold": 0.4, "pos_label": "bad"}),
        ("boosting", {"threshold": -1.0, "response_method": "decision_function"}),
        ("lightgbm", {"threshold": 0.5, "response_method": "decision_function"}),
    ],
    ids=str,
)
def test_fixed_threshold(inner, options):
    if options.get("response_method") == "decision_function" and not hasattr(INNER[inner], "decision_function"):
        pytest.skip("this LightGBM has no decision_function")
    labels = ["bad", "good"] if "pos_label" in options else None
    case = check_both_classes(fit(FixedThresholdClassifier(INNER[inner], **options), DATA, 0, labels=labels))
    if inner != "linear_svc":
        case.check_denied(Probability(case.model.classes_[1], at_least=0.6), caps=[2])


def test_a_threshold_around_a_fitted_model_needs_no_fit():
    model = FixedThresholdClassifier(FrozenEstimator(fit(INNER["forest"], DATA, 0)), threshold=0.7)
    check_both_classes(model)
    assert not hasattr(model, "estimator_")


@pytest.mark.parametrize("inner", ["forest", "linear_svc"])
def test_tuned_threshold_takes_its_label_from_the_scorer(inner):
    tuned = TunedThresholdClassifierCV(INNER[inner], scoring=make_scorer(f1_score, pos_label=0), cv=2, thresholds=11)
    check_both_classes(fit(tuned, DATA, 0))


def noisy_calibration(inner, method, seed=0):
    """Calibrated on labels of which a fifth are flipped, so that the calibrator has work to do."""
    y = outcome(DATA, 0) ^ (np.random.default_rng(seed).random(len(DATA)) < 0.2)
    return CalibratedClassifierCV(FrozenEstimator(fit(INNER[inner], DATA, 0)), method=method, cv=2).fit(DATA, y)


@pytest.mark.parametrize("method", ["sigmoid", "isotonic"])
@pytest.mark.parametrize("inner", INNER)
def test_calibration(inner, method):
    case = check_both_classes(noisy_calibration(inner, method))
    case.check_denied(Probability(0, at_least=0.55, at_most=0.75), caps=[2])


def test_calibration_that_reverses_the_model():
    model = CalibratedClassifierCV(FrozenEstimator(fit(INNER["forest"], DATA, 0)), cv=2).fit(DATA, 1 - outcome(DATA, 0))
    assert model.calibrated_classifiers_[0].calibrators[0].a_ > 0
    check_both_classes(model)


@pytest.mark.parametrize("asked_in", [np.int64, np.float32, np.float64])
def test_calibration_follows_the_precision_of_the_rows_and_not_of_the_coefficients(asked_in):
    random = np.random.default_rng(0)
    data = pd.DataFrame({"a": random.integers(0, 100, 2000)})
    sharp, blunt = random.random((2, 2000)) < 1 / (1 + np.exp(np.outer([-0.05, -0.008], data.a - 50)))
    inner = LogisticRegression().fit(data.astype(np.float32), sharp)
    model = CalibratedClassifierCV(FrozenEstimator(inner), cv=2).fit(data, blunt)
    case = Case(model, data.astype(asked_in), bounds={"a": (0, 1500)})
    truth = case.check(data.astype(asked_in).head(1), Probability(True, at_least=0.97))
    assert truth.valid.any() or asked_in is np.float32


def plateau_at_one_half():
    forest = fit(INNER["forest"], DATA.drop_duplicates(), 0)  # pure leaves, so the plateau ends on a whole vote
    rows = numeric_data(1, 600)
    votes = forest.predict_proba(rows)[:, 1]
    torn = rows[(votes > 0.25) & (votes < 0.75)]
    rows = rows.loc[[*rows.index[(votes < 0.25) | (votes > 0.75)], *torn.index, *torn.index]]
    y = np.r_[forest.predict(rows[: -2 * len(torn)]), np.zeros(len(torn), int), np.ones(len(torn), int)]
    model = CalibratedClassifierCV(FrozenEstimator(forest), method="isotonic", cv=2).fit(rows, y)
    assert (model.predict_proba(torn) == 0.5).all()
    return model


TIES = {
    "threshold": (lambda: fit(FixedThresholdClassifier(INNER["forest"], threshold=0.3), DATA, 0), 0),
    "threshold_past_a_vote": (lambda: fit(FixedThresholdClassifier(INNER["forest"], threshold=0.1 + 0.2), DATA, 0), 1),
    "plateau": (plateau_at_one_half, 1),
}


@pytest.mark.parametrize("name", TIES)
def test_a_tie_that_loses_is_never_put_to_the_model(name, monkeypatch):
    make, target = TIES[name]
    data = DATA.drop_duplicates()
    model = make()
    case = Case(model, data)
    case.check_denied(target, caps=[None] * 3)
    check_both_classes(model)
    verdicts, meets = [], Judge.meets

    def spy(judge, readings, avoided):
        verdicts.extend(meets(judge, readings, avoided))
        return meets(judge, readings, avoided)

    monkeypatch.setattr(Judge, "already_meets", lambda judge, own: np.zeros(len(own), bool))
    monkeypatch.setattr(Judge, "meets", spy)
    denied = data[model.predict(data) != target].head(30)
    results = case.explainer.explain_many(denied, target, k=1, backend=ROUTES[0], n_jobs=1)
    assert any(result.status == "optimal" for result in results)
    assert verdicts
    assert all(verdicts)


def test_wrappers_nest_around_and_inside_a_pipeline():
    data = mixed_data(0)
    y = outcome(data, 0)
    pipeline = fit(GridSearchCV(lightgbm(), {"num_leaves": [4, 6]}, cv=2), data, 0, encoding="onehot")
    calibrated = CalibratedClassifierCV(pipeline, ensemble=False, cv=2)
    search = RandomizedSearchCV(
        calibrated, {"method": ["sigmoid"]}, n_iter=1, cv=[(np.arange(150), np.arange(150, 200))]
    )
    model = FixedThresholdClassifier(FrozenEstimator(search.fit(data, y)), threshold=0.65).fit(data, y)
    case = check_both_classes(model, data, groups=GROUPS)
    copy = pickle.loads(pickle.dumps(case.explainer))
    assert copy.explain(data.head(1), backend="exact").cost == case.explainer.explain(data.head(1)).cost


@pytest.mark.parametrize("search", [HalvingGridSearchCV, partial(HalvingRandomSearchCV, n_candidates=2)])
def test_halving_searches(search):
    check_number(fit(search(Ridge(), {"alpha": [1, 2]}, cv=2), DATA, 0, None))


def test_samplers_do_nothing_at_prediction():
    imblearn = pytest.importorskip("imblearn", exc_type=ImportError)
    steps = imblearn.over_sampling.SMOTE(), StandardScaler(), imblearn.under_sampling.RandomUnderSampler()
    forest = imblearn.ensemble.BalancedRandomForestClassifier(6, max_depth=5)
    check_both_classes(fit(imblearn.pipeline.make_pipeline(*steps, forest), DATA, 0, 3, labels=[0, 0, 1]))


AROUND = {
    "calibration": lambda model: CalibratedClassifierCV(model, ensemble=False, cv=2),
    "threshold": lambda model: FixedThresholdClassifier(model, threshold=0.4),
    "search": lambda model: GridSearchCV(make_pipeline(model), {}, cv=2),
}


@pytest.mark.parametrize("wrap", AROUND.values(), ids=AROUND)
def test_a_wrapped_catboost_still_takes_its_columns_by_name(wrap):
    data = numeric_data(0)
    model = wrap(catboost()).fit(data, outcome(data, 0))
    Case(model, data[data.columns[::-1]]).check_denied(caps=(1, 2), routes=["exact"])


def test_a_wrapped_catboost_regressor_still_takes_its_columns_by_name():
    data = numeric_data(0)
    model = GridSearchCV(catboost("Regressor"), {}, cv=2).fit(data, data["age"])
    Case(model, data[data.columns[::-1]]).check_denied(Between(25, 30), caps=(1,), routes=["exact"])
