"""A table of outcomes over a few columns is rewritten here as splits, which share children wherever they can.

This is the reduced ordered decision diagram of Bryant, Graph-Based Algorithms for Boolean Function Manipulation (1986),
with a balanced tree of splits in place of each test that has more than two outcomes.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cfsolve.forms.readers.parsed import CategorySet, Tree
from cfsolve.support.arrays import Flags, Floats, Indices, Values


class RangeAxis(NamedTuple):
    """A table has a slot for each range between a column's thresholds, and may have one more for missing."""

    column: int
    thresholds: Sequence[float]  # Each is the largest number of its range.
    missing: int  # A missing value has this slot.


class CodeAxis(NamedTuple):
    """A table has a slot for each of a column's codes, and a last one for every other code."""

    column: int
    codes: Sequence[int]


class Diagram(NamedTuple):
    """These arrays describe splits, of which the first is the root. A child below zero is `~outcome`."""

    left: Indices
    right: Indices
    column: Indices
    threshold: Floats
    missing_left: Flags
    categories: Values  # Each split has a `CategorySet`, or None if it tests its threshold.


def diagram(table: Values, axes: Sequence[RangeAxis | CodeAxis]) -> Diagram:
    """Return splits that lead to the outcomes in the table, which count from 0. The first axis is tested first."""
    splits, children = _DiagramSplits(), ~table.astype(np.int32)
    for axis in reversed(axes):
        rows = np.ascontiguousarray(children).reshape(-1, children.shape[-1])
        _, first, position = np.unique(rows.view(f"V{rows[0].nbytes}")[:, 0], return_index=True, return_inverse=True)
        roots = np.array([splits.choose(axis, row) for row in rows[first].tolist()], dtype=np.int32)
        children = roots[position].reshape(children.shape[:-1])
    if (root := int(children.item())) < 0:
        splits.add(root, root, axes[0].column)
    left, right, column, threshold, missing_left, categories = zip(*reversed(splits.rows), strict=True)
    links = np.array([left, right])
    left_links, right_links = np.where(links < 0, links, len(left) - 1 - links)
    sets = np.fromiter(categories, dtype=object)
    return Diagram(left_links, right_links, np.array(column), np.array(threshold), np.array(missing_left), sets)


def grafted(left: Indices, right: Indices, diagrams: Sequence[Diagram], diagram_of: Indices, values: Floats) -> Tree:
    """Return a tree in which each split is replaced by a diagram, whose outcomes 0 and 1 are its left and right.

    The arrays are by node, and a leaf has -1 in `diagram_of`.
    """
    lengths = np.array([*(len(each.left) for each in diagrams), 1])
    joined = Diagram(*map(np.concatenate, zip(*diagrams, _LEAF, strict=True)))
    sizes = lengths[diagram_of]
    starts, owner = np.cumsum(sizes) - sizes, np.repeat(np.arange(len(sizes)), sizes)
    source = (np.cumsum(lengths) - lengths)[diagram_of][owner] + np.arange(len(owner)) - starts[owner]
    copied = Diagram(*(array[source] for array in joined))
    links = np.array([copied.left, copied.right])
    links = np.where(links >= 0, starts[owner] + links, starts[np.where(links == ~0, left[owner], right[owner])])
    links[:, diagram_of[owner] < 0] = -1
    return _as_tree(copied._replace(left=links[0], right=links[1]), values[owner])


def table_tree(scores: Floats, axes: Sequence[RangeAxis | CodeAxis]) -> Tree:
    """Return a tree that looks up a table, whose last dimension holds the scores."""
    leaves, outcomes = np.unique(scores.reshape(-1, scores.shape[-1]), axis=0, return_inverse=True)
    splits = diagram(outcomes.reshape(scores.shape[:-1]), axes)
    count = len(splits.left)
    left, right = (np.where(links < 0, count + ~links, links) for links in splits[:2])
    pairs = zip(splits._replace(left=left, right=right), _LEAF, strict=True)
    nodes = Diagram(*(np.append(inner, leaf.repeat(len(leaves))) for inner, leaf in pairs))
    return _as_tree(nodes, np.concatenate([np.zeros((count, leaves.shape[1])), leaves]))


_LEAF = Diagram(*(np.array([blank]) for blank in (-1, -1, 0, np.inf, True, None)))


def _as_tree(nodes: Diagram, values: Floats) -> Tree:
    by_set = np.flatnonzero(nodes.categories)
    categories = dict(zip(by_set.tolist(), nodes.categories[by_set].tolist(), strict=True))
    return Tree(nodes.left, nodes.right, nodes.column, nodes.threshold, nodes.missing_left, values, 0, categories)


class _DiagramSplits:
    """The splits of a diagram are made children first, so the root comes last."""

    def __init__(self) -> None:
        self.rows: list[tuple[int, int, int, float, bool, CategorySet | None]] = []

    def add(
        self,
        left: int,
        right: int,
        column: int,
        threshold: float = np.inf,
        missing_left: bool = True,
        listed: CategorySet | None = None,
    ) -> int:
        self.rows.append((left, right, column, threshold, missing_left, listed))
        return len(self.rows) - 1

    def choose(self, axis: RangeAxis | CodeAxis, children: list[int]) -> int:
        """Add the splits that send each slot of the axis to its child, and return the first of them."""
        if isinstance(axis, CodeAxis):
            groups: dict[int, list[int]] = {}
            for code, child in zip(axis.codes, children, strict=False):
                groups.setdefault(child, []).append(code)
            groups.pop(children[-1], None)  # No split lists the last group, so it takes every other code too.
            return self._among_groups(axis.column, [*groups.items(), (children[-1], [])])
        ranges = len(axis.thresholds) + 1
        starts = [0, *(slot for slot in range(1, ranges) if children[slot] != children[slot - 1])]
        missing = children[axis.missing]
        with_missing = next((start for start in starts if children[start] == missing), None)
        root = self._among_runs(axis, children, starts, with_missing or 0)
        return self.add(root, missing, axis.column, missing_left=False) if with_missing is None else root

    def _among_groups(self, column: int, groups: list[tuple[int, list[int]]]) -> int:
        if len(groups) == 1:
            return groups[0][0]
        left, right = groups[: len(groups) // 2], groups[len(groups) // 2 :]
        listed = frozenset(code for _, codes in left for code in codes)
        return self.add(
            self._among_groups(column, left), self._among_groups(column, right), column, listed=(listed, True)
        )

    def _among_runs(self, axis: RangeAxis, children: list[int], starts: list[int], missing: int) -> int:
        """Choose among the runs of equal children at `starts`. A missing value goes to the run at `missing`."""
        if len(starts) == 1:
            return children[starts[0]]
        middle = len(starts) // 2
        left = self._among_runs(axis, children, starts[:middle], missing)
        right = self._among_runs(axis, children, starts[middle:], missing)
        return self.add(left, right, axis.column, axis.thresholds[starts[middle] - 1], missing < starts[middle])
