"""Rewrites coefficients on an estimator's columns as terms on raw features' cells."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from cfsolve.errors import UnsupportedModelError
from cfsolve.forms.ir.cells import Cells
from cfsolve.forms.ir.terms import Curve, Terms
from cfsolve.forms.ir.transforms import LARGEST, Floats, Lineage, Precision, cast_to
from cfsolve.forms.lowering import piecewise
from cfsolve.forms.lowering.domain import held
from cfsolve.forms.lowering.probing import Responses
from cfsolve.forms.lowering.ranges import base_point, level_probes, number_cells, split_ranges, usable_levels
from cfsolve.forms.lowering.traced_model import TracedModel
from cfsolve.problem.layout import Layout
from cfsolve.schema.features import Feature, Numeric

Flags = NDArray[np.bool_]

# The arrays of `Terms`, stacked.
_INTERCEPT, _SLOPE, _ERROR, _ERROR_SLOPE = range(4)
_SPARE_ROUNDINGS = 8
_UNDERFLOW = 2.0**-120  # a smaller result is rounded no worse than one of this size
_FLOAT64_ERROR = 2.0**-49  # for each rounding: generous, so that it covers the solvers' own sums


def float64_error(part: TracedModel) -> float:
    """A bound on the error of adding up a linear score in float64, relative to the sum of its terms' sizes."""
    return (len(part.wires) + _SPARE_ROUNDINGS) * _FLOAT64_ERROR


def _relative_error(part: TracedModel) -> float:
    """The same in the model's own precision, in whatever order it adds.

    A term is rounded when its column is cast, when it is multiplied, and once for each other term that is not zero,
    the intercept included. One more rounding covers the terms' own errors.
    """
    coefficients = part.structure.coefficients
    if coefficients is None or part.structure.precision is not np.float32:
        return float64_error(part)
    return float64_error(part) + _compounded((int(np.count_nonzero(coefficients, axis=1).max()) + 3) * 2.0**-24)


def _compounded(errors: float) -> float:
    """A bound on successive relative errors that add up to `errors`."""
    return errors / (1 - errors)


class _Weight(NamedTuple):
    """Coefficients, and their errors for each unit of their column's size: by score, or by column and score."""

    coefficients: Floats
    errors: Floats

    def of(self, column: int) -> "_Weight":
        return _Weight(self.coefficients[column], self.errors[column])


