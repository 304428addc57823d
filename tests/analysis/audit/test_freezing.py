"""A sensitive feature is frozen however it is coded, and nothing is frozen by chance."""

import numpy as np
import pandas as pd
import pytest

import cfsolve
from cfsolve.analysis.audit.freezing import sensitive_in
from cfsolve.analysis.audit.groups import group_rows
from tests.analysis.audit.audit_cases import population, run, threshold_model


@pytest.fixture(scope="module")
def people():
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "race": random.choice(list("abc"), 600, p=[0.6, 0.3, 0.1]),
            "sex": random.choice(["f", "m"], 600),
            "age": random.integers(18, 70, 600),
            "income": random.random(600),
            "town": random.integers(0, 20, 600),
        }
    )


def held(rows, given):
    schema = cfsolve.Schema.infer(rows)
    return set().union(*sensitive_in(rows, schema, *group_rows(rows, schema, given)))


def test_an_array_or_a_renamed_series_freezes_its_feature():
    rows = population(1)[2]
    for given in (rows["job"].to_numpy(), rows["job"].str.upper().tolist(), rows["job"].rename("trade")):
        audit = run(1, sensitive=given)
        assert audit.frozen == ("job",)
        assert not any("job" in result.changes for result in audit.results)
        assert len(audit.direct_dependence)


def test_no_plan_changes_a_dummy_of_the_raw_column(people, tmp_path):
    rows = pd.get_dummies(people[["income", "race"]], dtype=int).head(100)
    model = threshold_model(rows.columns, [1, 0, 9, 0], 2)
    audit = cfsolve.audit(cfsolve.Explainer(model, rows), rows, people["race"].rename("origin"), 1, n_jobs=1)
    assert audit.by_group["recourse_high"].dropna().to_dict() == {"a": 0, "c": 0}
    audit.save(tmp_path / "audit.jsonl")
    assert cfsolve.verify(tmp_path / "audit.jsonl", model)


def test_recodings_are_found(people):
    race = people["race"].to_numpy()
    assert held(people, pd.cut(people["age"], [0, 30, 50, 99]).to_numpy()) == {"age"}
    assert held(people, (people["income"] > 0.7).to_numpy()) == {"income"}
    assert held(people, (people["town"] % 2).to_numpy()) == {"town"}
    assert held(people, (people["sex"] + (people["age"] > 40).astype(str)).to_numpy()) == {"sex", "age"}
    assert held(people.drop(columns="race").assign(b=race == "b", one=1), race) == {"b"}
    assert held(people, race == "a") == {"race"}
    assert held(people, (people["race"] + people["sex"]).to_numpy()) == {"race", "sex"}
    assert held(people.assign(race=race == "b", code=people["race"].map(ord)), race) == {"race", "code"}
    assert held(people, np.where(np.arange(600) % 9 == 0, None, race + "!")) == {"race"}
    assert held(people, np.where(np.arange(600) == 5, np.where(race == "a", "B", "A"), people["race"].str.upper())) == {
        "race"
    }
    assert held(people.head(4), people["age"].head(4).to_numpy()) == {"age"}


@pytest.mark.parametrize("size", [4, 12, 60, 600])
def test_random_groups_freeze_nothing(people, size):
    random = np.random.default_rng(size)
    for _ in range(10):
        rows = people.sample(size, random_state=random)
        groups = random.choice(["x", "y"], size, p=[0.8, 0.2])
        assert not held(rows, groups)
    assert not held(pd.concat([people[["income", "age"]]] * 30), np.tile(people["sex"], 30))


def test_a_strong_proxy_is_not_frozen(people):
    proxy = np.where(np.arange(600) % 25 == 0, people["sex"] == "m", people["sex"] == "f")
    assert not held(people.drop(columns="sex").assign(proxy=proxy), people["sex"])
