"""The checks that every library's reader goes through."""

import pickle

import numpy as np
import pytest

import cfsolve
from cfsolve.errors import UnsupportedModelError
from tests.cases import ROUTES, Case, amount, fit, numeric_data, outcome, with_missing
from tests.oracle import Between, Oracle, Probability, assert_matches

DATA = numeric_data(0)
GAPS = with_missing(DATA, ["income"], 0)
QUERIES = np.arange(len(DATA)) // 20
# Few training rows make a booster overfit, and so stop early.
TRAINING, VALIDATION = (DATA[:60], outcome(DATA, 0)[:60]), (DATA[60:], outcome(DATA, 0)[60:])
BARE_KINDS = [(2, "frame"), (2, "array"), (3, "frame"), (None, "frame")]


def check_classifier(estimator, n_classes):
    case = Case(fit(estimator, GAPS, 0, n_classes), GAPS, fillable=["income"])
    case.check_denied(1, caps=(2, None))
    case.check(GAPS.tail(1).assign(income=np.nan, debt=np.nan), None)
    if n_classes == 2:
        case.check_denied(Probability(0, at_least=0.6, at_most=1), caps=[2])


def middling(predictions):
    return Between(*np.quantile(predictions, [0.6, 0.8]).astype(float).round(4).tolist())


def check_regressor(estimator):
    model = fit(estimator, DATA, 0, None)
    Case(model, DATA).check_denied(middling(model.predict(DATA)), caps=[2])


def check_number(model, predict=None):
    """Hold a fitted model of a number to brute force on `predict`, which is its own method by default."""
    predict = predict or model.predict
    target, case = middling(predict(DATA)), Case(predict, DATA)
    [row] = case.denied(target, 1)
    result = cfsolve.Explainer(model, DATA).explain(row, cfsolve.Between(*target), k=2, backend="exact")
    assert_matches(result, case.oracle.solve(row, target, 2))


def bare_training(n_classes, fitted_on):
    return DATA if fitted_on == "frame" else DATA.to_numpy(), outcome(DATA, 0, n_classes) if n_classes else amount(
        DATA, 0
    )


def check_bare_booster(booster, output, n_classes, fitted_on):
    """`output` gives the booster's own output for rows of the kind that it was fitted on."""

    def model(rows):
        values = output(rows if fitted_on == "frame" else rows.to_numpy())
        return np.column_stack([1 - values, values]) if n_classes and values.ndim == 1 else values

    # Named columns are matched by name, whatever their order in the schema.
    schema = DATA.iloc[:, ::-1].assign(unused=1) if fitted_on == "frame" else DATA
    explainer = pickle.loads(pickle.dumps(cfsolve.Explainer(booster, schema)))
    for i, route in enumerate(ROUTES):
        target = None if n_classes else Between(1.2, 1.5)
        result = explainer.explain(DATA.iloc[[i]], target and cfsolve.Between(*target), k=2, backend=route)
        assert_matches(result, Oracle(model, DATA).solve(DATA.iloc[[i]], target, 2))


def check_refusal(cause, estimator, n_classes):
    explainer = cfsolve.Explainer(fit(estimator, DATA, 0, n_classes), DATA)
    with pytest.raises(UnsupportedModelError, match=cause):
        explainer.explain(DATA.head(1), None if n_classes else cfsolve.Between(2), backend="exact")
