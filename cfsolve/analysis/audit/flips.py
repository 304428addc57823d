"""Flips: the rows whose decision changes when only their sensitive value becomes that of another group."""

from collections.abc import Hashable, Iterator, Sequence

import numpy as np

from cfsolve.analysis.audit.groups import MISSING, level_codes
from cfsolve.models.judge import Judge
from cfsolve.problem.layout import Points
from cfsolve.problem.rows import many_rows
from cfsolve.results.records.record import DIRECT, MAIN, Crossing, FlipCount, Flips, Record
from cfsolve.results.records.result_arrays import INFEASIBLE
from cfsolve.schema import Numeric
from cfsolve.support.arrays import Flags, Indices

# A band can hold any number of values. About this many changed rows are scored, within these numbers of values a row.
_SCORED_ROWS, _FEWEST_VALUES, _MOST_VALUES = 4_000_000, 32, 512
_MOST_GROUPS = 100  # Each group costs one more prediction of every row, and the table has a line for each pair.
_SCORED_AT_ONCE = 32_768


def count_flips(record: Record, judge: Judge, held: Sequence[tuple[Hashable, ...]]) -> Flips:
    """Give every row the sensitive values that each other group's rows have, and ask the model.

    `held` lists, for each of the grouping's names, the features that hold it.
    """
    sizes = np.bincount(record.groups[record.result_arrays[MAIN].asked])
    if not any(held) or not 1 < np.count_nonzero(sizes) <= _MOST_GROUPS:
        return Flips((), None)
    return _Flipper(record, judge, held).run()


