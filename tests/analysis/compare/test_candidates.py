import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import cfsolve


@pytest.fixture
def rows(row):
    return pd.concat([row] * 3).set_axis(["cy", "ann", "bo"])


def verdicts(explainer, rows, candidates):
    return list(cfsolve.compare(explainer, rows, target=1, k=2, candidates=candidates).to_frame()["verdict"].items())


def test_a_row_may_have_several_answers_or_none(explainer, rows):
    answers = rows.loc[["bo", "cy", "bo"]].assign(income=[1.5, 1.1, 1.3])
    expected = [("cy", "invalid"), ("ann", "no_answer"), ("bo", "suboptimal"), ("bo", "optimal")]
    assert verdicts(explainer, rows, answers) == expected


def test_frames_joined_under_their_rows_labels_are_taken(explainer, rows):
    answers = rows.assign(income=1.3).reset_index(drop=True)
    joined = pd.concat({"bo": answers.head(2), "ann": None, "cy": answers.head(1)})
    assert verdicts(explainer, rows, joined) == [("cy", "optimal"), ("ann", "no_answer"), *[("bo", "optimal")] * 2]


@pytest.mark.parametrize(
    "nothing", [lambda rows: pd.DataFrame(), lambda rows: rows.head(0), lambda rows: rows.map(lambda _: None)]
)
def test_a_tool_may_find_nothing(explainer, rows, nothing):
    comparison = cfsolve.compare(explainer, rows, target=1, candidates=nothing(rows))
    assert comparison.summary[["no_answer", "missed", "share_optimal"]].tolist() == [3, 3, 0]


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: frame.astype(str),
        lambda frame: frame.astype(object),
        lambda frame: frame.astype("category"),
        lambda frame: frame.convert_dtypes(),
        lambda frame: frame.astype({"age": "float32", "income": "float32", "zone": float}),
        lambda frame: frame.assign(granted=0)[["granted", "zone", "job", "income", "age"]],
        lambda frame: frame.to_numpy(),
    ],
)
def test_dtypes_column_order_and_an_outcome_column_do_not_matter(explainer, rows, convert):
    answers = rows.assign(income=[1.3, 1.0, 1.1], job=["cook", "nurse", "cook"])
    converted = convert(answers)
    untouched = converted.copy()
    assert verdicts(explainer, rows, converted) == [("cy", "optimal"), ("ann", "suboptimal"), ("bo", "invalid")]
    pd.testing.assert_frame_equal(pd.DataFrame(converted), pd.DataFrame(untouched))


def test_a_line_of_nan_is_no_answer(explainer, rows):
    answers = rows.assign(income=1.3).drop("ann").reindex(rows.index).assign(granted=1)
    assert verdicts(explainer, rows, answers) == [("cy", "optimal"), ("ann", "no_answer"), ("bo", "optimal")]


def test_repeated_labels_pair_up_only_in_the_same_order(explainer, rows):
    rows.index = ["a", "b", "a"]
    answers = rows.assign(income=[1.3, 1.1, 1.5])
    assert verdicts(explainer, rows, answers) == [("a", "optimal"), ("b", "invalid"), ("a", "suboptimal")]
    with pytest.raises(cfsolve.CfsolveError, match="Several rows have the index label 'a'"):
        verdicts(explainer, rows, answers.head(2))


def test_float64_answers_are_read_in_a_float32_column(loans):
    data = loans[["age", "income"]].astype("float32")
    explainer = cfsolve.Explainer(DecisionTreeClassifier().fit(data, (data["income"] > 1.25).astype(int)), data)
    assert verdicts(explainer, data.iloc[[0]], pd.DataFrame({"age": [20], "income": 1.3})) == [(0, "optimal")]


def test_dummies_are_one_change_whatever_their_type(loans):
    data = pd.get_dummies(loans[["age", "job"]])
    explainer = cfsolve.Explainer(LogisticRegression().fit(data, data["job_nurse"].astype(int)), data)
    row = data.iloc[[0]]
    answers = pd.concat([row.assign(job_clerk=clerk, job_nurse=nurse) for clerk, nurse in [(1e-9, "True"), (0.2, 1.0)]])
    frame = cfsolve.compare(explainer, row, target=1, k=1, candidates=answers).to_frame()
    assert frame["verdict"].tolist() == ["optimal", "not_allowed"]


def test_one_unseen_category_spoils_no_other_answer(loans):
    data = loans[["age", "job"]].astype({"job": "category"})
    model = XGBClassifier(n_estimators=5, enable_categorical=True).fit(data, data["job"] == "nurse")
    answers = pd.DataFrame({"age": 20, "job": ["pilot", "nurse"]}, index=[0, 0])
    assert verdicts(cfsolve.Explainer(model, data), data.iloc[[0]], answers) == [(0, "invalid"), (0, "optimal")]


def test_a_missing_category_stays_unchanged_however_it_is_spelt(loans):
    data = loans[["age", "zone"]]
    model = DecisionTreeClassifier().fit(data, (data["age"] >= 28).astype(int))
    explainer = cfsolve.Explainer(model, cfsolve.Schema.infer(data, categorical=["zone"]))
    row = pd.DataFrame({"age": [24], "zone": np.nan})
    assert verdicts(explainer, row, row.assign(age=28, zone=None)) == [(0, "optimal")]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda rows: rows.reset_index(drop=True), "index label 0, 1, 2, but the rows have 'cy'"),
        (lambda rows: rows.drop(columns="job"), "candidates have no column 'job'"),
        (lambda rows: pd.concat([rows, rows["age"]], axis=1), "more than one column named 'age'"),
        (lambda rows: rows.assign(age="-"), "'-' for 'age'"),
        (lambda rows: rows.assign(job=[["cook"]] * 3), "list or another container"),
        (lambda rows: rows.to_numpy()[:2], "3 rows, but an array of 2"),
        (lambda rows: [rows], "DataFrame or a 2-D array, not this list"),
    ],
)
def test_unclear_candidates_are_refused(explainer, rows, spoil, message):
    with pytest.raises(cfsolve.CfsolveError, match=message):
        verdicts(explainer, rows, spoil(rows))
