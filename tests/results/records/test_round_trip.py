"""What is saved loads back whole, today and in later releases."""

import datetime
import json
import pickle
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestRegressor

import cfsolve
from cfsolve import CfsolveError
from cfsolve.results.records.results import save_results
from tests import cases
from tests.analysis.audit.audit_cases import explainer, population, run, threshold_model

HERE = Path(__file__).parent


@pytest.fixture
def path(tmp_path):
    return tmp_path / "record.jsonl"


def assert_same(loaded, results):
    assert list(loaded) == list(results)
    for new, old in zip(loaded, results, strict=True):
        assert (new._question, new.evaluations) == (old._question, old.evaluations)
        pd.testing.assert_frame_equal(new.row, old.row, check_index_type=False)
        if old._point is not None:
            pd.testing.assert_frame_equal(new.counterfactual, old.counterfactual, check_index_type=False)


@pytest.mark.parametrize("target", [1, None, cfsolve.Probability(1, at_least=0.6)])
def test_results(path, target):
    results = explainer(3).explain_many(population(3)[2].head(12), target, 1, n_jobs=1)
    results.save(path)
    assert_same(cfsolve.load_record(path), results)
    assert cfsolve.verify(path, population(3)[0], prove=True, n_jobs=1)


def test_awkward_cells(path):
    data = cases.with_missing(cases.mixed_data(0), ["income", "job"], 0).astype({"income": "float32", "age": "Int64"})
    model = cases.fit(RandomForestRegressor(5, max_depth=4), data, 0, None, "onehot")
    rows = data.head(14).astype({"job": object})
    rows.loc[0, "job"], rows.loc[1, "job"], rows.loc[2, "age"] = 'new\n"\u2028é', None, 2**60 + 1
    schema = cfsolve.Schema.infer(data, groups=cases.GROUPS, fillable=["income", "job"])
    results = cfsolve.Explainer(model, schema).explain_many(rows, cfsolve.Between(1.0, None), 2, n_jobs=1)
    results.save(path)
    assert_same(cfsolve.load_record(path), results)
    assert cfsolve.verify(path, model, rows=rows)
    for line in path.read_text().splitlines():
        json.loads(line, parse_constant=pytest.fail)


@pytest.mark.parametrize(
    "index",
    [
        pd.Index(["a", "a", None], name="id"),
        pd.MultiIndex.from_tuples([("a", 1), ("a", 2), ("b", 1)], names=["x", None]),
        pd.DatetimeIndex(["2020-03-28", "2020-03-30 12:00", None], tz="Europe/Vienna"),
        pd.period_range("2020-01", periods=3, freq="M"),
        pd.interval_range(0, 3),
        pd.Index([1.0, np.nan, np.inf]),
        pd.Index([datetime.date(2020, 1, 1), Decimal("1.10"), b"\xff"]),
    ],
)
def test_indexes(path, index):
    explainer().explain_many(population()[2].head(3).set_axis(index), 1, 1, n_jobs=1).save(path)
    pd.testing.assert_index_equal(cfsolve.load_record(path).to_frame().index, index, exact=False)
    assert cfsolve.verify(path, explainer())


def test_results_of_several_questions(path):
    row = population()[2].iloc[1]
    results = [*explainer().frontier(row, 1, 2), *explainer().alternatives(row, 1, 2, n=2)]
    save_results(results, path)
    loaded = cfsolve.load_record(path)
    assert list(loaded) == results
    assert [(each._question.k, each._question.earlier_plans) for each in loaded] == [(1, 0), (2, 0), (2, 0), (2, 1)]
    assert cfsolve.verify(path, explainer(), prove=True, n_jobs=1).n_proved == 4


def test_results_of_different_models_are_refused(path):
    row = population()[2].iloc[1]
    with pytest.raises(CfsolveError, match="different models"):
        save_results([explainer(0, linear).explain(row, 1) for linear in (False, True)], path)


def test_a_result_without_its_explainer_says_that_no_hash_is_known(path):
    pickle.loads(pickle.dumps(explainer().explain(population()[2].iloc[1], 1))).save(path)
    assert json.loads(path.read_text().splitlines()[0])["model_hash"] is None
    assert "no hash of its model" in repr(cfsolve.verify(path, explainer()))


def test_an_audit_and_its_report(path, tmp_path):
    audit = run(3, sensitive=["job", pd.cut(population(3)[2]["age"], [0, 23, 99])], other_costs=["mad"])
    audit.save(path)
    loaded = cfsolve.load_record(path)
    for table in ("by_group", "gaps", "by_cost", "features", "certifai", "direct_dependence", "failures"):
        pd.testing.assert_frame_equal(getattr(loaded, table), getattr(audit, table))
    assert loaded.results == audit.results
    loaded.save(again := tmp_path / "again.jsonl")
    assert again.read_bytes() == path.read_bytes()
    assert loaded._repr_html_() == audit._repr_html_()


def test_a_failed_save_leaves_the_old_file(path):
    path.write_text("old")
    results = explainer().explain_many(population()[2].head(1).set_axis([object()]), 1, n_jobs=1)
    with pytest.raises(CfsolveError, match="cannot hold"):
        results.save(path)
    assert path.read_text() == "old"


def test_other_line_ends_and_a_byte_order_mark_are_no_change(path):
    run().save(path)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    assert cfsolve.load_record(path).results == run().results


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda text: b"", "is empty"),
        (lambda text: b"[1]\n", "not a cfsolve record"),
        (lambda text: text.decode().replace("\n", "\r\n").encode("utf-16"), "another encoding"),
        (lambda text: text.replace(b'"version":2', b'"version":3'), "Upgrade cfsolve"),
        (lambda text: text.replace(b'"optimal"', b'"fine"', 1), "Line 2 is damaged"),
        (lambda text: text.replace(b'"cost":0.0', b'"cost":0.5', 1), "was changed"),
        (lambda text: text[:-60], "unfinished"),
        (lambda text: text + text.splitlines(keepends=True)[1], "was changed"),
    ],
)
def test_a_file_that_is_not_whole_is_refused(path, edit, message):
    run().save(path)
    path.write_bytes(edit(path.read_bytes()))
    with pytest.raises(CfsolveError, match=message):
        cfsolve.load_record(path)


def test_a_version_1_audit_opens():
    audit = cfsolve.load_record(HERE / "version_1_audit.jsonl")
    counts = audit.by_group[["n", "n_denied", "n_no_recourse", "n_failed", "n_direct_low"]]
    assert counts.T.to_dict("list") == {"f": [3, 3, 1, 0, 1], "m": [3, 1, 0, 1, 0]}
    assert audit.by_group["burden_high"].tolist() == pytest.approx([3.5 / 9, 2 / 9])
    assert audit.by_cost.loc["f"].index.tolist() == ["range", "mad"]
    assert audit.results[0].changes == {"income": (4, 6)}
    assert audit.failures.index.tolist() == ["F"]
    # The model is built afresh, and scikit-learn's own attributes can change with its version.
    faults = cfsolve.verify(
        HERE / "version_1_audit.jsonl", threshold_model(["income", "debt", "male"], [1, -1, 2], 5.5)
    )
    assert [fault.what for fault in faults.faults if "made with" not in fault.what] == []


def test_version_1_results_open():
    first, second = cfsolve.load_record(HERE / "version_1_results.jsonl")
    assert (first.index, first.status, first.changes) == ("A", "optimal", {"income": (4, 7)})
    assert first._question.target == cfsolve.Probability(1, at_least=0.8)
    assert (second.status, second.cost, second.counterfactual) == ("infeasible", np.inf, None)
