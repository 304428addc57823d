"""A model gets what the user gave, and whatever has names is matched by them."""

from collections import namedtuple
from dataclasses import make_dataclass

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from cfsolve import Between, CfsolveError, Explainer, Probability, Schema

X = pd.DataFrame(np.random.default_rng(0).integers(0, 20, (200, 2)), columns=["income", "debt"])
Y = (X["income"] - X["debt"] > 3).astype(int)
ROW = {"debt": 12, "income": 5}


class Step(TransformerMixin, BaseEstimator):
    def __init__(self, function):
        self.function = function

    def fit(self, rows, y=None):
        return self

    def transform(self, rows):
        return self.function(rows)


@pytest.mark.parametrize("as_schema", [False, True])
@pytest.mark.parametrize(
    ("data", "function"),
    [
        (X, lambda rows: pd.DataFrame(rows).replace({"debt": {12: 0}}).to_numpy()),
        (X.set_axis([10, 20], axis=1), lambda rows: (rows[10] - rows[20]).to_frame()),
        (X.to_numpy(), lambda rows: rows[:, :1] - rows[:, 1:]),
        (pl.from_pandas(X), lambda rows: rows.select(pl.col("income") - pl.col("debt")).to_numpy()),
    ],
)
def test_an_own_step_gets_the_table_that_it_was_fitted_on(data, function, as_schema):
    model = make_pipeline(Step(function), DecisionTreeClassifier(random_state=0)).fit(data, Y)
    schema = Schema.infer(X if isinstance(data, pl.DataFrame) else data) if as_schema else data
    results = Explainer(model, schema).explain_many(data[:30], 1, k=1)
    assert [result.before.prediction for result in results] == model.predict(data[:30]).tolist()
    assert any(result.changes for result in results)


def test_anything_with_names_is_matched_by_name():
    explainer = Explainer(LogisticRegression().fit(X, Y), pa.table(X))
    frame, right = pd.DataFrame([ROW]), explainer.explain(ROW, 1).changes
    records = frame.to_records(index=False)
    rows = [namedtuple("Row", ROW)(**ROW), make_dataclass("Row", ROW)(**ROW), records[0], next(frame.itertuples())]
    tables = [pl.from_pandas(frame), pa.table(frame), records, frame.to_dict("list"), *([row] for row in rows)]
    assert all(explainer.explain(row, 1).changes == right for row in rows + tables)
    assert all(explainer.explain_many(table, 1)[0].changes == right for table in [*tables, frame.itertuples()])
    with pytest.raises(CfsolveError, match="same form"):
        explainer.explain_many([rows[0], (5, 12)], 1)


def test_a_pipeline_may_pass_polars_between_its_steps():
    data = pl.from_pandas(X)
    model = make_pipeline(StandardScaler(), LogisticRegression()).set_output(transform="polars").fit(data, Y)
    result = Explainer(model, data).explain(ROW, 1, backend="exact")
    assert result.status == "optimal"
    assert model.predict(pl.from_pandas(result.counterfactual))[0] == 1


@pytest.mark.parametrize(
    "junk", [None, "text", 3, object(), {1, 2}, [[1], [2, 3]], np.zeros((2, 2, 2)), len, {}, [None]]
)
def test_junk_is_refused(junk):
    model = LogisticRegression().fit(X, Y)
    explainer = Explainer(model, X)
    for call in (
        lambda: Explainer(junk, X).explain(ROW, 1),
        lambda: Explainer(model, junk),
        lambda: explainer.explain(junk, 1),
        lambda: explainer.explain_many(junk, 1),
    ):
        with pytest.raises(CfsolveError):
            call()


@pytest.mark.parametrize("classes", [None, [0, 1]])
@pytest.mark.parametrize("target", [1, Probability(1, 0.5), Between(1)])
@pytest.mark.parametrize(
    "output",
    [
        lambda n: None,
        lambda n: [0] * (n + 1),
        lambda n: ["text"] * n,
        lambda n: [None] * n,
        lambda n: [np.nan] * n,
        lambda n: [{0: 1.0}] * n,
        lambda n: np.full((n, 2, 2), 0.5),
        lambda n: [[0]] * n + [[0, 1]],
    ],
)
def test_a_bad_output_is_refused_without_blaming_the_row(output, target, classes):
    class Model:
        classes_ = classes

        def predict(self, rows):
            return output(len(rows))

        predict_proba = predict

    with pytest.raises(CfsolveError) as caught:
        Explainer(Model(), X).explain(ROW, target)
    assert "Correct the row" not in str(caught.value)


def test_whole_numbers_of_two_widths_make_an_array():
    model = DecisionTreeClassifier(random_state=0).fit(X.to_numpy(), Y)
    assert Explainer(model, X.astype({"debt": "int32"})).explain(ROW, 1, backend="genetic").status == "optimal"


def test_several_outputs_are_refused():
    with pytest.raises(CfsolveError, match="several outputs"):
        Explainer(RidgeClassifier().fit(X, np.c_[Y, X > 9]), X).explain(ROW, 1)


def test_columns_may_have_several_levels():
    data = X.set_axis(pd.MultiIndex.from_tuples([("a", "income"), ("a", "debt")]), axis=1)
    model = XGBClassifier(n_estimators=5, n_jobs=1).fit(data, Y)
    result = Explainer(model, data).explain(data[Y == 0].iloc[0], 1)
    assert result.status == "optimal"
    assert model.predict(result.counterfactual)[0] == 1


def test_a_randomised_model_gets_no_plan():
    draws = np.random.default_rng(0)
    explainer = Explainer(lambda rows: rows["income"] > np.where(draws.random(len(rows)) < 0.5, 8, 30), X)
    for seed in range(20):
        with pytest.raises(CfsolveError, match="deterministic"):
            explainer.explain(ROW, True, seed=seed)


def test_an_answer_is_checked_in_the_users_own_frame():
    explainer = Explainer(lambda rows: (rows["income"] > 9) & (rows.index != "barred"), X)
    assert explainer.explain(pd.DataFrame([ROW], index=["welcome"]), True).status == "optimal"
    with pytest.raises(CfsolveError, match="index"):
        explainer.explain(pd.DataFrame([ROW], index=["barred"]), True)


@pytest.mark.filterwarnings("ignore:Stochastic Optimizer")
def test_a_network_is_not_called_random_for_its_last_digits():
    model = MLPRegressor(max_iter=20, random_state=0).fit(X, X.sum(axis=1))
    explainer = Explainer(model, X)
    for end in model.predict(X)[:12]:
        result = explainer.explain({"income": 0, "debt": 0}, Between(end))
        assert model.predict(result.counterfactual)[0] >= end
