"""After a warm-up, no question compiles or imports anything."""

import subprocess
import sys

SCRIPT = """
import sys

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression

import cfsolve
from cfsolve.support.jit_cache import CACHES

X, y = cfsolve.make_loans(300)
X = X[["age", "income", "debt_payments", "savings"]]
schema = cfsolve.Schema.infer(X, immutable=["age"], steps={"income": 10}, rules=["debt_payments <= income"])
forest = cfsolve.Explainer(RandomForestClassifier(5, max_depth=4, random_state=0).fit(X, y), schema)
linear = cfsolve.Explainer(LinearRegression().fit(X, y == "approved"), schema)


def state():
    return {*sys.modules, *(f"{cache.function.__name__} {n}" for cache in CACHES for n in range(len(cache.signatures)))}


for explainer, targets in (
    (forest, ["approved", None, cfsolve.Probability("approved", 0.7)]),
    (linear, [cfsolve.Between(0.9), cfsolve.Between(0.9, 0.91)]),
):
    explainer.warm_up(portable=False)
    before = state()
    rows = X[y == "declined"].head(3)
    for target in targets:
        for backend in "auto", "cpsat", "genetic":
            results = explainer.explain_many(np.asfortranarray(rows), target, 2, backend=backend, max_evaluations=3000)
        result, row = explainer.explain(rows.iloc[0], target, minimize="changes"), results[1].row
        assert result.changes
        result.to_text(explainer.safe_ranges(result)), result.to_dict(), repr(result), results.counterfactuals()
        explainer.reasons(row, target), explainer.frontier(row, target, 2), explainer.alternatives(row, target, 2, 2)
        repr(explainer.restrict(mutable=["savings"], max_change={"savings": 5}).diagnose(row, target, 1))
    assert state() == before, state() - before
"""


def test_nothing_is_left_to_compile_or_import():
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert not done.returncode, done.stderr
