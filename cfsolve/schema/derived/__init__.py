"""Derived columns follow the features by a formula. They cost nothing, and use none of `k`."""

from cfsolve.schema.derived.column import Derived, Original, has_column
from cfsolve.schema.derived.formula import Formula

__all__ = ["Derived", "Formula", "Original", "has_column"]
