"""Runs any ONNX model with ONNX Runtime."""

import math
import re
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import onnx
import onnxruntime
import pandas as pd

from cfsolve.errors import CfsolveError, listing
from cfsolve.models.networks.onnx_graph import RESHAPING, OnnxGraph, self_contained
from cfsolve.models.networks.runner import PROBES, Output, Runner, are_probabilities, as_dtype, as_table, probes
from cfsolve.support.arrays import Values
from cfsolve.support.text import as_identifier

_CPU = "CPUExecutionProvider"
_FATAL_ONLY = 4  # The runtime would print each error as well as raise it.
_DTYPES = {"float": "float32", "double": "float64", "string": "object"}
_RESCALING = frozenset({"Add", "BatchNormalization", "Cast", "Div", "Dropout", "Mul", "Sub"})

# A graph of these operators alone has no use for a missing value, which its ReLU may turn into any number.
_ARITHMETIC = (
    RESHAPING
    | _RESCALING
    | {
        *("ArgMax", "ArrayFeatureExtractor", "Concat", "Constant", "Gather", "Gemm", "LeakyRelu", "LinearClassifier"),
        *(
            "LinearRegressor",
            "LogSoftmax",
            "MatMul",
            "Relu",
            "Scaler",
            "Shape",
            "Sigmoid",
            "Slice",
            "Softmax",
            "Transpose",
        ),
    }
)


class _Input(NamedTuple):
    name: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...]  # This is the shape of one row, with -1 for a length that the file leaves open.
    batch: int | None  # An export may have fixed the number of rows.

    @property
    def width(self) -> int | None:
        return None if -1 in self.shape else math.prod(self.shape)


