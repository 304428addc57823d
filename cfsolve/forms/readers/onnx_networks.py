"""This reads the graph of a dense ONNX network, in the operators that skl2onnx and PyTorch's exporters write."""

from typing import Any

import numpy as np
from onnx import helper

from cfsolve.forms.readers.layer_chain import Ending, LayerChain, refuse
from cfsolve.models.networks.onnx_graph import RESHAPING, OnnxGraph, OnnxNode
from cfsolve.models.networks.onnx_runner import OnnxRunner

_ENDINGS: dict[str, Ending] = {"Sigmoid": "sigmoid", "Softmax": "softmax", "LogSoftmax": "log-softmax"}


def read_onnx(runner: OnnxRunner) -> LayerChain:
    """Follow the graph from its one input to its scores, and refuse whatever is no chain of dense layers."""
    graph, chain = runner.graph, LayerChain()
    if not runner.is_on_cpu:
        refuse("a session that is not on the CPU")
    if not runner.has_numbers:
        refuse("labels as its only output")
    scores, _ = graph.behind(runner.output_names[0])
    nodes = _path(graph, _second_column(graph, scores), runner.inputs[0].name)
    for node in nodes:
        _apply(node, [graph.constant(name) if name else None for name in node.inputs], chain)
    if len(runner.inputs) > 1:
        refuse("several inputs")
    chain.cast(runner.inputs[0].dtype.name)
    if runner.has_labels:
        _, choice = graph.behind(runner.output_names[1], RESHAPING | {"ArrayFeatureExtractor", "Cast", "Gather"})
        if choice is None or choice.operator != "ArgMax" or graph.behind(choice.inputs[0])[0] != scores:
            refuse("a label that is not that of its largest output")
    return chain


def _second_column(graph: OnnxGraph, scores: str) -> str:
    """skl2onnx gives the probabilities of two classes as `1 - p` beside `p`. Return `p` there."""
    node = graph.producers.get(scores)
    if node is None or node.operator != "Concat" or len(node.inputs) != 2:
        return scores
    first, second = (graph.producers.get(name) for name in node.inputs)
    if first is None or second is None or (first.operator, second.operator) != ("Sub", "Sigmoid"):
        return scores
    is_complement = first.inputs[1] == node.inputs[1] and np.all(graph.constant(first.inputs[0]) == 1)
    return node.inputs[1] if is_complement else scores


def _path(graph: OnnxGraph, name: str, source: str) -> list[OnnxNode]:
    """List the nodes that lead from the input to a value, each of which must read only the one before it."""
    nodes = []
    while (node := graph.producers.get(name)) is not None:
        variables = graph.variables(node)
        if len(variables) != 1:
            refuse(f"the operator {node.operator} on {len(variables)} computed values")
        nodes.append(node)
        [name] = variables
    if name != source:
        refuse(f"the value {name!r}")
    return nodes[::-1]


def _apply(node: OnnxNode, constants: list[Any], chain: LayerChain) -> None:
    """Add one node to the chain. Among its `constants`, the computed input and any that is left out are None."""
    operator, attributes = node.operator, node.attributes
    padded: list[Any] = [*constants, None, None]
    first, second, third = padded[:3]
    if operator in ("Add", "Mul"):
        (chain.shift if operator == "Add" else chain.scale)(second if first is None else first)
    elif operator == "Sub" and first is not None:
        chain.scale(-1.0)
        chain.shift(first)
    elif first is not None:
        refuse(f"the operator {operator} on a constant")
    elif operator == "Sub":
        chain.shift(-second)
    elif operator == "Div":
        with np.errstate(divide="ignore"):
            chain.scale(1 / second.astype(np.float64))
    elif operator == "Scaler":
        chain.cast("float32")
        chain.shift(np.negative(attributes.get("offset", 0.0)))
        chain.scale(attributes.get("scale", 1.0))
    elif operator == "MatMul":
        chain.multiply(second.T)
    elif operator == "Gemm" and not attributes.get("transA"):
        chain.multiply(second if attributes.get("transB") else second.T)
        chain.scale(attributes.get("alpha", 1.0))
        chain.shift(0.0 if third is None else attributes.get("beta", 1.0) * third.astype(np.float64))
    elif operator == "BatchNormalization" and not attributes.get("training_mode"):
        chain.normalise(constants[3], constants[4], attributes.get("epsilon", float(np.float32(1e-5))), second, third)
    elif operator in ("Relu", "LeakyRelu"):
        chain.rectify(attributes.get("alpha", float(np.float32(0.01)) if operator == "LeakyRelu" else 0.0))
    elif operator == "Cast":
        chain.cast(helper.tensor_dtype_to_np_dtype(attributes["to"]).name)
    elif operator in _ENDINGS:
        chain.end(_ENDINGS[operator])
    elif operator not in RESHAPING and not (operator == "Dropout" and not third):
        refuse(f"the operator {operator}")
