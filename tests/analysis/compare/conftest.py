import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import cfsolve


@pytest.fixture(scope="session")
def loans():
    """Every combination. Ranges are 10 for age and 2 for income, whose step is 0.1."""
    levels = [range(20, 31), np.arange(21) / 10, ["clerk", "cook", "nurse"], [1, 2]]
    return pd.MultiIndex.from_product(levels, names=["age", "income", "job", "zone"]).to_frame(index=False)


@pytest.fixture(scope="session")
def model(loans):
    """Grants a loan to a nurse, from an age of 28, and for an income from 1.3 to 1.7."""
    granted = (loans["job"] == "nurse") | (loans["age"] >= 28) | loans["income"].between(1.3, 1.7)
    encoder = make_column_transformer((OneHotEncoder(sparse_output=False), ["job"]), remainder="passthrough")
    return make_pipeline(encoder, DecisionTreeClassifier(random_state=0)).fit(loans, granted.astype(int))


@pytest.fixture(scope="session")
def explainer(model, loans):
    return cfsolve.Explainer(model, cfsolve.Schema.infer(loans, categorical=["zone"], immutable=["zone"]))


@pytest.fixture
def row():
    """Its optimum is an income of 1.3, at a cost of 0.15."""
    return pd.DataFrame({"age": 24, "income": 1.0, "job": "cook", "zone": 1}, index=["ann"])
