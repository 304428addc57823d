"""Rows that the first search leaves open. Its share of work is cut here, so that small models make them."""

from functools import partial

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.neural_network import MLPClassifier

import cfsolve
from cfsolve.solvers.exact import heuristics, portfolio, strategies
from tests import cases, oracle
from tests.cases import Case

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
MODELS = {"trees": ExtraTreesClassifier(8), "network": MLPClassifier((12, 8), max_iter=30, learning_rate_init=0.05)}
TARGET = oracle.Probability(1, at_least=0.9)


@pytest.fixture(autouse=True)
def every_row_is_hard(monkeypatch):
    monkeypatch.setattr(strategies, "_FIRST_WORK", 1)


def only(monkeypatch, wanted):
    monkeypatch.setattr(portfolio, "CASCADE", [each for each in strategies.CASCADE if wanted(each.improve)])


@pytest.mark.parametrize("cost", ["range", "squared"])
@pytest.mark.parametrize("kind", MODELS)
def test_a_hard_row_is_still_proved(kind, cost):
    data = cases.mixed_data(2)
    case = Case(cases.fit(MODELS[kind], data, 2, encoding="onehot"), data, cost=cost, **cases.restrictions(data, 2))
    case.check_denied(TARGET, (1, 2, 3, None), routes=["exact"])


@pytest.mark.parametrize("k", [3, None])
def test_heuristics_alone_give_valid_plans_near_the_optimum(monkeypatch, k):
    only(monkeypatch, lambda improve: improve in (heuristics.build_greedily, heuristics.search_neighbourhoods))
    data = cases.with_missing(cases.mixed_data(3), ["debt"], 3)
    case = Case(cases.fit(MODELS["trees"], data, 3, encoding="onehot"), data, groups=cases.GROUPS, fillable=["debt"])
    ratios = []
    for row in case.denied(TARGET, 8):
        result, truth = case.explainer.explain(row, cases.package_target(TARGET), k), case.oracle.solve(row, TARGET, k)
        oracle.assert_matches(result, truth, proved=False)
        ratios.append(result.cost / truth.optimum)
    assert np.median(ratios) < 1.05


@pytest.mark.parametrize("kind", MODELS)
def test_an_unproved_row_is_no_dearer_than_the_genetic_search_makes_it(monkeypatch, kind):
    only(monkeypatch, lambda improve: not isinstance(improve, partial) and improve is not strategies._prove_with_cpsat)
    data = cases.wide_data(0, n=300, width=6)
    model = cases.fit(MODELS[kind], data, 0, encoding="onehot")
    explainer, rows = cfsolve.Explainer(model, data), data[model.predict(data) == 0].head(3)
    ask = partial(explainer.explain_many, rows, cases.package_target(TARGET), time_limit=None, max_evaluations=1000)
    for exact, genetic in zip(ask(), ask(backend="genetic"), strict=True):
        assert exact.status == "feasible"
        assert exact.cost <= genetic.cost
