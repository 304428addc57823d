"""Hashes objects by their content, and tries models on fixed rows. Every version of the model hash builds on this.

A pickle's bytes will not do: they vary with the sharing of objects, the order of sets and the padding of arrays.
"""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from hashlib import sha256
from pickle import PickleError
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from cfsolve.models.predictor import Predictor
from cfsolve.models.turns import quietly
from cfsolve.problem.layout import Layout, Points
from cfsolve.schema import Numeric
from cfsolve.support.halving import by_halves

# These attributes say how a model runs, or are left from its training. `_tree` counts its queries.
IGNORED = frozenset({"n_jobs", "n_threads", "verbose", "memory", "_sklearn_version", "_tree"})
# The state of these packages' objects decides what they predict. `_loss` holds scikit-learn's compiled losses.
_LIBRARIES = {"_loss", "catboost", "imblearn", "lightgbm", "numpy", "pandas", "scipy", "sklearn", "xgboost"}
_PROBES = 512


class Hasher:
    """Walks through containers and arrays. A subclass says what functions and other objects consist of."""

    def __init__(self) -> None:
        self.met_user_code = False
        self._open: set[int] = set()

    def digest(self, value: Any) -> bytes:
        if isinstance(value, np.generic):
            value = value.item()
        if value is None or isinstance(value, str | bytes | int | float | complex | slice | range):
            return sha256(ascii(value).encode()).digest()
        if id(value) in self._open:
            return b"cycle"
        self._open.add(id(value))
        digest = sha256(b"".join(self._parts(value))).digest()
        self._open.remove(id(value))
        return digest

    def function_content(self, function: FunctionType) -> Sequence[Any]:
        raise NotImplementedError

    def object_content(self, value: Any) -> Sequence[Any]:
        raise NotImplementedError

    def _parts(self, value: Any) -> Iterable[bytes]:
        if isinstance(value, np.ndarray) and value.dtype.kind in "biufc":
            return [ascii((value.dtype.name, value.shape)).encode(), value.tobytes()]
        if isinstance(value, Mapping):
            return sorted(self.digest(item) for item in value.items())
        if isinstance(value, set | frozenset):
            return sorted(map(self.digest, value))
        return map(self.digest, value if isinstance(value, list | tuple) else self._content(value))

    def _content(self, value: Any) -> Sequence[Any]:
        if isinstance(value, np.ndarray):
            return [value[name] for name in value.dtype.names] if value.dtype.names else [value.tolist()]
        if isinstance(value, pd.DataFrame | pd.Series):
            return [*value.axes, value.to_numpy()]
        if isinstance(value, pd.Index | pd.api.extensions.ExtensionArray):
            return value.tolist()
        if sparse.issparse(value):
            rows = value.tocsr()
            return [rows.shape, rows.data, rows.indices.astype(np.int64), rows.indptr.astype(np.int64)]
        if isinstance(value, np.random.RandomState | np.random.Generator):
            return []
        if isinstance(value, np.dtype):
            return [str(value)]
        if isinstance(value, MethodType):
            return [value.__func__, value.__self__]
        if isinstance(value, FunctionType) and not is_from_library(value):
            self.met_user_code = True
            return self.function_content(value)
        if isinstance(value, type | ModuleType | FunctionType | np.ufunc):
            return [value.__name__]
        return self.object_content(value)


def is_from_library(definition: Any) -> bool:
    package = (definition.__module__ or "").partition(".")[0]
    return package in _LIBRARIES or package in sys.stdlib_module_names


def pickled_state(value: Any) -> Any:
    """Return the arguments and the state from which pickle would rebuild the object."""
    try:
        recipe = value.__reduce_ex__(4)
    except (TypeError, RuntimeError, ValueError, PickleError):  # It is a lock, a connection or the like.
        return None
    return recipe if isinstance(recipe, str) else recipe[1:3]


def responses(method: Callable[[Any], Any], predictor: Predictor, layout: Layout) -> Iterator[str]:
    """Yield the method's outputs on fixed rows, to five digits, so that another machine's rounding does not count."""
    points = _probes(layout)

    def outputs_at(positions: Any) -> list[Any]:
        with quietly():
            return np.asarray(method(predictor.inputs(layout, points[positions]))).ravel().tolist()

    for _, outputs in by_halves(outputs_at, np.arange(len(points)), Exception):
        if not isinstance(outputs, Exception):  # The probes are no real rows, so a model may refuse some.
            yield from (f"{value:.4e}" if isinstance(value, float) else str(value) for value in outputs)


def _probes(layout: Layout) -> Points:
    random = np.random.RandomState(0)  # NumPy keeps this generator's stream fixed.
    points = np.empty((_PROBES, len(layout.features)))
    for f, feature in enumerate(layout.features):
        if isinstance(feature, Numeric):
            points[:, f] = random.choice(feature.percentiles, _PROBES)
        else:
            points[:, f] = random.randint(len(layout.levels[f]), size=_PROBES)
    return points
