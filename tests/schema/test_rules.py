"""What rules mean, and how bad ones are refused."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cfsolve import CfsolveError, Schema
from cfsolve.limits import MAX_RULE_DEPTH, MAX_RULE_LENGTH, MAX_RULES
from cfsolve.schema.rules import SumComparison, Term

ROW = {
    "age": 30,
    "income": 100.0,
    "debt": np.float32(10),
    "job": "clerk",
    "degree": "school",
    "savings": "mid",
    "years": 10,
    "owner": False,
    "zip code": 101,
}


@pytest.fixture(scope="module")
def schema(people):
    return Schema.infer(people, groups={"study": ["degree", "years"]}, categorical=["zip code"])


def parse(schema, text):
    return schema.restrict(rules=[text]).rules[0]


@pytest.mark.parametrize(
    ("text", "allowed", "forbidden"),
    [
        ("debt <= 0.7 * income", {"debt": np.float32(63), "income": 90.0}, {"debt": np.float32(70.1)}),
        ("debt <= 0.1", {"debt": float(np.float32(0.1))}, {"debt": np.float32(0.2)}),
        ("income / 3 > age", {"age": 33}, {"income": 90.0}),
        ("25 < age <= 2 * (old(age) - 10)", {"age": 40}, {"age": 25}),
        ("-age != -31", {"age": 32}, {"age": 31}),
        ("age in (31, 33)", {"age": 33}, {"age": 32}),
        ("job != 'none'", {"job": "sales"}, {"job": "none"}),
        ('job not in ["none", "clerk"]', {"job": "sales"}, {"job": "none"}),
        ("job in ('sales')", {"job": "sales"}, {"job": "none"}),
        ("savings >= 'mid'", {"savings": "high"}, {"savings": "low"}),
        ("savings < 'mid'", {"savings": "low"}, {"savings": "high"}),
        ("savings >= old(savings)", {"savings": "high"}, {"savings": "low"}),
        ("job == old(job) or age > 30", {"age": 29}, {"job": "sales"}),
        ("degree == old(degree)", {"years": 13}, {"degree": "master"}),
        ("owner or age < 35", {"owner": True, "age": 40}, {"age": 40}),
        ("not owner == True and age > 30", {"age": 31}, {"age": 31, "owner": True}),
        ("`zip code` + owner <= 205", {"zip code": 205}, {"zip code": 205, "owner": True}),
        ("`zip code` == 205", {"zip code": 205}, {"zip code": 307}),
        ("if changed(study) then age >= old(age) + 2", {"years": 13, "age": 32}, {"years": 13, "age": 31}),
        ("IF changed(degree) THEN\n age > 30", {"age": 29}, {"years": 13}),
        ("if owner then if age > 40 then job == 'sales'", {"age": 41}, {"age": 41, "owner": True}),
        ("(if owner then age > 40) and income > 99", {"age": 20}, {"income": 99.0}),
    ],
)
def test_meaning(schema, text, allowed, forbidden):
    rule = parse(schema, text)
    assert rule.allows(ROW, ROW | allowed)
    assert not rule.allows(ROW, ROW | forbidden)


def test_a_rule_binds_only_on_a_change_to_what_it_reads(schema):
    rule = parse(schema, "years > age")
    assert rule.columns == ("age", "degree", "years")
    assert rule.allows(ROW, ROW | {"job": "sales"})
    assert not rule.allows(ROW, ROW | {"degree": "master"})


@pytest.mark.parametrize("missing", [np.nan, None, pd.NA])
def test_a_rule_waits_for_a_missing_operand_to_be_filled(schema, missing):
    old = ROW | {"income": missing}
    rule = parse(schema, "debt <= income")
    assert rule.allows(old, old | {"debt": 500.0})
    assert not rule.allows(old, old | {"income": 1.0})
    assert parse(schema, "income >= old(income)").allows(old, old | {"income": 1.0})
    assert not parse(schema, "not changed(income)").allows(old, old | {"income": 1.0})


def test_terms_are_collected_exactly(schema):
    condition = parse(schema, "0.1 * age + age / 5 + income < income + 1e-1").condition
    assert condition == SumComparison((Term("age", False, Fraction(3, 10)),), "<", Fraction(1, 10))


def test_names_and_categories_match_in_any_letter_case(schema):
    typed = parse(schema, "IF Job in ['CLERK'] THEN Savings > 'Low' AND AGE >= OLD(Age)")
    assert typed.condition == parse(schema, "if job in ['clerk'] then savings > 'low' and age >= old(age)").condition
    twins = Schema.infer(pd.DataFrame({"ab": [1, 2], "AB": [1, 2], "c": ["xy", "XY"]}))
    assert parse(twins, "AB > 1").columns == ("AB",)
    for unclear in ("Ab > 1", "c == 'Xy'"):
        with pytest.raises(CfsolveError, match="is not a"):
            parse(twins, unclear)


def test_any_name_can_be_written():
    schema = Schema.infer(pd.DataFrame([[1] * 6], columns=["class", "größe", "a`b", "if", 0, "OR"]))
    rule = parse(schema, "class + größe + `a``b` + `if` + `0` + OR > 0")
    assert set(rule.columns) == set(schema.dtypes)


@pytest.mark.parametrize("dtype", [bool, int])
def test_dummies_are_tested_by_their_old_values(people, dtype):
    rule = parse(Schema.infer(pd.get_dummies(people[["job"]], dtype=dtype)), "job != 'none'")
    clerk, none, sales = pd.get_dummies(people[["job"]], dtype=dtype).iloc[[0, 2, 1]].to_dict("records")
    assert (rule.allows(clerk, sales), rule.allows(clerk, none)) == (True, False)


def test_declared_order_wins_over_the_size_of_numbers():
    schema = Schema.infer(pd.DataFrame({"grade": [1, 2, 3]}), ordinal={"grade": [3, 2, 1]})
    assert parse(schema, "grade >= 2").condition.values == {2, 1}


@pytest.mark.parametrize(
    ("text", "place", "message"),
    [
        ("age < incom", "incom", "Did you mean 'income'"),
        ("job == 'clerc'", "'clerc'", "Did you mean 'clerk'"),
        ("job == clerk", "clerk", "in 'quotes'"),
        ("age = 3", "= 3", "Write =="),
        ("debt / income < 1", "income < 1", "linear"),
        ("age / (1 - 1) < 1", "1 - 1) < 1", "zero"),
        ("job < 'none'", "'none'", "no order"),
        ("job + 1 < 2", "job + 1 < 2", "does not hold numbers"),
        ("age < (1 + 2", "(1 + 2", "never closed"),
        ("age < 1 + * 2", "* 2", "cannot be read"),
        ("age > 1 and age", "age", "not true or false"),
        ("old(age + 1) < 3", "old(age + 1) < 3", "one feature"),
        ("age < 1e999999999", "1e999999999", "ordinary size"),
        ("exec('x') > 1", "exec('x') > 1", "linear"),
        ("age.real > 1", ".real > 1", "back-quotes"),
        ("1 < 2", "1 < 2", "reads no feature"),
    ],
)
def test_errors_point_at_the_place(schema, text, place, message):
    with pytest.raises(CfsolveError, match=message) as caught:
        parse(schema, text)
    *_, shown, caret = str(caught.value).splitlines()
    assert shown[caret.index("^") :] == place


@pytest.mark.parametrize(
    "rules",
    [
        ["age > 1" + " " * MAX_RULE_LENGTH + "+ 1"],
        ["(" * (MAX_RULE_DEPTH + 1) + "owner" + ")" * (MAX_RULE_DEPTH + 1)],
        ["not " * 1000 + "owner"],
        ["-" * 4000 + "age > 1"],
        ["if owner then " * 300 + "owner"],
        ["age" + "*1e300" * 500 + " > 1"],
        [f"age > {n}" for n in range(MAX_RULES + 1)],
    ],
)
def test_limits(schema, rules):
    with pytest.raises(CfsolveError, match=r"limit|nested|digits"):
        schema.restrict(rules=rules)


def test_a_long_sum_is_not_nesting(schema):
    assert parse(schema, "+".join(["age"] * 1000) + " < 1").condition.terms[0].coefficient == 1000


WORDS = """age debt job savings study degree owner `zip`` old changed if then and or not in True 'low' 'none'
1 0 0.5 1e9 205 ( ) [ ] { } , + - * ** / // < <= == != > << >> old(age) old(savings) changed(job)"""
ATOMS = st.sampled_from([word for word in WORDS.split() if word[0].isalnum() or word[0] == "'"])
FORMS = ["{} < {}", "{} == {}", "{} >= {}", "{} in [{}]", "({} + {})", "{} * {}", "{} or {}", "if {} then {}"]
FORMS += ["{} // {}", "{} ** {}", "{} << {}", "{}({})", "{}[{}]", "{}, {}", "-{} != {}", "not {} and {}"]
NESTED = st.recursive(ATOMS, lambda part: st.builds(str.format, st.sampled_from(FORMS), part, part), max_leaves=5)


@settings(derandomize=True, deadline=None, max_examples=1200)
@given(NESTED | st.lists(st.sampled_from(WORDS.split()), max_size=9).map(" ".join) | st.text(max_size=20))
def test_any_text_is_a_rule_or_a_refusal(schema, text):
    try:
        rule = parse(schema, text)
    except CfsolveError as error:
        refusal = str(error)
    else:
        assert rule.allows(ROW, ROW)
        assert rule.condition.holds(ROW, ROW) in (True, False)
        return
    assert refusal.endswith("^")


@pytest.mark.parametrize("text", ["age // 2 < 1", "age ** 2 < 9", "age << 2 < 9"])
def test_other_operators_are_not_taken_for_division(schema, text):
    with pytest.raises(CfsolveError, match="cannot be read"):
        parse(schema, text)
