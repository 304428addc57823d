"""This reads scikit-learn's linear models, and its support vector machines with a linear kernel."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit

from cfsolve.errors import UnsupportedModelError
from cfsolve.forms import versions
from cfsolve.forms.ir.heads import (
    DOUBLE_EPSILON,
    SINGLE_EPSILON,
    Argmax,
    Head,
    Link,
    Margin,
    Regression,
    scaled,
    single_expit,
)
from cfsolve.forms.readers.parsed import ParsedEstimator, as_stored, dense
from cfsolve.support.arrays import Floats


def _classifier(model: Any) -> ParsedEstimator:
    if getattr(getattr(model, "_label_binarizer", None), "y_type_", "").startswith("multilabel"):
        raise UnsupportedModelError(f"a {type(model).__name__} with several labels for a row cannot be read exactly")
    return _parsed(model, partial(_classifier_head, model))


def _classifier_head(model: Any, epsilon: float) -> Head:
    scores, loss, scheme = len(_coefficients(model)), getattr(model, "loss", None), versions.logistic_scheme(model)
    if not hasattr(model, "predict_proba"):
        return Margin(epsilon=epsilon) if scores == 1 else Argmax("decision_function", epsilon, scores)
    if scores > 1:
        # One-versus-rest probabilities, such as SGD's, are normalised sigmoids and no softmax.
        is_softmax = loss is None and scheme != "ovr"
        return Argmax("predict_proba" if is_softmax else "decision_function", epsilon, scores)
    if loss == "modified_huber":
        return Margin(_modified_huber, epsilon=epsilon)
    link = single_expit if epsilon == SINGLE_EPSILON else expit
    # The softmax of a score and its negative is the logistic function of twice the score.
    return Margin(scaled(link, 2.0) if scheme == "multinomial" else link, epsilon=epsilon)


def _modified_huber(scores: Floats) -> Floats:
    return (np.clip(scores, -1, 1) + 1) / 2


def _regressor(model: Any, link: Link = np.positive) -> ParsedEstimator:
    if len(_coefficients(model)) != 1:
        raise UnsupportedModelError(f"a {type(model).__name__} with several outputs cannot be read exactly")
    return _parsed(model, partial(Regression, link))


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
    parsed = _parsed(model, Margin if hasattr(model, "classes_") else Regression)
    return replace(parsed, coefficient_errors=errors)


def _coefficients(model: Any) -> Floats:
    return np.atleast_2d(dense(model.coef_))


def _parsed(model: Any, make_head: Callable[..., Head]) -> ParsedEstimator:
    """Read the coefficients. `make_head` takes the keyword `epsilon`."""
    coefficients, is_single = _coefficients(model), model.coef_.dtype == np.float32
    return ParsedEstimator(
        head=make_head(epsilon=DOUBLE_EPSILON),
        head_for=partial(_head_for, model, make_head) if is_single else None,
        base=np.broadcast_to(model.intercept_, len(coefficients)).astype(np.float64),
        coefficients=coefficients,
        encode_stored=as_stored,
        precision=np.float32 if is_single else np.float64,
    )


def _head_for(model: Any, make_head: Callable[..., Head], inputs: Any) -> Head:
    """Ask a model that was fitted in float32 how it rounds, since wider input makes it compute in float64."""
    outputs = getattr(model, "decision_function", model.predict)(inputs)
    return make_head(epsilon=SINGLE_EPSILON if outputs.dtype == np.float32 else DOUBLE_EPSILON)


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
