"""Fills near the median, against a scan of every value with the model's own `predict`, and needless changes."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import cfsolve
from cfsolve.problem.costs import Costs
from cfsolve.problem.layout import Layout
from cfsolve.problem.moves import ActionSet, Problems
from cfsolve.solvers.backend import Incumbents
from cfsolve.solvers.polish import Polisher

INCOMES = np.arange(5001.0)
MODELS = {"tree": DecisionTreeClassifier(), "linear": LogisticRegression(), "ties": RandomForestClassifier(2)}


def lender(estimator):
    """Debt raises the income that is needed, and a missing income counts as none."""
    data = pd.DataFrame([(income, debt) for income in INCOMES[::50] for debt in range(4)], columns=["income", "debt"])
    model = make_pipeline(SimpleImputer(strategy="constant"), estimator.set_params(random_state=0))
    model.fit(data, data["income"] > 1000 * (1 + data["debt"]))
    return model, cfsolve.Explainer(model, cfsolve.Schema.infer(data, fillable=["income"], immutable=["debt"]))


@pytest.mark.parametrize("backend", ["exact", "cpsat", "genetic"])
@pytest.mark.parametrize("name", MODELS)
def test_a_fill_is_the_nearest_to_the_median_that_works(name, backend):
    model, explainer = lender(MODELS[name])
    rows = pd.DataFrame({"income": np.nan, "debt": range(4)})
    for debt, result in enumerate(explainer.explain_many(rows, True, backend=backend)):
        working = INCOMES[model.predict(pd.DataFrame({"income": INCOMES, "debt": debt}))]
        assert result.changes["income"][1] == working[np.abs(working - 2500).argmin()]
        assert result.after[1] == pytest.approx(model.predict_proba(result.counterfactual)[0, 1])


def test_a_proved_fill_takes_one_call_of_the_model(monkeypatch):
    _, explainer = lender(MODELS["tree"])
    row, transform, calls = {"income": np.nan, "debt": 3}, SimpleImputer.transform, []
    explainer.explain(row, True)
    monkeypatch.setattr(SimpleImputer, "transform", lambda step, rows: calls.append(len(rows)) or transform(step, rows))
    assert explainer.explain(row, True).changes["income"][1] > 4000
    assert calls == [2]


def test_a_change_too_small_to_cost_anything_is_undone():
    schema = cfsolve.Schema.infer(pd.DataFrame({"a": [-5.0, 5.0], "b": [0.0, 10.0]}))
    action_set, layout = ActionSet(schema, Costs(schema.features, "range")), Layout(schema.features, schema.dtypes)
    problems = Problems(action_set, layout, action_set.moves(np.array([[1e-36, 0.0]]), layout), k=2)
    answers = Incumbents.empty(problems, np.zeros((1, 1)), "search")
    answers.points[0], answers.cost[0], answers.lower_bound[0] = (0.0, 3.0), 0.3, 0.3
    Polisher(problems, answers.points, lambda points, rows: points[:, 1] >= 3).undo_changes(answers)
    assert answers.points.tolist() == [[1e-36, 3.0]]
