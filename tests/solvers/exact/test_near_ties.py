"""A linear model rounds differently in a batch and alone. An answer must hold alone."""

import numpy as np
import pandas as pd
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import cfsolve


def test_a_centred_fill_is_accepted_alone(monkeypatch):
    data = pd.DataFrame({"income": np.arange(11.0)})
    model = make_pipeline(SimpleImputer(), LogisticRegression()).fit(data, data["income"] > 7)
    model[-1].coef_, model[-1].intercept_ = np.array([[1.0]]), np.array([-7.0])
    exact = LogisticRegression.decision_function

    def generous_in_batches(self, X):
        return exact(self, X) + (1e-15 if len(X) > 1 else 0.0)

    monkeypatch.setattr(LogisticRegression, "decision_function", generous_in_batches)
    explainer = cfsolve.Explainer(model, cfsolve.Schema.infer(data, fillable=["income"]))
    results = explainer.explain_many(pd.DataFrame({"income": [np.nan, np.nan]}), target=True, backend="exact")

    assert [result.status for result in results] == ["optimal", "optimal"]
    assert all(model.predict(result.counterfactual)[0] for result in results)
