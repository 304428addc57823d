"""`cfsolve effect`."""

import pandas as pd
import pytest
import skops.io
from sklearn.tree import DecisionTreeClassifier
from typer.testing import CliRunner

from cfsolve.cli import COMMANDS
from cfsolve.cli.app import build_app

DATA = pd.DataFrame([(sex, income) for sex in (1, 2) for income in range(10)], columns=["sex", "income"])


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    skops.io.dump(
        DecisionTreeClassifier().fit(DATA, DATA.eval("income + sex > 6").map({False: "no", True: "yes"})), "model.skops"
    )
    DATA.to_csv("train.csv", index=False)

    def run(*options, code=0):
        outcome = CliRunner().invoke(build_app(COMMANDS), ["effect", "model.skops", "--data", "train.csv", *options])
        assert outcome.exit_code == code, (outcome.output, outcome.exception)
        return outcome.output

    return run


@pytest.mark.parametrize("declared", [[], ["--categorical", "sex"]])
def test_two_values(run, declared):
    said = run("--feature", "sex", "--from", "2", "--to", "1", "--target", "yes", "-o", "pairs.csv", *declared)
    assert "proved: changing sex from 2 to 1 moves the probability of yes by -1 to +0" in said
    assert pd.read_csv("pairs.csv").head(2).to_numpy().tolist() == [
        ["lowest", "before", 2, 5],
        ["lowest", "after", 1, 5],
    ]


def test_any_increase_and_refusals(run):
    assert "never lowers" in run("--feature", "income")
    assert "not a feature" in run("--feature", "wage", code=2)
    assert "whole numbers" in run("--feature", "sex", "--from", "f", "--to", "m", code=2)
