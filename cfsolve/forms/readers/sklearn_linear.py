"""scikit-learn's linear models."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import expit

from cfsolve.errors import UnsupportedModelError
from cfsolve.forms.ir.heads import Argmax, Head, Link, Margin, Regression
from cfsolve.forms.readers.parsed import ParsedEstimator, as_stored, dense
from cfsolve.support.arrays import Floats


def _classifier(model: Any) -> ParsedEstimator:
    scores, epsilon = len(_coefficients(model)), _epsilon(model)
    loss = getattr(model, "loss", None)
    has_probabilities = hasattr(model, "predict_proba")
    if scores == 1:
        link = _modified_huber if loss == "modified_huber" else expit
        return _parsed(model, Margin(link if has_probabilities else None, epsilon=epsilon))
    # SGD normalises one-versus-rest probabilities, which is no softmax.
    method = "predict_proba" if has_probabilities and loss is None else "decision_function"
    return _parsed(model, Argmax(method, epsilon, scores))


def _modified_huber(scores: Floats) -> Floats:
    return (np.clip(scores, -1, 1) + 1) / 2


def _regressor(model: Any, link: Link = np.positive) -> ParsedEstimator:
    if len(_coefficients(model)) != 1:
        raise UnsupportedModelError(f"a {type(model).__name__} with several outputs cannot be read exactly")
    return _parsed(model, Regression(link, _epsilon(model)))


def _generalised(model: Any) -> ParsedEstimator:
    link = type(model._base_loss.link).__name__
    if link not in ("LogLink", "IdentityLink"):
        raise UnsupportedModelError(f"a {type(model).__name__} with a {link} cannot be read exactly")
    return _regressor(model, np.exp if link == "LogLink" else np.positive)


def _support_vectors(model: Any) -> ParsedEstimator:
    name = type(model).__name__
    if model.kernel != "linear":
        raise UnsupportedModelError(f"{name} with the kernel {model.kernel!r} cannot be read exactly")
    if len(getattr(model, "classes_", ())) > 2:
        raise UnsupportedModelError(f"{name}'s votes between pairs of three or more classes cannot be read exactly")
    # The model adds up `weight * (vector @ row)`, and these terms mostly cancel. Each product in it is rounded at most
    # once for each column and each vector, and each one in `coef_` once for each vector. This is twice that bound.
    vectors, weights = np.abs(dense(model.support_vectors_)), np.abs(dense(model.dual_coef_)[0])
    errors = (2 * len(vectors) + vectors.shape[1]) * 2.0**-52 * (weights @ vectors)
    # libsvm finds probabilities by iteration, so the head has no link.
    parsed = _parsed(model, Margin() if hasattr(model, "classes_") else Regression())
    return replace(parsed, coefficient_errors=errors)


def _coefficients(model: Any) -> Floats:
    return np.atleast_2d(dense(model.coef_))


def _epsilon(model: Any) -> float:
    return 2.0**-22 if model.coef_.dtype == np.float32 else 2.0**-50


def _parsed(model: Any, head: Head) -> ParsedEstimator:
    coefficients = _coefficients(model)
    return ParsedEstimator(
        head=head,
        base=np.broadcast_to(model.intercept_, len(coefficients)).astype(np.float64),
        coefficients=coefficients,
        encode_stored=as_stored,
        precision=np.float32 if model.coef_.dtype == np.float32 else np.float64,
    )


_CLASSIFIERS = (
    *("LogisticRegression", "LogisticRegressionCV", "LinearSVC", "SGDClassifier", "Perceptron"),
    *("RidgeClassifier", "RidgeClassifierCV", "LinearDiscriminantAnalysis"),
)
_REGRESSORS = (
    *("LinearRegression", "Ridge", "RidgeCV", "Lasso", "LassoCV", "ElasticNet", "ElasticNetCV", "Lars", "LarsCV"),
    *("LassoLars", "LassoLarsCV", "LassoLarsIC", "OrthogonalMatchingPursuit", "OrthogonalMatchingPursuitCV"),
    *("BayesianRidge", "ARDRegression", "HuberRegressor", "QuantileRegressor", "TheilSenRegressor"),
    *("SGDRegressor", "LinearSVR"),
)
READERS = {
    **dict.fromkeys(_CLASSIFIERS, _classifier),
    **dict.fromkeys(_REGRESSORS, _regressor),
    **dict.fromkeys(("PoissonRegressor", "GammaRegressor", "TweedieRegressor"), _generalised),
    **dict.fromkeys(("SVC", "NuSVC", "SVR", "NuSVR"), _support_vectors),
}
