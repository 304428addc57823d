"""A hash of what a model has learnt, which is the same in every process and after saving and loading.

A pickle's bytes are neither: they vary with the sharing of objects, the order of sets and the padding of arrays.
"""

import dis
import json
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from pickle import PickleError
from tempfile import TemporaryDirectory
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator

from cfsolve.models.model_set import ModelSet
from cfsolve.models.predictor import Predictor, taking_turns
from cfsolve.problem.layout import Layout, Points
from cfsolve.schema import Numeric

# How a model runs, or what is left of its training; none bears on a prediction.
_IGNORED = {"n_jobs", "n_threads", "verbose", "memory", "_sklearn_version", "_tree"}  # the last counts its queries
_GENERATORS = (np.random.RandomState, np.random.Generator)
_LIBRARIES = {"catboost", "imblearn", "lightgbm", "numpy", "pandas", "scipy", "sklearn", "xgboost"}
_PROBES = 512


def hash_of(model_set: ModelSet) -> str:
    return model_hash([model_set.models, model_set.plausibility], model_set.predictors, model_set.layout)


def model_hash(models: Sequence[Any], predictors: Sequence[Predictor], layout: Layout) -> str:
    """`models` are the user's own objects, and `predictors` call them."""
    hasher = _Hasher()
    parts: list[Any] = [hasher.digest(model) for model in models]
    if hasher.met_user_code:
        # Such code can read any state, so it is also known by what it says of fixed rows.
        parts += [list(_responses(predictor, layout, _probes(layout))) for predictor in predictors]
    return hasher.digest(parts).hex()


class _Hasher:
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
        if isinstance(value, _GENERATORS):
            return []
        if isinstance(value, np.dtype):
            return [str(value)]
        if isinstance(value, MethodType):
            return [value.__func__, value.__self__]
        if isinstance(value, CodeType):
            return [value.co_code, value.co_names, value.co_consts]
        if isinstance(value, FunctionType) and not _is_from_library(value):
            self.met_user_code = True
            return [value.__code__, _constants(value)]
        if isinstance(value, type | ModuleType | FunctionType | np.ufunc):
            return [value.__name__]
        return _booster_content(value) or [type(value).__name__, self._state(value)]

    def _state(self, value: Any) -> Any:
        if not _is_from_library(type(value)):
            self.met_user_code = True
            if not isinstance(value, BaseEstimator):
                return _lasting(getattr(value, "__dict__", {}).items())
        if isinstance(value, BaseEstimator):
            return {name: part for name, part in vars(value).items() if name not in _IGNORED}
        try:
            recipe = value.__reduce_ex__(4)
        except (TypeError, RuntimeError, ValueError, PickleError):  # a lock, a connection or the like
            return None
        return recipe if isinstance(recipe, str) else recipe[1:3]


def _is_from_library(definition: Any) -> bool:
    package = (definition.__module__ or "").partition(".")[0]
    # scikit-learn's compiled losses name no package.
    return package in _LIBRARIES or package in sys.stdlib_module_names or package == "_loss"


def _lasting(named: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """Models, arrays and functions. Other state of the user's code may be a counter or a cache."""
    return {
        name: value
        for name, value in named
        if isinstance(value, np.ndarray | FunctionType | MethodType) or hasattr(type(value), "predict")
    }


def _constants(function: FunctionType) -> dict[str, Any]:
    """What the function reads from outside, apart from containers and names that it assigns to."""
    code = function.__code__
    outside = {name: function.__globals__[name] for name in code.co_names if name in function.__globals__}
    outside |= {f"default {i}": value for i, value in enumerate(function.__defaults__ or ())}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # the name is not bound yet
            outside[name] = cell.cell_contents
    assigned = {step.argval for step in dis.get_instructions(code) if step.opname in ("STORE_GLOBAL", "STORE_DEREF")}
    read = [(name, value) for name, value in outside.items() if name not in assigned]
    return _lasting(read) | {name: value for name, value in read if isinstance(value, str | int | float)}


def _booster_content(model: Any) -> Sequence[Any]:
    """A boosting library's model, by what its own file format keeps."""
    bases = {(base.__module__.partition(".")[0], base.__name__) for base in type(model).__mro__}
    if ("xgboost", "XGBModel") in bases:
        missing = [] if pd.isna(model.missing) else [model.missing]
        return [*_booster_content(model.get_booster()), *missing]
    if ("xgboost", "Booster") in bases:
        learner = json.loads(model.save_raw("json"))["learner"]
        kept = [learner["gradient_booster"], learner["learner_model_param"]["base_score"], learner["objective"]["name"]]
        return [json.dumps(kept, sort_keys=True), model.feature_names, model.attr("best_iteration")]
    if ("lightgbm", "LGBMModel") in bases:
        return _booster_content(model.booster_)
    if ("lightgbm", "Booster") in bases:
        lines = model.model_to_string().partition("end of trees")[0].splitlines()
        return [
            "\n".join(line for line in lines if not line.startswith("tree_sizes")),
            model.pandas_categorical or None,
        ]
    if ("catboost", "CatBoost") in bases:
        with TemporaryDirectory() as folder:
            model.save_model(str(file := Path(folder, "model.json")), format="json")
            content = json.loads(file.read_bytes())
        threshold = content.pop("model_info").get("binclass_probability_threshold")
        return [json.dumps(content, sort_keys=True), threshold]
    return []


def _probes(layout: Layout) -> Points:
    rng = np.random.RandomState(0)  # NumPy keeps this generator's stream fixed
    points = np.empty((_PROBES, len(layout.features)))
    for f, feature in enumerate(layout.features):
        if isinstance(feature, Numeric):
            points[:, f] = rng.choice(feature.percentiles, _PROBES)
        else:
            points[:, f] = rng.randint(len(layout.levels[f]), size=_PROBES)
    return points


def _responses(predictor: Predictor, layout: Layout, points: Points) -> Iterator[str]:
    """To five digits, so that another machine's rounding does not count."""
    model = predictor.model
    function = getattr(model, "predict_proba", None) or getattr(model, "predict", model)
    try:
        with taking_turns():
            outputs = np.asarray(function(predictor.inputs(layout, points))).ravel().tolist()
    except Exception:  # the probes are no real rows, and a model may refuse some
        for half in np.array_split(points, 2) if len(points) > 1 else ():
            yield from _responses(predictor, layout, half)
    else:
        yield from (f"{value:.4e}" if isinstance(value, float) else str(value) for value in outputs)
