import numpy as np
import pytest
import sklearn
from sklearn import ensemble, linear_model, preprocessing, svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import cfsolve
from cfsolve.explain.internals import job_of
from cfsolve.support.compat import release
from tests import cases
from tests.oracle import Between, Probability

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")]

DATA = cases.numeric_data(0)
FOREST = ensemble.RandomForestClassifier(4, max_depth=4)
BOOSTER = cases.xgboost(n_estimators=4, learning_rate=1)
LOGISTIC = make_pipeline(preprocessing.StandardScaler(), linear_model.LogisticRegression())
MARGIN = make_pipeline(preprocessing.RobustScaler(), svm.LinearSVC())
NETWORK = make_pipeline(preprocessing.StandardScaler(), MLPClassifier((4,), solver="lbfgs", max_iter=15))
TREES = ensemble.RandomForestRegressor(3, max_depth=4)
REGRESSOR = cases.xgboost("Regressor", n_estimators=4)
RIDGE = linear_model.Ridge()
NEEDS_LOGITS = pytest.mark.skipif(release(sklearn.__version__) < (1, 10), reason="temperature scaling is refused")


def named(*members):
    return [(f"member{i}", member) for i, member in enumerate(members)]


def calibrated(member, method="sigmoid", **options):
    return CalibratedClassifierCV(member, method=method, cv=2, **options)


def vote(*members, **options):
    return ensemble.VotingClassifier(named(*members), **options)


def soft(*members, **options):
    return vote(*members, voting="soft", **options)


def stack(*members, **options):
    return ensemble.StackingClassifier(named(*members), cv=2, **options)


def transformed(member, **options):
    return TransformedTargetRegressor(member, **options, check_inverse=False)


