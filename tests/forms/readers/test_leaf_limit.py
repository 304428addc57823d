import pytest
from catboost import CatBoostRegressor
from lightgbm import LGBMRegressor
from sklearn import ensemble
from xgboost import XGBRegressor

from cfsolve import CfsolveError, Explainer
from cfsolve.forms.readers import read
from tests.cases import numeric_data, outcome

ESTIMATORS = [
    ensemble.RandomForestRegressor(3),
    ensemble.BaggingClassifier(n_estimators=3),
    ensemble.AdaBoostClassifier(n_estimators=3),
    ensemble.IsolationForest(n_estimators=3),
    ensemble.GradientBoostingRegressor(n_estimators=3),
    ensemble.HistGradientBoostingRegressor(max_iter=3),
    XGBRegressor(n_estimators=3, n_jobs=1),
    LGBMRegressor(n_estimators=3, n_jobs=1, verbose=-1),
    CatBoostRegressor(iterations=3, silent=True, thread_count=1, allow_writing_files=False),
]


@pytest.mark.parametrize("model", ESTIMATORS, ids=lambda model: type(model).__name__)
def test_the_leaves_are_counted_exactly(model, monkeypatch):
    data = numeric_data(0)
    model.fit(data, outcome(data, 0))
    leaves = sum((tree.left < 0).sum() for tree in read(model).parsed.trees)
    monkeypatch.setattr("cfsolve.forms.readers.parsed.MAX_LEAVES", leaves - 1)
    with pytest.raises(CfsolveError, match=f"has {leaves:,} leaves"):
        Explainer(model, data)
