"""This reads CatBoost's models from their JSON form."""

import json
from collections.abc import Mapping
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from catboost import CatBoostRegressor, Pool
from scipy import sparse
from scipy.special import expit, logit

from cfsolve.errors import UnsupportedModelError
from cfsolve.forms.ir.heads import Argmax, Head, Margin, Regression
from cfsolve.forms.ir.transforms import FLOAT32_CAST, Transform
from cfsolve.forms.readers.categories import UNLISTED, listed_codes, truncated
from cfsolve.forms.readers.parsed import ParsedEstimator, Tree, as_float32, dense, require_few_leaves
from cfsolve.models.libraries.base import Adapter
from cfsolve.support.arrays import Floats, Indices

_EPSILON = 2.0**-40  # CatBoost brings its own exponential.
_WHOLE_CODES = np.arange(-1, 10_000)  # These numbers can be recognised from their hashes.
_REGRESSION_LOSSES = {
    *("RMSE", "MAE", "MAPE", "Quantile", "LogLinQuantile", "Huber", "Expectile", "Lq", "LogCosh", "Poisson"),
    *("Tweedie", "YetiRank", "YetiRankPairwise", "PairLogit", "PairLogitPairwise", "QueryRMSE", "LambdaMart"),
}


_NUMERIC, _ONE_HOT = "float_features", "categorical_features"


class _Input(NamedTuple):
    """This describes one of the model's input columns."""

    column: int
    name: str
    missing_left: bool


Inputs = Mapping[str, Mapping[int, _Input]]  # The keys are a kind of feature, and an index among that kind.


class _Split(NamedTuple):
    column: int
    threshold: float = np.inf
    missing_left: bool = True
    category: int | None = None  # This is the hash of the one category that goes right.


def _read(model: Any) -> ParsedEstimator:
    booster = model.booster if isinstance(model, Adapter) else model
    require_few_leaves(int(booster.get_tree_leaf_counts().sum()))
    stored = _export(booster)
    if stored["features_info"].get("ctrs"):
        raise UnsupportedModelError(
            "CatBoost's target statistics, used for features with more than one_hot_max_size categories, "
            "cannot be read exactly"
        )
    if booster.get_text_feature_indices() or booster.get_embedding_feature_indices():
        raise UnsupportedModelError("CatBoost with text or embedding features cannot be read exactly")
    features = _features(model, stored["features_info"])
    scale, base = stored["scale_and_bias"]
    head = _head(booster, stored["model_info"], len(base))
    trees = [_oblivious_tree(tree, features, scale) for tree in stored.get("oblivious_trees", ())]
    trees += [_nested_tree(tree, features, scale) for tree in stored.get("trees", ())]
    hashes = listed_codes(trees)
    names = {each.column: each.name for each in features[_ONE_HOT].values()}
    whole = _hashes(pd.Series(_WHOLE_CODES)) if hashes else np.empty(0)
    return ParsedEstimator(
        head=head,
        base=np.array(base, dtype=np.float64),
        trees=trees,
        encode=partial(_encode, list(names), hashes),
        encode_stored=None if hashes else as_float32,
        transforms=(FLOAT32_CAST,),
        column_transforms={j: _code_transforms(names[j], listed, whole) for j, listed in hashes.items()},
    )


def _features(model: Any, info: dict[str, Any]) -> Inputs:
    """List the columns that the model keeps, which after `drop_unused_features` are not all that it was fitted on.

    A bare model is then handed only those, while a pipeline still hands it all of them.
    """
    stored = {kind: info.get(kind, ()) for kind in (_NUMERIC, _ONE_HOT)}
    kept = sorted(each["flat_feature_index"] for features in stored.values() for each in features)
    gets_only_kept = isinstance(model, Adapter) and model.n_features_in_ == len(kept)
    columns = {index: rank if gets_only_kept else index for rank, index in enumerate(kept)}
    return {
        kind: {
            each["feature_index"]: _Input(
                columns[each["flat_feature_index"]],
                each.get("feature_id") or str(each["flat_feature_index"]),
                each.get("nan_value_treatment") != "AsTrue",
            )
            for each in features
        }
        for kind, features in stored.items()
    }


def _export(booster: Any, pool: Any = None) -> dict[str, Any]:
    with TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        booster.save_model(str(path), format="json", pool=pool)
        return json.loads(path.read_bytes())


def _head(booster: Any, info: dict[str, Any], scores: int) -> Head:
    loss = info.get("params", {}).get("loss_function", {}).get("type", "unknown")
    classes = len(booster.classes_)
    if loss in ("Logloss", "CrossEntropy") and classes == 2:
        return Margin(expit, float(logit(float(info.get("binclass_probability_threshold", 0.5)))), _EPSILON)
    if loss == "MultiClass" and classes == scores:
        return Argmax(epsilon=_EPSILON, classes=classes)
    if loss not in _REGRESSION_LOSSES or classes:
        raise UnsupportedModelError(f"CatBoost's loss function {loss} cannot be read exactly")
    if isinstance(booster, CatBoostRegressor) and booster._get_default_prediction_type() == "Exponent":
        return Regression(np.exp, _EPSILON)
    return Regression()


