"""Each library's own ways: objectives, boosting modes, bare boosters, missing values, and what is refused."""

import pickle

import catboost as cb
import lightgbm as lgb
import numpy as np
import pytest
import xgboost as xgb
from sklearn import ensemble, linear_model, model_selection, svm
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier

import cfsolve
from cfsolve.errors import UnsupportedModelError
from tests.cases import (
    GROUPS,
    ROUTES,
    Case,
    amount,
    catboost,
    fit,
    lightgbm,
    mixed_data,
    numeric_data,
    outcome,
    with_missing,
    xgboost,
)
from tests.oracle import Between, Oracle, Probability, assert_matches

pytestmark = pytest.mark.filterwarnings("ignore:.*deprecated:UserWarning")
DATA = numeric_data(0)
GAPS = with_missing(DATA, ["income"], 0)

CLASSIFIERS = {
    "xgboost_dart": (xgboost(booster="dart", rate_drop=0.3), 2),
    "xgboost_forest": (xgboost("RFClassifier"), 3),
    "xgboost_pruned": (xgboost(tree_method="exact", gamma=3, max_depth=5), 2),
    "xgboost_softmax": (xgboost(objective="multi:softmax"), 3),
    "xgboost_raw": (xgboost(objective="binary:logitraw"), 2),
    "xgboost_hinge": (xgboost(objective="binary:hinge"), 2),
    "xgboost_sentinel": (xgboost(missing=1), 2),
    "xgboost_linear": (xgboost(booster="gblinear", max_depth=None, n_estimators=50), 3),
    "lightgbm_dart": (lightgbm(boosting_type="dart", skip_drop=0, drop_rate=0.5), 2),
    "lightgbm_forest": (lightgbm(boosting_type="rf", subsample=0.6, subsample_freq=1), 2),
    "lightgbm_forest_of_three": (lightgbm(boosting_type="rf", subsample=0.6, subsample_freq=1), 3),
    "lightgbm_sigmoid": (lightgbm(sigmoid=0.4), 2),
    "lightgbm_softmax_of_two": (lightgbm(objective="multiclass", num_class=2), 2),
    "lightgbm_cross_entropy": (lightgbm(objective="cross_entropy"), 2),
    "lightgbm_zero_missing": (lightgbm(zero_as_missing=True), 2),
    "lightgbm_no_missing": (lightgbm(use_missing=False), 2),
    "catboost_nan_max": (catboost(nan_mode="Max"), 2),
    "catboost_depthwise": (catboost(grow_policy="Depthwise"), 3),
    "catboost_lossguide": (catboost(grow_policy="Lossguide"), 2),
}


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_classifier_modes(name):
    estimator, n_classes = CLASSIFIERS[name]
    case = Case(fit(estimator, GAPS, 0, n_classes), GAPS, fillable=["income"])
    case.check_denied(1, caps=(2, None))
    case.check(GAPS.tail(1).assign(income=np.nan, debt=np.nan), None)
    if n_classes == 2:
        case.check_denied(Probability(0, at_least=0.6, at_most=1), caps=[2])


REGRESSORS = {
    **{
        f"xgboost_{objective}": xgboost("Regressor", objective=objective)
        for objective in ["reg:squarederror", "reg:absoluteerror", "count:poisson", "reg:tweedie", "survival:cox"]
    },
    **{
        f"lightgbm_{objective}": lightgbm("Regressor", objective=objective)
        for objective in ["l2", "l1", "huber", "quantile", "poisson", "gamma"]
    },
    "lightgbm_sqrt": lightgbm("Regressor", reg_sqrt=True),
    "lightgbm_forest": lightgbm("Regressor", boosting_type="rf", subsample=0.6, subsample_freq=1, objective="gamma"),
    "catboost_rmse": catboost("Regressor"),
    "catboost_tweedie": catboost("Regressor", loss_function="Tweedie:variance_power=1.5"),
    "histograms_gamma": ensemble.HistGradientBoostingRegressor(loss="gamma", max_iter=8),
    "least_squares": linear_model.LinearRegression(),
    "gamma": linear_model.GammaRegressor(),
    "tweedie_identity": linear_model.TweedieRegressor(power=0),
}


@pytest.mark.parametrize("name", REGRESSORS)
def test_regression_objectives(name):
    model = fit(REGRESSORS[name], DATA, 0, None)
    ends = np.quantile(model.predict(DATA), [0.6, 0.8]).astype(float).round(4)
    Case(model, DATA).check_denied(Between(*ends.tolist()), caps=[2])


def ranked(ranker, **queries):
    return ranker.fit(DATA, outcome(DATA, 0), **queries)


