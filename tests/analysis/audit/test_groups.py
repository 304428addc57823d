"""The ways to name groups, and the groups and rows that are awkward."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.linear_model import LinearRegression

import cfsolve
from cfsolve import CfsolveError
from cfsolve.analysis.audit.groups import group_rows
from tests.analysis.audit.audit_cases import explainer, population, run, threshold_model


@pytest.fixture
def rows():
    return population()[2].copy()


def test_a_column_a_series_and_a_shuffled_series_agree(rows):
    expected = run().by_group
    for given in (["job"], rows["job"], rows["job"][::-1], rows[["job"]], population()[1]["job"], {"job": rows["job"]}):
        pd.testing.assert_frame_equal(run(sensitive=given).by_group, expected)


class Row(NamedTuple):
    job: str


@pytest.mark.parametrize(
    "convert",
    [
        lambda jobs: pa.table({"job": jobs.tolist()}),
        lambda jobs: pa.chunked_array([jobs.tolist()]),
        lambda jobs: pytest.importorskip("polars").Series("job", jobs.tolist()),
        lambda jobs: np.array(list(zip(jobs)), dtype=[("job", "U9")]),
        lambda jobs: [{"job": job} for job in jobs],
        lambda jobs: [Row(job) for job in jobs],
        lambda jobs: jobs[::-1].to_dict(),
        lambda jobs: {"job": jobs[::-1].to_dict()},
        lambda jobs: jobs.to_numpy()[:, None],
        pd.Index,
        pd.Categorical,
    ],
)
def test_other_containers_give_each_row_its_own_group(rows, convert):
    rows = rows.sample(frac=1, random_state=0)
    grouping, groups = group_rows(rows, explainer().schema, convert(rows["job"]))
    assert [grouping.labels[g][0] for g in groups] == rows["job"].tolist()


@pytest.mark.parametrize("keyword", ["sensitive", "control_features"])
@pytest.mark.parametrize(
    "given",
    [
        object(),
        len,
        3.5,
        b"job",
        {"job"},
        {},
        iter("ab"),
        np.zeros((90, 2, 2)),
        np.zeros((2, 90)),
        np.array(1),
        sparse.eye(90),
        [[1], [2]],
        [{}] * 90,
        [[0, 1]] * 90,
        {"a": 1},
        [0, 1] * 20,
        [object()],
        pd.DataFrame(),
    ],
    ids=lambda given: type(given).__name__,
)
def test_anything_else_is_refused(keyword, given):
    with pytest.raises(CfsolveError):
        run(**{keyword: given})


def test_bands_of_a_feature_freeze_it(rows):
    assert any("age" in result.changes for result in run().results)
    audit = run(sensitive=pd.cut(rows["age"], [0, 23, 99]))
    assert not any("age" in result.changes for result in audit.results)
    assert audit.by_group["n"].tolist() == [(rows["age"] <= 23).sum(), (rows["age"] > 23).sum()]


def test_intersections(rows):
    town = pd.Series(np.where(rows["job"] == "cook", "north", ["north", "south"] * 45), name="town")
    audit = run(sensitive=["job", town], reference=("nurse", "south"))
    assert audit.by_group.index.names == ["job", "town"]
    assert audit.by_group["n"].to_dict() == rows.groupby(["job", town]).size().to_dict() | {("cook", "south"): 0}
    assert audit.gaps.loc[("nurse", "south", "denial_rate"), "high"] == 0


def test_dummies_are_frozen_together_and_named_by_their_column():
    rows = pd.get_dummies(pd.DataFrame({"pay": [1, 2, 3, 4], "race": list("abca")}), dtype=int, drop_first=True)
    audit = cfsolve.audit(cfsolve.Explainer(threshold_model(rows.columns, [1, 9, 0], 3.5), rows), rows, "race", 1)
    assert audit.by_group["n"].to_dict() == {"(none)": 2, "race_b": 1, "race_c": 1}
    assert [list(result.changes) for result in audit.results] == [["pay"], [], ["pay"], []]


def test_empty_accepted_and_missing_groups_each_get_a_line(rows, tmp_path):
    accepted = population()[0].predict(rows) == 1
    labels = pd.Series(pd.Categorical(np.where(accepted, "lucky", "other"), ["ghost", "lucky", "other"]))
    labels[np.flatnonzero(~accepted)[:3]] = np.nan
    audit = run(sensitive=labels)
    table = audit.by_group
    assert table["n"].to_dict() == {"ghost": 0, "lucky": accepted.sum(), "other": (~accepted).sum() - 3, "(missing)": 3}
    assert table.loc[["ghost", "lucky", "(missing)"], "note"].str[:13].tolist() == [
        "no rows",
        "nobody denied",
        "small: fewer ",
    ]
    assert table.loc[["ghost", "lucky"], ["recourse_low", "burden_low", "burden_high"]].isna().all(axis=None)
    audit.to_html(tmp_path / "audit.html")
    assert "no rows" in (tmp_path / "audit.html").read_text()


def test_rows_that_fail_are_listed_and_leave_the_rest_alone(rows, tmp_path):
    rows = rows.astype({"age": object}).set_axis([f"id{i}" for i in range(len(rows))])
    bad = ["id3", "id17", "id40"]
    rows.loc["id3", "income"], rows.loc["id17", "age"] = np.nan, "old"
    rows.at["id40", "age"] = [1, 2]
    audit, clean = run(rows=rows, linear=True, record=tmp_path / "a.jsonl"), run(rows=rows.drop(bad), linear=True)
    assert audit.failures.index.tolist() == bad
    assert "NaN" in audit.failures.loc["id3", "error"]
    assert "'old' for 'age'" in audit.failures.loc["id17", "error"]
    assert (audit.overall["n"], audit.overall["n_failed"]) == (90, 3)
    assert audit.overall["denial_rate_high"] - audit.overall["denial_rate_low"] == pytest.approx(3 / 90)
    same = ["n_denied", "recourse_low", "burden_high"]
    pd.testing.assert_frame_equal(audit.by_group[same], clean.by_group[same])
    assert audit.results.to_frame().loc[bad, ["status", "solved_by"]].to_numpy().tolist() == [["unknown", "failed"]] * 3
    assert cfsolve.verify(tmp_path / "a.jsonl", explainer(linear=True))
    audit.to_html(tmp_path / "audit.html")
    assert "id17" in (tmp_path / "audit.html").read_text()


def test_a_denied_row_whose_search_fails_is_undecided(rows, monkeypatch):
    rows = rows.drop_duplicates()
    label = rows.index[population()[0].predict(rows) != 1][0]
    explain_many = cfsolve.Explainer.explain_many

    def failing(self, table, *args, **keywords):
        if label in table.index:
            raise CfsolveError("no luck")
        return explain_many(self, table, *args, **keywords)

    monkeypatch.setattr(cfsolve.Explainer, "explain_many", failing)
    audit = run(rows=rows)
    assert audit.failures["error"].to_dict() == {label: "no luck"}
    assert audit.overall[["n_undecided", "n_failed", "burden_high"]].tolist() == [1, 0, np.inf]


def test_the_rows_are_not_modified_and_later_edits_do_not_reach_the_audit(rows):
    before = rows.copy()
    audit = run(rows=rows)
    pd.testing.assert_frame_equal(rows, before)
    rows["age"] = 0
    assert audit.results[0].row["age"].item() == before["age"].iloc[0]


def test_arrays_and_regression():
    rows = np.array([[0, 1], [0, 4], [1, 2], [1, 5]], dtype=float)
    model = LinearRegression().fit(rows, rows @ [1, 1])
    audit = cfsolve.audit(cfsolve.Explainer(model, rows), rows, 0, cfsolve.Between(4.5, None), n_jobs=1)
    assert audit.by_group["burden_high"].tolist() == pytest.approx([(4 + 1) / 2 / 4, 2 / 4])
    assert audit.certifai[["low", "high"]].notna().all(axis=None)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"sensitive": "jbo"}, "Did you mean 'job'"),
        ({"sensitive": []}, "is empty"),
        ({"sensitive": None}, "no sensitive feature None"),
        ({"sensitive": ["job", "job"]}, "repeat a name"),
        ({"sensitive": np.zeros(4)}, "4 values for 90 rows"),
        ({"sensitive": pd.Series(0, index=range(5, 95))}, "does not name each row once"),
        ({"reference": "Cook"}, "Did you mean 'cook'"),
        ({"other_costs": ["mda"]}, "no cost 'mda'"),
        ({"control_features": "agee"}, "no control feature 'agee'"),
        ({"reference": np.zeros(2)}, "not one of the groups"),
        ({"k": -1}, "k is -1"),
        ({"n_jobs": 0}, "n_jobs is 0"),
        ({"backend": "quick"}, "backend cannot be"),
    ],
)
def test_bad_arguments_are_refused(keywords, message):
    with pytest.raises(CfsolveError, match=message):
        run(**keywords)


def test_bad_rows_are_refused(rows):
    for table, message in (
        (rows.head(0), "no rows"),
        (rows.drop(columns="age"), "no column 'age'"),
        (rows.head(3).assign(age="old"), "No row could be audited"),
    ):
        with pytest.raises(CfsolveError, match=message):
            run(rows=table)
    with pytest.raises(CfsolveError, match="1,080 groups"):
        run(rows=pd.concat([rows] * 12), sensitive=np.arange(1080))
