"""A model's input domain is the raw values that it takes without raising.

The guards say which values are at risk, and why. The real model is then asked about each set of reasons.
"""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import cache, partial
from math import isqrt
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cfsolve.forms.ir.transforms import Guard, Precision, as_numbers, is_among
from cfsolve.models.predictor import ModelCallError, Predictor
from cfsolve.models.turns import quietly
from cfsolve.problem.layout import Layout, Points
from cfsolve.schema.dtypes import numpy_dtype
from cfsolve.schema.features import Numeric
from cfsolve.support.arrays import Flags, Floats, Values
from cfsolve.support.memo import Memo

_MISSING, _TOO_LOW, _TOO_HIGH, _UNKNOWN = 1, 2, 4, 8
Taken = dict[int, Flags]  # Each feature has a flag for each of its entries.


class InputDomain:
    """This finds out which values one model takes, and remembers the answers."""

    def __init__(self, predictor: Predictor, guards: Sequence[Guard]) -> None:
        self._predictor = predictor
        self._guards: dict[Hashable, list[Guard]] = {}
        for guard in dict.fromkeys(guards):
            self._guards.setdefault(guard.lineage.source, []).append(guard)
        self._verdicts: Memo[bool] = Memo(65536)
        self._plain_points: Memo[Points] = Memo(4)

    def takes(self, layout: Layout, entries: Mapping[int, Floats], precisions: Sequence[Precision]) -> Taken:
        """Say, by feature, which of these entries the model predicts on."""
        risky = {f: list(self._risky(layout, f, values, precisions)) for f, values in entries.items()}
        questions = {key: (f, entries[f][i]) for f, found in risky.items() for i, key in found}
        all_taken = cache(partial(self._takes_all, layout, list(questions.values())))
        verdicts = {
            key: self._verdicts.get((key, len(precisions)), partial(_passes, all_taken, position, len(questions)))
            for position, key in enumerate(questions)
        }
        taken = {f: np.ones(len(values), dtype=np.bool_) for f, values in entries.items()}
        for f, found in risky.items():
            for i, key in found:
                taken[f][i] = verdicts[key]
        return taken

    def _risky(
        self, layout: Layout, f: int, entries: Floats, precisions: Sequence[Precision]
    ) -> Iterator[tuple[int, Hashable]]:
        """Yield the position of each entry at risk, with a key that it shares with those that fare alike."""
        guards = self._guards_of(layout, f)
        risks, *narrower = (_risks(layout, f, guards, entries, precision) for precision in precisions)
        # Where rounding decides, or the kind of a missing category, no other value can stand in.
        alone = np.full(len(entries), any(guard.is_opaque for guard in guards))
        for other in narrower:
            alone |= (other != risks).any(axis=0)
        if f in layout.levels:
            alone |= (risks & _MISSING).any(axis=0)
        # A step may take NaN and refuse the gap of a nullable dtype.
        name = layout.features[f].name
        kind = None if f in layout.levels else str(layout.boxings.get(name, layout.dtypes[name]))
        for i in np.flatnonzero(alone | risks.any(axis=0)).tolist():
            if alone[i]:
                yield i, (kind, f, repr(layout.value(f, entries[i])) if kind is None else entries[i].tobytes())
            else:
                reasons = zip(guards, risks[:, i], strict=True)
                yield i, (kind, frozenset((guard.name, why) for guard, why in reasons if why))

    def _guards_of(self, layout: Layout, f: int) -> list[Guard]:
        return [guard for column in layout.features[f].columns for guard in self._guards.get(column, ())]

    def _takes_all(self, layout: Layout, questions: Sequence[tuple[int, float]], start: int, stop: int) -> bool:
        """Try a slice of the questions in one call. Steps are column-wise, so different features share a point."""
        by_feature: dict[int, list[float]] = {}
        for f, entry in questions[start:stop]:
            by_feature.setdefault(f, []).append(entry)
        plain = self._plain_points.get(numeric_dtypes(layout), partial(self._plain_point, layout))
        points = np.tile(plain, (max(map(len, by_feature.values())), 1))
        for f, entries in by_feature.items():
            points[: len(entries), f] = entries
        try:
            self._predict(layout, points)
        except ModelCallError:
            return False
        return True

    def _plain_point(self, layout: Layout) -> Points:
        """Find a point that the model takes, so that a failure can be blamed on the one entry that differs."""
        point = np.empty(len(layout.features))
        for f, feature in enumerate(layout.features):
            if isinstance(feature, Numeric):
                entries = held(layout, f, np.array([feature.median, *feature.percentiles]))
            else:
                entries = np.arange(max(len(layout.levels[f]) - len(layout.extras.get(f, ())), 1), dtype=np.float64)
            precision = numpy_dtype(layout.dtypes[feature.name]).type if isinstance(feature, Numeric) else np.float64
            precision = precision if issubclass(precision, np.floating) else np.float64
            risks = _risks(layout, f, self._guards_of(layout, f), entries, precision)
            point[f] = entries[np.count_nonzero(risks, axis=0).argmin()]
        self._predict(layout, point[None])
        return point

    def _predict(self, layout: Layout, points: Points) -> None:
        with quietly():
            self._predictor.call("predict", layout, points)


def _passes(all_taken: Callable[[int, int], bool], position: int, count: int) -> bool:
    """Say whether the model takes one of `count` entries, by group testing.

    It is tried with all the others, then with its neighbours, and only then alone. `all_taken` remembers its answers,
    so few calls are made when few entries fail.
    """
    blocks = ((position - position % size, size) for size in (count, isqrt(count), 1))
    return any(all_taken(start, start + size) for start, size in blocks)


def _risks(layout: Layout, f: int, guards: Sequence[Guard], entries: Floats, precision: Precision) -> NDArray[np.int8]:
    """Return, by guard and entry, the bits of the reasons why the guard's step might raise."""
    risks = np.zeros((len(guards), len(entries)), dtype=np.int8)
    raw = {column: _raw_values(layout, column, entries) for column in layout.features[f].columns}
    for reasons, guard in zip(risks, guards, strict=True):
        values = guard.lineage.run(raw[guard.lineage.source], precision)
        if values is None:
            continue
        numbers = as_numbers(values)
        if numbers is None or not np.isfinite(numbers).all():
            reasons[pd.isna(values)] = _MISSING
            if numbers is not None:
                reasons[numbers == -np.inf], reasons[numbers == np.inf] = _TOO_LOW, _TOO_HIGH
        if guard.known is not None:
            reasons[~is_among(values, guard.known)] |= _UNKNOWN
    return risks


def _raw_values(layout: Layout, column: Hashable, entries: Floats) -> Values:
    """Return the values that one raw column holds for these entries."""
    if column not in layout.level_arrays:
        return entries
    levels = np.asarray(layout.level_arrays[column].take(entries.astype(np.intp)), dtype=object)
    return np.where(pd.isna(levels), np.nan, levels)


def numeric_dtypes(layout: Layout) -> tuple[Any, ...]:
    return tuple(layout.dtypes[layout.features[f].name] for f in layout.numeric)


def held(layout: Layout, f: int, values: Floats) -> Floats:
    """Round values to the nearest that a numeric feature's dtype holds."""
    dtype = numpy_dtype(layout.dtypes[layout.features[f].name])
    if dtype.kind in "iu":
        values = np.clip(np.round(values), np.iinfo(dtype).min, min(np.iinfo(dtype).max, 2**63 - 1024))
    elif dtype.kind == "f" and dtype.itemsize < 8:
        values = np.clip(values, np.finfo(dtype).min, np.finfo(dtype).max)
    return values.astype(dtype).astype(np.float64)
