"""This reads scikit-learn's multi-layer perceptrons."""

from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit

from cfsolve.errors import UnsupportedModelError
from cfsolve.forms.ir.activations import RELU
from cfsolve.forms.ir.heads import DOUBLE_EPSILON, SINGLE_EPSILON, Argmax, Head, Margin, Regression
from cfsolve.forms.ir.links import single_expit
from cfsolve.forms.ir.transforms import Precision
from cfsolve.forms.readers.networks import Dense, network_head
from cfsolve.forms.readers.parsed import ParsedEstimator, as_stored

_ACTIVATIONS = {"relu": RELU, "identity": None}


def _perceptron(model: Any) -> ParsedEstimator:
    name = type(model).__name__
    if model.activation not in _ACTIVATIONS:
        raise UnsupportedModelError(f"{name} with the activation {model.activation!r} cannot be read exactly")
    if model.n_outputs_ > 1 and model.out_activation_ != "softmax":
        raise UnsupportedModelError(f"{name} with several outputs for a row cannot be read exactly")
    is_single = model.coefs_[0].dtype == np.float32
    first = _layers(model)[0]
    return ParsedEstimator(
        head=_head(model, np.float64),
        head_for=partial(_head_for, model) if is_single else None,
        base=first.bias,
        coefficients=first.weights,
        encode_stored=as_stored,
        precision=np.float32 if is_single else np.float64,
    )


def _layers(model: Any) -> list[Dense]:
    activations = [_ACTIVATIONS[model.activation]] * (len(model.coefs_) - 1) + [None]
    return [
        Dense(weights.T.astype(np.float64), bias.astype(np.float64), activation)
        for weights, bias, activation in zip(model.coefs_, model.intercepts_, activations, strict=True)
    ]


def _head_for(model: Any, inputs: Any) -> Head:
    """Ask a model that was fitted in float32 how it rounds, since wider input makes it compute in float64."""
    return _head(model, getattr(model, "predict_proba", model.predict)(inputs).dtype.type)


def _head(model: Any, precision: Precision) -> Head:
    epsilon, logistic = (SINGLE_EPSILON, single_expit) if precision is np.float32 else (DOUBLE_EPSILON, expit)
    last = {
        "logistic": Margin(logistic, epsilon=epsilon),
        "softmax": Argmax(epsilon=epsilon, classes=model.n_outputs_),
        "identity": Regression(epsilon=epsilon),
        "exp": Regression(np.exp, epsilon),
    }[model.out_activation_]
    return network_head(_layers(model), last, precision)


READERS = dict.fromkeys(("MLPClassifier", "MLPRegressor"), _perceptron)
