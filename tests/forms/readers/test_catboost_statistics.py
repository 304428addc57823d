"""CatBoost's target statistics and their combinations, read without the training data."""

import itertools
import json

import catboost as cb
import numpy as np
import pandas as pd
import pytest

import cfsolve
from cfsolve.errors import UnsupportedModelError
from cfsolve.forms.readers import catboost_statistics, catboost_trees
from tests.cases import JOBS, Case, catboost
from tests.forms.readers.checks import middling
from tests.forms.reading import forms_of

RANDOM = np.random.default_rng(0)
VALUES = {
    "job": JOBS,
    "region": list("NESWC"),
    "branch": [3, 5, 8],
    "owner": ["no", "yes"],
    "income": [1.0, 2.0, 3.0, 4.0, np.nan],
}
DATA = pd.DataFrame({name: RANDOM.choice(values, 500) for name, values in VALUES.items()})
CODES = DATA.apply(lambda column: pd.factorize(column)[0])
# Only combinations of the features tell anything about this score.
SCORE = sum(
    RANDOM.normal(size=(6, 6))[CODES[first], CODES[second]]
    for first, second in [("job", "region"), ("job", "income"), ("region", "owner"), ("branch", "region")]
)
MODES = {
    "defaults": (2, {}),
    "missing_high": (2, {"nan_mode": "Max"}),
    "classes": (3, {}),
    "regressor": (None, {}),
    "depthwise": (2, {"grow_policy": "Depthwise"}),
    "other_kinds": (None, {"simple_ctr": ["BinarizedTargetMeanValue"], "combinations_ctr": ["Buckets:Prior=0.3"]}),
    "target_borders": (None, {"ctr_target_border_count": 3}),
    "only_combined": (2, {"simple_ctr": ["Counter:CtrBorderCount=1"]}),
    "rare_dropped": (2, {"ctr_leaf_count_limit": 4}),
}


def fitted(n_classes, options):
    # CatBoost combines no features in fewer than 200 rounds, unless it is told to.
    settings = {"iterations": 25, "depth": 4, "max_ctr_complexity": 4, "model_size_reg": 0} | options
    model = catboost("Classifier" if n_classes else "Regressor", **settings)
    outcome = pd.qcut(SCORE, n_classes, labels=False) if n_classes else SCORE
    return model.fit(DATA, outcome, cat_features=["job", "region", "branch", "owner"])


@pytest.fixture(scope="module")
def model():
    return fitted(2, {})


@pytest.mark.parametrize("mode", MODES)
def test_every_combination_scores_as_the_model_does(mode):
    model = fitted(*MODES[mode])
    unseen = {"job": ["pilot"], "region": ["X"], "branch": [4], "owner": ["?"], "income": []}
    rows = pd.DataFrame(itertools.product(*(VALUES[name] + unseen[name] for name in VALUES)), columns=list(VALUES))
    forms, layout = forms_of(model, rows)
    columns = [
        rows[name].map(layout.levels[f].index) if f in layout.levels else rows[name] for f, name in enumerate(rows)
    ]
    scores = forms.get(layout).scores(np.column_stack(columns).astype(float))
    assert scores == pytest.approx(model.predict(rows, prediction_type="RawFormulaVal").reshape(scores.shape), abs=1e-9)


def test_the_model_combines_categories_borders_and_one_hot_values(model, tmp_path):
    model.save_model(tmp_path / "model.json", format="json")
    statistics = json.loads((tmp_path / "model.json").read_text())["features_info"]["ctrs"]
    parts = [[part["combination_element"] for part in each["elements"]] for each in statistics]
    assert {kind for each in parts for kind in each} == {
        "cat_feature_value",
        "float_feature",
        "cat_feature_exact_value",
    }
    assert max(each.count("cat_feature_value") for each in parts) > 1


@pytest.mark.parametrize("categorical", [[], ["branch"]])
def test_answers_equal_brute_force(model, categorical):
    case = Case(model, DATA, fillable=["income"], categorical=categorical)
    case.check_denied(1)
    case.check(DATA.head(1).assign(job="pilot", income=np.nan), None, 2)


def test_several_classes_and_a_regressor():
    Case(fitted(3, {}), DATA).check_denied(2, caps=[2])
    regressor = fitted(None, {})
    Case(regressor, DATA).check_denied(middling(regressor.predict(DATA)), caps=[2])


def test_a_file_whose_schema_lacks_a_category_that_the_row_holds(model, tmp_path):
    model.save_model(tmp_path / "model.cbm")
    loaded = cb.CatBoostClassifier().load_model(tmp_path / "model.cbm")
    case = Case(loaded, DATA[DATA.job != "cook"], immutable=["job"])
    for i in range(3):
        case.check(DATA[DATA.job == "cook"].iloc[[i]], None, 2)


@pytest.mark.parametrize(
    ("module", "limit"), [(catboost_statistics, "MAX_STATISTIC_ENTRIES"), (catboost_trees, "MAX_STATISTIC_SPLITS")]
)
def test_large_tables_are_refused(model, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 30)
    with pytest.raises(UnsupportedModelError, match=r"the limit is 30 .*max_ctr_complexity=1"):
        cfsolve.Explainer(model, DATA).explain(DATA.head(1), backend="exact")
