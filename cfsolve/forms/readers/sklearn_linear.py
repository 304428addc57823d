"""This reads scikit-learn's linear models, and its support vector machines with a linear kernel."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit

from cfsolve.errors import UnsupportedModelError
from cfsolve.forms import versions
from cfsolve.forms.ir.activations import INTERPOLATION, Activation
from cfsolve.forms.ir.expressions import Expression
from cfsolve.forms.ir.heads import DOUBLE_EPSILON, SINGLE_EPSILON, Argmax, Head, Margin, Regression
from cfsolve.forms.ir.links import Link, linked, normalised, scaled, single_expit
from cfsolve.forms.readers.parsed import ParsedEstimator, as_stored, dense, epsilon_of
from cfsolve.support.arrays import Floats

_MODIFIED_HUBER = Activation(INTERPOLATION, knots=np.array([-1.0, 1.0]), heights=np.array([0.0, 1.0]))


def _classifier(model: Any) -> ParsedEstimator:
    if getattr(getattr(model, "_label_binarizer", None), "y_type_", "").startswith("multilabel"):
        raise UnsupportedModelError(f"a {type(model).__name__} with several labels for a row cannot be read exactly")
    return _parsed(model, partial(_classifier_head, model))


def _classifier_head(model: Any, epsilon: float) -> Head:
    scores, loss, scheme = len(_coefficients(model)), getattr(model, "loss", None), versions.logistic_scheme(model)
    if not hasattr(model, "predict_proba"):
        return Margin(epsilon=epsilon) if scores == 1 else Argmax("decision_function", epsilon, scores)
    if scores > 1:
        if loss is None and scheme != "ovr":
            return Argmax("predict_proba", epsilon, scores)
        own_link: Link = _MODIFIED_HUBER if loss == "modified_huber" else expit
        return _OneVersusRest("decision_function", epsilon, scores, link=own_link)
    if loss == "modified_huber":
        return Margin(_MODIFIED_HUBER, epsilon=epsilon)
    link = single_expit if epsilon == SINGLE_EPSILON else expit
    # The softmax of a score and its negative is the logistic function of twice the score.
    return Margin(scaled(link, 2.0) if scheme == "multinomial" else link, epsilon=epsilon)


@dataclass(frozen=True)
class _OneVersusRest(Argmax):
    """The probabilities are each class's own `link`, divided by their sum. Only a blend reads them."""

    link: Link = expit

    def expressed(self, method: str, scores: Expression) -> Expression:
        if method == "decision_function":
            return scores
        return normalised(linked(self.link, scores, self.epsilon), self.epsilon)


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
    return make_head(epsilon=epsilon_of(outputs.dtype))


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
