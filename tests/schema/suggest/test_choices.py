"""What `Schema.suggest` chooses for single columns, and how it shows its evidence."""

import inspect

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier

import cfsolve
from cfsolve import Schema
from tests import cases

N = 400
EVEN = np.arange(N) % 2 == 0


def of_column(values, name="x", wanted=EVEN, **keywords):
    return Schema.suggest(pd.DataFrame({name: values}), wanted, **keywords)[name]


def draw(seed=0):
    return np.random.default_rng(seed)


@pytest.fixture(scope="module")
def loans():
    data, decisions = cfsolve.make_loans(1000)
    return data, decisions == "approved"


def test_it_takes_every_keyword_of_infer():
    suggest, infer = (list(inspect.signature(method).parameters) for method in (Schema.suggest, Schema.infer))
    assert suggest == ["data", "wanted", *infer[1:]]


PROTECTED = """AGE applicantAge ApplicantAGE age2 AGEgroup personal_status foreign_worker ForeignWorker MARRIAGE
    marital-status maritalstatus DAYS_BIRTH CODE_GENDER sex_male native.country isFemale dateofbirth"""
OTHERS = "CLAGE mortgage average_wage percentage Essex trace usage status foreign_transactions MORTGAGE agent"


@pytest.mark.parametrize("name", [*PROTECTED.split(), *OTHERS.split()])
def test_protected_names_match_by_whole_words(name):
    assert of_column(draw().integers(0, 30, N), name).mutable == (name in OTHERS.split())


def test_dummies_and_categories_give_a_protected_attribute_away():
    data = pd.DataFrame({"race": draw().choice(list("abc"), N), "q7": draw(1).choice(["Male", "Female"], N)})
    data = data.assign(role=draw(2).choice(["Husband", "Wife", "Other"], N), degree=draw(3).choice(["F", "M"], N))
    for table in (data, pd.get_dummies(data)):
        assert [feature.name for feature in Schema.suggest(table, EVEN) if feature.mutable] == ["degree"]


@pytest.mark.parametrize("fraction", [0, 1])
def test_what_recodes_a_protected_column_is_immutable(fraction):
    age, sex = draw().integers(20, 70, N) + fraction * draw(1).random(N), draw(2).choice(["f", "m"], N)
    data = pd.DataFrame({"age": age, "sex": sex, "left": 67 - age, "band": pd.cut(age, 4).astype(str)})
    data = data.assign(square=age**2, title=np.where(sex == "m", "Mr", draw(3).choice(["Ms", "Mrs"], N)))
    schema = Schema.suggest(data.assign(other=draw(4).integers(0, 9, N)), EVEN)
    assert [feature.name for feature in schema if feature.mutable] == ["other"]


def test_a_protected_column_is_never_derived():
    data = pd.DataFrame({"start": draw().integers(18, 30, N), "tenure": draw(1).integers(0, 30, N)})
    schema = Schema.suggest(data.assign(age=data.start + data.tenure), EVEN)
    assert not schema["age"].mutable
    assert [each.formula.text for each in schema.derived] == ["age - start"]


@pytest.mark.parametrize(
    ("ordinary", "extra", "codes"),
    [
        (draw().poisson(0.5, N), [96, 98, 98, 98], (96, 98)),
        (draw().integers(0, 40000, N), [99999] * 3, (99999,)),
        (draw().integers(18, 80, N), [999], (999,)),
        (draw().normal(45, 10, N).round(), [99] * 20, (99,)),
        (draw().normal(0, 30, N).round(), [-999] * 9 + [999] * 9, (-999, 999)),
        (draw().poisson(3, N), [-9] * 9 + [99] * 9, (-9, 99)),
        (draw().uniform(0, 60, N).round(1).astype("float32"), [999.9] * 4, (float(np.float32(999.9)),)),
        (-draw().integers(0, 15000, N), [365243] * 70, (365243,)),
        (draw().integers(0, 100, N), [99] * 20, ()),
        (draw().choice([199, 399, 599, 799], N), [999] * 50, ()),
        (draw().integers(0, 500, N), [40000], ()),
    ],
)
def test_sentinels(ordinary, extra, codes):
    values = ordinary.copy()
    values[: len(extra)] = extra
    assert of_column(values).special == codes
    assert of_column(values, special={"x": []}).special == ()


@pytest.mark.parametrize(
    ("values", "keywords", "step"),
    [
        (draw().uniform(1000, 40000, N), {}, "500"),
        (draw().uniform(0, 1, N).astype("float32"), {}, "0.01"),
        (draw().integers(0, 12, N), {}, "1"),
        (draw().choice([12, 24, 36, 60], N), {}, "12"),
        (draw().integers(0, 2000, N) * 12, {}, "120"),
        (draw().integers(1000, 9000, N) * (draw(1).random(N) < 0.04), {}, "100"),
        (draw().integers(1000, 40000, N), {"max_change": {"x": 300}}, "50"),
        (draw().integers(1000, 40000, N), {"steps": {"x": 7}}, "7"),
    ],
)
def test_steps_are_round(values, keywords, step):
    assert f"{of_column(values, **keywords).grid.step:f}" == step


