"""An audit's figures against brute force."""

from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

import cfsolve
from cfsolve.analysis.audit import Audit
from cfsolve.results.records.result_arrays import FEASIBLE, UNKNOWN
from tests import cases, oracle
from tests.analysis.audit import audit_cases
from tests.analysis.audit.audit_cases import RESTRICTIONS, population, run, threshold_model

pytestmark = pytest.mark.slow

SLACK = 1e-5


@cache
def truth(seed, k, linear=False):
    """By denied row: its group, its least cost, and the sizes and features of its cheapest plans."""
    model, data, rows = population(seed, linear=linear)
    brute = oracle.Oracle(model, data, **RESTRICTIONS | {"immutable": ["education", "job"]})
    lines = []
    for label in rows.index[model.predict(rows) != 1]:
        solved = brute.solve(rows.loc[[label]], 1, k)
        best = np.flatnonzero(solved.valid & (solved.cost <= solved.optimum + 1e-9))
        lines.append((rows.loc[label, "job"], solved.optimum, [solved.changed(line) for line in best]))
    return pd.DataFrame(lines, columns=["job", "cost", "plans"])


def true_figures(seed, k, linear=False):
    denied, sizes = truth(seed, k, linear), population(seed)[2]["job"].value_counts()
    costs = denied["cost"].replace(np.inf, np.nan).groupby(denied["job"])
    figures = {"recourse": costs.count() / costs.size(), "burden": costs.mean(), "median_burden": costs.median()}
    shares = {"denial_rate": costs.size() / sizes, "locked_out": (costs.size() - costs.count()) / sizes}
    return pd.DataFrame(figures | shares)


def assert_contains_truth(audit, seed, k, linear=False):
    figures = true_figures(seed, k, linear)
    for (job, measure), value in figures.stack().dropna().items():
        line = audit.by_group.loc[job]
        assert line[f"{measure}_low"] - SLACK <= value <= line[f"{measure}_high"] + SLACK, (job, measure)
        gap = value - figures.loc[audit.reference, measure]
        if not np.isnan(gap):
            assert (
                audit.gaps.loc[(job, measure), "low"] - SLACK <= gap <= audit.gaps.loc[(job, measure), "high"] + SLACK
            )
    costs = [0.05, 0.155, 0.33, 0.77, 9.0]
    for (job, cost), line in audit.curve(costs).dropna().iterrows():
        least = truth(seed, k, linear).set_index("job").loc[[job], "cost"]
        assert line["low"] <= (least <= cost).mean() <= line["high"]
    for job, denied in truth(seed, k, linear).groupby("job"):
        plans = [each for each in denied["plans"] if each]
        if plans:
            fewest, most = (np.mean([pick(map(len, each)) for each in plans]) for pick in (min, max))
            assert audit.by_group.loc[job, "changes_low"] <= most + SLACK
            assert audit.by_group.loc[job, "changes_high"] >= fewest - SLACK
        for feature, line in audit.features.loc[job].iterrows():
            always, ever = (sum(pick(feature in plan for plan in each) for each in plans) for pick in (all, any))
            assert line["low"] <= ever / len(denied)
            assert line["high"] >= always / len(denied)


@pytest.mark.parametrize(("seed", "k", "linear"), [(0, 1, False), (3, 2, False), (2, 1, True)])
def test_proved_figures_equal_brute_force(seed, k, linear):
    audit, figures = run(seed, k, linear), true_figures(seed, k, linear)
    assert_contains_truth(audit, seed, k, linear)
    assert not audit.by_group["n_undecided"].any()
    for measure, values in figures.items():
        for end in ("low", "high"):
            np.testing.assert_allclose(audit.by_group.loc[values.index, f"{measure}_{end}"], values, atol=SLACK)
    gaps = audit.gaps.dropna(subset="low")
    np.testing.assert_allclose(gaps["difference"], gaps["low"], atol=SLACK)


@pytest.mark.parametrize(
    "options",
    [
        {"backend": "cpsat", "time_limit": 0},
        {"backend": "genetic", "max_evaluations": 6},
        {"backend": "genetic", "max_evaluations": 25},
    ],
)
def test_bounds_of_a_search_that_was_cut_off_contain_the_truth(options):
    audit = run(3, 2, **options)
    assert audit.by_group["n_undecided"].any()
    assert_contains_truth(audit, 3, 2)