def time_to_failure():
    times = amount(DATA, 0)
    rows = xgb.DMatrix(DATA, label_lower_bound=times, label_upper_bound=times)
    return xgb.train({"objective": "survival:aft", "max_depth": 3, "nthread": 1}, rows, 6)


QUERIES = np.arange(len(DATA)) // 20
HALVING = {"estimator": linear_model.Ridge(), "cv": 2}
LESS_COMMON = {
    "xgboost_ranker": lambda: ranked(xgboost("Ranker"), qid=QUERIES),
    "xgboost_aft": time_to_failure,
    "lightgbm_ranker": lambda: ranked(lightgbm("Ranker"), group=np.bincount(QUERIES)),
    "catboost_ranker": lambda: ranked(catboost("Ranker"), group_id=QUERIES),
    "halving_grid": model_selection.HalvingGridSearchCV(param_grid={"alpha": [1, 2]}, **HALVING),
    "halving_random": model_selection.HalvingRandomSearchCV(
        param_distributions={"alpha": [1, 2]}, n_candidates=2, **HALVING
    ),
    **{loss: catboost("Regressor", loss_function=loss) for loss in ["MAE", "LogLinQuantile", "Poisson"]},
    "lasso": linear_model.LassoCV(),
    "matching_pursuit": linear_model.OrthogonalMatchingPursuitCV(),
    "bayesian": linear_model.BayesianRidge(),
    "quantile": linear_model.QuantileRegressor(alpha=0),
    "support_vectors": svm.NuSVR(kernel="linear"),
}


@pytest.mark.parametrize("name", LESS_COMMON)
def test_less_common_models_are_read_and_proved(name):
    listed = LESS_COMMON[name]
    model = fit(listed, DATA, 0, None) if hasattr(listed, "fit") else listed()

    def predict(rows):
        return model.predict(xgb.DMatrix(rows) if isinstance(model, xgb.Booster) else rows)

    target = Between(*np.quantile(predict(DATA), [0.6, 0.8]).astype(float).round(4).tolist())
    case = Case(predict, DATA)
    [row] = case.denied(target, 1)
    result = cfsolve.Explainer(model, DATA).explain(row, cfsolve.Between(*target), k=2, backend="exact")
    assert_matches(result, case.oracle.solve(row, target, 2))


def stopped_early(library):
    y = outcome(DATA, 0)
    train, rest = (DATA[:60], y[:60]), [(DATA[60:], y[60:])]
    if library == "xgboost":
        return xgboost(n_estimators=60, learning_rate=1, early_stopping_rounds=9).fit(*train, eval_set=rest, verbose=0)
    if library == "lightgbm":
        stop = lgb.early_stopping(9, verbose=False)
        return lightgbm(n_estimators=60).fit(*train, eval_X=rest[0][0], eval_y=rest[0][1], callbacks=[stop])
    return catboost(iterations=60, learning_rate=1).fit(*train, eval_set=rest, early_stopping_rounds=9)


@pytest.mark.parametrize("library", ["xgboost", "lightgbm", "catboost"])
def test_early_stopping(library):
    model = stopped_early(library)
    assert (model.best_iteration if library == "xgboost" else model.best_iteration_) < 50
    Case(model, DATA).check_denied(1)


def test_catboost_threshold_scale_and_bias():
    model = fit(catboost(), DATA, 0)
    model.set_probability_threshold(0.7)
    model.set_scale_and_bias(1.5, [0.2])
    Case(model, DATA).check_denied(1)


def bare_booster(library, data, n_classes):
    """A booster, and a function that gives its own output for a frame."""
    y = outcome(DATA, 0, n_classes) if n_classes else amount(DATA, 0)
    arrays = isinstance(data, np.ndarray)
    if library == "xgboost":
        objective = {None: "count:poisson", 2: "binary:logistic", 3: "multi:softprob"}[n_classes]
        options = {"objective": objective, "max_depth": 3} | ({"num_class": 3} if n_classes == 3 else {})
        booster = xgb.train(options, xgb.DMatrix(data, y), 6)
        return booster, lambda rows: booster.predict(xgb.DMatrix(rows.to_numpy() if arrays else rows))
    if library == "lightgbm":
        booster = fit(lightgbm("Classifier" if n_classes else "Regressor"), data, 0, n_classes).booster_
        return booster, booster.predict
    loss = {None: "RMSE", 2: "Logloss", 3: "MultiClass"}[n_classes]
    booster = cb.CatBoost(catboost().get_params() | {"loss_function": loss}).fit(data, y)
    kind = "Probability" if n_classes else "RawFormulaVal"
    return booster, lambda rows: booster.predict(rows.to_numpy() if arrays else rows, prediction_type=kind)


