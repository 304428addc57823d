"""Seeded cases for the recourse tools: each kind of model, target and restriction, small enough for brute force."""

from functools import cache
from typing import NamedTuple

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import GradientBoostingRegressor, RandomForestClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC
from xgboost import XGBClassifier

from cfsolve import Network
from tests.cases import GROUPS, Case, fit, mixed_data, numeric_data, package_target, restrictions, with_missing
from tests.networks import dense_steps, graph, mlp
from tests.oracle import Between, Probability
from tests.solvers.exact.test_several_models import isolation_forest, refits
from tests.solvers.rule_cases import some_rules


class Situation(NamedTuple):
    case: Case
    target: object

    def rows(self, n):
        return self.case.denied(self.target, n)

    def ask(self, tool, row, **options):
        return getattr(self.case.explainer, tool)(row, target=package_target(self.target), **options)


def _plain(estimator, seed, target=1, n_classes=2, **keywords):
    data = mixed_data(seed)
    model = fit(estimator, data, seed, n_classes, "onehot")
    return Situation(Case(model, data, **restrictions(data, seed) | keywords), target)


def _several(letters, seed, target=1, n_classes=2, plausible=False):
    data = mixed_data(seed)
    detector = {"plausibility": isolation_forest(data, seed, contamination=0.3)} if plausible else {}
    return Situation(Case(refits(letters, data, seed, n_classes), data, groups=GROUPS, **detector), target)


def _regression(seed):
    case = _plain(GradientBoostingRegressor(n_estimators=12), seed, n_classes=None).case
    return Situation(case, Between(*np.quantile(case.model.predict(case.data), [0.7, 0.9])))


def _with_fills(seed):
    data = with_missing(numeric_data(seed), ["income", "debt"], seed, share=0.5)
    model = fit(XGBClassifier(n_estimators=8, max_depth=3, n_jobs=1), data, seed)
    return Situation(Case(model, data, fillable=["income"], weights={"income": 0.1}), 1)


def _black_box(seed):
    data = numeric_data(seed)
    model = fit(RandomForestClassifier(5, max_depth=4), data, seed)
    return Situation(Case(lambda rows: model.predict_proba(rows), data, immutable=["balance"]), 1)


def _network(seed, target=1, n_classes=2, plausible=False, **keywords):
    data = mixed_data(seed)
    detector = {"plausibility": isolation_forest(data, seed, contamination=0.3)} if plausible else {}
    model = mlp(data, seed, n_classes, alpha=1.0)
    return Situation(Case(model, data, **restrictions(data, seed) | keywords | detector), target)


def _onnx(seed):
    data = numeric_data(seed)
    return Situation(Case(Network(graph(dense_steps(data, seed), 4), [0, 1]), data), 1)


def _calibrated_beside_a_vote(seed):
    data, booster = mixed_data(seed), XGBClassifier(n_estimators=6, max_depth=3, n_jobs=1)
    models = [fit(each, data, seed, 2, "onehot") for each in (CalibratedClassifierCV(booster, cv=2), _VOTE)]
    detector = isolation_forest(data, seed, contamination=0.3)
    return Situation(Case(models, data, groups=GROUPS, plausibility=detector, cost="percentile"), 1)


_FOREST = RandomForestClassifier(7, max_depth=5)
_LOGISTIC = LogisticRegression(max_iter=500)
_VOTE = VotingClassifier([("forest", _FOREST), ("logistic", _LOGISTIC)], voting="soft")
_MAKERS = {
    "forest": lambda seed: _plain(_FOREST, seed),
    "ties_lose": lambda seed: _plain(RandomForestClassifier(4), seed),
    "ties_win": lambda seed: _plain(RandomForestClassifier(4), seed, target=0),
    "any_other_class": lambda seed: _plain(_FOREST, seed, target=None, n_classes=3),
    "probability": lambda seed: _plain(
        XGBClassifier(n_estimators=8, max_depth=3, n_jobs=1), seed, Probability(1, 0.6, 0.85)
    ),
    "regression": _regression,
    "linear": lambda seed: _plain(_LOGISTIC, seed),
    "softmax": lambda seed: _plain(_LOGISTIC, seed, n_classes=3),
    "linear_any_other": lambda seed: _plain(_LOGISTIC, seed, target=None, n_classes=3),
    "no_probabilities": lambda seed: _plain(LinearSVC(), seed),
    "forest_rules": lambda seed: _plain(_FOREST, seed, rules=some_rules(seed)),
    "linear_rules": lambda seed: _plain(_LOGISTIC, seed, rules=some_rules(seed)),
    "mixed_models": lambda seed: _several("flb", seed),
    "plausible": lambda seed: _several("f", seed, plausible=True),
    "fills": _with_fills,
    "black_box": _black_box,
    "network": _network,
    "network_any_other": lambda seed: _network(seed, target=None, n_classes=3),
    "network_rules": lambda seed: _network(seed, Probability(1, 0.6, 0.99), rules=some_rules(seed)),
    "network_plausible": lambda seed: _network(seed, plausible=True),
    "onnx": _onnx,
    "vote_rules": lambda seed: _plain(_VOTE, seed, rules=some_rules(seed), cost="mad"),
    "calibrated_plausible": _calibrated_beside_a_vote,
}
NAMES = list(_MAKERS)


@cache
def situation(name):
    return _MAKERS[name](NAMES.index(name))
