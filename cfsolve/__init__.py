"""Provably minimal counterfactual explanations.

Give an `Explainer` a fitted model and a `Schema` of what may change, and ask it to `explain` a row. `audit` measures
who has recourse, and `compare` grades a heuristic against the proved optima.

Examples
--------
>>> from sklearn.ensemble import HistGradientBoostingClassifier
>>> X, y = cfsolve.make_loans()
>>> model = HistGradientBoostingClassifier(max_iter=20).fit(X, y)
>>> explainer = cfsolve.Explainer(model, cfsolve.Schema.infer(X, immutable=["age", "sex"]))
>>> print(explainer.explain(X[y == "declined"].iloc[0], target="approved", k=2).status)
optimal
"""

import lazy_loader

from cfsolve.support.version import VERSION

# The names in __init__.pyi load on first use, so that `cfsolve --help` does not wait for pandas and numba.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__version__ = VERSION
