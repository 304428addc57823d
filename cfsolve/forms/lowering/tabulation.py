"""The columns that come out of opaque steps are tabulated: the real steps are run on every grid value.

Neighbours that the estimator treats alike are merged, which assumes nothing about the steps between them. Nothing is
known of a value off the grid until the steps have been run on that very value.
"""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import NoReturn

import numpy as np

from cfsolve.errors import UnsupportedModelError
from cfsolve.forms.ir.transforms import Lineage, Transform, preimage_cuts
from cfsolve.forms.lowering.domain import held
from cfsolve.forms.lowering.runs import FittedLines, straight_runs
from cfsolve.forms.lowering.splits import Splits
from cfsolve.forms.readers.parsed import ParsedEstimator
from cfsolve.forms.steps.grids import VALUES_PER_CALL, Grids, varied
from cfsolve.forms.steps.taps import read_columns, refusing_failures
from cfsolve.limits import MAX_GRID_RUNS
from cfsolve.models.predictor import Predictor
from cfsolve.problem.layout import Layout, Points, differs
from cfsolve.support.arrays import Flags, Floats
from cfsolve.support.memo import Memo

ByFeature = dict[int, Floats]
_FEWEST_RUNS_OF_A_STRETCH = 2048
_GAP_BITS = 56  # A cut is placed to within this many halvings of the gap between two grid values.
_GAP_PROBES = 8192
_MOST_REMEMBERED = 100_000


