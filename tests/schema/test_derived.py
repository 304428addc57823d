"""Derived columns in a schema: their formulas, the check against the data, and the file."""

import numpy as np
import pandas as pd
import pytest

from cfsolve import CfsolveError, Schema, make_loans

RATIO = {"dti": "debt_payments / income"}


@pytest.fixture
def loans():
    X = make_loans(300)[0]
    return X.assign(dti=X["debt_payments"] / X["income"])


def test_a_derived_column_is_no_feature(loans):
    schema = Schema.infer(loans, derived=RATIO, bounds={"dti": (None, 0.5)}, rules=["dti <= old(dti)"])
    [dti] = schema.derived
    assert [feature.name for feature in schema] == list(loans.columns[:-1])
    assert list(schema.dtypes) == list(loans.columns)
    assert (dti.sources, dti.digits, dti.limits) == (("debt_payments", "income"), None, (-np.inf, 0.5))
    assert "dti = debt_payments / income; at most 0.5" in repr(schema)
    assert schema.restrict(bounds={"dti": (0.1, 0.9)}).derived[0].limits == (0.1, 0.5)


@pytest.mark.parametrize(
    ("store", "digits"),
    [
        (lambda ratio: ratio.round(2), 2),
        (lambda ratio: ratio.round(3).astype("float32"), 3),
        (lambda ratio: ratio.astype("float32"), None),
        (lambda ratio: ratio.map(lambda value: float(f"{value:.15g}")), None),
        (lambda ratio: ratio.mask(ratio > 0.4).round(4).astype("Float64"), 4),
        (lambda ratio: ratio.mask(ratio > 0.4, -9), None),
    ],
)
def test_rounding_is_learnt_and_is_no_contradiction(loans, store, digits):
    assert Schema.infer(loans.assign(dti=store(loans["dti"])), derived=RATIO).derived[0].digits == digits


@pytest.mark.parametrize("formula", ["debt_payments / (income + 1)", "100 * debt_payments / income", "income"])
def test_a_formula_that_the_data_contradicts_is_refused(loans, formula):
    with pytest.raises(CfsolveError, match=r"contradicts dti .* Row \d+ has .*income = "):
        Schema.infer(loans, derived={"dti": formula})


def test_the_refusal_shows_the_row(loans):
    loans["dti"] = loans["dti"].round(2)
    loans.loc[17, "dti"] += 0.02
    with pytest.raises(CfsolveError, match=r"in 1 of its rows\. Row 17 has"):
        Schema.infer(loans, derived=RATIO)


def test_a_source_may_have_been_rounded_after_its_use():
    debt, income = np.random.default_rng(0).uniform(1, 9, (2, 100))
    data = pd.DataFrame({"debt": debt.round(2), "income": income.round(2), "dti": debt / income})
    assert Schema.infer(data, derived={"dti": "debt / income"}).derived[0].digits is None


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"derived": {"x": "__import__('os').system('true')"}}, "Bad formula"),
        ({"derived": {"x": "exp(income)"}}, "no function 'exp'"),
        ({"derived": {"x": "income ** 2"}}, "Bad formula"),
        ({"derived": {"x": "income > 2"}}, "no number"),
        ({"derived": {"x": "incom / 2"}}, "income"),
        ({"derived": {"x": "sex / 2"}}, "does not hold numbers"),
        ({"derived": {"x": "round(income, loan)"}}, "whole number"),
        ({"derived": {"x": "2"}}, "reads no column"),
        ({"derived": {"x": "y + income", "y": "x"}}, "circle"),
        ({"derived": {"x": 3}}, "must be text"),
        ({"derived": {"sex": "income"}}, "Convert it to numbers"),
        ({"derived": RATIO, "immutable": ["dti"]}, "only follows its sources"),
        ({"derived": RATIO, "steps": {"dti": 0.1}}, "only follows its sources"),
    ],
)
def test_bad_declarations_are_refused(loans, keywords, message):
    with pytest.raises(CfsolveError, match=message):
        Schema.infer(loans, **keywords)


def test_the_file_holds_derived_columns(loans, tmp_path):
    data = loans.assign(dti=loans["dti"].round(3).astype("float32"))[["dti", *loans.columns[:-1]]]
    schema = Schema.infer(
        data,
        derived={"load": "max(dti, 0.1) * loan", **RATIO, "savings": "old(savings) + 3 * (income - old(income))"},
        bounds={"dti": (None, 0.3)},
        labels={"dti": "debt ratio"},
        special={"dti": [-9]},
        rules=["load <= 5000"],
    )
    schema.save(tmp_path / "schema.toml")
    assert Schema.load(tmp_path / "schema.toml") == schema
    assert list(Schema.load(tmp_path / "schema.toml").dtypes) == list(data.columns)
    assert [each.name for each in schema.derived] == ["dti", "savings", "load"]


def test_selecting_keeps_what_formulas_need(loans):
    schema = Schema.infer(loans, derived=RATIO)
    assert list(schema.select(["dti"]).dtypes) == ["income", "debt_payments", "dti"]
    assert not schema.select(["income"]).derived
    assert schema.restrict(bounds={"dti": (0, 1)}).select(["income"]).derived
