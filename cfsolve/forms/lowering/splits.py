"""The splits of all of an estimator's trees are gathered into flat arrays over its own columns."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cfsolve.forms.readers.parsed import CategorySet, Tree
from cfsolve.support.arrays import Flags, Floats, Indices, Values


class CategorySets:
    """The sets are held in arrays that answer for many splits at once."""

    def __init__(self, sets: Sequence[CategorySet]) -> None:
        self._listed_left = np.array([left for _, left in sets], dtype=np.bool_)
        owners = np.repeat(np.arange(len(sets)), [len(codes) for codes, _ in sets])
        members = np.fromiter((code for codes, _ in sets for code in codes), dtype=np.float64)
        self._codes, ranks = np.unique(members, return_inverse=True)
        self._pairs = np.sort(owners * len(self._codes) + ranks)

    def __len__(self) -> int:
        return len(self._listed_left)

    def goes_left(self, which: NDArray[np.int32], values: Floats) -> Flags:
        """Say which values go left. `values` has a row for each of the sets in `which`, or one row for all."""
        rank, is_code = _find(self._codes, values)
        _, is_pair = _find(self._pairs, which[:, None].astype(np.int64) * len(self._codes) + rank)
        return (is_code & is_pair) == self._listed_left[which, None]


def _find(ordered: Values, values: Values) -> tuple[Indices, Flags]:
    """Return where each value belongs in a sorted array, and whether it is there."""
    position = np.searchsorted(ordered, values)
    return position, np.searchsorted(ordered, values, side="right") > position


class SplitTests(NamedTuple):
    """These are the tests that some splits make, each of a threshold or of a set of categories."""

    threshold: Floats
    missing_left: Flags
    category_set: NDArray[np.int32]  # This is a position in `sets`, or -1 for a test of the threshold.
    sets: CategorySets

    def take(self, which: Indices | slice) -> "SplitTests":
        return SplitTests(self.threshold[which], self.missing_left[which], self.category_set[which], self.sets)

    def goes_left(self, values: Floats) -> Flags:
        """Say which values go left. `values` has a row for each test, or one row for all."""
        left = values <= self.threshold[:, None]
        by_set = self.category_set >= 0
        if by_set.any():
            left[by_set] = self.sets.goes_left(self.category_set[by_set], values[by_set] if len(values) > 1 else values)
        return np.where(np.isnan(values), self.missing_left[:, None], left)

    def distinct(self) -> tuple["SplitTests", Indices]:
        """Return each test once, and the position to which each of the original ones went."""
        rank = np.unique(self.threshold, return_inverse=True)[1]
        key = 2 * (rank * (len(self.sets) + 1) + self.category_set + 1) + self.missing_left
        _, first, position = np.unique(key, return_index=True, return_inverse=True)
        return self.take(first), position


class Splits:
    """These are all the splits of one estimator.

    A child or a root is a split's position, or `~position` of a leaf. Both are counted from the given offsets.
    """

    def __init__(self, trees: Sequence[Tree], first_split: int, first_leaf: int) -> None:
        count = sum(int((tree.left >= 0).sum()) for tree in trees)
        self.first = first_split
        self.left, self.right, self.column = np.empty((3, count), dtype=np.int32)
        sets: dict[CategorySet, int] = {}
        threshold, missing_left = np.empty(count), np.empty(count, dtype=np.bool_)
        category_set = np.full(count, -1, dtype=np.int32)
        self.roots = []
        start = 0
        for tree in trees:
            inner = tree.left >= 0
            splits_so_far, leaves_so_far = np.cumsum(inner), np.cumsum(~inner)
            name = np.where(inner, first_split + start + splits_so_far - 1, ~(first_leaf + leaves_so_far - 1))
            here = slice(start, start + splits_so_far[-1])
            self.left[here], self.right[here] = name[tree.left[inner]], name[tree.right[inner]]
            self.column[here] = tree.column[inner]
            threshold[here], missing_left[here] = tree.threshold[inner], tree.missing_left[inner]
            for node, listed in tree.categories.items():
                category_set[name[node] - first_split] = sets.setdefault(listed, len(sets))
            self.roots.append(name[0])
            start, first_leaf = here.stop, first_leaf + leaves_so_far[-1]
        threshold[category_set >= 0] = np.inf
        self.tests = SplitTests(threshold, missing_left, category_set, CategorySets(list(sets)))

    def __len__(self) -> int:
        return len(self.column)

    def by_column(self) -> Iterator[tuple[int, Indices]]:
        """Yield each tested column, with the positions of its splits."""
        order = np.argsort(self.column, kind="stable")
        counts = np.bincount(self.column)
        ends = np.cumsum(counts)
        for column in np.flatnonzero(counts).tolist():
            yield column, order[ends[column] - counts[column] : ends[column]]

    def thresholds(self) -> dict[int, Floats]:
        """Return, by column, the distinct thresholds that separate one number from another."""
        distinct = {column: np.unique(self.tests.threshold[splits]) for column, splits in self.by_column()}
        return {column: values[np.isfinite(values)] for column, values in distinct.items()}
