"""Markdown tables, printed a line at a time."""

import os
import platform
import sys
from collections.abc import Iterable
from importlib import import_module

LIBRARIES = ("cfsolve", "numba", "numpy", "ortools", "pandas", "scikit-learn")
# A library is asked for its own version, since one may be installed under another name, as xgboost-cpu is.
MODULES = {"scikit-learn": "sklearn"}


def start_table(*columns: str) -> None:
    line(*columns)
    line(*["---"] * len(columns))


def line(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def note(text: str) -> None:
    """An aside, kept out of the table."""
    print(text, file=sys.stderr, flush=True)


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 0.9995 else f"{seconds * 1000:.3g} ms"


def print_setting(libraries: Iterable[str] = ()) -> None:
    """The hardware and versions, to be published with the table."""
    versions = ", ".join(
        f"{name} {import_module(MODULES.get(name, name)).__version__}" for name in sorted({*LIBRARIES, *libraries})
    )
    machine = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"
    print(f"\n{machine}; Python {platform.python_version()}, {versions}.")
