"""This reads scikit-learn's blends: votes, stacks, bags, one-versus-rest models, and calibration over folds.

Each gives its input to several models. Their outputs, as expressions of their scores, go into one head.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier
from sklearn.compose import ColumnTransformer
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import BaseDecisionTree

from cfsolve.errors import UnsupportedModelError
from cfsolve.forms.ir.expressions import Expression, Weights, summing_error
from cfsolve.forms.ir.heads import Argmax, Head, Layered, Regression, Votes
from cfsolve.forms.ir.transforms import Precision
from cfsolve.forms.ir.voting import HardVote, Shares
from cfsolve.forms.readers import calibration
from cfsolve.forms.readers.parsed import ParsedEstimator, epsilon_of, require_few_leaves
from cfsolve.forms.readers.parts import ParsedBlend, ParsedModel
from cfsolve.forms.readers.sklearn_targets import straight_line
from cfsolve.support.arrays import Floats

Read = Callable[[Any], ParsedModel]
# The members' error bounds are widened by this share of their scores, to cover a blend's own sums in each precision.
_SPARE = {np.float32: 2.0**-19, np.float64: 2.0**-36}


class _Part(NamedTuple):
    """This is one of a blend's models, with its head and its place among the blend's scores."""

    model: Any
    head: Head
    own: slice
    scores: Expression

    def outputs(self, method: str) -> Expression:
        """Return what the model's method gives. A classifier's `predict` gives 1 for its class, and 0 for the rest."""
        try:
            if method == "predict" and is_classifier(self.model):
                return self.head.decisions(len(self.model.classes_), self.scores)
            return self.head.expressed(method, self.scores)
        except UnsupportedModelError as error:
            name = type(self.model[-1] if hasattr(self.model, "steps") else self.model).__name__
            raise UnsupportedModelError(f"{name}'s {method} cannot be read exactly in a blend, as {error}") from None


Combine = Callable[[list[_Part]], Head]


def _blend(models: Sequence[Any], parts: Sequence[ParsedModel], combine: Combine) -> ParsedModel:
    members = [parsed for part in parts for _, parsed in part.members()]
    require_few_leaves(sum(len(tree.left) // 2 + 1 for parsed in members for tree in parsed.trees))
    spare = _SPARE[np.float32 if all(parsed.precision is np.float32 for parsed in members) else np.float64]
    edges = [0, *accumulate(part.score_count for part in parts)]
    join = partial(_joined, models, [slice(*ends) for ends in pairwise(edges)], combine, spare)
    return ParsedModel([], ParsedBlend([part.with_error(spare) for part in parts], join))


def _joined(
    models: Sequence[Any], slices: Sequence[slice], combine: Combine, spare: float, heads: Sequence[Head]
) -> Head:
    scores = Expression.scores(slices[-1].stop)
    head = combine([_Part(*each, scores[each[-1]]) for each in zip(models, heads, slices, strict=True)])
    if isinstance(head, Layered):
        head.spare = spare
    return head


def _precision(parts: Sequence[_Part]) -> Precision:
    """Return the dtype in which NumPy joins the parts' outputs."""
    return np.float32 if all(part.head.precision is np.float32 for part in parts) else np.float64


def _mean(outputs: Sequence[Expression], weights: Floats | None, precision: Precision, classes: int) -> Head:
    """Return the head of a weighted mean of probabilities, or of predicted numbers if there are no `classes`."""
    shares = np.full(len(outputs), 1 / len(outputs)) if weights is None else weights / weights.sum()
    matrix = np.kron(shares, np.eye(max(classes, 1)))
    mean = Expression.stack(outputs).mapped(matrix, rounding=summing_error(2 * len(outputs), precision))
    epsilon = epsilon_of(precision)
    return Layered(mean, Votes(classes, 1.0, epsilon) if classes else Regression(epsilon=epsilon))


def _class_count(model: Any, members: Sequence[Any]) -> int:
    """Count a blend's classes, of which a regressor has none. Every member must know them all."""
    classes = len(model.classes_) if is_classifier(model) else 0
    if any(is_classifier(member) and len(member.classes_) != classes for member in members):
        raise UnsupportedModelError(f"a {type(model).__name__} whose members' classes differ cannot be read exactly")
    return classes


