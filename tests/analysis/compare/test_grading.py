import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import IsolationForest, RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.tree import DecisionTreeClassifier

import cfsolve
from tests import cases, oracle


def graded(explainer, row, changes, k=2, **options):
    comparison = cfsolve.compare(explainer, row, target=1, k=k, candidates=row.assign(**changes), **options)
    return comparison.to_frame().iloc[0]


@pytest.mark.parametrize(
    ("changes", "verdict", "cost", "ratio"),
    [
        (dict.fromkeys(["age", "income", "job", "zone"], np.nan), "no_answer", np.inf, np.nan),
        ({}, "invalid", 0, np.nan),
        ({"job": "pilot"}, "invalid", np.nan, np.nan),  # the encoder raises
        # Each of these has every later fault as well.
        ({"age": 25, "income": 1.15, "zone": 2}, "invalid", 1.175, np.nan),
        ({"age": 25, "income": 1.55, "zone": 2}, "over_k", 1.375, np.nan),
        ({"income": 1.55, "zone": 2}, "not_allowed", 1.275, np.nan),
        ({"income": 1.55}, "off_grid", 0.275, 2),
        ({"income": 1.5}, "suboptimal", 0.25, 5 / 3),
        ({"income": 1.3}, "optimal", 0.15, 1),
        ({"age": 31}, "not_allowed", 0.7, np.nan),
        ({"job": "nurse", "age": np.nan}, "not_allowed", np.nan, np.nan),
        ({"job": "nurse", "zone": 7}, "not_allowed", np.nan, np.nan),
        ({"job": "nurse", "age": 23.5}, "off_grid", 1.05, 1.1 / 0.15),  # outwards is down
        ({"income": 1.26}, "off_grid", 0.13, 1),  # undercuts the optimum
        ({"income": 1.72}, "off_grid", 0.36, np.nan),  # the model rejects 1.8
    ],
)
def test_the_first_verdict_that_applies_is_given(explainer, row, changes, verdict, cost, ratio):
    line = graded(explainer, row, changes)
    assert line["verdict"] == verdict
    assert [line["cost"], line["ratio"], line["optimum"]] == pytest.approx([cost, ratio, 0.15], nan_ok=True)


def test_the_reason_names_the_restriction_or_the_rule(explainer, row):
    assert graded(explainer, row, {"income": 1.3, "zone": 2})["reason"] == "zone may not change from 1 to 2"
    ruled = explainer.restrict(rules=["income <= 0.05 * age"])
    assert graded(ruled, row, {"income": 1.3})["reason"] == "breaks the rule income <= 0.05 * age"


def test_an_answer_that_the_grid_pushes_past_a_bound_has_no_ratio(explainer, row):
    line = graded(explainer.restrict(bounds={"income": (0, 1.28)}), row, {"income": 1.26})
    assert (line["verdict"], line["optimum"]) == ("off_grid", pytest.approx(0.4))
    assert np.isnan(line["ratio"])


def test_an_off_grid_answer_may_exist_where_the_grid_has_none(explainer, row):
    line = graded(explainer.restrict(mutable=["income"], bounds={"income": (0, 1.28)}), row, {"income": 1.26})
    assert (line["verdict"], line["optimum"], line["proof"]) == ("off_grid", np.inf, "infeasible")


def test_a_proof_that_was_cut_off_decides_nothing(explainer, row):
    ruled = explainer.restrict(rules=["income <= 0.05 * age"])  # which takes CP-SAT, and so some time
    line = graded(ruled, row, {"job": "nurse"}, time_limit=0)
    assert line["verdict"] == "undecided"
    assert line[["optimum", "ratio"]].isna().all()
    assert graded(ruled, row, {"job": "nurse"})["verdict"] == "suboptimal"


def test_a_row_that_meets_the_target_needs_no_change(explainer, row):
    granted = row.assign(job="nurse")
    assert graded(explainer, granted, {})[["verdict", "ratio"]].tolist() == ["optimal", 1]
    assert graded(explainer, granted, {"age": 25})[["verdict", "ratio"]].tolist() == ["suboptimal", np.inf]


@pytest.mark.parametrize("own_income", [0.0, 0.7, 0.7345])
@pytest.mark.parametrize("noisy", [np.float32, lambda x: x + 1e-12, lambda x: x * (1 - 1e-15) - 1e-17])
def test_rounding_noise_is_no_change(explainer, row, own_income, noisy):
    row = row.assign(age=27, income=own_income)
    line = graded(explainer, row, {"age": noisy(28), "income": noisy(own_income), "zone": noisy(1)}, k=1)
    assert line[["verdict", "changes"]].tolist() == ["optimal", "age: 27 -> 28"]


