"""A model's hash follows what decides its predictions, and nothing else."""

import copy
import os
import pickle
import subprocess
import sys
import threading
from functools import cache, cached_property

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import skops.io
import xgboost
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

import cfsolve
from cfsolve.models.model_set import ModelSet
from cfsolve.results.records.model_hash import has_hash, hash_of
from tests import cases

ESTIMATORS = {
    "forest": RandomForestClassifier(3, max_depth=3),
    "boosting": GradientBoostingClassifier(n_estimators=3),
    "histogram": HistGradientBoostingClassifier(max_iter=3),
    "linear": LogisticRegression(),
    "neighbours": KNeighborsClassifier(algorithm="kd_tree"),
    "kernel": SVC(),
}
NUMBERS = cases.numeric_data(0)


@cache
def fitted(name, seed=0):
    return cases.fit(ESTIMATORS[name], cases.mixed_data(0), seed, encoding="dropped")


def hashed(model):
    return hash_of(ModelSet(model, cases.mixed_data(0) if hasattr(model, "steps") else NUMBERS, None, None))


@pytest.mark.parametrize("name", ESTIMATORS)
def test_it_survives_use_and_saving_but_not_refitting(name):
    model = fitted(name)
    expected = hashed(model)
    model.predict(cases.mixed_data(0))
    assert hashed(pickle.loads(pickle.dumps(model))) == expected
    stored = skops.io.dumps(model)
    assert hashed(skops.io.loads(stored, trusted=skops.io.get_untrusted_types(data=stored))) == expected
    assert hashed(fitted(name, seed=1)) != expected


def test_it_sees_one_leaf_change_and_not_the_number_of_cores():
    model = pickle.loads(pickle.dumps(fitted("forest")))
    model[-1].n_jobs = 2
    assert hashed(model) == hashed(fitted("forest"))
    model[-1].estimators_[2].tree_.value[-1] += [1e-9, -1e-9]
    assert hashed(model) != hashed(fitted("forest"))


def test_it_is_the_same_in_another_process():
    models = [fitted(name) for name in ESTIMATORS]
    models.append(Scorer())
    code = "import pickle, sys; from tests.results.records.test_model_hash import hashed; "
    code += "print(*map(hashed, pickle.load(sys.stdin.buffer)))"
    environment = os.environ | {"PYTHONHASHSEED": "7"}
    done = subprocess.run(
        [sys.executable, "-c", code], input=pickle.dumps(models), capture_output=True, env=environment
    )
    assert done.stdout.decode().split() == list(map(hashed, models)), done.stderr


def boosted(library, seed):
    module = pytest.importorskip(library)
    if library == "xgboost":
        model = module.XGBClassifier(n_estimators=3, n_jobs=1)
    elif library == "lightgbm":
        model = module.LGBMClassifier(n_estimators=3, n_jobs=1, verbose=-1)
    else:
        model = module.CatBoostClassifier(iterations=3, thread_count=1, verbose=False, allow_writing_files=False)
    return module, model.fit(NUMBERS, cases.outcome(NUMBERS, seed))


@pytest.mark.parametrize(
    ("library", "file"), [("xgboost", "m.json"), ("xgboost", "m.ubj"), ("lightgbm", "m.txt"), ("catboost", "m.cbm")]
)
def test_a_booster_keeps_it_in_its_own_file_format(library, file, tmp_path):
    module, model = boosted(library, 0)
    path = tmp_path / file
    (model.booster_ if library == "lightgbm" else model).save_model(str(path))
    if library == "lightgbm":
        loaded = module.Booster(model_file=path)
    else:
        loaded = type(model)()
        loaded.load_model(str(path))
    copies = [loaded, pickle.loads(pickle.dumps(model)), boosted(library, 0)[1]]
    assert {hashed(each) for each in copies} == {hashed(model)}
    assert hashed(boosted(library, 1)[1]) != hashed(model)


def test_a_function_is_known_by_its_constants_and_answers_but_not_its_counters():
    def make(cut, weights):
        calls, sizes = 0, []

        def model(rows):
            nonlocal calls
            calls += 1
            sizes.append(len(rows))
            return np.where(rows["age"] * weights["age"] > cut, "yes", "no")

        return model

    model = make(23.5, {"age": 1})
    assert hashed(model) == hashed(model) == hashed(make(23.5, {"age": 1}))
    assert hashed(make(23.50001, {"age": 1})) != hashed(model)
    assert hashed(make(23.5, {"age": 1.1})) != hashed(model)


class Scorer:
    """A model of the user's own, with a counter, a log, a cache and a lock beside what it predicts with."""

    cut = 30.5

    def __init__(self):
        self.weights, self.calls, self.sizes = {"age": 1.0}, 0, []

    @cached_property
    def offset(self):
        return 2.0

    def _count(self, rows):
        self.calls += 1
        self.sizes.append(len(rows))
        self.lock = threading.Lock()

    def predict(self, rows):
        self._count(rows)
        return (rows["age"] * self.weights["age"] + self.offset > self.cut).astype(int)


def changed(model, **attributes):
    other = copy.deepcopy(model)
    vars(other).update(attributes)
    return other


def test_an_object_is_known_by_its_settings_even_where_no_probe_shows_them():
    model = Scorer()
    assert hashed(model) == hashed(model) == hashed(Scorer())
    assert hashed(changed(Scorer(), cut=30.50001)) != hashed(model)
    assert hashed(changed(Scorer(), weights={"age": 1.000001})) != hashed(model)


