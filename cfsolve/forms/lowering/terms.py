"""Coefficients on an estimator's columns are rewritten here as terms on the cells of raw features.

The bounds on rounding follow Higham, Accuracy and Stability of Numerical Algorithms (2002), chapter 3.
"""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import sparse

from cfsolve.forms.ir.cells import Cells
from cfsolve.forms.ir.terms import CurvedTerm, Terms
from cfsolve.forms.ir.transforms import LARGEST, Lineage, Precision, cast_to
from cfsolve.forms.lowering import piecewise
from cfsolve.forms.lowering.domain import held
from cfsolve.forms.lowering.probing import ProbedColumns
from cfsolve.forms.lowering.ranges import base_point, level_probes, number_cells, split_ranges, usable_levels
from cfsolve.forms.lowering.tabulation import Tabulation
from cfsolve.forms.lowering.traced_model import TracedMember, TracedModel, members_of, refuse_misread_steps
from cfsolve.problem.layout import Layout
from cfsolve.schema.features import Feature, Numeric
from cfsolve.support.arrays import Flags, Floats

# The four arrays of `Terms` are stacked in this order.
_INTERCEPT, _SLOPE, _ERROR, _ERROR_SLOPE = range(4)
_EXTRA_ROUNDINGS = 8
_UNDERFLOW = 2.0**-120  # A smaller result is rounded no worse than one of this size.
_FLOAT64_ERROR = 2.0**-49  # This is allowed for each rounding, and is generous so as to cover the solvers' own sums.


def float64_error(member: TracedMember) -> float:
    """Bound the error of adding up a linear score in float64, relative to the sum of its terms' sizes."""
    return (len(member.lineages) + _EXTRA_ROUNDINGS) * _FLOAT64_ERROR


def _relative_error(member: TracedMember) -> float:
    """Bound the same error in the model's own precision, in whatever order it adds.

    A term is rounded when its column is cast, when it is multiplied, and once for each other term that is not zero,
    the intercept included. One more rounding covers the terms' own errors.
    """
    coefficients = member.parsed.coefficients
    if coefficients is None or member.parsed.precision is not np.float32:
        return float64_error(member)
    return float64_error(member) + _compounded((int(np.count_nonzero(coefficients, axis=1).max()) + 3) * 2.0**-24)


def _compounded(errors: float) -> float:
    """Bound the joint effect of successive relative errors that add up to `errors`."""
    return errors / (1 - errors)


class _Weight(NamedTuple):
    """These are coefficients and their errors for each unit of a column's size, by score or by column and score."""

    coefficients: Floats
    errors: Floats

    def of(self, column: int) -> "_Weight":
        return _Weight(self.coefficients[column], self.errors[column])


