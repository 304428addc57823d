import pandas as pd
import pytest
import skops.io
from typer.testing import CliRunner

from cfsolve.cli import COMMANDS
from cfsolve.cli.app import build_app


@pytest.fixture
def run(model, loans, row, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    skops.io.dump(model, "model.skops")
    loans.to_csv("train.csv", index=False)
    pd.concat([row] * 3).assign(id=["ann", "bo", "cy"]).to_csv("rows.csv", index=False)
    start = "compare model.skops --data train.csv --rows rows.csv --target 1 -k 2 "
    return lambda options: CliRunner().invoke(build_app(COMMANDS), start + options)


def test_the_genetic_search_is_graded_and_drawn(run, tmp_path):
    result = run("--plot gaps.png")
    assert result.exit_code == 0, result.output
    assert ["share_optimal", "100.0%"] in [line.split() for line in result.stdout.splitlines()]
    assert (tmp_path / "gaps.png").read_bytes().startswith(b"\x89PNG")


def test_candidates_are_matched_by_their_key(run, row):
    answers = pd.concat([row] * 3).assign(id=["cy", "ann", "cy"], income=[1.26, 1.3, 1.1], granted=1)
    answers.to_csv("dice.csv", index=False)
    result = run("--candidates dice.csv --id id --output grades.csv")
    assert result.exit_code == 0, result.output
    expected = [["ann", "optimal"], ["bo", "no_answer"], ["cy", "off_grid"], ["cy", "invalid"]]
    assert pd.read_csv("grades.csv")[["id", "verdict"]].to_numpy().tolist() == expected


def test_without_a_key_candidates_are_matched_line_by_line(run, tmp_path):
    (tmp_path / "dice.csv").write_text("age,income,job,zone\n24,1.3,cook,1\n27.6,1,cook,1\n24,1.5,pilot,1\n")
    result = run("--candidates dice.csv --output grades.csv")
    assert result.exit_code == 0, result.output
    assert pd.read_csv("grades.csv")["verdict"].tolist() == ["optimal", "off_grid", "invalid"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--candidates dice.csv", "name it with --id"),
        ("--candidates dice.csv --output dice.csv", "is an input"),
        ("--plot gaps.doc", ".png, .svg, .pdf"),
        ("--plot nowhere/gaps.png", "a folder that exists"),
    ],
)
def test_mistakes_are_refused(run, row, options, message):
    row.to_csv("dice.csv", index=False)
    result = run(options)
    assert result.exit_code == 2
    assert message in result.stderr
