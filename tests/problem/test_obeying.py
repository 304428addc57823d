"""The check of a rule on many points at once, against the rule's own exact verdict on each."""

import numpy as np
import pandas as pd
import pytest

from cfsolve import Schema
from cfsolve.problem.layout import Layout
from cfsolve.problem.obeying import allowed_by
from cfsolve.problem.rows import many_rows

RULES = [
    "a + b <= 0.3",
    "a + b == c",
    "3 * c < 0.9 + old(a)",
    "a >= old(a) + 0.1 or not changed(job)",
    "if job in ('cook', 'clerk') then count > old(count) + level",
    "if changed(count) and old(job) != 'cook' then north == 1",
    "if changed(south) then level <= 2",
]


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_every_verdict_is_the_exact_one(dtype):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.integers(0, 5, (400, 3)) / 10, columns=list("abc"), dtype=dtype)
    data = data.assign(
        count=rng.choice([-9, 0, 1, 2, 5], 400), level=rng.integers(1, 4, 400), north=rng.integers(0, 2, 400)
    )
    data = data.assign(south=1 - data["north"], job=rng.choice(["cook", "clerk", "nurse", None], 400))
    data.loc[::7, "b"] = np.nan
    keywords = {"special": {"count": [-9]}, "categorical": ["level"], "groups": {"side": ["north", "south"]}}
    schema = Schema.infer(data, rules=RULES, **keywords)
    rows = many_rows(data, Layout(schema._axes, schema.dtypes))
    old = rows.points
    new = np.where(rng.random(old.shape) < 0.5, old, rng.permutation(old))
    values = [[rows.layout.values_by_column(point) for point in points] for points in (old, new)]
    for rule in schema.rules:
        expected = list(map(rule.allows, *values))
        assert allowed_by(rule, rows.layout, old, new).tolist() == expected
        assert 0 < sum(expected) < len(expected)
