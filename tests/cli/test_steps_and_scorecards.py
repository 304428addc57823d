"""The statement about one's own steps, and a scorecard's points, on the command line."""

import pickle
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

import cfsolve
from cfsolve.cli import COMMANDS
from cfsolve.cli.app import build_app
from tests.forms.readers import test_scorecards as scorecards
from tests.forms.steps.own_steps import features
from tests.forms.steps.test_opaque import DATA, fitted

pytestmark = pytest.mark.filterwarnings("ignore")


def explain(model, data, *options):
    Path("model.pkl").write_bytes(pickle.dumps(model))
    data.to_csv("train.csv", index=False)
    data.head(3).to_csv("rows.csv", index=False)
    files = ["model.pkl", "--allow-pickle", "--data", "train.csv", "--rows", "rows.csv"]
    return CliRunner().invoke(build_app(COMMANDS), ["explain", *files, "--backend", "exact", *options])


def test_columnwise(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = fitted("logistic", DATA, features())
    assert "columnwise" in explain(model, DATA).output
    outcome = explain(model, DATA, "--columnwise")
    assert outcome.exit_code == 0, outcome.output
    assert "optimal" in outcome.output
    assert "Proofs rest on the statement" in outcome.output


def test_ends_without_a_class_are_about_the_points(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    card = scorecards.scorecard(**scorecards.SCALES["rounded"])
    least = card.score(scorecards.DATA).max()
    outcome = explain(card, scorecards.DATA, "--at-least", str(least), "-o", "out.csv")
    assert outcome.exception is None, outcome.output
    expected = cfsolve.Explainer(card, scorecards.DATA).explain_many(scorecards.DATA.head(3), cfsolve.Between(least))
    assert pd.read_csv("out.csv")["status"].tolist() == [result.status for result in expected]
    assert any(result.n_changes for result in expected)
