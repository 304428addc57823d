"""Columns whose spread is small beside their values, so that casting a grid value moves its cost noticeably."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import cfsolve
from tests import oracle
from tests.cases import Case


def city(estimator, centre, dtype, **keywords):
    rng = np.random.default_rng(0)
    steps = rng.integers(0, 40, (2, 300))
    data = pd.DataFrame({"lat": centre + steps[0] / 1000, "lon": -centre - steps[1] / 1000}).round(3).astype(dtype)
    data["rooms"] = rng.integers(1, 4, 300)
    labels = (steps.sum(axis=0) + 5 * data["rooms"] + rng.normal(0, 4, 300) > 55).astype(int)
    model = make_pipeline(StandardScaler(), estimator).fit(data, labels)
    return Case(model, data, steps={"lat": 0.001, "lon": 0.001}, **keywords)


@pytest.mark.parametrize("cost", ["range", "mad", "percentile"])
@pytest.mark.parametrize(("centre", "dtype"), [(40.6, "float32"), (2000.0, "float32"), (2e9, "float64")])
def test_a_linear_model_is_proved(centre, dtype, cost):
    city(LogisticRegression(), centre, dtype, cost=cost).check_denied(1, caps=(1, 2, None))


def test_trees_under_a_rule_are_proved():
    rule = oracle.Rule(
        "lat <= old(lat) + 0.0105", ["lat"], lambda new, old: new["lat"] <= old["lat"] + 0.0105, ("lat",)
    )
    forest = RandomForestClassifier(5, max_depth=4, random_state=0)
    city(forest, 40.6, "float32", rules=[rule]).check_denied(1, caps=(2, None))


def test_steps_as_fine_as_the_dtype_are_proved():
    """Both columns gain at nearly the same rate, so thousands of plans are within rounding of the optimum."""
    rng = np.random.default_rng(0)
    offsets = rng.random((600, 2)) * 0.3
    data = pd.DataFrame(offsets - 73.9, columns=["lat", "lon"], dtype="float32")
    model = make_pipeline(StandardScaler(), LogisticRegression())
    model.fit(data, 20 * offsets.sum(axis=1) + rng.normal(size=600) > 7)
    row = data[~model.predict(data)].head(1)
    result = cfsolve.Explainer(model, data).explain(row, True, time_limit=None)
    assert (result.status, result.solved_by) == ("optimal", "search")

    nearby = np.rint(result.counterfactual.to_numpy(float).T * 1e5) + np.arange(-100, 101)
    plans = pd.DataFrame(product(*nearby / 1e5), columns=data.columns).astype("float32")
    plans = plans[((plans >= data.min()) & (plans <= data.max())).all(axis=1)]
    costs = np.abs(plans.to_numpy(float) - row.to_numpy(float)) @ (1 / np.ptp(data.to_numpy(float), axis=0))
    assert result.cost <= costs[model.predict(plans)].min() + 1e-6 * max(result.cost, 1)
