"""Checks rules on many points at once. Only a sum that floats leave in doubt is worked out exactly."""

from collections.abc import Hashable, Iterator

import numpy as np
import pandas as pd

from cfsolve.problem.layout import Layout, Points
from cfsolve.schema.rules import Changed, Member, Rule, SumComparison, walk
from cfsolve.support.arrays import Flags, Values

_DOUBT = 1e-6  # A float32 differs by a smaller share than this from the decimal that a rule takes it for.
_UNDERFLOW = 1e-30


def allowed_by(rule: Rule, layout: Layout, old: Points, new: Points) -> Flags:
    """Do as `Rule.allows` does for each pair of points, whose derived values have already followed."""
    changes = _Changes(layout, old, new)
    binds = changes.changed(Changed(rule.columns))
    for column, is_old in rule.operands:
        binds &= ~pd.isna(changes.values(column, is_old))
    allowed = ~binds
    if binds.any():
        allowed[binds] = walk(rule.condition, _Changes(layout, old[binds], new[binds]))
    return allowed


class _Changes:
    """Interprets a condition as whether it holds for each change from a point of `old` to that of `new`."""

    def __init__(self, layout: Layout, old: Points, new: Points) -> None:
        self._layout, self._old, self._new = layout, old, new

    def values(self, column: Hashable, is_old: bool) -> Values:
        return self._layout.column_values(self._old if is_old else self._new, column)

    def comparison(self, atom: SumComparison) -> Flags:
        with np.errstate(over="ignore", invalid="ignore"):
            parts = [float(term.coefficient) * self.values(term.column, term.old).astype(float) for term in atom.terms]
            parts.append(np.full(len(self._new), -float(atom.constant)))
            excess, size = np.sum(parts, axis=0), np.abs(parts).sum(axis=0)
            holds, is_clear = excess < 0, np.abs(excess) > _DOUBT * size + _UNDERFLOW
        features = [self._layout.feature_of[term.column] for term in atom.terms]
        verdicts: dict[bytes, bool] = {}  # Many points of a search share the values that one sum reads.
        for i in np.flatnonzero(~is_clear).tolist():
            pair = self._old[i], self._new[i]
            if (key := b"".join(point[features].tobytes() for point in pair)) not in verdicts:
                verdicts[key] = atom.holds(*(self._layout.values_by_column(point, features) for point in pair))
            holds[i] = verdicts[key]
        return holds

    def member(self, atom: Member) -> Flags:
        return np.fromiter(map(atom.admits, self.values(atom.column, atom.old)), np.bool_)

    def changed(self, atom: Changed) -> Flags:
        pairs = [(self.values(column, True), self.values(column, False)) for column in atom.columns]
        return np.any([(old != new) & ~(pd.isna(old) & pd.isna(new)) for old, new in pairs], axis=0) == atom.wanted

    def all_of(self, parts: Iterator[Flags]) -> Flags:
        return np.all([np.ones(len(self._new), np.bool_), *parts], axis=0)

    def any_of(self, parts: Iterator[Flags]) -> Flags:
        return np.any([np.zeros(len(self._new), np.bool_), *parts], axis=0)
