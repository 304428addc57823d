"""Decimals and numbers held as objects are numbers, from the schema to the model's frame and the record."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import cfsolve
from tests.cases import Case, fit, lightgbm, numeric_data, with_missing, xgboost


def decimals(column):
    return pd.Series([None if pd.isna(value) else Decimal(str(value)) for value in column], column.index, object)


BOXES = {
    "decimal": decimals,
    "object": lambda column: column.astype(object),
    "arrow": lambda column: decimals(column).astype(pd.ArrowDtype(pa.decimal128(8, 2))),
}
MODELS = {
    "forest": lambda: RandomForestClassifier(5, max_depth=4),
    "linear": lambda: make_pipeline(SimpleImputer(), StandardScaler(), LogisticRegression()),
    "xgboost": xgboost,
    "lightgbm": lightgbm,
}


@pytest.mark.parametrize("box", BOXES)
@pytest.mark.parametrize("kind", MODELS)
def test_the_plans_are_those_of_the_same_numbers(kind, box, tmp_path):
    plain = with_missing(numeric_data(3), ["debt"], 3)
    # scikit-learn's own predict refuses a gap in an Arrow decimal column.
    names = ["age", "income"] if box == "arrow" else ["age", "income", "debt"]
    boxed = plain.assign(**{name: BOXES[box](plain[name]) for name in names})
    case = Case(fit(MODELS[kind](), plain, 3), plain, fillable=["debt"])
    cfsolve.Schema.infer(boxed, fillable=["debt"]).save(tmp_path / "schema.toml")
    explainer = cfsolve.Explainer(case.model, cfsolve.Schema.load(tmp_path / "schema.toml"))
    rows = case.denied(1, 5)
    results = explainer.explain_many(boxed.loc[pd.concat(rows).index], 1, k=2, backend="exact", n_jobs=1)
    for row, result in zip(rows, results, strict=True):
        assert result.is_proved
        assert result.cost == pytest.approx(case.oracle.solve(row, 1, 2).optimum)
        assert result.counterfactual is None or case.model.predict(result.counterfactual)[0] == 1
    results.save(tmp_path / "record.jsonl")
    assert cfsolve.load_record(tmp_path / "record.jsonl") == results
    assert cfsolve.verify(tmp_path / "record.jsonl", case.model, prove=True).ok


@pytest.mark.parametrize("box", ["decimal", "arrow"])
def test_a_function_gets_the_decimals_that_it_was_written_for(box):
    data = pd.DataFrame({"rate": BOXES[box](pd.Series([0.0, 0.1, 0.5]))})

    def model(rows):
        return np.array([rate * Decimal(2) > Decimal("0.2") for rate in rows["rate"]])

    result = cfsolve.Explainer(model, data).explain(data.iloc[0], True)
    assert (result.status, result.changes) == ("optimal", {"rate": (0, 0.2)})
    assert result.counterfactual["rate"].tolist() == [Decimal("0.2")]
    assert result.counterfactual.dtypes.equals(data.dtypes)


@pytest.mark.parametrize("categorical", [[], ["rate"]])
@pytest.mark.parametrize("box", ["decimal", "object"])
def test_an_encoder_meets_the_values_that_it_was_fitted_on(box, categorical):
    data = pd.DataFrame({"rate": BOXES[box](pd.Series([0.1, 0.2, 0.3] * 20))})
    model = make_pipeline(OneHotEncoder(handle_unknown="ignore"), LogisticRegression()).fit(data, [0, 0, 1] * 20)
    result = cfsolve.Explainer(model, cfsolve.Schema.infer(data, categorical=categorical)).explain(data[:1], 1)
    assert (result.status, result.counterfactual["rate"][0]) == ("optimal", data["rate"][2])
