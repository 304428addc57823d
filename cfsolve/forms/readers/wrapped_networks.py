"""This reads a `Network`, and imports only the library that its source comes from."""

from typing import Any

from cfsolve.forms.readers.parsed import ParsedEstimator
from cfsolve.models.networks.network import Network, runner_of


def _network(model: Network) -> ParsedEstimator:
    runner: Any = runner_of(model)
    if runner.library == "torch":
        from cfsolve.forms.readers.torch_networks import read_torch

        chain = read_torch(runner)
    else:
        from cfsolve.forms.readers.onnx_networks import read_onnx

        chain = read_onnx(runner)
    return chain.parsed(len(getattr(model, "classes_", ())))


READERS = {"Network": _network}
