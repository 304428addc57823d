import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from matplotlib.figure import Figure
from sklearn.ensemble import RandomForestClassifier

import cfsolve
from tests import cases


@pytest.fixture
def comparison(explainer, row):
    """Rows with an optimal and a dearer answer, a dear one, an invalid one, none, and none to be had."""
    rows = pd.concat([row] * 4 + [row.assign(income=0.0)], ignore_index=True)
    answers = rows.loc[[0, 0, 1, 2]].assign(income=[1.5, 1.3, 1.6, 1.1])
    narrow = explainer.restrict(mutable=["income"], max_change={"income": 1})
    return cfsolve.compare(narrow, rows, target=1, candidates=answers)


def test_the_summary_counts_answers_and_takes_each_rows_best(comparison):
    expected = {"rows": 5, "rows_proved": 5, "answers": 4, "no_answer": 2, "invalid": 1, "suboptimal": 2, "optimal": 1}
    expected |= {"missed": 2, "share_valid": 0.75, "share_optimal": 0.25, "share_within_1_percent": 0.25}
    expected |= {"median_ratio": 1.5, "worst_ratio": 2, "mean_changes": 1, "optimum_mean_changes": 1}
    assert comparison.summary[list(expected)].to_dict() == pytest.approx(expected)
    assert comparison.summary[["evaluations_per_row", "seconds_per_row"]].isna().all()
    assert ["share_valid", "75.0%"] in [line.split() for line in repr(comparison).splitlines()]


def test_the_plot_shows_missed_rows_as_never_reached(comparison):
    ax = comparison.plot(Figure().subplots(), label=r"$\tool$")
    multiples, shares = ax.lines[0].get_data()
    assert multiples[:2] == pytest.approx([1, 2])
    assert shares.tolist() == [0.25, 0.5, 0.5]
    ax.figure.draw_without_rendering()  # raises if the label is read as mathematics


def test_only_drawing_needs_matplotlib(comparison, monkeypatch):
    script = "import cfsolve, sys; cfsolve.compare; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(cfsolve.CfsolveError, match="pip install matplotlib"):
        comparison.plot()


def test_the_genetic_search_is_graded_by_default():
    data = cases.mixed_data(0)
    case = cases.Case(
        cases.fit(RandomForestClassifier(5, max_depth=4), data, 0, encoding="onehot"), data, groups=cases.GROUPS
    )
    denied = case.denied(1, 8)
    question = {"target": 1, "k": 2, "max_evaluations": 15, "seed": 3}
    comparison = cfsolve.compare(case.explainer, pd.concat(denied), **question)
    searched = case.explainer.explain_many(pd.concat(denied), backend="genetic", **question)
    frame, optima = comparison.to_frame(), np.array([case.oracle.solve(row, 1, 2).optimum for row in denied])
    assert frame["optimum"].tolist() == pytest.approx(optima)
    assert frame["cost"].tolist() == pytest.approx([result.cost for result in searched])
    expected = np.select(
        [np.isinf(frame["cost"]), frame["cost"] > optima + 1e-6], ["no_answer", "suboptimal"], "optimal"
    )
    assert frame["verdict"].tolist() == expected.tolist()
    assert set(expected) != {"optimal"}
    assert frame["evaluations"].tolist() == [result.evaluations for result in searched]
    means = comparison.summary[["evaluations_per_row", "seconds_per_row"]].tolist()
    assert means == pytest.approx(frame[["evaluations", "seconds"]].mean().tolist())


def test_a_black_box_is_graded_where_enumeration_proves_the_optimum(model, loans, row):
    explainer = cfsolve.Explainer(lambda frame: model.predict_proba(frame), loans)
    answer = row.assign(income=1.3)
    proved, cut_off = (cfsolve.compare(explainer, row, 1, candidates=answer, proof_evaluations=n) for n in (None, 2))
    assert (proved.summary["optimal"], cut_off.summary["undecided"]) == (1, 1)
    assert "enumeration" in repr(proved)


def test_bad_questions_are_refused(explainer, model, row):
    with pytest.raises(cfsolve.CfsolveError, match="takes an Explainer"):
        cfsolve.compare(model, row, target=1)
    with pytest.raises(cfsolve.CfsolveError, match="no rows"):
        cfsolve.compare(explainer, row.head(0), target=1)
    with pytest.raises(cfsolve.CfsolveError, match="k is -1"):
        cfsolve.compare(explainer, row, target=1, k=-1, candidates=row)


def test_an_answer_that_is_not_allowed_is_not_called_valid(explainer, row):
    answers = pd.concat([row.assign(income=1.3), row.assign(income=1.3, zone=2), row.assign(income=1.3, age=25)])
    comparison = cfsolve.compare(explainer, row, target=1, k=2, candidates=answers)
    assert comparison.summary[["share_valid", "share_meeting_target"]].tolist() == pytest.approx([2 / 3, 1])
    assert "3 answers for 1 row: 2 valid" in comparison._repr_html_()


@pytest.mark.parametrize(
    "convert",
    [
        lambda answers: pa.Table.from_pandas(answers.iloc[:, ::-1], preserve_index=False),
        lambda answers: pytest.importorskip("polars").from_pandas(answers.iloc[:, ::-1]),
        lambda answers: answers.iloc[:, ::-1].to_records(index=False),
        lambda answers: answers.iloc[:, ::-1].to_dict("records"),
        lambda answers: answers[::-1].to_dict("index"),
        lambda answers: answers[::-1].to_dict("series"),
        lambda answers: answers[::-1].to_dict(),
        lambda answers: [line for _, line in answers[::-1].iterrows()],
        lambda answers: {"bob": answers.loc[["bob"]].reset_index(drop=True), "ann": answers.loc["ann"]},
    ],
)
def test_candidates_are_matched_by_whatever_names_and_labels_they_have(explainer, row, convert):
    rows = pd.concat([row, row.rename({"ann": "bob"})])
    candidates = convert(rows.assign(income=[1.3, 1.1]))
    frame = cfsolve.compare(explainer, rows, target=1, candidates=candidates).to_frame()
    assert frame["verdict"].to_dict() == {"ann": "optimal", "bob": "invalid"}


def test_results_can_be_graded(explainer, row):
    results = explainer.restrict(immutable=["income"]).explain_many(row, 1)
    assert cfsolve.compare(explainer, row, target=1, candidates=results).summary["suboptimal"] == 1


@pytest.mark.parametrize("given", [object(), len, "ann", 3, {1}, [1], [[1], [1, 2]], {"ann": 3}, np.zeros((1, 2, 2))])
def test_anything_else_as_candidates_is_refused(explainer, row, given):
    with pytest.raises(cfsolve.CfsolveError):
        cfsolve.compare(explainer, row, target=1, candidates=given)
