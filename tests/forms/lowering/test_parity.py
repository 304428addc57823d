"""A model that was misread, or a step that was, must be refused."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, PowerTransformer, StandardScaler

import cfsolve
from cfsolve.forms import steps
from cfsolve.forms.ir.heads import Margin
from cfsolve.forms.ir.transforms import Transform
from cfsolve.forms.lowering import traced_model
from tests.cases import numeric_data, outcome, with_missing

FOREST = RandomForestClassifier(5, max_depth=4, random_state=0)


def explain(estimator, *transformers, data=None):
    data = numeric_data(0) if data is None else data
    model = make_pipeline(*transformers, estimator).fit(data, outcome(data, 0))
    return cfsolve.Explainer(model, data).explain(data.head(1), backend="exact")


def each_tree(change):
    return lambda parsed: replace(parsed, trees=[tree._replace(**change(tree)) for tree in parsed.trees])


def one_float32_lower(tree):
    return {"threshold": np.nextafter(tree.threshold.astype(np.float32), np.float32(-np.inf)).astype(np.float64)}


MISREADINGS = {
    "thresholds": (FOREST, each_tree(one_float32_lower)),
    "children": (FOREST, each_tree(lambda tree: {"left": tree.right, "right": tree.left})),
    "missing_side": (FOREST, each_tree(lambda tree: {"missing_left": tree.missing_left == 0})),
    "leaves": (FOREST, each_tree(lambda tree: {"values": tree.values * (1 + 1e-6)})),
    "lost_tree": (FOREST, lambda parsed: replace(parsed, trees=parsed.trees[1:])),
    "intercept": (LogisticRegression(), lambda parsed: replace(parsed, base=parsed.base + 1e-6)),
    "slopes": (LogisticRegression(), lambda read: replace(read, coefficients=read.coefficients * (1 + 1e-6))),
    "decision": (LogisticRegression(), lambda read: replace(read, head=Margin(read.head.link, threshold=0.3))),
}


@pytest.mark.parametrize("name", MISREADINGS)
def test_a_misread_estimator_is_refused(name, monkeypatch):
    estimator, distort = MISREADINGS[name]
    assert explain(estimator, StandardScaler()).status == "optimal"
    read = traced_model.read
    monkeypatch.setattr(traced_model, "read", lambda model: read(model)._replace(parsed=distort(read(model).parsed)))
    with pytest.raises(cfsolve.CfsolveError, match="does not predict as it was read to"):
        explain(estimator, StandardScaler())


def test_missing_values_are_compared_even_if_some_column_refuses_them(monkeypatch):
    data = with_missing(numeric_data(0), ["debt"], 0)
    strict = make_column_transformer((KBinsDiscretizer(3, encode="ordinal"), ["income"]), remainder="passthrough")
    assert explain(FOREST, strict, data=data).status == "optimal"
    read, distort = traced_model.read, MISREADINGS["missing_side"][1]
    monkeypatch.setattr(traced_model, "read", lambda model: read(model)._replace(parsed=distort(read(model).parsed)))
    with pytest.raises(cfsolve.CfsolveError, match="does not predict as it was read to"):
        explain(FOREST, strict, data=data)


@pytest.mark.parametrize("estimator", [FOREST, LogisticRegression()], ids=["forest", "logistic"])
@pytest.mark.parametrize(
    ("step", "transform"),
    [
        (StandardScaler(), Transform()),
        (PowerTransformer(), Transform(np.arcsinh, curved=True)),
        (KBinsDiscretizer(3, encode="ordinal", strategy="uniform"), Transform(breaks=[1.0], flat=True)),
    ],
    ids=["straight", "curved", "flat"],
)
def test_a_misread_step_is_refused(step, transform, estimator, monkeypatch):
    monkeypatch.setitem(
        steps._TRACERS, type(step), lambda _, lineages: [lineage.then(transform) for lineage in lineages]
    )
    with pytest.raises(cfsolve.CfsolveError, match="as its steps were read to"):
        explain(estimator, step)


def test_a_miscounted_column_is_refused(monkeypatch):
    monkeypatch.setitem(steps._TRACERS, SimpleImputer, lambda _, lineages: lineages)
    data = with_missing(numeric_data(0), ["debt"], 0)
    with pytest.raises(cfsolve.CfsolveError, match="gives 5 columns"):
        explain(LogisticRegression(), SimpleImputer(add_indicator=True), data=data)
