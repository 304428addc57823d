"""Declaring and inferring special codes."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from cfsolve import CfsolveError, Schema

COUNTS = [*range(15)] * 4


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        ([*COUNTS, -7, -8, -9], (-9, -8, -7)),
        ([*COUNTS, -2, -2], (-2,)),
        ([0, 1] * 20 + [-9], (-9,)),
        (COUNTS + [-1] * 20, (-1,)),
        ([0, 350, 420, 900] * 9 + [-1, -1], (-1,)),
        ([0.37, 1.5, 2.25] * 9 + [-1, -1, np.nan], (-1,)),
        ([Decimal(value) for value in [*COUNTS, -999]], (-999,)),
        ([*COUNTS, -1, -1], ()),
        ([*range(-2, 9)] * 9, ()),
        ([-2, -1, 1, 2] * 9, ()),
        ([-10, 0, 10, 20, 30] * 9, ()),
        ([*range(0, 5000, 7), -120, -345], ()),
        ([*COUNTS, -7.5, -7.5], ()),
        ([*COUNTS, *range(-20, -10)] * 2, ()),
        ([-9, 3, 10], ()),
    ],
)
def test_a_few_negative_codes_that_stand_apart_are_inferred(values, codes):
    assert Schema.infer(pd.DataFrame({"x": values}))["x"].special == codes


def test_bounds_steps_and_scales_leave_the_codes_out():
    plain = Schema.infer(pd.DataFrame({"x": np.float32(COUNTS)}))["x"]
    coded = Schema.infer(pd.DataFrame({"x": np.float32([*COUNTS, 999.9])}), special={"x": 999.9})
    assert all(getattr(coded["x"], name) == getattr(plain, name) for name in ("bounds", "grid", "percentiles", "mad"))
    assert "0 to 14 in steps of 1; special 999.9" in str(coded)
    assert "unless the feature is fillable: x." in str(coded)


def test_codes_survive_the_file(people, tmp_path):
    special = {"age": [65, -9], "debt": [0.7], "job": ["none"], "savings": ["mid"], "years": [13], "zip code": [307]}
    schema = Schema.infer(people, special=special, categorical="zip code", groups={"school": ["degree", "years"]})
    assert schema["savings"].categories == ("low", "high")
    assert schema["school"].categories == (("master", 15), ("school", 10))
    schema.save(tmp_path / "schema.toml")
    assert Schema.load(tmp_path / "schema.toml") == schema


@pytest.mark.parametrize(
    ("special", "message"),
    [
        ({"agee": [1]}, "Did you mean 'age'"),
        ({"age": ["n/a"]}, "must be a finite number"),
        ({"age": [np.nan]}, "must be a finite number"),
        ({"age": range(101)}, "the limit is 100"),
        ({"job": ["None"]}, "Did you mean 'none'"),
        ([-9], "must be a dict"),
    ],
)
def test_bad_codes_are_refused(people, special, message):
    with pytest.raises(CfsolveError, match=message):
        Schema.infer(people, special=special)
