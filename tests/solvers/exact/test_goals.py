"""With no target, each of several models may move to any other class, and the combinations multiply."""

import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.tree import DecisionTreeClassifier

import cfsolve
from tests.cases import xgboost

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


@pytest.mark.parametrize("backend", ["exact", "cpsat"])
def test_a_limit_that_widening_swallows_still_tells_leaves_apart(backend):
    data = pd.DataFrame({"a": np.arange(400) % 10})
    outcome = (data["a"] > 5) ^ (np.arange(400) % 7 == 0)
    booster = FrozenEstimator(xgboost().fit(data, outcome))
    model = CalibratedClassifierCV(booster, method="isotonic").fit(data, outcome)
    probabilities = model.predict_proba(data.head(10))[:, 1]
    # Every point is within rounding of this end or above it, but the model rejects the lowest.
    target = cfsolve.Probability(1, at_least=np.nextafter(probabilities.min(), 1))
    own = probabilities.argmin()
    steps = np.abs(np.flatnonzero(probabilities > probabilities.min()) - own).min()
    result = cfsolve.Explainer(model, data).explain({"a": own}, target, backend=backend)
    assert (result.status, result.cost) == ("optimal", pytest.approx(steps / 9))
