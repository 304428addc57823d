"""Rules in the exact solvers, against brute force. `Case.check` puts each question to both routes."""

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from tests.cases import GROUPS, Case, encoder, fit, mixed_data, numeric_data, outcome, restrictions, with_missing
from tests.oracle import Rule
from tests.solvers.rule_cases import RULES, changed, exact, some_rules

pytestmark = pytest.mark.slow

MODELS = {"forest": RandomForestClassifier(5, max_depth=5, random_state=0), "linear": LogisticRegression(max_iter=500)}
each_model = pytest.mark.parametrize("family", MODELS)


def columns_of(rule):
    return {*rule.reads, *rule.reads_old}


@pytest.fixture(scope="module")
def fitted():
    data = mixed_data(0)
    return data, {name: fit(model, data, 0, encoding="onehot") for name, model in MODELS.items()}


@each_model
@pytest.mark.parametrize("name", RULES)
def test_each_form_of_rule(fitted, name, family):
    data, models = fitted
    # Everything else is dear, so the cheapest plans are those that the rule speaks of.
    dear = {
        column: 20 for column in ["age", "income", "debt", "job", "savings"] if column not in columns_of(RULES[name])
    }
    case = Case(models[family], data, groups=GROUPS, rules=[RULES[name]], weights=dear)
    for row, k in zip(case.denied(None, 3), (2, 2, 3), strict=True):
        case.check(row, None, k)


@each_model
@pytest.mark.parametrize("seed", range(4))
def test_several_rules_with_other_restrictions(family, seed):
    data = mixed_data(seed)
    model = fit(MODELS[family], data, seed, n_classes=2 + seed % 2, encoding="onehot")
    cost = ["range", "mad", "percentile", "certifai"][seed]
    case = Case(model, data, rules=some_rules(seed), cost=cost, **restrictions(data, seed))
    first, second, third = case.denied(1, 3)
    case.check(first, 1, 3)
    case.check(second, None, 2)
    case.check(third, 1, 3, minimize="changes")


@each_model
def test_rules_change_the_answers(fitted, family):
    data, models = fitted
    free = Case(models[family], data, groups=GROUPS)
    ruled = Case(models[family], data, groups=GROUPS, rules=[RULES[name] for name in ("equal", "together", "level")])
    assert any(ruled.check(row, 1, 2).optimum > free.oracle.solve(row, 1, 2).optimum for row in free.denied(1, 4))


@each_model
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_operands_off_the_grid_or_out_of_bounds(family, dtype):
    data = numeric_data(1).astype({"income": dtype, "debt": dtype})
    model = fit(MODELS[family], data, 1)
    for names in (["decimal_tie", "old"], ["unequal", "together"], ["equal", "division"]):
        case = Case(model, data, rules=[RULES[name] for name in names])
        for row, income, debt in zip(case.denied(None, 3), (0.83, 1 / 3, 2.0), (1.5, 7.0, 1e-9), strict=True):
            case.check(row.assign(income=income, debt=debt).astype(data.dtypes), None, 3)


@each_model
@pytest.mark.parametrize("fillable", [[], ["income", "debt", "job"]])
def test_missing_operands_and_fills(family, fillable):
    data = with_missing(mixed_data(2), ["income", "debt", "job"], 2, share=0.4)
    steps = encoder(data, SimpleImputer(), OneHotEncoder(handle_unknown="ignore"))
    model = make_pipeline(steps, MODELS[family]).fit(data, outcome(data, 2))
    gappy = data[data.isna().any(axis=1)]
    cheap = dict.fromkeys(fillable, 0.05)
    lists = (["at_most", "old", "category"], ["together", "only_old", "old_category"], ["equal", "same_category"])
    for i, names in enumerate(lists):
        case = Case(model, data, groups=GROUPS, fillable=fillable, weights=cheap, rules=[RULES[name] for name in names])
        for position in range(3 * i, 3 * i + 3):
            case.check(gappy.iloc[[position]], None, 2)


@each_model
def test_flags_coded_categories_and_columns_that_the_model_ignores(family):
    rng = np.random.default_rng(3)
    data = numeric_data(3).assign(owner=rng.random(200) < 0.5, code=rng.choice([1, 5, 10], 200))
    data = data.assign(effort=rng.integers(0, 3, 200))
    steps = encoder(data[["age", "income", "debt", "balance", "owner", "code"]], "passthrough", OneHotEncoder())
    model = make_pipeline(steps, MODELS[family]).fit(data, outcome(data, 3))
    rules = [
        Rule("if owner then balance >= 0", ["owner", "balance"], lambda n, o: ~n.owner | (n.balance >= 0)),
        Rule("code + 2 * owner <= 8 * income", ["code", "owner", "income"],
             lambda n, o: exact(n.code + 2 * n.owner) <= 8 * exact(n.income)),
        Rule("if changed(debt) then changed(effort)", ["debt", "effort"],
             lambda n, o: ~changed(n, o, "debt") | changed(n, o, "effort")),
    ]  # fmt: skip
    case = Case(model, data, categorical=["code"], rules=rules)
    for row in case.denied(None, 4):
        case.check(row, None, 3)


def test_cpsat_goes_on_from_a_rule_search_that_stopped_early(fitted, monkeypatch):
    monkeypatch.setattr("cfsolve.solvers.exact.rules.search._MOST_STEPS", 3)
    data, models = fitted
    case = Case(models["forest"], data, groups=GROUPS, rules=[RULES[name] for name in ("equal", "together", "level")])
    solvers = set()
    for row in case.denied(1, 4):
        case.check(row, 1, 2)
        solvers.add(case.explainer.explain(row, 1, 2, backend="exact").solved_by)
    assert "cpsat" in solvers
