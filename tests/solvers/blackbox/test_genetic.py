"""The black-box backend against brute force, against the exact backend, and against its budgets."""

import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import IsolationForest, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from xgboost import XGBClassifier

import cfsolve
from cfsolve.solvers.backend import Watch
from cfsolve.solvers.blackbox import backend, scorer
from tests import oracle
from tests.cases import (
    GROUPS,
    Case,
    fit,
    mixed_data,
    numeric_data,
    package_target,
    restrictions,
    wide_data,
    with_missing,
)

pytestmark = pytest.mark.slow

GENETIC = ["genetic"]
TREES = XGBClassifier(n_estimators=20, max_depth=3, n_jobs=1)
RULES = [
    oracle.Rule("debt + balance <= 0", ["debt", "balance"], lambda new, old: new["debt"] + new["balance"] <= 0),
    oracle.Rule(
        "if changed(income) then age >= old(age) + 1",
        ["income", "age"],
        lambda new, old: (new["income"] == old["income"]) | (new["age"] > old["age"]),
        ("age",),
    ),
]


class Counted:
    """A classifier that counts the rows that it is shown, and draws its line at any probability."""

    def __init__(self, model, threshold=0.5):
        self.model, self.threshold, self.classes_, self.calls = model, threshold, model.classes_, []

    def predict_proba(self, rows):
        self.calls.append(len(rows))
        return self.model.predict_proba(rows)

    def predict(self, rows):
        return (self.predict_proba(rows)[:, 1] > self.threshold).astype(int)


@pytest.fixture(scope="module")
def wide():
    data = wide_data(0, width=8).drop(columns=["job", "region"])
    model = fit(XGBClassifier(n_estimators=30, max_depth=4, n_jobs=1), data, 0)
    return model, data, data[model.predict(data) == 0].head(20)


def costs(results):
    return np.array([result.cost for result in results])


def check_on_a_budget(case, row, target, k, budget, minimize="cost"):
    result = case.explainer.explain(
        row, package_target(target), k, backend="genetic", max_evaluations=budget, minimize=minimize
    )
    oracle.assert_matches(result, case.oracle.solve(row, target, k), minimize=minimize, proved=False)
    return result


@pytest.mark.parametrize(("seed", "cost"), list(enumerate(["range", "mad", "percentile", "certifai"] * 2)))
def test_small_spaces_are_settled_and_tight_budgets_never_overclaim(seed, cost):
    data = mixed_data(seed)
    model = fit(KNeighborsClassifier() if seed % 2 else SVC(), data, seed, 2 + seed % 2, "onehot")
    case = Case(model, data, cost=cost, **restrictions(data, seed))
    first, second = case.denied(1, 2)
    case.check(first, 1, 3, routes=GENETIC)
    case.check(second, None, seed % 3, routes=GENETIC)
    case.check(second, 1, 3, routes=GENETIC, minimize="changes")
    check_on_a_budget(case, first, 1, 3, 120)
    check_on_a_budget(case, second, 1, 3, 150, "changes")


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_fills_missing_and_unseen_values(dtype):
    data = with_missing(numeric_data(1).astype({"income": dtype}), ["income", "debt"], 1, share=0.4)
    case = Case(fit(TREES, data, 1).predict_proba, data, fillable=["income"], weights={"income": 0.2})
    rows = data[data["income"].isna()].head(4)
    rows = pd.concat([rows, data.head(2).assign(age=[40, 3])])
    for i in range(len(rows)):
        case.check(rows.iloc[[i]], None, 2, routes=GENETIC)
    assert any("income" in result.changes for result in case.explainer.explain_many(rows[:4], k=2))


def test_rules_bind_in_search_and_in_enumeration():
    data = numeric_data(2)
    model = fit(TREES, data, 2).predict_proba
    case, free = Case(model, data, rules=RULES), Case(model, data)
    rows = case.denied(1, 8)
    optima = [case.check(row, 1, 3, routes=GENETIC).optimum for row in rows]
    assert optima != [free.oracle.solve(row, 1, 3).optimum for row in rows]
    assert "genetic" in [check_on_a_budget(case, row, 1, 3, 200).solved_by for row in rows]


def test_probabilities_and_numbers():
    data = numeric_data(3)
    case = Case(fit(KNeighborsClassifier(), data, 3, 3), data)
    for target in (oracle.Probability(2, at_least=0.6), oracle.Probability(0, at_least=0.2, at_most=0.4)):
        case.check(case.denied(target, 1)[0], target, 2, routes=GENETIC)
        check_on_a_budget(case, case.denied(target, 2)[1], target, None, 150)
    case = Case(fit(KNeighborsRegressor(), data, 3, None), data)
    for target in (oracle.Between(1, 1.5), oracle.Between(1e6, np.inf)):
        case.check(case.denied(target, 1)[0], target, routes=GENETIC)


