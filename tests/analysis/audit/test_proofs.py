"""What an audit proves about every possible person: the effects, and the profiles of who is locked out."""

import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

import cfsolve
from cfsolve.analysis.audit.profiles import Profile, ProfileCondition
from cfsolve.analysis.audit.proofs import prove
from tests.cases import xgboost

VALUES = {"age": range(20, 26), "income": range(1, 9), "debt": range(4), "male": [0, 1]}
EVERYONE = pd.DataFrame(itertools.product(*VALUES.values()), columns=list(VALUES))
ACCEPTED = (EVERYONE.income + EVERYONE.age - EVERYONE.debt + 2 * EVERYONE.male > 28).astype(int)
LIMITS = {"immutable": ["age", "male"], "max_change": {"income": 1, "debt": 1}, "decrease_only": ["debt"]}


def audited(estimator, k=1, **keywords):
    model = estimator.fit(EVERYONE, ACCEPTED)
    explainer = cfsolve.Explainer(model, cfsolve.Schema.infer(EVERYONE, **LIMITS))
    return explainer, cfsolve.audit(explainer, EVERYONE, "male", target=1, k=k, n_jobs=1, **keywords)


@pytest.mark.parametrize("k", [1, None])
@pytest.mark.parametrize("estimator", [xgboost(), RandomForestClassifier(4, random_state=0), LogisticRegression()])
def test_a_profile_is_proved_just_where_everyone_in_it_is_locked_out(estimator, k):
    explainer, audit = audited(estimator, k)
    locked_out = np.array([result.status == "infeasible" for result in audit.results])
    ends = itertools.product(range(20, 25), range(1, 7), range(4))
    # Each claims to be right about its rows, so that only the proof can turn it down.
    profiles = [
        Profile(
            (
                ProfileCondition("age", "<=", age),
                ProfileCondition("income", "<=", income),
                ProfileCondition("debt", ">=", debt),
            ),
            1,
            1,
        )
        for age, income, debt in list(ends)[::3]
    ]
    truth = {each.text for each in profiles if locked_out[EVERYONE.eval(each.text)].all()}
    assert 0 < len(truth) < len(profiles)
    assert set(prove(explainer, audit.record, profiles).profiles) == truth


def test_a_move_between_categories_and_a_fill_widen_a_profile():
    data = pd.DataFrame(itertools.product(["a", "b", "c"], [1.0, 2.0, np.nan], [0, 1]), columns=["job", "debt", "male"])
    data = pd.concat([data.astype({"job": "category"})] * 8, ignore_index=True)
    model = xgboost(enable_categorical=True).fit(data, (data.job == "c") & (data.debt == 1))
    profiles = [
        Profile((ProfileCondition("job", "==", "a"),), 1, 1),
        Profile((ProfileCondition("debt", "missing"),), 1, 1),
    ]
    for keywords, expected in [({"transitions": {"job": {"a": ["b"]}}}, profiles), ({"fillable": ["debt"]}, [])]:
        explainer = cfsolve.Explainer(model, cfsolve.Schema.infer(data, **keywords))
        audit = cfsolve.audit(explainer, data, "male", target=1, n_jobs=1)
        assert prove(explainer, audit.record, profiles).profiles == tuple(each.text for each in expected)


def test_the_report_and_the_record_keep_the_proofs(tmp_path):
    explainer, audit = audited(xgboost(), record=tmp_path / "audit.jsonl")
    own = cfsolve.effect(explainer, "male", target=1)
    assert audit.effects.loc["male", ["low", "high", "proved"]].tolist() == [own.low, own.high, True]
    assert any(f"by {own.low:+.3g} to {own.high:+.3g}" in finding for finding in audit.findings)
    audit.to_html(tmp_path / "audit.html")
    assert "How any increase in male moves the log-odds of 1" in (tmp_path / "audit.html").read_text()
    assert audit.profiles.proved.tolist() == (audit.profiles.n == audit.profiles.n_locked_out).tolist()
    again = cfsolve.load_record(tmp_path / "audit.jsonl")
    assert again.effects.equals(audit.effects)
    assert again.profiles.equals(audit.profiles)
    assert cfsolve.verify(tmp_path / "audit.jsonl", explainer).ok


def test_verify_works_the_proofs_out_again(tmp_path):
    explainer, audit = audited(xgboost())
    record = audit.record
    (effect,) = record.proofs.effects
    false_profiles = tuple(audit.profiles.conditions[~audit.profiles.proved])
    assert false_profiles
    record.proofs = record.proofs._replace(
        effects=(effect._replace(high=0.1, high_found=0.1),), profiles=false_profiles
    )
    audit.save(tmp_path / "audit.jsonl")
    faults = [fault.what for fault in cfsolve.verify(tmp_path / "audit.jsonl", explainer).faults]
    assert faults[0] == "the effect of 'male' is not as recorded"
    assert len(faults) == 1 + len(false_profiles)
