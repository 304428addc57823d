"""The recourse tools from the command line."""

from pathlib import Path

import pandas as pd
import pytest
import skops.io
from sklearn.tree import DecisionTreeClassifier
from typer.testing import CliRunner

from cfsolve.cli import COMMANDS
from cfsolve.cli.app import build_app

DATA = pd.DataFrame([(a, b) for a in range(10) for b in range(10)], columns=["savings", "income"])


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    accepted = DATA.eval("savings > 7 or (savings > 1 and income > 1)").astype(int)
    skops.io.dump(DecisionTreeClassifier().fit(DATA, accepted), "model.skops")
    DATA.to_csv("train.csv", index=False)
    (tmp_path / "rows.csv").write_text("name,savings,income\nann,0,0\nbo,9,0\n")
    (tmp_path / "one.csv").write_text("name,savings,income\nann,0,0\n")

    def run(command, *options, rows="rows.csv", code=0):
        common = ["model.skops", "--data", "train.csv", "--rows", rows, "--id", "name", "--target", "1"]
        outcome = CliRunner().invoke(build_app(COMMANDS), [command, *common, *options])
        assert outcome.exit_code == code, (outcome.output, outcome.exception)
        return outcome.output

    return run


def written(*columns):
    return pd.read_csv("out.csv", dtype=str).fillna("")[["name", *columns]].to_numpy().tolist()


def test_frontier(run, tmp_path):
    run("frontier", "--max-k", "2", "-o", "out.csv", "--plot", "cost.png", rows="one.csv")
    assert written("k", "n_changes") == [["ann", "1", "1"], ["ann", "2", "2"]]
    assert (tmp_path / "cost.png").read_bytes().startswith(b"\x89PNG")
    assert "draws one row" in run("frontier", "--plot", "cost.png", code=2)


def test_alternatives_keep_a_line_for_a_row_without_plans(run):
    assert "savings: 0 -> 8" in run("alternatives")
    run("alternatives", "--immutable", "savings", "-o", "out.csv")
    assert written("plan", "status") == [["ann", "", "infeasible"], ["bo", "1", "optimal"]]


def test_diagnose(run):
    options = "-k", "1", "--max-change", "savings=3"
    assert "Blocking: the max_change of savings" in run("diagnose", *options)
    run("diagnose", *options, "-o", "out.csv")
    assert written("smallest_k", "blocking") == [["ann", "2", "the max_change of savings"], ["bo", "0", ""]]


def test_safe_ranges(run):
    assert "savings: 8 to 9" in run("safe-ranges", "-k", "1")
    run("safe-ranges", "-k", "1", "-o", "out.csv")
    assert written("feature", "low", "high") == [["ann", "savings", "8", "9"], ["bo", "", "", ""]]


def test_threads_keep_the_order_of_the_rows(run):
    DATA[::9].assign(name=lambda rows: rows.index).to_csv("many.csv", index=False)
    assert run("diagnose", "--jobs", "2", rows="many.csv") == run("diagnose", "--jobs", "1", rows="many.csv")


def test_advise(run):
    text = "Raise your savings from 0 to 8. Alternatively, 9 would do."
    assert text in run("advise", "-k", "1", "--ranges", "--immutable", "income", "--label", "savings=your savings")
    run("advise", "--immutable", "income", "-o", "out.csv")
    assert written("text")[1][1].endswith("No change is needed.")


def test_advise_needs_a_restriction(run):
    assert "cfsolve schema --suggest" in run("advise", code=2)


def test_advise_from_a_template(run):
    Path("own.csv").write_text("{{ id }}: {{ outcome }}")
    options = "--immutable", "income", "--template", "own.csv"
    assert "ann: non" in run("advise", *options, "--outcome", "0=non")
    assert "for one of 0, 1" in run("advise", *options, "--outcome", "2=non", code=2)
    assert "is an input" in run("advise", *options, "-o", "own.csv", code=2)


def test_reasons(run):
    assert "name bo: already gets the target" in run("reasons")
    run("reasons", "--immutable", "savings", "-o", "out.csv")
    assert written("accepted", "feature", "best_value", "enough", "mutable") == [
        ["ann", "False", "savings", "8", "True", "False"],
        ["bo", "True", "", "", "", ""],
    ]


def test_warm_up_reads_a_model_without_rows(run, monkeypatch):
    warmed = []
    monkeypatch.setattr("cfsolve.Explainer.warm_up", lambda explainer: warmed.append(list(explainer.schema.dtypes)))
    done = CliRunner().invoke(build_app(COMMANDS), ["warm-up", "model.skops", "--data", "train.csv"])
    assert (done.exit_code, warmed) == (0, [["savings", "income"]])
