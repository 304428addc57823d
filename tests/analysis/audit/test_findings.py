"""Findings, adjusted gaps, profiles and comparisons of audits, on a population whose truth is known by hand."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cfsolve
from tests.analysis.audit.audit_cases import threshold_model


@cache
def people(seed=0):
    """Group b has more defaults, which bar a loan from two on. Pay has nothing to do with the group."""
    random = np.random.default_rng(seed)
    group = random.choice(["a", "b"], 1200, p=[0.7, 0.3])
    defaults = random.binomial(3, np.where(group == "b", 0.45, 0.15))
    return pd.DataFrame({"pay": random.integers(0, 21, 1200), "defaults": defaults, "race": group})


def denied(rows, cut=4.5):
    return rows["pay"] - 8 * rows["defaults"] < cut


def run(rows=None, groups="race", cut=4.5, target=1, free=("pay",), **keywords):
    rows = people() if rows is None else rows
    schema = cfsolve.Schema.infer(people()[["pay", "defaults"]], mutable=free)
    explainer = cfsolve.Explainer(threshold_model(["pay", "defaults"], [1, -8], cut), schema)
    return cfsolve.audit(explainer, rows, groups, target, n_jobs=1, **keywords)


@pytest.mark.parametrize("reference", ["a", "b"])
def test_disparities_come_first_in_order_with_counts_and_ratios(reference):
    rows, findings = people(), run(reference=reference).findings
    counts = denied(rows).groupby(rows["race"]).agg(["sum", "size", "mean"])
    (a, b), (_, size) = counts["mean"], counts["size"]
    assert findings[0].startswith("Rows with race = b are denied more often than rows with race = a")
    assert f"{b:.1%} ({counts['sum']['b']} of {size}) against {a:.1%}" in findings[0]
    assert f"{b / a:.2f} times" in findings[0]
    assert f"race = b are accepted {(1 - b) / (1 - a):.2f} times" in findings[1]
    assert "is below four-fifths" in findings[1]
    assert findings[2].startswith("Rows with race = b are locked out")
    assert f"({((rows['race'] == 'b') & (rows['defaults'] >= 2)).sum()} of {size})" in findings[2]


def test_a_tiny_groups_noisy_gap_does_not_lead():
    rows = pd.concat([people(), pd.DataFrame({"pay": 0, "defaults": 0, "race": ["c"] * 14})], ignore_index=True)
    audit = run(rows)
    gaps = audit.gaps.xs("denial_rate", level="measure")
    assert gaps.loc["c", "difference"] > gaps.loc["b", "difference"]
    assert audit.findings[0].split()[4] == gaps["ci_low"].idxmax()


def test_with_no_disparity_it_says_what_the_sample_could_have_shown():
    rows = people().head(400).assign(race=["a", "b"] * 200)
    audit = run(rows)
    assert not audit.gaps["significant"].any()
    assert audit.findings[0].startswith("No significant difference")
    assert not any("race = " in finding for finding in audit.findings)
    points = float(audit.findings[1].split("a gap of ")[1].split()[0])
    base = denied(rows)[rows["race"] == "a"].mean()
    for extra, expected in ((0, True), (-1, False)):
        count = round(200 * base + (2 * points + extra) * (1 if base <= 0.5 else -1))
        planted = rows.copy()
        planted.loc[rows["race"] == "b", ["pay", "defaults"]] = [[0, 0]] * count + [[20, 0]] * (200 - count)
        assert run(planted).gaps.loc[("b", "denial_rate"), "significant"] == expected


def test_no_false_all_clear(tmp_path):
    assert "lower bound" not in repr(run())
    audit = run(free=None)
    audit.to_html(tmp_path / "audit.html")
    page = (tmp_path / "audit.html").read_text()
    assert any("only a lower bound" in finding for finding in audit.findings)
    assert page.index("only a lower bound") < page.index("<svg")


def test_with_no_target_nobody_is_called_denied(tmp_path):
    audit = run(target=None, control_features="defaults")
    audit.to_html(tmp_path / "audit.html")
    text = (repr(audit) + (tmp_path / "audit.html").read_text()).lower()
    assert "denied" not in text
    assert "denies" not in text


def test_adjusted_gaps_give_each_group_the_whole_samples_mix():
    rows = people()
    strata = np.minimum(rows["defaults"], 2)
    audit = run(control_features=strata.to_numpy())
    mix = strata.value_counts(normalize=True)
    rates = denied(rows).groupby([strata, rows["race"]]).mean().unstack().mul(mix, axis=0).sum()
    adjusted = audit.adjusted_gaps.loc["b"]
    assert adjusted.loc["denial_rate", "difference"] == pytest.approx(rates["b"] - rates["a"])
    assert adjusted.loc["locked_out", "difference"] == pytest.approx(0)
    weights = strata.map(mix) / strata.groupby([strata, rows["race"]]).transform("size")
    planned = denied(rows) & (rows["defaults"] < 2)
    costs = (5 + 8 * rows["defaults"] - rows["pay"]) / 20
    a, b = (np.average(costs[which], weights=weights[which]) for g in "ab" for which in [planned & (rows["race"] == g)])
    assert adjusted.loc["burden", "difference"] == pytest.approx(b - a, abs=1e-5)
    assert not adjusted["significant"].any()
    assert any("is no longer significant" in finding for finding in audit.findings)
    assert audit.gaps.equals(run().gaps)
    assert run().adjusted_gaps.empty


def test_a_gap_that_the_controls_do_not_explain_remains_and_nothing_is_frozen():
    audit = run(control_features=pd.cut(people()["pay"], 3))
    assert audit.adjusted_gaps.loc[("b", "denial_rate"), "significant"]
    assert audit.frozen == ()
    assert audit.overall["recourse_low"] > 0


def test_a_stratum_that_a_group_lacks_is_left_out_and_counted():
    rows = people()
    only_a = (rows["race"] == "a") & (rows["pay"] < 5)
    line = run(control_features=only_a).adjusted_gaps.loc[("b", "denial_rate")]
    rates = denied(rows)[~only_a].groupby(rows["race"]).mean()
    assert [line["difference"], line["coverage"]] == pytest.approx([rates["b"] - rates["a"], 1 - only_a.mean()])
    assert "cannot be measured" in repr(run(control_features="race"))


def test_a_profile_describes_who_is_locked_out():
    locked = (people()["defaults"] >= 2).sum()
    assert run().profiles.to_numpy().tolist() == [["defaults >= 2", locked, locked, True]]
    assert run(free=None).profiles.empty


def test_profiles_have_exact_counts_on_awkward_columns():
    random = np.random.default_rng(0)
    rows = pd.DataFrame(
        {
            "debt ratio": random.integers(0, 10, 500).astype("float32") / 10,
            "class": random.choice(["it's", "b", "c"], 500),
            "score": np.where(random.random(500) < 0.1, np.nan, 1.0),
        }
    )
    rows["debt ratio"] = rows["debt ratio"].round(1)

    def model(table):
        barred = ((table["debt ratio"] > 0.65) & (table["class"] == "it's")) | table["score"].isna()
        return (~barred).astype(int)

    audit = cfsolve.audit(cfsolve.Explainer(model, rows), rows, np.zeros(500), 1, k=0, n_jobs=1)
    assert set(audit.profiles["conditions"].str.count(" and ")) == {0, 1}
    for conditions, n, n_locked_out, _ in audit.profiles.itertuples(index=False):
        meeting = rows.query(conditions, engine="python")
        assert n == n_locked_out == len(meeting) == (model(meeting) == 0).sum()


def test_two_models_on_the_same_rows_are_paired_in_any_order():
    rows, current = people(), run()
    candidate = run(cut=3.5)
    changes = candidate.against(current)
    line = changes.loc[("b", "locked_out")]
    gaps = [audit.gaps.loc[("b", "locked_out"), "difference"] for audit in (candidate, current)]
    assert line[["gap", "other_gap", "difference"]].tolist() == pytest.approx([*gaps, gaps[0] - gaps[1]])
    assert line["paired"]
    assert line["significant"]
    shuffled = candidate.against(run(rows.sample(frac=1, random_state=0), reference="b"))
    pd.testing.assert_frame_equal(shuffled, changes)
    unpaired = candidate.against(run(rows.set_axis(rows.index + 5000)))
    widths = [(each["ci_high"] - each["ci_low"])["b", "denial_rate"] for each in (changes, unpaired)]
    assert widths[0] < widths[1] / 2
    assert not current.against(current)["significant"].any()


def test_rows_with_a_derived_column_are_paired():
    rows = people().assign(spare=lambda rows: rows["pay"] - 8 * rows["defaults"])
    schema = cfsolve.Schema.infer(rows.drop(columns="race"), mutable=["pay"], derived={"spare": "pay - 8 * defaults"})
    explainers = [cfsolve.Explainer(lambda rows, cut=cut: rows["spare"] > cut, schema) for cut in (4.5, 3.5)]
    current, candidate = (cfsolve.audit(each, rows.head(200), "race", True, n_jobs=1) for each in explainers)
    assert candidate.against(current).loc[("b", "denial_rate"), "paired"]


def test_two_periods_with_the_same_labels_are_not_paired():
    changes = run().against(run(people(1)))
    assert not changes["paired"].any()
    assert not changes["significant"].any()
    with pytest.raises(cfsolve.CfsolveError, match="no rows in the reference group 'a'"):
        run().against(run(groups=people()["race"].str.upper()))


def test_a_version_1_record_gives_the_new_report(tmp_path):
    audit = cfsolve.load_record(Path(__file__).parents[2] / "results/records/version_1_audit.jsonl")
    audit.to_html(tmp_path / "audit.html")
    assert "no counts from group to group" in (tmp_path / "audit.html").read_text()
    assert audit.by_group["locked_out_low"].tolist() == [1 / 3, 0]
    assert "1 would be accepted if only their male differed" in repr(audit)
    assert audit.flips.empty
    audit.save(tmp_path / "again.jsonl")
    assert cfsolve.load_record(tmp_path / "again.jsonl").findings == audit.findings
