"""XGBoost's tree boosters, from their JSON form."""

import json
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from cfsolve.errors import UnsupportedModelError
from cfsolve.models.heads import Argmax, Head, Margin
from cfsolve.models.stages import FLOAT32_CAST, Floats, Stage
from cfsolve.models.structure import Structure, Tree, dense

_EPSILON = 2.0**-22


def _classifier(model: Any) -> Structure:
    learner = json.loads(model.get_booster().save_raw("json"))["learner"]
    booster = learner["gradient_booster"]
    if booster["name"] != "gbtree" or booster["model"].get("weight_drop"):
        raise UnsupportedModelError(f"XGBoost's {booster['name']} booster, or dropout, cannot be read exactly")
    forest = booster["model"]
    best = learner["attributes"].get("best_iteration")
    count = forest["iteration_indptr"][-1 if best is None else int(best) + 1]
    head, base = _head(learner)
    missing = np.float32(np.nan if model.missing is None else model.missing)
    return Structure(
        head=head,
        base=base,
        trees=[_tree(tree, score) for tree, score in zip(forest["trees"][:count], forest["tree_info"], strict=False)],
        precision=np.float32,
        encode=partial(_encode, missing),
        # Sparse input leaves out zeros, and what is left out is missing.
        stages=(Stage(breaks=[0.0]), FLOAT32_CAST, Stage(breaks=[float(missing)])),
    )


def _head(learner: dict[str, Any]) -> tuple[Head, Floats]:
    parameters = learner["learner_model_param"]
    objective = learner["objective"]["name"]
    base = np.array(json.loads(parameters["base_score"]), dtype=np.float32, ndmin=1)
    if parameters["num_target"] != "1":
        raise UnsupportedModelError("XGBoost with several targets cannot be read exactly")
    if objective == "binary:logistic":
        return Margin(expit, epsilon=_EPSILON), logit(base.astype(np.float64))
    if objective in ("multi:softprob", "multi:softmax"):
        classes = int(parameters["num_class"])
        return Argmax(epsilon=_EPSILON, classes=classes), np.broadcast_to(base, classes).astype(np.float64)
    raise UnsupportedModelError(f"XGBoost's objective {objective} cannot be read exactly")


def _tree(tree: dict[str, Any], score: int) -> Tree:
    if int(tree["tree_param"]["size_leaf_vector"]) > 1 or any(tree["split_type"]):
        raise UnsupportedModelError("XGBoost with vector leaves or categorical splits cannot be read exactly")
    numbers = np.array(tree["split_conditions"], dtype=np.float32).astype(np.float64)
    return Tree(
        np.array(tree["left_children"]),
        np.array(tree["right_children"]),
        np.array(tree["split_indices"]),
        np.nextafter(numbers, -np.inf),  # XGBoost goes left below the threshold, not at it
        np.array(tree["default_left"]),
        numbers[:, None],
        score,
    )


def _encode(missing: np.float32, inputs: Any) -> Floats:
    if sparse.issparse(inputs):
        stored = inputs.tocoo()
        values = np.full(inputs.shape, np.nan, dtype=np.float32)
        values[stored.row, stored.col] = stored.data
    else:
        values = dense(inputs).astype(np.float32)
    return np.where(values == missing, np.nan, values).astype(np.float64)


READERS = {"XGBClassifier": _classifier, "XGBRFClassifier": _classifier}
