"""Both exact routes against brute force, and against each other on full-size models.

`Case.check` puts each question to both routes. A new model family is one line of FAMILIES.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble, linear_model
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import ExtraTreesClassifier, GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier, SGDClassifier
from sklearn.svm import SVR, LinearSVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import cfsolve
from tests.cases import (
    GROUPS,
    LEVELS,
    ROUTES,
    Case,
    catboost,
    fit,
    lightgbm,
    mixed_data,
    numeric_data,
    restrictions,
    seed_of,
    wide_data,
    with_missing,
    xgboost,
)
from tests.oracle import Between, Probability, assert_matches

pytestmark = pytest.mark.slow


class Family(NamedTuple):
    estimator: object
    takes_nan: bool = False


FAMILIES = {
    "tree": Family(DecisionTreeClassifier(max_depth=6), takes_nan=True),
    "forest": Family(RandomForestClassifier(7, max_depth=5), takes_nan=True),
    "extra_trees": Family(ExtraTreesClassifier(7, max_depth=5), takes_nan=True),
    "gradient_boosting": Family(GradientBoostingClassifier(n_estimators=8, learning_rate=0.4)),
    "histograms": Family(ensemble.HistGradientBoostingClassifier(max_iter=6, learning_rate=0.4), takes_nan=True),
    "adaboost": Family(ensemble.AdaBoostClassifier(DecisionTreeClassifier(max_depth=2), n_estimators=8)),
    "bagging": Family(
        ensemble.BaggingClassifier(DecisionTreeClassifier(max_depth=5), 6, max_features=0.8, bootstrap_features=True),
        takes_nan=True,
    ),
    "xgboost": Family(xgboost(), takes_nan=True),
    "lightgbm": Family(lightgbm(), takes_nan=True),
    "catboost": Family(catboost(), takes_nan=True),
    "logistic": Family(LogisticRegression(max_iter=1000)),
    "linear_svc": Family(LinearSVC()),
    "sgd": Family(SGDClassifier(loss="log_loss", alpha=0.05)),
    "ridge": Family(RidgeClassifier()),
    "lda": Family(LinearDiscriminantAnalysis()),
}
REGRESSORS = {
    "tree": DecisionTreeRegressor(max_depth=6),
    "forest": ensemble.RandomForestRegressor(7, max_depth=5),
    "extra_trees": ensemble.ExtraTreesRegressor(7, max_depth=5),
    "bagging": ensemble.BaggingRegressor(n_estimators=4, max_features=0.8),
    "gradient_boosting": ensemble.GradientBoostingRegressor(loss="huber", n_estimators=8, learning_rate=0.4),
    "histograms": ensemble.HistGradientBoostingRegressor(loss="poisson", max_iter=6, learning_rate=0.4),
    "xgboost": xgboost("Regressor", objective="reg:gamma"),
    "lightgbm": lightgbm("Regressor", objective="tweedie"),
    "catboost": catboost("Regressor", loss_function="Poisson"),
    "ridge": linear_model.Ridge(),
    "poisson": linear_model.PoissonRegressor(alpha=0.01),
    "svr": SVR(kernel="linear"),
}
# One of each way to add up a score, for behaviour that does not depend on the reader.
TYPICAL = ["forest", "xgboost", "logistic"]


@pytest.fixture
def seed(request):
    return seed_of(request)


def random_case(family, seed, n_classes=2, encoding="onehot", **keywords):
    data = mixed_data(seed) if encoding else numeric_data(seed)
    model = fit(FAMILIES[family].estimator, data, seed, n_classes, encoding)
    return Case(model, data, **restrictions(data, seed) | keywords)


@pytest.mark.parametrize(("n_classes", "encoding"), [(2, None), (2, "ordinal"), (3, "onehot")])
@pytest.mark.parametrize("family", FAMILIES)
def test_label_and_any_other_class(family, n_classes, encoding, seed):
    case = random_case(family, seed, n_classes, encoding)
    case.check_denied(seed % n_classes, caps=(2, None))
    case.check(case.data.tail(1), None, k=1 + seed % 3)


@pytest.mark.parametrize("family", [f for f in FAMILIES if hasattr(FAMILIES[f].estimator, "predict_proba")])
def test_probability(family, seed):
    case = random_case(family, seed, encoding="dropped")
    case.check_denied(Probability(1, at_least=0.75), caps=[None])
    case.check_denied(Probability(1, at_most=0.3), caps=[2])
    case.check_denied(Probability(0, at_least=0.55, at_most=0.65), caps=[3])


@pytest.mark.parametrize("family", ["tree", "forest", "extra_trees", "bagging"])
def test_probability_of_one_class_in_three(family, seed):
    random_case(family, seed, n_classes=3).check_denied(Probability(2, at_least=0.55))


@pytest.mark.parametrize("family", REGRESSORS)
def test_regression(family, seed):
    data = mixed_data(seed)
    model = fit(REGRESSORS[family], data, seed, None, "onehot")
    case = Case(model, data, **restrictions(data, seed))
    # These ends are predictions themselves, which trees can meet exactly.
    low, middle, high = np.quantile(model.predict(data), [0.3, 0.6, 0.7], method="lower").tolist()
    if family in ("ridge", "poisson", "svr"):
        low, middle, high = np.round([low, middle, high], 3).tolist()
    case.check_denied(Between(high, np.inf), caps=[None])
    case.check_denied(Between(-np.inf, low), caps=[1])
    case.check_denied(Between(middle, high), caps=[2])


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("n_trees", [2, 4, 6])
def test_exact_ties(n_trees, n_classes, seed):
    data = numeric_data(seed)
    case = Case(fit(RandomForestClassifier(n_trees), data, seed, n_classes), data)
    for target in [*range(n_classes), None, Probability(1, at_least=0.5), Probability(0, at_most=0.5)]:
        truth, _ = case.check_denied(target, caps=(None, 1))
    best_two = np.sort(case.model.predict_proba(truth.rows))[:, -2:]
    assert (best_two[:, 0] == best_two[:, 1]).any()


@pytest.mark.parametrize(
    ("family", "encoding"),
    [
        *[(family, encoding) for family in ["forest", "xgboost"] for encoding in [None, "onehot"]],
        *[(family, None) for family in ["histograms", "lightgbm", "catboost"]],
    ],
)
def test_values_next_to_thresholds(family, encoding, seed):
    """scikit-learn splits midway between data values and XGBoost on them; a step of 0.05 hits both."""
    data = numeric_data(seed)
    model = fit(FAMILIES[family].estimator, data, seed, encoding=encoding)
    case = Case(model, data, steps={"income": 0.05}, weights={"income": 0.3})
    for i, value in enumerate([0.7, 0.85, 1.1, 1.15]):
        single = np.float32(value)
        for income in [value, *np.nextafter(value, [0, 2]), *np.nextafter(single, np.float32([0, 2]))]:
            case.check(data.iloc[[i]].assign(income=float(income)), None, k=1 + i % 2)


@pytest.mark.parametrize("family", TYPICAL)
def test_rows_off_the_grid_and_out_of_bounds(family, seed):
    case = random_case(family, seed)
    odd = [{"income": 0.8371, "debt": 1.5}, {"age": 40, "income": -0.33}, {"age": 3, "debt": 9.25}]
    for i, values in enumerate([*odd, {"debt": -0.0}, {"degree": "none", "years": 16}]):
        case.check(case.data.iloc[[i]].assign(**values), None, k=3)


@pytest.mark.parametrize("fillable", [[], ["income", "job"]], ids=["kept", "fillable"])
@pytest.mark.parametrize("family", [name for name in FAMILIES if FAMILIES[name].takes_nan])
def test_missing_values(family, fillable, seed):
    data = with_missing(mixed_data(seed), ["income", "job"], seed)
    model = fit(FAMILIES[family].estimator, data, seed, encoding="onehot")
    case = Case(model, data, groups=GROUPS, fillable=fillable, weights={"income": 0.1, "job": 0.2})
    # Debt was never missing in training.
    for i, columns in enumerate([["income"], ["job"], ["income", "job"], ["debt"]]):
        case.check(with_missing(data.iloc[[i]], columns, seed, share=1), None, k=2)


@pytest.mark.parametrize("encoding", ["onehot", "ordinal"])
@pytest.mark.parametrize("family", TYPICAL)
def test_unseen_categories(family, encoding, seed):
    case = random_case(family, seed, encoding=encoding, weights={"job": 0.2})
    for row in case.denied(None, 3):
        case.check(row.assign(job="pilot"), None, k=2)


@pytest.mark.parametrize("family", TYPICAL)
def test_infeasible_and_already_met(family, seed):
    data = numeric_data(seed)
    model = fit(FAMILIES[family].estimator, data, seed)
    case = Case(model, data, mutable=["age", "debt"], max_change={"age": 1, "debt": 1})
    scores = model.predict_proba(data)[:, 1]
    hopeless = data.iloc[[scores.argmin()]]
    assert case.check(hopeless, Probability(1, at_least=float(scores.max()))).optimum == np.inf
    assert case.check(hopeless, 1, k=0).optimum == np.inf
    assert case.check(hopeless, 0, k=0).optimum == 0
    assert case.check(hopeless, 0).optimum == 0
    case.check_denied(1, caps=(1, 1, 2, None))


@pytest.mark.parametrize("cost", ["range", "mad", "percentile", "certifai"])
@pytest.mark.parametrize("family", TYPICAL)
def test_costs(family, cost, seed):
    case = random_case(family, seed, cost=cost, bounds={"age": (17, 30)})
    case.check_denied(1)
    case.check(case.data.tail(1).assign(income=1.77, debt=0.5), None, k=2)


@pytest.mark.parametrize("family", TYPICAL)
def test_fewest_changes_first(family, seed):
    data = numeric_data(seed)
    case = Case(fit(FAMILIES[family].estimator, data, seed), data)
    truths = (case.oracle.solve(row, None) for row in case.denied(None, 100))
    telling = (truth.row for truth in truths if truth.optimum_of_fewest > truth.optimum + 0.01)
    for k in [None, 1, 2, None]:
        case.check(next(telling), None, k, minimize="changes")


@pytest.mark.parametrize("drop_first", [False, True])
@pytest.mark.parametrize("family", TYPICAL)
def test_dummy_columns_change_as_one(family, drop_first, seed):
    data = pd.get_dummies(mixed_data(seed)[["age", "income", "job", "degree"]], drop_first=drop_first)
    Case(fit(FAMILIES[family].estimator, data, seed), data, weights={"age": 9, "income": 9}).check_denied()


def test_declared_kinds_and_text_labels(seed):
    data = mixed_data(seed).astype({"savings": str})
    model = fit(FAMILIES["forest"].estimator, data, seed, 3, "onehot", labels=["poor", "fair", "good"])
    case = Case(
        model,
        data,
        categorical=["debt"],
        ordinal={"savings": LEVELS},
        groups=GROUPS,
        immutable=["years"],
        increase_only=["savings"],
    )
    case.check_denied("good")


DTYPES = {
    "narrow": {"age": "uint8", "income": "float32", "debt": "int16", "job": object},
    "nullable": {"age": "Int64", "income": "Float64", "job": "string", "owner": "boolean"},
    "arrow": {"age": "int32[pyarrow]", "income": "double[pyarrow]", "job": "string[pyarrow]"},
    "category": {"job": "category", "debt": "category"},
}


@pytest.mark.parametrize("dtypes", DTYPES)
@pytest.mark.parametrize("family", TYPICAL)
def test_dtypes(family, dtypes, seed):
    data = mixed_data(seed)
    data = data.assign(owner=data.years > 8).drop(columns=GROUPS["education"]).astype(DTYPES[dtypes])
    model = fit(FAMILIES[family].estimator, data, seed, encoding="onehot")
    Case(model, data, weights={"job": 0.3, "owner": 0.2}).check_denied()


@pytest.mark.parametrize("dtype", ["float64", "float32", "int64"])
@pytest.mark.parametrize("family", TYPICAL)
def test_arrays(family, dtype, seed):
    data = numeric_data(seed).to_numpy(dtype)
    case = Case(fit(FAMILIES[family].estimator, data, seed), data)
    for row, k in zip(data, [1, 2, None], strict=False):
        case.check(row, None, k)


@pytest.mark.parametrize("route", ROUTES)
def test_every_form_of_row_and_batch(route, seed):
    case = random_case("forest", seed)
    rows = case.data.head(6)
    before = rows.copy()
    truths = [case.oracle.solve(rows.iloc[[i]], 1, k=2) for i in range(len(rows))]
    for n_jobs in [1, 2]:
        results = case.explainer.explain_many(rows, target=1, k=2, backend=route, n_jobs=n_jobs)
        for result, truth in zip(results, truths, strict=True):
            assert_matches(result, truth)
    (row,) = case.denied(1, 1)
    truth = case.oracle.solve(row, 1)
    for form in [row.iloc[:, ::-1], row.iloc[0], row.to_dict("records")[0], row.to_numpy()[0]]:
        assert_matches(case.explainer.explain(form, target=1, backend=route), truth)
    pd.testing.assert_frame_equal(rows, before)


FULL_SIZE = {
    "forest": (RandomForestClassifier(100, max_depth=5), 2),
    "xgboost": (xgboost(n_estimators=100, max_depth=5), 2),
    "xgboost_three_classes": (xgboost(n_estimators=34, max_depth=4), 3),
    "lightgbm": (lightgbm(n_estimators=100, num_leaves=16, learning_rate=0.1), 2),
}


@pytest.mark.parametrize("name", FULL_SIZE)
def test_routes_agree_on_100_trees(name, seed):
    """An unsound bound can pass every small case."""
    estimator, n_classes = FULL_SIZE[name]
    data = wide_data(seed)
    model = fit(estimator, data, seed, n_classes, "onehot")
    explainer = cfsolve.Explainer(model, cfsolve.Schema.infer(data, weights={"job": 0.1, "region": 0.1}))
    denied = data[model.predict(data) != 1]
    for k, rows in [(1, denied[:6]), (2, denied[6:14]), (3, denied[14:20]), (None, denied[20:24])]:
        search, cpsat = (
            explainer.explain_many(rows, target=1, k=k, backend=route, time_limit=300, n_jobs=1) for route in ROUTES
        )
        for one, other in zip(search, cpsat, strict=True):
            assert one.status == other.status
            assert one.status in ("optimal", "infeasible")
            assert one.cost == pytest.approx(other.cost, rel=2e-6, abs=2e-6)
            assert other.solved_by == "cpsat"
        answers = [result.counterfactual for result in [*search, *cpsat] if result.status == "optimal"]
        assert not answers or (model.predict(pd.concat(answers)) == 1).all()