def test_several_models_and_plausibility():
    data = numeric_data(4)
    models = [fit(KNeighborsClassifier(), data, 4), fit(TREES, data, 4).predict]
    case = Case(models, data, plausibility=IsolationForest(n_estimators=10, random_state=0).fit(data))
    for row, target in zip(case.denied(1, 3), (1, None, 1), strict=True):
        case.check(row, target, 3, routes=GENETIC)
        check_on_a_budget(case, row, target, 3, 200)


def test_a_row_that_meets_the_target_is_kept(wide):
    model, data, rows = wide
    result = cfsolve.Explainer(model.predict_proba, data).explain(rows.head(1), 0)
    assert (result.status, result.cost, result.changes) == ("optimal", 0, {})
    assert result.after == (0, pytest.approx(model.predict_proba(rows)[0, 0]))


@pytest.mark.parametrize("minimize", ["cost", "changes"])
def test_100_000_rows_are_settled_by_default(minimize):
    data = pd.DataFrame({name: range(10) for name in "abcde"})
    needle = cfsolve.Explainer(lambda rows: (rows == [9, 8, 9, 7, 9]).all(axis=1), data)
    result = needle.explain(data.head(1), True, minimize=minimize)
    assert (result.status, result.solved_by, result.cost) == ("optimal", "enumeration", pytest.approx(42 / 9))
    never = cfsolve.Explainer(lambda rows: np.zeros(len(rows)), data)
    assert never.explain(data.head(1), 1, minimize=minimize).status == "infeasible"


def test_an_unreachable_target_ends_at_its_budget_with_a_bound_that_grows_with_it(wide):
    _, data, rows = wide
    explainer = cfsolve.Explainer(lambda rows: np.zeros(len(rows)), data)
    small, large = (explainer.explain(rows.head(1), 1, 3, max_evaluations=n) for n in (2_000, 30_000))
    assert small.status == large.status == "unknown"
    assert 1_900 < small.evaluations <= 2_000
    assert 0 < small.lower_bound < large.lower_bound


@pytest.mark.parametrize(("labels_only", "share"), [(False, 0.95), (True, 0.7)])
def test_the_search_comes_close_to_the_exact_optimum(wide, labels_only, share):
    model, data, _ = wide
    rows = data[model.predict(data) == 0].head(80)
    exact = cfsolve.Explainer(model, data).explain_many(rows, 1, 3)
    box = cfsolve.Explainer(model.predict if labels_only else model.predict_proba, data)
    found = box.explain_many(rows, 1, 3, max_evaluations=10_000)
    assert sum(result.status == "feasible" for result in found) > 5
    assert (costs(found) <= 1.01 * costs(exact)).mean() >= share
    assert (np.array([result.lower_bound for result in found]) <= costs(exact) + 1e-9).all()
    assert (model.predict(pd.concat([result.counterfactual for result in found])) == 1).all()


def test_changes_that_only_work_together_are_found():
    data = pd.DataFrame({name: [0, 10_000] for name in "abcdefgh"})

    def score(rows):
        pocket = (rows["b"] <= 20) & (rows["c"] <= 4_000)
        return (rows["a"] + 0.3 * rows["c"]) / 10_000 + pocket

    rows = pd.DataFrame(5_000, range(10), data.columns).assign(b=range(500, 1_500, 100))
    found = cfsolve.Explainer(score, data).explain_many(rows, cfsolve.Between(1), 3, max_evaluations=10_000)
    assert costs(found) == pytest.approx((rows["b"] - 20 + 1_000) / 10_000, rel=0.01)


@pytest.mark.parametrize("k", [1, 2, 4])
@pytest.mark.parametrize("budget", [40, 3_000])
def test_the_model_sees_only_allowed_rows_within_k(k, budget):
    rng = np.random.default_rng(k)
    data = pd.DataFrame(rng.integers(0, 9_000, (900, 5)).astype(float), columns=list("abcde"))
    data = data.assign(town=rng.integers(0, 300, 900).astype(str), level=rng.integers(0, 200, 900))
    options = {"ordinal": {"level": list(range(200))}, "fillable": ["a"], "immutable": ["b"], "increase_only": ["c"]}
    row, shown = data.head(1).assign(a=np.nan), []

    def score(rows):
        shown.append(rows)
        return rows[list("acde")].sum(axis=1) / 9_000 + rows["level"] / 200 + rows["town"].astype(int) % 7 / 7

    explainer = cfsolve.Explainer(score, cfsolve.Schema.infer(data, **options))
    result = explainer.explain(row, cfsolve.Between(score(row)[0] + 0.4 * k), k, max_evaluations=budget)
    seen, own = pd.concat(shown), row.iloc[0]
    assert (seen.fillna(-1) != own.fillna(-1)).sum(axis=1).max() <= k
    assert (seen["b"] == own["b"]).all()
    assert seen["c"].between(own["c"], data["c"].max()).all()
    assert seen["d"].between(data["d"].min(), data["d"].max()).all()
    assert result.counterfactual is not None or budget == 40


