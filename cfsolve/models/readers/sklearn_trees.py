"""scikit-learn's decision trees, forests and gradient boosting."""

from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit

from cfsolve.errors import UnsupportedModelError
from cfsolve.models.heads import Argmax, Head, Margin, Votes
from cfsolve.models.stages import FLOAT32_CAST, Floats
from cfsolve.models.structure import Structure, Tree, dense


def _forest_classifier(model: Any) -> Structure:
    members = getattr(model, "estimators_", [model])
    classes = len(model.classes_)
    trees = [_tree(member, member.tree_.value[:, 0, :]) for member in members]
    return _structure(Votes(classes, len(members)), np.zeros(classes), trees)


def _boosted_classifier(model: Any) -> Structure:
    if model.init not in (None, "zero"):
        raise UnsupportedModelError("GradientBoosting with a custom init estimator cannot be read exactly")
    trees = [
        _tree(member, model.learning_rate * member.tree_.value[:, 0, :], score)
        for stage in model.estimators_
        for score, member in enumerate(stage)
    ]
    base = model._raw_predict_init(np.zeros((1, model.n_features_in_), dtype=np.float32))[0]
    link = partial(_scaled_expit, 2.0 if model.loss == "exponential" else 1.0)
    head = Margin(link) if len(base) == 1 else Argmax(classes=len(base))
    return _structure(head, base, trees)


def _scaled_expit(scale: float, scores: Floats) -> Floats:
    return expit(scale * scores)


def _tree(member: Any, values: Floats, first_score: int = 0) -> Tree:
    tree = member.tree_
    if np.any(getattr(tree, "split_kind", np.zeros(tree.node_count))[tree.children_left >= 0]):
        raise UnsupportedModelError("a tree with native categorical splits cannot be read exactly")
    return Tree(
        tree.children_left,
        tree.children_right,
        tree.feature,
        tree.threshold,
        tree.missing_go_to_left,
        values,
        first_score,
    )


def _structure(head: Head, base: Floats, trees: list[Tree]) -> Structure:
    return Structure(head=head, base=base, trees=trees, encode=_encode, stages=(FLOAT32_CAST,))


def _encode(inputs: Any) -> Floats:
    return dense(inputs).astype(np.float32).astype(np.float64)


READERS = {
    "DecisionTreeClassifier": _forest_classifier,
    "ExtraTreeClassifier": _forest_classifier,
    "RandomForestClassifier": _forest_classifier,
    "ExtraTreesClassifier": _forest_classifier,
    "GradientBoostingClassifier": _boosted_classifier,
}
