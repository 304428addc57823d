"""Saves the kernels in use as portable code, so that an image which is built on one processor runs on another.

numba fixes its processor when it is imported, so a second Python does the compiling.
"""

import os
import pickle
import subprocess
import sys
from contextlib import suppress
from importlib import import_module
from typing import Any

from cfsolve.errors import CfsolveError, listing
from cfsolve.support.jit_cache import CACHES, PORTABLE, cache_folders

_COMPILE = f"from {__name__} import compile_from_input; compile_from_input()"


def save_portable_kernels() -> None:
    """Compile whatever this process has called and has no portable code for, or raise if that cannot be saved."""
    if not (lacking := _lacking()):
        return
    remedy = "Warm up where NUMBA_CACHE_DIR names a folder that can be written, or pass portable=False."
    if not any(map(_can_write, cache_folders())):
        raise CfsolveError(f"Cannot save the solvers in {listing(list(map(str, cache_folders())))}. {remedy}")
    print("cfsolve: compiling the solver for other processors.", file=sys.stderr)
    settings = dict(zip(("NUMBA_CPU_NAME", "NUMBA_CPU_FEATURES"), PORTABLE, strict=True))
    settings["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, sys.path))
    command = [sys.executable, "-P", "-c", _COMPILE]
    done = subprocess.run(command, input=pickle.dumps(lacking), env=os.environ | settings, capture_output=True)
    if _lacking():
        cause = (
            done.stderr.decode(errors="replace").strip().rpartition("\n")[2] if done.returncode else "a write failed"
        )
        raise CfsolveError(f"The solvers were not saved for other processors ({cause}). {remedy}")


def compile_from_input() -> None:
    for module, name, signature in pickle.load(sys.stdin.buffer):
        getattr(import_module(module), name).compile(signature)


def _lacking() -> list[tuple[str, str, Any]]:
    """Return each entry point by module and name, once for each signature that lacks portable code."""
    return [
        (cache.function.__module__, cache.function.__name__, signature)
        for cache in list(CACHES)
        if hasattr(cache.function.__globals__.get(cache.function.__name__), "compile")
        for signature in cache.lacking_portable_code()
    ]


def _can_write(folder: Any) -> bool:
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return os.path.isdir(folder) and os.access(folder, os.W_OK)
