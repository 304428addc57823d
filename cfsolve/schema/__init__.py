"""A schema holds the features, their grids and restrictions, and the rules between them."""

from cfsolve.schema.derived import Derived
from cfsolve.schema.features import (
    Categorical,
    Direction,
    Feature,
    Group,
    Hint,
    Lock,
    MaxChange,
    Numeric,
    Ordinal,
)
from cfsolve.schema.grid import Grid
from cfsolve.schema.rules import Rule
from cfsolve.schema.schema import Schema

__all__ = [
    "Categorical",
    "Derived",
    "Direction",
    "Feature",
    "Grid",
    "Group",
    "Hint",
    "Lock",
    "MaxChange",
    "Numeric",
    "Ordinal",
    "Rule",
    "Schema",
]
