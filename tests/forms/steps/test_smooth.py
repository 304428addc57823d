"""The traced scalers and curves give the same bits as the installed library, which cuts at thresholds rely on."""

import numpy as np
import pandas as pd
import pytest
from sklearn import preprocessing
from sklearn.base import clone
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

from cfsolve.forms.ir.transforms import Lineage
from cfsolve.forms.steps.smooth import TRACERS
from tests.cases import Case
from tests.oracle import Between

STEPS = [
    preprocessing.StandardScaler(),
    preprocessing.RobustScaler(),
    preprocessing.MinMaxScaler(clip=True),
    preprocessing.MaxAbsScaler(),
    preprocessing.PowerTransformer(),
    preprocessing.PowerTransformer("box-cox"),
    preprocessing.QuantileTransformer(n_quantiles=30),
    preprocessing.QuantileTransformer(n_quantiles=30, output_distribution="normal"),
]


@pytest.mark.parametrize("asked_in", [np.float32, np.float64])
@pytest.mark.parametrize("fitted_in", [np.float32, np.float64])
@pytest.mark.parametrize("step", STEPS, ids=str)
def test_a_traced_step_repeats_the_librarys_arithmetic(step, fitted_in, asked_in):
    training, values = np.random.default_rng(0).gamma(2, 3, (2, 500, 1))
    step = clone(step).fit(training.astype(fitted_in))
    values = (values if getattr(step, "method", "") == "box-cox" else 2 * values - 5).astype(asked_in)
    [lineage] = TRACERS[type(step)](step, [Lineage("x")])
    np.testing.assert_array_equal(lineage.run(values[:, 0], asked_in), step.transform(values)[:, 0], strict=True)


@pytest.mark.parametrize("power", [1e-9, 0.0, -0.3, 2 - 1e-9])
def test_yeo_johnson_near_the_exponents_at_which_its_formula_cancels(power):
    data = pd.DataFrame({"x": np.arange(-400, 400) / 1000})
    curve = preprocessing.PowerTransformer(standardize=False)
    model = make_pipeline(curve, LinearRegression()).fit(data, data.x)
    curve.lambdas_[:] = power
    case = Case(model, data)
    for end in model.predict(data)[[250, 399, 401, 700]]:
        assert case.check(data.head(1), Between(end, np.inf)).valid.any()