class TermBuilder:
    """The builder finds the lines of numeric features, which is costly, once for a set of dtypes."""

    def __init__(
        self,
        layout: Layout,
        models: Sequence[TracedModel],
        first_scores: Sequence[int],
        score_count: int,
        own_cuts: Mapping[int, list[Floats]],
    ) -> None:
        self._models, self._members = models, members_of(models)
        self._weights = {
            member: _weights(member.parsed.coefficients, member.parsed.coefficient_errors, first, score_count)
            for member, first in zip(self._members, first_scores, strict=True)
            if member.parsed.coefficients is not None
        }
        cuts = [member.raw_cuts(layout, {}) for member in self._members] + [
            _run_cuts(layout, member) for member in self._weights
        ]
        self._ranges = split_ranges(layout, models, [*cuts, own_cuts])
        levels = usable_levels(layout, models)
        self._cells, self._base = number_cells(self._ranges, levels), base_point(layout, self._ranges, levels)
        numeric_cells = sum(len(ranges.upper) + 1 for ranges in self._ranges.values())
        self._straight, self._secants = np.zeros((2, 4, numeric_cells, score_count))
        self._curves: list[CurvedTerm] = []
        for member in self._weights:
            self._add_numbers(layout, member)

    def build(self, layout: Layout) -> Terms:
        """Add the constants for the levels of one layout, and return its terms."""
        levels = usable_levels(layout, self._models)
        cells = number_cells(self._ranges, levels)
        padding = (0, 0), (0, len(cells.upper) - self._straight.shape[1]), (0, 0)
        straight = np.pad(self._straight, padding)
        codes = {f: level_probes(usable, self._base[f]) for f, usable in levels.items()}
        for member in self._weights:
            self._add_constants(straight, cells, layout, member, member.probe(layout, self._base, codes))
        terms = Terms(cells, *(straight + np.pad(self._secants, padding)))
        terms.straight, terms.curves = straight, self._curves
        return terms

    def _add_constants(
        self, lines: Floats, cells: Cells, layout: Layout, member: TracedMember, probed: ProbedColumns
    ) -> None:
        """Add the columns that have one value in each cell of their feature."""
        (coefficients, unit_errors), features = self._weights[member], member.features(layout)
        unit_errors = unit_errors + _relative_error(member) * np.abs(coefficients)
        usual, (rows, columns, values) = probed.usual, probed.unusual
        places = cells.axes["start"][features[columns]] + rows, columns
        order = np.argsort(cells.axes["start"])
        owners = np.repeat(order, (cells.axes["stop"] - cells.axes["start"])[order])[: lines.shape[1]]

        def total(at_usual: Floats, rise: Floats, factors: Floats) -> Floats:
            by_feature = np.zeros((len(cells.axes), factors.shape[1]))
            np.add.at(by_feature, features, at_usual[:, None] * factors)
            return by_feature[owners] + sparse.coo_array((rise, places), (len(owners), len(usual))).tocsr() @ factors

        lines[_INTERCEPT] += total(usual, values - usual[columns], coefficients)
        lines[_ERROR] += total(np.abs(usual), np.abs(values) - np.abs(usual[columns]), unit_errors)
        # The way round by the usual values has roundings of its own.
        detour = float64_error(member) * (np.abs(coefficients) + unit_errors)
        lines[_ERROR] += total(np.abs(usual), np.zeros(len(values)), detour)

    def _add_numbers(self, layout: Layout, member: TracedMember) -> None:
        """Add every column of one member that comes from a numeric feature."""
        features, flat = member.features(layout), np.array([lineage.is_flat for lineage in member.lineages])
        probes = {f: self._probes(layout, f) for f in np.unique(features).tolist() if f in self._ranges}
        # Unusable ranges and refused gaps are probed at the base, since any number will do for them.
        gaps = self._base.copy()
        gaps[list(member.model.takes_missing(layout))] = np.nan

        def probe(rows: int | slice, columns: Flags) -> ProbedColumns:
            return member.probe(layout, self._base, {f: np.append(gaps[f], probes[f][rows]) for f in probes}, columns)

        tapped = np.array([lineage.tap is not None for lineage in member.lineages])
        if member.tabulation:
            self._add_tabulated(layout, member, member.tabulation, probes, probe(slice(2), tapped))
        if (flat & ~tapped)[np.isin(features, list(probes))].any():
            at_lower, at_upper = probe(0, flat & ~tapped), probe(1, flat & ~tapped)
            _require_steady(at_lower, at_upper, [layout.features[f] for f in features])
            self._add_constants(self._straight, self._cells, layout, member, at_lower)
        self._add_lines(layout, member, probes, probe(slice(None), ~flat))

    def _add_lines(
        self, layout: Layout, member: TracedMember, probes: Mapping[int, Floats], probed: ProbedColumns
    ) -> None:
        """Add the columns that vary within a range, as straight lines or as secants."""
        features, summing, precisions = (
            member.features(layout).tolist(),
            _relative_error(member),
            member.precisions(layout),
        )
        for column in np.flatnonzero(probed.lengths).tolist():
            f, lineage, weight = features[column], member.lineages[column], self._weights[member].of(column)
            feature, inputs, values = layout.features[f], probes[f], probed[column]
            outputs = values[1:].reshape(inputs.shape)
            assert isinstance(feature, Numeric)
            if not np.isfinite(values).all():
                refuse_misread_steps(feature)
            lineage, precision = _as_computed(lineage, inputs, outputs, precisions)
            block = self._cells.of(f)
            missing, ranges = slice(block.start, block.start + 1), slice(block.start + 1, block.stop)
            if lineage.is_curved:
                lines, noise = _curved(lineage, feature, inputs, outputs, precision, summing)
                _add(self._secants[:, ranges], lines, weight)
                lines = np.zeros_like(lines)
                lines[_ERROR] = noise
                own_error = summing + 4 * float(np.finfo(precision).eps)
                errors = own_error * np.abs(weight.coefficients) + weight.errors
                self._curves.append(CurvedTerm(f, lineage, precision, weight.coefficients, errors))
            else:
                constant = outputs[0] == outputs[1]
                if constant.any():
                    # Rounding alone can make two probes agree, in a range that goes on far beyond them.
                    beyond = lineage.run(self._true_ends(layout, f), precision)
                    constant &= np.all(beyond == lineage.run(inputs[:2], precision), axis=0)
                lines = _straight(lineage, feature, inputs[:2], outputs[:2], constant, precision, summing)
            _add(self._straight[:, ranges], lines, weight)
            _add(self._straight[:, missing], _constant(values[:1], summing), weight)

    def _add_tabulated(
        self,
        layout: Layout,
        member: TracedMember,
        table: Tabulation,
        probes: Mapping[int, Floats],
        probed: ProbedColumns,
    ) -> None:
        """Add the columns that come out of opaque steps, as the lines of their runs. Each range lies in one run."""
        summing = _relative_error(member)
        for f, columns in table.columns.items():
            ends, block = probes[f][:2], self._cells.of(f)
            missing, ranges = slice(block.start, block.start + 1), slice(block.start + 1, block.stop)
            is_known = self._ranges[f].usable & ~table.lacks(f, ends[1])
            which = np.searchsorted(table.runs[f].last[:-1], ends[1])
            for position, column in enumerate(columns):
                intercept, slope, error, size = (each[position, which] for each in table.runs[f][1:])
                weight, values, zero = self._weights[member].of(column), probed[column], np.zeros(len(which))
                error = error + _FLOAT64_ERROR * (np.abs(intercept) + np.abs(slope * ends).max(axis=0))
                # The whole pipeline must give what the steps up to the tap did.
                fits = np.abs(intercept + slope * ends - values[1:].reshape(ends.shape)) <= error
                if not (np.isfinite(values[0]) and fits[:, is_known].all()):
                    refuse_misread_steps(layout.features[f])
                _add(self._secants[:, ranges], np.array([intercept, slope, summing * size, zero]), weight)
                _add(self._straight[:, ranges], np.array([zero, zero, error, zero]), weight)
                _add(self._straight[:, missing], _constant(values[:1], summing), weight)
                errors = summing * np.abs(weight.coefficients) + weight.errors
                self._curves.append(CurvedTerm(f, table.lineage(f, position), np.float64, weight.coefficients, errors))

    def _probes(self, layout: Layout, f: int) -> Floats:
        """Return four values for each range: its ends, then its first and last allowed value or else its ends again."""
        feature, ranges = layout.features[f], self._ranges[f]
        assert isinstance(feature, Numeric)
        (low, high), grid = feature.index_bounds, feature.grid
        first, last = np.maximum(grid.ceil(ranges.lower), low), np.minimum(grid.floor(ranges.upper), high)
        allowed = np.where(first <= last, grid.values([first, last]), ranges.probes)
        return np.where(ranges.usable, np.concatenate([ranges.probes, allowed]), self._base[f])

    def _true_ends(self, layout: Layout, f: int) -> Floats:
        """Return the ends of each range, as far out as the dtype goes."""
        ranges = self._ranges[f]
        ends = held(layout, f, np.clip([ranges.lower, ranges.upper], -LARGEST, LARGEST))
        return np.where(ranges.usable, ends, self._base[f])


