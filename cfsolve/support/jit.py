"""How numba kernels are compiled.

Kernels allocate nothing: the caller owns every array, so a search can pause and resume, and numba counts no references.
"""

from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar, cast

import numba
import numpy as np
from numba.extending import intrinsic, register_jitable

from cfsolve.support.jit_cache import KernelCache
from cfsolve.support.jit_linking import EntryCompiler, LinkingCompiler
from cfsolve.support.stopwatch import STOPWATCH

P = ParamSpec("P")
R = TypeVar("R")

Array = Any  # in a kernel; a structured array's fields read as attributes there
Record = Any

_OPTIONS: dict[str, Any] = {"_nrt": False, "no_cfunc_wrapper": True, "error_model": "numpy"}


def record(**fields: Any) -> np.dtype:
    return np.dtype(list(fields.items()), align=True)


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """A function that other kernels call. Inlining halves the search's time, as its arguments are many."""
    return cast(
        Callable[P, R], register_jitable(forceinline=True, pipeline_class=LinkingCompiler, **_OPTIONS)(function)
    )


def subroutine(function: Callable[P, R]) -> Callable[P, R]:
    """A kernel that is called from many places, and so compiles faster if it need not be inlined."""
    return cast(Callable[P, R], register_jitable(pipeline_class=LinkingCompiler, **_OPTIONS)(function))


def entry_point(function: Callable[P, R]) -> Callable[P, R]:
    """A kernel that Python calls. It runs without the GIL and is cached on disk."""
    dispatcher = numba.njit(nogil=True, pipeline_class=EntryCompiler, **_OPTIONS)(function)
    dispatcher._cache = KernelCache(function, _OPTIONS)
    dispatcher.compile = STOPWATCH.paused()(dispatcher.compile)
    return cast(Callable[P, R], dispatcher)


def overloads(entry: Callable[..., Any]) -> int:
    """Count the signatures for which an entry point has been compiled or read from the cache."""
    return len(cast(Any, entry).overloads)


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
