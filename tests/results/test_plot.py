"""The picture of a plan."""

import pickle

import numpy as np
import pandas as pd
import pytest

import cfsolve

Figure = pytest.importorskip("matplotlib.figure").Figure
DATA = pd.DataFrame([(debt, job) for debt in range(101) for job in ("clerk", "cook", "$_^$")], columns=["debt", "job"])
EXPLAINER = cfsolve.Explainer(
    lambda rows: rows["debt"].between(20, 40) & (rows["job"] != "clerk"),
    cfsolve.Schema.infer(DATA, units={"debt": "$"}, labels={"job": "$^$"}, fillable=["debt"]),
)


def drawn(result):
    ax = result.plot(ax=Figure().subplots())
    ax.figure.draw_without_rendering()
    return ax


def test_a_change_is_drawn_on_the_datas_scale_with_its_range():
    ax = drawn(EXPLAINER.explain({"debt": 80, "job": "clerk"}, True))
    low, high = np.percentile(DATA["debt"], [1, 99])
    marks = {
        line.get_label(): low + (high - low) * line.get_xdata()[0] for line in ax.lines if line.get_ydata()[0] == 0
    }
    assert (marks["now"], marks["plan"]) == pytest.approx((80, 40))
    number, *categories = [each for each in ax.collections if each.get_label() == "safe range"]
    assert low + (high - low) * np.unique(number.get_paths()[0].vertices[:, 0]) == pytest.approx([20, 40])
    assert len(categories) == 2
    assert "$80 → $40  (safe from $20 to $40)" in [text.get_text() for text in ax.texts]


def test_a_loaded_fill_has_no_old_value_and_no_range():
    result = pickle.loads(pickle.dumps(EXPLAINER.explain({"debt": np.nan, "job": "cook"}, True)))
    assert [text.get_text() for text in drawn(result).get_legend().texts] == [
        "98% of the data",
        "its middle half",
        "plan",
    ]


def test_a_result_without_changes_is_refused():
    with pytest.raises(cfsolve.CfsolveError, match="no changes to draw"):
        EXPLAINER.explain({"debt": 30, "job": "cook"}, True).plot()