@pytest.mark.parametrize("threshold", [0.2, 0.8])
def test_predict_decides_where_probabilities_disagree(wide, threshold):
    trees, data, _ = wide
    model = Counted(trees, threshold)
    rows = data[model.predict(data) == 0].head(8)
    exact = cfsolve.Explainer(trees, data).explain_many(rows, cfsolve.Probability(1, at_least=threshold), 2)
    found = cfsolve.Explainer(model, data).explain_many(rows, 1, 2, max_evaluations=8_000)
    assert (costs(found) >= costs(exact) - 1e-6).all()
    assert (costs(found) <= 1.01 * costs(exact)).sum() >= 7


@pytest.mark.parametrize("target", [1, cfsolve.Probability(1, at_least=0.6)])
def test_max_evaluations_counts_every_row_that_the_model_sees(wide, target, monkeypatch):
    trees, data, rows = wide
    model, finish, before_tidying, tidied = Counted(trees, 0.6), backend.finish, [], 0
    monkeypatch.setattr(backend, "finish", lambda *given: before_tidying.append(sum(model.calls)) or finish(*given))
    explainer = cfsolve.Explainer(model, cfsolve.Schema.infer(data, fillable=["x0"]))
    rows = [rows.iloc[[0]], rows.iloc[[1]].assign(x0=np.nan)]
    for row, budget, minimize in itertools.product(rows, (2, 3, 9, 30, 100, 400), ("cost", "changes")):
        model.calls.clear()
        result = explainer.explain(row, target, max_evaluations=budget, minimize=minimize)
        assert result.evaluations == before_tidying[-1] <= sum(model.calls) <= budget
        tidied += sum(model.calls) - result.evaluations
    assert result.counterfactual is not None
    assert tidied


def test_a_result_depends_on_the_seed_and_not_on_the_batch():
    data = wide_data(5, 300, width=5)
    model = fit(RandomForestClassifier(5, max_depth=6), data, 5, encoding="onehot")
    explainer = cfsolve.Explainer(model.predict_proba, data)
    rows = data.head(5).assign(job=["pilot", "cook", "baker", "clerk", "pilot"])
    options = {"k": 3, "backend": "genetic", "max_evaluations": 120}
    together = explainer.explain_many(rows, n_jobs=1, **options)
    assert list(together) == list(explainer.explain_many(rows[::-1], n_jobs=2, **options))[::-1]
    assert together[2] == explainer.explain(rows.iloc[[2]], **options)
    assert together != explainer.explain_many(rows, n_jobs=1, seed=1, **options)


def test_rows_share_calls_of_bounded_size(wide):
    trees, data, _ = wide
    model = Counted(trees)
    cfsolve.Explainer(model, data).explain_many(data.head(300), k=3, max_evaluations=300, n_jobs=1)
    assert len(model.calls) < 300
    assert max(model.calls) * data.shape[1] <= scorer.MOST_CELLS


@pytest.mark.parametrize("points", [100, 1_000])
def test_each_row_of_a_batch_has_its_own_time_limit(wide, monkeypatch, points):
    _, data, rows = wide
    now = [0.0]

    def slow(frame):
        now[0] += len(frame) / points
        return np.zeros(len(frame))

    monkeypatch.setattr(scorer, "perf_counter", lambda: now[0])
    results = cfsolve.Explainer(slow, data).explain_many(rows[:4], 1, time_limit=1, n_jobs=1)
    assert all(result.status == "unknown" and 0.9 <= result.evaluations / points <= 1.1 for result in results)


def test_a_cancelled_call_stops_at_the_next_generation(wide, monkeypatch):
    trees, data, rows = wide
    model = Counted(trees)
    cancelled = property(lambda watch: len(model.calls) > 5, lambda watch, value: None)
    monkeypatch.setattr(Watch, "cancelled", cancelled)
    with pytest.raises(KeyboardInterrupt):
        cfsolve.Explainer(model, data).explain(rows.head(1), 1)
    assert len(model.calls) == 6


