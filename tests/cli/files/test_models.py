import os

import joblib
import lightgbm
import numpy as np
import pytest
import skops.io
import xgboost
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV
from sklearn.preprocessing import FunctionTransformer

from cfsolve import CfsolveError
from cfsolve.cli.files.models import load_model
from cfsolve.cli.files.trusted import is_trusted

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(120, 3))
Y = (X[:, 0] + RANDOM.normal(size=120) > 0).astype(int)


@pytest.mark.parametrize(
    "model",
    [
        RandomForestClassifier(2),
        HistGradientBoostingClassifier(max_iter=2),
        xgboost.XGBClassifier(n_estimators=2),
        lightgbm.LGBMClassifier(n_estimators=2, verbose=-1),
        CalibratedClassifierCV(LogisticRegression(), cv=2),
        TunedThresholdClassifierCV(LogisticRegression(), cv=2, thresholds=3),
        GridSearchCV(LogisticRegression(), {"max_iter": [50]}, cv=2, scoring="roc_auc"),
    ],
    ids=lambda model: type(model).__name__,
)
def test_skops_files_of_known_models_load(tmp_path, model):
    skops.io.dump(model.fit(X, Y), tmp_path / "model.skops")
    assert (load_model(tmp_path / "model.skops").predict_proba(X) == model.predict_proba(X)).all()


def test_a_skops_file_with_another_function_is_refused(tmp_path):
    skops.io.dump(FunctionTransformer(os.path.basename), tmp_path / "model.skops")
    with pytest.raises(CfsolveError, match=r"basename.*no known part"):
        load_model(tmp_path / "model.skops", allow_pickle=True)
    assert not is_trusted("sklearn.datasets._openml.fetch_openml")
    assert not is_trusted("sklearn.datasets._base.Path")


@pytest.mark.parametrize(("name", "compress"), [("model.pkl", 0), ("model.joblib", 3), ("model.skops", 0)])
def test_a_pickle_loads_only_when_allowed(tmp_path, name, compress):
    joblib.dump(LogisticRegression().fit(X, Y), tmp_path / name, compress=compress)
    with pytest.raises(CfsolveError, match=r"(?s)--allow-pickle.*skops\.io\.dump"):
        load_model(tmp_path / name)
    assert isinstance(load_model(tmp_path / name, allow_pickle=True), LogisticRegression)


@pytest.mark.parametrize("name", ["model.json", "model.ubj"])
def test_an_xgboost_file_predicts_as_what_saved_it(tmp_path, name):
    model = xgboost.XGBClassifier(early_stopping_rounds=5).fit(X[:80], Y[:80], eval_set=[(X[80:], Y[80:])], verbose=0)
    every_tree = model.get_booster().inplace_predict(X)
    assert (model.predict_proba(X)[:, 1] != every_tree).any()
    model.save_model(tmp_path / name)
    assert (load_model(tmp_path / name).predict_proba(X) == model.predict_proba(X)).all()
    model.get_booster().save_model(tmp_path / name)
    assert (load_model(tmp_path / name).inplace_predict(X) == every_tree).all()


def test_a_lightgbm_file_survives_windows_and_is_refused_if_cut_or_edited(tmp_path):
    booster, path = lightgbm.LGBMClassifier(n_estimators=3, verbose=-1).fit(X, Y).booster_, tmp_path / "model.txt"
    text = booster.model_to_string()
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert (load_model(path).predict(X) == booster.predict(X)).all()
    path.write_text(text.replace("\n", " \n"))
    with pytest.raises(CfsolveError, match="were edited"):
        load_model(path)
    path.write_text(text[: text.index("Tree=2")])
    with pytest.raises(CfsolveError, match="cut short"):
        load_model(path)


@pytest.mark.parametrize("content", [b"", b"a,b\n1,2\n", b"PK broken", b'{"learner": 1', b"CBM1 broken"])
def test_other_files_are_refused_by_name(tmp_path, content):
    (tmp_path / "model").write_bytes(content)
    with pytest.raises(CfsolveError, match=r"model' (is not a model file|cannot be loaded)"):
        load_model(tmp_path / "model")
