"""`cfsolve schema --suggest`, and weights by direction."""

import pytest
from typer.testing import CliRunner

import cfsolve
from cfsolve.cli.app import build_app


@pytest.fixture
def invoke(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data, decisions = cfsolve.make_loans(500)
    data.assign(decision=decisions).to_csv("loans.csv", index=False)
    return lambda *options: CliRunner().invoke(build_app(["schema", "verify"]), ["schema", "loans.csv", *options])


def test_suggestions_are_printed_and_saved(invoke, tmp_path):
    done = invoke("--suggest", "Decision=approved", "--increase-only", "age", "--weight", "income=1:3", "-o", "s.toml")
    assert done.exit_code == 0, done.output
    schema = cfsolve.Schema.load("s.toml")
    assert "decision" not in schema
    assert (schema["sex"].mutable, schema["age"].mutable, schema["loan"].direction) == (False, True, "down")
    assert schema["income"].weight == (1, 3)
    assert "sex: Immutable, as the word 'sex'" in done.stdout
    assert "# Immutable, as the word 'sex'" in (tmp_path / "s.toml").read_text()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("decision", "COLUMN=VALUE"),
        ("outcome=approved", "no column"),
        ("decision=yes", "'approved'"),
        ("decision=approved,declined", "not all"),
    ],
)
def test_a_bad_outcome_is_refused(invoke, text, message):
    done = invoke("--suggest", text)
    assert done.exit_code != 0
    assert message in done.output + str(done.exception)


def test_the_spelling_of_an_outcome_makes_no_difference(invoke, tmp_path):
    clean, path = invoke("--suggest", "decision=approved"), tmp_path / "loans.csv"
    path.write_text(path.read_text().replace(",approved", ",APPROVED", 3).replace(",declined", ",declined.", 3))
    assert invoke("--suggest", "decision=approved").output == clean.output


def test_a_missing_outcome_is_refused_with_its_line(invoke, tmp_path):
    path = tmp_path / "loans.csv"
    lines = path.read_text().splitlines()
    lines[4] = lines[4].rpartition(",")[0] + ","
    path.write_text("\n".join(lines))
    assert "line 5, column 'decision' has no outcome" in invoke("--suggest", "decision=approved").output