def _vote(model: Any, read: Read) -> ParsedModel:
    members, given = model.estimators_, model._weights_not_none
    classes, weights = _class_count(model, members), None if given is None else np.array(given, dtype=np.float64)
    parts = list(map(read, members))
    if getattr(model, "voting", None) == "hard":
        if weights is not None and (weights < 0).any():
            raise UnsupportedModelError("a hard vote with a negative weight cannot be read exactly")
        return _blend(members, parts, partial(_hard_vote, weights, classes))
    return _blend(members, parts, partial(_soft_vote, given, classes))


def _soft_vote(weights: Sequence[float] | None, classes: int, parts: list[_Part]) -> Head:
    precision = _precision(parts) if weights is None else np.result_type(_precision(parts), np.asarray(weights)).type
    outputs = [part.outputs("predict_proba" if classes else "predict") for part in parts]
    return _mean(outputs, None if weights is None else np.array(weights, dtype=np.float64), precision, classes)


def _hard_vote(weights: Floats | None, classes: int, parts: list[_Part]) -> Head:
    members, decisions = [(part.head, part.own) for part in parts], [part.outputs("predict") for part in parts]
    return HardVote(members, np.ones(len(parts)) if weights is None else weights, classes, decisions)


def _bag(model: Any, read: Read) -> ParsedModel | None:
    members = model.estimators_
    if isinstance(members[0], BaseDecisionTree):
        return None  # A bag of trees is read as one forest.
    parts, blank = [], np.zeros((1, model.n_features_in_))
    as_array = FunctionTransformer(validate=True, accept_sparse=True).set_output(transform="default").fit(blank)
    for member, columns in zip(members, model.estimators_features_, strict=True):
        chosen = ColumnTransformer([("chosen", "passthrough", columns)]).set_output(transform="default").fit(blank)
        part = read(member)
        parts.append(part._replace(steps=[as_array, chosen, *part.steps]))
    return _blend(members, parts, partial(_bag_mean, _class_count(model, members)))


def _bag_mean(classes: int, parts: list[_Part]) -> Head:
    """Return a bag's head. A classifier without probabilities gives all of its share to the class that it predicts."""
    outputs = [part.outputs("predict_proba" if hasattr(part.model, "predict_proba") else "predict") for part in parts]
    return _mean(outputs, None, np.float64 if classes else _precision(parts), classes)


def _one_versus_rest(model: Any, read: Read) -> ParsedModel:
    if model.multilabel_:
        raise UnsupportedModelError("a OneVsRestClassifier with several labels for a row cannot be read exactly")
    parts = list(map(read, model.estimators_))
    if len(parts) > 1:
        return _blend(model.estimators_, parts, _ranked)
    if parts[0].wrappers:  # The model decides by its member's scores, and would ignore a threshold of the member's.
        raise UnsupportedModelError("a OneVsRestClassifier of two classes around a wrapper cannot be read exactly")
    return parts[0]


def _ranked(parts: list[_Part]) -> Head:
    """Return the head of one-versus-rest models: the highest decision value wins, or else the highest probability."""
    classes, epsilon, first = len(parts), epsilon_of(_precision(parts)), parts[0].model
    ranks = shares = None
    if hasattr(first, "predict_proba"):
        ranks = shares = Expression.stack([part.outputs("predict_proba")[-1:] for part in parts])
    if ranks is None or hasattr(first, "decision_function"):
        ranks = Expression.stack([part.outputs("decision_function") for part in parts])
    if shares is None:
        return Layered(ranks, Argmax("decision_function", epsilon, classes))
    return Layered(Expression.stack([ranks, shares]), Shares(classes, epsilon))


def _calibrated(model: Any, read: Read) -> ParsedModel | None:
    pairs = model.calibrated_classifiers_
    for pair in pairs:
        calibration.require_readable(pair)
    if len(pairs) == 1 and len(model.classes_) == 2:
        return None  # One monotone curve only wraps its model's head.
    members = [pair.estimator for pair in pairs]
    return _blend(members, list(map(read, members)), partial(_calibrated_mean, pairs))


