"""Kinds, grids and categories as read from data, and the refusals of `Schema.infer`."""

import pickle
from collections import Counter
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse

from cfsolve import CfsolveError, Schema
from cfsolve.limits import MAX_CATEGORIES, MAX_FEATURES
from cfsolve.schema import Categorical, Group, Lock, Numeric, Ordinal


def feature_of(values, dtype=None, **keywords):
    return Schema.infer(pd.DataFrame({"x": pd.Series(values, dtype=dtype)}), **keywords)["x"]


def test_kinds_follow_dtypes_and_declarations(people):
    before = people.copy()
    schema = Schema.infer(people, categorical="zip code", groups={"degree": ["degree", "years"]})
    kinds = [Numeric, Numeric, Numeric, Categorical, Group, Ordinal, Categorical, Categorical]
    assert [type(feature) for feature in schema.features] == kinds
    assert schema.dtypes == people.dtypes.to_dict()
    assert schema["years"] is schema["degree"]
    assert schema["degree"].categories == (("bachelor", 13), ("master", 15), ("school", 10))
    assert schema["zip code"].categories == (101, 205, 307)
    assert [type(value) for value in schema["owner"].categories] == [bool, bool]
    pd.testing.assert_frame_equal(people, before)


def test_schema_ignores_row_order_and_survives_pickling(people):
    keywords = {"groups": {"g": ["degree", "years"]}, "rules": ["debt <= income"]}
    schema = Schema.infer(people, **keywords)
    assert Schema.infer(people[::-1], **keywords) == schema == pickle.loads(pickle.dumps(schema))
    assert schema != schema.restrict(immutable=["age"])


@pytest.mark.parametrize(
    ("values", "dtype", "step"),
    [
        ([1.0, 5e6], "float64", "1"),
        ([0.5, 2.25], "float64", "0.01"),
        ([0.1, 0.7], "float32", "0.1"),
        ([0.1, 0.7, None], "Float32", "0.1"),
        ([0.4, 0.123456789 + 0.4, 1.4], "float64", "0.0001"),  # 1.4 - 0.4 is under 1 in floats
        ([0.5, 99999.123], "float64", "1"),
        ([0.25, 0.25], "float64", "0.01"),
        ([1e-9, 3e-9], "float64", "1e-9"),
        ([1e12 + 2**-12, 1e12 + 2**-11], "float64", "0.001"),  # a finer one would not be exact
    ],
)
def test_default_step(values, dtype, step):
    assert feature_of(values, dtype).grid.step == Decimal(step)


def test_bounds_do_not_change_the_cost_scale():
    feature = feature_of([10, 20, 50], bounds={"x": (None, 100)}, steps={"x": 5})
    assert (feature.bounds, feature.index_bounds, feature.span, feature.mad) == ((10, 100), (2, 20), 40, 10)


def test_ordinals_keep_unseen_levels_and_categoricals_do_not():
    assert feature_of(["b"], pd.CategoricalDtype(["c", "b"], ordered=True)).categories == ("c", "b")
    assert feature_of(["b", "c"], pd.CategoricalDtype(["c", "a", "b"])).categories == ("c", "b")
    assert feature_of(["b", 2, None, 1.5], object).categories == (1.5, 2, "b")


def test_arrays_have_numbered_columns():
    schema = Schema.infer(np.array([[1.5, "a"], [2.5, "b"]], dtype=object), immutable=np.array([1]))
    assert list(schema.dtypes) == [0, 1]
    assert (schema[0].bounds, schema[1].categories, schema[1].mutable) == ((1.5, 2.5), ("a", "b"), False)


@pytest.mark.parametrize(
    ("values", "lock"),
    [
        ([np.nan, np.nan], Lock.EMPTY),
        ([None, None], Lock.EMPTY),
        ([1, 2**60], Lock.MAGNITUDE),
        ([-1e308, 1e308], Lock.MAGNITUDE),
        (pd.to_datetime(["2020-01-01"]), Lock.TIME),
        (pd.to_datetime(["2020-01-01"]).date, Lock.TIME),
        (["2020-01-01", "2021-12-31T08:30:00Z", None], Lock.TIME),
        (["31.12.2020", "1/2/1999 8:30"], Lock.TIME),
        ([[1], [2]], Lock.OPAQUE),
        ([f"C{n}" for n in range(200)], Lock.IDENTIFIER),
        ([f"{'long remark ' * 9}{n % 120}" for n in range(200)], Lock.IDENTIFIER),
        ([f"C{n}" for n in range(MAX_CATEGORIES + 1)] * 2, Lock.MANY),
    ],
)
def test_columns_without_moves_are_immutable(values, lock):
    feature = feature_of(values)
    assert (feature.mutable, feature.locked, getattr(feature, "categories", ())) == (False, lock, ())
    for keyword in "mutable", "fillable", "increase_only":
        with pytest.raises(CfsolveError, match=lock.reason):
            feature_of(values, **{keyword: ["x"]})


