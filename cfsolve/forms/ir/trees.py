"""A form's trees test the cells of raw features, so they depend on no pipeline and no library."""

from typing import NamedTuple

import numpy as np

from cfsolve.forms.ir.cells import Cells
from cfsolve.support.jit import Array, entry_point, kernel, record

# A numeric test sends the cells up to `test` left, and missing to `missing`. Any other test names a mask of levels.
# A child below zero is `~leaf`. Children may be shared, but the regions of a tree's paths never overlap.
NODE = record(feature=np.int32, test=np.int32, left=np.int32, right=np.int32, missing=np.int32)
TREE = record(root=np.int32, first_score=np.int32, scores=np.int32)


class Trees(NamedTuple):
    """These flat arrays hold all the trees of a form."""

    trees: Array
    nodes: Array
    values: Array  # Each leaf has a row, which it adds to its tree's scores.
    masks: Array  # A set bit sends its level left. All tests of one feature have the same number of words.
    mask_start: Array  # Each feature's masks start here.


@kernel
def word_count(levels: int) -> int:
    """Count the 64-bit words that a mask of this many levels takes."""
    return (levels + 63) >> 6


@kernel
def has_bit(words: Array, start: int, bit: int) -> bool:
    return (words[start + (bit >> 6)] >> (bit & 63)) & 1 != 0


@kernel
def mask_of(trees: Trees, cells: Cells, f: int, test: int) -> int:
    """Find where a test's words start in `trees.masks`."""
    return trees.mask_start[f] + test * word_count(cells.axes[f].stop - cells.axes[f].start)


@kernel
def child_of(trees: Trees, cells: Cells, position: int, located: Array) -> int:
    """Find the child to which a node sends a point, given the point's cells."""
    node = trees.nodes[position]
    axis, cell = cells.axes[node.feature], located[node.feature]
    if not axis.numeric:
        left = has_bit(trees.masks, mask_of(trees, cells, node.feature, node.test), cell - axis.start)
        return node.left if left else node.right
    if cell == axis.start:
        return node.missing
    return node.left if cell <= node.test else node.right


@kernel
def leaf_of(trees: Trees, cells: Cells, root: int, located: Array) -> int:
    """Follow one tree from its root to the leaf of a point, given the point's cells."""
    position = root
    while position >= 0:
        position = child_of(trees, cells, position, located)
    return ~position


@entry_point
def add_tree_scores(trees: Trees, cells: Cells, located: Array, scores: Array) -> None:
    """Add each point's leaf of every tree to its scores."""
    for tree in trees.trees:
        for row in range(len(located)):
            leaf = leaf_of(trees, cells, tree.root, located[row])
            for score in range(tree.scores):
                scores[row, tree.first_score + score] += trees.values[leaf, score]