def _run_cuts(layout: Layout, member: TracedMember) -> dict[int, list[Floats]]:
    """Return, by feature, the cuts between the secants of its curved columns."""
    cuts: dict[int, list[Floats]] = {}
    for lineage, f in zip(member.lineages, member.features(layout).tolist(), strict=True):
        feature = layout.features[f]
        if isinstance(feature, Numeric) and lineage.is_curved:
            cuts.setdefault(f, []).append(
                feature.grid.values(piecewise.run_ends(lineage, feature, member.precisions(layout)))
            )
    return cuts


def _weights(coefficients: Floats, errors: Floats | float, first_score: int, score_count: int) -> _Weight:
    """Place one member's coefficients among the scores of all the models."""
    both = np.zeros((2, score_count, coefficients.shape[1]))
    own = slice(first_score, first_score + len(coefficients))
    both[0, own], both[1, own] = coefficients, errors
    return _Weight(both[0].T, both[1].T)


def _add(block: Floats, lines: Floats, weight: _Weight) -> None:
    """Add a column's lines, times its coefficients, to a block of the terms."""
    product = lines[:, :, None] * weight.coefficients
    block[:_ERROR] += product[:_ERROR]
    block[_ERROR:] += np.abs(product[_ERROR:])
    if weight.errors.any():
        size = np.abs(lines[:_ERROR]) + np.abs(lines[_ERROR:])  # The column is within this line in |value|.
        block[_ERROR:] += size[:, :, None] * weight.errors


def _constant(values: Floats, summing: float) -> Floats:
    lines = np.zeros((4, len(values)))
    lines[_INTERCEPT], lines[_ERROR] = values, summing * np.abs(values)
    return lines


