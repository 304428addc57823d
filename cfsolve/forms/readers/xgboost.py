"""This reads XGBoost's boosters from their JSON form."""

import json
import re
from collections.abc import Callable, Mapping
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from cfsolve.errors import UnsupportedModelError, listing
from cfsolve.forms import versions
from cfsolve.forms.ir.heads import SINGLE_EPSILON, Argmax, Head, Margin, Regression
from cfsolve.forms.ir.links import Link, single_expit
from cfsolve.forms.ir.transforms import FLOAT32_CAST, Transform
from cfsolve.forms.readers.categories import UNLISTED, listed_codes, truncated, truncation
from cfsolve.forms.readers.parsed import ParsedEstimator, Tree, dense, require_few_leaves
from cfsolve.support.arrays import Floats, Values

_ALL_ROUNDS = -1
_NO_COUNTS = -1e4  # This score stands in for the logarithm of 0, since its exponential is 0 too.
# In the binary form, a tree's number of nodes is text, after its length in eight bytes.
_NODE_COUNT = re.compile(rb"num_nodesSL.{8}(\d+)", re.DOTALL)


def _step(scores: Floats) -> Floats:
    return (scores > 0).astype(np.float64)


def _logit(probabilities: Values, version: list[int]) -> Values:
    least = versions.xgboost_least_probability(version)
    return -np.log(1 / np.clip(probabilities, least, 1 - least) - 1)


def _log(means: Values, version: list[int]) -> Values:
    means = np.maximum(means, versions.xgboost_least_mean(version))
    return np.log(means, out=np.full_like(means, _NO_COUNTS), where=means > 0)


def _unchanged(scores: Values, _version: list[int]) -> Values:
    return scores


# Each objective has a link from a score to the output, and a way from the stored base to a score.
_OBJECTIVES: dict[str, tuple[Link, Callable[[Values, list[int]], Values]]] = {
    **dict.fromkeys(("binary:logistic", "reg:logistic"), (single_expit, _logit)),
    "binary:hinge": (_step, _unchanged),
    **dict.fromkeys(("count:poisson", "reg:gamma", "reg:tweedie", "survival:cox", "survival:aft"), (np.exp, _log)),
    **dict.fromkeys(
        (
            *("reg:squarederror", "reg:squaredlogerror", "reg:pseudohubererror", "reg:absoluteerror"),
            *("reg:quantileerror", "binary:logitraw", "multi:softprob", "multi:softmax"),
            *("rank:pairwise", "rank:ndcg", "rank:map"),
        ),
        (np.positive, _unchanged),
    ),
}


def _wrapper(model: Any) -> ParsedEstimator:
    """Read a scikit-learn wrapper, which has its own `missing` and stops at the best iteration."""
    learner = _learner(model.get_booster())
    if learner["objective"]["name"] == "multi:softprob" and learner["learner_model_param"]["num_class"] == "2":
        raise UnsupportedModelError(
            f"an {type(model).__name__} with multi:softprob and two classes predicts two columns and no class "
            "(pass its get_booster(), or fit it with binary:logistic)"
        )
    best = learner["attributes"].get("best_iteration")
    missing = np.float32(np.nan if model.missing is None else model.missing)
    rounds = _ALL_ROUNDS if best is None else int(best) + 1
    return _parsed(model, learner, rounds, missing)


def _bare(model: Any) -> ParsedEstimator:
    """Read a bare booster, which predicts with all its trees, even after early stopping."""
    return _parsed(model, _learner(model.booster), _ALL_ROUNDS, np.float32(np.nan))