def _split(stored: dict[str, Any], features: Inputs) -> _Split:
    if stored["split_type"] == "OneHotFeature":
        return _Split(features[_ONE_HOT][stored["cat_feature_index"]].column, category=stored["value"] % 2**32)
    feature = features[_NUMERIC][stored["float_feature_index"]]
    return _Split(feature.column, float(np.float32(stored["border"])), feature.missing_left)


def _oblivious_tree(stored: dict[str, Any], features: Inputs, scale: float) -> Tree:
    """Expand a symmetric tree, which has one split for each level, into a full one."""
    # The first split gives the lowest bit of a leaf's number, so it comes last on the way down.
    splits = [_split(split, features) for split in reversed(stored["splits"] or ())]
    leaves = np.array(stored["leaf_values"], dtype=np.float64).reshape(2 ** len(splits), -1)
    left, level = _full_tree(len(splits))
    return _tree(left, left + 1, splits, level, scale * np.concatenate([np.zeros_like(leaves[1:]), leaves]))


@cache
def _full_tree(depth: int) -> tuple[Indices, Indices]:
    """Return each node's left child and its level. Both are -1 for a leaf."""
    level = np.repeat([*range(depth), -1], 2 ** np.arange(depth + 1))
    return np.where(level < 0, -1, 2 * np.arange(len(level)) + 1), level


def _nested_tree(root: dict[str, Any], features: Inputs, scale: float) -> Tree:
    """Read a tree that is stored as nested nodes, breadth first."""
    splits: list[_Split] = []
    nodes, first_child, split_of = [root], [], []
    for node in nodes:
        first_child.append(len(nodes) if "split" in node else -1)
        split_of.append(len(splits) if "split" in node else -1)
        if "split" in node:
            splits.append(_split(node["split"], features))
            nodes += [node["left"], node["right"]]
    left = np.array(first_child)
    leaves = np.array([node["value"] for node in nodes if "split" not in node], dtype=np.float64)
    values = np.zeros((len(nodes), leaves[0].size))
    values[left < 0] = scale * leaves.reshape(len(leaves), -1)
    return _tree(left, left + 1, splits, np.array(split_of), values)


def _tree(left: Indices, right: Indices, splits: list[_Split], split_of: Indices, values: Floats) -> Tree:
    # A leaf has the position -1 in `split_of`, and so takes the blank split at the end.
    column, threshold, missing_left, _ = map(np.array, zip(*splits, _Split(0), strict=True))
    categories = {
        node: (frozenset([split.category]), False)
        for position, split in enumerate(splits)
        if split.category is not None
        for node in np.flatnonzero(split_of == position).tolist()
    }
    return Tree(left, right, column[split_of], threshold[split_of], missing_left[split_of], values, 0, categories)


@cache
def _hasher() -> Any:
    """Fit a tiny model to export, since CatBoost shows its hashes of categories only in a model's export."""
    model = CatBoostRegressor(iterations=1, depth=1, thread_count=1, silent=True, allow_writing_files=False)
    return model.fit(pd.DataFrame({"category": ["a", "b"]}), [0, 1], cat_features=[0])


def _hashes(column: pd.Series) -> Floats:
    """Return CatBoost's hash of each value."""
    positions, distinct = pd.factorize(column, use_na_sentinel=False)
    pool = Pool(pd.DataFrame({"category": distinct}), cat_features=[0])
    known = {each["value"]: each["hash"] for each in _export(_hasher(), pool)["features_info"]["cat_features_hash"]}
    found = [known[str(value) if str(value) in known else str(int(value))] for value in distinct.tolist()]
    return np.array(found, dtype=np.float64)[positions]


def _code_transforms(name: str, listed: Floats, whole: Floats) -> tuple[Transform, ...]:
    """Describe a categorical column's effect on a numeric feature, or refuse one if its hashes are not recognised."""
    if np.isin(listed, whole).all():
        return (Transform(breaks=_WHOLE_CODES[np.isin(whole, listed)].astype(np.float64), flat=True),)
    return Transform(partial(_refuse_numbers, name)), Transform(breaks=[0.0], flat=True)


def _refuse_numbers(name: str, _: Floats) -> Floats:
    raise UnsupportedModelError(
        f"CatBoost's categories of {name!r} cannot be read from a numeric feature (declare it categorical)"
    )


def _encode(categorical: list[int], hashes: Mapping[int, Floats], inputs: Any) -> Floats:
    frame = pd.DataFrame(inputs.toarray() if sparse.issparse(inputs) else inputs)
    numeric = np.setdiff1d(np.arange(frame.shape[1]), categorical)
    values = np.full(frame.shape, UNLISTED)
    values[:, numeric] = dense(frame.iloc[:, numeric]).astype(np.float32)
    for j, listed in hashes.items():
        values[:, j] = truncated(_hashes(frame.iloc[:, j]), listed)
    return values


READERS = dict.fromkeys(("CatBoost", "CatBoostClassifier", "CatBoostRegressor", "CatBoostRanker"), _read)
