"""Nobody chose to freeze a locked column, so whatever rests on it says so."""

import numpy as np
import pandas as pd
import pytest

import cfsolve

DATA = pd.DataFrame({"since": pd.date_range("2020-01-01", periods=8), "debt": np.arange(8), "side": ["a", "b"] * 4})
NOTE = "Locked, so no change was considered: since. It holds dates or times."


def model(rows):
    return ((rows["since"] > "2020-01-04") & (rows["debt"] < 6)).to_numpy()


@pytest.fixture(scope="module")
def explainer(tmp_path_factory):
    path = tmp_path_factory.mktemp("locked") / "schema.toml"
    cfsolve.Schema.infer(DATA).save(path)
    return cfsolve.Explainer(model, cfsolve.Schema.load(path))


def test_results_letters_and_records_name_it(explainer, tmp_path):
    results = explainer.explain_many(DATA.iloc[[0, 7]], True)
    results.save(tmp_path / "record.jsonl")
    for each in results, cfsolve.load_record(tmp_path / "record.jsonl"):
        assert [result.status for result in each] == ["infeasible", "optimal"]
        for shown in (each, *each):
            assert NOTE in str(shown)
            assert NOTE in shown._repr_html_()
    assert "not consider changes to since." in explainer.restrict(mutable=[]).explain(DATA.iloc[0], True).to_text()


def test_a_diagnosis_does_not_say_that_nothing_blocks(explainer):
    diagnosis = explainer.diagnose(DATA.iloc[0], True)
    assert diagnosis.locked == ("since",)
    assert diagnosis.to_frame()["locked"].tolist() == ["since"]
    assert NOTE in str(diagnosis)
    assert "Blocking: perhaps a locked column" in str(diagnosis)


def test_an_audit_names_it(explainer):
    audit = cfsolve.audit(explainer, DATA, "side", target=True, k=1, progress=False)
    assert any("since" in finding and "No plan could change" in finding for finding in audit.findings)
