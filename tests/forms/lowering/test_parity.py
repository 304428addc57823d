"""A model that was misread, or a step that was, must be refused."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, OneHotEncoder, PowerTransformer, StandardScaler

import cfsolve
from cfsolve.forms import steps
from cfsolve.forms.ir import heads
from cfsolve.forms.ir.heads import Margin
from cfsolve.forms.ir.transforms import Transform
from cfsolve.forms.lowering import traced_model
from tests.cases import numeric_data, outcome, with_missing
from tests.forms.reading import forms_of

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


def reverse(inequality):
    return inequality._replace(weights=-inequality.weights, bound=-inequality.bound)


@pytest.mark.parametrize("target", [cfsolve.Probability(1, at_least=0.6), cfsolve.Probability(1, 0.7, 0.7000001)])
def test_a_target_whose_inequalities_cut_off_accepted_rows_falls_back(target, monkeypatch):
    data, right = numeric_data(0), heads.linked_between
    monkeypatch.setattr(heads, "linked_between", lambda *arguments: list(map(reverse, right(*arguments))))
    explainer = cfsolve.Explainer(LogisticRegression().fit(data, outcome(data, 0)), data)
    with pytest.raises(cfsolve.UnsupportedModelError, match="meets the target where it was read not to"):
        explainer.explain(data.head(1), target, backend="exact")
    assert "meets the target where" in explainer.explain(data.head(1), target, k=1)._question.fallback
    assert explainer.explain(data.head(1), backend="exact").status == "optimal"


def test_a_class_whose_inequality_cuts_off_accepted_rows_is_refused(monkeypatch):
    right = Margin.beats
    monkeypatch.setattr(Margin, "beats", lambda *arguments: right(*arguments)._replace(bound=0.2))
    with pytest.raises(cfsolve.UnsupportedModelError, match="meets the target where it was read not to"):
        explain(LogisticRegression())


def test_every_category_is_compared(monkeypatch):
    data = pd.DataFrame({"kind": pd.Categorical([f"k{i}" for i in range(900)] * 3)})
    model = make_pipeline(OneHotEncoder(), Ridge()).fit(data, np.arange(2700) % 7)
    parsed_model = traced_model.read(model)
    for column in range(0, 900, 150):
        parsed = replace(
            parsed_model.parsed, coefficients=parsed_model.parsed.coefficients + (np.arange(900) == column)
        )
        monkeypatch.setattr(traced_model, "read", lambda _, parsed=parsed: parsed_model._replace(parsed=parsed))
        with pytest.raises(cfsolve.UnsupportedModelError, match="does not predict as it was read to"):
            forms_of(model, data)


@pytest.mark.parametrize(
    "place",
    [
        "readers.sklearn_linear._coefficients",
        "steps.smooth._plus",
        "lowering.terms._straight",
        "lowering.parity._nudged",
    ],
)
def test_a_surprise_in_reading_falls_back_and_says_why(place, monkeypatch):
    monkeypatch.setattr(f"cfsolve.forms.{place}", lambda *_: object()._renamed)
    data = numeric_data(0)
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(data, outcome(data, 0))
    result = cfsolve.Explainer(model, data).explain(data.head(1), k=1)
    assert "AttributeError ('object' object has no attribute '_renamed')" in result._question.fallback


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
