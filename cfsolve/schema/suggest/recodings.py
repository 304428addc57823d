"""Finds columns that recode others: the value of one fixes that of the other in every row."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from cfsolve.schema.hints import MOST_CODES, ROWS_PER_CODE
from cfsolve.schema.suggest.survey import Variable, sample_of
from cfsolve.support.arrays import Floats

FEWEST_CLASHES = 30  # Unrelated columns would clash in this many rows, so that none is no accident.
FEWEST_AT_AN_END = 10
MOST_GROUPED_NUMBERS = 100  # Every change to a group costs the same, which does not suit a wide range of numbers.


class Recodings:
    """This screens a variable against all the others at once on a sample, and confirms what is left on every row."""

    def __init__(self, variables: Sequence[Variable]) -> None:
        self._variables = [variable for variable in variables if len(variable.distinct) > 1]
        self._rows = sample_of(len(variables[0].values) if variables else 0)
        self._sample = np.array([each.values[self._rows] for each in self._variables]).T

    def fixed_by(self, source: Variable) -> Iterator[Variable]:
        """Yield the variables whose value is the same wherever that of `source` is."""
        repeats = source.counts.sum() - len(source.distinct)
        if not self._variables or not repeats or 2 * repeats < source.counts.sum():
            return
        keys = source.values[self._rows]
        sample = self._sample[~np.isnan(keys)]
        clashes = np.abs(sample - sample[_first_alike(keys[~np.isnan(keys)])]) > 0
        for position in np.flatnonzero(~clashes.any(axis=0)):
            if (other := self._variables[position]) is not source and fixes(source, other):
                yield other

    def ordered_by(self, source: Variable) -> Iterator[Variable]:
        """Yield the variables that are a band of the number `source`, or that only ever rise or fall with it."""
        if not source.is_numeric or len(source.distinct) <= MOST_CODES or 2 * source.unusual < source.counts.sum():
            return
        for other in self._variables:
            is_telling = other is not source and other.unusual >= FEWEST_AT_AN_END
            if is_telling and _keeps_order(source, other, self._rows) and _keeps_order(source, other, slice(None)):
                yield other

    def groups(self, candidates: Sequence[Variable]) -> list[list[Variable]]:
        """Return the sets of candidates that are tied by one fixing another, each in the candidates' order."""
        group_of = {variable.name: position for position, variable in enumerate(candidates)}
        for source in filter(_has_few_values, candidates):
            for other in self.fixed_by(source):
                is_code = not source.is_numeric or len(source.distinct) <= MOST_CODES
                if other.name in group_of and (is_code or len(other.distinct) == len(source.distinct)):
                    kept, merged = group_of[source.name], group_of[other.name]
                    group_of = {name: kept if group == merged else group for name, group in group_of.items()}
        groups: dict[int, list[Variable]] = {}
        for variable in candidates:
            groups.setdefault(group_of[variable.name], []).append(variable)
        return [group for group in groups.values() if len(group) > 1]


def fixes(source: Variable, other: Variable) -> bool:
    """Return whether `source` fixes `other` wherever both have a value, and chance cannot explain that."""
    both = ~np.isnan(source.values) & ~np.isnan(other.values)
    keys, values = source.values[both], other.values[both]
    first = _first_alike(keys)
    if not len(keys) or (values != values[first]).any():
        return False
    shares = np.bincount(pd.factorize(values)[0]) / len(values)
    return bool(np.count_nonzero(first != np.arange(len(first))) * (1 - shares @ shares) >= FEWEST_CLASHES)


def _first_alike(keys: Floats) -> np.ndarray:
    """Return, for each row, the first row with the same key."""
    codes = pd.factorize(keys)[0]
    return np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))[codes]


def _has_few_values(variable: Variable) -> bool:
    most = MOST_GROUPED_NUMBERS if variable.is_numeric else np.inf
    return bool(len(variable.distinct) <= min(most, variable.counts.sum() / ROWS_PER_CODE))


def _keeps_order(source: Variable, other: Variable, rows: np.ndarray | slice) -> bool:
    """Return whether, along rising `source`, a number `other` goes one way only or a category never comes back."""
    keys, values = source.values[rows], other.values[rows]
    both = ~np.isnan(keys) & ~np.isnan(values)
    keys, values = keys[both], values[both]
    if len(keys) < 2 * FEWEST_AT_AN_END or values.min() == values.max():
        return False
    if not other.is_numeric:
        return bool((np.diff(pd.factorize(values[np.argsort(keys)])[0]) >= 0).all())
    return any((np.diff(signed[np.lexsort((signed, keys))]) >= 0).all() for signed in (values, -values))
