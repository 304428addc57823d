"""With no target, each of several models may move to any other class, and the combinations multiply."""

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

import cfsolve

DATA = pd.DataFrame(np.random.default_rng(0).integers(0, 50, (300, 2)), columns=["a", "b"])
TREE = DecisionTreeClassifier().fit(DATA, DATA["a"] // 5)


def test_too_many_goals_are_refused_before_they_are_listed():
    explainer, row = cfsolve.Explainer([TREE] * 12, DATA), {"a": 21, "b": 0}
    with pytest.raises(cfsolve.UnsupportedModelError, match="name the one class"):
        explainer.explain(row, backend="exact")
    result = explainer.explain(row)
    assert (result.status, result.changes, result.solved_by) == ("optimal", {"a": (21, 19)}, "enumeration")
    assert explainer.explain(row, 3, backend="exact").changes == {"a": (21, 19)}


def test_fewer_goals_are_proved():
    assert cfsolve.Explainer([TREE] * 4, DATA).explain({"a": 21, "b": 0}, backend="exact").changes == {"a": (21, 19)}
