"""scikit-learn's linear models."""

from typing import Any

import numpy as np
from scipy.special import expit

from cfsolve.models.heads import Argmax, Head, Margin
from cfsolve.models.stages import Floats
from cfsolve.models.structure import Structure, dense


def _classifier(model: Any) -> Structure:
    coefficients = np.atleast_2d(dense(model.coef_))
    single = model.coef_.dtype == np.float32
    epsilon = 2.0**-22 if single else 2.0**-50
    loss = getattr(model, "loss", None)
    has_probabilities = hasattr(model, "predict_proba")
    head: Head
    if len(coefficients) == 1:
        link = _modified_huber if loss == "modified_huber" else expit
        head = Margin(link if has_probabilities else None, epsilon=epsilon)
    else:
        # SGD normalises one-versus-rest probabilities, which is no softmax.
        method = "predict_proba" if has_probabilities and loss is None else "decision_function"
        head = Argmax(method, epsilon, len(coefficients))
    base = np.broadcast_to(model.intercept_, len(coefficients)).astype(np.float64)
    return Structure(head=head, base=base, coefficients=coefficients, precision=np.float32 if single else np.float64)


def _modified_huber(scores: Floats) -> Floats:
    return (np.clip(scores, -1, 1) + 1) / 2


READERS = dict.fromkeys(
    (
        "LogisticRegression",
        "LogisticRegressionCV",
        "LinearSVC",
        "SGDClassifier",
        "Perceptron",
        "RidgeClassifier",
        "RidgeClassifierCV",
        "LinearDiscriminantAnalysis",
    ),
    _classifier,
)