class OnnxRunner(Runner):
    """A session, with the meaning of its inputs and outputs."""

    library = "onnx"

    def __init__(self, source: Any) -> None:
        self.state = self.state_of(source)
        is_session = isinstance(source, onnxruntime.InferenceSession)
        # No public attribute gives a session's model.
        self._content = self_contained((source._model_bytes or source._model_path) if is_session else source)
        self._session = source if is_session else _new_session(self._content)
        self.is_on_cpu = self._session.get_providers()[0] == _CPU
        self.inputs = [_input(each) for each in self._session.get_inputs()]
        widths = [each.width or 0 for each in self.inputs]
        if not widths or (len(widths) > 1 and not all(widths)):
            raise CfsolveError("This ONNX model does not say how wide its inputs are. Export it with fixed widths.")
        self.input_width = sum(widths) or None
        if len(widths) > 1 and set(widths) == {1}:
            self.input_names = [each.name for each in self.inputs]
        self._find_outputs()
        self._needs_numbers = all(node.operator in _ARITHMETIC for node in self.graph.producers.values())

    def _find_outputs(self) -> None:
        outputs = self._session.get_outputs()
        numbers = [each for each in outputs if re.search("float|double", each.type)]
        labels = [each for each in outputs if each not in numbers]
        if len(numbers) > 1 or len(labels) > 1:
            raise CfsolveError(
                f"This ONNX model has the outputs {listing(each.name for each in outputs)}, so it is unclear which "
                "one decides. Keep that one, with onnx.utils.extract_model."
            )
        self.has_numbers, self.has_labels = bool(numbers), bool(labels)
        self.output_names = [each.name for each in numbers + labels]
        if numbers and numbers[0].shape:
            width = numbers[0].shape[-1] if len(numbers[0].shape) > 1 else 1
            self.output_width = width if isinstance(width, int) else None
        _, last = self.graph.behind(self.output_names[0])
        self.ends_in_sigmoid = last is not None and last.operator == "Sigmoid"
        if labels:
            self.classes = self.graph.classes(labels[0].name)

    @staticmethod
    def state_of(source: Any) -> object:
        return source.SerializeToString() if isinstance(source, onnx.ModelProto) else None

    @cached_property
    def graph(self) -> OnnxGraph:
        return OnnxGraph(self._content)

    def content(self) -> bytes:
        return self._content

    def run(self, rows: Any) -> Output:
        table = self._in_order(as_table(rows))
        if table.shape[1] != (self.input_width or table.shape[1]):
            raise CfsolveError(f"The model takes {self.input_width} columns, and was given {table.shape[1]}.")
        columns = table.iloc if isinstance(table, pd.DataFrame) else table
        arrays, start = [], 0
        for each in self.inputs:
            part = table if len(self.inputs) == 1 else columns[:, start : (start := start + (each.width or 0))]
            arrays.append(as_dtype(part, each.dtype))
        if self._needs_numbers and not all(np.isfinite(each).all() for each in arrays if each.dtype.kind == "f"):
            raise CfsolveError("The network takes no NaN or infinity. Put an imputer in front of it.")
        return self._run(arrays)

    def _in_order(self, table: pd.DataFrame | Values) -> pd.DataFrame | Values:
        """Named inputs take their columns by name, as the exporter spelt it."""
        if self.input_names is None or not isinstance(table, pd.DataFrame):
            return table
        names = list(map(str, table.columns))
        positions = {as_identifier(name): i for i, name in enumerate(names)} | {name: i for i, name in enumerate(names)}
        if absent := [name for name in self.input_names if name not in positions]:
            raise CfsolveError(f"The model needs {listing(absent)}, but was given {listing(names)}.")
        return table.iloc[:, [positions[name] for name in self.input_names]]

    def _run(self, arrays: list[Values]) -> Output:
        """Run a model whose number of rows is fixed on one batch after another, and pad the last."""
        count = len(arrays[0])
        size = self.inputs[0].batch or count
        if count % size:
            arrays = [np.concatenate([each, each[[0] * (-count % size)]]) for each in arrays]
        batches = []
        for start in range(0, count, size):
            feed = {
                each.name: array[start : start + size].reshape(size, *each.shape)
                for each, array in zip(self.inputs, arrays, strict=True)
            }
            batches.append([self._by_row(each, size) for each in self._session.run(self.output_names, feed)])
        outputs = [np.concatenate(parts)[:count] for parts in zip(*batches, strict=True)]
        return Output(outputs[0] if self.has_numbers else None, outputs[-1][:, 0] if self.has_labels else None)

    def _by_row(self, output: Any, count: int) -> Values:
        """ZipMap gives a dict of float32 probabilities for each row."""
        if isinstance(output, list):
            output = np.array([[row[label] for label in self.classes or row] for row in output], dtype=np.float32)
        return output.reshape(count, -1)

    def gives_probabilities(self, rows: Any = None) -> bool:
        return self._gives_probabilities

    @cached_property
    def _gives_probabilities(self) -> bool:
        """A linear layer gives logits. What any other operator gives is told from its outputs."""
        _, last = self.graph.behind(self.output_names[0], RESHAPING | _RESCALING)
        if last is not None and last.operator in ("Gemm", "MatMul") and not self.has_labels:
            return False
        arrays = [
            as_dtype(
                probes(each.width or 1) if each.dtype.kind == "f" else np.zeros((PROBES, each.width or 1)), each.dtype
            )
            for each in self.inputs
        ]
        try:
            numbers = self._run(arrays).numbers
        except Exception:  # The model refuses made-up rows, as an encoder of categories may.
            return self.has_labels or (last is not None and last.operator in ("Sigmoid", "Softmax"))
        return numbers is not None and are_probabilities([numbers])


def _new_session(content: bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, _FATAL_ONLY
    return onnxruntime.InferenceSession(content, options, providers=[_CPU])


def _input(declared: Any) -> _Input:
    element = re.fullmatch(r"tensor\((\w+)\)", declared.type)
    if element is None:
        raise CfsolveError(f"This ONNX model takes a {declared.type}. Export it with tensors as its inputs.")
    batch, *shape = [each if isinstance(each, int) and each > 0 else -1 for each in declared.shape or (None, None)]
    return _Input(declared.name, np.dtype(_DTYPES.get(element[1], element[1])), tuple(shape), max(batch, 0) or None)
