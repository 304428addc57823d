"""Fitted perceptrons, rewritten as ONNX networks with the operators and endings that exporters write."""

import numpy as np
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import Pipeline, make_pipeline

import cfsolve
from tests.networks import graph


def perhaps_exported(chance, model):
    """The model, or often the same steps in front of a `Network` that is much like its perceptron."""
    *steps, last = [step for _, step in model.steps] if isinstance(model, Pipeline) else [model]
    if not isinstance(last, MLPClassifier | MLPRegressor) or not chance.happens(0.7):
        return model
    dtype, nodes = chance.pick(np.float32, np.float32, np.float64), []
    for weights, bias in zip(last.coefs_, last.intercepts_, strict=True):
        if nodes:
            leaky = ("LeakyRelu", [], {"alpha": 0.1}) if dtype is np.float32 else ("Relu", [])
            nodes += chance.pick([("Relu", [])], [leaky], [("Relu", []), ("Dropout", [])])
        nodes += chance.pick([("MatMul", [weights]), ("Add", [bias])], [("Gemm", [weights.T, bias], {"transB": 1})])
        if chance.happens(0.4):
            scale, shift, mean, variance = chance.numpy.uniform(0.7, 1.3, (4, len(bias)))
            nodes.append(("BatchNormalization", [scale, shift, mean, variance]))
    endings = ["Sigmoid"] if len(bias) == 1 else ["Softmax", "LogSoftmax", "Sigmoid"]
    nodes += chance.pick([], [(chance.pick(*endings), [])])
    exported = graph(nodes, last.n_features_in_, dtype, batch=chance.pick(None, None, 256))
    network = cfsolve.Network(exported, last.classes_.tolist() if hasattr(last, "classes_") else None)
    return make_pipeline(*steps, network) if steps else network
