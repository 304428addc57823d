"""Notices that a model is no longer what it was when it was read.

The model is walked once. The walk keeps a shallow copy of each object's attributes, list and dict, and the bytes of
each small array. Python compares containers by identity first, so a check takes microseconds.
"""

import inspect
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from operator import itemgetter
from types import FunctionType, MethodType
from typing import Any
from zlib import crc32

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

from cfsolve.models.libraries import LIBRARIES, is_from_library, library_for, type_name
from cfsolve.models.libraries.base import Gauge
from cfsolve.support.arrays import Values

_BYTES_PER_ROW = 2**17  # A check may compare this much of the bulky arrays for each row that is explained.
_MOST_QUICK_ARRAYS = 64
_FEWEST_TREES = 9  # From this size on, an ensemble's trees are watched together.
_NUMERIC_PACKAGES = ("numpy", "pandas", "scipy")
_SCALARS = (str, bytes, int, float, type(None), np.generic)
# These attributes report on the training, and bear on no prediction.
_REPORTS = {"cv_results_", "evals_result_", "_evals_result", "oob_decision_function_", "oob_prediction_", "loss_curve_"}
_CACHES = {"_canonized_params"}  # A CatBoost model that was unpickled fills this when it first predicts.


class ChangeWatch:
    """The state of some models at the time at which it was made."""

    def __init__(self, models: Any, is_outdated: bool = False) -> None:
        self._models, self._is_outdated = models, is_outdated
        # This names a method that was replaced on an instance, if there is one. Readers know only classes.
        self.replaced_method: str | None = None
        self.has_own_code = False
        self._containers: list[Any] = []
        self._arrays: list[Values] = []
        self._bulky: list[Values] = []  # These hold the nodes of trees, and whatever else is large.
        self._gauges: list[Gauge] = []
        self._seen: dict[int, Any] = {}  # It keeps every part alive, so that no other object gets its id.
        waiting = [models]
        while waiting:
            part = waiting.pop()
            if not isinstance(part, _SCALARS) and id(part) not in self._seen:
                self._seen[id(part)] = part
                waiting += self._visit(part)
        self._promote_bulky_arrays()
        self._bulk = sum(array.nbytes for array in self._bulky)
        self._copies = [container.copy() for container in self._containers]
        self._first_values, self._first_checksums = self._values(), self._checksums()

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy watches the copied models, and remembers whether they had changed already."""
        return ChangeWatch, (self._models, self.has_changed())

    def has_changed(self, rows: int = sys.maxsize) -> bool:
        """Whether any model has changed. The bulky arrays count only if so many `rows` are worth the time."""
        if not self._is_outdated:
            try:
                is_same = _is_same(self._containers, self._copies) and self._values() == self._first_values
                if is_same and self._bulk <= rows * _BYTES_PER_ROW:
                    is_same = self._checksums() == self._first_checksums
            except Exception:  # A new value may have no truth value beside the old one, and a booster may raise.
                is_same = False
            if not is_same:
                self._is_outdated = True
        return self._is_outdated

    def _values(self) -> list[object]:
        return [*map(np.ndarray.tobytes, self._arrays), *(gauge() for gauge in self._gauges)]

    def _checksums(self) -> list[int]:
        return [crc32(array.tobytes()) for array in self._bulky]

    def _promote_bulky_arrays(self) -> None:
        """As many of them as one row pays for are compared in every check."""
        sizes = np.cumsum([array.nbytes for array in self._bulky[:_MOST_QUICK_ARRAYS]])
        count = int(np.searchsorted(sizes, _BYTES_PER_ROW, side="right"))
        self._arrays += self._bulky[:count]
        self._bulky = self._bulky[count:]

    def _visit(self, part: Any) -> Iterable[Any]:
        """Starts to watch one part of a model, and returns the parts within it."""
        if isinstance(part, np.ndarray):
            return self._visit_array(part)
        if sparse.issparse(part):
            return [part.data]
        if isinstance(part, list | dict):
            self._containers.append(part)
            return part.values() if isinstance(part, dict) else self._visit_members(part)
        if isinstance(part, tuple):
            return part
        if isinstance(part, MethodType):
            return [part.__self__]
        if isinstance(part, FunctionType):
            return self._visit_own_code(lambda: _outer_names(part)) if _is_own_function(part) else ()
        if type_name(part) == ("sklearn", "Tree"):
            self._bulky += _tree_arrays(part)
        elif isinstance(part, BaseEstimator) or type_name(part)[0] in LIBRARIES:
            return self._visit_estimator(part)
        elif _is_own_object(part):
            return self._visit_own_code(lambda: vars(part))
        return ()

    def _visit_array(self, array: Values) -> Iterable[Any]:
        is_bulky = array.nbytes > _BYTES_PER_ROW or array.dtype.names is not None
        if array.size:
            (self._bulky if is_bulky else self._arrays).append(array)
        return self._visit_members(array.ravel().tolist()) if array.dtype == object else ()

    def _visit_estimator(self, estimator: Any) -> Iterable[Any]:
        self.has_own_code |= not is_from_library(estimator)
        attributes = getattr(estimator, "__dict__", {})
        self._containers.append(attributes)
        self._note_replaced_methods(estimator)
        if (gauge := library_for(estimator).gauge(estimator)) is not None:
            self._gauges.append(gauge)
            return ()
        coefficients = attributes.get("coef_")
        if isinstance(coefficients, np.ndarray):  # They are edited by hand so often that no size is too large.
            self._arrays.append(coefficients)
            self._seen[id(coefficients)] = coefficients
        return [value for name, value in attributes.items() if name not in _REPORTS]

    def _visit_members(self, members: list[Any]) -> Iterable[Any]:
        """A refit gives one of many trees a new `tree_`, and a replaced method gives it one more attribute."""
        if len(members) < _FEWEST_TREES or not all(is_from_library(one) and hasattr(one, "tree_") for one in members):
            return members
        attributes = [vars(member) for member in members]
        self._gauges.append(lambda: (sum(map(len, attributes)), list(map(itemgetter("tree_"), attributes))))
        for member in members:
            self._note_replaced_methods(member)
        return [member.tree_ for member in members]

    def _visit_own_code(self, names: Callable[[], dict[str, Any]]) -> Iterable[Any]:
        """Only what lasts is watched, since the rest of the user's state may be a counter or a cache."""
        self.has_own_code = True
        lasting = {name: value for name, value in names().items() if _lasts(value)}
        self._seen[id(lasting)] = lasting
        self._gauges.append(lambda: list(map(id, map(names().get, lasting))))
        return lasting.values()

    def _note_replaced_methods(self, estimator: Any) -> None:
        for name, value in getattr(estimator, "__dict__", {}).items():
            if callable(value) and inspect.isroutine(getattr(type(estimator), name, None)):
                self.replaced_method = f"{type(estimator).__name__}.{name}"


