"""Several models and plausibility in the exact solvers, against brute force."""

import pytest
from sklearn.ensemble import GradientBoostingClassifier, IsolationForest, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from tests.cases import GROUPS, Case, encoder, fit, mixed_data, numeric_data, outcome, restrictions
from tests.oracle import Probability
from tests.solvers.rule_cases import some_rules

pytestmark = pytest.mark.slow

ESTIMATORS = {
    "f": RandomForestClassifier(4, max_depth=4),
    "b": GradientBoostingClassifier(n_estimators=5, learning_rate=0.5),
    "l": LogisticRegression(max_iter=500),
}


def refits(letters, data, seed, n_classes=2):
    """Models of one outcome, each fitted on a sample of its own, behind an encoding of its own."""
    labels = outcome(data, seed, n_classes)
    models = []
    for i, letter in enumerate(letters):
        sample = data.sample(frac=0.7, random_state=i)
        model = fit(ESTIMATORS[letter], data, i, n_classes, ["onehot", "ordinal", "dropped"][i % 3])
        models.append(model.fit(sample, labels[sample.index]))
    return models


def isolation_forest(data, seed, **options):
    forest = IsolationForest(n_estimators=8, max_samples=32, random_state=seed, **options)
    return make_pipeline(encoder(data, StandardScaler(), OneHotEncoder(sparse_output=False)), forest).fit(data)


@pytest.mark.parametrize(("seed", "letters"), list(enumerate(["ff", "fbf", "ll", "fl", "lb", "blf"])))
def test_every_model_meets_the_target(seed, letters):
    data = mixed_data(seed)
    case = Case(refits(letters, data, seed), data, **restrictions(data, seed))
    for row, k in zip(case.denied(1, 3), (1, 2, 3), strict=True):
        case.check(row, 1, k)
        case.check(row, None, 2)
    case.check(row, Probability(1, 0.6), 3)


@pytest.mark.parametrize("letters", ["ff", "ll", "fl"])
def test_three_classes_and_rules(letters):
    data = mixed_data(7)
    case = Case(refits(letters, data, 7, n_classes=3), data, groups=GROUPS, rules=some_rules(7, 2))
    for row in case.denied(2, 2):
        case.check(row, 2, 2)
        case.check(row, None, 2)
        case.check(row, 2, 3, minimize="changes")


@pytest.mark.parametrize(("seed", "letters"), list(enumerate(["f", "b", "l", "fl", "bf"])))
def test_answers_are_inliers(seed, letters):
    data = mixed_data(seed)
    detector = isolation_forest(data, seed, contamination=0.5, max_features=[1.0, 0.7][seed % 2])
    models = refits(letters, data, seed)
    case = Case(models, data, groups=GROUPS, plausibility=detector, rules=some_rules(seed, seed % 3))
    free = Case(models, data, groups=GROUPS, rules=some_rules(seed, seed % 3))
    rows = case.denied(1, 4)
    optima = [case.check(row, 1, 2).optimum for row in rows]
    assert optima != [free.oracle.solve(row, 1, 2).optimum for row in rows]
    case.check(rows[0], None, 3)


def test_an_outlier_that_meets_the_target_stays_as_it_is():
    data = numeric_data(0)
    model, detector = fit(ESTIMATORS["f"], data, 0), IsolationForest(n_estimators=8, random_state=0).fit(data)
    row = data[(model.predict(data) == 1) & (detector.predict(data) == -1)].head(1)
    assert Case(model, data, plausibility=detector).check(row, 1, 2).optimum == 0
