"""Trials run opaque steps on made-up rows, to find the column behind each output and to catch a step that has none.

A trial can refute that a step works row by row and column by column. It never proves so.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cfsolve.errors import UnsupportedModelError
from cfsolve.forms.steps.grids import VALUES_PER_CALL, Grids, varied, widest_indices
from cfsolve.forms.steps.taps import Tap, comparable, refusing_failures
from cfsolve.models.predictor import Predictor
from cfsolve.problem.layout import Layout, Points, differs
from cfsolve.schema.features import Group, Numeric
from cfsolve.support.arrays import Flags, Floats, Indices
from cfsolve.support.halving import by_halves

SILENT = -1  # This stands in place of a feature for an output that no trial has moved.
_ROWS = 256
_MOST_PAIRS, _FEWEST_PAIRS = 128, 4
_MOST_LEVELS = 64
_BASE_TRIES = 8


class Witnesses(NamedTuple):
    """These points move outputs that are the same at every other point that was tried."""

    layout: Layout
    points: Points


class MixedOutputError(Exception):
    """One output of a step was seen to depend on two features."""

    def __init__(self, output: int, features: Sequence[int]) -> None:
        self.output, self.features = output, features


class Trials:
    """These are the trials of one estimator's steps, of which the tap `end` is behind the last."""

    def __init__(self, predictor: Predictor, layout: Layout, end: Tap, witnesses: Witnesses | None = None) -> None:
        self._predictor, self._plain, self._end, self._witnesses = predictor, layout, end, witnesses

    @cached_property
    def layout(self) -> Layout:
        """Text may be missing in this layout, since a step may fill a gap from the other rows."""
        plain = self._plain
        singles = [f for f in plain.levels if not isinstance(plain.features[f], Group)]
        texts = [f for f in singles if plain.dtypes[plain.features[f].name].kind == "O"]
        return Layout(plain.features, plain.dtypes, dict.fromkeys(texts, (np.nan,)))

    def table(self, tap: Tap, points: Points, layout: Layout | None = None) -> Any:
        """Return what a tap gives for these points."""
        inputs = self._predictor.inputs(layout or self.layout, points)
        with refusing_failures():
            return tap.read(inputs)

    def outputs(self, tap: Tap, points: Points, layout: Layout | None = None) -> Floats:
        return comparable(self.table(tap, points, layout))

    @cached_property
    def base(self) -> Points:
        """The steps take this point, which is on the grids."""
        usual = [self._usual(f) for f in range(len(self._plain.features))]
        for attempt in range(_BASE_TRIES):
            point = np.array([entries[(len(entries) // 2 + attempt) % len(entries)] for entries in usual])
            try:
                self.table(self._end, point[None])
            except UnsupportedModelError:
                if attempt == _BASE_TRIES - 1:
                    raise
            else:
                break
        return point

    def _usual(self, f: int) -> Floats:
        """Return a spread of one feature's allowed entries, in rising order."""
        feature = self._plain.features[f]
        if not isinstance(feature, Numeric):
            return np.unique(np.linspace(0, len(self._plain.levels[f]) - 1, _MOST_LEVELS).round())
        ends = widest_indices(feature)
        indices = np.clip(feature.grid.floor(feature.percentiles[5::6]), *ends)
        return feature.grid.values(np.unique(np.append(indices, ends)))

    def _odd(self, f: int) -> list[float]:
        """Return the entries that a row may have but cannot move to, with the missing one last."""
        feature = self._plain.features[f]
        if not isinstance(feature, Numeric):
            return [len(self.layout.levels[f]) - 1.0] if f in self.layout.extras else []
        dtype = self._plain.dtypes[feature.name]
        return [*feature.special, *([] if isinstance(dtype, np.dtype) and dtype.kind != "f" else [np.nan])]

    @cached_property
    def _pools(self) -> list[Floats]:
        """The steps take these entries of each feature."""
        features = range(len(self.base))
        tried = np.array([(f, entry) for kind in (self._usual, self._odd) for f in features for entry in kind(f)])

        def attempt(positions: Indices) -> None:
            owners, entries = tried[positions].T
            self.table(self._end, varied(self.base, {int(f): entries[owners == f] for f in np.unique(owners)}))

        outcomes = by_halves(attempt, np.arange(len(tried)), UnsupportedModelError)
        owners, entries = tried[np.concatenate([positions for positions, error in outcomes if error is None])].T
        return [entries[owners == f] for f in features]

    @cached_property
    def _sample(self) -> Points:
        """The first of these rows have each feature's least, greatest and oddest entry, and the rest are random."""
        random = np.random.default_rng(0)
        columns = [[np.nanmin(pool), np.nanmax(pool), pool[-1], *random.choice(pool, _ROWS)] for pool in self._pools]
        return np.array(columns).T

    def is_row_wise(self, tap: Tap, as_numbers: Callable[[Any], Floats] = comparable) -> bool:
        """Say whether rows gave the same outputs alone, in another order, and as the outliers of a batch."""
        points = np.concatenate([self._sample, self.base[None]])
        together = as_numbers(self.table(tap, points))
        if len(together) != len(points):
            return False
        for batch in ([0], [1], [2], [3], list(range(_ROWS, 3, -2)), [0, 1, 2, *[-1] * _ROWS]):
            again = as_numbers(self.table(tap, points[batch]))
            if not np.array_equal(again, together[batch], equal_nan=True):
                return False
        return True

    def sources(self, tap: Tap, features: Sequence[int], wanted: Flags, thorough: bool = True) -> Indices:
        """Find which of the features moves each wanted output, or raise `MixedOutputError` if two do.

        If `thorough`, an output is `SILENT` only if it is the same on every category and on the whole of every grid.
        """
        moved = np.zeros((len(features), len(wanted)), dtype=np.bool_)
        count = int(np.clip(VALUES_PER_CALL // (2 * moved.size), _FEWEST_PAIRS, _MOST_PAIRS))

        def swap(layout: Layout, first: Points, second: Points) -> None:
            moved[:] |= self._swap(tap, layout, first, second, features, len(wanted)) & wanted
            if (mixed := moved.sum(axis=0) > 1).any():
                output = int(mixed.argmax())
                raise MixedOutputError(output, [features[i] for i in np.flatnonzero(moved[:, output])[:2]])

        swap(self.layout, self._sample[:count], self._sample[-count:])
        silent = wanted & ~moved.any(axis=0)
        for layout, points in self._everything(features, len(wanted)) if thorough and silent.any() else ():
            woken = self.woken(tap, layout, points) & silent
            if woken.any():
                rows = np.unique(woken.argmax(axis=0)[woken.any(axis=0)])
                swap(layout, np.tile(self.base, (len(rows), 1)), points[rows])
                silent &= ~moved.any(axis=0)
                if (woken & silent).any():
                    raise UnsupportedModelError("an output of a pipeline step moves only with several columns at once")
            if not silent.any():
                break
        return np.where(moved.any(axis=0), np.asarray(features)[moved.argmax(axis=0)], SILENT)

    def woken(self, tap: Tap, layout: Layout, points: Points) -> Flags:
        """Say, by point and output, where an output is not what it is at the base."""
        outputs = self.outputs(tap, np.concatenate([self.base[None], points]), layout)
        return differs(outputs[1:], outputs[:1])

    def _swap(
        self, tap: Tap, layout: Layout, first: Points, second: Points, features: Sequence[int], width: int
    ) -> Flags:
        """Swap one feature at a time within pairs of points, and say, by feature and output, what that moved."""
        points, partners = np.concatenate([first, second]), np.concatenate([second, first])
        per_call = max(VALUES_PER_CALL // (len(points) * (width + points.shape[1])), 1)
        moved = []
        for start in range(0, len(features), per_call):
            some = features[start : start + per_call]
            blocks = np.tile(points, (len(some) + 1, 1, 1))
            for block, f in zip(blocks[1:], some, strict=True):
                block[:, f] = partners[:, f]
            outputs = self.outputs(tap, np.concatenate(blocks), layout).reshape(len(blocks), len(points), width)
            moved.append(differs(outputs[1:], outputs[:1]).any(axis=1))
        return np.concatenate(moved)

    def _everything(self, features: Sequence[int], width: int) -> Iterator[tuple[Layout, Points]]:
        """Yield the witnesses, and then batches that hold every category and grid value of the features."""
        if self._witnesses is not None:
            yield self._witnesses
        yield self.layout, varied(self.base, {f: self._pools[f] for f in features})
        length = max(VALUES_PER_CALL // (width + len(self.base)), 1)
        counts = {f: len(self._plain.levels[f]) for f in features if f in self._plain.levels}
        for start in range(0, max(counts.values(), default=0), length):
            codes = {f: np.arange(start, min(start + length, count), 1.0) for f, count in counts.items()}
            for f, each in codes.items():
                each[np.isin(each, np.setdiff1d(self._usual(f), self._pools[f]))] = self.base[f]  # The steps refuse it.
            yield self.layout, varied(self.base, codes)
        for entries in Grids(self._plain, features).stretches(length):
            yield self.layout, varied(self.base, entries)
