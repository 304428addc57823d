"""One-hot encodings are read without filling the square of their categories."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostRegressor
from lightgbm import LGBMRegressor
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBRegressor

from cfsolve import Between, CfsolveError, Explainer, UnsupportedModelError
from cfsolve.forms.lowering import traced_model
from cfsolve.problem.rows import many_rows
from tests.forms.reading import forms_of

LIGHTGBM = {"n_estimators": 5, "min_child_samples": 1, "min_data_in_bin": 1, "verbose": -1, "n_jobs": 1}
ESTIMATORS = {
    "ridge": lambda: Ridge(),
    "forest": lambda: RandomForestRegressor(2, random_state=0),
    "xgboost": lambda: XGBRegressor(n_estimators=5, n_jobs=1),
    "gblinear": lambda: XGBRegressor(n_estimators=5, booster="gblinear", n_jobs=1),
    "lightgbm": lambda: LGBMRegressor(**LIGHTGBM),
    "zero_as_missing": lambda: LGBMRegressor(zero_as_missing=True, **LIGHTGBM),
    "catboost": lambda: CatBoostRegressor(iterations=5, silent=True, thread_count=1, allow_writing_files=False),
}
ENCODERS = {
    "sparse": lambda: make_pipeline(OneHotEncoder(), MaxAbsScaler()),
    "centred": lambda: make_pipeline(OneHotEncoder(sparse_output=False, drop="first"), StandardScaler()),
}


def fitted(estimator, encoder="sparse", categories=70):
    random = np.random.default_rng(0)
    text, number = (random.permutation(np.arange(2 * categories) % categories) for _ in range(2))
    data = pd.DataFrame({"text": [f"c{n}" for n in text], "number": number, "amount": number % 3 - 1.0})
    effects = random.normal(size=categories)
    encode = make_column_transformer((ENCODERS[encoder](), ["text", "number"]), remainder="passthrough")
    return make_pipeline(encode, estimator).fit(data, effects[text] + effects[number] + data["amount"]), data


def explain(model, data):
    return Explainer(model, data).explain(data.head(1), Between(0.5, 9), backend="exact")


@pytest.mark.parametrize("encoder", ENCODERS)
@pytest.mark.parametrize("name", ESTIMATORS)
def test_every_category_scores_as_in_the_model(name, encoder, monkeypatch):
    monkeypatch.setattr(traced_model, "_VALUES_PER_CALL", 5000 if encoder == "centred" else 500)  # several calls
    model, data = fitted(ESTIMATORS[name](), encoder)
    forms, layout = forms_of(model, data)
    form, points = forms.get(layout), many_rows(data, layout).points
    assert form.heads[0][0].outputs(form.scores(points)) == pytest.approx(model.predict(data), abs=1e-5)


@pytest.mark.parametrize("estimator", [Ridge(), DecisionTreeRegressor(max_depth=100)], ids=["linear", "tree"])
def test_reading_takes_a_few_calls_and_little_memory(estimator, monkeypatch):
    model, data = fitted(estimator, categories=4000)
    calls, transform = [], traced_model.TracedMember._transform
    monkeypatch.setattr(
        traced_model.TracedMember, "_transform", lambda self, rows: calls.append(0) or transform(self, rows)
    )
    forms_of(*fitted(type(estimator)()))  # loads the kernels
    calls.clear()
    tracemalloc.start()
    try:
        forms_of(model, data)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 4000**2
    assert len(calls) < 8


@pytest.mark.parametrize("name", ["ridge", "forest"])
def test_misread_sparse_values_are_refused(name, monkeypatch):
    read = traced_model.read

    def misread(model):
        parsed = read(model).parsed

        def encode_stored(values, columns):
            return parsed.encode_stored(values, columns) * (columns > 5)

        return read(model)._replace(parsed=replace(parsed, encode_stored=encode_stored))

    monkeypatch.setattr(traced_model, "read", misread)
    with pytest.raises(UnsupportedModelError, match="does not predict as it was read to"):
        explain(*fitted(ESTIMATORS[name](), categories=12))


def test_too_many_splits_on_categories_are_refused(monkeypatch):
    monkeypatch.setattr("cfsolve.forms.lowering.trees.MAX_CATEGORY_BITS", 100)
    with pytest.raises(CfsolveError, match="the limit is 100"):
        explain(*fitted(ESTIMATORS["forest"]()))
