"""Grades a heuristic's answers against proved optima."""

from cfsolve.analysis.compare.comparison import Comparison
from cfsolve.analysis.compare.run import compare

__all__ = ["Comparison", "compare"]
