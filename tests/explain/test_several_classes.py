import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.neural_network import MLPClassifier

import cfsolve
from cfsolve.explain.internals import job_of
from tests import cases
from tests.oracle import Probability, assert_matches

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

DATA = cases.numeric_data(1)
GRADES = ["A", "B", "C", "D"]
MODELS = {
    "logistic": LogisticRegression(),
    "network": MLPClassifier((4,), solver="lbfgs", max_iter=25),
    "forest": RandomForestClassifier(5),
    "histograms": HistGradientBoostingClassifier(max_iter=4, learning_rate=0.6),
    "xgboost": cases.xgboost(n_estimators=4, learning_rate=1),
    "lightgbm": cases.lightgbm(n_estimators=4),
    "catboost": cases.catboost(learning_rate=1),
}


def graded(estimator=MODELS["logistic"]):
    return cases.fit(estimator, DATA, 0, 4, "onehot", labels=GRADES)


@pytest.mark.parametrize("name", MODELS)
def test_several_classes_and_their_probability_equal_brute_force(name):
    case = cases.Case(cases.fit(MODELS[name], DATA, 0, 4, "onehot"), DATA)
    targets = [
        [3, 1],
        Probability(3, 0.6),
        Probability([2, 3], 0.8),
        Probability([0, 2], 0.2, 0.3),
        Probability(0, None, 0.02),
    ]
    for target in targets:
        row = case.denied(target, 1)[0]
        truth = case.check(row, target, 2, routes=["exact"])
        if name in ("logistic", "forest"):
            assert_matches(case.explainer.explain(row, cases.package_target(target), 2, backend="genetic"), truth)


def test_a_bare_booster_has_its_softmax_proved():
    model = cases.fit(MODELS["lightgbm"], DATA, 0, 3)
    case, target = cases.Case(model, DATA), Probability(2, 0.7)
    truth = case.oracle.solve(case.denied(target, 1)[0], target, 2)
    result = cfsolve.Explainer(model.booster_, DATA).explain(
        truth.row, cases.package_target(target), 2, backend="exact"
    )
    assert_matches(result, truth)


def test_a_list_of_classes_stays_linear():
    job = job_of(cfsolve.Explainer(graded(), DATA), ["A", "B"], None, backend="exact")
    assert job.backend.models.check_target(job.judge).is_linear


@pytest.mark.parametrize("method", ["predict", "predict_proba"])
def test_a_function_takes_several_classes(method):
    model = graded()
    row = DATA[model.predict(DATA) == "D"].head(1)
    asked = cfsolve.Explainer(
        lambda rows: getattr(model, method)(rows), DATA, classes=None if method == "predict" else GRADES
    )
    assert asked.explain(row, ["A", "B"], k=2).cost == pytest.approx(
        cfsolve.Explainer(model, DATA).explain(row, ["A", "B"], k=2).cost
    )


def test_every_kind_of_list_asks_the_same_question_and_shows_the_sum():
    model = graded()
    explainer, row = cfsolve.Explainer(model, DATA), DATA[model.predict(DATA) == "D"].head(1)
    results = [explainer.explain(row, each) for each in (["B", "A"], {"A", "B"}, model.classes_[:2], ["A", "B", "A"])]
    assert len({result.cost for result in results}) == 1
    assert results[0].after.score == pytest.approx(model.predict_proba(results[0].counterfactual)[0, :2].sum())
    assert "to get A or B" in repr(results[0])
    assert explainer.explain(row, GRADES).cost == explainer.explain(row, cfsolve.Probability(GRADES, 0.99)).cost == 0
    assert explainer.explain(row, cfsolve.Probability(GRADES, at_most=0.5)).status == "infeasible"
    assert (
        'chance of "A" or "B"'
        in explainer.restrict(immutable=["age"]).explain(row, cfsolve.Probability(["B", "A"], 0.6)).to_text()
    )


@pytest.mark.parametrize(
    ("target", "advice"),
    [([], "one or more"), (["A", "E"], "'E' is not one of"), (("A", "B"), "as a list"), ([["A"]], "class labels")],
)
def test_a_bad_list_is_refused(target, advice):
    with pytest.raises(cfsolve.CfsolveError, match=advice):
        cfsolve.Explainer(graded(), DATA).explain(DATA.head(1), target)


@pytest.mark.parametrize("target", [["A", "B"], cfsolve.Probability(["A", "B"], at_least=0.7)])
def test_records_audits_and_comparisons_keep_several_classes(target, tmp_path):
    model = graded()
    explainer, rows = cfsolve.Explainer(model, DATA), DATA.head(12)
    results = explainer.explain_many(rows, target, k=2, n_jobs=1)
    results.save(tmp_path / "results.cfs")
    assert [repr(each) for each in cfsolve.load_record(tmp_path / "results.cfs")] == [repr(each) for each in results]
    assert cfsolve.verify(tmp_path / "results.cfs", model, rows=rows).ok
    audit = cfsolve.audit(explainer, rows, np.arange(12) % 2, target=target, k=2, n_jobs=1)
    assert audit.by_group["n_denied"].sum() == sum(result.cost > 0 for result in results)
    answers = results.counterfactuals()
    comparison = cfsolve.compare(explainer, rows.loc[answers.index], candidates=answers, target=target, k=2, n_jobs=1)
    assert comparison.summary["share_valid"] == 1


@pytest.mark.parametrize("estimator", [MODELS["logistic"], RidgeClassifier()], ids=["softmax", "margins"])
def test_the_closest_row_to_several_classes_is_the_best_allowed(estimator):
    model = graded(estimator)
    case = cases.Case(model, DATA, mutable=["debt", "age"], max_change={"debt": 1, "age": 1})
    rows = (DATA.iloc[[i]] for i in range(len(DATA)))
    truth = next(truth for row in rows if not (truth := case.oracle.solve(row, ["A", "B"])).valid.any())
    closest = case.explainer.diagnose(truth.row, ["A", "B"]).closest
    if hasattr(model, "predict_proba"):
        scores = model.predict_proba(truth.rows)[:, :2].sum(axis=1)
    else:
        scores = np.subtract(*model.decision_function(truth.rows).reshape(-1, 2, 2).max(axis=2).T)
    assert closest.proved
    assert scores[truth.line_of(closest.counterfactual)] == pytest.approx(scores.max(), abs=1e-5)