def test_small_data_and_honest_codes_are_not_identifiers():
    assert len(feature_of([f"v{n % 10}" for n in range(12)]).categories) == 10
    assert len(feature_of([f"{n % 800:05}" for n in range(1000)]).categories) == 800
    assert len(feature_of([f"C{n}" for n in range(200)], categorical=["x"]).categories) == 200
    assert len(feature_of(["2020-01-01", "2021-01-01"], categorical=["x"]).categories) == 2
    assert len(feature_of(["2020-01-01", "never"]).categories) == len(feature_of(["1.2.3", "1.2.10"]).categories) == 2


@pytest.mark.parametrize("dtype", [bool, int, float])
@pytest.mark.parametrize("drop_first", [False, True])
def test_dummies_become_their_features(dtype, drop_first):
    random = np.random.default_rng(0)
    values = {
        "loan": ["a", "self-made", "self-paid"],
        "loan_type": ["car_new", "car_used", "home"],
        "loan_term": ["1.0", "1.5", "1.75"],
        "marital-status": ["Never-married", "Married-AF", "<none>"],
    }
    raw = pd.DataFrame({name: random.choice(options, 60) for name, options in values.items()})
    schema = Schema.infer(pd.get_dummies(raw, dtype=dtype, drop_first=drop_first))
    assert {feature.name: len(feature.categories) for feature in schema} == dict.fromkeys(values, 3)


def test_values_that_start_alike_stay_in_their_feature():
    jobs = ["blue_a", "blue_b", "none", "white_a", "white_b"]
    raw = pd.DataFrame({"job": jobs * 2, "job_type": ["x", "y"] * 5})
    schema = Schema.infer(pd.get_dummies(raw))
    assert {feature.name: len(feature.columns) for feature in schema} == {"job": 5, "job_type": 2}


def test_flags_that_overlap_stay_apart():
    data = pd.DataFrame({"has_car": [1, 1, 0, 0], "has_pet": [1, 0, 0, 0], "has_boat": [0, 0, 1, 0]})
    assert [feature.name for feature in Schema.infer(data)] == list(data)


def test_dummies_beside_a_flag_and_a_column_of_their_name():
    data = pd.DataFrame({"job": [3, 4, 5], "job_ok": [1, 1, 0], "job_a": [1, 0, 1], "job_b": [0, 1, 0]})
    assert [feature.columns for feature in Schema.infer(data)] == [("job",), ("job_ok",), ("job_a", "job_b")]
    assert len(Schema.infer(data, groups={"job_a": ["job_a"]}).features) == 4


