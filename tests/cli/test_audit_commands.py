"""`cfsolve audit` and `cfsolve verify`."""

import pandas as pd
import pytest
import skops.io
from typer.testing import CliRunner

import cfsolve
from cfsolve.cli.app import build_app
from tests import cases
from tests.analysis.audit.audit_cases import forge, population

AUDIT = ["audit", "model.skops", "--data", "rows.csv", "--rows", "rows.csv", "--target", "1", "-k", "1", "-j", "1"]


def invoke(*arguments):
    return CliRunner().invoke(build_app(["audit", "verify"]), arguments)


@pytest.fixture(autouse=True)
def rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = cases.numeric_data(3, 40)
    for seed, name in enumerate(("model", "other")):
        skops.io.dump(cases.fit(population()[0][-1], data, seed), f"{name}.skops")
    data = data.assign(town=["north", "=south"] * 20, band=[1] * 25 + [2] * 15)
    data.to_csv("rows.csv", index=False)
    return data


def test_an_audit_writes_what_the_library_gives(rows, tmp_path):
    files = ["--output", "groups.csv", "--gaps", "gaps.csv", "--direct", "direct.csv", "--report", "audit.html"]
    done = invoke(*AUDIT, "--sensitive", "town,age", "--reference", "north,22", "--other-costs", "mad", *files)
    assert done.exit_code == 0, done.output
    model = cases.fit(population()[0][-1], rows.iloc[:, :4], 0)
    audit = cfsolve.audit(cfsolve.Explainer(model, rows), rows, ["town", "age"], 1, 1, reference=("north", 22))
    written = pd.read_csv("groups.csv")
    assert written["burden_high"].tolist() == pytest.approx(audit.by_group["burden_high"].tolist(), nan_ok=True)
    assert set(written["town"]) == {"north", "'=south"}
    assert pd.read_csv("gaps.csv")["low"].tolist() == pytest.approx(audit.gaps["low"].tolist(), nan_ok=True)
    assert pd.read_csv("direct.csv")["row"].tolist() == audit.direct_dependence.index.tolist()
    assert "Ratio, mad cost" in (tmp_path / "audit.html").read_text()
    assert "no recourse" in done.stdout


def test_controls_a_baseline_and_the_reports_words(rows, tmp_path):
    assert invoke(*AUDIT, "--sensitive", "band", "--record", "old.jsonl").exit_code == 0
    files = [f"--{name}={name}.csv" for name in ("adjusted-gaps", "gap-changes", "flips", "profiles")]
    words = [
        "--title",
        "Q3",
        "--model-name",
        "v2",
        "--outcome-labels",
        "hired,refused",
        "--group-labels",
        "band=1=low,2=high",
    ]
    more = ["--sensitive", "band", "--control", "town", "--against", "old.jsonl", "--plot", "a.png", "-o", "a.html"]
    done = invoke("audit", "other.skops", *AUDIT[2:], *more, *files, *words)
    assert done.exit_code == 0, done.output
    model = cases.fit(population()[0][-1], rows.iloc[:, :4], 1)
    audit = cfsolve.audit(cfsolve.Explainer(model, rows), rows, "band", 1, 1, control_features="town")
    for name, expected in (
        ("adjusted-gaps", audit.adjusted_gaps),
        ("gap-changes", audit.against(cfsolve.load_record("old.jsonl"))),
    ):
        assert pd.read_csv(f"{name}.csv")["low"].tolist() == pytest.approx(
            expected["low"].tolist(), nan_ok=True, abs=1e-6
        )
    assert pd.read_csv("profiles.csv")["conditions"].tolist() == audit.profiles["conditions"].tolist()
    assert pd.read_csv("flips.csv").columns.tolist()[:5] == ["from", "to", "n", "n_gain", "n_loss"]
    page = (tmp_path / "a.html").read_text()
    assert all(text in page for text in ("<h1>Q3", "Model: v2", "Refused", "band = low", "band = high", "baseline"))
    assert (tmp_path / "a.png").read_bytes()[1:4] == b"PNG"


def test_verify_passes_an_honest_record_and_rebuilds_its_report(tmp_path):
    assert (
        invoke(*AUDIT, "--sensitive", "band", "--reference", "2", "--record", "a.jsonl", "-o", "a.html").exit_code == 0
    )
    done = invoke("verify", "a.jsonl", "model.skops", "--prove", "-j", "1", "--report", "b.html")
    assert (done.exit_code, done.stdout[:8]) == (0, "Verified"), done.output
    assert (tmp_path / "a.html").read_text() == (tmp_path / "b.html").read_text()


def test_verify_fails_a_stale_or_altered_record(tmp_path):
    invoke(*AUDIT, "--sensitive", "town", "--record", "a.jsonl")
    assert invoke("verify", "a.jsonl", "other.skops").exit_code == 1
    forge(tmp_path / "a.jsonl", lambda lines: lines[1]["answers"]["main"].update(cost=7, lower_bound=7))
    done = invoke("verify", "a.jsonl", "model.skops", "--report", "a.html")
    assert (done.exit_code, done.stdout[:6]) == (1, "FAILED")
    assert not (tmp_path / "a.html").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([*AUDIT, "--sensitive", "twon"], "twon"),
        ([*AUDIT, "--sensitive", "town", "--reference", "nroth"], "Did you mean 'north'"),
        ([*AUDIT, "--sensitive", "town,band", "--reference", "north"], "one value for each"),
        ([*AUDIT, "--sensitive", "town", "--record", "rows.csv"], "is an input"),
        ([*AUDIT, "--sensitive", "town", "--record", "a.jsonl", "-o", "a.jsonl"], "same name"),
        ([*AUDIT, "--sensitive", "town", "--group-labels", "nroth=N"], "Did you mean 'north'"),
        ([*AUDIT, "--sensitive", "town", "--adjusted-gaps", "a.csv"], "needs --control"),
        ([*AUDIT, "--sensitive", "town", "--outcome-labels", "ok"], "two words"),
        (["verify", "rows.csv", "model.skops"], "not a cfsolve record"),
        (["verify", "absent.jsonl", "model.skops"], "Cannot read"),
    ],
)
def test_refusals(arguments, message):
    done = invoke(*arguments)
    assert done.exit_code == 2
    assert message in done.stderr
