"""A skops file loads if it is a plain model, and is refused before anything in it runs if it is not."""

import io
import json
import os
from functools import partial
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
import scipy.stats
import skops.io
import xgboost
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import (
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    StackingClassifier,
)
from sklearn.feature_selection import SelectFromModel, SelectKBest, mutual_info_classif
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, KFold, TunedThresholdClassifierCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, SplineTransformer

from cfsolve import CfsolveError
from cfsolve.cli.files.models import load_model

RANDOM = np.random.default_rng(0)
X = pd.DataFrame({"a": RANDOM.normal(size=120), "b": RANDOM.normal(size=120), "c": RANDOM.integers(3, size=120)})
Y = (X["a"] + RANDOM.normal(size=120) > 0).astype(int)
LINEAR = LogisticRegression()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "model",
    [
        RandomForestClassifier(2),
        GradientBoostingClassifier(n_estimators=2),
        HistGradientBoostingClassifier(max_iter=2, categorical_features=["c"]),
        KNeighborsClassifier(algorithm="kd_tree"),
        MLPClassifier(2, max_iter=2),
        CalibratedClassifierCV(LINEAR, cv=2),
        CalibratedClassifierCV(LINEAR, cv=KFold(2), method="isotonic"),
        TunedThresholdClassifierCV(LINEAR, cv=2, thresholds=3),
        GridSearchCV(LINEAR, {"max_iter": [50]}, cv=2, scoring="roc_auc"),
        GridSearchCV(LINEAR, {"max_iter": [50]}, cv=2),
        StackingClassifier([("linear", LINEAR), ("none", "drop")], cv=2),
        make_pipeline(SplineTransformer(), SelectFromModel(LINEAR, importance_getter="coef_"), LINEAR),
        make_pipeline(
            FunctionTransformer(np.tanh), SelectKBest(partial(mutual_info_classif, n_neighbors=2), k=2), LINEAR
        ),
        make_pipeline(
            make_column_transformer(
                (OneHotEncoder(), make_column_selector(dtype_exclude=[float, object])), remainder="passthrough"
            ),
            LINEAR,
        ),
    ],
    ids=lambda model: type(model).__name__,
)
def test_known_models_load(tmp_path, model):
    skops.io.dump(model.fit(X, Y), tmp_path / "model.skops")
    assert (load_model(tmp_path / "model.skops").predict_proba(X) == model.predict_proba(X)).all()


def holding(value):
    model = LogisticRegression()
    model.note_ = value
    return model


def test_a_distribution_cannot_run_its_template(tmp_path):
    distribution = scipy.stats.norm().dist
    distribution._parse_arg_template += f"\nopen({str(tmp_path / 'marker')!r}, 'w').close()\n"
    skops.io.dump(holding(distribution), tmp_path / "model.skops")
    with pytest.raises(CfsolveError, match=r"norm_gen.*best_estimator_"):
        load_model(tmp_path / "model.skops")
    assert not (tmp_path / "marker").exists()


def test_a_model_cannot_name_a_method_that_writes_a_file(tmp_path):
    stack = StackingClassifier([("linear", LINEAR)], cv=2).fit(X, Y)
    stack.estimators_, stack.stack_method_ = [np.zeros(1)], ["tofile"]
    skops.io.dump(stack, tmp_path / "model.skops")
    with pytest.raises(CfsolveError, match=r"StackingClassifier' as no model does"):
        load_model(tmp_path / "model.skops")


def with_attribute(model, name, value):
    vars(model)[name] = value
    return model


@pytest.mark.parametrize(
    ("model", "named"),
    [
        (FunctionTransformer(os.path.basename), "basename"),
        (FunctionTransformer(xgboost.Booster), "Booster"),
        (FunctionTransformer(partial(xgboost.Booster, None)), "Booster"),
        (FunctionTransformer(LINEAR.fit), "LogisticRegression"),
        (FunctionTransformer(partial(get_scorer("accuracy"), LINEAR)), "partial"),
        (FixedThresholdClassifier(LINEAR, response_method="save_model"), "FixedThresholdClassifier"),
        (holding(with_attribute(get_scorer("accuracy"), "_response_method", ("predict", "fit"))), "_Scorer"),
        (SelectFromModel(LINEAR, importance_getter="fit.__func__"), "SelectFromModel"),
        (with_attribute(LogisticRegression(), "__array_interface__", {}), "dict"),
    ],
)
def test_other_uses_are_refused(tmp_path, model, named):
    skops.io.dump(model, tmp_path / "model.skops")
    with pytest.raises(CfsolveError, match=rf"{named}.*could run any code"):
        load_model(tmp_path / "model.skops", allow_pickle=True)


def edited(model, path, edit):
    with ZipFile(io.BytesIO(skops.io.dumps(model))) as source, ZipFile(path, "w") as target:
        description = json.loads(source.read("schema.json"))
        edit(description["content"]["content"])
        for name in source.namelist():
            target.writestr(name, json.dumps(description) if name == "schema.json" else source.read(name))
    return path


def test_a_trusted_class_cannot_be_called(tmp_path):
    def call(attributes):
        booster = attributes["note_"]["content"][0]
        booster |= {"__loader__": "ConstructorFromReduceNode", "content": attributes["arguments"]}

    boosters = [xgboost.XGBClassifier(n_estimators=1).fit(X, Y).get_booster() for _ in range(2)]
    model = with_attribute(holding(boosters), "arguments", (None, [], str(tmp_path / "marker")))
    with pytest.raises(CfsolveError, match=r"uses 'xgboost\.core\.Booster' as no model does"):
        load_model(edited(model, tmp_path / "model.skops", call))


def test_a_method_name_cannot_hide_behind_another_id(tmp_path):
    def hide(attributes):
        attributes["response_method"]["__id__"] = attributes["pos_label"]["__id__"]

    model = FixedThresholdClassifier(LINEAR, pos_label="save_model")
    with pytest.raises(CfsolveError, match="one object in two ways"):
        load_model(edited(model, tmp_path / "model.skops", hide))


@pytest.mark.parametrize("name", ["sklearn.datasets._base.Path", "lightgbm.dask.DaskLGBMClassifier"])
def test_a_library_name_alone_earns_no_trust(tmp_path, name):
    def rename(attributes):
        attributes["note_"]["__module__"], _, attributes["note_"]["__class__"] = name.rpartition(".")

    with pytest.raises(CfsolveError, match="no known part"):
        load_model(edited(holding(LINEAR), tmp_path / "model.skops", rename))
