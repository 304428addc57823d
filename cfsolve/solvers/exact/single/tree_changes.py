"""Says how the trees' scores change when one feature of a point moves to any of its cells.

A tree can change its leaf only for a feature that the point's own path tests, so each tree costs a few walks.
"""

import numpy as np

from cfsolve.forms.ir.cells import Cells, locate
from cfsolve.forms.ir.form import Form
from cfsolve.forms.ir.trees import Trees, child_of, leaf_of
from cfsolve.problem.layout import Points
from cfsolve.support.arrays import Floats
from cfsolve.support.jit import Array, Record, entry_point, kernel


def tree_changes(form: Form, point: Points, noise: float) -> Floats:
    """Return the change in each score, by the cell that is moved to. A change up to `noise` is rounding, and is 0."""
    cells = form.cells
    changes = np.zeros((len(cells.usable) + 1, len(form.base)))
    _add_changes(form.trees, cells, locate(cells, point[None])[0], np.full(len(cells.axes), -1), noise, changes)
    return changes


@entry_point
def _add_changes(trees: Trees, cells: Cells, located: Array, swept: Array, noise: float, changes: Array) -> None:
    """`swept` holds the last tree in which each feature was varied."""
    for number in range(len(trees.trees)):
        tree = trees.trees[number]
        own_leaf, position = leaf_of(trees, cells, tree.root, located), tree.root
        while position >= 0:
            f = trees.nodes[position].feature
            if swept[f] != number:
                swept[f] = number
                _sweep(trees, cells, tree, position, own_leaf, located, changes)
            position = child_of(trees, cells, position, located)
    _accumulate(changes, noise)


@kernel
def _sweep(trees: Trees, cells: Cells, tree: Record, top: int, own_leaf: int, located: Array, steps: Array) -> None:
    """Move the feature of the node `top` through its cells, and note each leaf as a step up and a step back down."""
    f = trees.nodes[top].feature
    axis, own_cell = cells.axes[f], located[f]
    cell = axis.start + 1 if axis.numeric else axis.start
    while cell < axis.stop:
        located[f], position = cell, top
        last = axis.stop - 1 if axis.numeric else cell
        while position >= 0:
            node = trees.nodes[position]
            if axis.numeric and node.feature == f and cell <= node.test:
                last = min(last, node.test)
            position = child_of(trees, cells, position, located)
        for score in range(tree.scores):
            change = trees.values[~position, score] - trees.values[own_leaf, score]
            steps[cell, tree.first_score + score] += change
            steps[last + 1, tree.first_score + score] -= change
        cell = last + 1
    located[f] = own_cell


@kernel
def _accumulate(steps: Array, noise: float) -> None:
    for score in range(steps.shape[1]):
        total = 0.0
        for cell in range(len(steps)):
            total += steps[cell, score]
            if abs(total) <= noise:
                total = 0.0
            steps[cell, score] = total