def _calibrated_mean(pairs: Sequence[Any], parts: list[_Part]) -> Head:
    classes, (_, head, _, scores) = len(pairs[0].classes), parts[0]
    if len(pairs) == 1 and pairs[0].method == "temperature":
        logits = calibration.tempered_logits(pairs[0], head, scores)
        return Layered(logits, Argmax(epsilon=epsilon_of(head.precision), classes=classes))
    if len(pairs) == 1:
        shares = calibration.calibrated_shares(pairs[0], head, scores)
        return Layered(Expression.stack([shares, shares]), Shares(classes))
    outputs = [
        calibration.calibrated_probabilities(pair, part.head, part.scores)
        for pair, part in zip(pairs, parts, strict=True)
    ]
    return _mean(outputs, None, np.float64, classes)


def _stack(model: Any, read: Read) -> ParsedModel:
    final, members = read(model.final_estimator_), list(model.estimators_)
    line = final.parsed
    if not isinstance(line, ParsedEstimator) or line.coefficients is None or line.trees:
        raise UnsupportedModelError(
            f"a {type(model).__name__} under a {type(model.final_estimator_).__name__} cannot be read exactly "
            "(its final estimator must be a linear model or a network)"
        )
    parts, classes = list(map(read, members)), _class_count(model, members)
    passed = model.n_features_in_ if model.passthrough else 0
    # The final estimator's sums are split between the members' outputs and the columns that pass through.
    rounding = summing_error(line.coefficients.shape[1], line.precision)
    weights = Weights(line.coefficients, line.coefficient_errors + rounding * np.abs(line.coefficients))
    count = line.coefficients.shape[1] - passed
    sums = Expression(
        {None: Weights(weights.weights[:, :count], weights.errors[:, :count])},
        line.base,
        rounding * np.abs(line.base) + line.extra_error,
    )
    if passed:
        if any(step not in (None, "passthrough") for step in final.steps):
            raise UnsupportedModelError(
                "a stack with passthrough and steps in its final estimator cannot be read exactly"
            )
        columns: dict[str, Any] = {
            "coefficients": weights.weights[:, count:],
            "coefficient_errors": weights.errors[:, count:],
        }
        parts.append(ParsedModel([], replace(line, base=np.zeros(len(line.base)), head_for=None, **columns)))
        members.append(None)
    elif final.steps:
        sums = sums.of(straight_line(final.steps, count, line.precision))
    return _blend(members, parts, partial(_stacked, model.stack_method_, classes, sums, final))


def _stacked(methods: Sequence[str], classes: int, sums: Expression, final: ParsedModel, parts: list[_Part]) -> Head:
    members, passed = parts[: len(methods)], parts[len(methods) :]
    inputs = Expression.stack([_stack_inputs(*each, classes) for each in zip(members, methods, strict=True)])
    scores = sums.of(inputs)
    for part in passed:
        scores = Expression.stack([scores, part.scores]).mapped(np.tile(np.eye(len(scores)), 2))
    assert isinstance(final.parsed, ParsedEstimator)
    head, head_for = final.parsed.head, final.parsed.head_for
    if head_for is not None:
        assert final.parsed.coefficients is not None
        head = head_for(np.zeros((1, final.parsed.coefficients.shape[1]), dtype=_precision(members)))
    return Layered(scores, final.head(iter([head])))


def _stack_inputs(part: _Part, method: str, classes: int) -> Expression:
    """Return the columns that one member hands to the final estimator."""
    outputs = part.outputs(method)
    if method == "predict" and is_classifier(part.model):
        return outputs.mapped(np.asarray(part.model.classes_, dtype=np.float64))
    return outputs[1:] if method == "predict_proba" and classes == 2 else outputs


# Where one of these returns None, the model is read as a wrapper or as a single estimator.
BLENDS: dict[tuple[str, str], Callable[[Any, Read], ParsedModel | None]] = {
    ("sklearn", "CalibratedClassifierCV"): _calibrated,
    ("sklearn", "OneVsRestClassifier"): _one_versus_rest,
    **{
        ("sklearn", f"{name}{kind}"): reader
        for name, reader in (("Voting", _vote), ("Stacking", _stack), ("Bagging", _bag))
        for kind in ("Classifier", "Regressor")
    },
}
