"""A small audited population, shared by the tests of audits, records and reports."""

import json
from functools import cache

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

import cfsolve
from cfsolve.results.records.lines import ChecksumChain
from tests import cases

RESTRICTIONS = {"groups": cases.GROUPS, "immutable": ["education"], "increase_only": ["age"]}


@cache
def population(seed=0, n=90, linear=False):
    """A model that takes `job`, the sensitive feature, and its rows."""
    data = cases.mixed_data(seed)
    estimator = LogisticRegression() if linear else RandomForestClassifier(7, max_depth=4)
    return cases.fit(estimator, data, seed, encoding="onehot"), data, data.head(n)


@cache
def explainer(seed=0, linear=False):
    model, data, _ = population(seed, linear=linear)
    return cfsolve.Explainer(model, cfsolve.Schema.infer(data, **RESTRICTIONS))


def run(seed=0, k=2, linear=False, rows=None, sensitive="job", **options):
    rows = population(seed)[2] if rows is None else rows
    return cfsolve.audit(explainer(seed, linear), rows, sensitive, 1, k, **{"n_jobs": 1} | options)


def threshold_model(columns, weights, cut):
    """A linear model that accepts a row when its weighted sum is above `cut`."""
    model = LogisticRegression().fit(pd.DataFrame(np.eye(2, len(columns)), columns=columns), [0, 1])
    model.coef_, model.intercept_ = np.array([weights], dtype=float), np.array([-float(cut)])
    return model


def forge(path, edit):
    """Edit a record's lines and give them fresh checksums, as someone who knows the format could."""
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    for line in lines:
        del line["check"]
    edit(lines)
    path.write_bytes(b"".join(ChecksumChain().lines(lines)))
