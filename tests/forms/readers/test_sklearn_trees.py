"""scikit-learn's less common ensembles, and those that are refused. The solvers' contract covers the common ones."""

import numpy as np
import pytest
from sklearn import ensemble
from sklearn.tree import DecisionTreeClassifier

from tests.cases import Case
from tests.forms.readers import checks
from tests.forms.readers.checks import GAPS


def test_histograms_with_a_log_link():
    checks.check_regressor(ensemble.HistGradientBoostingRegressor(loss="gamma", max_iter=8))


@pytest.mark.parametrize("options", [{}, {"max_features": 2, "contamination": 0.3}])
def test_isolation_forest(options):
    forest = ensemble.IsolationForest(n_estimators=12, random_state=0, **options).fit(GAPS)
    truths = Case(forest, GAPS, classes=[-1, 1]).check_denied(1)
    assert any(0 < truth.optimum < np.inf for truth in truths)


REFUSED = {
    "AdaBoostRegressor": (ensemble.AdaBoostRegressor(n_estimators=2), None),
    "custom init": (ensemble.GradientBoostingClassifier(n_estimators=2, init=DecisionTreeClassifier(max_depth=1)), 2),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_refusals_name_their_cause(cause):
    checks.check_refusal(cause, *REFUSED[cause])
