"""Squared costs, and weights that differ by direction, in every search."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neural_network import MLPClassifier

import cfsolve
from tests import cases, oracle
from tests.cases import Case

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")]
MODELS = {
    "trees": [RandomForestClassifier(6, max_depth=5)],
    "linear": [LogisticRegression()],
    "network": [MLPClassifier((8,), max_iter=25, learning_rate_init=0.05)],
    "both": [LogisticRegression(), RandomForestClassifier(4, max_depth=4)],
}
ROUTES = [*cases.ROUTES, "genetic"]
WEIGHTS = {"age": (0.3, 2), "income": (3, 0.5), "debt": (1, 4), "savings": (0.1, 0.6)}
TOGETHER = oracle.Rule(
    "if changed(income) then changed(debt)",
    ["income", "debt"],
    lambda new, old: (new["income"] == old["income"]) | (new["debt"] != old["debt"]),
)
STEEP = oracle.Rule(
    "debt >= 3 * income - 1",
    ["income", "debt"],
    lambda new, old: (100 * new["debt"]).round() >= (300 * new["income"]).round() - 100,
)
each_family = pytest.mark.parametrize("family", MODELS)


@pytest.fixture
def seed(request):
    return cases.seed_of(request)


def fitted(family, data, seed):
    models = [cases.fit(estimator, data, seed, encoding="onehot") for estimator in MODELS[family]]
    return models if len(models) > 1 else models[0]


@pytest.mark.parametrize(
    ("family", "cost"),
    [
        *((family, "squared") for family in MODELS),
        *zip(MODELS, ["certifai", "percentile", "mad", "range"], strict=True),
    ],
)
def test_weights_by_direction(family, cost, seed):
    data = cases.mixed_data(seed)
    case = Case(fitted(family, data, seed), data, cost=cost, weights=WEIGHTS, groups=cases.GROUPS)
    case.check_denied(1, (1, 2, 3), routes=ROUTES)


@each_family
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_squares_on_fine_steps_and_off_the_grid(family, dtype, seed):
    data = cases.numeric_data(seed)[["income", "debt"]].assign(income=lambda frame: frame.income + 20).astype(dtype)
    keywords = {"steps": {"income": 0.005, "debt": 0.02}, "weights": {"income": (3, 0.5)}}
    case = Case(fitted(family, data, seed), data, cost="squared", **keywords)
    for row, shift in zip(case.denied(1, 3), (0, 0.0013, 0.4), strict=True):
        case.check((row + shift).astype(dtype), 1)


@each_family
@pytest.mark.parametrize("rule", [TOGETHER, STEEP])
def test_a_rule_that_forces_a_move_does_not_restart_its_square(family, rule, seed):
    data = cases.numeric_data(seed)[["age", "income", "debt"]]
    keywords = {"steps": {"income": 0.05, "debt": 0.25}, "weights": {"age": 9, "debt": (2, 0.5)}}
    case = Case(fitted(family, data, seed), data, cost="squared", rules=[rule], **keywords)
    case.check_denied(1, (2, 3))


@each_family
def test_a_fill_costs_the_dearer_weight_also_where_a_rule_forces_it(family, seed):
    data = cases.numeric_data(seed)[["income", "debt"]]
    data.loc[::5, "debt"] = -9
    keywords = {"special": {"debt": [-9]}, "fillable": ["debt"], "weights": {"debt": (0.05, 0.02)}}
    case = Case(fitted(family, data, seed), data, cost="squared", rules=[TOGETHER], **keywords)
    for income in (0.5, 1.0, 1.5):
        case.check(data.head(1).assign(income=income), None if family != "both" else 1, routes=ROUTES)


def test_a_square_spreads_the_change_over_the_features():
    """The least of x² + 2y² + 4z² where x + y + z = 0.7 is at (0.4, 0.2, 0.1)."""
    data = pd.DataFrame(np.vstack([np.eye(3), np.zeros(3)]), columns=list("xyz"))
    model = LinearRegression().fit(data, data.sum(axis=1))
    schema = cfsolve.Schema.infer(data, steps=dict.fromkeys("xyz", 0.001), weights={"y": 2, "z": (1, 4)})
    explainer, target = cfsolve.Explainer(model, schema, cost="squared"), cfsolve.Between(0.6995, np.inf)
    for route in cases.ROUTES:
        result = explainer.explain(data.tail(1), target, backend=route)
        assert result.status == "optimal"
        assert result.changes == {"x": (0, 0.4), "y": (0, 0.2), "z": (0, 0.1)}
        assert result.cost == pytest.approx(0.28)


@pytest.mark.parametrize("family", MODELS)
def test_the_provers_agree_on_default_steps(family):
    data = cases.wide_data(0, n=400, width=6)
    model = fitted(family, data, 0)
    case = Case(model, data, cost="squared", weights={"x0": (1, 3), "x1": (3, 1)})
    for row, k in zip(case.denied(1, 2), (2, 3), strict=True):
        search, cpsat = (case.explainer.explain(row, 1, k, backend=route) for route in cases.ROUTES)
        assert (search.status, search.solved_by, cpsat.status) == ("optimal", "search", "optimal")
        assert search.cost == pytest.approx(cpsat.cost, abs=1e-6)


def test_a_pair_of_weights_is_shown_saved_and_recorded(tmp_path):
    data = cases.mixed_data(0)
    schema = cfsolve.Schema.infer(data, weights=WEIGHTS | {"job": [2, 2]})
    assert (schema["income"].weight, schema["job"].weight) == ((3, 0.5), 2)
    assert "weight 3 down and 0.5 up" in " ".join(str(schema).split())
    schema.save(tmp_path / "schema.toml")
    assert cfsolve.Schema.load(tmp_path / "schema.toml") == schema
    model = fitted("linear", data, 0)
    cfsolve.Explainer(model, schema, "squared").explain_many(data.head(8), 1, 2, n_jobs=1).save(tmp_path / "run.jsonl")
    assert cfsolve.verify(tmp_path / "run.jsonl", model, prove=True).ok


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ({"job": (1, 2)}, "no order"),
        ({"age": (1, 2, 3)}, r"pair \(down, up\)"),
        ({"age": (0, 2)}, "above 0"),
        ({"age": {"down": 1, "up": 2}}, "finite number"),
    ],
)
def test_bad_pairs_are_refused(weights, message):
    with pytest.raises(cfsolve.CfsolveError, match=message):
        cfsolve.Schema.infer(cases.mixed_data(0), weights=weights)
