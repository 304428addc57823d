"""Doubts about many features take few calls of the model, and each gets its own verdict."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from cfsolve.models.predictor import Predictor
from cfsolve.problem.rows import many_rows
from tests.forms.reading import forms_of

WIDTH = 16


@pytest.fixture
def calls(monkeypatch):
    made, call = [], Predictor.call
    monkeypatch.setattr(Predictor, "call", lambda *arguments: made.append(0) or call(*arguments))
    return made


def test_missing_categories_in_every_column_take_one_call(calls):
    data = pd.DataFrame(
        np.random.default_rng(0).choice(np.array(["a", "b", np.nan], dtype=object), (40, WIDTH))
    ).add_prefix("x")
    model = make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder(), LogisticRegression())
    forms, layout = forms_of(model.fit(data, data["x0"] == "a"), data)
    calls.clear()
    assert forms.get(many_rows(data, layout).layout).cells.usable.all()
    assert len(calls) <= 2


def test_one_branch_that_refuses_gaps_is_told_from_the_others(calls):
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(40, WIDTH))).add_prefix("x")
    branches = [(StandardScaler() if name == "x5" else SimpleImputer(), [name]) for name in data]
    model = make_pipeline(make_column_transformer(*branches), LogisticRegression()).fit(data, data["x0"] > 0)
    forms, layout = forms_of(model, data)
    assert forms._models[0].takes_missing(layout) == set(range(WIDTH)) - {5}
    assert len(calls) < WIDTH
