import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def people():
    return pd.DataFrame(
        {
            "age": [20, 35, 50, 65],
            "income": [90.0, 250.5, np.nan, 1000.0],
            "debt": np.array([0.1, 0.7, 63.0, 400.0], dtype=np.float32),
            "job": ["clerk", "sales", "none", "clerk"],
            "degree": ["school", "bachelor", "master", "school"],
            "savings": pd.Categorical(["low", "high", "mid", "low"], ["low", "mid", "high"], ordered=True),
            "years": [10, 13, 15, 10],
            "owner": [True, False, True, False],
            "zip code": [101, 205, 205, 307],
        }
    )
