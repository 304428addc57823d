"""The oracle against answers worked out by hand, and proof that its check can fail."""

from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from tests.oracle import Between, Oracle, Probability, Rule, assert_matches, default_step

DATA = pd.DataFrame(
    {
        "a": [0, 1, 2, 3, 10],
        "b": [0.0, 0.1, 0.2, 0.3, 0.5],
        "job": ["x", "y", "z", "x", "x"],
        "level": pd.Categorical(list("lmhll"), list("lmh"), ordered=True),
    }
)
ROW = DATA.iloc[[0]]
NEEDS_B = Rule("", ["a", "b"], lambda new, old: (new.a < 4) | (new.b >= 0.1))


def approve(rows):
    return ((rows.a >= 4) | (rows.b >= 0.3) | (rows.job == "z")).astype(int)


@pytest.mark.parametrize(
    ("keywords", "optimum"),
    [
        ({}, 0.4),
        ({"immutable": ["a"]}, 0.6),
        ({"mutable": ["job"]}, 1),
        ({"mutable": ["job"], "choices": {"job": ["y"]}}, np.inf),
        ({"mutable": ["job"], "transitions": {"job": {"x": ["y"]}}}, np.inf),
        ({"groups": {"ab": ["a", "b"]}, "weights": {"ab": 0.7}}, 0.7),
        ({"decrease_only": ["a"]}, 0.6),
        ({"steps": {"a": 5}}, 0.5),
        ({"bounds": {"a": (0, 3)}}, 0.6),
        ({"max_change": {"a": 3, "b": 0.3}}, 0.6),
        ({"cost": "mad", "immutable": ["job"]}, 3),
        ({"cost": "percentile"}, 0.75),
        ({"cost": "certifai"}, 0.15),
        ({"cost": "squared", "mutable": ["a"], "weights": {"a": 2}}, 0.32),
        ({"weights": {"a": (9, 0.5)}}, 0.2),
        ({"rules": [NEEDS_B], "weights": {"b": 2}}, 0.8),
        ({"plausibility": SimpleNamespace(predict=lambda rows: np.where(rows.a == 4, -1, 1))}, 0.5),
    ],
)
def test_optimum(keywords, optimum):
    assert Oracle(approve, DATA, **keywords).solve(ROW, 1).optimum == pytest.approx(optimum)


def test_targets_and_several_models():
    def chances(rows):
        return np.column_stack([1 - rows.a / 10, rows.a / 10])

    assert Oracle(chances, DATA).solve(ROW, Probability(1, at_least=0.7)).optimum == 0.7
    assert Oracle(chances, DATA).solve(ROW, None).optimum == 0.6
    assert Oracle(lambda rows: rows.a, DATA).solve(ROW, Between(2, 3)).optimum == 0.2
    both = Oracle([approve, lambda rows: (rows.level == "m").astype(int)], DATA)
    assert (both.solve(ROW, 1).optimum, both.solve(ROW, 1).fewest) == (0.9, 2)
    assert both.solve(ROW, 1, k=1).valid_rows().empty


def test_missing_values_stay_unless_fillable():
    row = ROW.assign(b=np.nan)
    assert Oracle(approve, DATA, mutable=["b"]).solve(row, 1).optimum == np.inf
    assert Oracle(approve, DATA, mutable=["b"], fillable=["b"], weights={"b": 2}).solve(row, 1).optimum == 2


@pytest.mark.parametrize(
    ("values", "step"),
    [([1.0, 5e6], "1"), ([0.25, 3], "0.01"), ([0.123456, 50], "0.001"), ([0.5, 1e6], "1")],
)
def test_default_step(values, step):
    assert default_step(np.float32(values)) == Fraction(step)


def claim(cost, **new):
    changes = {name: (ROW[name][0], value) for name, value in new.items()}
    answer = ROW.assign(**new)
    return SimpleNamespace(status="optimal", cost=cost, lower_bound=0.4, changes=changes, counterfactual=answer)


@pytest.mark.parametrize(
    ("result", "complaint"),
    [
        (claim(0.5, a=5), "the optimum is"),
        (claim(0.3, a=3), "rejects"),
        (claim(1.1, a=11), "not allowed"),
        (claim(0.6, a=4, b=0.1), "undone"),
        (SimpleNamespace(status="infeasible", cost=np.inf), "the optimum is"),
    ],
)
def test_wrong_results_are_caught(result, complaint):
    truth = Oracle(approve, DATA).solve(ROW, 1)
    assert_matches(claim(0.4, a=4), truth)
    with pytest.raises(AssertionError, match=complaint):
        assert_matches(result, truth)
