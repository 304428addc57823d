"""Steps of the kind that users write."""

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin


class Assign(TransformerMixin, BaseEstimator):
    """Adds or replaces columns of a frame, each by a function of that frame."""

    def __init__(self, columns):
        self.columns = columns

    def fit(self, X, y=None):
        self.fitted_ = True
        return self

    def transform(self, X):
        return X.assign(**self.columns)


def wave(values):
    return np.sin(3 * values) + values / 10


def income_wave(frame):
    return wave(7 * frame["income"])


def age_parity(frame):
    return frame["age"] % 2


def capped_debt(frame):
    return frame["debt"].fillna(2).clip(upper=4.5)


def job_length(frame):
    return frame["job"].astype(object).fillna("").map(len).astype(float)


def bands(values):
    return pd.DataFrame(values).apply(lambda column: pd.cut(column, [-np.inf, 0.45, 1, 3, 23.5, np.inf]).astype(str))


def features(**more):
    """No output is monotone in its column but one, and every output is a number."""
    return Assign({"income": income_wave, "odd": age_parity, "debt": capped_debt, "job": job_length} | more)
