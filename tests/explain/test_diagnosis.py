"""`diagnose` against brute force."""

import pickle
from itertools import islice

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.tree import DecisionTreeClassifier

import cfsolve
from tests.cases import Case
from tests.explain.situations import NAMES, Situation, situation
from tests.oracle import Between, Oracle, Probability

pytestmark = pytest.mark.slow

TIGHT = {"max_change": {"age": 1, "income": 0.2}}


def keywords_of(case):
    return case.keywords | case.options | {"rules": case.oracle.rules}


def tightened(given):
    """The situation with so little room that many rows have no plan."""
    keywords = keywords_of(given.case) | TIGHT
    keywords["immutable"] = ["debt", "balance"]
    if "job" in given.case.data:
        keywords["immutable"] = ["debt", "job", "degree"] + ["savings"] * (given.target == 0)
    return Situation(Case(given.case.model, given.case.data, **keywords), given.target)


def oracle_without(case, lifted):
    keywords, data = keywords_of(case), case.data
    for keyword, name in lifted:
        if keyword == "plausibility":
            del keywords[keyword]
        elif keyword == "fillable":
            keywords[keyword] = [*keywords.get(keyword, []), name]
        elif keyword == "rules":
            keywords[keyword] = [rule for rule in keywords[keyword] if rule.text != name]
        elif keyword == "bounds":
            low, high = keywords[keyword][name]
            keywords[keyword] = keywords[keyword] | {name: (min(low, data[name].min()), max(high, data[name].max()))}
        elif isinstance(keywords[keyword], dict):
            keywords[keyword] = {key: value for key, value in keywords[keyword].items() if key != name}
        else:
            keywords[keyword] = [each for each in keywords[keyword] if each != {"education": "degree"}.get(name, name)]
    return Oracle(case.model, data, **keywords)


def every_restriction(case):
    keywords = keywords_of(case)
    named = ("immutable", "increase_only", "decrease_only", "bounds", "max_change", "choices", "transitions")
    found = [(keyword, name) for keyword in named for name in keywords.get(keyword, ())]
    found += [("rules", rule.text) for rule in keywords["rules"]] + [("fillable", name) for name in case.data]
    return found + [("plausibility", None)] * ("plausibility" in keywords)


def closeness(given, rows, own):
    """For each row, a number that is the higher the nearer its worst model is to the target."""
    target, each = given.target, []
    for model in given.case.oracle.models:
        if isinstance(target, Between):
            scores, (low, high) = model.predict(rows), target
        elif isinstance(target, Probability):
            scores, (_, low, high) = model.predict_proba(rows)[:, target.label], target
        else:
            label, sign = (model.predict(own)[0], -1) if target is None else (target, 1)
            if hasattr(model, "decision_function") and not hasattr(model, "predict_proba"):
                values = model.decision_function(rows)
                lead = values if values.ndim == 1 else values[:, label] - np.delete(values, label, axis=1).max(axis=1)
                each.append(sign * lead)
            else:
                each.append(sign * getattr(model, "predict_proba", model)(rows)[:, label])
            continue
        each.append(np.minimum(scores.astype(float) - low, high - scores.astype(float)))
    return np.min(each, axis=0)


@pytest.mark.parametrize("name", NAMES)
def test_diagnosis_equals_brute_force(name):
    given = tightened(situation(name))
    case, target = given.case, given.target
    rows = list(islice((row for row in given.rows(100) if given.ask("explain", row, k=2).status == "infeasible"), 2))
    assert rows
    for row in rows:
        diagnosis = given.ask("diagnose", row, k=2)
        assert (diagnosis.smallest_k, diagnosis.smallest_k_proved) == (case.oracle.solve(row, target).fewest, True)

        blocking = diagnosis.blocking
        assert diagnosis.blocking_proved
        lifted = oracle_without(case, blocking or every_restriction(case)).solve(row, target, 2)
        assert lifted.optimum == (pytest.approx(diagnosis.lifted.cost) if blocking else np.inf)
        for kept in blocking:
            assert not oracle_without(case, set(blocking) - {kept}).solve(row, target, 2).valid.any()

        truth, closest = case.oracle.solve(row, target, 2), diagnosis.closest
        scores = closeness(given, truth.rows, row)
        if case.oracle.plausibility is not None:
            scores[1:][case.oracle.plausibility.predict(truth.rows)[1:] != 1] = -np.inf
        assert closest.proved
        assert ("(proved best)" in repr(diagnosis)) != closest.by_lead
        assert scores[truth.line_of(closest.counterfactual)] == pytest.approx(scores.max(), abs=1e-5)
        if name in ("forest", "linear", "softmax", "mixed_models", "no_probabilities", "black_box"):
            assert closest == closest.score == pytest.approx(scores.max(), abs=1e-5)
        if name == "no_probabilities":
            assert closest.by_lead


