"""This reads scikit-learn's histogram gradient boosting."""

from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit

from cfsolve.errors import UnsupportedModelError
from cfsolve.forms.ir.heads import Argmax, Head, Margin, Regression
from cfsolve.forms.ir.links import Link
from cfsolve.forms.readers.categories import bitset_codes, encoder_transforms
from cfsolve.forms.readers.parsed import ParsedEstimator, Tree, dense, require_few_leaves
from cfsolve.support.arrays import Floats, Indices

_LINKS: dict[str, Link] = {
    **dict.fromkeys(("squared_error", "absolute_error", "quantile"), np.positive),
    **dict.fromkeys(("poisson", "gamma"), np.exp),
}


def _read(model: Any) -> ParsedEstimator:
    require_few_leaves(sum(len(member.nodes) // 2 + 1 for iteration in model._predictors for member in iteration))
    base, head = model._baseline_prediction[0].astype(np.float64), _head(model)
    if model.is_categorical_ is None:
        return ParsedEstimator(head=head, base=base, trees=_trees(model, np.arange(model.n_features_in_)))
    columns = np.argsort(~model.is_categorical_, kind="stable")  # The model moves categorical columns first.
    return ParsedEstimator(
        head=head,
        base=base,
        trees=_trees(model, columns),
        encode=partial(_encode, model._preprocessor, np.argsort(columns)),
        column_transforms=encoder_transforms(model._preprocessor.named_transformers_["encoder"], model.is_categorical_),
    )


def _head(model: Any) -> Head:
    if model.loss == "log_loss":
        scores = model.n_trees_per_iteration_
        return Margin(expit) if scores == 1 else Argmax(classes=scores)
    if not isinstance(model.loss, str) or model.loss not in _LINKS:
        raise UnsupportedModelError(f"HistGradientBoosting with the loss {model.loss!r} cannot be read exactly")
    return Regression(_LINKS[model.loss])


def _trees(model: Any, columns: Indices) -> list[Tree]:
    return [_tree(member, columns, score) for iteration in model._predictors for score, member in enumerate(iteration)]


def _tree(member: Any, columns: Indices, score: int) -> Tree:
    nodes, sets = member.nodes, bitset_codes(member.raw_left_cat_bitsets)
    inner = nodes["is_leaf"] == 0
    by_category = np.flatnonzero(inner & (nodes["is_categorical"] != 0)).tolist()
    return Tree(
        np.where(inner, nodes["left"].astype(np.intp), -1),
        nodes["right"],
        columns[nodes["feature_idx"]],
        nodes["num_threshold"],
        nodes["missing_go_to_left"],
        nodes["value"][:, None],
        score,
        {node: (sets[nodes["bitset_idx"][node]], True) for node in by_category},
    )


def _encode(preprocessor: Any, positions: Indices, inputs: Any) -> Floats:
    """Run the model's own encoder of categories, and put the columns back in their original order."""
    return dense(preprocessor.transform(inputs))[:, positions]


READERS = dict.fromkeys(("HistGradientBoostingClassifier", "HistGradientBoostingRegressor"), _read)
