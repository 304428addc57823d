"""Opens an ONNX model, and follows its outputs back through the nodes that compute them."""

from collections.abc import Hashable, Iterator
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import external_data_helper, helper, numpy_helper

from cfsolve.errors import CfsolveError
from cfsolve.support.arrays import Values

# These operators hand on the numbers of their first input, in another shape or container.
RESHAPING = frozenset({"Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze", "ZipMap"})
_STANDARD_DOMAINS = ("", "ai.onnx", "ai.onnx.ml")


def self_contained(source: str | PathLike[str] | bytes | onnx.ModelProto) -> bytes:
    """Return the model's bytes with all its weights inside, so that the runtime never opens a file."""
    path = Path(source) if isinstance(source, str | PathLike) else None
    if isinstance(source, onnx.ModelProto):
        source = source.SerializeToString()
    model = onnx.load_model_from_string(source if isinstance(source, bytes) else Path(source).read_bytes())
    for tensor in filter(external_data_helper.uses_external_data, _tensors(model)):
        if path is None:
            raise CfsolveError("This ONNX model keeps its weights in another file. Give the path of the model.")
        folder, location = path.parent.resolve(), external_data_helper.ExternalDataInfo(tensor).location
        if not (folder / location).resolve().is_relative_to(folder):
            raise CfsolveError(
                f"{str(path)!r} takes weights from {location!r}, which is outside its folder. "
                "Save the model with its weights inside it or beside it."
            )
        external_data_helper.load_external_data_for_tensor(tensor, str(folder))
        tensor.data_location = onnx.TensorProto.DEFAULT
        del tensor.external_data[:]
    return model.SerializeToString()


def _tensors(message: Any) -> Iterator[onnx.TensorProto]:
    """Yield every tensor, since the library's own walk leaves out the sparse ones."""
    if isinstance(message, onnx.TensorProto):
        yield message
        return
    for field, value in message.ListFields():
        if field.message_type is not None:
            for part in [value] if hasattr(value, "ListFields") else value:
                yield from _tensors(part)


class OnnxNode:
    """One operator, with its attributes as Python values."""

    def __init__(self, node: onnx.NodeProto) -> None:
        self.operator = node.op_type if node.domain in _STANDARD_DOMAINS else f"{node.domain}.{node.op_type}"
        self.inputs, self._attributes = list(node.input), node.attribute

    @property
    def attributes(self) -> dict[str, Any]:
        return {each.name: helper.get_attribute_value(each) for each in self._attributes}


class OnnxGraph:
    """A model's nodes, by the name of the value that each computes."""

    def __init__(self, content: bytes) -> None:
        graph = onnx.load_model_from_string(content).graph
        self.producers = {node.output[0]: OnnxNode(node) for node in graph.node if node.output}
        self._initializers = {tensor.name: tensor for tensor in graph.initializer}

    def constant(self, name: str) -> Values | None:
        """Return a value that is stored in the file, or None if it is computed."""
        if name in self._initializers:
            return numpy_helper.to_array(self._initializers[name])
        node = self.producers.get(name)
        if node is not None and node.operator == "Constant":
            [value] = node.attributes.values()
            return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)
        if node is None or node.operator not in ("Identity", "Transpose", "Cast"):
            return None
        value = self.constant(node.inputs[0])
        if value is None or node.operator == "Identity":
            return value
        if node.operator == "Cast":
            return value.astype(helper.tensor_dtype_to_np_dtype(node.attributes["to"]))
        return value.transpose(node.attributes.get("perm"))

    def variables(self, node: OnnxNode) -> list[str]:
        """List the computed values whose numbers go into a node's own."""
        inputs = node.inputs[:1] if node.operator in RESHAPING else node.inputs
        return [name for name in inputs if name and self.constant(name) is None]

    def behind(self, name: str, skipped: frozenset[str] = RESHAPING) -> tuple[str, OnnxNode | None]:
        """Go back past the skipped operators, and return the value there and the node that computes it."""
        while (node := self.producers.get(name)) is not None and node.operator in skipped:
            if len(variables := self.variables(node)) != 1:
                break
            [name] = variables
        return name, node

    def classes(self, label: str) -> list[Hashable] | None:
        """Return the classes that the file lists for its output of labels, in the order of its scores."""
        _, node = self.behind(label, RESHAPING | {"Cast"})
        listed: Any = None
        if node is not None and node.operator in ("ArrayFeatureExtractor", "Gather"):
            listed = self.constant(node.inputs[0])
        for each in [node, *(other for other in self.producers.values() if other.operator == "ZipMap")]:
            if listed is None and each is not None:
                listed = next((value for key, value in each.attributes.items() if key.startswith("classlabels")), None)
        if listed is None:
            return None
        return [each.decode() if isinstance(each, bytes) else each for each in np.asarray(listed, object).ravel()]