def test_a_group_takes_settings_from_its_columns(people):
    group = Schema.infer(people, groups={"g": ["job", "income"]}, weights={"job": 3}, fillable="income")["g"]
    assert (group.weight, group.fillable, len(group.categories)) == (3, True, 3)
    assert group.permits(("none", np.nan), ("clerk", 90.0))


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"immutable": ["agee"]}, "'agee'.*Did you mean 'age'"),
        ({"immutable": [["age"]]}, "not a feature"),
        ({"immutable": {"age": True}}, "must be a list"),
        ({"bounds": ["age"]}, "must be a dict"),
        ({"immutable": "age", "mutable": "age"}, "both mutable and immutable"),
        ({"increase_only": "age", "decrease_only": "age"}, "both increase_only and decrease_only"),
        ({"increase_only": "job"}, "needs an order"),
        ({"bounds": {"age": (60, 10)}}, "lower one first"),
        ({"bounds": {"age": (70, None)}}, "Give both ends"),
        ({"bounds": {"age": 5}}, "pair"),
        ({"bounds": {"age": (0, np.inf)}}, "finite"),
        ({"bounds": {"age": (np.nan, 1)}}, "finite"),
        ({"bounds": {"age": (0, 1e17)}}, "more digits"),
        ({"bounds": {"job": (0, 1)}}, "numeric features"),
        ({"steps": {"age": 0.5}}, "whole step"),
        ({"steps": {"income": 0}}, "above 0"),
        ({"steps": {"income": 1e-18}}, "more digits"),
        ({"weights": {"age": -1}}, "above 0"),
        ({"max_change": {"age": -1}}, "0 or more"),
        ({"max_change": {"age": "lots"}}, "finite number"),
        ({"max_change": {"savings": "5%"}}, "whole number"),
        ({"choices": {"job": ["clerc"]}}, "Did you mean 'clerk'"),
        ({"choices": {"age": [20]}}, "is numeric"),
        ({"transitions": {"job": {"boss": ["clerk"]}}}, "'boss'"),
        ({"ordinal": {"job": ["none", "clerk"]}}, "leave out 'sales'"),
        ({"ordinal": {"job": ["none", "none"]}}, "more than once"),
        ({"ordinal": {"years": [10, 13, 14.5, 15]}}, "cannot hold"),
        ({"ordinal": {"savings": ["low", "mid", "high", "top"]}}, "cannot hold"),
        ({"ordinal": {"owner": [False, True]}, "categorical": "owner"}, "both categorical and ordinal"),
        ({"groups": {"a": ["job", "age"], "b": ["job"]}}, "again"),
        ({"groups": {"age": ["job", "degree"]}}, "Rename"),
        ({"groups": {"g": ["job", "degree"]}, "weights": {"job": 1, "degree": 2}}, "one weight"),
        ({"labels": {"age": 5}}, "must be text"),
    ],
)
def test_bad_keywords(people, keywords, message):
    with pytest.raises(CfsolveError, match=message):
        Schema.infer(people, **keywords)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (pd.DataFrame({"a": [1, -np.inf]}), "'a' holds -inf in row 1"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "'a' is used more than once"),
        (pd.DataFrame({"a": []}), "empty"),
        (np.zeros(3), "2-D"),
        ("train.csv", "DataFrame"),
        (np.zeros((1, MAX_FEATURES + 1)), "limit"),
    ],
)
def test_bad_data(data, message):
    with pytest.raises(CfsolveError, match=message):
        Schema.infer(data)


def test_bounds_must_fit_an_integer_dtype():
    with pytest.raises(CfsolveError, match="uint8"):
        feature_of([1, 2], "uint8", bounds={"x": (0, 300)})


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ([1, None, 3], "Numeric"),
        ([np.float32(1), 2.5, pd.NA], "Numeric"),
        ([Decimal("1.5"), Decimal("NaN"), 3], "Numeric"),
        ([True, False, None], "Categorical"),
        ([1, "2", 3], "Categorical"),
        ([2**70, 1, 2], "Categorical"),
    ],
)
def test_objects_that_are_all_numbers_are_numeric(values, kind):
    assert type(feature_of(values, object)).__name__ == kind


def test_tables_of_other_libraries_give_the_same_schema():
    columns = {"n": [1, 2, 5], "job": ["a", "b", "a"]}
    for table in (columns, pa.table(columns), pd.DataFrame(columns).to_records(index=False)):
        assert Schema.infer(table).features == Schema.infer(pd.DataFrame(columns)).features


ODD_CELLS = [
    [1],
    {"a": 1},
    np.ones(2),
    1j,
    b"a",
    object(),
    Fraction(1, 3),
    Decimal("Infinity"),
    Decimal("sNaN"),
    10**400,
]
ODD_DATA = [
    None,
    3,
    "train.csv",
    [],
    [[1, 2]],
    {},
    {"a": 1},
    {"a": [1], "b": [1, 2]},
    pd.DataFrame,
    pd.Series([1]),
    range(3),
]
ODD_DATA += [
    np.zeros((2, 2), dtype) for dtype in ("i4,f4", "V4", "S2", "U2", "c16", "M8[D]", "m8[s]", "g", ">f8", ">i4")
]
ODD_DATA += [
    np.zeros((2, 2, 2)),
    np.ma.masked_equal(np.eye(2), 0),
    sparse.eye(2),
    pa.table({"a": [[1], [2]]}),
    pa.Table,
]
ODD_DATA += [pd.DataFrame({"x": pd.Series([cell, other], dtype=object)}) for cell in ODD_CELLS for other in (cell, 1.5)]
ODD_DATA += [pd.DataFrame(np.eye(2), columns=[None, np.nan]), pd.DataFrame({"x": pd.Categorical([(1, 2), (3, 4)])})]


def test_any_object_gives_a_schema_or_a_refusal():
    outcomes = Counter()
    for data in ODD_DATA:
        try:
            outcomes[str(Schema.infer(data)).split()[0]] += 1
        except CfsolveError:
            outcomes["refused"] += 1
    assert set(outcomes) == {"Schema", "refused"}