@pytest.mark.parametrize("seed", range(5))
def test_bounds_contain_the_truth_whatever_is_left_undecided(seed):
    record, rng = run(3, 2).record, np.random.default_rng(seed)
    found = record.result_arrays["main"]
    for row in np.flatnonzero(found.denied & (rng.random(len(found.cost)) < 0.4)):
        found.lower_bound[row] = min(found.cost[row], 2) * rng.random()
        if found.answered[row] and rng.random() < 0.5:
            found.status[row], found.cost[row] = FEASIBLE, found.cost[row] + rng.random()
        else:
            found.status[row], found.cost[row], found.new[row] = UNKNOWN, np.inf, np.nan
    audit = Audit(record)
    assert_contains_truth(audit, 3, 2)
    unknown = pd.Series(found.status == UNKNOWN).groupby(record.table["job"]).any()
    assert (np.isinf(audit.by_group["burden_high"]) == unknown).all()


def test_a_plan_with_too_many_changes_does_not_cap_the_cost_of_the_fewest():
    record = run(1, 2, minimize="changes").record
    found = record.result_arrays["main"]
    row = np.flatnonzero(found.changed.sum(axis=1) == 2)[0]
    found.status[row], found.lower_bound[row] = FEASIBLE, 0
    assert Audit(record).overall["burden_high"] == np.inf


def test_sampling_intervals_stay_open_when_all_is_proved_and_enclose_the_proof_bounds():
    rows = population(2)[1]
    halves = np.arange(len(rows)) % 2
    proved = run(2, 2, rows=rows, sensitive=halves).gaps.loc[(1, "burden")]
    assert proved["ci_high"] - proved["ci_low"] > 0.01
    cut = run(2, 2, backend="genetic", max_evaluations=25).gaps.dropna(subset=["ci_low", "ci_high"])
    assert (cut["low"] < cut["high"]).any()
    assert ((cut["ci_low"] <= cut["low"]) & (cut["high"] <= cut["ci_high"])).all()


def test_direct_dependence_is_what_trying_every_value_gives():
    model, data, rows = population(1)
    denied = rows[model.predict(rows) != 1]
    flips = np.any([model.predict(denied.assign(job=job)) == 1 for job in cases.JOBS], axis=0)
    assert 0 < flips.sum() < len(denied)
    # Neither the schema's restrictions nor a search without time hides any.
    schema = cfsolve.Schema.infer(data, immutable=["job"], choices={"job": ["cook"]}, rules=["job == old(job)"])
    audit = cfsolve.audit(cfsolve.Explainer(model, schema), rows, "job", 1, 1, time_limit=0, n_jobs=1)
    assert audit.direct_dependence.index.tolist() == denied.index[flips].tolist()
    expected = pd.Series(flips).groupby(denied["job"].to_numpy()).sum()
    assert audit.by_group["n_direct_low"].tolist() == audit.by_group["n_direct_high"].tolist() == expected.tolist()


def test_direct_dependence_of_a_black_box_is_exact_too():
    rows = pd.DataFrame({"sex": ["f", "m"] * 5, "income": np.repeat([1, 2, 3, 4, 5], 2)})
    explainer = cfsolve.Explainer(lambda x: (x["income"] + 2 * (x["sex"] == "m") > 4).astype(int), rows)
    audit = cfsolve.audit(explainer, rows, "sex", 1, n_jobs=1)
    assert audit.direct_dependence["changes"].to_dict() == {4: "sex: f -> m", 6: "sex: f -> m"}
    assert audit.by_group["n_direct_high"].to_dict() == {"f": 2, "m": 0}


