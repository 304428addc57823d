"""Loads a skops file, if it holds only known parts of models and uses each in the way that a model does.

skops trusts a name wherever it stands, so a file could call any trusted class or function with arguments of its own
choice. The file's description of itself is therefore checked first, before any object is built.
"""

import io
import json
import re
from importlib import import_module
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import skops.io
from sklearn.base import BaseEstimator

from cfsolve.errors import CfsolveError, listing

SkopsNode = dict[str, Any]  # This is how the file describes one object.

# Names are listed, and not prefixes, since a library also has functions that read files, download or run code.
# Before adding one, read its `__setstate__`, `__getattr__`, `__call__` and `__del__`. SciPy's distributions are
# absent because their `__setstate__` runs a string from the file.
_OBJECTS = {
    "builtins": "object",
    "catboost.core": "CatBoost CatBoostClassifier CatBoostRanker CatBoostRegressor",
    "lightgbm.basic": "Booster",
    "scipy.interpolate._bsplines": "BSpline _BSpline",
    "sklearn._loss.loss": "HalfTweedieLoss HalfTweedieLossIdentity",
    "sklearn.calibration": "_CalibratedClassifier",
    "sklearn.compose._column_transformer": "_RemainderColsList make_column_selector",
    "sklearn.ensemble._hist_gradient_boosting.predictor": "TreePredictor",
    "sklearn.metrics._dist_metrics": "EuclideanDistance64 ManhattanDistance64 MinkowskiDistance64",
    "sklearn.metrics._scorer": "_CurveScorer _MultimetricScorer _PassthroughScorer _Scorer",
    "sklearn.model_selection._split": "GroupKFold KFold RepeatedKFold RepeatedStratifiedKFold ShuffleSplit "
    "StratifiedGroupKFold StratifiedKFold StratifiedShuffleSplit TimeSeriesSplit",
    "sklearn.neighbors._ball_tree": "BallTree",
    "sklearn.neighbors._kd_tree": "KDTree",
    "sklearn.neural_network._stochastic_optimizers": "AdamOptimizer SGDOptimizer",
    "sklearn.utils._metadata_requests": "MetadataRequest MethodMetadataRequest",
    "xgboost.core": "Booster",
}
# A FunctionTransformer calls these with any arguments, so each must only compute.
_FUNCTIONS = {
    "sklearn.feature_selection._mutual_info": "mutual_info_classif mutual_info_regression",
    "sklearn.feature_selection._univariate_selection": "chi2 f_classif f_regression",
    "sklearn.metrics._classification": "accuracy_score balanced_accuracy_score brier_score_loss f1_score fbeta_score "
    "log_loss matthews_corrcoef precision_score recall_score",
    "sklearn.metrics._ranking": "average_precision_score roc_auc_score",
    "sklearn.metrics._regression": "mean_absolute_error mean_squared_error r2_score root_mean_squared_error",
    "sklearn.utils.validation": "check_array",
}
# For each of skops's loaders, these are the names that it may be given besides those that skops itself trusts.
_TRUSTED = {
    "ObjectNode": _OBJECTS,
    "FunctionNode": _FUNCTIONS,
    "TypeNode": {"builtins": "object", "collections": "OrderedDict", "numpy": "number"},
    "DictNode": {"collections": "OrderedDict", "sklearn.utils._bunch": "Bunch"},
    "DTypeNode": {"numpy": "dtype"},
    "PartialNode": {"functools": "partial"},
    "TreeNode": {"sklearn.tree._tree": "Tree"},
    "ConstructorFromReduceNode": {"pandas": "Interval", "pandas._libs.interval": "Interval"},
}
# The estimators for Dask and Spark are left out, because they open connections.
_ESTIMATOR_MODULES = re.compile(r"(imblearn|sklearn)(\.(?!__|test|conftest)\w+)*|(lightgbm|xgboost)\.sklearn")
# The types in these modules keep their state as a tuple, which their own `__setstate__` unpacks.
_TUPLE_STATES = {
    "scipy.interpolate._bsplines",
    "sklearn.metrics._dist_metrics",
    "sklearn.neighbors._ball_tree",
    "sklearn.neighbors._kd_tree",
}
# scikit-learn calls or reads whatever these attributes name, which could be a method that writes a file.
_METHOD_ATTRIBUTE = re.compile(r"_?(response|stack|chain)_method_?|importance_getter")
_PREDICTING_METHOD = re.compile(
    r"auto|drop|predict(_log_proba|_proba)?|decision_function|([a-zA-Z]\w*\.)*(coef_|feature_importances_)"
)


