"""CP-SAT on networks and curves, with no incumbent from the search, which would hide a plan that it wrongly cut off."""

import numpy as np
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from cfsolve import Network
from cfsolve.forms.ir.activations import EXP, INTERPOLATION, LOG, RECTIFIER, SIGMOID, Activation
from cfsolve.forms.ir.expressions import Expression
from cfsolve.solvers.backend import Clock, Watch
from cfsolve.solvers.exact import portfolio
from cfsolve.solvers.exact.candidates import no_candidates
from cfsolve.solvers.exact.cpsat.program import Program
from cfsolve.solvers.exact.cpsat.units import ExpressionEncoding
from cfsolve.solvers.exact.envelopes import band
from cfsolve.solvers.exact.strategies import BatchSearch
from tests.cases import Case, fit, mixed_data, numeric_data, restrictions, wide_data
from tests.networks import dense_steps, graph, mlp
from tests.oracle import Between, Probability
from tests.solvers.rule_cases import some_rules

STAIRS = Activation(INTERPOLATION, knots=np.array([-3, -1, -0.999, 2, 4.0]), heights=np.array([0, 0, 0.4, 0.5, 1]))
ACTIVATIONS = [Activation(RECTIFIER, 0.1), SIGMOID, EXP, LOG, STAIRS]


@pytest.fixture
def solves(monkeypatch):
    """Leave each row to CP-SAT alone, and list its solves."""
    calls, solve = [], Program.solve
    idle = BatchSearch(lambda _: True, lambda query, _: no_candidates(query.problems), False)
    monkeypatch.setattr(portfolio, "first_search", lambda _: idle)
    monkeypatch.setattr(portfolio, "CASCADE", [each for each in portfolio.CASCADE if each.solved_by == "cpsat"])
    monkeypatch.setattr(Program, "solve", lambda *arguments: calls.append(1) or solve(*arguments))
    return calls


@pytest.mark.parametrize(("n_classes", "target"), [(2, 1), (2, Probability(0, 0.55, 0.9)), (3, 2), (3, None)])
def test_a_network_equals_brute_force(n_classes, target, solves):
    data = mixed_data(n_classes)
    case = Case(mlp(data, 0, n_classes), data, rules=some_rules(1), **restrictions(data, n_classes))
    case.check_denied(target, routes=["cpsat"])
    assert 0 < len(solves) < 100


def test_a_network_beside_a_forest_equals_brute_force(solves):
    data = mixed_data(0)
    models = [mlp(data, 0), fit(RandomForestClassifier(4, max_depth=4), data, 0, encoding="onehot")]
    Case(models, data, **restrictions(data, 0)).check_denied(1, routes=["cpsat"])
    assert 0 < len(solves) < 60


@pytest.mark.parametrize(("n_classes", "method"), [(2, "sigmoid"), (2, "isotonic"), (3, None)])
def test_curves_on_fine_steps_are_refined_and_not_enumerated(n_classes, method, solves):
    data = numeric_data(1)[["income", "debt"]]
    estimator = CalibratedClassifierCV(LogisticRegression(), method=method, cv=2) if method else LogisticRegression()
    model = fit(estimator, data, 1, n_classes)
    target = Probability(0, at_least=float(np.quantile(model.predict_proba(data)[:, 0], 0.8)) - 1e-3)
    Case(model, data, steps={"income": 0.002, "debt": 0.02}).check_denied(target, (1, 2), routes=["cpsat"])
    assert 0 < len(solves) < 60


def test_a_float32_regressor_with_a_sigmoid_equals_brute_force(solves):
    data = numeric_data(0)
    network = Network(graph([*dense_steps(data, 2), ("Sigmoid", [])], 4))
    Case(network, data).check_denied(Between(0.6, 0.65), routes=["cpsat"])
    assert 0 < len(solves) < 60


def test_it_agrees_with_the_search_where_brute_force_cannot_go(request):
    data = wide_data(0, 400, 6)
    explainer = Case(mlp(data, 0, hidden=(12, 6)), data).explainer
    searched = explainer.explain_many(data[1:3], k=3, n_jobs=1, time_limit=None)
    request.getfixturevalue("solves")
    proved = explainer.explain_many(data[1:3], k=3, n_jobs=1, backend="cpsat", time_limit=None)
    assert [(each.status, each.solved_by) for each in proved] == [("optimal", "cpsat")] * 2
    assert [each.cost for each in proved] == pytest.approx([each.cost for each in searched], abs=2e-6)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_a_band_holds_its_activation(activation):
    random = np.random.default_rng(0)
    low, high = np.sort(random.normal(size=(2, 300)) * 10.0 ** random.integers(-3, 3, 300), axis=0)
    slope, below, above = band(activation, low, high, 10 ** random.uniform(-4, 1, 300))
    places = np.linspace(low, high, 500)
    distances = activation(places) - slope * places
    assert ((below <= distances) & (distances <= above)).all()


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("sign", [1, -1])
def test_refinement_never_cuts_off_the_optimum_and_ends_at_it(activation, sign):
    """The score spans so much that the exponential overflows its integer. A logarithm takes that exponential."""
    scores = Expression.scores(1).mapped(0.06, -60.0)
    inner = scores.activated(EXP).mapped(1.0, 1.0) if activation is LOG else scores
    outputs = inner.activated(activation)
    limit = outputs.at(np.array([[1012.5]]))[0, 0]
    program, clock = Program(), Clock(np.inf, Watch())
    steps = program.variable(2000)
    encoding = ExpressionEncoding(
        program, lambda terms: sum(c * program.upper[v] for v, c in terms.items() if c > 0 or v == program.true)
    )
    encoding.require(outputs.mapped(sign, -sign * limit), [({steps: 1.0}, {steps: -1.0})], clock)
    program.minimise({steps: sign})
    best = 1013 if sign > 0 else 1012
    for _ in range(8):
        values = program.solve(clock, 0.0).values
        assert sign * values[steps] <= sign * best
        encoding.refine(values)
    assert values[steps] == best
