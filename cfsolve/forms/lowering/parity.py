"""Compares a form with the real model.

Both provers trust the form, and `predict` confirms only that an answer is valid, so this is what keeps a misread
model from giving a wrong `optimal` or `infeasible`.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from cfsolve.errors import UnsupportedModelError
from cfsolve.forms.ir.cells import locate
from cfsolve.forms.ir.form import Form
from cfsolve.forms.ir.heads import Head
from cfsolve.forms.lowering.domain import held
from cfsolve.forms.lowering.traced_model import TracedModel
from cfsolve.forms.lowering.trees import TreeBuilder
from cfsolve.models.predictor import ModelCallError, Predictor, quietly
from cfsolve.problem.layout import Layout, Points
from cfsolve.schema.features import Numeric
from cfsolve.support.arrays import Floats

_ROWS = 400


def check_parity(form: Form, builder: TreeBuilder, layout: Layout, models: Sequence[TracedModel]) -> None:
    random = np.random.default_rng(0)
    points = _typical_points(form, builder, layout, random)
    if len(form.trees.nodes):
        _move_to_thresholds(points[: _ROWS * 3 // 4], form, builder, random)
    with_gaps = points[: _ROWS // 4].copy()
    for f in sorted(frozenset.intersection(*(traced.takes_missing(layout) for traced in models))):
        with_gaps[random.random(len(with_gaps)) < 0.3, f] = np.nan
    _compare(form, layout, models, np.concatenate([points, with_gaps]))


def _typical_points(form: Form, builder: TreeBuilder, layout: Layout, random: np.random.Generator) -> Points:
    points = np.empty((_ROWS, len(layout.features)))
    for f, feature in enumerate(layout.features):
        if isinstance(feature, Numeric):
            on_grid = feature.grid.values(feature.grid.floor(feature.percentiles))
            points[:, f] = held(layout, f, on_grid)[random.integers(len(on_grid), size=_ROWS)]
        else:
            points[:, f] = random.integers(len(layout.levels[f]), size=_ROWS)
    return np.where(form.cells.usable[locate(form.cells, points)], points, builder.base)


def _move_to_thresholds(points: Points, form: Form, builder: TreeBuilder, random: np.random.Generator) -> None:
    """Send each point down a random path of a random tree, as close to each threshold as its dtype allows."""
    lower = np.concatenate([[], *(np.append(np.nan, ranges.lower) for ranges in builder.ranges.values())])
    rows = np.arange(len(points))
    positions = random.choice(form.trees.trees["root"], len(points))
    while (inner := positions >= 0).any():
        rows, nodes = rows[inner], form.trees.nodes[positions[inner]]
        goes_left = random.random(len(rows)) < 0.5
        axes = form.cells.axes[nodes["feature"]]
        cuts = np.flatnonzero(axes["numeric"] & (nodes["test"] < axes["stop"] - 1))
        cells = nodes["test"][cuts] + ~goes_left[cuts]
        values = np.where(goes_left[cuts], form.cells.upper[cells], lower[cells])
        usable = form.cells.usable[cells]
        points[rows[cuts][usable], nodes["feature"][cuts][usable]] = values[usable]
        positions = np.where(goes_left, nodes["left"], nodes["right"])


def _compare(form: Form, layout: Layout, models: Sequence[TracedModel], points: Points) -> None:
    scores, errors = form.scores_and_errors(points)
    for traced, (head, columns) in zip(models, form.heads, strict=True):
        try:
            with quietly():
                agree = _agrees(traced.predictor, head, layout, points, scores[:, columns], errors[:, columns])
        except ModelCallError as error:
            raise UnsupportedModelError(f"on values that the schema allows, {error}") from error
        if not agree:
            raise UnsupportedModelError(
                f"this {type(traced.predictor.model).__name__} does not predict as it was read to, "
                "perhaps because its library has changed"
            )


def _agrees(predictor: Predictor, head: Head, layout: Layout, points: Points, scores: Floats, errors: Floats) -> bool:
    outputs = head.outputs(scores)
    actual = predictor.call(head.method, layout, points)
    if actual.shape != outputs.shape:
        return False
    # How far the outputs and the label can move within the scores' rounding error.
    margins = 2 * errors + 8 * head.epsilon * (1 + np.abs(scores))
    allowance = sum(np.abs(head.outputs(other) - outputs) for other in _nudged(scores, margins))
    if not (np.abs(actual - outputs) <= allowance + 1e-9 + 4 * head.epsilon).all():
        return False
    if predictor.classes is None:
        return True
    labels = head.classify(scores)
    clear = np.logical_and.reduce([head.classify(other) == labels for other in _nudged(scores, margins)])
    expected = np.array(predictor.classes, dtype=object)[labels]
    return bool((predictor.call("predict", layout, points) == expected)[clear].all())


def _nudged(scores: Floats, margins: Floats) -> Iterator[Floats]:
    """The scores with each one in turn moved down and up."""
    return (scores + sign * margins * unit for unit in np.eye(scores.shape[1]) for sign in (-1, 1))