@pytest.mark.parametrize(("n_classes", "fitted_on"), [(2, "frame"), (2, "array"), (3, "frame"), (None, "frame")])
@pytest.mark.parametrize("library", ["xgboost", "lightgbm", "catboost"])
def test_bare_boosters(library, n_classes, fitted_on):
    booster, output = bare_booster(library, DATA if fitted_on == "frame" else DATA.to_numpy(), n_classes)

    def model(rows):
        values = output(rows)
        return np.column_stack([1 - values, values]) if n_classes and values.ndim == 1 else values

    # Named columns are matched by name, whatever their order in the schema.
    schema = DATA.iloc[:, ::-1].assign(unused=1) if fitted_on == "frame" else DATA
    explainer = pickle.loads(pickle.dumps(cfsolve.Explainer(booster, schema)))
    for i, route in enumerate(ROUTES):
        target = None if n_classes else Between(1.2, 1.5)
        result = explainer.explain(DATA.iloc[[i]], target and cfsolve.Between(*target), k=2, backend=route)
        assert_matches(result, Oracle(model, DATA).solve(DATA.iloc[[i]], target, 2))


def test_a_bare_xgboost_booster_uses_the_trees_past_its_best_iteration():
    booster = stopped_early("xgboost").get_booster()
    result = cfsolve.Explainer(booster, DATA).explain(DATA.head(1), 1, backend="exact")
    assert result.before.score == pytest.approx(booster.predict(xgb.DMatrix(DATA.head(1)))[0], abs=1e-6)


@pytest.mark.parametrize("kind", [svm.SVC, svm.NuSVC])
def test_linear_kernel(kind):
    data = mixed_data(0)
    Case(fit(kind(kernel="linear"), data, 0, encoding="onehot"), data, groups=GROUPS).check_denied(1)


@pytest.mark.parametrize("curve", [None, np.cbrt])
def test_a_linear_kernels_rounding_is_bounded_far_beyond_its_support_vectors(curve):
    """A constant column's coefficient cancels to nothing, but the model's own sum over vectors still rounds."""
    data = DATA.assign(constant=0.3)
    model = fit(make_pipeline(FunctionTransformer(curve), svm.SVC(kernel="linear")), data, 0)
    explainer = cfsolve.Explainer(model, data)
    far = data.assign(constant=1e36)
    form = explainer._solvers.exact.tables(explainer._layout).form
    scores, errors = form.scores_and_errors(far.to_numpy(dtype=np.float64))
    misses = np.abs(model.decision_function(far) - scores[:, 0])
    assert misses.max() > 1e-6
    assert (misses <= errors[:, 0]).all()


@pytest.mark.parametrize("options", [{}, {"max_features": 2, "contamination": 0.3}])
def test_isolation_forest(options):
    forest = ensemble.IsolationForest(n_estimators=12, random_state=0, **options).fit(GAPS)
    truths = Case(forest, GAPS, classes=[-1, 1]).check_denied(1)
    assert any(0 < truth.optimum < np.inf for truth in truths)


REFUSED = {
    "linear leaves": (lightgbm(linear_tree=True), 2),
    "multiclassova": (lightgbm(objective="multiclassova"), 3),
    "pred_early_stop": (lightgbm(pred_early_stop=True), 2),
    "vector leaves": (xgboost(multi_strategy="multi_output_tree"), 3),
    "reg:squarederror": (xgboost(objective="reg:squarederror"), 2),
    "target statistics": (catboost(cat_features=("age",)), 2),
    "MultiClassOneVsAll": (catboost(loss_function="MultiClassOneVsAll"), 3),
    "kernel 'rbf'": (svm.SVC(), 2),
    "pairs of three or more classes": (svm.SVC(kernel="linear"), 3),
    "of RidgeClassifier": (ensemble.BaggingClassifier(linear_model.RidgeClassifier(), 2), 2),
    "AdaBoostRegressor": (ensemble.AdaBoostRegressor(n_estimators=2), None),
    "custom init": (ensemble.GradientBoostingClassifier(n_estimators=2, init=DecisionTreeClassifier(max_depth=1)), 2),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_refusals_name_their_cause(cause):
    estimator, n_classes = REFUSED[cause]
    explainer = cfsolve.Explainer(fit(estimator, DATA, 0, n_classes), DATA)
    with pytest.raises(UnsupportedModelError, match=cause):
        explainer.explain(DATA.head(1), None if n_classes else cfsolve.Between(2), backend="exact")
