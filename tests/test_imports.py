"""Imports run one way, and the public names load no more than they need."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import cfsolve

ROOT = Path(cfsolve.__file__).parent
FILES = {
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in ROOT.rglob("*.py")
}
# The order in which data flows. The public names stand between the library and the command line.
ORDER = [
    "errors",
    "limits",
    "datasets",
    "support",
    "schema",
    "problem",
    "models",
    "forms",
    "solvers",
    "results",
    "explain",
    "analysis",
    "cli",
    "__main__",
]


def imported_by(path):
    """Also inside functions, and for type checking."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in FILES else node.module for name in names)


@pytest.fixture(scope="module")
def imports():
    return [(module, other) for module, path in FILES.items() for other in imported_by(path) if other in FILES]


def test_packages_import_only_those_before_them(imports):
    rank = {f"cfsolve.{name}": rank for rank, name in enumerate(ORDER)} | {"cfsolve": ORDER.index("cli") - 0.5}
    for pair in imports:
        upper, lower = (".".join(name.split(".")[:2]) for name in pair)
        assert rank[upper] >= rank[lower], pair


@pytest.mark.parametrize("depth", [3, 4, None])
def test_there_is_no_cycle(imports, depth):
    order = TopologicalSorter()
    for pair in imports:
        upper, lower = (".".join(name.split(".")[:depth]) for name in pair)
        if (not f"{upper}.".startswith(f"{lower}.") and not lower.startswith(f"{upper}.")) or depth is None:
            order.add(upper, lower)
    assert list(order.static_order())  # raises, and names the cycle


def test_only_two_modules_import_a_backend(imports):
    backends = ("cfsolve.solvers.exact", "cfsolve.solvers.blackbox")
    importers = {module for module, other in imports if other.startswith(backends)}
    outside = {module for module in importers if not module.startswith(backends)}
    assert outside == {"cfsolve.solvers.choose", "cfsolve.explain.exact_tools"}


def test_the_public_names_load_no_heavy_library():
    code = "import pandas, sklearn, sys; old = set(sys.modules); from cfsolve import *; print(*set(sys.modules) - old)"
    added = set(subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split())
    assert "cfsolve.explain.explainer" in added
    heavy = {"numba", "ortools", "matplotlib", "scipy.stats", "scipy.optimize", "sklearn.pipeline", "cfsolve.forms"}
    assert not added & heavy
