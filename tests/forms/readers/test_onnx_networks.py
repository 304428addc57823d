import numpy as np
import onnxruntime
import pytest
from scipy.special import expit, softmax
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import cfsolve
from cfsolve import Network, UnsupportedModelError
from cfsolve.forms.readers.networks import link_error
from tests.cases import Case, mixed_data, numeric_data, wide_data
from tests.forms.readers.checks import middling
from tests.forms.reading import forms_of
from tests.networks import dense_steps, exported, graph, mlp
from tests.oracle import Probability

DATA = numeric_data(0)
ENDINGS = [(1, None), (1, "Sigmoid"), (2, "Softmax"), (3, None), (3, "LogSoftmax"), (3, "Sigmoid")]


@pytest.mark.parametrize(("outputs", "ending"), ENDINGS)
def test_a_classifier_equals_brute_force(outputs, ending):
    steps = dense_steps(DATA, 1, outputs) + ([(ending, [])] if ending else [])
    case = Case(Network(graph(steps, 4), ["a", "b", "c"][: max(outputs, 2)]), DATA)
    case.check_denied("b", caps=(2, None))
    case.check_denied(Probability("a", at_least=0.6) if outputs < 3 or ending == "Sigmoid" else None, caps=[2])


@pytest.mark.parametrize("ending", [[], [("Sigmoid", [])]])
def test_a_regressor_equals_brute_force(ending):
    network = Network(graph(dense_steps(DATA, 2) + ending, 4, batch=64))
    Case(network, DATA).check_denied(middling(network.predict(DATA)), caps=[2])


@pytest.mark.parametrize(
    ("n_classes", "dtype", "scaler"), [(2, "f4", StandardScaler), (3, "f8", StandardScaler), (None, "f4", MinMaxScaler)]
)
def test_what_skl2onnx_writes_equals_brute_force(n_classes, dtype, scaler):
    scaling = scaler().fit(DATA.to_numpy())
    original = make_pipeline(scaling, mlp(scaling.transform(DATA.to_numpy()), 0, n_classes, encoding=None))
    network = Network(exported(original, DATA, dtype, options={"zipmap": False} if dtype == "f8" else None))
    Case(network, DATA).check_denied(1 if n_classes else middling(network.predict(DATA)), caps=[2])


def test_it_is_read_behind_a_pipeline():
    data = mixed_data(0).drop(columns=["degree", "years"])
    steps, last = mlp(data, 0)
    network = Network(exported(last, steps.transform(data), options={"zipmap": False}), classes=["no", "yes"])
    Case(make_pipeline(steps, network), data).check_denied("yes", caps=(1, 2))


@pytest.mark.parametrize("level", ["ORT_DISABLE_ALL", "ORT_ENABLE_ALL"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_bounds_hold_the_runtimes_outputs_with_and_without_fusions(level, dtype):
    data = wide_data(0, 3000).select_dtypes("number") * 100 + 1e4
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, level)
    proto = graph(dense_steps(data, 3, unit=("Relu", [])), data.shape[1], dtype)
    network = Network(onnxruntime.InferenceSession(proto.SerializeToString(), options))
    forms, layout = forms_of(network, data)
    form = forms.get(layout)
    _, middle, radius = form.heads[0][0].without_layers(*form.scores_and_errors(data.to_numpy(dtype=float)))
    misses = np.abs(network.predict(data) - middle[:, 0])
    assert 0 < (misses / radius[:, 0]).max() < 1
    assert radius.max() < (0.1 if dtype is np.float32 else 1e-6)


def test_the_runtimes_sigmoid_and_softmax_are_as_close_as_is_assumed():
    logits = (np.random.default_rng(0).normal(size=(200_000, 4)) * [1, 2, 5, 12]).astype(np.float32)
    for operator, exact in (("Sigmoid", expit(logits.astype(float))), ("Softmax", softmax(logits.astype(float), 1))):
        computed = Network(graph([(operator, [])], 4), range(4)).predict_proba(logits)
        assert np.abs(computed - exact).max() < link_error(np.float32) / 2


@pytest.mark.parametrize(
    ("unit", "name"),
    [
        (("Tanh", []), "operator Tanh"),
        (("Sigmoid", []), "sigmoid before"),
        (("LeakyRelu", [], {"alpha": -1.0}), "slope"),
    ],
)
def test_other_activations_are_refused_by_name_and_searched(unit, name):
    case = Case(Network(graph(dense_steps(DATA, 1, unit=unit), 4), [0, 1]), DATA)
    with pytest.raises(UnsupportedModelError, match=name):
        case.explainer.explain(DATA.head(1), backend="exact")
    case.check_denied(1, caps=[2], routes=["auto"])


def test_a_bare_file_of_logits_takes_its_classes_from_the_explainer():
    proto = graph(dense_steps(DATA, 1), 4)
    results = [
        cfsolve.Explainer(model, DATA, classes=classes).explain(DATA.iloc[0], k=2, backend="exact")
        for model, classes in ((proto, ["a", "b"]), (Network(proto, ["a", "b"]), None))
    ]
    assert results[0].changes == results[1].changes != {}
