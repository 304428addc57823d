"""Columns whose spread is small beside their values, so that casting a grid value moves its cost noticeably."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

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
