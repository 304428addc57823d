"""Derived columns in results, the recourse tools, comparisons, audits and records, and as outputs of steps."""

import itertools
import json
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import cfsolve
from tests import cases
from tests.derived import RATIOS, ratio_data, with_columns

pytestmark = pytest.mark.slow

DTI = {"dti": RATIOS["dti"]}
ESTIMATORS = [GradientBoostingClassifier(n_estimators=10), make_pipeline(StandardScaler(), LogisticRegression())]


@pytest.fixture(scope="module")
def case():
    """The model reads nothing but the ratio, and approves up to 0.5."""
    data = with_columns(ratio_data(0), DTI)
    return cases.Case(DecisionTreeClassifier().fit(data, data["dti"] <= 0.5), data, derived=DTI)


@pytest.fixture
def row(case):
    return case.data.iloc[[0]].assign(debt=6, income=8, dti=0.75)


def test_a_result_lists_the_ratio_as_an_effect(case, row):
    result = case.explainer.restrict(immutable=["loan"]).explain(row, True, k=1)
    assert (result.changes, result.effects, result.n_changes) == ({"debt": (6, 4)}, {"dti": (0.75, 0.5)}, 1)
    assert result.counterfactual["dti"].tolist() == [0.5]
    assert "So dti: 0.75 -> 0.5" in repr(result)
    assert re.search(r"dti .*from 0\.75 to 0\.5", result.to_text())
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["effects"] == {"dti": [0.75, 0.5]}


def test_the_recourse_tools_follow_the_ratio(case, row):
    explainer = case.explainer
    assert [plan.changes for plan in explainer.alternatives(row, True, k=1)] == [{"debt": (6, 4)}, {"income": (8, 12)}]
    assert explainer.frontier(row, True)[0].effects == {"dti": (0.75, 0.5)}
    assert explainer.safe_ranges(explainer.explain(row, True, k=1)) == {"debt": (0, 4)}
    bounded = explainer.restrict(bounds={"dti": (0.25, None)})
    assert bounded.safe_ranges(bounded.explain(row, True, k=1)) == {"debt": (2, 4)}
    blocking = explainer.restrict(bounds={"dti": (0.6, None)}).diagnose(row, True).blocking
    assert list(map(str, blocking)) == ["the bounds of dti"]


def test_safe_ranges_of_two_sources_hold_together(case, row):
    explainer = case.explainer.restrict(bounds={"debt": (5, None), "income": (None, 11)})
    ranges = explainer.safe_ranges(explainer.explain(row, True))
    assert set(ranges) == {"debt", "income"}
    assert all(debt / income <= 0.5 for debt, income in itertools.product(ranges["debt"], ranges["income"]))


def test_a_stale_ratio_is_not_allowed(case, row):
    answers = pd.concat(
        [row.assign(debt=4, dti=0.5), row.assign(debt=4), row.assign(dti=0.5), row.assign(debt=5, dti=0.625)]
    )
    graded = cfsolve.compare(case.explainer, row, True, k=1, candidates=answers, n_jobs=1).to_frame()
    assert graded["verdict"].tolist() == ["optimal", "not_allowed", "not_allowed", "invalid"]
    assert graded["reason"].iloc[1] == "dti is 0.75, but its sources give 0.5"


def test_records_keep_the_effects_and_verify(case, tmp_path):
    results = case.explainer.explain_many(case.data.head(12), True, k=2, n_jobs=1)
    results.save(tmp_path / "record.jsonl")
    loaded = cfsolve.load_record(tmp_path / "record.jsonl")
    assert any(result.effects for result in results)
    assert [result.effects for result in loaded] == [result.effects for result in results]
    assert cfsolve.verify(tmp_path / "record.jsonl", case.model).ok


def test_an_audit_sees_a_sensitive_feature_through_a_ratio():
    data = ratio_data(1).assign(children=np.arange(200) % 2)
    data["each"] = data["income"] / (1 + data["children"])
    model = DecisionTreeClassifier().fit(data[["debt", "each"]], data["each"] > 5)
    explainer = cfsolve.Explainer(model, cfsolve.Schema.infer(data, derived={"each": "income / (1 + children)"}))
    audit = cfsolve.audit(explainer, data, "children", target=True, k=1, n_jobs=1)
    assert audit.flips.loc[(1, 0), "n_gain"] == ((data["children"] == 1) & data["income"].between(6, 10)).sum()
    assert not any("children" in result.changes for result in audit.results)


def add_ratio(table):
    return table.assign(dti=table["debt"] / table["income"])


def piped(step, estimator):
    data = ratio_data(2)
    return make_pipeline(step, estimator).fit(data, cases.outcome(add_ratio(data), 2)), data


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_ratio_made_by_a_vouched_step_is_proved(estimator):
    case = cases.Case(*piped(FunctionTransformer(add_ratio), estimator), derived=DTI, columnwise=True)
    case.check_denied(routes=["exact"], caps=(1, 2, 3))


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize(
    "divide", [lambda t: add_ratio(t)[["dti"]], lambda t: (t["debt"] / t["income"]).to_numpy()[:, None]]
)
def test_a_step_that_is_given_just_its_sources_needs_no_word(divide, estimator):
    parts = [("ratio", FunctionTransformer(divide), ["debt", "income"]), ("rest", "passthrough", ["debt", "loan"])]
    case = cases.Case(*piped(ColumnTransformer(parts), estimator), derived=DTI)
    case.check_denied(routes=["exact"], caps=(1, 2, 3))


def test_a_step_that_contradicts_its_formula_is_refused():
    model, data = piped(FunctionTransformer(add_ratio), ESTIMATORS[0])
    with pytest.raises(cfsolve.CfsolveError, match=r"add_ratio\) contradicts dti .* a row with debt = \d+, income = "):
        cfsolve.Explainer(model, cfsolve.Schema.infer(data, derived={"dti": "debt / (income + 1)"}), columnwise=True)


def test_a_step_that_rounds_governs():
    step = FunctionTransformer(lambda table: add_ratio(table).round({"dti": 1}))
    case = cases.Case(*piped(step, ESTIMATORS[0]), derived=DTI, columnwise=True)
    case.check_denied(routes=["auto"], caps=(1, 2))
    with pytest.raises(cfsolve.UnsupportedModelError, match="rounds 'dti' otherwise"):
        case.explainer.explain(case.data.iloc[0], backend="exact")


def test_a_name_that_nothing_uses_is_refused(case):
    schema = cfsolve.Schema.infer(case.data, derived={"ltv": "loan / value"})
    with pytest.raises(cfsolve.CfsolveError, match="Nothing uses the derived name 'ltv'"):
        cfsolve.Explainer(case.model, schema)
    assert cfsolve.Explainer(case.model, schema.restrict(rules=["ltv <= 0.8"])).schema.derived


def test_a_derived_column_is_never_read_on_a_grid(case, row):
    spike = ColumnTransformer([("spike", FunctionTransformer(lambda dti: (dti - 2 / 3).abs() < 1e-9), ["dti"])])
    model = make_pipeline(spike, DecisionTreeClassifier()).fit(case.data, case.data["dti"] == 2 / 3)
    cases.Case(model, case.data, derived=DTI).check(row, True, 2, routes=["auto"])
