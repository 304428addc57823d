"""An answer is about the model as it is now."""

import pickle

import numpy as np
import pandas as pd
import pytest
import xgboost
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from cfsolve import Explainer, Schema, UnsupportedModelError
from cfsolve.explain.internals import model_set_of
from cfsolve.models.watch import ChangeWatch

X = pd.DataFrame({"income": np.tile(np.arange(101), 2), "debt": 5})
STRICT, LENIENT = (X["income"] > 70).astype(int), (X["income"] > 30).astype(int)
SCHEMA = Schema.infer(X, immutable=["debt"])
ROW = {"income": 10, "debt": 5}
MODELS = {
    "forest": lambda: RandomForestClassifier(10, random_state=0),
    "boosting": lambda: GradientBoostingClassifier(n_estimators=10),
    "histograms": lambda: HistGradientBoostingClassifier(max_iter=10),
    "pipeline": lambda: make_pipeline(StandardScaler(), LogisticRegression()),
    "xgboost": lambda: xgboost.XGBClassifier(n_estimators=5, n_jobs=1),
    "lightgbm": lambda: LGBMClassifier(n_estimators=10, n_jobs=1, verbose=-1),
    "catboost": lambda: CatBoostClassifier(5, silent=True, thread_count=1, allow_writing_files=False),
}


def assert_right(explainer, *models):
    accepted = X["income"][np.all([model.predict(X) == 1 for model in models], axis=0)]
    result = explainer.explain(ROW, 1)
    assert (result.status, result.changes) == ("optimal", {"income": (10, accepted.min())})


@pytest.mark.parametrize("name", MODELS)
def test_a_refit_is_read_again_and_predicting_is_no_change(name):
    model = MODELS[name]().fit(X, STRICT)
    explainer = Explainer(model, SCHEMA)
    narrower, first = explainer.restrict(max_change={"income": 40}), model_set_of(explainer)
    explainer.explain_many(X[:3], 1)
    model.predict_proba(X)
    assert model_set_of(explainer) is first
    assert narrower.explain(ROW, 1).status == "infeasible"
    model.fit(X, LENIENT)
    assert_right(pickle.loads(pickle.dumps(narrower)), model)
    assert_right(narrower, model)


def test_edits_in_place_are_read_again():
    pipeline, tree = MODELS["pipeline"]().fit(X, STRICT), DecisionTreeClassifier().fit(X, STRICT)
    threshold = FixedThresholdClassifier(LogisticRegression(), threshold=0.99).fit(X, STRICT)
    edits = [
        (pipeline, lambda: pipeline[-1].intercept_.__iadd__(2)),
        (pipeline, lambda: pipeline[-1].coef_.__imul__(2)),
        (pipeline, lambda: pipeline[0].mean_.__isub__(9)),
        (tree, lambda: tree.tree_.threshold.put(0, 20.5)),
        (threshold, lambda: threshold.set_params(threshold=0.4)),
    ]
    for model, edit in edits:
        explainer = pickle.loads(pickle.dumps(Explainer(model, SCHEMA)))
        assert not model_set_of(explainer).watch.has_changed()
        explainer = Explainer(model, SCHEMA)
        edit()
        assert_right(explainer, model)


def test_what_a_model_rewrites_as_it_predicts_is_no_change():
    steps = ColumnTransformer([], remainder=StandardScaler(), verbose_feature_names_out=False)
    booster = CatBoostClassifier(iterations=3, verbose=False, allow_writing_files=False)
    model = pickle.loads(pickle.dumps(make_pipeline(steps.set_output(transform="pandas"), booster).fit(X, STRICT)))
    watch = ChangeWatch(model)
    model.predict(X)
    assert not watch.has_changed()
    scaler = model[0].named_transformers_["remainder"]
    scaler.mean_ = scaler.mean_.copy()
    assert not watch.has_changed()
    scaler.mean_[0] += 1
    assert watch.has_changed()


def test_a_list_of_models_may_change():
    models = [DecisionTreeClassifier().fit(X, STRICT)]
    explainer = Explainer(models, SCHEMA)
    models[0] = DecisionTreeClassifier().fit(X, LENIENT)
    assert_right(explainer, *models)


def test_changes_outside_python_and_warm_starts_are_seen():
    forest, boosted = MODELS["forest"]().set_params(warm_start=True).fit(X, STRICT), MODELS["xgboost"]().fit(X, STRICT)
    light, cat = MODELS["lightgbm"]().fit(X, STRICT).booster_, MODELS["catboost"]().fit(X, STRICT)
    booster, other = boosted.get_booster(), MODELS["xgboost"]().fit(X, 1 - STRICT).get_booster()
    for model, change in [
        (forest, lambda: forest.set_params(n_estimators=12).fit(X, LENIENT)),
        (forest, lambda: forest.estimators_[3].fit(X, LENIENT)),
        (forest, lambda: forest.estimators_[3].tree_.value.fill(0.5)),
        (booster, lambda: booster.load_model(other.save_raw())),
        (boosted, lambda: booster.update(xgboost.DMatrix(X, LENIENT), 5)),
        (light, lambda: light.set_leaf_output(0, 0, 9.0)),
        (cat, lambda: cat.set_probability_threshold(0.2)),
        (cat, lambda: cat.set_scale_and_bias(2.0, 1.0)),
    ]:
        watch = ChangeWatch(model)
        assert not watch.has_changed(1)
        change()
        assert watch.has_changed(1)


@pytest.mark.parametrize(("step", "method"), [(0, "transform"), (1, "predict")])
def test_a_replaced_method_is_not_read_as_its_class(step, method):
    model = MODELS["pipeline"]().fit(X, STRICT)
    explainer, own = Explainer(model, SCHEMA), getattr(model[step], method)
    setattr(model[step], method, lambda rows: own(rows + 1))
    with pytest.raises(UnsupportedModelError, match=f"{method} was replaced"):
        explainer.explain(ROW, 1, backend="exact")
    assert_right(explainer, model)
