"""This reads scikit-learn's decision trees, and the ensembles that are made of them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.ensemble._iforest import _average_path_length
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor, ExtraTreeClassifier, ExtraTreeRegressor

from cfsolve.errors import UnsupportedModelError
from cfsolve.forms.ir.heads import Argmax, Head, Margin, Regression, Votes
from cfsolve.forms.ir.links import scaled
from cfsolve.forms.ir.transforms import FLOAT32_CAST
from cfsolve.forms.readers.categories import bitset_codes, encoder_transforms
from cfsolve.forms.readers.parsed import CategorySet, ParsedEstimator, Tree, as_float32, dense, require_few_leaves
from cfsolve.forms.versions import has_native_categories
from cfsolve.support.arrays import Floats, Positions

_TREE_TYPES = (DecisionTreeClassifier, DecisionTreeRegressor, ExtraTreeClassifier, ExtraTreeRegressor)
_BITSET, _HASH = 1, 2  # These are the kinds of categorical split.


def _forest_classifier(model: Any) -> ParsedEstimator:
    members, classes = _members(model), len(model.classes_)
    trees = [_tree(model, member, _node_values(member)) for member in members]
    return _parsed(model, Votes(classes, len(members)), np.zeros(classes), trees)


def _forest_regressor(model: Any) -> ParsedEstimator:
    return _mean(model, [_tree(model, member, _node_values(member)) for member in _members(model)])


def _bagged_classifier(model: Any) -> ParsedEstimator:
    classes, trees = len(model.classes_), []
    for member, columns in zip(_members(model), model.estimators_features_, strict=True):
        votes = np.zeros((member.tree_.node_count, classes))
        votes[:, member.classes_] = _node_values(member)  # A sample may lack a class.
        trees.append(_on_columns(_tree(model, member, votes), columns))
    return _parsed(model, Votes(classes, len(trees)), np.zeros(classes), trees)


def _bagged_regressor(model: Any) -> ParsedEstimator:
    trees = [
        _on_columns(_tree(model, member, _node_values(member)), columns)
        for member, columns in zip(_members(model), model.estimators_features_, strict=True)
    ]
    return _mean(model, trees)


def _mean(model: Any, trees: list[Tree]) -> ParsedEstimator:
    return _parsed(model, Regression(scaled(np.positive, 1 / len(trees))), np.zeros(1), trees)


def _boosted_classifier(model: Any) -> ParsedEstimator:
    scores = model.estimators_.shape[1]
    link = scaled(expit, 2.0 if model.loss == "exponential" else 1.0)
    return _boosted(model, Margin(link) if scores == 1 else Argmax(classes=scores))


def _boosted_regressor(model: Any) -> ParsedEstimator:
    return _boosted(model, Regression())


def _boosted(model: Any, head: Head) -> ParsedEstimator:
    if model.init not in (None, "zero"):
        raise UnsupportedModelError("GradientBoosting with a custom init estimator cannot be read exactly")
    _require_few_leaves(model.estimators_.flat)
    trees = [
        _tree(model, member, model.learning_rate * _node_values(member), score)
        for iteration in model.estimators_
        for score, member in enumerate(iteration)
    ]
    base = model._raw_predict_init(np.zeros((1, model.n_features_in_), dtype=np.float32))[0]
    return _parsed(model, head, base, trees)


def _adaboost(model: Any) -> ParsedEstimator:
    classes = len(model.classes_)
    if classes == 1:
        return _parsed(model, Votes(1, 1.0), np.ones(1), [])
    # For each class that a member can vote for, this is what it adds to the logarithms of the probabilities.
    votes = np.array([[-2.0], [2.0]]) if classes == 2 else (classes * np.eye(classes) - 1) / (classes - 1) ** 2
    shares = model.estimator_weights_ / model.estimator_weights_.sum()
    trees = [
        _tree(model, member, share * votes[_node_values(member).argmax(axis=1)])
        for member, share in zip(_members(model), shares, strict=False)  # Boosting may have stopped early.
    ]
    head = Margin(expit) if classes == 2 else Argmax(classes=classes, decision_scale=classes - 1)
    return _parsed(model, head, np.zeros(votes.shape[1]), trees)


@dataclass(frozen=True)
class _Isolation(Margin):
    """The score is the sum of path lengths, and an inlier's paths are long."""

    usual_length: float = 1.0
    offset: float = -0.5

    def outputs(self, scores: Floats) -> Floats:
        return -(2 ** (-scores[:, 0] / self.usual_length)) - self.offset