def load_skops(path: Path) -> Any:
    content = path.read_bytes()  # It is read once, so that what is loaded is what was checked.
    untrusted = skops.io.get_untrusted_types(data=content)
    nodes = _nodes(content)
    accepted = {_name(node) for node in nodes if _name(node) in untrusted and _is_trusted(node)}
    if unknown := [name for name in untrusted if name not in accepted]:
        raise _refusal(path, f"holds {listing(unknown)}, which is no known part of a model", _remedy_for(unknown))
    for node in nodes:
        if (_name(node) in accepted and not _is_trusted(node)) or not _is_used_plainly(node):
            raise _refusal(path, f"uses {_name(node)!r} as no model does")
    return skops.io.loads(content, trusted=untrusted)


def _refusal(path: Path, problem: str, remedy: str = "") -> CfsolveError:
    return CfsolveError(
        f"{str(path)!r} {problem}, and could run any code. {remedy}"
        "If you trust it, save the model with joblib and give --allow-pickle, or use cfsolve from Python."
    )


def _remedy_for(unknown: list[str]) -> str:
    if all(name.startswith("scipy.stats.") for name in unknown):
        return "If it is a randomised search, save its best_estimator_ instead. "
    return ""


def _nodes(content: bytes) -> list[SkopsNode]:
    """Return the description of every object in the file."""
    nodes: list[SkopsNode] = []
    by_id: dict[Any, SkopsNode] = {}

    def collect(node: SkopsNode) -> SkopsNode:
        if "__loader__" in node:
            node.pop("file", None)  # Each copy of some bytes is stored under a new name.
            identity = node.pop("__id__", None)
            # skops builds only the first object of each id, so a later one must not be described otherwise.
            if identity is not None and by_id.setdefault(identity, node) != node:
                raise ValueError("it describes one object in two ways")
            nodes.append(node)
        return node

    with ZipFile(io.BytesIO(content)) as archive:
        if json.loads(archive.read("schema.json"), object_hook=collect)["protocol"] == 0:
            raise ValueError("it has skops's first format, which names functions in another way")
    return nodes


def _name(node: SkopsNode) -> str:
    return f"{node['__module__']}.{node['__class__']}"


def _is_trusted(node: SkopsNode) -> bool:
    loader, module, name = node["__loader__"], node["__module__"], node["__class__"]
    if name in _TRUSTED.get(loader, {}).get(module, "").split():
        return True
    if loader != "ObjectNode" or not _ESTIMATOR_MODULES.fullmatch(module):
        return False
    found = getattr(import_module(module), name, None)
    return isinstance(found, type) and issubclass(found, BaseEstimator) and found.__module__ == module


def _is_used_plainly(node: SkopsNode) -> bool:
    loader, content = node["__loader__"], node.get("content")
    if loader == "PartialNode":
        return node["content"]["func"]["__loader__"] == "FunctionNode"
    if loader == "DictNode":
        # NumPy takes a raw address from an attribute such as `__array_interface__`. CatBoost's is "__model".
        return not any(key.startswith("__") and key != "__model" for key in node["content"])
    if loader == "ObjectNode" and content is not None:
        return _is_plain_state(node, content)
    return True


def _is_plain_state(node: SkopsNode, state: SkopsNode) -> bool:
    """Tell whether the object's attributes are in plain view, and name only methods that predict."""
    if state["__loader__"] == "JsonNode":
        return state["content"] == "null"
    if state["__loader__"] != "DictNode":
        return node["__module__"] in _TUPLE_STATES and hasattr(_type_of(node), "__setstate__")
    return all(
        key.isidentifier() and (not _METHOD_ATTRIBUTE.fullmatch(key) or _names_predictions(value))
        for key, value in state["content"].items()
    )


def _type_of(node: SkopsNode) -> type:
    return getattr(import_module(node["__module__"]), node["__class__"])


def _names_predictions(node: SkopsNode) -> bool:
    if node["__loader__"] in ("ListNode", "TupleNode"):
        return all(map(_names_predictions, node["content"]))
    if node["__loader__"] != "JsonNode":
        return False
    name = json.loads(node["content"])
    return name is None or (isinstance(name, str) and _PREDICTING_METHOD.fullmatch(name) is not None)
