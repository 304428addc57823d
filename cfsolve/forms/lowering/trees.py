"""Splits on an estimator's columns are rewritten here as tests on the cells of raw features."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from cfsolve.errors import UnsupportedModelError
from cfsolve.forms.ir.cells import Cells
from cfsolve.forms.ir.trees import NODE, TREE, Trees
from cfsolve.forms.lowering.ranges import base_point, level_probes, number_cells, split_ranges, usable_levels
from cfsolve.forms.lowering.splits import Splits, SplitTests
from cfsolve.forms.lowering.traced_model import TracedMember, TracedModel, members_of, refuse_misread_steps
from cfsolve.limits import MAX_CATEGORY_BITS
from cfsolve.problem.layout import Layout
from cfsolve.schema.features import Feature
from cfsolve.support.arrays import Flags, Floats, Indices, Integers, Positions
from cfsolve.support.jit import Array

_BITS_PER_CALL = 2_000_000


class _LevelTests(NamedTuple):
    """These are the distinct tests of one estimator column that comes from a feature with levels."""

    member: TracedMember
    column: int
    tests: SplitTests
    first: int  # This is the number of the first one among its feature's tests.


class TreeBuilder:
    """The builder rewrites numeric splits, which is costly, once for a set of dtypes."""

    def __init__(
        self,
        layout: Layout,
        models: Sequence[TracedModel],
        first_scores: Sequence[int],
        own_cuts: Mapping[int, list[Floats]],
    ) -> None:
        self._models, self._members = models, members_of(models)
        all_splits = self._flatten(first_scores)
        cuts = [
            member.raw_cuts(layout, splits.thresholds())
            for member, splits in zip(self._members, all_splits, strict=True)
        ]
        self.ranges = split_ranges(layout, models, [*cuts, own_cuts])
        levels = usable_levels(layout, models)
        cells, self.base = number_cells(self.ranges, levels), base_point(layout, self.ranges, levels)
        self._nodes = np.empty(sum(map(len, all_splits)), dtype=NODE)
        self._links: list[Array] = []  # These further nodes serve splits that cut a feature in several places.
        self._node_count = len(self._nodes)
        self._level_tests: dict[int, list[_LevelTests]] = {}
        self._test_counts = np.zeros(len(self.base), dtype=np.int64)  # Only features with levels are counted.
        self._tested: dict[TracedMember, Flags] = {}  # The flags say which columns some split tests.
        for member, splits in zip(self._members, all_splits, strict=True):
            if len(splits):
                self._rewrite(layout, cells, member, splits)
        if self._links:
            self._nodes = np.concatenate([self._nodes, *self._links], dtype=NODE)
        self._links = []

    def build(self, layout: Layout) -> tuple[Cells, Trees]:
        """Add the masks for the levels of one layout, and return its cells and trees."""
        levels = usable_levels(layout, self._models)
        base = base_point(layout, self.ranges, levels)
        entries = {f: level_probes(levels[f], base[f]) for f in self._level_tests}
        counts = np.array([len(entries.get(f, ())) for f in range(len(base))])
        _require_few_bits(int(self._test_counts @ counts))
        probed = {member: member.probe(layout, base, entries, tested) for member, tested in self._tested.items()}
        words_per_test = (counts + 63) // 64
        sizes = self._test_counts * words_per_test
        masks, mask_start = np.zeros(sizes.sum(), dtype=np.int64), np.cumsum(sizes) - sizes
        for f, all_tests in self._level_tests.items():
            by_test = masks[mask_start[f] :][: sizes[f]].reshape(self._test_counts[f], -1)
            for member, column, tests, first in all_tests:
                _fill_masks(by_test[first:], tests, probed[member][column])
        return number_cells(self.ranges, levels), Trees(self._trees, self._nodes, self._values, masks, mask_start)

    def _flatten(self, first_scores: Sequence[int]) -> list[Splits]:
        """Number the leaves and splits of all the models' trees, and return each member's splits."""
        every_tree = [tree for member in self._members for tree in member.parsed.trees]
        leaf_count = sum(int((tree.left < 0).sum()) for tree in every_tree)
        self._values = np.zeros((leaf_count, max((tree.values.shape[1] for tree in every_tree), default=1)))
        all_splits: list[Splits] = []
        described = []
        leaf = 0
        for member, first_score in zip(self._members, first_scores, strict=True):
            all_splits.append(Splits(member.parsed.trees, sum(map(len, all_splits)), leaf))
            for tree, root in zip(member.parsed.trees, all_splits[-1].roots, strict=True):
                values = tree.values[tree.left < 0]
                self._values[leaf : leaf + len(values), : values.shape[1]] = values
                described.append((root, first_score + tree.first_score, values.shape[1]))
                leaf += len(values)
        self._trees = np.array(described, dtype=TREE)
        return all_splits

    def _rewrite(self, layout: Layout, cells: Cells, member: TracedMember, splits: Splits) -> None:
        """Write the nodes of one member, from what its real steps give at both ends of each range."""
        features = member.features(layout)
        tested = self._tested[member] = np.bincount(splits.column, minlength=len(features)) > 0
        numeric = [f for f in np.unique(features[tested]).tolist() if f in self.ranges]
        usable = {f: np.flatnonzero(self.ranges[f].usable) for f in numeric}
        # These are both ends of each usable range, in rising order.
        ends = {f: self.ranges[f].probes.T[usable[f]].ravel() for f in numeric}
        at_ends = member.probe(layout, self.base, ends, tested)
        gaps = {f: np.array([np.nan]) for f in member.model.takes_missing(layout).intersection(numeric)}
        when_missing = member.probe(layout, self.base, gaps, tested)
        nodes = self._nodes[splits.first : splits.first + len(splits)]
        nodes["feature"], nodes["left"], nodes["right"] = features[splits.column], splits.left, splits.right
        nodes["missing"] = splits.left
        for column, chosen in splits.by_column():
            f, tests = int(features[column]), splits.tests.take(chosen)
            if f not in usable:
                nodes["test"][chosen] = self._add_level_tests(f, member, column, tests)
                continue
            missing_left = tests.goes_left((when_missing[column] if f in gaps else np.array([np.nan]))[None])[:, 0]
            nodes["missing"][chosen] = np.where(missing_left, splits.left[chosen], splits.right[chosen])
            starts, values = at_ends.runs(column)
            _require_agreeing_ends(starts, values, tests, layout.features[f])
            at_lower_end = starts % 2 == 0  # No other run can change a test's outcome.
            self._cut(nodes, chosen, tests, usable[f][starts[at_lower_end] // 2], values[at_lower_end], cells.of(f))

    def _add_level_tests(self, f: int, member: TracedMember, column: int, tests: SplitTests) -> Positions:
        """Keep tests for `build`, and return their numbers among the tests of feature `f`."""
        distinct, position = tests.distinct()
        first = int(self._test_counts[f])
        self._level_tests.setdefault(f, []).append(_LevelTests(member, column, distinct, first))
        self._test_counts[f] += len(distinct.threshold)
        return first + position

    def _cut(
        self, nodes: Array, chosen: Positions, tests: SplitTests, ranges: Positions, values: Floats, cells: slice
    ) -> None:
        """Give each split one node for every place where it changes side along the feature.

        From each of these `ranges` up to the next, the column is as good as constant at one of the `values`.
        """
        starts = _possible_turns(values, tests)
        left = tests.goes_left(values[starts])
        child = np.where(left, nodes["left"][chosen, None], nodes["right"][chosen, None])
        # A split that never changes side sends every range to its left.
        nodes["test"][chosen] = cells.stop - 1
        nodes["left"][chosen] = nodes["right"][chosen] = child[:, 0]
        split, turn = np.nonzero(left[:, 1:] != left[:, :-1])
        chain = nodes[chosen[split]]
        chain["test"] = cells.start + ranges[starts[split, turn + 1]]
        chain["left"], chain["right"] = child[split, turn], child[split, turn + 1]
        is_link = np.diff(split, prepend=-1) == 0
        chain["right"][np.flatnonzero(is_link) - 1] = self._node_count + np.arange(is_link.sum())
        nodes[chosen[split[~is_link]]] = chain[~is_link]
        if is_link.any():
            self._links.append(chain[is_link])
            self._node_count += len(self._links[-1])


def _require_agreeing_ends(starts: Positions, values: Floats, tests: SplitTests, feature: Feature) -> None:
    """Where a run starts at a range's upper end, the lower end must pass the same tests."""
    (inside,) = np.nonzero(starts % 2)
    at_lower, at_upper = values[inside - 1], values[inside]
    thresholds = np.sort(tests.threshold)
    agree = np.searchsorted(thresholds, at_lower) == np.searchsorted(thresholds, at_upper)
    if (tests.category_set >= 0).any():
        agree &= at_lower == at_upper
    missing = np.isnan(at_lower), np.isnan(at_upper)
    if not np.where(missing[0] | missing[1], missing[0] & missing[1], agree).all():
        refuse_misread_steps(feature)


