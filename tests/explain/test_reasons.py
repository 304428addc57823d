"""Reasons, against the model's own scores for every value of every feature."""

import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier, VotingClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PowerTransformer, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import cfsolve
from tests.cases import Case, catboost, fit, lightgbm, native_data, numeric_data, package_target
from tests.explain.situations import NAMES, situation
from tests.oracle import Between, Oracle, Probability

MEMBERS = [
    ("a", LogisticRegression()),
    ("b", DecisionTreeClassifier(max_depth=3)),
    ("c", LogisticRegression(fit_intercept=False)),
]
FINE = {"steps": {"income": 0.0005, "debt": 0.002}}
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def merits(models, rows, target, own):
    """How near the worst model is to the target."""
    found = []
    for model in models:
        if isinstance(target, Between):
            score = model.predict(rows)
        else:
            label = target.label if isinstance(target, Probability) else own if target is None else target
            if getattr(model, "voting", "") == "hard":
                score = 1.0 * (model.predict(rows) == label)
            elif hasattr(model, "predict") and not hasattr(model, "predict_proba"):
                score = model.decision_function(rows) * (1 if label else -1)
            else:
                score = getattr(model, "predict_proba", model)(rows)[:, np.ravel(label)].sum(axis=1)
        low, high = target[-2:] if isinstance(target, Between | Probability) else (None, None)
        if low is not None and high is not None:
            found.append(-np.abs(score - np.clip(score, low, high)))
        else:
            found.append(-score if target is None or high is not None else score)
    return np.min(found, axis=0)


def check(case, row, target, proved=True):
    kept = {name: value for name, value in case.keywords.items() if name in ("groups", "steps", "special")}
    oracle = Oracle(case.model, case.data, fillable=list(case.data), **kept)
    truth, own = oracle.solve(row, target, k=1), None if target is not None else oracle.models[0].predict(row)[0]
    gains = merits(oracle.models, truth.rows, target, own)
    gains = gains - gains[0]
    found = case.explainer.reasons(row, package_target(target), n=50)
    assert found.attrs["proved"] == proved
    assert found["gain"].is_monotonic_decreasing
    assert (found["gain"] > 0).all()
    for position, feature in enumerate(oracle.features):
        moved = truth.picks[:, position] > 0
        assert found["gain"].get(feature.name, 0) == pytest.approx(gains[moved].max(initial=0), abs=1e-6), feature.name
        if feature.name in found.index:
            reason = found.loc[feature.name]
            values = reason["best_value"] if feature.kind == "group" else (reason["best_value"],)
            (line,) = np.flatnonzero(moved & (truth.rows[feature.columns] == list(values)).all(axis=1))
            assert gains[line] == pytest.approx(reason["gain"], abs=1e-6)
            assert reason["enough"] == truth.valid[line]
            assert reason["mutable"] == case.explainer.schema[feature.name].mutable
    return found


@pytest.mark.parametrize("name", NAMES)
def test_each_kind_of_question(name):
    given = situation(name)
    assert sum(len(check(given.case, row, given.target)) for row in given.rows(3))


@pytest.mark.parametrize(
    ("estimator", "n_classes", "target"),
    [
        (make_pipeline(StandardScaler(), MLPClassifier((12, 8), max_iter=60, learning_rate_init=0.03)), 2, 1),
        (make_pipeline(StandardScaler(), MLPClassifier((12,), max_iter=60, learning_rate_init=0.03)), 3, None),
        (
            make_pipeline(StandardScaler(), MLPRegressor(hidden_layer_sizes=(12,), max_iter=60)),
            None,
            Between(1, 1.0001),
        ),
        (make_pipeline(PowerTransformer(), LogisticRegression()), 4, 1),
        (LogisticRegression(max_iter=500), 4, Probability(2, 0.9)),
        (LogisticRegression(max_iter=500), 2, Probability(0, None, 0.1)),
        (LinearRegression(), None, Between(1.2, 1.2001)),
        (AdaBoostClassifier(n_estimators=8), 2, 1),
        (LogisticRegression(max_iter=500), 4, [0, 2]),
        (CalibratedClassifierCV(LogisticRegression(max_iter=500), cv=2), 3, 1),
        (CalibratedClassifierCV(LogisticRegression(max_iter=500), cv=2, method="isotonic"), 2, 1),
        (VotingClassifier(MEMBERS, voting="soft"), 3, 1),
        (VotingClassifier(MEMBERS), 3, 1),
    ],
)
def test_a_best_value_inside_a_long_grid(estimator, n_classes, target):
    data = numeric_data(5)
    case = Case(fit(estimator, data, 5, n_classes), data, **FINE)
    assert sum(len(check(case, row, target)) for row in case.denied(target, 4))


