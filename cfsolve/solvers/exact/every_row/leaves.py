"""The leaves of a form's trees are listed here as boxes of slots. A set of slots is the bits of a Python integer."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from cfsolve.forms.ir.form import Form
from cfsolve.solvers.possible.slots import Slots
from cfsolve.support.arrays import Flags, Floats

Test = tuple[int, int]  # An axis must be in this set of slots.


class Region(NamedTuple):
    """A region is the tests on the way to a node, and the set of slots that they leave on each tested axis."""

    tests: tuple[Test, ...] = ()
    sets: dict[int, int] = {}  # noqa: RUF012

    def narrowed(self, axis: int, passing: int) -> "Region | None":
        """Return the part that passes a test, if there is any."""
        before = self.sets.get(axis, -1)
        if (after := before & passing) == before:
            return self
        return Region((*self.tests, (axis, passing)), {**self.sets, axis: after}) if after else None


class Branches:
    """This follows the trees over some axes. There is one for each feature, and a last for a changed feature's copy."""

    def __init__(self, form: Form, axes: Sequence[Slots], copied: int | None = None) -> None:
        self._form, self._nodes = form, form.trees.nodes
        self._features = [*range(len(form.cells.axes)), *([] if copied is None else [copied])]
        self._cells = [slots.cells(form.cells, f) for f, slots in zip(self._features, axes, strict=True)]
        self._copied = copied
        self._sides: dict[tuple[int, int], tuple[int, int, int]] = {}

    def feature_at(self, position: int) -> int:
        return self._nodes.item(position)[0]

    def of(self, position: int, region: Region, of_copy: bool = False) -> Iterator[tuple[int, Region]]:
        """Yield each child of a node that the region reaches, with the part that goes there."""
        f, test, *children = self._nodes.item(position)
        axis = len(self._features) - 1 if of_copy and f == self._copied else f
        if (axis, test) not in self._sides:
            self._sides[axis, test] = self._split(axis, test)
        passing: dict[int, int] = {}
        for child, side in zip(children, self._sides[axis, test], strict=True):
            if side:
                passing[child] = passing.get(child, 0) | side
        for child, side in passing.items():
            if (part := region if len(passing) == 1 else region.narrowed(axis, side)) is not None:
                yield child, part

    def leaves(self, root: int, region: Region, of_copy: bool = False) -> Iterator[tuple[int, Region]]:
        """Yield each leaf below a node that the region reaches, with the part that goes there."""
        waiting = [(root, region)]
        while waiting:
            position, part = waiting.pop()
            if position < 0:
                yield ~position, part
            else:
                waiting += self.of(position, part, of_copy)

    def _split(self, axis: int, test: int) -> tuple[int, int, int]:
        """Return the sets of slots that go left, that go right, and that are missing."""
        f, cells, trees = self._features[axis], self._cells[axis], self._form.trees
        is_numeric, start, stop = self._form.cells.axes.item(f)
        if is_numeric:
            return as_set((start < cells) & (cells <= test)), as_set(cells > test), as_set(cells == start)
        first_word, levels = trees.mask_start[f] + test * ((stop - start + 63) // 64), cells - start
        left = (trees.masks[first_word + levels // 64] >> (levels % 64) & 1).astype(np.bool_)
        return as_set(left), as_set(~left), 0


def tree_weights(form: Form, weights: Floats) -> Iterator[tuple[int, Floats]]:
    """Yield the root of each tree that bears on a score, with the weights of the columns of its leaves' values."""
    for root, first, count in form.trees.trees.tolist():
        if weights[first : first + count].any():
            yield root, np.pad(weights[first : first + count], (0, form.trees.values.shape[1] - count))


def as_set(flags: Flags) -> int:
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


def members(bits: int) -> list[int]:
    return [position for position, digit in enumerate(reversed(bin(bits))) if digit == "1"]
