"""Keeps compiled kernels on disk, each under a digest of everything that went into it.

numba's own cache misses changes to the kernels and constants of other files, and raises if its folder is missing, full
or damaged. Here a file that cannot be read is compiled again, and one that cannot be written is left out. Code for
this processor is preferred, and portable code, which runs on any of its architecture, serves in its absence.
"""

import hashlib
import os
import pickle
import sys
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import product
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any
from weakref import WeakSet

import numba
from numba.core import caching, compiler, config, serialize, types
from numba.misc.appdirs import AppDirs

from cfsolve.errors import CfsolveError
from cfsolve.support.atomic import replacing

PORTABLE = "generic", ""  # These are LLVM's name and features for the plainest processor of an architecture.
CACHES: "WeakSet[KernelCache]" = WeakSet()


class KernelCache(caching.NullCache):
    """The cache of one entry point, with one file for each signature."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        self.function, self._options = function, options
        self._triple = ""
        self.signatures: list[Any] = []  # These are the ones that this process has called.
        CACHES.add(self)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        target_context.refresh()
        self._triple, *processor = target_context.codegen().magic_tuple()
        self.signatures.append(sig)
        for each, folder in product((processor, PORTABLE), cache_folders()):
            # zlib's checksum finds a file that was cut short or changed.
            with suppress(OSError, zlib.error):
                payload = pickle.loads(zlib.decompress((folder / self._file_name(sig, each)).read_bytes()))
                return compiler.CompileResult._rebuild(target_context, *payload)
        _announce_compilation()
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        name = self._file_name(sig, cres.codegen.magic_tuple()[1:])
        content = zlib.compress(serialize.dumps(cres._reduce()), 1)
        for folder in cache_folders():
            with suppress(OSError, CfsolveError):
                folder.mkdir(parents=True, exist_ok=True)
                with replacing(folder / name) as draft:
                    draft.write_bytes(content)
                return

    def lacking_portable_code(self) -> list[Any]:
        """Return the signatures that this process has called, and for which no folder has portable code."""
        return [
            signature
            for signature in self.signatures
            if not any(os.path.exists(folder / self._file_name(signature, PORTABLE)) for folder in cache_folders())
        ]

    def _file_name(self, signature: Any, processor: Sequence[str]) -> str:
        compiler_release = numba.__version__, int(config.OPT), config.BOUNDSCHECK  # type: ignore[attr-defined]
        toolchain = sys.implementation.cache_tag, compiler_release, (self._triple, *processor), self._options
        parts = [repr(toolchain), *_describe(tuple(signature), set()), *_describe(self.function, set())]
        return f"{self.function.__name__}-{hashlib.sha256(repr(parts).encode()).hexdigest()[:24]}.kernel"


def cache_folders() -> list[Path]:
    """The folders that may hold kernels. A new kernel goes to the first that can be written."""
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(chosen, "cfsolve")]
    return [Path(__file__).parent / "__pycache__", Path(AppDirs("cfsolve", appauthor=False).user_cache_dir)]


def _describe(value: Any, seen: set[Any]) -> Iterator[str]:
    """Text that changes whenever a change to `value` could change the machine code of a kernel that uses it."""
    value = getattr(value, "py_func", value)
    if isinstance(value, FunctionType):
        yield value.__qualname__
        if value not in seen:
            seen.add(value)
            closure = [cell.cell_contents for cell in value.__closure__ or ()]
            yield from _describe((value.__defaults__, *closure), seen)
            yield from _describe_code(value.__code__, value, seen)
    elif isinstance(value, types.NamedTuple | types.NamedUniTuple):
        yield from _describe((value.instance_class, *value.types), seen)
    elif isinstance(value, tuple):
        yield str(len(value))
        for item in value:
            yield from _describe(item, seen)
    elif isinstance(value, type):
        yield repr((value, getattr(value, "_fields", None)))
    else:
        yield value.__name__ if isinstance(value, ModuleType) else repr(value)


def _describe_code(code: CodeType, function: FunctionType, seen: set[Any]) -> Iterator[str]:
    """The instructions, with the constants and kernels that they name directly or through one of our modules."""
    yield repr((code.co_code, code.co_names))
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _describe_code(constant, function, seen)
        elif constant is None or constant is not function.__doc__:
            yield repr(constant)
    named = [function.__globals__[name] for name in code.co_names if name in function.__globals__]
    package = function.__module__.partition(".")[0]
    modules = [each for each in named if isinstance(each, ModuleType) and each.__name__.startswith(f"{package}.")]
    named += [vars(module)[name] for module in modules for name in code.co_names if name in vars(module)]
    yield from _describe(tuple(named), seen)


@cache
def _announce_compilation() -> None:
    print("cfsolve: compiling the solver for this machine; later runs reuse it.", file=sys.stderr)