def _learner(booster: Any) -> dict[str, Any]:
    """Return the stored model, with the version of XGBoost that wrote it."""
    # The binary form is many times quicker to write than JSON.
    require_few_leaves(sum(int(nodes) // 2 + 1 for nodes in _NODE_COUNT.findall(booster.save_raw("ubj"))))
    stored = json.loads(booster.save_raw("json"))
    return stored["learner"] | {"version": stored["version"]}


def _parsed(model: Any, learner: dict[str, Any], rounds: int, missing: np.float32) -> ParsedEstimator:
    """Read the trees of the first `rounds` iterations, or else the coefficients of a linear booster."""
    head, base = _head(model, learner)
    booster = learner["gradient_booster"]
    if booster["name"] == "gblinear":
        return _linear(booster["model"], head, base, missing)
    forest, dropout = versions.xgboost_forest(booster)
    count = forest["iteration_indptr"][rounds]
    weights = np.array(dropout or np.ones(count), dtype=np.float32)
    trees = list(map(_tree, forest["trees"][:count], forest["tree_info"], weights))
    codes = listed_codes(trees)
    names = {j: _category_names(each) for j, each in enumerate(versions.xgboost_categories(forest))}
    return ParsedEstimator(
        head=head,
        base=base,
        trees=trees,
        precision=np.float32,
        extra_error=_dropout_error(trees, float(weights.sum()), base) if dropout else 0.0,
        encode=partial(_encode, missing, names, codes),
        encode_stored=None if codes else partial(_numbers, missing),
        # Sparse input leaves out zeros, and what is left out is missing.
        transforms=(Transform(breaks=[0.0]), FLOAT32_CAST, Transform(breaks=[float(missing)])),
        column_transforms={
            j: (Transform(breaks=[0.0]), FLOAT32_CAST, truncation(listed, 0.0, float(missing)))
            for j, listed in codes.items()
        },
    )


def _head(model: Any, learner: dict[str, Any]) -> tuple[Head, Floats]:
    """Return the head and the base scores."""
    parameters, objective = learner["learner_model_param"], learner["objective"]["name"]
    if objective not in _OBJECTIVES:
        raise UnsupportedModelError(f"XGBoost's objective {objective} cannot be read exactly")
    classes, is_classifier = int(parameters["num_class"]), hasattr(model, "classes_")
    if parameters["num_target"] != "1" or (classes > 1 and not is_classifier):
        raise UnsupportedModelError("XGBoost with several outputs cannot be read exactly")
    link, to_score = _OBJECTIVES[objective]
    # The stored base is one number before XGBoost 3.1, and a list with one for each score since.
    stored_base = np.array(json.loads(parameters["base_score"]), dtype=np.float32, ndmin=1)
    base = to_score(stored_base, learner["version"]).astype(np.float64)
    if not is_classifier:
        return Regression(link, SINGLE_EPSILON), base
    if classes > 1:
        return Argmax(epsilon=SINGLE_EPSILON, classes=classes), np.broadcast_to(base, classes).copy()
    if objective == "binary:logitraw":
        link = np.positive if versions.xgboost_raw_is_probability(model) else single_expit
        return Margin(link, 0.5, SINGLE_EPSILON), base  # The wrapper compares any output with one half.
    if to_score is not _logit and link is not _step:
        raise UnsupportedModelError(f"an XGBoost classifier with the objective {objective} cannot be read exactly")
    return Margin(link, epsilon=SINGLE_EPSILON), base


def _linear(stored: dict[str, Any], head: Head, base: Floats, missing: np.float32) -> ParsedEstimator:
    if not np.isnan(missing):
        raise UnsupportedModelError(f"XGBoost's gblinear booster with missing={missing} cannot be read exactly")
    weights = np.array(stored["weights"], dtype=np.float32).astype(np.float64).reshape(-1, len(base))
    return ParsedEstimator(
        head=head,
        base=base[0] + weights[-1],  # Every class starts from the first one's base.
        coefficients=weights[:-1].T,
        precision=np.float32,
        # The sum starts from the base, so every addition rounds that too. This is twice the bound.
        extra_error=(len(weights) + 2) * 2.0**-23 * float(np.abs(base).max() + np.abs(weights[-1]).max()),
        encode=_zero_for_missing,
        encode_stored=_zero_for_missing,
    )


def _zero_for_missing(inputs: Any, _columns: Any = None) -> Floats:
    return np.nan_to_num(dense(inputs))


def _tree(tree: dict[str, Any], score: int, weight: np.float32) -> Tree:
    if int(tree["tree_param"]["size_leaf_vector"]) > 1:
        raise UnsupportedModelError("XGBoost with vector leaves (multi_output_tree) cannot be read exactly")
    numbers = np.array(tree["split_conditions"], dtype=np.float32).astype(np.float64)
    left = np.array(tree["left_children"])
    spans = zip(tree["categories_nodes"], tree["categories_segments"], tree["categories_sizes"], strict=True)
    return Tree(
        left,
        np.array(tree["right_children"]),
        np.array(tree["split_indices"]),
        np.nextafter(numbers, -np.inf),  # XGBoost goes left below the threshold, and not at it.
        np.array(tree["default_left"]),
        numbers[:, None] * weight,
        score,
        {
            node: (frozenset(tree["categories"][start : start + size]), False)
            for node, start, size in spans
            if left[node] >= 0
        },
    )


def _dropout_error(trees: list[Tree], total_weight: float, base: Floats) -> float:
    """Bound the error of dropout, where each leaf has the base added and taken off again before it is weighted."""
    leaves = sum(np.abs(tree.values[tree.left < 0]).max() for tree in trees)
    return SINGLE_EPSILON * float(leaves + np.abs(base).max() * total_weight)


def _category_names(stored: dict[str, Any]) -> pd.Index:
    """Return a column's categories in the order of their codes, or none if it was trained on bare codes."""
    if "offsets" not in stored:
        return pd.Index(stored["values"])
    text = versions.xgboost_category_text(stored)
    return pd.Index([text[start:stop].decode(errors="replace") for start, stop in pairwise(stored["offsets"])])


def _encode(missing: np.float32, names: Mapping[int, pd.Index], codes: Mapping[int, Floats], inputs: Any) -> Floats:
    """Return the numbers that the trees compare. What a sparse matrix leaves out is missing."""
    if sparse.issparse(inputs):
        stored = inputs.tocoo()
        values = np.full(inputs.shape, np.nan)
        values[stored.row, stored.col] = _numbers(missing, stored.data)
    elif isinstance(inputs, pd.DataFrame):
        values = _frame_numbers(missing, names, inputs)
    else:
        values = _numbers(missing, dense(inputs))
    for j, listed in codes.items():
        values[:, j] = truncated(np.where(values[:, j] < 0, UNLISTED, values[:, j]), listed)
    return values


def _numbers(missing: np.float32, given: Values, _columns: Any = None) -> Floats:
    singles = given.astype(np.float32)
    return np.where(singles == missing, np.nan, singles).astype(np.float64)


def _frame_numbers(missing: np.float32, names: Mapping[int, pd.Index], frame: pd.DataFrame) -> Floats:
    """Return a frame's numbers, with training's codes in place of its categories.

    XGBoost compares `missing` with the frame's own codes, and only then recodes them.
    """
    dtypes = {j: dtype for j, dtype in enumerate(frame.dtypes) if isinstance(dtype, pd.CategoricalDtype)}
    frame = frame.copy(deep=False)
    for j in dtypes:
        own_codes = frame.iloc[:, j].cat.codes.to_numpy()
        frame.isetitem(j, np.where(own_codes < 0, np.nan, own_codes))
    values = _numbers(missing, dense(frame))
    for j, dtype in dtypes.items():
        if len(names.get(j, ())):
            codes = names[j].get_indexer(dtype.categories)
            if (codes < 0).any():
                raise ValueError(f"XGBoost has no record of the categories {listing(dtype.categories[codes < 0])}")
            present = ~np.isnan(values[:, j])
            values[present, j] = codes[values[present, j].astype(np.intp)]
    return values


READERS = {
    **dict.fromkeys(("XGBClassifier", "XGBRFClassifier", "XGBRegressor", "XGBRFRegressor", "XGBRanker"), _wrapper),
    "Booster": _bare,
}
