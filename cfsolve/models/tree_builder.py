"""Rewrites splits on an estimator's columns as tests on raw features' cells."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cfsolve.errors import CfsolveError, UnsupportedModelError
from cfsolve.kernel import Array
from cfsolve.layout import Layout, Points
from cfsolve.limits import MAX_LEAVES
from cfsolve.models.cells import (
    Cells,
    Ranges,
    base_point,
    level_probes,
    number_cells,
    range_probes,
    split_ranges,
    usable_levels,
)
from cfsolve.models.part import Part
from cfsolve.models.splits import Splits, Tests
from cfsolve.models.stages import Floats
from cfsolve.models.trees import NODE, TREE, Trees


class _LevelTests(NamedTuple):
    part: Part
    column: int
    tests: Tests


class TreeBuilder:
    """Does the costly, numeric half once for a set of dtypes; `build` adds the levels of a batch."""

    def __init__(self, layout: Layout, parts: Sequence[Part], first_scores: Sequence[int]) -> None:
        self._parts = parts
        all_splits = self._flatten(first_scores)
        cuts = [part.raw_cuts(layout, splits.thresholds()) for part, splits in zip(parts, all_splits, strict=True)]
        self.ranges = split_ranges(layout, parts, cuts)
        levels = usable_levels(layout, parts)
        cells, self.base = number_cells(self.ranges, levels), base_point(layout, self.ranges, levels)
        self._nodes = np.empty(sum(map(len, all_splits)), dtype=NODE)
        self._links: list[Array] = []  # further nodes, for splits that cut a feature in several places
        self._level_tests: dict[int, list[_LevelTests]] = {}
        for part, splits in zip(parts, all_splits, strict=True):
            if len(splits):
                self._rewrite(layout, cells, self.base, part, splits)
        if self._links:
            self._nodes = np.concatenate([self._nodes, *self._links], dtype=NODE)
        self._links = []

    def build(self, layout: Layout) -> tuple[Cells, Trees]:
        levels = usable_levels(layout, self._parts)
        base = base_point(layout, self.ranges, levels)
        entries = {f: level_probes(levels[f], base[f]) for f in self._level_tests}
        # Only the tested columns: all of a one-hot encoding would take the square of its categories.
        tested = [each for all_tests in self._level_tests.values() for each in all_tests]
        responses = {
            part: part.respond(layout, base, entries, {each.column for each in tested if each.part is part})
            for part in self._parts
        }
        masks = [np.zeros(0, dtype=np.int64)]
        mask_start = np.zeros(len(layout.features), dtype=np.int64)
        size = 0
        for f, all_tests in self._level_tests.items():
            mask_start[f] = size
            for part, column, tests in all_tests:
                masks.append(_pack(tests.goes_left(responses[part][column][None])))
                size += len(masks[-1])
        trees = Trees(self._trees, self._nodes, self._values, np.concatenate(masks), mask_start)
        return number_cells(self.ranges, levels), trees

    def _flatten(self, first_scores: Sequence[int]) -> list[Splits]:
        every_tree = [tree for part in self._parts for tree in part.structure.trees]
        leaf_count = sum(int((tree.left < 0).sum()) for tree in every_tree)
        if leaf_count > MAX_LEAVES:
            raise CfsolveError(
                f"The model has {leaf_count:,} leaves, and the limit is {MAX_LEAVES:,}. "
                "Fit fewer or shallower trees, or use backend='genetic'."
            )
        self._values = np.zeros((leaf_count, max((tree.values.shape[1] for tree in every_tree), default=1)))
        all_splits: list[Splits] = []
        described = []
        leaf = 0
        for part, first_score in zip(self._parts, first_scores, strict=True):
            all_splits.append(Splits(part.structure.trees, sum(map(len, all_splits)), leaf))
            for tree, root in zip(part.structure.trees, all_splits[-1].roots, strict=True):
                values = tree.values[tree.left < 0]
                self._values[leaf : leaf + len(values), : values.shape[1]] = values
                described.append((root, first_score + tree.first_score, values.shape[1]))
                leaf += len(values)
        self._trees = np.array(described, dtype=TREE)
        return all_splits

    def _rewrite(self, layout: Layout, cells: Cells, base: Points, part: Part, splits: Splits) -> None:
        features = part.features(layout)
        tested = {f: self.ranges[f] for f in np.unique(features[splits.column]).tolist() if f in self.ranges}
        at_lower, at_upper = (part.respond(layout, base, ends) for ends in range_probes(layout, tested, base))
        when_missing = part.respond_to_missing(layout, base, tested)
        nodes = self._nodes[splits.first : splits.first + len(splits)]
        nodes["feature"], nodes["left"], nodes["right"] = features[splits.column], splits.left, splits.right
        nodes["missing"] = splits.left
        for column, chosen in splits.by_column():
            f, tests = int(features[column]), splits.tests.take(chosen)
            if f in tested:
                values = _agreed_values(at_lower[column], at_upper[column], tested[f], tests, layout.features[f].name)
                missing_left = tests.goes_left(np.array([[when_missing.get(column, np.nan)]]))[:, 0]
                nodes["missing"][chosen] = np.where(missing_left, splits.left[chosen], splits.right[chosen])
                self._cut(nodes, chosen, tests, values, cells.of(f))
            else:
                earlier = self._level_tests.setdefault(f, [])
                distinct, position = tests.distinct()
                nodes["test"][chosen] = position + sum(len(each.tests.threshold) for each in earlier)
                earlier.append(_LevelTests(part, column, distinct))

    def _cut(self, nodes: Array, chosen: NDArray[np.intp], tests: Tests, values: Floats, cells: slice) -> None:
        """Give each split one node for every place where it changes side along the feature."""
        starts = _possible_turns(values, tests)
        left = tests.goes_left(values[starts])
        child = np.where(left, nodes["left"][chosen, None], nodes["right"][chosen, None])
        # A split that never changes side sends every range to its left.
        nodes["test"][chosen] = cells.stop - 1
        nodes["left"][chosen] = nodes["right"][chosen] = child[:, 0]
        split, turn = np.nonzero(left[:, 1:] != left[:, :-1])
        chain = nodes[chosen[split]]
        chain["test"] = cells.start + starts[split, turn + 1]
        chain["left"], chain["right"] = child[split, turn], child[split, turn + 1]
        is_link = np.diff(split, prepend=-1) == 0
        first_link = len(self._nodes) + sum(map(len, self._links))
        chain["right"][np.flatnonzero(is_link) - 1] = first_link + np.arange(is_link.sum())
        nodes[chosen[split[~is_link]]] = chain[~is_link]
        if is_link.any():
            self._links.append(chain[is_link])


def _agreed_values(at_lower: Floats, at_upper: Floats, ranges: Ranges, tests: Tests, name: object) -> Floats:
    """A column's value in each range, once both ends are seen to pass the same tests."""
    thresholds = np.unique(tests.threshold)
    agree = np.searchsorted(thresholds, at_lower) == np.searchsorted(thresholds, at_upper)
    if (tests.category_set >= 0).any():
        agree &= at_lower == at_upper
    missing = np.isnan(at_lower), np.isnan(at_upper)
    if not np.where(missing[0] | missing[1], missing[0] & missing[1], agree).all():
        raise UnsupportedModelError(f"the pipeline does not treat {name!r} as its steps were read to")
    # An unusable range takes a neighbour's value, so that it adds no turn.
    neighbour = np.maximum.accumulate(np.where(ranges.usable, np.arange(len(at_upper)), ranges.usable.argmax()))
    return at_upper[neighbour]


def _possible_turns(values: Floats, tests: Tests) -> NDArray[np.intp]:
    """For each test, in rising order, the ranges at which its outcome might differ from the range before."""
    rise = np.nan_to_num(np.sign(np.diff(values)))
    ends_run = np.diff(np.isnan(values))
    moving = np.flatnonzero(rise)
    by_category = (tests.category_set >= 0).any()
    ends_run[moving if by_category else moving[1:][np.diff(rise[moving]) != 0]] = True
    edges = [0, *(np.flatnonzero(ends_run) + 1).tolist(), len(values)]
    turns = []
    for start, stop in pairwise(edges):
        run = values[start:stop]  # monotone, or all missing
        rising = not run[0] > run[-1]
        passed = np.searchsorted(run if rising else run[::-1], tests.threshold, side="right")
        turn = start + (passed if rising else len(run) - passed)
        turns += [np.full(len(turn), start), np.minimum(turn, len(values) - 1)]
    return np.stack(turns, axis=1)


def _pack(bits: NDArray[np.bool_]) -> NDArray[np.int64]:
    padded = np.pad(bits, ((0, 0), (0, -bits.shape[1] % 64)))
    return np.packbits(padded, axis=1, bitorder="little").view("<i8").ravel()
