"""`Schema.suggest` finds planted relations, and invents none."""

import numpy as np
import pandas as pd
import pytest

import cfsolve
from cfsolve import Schema


def sources(seed, n=600):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "income": rng.lognormal(8, 0.4, n).round(),
            "debt": rng.gamma(2, 400, n).round() * (rng.random(n) < 0.8),
            "rent": rng.uniform(200, 900, n).round(2),
            "months": rng.choice([12, 24, 36, 60], n),
            "cards": rng.poisson(2, n),
            "bonus": rng.integers(1, 900, n) * (rng.random(n) < 0.15),
            "score": rng.normal(size=n),
            "job": rng.choice(["clerk", "cook", "nurse"], n),
        }
    )


def suggested(data, **keywords):
    return Schema.suggest(data, np.arange(len(data)) % 2 == 0, **keywords)


def formulas(schema):
    return {each.name: each.formula.text for each in schema.derived}


def planted(seed, n=600):
    data, rng = sources(seed, n), np.random.default_rng([seed, 1])
    return data.assign(
        ratio=(data.debt / data.income).round(3),
        total=data.income + data.rent,
        job_code=data.job.map({"clerk": 7, "cook": 2, "nurse": 5}),
        late=rng.binomial(data.cards, 0.5),
    )


PLANTED = {
    "income + debt": lambda d: d.income + d.debt,
    "income - debt": lambda d: d.income - d.debt,
    "income + bonus": lambda d: d.income + d.bonus,
    "income + bonus - debt - rent": lambda d: d.income + d.bonus - d.debt - d.rent,
    "debt / income": lambda d: d.debt / d.income,
    "debt / income ": lambda d: (d.debt / d.income).round(2),
    "debt / income  ": lambda d: (d.debt / d.income).astype("float32"),
    "100 * debt / income": lambda d: (100 * d.debt / d.income).round(1),
    "income / months": lambda d: (d.income / d.months).round(2),
    "rent * months": lambda d: d.rent * d.months,
    "income * score": lambda d: d.income * d.score,
    "income / 12": lambda d: (d.income / 12).round(2),
    "score * score": lambda d: d.score**2,
    "log(income)": lambda d: np.log(d.income),
}


@pytest.mark.parametrize("formula", PLANTED)
@pytest.mark.parametrize("missing", [0, 0.2])
def test_a_planted_formula_is_found(formula, missing):
    data = sources(0)
    if missing and formula.count(" ") < 5:
        numbers = data.drop(columns=["job", "months", "cards", "bonus"])
        data = data.assign(**numbers.mask(np.random.default_rng(1).random(numbers.shape) < missing))
    assert formulas(suggested(data.assign(made=PLANTED[formula](data)))) == {"made": formula.strip()}


def test_the_finest_column_is_derived_wherever_it_stands():
    data = sources(1)
    data.insert(0, "debt / pay", data.debt / data.income)
    assert formulas(suggested(data)) == {"debt / pay": "debt / income"}
    array = data.drop(columns="job").to_numpy()
    assert formulas(suggested(array)) == {0: "`2` / `1`"}


def test_ratios_of_three_columns_leave_all_three_free():
    data = sources(2)
    data = data.assign(a=data.income / data.rent, b=data.months / data.rent, c=data.income / data.months)
    assert formulas(suggested(data)) == {"a": "income / rent", "b": "months / rent", "c": "income / months"}


def test_one_row_outside_the_sample_refutes_a_relation():
    data = planted(3, 6000)
    schema = suggested(data)
    assert set(formulas(schema)) == {"ratio", "total"}
    assert schema["job_code"].columns == ("job", "job_code")
    assert [rule.text for rule in schema.rules] == ["late <= cards"]
    row = next(row for row in range(6000) if row not in np.random.default_rng(0).permutation(6000)[:2000])
    data.loc[row, ["ratio", "total", "job_code", "late"]] = [7.5, 1.25, 7 if data.job[row] == "cook" else 2, 15]
    schema = suggested(data)
    assert (schema.derived, len(schema.features)) == ((), data.shape[1])
    assert "late <= cards" not in [rule.text for rule in schema.rules]


@pytest.mark.parametrize("n", [30, 200, 1500])
@pytest.mark.parametrize("seed", range(4))
def test_nothing_is_invented_on_shuffled_columns(seed, n):
    rng, data = np.random.default_rng(seed), planted(seed, n)
    data = data.assign(age=rng.integers(20, 70, n), **{f"rare{i}": (rng.random(n) < 0.02) * 1 for i in range(8)})
    wanted = (data.ratio < 0.25).to_numpy()
    schema = Schema.suggest(pd.DataFrame({name: rng.permutation(data[name]) for name in data}), wanted)
    made = {each.keyword for each in schema.evidence if each.subject != "age"}
    assert made == {"steps", "mutable"}


def test_a_chain_of_orders_is_written_link_by_link():
    amounts = np.random.default_rng(0).poisson(3, (500, 3)).cumsum(axis=1)
    data = pd.DataFrame(amounts, columns=["last month", "quarter", "year"]).assign(large=np.arange(500) % 40 + 100)
    assert [rule.text for rule in suggested(data).rules] == ["`last month` <= quarter", "quarter <= year"]


def test_dummies_are_grouped_with_the_column_that_they_encode():
    data = sources(4)
    schema = suggested(data.join(pd.get_dummies(data.job, prefix="is")))
    assert schema["job"].columns == ("job", "is_clerk", "is_cook", "is_nurse")


def test_the_users_keywords_keep_a_column_a_feature():
    data = planted(5)
    assert formulas(suggested(data, increase_only=["total"]))["rent"] == "total - income"
    assert formulas(suggested(data, derived={"rent": "total - income"})).keys() == {"rent", "ratio"}
    assert suggested(data, groups={"job": ["job"]})["job"].columns == ("job",)
    assert not suggested(data, immutable=["job"])["job_code"].mutable
    assert len(suggested(data, rules=["ratio <= 0.4"]).rules) == 2


def test_a_very_wide_table_says_what_was_left_out():
    data = np.random.default_rng(0).normal(size=(5, cfsolve.limits.MAX_RELATED_FEATURES + 1))
    assert "No formulas, groups or orders were looked for" in str(suggested(data))