# Each classifier is listed with the numbers of classes that it is tried on.
CLASSIFIERS = {
    "calibrated_default": (CalibratedClassifierCV(), 2, 3),
    "calibrated_forest": (calibrated(FOREST), 2, 3),
    "calibrated_booster": (calibrated(BOOSTER), 2, 3),
    "calibrated_logistic": (calibrated(LOGISTIC), 2),
    "calibrated_adaboost": (calibrated(ensemble.AdaBoostClassifier(n_estimators=4)), 3),
    "calibrated_vote": (calibrated(soft(LOGISTIC, FOREST), ensemble=False), 2),
    "calibrated_once": (calibrated(LOGISTIC, ensemble=False), 3),
    "isotonic_forest": (calibrated(FOREST, "isotonic"), 2, 3),
    "isotonic_booster": (calibrated(BOOSTER, "isotonic"), 2),
    "isotonic_network": (calibrated(NETWORK, "isotonic"), 2),
    "temperature": (calibrated(BOOSTER, "temperature"), 2, 3),
    "temperature_once": (calibrated(NETWORK, "temperature", ensemble=False), 2, 3),
    "temperature_margin": (calibrated(MARGIN, "temperature"), 2),
    "soft": (soft(LOGISTIC, FOREST, "drop", BOOSTER, weights=[1, 2, 9, 1.5]), 2, 3),
    "soft_forests": (soft(FOREST, ensemble.ExtraTreesClassifier(4)), 2, 3),
    "soft_float32": (soft(BOOSTER, cases.xgboost(max_depth=2)), 2),
    "soft_nested": (soft(NETWORK, calibrated(MARGIN, ensemble=False), soft(FOREST, cases.lightgbm())), 2),
    "soft_sgd": (soft(linear_model.SGDClassifier("modified_huber", alpha=1), FOREST), 2, 3),
    "soft_threshold": (FixedThresholdClassifier(soft(LOGISTIC, BOOSTER), threshold=0.7), 2),
    "soft_search": (GridSearchCV(make_pipeline(preprocessing.MinMaxScaler(), soft(NETWORK, FOREST)), {}, cv=2), 2),
    "hard": (vote(LOGISTIC, FOREST, BOOSTER), 2, 3),
    "hard_ties": (vote(FOREST, BOOSTER, "drop", DecisionTreeClassifier(), weights=[1, 2, 5, 1]), 2, 3),
    "hard_nested": (vote(NETWORK, vote(MARGIN, FOREST), soft(LOGISTIC, BOOSTER), weights=[0.3, 0.2, 0.1]), 2),
    "hard_large": (vote(*(DecisionTreeClassifier(max_depth=1 + i % 4, splitter="random") for i in range(14))), 2),
    "stack": (stack(LOGISTIC, FOREST, BOOSTER), 2, 3),
    "stack_passthrough": (stack(MARGIN, FOREST, passthrough=True), 2, 3),
    "stack_float32": (stack(BOOSTER, cases.xgboost(max_depth=2)), 2),
    "stack_decisions": (stack(MARGIN, LOGISTIC, stack_method="decision_function", final_estimator=MARGIN), 2),
    "stack_labels": (stack(LOGISTIC, BOOSTER, stack_method="predict"), 2, 3),
    "stack_network": (stack(LOGISTIC, FOREST, final_estimator=NETWORK), 2),
    "bag": (ensemble.BaggingClassifier(LOGISTIC, 3, max_features=3, bootstrap_features=True), 2),
    "bag_margins": (ensemble.BaggingClassifier(MARGIN, 3, max_features=3), 2),
    "one_versus_rest": (OneVsRestClassifier(LOGISTIC), 2, 3),
    "one_versus_rest_forest": (OneVsRestClassifier(FOREST), 3),
    "one_versus_rest_margin": (OneVsRestClassifier(MARGIN), 3),
}
LOGGED = transformed(REGRESSOR, func=np.log1p, inverse_func=np.expm1)
SMALL_NETWORK = make_pipeline(
    preprocessing.StandardScaler(), MLPRegressor(hidden_layer_sizes=(4,), solver="lbfgs", max_iter=15)
)
REGRESSORS = {
    "vote": ensemble.VotingRegressor(named(TREES, REGRESSOR, RIDGE), weights=[2, 1, 1]),
    "vote_float32": ensemble.VotingRegressor(named(REGRESSOR, cases.xgboost("Regressor", max_depth=2))),
    "vote_curved": ensemble.VotingRegressor(
        named(LOGGED, linear_model.PoissonRegressor(), transformed(RIDGE, transformer=preprocessing.MinMaxScaler()))
    ),
    "stack": ensemble.StackingRegressor(named(TREES, RIDGE), cv=2, passthrough=True),
    "stack_network": ensemble.StackingRegressor(named(TREES, RIDGE), SMALL_NETWORK, cv=2),
    "bag": ensemble.BaggingRegressor(RIDGE, 3, max_features=3),
    "logged": LOGGED,
    "power": transformed(TREES, transformer=preprocessing.PowerTransformer()),
    "box_cox": transformed(REGRESSOR, transformer=preprocessing.PowerTransformer("box-cox")),
    "quantiles": transformed(
        RIDGE, transformer=preprocessing.QuantileTransformer(n_quantiles=20, output_distribution="normal")
    ),
    "scaled_network": transformed(SMALL_NETWORK, transformer=make_pipeline(preprocessing.StandardScaler())),
}


def each_classifier():
    for name, (_, *counts) in CLASSIFIERS.items():
        marks = [NEEDS_LOGITS] if name.startswith("temperature") else []
        yield from (pytest.param(name, classes, marks=marks) for classes in counts)


def check(case, target, k=2, routes=("exact",)):
    case.check(case.denied(target, 1)[0], target, k, routes=routes)


@pytest.mark.parametrize(("name", "classes"), list(each_classifier()))
def test_a_blended_classifier_equals_brute_force(name, classes, request):
    model = cases.fit(CLASSIFIERS[name][0], DATA, cases.seed_of(request), classes)
    case = cases.Case(model, DATA)
    check(case, None, k=1)
    check(case, classes - 1)
    if hasattr(model, "predict_proba"):
        low, high = np.quantile(model.predict_proba(DATA)[:, 1], [0.2, 0.8]).round(3).tolist()
        check(case, Probability(1, at_least=high) if classes == 2 else Probability(1, at_most=low))