def test_a_direction_needs_a_clear_trend():
    values, noise = draw().normal(size=N), draw(1).normal(size=N)
    assert of_column(values, wanted=values + noise > 0).direction == "up"
    assert of_column(values, wanted=values + noise < 0).direction == "down"
    assert of_column(values, wanted=np.abs(values) + noise > 1).direction == "any"
    levels = pd.Categorical(pd.cut(values, 3, labels=["low", "mid", "high"]), ordered=True)
    assert of_column(levels, wanted=values + noise > 0).direction == "up"


def test_neither_a_sentinel_nor_a_lone_row_makes_a_trend():
    assert of_column(np.where(EVEN & (np.arange(N) < 200), 999, draw().integers(0, 9, N))).direction == "any"
    assert of_column((np.arange(N) == 0) * 5.0, wanted=np.arange(N) < 6).direction == "any"


def test_the_users_keywords_win(loans):
    schema = Schema.suggest(*loans, increase_only=iter(["age", "loan"]), immutable="savings", labels={"sex": "Sex"})
    assert (schema["age"].mutable, schema["age"].direction, schema["loan"].direction) == (True, "up", "up")
    assert [feature.name for feature in schema if not feature.mutable] == ["savings", "sex"]
    assert [feature.name for feature in Schema.suggest(*loans, mutable=["sex"]) if feature.mutable] == ["sex"]


def test_plans_go_with_the_data(loans):
    data, wanted = loans
    model = cases.encoder(data, "passthrough", cases.ENCODINGS["onehot"][1])
    model = cases.make_pipeline(model, RandomForestClassifier(15, random_state=0)).fit(data, wanted)
    results = cfsolve.Explainer(model, Schema.suggest(data, wanted)).explain_many(data[~wanted][:30], True, 3, n_jobs=1)
    moves = {(name, new > old) for result in results for name, (old, new) in result.changes.items()}
    sensible = {"income": True, "savings": True, "loan": False, "debt_payments": False, "late_payments": False}
    assert set() < {move for move in moves if move[0] not in ("contract", "guarantor")} <= set(sensible.items())


def test_the_evidence_is_printed_and_saved_as_comments(loans, tmp_path):
    data, wanted = loans
    name = "share\nmutable = false <b>"
    data = data.assign(**{name: data.loan / data.income}, paid=np.minimum(data.savings, data.debt_payments))
    schema = Schema.suggest(data.assign(twice=2 * data[name]), wanted)
    assert {"immutable", "derived", "rules", "steps", "decrease_only"} <= {each.keyword for each in schema.evidence}
    schema.save(path := tmp_path / "schema.toml")
    comments = " ".join(line.strip("# ") for line in path.read_text().splitlines() if line.strip().startswith("#"))
    for each in schema.evidence:
        assert each.reason.replace("\n", "\\n") in comments
        assert each.reason.replace("\n", "\\n") in str(schema)
    assert "false <b>" not in schema._repr_html_()
    assert Schema.load(path) == schema
    assert {each.subject for each in schema.restrict(immutable=["loan"]).select(["sex"]).evidence} == {"sex"}


def test_other_tables_and_awkward_columns(loans):
    import polars as pl

    data, wanted = loans
    expected = Schema.suggest(data, wanted).evidence
    assert Schema.suggest(pl.from_pandas(data), pl.Series(wanted.to_numpy())).evidence == expected
    assert Schema.suggest(data.convert_dtypes(), wanted.astype("boolean")).evidence == expected
    assert Schema.suggest(data.astype({"loan": object}), (wanted * 1).tolist()).evidence == expected
    awkward = data.assign(id=range(len(data)), empty=np.nan, same=3, day=pd.Timestamp(0), bag=[[1]] * len(data))
    assert [f.name for f in Schema.suggest(awkward, wanted) if not f.mutable] == [
        "age",
        "sex",
        "id",
        "empty",
        "day",
        "bag",
    ]
    assert len(Schema.suggest(awkward.head(2), [True, False]).features) == awkward.shape[1]


@pytest.mark.parametrize(
    ("wanted", "message"),
    [
        (["yes", "no", "no"], "holds 'yes'"),
        ([True, False], "3 rows"),
        ([1, 1, 1], "every row"),
        ([1, None, 0], "holds"),
    ],
)
def test_a_bad_outcome_is_refused(wanted, message):
    with pytest.raises(cfsolve.CfsolveError, match=message):
        Schema.suggest(pd.DataFrame({"x": [1, 2, 3]}), wanted)
