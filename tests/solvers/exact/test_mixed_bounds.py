"""The mixed search on random circuits of every activation, against a list of all plans.

The cutoff is set to the true optimum, so a bound that is too low on any box that holds it loses that optimum.
"""

from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression
from sklearn.neural_network import MLPRegressor

import cfsolve
from cfsolve.explain.internals import job_of, model_set_of
from cfsolve.forms.ir.activations import EXP, INTERPOLATION, LOG, RECTIFIER, RELU, SIGMOID, Activation
from cfsolve.forms.ir.expressions import Expression
from cfsolve.problem.moves import KEEP
from cfsolve.problem.rows import one_row
from cfsolve.solvers.backend import Watch
from cfsolve.solvers.exact.query import Query
from cfsolve.solvers.exact.searches import limits_for, search_mixed
from tests.cases import fit, mixed_data
from tests.oracle import choose

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
NETWORK = MLPRegressor(hidden_layer_sizes=(3,), max_iter=5)
FOREST = RandomForestRegressor(3, max_depth=3)
MODELS = {"terms": [NETWORK], "trees": [FOREST, FOREST], "both": [LinearRegression(), FOREST, NETWORK]}


class RandomConditions:
    """Two goals, of one and two inequalities, that a few plans in a hundred meet."""

    def __init__(self, scores, rng):
        known = Expression.scores(scores.shape[1])
        for _ in range(rng.integers(1, 4)):
            known = Expression.stack([known, random_layer(known, scores, rng)])
        outputs = standardised(known, 3, scores, rng)
        self.slacks = outputs.mapped(
            np.eye(3), -np.diag(np.quantile(outputs.at(scores), [0.99, 0.8, 0.8], axis=0)) - 1e-6
        )
        self.goals = SimpleNamespace(start=np.array([0, 1, 3]))

    def are_met(self, scores):
        holds = self.slacks.at(scores) >= 0
        return holds[:, 0] | holds[:, 1] & holds[:, 2]


def standardised(known, count, scores, rng):
    mixed = known.mapped(rng.normal(size=(count, len(known))) * (rng.random((count, len(known))) < 0.7))
    values = mixed.at(scores)
    scale = 1.5 / (values.std(axis=0) + 1e-3)
    return mixed.mapped(np.diag(scale), rng.normal(size=count) - scale * values.mean(axis=0))


def random_layer(known, scores, rng):
    steps = Activation(INTERPOLATION, knots=np.sort(rng.normal(size=8)), heights=np.sort(rng.integers(0, 4, 8)) / 3)
    activation = [RELU, Activation(RECTIFIER, 0.2), SIGMOID, EXP, steps, LOG][rng.integers(6)]
    argument = standardised(known, 4, scores, rng)
    return (argument.activated(EXP).mapped(np.eye(4), 0.1) if activation is LOG else argument).activated(activation)


def every_plan(problem):
    moves = problem.moves
    choices = [
        np.array([KEEP, *(range(count) if count else range(moves.first[0, f], moves.last[0, f] + 1))])
        for f, count in enumerate(moves.categories)
    ]
    picks = choose(list(map(len, choices)), problem.k)
    indices = np.column_stack([choice[picks[:, f]] for f, choice in enumerate(choices)])
    rows = np.zeros(len(indices), dtype=np.intp)
    points = problem.points(indices, rows)
    return points, problem.change_costs(points, rows).sum(axis=1)


@pytest.mark.parametrize(("cost", "k"), [("range", 2), ("percentile", 3), ("mad", None)])
@pytest.mark.parametrize("kind", MODELS)
def test_no_bound_cuts_off_the_optimum(kind, cost, k):
    data = mixed_data(1)[["age", "income", "debt", "job"]]
    models = [fit(each, data, seed, None, "onehot") for seed, each in enumerate(MODELS[kind])]
    explainer = cfsolve.Explainer(models, cfsolve.Schema.infer(data, steps={"income": 0.02, "debt": 0.5}), cost)
    job, rng, moved = job_of(explainer, cfsolve.Between(0), k), np.random.default_rng(0), 0
    for position in range(25):
        row = one_row(data.iloc[[position]], model_set_of(explainer).layout)
        tables, problem = job.backend.models.tables(row.layout), job.problems(row)
        points, costs = every_plan(problem)
        scores = tables.form.scores(points)
        conditions = RandomConditions(scores, rng)
        optimum = costs[conditions.are_met(scores)].min(initial=np.inf)
        query = Query(tables, conditions, None, problem, None, Watch())
        for cutoff in (None, optimum + 1e-9):
            limits = limits_for(query, first_cutoff=cutoff)
            assert search_mixed(query, np.array([np.inf]), limits).cost[0] == pytest.approx(optimum)
        moved += 0 < optimum < np.inf
    assert moved > 15
