"""Looks for each feature's best value by scoring values: all of a short grid, or else a sample and then nearer ones."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from cfsolve.problem.layout import Points
from cfsolve.schema.features import Feature, Numeric
from cfsolve.solvers.single_moves import BestMoves, data_runs
from cfsolve.support.arrays import Floats, Integers

SHORT_GRID = 256  # A model scores the whole of a grid with up to this many values.
LONG_GRID = 250_000  # A form, which is far quicker, scores the whole of one with up to this many.
_CLOSER_LOOKS = 2
_CLOSER_SAMPLES = 33
_MOST_ENTRIES = 4_000_000  # This many go into one call.


def sample_moves(
    features: Sequence[Feature],
    own: Points,
    merits_of: Callable[[Points], Floats],
    best: BestMoves,
    samples: Mapping[int, Integers],
) -> None:
    """Offer these grid indices or codes of each feature, and then those around the best of a number's."""
    for _ in range(1 + _CLOSER_LOOKS):
        samples = {f: indices for f, indices in samples.items() if len(indices)}
        if not samples:
            return
        sizes = [len(indices) for indices in samples.values()]
        moved = np.repeat(list(samples), sizes)
        entries = np.concatenate([_entries(features[f], indices) for f, indices in samples.items()])
        merits = np.empty(len(moved))
        for some in np.array_split(np.arange(len(moved)), 1 + len(moved) * len(own) // _MOST_ENTRIES):
            points = np.tile(own, (len(some), 1))
            points[np.arange(len(some)), moved[some]] = entries[some]
            merits[some] = merits_of(points)
        best.offer(moved, entries, merits)
        by_feature = np.split(np.where(np.isnan(merits), -np.inf, merits), np.cumsum(sizes)[:-1])
        samples = {f: _around(features[f], samples[f], each) for f, each in zip(samples, by_feature, strict=True)}


def first_samples(feature: Feature, most: int) -> tuple[Integers, bool]:
    """Return rising indices to score, and whether they are all that the feature has.

    A sample is spread evenly, and also has the percentiles, since a model's detail lies where the data does.
    """
    first, last = data_runs(feature)
    if not isinstance(feature, Numeric) or not len(first):
        return first, True
    if last[-1] - first[0] < most:
        return _without_codes(feature, np.arange(first[0], last[-1] + 1)), True
    percentiles = np.clip(feature.grid.floor(feature.percentiles), first[0], last[-1])
    return _without_codes(feature, np.union1d(_spread(first[0], last[-1], most // 2), percentiles)), False


def _around(feature: Feature, indices: Integers, merits: Floats) -> Integers:
    """Return indices between the neighbours of the best one, unless all of those were scored or nothing varies."""
    at = int(merits.argmax())
    before, after = max(at - 1, 0), min(at + 1, len(indices) - 1)
    if (
        not isinstance(feature, Numeric)
        or indices[after] - indices[before] == after - before
        or merits[at] == merits.min()
    ):
        return indices[:0]
    return _without_codes(feature, _spread(indices[before], indices[after], _CLOSER_SAMPLES))


def _spread(first: int, last: int, count: int) -> Integers:
    return np.unique(np.linspace(first, last, count).round().astype(np.int64))


def _without_codes(feature: Numeric, indices: Integers) -> Integers:
    return indices[feature.past_holes(indices, 1) == indices]


def _entries(feature: Feature, indices: Integers) -> Floats:
    """Turn grid indices or codes into the entries of points."""
    return feature.grid.values(indices) if isinstance(feature, Numeric) else indices.astype(np.float64)