def test_a_function_is_known_by_the_numbers_in_it():
    assert hashed(lambda rows: rows["age"] > 1e6) != hashed(lambda rows: rows["age"] > 2e6)
    assert hashed(lambda rows: rows["age"] > 1e6) != hashed(lambda rows: rows["age"] >= 1e6)


FIXED = pd.DataFrame({"age": [20, 30, 40, 50], "debt": [5, 1, 0, 9]})


def rule(rows, limit=-5):
    def scaled(column: str, by: float = 2) -> pd.Series:
        return rows[column].clip(lower=limit) * by

    parts = [scaled(name) for name in ("age", "debt")][:2]
    return np.where(any(len(part) < 0 for part in parts) | (parts[0] - parts[1] > 61.5), "yes", "no")


def test_it_is_the_same_in_every_version_of_python():
    assert [hash_of(ModelSet(model, FIXED, None, None))[:19] for model in (rule, Scorer())] == [
        "v2:4b011d6e826b135f",
        "v2:13f6b5c61537517a",
    ]


def test_version_1_is_still_recognised():
    model = Constant()
    recorded = "fceff5b9610d416f919b090930623c865e03d65dada610f33da8f46e3500a8ee"
    assert has_hash(ModelSet(model, FIXED, None, None), recorded)
    assert not has_hash(ModelSet(changed(model, weights=np.array([1.0, 2.0])), FIXED, None, None), recorded)


class Constant:
    def __init__(self):
        self.weights = np.array([1.0, -2.0])

    def predict(self, rows):
        return rows.to_numpy() @ self.weights


class Cut(xgboost.XGBClassifier):
    cut = 0.5

    def predict(self, X):
        return (self.predict_proba(X)[:, 1] > self.cut).astype(int)


class Flipped(lightgbm.LGBMClassifier):
    def predict(self, X):
        return 1 - super().predict(X)


LIGHT = {"n_estimators": 3, "n_jobs": 1, "verbose": -1, "min_child_samples": 2}
CAT = {"iterations": 3, "thread_count": 1, "verbose": False, "allow_writing_files": False}


def look_alikes():
    """Yield models that have the same trees as some other, but predict differently."""
    y = cases.outcome(NUMBERS, 0)
    cut = Cut(n_estimators=3, n_jobs=1).fit(NUMBERS, y)
    yield from (cut, changed(cut, cut=0.9), changed(cut, missing=30))
    stopped = boosted("xgboost", 0)[1]
    stopped.get_booster().set_attr(best_iteration="0")
    yield from (stopped, stopped.get_booster(), changed(stopped, predict=lambda rows: np.zeros(len(rows))))
    yield xgboost.XGBRegressor(n_estimators=3, objective="binary:logistic").fit(NUMBERS, y)
    light = lightgbm.LGBMClassifier(**LIGHT).fit(NUMBERS, y)
    yield from (light, Flipped(**LIGHT).fit(NUMBERS, y), copy.deepcopy(light).set_params(pred_early_stop=True))
    for labels in (["approve", "deny"], ["bad", "good"]):
        yield lightgbm.LGBMClassifier(**LIGHT).fit(NUMBERS, np.take(labels, y))
    for labels in (["bad", "good"], ["good", "bad"]):
        yield catboost.CatBoostClassifier(class_names=labels, **CAT).fit(NUMBERS, np.take(labels, y))
    yield catboost.CatBoostRegressor(loss_function="Poisson", **CAT).fit(NUMBERS, y)
    yield catboost.CatBoost({"loss_function": "Poisson", **CAT}).fit(NUMBERS, y)


def test_models_that_predict_differently_have_different_hashes():
    hashes = [hashed(model) for model in look_alikes()]
    assert len(set(hashes)) == len(hashes)


@pytest.mark.parametrize("library", ["xgboost", "lightgbm", "catboost"])
@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: GridSearchCV(model, {}, cv=2),
        lambda model: FixedThresholdClassifier(model, threshold=0.3),
        lambda model: CalibratedClassifierCV(model, cv=2, ensemble=False),
    ],
    ids=["search", "threshold", "calibration"],
)
def test_a_record_of_a_wrapped_booster_verifies_with_it_alone(library, wrap, tmp_path):
    unfitted = type(booster := boosted(library, 0)[1])(**booster.get_params())
    model, other = (wrap(unfitted).fit(NUMBERS, cases.outcome(NUMBERS, seed)) for seed in (0, 1))
    cfsolve.Explainer(model, NUMBERS).explain_many(NUMBERS[:2], 1, k=1).save(tmp_path / "record.jsonl")
    assert cfsolve.verify(tmp_path / "record.jsonl", pickle.loads(pickle.dumps(model))).ok
    assert hashed(other) != hashed(model)


def test_an_object_that_cannot_be_read_is_known_by_its_outputs():
    class Sealed(Constant):
        __slots__ = ("secret",)

        def __getattribute__(self, name):
            if name == "secret":
                raise RuntimeError("sealed")
            return super().__getattribute__(name)

    first, second = Sealed(), Sealed()
    second.weights = -first.weights
    assert len({hash_of(ModelSet(model, FIXED, None, None)) for model in (first, first, second)}) == 2


class Forgetful(Constant):
    def __getstate__(self):
        return {"weights": self.weights}


def test_what_an_object_leaves_out_of_its_pickle_does_not_count():
    model = Forgetful()
    model.history = [0.7, 0.3]
    copied = pickle.loads(pickle.dumps(model))
    assert hash_of(ModelSet(copied, FIXED, None, None)) == hash_of(ModelSet(model, FIXED, None, None))
