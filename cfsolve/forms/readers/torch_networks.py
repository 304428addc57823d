"""This reads a dense PyTorch network from the functions that its `forward` calls, whatever classes it is made of."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from cfsolve.forms.readers.layer_chain import Ending, LayerChain, refuse
from cfsolve.models.networks.runner import probes
from cfsolve.models.networks.torch_runner import RESHAPING, TorchCall, TorchRunner, TorchTrace

_ENDINGS: dict[str, Ending] = {"sigmoid": "sigmoid", "softmax": "softmax", "log_softmax": "log-softmax"}
_DROPOUTS = (functional.dropout, functional.alpha_dropout)
_ARITHMETIC = {"add", "div", "mul", "rsub", "sub", "truediv"}


def read_torch(runner: TorchRunner) -> LayerChain:
    """Trace the module on one row and on a batch, which must go through the same functions and constants."""
    if any(isinstance(each, torch.jit.ScriptModule) for each in runner.module.modules()):
        refuse("TorchScript in it")
    for width in dict.fromkeys(_widths(runner)):
        with suppress(Exception):  # The module does not take this width.
            rows = probes(width)
            alone, together = runner.trace(rows[:1]), runner.trace(rows[1:])
            break
    else:
        refuse("a forward that fails on made-up rows")
    chain = _chain(alone)
    if chain != _chain(together):
        refuse("a forward that treats some rows differently")
    return chain


def _widths(runner: TorchRunner) -> Iterator[int]:
    """Yield the input widths to try. The first layer need not be the first that the module defines."""
    for tensor in (*runner.module.parameters(), *runner.module.buffers()):
        yield from reversed(tensor.shape)


def _chain(trace: TorchTrace) -> LayerChain:
    """Collect a trace's calls. Each must take the last one's result, so that a change in place affects nothing else."""
    chain, latest = LayerChain(), trace.rows
    chain.cast(_dtype(latest))
    for call in trace.calls:
        if len(call.variables) != 1 or call.variables[0] is not latest:
            refuse(f"the function {call.name} on a value from an earlier layer")
        _apply(call, chain)
        if not isinstance(latest := call.result, torch.Tensor):
            refuse(f"the function {call.name}")
        chain.cast(_dtype(latest))
    if trace.output is not latest:
        refuse("an output that is not its last layer's")
    return chain


def _dtype(tensor: torch.Tensor) -> str:
    return str(tensor.dtype).removeprefix("torch.")


def _apply(call: TorchCall, chain: LayerChain) -> None:
    name, argument = call.name, call.argument
    is_first = (call.arguments[0] if call.arguments else call.keywords.get("input")) is call.variables[0]
    if name in _ARITHMETIC and len(call.arguments) == 2 and not call.keywords:
        _calculate(name, argument(int(is_first), ""), is_first, chain)
    elif not is_first:
        refuse(f"the function {name} on a constant")
    elif name == "linear":
        chain.multiply(argument(1, "weight"))
        chain.shift(_or(argument(2, "bias"), 0.0))
    elif name in ("matmul", "mm"):
        chain.multiply(argument(1, "other").T)
    elif name == "neg":
        chain.scale(-1.0)
    elif call.function is functional.batch_norm and not argument(5, "training", False):
        weight, bias = _or(argument(3, "weight"), 1.0), _or(argument(4, "bias"), 0.0)
        chain.normalise(argument(1, "running_mean"), argument(2, "running_var"), argument(7, "eps", 1e-5), weight, bias)
    elif name in ("relu", "leaky_relu"):
        chain.rectify(0.0 if name == "relu" else argument(1, "negative_slope", 0.01))
    elif name in _ENDINGS:
        chain.end(_ENDINGS[name])
    elif call.function in _DROPOUTS:
        if argument(2, "training", True) and argument(1, "p", 0.5):
            refuse("dropout that stays on in evaluation mode")
    elif name not in RESHAPING and not _takes_everything(call):
        refuse(f"the function {name}")


def _calculate(name: str, constant: Any, is_first: bool, chain: LayerChain) -> None:
    """Add an operation between the units and a constant. `is_first` says that the units are its first argument."""
    if name == "add":
        chain.shift(constant)
    elif name == "mul":
        chain.scale(constant)
    elif name in ("sub", "rsub"):
        sign = 1.0 if is_first == (name == "sub") else -1.0
        chain.scale(sign)
        chain.shift(-sign * constant)
    elif is_first:
        with np.errstate(divide="ignore"):
            chain.scale(np.divide(1.0, constant))
    else:
        refuse("a division by its units")


def _takes_everything(call: TorchCall) -> bool:
    """Tell whether the call is an index that only changes the shape, as `[:, 0]` does on a single output."""
    if call.name != "getitem" or call.result.numel() != call.variables[0].numel():
        return False
    index = call.arguments[1]
    return all(
        isinstance(each, int | slice | None) or each is ... for each in (index if type(index) is tuple else [index])
    )


def _or(value: Any, default: float) -> Any:
    return default if value is None else value
