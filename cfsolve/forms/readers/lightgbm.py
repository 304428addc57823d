"""This reads LightGBM's boosters from their text form, which ends at the best iteration as `predict` does."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from lightgbm.basic import _data_from_pandas
from scipy import sparse
from scipy.special import expit

from cfsolve.errors import UnsupportedModelError
from cfsolve.forms.ir.heads import Argmax, Head, Margin, Regression
from cfsolve.forms.ir.links import Link, scaled
from cfsolve.forms.ir.transforms import FLOAT32_CAST, Transform
from cfsolve.forms.readers.categories import bitset_codes, listed_codes, truncated, truncation
from cfsolve.forms.readers.parsed import CategorySet, ParsedEstimator, Tree, dense, require_few_leaves
from cfsolve.support.arrays import Floats, Integers, Positions, Values

_ZERO = float(np.float32(1e-35))  # Anything smaller is read as zero.
_WHOLE_IN_FLOAT32 = 2**24  # Up to here, float32 holds every whole number.
# LightGBM takes an array of integers through float32, but not a frame of them.
_MAYBE_FLOAT32 = Transform(np.positive, variant=FLOAT32_CAST.function)
# These are the bits of a split's decision type.
_CATEGORICAL, _DEFAULT_LEFT, _ZERO_IS_MISSING, _NAN_IS_MISSING = 1, 2, 4, 8
Fields = dict[str, str]


def _softplus(scores: Floats) -> Floats:
    return np.logaddexp(0, scores)


def _signed_square(scores: Floats) -> Floats:
    return scores * np.abs(scores)


_LINKS: dict[str, Link] = {
    **dict.fromkeys(("binary", "cross_entropy"), expit),
    "cross_entropy_lambda": _softplus,
    **dict.fromkeys(("poisson", "gamma", "tweedie"), np.exp),
    **dict.fromkeys(
        ("regression", "regression_l1", "huber", "fair", "quantile", "mape", "lambdarank", "rank_xendcg"), np.positive
    ),
}


def _wrapper(model: Any) -> ParsedEstimator:
    if model.get_params().get("pred_early_stop"):
        raise UnsupportedModelError("LightGBM with pred_early_stop cannot be read exactly")
    return _parsed(model, model.booster_)


def _bare(model: Any) -> ParsedEstimator:
    return _parsed(model, model.booster)


def _parsed(model: Any, booster: Any) -> ParsedEstimator:
    text = booster.model_to_string().partition("\nend of trees\n")[0]
    header, *stored = (_fields(block) for block in text.split("\nTree="))
    require_few_leaves(sum(int(fields["num_leaves"]) for fields in stored))
    scores = int(header["num_tree_per_iteration"])
    share = scores / len(stored) if "average_output" in header else 1.0
    head = _head(header, share, hasattr(model, "classes_"))
    # One score stays a sum, since that is what decision_function gives.
    trees = [_tree(fields, i % scores, share if scores > 1 else 1.0) for i, fields in enumerate(stored)]
    codes, zero_as_missing = listed_codes(trees), _zero_as_missing(stored)
    column_transforms = dict.fromkeys(_columns_with_large_thresholds(trees), (_MAYBE_FLOAT32,))
    column_transforms |= {j: (truncation(listed),) for j, listed in codes.items()}
    return ParsedEstimator(
        head=head,
        base=np.zeros(scores),
        trees=trees,
        encode=partial(_encode, booster.pandas_categorical, zero_as_missing, codes),
        encode_stored=None if codes else partial(_with_gaps, zero_as_missing),
        transforms=(Transform(breaks=[-_ZERO, _ZERO]),),
        column_transforms=column_transforms,
    )


def _columns_with_large_thresholds(trees: Sequence[Tree]) -> set[int]:
    """Find the columns in which rounding a whole number to float32 could take it across a threshold."""
    return {j for tree in trees for j in tree.column[np.abs(tree.threshold) >= _WHOLE_IN_FLOAT32].tolist()}


def _fields(block: str) -> Fields:
    return dict(line.partition("=")[::2] for line in block.split("\n"))


def _numbers(fields: Fields, name: str, dtype: type = np.int64) -> Values:
    return np.array(fields[name].split(), dtype=dtype)


def _head(header: Fields, share: float, is_classifier: bool) -> Head:
    """Return the head. `share` scales the score, and is below 1 for a forest, which takes the mean of its trees."""
    objective, *words = header.get("objective", "custom").split()
    options = dict(word.partition(":")[::2] for word in words)
    if objective == "multiclass" and is_classifier:
        return Argmax(classes=int(options["num_class"]), decision_scale=1 / share)
    if objective not in _LINKS or (is_classifier and _LINKS[objective] is not expit):
        role = "classifier" if is_classifier else "regressor"
        raise UnsupportedModelError(f"a LightGBM {role} with the objective {objective} cannot be read exactly")
    link = scaled(_signed_square if "sqrt" in options else _LINKS[objective], share * float(options.get("sigmoid", 1)))
    return Margin(link) if is_classifier else Regression(link)


def _tree(fields: Fields, score: int, share: float) -> Tree:
    """Read one tree, and number its splits first and its leaves after them."""
    if fields.get("is_linear", "0") != "0":
        raise UnsupportedModelError("LightGBM with linear leaves (linear_tree) cannot be read exactly")
    kinds, thresholds = _numbers(fields, "decision_type"), _numbers(fields, "threshold", np.float64)
    leaves, splits = _numbers(fields, "leaf_value", np.float64), len(kinds)
    left, right = (_numbers(fields, side) for side in ("left_child", "right_child"))
    # Without a rule of its own, a missing number counts as zero. A missing category goes right.
    missing_left = np.where(kinds & (_ZERO_IS_MISSING | _NAN_IS_MISSING), kinds & _DEFAULT_LEFT, thresholds >= 0)
    blank = np.full(len(leaves), -1)
    return Tree(
        np.concatenate([np.where(left < 0, splits + ~left, left), blank]),
        np.concatenate([np.where(right < 0, splits + ~right, right), blank]),
        np.concatenate([_numbers(fields, "split_feature"), blank]),
        np.concatenate([thresholds, blank]),
        np.concatenate([np.where(kinds & _CATEGORICAL, 0, missing_left), blank]) > 0,
        np.concatenate([np.zeros(splits), share * leaves])[:, None],
        score,
        _category_sets(fields, kinds, thresholds) if fields["num_cat"] != "0" else {},
    )


def _category_sets(fields: Fields, kinds: Integers, thresholds: Floats) -> dict[int, CategorySet]:
    bitsets = np.split(_numbers(fields, "cat_threshold", np.uint32), _numbers(fields, "cat_boundaries")[1:-1])
    return {
        node: (bitset_codes(bitsets[int(thresholds[node])][None])[0], True)
        for node in np.flatnonzero(kinds & _CATEGORICAL).tolist()
    }


def _zero_as_missing(stored: Sequence[Fields]) -> Integers:
    """Find the columns in which zero goes where missing values go."""
    joined = {name: " ".join(fields[name] for fields in stored) for name in ("split_feature", "decision_type")}
    columns, kinds = _numbers(joined, "split_feature"), _numbers(joined, "decision_type")
    zero, nan = (columns[kinds & (bit | _CATEGORICAL) == bit] for bit in (_ZERO_IS_MISSING, _NAN_IS_MISSING))
    if np.isin(zero, nan).any():
        raise UnsupportedModelError("LightGBM with zero_as_missing in only some of its trees cannot be read exactly")
    return np.unique(zero)


def _encode(categories: Any, zero_as_missing: Integers, codes: Mapping[int, Floats], inputs: Any) -> Floats:
    if isinstance(inputs, pd.DataFrame):
        inputs = _data_from_pandas(inputs, "auto", "auto", categories)[0]
    is_sparse = sparse.issparse(inputs)
    values = _with_gaps(zero_as_missing, inputs.toarray() if is_sparse else inputs, np.arange(inputs.shape[1]))
    if not is_sparse:  # What a sparse row stores reaches the trees as it is.
        values[np.abs(values) <= _ZERO] = 0.0
    for j, listed in codes.items():
        values[:, j] = truncated(values[:, j], listed)
    return values


def _with_gaps(zero_as_missing: Integers, given: Values, columns: Positions) -> Floats:
    """Convert values as LightGBM does, with NaN for the zeros that count as missing."""
    values = dense(given.astype(np.float32) if given.dtype.kind in "iu" else given)
    return np.where(np.isin(columns, zero_as_missing) & (np.abs(values) <= _ZERO), np.nan, values)


READERS = {**dict.fromkeys(("LGBMClassifier", "LGBMRegressor", "LGBMRanker"), _wrapper), "Booster": _bare}
