"""Proves how far a box extends along one axis, for a target that is not linear in the scores.

It is a branch and bound that takes the boxes nearest to the plan first. A box whose bounds decide nothing is halved,
and the model decides the points that rounding leaves open.
"""

from collections.abc import Callable

import numpy as np

from cfsolve.solvers.backend import Clock
from cfsolve.solvers.boxes import Box, Scan, Varied
from cfsolve.solvers.exact.goals import Conditions
from cfsolve.solvers.exact.regions.affine import AffineBounds, bound_outputs
from cfsolve.solvers.exact.regions.box_scan import count_usable
from cfsolve.solvers.exact.regions.score_bounds import ScoreBounds
from cfsolve.solvers.exact.tables import FormTables
from cfsolve.support.arrays import Flags, Floats, Integers

_BOXES_AT_ONCE = 64


class ExpressionScanner:
    """Scans boxes against a target. No point meets it without `needed`, and every point does with `enough`."""

    def __init__(
        self,
        tables: FormTables,
        needed: Conditions,
        enough: Conditions,
        varied: Varied,
        outer: Box,
        accepts: Callable[[Floats], Flags],
    ) -> None:
        self._form, self._varied, self._accepts = tables.form, varied, accepts
        self._needed, self._enough = needed, enough
        self._scores = ScoreBounds(tables, varied, outer)
        # A class may lose with this much slack, since the inequalities between classes are widened too.
        self._widening = 16 * max(head.epsilon for head, _ in tables.form.heads)

    def scan(self, box: Box, axis: int, clock: Clock) -> Scan:
        failing = count_usable(self._form, self._varied, axis, box[axis])
        # Each open box has its first places, and those past its last. The newest comes first among equals.
        boxes = np.array([[[0] * len(box), list(map(len, box))]], dtype=np.int64)
        at_once = min(_BOXES_AT_ONCE, self._scores.most_boxes)
        while len(boxes := boxes[boxes[:, 0, axis] < failing]):
            boxes = boxes[np.argsort(boxes[:, 0, axis], kind="stable")]
            if clock.left <= 0:
                return Scan(int(boxes[0, 0, axis]), proved=False)
            boxes[:, 1, axis] = np.minimum(boxes[:, 1, axis], failing)
            halves, failing = self._visit(box, axis, boxes[:at_once], failing)
            boxes = np.concatenate([halves, boxes[at_once:]])
        return Scan(failing, proved=True)

    def _visit(self, whole: Box, axis: int, boxes: Integers, failing: int) -> tuple[Integers, int]:
        """Return the halves of the undecided boxes, and the first place at which a point is now known to fail."""
        starts, stops = boxes[:, 0], boxes[:, 1]
        scores, variation = self._scores.of(whole, starts, stops)
        with np.errstate(all="ignore"):
            slacks = bound_outputs(self._needed.slacks, scores)
            room = slacks if self._enough is self._needed else bound_outputs(self._enough.slacks, scores)
        fails = ~_some_goal(self._needed, ~(slacks.middle + slacks.spread < 0))
        undecided = ~fails & ~_some_goal(self._enough, room.middle - room.spread > self._widening)
        failing = int(starts[fails, axis].min(initial=failing))
        # Only a model of trees gives the same output wherever the scores are the same.
        can_split = (stops - starts > 1) & (self._form.has_terms | (variation > 0))
        for places in starts[undecided & ~can_split.any(axis=1)].tolist():
            entries = np.array([[line[place] for line, place in zip(whole, places, strict=True)]])
            if places[axis] < failing and not self._accepts(self._varied.points(entries))[0]:
                failing = places[axis]
        chosen = np.where(can_split, self._influence(slacks, variation), -1.0).argmax(axis=1)
        split = undecided & can_split.any(axis=1)
        return _halves(boxes[split], chosen[split]), failing

    def _influence(self, slacks: AffineBounds, variation: Floats) -> Floats:
        """Estimate, by box and axis, how much the axis adds to the spread of the slacks that are undecided."""
        is_open = ~(np.abs(slacks.middle) > slacks.spread + self._widening)
        shares = variation / np.maximum(variation.sum(axis=1, keepdims=True), np.finfo(np.float64).tiny)
        by_slack = np.abs(slacks.slopes) + shares[..., None] * slacks.radius[:, None]
        is_open |= ~is_open.any(axis=1, keepdims=True)
        return np.nan_to_num(np.where(is_open[:, None], by_slack, 0.0).sum(axis=2))


def _some_goal(conditions: Conditions, holds: Flags) -> Flags:
    return np.logical_and.reduceat(holds, conditions.goals.start[:-1], axis=1).any(axis=1)


def _halves(boxes: Integers, axes: Integers) -> Integers:
    near, far, rows = boxes.copy(), boxes.copy(), np.arange(len(boxes))
    near[rows, 1, axes] = far[rows, 0, axes] = boxes[rows, :, axes].sum(axis=1) // 2
    return np.concatenate([near, far])