class Tabulation:
    """This holds what one estimator's tapped columns are on the grids of their features, for one set of dtypes."""

    def __init__(
        self, predictor: Predictor, parsed: ParsedEstimator, lineages: Sequence[Lineage], layout: Layout, base: Points
    ) -> None:
        """The steps must take the point `base`."""
        self._predictor, self._layout, self.base = predictor, layout, base
        self._places = {j: lineage.tap for j, lineage in enumerate(lineages) if lineage.tap is not None}
        self.columns: dict[int, list[int]] = {}  # Each feature has these columns of the estimator.
        for j in self._places:
            self.columns.setdefault(layout.feature_of[lineages[j].source], []).append(j)
        self.grids = Grids(layout, list(self.columns))
        self._single_grids = {f: Grids(layout, [f]) for f in self.columns}
        self._edges = _edges(parsed, list(self._places))
        self._remembered: dict[tuple[int, float], Floats] = {}
        self._latest: Memo[Floats] = Memo(8 * len(self.columns))
        self.runs: dict[int, FittedLines] = {}  # Only an estimator with coefficients has these.
        self.cuts = self._tabulate(parsed)

    def run(self, entries: Mapping[int, Floats]) -> ByFeature:
        """Run the real steps, and return each feature's columns by column and entry."""
        if not entries:
            return {}
        inputs = self._predictor.inputs(self._layout, varied(self.base, dict(entries)))
        with refusing_failures():
            found = read_columns((self._places[j] for f in entries for j in self.columns[f]), inputs)
        blocks = np.split(found, np.cumsum([len(self.columns[f]) for f in entries])[:-1])
        return {f: block[:, : len(values)] for (f, values), block in zip(entries.items(), blocks, strict=True)}

    def recall(self, entries: Mapping[int, Floats]) -> ByFeature:
        """Do as `run` does, but only for the values that have not been asked about lately."""
        if len(self._remembered) > _MOST_REMEMBERED:
            self._remembered = {}
        known = self._remembered
        new = {f: [v for v in set(values.tolist()) if (f, v) not in known] for f, values in entries.items()}
        for f, columns in self.run({f: np.array(values) for f, values in new.items() if values}).items():
            known.update(zip(((f, value) for value in new[f]), columns.T, strict=True))
        return {f: np.array([known[f, value] for value in values.tolist()]).T for f, values in entries.items()}

    def classes(self, f: int, columns: Floats) -> Floats:
        """Return codes, in the shape of a feature's columns, that are equal only where no tree tells values apart."""
        codes = columns.copy()
        for row, j in zip(codes, self.columns[f], strict=True):
            if (edges := self._edges[j]) is not None:
                row[:] = np.where(np.isfinite(row), np.searchsorted(edges, row), row)
        return codes

    def lacks(self, f: int, values: Floats) -> Flags:
        """Say which of a feature's values are off its grid."""
        return self._single_grids[f].lack(np.broadcast_to(values[:, None], (len(values), f + 1)))[:, 0]

    def lineage(self, f: int, position: int) -> Lineage:
        """Return a lineage that computes one of a feature's columns: by its lines on the grid, and really off it."""
        return Lineage(self._layout.features[f].name, (Transform(partial(self._column, f, position)),))

    def _column(self, f: int, position: int, values: Floats) -> Floats:
        return self._latest.get((f, values.tobytes()), partial(self._columns, f, values))[position]

    def _columns(self, f: int, values: Floats) -> Floats:
        runs = self.runs[f]
        which = np.searchsorted(runs.last[:-1], values)
        columns = runs.intercept[:, which] + runs.slope[:, which] * values
        if (is_off := self.lacks(f, values)).any():
            columns[:, is_off] = self.recall({f: values[is_off]})[f]
        return columns

    def _tabulate(self, parsed: ParsedEstimator) -> ByFeature:
        """Run the steps on the grids, a stretch at a time, and return the cuts between what is merged."""
        gaps: dict[int, list[Floats]] = {f: [] for f in self.columns}  # The class changes between these neighbours.
        runs: dict[int, list[FittedLines]] = {f: [] for f in self.columns}
        previous: dict[int, tuple[Floats, Floats]] = {}
        for entries in self.grids.stretches(max(2 * VALUES_PER_CALL // (len(self.base) + len(self._places)), 1)):
            for f, columns in self.run(entries).items():
                values = entries[f]
                if parsed.coefficients is not None:
                    runs[f].append(self._straighten(f, values, columns, parsed.coefficients))
                if parsed.trees or parsed.coefficients is None:
                    classes = self.classes(f, columns)
                    if f in previous:
                        values, classes = np.append(previous[f][0], values), np.hstack([previous[f][1], classes])
                    gaps[f].append(_changes(values[None], classes[:, None]))
                    previous[f] = values[-1:], classes[:, -1:]
                    if sum(map(len, gaps[f])) > MAX_GRID_RUNS:
                        self._refuse_roughness(f)
        cuts = self._place_cuts({f: np.concatenate(found) for f, found in gaps.items() if found})
        for f, stretches in runs.items():
            if stretches:
                self.runs[f] = FittedLines(*(np.concatenate(parts, axis=-1) for parts in zip(*stretches, strict=True)))
                cuts[f] = np.append(cuts.get(f, []), self.runs[f].last[:-1])
        return {f: np.append(cuts[f], isolating(np.array(self.grids.numbers[f].special))) for f in self.columns}

    def _straighten(self, f: int, values: Floats, columns: Floats, coefficients: Floats) -> FittedLines:
        if not (is_new := np.diff(values, prepend=-np.inf) > 0).all():  # A float32 grid may repeat a value.
            values, columns = values[is_new], columns[:, is_new]
        weights, length = np.abs(coefficients[:, self.columns[f]]).max(axis=0), self.grids.lengths[f]
        most = max(MAX_GRID_RUNS * len(values) // length, _FEWEST_RUNS_OF_A_STRETCH)
        return straight_runs(values, columns, weights, length, most) or self._refuse_roughness(f)

    def _place_cuts(self, gaps: ByFeature) -> ByFeature:
        """Narrow each gap to where the class changes in it, and return the lower ends.

        No proof rests on this. It only makes it rare that a row's own value needs a cell of its own.
        """
        halvings = 0.0
        with suppress(UnsupportedModelError):  # A step may raise between two values that it takes.
            while halvings < _GAP_BITS:
                is_open = {f: self._has_room(f, ends) for f, ends in gaps.items()}
                counts = {f: int(flags.sum()) for f, flags in is_open.items() if flags.any()}
                if not counts or max(map(len, gaps.values())) > MAX_GRID_RUNS:
                    break
                parts = int(np.clip(_GAP_PROBES // max(counts.values()), 4, 256))
                probes = {f: self._spread(f, gaps[f][is_open[f]], parts) for f in counts}
                for f, columns in self.run({f: values.ravel() for f, values in probes.items()}).items():
                    narrower = _changes(probes[f], self.classes(f, columns).reshape(-1, *probes[f].shape))
                    if len(narrower) <= MAX_GRID_RUNS:
                        gaps[f] = np.concatenate([gaps[f][~is_open[f]], narrower])
                halvings += math.log2(parts)
        return {f: ends[:, 0] for f, ends in gaps.items()}

    def _has_room(self, f: int, gaps: Floats) -> Flags:
        middle = held(self._layout, f, gaps.mean(axis=1))
        return (gaps[:, 0] < middle) & (middle < gaps[:, 1])

    def _spread(self, f: int, gaps: Floats, parts: int) -> Floats:
        return held(
            self._layout, f, np.linspace(gaps[:, 0], gaps[:, 1], parts + 1, axis=1).clip(gaps[:, :1], gaps[:, 1:])
        )

    def _refuse_roughness(self, f: int) -> NoReturn:
        feature = self.grids.numbers[f]
        raise UnsupportedModelError(
            f"what the pipeline makes of {feature.name!r} jumps or turns too often on its {self.grids.lengths[f]:,} "
            f"values (give it a coarser step than {feature.grid.step:f}, with steps=)"
        )


def isolating(values: Floats) -> Floats:
    """Return the cuts that give each value a range of its own."""
    return np.append(values, np.nextafter(values, -np.inf))


def _edges(parsed: ParsedEstimator, columns: Sequence[int]) -> dict[int, Floats | None]:
    """Find, by column, the values at which some split may change side. A column of categories has None."""
    thresholds = Splits(parsed.trees, 0, 0).thresholds() if parsed.trees else {}
    return {
        j: None
        if j in parsed.column_transforms
        else preimage_cuts(thresholds.get(j, np.empty(0)), parsed.transforms, (np.float64, np.float32))
        for j in columns
    }


def _changes(values: Floats, classes: Floats) -> Floats:
    """Return each pair of neighbours in a row of `values` whose classes differ. Those are by column, row and value."""
    rows, places = np.nonzero(differs(classes[:, :, 1:], classes[:, :, :-1]).any(axis=0))
    return np.column_stack([values[rows, places], values[rows, places + 1]])
