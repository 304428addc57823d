"""XGBoost reads a zero that a sparse matrix leaves out as missing, and one that it stores as a number."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import FeatureUnion, make_pipeline
from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder, StandardScaler

from tests.cases import JOBS, Case, xgboost

SHRINKING = {
    "scaler": [MaxAbsScaler()],
    "two scalers": [StandardScaler(with_mean=False), MaxAbsScaler()],
    "weight": [FeatureUnion([("all", "passthrough")], transformer_weights={"all": 0.1})],
}


@pytest.mark.parametrize("steps", SHRINKING.values(), ids=SHRINKING)
def test_a_zero_stays_missing_behind_a_step_that_underflows_its_neighbours(steps):
    data = pd.DataFrame({"debt": np.arange(60.0) % 20 + 1, "job": JOBS * 15})
    encoder = ColumnTransformer([("job", OneHotEncoder(), ["job"])], remainder="passthrough", sparse_threshold=1)
    model = make_pipeline(encoder, *map(clone, steps), xgboost()).fit(data, data["debt"] > 15)
    truth = Case(model, data, bounds={"debt": (0, 20)}).check(data.iloc[[1]])
    assert truth.valid_rows()["debt"].iloc[0] == 0