def test_auto_falls_back_and_says_why():
    data = mixed_data(6)
    model = fit(make_pipeline(SVC()), data, 6, encoding="onehot")
    schema = cfsolve.Schema.infer(data, groups=GROUPS)
    assert "SVC" in cfsolve.Explainer(model, schema).explain(data.head(1), k=1)._question.fallback
    readable = fit(LogisticRegression(), data, 6, encoding="onehot")
    assert cfsolve.Explainer(readable, schema).explain(data.head(1), k=1, backend="genetic").evaluations > 0


def test_a_large_budget_does_not_put_off_a_proof():
    data = pd.DataFrame({name: range(0, 1001, 10) for name in "abc"})
    explainer = cfsolve.Explainer(
        lambda rows: rows["a"] >= 20, cfsolve.Schema.infer(data, steps=dict.fromkeys("abc", 1))
    )
    result = explainer.explain(data.head(1), True, max_evaluations=2_000_000)
    assert (result.status, result.cost) == ("optimal", pytest.approx(0.02))
    assert result.evaluations < 5_000


def test_predict_is_asked_only_now_and_then(wide):
    trees, data, rows = wide
    model = Counted(trees)
    found = cfsolve.Explainer(model, data).explain_many(rows, 1, 3, max_evaluations=10_000, n_jobs=1)
    assert max(result.evaluations for result in found) > 8_000
    assert len(model.calls) < 50  # 30 of them are generations


def test_infinite_outputs_still_guide_the_search():
    data = pd.DataFrame({name: [0, 10_000] for name in "abcdef"})
    explainer = cfsolve.Explainer(lambda rows: np.where(rows["a"] > 5_000, -np.inf, rows.sum(axis=1)), data)
    with np.errstate(all="raise", under="ignore"):
        result = explainer.explain(data.head(1), cfsolve.Between(12_000), 3, max_evaluations=2_000)
    assert result.cost == pytest.approx(1.2, rel=0.01)


def test_rows_that_run_out_of_proofs_at_different_caps_do_not_mix():
    data = pd.DataFrame({name: [0, 40] for name in "abcde"})
    schema = cfsolve.Schema.infer(data, increase_only=list("abcde"))
    explainer = cfsolve.Explainer(lambda rows: (rows == 40).sum(axis=1), schema)
    rows = pd.DataFrame({name: [38, 30, 0, 37, 10] for name in "abcde"})
    options = {"target": cfsolve.Between(4), "minimize": "changes", "max_evaluations": 400}
    together = explainer.explain_many(rows, **options)
    assert list(together) == [explainer.explain(rows.iloc[[i]], **options) for i in range(len(rows))]


def test_low_caps_on_changes_leave_some_budget_for_the_last():
    data = pd.DataFrame([[0] * 60, [1] * 60]).add_prefix("x")
    explainer = cfsolve.Explainer(lambda rows: rows.sum(axis=1), data)
    result = explainer.explain(data.head(1), cfsolve.Between(25), minimize="changes", max_evaluations=10_000)
    assert (result.status, len(result.changes)) == ("feasible", 25)


def test_a_function_may_itself_ask_for_explanations_in_parallel():
    data = numeric_data(7)
    inner, costs_seen = cfsolve.Explainer(fit(SVC(), data, 7), data), []

    def nested(rows):
        costs_seen.append(costs(inner.explain_many(data, k=1, max_evaluations=30, n_jobs=2)))
        return np.zeros(len(rows))

    cfsolve.Explainer(nested, data).explain(data.head(1), 1, max_evaluations=1)
    assert (costs_seen[0] == costs(inner.explain_many(data, k=1, max_evaluations=30, n_jobs=2))).all()


def test_a_refuted_leader_leaves_enough_budget_to_tidy_a_larger_answer():
    class Linear:
        classes_ = np.array([0, 1])

        def predict_proba(self, rows):
            chance = np.clip(np.average(rows, axis=1, weights=np.arange(30) ** 3) / 99 - 0.1, 0, 1)
            return np.column_stack([1 - chance, chance])

    data = pd.DataFrame(np.random.default_rng(0).integers(0, 100, (100, 30))).add_prefix("x")
    found = cfsolve.Explainer(Counted(Linear(), 0.52), data).explain_many(data, 1, max_evaluations=200)
    assert max(result.evaluations for result in found) <= 200


def test_labels_alone_lead_to_a_plan_that_changes_every_feature():
    data = pd.DataFrame([[0] * 25, [1] * 25]).add_prefix("x")
    assert cfsolve.Explainer(lambda rows: rows.all(axis=1), data).explain(data.head(1), True).cost == 25
