"""A model's hash follows what it has learnt, and nothing else."""

import os
import pickle
import subprocess
import sys
from functools import cache

import numpy as np
import pytest
import skops.io
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from cfsolve.models.model_set import ModelSet
from cfsolve.results.records.model_hash import hash_of, model_hash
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
    code = "import pickle, sys; from cfsolve.results.records.model_hash import model_hash as h; "
    code += "print(h(pickle.load(sys.stdin.buffer), [], None))"
    environment = os.environ | {"PYTHONHASHSEED": "7"}
    done = subprocess.run(
        [sys.executable, "-c", code], input=pickle.dumps(models), capture_output=True, env=environment
    )
    assert done.stdout.decode().strip() == model_hash(models, [], None), done.stderr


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
        (loaded := type(model)()).load_model(str(path))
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