def _require_steady(at_lower: ProbedColumns, at_upper: ProbedColumns, features: Sequence[Feature]) -> None:
    """Each column must have one finite value at both ends of a range."""
    finite = np.isfinite(at_lower.usual).all() and np.isfinite(at_lower.unusual.values).all()
    if not finite or at_lower.fingerprint() != at_upper.fingerprint():
        for column, feature in enumerate(features):
            if not (at_lower[column] - at_upper[column] == 0).all():
                refuse_misread_steps(feature)


def _as_computed(
    lineage: Lineage, inputs: Floats, outputs: Floats, precisions: Sequence[Precision]
) -> tuple[Lineage, Precision]:
    """Find the lineage, with any widening on the way, and the first precision that best reproduce the real outputs."""
    if len(precisions) == 1:
        return lineage, precisions[0]
    # Round numbers fit any precision, so the narrowest comes first.
    ways = [(lineage, precision) for precision in reversed(precisions)]
    if lineage.is_curved:
        ways += [
            (Lineage(lineage.source, (*lineage.transforms[:i], cast_to(wider), *lineage.transforms[i:])), narrower)
            for wider, narrower in combinations(precisions, 2)
            for i in range(1, len(lineage.transforms))
        ]
    misses = np.nan_to_num(
        [np.abs(np.asarray(way.run(inputs, start)) - outputs).max() for way, start in ways], nan=np.inf
    )
    if lineage.is_curved or misses.min() == 0:
        return ways[misses.argmin()]
    return ways[0]  # A line that no way reproduces gets the error bound of the narrowest precision.


def _straight(
    lineage: Lineage,
    feature: Numeric,
    ends: Floats,
    outputs: Floats,
    constant: Flags,
    precision: Precision,
    summing: float,
) -> Floats:
    """Return the line that was read, or the real output in a range where that is `constant`."""
    # No intermediate result, carried to the output, is larger than `|scale * value| + offsets`.
    scale, offset, offsets, rounding = 1.0, 0.0, 0.0, _FLOAT64_ERROR
    for transform in lineage.transforms:
        if transform.function is not None:
            scale, offset = scale * transform.scale, offset * transform.scale + transform.offset
            offsets = offsets * abs(transform.scale) + abs(transform.offset) + _UNDERFLOW
            rounding += transform.roundings * float(np.finfo(precision).eps) + _FLOAT64_ERROR
    rounding = _compounded(rounding)
    intercept, slope = np.where(constant, outputs[0], offset), np.where(constant, 0.0, scale)
    error = rounding * offsets + summing * np.abs(intercept)
    error_slope = np.full(len(slope), (rounding + summing) * abs(scale))
    if not (np.abs(intercept + slope * ends - outputs) <= error + error_slope * np.abs(ends)).all():
        refuse_misread_steps(feature)
    return np.array([intercept, slope, error, error_slope])


def _curved(
    lineage: Lineage, feature: Numeric, inputs: Floats, outputs: Floats, precision: Precision, summing: float
) -> tuple[Floats, Floats]:
    """Return secants through the real outputs at each range's outermost allowed values, and the error of `run`."""
    (first, last), (at_first, at_last) = inputs[2:], outputs[2:]
    found = piecewise.secant_errors(lineage, first, last, precision)
    miss = np.abs(np.asarray(lineage.run(inputs, precision)) - outputs)
    if not (miss <= 1e-4 * (np.abs(outputs) + np.ptp(outputs[2:]))).all():
        refuse_misread_steps(feature)
    # A secant through a run of one or two values is exact.
    inner = last - first > 1.5 * float(feature.grid.step)
    low, high = np.where(inner, [found.low, found.high], 0.0)
    slope = np.divide(at_last - at_first, last - first, out=np.zeros(len(first)), where=last > first)
    intercept = at_first - slope * first + (low + high) / 2
    # Rounding moves the secant's ends, the samples that measured its error, and the value itself.
    noise = 2 * found.noise + 4 * piecewise.secant_errors(lineage, first, last, np.float64).noise
    size = np.maximum(np.abs(at_first), np.abs(at_last))
    error = (high - low) / 2 + np.where(inner, noise, 0.0) + summing * size + _FLOAT64_ERROR * np.abs(intercept)
    # Where the real outputs were reproduced bit for bit, so is any other.
    own_noise = 2 * (found.noise + miss.max(axis=0)) if miss.any() else np.zeros(len(first))
    return np.array([intercept, slope, error, _FLOAT64_ERROR * np.abs(slope)]), own_noise
