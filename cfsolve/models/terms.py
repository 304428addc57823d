"""Linear models over raw features: on each cell, a feature's term is a straight line in its value."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cfsolve.errors import UnsupportedModelError
from cfsolve.layout import Layout, Points, storage
from cfsolve.models.cells import (
    Cells,
    base_point,
    level_probes,
    locate,
    number_cells,
    range_probes,
    split_ranges,
    usable_levels,
)
from cfsolve.models.part import Part
from cfsolve.models.stages import Floats

_ROUNDINGS_PER_COLUMN = 8  # more than the transformers in front of a column commit


class Terms(NamedTuple):
    """Arrays by cell and score. The model's own arithmetic is within `error + error_slope * |value|` of the line."""

    cells: Cells
    intercept: Floats
    slope: Floats
    error: Floats
    error_slope: Floats

    def at(self, points: Points) -> tuple[Floats, Floats]:
        """The terms of the points and their errors, by point, feature and score."""
        located = locate(self.cells, points)
        values = np.where(np.isnan(points), 0.0, points)[:, :, None]
        terms = self.intercept[located] + self.slope[located] * values
        return terms, self.error[located] + self.error_slope[located] * np.abs(values)


def build_terms(
    layout: Layout, parts: Sequence[Part], first_scores: Sequence[int], score_count: int
) -> Terms:
    ranges = split_ranges(layout, parts, [part.raw_cuts(layout, {}) for part in parts])
    levels = usable_levels(layout, parts)
    cells, base = number_cells(ranges, levels), base_point(layout, ranges, levels)
    terms = Terms(cells, *np.zeros((4, len(cells.upper), score_count)))
    codes = {f: level_probes(usable, base[f]) for f, usable in levels.items()}
    lower, upper = (ends | codes for ends in range_probes(layout, ranges, base))
    for part, first_score in zip(parts, first_scores, strict=True):
        if part.structure.coefficients is not None:
            _add_part(terms, layout, part, first_score, base, lower, upper)
    return terms


def _add_part(
    terms: Terms,
    layout: Layout,
    part: Part,
    first_score: int,
    base: Points,
    lower: dict[int, Floats],
    upper: dict[int, Floats],
) -> None:
    coefficients = part.structure.coefficients
    assert coefficients is not None
    scores = slice(first_score, first_score + len(coefficients))
    # Slopes are measured in float64, or rounding would tilt them; steps are read in the real dtypes.
    numeric_columns = {layout.features[f].name: np.dtype(np.float64) for f in layout.numeric}
    precise = Layout(layout.features, layout.dtypes | numeric_columns, layout.extras)
    at_lower, at_upper = part.respond(precise, base, lower), part.respond(precise, base, upper)
    actual = part.respond(layout, base, lower)
    when_missing = part.respond_to_missing(precise, base, layout.numeric.tolist())
    epsilon = relative_error(layout, part)
    for column, f in enumerate(part.features(layout).tolist()):
        stages = part.wires[column].stages
        if f in layout.levels or any(stage.flat for stage in stages):
            slope, intercept = np.zeros(len(lower[f])), actual[column]
        elif any(stage.curved for stage in stages):
            raise UnsupportedModelError(
                f"a linear model behind a curved transform of {layout.features[f].name!r}"
            )
        else:
            width = upper[f] - lower[f]
            slope = np.divide(
                at_upper[column] - at_lower[column], width, out=np.zeros(len(width)), where=width > 0
            )
            intercept = at_lower[column] - slope * lower[f]
        if f not in layout.levels:
            slope, intercept = np.append(0.0, slope), np.append(when_missing.get(column, np.nan), intercept)
        # The model refuses a row that gives it NaN, so any number will do there.
        intercept = np.where(np.isnan(intercept), 0.0, intercept)
        where = terms.cells.of(f), scores
        for line, values, errors in (
            (slope, terms.slope, terms.error_slope),
            (intercept, terms.intercept, terms.error),
        ):
            product = np.outer(line, coefficients[:, column])
            values[where] += product
            errors[where] += epsilon * np.abs(product)


def relative_error(layout: Layout, part: Part) -> float:
    """A bound on a linear score's rounding error, relative to the sum of its terms' sizes."""
    roundings = len(part.wires) + _ROUNDINGS_PER_COLUMN
    error = 16 * roundings * 2.0**-53
    dtypes = [dtype for dtype, _, _ in layout.numeric_blocks]
    if part.structure.precision is np.float32:
        error += roundings * 2.0**-24
    elif any(storage(dtype).itemsize < 8 for dtype in dtypes):
        error += _ROUNDINGS_PER_COLUMN * 2.0**-24
    if any(storage(dtype) == np.float16 for dtype in dtypes):
        error += _ROUNDINGS_PER_COLUMN * 2.0**-11
    return error