def _isolation_forest(model: Any) -> ParsedEstimator:
    usual_length = len(model.estimators_) * float(_average_path_length([model._max_samples])[0])
    if not usual_length:
        raise UnsupportedModelError("an IsolationForest whose trees saw one row each cannot be read exactly")
    trees = []
    for i, member in enumerate(_members(model)):
        lengths = model._decision_path_lengths[i] + model._average_path_length_per_tree[i] - 1.0
        tree = _tree(model, member, lengths[:, None])
        sees_all = model._max_features == model.n_features_in_
        trees.append(tree if sees_all else _on_columns(tree, model.estimators_features_[i]))
    threshold = -usual_length * float(np.log2(-model.offset_))
    head = _Isolation(threshold=threshold, usual_length=usual_length, offset=float(model.offset_))
    return _parsed(model, head, np.zeros(1), trees)


def _members(model: Any) -> list[Any]:
    """Return an ensemble's trees, or a single tree as its own only member."""
    members = getattr(model, "estimators_", [model])
    for member in members:
        if type(member) not in _TREE_TYPES:
            raise UnsupportedModelError(f"a {type(model).__name__} of {type(member).__name__} cannot be read exactly")
        if member.n_outputs_ != 1:
            raise UnsupportedModelError(f"a {type(model).__name__} with several outputs cannot be read exactly")
    _require_few_leaves(members)
    return members


def _require_few_leaves(members: Iterable[Any]) -> None:
    require_few_leaves(sum(member.tree_.node_count // 2 + 1 for member in members))


def _node_values(member: Any) -> Floats:
    """Return what the tree predicts at each node: the classes' shares, or one number."""
    return member.tree_.value[:, 0, :]


def _tree(model: Any, member: Any, values: Floats, first_score: int = 0) -> Tree:
    tree = member.tree_
    return Tree(
        tree.children_left,
        tree.children_right,
        tree.feature,
        tree.threshold,
        tree.missing_go_to_left,
        values,
        first_score,
        _category_sets(model, tree) if has_native_categories(member) else {},
    )


def _on_columns(tree: Tree, columns: Positions) -> Tree:
    """Renumber the columns of a tree that was fitted on only some of them."""
    return tree._replace(column=columns[np.maximum(tree.column, 0)])


def _category_sets(model: Any, tree: Any) -> dict[int, CategorySet]:
    """Return the categories that go left at each node, whether it stores them as bits or routes them by a hash."""
    if not has_native_categories(model):
        raise UnsupportedModelError(f"a {type(model).__name__} of trees with native categories cannot be read exactly")
    inner, kinds, columns, bitsets = tree.children_left >= 0, tree.split_kind, tree.feature, tree._left_cat_bitset
    nodes = np.flatnonzero(inner & (kinds == _BITSET))
    sets = {node: (codes, True) for node, codes in zip(nodes.tolist(), bitset_codes(bitsets[nodes]), strict=True)}
    hashed = inner & (kinds == _HASH)
    for column in np.unique(columns[hashed]):
        nodes = np.flatnonzero(hashed & (columns == column))
        left = _mix(bitsets[nodes, :1] ^ np.arange(model._categorical_counts[column], dtype=np.uint32)) & 1
        listed = bitset_codes(np.packbits(left.astype(np.bool_), axis=1, bitorder="little"))
        sets |= {node: (codes, True) for node, codes in zip(nodes.tolist(), listed, strict=True)}
    return sets


def _mix(bits: NDArray[np.uint32]) -> NDArray[np.uint32]:
    """Compute the hash by which randomised trees route a category."""
    for shift, factor in ((16, 0x7FEB352D), (15, 0x846CA68B), (16, 1)):
        bits = (bits ^ (bits >> shift)) * np.uint32(factor)
    return bits


def _parsed(model: Any, head: Head, base: Floats, trees: list[Tree]) -> ParsedEstimator:
    parsed = ParsedEstimator(
        head=head, base=base, trees=trees, encode=partial(_encode, model), transforms=(FLOAT32_CAST,)
    )
    if has_native_categories(model):
        return replace(parsed, column_transforms=encoder_transforms(model._categorical_encoder, model.is_categorical_))
    return replace(parsed, encode_stored=as_float32)


def _encode(model: Any, inputs: Any) -> Floats:
    numbers = model._preprocess_X(inputs, reset=False) if has_native_categories(model) else dense(inputs)
    return numbers.astype(np.float32).astype(np.float64)


_FORESTS = ("DecisionTree", "ExtraTree", "RandomForest", "ExtraTrees")
READERS = {
    **{f"{name}Classifier": _forest_classifier for name in _FORESTS},
    **{f"{name}Regressor": _forest_regressor for name in _FORESTS},
    "BalancedRandomForestClassifier": _forest_classifier,  # This one, from imbalanced-learn, differs only in training.
    "BaggingClassifier": _bagged_classifier,
    "BaggingRegressor": _bagged_regressor,
    "GradientBoostingClassifier": _boosted_classifier,
    "GradientBoostingRegressor": _boosted_regressor,
    "AdaBoostClassifier": _adaboost,
    "IsolationForest": _isolation_forest,
}
