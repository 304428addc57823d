"""Runs a copy of a PyTorch module in evaluation mode, and records what its `forward` does to the rows."""

import copy
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

from cfsolve.models.networks.runner import Output, Runner, are_probabilities, as_dtype, as_table, probes
from cfsolve.support.arrays import Values

# These functions hand on the numbers of their first argument, perhaps in another shape or precision.
RESHAPING = frozenset(
    {"clone", "contiguous", "cpu", "detach", "double", "flatten", "float", "ravel", "reshape", "squeeze", "to"}
    | {"type", "type_as", "unsqueeze", "view"}
)
# These functions say something about a tensor that does not depend on its numbers.
_QUERIES = {"device", "dim", "dtype", "is_cuda", "is_floating_point", "len", "ndim", "numel", "shape", "size"}
_PLAIN = (bool, int, float, str, type(None))
_BOOKKEEPING = frozenset(vars(torch.nn.Module())) - {
    *("_parameters", "_buffers", "_modules", "_forward_hooks", "_forward_pre_hooks")
}


class TorchCall(NamedTuple):
    """One call of a torch function. `variables` are those of its arguments that depend on the rows."""

    name: str
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]
    variables: list[torch.Tensor]
    result: Any

    def argument(self, position: int, keyword: str, default: Any = None) -> Any:
        """Return an argument however it was passed, with a tensor as an array."""
        value = self.arguments[position] if position < len(self.arguments) else self.keywords.get(keyword, default)
        return value.detach().double().numpy() if isinstance(value, torch.Tensor) else value


class TorchTrace(NamedTuple):
    rows: torch.Tensor
    calls: list[TorchCall]
    output: Any


class _CallLog(TorchFunctionMode):
    """This sees each torch function that its own thread calls, in hooks too. A branch on a value is such a call."""

    def __init__(self, rows: torch.Tensor) -> None:
        super().__init__()
        self.calls: list[TorchCall] = []
        self._variables = {id(rows): rows}

    def __torch_function__(self, function: Any, _types: Any, arguments: Any = (), keywords: Any = None) -> Any:
        keywords = keywords or {}
        result = function(*arguments, **keywords)
        variables = [each for each in _tensors([arguments, keywords]) if id(each) in self._variables]
        name = getattr(function, "__name__", repr(function))
        name = (function.__self__.__name__ if name == "__get__" else name).strip("_")
        if variables and name not in _QUERIES:
            self.calls.append(TorchCall(name, function, arguments, keywords, variables, result))
            self._variables |= {id(each): each for each in _tensors(result)}
        return result


class TorchRunner(Runner):
    """The user's own module is never called, so its mode, its device and its running statistics stay as they are."""

    library = "torch"

    def __init__(self, source: torch.nn.Module) -> None:
        self.state = self.state_of(source)
        # A tensor that is part of a graph of gradients, such as a normalised weight, refuses to be copied.
        attributes = _tensors([vars(each) for each in source.modules()])
        detached = {id(each): each.detach().clone() for each in attributes if not each.is_leaf}
        self.module = copy.deepcopy(source, detached).cpu()
        self.module.eval()
        floats = (each.dtype for each in self.module.parameters() if each.is_floating_point())
        self._dtype = next(floats, torch.float32)
        self._gives_probabilities: bool | None = None
        first = self.module
        while type(first) is torch.nn.Sequential and len(first):
            first = first[0]
        if type(first) is torch.nn.Linear:
            self.input_width = first.in_features

    @staticmethod
    def state_of(source: Any) -> object:
        """The bytes of the weights are read, because an edit through `.data` leaves no other trace."""
        state = []
        for module in source.modules():
            state += [_summary(value) for name, value in vars(module).items() if name not in _BOOKKEEPING]
            forward: Any = type(module).forward
            if not type(module).__module__.startswith("torch.") and hasattr(forward, "__code__"):
                state += [id(forward), *(_summary(forward.__globals__.get(name)) for name in forward.__code__.co_names)]
        return state

    def content(self) -> Any:
        kinds = [type(each).__name__ for each in self.module.modules()]
        saved = {name: each for name, each in self.module.state_dict().items() if isinstance(each, torch.Tensor)}
        return [kinds, {name: _bytes(each) for name, each in saved.items() if "num_batches_tracked" not in name}]

    def run(self, rows: Any) -> Output:
        inputs = self._tensor(rows)
        with torch.no_grad():
            output = self.module(inputs)
        if not isinstance(output, torch.Tensor):
            raise TypeError(f"the module returns a {type(output).__name__}, where one tensor is needed")
        output = output if output.dtype == torch.float64 else output.float()
        return Output(output.detach().numpy().reshape(len(inputs), -1))

    def _tensor(self, rows: Any) -> torch.Tensor:
        dtype = np.float64 if self._dtype == torch.float64 else np.float32
        return torch.from_numpy(as_dtype(as_table(rows), dtype)).to(self._dtype)

    def trace(self, rows: Any) -> TorchTrace:
        inputs = self._tensor(rows)
        with torch.no_grad(), _CallLog(inputs) as log:
            output = self.module(inputs)
        return TorchTrace(inputs, log.calls, output)

    def gives_probabilities(self, rows: Any) -> bool:
        """A linear layer gives logits. What any other function gives is told from its outputs."""
        if self._gives_probabilities is None:
            real = as_dtype(as_table(rows), np.float64)
            trace = self.trace(real)
            output, last = trace.output, ""
            for call in reversed(trace.calls):
                if call.result is output and not last:
                    output, last = call.variables[0], "" if call.name in RESHAPING else call.name
            self._gives_probabilities = last != "linear" and are_probabilities(self._outputs_near(real))
        return self._gives_probabilities

    def _outputs_near(self, real: Values) -> Iterator[Any]:
        yield self.run(real).numbers
        with suppress(Exception):  # The module refuses made-up rows, as an embedding does.
            yield self.run(probes(real.shape[1])).numbers


def _tensors(value: Any) -> Iterator[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, list | tuple | dict):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _tensors(part)


def _bytes(tensor: torch.Tensor) -> bytes:
    tensor = tensor.float() if tensor.dtype == torch.bfloat16 else tensor  # NumPy has no such dtype.
    return tensor.numpy(force=True).tobytes()


def _summary(value: Any) -> object:
    """Return something that changes when one of a module's attributes does."""
    if isinstance(value, _PLAIN):
        return repr(value)
    if isinstance(value, dict):
        return [_summary(each) for each in value.values()]
    if isinstance(value, torch.Tensor):
        return crc32(_bytes(value))
    return crc32(value.tobytes()) if isinstance(value, np.ndarray) else id(value)
