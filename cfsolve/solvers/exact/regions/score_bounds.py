"""Bounds a form's scores on boxes of grid indices and codes."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from cfsolve.solvers.boxes import Box, Varied, as_array
from cfsolve.solvers.exact.envelopes import ROUNDING
from cfsolve.solvers.exact.goals import Goals
from cfsolve.solvers.exact.regions.affine import AffineBounds
from cfsolve.solvers.exact.regions.leaf_boxes import LeafBoxes
from cfsolve.solvers.exact.tables import FormTables
from cfsolve.support.arrays import Flags, Floats, Integers

_MOST_NUMBERS = 2**20  # The boxes that are bounded together have about this many leaves' scores in all.


class BoxScores(NamedTuple):
    bounds: AffineBounds
    # By box and axis, this says how much the scores vary along the axis. It is 0 only where they do not.
    variation: Floats


class ScoreBounds:
    """A box is given by the first place, and the place past the last, on each line of a larger box."""

    def __init__(self, tables: FormTables, varied: Varied, outer: Box) -> None:
        form, count = tables.form, len(tables.form.base)
        self._form, self._varied = form, varied
        zeros = np.zeros(count)
        each_score = Goals(np.eye(count), zeros, zeros, zeros, np.array([0, count], dtype=np.int64), count)
        self._leaves = LeafBoxes(tables, each_score, varied, outer)
        self._tree_scores = np.flatnonzero(self._leaves.gains.any(axis=0))
        self._gains = self._leaves.gains[:, self._tree_scores]
        self._tree_starts = np.flatnonzero(np.diff(self._leaves.tree, prepend=-1))
        self.most_boxes = max(_MOST_NUMBERS // max(self._gains.size, 1), 1)
        terms, errors = (np.delete(each[0], varied.features, axis=0) for each in form.terms.at(varied.point[None]))
        self._fixed, self._fixed_error = form.base + terms.sum(axis=0), form.error + errors.sum(axis=0)
        self._range_term = cache(self._term_on_range)

    def of(self, whole: Box, starts: Integers, stops: Integers) -> BoxScores:
        parts = [
            [line[start:stop] for start, stop in zip(starts[:, axis].tolist(), stops[:, axis].tolist(), strict=True)]
            for axis, line in enumerate(whole)
        ]
        terms = np.array([[self._term(axis, line) for line in lines] for axis, lines in enumerate(parts)])
        middles, slopes, deviations, errors = terms.transpose(2, 1, 0, 3)
        middle, radius = self._fixed + middles.sum(axis=1), self._fixed_error + (deviations + errors).sum(axis=1)
        variation = (np.abs(slopes) + deviations).sum(axis=2)
        if len(self._tree_scores):
            meets, covers = np.stack([self._leaves_on(axis, lines) for axis, lines in enumerate(parts)], axis=2)
            live = meets.all(axis=1)
            low = np.minimum.reduceat(np.where(live[..., None], self._gains, np.inf), self._tree_starts, 1).sum(axis=1)
            high = np.maximum.reduceat(np.where(live[..., None], self._gains, -np.inf), self._tree_starts, 1).sum(
                axis=1
            )
            middle[:, self._tree_scores] += (low + high) / 2
            radius[:, self._tree_scores] += (high - low) / 2
            cut = (live[:, None] & ~covers).sum(axis=2)
            variation += cut / np.maximum(cut.sum(axis=1), 1)[:, None] * ((high - low).sum(axis=1) + ROUNDING)[:, None]
        return BoxScores(AffineBounds(middle, slopes, radius), variation)

    def _term(self, axis: int, line: Sequence[int]) -> Floats:
        """Return a term's middle, slope, greatest distance from that line, and rounding error, each by score."""
        if isinstance(line, range):
            return self._range_term(axis, *sorted((line[0], line[-1])))
        terms = self._form.terms
        start, stop = terms.cells.axes[["start", "stop"]][self._varied.features[axis]].tolist()
        cells = np.minimum(start + as_array(line), stop - 1)
        low, high = terms.intercept[cells].min(axis=0), terms.intercept[cells].max(axis=0)
        return np.array([(low + high) / 2, np.zeros_like(low), (high - low) / 2, terms.error[cells].max(axis=0)])

    def _term_on_range(self, axis: int, first: int, last: int) -> Floats:
        """A term is a line on each cell, so it is furthest from its chord at the end of one."""
        terms, grid = self._form.terms, self._varied.grids[axis]
        block = terms.cells.of(self._varied.features[axis])
        cuts = grid.floor(terms.cells.upper[block][1:-1])
        inner = cuts[(first <= cuts) & (cuts < last)]
        indices = np.concatenate([[first], inner, inner + 1, [last]]).astype(np.int64)
        cells, values = block.start + 1 + np.searchsorted(cuts, indices), grid.values(indices)[:, None]
        heights = terms.intercept[cells] + terms.slope[cells] * values
        places = 2 * (values - values[0]) / ((values[-1, 0] - values[0, 0]) or 1.0) - 1
        slope = (heights[-1] - heights[0]) / 2
        low, high = (extreme(heights - slope * places, axis=0) for extreme in (np.min, np.max))
        errors = terms.error[cells] + terms.error_slope[cells] * np.abs(values) + ROUNDING * np.abs(heights)
        return np.array([(low + high) / 2, slope, (high - low) / 2, errors.max(axis=0)])

    def _leaves_on(self, axis: int, lines: list[Sequence[int]]) -> Flags:
        """Say, by line and leaf, whether some entry of the line leads to the leaf, and then whether all do."""
        if axis in self._leaves.levels:
            members = [self._leaves.levels[axis][:, list(line)] for line in lines]
            return np.array([[each.any(axis=1) for each in members], [each.all(axis=1) for each in members]])
        low, high = self._leaves.ends[axis]
        first, last = np.sort([(line[0], line[-1]) for line in lines]).T[..., None]
        return np.array([np.maximum(low, first) <= np.minimum(high, last), (low <= first) & (last <= high)])
