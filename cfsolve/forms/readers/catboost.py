"""This reads CatBoost's models from their JSON form, and the counts of their target statistics from the binary one."""

import json
from collections.abc import Mapping
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from catboost import CatBoostRegressor, Pool
from scipy import sparse
from scipy.special import expit, logit

from cfsolve.errors import UnsupportedModelError
from cfsolve.forms.ir.heads import Argmax, Head, Margin, Regression
from cfsolve.forms.ir.transforms import FLOAT32_CAST, Transform
from cfsolve.forms.readers.catboost_statistics import TargetStatistics
from cfsolve.forms.readers.catboost_tables import count_tables
from cfsolve.forms.readers.catboost_trees import CATEGORICAL, NUMERIC, Input, Inputs, read_trees
from cfsolve.forms.readers.categories import UNLISTED, truncated
from cfsolve.forms.readers.parsed import ParsedEstimator, as_float32, dense, require_few_leaves
from cfsolve.models.libraries.base import Adapter
from cfsolve.support.arrays import Floats

_EPSILON = 2.0**-40  # CatBoost brings its own exponential.
_WHOLE_CODES = np.arange(-1, 10_000)  # These numbers can be recognised from their hashes.
_REGRESSION_LOSSES = {
    *("RMSE", "MAE", "MAPE", "Quantile", "LogLinQuantile", "Huber", "Expectile", "Lq", "LogCosh", "Poisson"),
    *("Tweedie", "YetiRank", "YetiRankPairwise", "PairLogit", "PairLogitPairwise", "QueryRMSE", "LambdaMart"),
}


def _read(model: Any) -> ParsedEstimator:
    booster = model.booster if isinstance(model, Adapter) else model
    require_few_leaves(int(booster.get_tree_leaf_counts().sum()))
    stored = _export(booster)
    if booster.get_text_feature_indices() or booster.get_embedding_feature_indices():
        raise UnsupportedModelError("CatBoost with text or embedding features cannot be read exactly")
    features = _features(model, stored["features_info"])
    scale, base = stored["scale_and_bias"]
    head = _head(booster, stored["model_info"], len(base))
    tables = count_tables(_saved(booster, "cbm")) if stored["features_info"].get("ctrs") else ()
    trees, hashes = read_trees(stored, features, TargetStatistics(tables), scale)
    names = {each.column: each.name for each in features[CATEGORICAL].values()}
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
    stored = {kind: info.get(kind, ()) for kind in (NUMERIC, CATEGORICAL)}
    kept = sorted(each["flat_feature_index"] for features in stored.values() for each in features)
    gets_only_kept = isinstance(model, Adapter) and model.n_features_in_ == len(kept)
    columns = {index: rank if gets_only_kept else index for rank, index in enumerate(kept)}
    return {
        kind: {
            each["feature_index"]: Input(
                columns[each["flat_feature_index"]],
                each.get("feature_id") or str(each["flat_feature_index"]),
                each.get("nan_value_treatment") != "AsTrue",
            )
            for each in features
        }
        for kind, features in stored.items()
    }


def _export(booster: Any, pool: Any = None) -> dict[str, Any]:
    return json.loads(_saved(booster, "json", pool))


def _saved(booster: Any, format: str, pool: Any = None) -> bytes:
    with TemporaryDirectory() as folder:
        path = Path(folder, "model")
        booster.save_model(str(path), format=format, pool=pool)
        return path.read_bytes()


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
