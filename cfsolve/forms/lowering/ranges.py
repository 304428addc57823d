"""Each feature is cut into the ranges and categories that become the cells of a form."""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from cfsolve.errors import UnsupportedModelError
from cfsolve.forms.ir.cells import AXIS, Cells
from cfsolve.forms.lowering.domain import Taken, held
from cfsolve.forms.lowering.traced_model import TracedModel, members_of
from cfsolve.forms.steps.grids import widest_indices
from cfsolve.problem.layout import Layout, Points
from cfsolve.schema.dtypes import numpy_dtype
from cfsolve.schema.features import Feature, Numeric
from cfsolve.schema.grid import round_down
from cfsolve.support.arrays import Flags, Floats


class Ranges(NamedTuple):
    """These are one numeric feature's ranges, each given by the smallest and largest value of its dtype in it."""

    lower: Floats
    upper: Floats
    usable: Flags
    probes: Floats  # These are both ends, with a moderate value in place of an infinite one, or grid values.


def split_ranges(
    layout: Layout, models: Sequence[TracedModel], cuts: Sequence[Mapping[int, list[Floats]]]
) -> dict[int, Ranges]:
    """Cut each numeric feature at every model's cuts, and find out which ranges all the models take."""
    ends = {f: _ends(layout, f, [each for found in cuts for each in found.get(f, ())]) for f in layout.numeric.tolist()}
    probes = {f: _probes(layout, f, *both) for f, both in ends.items()}
    for f in tabulated_features(models):
        probes[f] = _grid_probes(layout.features[f], *ends[f], probes[f])
    taken = _taken_by_all([traced.takes(layout, {f: both.ravel() for f, both in probes.items()}) for traced in models])
    ranges = {}
    for f, (lower, upper) in ends.items():
        at_lower, at_upper = taken[f].reshape(2, -1)
        if (at_lower != at_upper).any():
            raise UnsupportedModelError(f"the pipeline overflows on some values of {layout.features[f].name!r}")
        ranges[f] = Ranges(lower, upper, at_upper, probes[f])
    return ranges


def _ends(layout: Layout, f: int, cuts: list[Floats]) -> tuple[Floats, Floats]:
    """Return the smallest and the largest value of each range between the cuts."""
    below = above = np.concatenate([[], *cuts])
    if len(below):
        below, above = _snap(below, numpy_dtype(layout.dtypes[layout.features[f].name]))
    return np.concatenate([[-np.inf], above]), np.concatenate([below, [np.inf]])


def _probes(layout: Layout, f: int, lower: Floats, upper: Floats) -> Floats:
    feature = layout.features[f]
    assert isinstance(feature, Numeric)
    ends, span = np.array([lower, upper]), feature.span + abs(feature.median) / 1000
    ends[0, 0] = min(upper[0], feature.median) - span
    ends[1, -1] = max(ends[0, -1], feature.median) + span
    return held(layout, f, ends)


def tabulated_features(models: Sequence[TracedModel]) -> list[int]:
    """List the numeric features that pass through an opaque step."""
    return sorted({f for member in members_of(models) if member.tabulation for f in member.tabulation.columns})


def _grid_probes(feature: Feature, lower: Floats, upper: Floats, probes: Floats) -> Floats:
    """Return each range's first and last grid value, since no other is known. A range without any gets one probe."""
    assert isinstance(feature, Numeric)
    (low, high), grid = widest_indices(feature), feature.grid
    first, last = np.maximum(grid.ceil(lower), low), np.minimum(grid.floor(upper), high)
    return np.where(first <= last, grid.values([first, last]), probes[1])


def level_probes(usable: Flags, harmless: float) -> Floats:
    """Return the code of each level, with a harmless one in place of those that a model refuses."""
    return np.where(usable, np.arange(len(usable)), harmless)


def _snap(cuts: Floats, dtype: np.dtype) -> tuple[Floats, Floats]:
    """Return the values of `dtype` just below and just above each distinct cut."""
    if dtype.kind in "iu":
        below = np.unique(np.floor(cuts))
        below = below[(below >= np.iinfo(dtype).min) & (below < np.iinfo(dtype).max)]
        return below, np.maximum(below + 1, np.nextafter(below, np.inf))
    precision = dtype.type if dtype.kind == "f" else np.float64
    below = np.unique(round_down(cuts, precision))
    below = below[np.abs(below) < np.finfo(precision).max]
    return below, np.nextafter(below.astype(precision), precision(np.inf)).astype(np.float64)


def usable_levels(layout: Layout, models: Sequence[TracedModel]) -> Taken:
    """Say, by feature, which of its levels every model takes."""
    return _taken_by_all([traced.takes_levels(layout) for traced in models])


def _taken_by_all(by_model: Sequence[Taken]) -> Taken:
    return {f: reduce(np.logical_and, (taken[f] for taken in by_model)) for f in by_model[0]}


def number_cells(ranges: Mapping[int, Ranges], levels: Mapping[int, Flags]) -> Cells:
    """Number all ranges and levels as cells, and give each numeric feature a first cell for missing."""
    upper = [np.concatenate([[-np.inf], each.upper]) for each in ranges.values()]
    upper += [np.zeros(len(each)) for each in levels.values()]
    usable = [np.concatenate([[False], each.usable]) for each in ranges.values()] + list(levels.values())
    sizes = np.array([len(block) for block in upper])
    order = [*ranges, *levels]
    axes = np.zeros(len(order), dtype=AXIS)
    axes["numeric"][list(ranges)] = True
    axes["stop"][order] = np.cumsum(sizes)
    axes["start"][order] = np.cumsum(sizes) - sizes
    return Cells(axes, np.concatenate(upper), np.concatenate(usable))


def base_point(layout: Layout, ranges: Mapping[int, Ranges], levels: Mapping[int, Flags]) -> Points:
    """Find a point that the pipeline takes, to fill the features that a probe does not vary."""
    point = np.empty(len(layout.features))
    for f, feature in enumerate(layout.features):
        usable = ranges[f].usable if f in ranges else levels[f]
        if not usable.any():
            raise UnsupportedModelError(f"the pipeline takes none of the schema's values of {feature.name!r}")
        if isinstance(feature, Numeric):
            ends = ranges[f].probes[1, usable]
            point[f] = ends[np.abs(ends - feature.median).argmin()]
        else:
            point[f] = usable.argmax()
    return point