DATA = pd.DataFrame([(a, b) for a in range(10) for b in range(10)], columns=["savings", "income"])
ROW = {"savings": 0, "income": 0}


def explainer(accepted, model=None, plausibility=None, **keywords):
    model = (model or DecisionTreeClassifier()).fit(DATA, DATA.eval(accepted))
    return cfsolve.Explainer(model, cfsolve.Schema.infer(DATA, **keywords), plausibility=plausibility)


@pytest.mark.parametrize("backend", ["exact", "genetic"])
@pytest.mark.parametrize("target", [True, None])
def test_the_closest_row_by_margin_is_the_best_allowed(backend, target):
    asked = explainer("savings + income > 6", RidgeClassifier(), immutable=["savings"], bounds={"income": (0, 3)})
    closest = asked.diagnose(ROW, target, backend=backend).closest
    assert (closest.changes, closest.proved) == ({"income": (0, 3)}, True)


@pytest.mark.parametrize("model", [DecisionTreeClassifier(), LogisticRegression(C=100)])
def test_a_bound_is_lifted_before_an_immutable_feature(model):
    asked = explainer("savings + income > 6", model, immutable=["savings"], bounds={"income": (0, 3)})
    diagnosis = asked.diagnose(ROW, True, k=1)
    assert diagnosis.blocking == (("bounds", "income"),)
    assert diagnosis.lifted.changes == {"income": (0, 7)}
    assert "Blocking: the bounds of income" in repr(pickle.loads(pickle.dumps(diagnosis)))


def test_only_k_is_in_the_way():
    diagnosis = explainer("savings > 4 and income > 4", increase_only=["income"]).diagnose(ROW, True, k=1)
    assert (diagnosis.smallest_k, diagnosis.blocking, diagnosis.lifted) == (2, (), None)
    assert "lifting every restriction gives no plan" in repr(diagnosis)


def test_plausibility_can_be_in_the_way():
    detector = IsolationForest(n_estimators=10, random_state=0).fit(DATA[DATA["income"] < 5])
    assert (detector.predict(DATA.query("income == 9 and savings == 9")) == -1).all()
    diagnosis = explainer("income == 9 and savings == 9", plausibility=detector).diagnose(ROW, True)
    assert (diagnosis.smallest_k, diagnosis.blocking) == (None, (("plausibility", None),))


def test_a_row_with_a_plan_has_nothing_blocking():
    asked = explainer("savings > 8 or (savings > 1 and income > 1)")
    diagnosis = asked.diagnose(ROW, True, k=2)
    assert (diagnosis.result.n_changes, diagnosis.smallest_k, diagnosis.blocking) == (2, 1, ())
    assert asked.diagnose({"savings": 9, "income": 0}, True).smallest_k == 0


def test_nothing_is_claimed_past_a_limit():
    def model(rows):
        chance = (rows["savings"] + rows["income"]).to_numpy() / 40
        return np.column_stack([1 - chance, chance])

    diagnosis = cfsolve.Explainer(model, DATA).diagnose(ROW, 1, k=2, max_evaluations=5)
    assert diagnosis.result.status == "unknown"
    assert not any([diagnosis.smallest_k_proved, diagnosis.blocking_proved, diagnosis.closest.proved])
    assert "none found within the limits" in repr(diagnosis)


def test_a_model_of_labels_has_no_closest_score():
    diagnosis = cfsolve.Explainer(lambda rows: rows.eval("savings > 4 and income > 4"), DATA).diagnose(ROW, True, k=1)
    assert (diagnosis.smallest_k, diagnosis.closest) == (2, None)


def test_an_object_that_names_no_classes_has_no_closest_score():
    class Rule:
        def decision_function(self, rows):
            return rows["x"] - 20

        def predict(self, rows):
            return self.decision_function(rows) > 0

    diagnosis = cfsolve.Explainer(Rule(), pd.DataFrame({"x": range(10)})).diagnose({"x": 0}, True)
    assert (diagnosis.result.status, diagnosis.closest) == ("infeasible", None)