def _possible_turns(values: Floats, tests: SplitTests) -> Indices:
    """For each test, list in rising order the ranges at which its outcome might differ from the range before."""
    rise = np.nan_to_num(np.sign(np.diff(values)))
    ends_run = np.diff(np.isnan(values))
    moving = np.flatnonzero(rise)
    if (tests.category_set >= 0).any():
        ends_run[moving] = True  # A set of categories can change side at any change of value.
    else:
        reverses = np.diff(rise[moving]) != 0
        ends_run[moving[1:][reverses]] = True
    edges = [0, *(np.flatnonzero(ends_run) + 1).tolist(), len(values)]
    turns = []
    for start, stop in pairwise(edges):
        run = values[start:stop]  # A run is monotone, or else all missing.
        rising = not run[0] > run[-1]
        passed = np.searchsorted(run if rising else run[::-1], tests.threshold, side="right")
        turn = start + (passed if rising else len(run) - passed)
        turns += [np.full(len(turn), start), np.minimum(turn, len(values) - 1)]
    return np.stack(turns, axis=1)


def _require_few_bits(bits: int) -> None:
    if bits > MAX_CATEGORY_BITS:
        raise UnsupportedModelError(
            f"its distinct splits on categories, times those categories, come to {bits:,}, and the limit is "
            f"{MAX_CATEGORY_BITS:,} (merge rare categories)"
        )


def _fill_masks(masks: Integers, tests: SplitTests, values: Floats) -> None:
    """Set a row of words for each test, with the bits of the levels whose `values` go left."""
    step = max(_BITS_PER_CALL // len(values), 1)
    for start in range(0, len(tests.threshold), step):
        left = tests.take(slice(start, start + step)).goes_left(values[None])
        rows, packed = masks[start : start + len(left)], np.packbits(left, axis=1, bitorder="little")
        rows.view(np.uint8)[:, : packed.shape[1]] = packed
