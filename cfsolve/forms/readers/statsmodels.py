"""This reads statsmodels' generalised linear models, as coefficients on the columns of their design matrices."""

from typing import Any

import numpy as np
from scipy.special import expit, ndtr

from cfsolve.errors import UnsupportedModelError
from cfsolve.forms.ir.heads import Head, Link, Margin, Regression
from cfsolve.forms.readers.parsed import ParsedEstimator
from cfsolve.forms.readers.parts import ParsedModel
from cfsolve.models.libraries import type_name
from cfsolve.models.libraries.statsmodels import ResultsAdapter, link_of
from cfsolve.support.arrays import Floats

_EPSILON = 2.0**-44  # A distribution function is computed less exactly than the logistic one.


def _complementary_log_log(scores: Floats) -> Floats:
    return 1 - np.exp(-np.exp(scores))


def _log_log(scores: Floats) -> Floats:
    return np.exp(-np.exp(-scores))


def _cauchy(scores: Floats) -> Floats:
    return 0.5 + np.arctan(scores) / np.pi


# By the name of a link, this has its inverse and the score at which that is one half. Only monotone ones are listed.
_INVERSES: dict[str, tuple[Link, float]] = {
    "logit": (expit, 0.0),
    "probit": (ndtr, 0.0),
    "cauchy": (_cauchy, 0.0),
    "cloglog": (_complementary_log_log, float(np.log(np.log(2)))),
    "loglog": (_log_log, -float(np.log(np.log(2)))),
    "log": (np.exp, float(np.log(0.5))),
    "identity": (np.positive, 0.5),
}
_LINKS = {"Logit": "logit", "Probit": "probit", "Poisson": "log"} | dict.fromkeys(
    ("OLS", "WLS", "GLS", "QuantReg"), "identity"
)


def read_results(adapter: ResultsAdapter) -> ParsedModel:
    """Read fitted results as a linear model behind their design matrix."""
    results = adapter.booster
    coefficients = np.array(results.params, dtype=np.float64, ndmin=2)
    head = _head(results, is_classifier=hasattr(adapter, "classes_"))
    return ParsedModel([adapter.design], ParsedEstimator(head=head, base=np.zeros(1), coefficients=coefficients))


def _head(results: Any, is_classifier: bool) -> Head:
    library, name = type_name(results.model)
    if library != "statsmodels" or name not in (*_LINKS, "GLM"):
        raise UnsupportedModelError(f"the model {name} cannot be read exactly")
    library, link = type_name(link_of(results)) if name == "GLM" else (library, _LINKS[name])
    if library != "statsmodels" or link.lower() not in _INVERSES:
        raise UnsupportedModelError(f"a GLM with the link {link} cannot be read exactly")
    inverse, half = _INVERSES[link.lower()]
    return Margin(inverse, half, _EPSILON) if is_classifier else Regression(inverse, _EPSILON)
