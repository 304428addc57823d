import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

from cfsolve import Explainer, UnsupportedModelError

ROWS = pd.DataFrame({"code": [f"c{n}" for n in range(40)] * 3})


def explain(estimator):
    model = make_pipeline(OneHotEncoder(), estimator).fit(ROWS, ROWS["code"] == "c7")
    return Explainer(model, ROWS).explain(ROWS.head(1), True, backend="exact")


def test_only_the_columns_that_a_model_uses_count_towards_the_limit(monkeypatch):
    monkeypatch.setattr("cfsolve.models.part.MAX_ENCODED_VALUES", 100)
    assert explain(DecisionTreeClassifier()).changes == {"code": ("c0", "c7")}
    with pytest.raises(UnsupportedModelError, match="1,600 values, and the limit is 100"):
        explain(LogisticRegression())
