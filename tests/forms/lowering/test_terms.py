"""A linear model's lines against the real model at every grid value, and what building a form costs."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import (
    FunctionTransformer,
    MinMaxScaler,
    OneHotEncoder,
    PowerTransformer,
    QuantileTransformer,
    RobustScaler,
    StandardScaler,
)

import cfsolve
from cfsolve.forms.ir.cells import locate
from cfsolve.forms.lowering.terms import TermBuilder
from cfsolve.problem.layout import Layout
from tests.cases import Case, mixed_data, outcome
from tests.forms.reading import forms_of

CURVES = {
    "log": make_pipeline(FunctionTransformer(np.log), StandardScaler()),
    "yeo_johnson": make_pipeline(RobustScaler(), PowerTransformer()),
    "box_cox": PowerTransformer("box-cox"),
    "quantile": QuantileTransformer(n_quantiles=50),
    "normal": make_pipeline(StandardScaler(), QuantileTransformer(n_quantiles=50, output_distribution="normal")),
    "chained": make_pipeline(FunctionTransformer(np.sqrt), StandardScaler(), FunctionTransformer(np.arctan)),
    "rise_and_fall": make_union(FunctionTransformer(np.log1p), MinMaxScaler()),
    "cancelling": make_pipeline(MinMaxScaler((1000, 1001)), StandardScaler()),
}


def amounts(dtype, n=300):
    """Skewed, with one value that a fifth of the rows share."""
    rng = np.random.default_rng(0)
    values = np.where(rng.random(n) < 0.2, 500, np.minimum(rng.lognormal(7, 1.3, n).round() + 1, 20_000))
    return pd.DataFrame({"amount": values if dtype.startswith("int") else values / 100}).astype(dtype)


@pytest.mark.parametrize("dtype", ["int64", "int16", "float64", "float32"])
@pytest.mark.parametrize("name", CURVES)
def test_lines_cover_every_grid_value_and_terms_any_value(name, dtype):
    data = amounts(dtype)
    middling = data["amount"].rank(pct=True).between(0.3, 0.9)
    model = make_pipeline(clone(CURVES[name]), LogisticRegression()).fit(data, middling)
    forms, layout = forms_of(model, data)
    form, (feature,) = forms.get(layout), layout.features
    low, high = feature.index_bounds
    grid = feature.grid.values(np.arange(low, high + 1))[:, None]

    def real(values):
        return model.decision_function(pd.DataFrame(values, columns=["amount"]).astype(dtype)).astype(np.float64)

    terms = form.terms
    cell, values = locate(terms.cells, grid)[:, 0], grid[:, 0]
    lines = form.base + terms.intercept[cell, 0] + terms.slope[cell, 0] * values
    errors = form.error + terms.error[cell, 0] + terms.error_slope[cell, 0] * values
    assert (np.abs(lines - real(grid)) <= errors).all()
    assert len(terms.error) < len(grid) / 4
    if dtype.endswith("64"):
        assert np.median(errors) <= 0.1 * np.median(np.abs(np.diff(real(grid))))

    others = np.ceil(grid[::7] * 1.37).astype(dtype).astype(np.float64)
    own, own_errors = terms.at(others)
    assert (np.abs(form.base + own[:, 0, 0] - real(others)) <= form.error + own_errors[:, 0, 0]).all()
    assert own_errors.max() < (1e-9 if dtype.endswith("64") else 1e-2)


@pytest.mark.parametrize("name", ["log", "yeo_johnson", "quantile", "normal"])
def test_grids_too_fine_for_exact_chords(name):
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"savings": np.minimum(rng.geometric(0.001, 300), 4000), "debts": rng.integers(1, 9, 300)})
    good = np.log(data["savings"] / data["debts"]) + rng.normal(size=len(data)) > 6
    case = Case(make_pipeline(clone(CURVES[name]), LogisticRegression()).fit(data, good), data)
    for row in case.denied(True, 1):
        assert case.check(row, True).valid.any()


def encoded(estimator):
    data = mixed_data(0)[["age", "income", "job"]]
    steps = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["job"]), remainder=StandardScaler())
    return make_pipeline(steps, estimator).fit(data, outcome(data, 0)), data


def test_trees_alone_build_no_terms(monkeypatch):
    monkeypatch.delattr(TermBuilder, "build")
    model, data = encoded(RandomForestClassifier(3, max_depth=4, random_state=0))
    assert cfsolve.Explainer(model, data).explain(data.head(1), backend="exact").status == "optimal"


def test_unseen_categories_that_the_model_cannot_tell_apart_share_a_form():
    forms, layout = forms_of(*encoded(LogisticRegression()))
    judge, diver, both = (
        forms.get(Layout(layout.features, layout.dtypes, {2: extras}))
        for extras in [("judge",), ("diver",), ("judge", "diver")]
    )
    assert judge is diver
    assert both is not judge