@pytest.mark.parametrize("name", REGRESSORS)
def test_a_blended_regressor_equals_brute_force(name, request):
    model = cases.fit(REGRESSORS[name], DATA, cases.seed_of(request), None)
    case, (low, middle, high) = cases.Case(model, DATA), np.quantile(model.predict(DATA), [0.2, 0.7, 0.8]).round(3)
    check(case, Between(-np.inf, low))
    check(case, Between(middle, high))


@pytest.mark.parametrize(
    ("estimator", "classes", "target"),
    [
        (REGRESSORS["vote"], None, cfsolve.Between(1.5)),
        (REGRESSORS["vote_float32"], None, cfsolve.Between(1.5)),
        (REGRESSORS["stack"], None, cfsolve.Between(1.5)),
        (LOGGED, None, cfsolve.Between(1.5)),
        (CLASSIFIERS["soft_forests"][0], 3, cfsolve.Probability([0, 1], 0.8)),
        (CLASSIFIERS["hard"][0], 3, 1),
        (stack(FOREST, MARGIN), 2, cfsolve.Probability(1, 0.8)),
        (OneVsRestClassifier(LOGISTIC), 3, [0, 2]),
    ],
)
def test_a_linear_target_stays_linear(estimator, classes, target):
    job = job_of(cfsolve.Explainer(cases.fit(estimator, DATA, 0, classes), DATA), target, None, backend="exact")
    assert job.backend.models.check_target(job.judge).is_linear


def test_a_hard_vote_shows_no_score_and_its_record_is_verified(tmp_path):
    model = cases.fit(CLASSIFIERS["hard_ties"][0], DATA, 0, 3)
    results = cfsolve.Explainer(model, DATA).explain_many(DATA.head(6), k=2, backend="exact", n_jobs=1)
    assert np.isnan([result.before.score for result in results]).all()
    results.save(tmp_path / "results.jsonl")
    assert cfsolve.verify(tmp_path / "results.jsonl", model, n_jobs=1).ok


def test_members_that_take_different_gaps_leave_each_other_alone():
    data = cases.with_missing(DATA, ["debt"], 0)
    fills_debt = make_column_transformer((SimpleImputer(), ["debt"]), remainder="passthrough")
    model = cases.fit(soft(BOOSTER, make_pipeline(fills_debt, LOGISTIC)), data, 0)
    cases.Case(model, data, fillable=["debt"]).check(data[data["debt"].isna()].head(1), None, 2, routes=["exact"])


@pytest.mark.parametrize(
    ("estimator", "classes", "reason"),
    [
        (soft(LOGISTIC, KNeighborsClassifier()), 2, "the model KNeighborsClassifier"),
        (soft(LOGISTIC, cases.xgboost(objective="binary:hinge")), 2, "XGBClassifier's predict_proba"),
        (stack(LOGISTIC, MARGIN, final_estimator=FOREST), 2, "under a RandomForestClassifier"),
        (stack(FOREST, final_estimator=make_pipeline(preprocessing.PowerTransformer(), svm.LinearSVC())), 2, "Power"),
        (vote(LOGISTIC, FOREST, weights=[2, -1]), 2, "negative weight"),
        (OneVsRestClassifier(FixedThresholdClassifier(FOREST, threshold=0.51)), 2, "around a wrapper"),
        (transformed(RIDGE, func=np.sqrt, inverse_func=np.square), None, "square .* not known to be monotone"),
        pytest.param(calibrated(MARGIN, "temperature"), 3, "temperature scaling of several", marks=NEEDS_LOGITS),
    ],
)
def test_other_blends_are_refused_by_name(estimator, classes, reason):
    explainer = cfsolve.Explainer(cases.fit(estimator, DATA, 0, classes), DATA)
    with pytest.raises(cfsolve.UnsupportedModelError, match=reason):
        explainer.explain(DATA.head(1), 1 if classes else cfsolve.Between(2), backend="exact")
