import pickle

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.base import clone, is_classifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from typer.testing import CliRunner

import cfsolve
from cfsolve import CfsolveError, Network
from cfsolve.cli import COMMANDS
from cfsolve.cli.app import build_app
from tests.cases import fit, mixed_data, numeric_data
from tests.networks import dense_steps, exported, graph
from tests.oracle import Oracle, assert_matches

DATA = numeric_data(0)
STEPS = dense_steps(DATA, 0)
LOGITS = Network(graph(STEPS, 4)).predict(DATA)


@pytest.mark.parametrize("ending", [[], [("Sigmoid", [])], [("Reshape", [[-1]]), ("Sigmoid", [])]])
@pytest.mark.parametrize("batch", [None, 1, 7])
def test_one_output_is_a_logit_or_a_probability(ending, batch):
    network = Network(graph(STEPS + ending, 4, batch=batch), classes=["no", "yes"])
    assert (network.predict(DATA) == np.where(LOGITS > 0, "yes", "no")).all()
    assert network.predict_proba(DATA)[:, 1] == pytest.approx(expit(LOGITS), abs=1e-5)


def test_a_probability_that_is_written_out_by_hand_is_no_logit():
    by_hand = [("Neg", []), ("Exp", []), ("Add", [1.0]), ("Reciprocal", [])]
    assert (Network(graph(STEPS + by_hand, 4), [0, 1]).predict(DATA) == (LOGITS > 0)).all()


@pytest.mark.parametrize("kind", ["path", "proto", "session"])
def test_any_model_runs_with_named_inputs_text_and_zipmap(kind, tmp_path):
    data = mixed_data(0)[["age", "income", "job"]].astype({"age": "f4", "income": "f4"})
    data = data.rename(columns={"age": "age-in years"})
    original = fit(RandomForestClassifier(5, max_depth=3), data, 0, 3, "onehot", labels=["c", "a", "b"])
    onnx.save(proto := exported(original, data, None), path := tmp_path / "forest.onnx")
    source = {"path": path, "proto": proto, "session": onnxruntime.InferenceSession(path)}[kind]
    shuffled = data.iloc[:, ::-1].assign(unused=1)
    # The export scales in float32, which takes a few rows across a threshold.
    assert np.isclose(Network(source).predict_proba(shuffled), original.predict_proba(data), atol=1e-5).mean() > 0.95
    explainer, row = cfsolve.Explainer(source, shuffled), data[original.predict(data) != "a"].head(1)
    results = explainer.explain(row, "a", k=2)
    results.save(tmp_path / "record.jsonl")
    assert cfsolve.verify(tmp_path / "record.jsonl", path)
    assert not cfsolve.verify(tmp_path / "record.jsonl", exported(clone(original).fit(data, data["job"]), data, None))
    path.unlink()
    result = pickle.loads(pickle.dumps(explainer)).explain(row.iloc[0], "a", k=2)
    truth = Oracle(Network(proto), data).solve(row, "a", 2)
    assert result.cost == pytest.approx(truth.optimum)


def test_a_file_without_probabilities_is_given_none():
    original = fit(LinearSVC(), DATA.to_numpy(), 0)
    network = Network(exported(original, DATA), classes=["no", "yes"])
    assert not hasattr(network, "predict_proba")
    assert ((network.predict(DATA) == "yes") == original.predict(DATA.to_numpy())).all()


def test_it_is_a_last_step_that_needs_no_fit():
    model = clone(make_pipeline(StandardScaler(), Network(graph(STEPS, 4), [False, True]))).fit(DATA, LOGITS > 0)
    assert is_classifier(model)
    assert model.predict(DATA).dtype == bool
    assert repr(model[-1]) == "Network(ModelProto, classes=[False, True])"


def test_an_edited_model_is_read_again():
    proto = graph([("MatMul", [np.ones((4, 1))]), ("Sub", [[25.0]])], 4)
    explainer, row = cfsolve.Explainer(Network(proto, [0, 1]), DATA), DATA[DATA.sum(axis=1) < 24].head(1)
    before = explainer.explain(row, 1, k=2)
    proto.graph.initializer[1].raw_data = np.float32(27).tobytes()
    after = explainer.explain(row, 1, k=2)
    assert after.cost > before.cost
    assert_matches(after, Oracle(Network(proto, [0, 1]), DATA).solve(row, 1, 2))


def test_weights_are_read_from_the_models_own_folder_only(tmp_path):
    (tmp_path / "inner").mkdir()
    path, inner = tmp_path / "model.onnx", tmp_path / "inner" / "model.onnx"
    onnx.save(graph(STEPS, 4), path, save_as_external_data=True, location="weights", size_threshold=0)
    assert (Network(path).predict(DATA) == LOGITS).all()
    proto = onnx.load(path, load_external_data=False)
    with pytest.raises(CfsolveError, match="Give the path"):
        Network(proto)
    (inner.parent / "link").symlink_to(tmp_path / "weights")
    for location in ("../weights", str(tmp_path / "weights"), "link"):
        for tensor in proto.graph.initializer:
            tensor.external_data[0].value = location
        inner.write_bytes(proto.SerializeToString())
        with pytest.raises(CfsolveError, match="outside its folder"):
            Network(inner)


@pytest.mark.parametrize(
    ("source", "classes", "message"),
    [
        ("absent.onnx", None, "Check the path"),
        (b"no model", None, "cannot be loaded as ONNX"),
        (len, None, "Give an ONNX model"),
        (graph(STEPS, 4), "ab", "two or more different labels"),
        (graph(STEPS, 4), [1, 1], "two or more different labels"),
        (graph(STEPS, 4), [0, 1, 2], "There are 3 classes"),
        (graph(dense_steps(DATA, 0, 3), 4), None, "has 3 outputs"),
    ],
    ids=range(7),
)
def test_bad_input_is_refused(source, classes, message):
    with pytest.raises(CfsolveError, match=message):
        Network(source, classes).predict(DATA)


def test_a_missing_value_gives_no_class():
    with pytest.raises(CfsolveError, match="NaN"):
        Network(graph([("MatMul", [np.ones((4, 1))])], 4), [0, 1]).predict(DATA.assign(age=np.nan))


@pytest.mark.parametrize("ending", [[], [("Sigmoid", [])]])
def test_the_command_line_takes_a_file(ending, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(graph([("MatMul", [np.ones((4, 1))]), ("Sub", [[25.05]]), *ending], 4), "model.onnx")
    DATA.to_csv("data.csv", index=False)
    (rows := DATA[DATA.sum(axis=1) < 24].head(2)).to_csv("rows.csv", index=False)
    for command in (
        "explain model.onnx --data data.csv --rows rows.csv --target 1 --output out.csv --record record.jsonl",
        "verify record.jsonl model.onnx --prove",
    ):
        outcome = CliRunner().invoke(build_app(COMMANDS), command.split())
        assert outcome.exit_code == 0, outcome.output
    oracle = Oracle(Network("model.onnx", [0, 1]), DATA)
    optima = [oracle.solve(rows.iloc[[i]], 1).optimum for i in range(2)]
    assert pd.read_csv("out.csv")["cost"].tolist() == pytest.approx(optima, abs=1e-4)