class _Flipper:
    """This counts the flips of the rows that the model takes. Positions are among those, except in the record."""

    def __init__(self, record: Record, judge: Judge, held: Sequence[tuple[Hashable, ...]]) -> None:
        assert record.header.grouping is not None
        self._record, self._grouping, self._judge = record, record.header.grouping, judge
        self._asked = np.flatnonzero(record.result_arrays[MAIN].asked)
        rows = many_rows(record.table.iloc[self._asked], record.layout)
        self._points, self._layout = rows.points, rows.layout
        self._groups, self._denied = record.groups[self._asked], record.result_arrays[MAIN].denied[self._asked]
        self._avoided = np.zeros(len(rows), dtype=np.intp)
        if judge.target is None:
            self._avoided = judge.avoided(judge.read(rows.layout, rows.points))
        position = {feature.name: f for f, feature in enumerate(rows.layout.features)}
        self._held = [[position[name] for name in names] for names in held]
        self._levels = np.column_stack(
            [level_codes(self._grouping, self._groups, part)[1] for part in range(len(held))]
        )
        self._present, first = np.unique(self._groups, return_index=True)
        self._group_levels = dict(zip(self._present.tolist(), self._levels[first], strict=True))
        values = np.clip(_SCORED_ROWS // len(rows), _FEWEST_VALUES, _MOST_VALUES)
        self._most_values = max(int(values) // len(self._present), 2)
        self._is_banded = False
        self._crossings: dict[int, tuple[float, Crossing]] = {}

    def run(self) -> Flips:
        counts = [line for to in self._present.tolist() for line in self._flips_to(to)]
        crossings = tuple(crossing for _, (_, crossing) in sorted(self._crossings.items()))
        return Flips(tuple(sorted(counts)), crossings if self._is_banded else None)

    def _flips_to(self, to: int) -> Iterator[FlipCount]:
        """Count each other group's flips to the group `to`. Only the sensitive features in which they differ change."""
        sources: dict[tuple[int, ...], list[int]] = {}
        for group, levels in self._group_levels.items():
            differing = np.flatnonzero(levels != self._group_levels[to]).tolist()
            parts = tuple(part for part in differing if self._held[part])
            if parts and not any(self._grouping.labels[to][part] == MISSING for part in parts):
                sources.setdefault(parts, []).append(group)
        for parts, groups in sources.items():
            features = sorted({f for part in parts for f in self._held[part]})
            donors, exact = self._donors(to, list(parts), features)
            rows = np.flatnonzero(np.isin(self._groups, groups))
            tried = ~self._proved_not_to_flip(rows, donors, features)
            flipped = np.zeros(len(rows), dtype=np.bool_)
            flipped[tried] = self._flipped(rows[tried], donors, features)
            for group in groups if len(donors) else []:
                own = self._groups[rows] == group
                denied = self._denied[rows[own & flipped]]
                yield FlipCount(group, to, int(own.sum()), int(denied.sum()), int((~denied).sum()), exact)

    def _donors(self, to: int, parts: list[int], features: list[int]) -> tuple[Indices, bool]:
        """Return a row for each value that is to be tried, and whether those are all the group's values."""
        holders = (self._levels[:, parts] == self._group_levels[to][parts]).all(axis=1)
        holders = np.flatnonzero(holders & ~np.isnan(self._points[:, features]).any(axis=1))
        donors = holders[np.unique(self._points[np.ix_(holders, features)], axis=0, return_index=True)[1]]
        self._is_banded |= len(donors) > 1
        if len(donors) <= self._most_values:
            return donors, True
        return donors[np.linspace(0, len(donors) - 1, self._most_values).round().astype(np.intp)], False

    def _proved_not_to_flip(self, rows: Indices, donors: Indices, features: list[int]) -> Flags:
        """Tell which denied rows the search for direct dependence has ruled out, which saves most of a band's work.

        Its proofs cover the steps within the data's range, so they are used only if all the donors' values are such.
        """
        nothing = np.zeros(len(rows), dtype=np.bool_)
        if DIRECT not in self._record.result_arrays:
            return nothing
        for f in features:
            feature, values = self._record.header.questions[DIRECT].schema.features[f], self._points[donors, f]
            if not isinstance(feature, Numeric) or not feature.mutable:
                return nothing
            if (feature.grid.values(np.clip(feature.grid.floor(values), *feature.index_bounds)) != values).any():
                return nothing
        return self._record.result_arrays[DIRECT].status[self._asked[rows]] == INFEASIBLE

    def _flipped(self, rows: Indices, donors: Indices, features: list[int]) -> Flags:
        """Tell for each row whether the values of any donor change its decision."""
        flipped = np.zeros(len(rows), dtype=np.bool_)
        if not len(donors):
            return flipped
        values = self._points[np.ix_(donors, features)]
        step = max(_SCORED_AT_ONCE // len(donors), 1)
        for start in range(0, len(rows), step):
            part = rows[start : start + step]
            changes = self._changes_decision(part, features, values)
            flipped[start : start + step] = changes.any(axis=1)
            gains = flipped[start : start + step] & self._denied[part]
            self._keep_nearest(part[gains], donors, features, changes[gains])
        return flipped

    def _changes_decision(self, rows: Indices, features: list[int], values: Points) -> Flags:
        """Tell by row and value whether the decision changes. It does not where the model raises."""
        owners = np.repeat(rows, len(values))
        points = self._points[owners]
        points[:, features] = np.tile(values, (len(rows), 1))
        readings = self._judge.try_to_read(self._layout, points)
        changes = self._judge.meets(readings, self._avoided[owners]) == self._denied[owners]
        return (changes & ~np.isnan(readings["prediction"]).any(axis=1)).reshape(len(rows), len(values))

    def _keep_nearest(self, rows: Indices, donors: Indices, features: list[int], works: Flags) -> None:
        """Remember for each of these denied rows the nearest value of another group that gets it accepted."""
        moves = self._points[np.ix_(rows, features)][:, None] - self._points[np.ix_(donors, features)]
        distances = np.where(works, np.nansum(np.abs(moves), axis=2), np.inf)
        nearest = zip(self._asked[rows].tolist(), distances.min(axis=1), distances.argmin(axis=1), strict=True)
        for row, distance, at in nearest:
            if row not in self._crossings or distance < self._crossings[row][0]:
                self._crossings[row] = distance, Crossing(row, int(self._asked[donors[at]]), tuple(features))
