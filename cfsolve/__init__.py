"""Provably minimal counterfactual explanations."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cfsolve.support.version import VERSION

if TYPE_CHECKING:
    from cfsolve.analysis.audit import Audit as Audit
    from cfsolve.analysis.audit import audit as audit
    from cfsolve.analysis.compare import Comparison as Comparison
    from cfsolve.analysis.compare import compare as compare
    from cfsolve.analysis.verification.saved import load_record as load_record
    from cfsolve.analysis.verification.saved import verify as verify
    from cfsolve.errors import CfsolveError as CfsolveError
    from cfsolve.errors import UnsupportedModelError as UnsupportedModelError
    from cfsolve.explain.explainer import Explainer as Explainer
    from cfsolve.problem.target import Between as Between
    from cfsolve.problem.target import Probability as Probability
    from cfsolve.results.base import Status as Status
    from cfsolve.results.result import Result as Result
    from cfsolve.results.result import Results as Results
    from cfsolve.schema import Schema as Schema

# Names load on first use, so that `cfsolve --help` does not wait for pandas and numba.
_HOMES = {
    "Audit": "analysis.audit",
    "Between": "problem.target",
    "CfsolveError": "errors",
    "Comparison": "analysis.compare",
    "Explainer": "explain.explainer",
    "Probability": "problem.target",
    "Result": "results.result",
    "Results": "results.result",
    "Schema": "schema",
    "Status": "results.base",
    "UnsupportedModelError": "errors",
    "audit": "analysis.audit",
    "compare": "analysis.compare",
    "load_record": "analysis.verification.saved",
    "verify": "analysis.verification.saved",
}

__all__ = list(_HOMES)
__version__ = VERSION


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'cfsolve' has no attribute {name!r}")
    return getattr(import_module(f"cfsolve.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
