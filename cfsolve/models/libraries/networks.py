"""ONNX models and PyTorch modules, which reach cfsolve inside its own `Network`."""

from typing import Any

from cfsolve.models.libraries.base import Gauge, Library
from cfsolve.models.networks.network import Network, runner_of


def _gauge(model: Any) -> Gauge | None:
    """A network gets a new runner whenever its source has changed."""
    return (lambda: runner_of(model)) if isinstance(model, Network) else None


NETWORKS = Library("cfsolve", readers=("wrapped_networks",), gauge=_gauge)
