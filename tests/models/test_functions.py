"""Plain functions and duck-typed objects as models."""

import pickle

import numpy as np
import pandas as pd
import pytest

import cfsolve
from cfsolve import Between, CfsolveError, Probability

DATA = pd.DataFrame({"income": range(11), "debt": range(10, -1, -1)})
ROW = {"income": 2, "debt": 8}


def share(rows):
    return rows["income"].to_numpy() / 10


def probabilities(rows):
    return np.column_stack([1 - share(rows), share(rows)])


def words(rows):
    return np.where(rows["income"] >= 7, "good", "bad").tolist()


class OnlyPredict:
    predict = staticmethod(words)


class NoClasses:
    predict_proba = staticmethod(probabilities)

    def predict(self, rows):
        return (share(rows) >= 0.8).astype(int)


@pytest.mark.parametrize(
    ("model", "classes", "target", "income", "before", "after"),
    [
        (words, None, "good", 7, ("bad", np.nan), ("good", np.nan)),
        (words, None, None, 7, ("bad", np.nan), ("good", np.nan)),
        (words, ["good", "bad"], "good", 7, ("bad", np.nan), ("good", np.nan)),
        (OnlyPredict(), None, "good", 7, ("bad", np.nan), ("good", np.nan)),
        ([words, OnlyPredict()], None, None, 7, ("bad", np.nan), ("good", np.nan)),
        (NoClasses(), None, 1, 8, (0, np.nan), (1, np.nan)),
        (NoClasses(), [0, 1], 1, 8, (0, 0.2), (1, 0.8)),
        (NoClasses(), None, Probability(1, at_least=0.9), 9, (0, 0.2), (1, 0.9)),
        (lambda rows: rows["income"] > 3, None, True, 4, (False, np.nan), (True, np.nan)),
        (lambda rows: rows[["income"]] // 5, None, 2, 10, (0, np.nan), (2, np.nan)),
        (probabilities, None, 1, 6, (0, 0.2), (1, 0.6)),
        (probabilities, None, None, 6, (0, 0.8), (1, 0.4)),
        (probabilities, ["no", "yes"], Probability("yes", at_least=0.4), 4, ("no", 0.2), ("no", 0.4)),
        (share, None, Between(0.9), 9, (0.2, 0.2), (0.9, 0.9)),
    ],
)
def test_every_kind_of_output(model, classes, target, income, before, after):
    result = cfsolve.Explainer(model, DATA, classes=classes).explain(ROW, target)
    assert (result.status, result.changes) == ("optimal", {"income": (2, income)})
    for outcome, (prediction, score) in ((result.before, before), (result.after, after)):
        assert outcome == (prediction, pytest.approx(score, nan_ok=True))


def test_one_explainer_serves_labels_and_numbers_and_pickles():
    explainer = pickle.loads(pickle.dumps(cfsolve.Explainer(NoClasses(), DATA)))
    for target in (1, Between(0.5), None):
        assert explainer.explain(ROW, target).changes == {"income": (2, 8)}


def test_a_function_cannot_spoil_the_rows():
    def meddle(rows):
        labels = words(rows)
        rows.iloc[:, :] = 0
        return labels

    assert cfsolve.Explainer(meddle, DATA).explain(ROW, "good").changes == {"income": (2, 7)}


def fails_when_rich(rows):
    if (rows["income"] > 4).any():
        raise OverflowError("too rich")
    return words(rows)


NOISE = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("model", "classes", "target", "message"),
    [
        (lambda rows: rows["wealth"], None, 1, "No row .* the function raised KeyError: 'wealth'"),
        (fails_when_rich, None, "good", "search stopped.* OverflowError: too rich"),
        (lambda rows: share(rows) * np.nan, None, Between(1), "returned NaN"),
        (lambda rows: np.where(share(rows) > 0.4, np.nan, 0), None, 1, "returned NaN"),
        (lambda rows: None, None, 1, r"shape \(\)"),
        (lambda rows: [0], None, 1, r"shape \(1,\)"),
        (lambda rows: probabilities(rows).T, None, 1, r"shape \(2, 1\)"),
        (lambda rows: np.zeros((len(rows), 2, 2)), None, 1, r"shape \(1, 2, 2\)"),
        (share, None, 1, "0.2 where a class label was expected.*Between"),
        (share, [0, 1], 1, "0.2 where a class label was expected"),
        (share, None, Probability(1, at_least=0.5), "Between"),
        (words, None, Probability("good", at_least=0.5), "probabilities are needed"),
        (words, None, Between(1), "needs numbers"),
        (words, None, 1, "labels such as 'bad'"),
        (words, None, "Good", "Did you mean 'good'"),
        (words, ["good", "poor"], "good", "'bad', which is not one of its classes"),
        (probabilities, None, "good", "classes="),
        (probabilities, None, 2, r"not one of the function's classes \(0, 1\)"),
        (probabilities, ["a", "b", "c"], "a", "2 columns, but classes= names 3"),
        (probabilities, None, Between(0.5), "one number a row"),
        (lambda rows: 5 * probabilities(rows), None, 1, "not all are probabilities"),
        (lambda rows: NOISE.integers(0, 2, len(rows)), None, 1, "different answers for the same row"),
        (lambda rows: NOISE.dirichlet([90, 10], len(rows)), None, 1, "different answers for the same row"),
        (lambda rows: NOISE.random(len(rows)), None, Between(0.5), "different answers for the same row"),
        (lambda rows: share(rows) > share(rows).mean() + 0.01, None, True, "different answers for the same row"),
    ],
)
def test_a_faulty_function_gets_a_clear_error(model, classes, target, message):
    with pytest.raises(CfsolveError, match=message):
        cfsolve.Explainer(model, DATA, classes=classes).explain(ROW, target)
