"""The parity check compares a form with the real model.

Both provers trust the form, and `predict` confirms only that an answer is valid, so this is what keeps a misread
model from giving a wrong `optimal` or `infeasible`.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from cfsolve.errors import UnsupportedModelError
from cfsolve.forms.ir.cells import locate
from cfsolve.forms.ir.form import Form
from cfsolve.forms.ir.heads import Head
from cfsolve.forms.ir.samples import ParitySample
from cfsolve.forms.lowering.domain import held
from cfsolve.forms.lowering.traced_model import TracedModel, members_of
from cfsolve.forms.lowering.trees import TreeBuilder
from cfsolve.models.predictor import Predictor
from cfsolve.models.turns import quietly
from cfsolve.problem.layout import Layout, Points
from cfsolve.schema.features import Numeric
from cfsolve.support.arrays import Floats, Values

_ROWS = 400
_MOST_ROWS = 4000  # Up to this number, the sample grows until it holds every category.
_ROWS_PER_CALL = 500


def check_parity(form: Form, builder: TreeBuilder, layout: Layout, models: Sequence[TracedModel]) -> list[ParitySample]:
    """Refuse any model that does not predict as the form says, and return what each gave on the sample."""
    random = np.random.default_rng(0)
    points = _typical_points(form, builder, layout, random)
    if len(form.trees.nodes):
        _move_to_thresholds(points[: _ROWS * 3 // 4], form, builder, random)
    _move_to_grids(points, builder, models)
    with_gaps = points[: _ROWS // 4].copy()
    for f in sorted(frozenset.intersection(*(traced.takes_missing(layout) for traced in models))):
        with_gaps[random.random(len(with_gaps)) < 0.3, f] = np.nan
    points = np.concatenate([points, with_gaps])
    scores, errors = form.scores_and_errors(points)
    errors = np.broadcast_to(errors, scores.shape)
    return [
        _compare(traced.predictor, head, layout, points, scores[:, columns], errors[:, columns])
        for traced, (head, columns) in zip(models, form.heads, strict=True)
    ]


def require_parity(form: Form, predictor: Predictor, layout: Layout, points: Points) -> None:
    """Refuse the form's first model unless it predicts on these points as the form says."""
    (head, own), (scores, errors) = form.heads[0], form.scores_and_errors(points)
    _compare(predictor, head, layout, points, scores[:, own], np.broadcast_to(errors, scores.shape)[:, own])


def _typical_points(form: Form, builder: TreeBuilder, layout: Layout, random: np.random.Generator) -> Points:
    """Draw each feature's value from those that are common in the data and that the models take."""
    rows = min(max([_ROWS, *map(len, layout.levels.values())]), _MOST_ROWS)
    points = np.empty((rows, len(layout.features)))
    for f, feature in enumerate(layout.features):
        if isinstance(feature, Numeric):
            on_grid = feature.grid.values(feature.grid.floor(feature.percentiles))
            points[:, f] = held(layout, f, on_grid)[random.integers(len(on_grid), size=rows)]
        else:
            levels = len(layout.levels[f])
            points[:, f] = random.permutation(max(rows, levels))[:rows] % levels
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
        cells = nodes["test"][cuts] + np.where(goes_left[cuts], 0, 1)
        values = np.where(goes_left[cuts], form.cells.upper[cells], lower[cells])
        usable = form.cells.usable[cells]
        points[rows[cuts][usable], nodes["feature"][cuts][usable]] = values[usable]
        positions = np.where(goes_left, nodes["left"], nodes["right"])


def _move_to_grids(points: Points, builder: TreeBuilder, models: Sequence[TracedModel]) -> None:
    """Replace each value that an opaque step was not run on by one of the same range that it was."""
    for table in filter(None, (member.tabulation for member in members_of(models))):
        for f in table.columns:
            ranges, values = builder.ranges[f], points[:, f]
            known = ranges.probes[1, np.searchsorted(ranges.upper, values)]
            points[:, f] = np.where(table.lacks(f, values), known, values)


def _compare(
    predictor: Predictor, head: Head, layout: Layout, points: Points, scores: Floats, errors: Floats
) -> ParitySample:
    """Hold one model's outputs, its classes and the inequalities for those classes to the real model."""

    def call(method: str) -> Values:
        batches = np.array_split(points, math.ceil(len(points) / _ROWS_PER_CALL))
        with quietly():
            return np.concatenate([predictor.call(method, layout, batch) for batch in batches])

    sample = ParitySample(type(predictor.model).__name__, scores, errors, call(head.method))
    last, scores, errors = head.without_layers(scores, errors)
    # The real model's scores may be this far from the form's.
    slack = 2 * errors + 8 * head.epsilon * (1 + np.abs(scores))
    if predictor.classes is None or head.method != "predict":  # A hard vote has no output but its class.
        with np.errstate(all="ignore"):
            _require(_outputs_agree(last, scores, slack, sample.outputs), sample)
    if predictor.classes is not None:
        classes, predicted, labels = np.array(predictor.classes, dtype=object), call("predict"), last.classify(scores)
        clear = np.logical_and.reduce([last.classify(other) == labels for other in _nudged(scores, slack)])
        _require(predicted.shape == labels.shape and (predicted == classes[labels])[clear].all(), sample)
        for winner, label in enumerate(predictor.classes):
            # One rival on each side covers both rules for a tie, without the square of the classes.
            rivals = tuple(rival for rival in (winner - 1, winner + 1) if 0 <= rival < len(classes))
            sample.require_covered(head.wins((winner,), rivals), predicted == label)
    return sample


def _outputs_agree(head: Head, scores: Floats, slack: Floats, real_outputs: Values) -> bool:
    """Say whether the real outputs are as near to the form's as a change of `slack` in the scores can explain."""
    outputs = head.outputs(scores)
    if real_outputs.shape != outputs.shape:
        return False
    allowance = sum(np.abs(head.outputs(other) - outputs) for other in _nudged(scores, slack))
    return bool((np.abs(real_outputs - outputs) <= allowance + 1e-9 + 4 * head.epsilon).all())


def _require(agrees: bool, sample: ParitySample) -> None:
    if not agrees:
        raise UnsupportedModelError(
            f"this {sample.model_name} does not predict as it was read to, perhaps because its library has changed"
        )


def _nudged(scores: Floats, slack: Floats) -> Iterator[Floats]:
    """Yield the scores with each one in turn moved down and up."""
    return (scores + sign * slack * unit for unit in np.eye(scores.shape[1]) for sign in (-1, 1))
