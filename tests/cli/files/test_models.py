import catboost
import joblib
import lightgbm
import numpy as np
import pandas as pd
import pytest
import skops.io
import xgboost
from sklearn.linear_model import LogisticRegression

from cfsolve import CfsolveError
from cfsolve.cli.files.models import load_model
from cfsolve.models.adapters import as_estimator
from cfsolve.models.model_set import ModelSet
from cfsolve.results.records.model_hash import hash_of

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(120, 3))
Y = (X[:, 0] + RANDOM.normal(size=120) > 0).astype(int)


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


FRAME = pd.DataFrame(X, columns=["a", "b", "c"])
AMOUNTS = np.exp(X[:, 0] / 2 + RANDOM.normal(size=120) / 2)
GRADES = np.digitize(X[:, 0] + RANDOM.normal(size=120), [-0.5, 0.5])
QUERIES = np.repeat(np.arange(12), 10)


def assert_alike(model, path, same_hash=True):
    """The file gives the model's classes, predictions and probabilities, and verifies the model's records."""
    loaded = load_model(path)
    first, second = as_estimator(model), as_estimator(loaded)
    assert list(getattr(first, "classes_", [])) == list(getattr(second, "classes_", []))
    for method in ("predict", "predict_proba"):
        if hasattr(first, method):
            np.testing.assert_allclose(
                getattr(second, method)(FRAME), getattr(first, method)(FRAME), rtol=1e-12, atol=1e-15
            )
    if same_hash:
        assert hash_of(ModelSet(loaded, FRAME, None, None)) == hash_of(ModelSet(model, FRAME, None, None))


def assert_alike_in_skops(model, folder):
    skops.io.dump(model, folder / "model.skops")
    assert_alike(model, folder / "model.skops")


def labels_for(objective):
    if any(word in objective.lower() for word in ("multi", "rank", "pair", "query", "lambdamart")):
        return Y if objective == "rank:map" else GRADES
    return Y if any(word in objective.lower() for word in ("binary", "logistic", "entropy", "logloss")) else AMOUNTS


XGBOOST_OBJECTIVES = """
    binary:logistic binary:hinge binary:logitraw multi:softprob multi:softmax reg:logistic reg:squarederror
    reg:squaredlogerror reg:pseudohubererror reg:absoluteerror reg:quantileerror count:poisson reg:gamma reg:tweedie
    survival:cox rank:pairwise rank:ndcg rank:map binary:logistic/dart binary:logistic/gblinear
"""


@pytest.mark.parametrize("variant", XGBOOST_OBJECTIVES.split())
def test_every_xgboost_objective_survives_every_format(tmp_path, variant):
    objective, _, booster = variant.partition("/")
    kinds = {"binary": xgboost.XGBClassifier, "multi": xgboost.XGBClassifier, "rank": xgboost.XGBRanker}
    kind, y = kinds.get(objective.partition(":")[0], xgboost.XGBRegressor), labels_for(objective)
    options = {"quantile_alpha": 0.3} if "quantile" in objective else {}
    model = kind(objective=objective, booster=booster or None, n_estimators=4, max_depth=None, n_jobs=1, **options)
    model.fit(FRAME, y, **({"qid": QUERIES} if kind is xgboost.XGBRanker else {}))
    model.get_booster().set_attr(best_iteration="1")  # This is what early stopping leaves.
    for saver in (model, model.get_booster()):
        for name in ("model.json", "model.ubj"):
            saver.save_model(tmp_path / name)
            assert_alike(saver, tmp_path / name)
        assert_alike_in_skops(saver, tmp_path)


def test_an_xgboost_survival_booster_survives_every_format(tmp_path):
    rows = xgboost.DMatrix(FRAME, label_lower_bound=AMOUNTS, label_upper_bound=AMOUNTS + 1)
    booster = xgboost.train({"objective": "survival:aft", "nthread": 1}, rows, 3)
    for name in ("model.json", "model.ubj"):
        booster.save_model(tmp_path / name)
        assert_alike(booster, tmp_path / name)
    assert_alike_in_skops(booster, tmp_path)


LIGHTGBM_VARIANTS = {
    "": {},
    "dart": {"boosting_type": "dart"},
    "forest": {"boosting_type": "rf", "subsample": 0.7, "subsample_freq": 1},
    "sigmoid": {"sigmoid": 0.7},
    "sqrt": {"reg_sqrt": True},
    "linear": {"linear_tree": True},
    "zero": {"zero_as_missing": True},
}


LIGHTGBM_OBJECTIVES = """
    binary multiclass multiclassova cross_entropy cross_entropy_lambda regression regression_l1 huber fair quantile
    mape poisson gamma tweedie lambdarank rank_xendcg binary/dart binary/forest binary/sigmoid binary/zero
    regression/sqrt regression/linear
"""


@pytest.mark.parametrize("variant", LIGHTGBM_OBJECTIVES.split())
def test_every_lightgbm_objective_survives_every_format(tmp_path, variant):
    objective, _, options = variant.partition("/")
    kind = lightgbm.LGBMClassifier if objective.startswith(("binary", "multi")) else lightgbm.LGBMRegressor
    kind, groups = (lightgbm.LGBMRanker, {"group": [10] * 12}) if "rank" in objective else (kind, {})
    model = kind(objective=objective, n_estimators=4, n_jobs=1, verbose=-1, **LIGHTGBM_VARIANTS[options])
    model.fit(FRAME, labels_for(objective), **groups)
    model.booster_.best_iteration = 2  # This is what early stopping leaves.
    model.booster_.save_model(tmp_path / "model.txt")
    for saver in (model, model.booster_):
        assert_alike(saver, tmp_path / "model.txt")
        assert_alike_in_skops(saver, tmp_path)


CATBOOST_LOSSES = """
    Logloss CrossEntropy MultiClass MultiClassOneVsAll RMSE MAE MAPE Quantile LogLinQuantile Huber:delta=1
    Expectile:alpha=0.3 Lq:q=3 LogCosh Poisson Tweedie:variance_power=1.5 YetiRank YetiRankPairwise PairLogit
    PairLogitPairwise QueryRMSE LambdaMart
"""


@pytest.mark.parametrize("loss", CATBOOST_LOSSES.split())
def test_every_catboost_loss_survives_every_format(tmp_path, loss):
    y = labels_for(loss)
    kind = catboost.CatBoostRegressor if y is AMOUNTS else catboost.CatBoostClassifier
    is_ranker = y is GRADES and "Multi" not in loss
    kind, groups = (catboost.CatBoostRanker, {"group_id": QUERIES}) if is_ranker else (kind, {})
    model = kind(loss_function=loss, iterations=3, depth=2, thread_count=1, silent=True, allow_writing_files=False)
    model.fit(FRAME, y, **groups)
    if loss == "Logloss":
        model.set_probability_threshold(0.52)
    for format in ("cbm", "json"):
        model.save_model(str(tmp_path / "model"), format=format)
        assert_alike(model, tmp_path / "model", same_hash=format == "cbm")  # JSON loses the last digit of a leaf.
    assert_alike_in_skops(model, tmp_path)
