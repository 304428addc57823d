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


@pytest.mark.parametrize("depth", [2, None], ids=["packages", "modules"])
def test_there_is_no_cycle(imports, depth):
    order = TopologicalSorter()
    for pair in imports:
        upper, lower = (".".join(name.split(".")[:depth]) for name in pair)
        if upper != lower:
            order.add(upper, lower)
    lowest_first = list(order.static_order())  # raises, and names the cycle
    assert lowest_first.index("cfsolve.result") < lowest_first.index("cfsolve.explainer")


def test_only_two_modules_import_a_backend(imports):
    importers = {module for module, other in imports if other.startswith("cfsolve.backends")}
    outside = {module for module in importers if not module.startswith("cfsolve.backends")}
    assert outside == {"cfsolve.solvers", "cfsolve.recourse.exact_tools"}


def test_the_public_names_load_no_heavy_library():
    code = "import pandas, sklearn, sys; old = set(sys.modules); from cfsolve import *; print(*set(sys.modules) - old)"
    added = set(subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split())
    assert "cfsolve.explainer" in added
    heavy = {"numba", "ortools", "matplotlib", "scipy.stats", "scipy.optimize", "sklearn.pipeline", "cfsolve.backends"}
    assert not added & heavy