def test_a_tiny_move_that_flips_the_model_is_a_change(explainer, row):
    changes = {"age": 24 + 1e-12, "income": float(np.nextafter(np.float32(1.25), np.float32(2)))}
    line = graded(explainer, row.assign(income=1.25), changes, k=1)
    assert line[["verdict", "n_changes", "ratio"]].tolist() == ["off_grid", 1, 1]


def test_a_fill_costs_its_weight_and_a_missing_value_may_stay(loans, row):
    data = loans[["age", "income"]]
    model = DecisionTreeClassifier().fit(data, (data["age"] >= 28).astype(int))
    fixed, fillable = (cfsolve.Explainer(model, cfsolve.Schema.infer(data, fillable=f)) for f in ([], ["income"]))
    row = row.assign(income=np.nan)
    assert graded(fixed, row, {"age": 28})["verdict"] == "optimal"
    assert graded(fixed, row, {"age": 28, "income": 1.0})["verdict"] == "not_allowed"
    line = graded(fillable, row, {"age": 28, "income": 1.04})
    assert (line["verdict"], line["grid_cost"]) == ("off_grid", pytest.approx(1.4))


def test_an_outlier_is_not_allowed(loans, row):
    data = loans[["age", "income"]]
    model = DecisionTreeClassifier().fit(data, (data["age"] >= 28).astype(int))
    forest = IsolationForest(n_estimators=10, random_state=0).fit(data)
    assert forest.predict(data.tail(1))[0] == -1
    line = graded(cfsolve.Explainer(model, data, plausibility=forest), row, {"age": 30, "income": 2.0})
    assert line[["verdict", "reason"]].tolist() == ["not_allowed", "the plausibility model calls it an outlier"]


def true_verdict(answer, truth, k):
    """For an answer on the grid."""
    if not truth.oracle.meets(answer, truth.target, truth.row)[0]:
        return "invalid", None
    changed = [not oracle.same_values(answer[f.columns], truth.row[f.columns])[0] for f in truth.oracle.features]
    if sum(changed) > k:
        return "over_k", None
    line = truth.line_of(answer)
    if line is None:
        return "not_allowed", None
    return "optimal" if truth.cost[line] <= truth.optimum + 1e-6 else "suboptimal", truth.cost[line]


@pytest.mark.parametrize(
    ("seed", "estimator", "n_classes", "target", "cost"),
    [
        (0, RandomForestClassifier(5, max_depth=4), 2, 1, "range"),
        (1, RandomForestClassifier(5, max_depth=4), 3, None, "percentile"),
        (2, LogisticRegression(), 2, oracle.Probability(1, at_least=0.6), "mad"),
        (3, Ridge(), None, oracle.Between(0.5, 3), "certifai"),
    ],
)
def test_verdicts_agree_with_brute_force(seed, estimator, n_classes, target, cost):
    data, k = cases.mixed_data(seed), 2
    keywords = cases.restrictions(data, seed) | {"increase_only": ["debt"], "decrease_only": [], "steps": {}}
    case = cases.Case(cases.fit(estimator, data, seed, n_classes, "onehot"), data, cost=cost, **keywords)
    free = oracle.Oracle(case.model, data, groups=cases.GROUPS)
    seen = set()
    for row in case.denied(target, 3):
        truth, anything = case.oracle.solve(row, target, k), free.solve(row, target, k + 1)
        within_k = anything.rows[anything.valid & (anything.n_changes <= k)]
        samples = [part.sample(min(12, len(part)), random_state=seed) for part in (anything.rows, within_k)]
        answers = pd.concat([*samples, truth.valid_rows()[data.columns].head(4)])
        answers.index = row.index.repeat(len(answers))
        frame = cfsolve.compare(case.explainer, row, cases.package_target(target), k, candidates=answers).to_frame()
        for i, line in enumerate(frame.itertuples()):
            verdict, true_cost = true_verdict(answers.iloc[[i]], truth, k)
            assert (line.verdict, line.optimum) == (verdict, pytest.approx(truth.optimum, abs=1e-6))
            if true_cost is not None:
                assert (line.cost, line.ratio) == pytest.approx((true_cost, true_cost / truth.optimum))
            seen.add(verdict)
    assert seen == {"invalid", "over_k", "not_allowed", "suboptimal", "optimal"}
