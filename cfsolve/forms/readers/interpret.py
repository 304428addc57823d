"""This reads interpret's explainable boosting machines. Each term is a table over its features' bins, and so a tree."""

import copy
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit

from cfsolve.errors import UnsupportedModelError
from cfsolve.forms.ir.heads import Argmax, Head, Margin, Regression
from cfsolve.forms.ir.transforms import WIDEST, Transform
from cfsolve.forms.readers.diagrams import CodeAxis, RangeAxis, table_tree
from cfsolve.forms.readers.parsed import ParsedEstimator, Tree, require_few_leaves
from cfsolve.support.arrays import Floats

_EPSILON = 2.0**-40  # interpret brings its own exponential.
# In a term's table, a feature's first bin is for a missing value and its last for an unseen one.
_MISSING, _UNSEEN = 0, -1


def _read(model: Any) -> ParsedEstimator:
    require_few_leaves(sum(scores.size for scores in model.term_scores_))
    base = np.atleast_1d(model.intercept_).astype(np.float64)
    head = _head(model, len(base))
    bins = [_finest(levels) for levels in model.bins_]
    terms = zip(model.term_features_, model.term_scores_, strict=True)
    return ParsedEstimator(
        head=head,
        base=base,
        trees=[_tree(model, bins, features, scores) for features, scores in terms],
        encode=partial(_encode, _binner(model, bins)),
        column_transforms={j: (_coding(own),) for j, own in enumerate(bins) if isinstance(own, dict)},
    )


def _head(model: Any, scores: int) -> Head:
    if model.link_ == "logit":
        return Margin(expit, epsilon=_EPSILON)
    if model.link_ == "mlogit":
        return Argmax(epsilon=_EPSILON, classes=scores)
    if model.link_ in ("identity", "log"):
        return Regression(np.exp, _EPSILON) if model.link_ == "log" else Regression()
    raise UnsupportedModelError(f"an explainable boosting machine with the link {model.link_!r} cannot be read exactly")


def _finest(levels: list[Any]) -> dict[str, int] | Floats:
    """Merge a feature's binnings, of which pairs have their own. Categories get codes from 1, and numbers get cuts."""
    if levels and isinstance(levels[0], dict):
        categories = dict.fromkeys(category for level in levels for category in level)
        return {category: code for code, category in enumerate(categories, 1)}
    return np.unique(np.concatenate([[], *levels]))


def _tree(model: Any, bins: list[Any], features: tuple[int, ...], scores: Floats) -> Tree:
    axes: list[RangeAxis | CodeAxis] = []
    for dimension, j in enumerate(features):
        own = model.bins_[j][min(len(features), len(model.bins_[j])) - 1]
        if isinstance(own, dict):
            axes.append(CodeAxis(j, range(len(bins[j]) + 1)))
            slots = [_MISSING, *(own.get(category, _UNSEEN) for category in bins[j]), _UNSEEN]
        else:
            # A cut is the least number of its bin, and text that is no number is encoded as infinity.
            axes.append(RangeAxis(j, [*np.nextafter(own, -np.inf).tolist(), WIDEST], len(own) + 2))
            slots = [*range(1, len(own) + 2), _UNSEEN, _MISSING]
        scores = scores.take(slots, axis=dimension)
    return table_tree(scores if scores.ndim > len(features) else scores[..., None], axes)


def _binner(model: Any, bins: list[Any]) -> Any:
    """Return a copy of the model with a term for each feature, whose score is what the trees compare.

    So interpret itself decides which category a value is, and which values are missing.
    """
    binner = copy.copy(model)
    binner.intercept_, binner.bins_ = 0.0, [[own] for own in bins]
    binner.term_features_ = [(j,) for j in range(len(bins))]
    binner.term_scores_ = [
        np.arange(len(own) + 2.0) if isinstance(own, dict) else np.array([np.nan, -WIDEST, *own, np.inf])
        for own in bins
    ]
    return binner


def _encode(binner: Any, inputs: Any) -> Floats:
    return np.ascontiguousarray(binner.eval_terms(inputs))


def _coding(categories: dict[str, int]) -> Transform:
    """Describe a categorical column's effect on a numeric feature. interpret keeps every category as text."""
    numbers = []
    for category in categories:
        with suppress(ValueError):
            numbers.append(float({"False": "0", "True": "1"}.get(category, category)))
    return Transform(breaks=numbers, flat=True)


READERS = {
    f"{private}ExplainableBoosting{kind}": _read for private in ("", "DP") for kind in ("Classifier", "Regressor")
}