def _is_same(new: Any, old: Any) -> bool:
    """Compare at the speed of identity, and look closer only where that fails.

    Predicting can fill a cache, or put an equal array in the place of another, as a `ColumnTransformer` does.
    """
    with suppress(ValueError):  # Two arrays have no one truth value.
        if [new] == [old]:
            return True
    if type(new) is not type(old):
        return False
    if isinstance(new, dict):
        names = new.keys() - _CACHES
        return names == old.keys() - _CACHES and all(_is_same(new[name], old[name]) for name in names)
    if isinstance(new, list):
        return len(new) == len(old) and all(map(_is_same, new, old))
    return isinstance(new, np.ndarray) and new.dtype == old.dtype and np.array_equal(new, old)


def _tree_arrays(tree: Any) -> list[Values]:
    """These are views of the tree's own memory, so they show an edit."""
    state = tree.__getstate__()
    return [state["nodes"], state["values"]]


def _is_model(value: Any) -> bool:
    return isinstance(value, BaseEstimator) or hasattr(type(value), "predict")


def _lasts(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return len(value) > 0 and all(map(_is_model, value))
    return isinstance(value, np.ndarray | FunctionType | MethodType | float | str) or _is_model(value)


def _is_own_object(value: Any) -> bool:
    if isinstance(value, type) or type_name(value)[0] in _NUMERIC_PACKAGES:
        return False
    return hasattr(value, "__dict__") and (callable(value) or _is_model(value) or hasattr(type(value), "transform"))


def _is_own_function(function: FunctionType) -> bool:
    package = (function.__module__ or "").partition(".")[0]
    return package not in {*LIBRARIES, *_NUMERIC_PACKAGES} and package not in sys.stdlib_module_names


def _outer_names(function: FunctionType) -> dict[str, Any]:
    """The globals and the variables of enclosing functions that a function reads."""
    code = function.__code__
    names = {name: function.__globals__[name] for name in code.co_names if name in function.__globals__}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # The name is not bound yet.
            names[name] = cell.cell_contents
    return names
