"""A reader parses an estimator into trees or coefficients over the estimator's own input columns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from cfsolve.errors import CfsolveError
from cfsolve.forms.ir.heads import DOUBLE_EPSILON, SINGLE_EPSILON, Head
from cfsolve.forms.ir.transforms import Transform
from cfsolve.limits import MAX_LEAVES
from cfsolve.support.arrays import Floats, Positions, Values

CategorySet = tuple[frozenset[int], bool]  # A split lists some codes, and says whether those go left.


class Tree(NamedTuple):
    """A tree is a set of arrays by node. Node 0 is the root, and a leaf has `left < 0`."""

    left: Positions
    right: Positions
    column: Positions
    threshold: Floats  # This is the largest float64 that goes left.
    missing_left: Values
    values: Floats  # A leaf adds its row of this table to the scores from `first_score` on.
    first_score: int = 0
    categories: Mapping[int, CategorySet] = {}  # These nodes test a category and no threshold.


def dense(inputs: Any) -> Floats:
    """Convert a sparse matrix, a frame or an array to float64, with NaN for every kind of missing value."""
    if sparse.issparse(inputs):
        return inputs.toarray().astype(np.float64)
    if isinstance(inputs, pd.DataFrame):
        return inputs.to_numpy(dtype=np.float64, na_value=np.nan)
    return (np.where(pd.isna(inputs), np.nan, inputs) if inputs.dtype == object else inputs).astype(np.float64)


def as_stored(values: Values, _columns: Positions) -> Floats:
    return values.astype(np.float64)


def as_float32(values: Values, _columns: Positions) -> Floats:
    return values.astype(np.float32).astype(np.float64)


def epsilon_of(precision: Any) -> float:
    """Return a head's allowance for rounding in this float type or dtype."""
    return SINGLE_EPSILON if precision == np.float32 else DOUBLE_EPSILON


def require_few_leaves(count: int) -> None:
    """Refuse a model with too many leaves. Readers call this before they convert any tree."""
    if count > MAX_LEAVES:
        raise CfsolveError(
            f"The model has {count:,} leaves, and the limit is {MAX_LEAVES:,}. Fit fewer or shallower trees, "
            "or pass a function that calls the model, which is searched as a black box."
        )


@dataclass(frozen=True, kw_only=True)
class ParsedEstimator:
    """An estimator's scores are `base`, plus one leaf of each tree, plus `coefficients @ columns`."""

    head: Head
    # Where the dtype of the estimator's input decides how it rounds, this gives the head for such an input.
    head_for: Callable[[Any], Head] | None = None
    base: Floats
    trees: Sequence[Tree] = ()
    coefficients: Floats | None = None  # Each score has a row.
    precision: type[np.floating] = np.float64  # The library adds up in this precision.
    extra_error: float = 0.0  # Each score has this further error, where the library does more than add up.
    relative_error: float = 1e-11  # This share of the leaves and the base covers float64 sums in any order or scaling.
    # This is the error for each unit of a column's size, where the library does not simply multiply by `coefficients`.
    coefficient_errors: Floats | float = 0.0
    # This turns what the pipeline hands to the estimator into the numbers that the trees compare. NaN is missing.
    encode: Callable[[Any], Floats] = dense
    # This does so for a sparse matrix's stored values, given their columns. Without it, the matrix is filled.
    encode_stored: Callable[[Values, Positions], Floats] | None = None
    # These say what `encode` does to every numeric column, and before that to particular ones.
    transforms: tuple[Transform, ...] = ()
    column_transforms: Mapping[int, tuple[Transform, ...]] = field(default_factory=dict)

    @property
    def is_constant_line(self) -> bool:
        """This holds for a linear model on which no column has any effect."""
        return self.coefficients is not None and not (self.coefficients.any() or np.any(self.coefficient_errors))

    def with_error(self, share: float) -> "ParsedEstimator":
        """Allow for more rounding, of this share of everything that is added to a score."""
        errors = 0.0 if self.coefficients is None else self.coefficient_errors + share * np.abs(self.coefficients)
        return replace(self, relative_error=self.relative_error + share, coefficient_errors=errors)

    def tree_error(self) -> Floats:
        """Bound, by score, the rounding error of adding up the leaves in order."""
        low, high = self.base.copy(), self.base.copy()
        error = np.full(len(self.base), self.extra_error)
        for tree in self.trees:
            leaves = tree.values[tree.left < 0]
            scores = slice(tree.first_score, tree.first_score + leaves.shape[1])
            low[scores] += leaves.min(axis=0)
            high[scores] += leaves.max(axis=0)
            largest = np.maximum(np.abs(low[scores]), np.abs(high[scores])) + error[scores]
            error[scores] += np.spacing(largest.astype(self.precision)) / 2
        # The libraries derive the base in their own precision.
        error += 4 * np.finfo(self.precision).eps * (1 + np.abs(self.base))
        return error + self.relative_error * (high - low + np.abs(high))
