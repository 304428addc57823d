"""Finds what code from outside the known libraries predicts with, in terms that every version of Python shares."""

import dis
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import is_dataclass
from functools import cached_property
from inspect import CO_OPTIMIZED, unwrap
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

from cfsolve.results.records.hashing.hasher import is_from_library

_PREDICTING = ("__call__", "decision_function", "predict", "predict_proba", "score_samples", "transform")
_ASSIGNING = {"STORE_ATTR", "STORE_DEREF", "STORE_GLOBAL"}
_MUTATING = {"add", "append", "appendleft", "extend", "insert", "pop", "put", "setdefault", "update"}
_DATA_PACKAGES = {"builtins", "datetime", "decimal", "fractions", "numpy", "pandas", "scipy"}


def function_parts(function: FunctionType) -> list[Any]:
    """Return the numbers and comparisons in the function, and the values that it reads from outside."""
    code = function.__code__
    namespace = function.__globals__
    outside = {name: namespace[name] for name in _names(code) if _is_followed(name, namespace)}
    outside |= {f"default {i}": value for i, value in enumerate(function.__defaults__ or ())}
    outside |= function.__kwdefaults__ or {}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # The name is not bound yet.
            outside[name] = cell.cell_contents
    return [_literals(code), _lasting(outside, [code])]


def _is_followed(name: str, namespace: dict[str, Any]) -> bool:
    """Tell whether a global that the code names counts towards the hash.

    Modules and types may stand in mere annotations, and other modules' functions lead through whole libraries.
    """
    value = namespace.get(name)
    if isinstance(value, FunctionType):
        return value.__globals__ is namespace
    return not isinstance(value, ModuleType | type) and type(value).__module__ != "typing" and name in namespace


def object_parts(instance: Any, attributes: dict[str, Any]) -> list[Any]:
    """Return the methods that the object predicts with, and those of its attributes that predicting leaves alone."""
    definitions = _definitions(type(instance))
    methods = [(name, method) for name, each in definitions if (method := _function_of(each))]
    state = {name: each for name, each in reversed(definitions) if not hasattr(each, "__get__")} | attributes
    state |= {name: getattr(instance, name, None) for name in getattr(type(instance), "__slots__", ())}
    for name, each in definitions:
        if isinstance(each, cached_property):
            state.pop(name, None)
    return [methods, _lasting(state, [method.__code__ for _, method in methods])]


def _definitions(kind: type) -> list[tuple[str, Any]]:
    """Return the class attributes, outside the known libraries, that the methods which predict can reach."""
    found = []
    names = list(_PREDICTING)
    for name in names:  # The list grows as methods name others.
        for base in kind.__mro__:
            if name in vars(base) and not is_from_library(base):
                found.append((name, vars(base)[name]))
                if method := _function_of(vars(base)[name]):
                    names += [other for other in _names(method.__code__) if other not in names]
    return found


def _function_of(definition: Any) -> FunctionType | None:
    """Return the plain function behind a method, a property or a decorator."""
    if isinstance(definition, property):
        definition = definition.fget
    elif isinstance(definition, cached_property):
        definition = definition.func
    function = unwrap(definition)
    return function if isinstance(function, FunctionType) else None


def _lasting(values: dict[str, Any], codes: Iterable[CodeType]) -> dict[str, Any]:
    """Leave out what the code may use as a counter, a cache or a log, and whatever is neither data nor a model."""
    assigned: set[str] = set()
    mutable: set[str] = set()
    for code in codes:
        steps = list(_instructions(code))
        assigned |= {step.argval for _, step in steps if step.opname in _ASSIGNING}
        names = {*_names(code), *code.co_freevars}
        if names & _MUTATING or any(step.opname in ("STORE_SUBSCR", "STORE_SLICE") for _, step in steps):
            mutable |= names | {name for name in values if name.startswith("default ") or name in code.co_varnames}
    return {
        name: value
        for name, value in values.items()
        if name not in assigned and _is_content(value) and not (name in mutable and _can_be_scratch(value))
    }


def _is_content(value: Any) -> bool:
    """Tell data and models from a connection, a logger or a lock, which differ from one process to the next."""
    return (
        callable(value)
        or is_dataclass(value)
        or isinstance(value, SimpleNamespace)
        or any(hasattr(type(value), name) for name in (*_PREDICTING, "fit"))
        or any(base.__module__.partition(".")[0] in _DATA_PACKAGES for base in type(value).__mro__[:-1])
    )


def _can_be_scratch(value: Any) -> bool:
    return isinstance(value, dict | list | set)


def _literals(code: CodeType) -> set[Any]:
    """Return the numbers and the kinds of comparison. Which strings are constants depends on Python's version."""
    found: set[Any] = set()
    for owner, step in _instructions(code):
        if step.opname in ("COMPARE_OP", "LOAD_SMALL_INT"):
            found.add(str(step.argval))
        elif step.opcode in dis.hasconst and step.arg is not None:
            found.update(map(str, _numbers(owner.co_consts[step.arg])))
    return found


def _numbers(constant: Any) -> Iterator[float]:
    if isinstance(constant, slice):
        constant = (constant.start, constant.stop, constant.step)
    if isinstance(constant, tuple | frozenset):
        for part in constant:
            yield from _numbers(part)
    elif type(constant) in (int, float):
        yield constant


def _names(code: CodeType) -> list[str]:
    return sorted({name for each in _nested(code) for name in each.co_names})


def _instructions(code: CodeType) -> Iterator[tuple[CodeType, dis.Instruction]]:
    return ((each, step) for each in _nested(code) for step in dis.get_instructions(each))


def _nested(code: CodeType) -> Iterator[CodeType]:
    """Yield the code and the functions in it. Annotations and class bodies compile differently in each Python."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType) and constant.co_flags & CO_OPTIMIZED and constant.co_name != "__annotate__":
            yield from _nested(constant)