class TermBuilder:
    """Does the costly, numeric half once for a set of dtypes; `build` adds the levels of a batch."""

    def __init__(
        self, layout: Layout, parts: Sequence[TracedModel], first_scores: Sequence[int], score_count: int
    ) -> None:
        self._parts = parts
        self._weights = {
            part: _weights(part.structure.coefficients, part.structure.coefficient_errors, first, score_count)
            for part, first in zip(parts, first_scores, strict=True)
            if part.structure.coefficients is not None
        }
        cuts = [part.raw_cuts(layout, {}) for part in parts] + [_run_cuts(layout, part) for part in self._weights]
        self._ranges = split_ranges(layout, parts, cuts)
        levels = usable_levels(layout, parts)
        self._cells, self._base = number_cells(self._ranges, levels), base_point(layout, self._ranges, levels)
        numeric_cells = sum(len(ranges.upper) + 1 for ranges in self._ranges.values())
        self._straight, self._chords = np.zeros((2, 4, numeric_cells, score_count))
        self._curves: list[Curve] = []
        for part in self._weights:
            self._add_numbers(layout, part)

    def build(self, layout: Layout) -> Terms:
        levels = usable_levels(layout, self._parts)
        cells = number_cells(self._ranges, levels)
        padding = (0, 0), (0, len(cells.upper) - self._straight.shape[1]), (0, 0)
        straight = np.pad(self._straight, padding)
        codes = {f: level_probes(usable, self._base[f]) for f, usable in levels.items()}
        for part in self._weights:
            self._add_constants(straight, cells, layout, part, part.respond(layout, self._base, codes))
        terms = Terms(cells, *(straight + np.pad(self._chords, padding)))
        terms.straight, terms.curves = straight, self._curves
        return terms

    def _add_constants(
        self, lines: Floats, cells: Cells, layout: Layout, part: TracedModel, responses: Responses
    ) -> None:
        """Add the columns that have one value in each cell of their feature."""
        (coefficients, unit_errors), features = self._weights[part], part.features(layout)
        unit_errors = unit_errors + _relative_error(part) * np.abs(coefficients)
        usual, (rows, columns, values) = responses.usual, responses.unusual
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
        detour = float64_error(part) * (np.abs(coefficients) + unit_errors)
        lines[_ERROR] += total(np.abs(usual), np.zeros(len(values)), detour)

    def _add_numbers(self, layout: Layout, part: TracedModel) -> None:
        features, flat = part.features(layout), np.array([wire.is_flat for wire in part.wires])
        probes = {f: self._probes(layout, f) for f in np.unique(features).tolist() if f in self._ranges}
        # Unusable ranges and refused gaps are probed at the base, since any number will do for them.
        gaps = self._base.copy()
        gaps[list(part.takes_missing(layout))] = np.nan

        def respond(rows: int | slice, columns: Flags) -> Responses:
            return part.respond(layout, self._base, {f: np.append(gaps[f], probes[f][rows]) for f in probes}, columns)

        if flat[np.isin(features, list(probes))].any():
            at_lower, at_upper = respond(0, flat), respond(1, flat)
            _require_steady(at_lower, at_upper, [layout.features[f] for f in features])
            self._add_constants(self._straight, self._cells, layout, part, at_lower)
        self._add_lines(layout, part, probes, respond(slice(None), ~flat))

    def _add_lines(self, layout: Layout, part: TracedModel, probes: Mapping[int, Floats], responses: Responses) -> None:
        features, summing, precisions = part.features(layout).tolist(), _relative_error(part), part.precisions(layout)
        for column in np.flatnonzero(responses.lengths).tolist():
            f, wire, weight = features[column], part.wires[column], self._weights[part].of(column)
            feature, inputs, response = layout.features[f], probes[f], responses[column]
            outputs = response[1:].reshape(inputs.shape)
            assert isinstance(feature, Numeric)
            if not np.isfinite(response).all():
                _refuse(feature)
            wire, precision = _as_computed(wire, inputs, outputs, precisions)
            block = self._cells.of(f)
            missing, ranges = slice(block.start, block.start + 1), slice(block.start + 1, block.stop)
            if wire.is_curved:
                lines, noise = _curved(wire, feature, inputs, outputs, precision, summing)
                _add(self._chords[:, ranges], lines, weight)
                lines = np.zeros_like(lines)
                lines[_ERROR] = noise
                own_error = summing + 4 * float(np.finfo(precision).eps)
                errors = own_error * np.abs(weight.coefficients) + weight.errors
                self._curves.append(Curve(f, wire, precision, weight.coefficients, errors))
            else:
                constant = outputs[0] == outputs[1]
                if constant.any():
                    # Rounding alone can make two probes agree, in a range that goes on far beyond them.
                    beyond = wire.run(self._true_ends(layout, f), precision)
                    constant &= np.all(beyond == wire.run(inputs[:2], precision), axis=0)
                lines = _straight(wire, feature, inputs[:2], outputs[:2], constant, precision, summing)
            _add(self._straight[:, ranges], lines, weight)
            _add(self._straight[:, missing], _constant(response[:1], summing), weight)

    def _probes(self, layout: Layout, f: int) -> Floats:
        """By range: its two ends, then its first and last allowed value, or else its ends again."""
        feature, ranges = layout.features[f], self._ranges[f]
        assert isinstance(feature, Numeric)
        (low, high), grid = feature.index_bounds, feature.grid
        first, last = np.maximum(grid.ceil(ranges.lower), low), np.minimum(grid.floor(ranges.upper), high)
        allowed = np.where(first <= last, grid.values([first, last]), ranges.probes)
        return np.where(ranges.usable, np.concatenate([ranges.probes, allowed]), self._base[f])

    def _true_ends(self, layout: Layout, f: int) -> Floats:
        ranges = self._ranges[f]
        ends = held(layout, f, np.clip([ranges.lower, ranges.upper], -LARGEST, LARGEST))
        return np.where(ranges.usable, ends, self._base[f])


def _run_cuts(layout: Layout, part: TracedModel) -> dict[int, list[Floats]]:
    cuts: dict[int, list[Floats]] = {}
    for wire, f in zip(part.wires, part.features(layout).tolist(), strict=True):
        feature = layout.features[f]
        if isinstance(feature, Numeric) and wire.is_curved:
            cuts.setdefault(f, []).append(
                feature.grid.values(piecewise.run_ends(wire, feature, part.precisions(layout)))
            )
    return cuts


def _weights(coefficients: Floats, errors: Floats | float, first_score: int, score_count: int) -> _Weight:
    both = np.zeros((2, score_count, coefficients.shape[1]))
    own = slice(first_score, first_score + len(coefficients))
    both[0, own], both[1, own] = coefficients, errors
    return _Weight(both[0].T, both[1].T)


def _add(block: Floats, lines: Floats, weight: _Weight) -> None:
    product = lines[:, :, None] * weight.coefficients
    block[:_ERROR] += product[:_ERROR]
    block[_ERROR:] += np.abs(product[_ERROR:])
    if weight.errors.any():
        size = np.abs(lines[:_ERROR]) + np.abs(lines[_ERROR:])  # the column is within this line in |value|
        block[_ERROR:] += size[:, :, None] * weight.errors


