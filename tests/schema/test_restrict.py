"""`restrict` and `select`, and the moves that features allow."""

from decimal import Decimal
from fractions import Fraction
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cfsolve import CfsolveError, Schema
from cfsolve.schema import Grid

RESTRICTIONS = [
    {"immutable": ["age", "years"]},
    {"mutable": ["age", "income", "degree"]},
    {"increase_only": ["age", "income", "savings", "years"]},
    {"decrease_only": ["age", "income", "savings", "years"]},
    {"bounds": {"age": (0, 40), "income": (100, np.inf), "years": (13, 20)}},
    {"bounds": {"age": (45, None), "income": (None, 95)}},
    {"max_change": {"age": 15, "savings": 1, "years": 2}},
    {"max_change": {"age": "50%", "income": "200%", "savings": 2}},
    {"choices": {"job": ["clerk", "sales"], "degree": ["master", "school"]}},
    {"choices": {"job": "none", "degree": [("master", 15), ("bachelor", 13)]}},
    {"transitions": {"job": {"clerk": ["sales"]}, "degree": {"school": ["bachelor"]}}},
    {"transitions": {"job": {"clerk": ["none", "sales"], "none": []}}},
]
VALUES = {
    "age": range(15, 75, 5),
    "income": [np.nan, 90.0, 250.5, 1000.0],
    "job": ["clerk", "sales", "none", "unseen"],
    "savings": ["low", "mid", "high"],
    "degree": [("school", 10), ("bachelor", 13), ("master", 15)],
}


def moves(schema):
    return {
        (name, repr(old), new)
        for name, values in VALUES.items()
        for old, new in product(values, repeat=2)
        if old != new and schema[name].permits(old, new)
    }


def test_two_restrictions_allow_exactly_what_both_allow(people):
    schema = Schema.infer(people, groups={"degree": ["degree", "years"]}, fillable=["income"])
    for first, second in product(RESTRICTIONS, repeat=2):
        one, other = schema.restrict(**first), schema.restrict(**second)
        assert moves(one) < moves(schema)
        assert moves(one.restrict(**second)) == moves(one) & moves(other), (first, second)


def test_restrict_shares_what_it_does_not_touch(people):
    schema = Schema.infer(people)
    narrower = schema.restrict(bounds={"age": (0, 40)})
    assert (narrower["age"].bounds, schema["age"].bounds) == ((20, 40), (20, 65))
    assert all(new is old for new, old in zip(narrower.features[1:], schema.features[1:], strict=True))


def test_restrict_refuses_settings(people):
    with pytest.raises(CfsolveError, match="'steps' is not a restriction"):
        Schema.infer(people).restrict(steps={"age": 2})


def test_dummies_take_choices_by_their_old_values(people):
    job = Schema.infer(pd.get_dummies(people[["job"]]), choices={"job": ["sales", "job_none"]})["job"]
    assert set(job.choices) == {(False, False, True), (False, True, False)}


def test_a_group_may_take_a_seen_value_that_is_off_its_columns_grid():
    data = pd.DataFrame({"a": ["x", "y"], "b": [0.0, 1234.56789]})
    assert Schema.infer(data, groups={"g": ["a", "b"]})["g"].permits(("x", 0.0), ("y", 1234.56789))


def test_select_keeps_groups_whole_and_what_rules_read(people):
    rules = ["age >= years", "debt <= income", "owner or changed(job)"]
    schema = Schema.infer(people, groups={"g": ["degree", "years"]}, rules=rules).select(["age", "debt"])
    assert list(schema.dtypes) == ["age", "income", "debt", "degree", "years"]
    assert [feature.name for feature in schema] == ["age", "income", "debt", "g"]
    assert [rule.text for rule in schema.rules] == rules[:2]


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    own=st.integers(-400, 400).map(lambda n: Fraction(n, 100)),
    limit=st.sampled_from(["0", "0.3", "1.25", "10%", "150%"]),
    dtype=st.sampled_from([np.float32, np.float64]),
    direction=st.sampled_from(["increase_only", "decrease_only", "fillable"]),
)
def test_reach_and_permits_equal_exact_arithmetic(own, limit, dtype, direction):
    data = pd.DataFrame({"x": np.array([-2.7, 3.3], dtype=dtype)})
    feature = Schema.infer(data, max_change={"x": limit}, **{direction: ["x"]})["x"]
    distance = abs(own) * Fraction(limit[:-1]) / 100 if "%" in limit else Fraction(limit)
    sign = {"increase_only": 1, "decrease_only": -1, "fillable": 0}[direction]
    old = float(dtype(float(own)))
    (first,), (last,) = feature.allowed_moves(np.array([old]))
    for index in range(-40, 41):
        if move := Fraction(index, 10) - own:
            allowed = -27 <= index <= 33 and abs(move) <= distance and move * sign >= 0
            assert (first <= index <= last) == feature.permits(old, dtype(index / 10)) == allowed


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    value=st.floats(-1e9, 1e9),
    step=st.sampled_from(["0.001", "0.1", "0.25", "1", "7", "100"]),
    precision=st.sampled_from([np.float32, np.float64]),
)
def test_floor_and_ceil_find_the_neighbouring_grid_values(value, step, precision):
    grid = Grid(Decimal(step), precision)
    below, above = grid.floor(value), grid.ceil(value)
    assert grid.values(below) <= value < grid.values(below + 1)
    assert grid.values(above - 1) < value <= grid.values(above)


@pytest.mark.parametrize(("keyword", "sign"), [("increase_only", 1), ("decrease_only", -1)])
def test_a_groups_reach_follows_the_restrictions_of_its_members(keyword, sign):
    data = pd.DataFrame([(level, hours) for level in range(4) for hours in (10, 20, 30)], columns=["level", "hours"])
    limits = {keyword: ["level"], "max_change": {"level": 1, "hours": 10}}
    group = Schema.infer(data, ordinal={"level": range(4)}, groups={"job": ["level", "hours"]}, **limits)["job"]
    for level, hours in group.categories:
        expected = [new - level in (0, sign) and abs(time - hours) <= 10 for new, time in group.categories]
        assert group.allowed_moves((level, hours)).tolist() == expected
