"""statsmodels' generalised linear models, by formula and with a constant."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from typer.testing import CliRunner

import cfsolve
from cfsolve.cli import COMMANDS
from cfsolve.cli.app import build_app
from cfsolve.errors import UnsupportedModelError
from tests.cases import ROUTES, amount, mixed_data, numeric_data, outcome, package_target
from tests.oracle import Between, Oracle, Probability, assert_matches

DATA = mixed_data(0).drop(columns=["degree", "savings"]).rename(columns={"debt": "card debt"})
TABLE = DATA.assign(y=outcome(DATA, 0) ^ (DATA.index % 7 == 0), amount=amount(DATA, 0))
NUMBERS = numeric_data(0)
LINKS = sm.families.links


def check(results, data, predict, targets, **keywords):
    """Hold the answers to brute force on `predict`, which gives the model's own mean for some rows."""
    explainer = cfsolve.Explainer(results, cfsolve.Schema.infer(data, **keywords))
    explainer = pickle.loads(pickle.dumps(explainer)) if not hasattr(results.model, "formula") else explainer

    def mean(rows):
        return np.asarray(predict(rows.reset_index(drop=True)))

    def probabilities(rows):
        return np.column_stack([1 - mean(rows), mean(rows)])

    for target in targets:
        oracle = Oracle(mean if isinstance(target, Between) else probabilities, data, **keywords)
        row = data[~oracle.meets(data, target, None)].head(1)
        truth = oracle.solve(row, target, 2)
        assert truth.valid.any()
        for route in ROUTES:
            assert_matches(explainer.explain(row, package_target(target), k=2, backend=route), truth)


@pytest.mark.parametrize(
    "formula",
    [
        "age + income + Q('card debt') + job + C(years)",
        "np.log(income) + np.log1p(Q('card debt')) + age + I(age**2) + C(job, Sum) + years - 1",
        "bs(income, df=4) + cr(age, df=3) + I(Q('card debt') > 1) + center(years) + age:I(age > 23) + job",
    ],
)
def test_formulas(formula):
    results = smf.logit(f"y ~ {formula}", TABLE).fit(disp=0)
    keywords = {"steps": {"years": 4}} if "C(years)" in formula else {}
    check(results, DATA, results.predict, [1, Between(0.7, 1)], **keywords)


@pytest.mark.parametrize("link", [None, LINKS.Probit, LINKS.CLogLog, LINKS.LogLog, LINKS.Cauchy])
def test_links_with_a_constant(link):
    y, exog = outcome(NUMBERS, 0), sm.add_constant(NUMBERS, prepend=False)
    results = sm.GLM(y, exog, sm.families.Binomial(link())).fit() if link else sm.Probit(y, exog).fit(disp=0)
    check(results, NUMBERS, lambda rows: results.predict(rows.assign(const=1)), [1, Probability(0, at_least=0.7)])


@pytest.mark.parametrize("family", [None, sm.families.Gamma(LINKS.Log()), sm.families.Poisson()])
def test_regressions(family):
    formula = "amount ~ age + income + Q('card debt') + job + years"
    results = (smf.glm(formula, TABLE, family=family) if family else smf.ols(formula, TABLE)).fit()
    check(results, DATA, results.predict, [Between(1.4, 1.6)])


def test_rows_may_have_the_constant_or_lack_it():
    y, numbers = outcome(NUMBERS, 0), NUMBERS.astype(float)
    costs = set()
    for data in (numbers, numbers.to_numpy()):
        results = sm.Logit(y, sm.add_constant(data)).fit(disp=0)
        denied = int(np.argmin(results.predict() > 0.5))
        for given in (data, sm.add_constant(data), *([data.iloc[:, ::-1]] if data is numbers else [])):
            result = cfsolve.Explainer(results, given).explain(given[denied : denied + 1], 1, backend="exact")
            costs.add(round(result.cost, 9))
    assert len(costs) == 1
    assert costs.pop() > 0


def halved(values):
    return values / 2


@pytest.mark.parametrize(
    ("term", "reason"),
    [
        ("age:income", "interaction of 'age' and 'income'"),
        ("I(income / age)", "interaction"),
        ("I(income - income.mean())", "row by row"),
        ("I(income / np.max(income))", "row by row"),
        ("halved(income)", "row by row"),
    ],
)
def test_terms_that_are_refused_by_name(term, reason):
    explainer = cfsolve.Explainer(smf.logit(f"y ~ age + {term}", TABLE).fit(disp=0), DATA)
    with pytest.raises(UnsupportedModelError, match=reason) as refusal:
        explainer.explain(DATA.head(1), backend="exact")
    assert term in str(refusal.value)


@pytest.mark.filterwarnings("ignore:The InversePower link")
def test_other_models_are_searched_as_black_boxes():
    gamma = smf.glm("amount ~ age + income", TABLE, family=sm.families.Gamma()).fit()
    result = cfsolve.Explainer(gamma, DATA).explain(DATA.head(1), cfsolve.Between(gamma.fittedvalues.max() - 0.05))
    assert "the link InversePower cannot be read" in str(result)
    several = sm.MNLogit(outcome(NUMBERS, 0, 3), NUMBERS).fit(disp=0)
    plan = cfsolve.Explainer(several, NUMBERS).explain(NUMBERS.head(1), 2, k=2).counterfactual
    assert several.predict(plan).to_numpy().argmax() == 2


def test_a_missing_value_is_an_error_and_an_edit_is_noticed():
    results = smf.logit("y ~ age + income", TABLE).fit(disp=0)
    explainer = cfsolve.Explainer(results, DATA)
    with pytest.raises(cfsolve.CfsolveError, match="missing or infinite"):
        explainer.explain(DATA.head(1).assign(income=np.nan), 1)
    results._results.params[0] -= 100
    assert explainer.explain(DATA.head(1), 1).status == "infeasible"


def test_a_pickle_on_the_command_line_and_its_record(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    results = smf.logit("y ~ age + np.log(income) + job + C(years)", TABLE).fit(disp=0)
    results.save("model.pkl")
    TABLE.to_csv("train.csv", index=False)
    TABLE[results.predict() < 0.5].head(3).to_csv("rows.csv", index=False)
    options = "explain model.pkl --allow-pickle --data train.csv --rows rows.csv --target 1 --backend exact -j 1"
    outcome = CliRunner().invoke(build_app(COMMANDS), [*options.split(), "-o", "out.csv", "--record", "record.jsonl"])
    assert outcome.exit_code == 0, outcome.output
    assert pd.read_csv("out.csv").status.tolist() == ["optimal"] * 3
    results.summary()  # This fills the results' cache, which is no part of the model.
    assert cfsolve.verify("record.jsonl", results, prove=True, n_jobs=1).ok
    refitted = smf.logit("y ~ age + np.log(income) + job + C(years)", TABLE[1:]).fit(disp=0)
    assert "not the one" in cfsolve.verify("record.jsonl", refitted).faults[0].what
