"""Small networks for the tests: scikit-learn's, and ONNX graphs that are written node by node."""

import warnings

import numpy as np
import pytest
from sklearn.neural_network import MLPClassifier, MLPRegressor

from tests.cases import fit


def mlp(data, seed, n_classes=2, hidden=(8, 5), encoding="onehot", labels=None, **options):
    kind = MLPClassifier if n_classes else MLPRegressor
    estimator = kind(**{"hidden_layer_sizes": hidden, "solver": "lbfgs", "max_iter": 25} | options)
    with warnings.catch_warnings(action="ignore"):
        return fit(estimator, data, seed, n_classes, encoding, labels)


def exported(model, rows, dtype=np.float32, **options):
    skl2onnx = pytest.importorskip("skl2onnx", exc_type=ImportError)  # No release works with scikit-learn 1.10.
    return skl2onnx.to_onnx(model, rows[:1] if dtype is None else np.asarray(rows[:1], dtype=dtype), **options)


def graph(steps, width, dtype=np.float32, batch=None):
    """Chain the steps, each an operator, its constant inputs and perhaps its attributes."""
    from onnx import helper, numpy_helper, shape_inference

    nodes, constants = [], []
    for i, (operator, values, *attributes) in enumerate(steps):
        names = [f"c{i}_{j}" for j in range(len(values))]
        arrays = [each.astype(dtype) if each.dtype.kind == "f" else each for each in map(np.asarray, values)]
        constants += map(numpy_helper.from_array, arrays, names)
        nodes.append(helper.make_node(operator, [f"v{i}", *names], [f"v{i + 1}"], **(attributes or [{}])[0]))
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    first = helper.make_tensor_value_info("v0", element, [batch, width])
    last = helper.make_tensor_value_info(f"v{len(steps)}", element, None)
    whole = helper.make_graph(nodes, "network", [first], [last], constants)
    return shape_inference.infer_shapes(
        helper.make_model(whole, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)
    )


def dense_steps(data, seed, outputs=1, unit=("LeakyRelu", [], {"alpha": 0.1})):
    """Random layers with every operator that PyTorch exports, whose outputs are centred on the data."""
    import onnxruntime

    rng, values = np.random.default_rng(seed), np.asarray(data, dtype=float)
    normal, width = rng.standard_normal, values.shape[1]
    steps = [
        ("Sub", [values.mean(axis=0)]),
        ("Div", [values.std(axis=0)]),
        ("Gemm", [normal((6, width)), normal(6)], {"transB": 1, "alpha": 0.7, "beta": 1.5}),
        ("BatchNormalization", [normal(6), normal(6), normal(6), rng.uniform(0.5, 2, 6)]),
        unit,
        ("Dropout", []),
        ("BatchNormalization", [normal(6), normal(6), normal(6), rng.uniform(0.5, 2, 6)], {"epsilon": 0.01}),
        ("MatMul", [normal((6, 5))]),
        ("Relu", []),
        ("Gemm", [normal((5, outputs)) / 3]),
    ]
    session = onnxruntime.InferenceSession(graph(steps, width).SerializeToString())
    return [*steps, ("Sub", [session.run(None, {"v0": values.astype(np.float32)})[0].mean(axis=0)])]