def _constant(values: Floats, summing: float) -> Floats:
    lines = np.zeros((4, len(values)))
    lines[_INTERCEPT], lines[_ERROR] = values, summing * np.abs(values)
    return lines


def _require_steady(at_lower: Responses, at_upper: Responses, features: Sequence[Feature]) -> None:
    """Each column must have one finite value at both ends of a range."""
    finite = np.isfinite(at_lower.usual).all() and np.isfinite(at_lower.unusual.values).all()
    if not finite or at_lower.fingerprint() != at_upper.fingerprint():
        for column, feature in enumerate(features):
            if not (at_lower[column] - at_upper[column] == 0).all():
                _refuse(feature)


def _as_computed(
    wire: Lineage, inputs: Floats, outputs: Floats, precisions: Sequence[Precision]
) -> tuple[Lineage, Precision]:
    """The precision to start in, and the wire with any later widening, that best reproduce the real outputs."""
    if len(precisions) == 1:
        return wire, precisions[0]
    # Round numbers fit any precision, so the narrowest comes first.
    ways = [(wire, precision) for precision in reversed(precisions)]
    if wire.is_curved:
        ways += [
            (Lineage(wire.source, (*wire.stages[:i], cast_to(wider), *wire.stages[i:])), narrower)
            for wider, narrower in combinations(precisions, 2)
            for i in range(1, len(wire.stages))
        ]
    misses = np.nan_to_num(
        [np.abs(np.asarray(way.run(inputs, start)) - outputs).max() for way, start in ways], nan=np.inf
    )
    return ways[misses.argmin() if wire.is_curved or misses.min() == 0 else 0]


def _straight(
    wire: Lineage,
    feature: Numeric,
    ends: Floats,
    outputs: Floats,
    constant: Flags,
    precision: Precision,
    summing: float,
) -> Floats:
    """The line that was read, or the real output in a range where it is `constant`."""
    # No intermediate result, carried to the output, is larger than `|scale * value| + offsets`.
    scale, offset, offsets, rounding = 1.0, 0.0, 0.0, _FLOAT64_ERROR
    for stage in wire.stages:
        if stage.function is not None:
            scale, offset = scale * stage.scale, offset * stage.scale + stage.offset
            offsets = offsets * abs(stage.scale) + abs(stage.offset) + _UNDERFLOW
            rounding += stage.roundings * float(np.finfo(precision).eps) + _FLOAT64_ERROR
    rounding = _compounded(rounding)
    intercept, slope = np.where(constant, outputs[0], offset), np.where(constant, 0.0, scale)
    error = rounding * offsets + summing * np.abs(intercept)
    error_slope = np.full(len(slope), (rounding + summing) * abs(scale))
    if not (np.abs(intercept + slope * ends - outputs) <= error + error_slope * np.abs(ends)).all():
        _refuse(feature)
    return np.array([intercept, slope, error, error_slope])


def _curved(
    wire: Lineage, feature: Numeric, inputs: Floats, outputs: Floats, precision: Precision, summing: float
) -> tuple[Floats, Floats]:
    """Chords through the real outputs at each range's first and last allowed value; and the error of `wire.run`."""
    (first, last), (at_first, at_last) = inputs[2:], outputs[2:]
    found = piecewise.gaps(wire, first, last, precision)
    miss = np.abs(np.asarray(wire.run(inputs, precision)) - outputs)
    if not (miss <= 1e-4 * (np.abs(outputs) + np.ptp(outputs[2:]))).all():
        _refuse(feature)
    inner = last - first > 1.5 * float(feature.grid.step)
    low, high = found.low * inner, found.high * inner
    slope = np.divide(at_last - at_first, last - first, out=np.zeros(len(first)), where=last > first)
    intercept = at_first - slope * first + (low + high) / 2
    # Rounding moves the chord's ends, the samples that measured the gaps, and the value itself.
    noise = 2 * found.noise + 4 * piecewise.gaps(wire, first, last, np.float64).noise
    size = np.maximum(np.abs(at_first), np.abs(at_last))
    error = (high - low) / 2 + noise * inner + summing * size + _FLOAT64_ERROR * np.abs(intercept)
    # Where the real outputs were reproduced bit for bit, so is any other.
    own_noise = (2 * found.noise + 2 * miss.max(axis=0)) * miss.any()
    return np.array([intercept, slope, error, _FLOAT64_ERROR * np.abs(slope)]), own_noise


def _refuse(feature: Feature) -> NoReturn:
    raise UnsupportedModelError(f"the pipeline does not treat {feature.name!r} as its steps were read to")
