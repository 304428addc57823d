"""`safe_ranges` against brute force."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.tree import DecisionTreeClassifier

import cfsolve
from cfsolve.solvers.exact.regions import box_scan
from tests.cases import GROUPS, Case, fit, mixed_data, wide_data
from tests.explain.situations import NAMES, situation
from tests.networks import graph, mlp
from tests.solvers.rule_cases import RULES

pytestmark = pytest.mark.slow

_NETWORK = MLPClassifier((12, 6), solver="lbfgs", tol=0.1)


def assert_safe(ranges, plan, truth, widest=True):
    """Every combination is a valid line of the truth, and no neighbouring value could join."""
    assert list(ranges) == list(plan.changes)
    valid = set(map(tuple, truth.picks[truth.valid].tolist()))
    inside, beside = [], []
    for feature, options in zip(truth.oracle.features, truth.options, strict=True):
        values = [tuple(row) if feature.kind == "group" else row[0] for row in options.to_numpy(object)]
        span, picks = ranges.get(feature.name), range(len(values))
        if span is None:
            inside.append([0])
            beside.append([])
        elif feature.kind == "numeric":
            assert span[0] <= plan.changes[feature.name][1] <= span[1]
            assert set(span) <= set(values)
            inside.append([i for i in picks if span[0] <= values[i] <= span[1]])
            below, above = [i for i in picks if values[i] < span[0]], [i for i in picks if values[i] > span[1]]
            beside.append(sorted(below, key=values.__getitem__)[-1:] + sorted(above, key=values.__getitem__)[:1])
        else:
            assert plan.changes[feature.name][1] in span
            inside.append([values.index(value) for value in span])
            beside.append([i for i in picks if i not in inside[-1]])
    assert valid.issuperset(product(*inside)), f"{ranges} is not safe"
    assert ranges.widest == widest
    for i, picks in enumerate(beside if widest else ()):
        for pick in picks:
            assert not valid.issuperset(product(*inside[:i], [pick], *inside[i + 1 :])), f"{ranges} could be wider"


@pytest.mark.parametrize("name", NAMES)
def test_ranges_equal_brute_force(name, monkeypatch):
    given, checked = situation(name), 0
    for row in given.rows(4):
        truth = given.case.oracle.solve(row, given.target, 3)
        for plan in given.ask("alternatives", row, k=3, n=3):
            ranges = given.case.explainer.safe_ranges(plan)
            assert_safe(ranges, plan, truth)
            with monkeypatch.context() as patch:  # so that these small boxes are branched on too
                patch.setattr(box_scan, "_MOST_SAMPLES", 2)
                patch.setattr(box_scan, "_LINE_SAMPLES", 3)
                assert given.case.explainer.safe_ranges(plan) == ranges
            checked += 1
    assert checked


@pytest.mark.parametrize("name", RULES)
def test_ranges_obey_each_form_of_rule(name):
    data = mixed_data(0)
    case = Case(fit(LogisticRegression(), data, 0, encoding="onehot"), data, groups=GROUPS, rules=[RULES[name]])
    row = case.denied(1, 1)[0]
    truth = case.oracle.solve(row, 1, 3)
    for plan in case.explainer.alternatives(row, 1, k=3, n=6):
        assert_safe(case.explainer.safe_ranges(plan), plan, truth)


@pytest.mark.parametrize(
    ("estimator", "n_classes", "target"),
    [
        (RandomForestClassifier(20), 2, 1),
        (LogisticRegression(), 3, 1),
        (LogisticRegression(), 3, None),
        (_NETWORK, 2, 1),
        (_NETWORK, 3, None),
    ],
)
def test_fine_grids_agree_with_scoring_every_point(estimator, n_classes, target):
    data = wide_data(0, n=400, width=4)
    explainer = cfsolve.Explainer(fit(estimator, data, 0, n_classes, "onehot"), data).restrict(
        max_change=dict.fromkeys(["x0", "x1", "x2", "x3"], 1.5)
    )
    plans = [plan for plan in explainer.explain_many(data.head(12), target, k=2, n_jobs=1) if plan.changes]
    assert any(plan.n_changes == 2 for plan in plans)
    for plan in plans:
        assert explainer.safe_ranges(plan) == explainer.safe_ranges(plan, backend="genetic")


def test_a_networks_ranges_are_proved_on_a_grid_of_trillions():
    data = wide_data(0, n=400, width=4)[["x0", "x1", "x2", "x3"]]
    model, names = mlp(data, 0, hidden=(30, 10)), list(data)
    schema = cfsolve.Schema.infer(data, steps=dict.fromkeys(names, 1e-5), max_change=dict.fromkeys(names, 0.5))
    explainer = cfsolve.Explainer(model, schema)
    plan = next(plan for plan in explainer.explain_many(data.head(40), k=3, n_jobs=1) if plan.n_changes == 3)
    wanted = plan.after.prediction
    ranges = explainer.safe_ranges(plan, time_limit=None)
    assert ranges.widest
    random = np.random.default_rng(0)
    inside = {name: (random.beta(0.1, 0.1, 5000) * (high - low) + low).round(5) for name, (low, high) in ranges.items()}
    assert (model.predict(plan.counterfactual.iloc[[0] * 5000].assign(**inside)) == wanted).all()
    assert max(high - low for low, high in ranges.values()) > 1e-3


@pytest.mark.parametrize("hidden", [[], [("Relu", [])]])
def test_a_float32_probability_near_1_is_safe_to_the_last_step(hidden):
    data = pd.DataFrame({"x": np.arange(100_000) / 10_000})
    model = cfsolve.Network(graph([("MatMul", [[[1.0]]]), *hidden, ("Sigmoid", [])], 1), [0, 1])
    explainer = cfsolve.Explainer(model, cfsolve.Schema.infer(data, steps={"x": 1e-4}))
    plan = explainer.explain({"x": 0.0}, cfsolve.Probability(1, at_least=0.9, at_most=0.999))
    assert explainer.safe_ranges(plan, time_limit=None) == explainer.safe_ranges(plan, backend="genetic")


@pytest.fixture
def window():
    """A model that accepts incomes from 40 to 59 and from 80 up."""
    data = pd.DataFrame({"income": np.arange(100)})
    model = DecisionTreeClassifier().fit(data, data["income"].between(40, 59) | (data["income"] >= 80))
    return cfsolve.Explainer(model, data)


def test_more_is_not_always_better(window):
    assert window.safe_ranges(window.explain({"income": 10}, True)) == {"income": (40, 59)}
    assert window.safe_ranges(window.explain({"income": 45}, True)) == {}


def test_ranges_keep_to_the_limits_of_both_the_plan_and_the_explainer(window):
    narrow = window.restrict(bounds={"income": (0, 50)})
    for asked, widened in ((window, narrow), (narrow, window)):
        assert widened.safe_ranges(asked.explain({"income": 10}, True)) == {"income": (40, 50)}
    with pytest.raises(cfsolve.CfsolveError, match="does not allow"):
        narrow.safe_ranges(window.explain({"income": 75}, True))


@pytest.mark.parametrize("limit", [{"time_limit": 0}, {"backend": "genetic", "max_evaluations": 5}])
def test_a_limit_leaves_safe_ranges_that_say_so(window, limit):
    ranges = window.safe_ranges(window.explain({"income": 10}, True), **limit)
    assert 40 == ranges["income"][0] <= ranges["income"][1] < 59
    assert not ranges.widest
    assert "may be wider" in repr(ranges)


def test_results_without_a_plan_or_from_elsewhere_are_refused(window):
    with pytest.raises(cfsolve.CfsolveError, match="infeasible, so it has no plan"):
        window.safe_ranges(window.explain({"income": 10}, True, k=0))
    given = situation("forest")
    with pytest.raises(cfsolve.CfsolveError, match="other features"):
        window.safe_ranges(given.ask("explain", given.rows(1)[0]))
    data = pd.DataFrame({"income": np.arange(100)})
    stricter = cfsolve.Explainer(DecisionTreeClassifier().fit(data, data["income"] > 90), data)
    with pytest.raises(cfsolve.CfsolveError, match="models reject"):
        stricter.safe_ranges(window.explain({"income": 10}, True))


@pytest.mark.parametrize("own", [0, 9])
def test_a_function_asked_for_any_other_class(own):
    """Its labels are not known until it is called."""
    explainer = cfsolve.Explainer(lambda rows: np.where(rows["x"] > 5, "yes", "no"), pd.DataFrame({"x": range(10)}))
    assert explainer.safe_ranges(explainer.explain({"x": own})) == {"x": (0, 5) if own else (6, 9)}
