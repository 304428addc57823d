"""Works out the derived columns of points.

A point keeps the row's own value of each derived column, and the row's own entry for each source in an `Original`.
So a plan differs from its row in features alone, and yet a point holds all that its derived values depend on.
"""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from cfsolve.schema.derived import Derived, Original
from cfsolve.schema.features import Feature, Group
from cfsolve.support.arrays import Flags, Floats


class Following:
    """This is how the derived columns of one layout follow their sources."""

    def __init__(self, axes: Sequence[Feature], levels: Mapping[int, Sequence[Any]]) -> None:
        self.derived = {d: each for d, each in enumerate(axes) if isinstance(each, Derived)}
        self._originals = {each.source: o for o, each in enumerate(axes) if isinstance(each, Original)}
        self.axis_of = {column: f for f in (*self._originals, *self.derived) for column in axes[f].columns}
        # Each derived column has the positions of the features that it reads.
        self.sources = {d: sorted({self.axis_of[c] for c in each.sources}) for d, each in self.derived.items()}
        read = {column for each in self.derived.values() for column, _ in each.formula.operands}
        self._codes = {column: axes[self.axis_of[column]].special for column in read}
        self.level_numbers = {
            column: _level_numbers(axes[f], column, levels[f])
            for column in read
            if (f := self.axis_of[column]) in levels
        }

    def numbers(self, column: Hashable, entries: Floats) -> Floats:
        """Return the numbers that a column holds at these entries of its axis, or NaN if missing or special."""
        if column in self.level_numbers:
            return self.level_numbers[column][entries.astype(np.intp)]
        return np.where(np.isin(entries, self._codes[column]), np.nan, entries) if self._codes[column] else entries

    def old_numbers(self, column: Hashable, points: Floats) -> Floats:
        """Return the numbers that a column held in the points' rows."""
        f = self.axis_of[column]
        return self.numbers(column, points[:, self._originals.get(f, f)])

    def has_moved(self, f: int, points: Floats) -> Flags:
        """Say for each point whether a source differs from its row's."""
        new, old = points[:, f], points[:, self._originals[f]]
        return (new != old) & ~np.isnan(new)  # Nothing changes to missing.

    def settle(self, points: Floats) -> None:
        """Make the points rows of their own, in which no source has moved."""
        points[:, list(self._originals.values())] = points[:, list(self._originals)]

    def begin(self, points: Floats) -> None:
        """Fill in the entries of new rows that no column of theirs gives."""
        self.settle(points)
        for d, derived in self.derived.items():
            if not derived.in_data:
                numbers = {c: self.numbers(c, points[:, self.axis_of[c]]) for c, _ in derived.formula.operands}
                points[:, d] = derived.computed(numbers, numbers)

    def follow(self, points: Floats) -> tuple[Floats, Flags]:
        """Return the points as rows with their derived values, and by point and axis where there is no such value.

        Those entries keep the row's own value, so that a search may show any point to the model.
        """
        followed, undefined = points.copy(), np.zeros(points.shape, dtype=np.bool_)
        moved = {f: self.has_moved(f, points) for f in self._originals}
        for d, derived in self.derived.items():
            follows = np.logical_or.reduce([moved[f] for f in self.sources[d]])
            if not follows.any():
                continue
            operands = derived.formula.operands
            old = {c: self.old_numbers(c, points) for c, is_old in operands if is_old}
            new = {c: self.numbers(c, followed[:, self.axis_of[c]]) for c, is_old in operands if not is_old}
            for numbers in (*old.values(), *new.values()):
                follows &= ~np.isnan(numbers)
            if derived.in_data:
                follows &= ~is_missing(derived, points[:, d])
            values = derived.computed(old, new)
            undefined[:, d] = follows & np.isnan(values)
            np.copyto(followed[:, d], values, where=follows & ~undefined[:, d])
        self.settle(followed)
        return followed, undefined

    def forbidden(self, points: Floats, derived: Sequence[Derived]) -> Flags:
        """Say, by point and derived column, where a value is not allowed. `derived` has the bounds that count."""
        followed, undefined = self.follow(points)
        forbidden = undefined[:, list(self.derived)]
        for i, (d, each) in enumerate(zip(self.derived, derived, strict=True)):
            if each.is_bounded or each.special:
                values = followed[:, d]
                forbidden[:, i] |= (values != points[:, d]) & ~np.isnan(values) & ~each.admits(values)
        return forbidden


def is_missing(derived: Derived, values: Floats) -> Flags:
    return np.isnan(values) | np.isin(values, derived.special) if derived.special else np.isnan(values)


def _level_numbers(feature: Feature, column: Hashable, levels: Sequence[Any]) -> Floats:
    if isinstance(feature, Group):
        part = feature.columns.index(column)
        feature, levels = feature.members[part], [level[part] for level in levels]
    return np.array([np.nan if isinstance(v, str) or feature.is_missing(v) else float(v) for v in levels])
