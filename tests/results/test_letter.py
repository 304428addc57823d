"""The applicant's text."""

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

import cfsolve

DATA = pd.DataFrame(
    [(debt, job == "clerk", job == "cook") for debt in range(0, 30_001, 1000) for job in ("clerk", "cook", "none")],
    columns=["debt", "job_clerk", "job_cook"],
).astype({"debt": float})
ROW = {"debt": 25000.123456, "job_clerk": False, "job_cook": False}


def explainer(label="your debt"):
    model = DecisionTreeClassifier().fit(DATA, DATA["debt"].between(5000, 12000) & DATA["job_cook"])
    schema = cfsolve.Schema.infer(
        DATA, steps={"debt": 1000}, fillable=["debt"], labels={"debt": label}, units={"debt": "EUR"}
    )
    return cfsolve.Explainer(model, schema)


def test_a_plan_uses_labels_and_units_and_promises_no_direction():
    assert explainer().explain(ROW, True).to_text().splitlines() == [
        "You would get the outcome that you want with all of these changes, if your other details stay the same:",
        "- Lower your debt from 25,000.12 EUR to 12,000 EUR.",
        "- Change job from something other than clerk or cook to cook.",
    ]


def test_leeway_comes_only_from_the_plans_own_ranges():
    asked = explainer()
    plan = asked.explain(ROW, True)
    assert "Any value from 5,000 EUR to 12,000 EUR works, in steps of 1,000 EUR." in plan.to_text(
        asked.safe_ranges(plan)
    )
    with pytest.raises(cfsolve.CfsolveError, match="another plan"):
        asked.explain(ROW | {"job_cook": True}, True).to_text(asked.safe_ranges(plan))


@pytest.mark.parametrize(
    ("row", "options", "sentence"),
    [
        (ROW | {"debt": np.nan}, {}, "Provide your debt, which is missing"),
        (ROW | {"debt": 6000, "job_cook": True}, {}, "No change is needed"),
        (ROW, {"k": 1}, "no change to at most 1 detail would get"),
        (ROW, {"backend": "genetic", "max_evaluations": 2}, "but there may be one"),
    ],
)
def test_each_kind_of_result(row, options, sentence):
    assert sentence in explainer().explain(row, True, **options).to_text()


def test_labels_cannot_control_a_terminal():
    assert "\x1b" not in explainer("\x1b[2Jdebt").explain(ROW, True).to_text()
