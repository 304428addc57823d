"""How numba kernels are compiled and cached.

Kernels allocate nothing: the caller owns every array, so a search can pause and resume, and numba counts no references.
"""

import hashlib
import re
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.extending import intrinsic, register_jitable

P = ParamSpec("P")
R = TypeVar("R")

Array = Any  # in a kernel; a structured array's fields read as attributes there
Record = Any

_OPTIONS: dict[str, Any] = {"_nrt": False, "no_cfunc_wrapper": True, "error_model": "numpy"}


def record(**fields: Any) -> np.dtype:
    return np.dtype(list(fields.items()), align=True)


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """A function that other kernels call. Inlining halves the search's time, as its arguments are many."""
    return cast(Callable[P, R], register_jitable(forceinline=True, **_OPTIONS)(function))


def entry_point(function: Callable[P, R]) -> Callable[P, R]:
    """A kernel that Python calls. It runs without the GIL and is cached on disk."""
    # numba checks only the entry point's own file for changes, so the cache's name covers the kernels that it calls.
    function.__qualname__ += "_" + _source_digest()
    return cast(Callable[P, R], numba.njit(cache=True, nogil=True, **_OPTIONS)(function))


def is_loaded(entry: Callable[..., Any]) -> bool:
    """Whether calling an entry point will neither compile it nor read it from the cache."""
    return bool(cast(Any, entry).overloads)


@intrinsic
def _lowest_bit(typing_context: Any, bits: Any) -> Any:
    """The position of the lowest set bit of a whole number that is not zero."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], context.get_constant(numba.boolean, True))

    return bits(bits), generate


lowest_bit = cast(Callable[[int], int], _lowest_bit)


@kernel
def nth_largest(values: Array, count: int, n: int) -> float:
    """The n-th largest of the first `count` values, which it reorders; 0 if there are fewer."""
    if n > count:
        return 0.0
    for rank in range(n):
        for other in range(rank + 1, count):
            if values[other] > values[rank]:
                values[rank], values[other] = values[other], values[rank]
    return values[n - 1] if n > 0 else np.inf


@cache
def _source_digest() -> str:
    sources = (path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))
    kernels = (text for text in sources if re.search(rb"@kernel|@entry_point|= record\(", text))
    return hashlib.sha256(b"".join(kernels)).hexdigest()[:10]


class _CompilationNotice(event.Listener):
    """Says, once, why the first run is slow."""

    said = False

    def on_start(self, started: event.Event) -> None:
        if not self.said and started.data["dispatcher"].py_func.__module__.startswith("cfsolve."):
            self.said = True
            print("cfsolve: compiling the solver for this machine; later runs reuse it.", file=sys.stderr)

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _CompilationNotice())
