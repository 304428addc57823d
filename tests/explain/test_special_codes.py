"""Nothing moves to a special code, and leaving one is a fill, in every backend and tool."""

from functools import cache
from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import cfsolve
from cfsolve.cli.keywords import infer_schema
from cfsolve.cli.options import Restrictions
from tests.cases import GROUPS, Case, fit, mixed_data, with_missing, xgboost
from tests.oracle import assert_matches
from tests.solvers.rule_cases import RULES

# There are codes below the bounds, above them, next to each other between them, off the grid, and in a group.
SPECIAL = {"age": [-9, 23, 24], "income": [0.9, 1.05, 99], "debt": [-7, 2], "job": ["cook"], "years": [12]}
FILLS = {"fillable": ["age", "income", "job", "education"], "weights": {"age": 0.3, "income": 0.2, "job": 0.4}}
SETTINGS = {
    "kept": {},
    "filled": FILLS | {"cost": "percentile"},
    "restricted": FILLS | {"increase_only": ["age"], "max_change": {"income": 0.2}, "bounds": {"debt": (-7, 4)}},
    "rules": FILLS | {"rules": [RULES[name] for name in ("strict", "old", "together", "group_number")]},
}
MODELS = {
    "forest": lambda: RandomForestClassifier(6, max_depth=5),
    "booster": xgboost,
    "linear": lambda: LogisticRegression(max_iter=500),
}


@cache
def case_of(kind, setting, seed=0):
    data, random = mixed_data(seed), np.random.default_rng(seed)
    for name, code in ("age", -9), ("income", 99), ("income", 1.05), ("debt", -7):
        data[name] = data[name].mask(random.random(len(data)) < 0.1, code)
    if kind == "booster":
        data = with_missing(data, ["income"], seed)
    model = fit(MODELS[kind](), data, seed, encoding="onehot")
    return Case(model, data, groups=GROUPS, special=SPECIAL, **SETTINGS[setting])


@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize("kind", MODELS)
def test_every_backend_matches_brute_force(kind, setting):
    case = case_of(kind, setting)
    for row in case.denied(1, 5):
        truth = case.check(row, 1, 2)
        assert_matches(case.explainer.explain(row, 1, 2, backend="genetic"), truth)
    assert_matches(case.explainer.explain(row, 1, 2, backend="genetic", max_evaluations=150), truth, proved=False)


@pytest.mark.parametrize("kind", ["forest", "linear"])
def test_every_value_of_a_safe_range_is_allowed_and_works(kind):
    case = case_of(kind, "filled")
    for row in case.denied(1, 5):
        result, truth = case.explainer.explain(row, 1, 2), case.oracle.solve(row, 1, 2)
        if result.status == "optimal":
            ranges = case.explainer.safe_ranges(result)
            lines = [steps(case.explainer.schema[name], span) for name, span in ranges.items()]
            for values in product(*lines):
                changed = dict(zip(ranges, values, strict=True))
                changed |= zip(GROUPS["education"], changed.pop("education", ()), strict=False)
                line = truth.line_of(row.assign(**changed))
                assert line is not None
                assert truth.valid[line]


def steps(feature, span):
    return (
        span
        if isinstance(span, list)
        else feature.grid.values(range(feature.grid.ceil(span[0]), feature.grid.floor(span[1]) + 1))
    )


COUNTS = pd.DataFrame({"inquiries": [-9, *range(10)] * 5})


def explainer_for(accepted, **keywords):
    model = DecisionTreeClassifier().fit(COUNTS, COUNTS["inquiries"].isin(accepted))
    return cfsolve.Explainer(model, cfsolve.Schema.infer(COUNTS, **keywords))


@pytest.mark.parametrize("backend", ["exact", "cpsat", "genetic"])
def test_a_code_is_no_way_out_even_where_only_it_is_accepted(backend):
    assert explainer_for([-9]).explain({"inquiries": 0}, True, backend=backend).status == "infeasible"
    assert explainer_for([-9], special={"inquiries": []}).explain({"inquiries": 0}, True, backend=backend).changes
    inside = explainer_for([5], special={"inquiries": [-9, 5]})
    assert inside.explain({"inquiries": 0}, True, backend=backend).status == "infeasible"


def test_leaving_a_code_is_a_fill(tmp_path):
    [blocking] = explainer_for([3]).diagnose({"inquiries": -9}, True).blocking
    assert (blocking, str(blocking)) == (("fillable", "inquiries"), "inquiries has a special code and is not fillable")
    explainer = explainer_for([3], fillable="inquiries", decrease_only="inquiries", weights={"inquiries": 2})
    result = explainer.explain({"inquiries": -9}, True)
    assert (result.changes, result.cost) == ({"inquiries": (-9, 3)}, 2)
    result.save(tmp_path / "record.jsonl")
    assert cfsolve.verify(tmp_path / "record.jsonl", explainer.model, prove=True).ok


def test_letters_and_comparisons_treat_a_code_as_no_value():
    explainer = explainer_for([-9, 5, 6], special={"inquiries": [-9, 5, 9]}, fillable="inquiries")
    letter = explainer.restrict(max_change={"inquiries": 9}).explain({"inquiries": 9}, True).to_text()
    assert "We have no record of inquiries" in letter
    rows = pd.DataFrame({"inquiries": [0, 0, 0, 9]})
    comparison = cfsolve.compare(explainer, rows, target=True, k=1, candidates=rows.assign(inquiries=[-9, 5, 6, 6]))
    assert comparison.to_frame()["verdict"].tolist() == ["not_allowed", "not_allowed", "optimal", "optimal"]
    assert comparison.to_frame()["cost"].tolist()[2:] == pytest.approx([6 / 8, 1])


@pytest.mark.parametrize(("option", "codes"), [("inquiries=-9, 5,99", (-9, 5, 99)), ("inquiries=", ())])
def test_the_command_line_names_codes(option, codes):
    assert infer_schema(COUNTS, Restrictions(special=[option]))["inquiries"].special == codes
