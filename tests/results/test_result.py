"""Results as plain values, as one frame and as text."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import cfsolve

DATA = pd.DataFrame(
    [(income, job, age) for income in range(10) for job in ("cook", "<b>") for age in (20.5, 40.5)],
    columns=["年収", "job", "age"],
).astype({"job": "category", "age": np.float32})
ENCODER = make_column_transformer((OneHotEncoder(), ["job"]), remainder="passthrough")
GOOD = (DATA["年収"] > 5) & (DATA["job"] == "<b>") & (DATA["age"] > 30)
MODEL = make_pipeline(ENCODER, DecisionTreeClassifier(random_state=0)).fit(DATA, GOOD)
ROWS = DATA.iloc[[1, 0, 39]].set_axis(pd.to_datetime(["2024-01-01", "2024-01-02", "2024-01-01"]))


@pytest.fixture(scope="module")
def results():
    """The first row has a plan, the second is too young for one, and the third needs none."""
    return cfsolve.Explainer(MODEL, cfsolve.Schema.infer(DATA, immutable=["age"])).explain_many(ROWS, True)


def test_to_dict_is_strict_json_under_the_attributes_names(results):
    plan, none, _ = (json.loads(json.dumps(result.to_dict(), allow_nan=False)) for result in results)
    assert plan == results[0].to_dict()
    assert all(hasattr(results[0], name) for name in plan)
    assert (plan["status"], plan["index"], plan["cost"]) == ("optimal", "2024-01-01T00:00:00", results[0].cost)
    assert plan["changes"] == {"年収": [0, 6], "job": ["cook", "<b>"]}
    assert plan["counterfactual"] == {"年収": 6, "job": "<b>", "age": 40.5}
    assert plan["after"] == {"prediction": True, "score": 1.0}
    assert [none[name] for name in ("cost", "lower_bound", "counterfactual", "after")] == [None] * 4


def test_counterfactuals_leave_out_rows_without_a_plan(results, tmp_path):
    expected = pd.concat([results[0].counterfactual, results[2].counterfactual])
    pd.testing.assert_frame_equal(results.counterfactuals(), expected)
    assert results.counterfactuals().index.equals(ROWS.index[[0, 2]])
    assert MODEL.predict(results.counterfactuals()).all()
    results.save(tmp_path / "record.jsonl")
    loaded = cfsolve.load_record(tmp_path / "record.jsonl")
    pd.testing.assert_frame_equal(loaded.counterfactuals(), expected, check_index_type=False)
    pd.testing.assert_frame_equal(results[1:2].counterfactuals(), expected.iloc[:0])
    assert results[:0].counterfactuals().empty


def test_wide_names_line_up_and_values_are_never_markup(results):
    assert repr(results[0]).splitlines()[1:3] == ["  年収     0 -> 6", "  job   cook -> <b>"]
    for shown in (results, results[0]):
        assert "&lt;b&gt;</td>" in shown._repr_html_()