@pytest.mark.parametrize("make", [lightgbm, lambda: catboost(cat_features=["job", "savings"], one_hot_max_size=9)])
def test_native_categories(make):
    data = native_data(2).drop(columns="years")
    model = make().fit(data, (data["job"] == "cook") ^ (data["income"] > 1) ^ (data["savings"] == "mid"))
    case = Case(model, data)
    assert sum(len(check(case, row, 1)) for row in case.denied(1, 4))


def test_a_black_box_gets_the_best_value_found():
    data = numeric_data(3)
    case = Case(fit(make_pipeline(StandardScaler(), KNeighborsClassifier(9)), data, 3), data, steps={"income": 0.002})
    assert sum(len(check(case, row, 1, proved=False)) for row in case.denied(1, 3))


def test_a_function_of_labels_names_what_is_enough_alone():
    explainer = cfsolve.Explainer(lambda rows: np.where(rows["debt"] < 2, "yes", "no"), numeric_data(0))
    found = explainer.reasons({"age": 22, "income": 1, "debt": 4, "balance": 0}, "yes")
    assert found.to_dict("index") == {"debt": {"value": 4, "best_value": 1, "gain": 1, "enough": True, "mutable": True}}


def test_a_scorecard_gives_the_points_below_the_maximum():
    data = numeric_data(1)
    model = LinearRegression().fit(data, 500 + 10 * data["age"] - 40 * data["debt"] + 3 * data["balance"])
    explainer = cfsolve.Explainer(model, cfsolve.Schema.infer(data, immutable=["age"], bounds={"debt": (2, None)}))
    found = explainer.reasons({"age": 21, "income": 1.5, "debt": 3, "balance": 2}, cfsolve.Between(low=660), n=2)
    assert found["gain"].round(6).to_dict() == {"debt": 120, "age": 60}
    assert found[["best_value", "enough", "mutable"]].to_numpy().tolist() == [[0, True, True], [27, False, False]]


def test_the_best_value_is_the_nearest_and_no_special_code():
    data = pd.DataFrame({"inquiries": [-9, 0, 1, 2, 3, 4, 5, 6, 7, 8]})
    model = DecisionTreeClassifier().fit(data, data["inquiries"].isin([-9, 1, 2, 3, 5]))
    explainer = cfsolve.Explainer(model, cfsolve.Schema.infer(data, special={"inquiries": [-9, 5]}))
    assert explainer.reasons({"inquiries": 7}, True)["best_value"].tolist() == [3]
    assert explainer.reasons({"inquiries": 2}, True).empty


def test_the_model_is_called_once(monkeypatch):
    data = numeric_data(4)
    model = fit(RandomForestClassifier(5), data, 4)
    calls, predict_proba = [], RandomForestClassifier.predict_proba
    explainer = cfsolve.Explainer(model, data)
    monkeypatch.setattr(
        RandomForestClassifier, "predict_proba", lambda *given: calls.append(1) or predict_proba(*given)
    )
    assert len(explainer.reasons(data.iloc[0])) > 1
    assert len(calls) == 1


def test_a_row_that_the_model_cannot_take_is_refused():
    data = numeric_data(4)
    explainer = cfsolve.Explainer(fit(LogisticRegression(), data, 4), data)
    with pytest.raises(cfsolve.CfsolveError, match="Row 0 cannot be explained"):
        explainer.reasons(data.head(1).assign(income=np.nan), 1)


@pytest.mark.parametrize("estimator", [RandomForestClassifier(7), LogisticRegression(), KNeighborsClassifier()])
def test_derived_columns_follow_the_feature_that_moves(estimator):
    def with_ratio(rows):
        return rows.assign(ratio=rows["debt"] / rows["income"])

    data = with_ratio(numeric_data(6))
    model = fit(estimator, data, 6)
    explainer = cfsolve.Explainer(model, cfsolve.Schema.infer(data, derived={"ratio": "debt / income"}))
    plain = data.drop(columns="ratio")
    oracle = Oracle(lambda rows: model.predict_proba(with_ratio(rows)), plain)
    for position in np.flatnonzero(model.predict(data) == 0)[:4]:
        truth = oracle.solve(plain.iloc[[position]], 1, k=1)
        scores = oracle.models[0](truth.rows)[:, 1]
        gains = {name: scores[truth.picks[:, f] > 0].max() - scores[0] for f, name in enumerate(plain)}
        found = explainer.reasons(data.iloc[[position]], 1)["gain"].to_dict()
        assert found == pytest.approx({name: gain for name, gain in gains.items() if gain > 1e-9})
