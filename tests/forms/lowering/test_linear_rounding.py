"""The bound on a linear model's rounding must hold, without leaving needless doubt."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler

from tests.cases import Case
from tests.forms.reading import forms_of

SCALERS = [[], [StandardScaler()], [MinMaxScaler(clip=True)], [RobustScaler(), MaxAbsScaler(), StandardScaler()]]


def amounts(width, centre):
    """With one far row, which must not widen the bound for the others."""
    values = np.random.default_rng(0).normal(centre, 10, (3000, width)).round(2)
    values[0] += 500
    return pd.DataFrame(values, dtype="float32").add_prefix("x")


def misses_and_bounds(steps, data):
    model = make_pipeline(*map(clone, steps), RidgeClassifier())
    model.fit(data, data.sum(axis=1) > data.sum(axis=1).median())
    assert model[-1].coef_.dtype == np.float32
    forms, layout = forms_of(model, data)
    scores, errors = forms.get(layout).scores_and_errors(data.to_numpy(dtype=np.float64))
    return np.abs(model.decision_function(data) - scores[:, 0]), errors[:, 0]


@pytest.mark.parametrize(("width", "centre"), [(1, 0), (1, 5000), (20, 0), (20, 5000)])
@pytest.mark.parametrize("steps", SCALERS, ids=len)
def test_the_bound_holds_in_float32(steps, width, centre):
    misses, bounds = misses_and_bounds(steps, amounts(width, centre))
    assert (misses <= bounds).all()


def test_the_bound_of_a_usual_row_is_near_the_largest_error():
    misses, bounds = misses_and_bounds([StandardScaler()], amounts(5, 0))
    assert np.median(bounds) < 3 * misses.max()


@pytest.mark.parametrize(("classes", "threshold"), [(2, None), (2, 0.5), (3, None)])
def test_a_tie_of_zero_coefficients_is_proved_infeasible(classes, threshold):
    data = pd.DataFrame({"income": np.arange(30), "debt": np.arange(30) % 7})
    model = LogisticRegression().fit(data, np.arange(30) % classes)
    model.coef_[:], model.intercept_[:] = 0, 0
    case = Case(model if threshold is None else FixedThresholdClassifier(model, threshold=threshold), data)
    own = case.model.predict(data)[0]
    for target in (None, (own + 1) % classes):
        assert not case.check(data.head(1), target).valid.any()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_values_that_underflow_beside_a_clip_at_zero_are_read(dtype):
    data = pd.DataFrame({"years": np.arange(42)}, dtype=dtype)
    model = make_pipeline(MinMaxScaler(clip=True), StandardScaler(with_mean=False), LogisticRegression())
    assert Case(model.fit(data, data["years"] > 20), data).check(data.head(1)).valid.any()


@pytest.mark.parametrize("scaler", [StandardScaler(), MinMaxScaler(clip=True, feature_range=(4, 5))])
def test_a_column_that_rounding_flattens_over_the_schemas_data_keeps_its_slope(scaler):
    training = pd.DataFrame({"assets": np.arange(-2, 38) * 1e7, "debt": np.arange(40) % 3}, dtype="float32")
    model = make_pipeline(scaler, LogisticRegression()).fit(training, training["assets"] > 2e8)
    data = training.assign(assets=np.float32(0))
    assert Case(model, data, bounds={"assets": (0, 4e8)}, steps={"assets": 1e7}).check(data.head(1)).valid.any()
    assert Case(model, data).check(training.tail(1)).valid.any()
