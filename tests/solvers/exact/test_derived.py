"""Derived columns follow their sources on every route, as brute force says they must."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier, VotingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, StandardScaler

from tests import cases, oracle
from tests.derived import FORMULAS, ratio_data, with_columns

MODELS = {
    "boosted": GradientBoostingClassifier(n_estimators=12, max_depth=3),
    "forest": RandomForestClassifier(n_estimators=4, max_depth=4),
    "logistic": make_pipeline(StandardScaler(), LogisticRegression()),
    "binned": make_pipeline(KBinsDiscretizer(4, strategy="uniform"), LogisticRegression()),
    "network": make_pipeline(StandardScaler(), MLPClassifier((6,), solver="lbfgs", max_iter=30)),
    "blend": VotingClassifier(
        [("trees", GradientBoostingClassifier(n_estimators=5)), ("line", LogisticRegression(max_iter=300))],
        voting="soft",
    ),
}
pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning", "ignore:Bins whose"),
]


def case_of(model, derived, seed, data=None, **keywords):
    data = with_columns(ratio_data(seed), derived) if data is None else data
    return cases.Case(cases.fit(model, data.fillna(0), seed), data, derived=derived, **keywords)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("formulas", FORMULAS)
def test_each_model_and_formula(model, formulas, request):
    case_of(MODELS[model], FORMULAS[formulas], cases.seed_of(request)).check_denied(caps=(1, 2, 3))


@pytest.mark.parametrize("model", ["boosted", "logistic"])
@pytest.mark.parametrize(
    "keywords",
    [
        {"bounds": {"dti": (0.4, 0.9), "ltv": (None, 1.5)}},
        {"cost": "squared"},
        {"cost": "certifai", "categorical": ["income"]},
        {"rules": [oracle.Rule("dti <= 0.5", ["dti"], lambda new, old: new["dti"] <= 0.5)]},
        {"rules": [oracle.Rule("ltv > old(ltv)", ["ltv"], lambda new, old: new["ltv"] > old["ltv"], ("ltv",))]},
        {"rules": [oracle.Rule("not changed(dti)", ["dti"], lambda new, old: new["dti"] == old["dti"])]},
        {"rules": [oracle.Rule("8 * dti <= loan", ["dti", "loan"], lambda new, old: 8 * new["dti"] <= new["loan"])]},
    ],
    ids=["bounds", "squared", "levels", "limit", "direction", "kept", "sum"],
)
def test_bounds_costs_and_rules(model, keywords, request):
    case = case_of(MODELS[model], FORMULAS["ratios"], cases.seed_of(request), **keywords)
    case.check_denied(caps=(1, 2, 3))


@pytest.mark.parametrize("model", ["boosted", "logistic"])
def test_missing_special_and_stale_values(model, request):
    seed, derived = cases.seed_of(request), FORMULAS["rounded"]
    data = cases.with_missing(with_columns(ratio_data(seed), derived), ["income", "dti"], seed)
    data["loan"] = data["loan"].mask(data.index % 5 == 0, -9)
    model = make_pipeline(SimpleImputer(add_indicator=True), MODELS[model])
    keywords = {"derived": derived, "fillable": ["income", "loan"], "special": {"loan": [-9]}}
    case = cases.Case(cases.fit(model, data, seed), data, **keywords)
    rows = [data[data[name].isna()].iloc[[0]] for name in ("income", "dti")] + [data.iloc[[0]], data.iloc[[5]]]
    for row in [*rows, data.dropna().iloc[[1]].assign(dti=1.234, ltv=0.1)]:
        case.check(row, k=2)


@pytest.mark.parametrize("model", ["boosted", "logistic"])
def test_narrow_and_whole_columns(model, request):
    derived = FORMULAS["ratios"] | {
        "owed": oracle.Derived("debt + loan / 2", ["debt", "loan"], lambda new, _: new["debt"] + new["loan"] / 2, 0)
    }
    data = with_columns(ratio_data(cases.seed_of(request)), derived)
    data = data.astype({"dti": "float32", "value": "float32", "owed": "int16"})
    case_of(MODELS[model], derived, cases.seed_of(request), data).check_denied(caps=(1, 2, 3))


@pytest.mark.parametrize("formulas", FORMULAS)
def test_the_black_box_search_follows_too(formulas, request):
    case = case_of(MODELS["boosted"], FORMULAS[formulas], cases.seed_of(request), bounds={"dti": (None, 1.2)})
    case.check_denied(routes=["genetic"], caps=(1, 2))


def test_a_stored_value_is_kept_bit_for_bit_until_a_source_changes():
    derived = {"dti": FORMULAS["ratios"]["dti"]}
    data = with_columns(ratio_data(0), derived)
    model = LogisticRegression().fit(data, data["value"] > 6)
    row = data[data["value"] == 6].iloc[[0]].assign(dti=0.123456789)
    result = cases.Case(model, data, derived=derived, mutable=["value"]).explainer.explain(row, True)
    assert (list(result.changes), result.effects) == (["value"], {})
    pd.testing.assert_series_equal(result.counterfactual["dti"], row["dti"], check_exact=True)
    assert np.isfinite(result.cost)