@pytest.mark.parametrize("cost", ["range", "squared", "mad", "certifai"])
def test_certifai_scores_follow_their_definitions(cost):
    model, data, rows = population(0, 40)
    explainer = cfsolve.Explainer(model, cfsolve.Schema.infer(data, groups=cases.GROUPS), cost)
    audit = cfsolve.audit(explainer, rows, ["a", "b"] * 20, n_jobs=1)
    numbers = data[["age", "income", "debt"]]
    scales = {"range": numbers.max() - numbers.min(), "mad": (numbers - numbers.median()).abs().median()}

    def distance(a, b):
        moves, steps = (a[numbers.columns] - b[numbers.columns]).abs(), abs(a["level"] - b["level"])
        mismatches = int(a["job"] != b["job"]) + int(a["degree"] != b["degree"])
        if cost == "certifai":
            return (moves.sum() + mismatches + (steps > 0)) / 2
        if cost == "squared":
            return ((moves / scales["range"]) ** 2).sum() + mismatches + steps / 2
        return (moves / scales[cost]).sum() + mismatches + steps / 2

    classes = rows.assign(level=rows["savings"].cat.codes).groupby(model.predict(rows))
    spread = sum(
        len(part) / len(rows) * np.mean([distance(*pair) for pair in combinations((r for _, r in part.iterrows()), 2)])
        for _, part in classes
    )
    score = np.mean([result.cost for result in explainer.explain_many(rows, n_jobs=1)])
    expected = [[score] * 2, [score / spread] * 2]
    np.testing.assert_allclose(audit.certifai.loc[["CERScore", "NCERScore"], ["low", "high"]], expected, rtol=1e-4)


def test_plans_that_fill_a_missing_value_are_counted():
    rows = pd.DataFrame({"income": [np.nan, np.nan, 1, 2, 8, 9, np.nan], "town": [0, 0, 0, 0, 0, 0, 0]})
    model = DecisionTreeClassifier(random_state=0).fit(rows, [0, 0, 0, 0, 1, 1, 0])
    explainer = cfsolve.Explainer(model, cfsolve.Schema.infer(rows, fillable=["income"]))
    audit = cfsolve.audit(explainer, rows, list("aabbabb"), 1, n_jobs=1)
    assert audit.by_group["n_filling"].to_dict() == {"a": 2, "b": 1}
    assert audit.plan_sizes[1].to_dict() == {"a": 2, "b": 3}


def test_a_low_burden_never_hides_a_group_without_recourse():
    # A quarter of the young cannot get there; the rest of them are nearer than any of the old.
    rows = pd.DataFrame({"priors": [6, 6, 6, 9, 9, 10, 9, 0], "youth": [0, 0, 0, 20, 0, 0, 0, 0]})
    schema = cfsolve.Schema.infer(rows, mutable=["priors"])
    explainer = cfsolve.Explainer(threshold_model(rows.columns, [-1, -1], -5.5), schema)
    groups = ["young"] * 4 + ["old"] * 4
    assert "mislead" not in repr(cfsolve.audit(explainer, rows, groups, 1, reference="old", n_jobs=1))
    audit = cfsolve.audit(explainer, pd.concat([rows] * 50), groups * 50, 1, reference="old", n_jobs=1)
    assert audit.gaps.loc[("young", "burden"), "high"] < 0
    assert audit.by_group["recourse_high"].to_dict() == {"old": 1, "young": 0.75}
    assert "would mislead: it is lower for group = young than for group = old" in repr(audit)


def test_a_gap_that_changes_sign_with_the_cost_is_flagged():
    # The tail of `savings` makes its moves cheap by range and dear by deviation.
    data = pd.DataFrame({"savings": [*range(10), 1000], "years": range(11)})
    grid = pd.MultiIndex.from_product([range(10), range(11)], names=data.columns).to_frame(index=False)
    model = DecisionTreeClassifier(random_state=0).fit(grid, (grid["savings"] >= 8) & (grid["years"] >= 8))
    rows = pd.concat([pd.DataFrame({"savings": [1, 2, 9, 9, 9], "years": [9, 9, 6, 7, 1]})] * 60)
    rows.iloc[4::5] = [[9, 9], [1, 9], [9, 6], [2, 9]] * 15  # No feature tells the third group from the others.
    audit = cfsolve.audit(
        cfsolve.Explainer(model, data), rows, list("ffmmx") * 60, True, reference="m", other_costs=["mad"], n_jobs=1
    )
    ratios = audit.by_cost["ratio_low"]
    assert ratios["f", "range"] == pytest.approx((6.5 / 1000) / (1.5 / 10), rel=1e-3)
    assert ratios["f", "mad"] == pytest.approx(6.5 / 1.5, rel=1e-3)
    assert audit.by_cost["reversal"].groupby(level=0).all()[["f", "m"]].tolist() == [True, False]
    assert "Reversal" in repr(audit)


def test_results_are_those_of_the_frozen_explainer():
    frozen = audit_cases.explainer().restrict(immutable=["job"])
    expected = frozen.explain_many(population()[2], 1, 2, n_jobs=1)
    assert run().results == expected
    assert audit_cases.explainer().schema["job"].mutable
