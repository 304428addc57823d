"""Flips and direct dependence against trying every value with the model's own `predict`."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest

import cfsolve
from tests import cases
from tests.analysis.audit.audit_cases import explainer, forge, population, run, threshold_model


def flipped(model, rows, alternatives):
    """How many of the rows are gained and lost under any of these assignments."""
    before = model.predict(rows) == 1
    changed = np.any([(model.predict(rows.assign(**values)) == 1) != before for values in alternatives], axis=0)
    return [len(rows), (changed & ~before).sum(), (changed & before).sum(), True]


def test_flips_go_from_and_to_each_group_for_the_accepted_too():
    (model, _, rows), flips = population(1), run(1).flips
    assert flips.index.names == ["from", "to"]
    assert set(flips.index) == set(permutations(cases.JOBS, 2))
    for (source, to), line in flips.iterrows():
        assert line.tolist() == flipped(model, rows[rows["job"] == source], [{"job": to}])
    assert flips["n_gain"].any()
    assert flips["n_loss"].any()


@pytest.fixture(scope="module")
def banded():
    """Age helps, and each year counts, so many rows would also be accepted within their own band."""
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"age": random.integers(20, 40, 200), "pay": random.integers(0, 40, 200)})
    rows["male"] = random.integers(0, 2, 200)
    return threshold_model(rows.columns, [1, 1, 3], 50.5), rows, (rows["age"] >= 30).to_numpy()


def test_only_moves_into_another_band_count(banded, tmp_path):
    model, rows, older = banded
    audit = cfsolve.audit(cfsolve.Explainer(model, rows), rows, older, 1, n_jobs=1, record=tmp_path / "a.jsonl")
    up = flipped(model, rows[~older], [{"age": age} for age in range(30, 40)])
    down = flipped(model, rows[older], [{"age": age} for age in range(20, 30)])
    assert audit.flips.to_numpy().tolist() == [up, down]
    assert audit.by_group["n_direct_low"].tolist() == audit.by_group["n_direct_high"].tolist() == [up[1], 0]
    for label, text in audit.direct_dependence["changes"].items():
        age, pay, male = rows.loc[label]
        assert text == f"age: {age} -> {max(30, 51 - pay - 3 * male)}"
    assert cfsolve.load_record(tmp_path / "a.jsonl").direct_dependence.equals(audit.direct_dependence)
    assert cfsolve.verify(tmp_path / "a.jsonl", model)


def test_a_flip_of_one_feature_leaves_the_band_of_another_alone(banded):
    model, rows, older = banded
    audit = cfsolve.audit(cfsolve.Explainer(model, rows), rows, ["male", older], 1, n_jobs=1)
    line = dict(audit.flips.iterrows())[(0, False), (1, False)]
    assert line.tolist() == flipped(model, rows[~older & (rows["male"] == 0)], [{"male": 1}])


def test_values_beyond_the_schemas_range_are_tried_too(banded):
    model, rows, older = banded
    audit = cfsolve.audit(cfsolve.Explainer(model, rows[rows["age"] < 33]), rows, older, 1, n_jobs=1)
    assert audit.flips.iloc[0].tolist() == flipped(model, rows[~older], [{"age": age} for age in range(30, 40)])


def test_too_many_values_give_lower_bounds(banded, monkeypatch):
    model, rows, older = banded
    monkeypatch.setattr("cfsolve.analysis.audit.flips._MOST_VALUES", 4)
    audit = cfsolve.audit(cfsolve.Explainer(model, rows), rows, older, 1, n_jobs=1)
    assert not audit.flips["exact"].any()
    assert audit.overall["n_direct_low"] < audit.overall["n_direct_high"]
    assert "at least" in " ".join(audit.findings)


def test_nothing_flips_if_nothing_is_frozen():
    flips = run(sensitive=["a", "b"] * 45).flips
    assert flips.empty
    assert flips.columns.tolist() == ["n", "n_gain", "n_loss", "exact"]


@pytest.mark.parametrize(
    ("edit", "fault"),
    [
        (lambda lines: lines[-1].pop("flips"), "flips are not"),
        (lambda lines: lines[-1]["flips"]["counts"][0].__setitem__(3, 99), "flips are not"),
        (lambda lines: [line.update(stratum=0) for line in lines[1:-1]], "control features do not have"),
        (lambda lines: lines[1].update(stratum=-1), "damaged"),
    ],
)
def test_verify_covers_flips_and_controls(tmp_path, edit, fault):
    audit = run(1, control_features="savings", record=(path := tmp_path / "audit.jsonl"))
    assert cfsolve.load_record(path).adjusted_gaps.equals(audit.adjusted_gaps)
    assert cfsolve.verify(path, explainer(1))
    forge(path, edit)
    assert fault in repr(cfsolve.verify(path, explainer(1)))


def test_a_record_that_left_a_recoded_feature_free_fails_or_says_so(tmp_path, monkeypatch):
    path = tmp_path / "audit.jsonl"
    with monkeypatch.context() as patch:
        patch.setattr("cfsolve.analysis.audit.run.sensitive_in", lambda *_: [()])
        run(1, sensitive=population(1)[2]["job"].to_numpy(), record=path)
    assert "frozen features are not" in repr(cfsolve.verify(path, explainer(1)))
    forge(path, lambda lines: (lines[0].update(version=1), lines[-1].pop("flips")))
    assert cfsolve.verify(path, explainer(1))
    assert "Plans were allowed to change job" in repr(cfsolve.load_record(path))
