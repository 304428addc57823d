"""Tells rounding noise in a candidate's numbers from a change, and moves a change onto the grid."""

import numpy as np

from cfsolve.analysis.compare.candidates import FLOAT32_NOISE
from cfsolve.analysis.compare.checker import CandidateChecker
from cfsolve.problem.layout import Points, differs
from cfsolve.problem.moves import ActionSet
from cfsolve.schema.features import Numeric
from cfsolve.support.arrays import Flags


def without_noise(checker: CandidateChecker, points: Points, accepted: Flags) -> Points:
    """Return the points, with each value that is within rounding of the row's own or of the grid set to that.

    A tool may cross a split by a single float, so a difference that an accepted answer depends on is kept.
    """
    cleaned = _nearest_meant(checker.action_set, points, checker.own)
    noisy = differs(cleaned, points)
    lines = np.flatnonzero(accepted & noisy.any(axis=1))
    spoiled = lines[~checker.judge(cleaned[lines], lines).accepted]
    meant, cleaned[spoiled] = cleaned.copy(), points[spoiled]
    for f in np.flatnonzero(noisy[spoiled].any(axis=0)):
        lines = spoiled[noisy[spoiled, f]]
        trials = cleaned[lines]
        trials[:, f] = meant[lines, f]
        harmless = checker.judge(trials, lines).accepted
        cleaned[lines[harmless]] = trials[harmless]
    return cleaned


def _nearest_meant(action_set: ActionSet, points: Points, own: Points) -> Points:
    meant = points.copy()
    for f, feature in enumerate(action_set.schema.features):
        if isinstance(feature, Numeric):
            values, step = points[:, f], float(feature.grid.step)
            numerator, denominator = feature.grid.ratio
            with np.errstate(over="ignore"):
                on_grid = feature.grid.values(np.rint(values * denominator / numerator))
            # Scaling and unscaling leaves an error that goes by the range, even on a value of 0.
            from_scaling = min(2 * FLOAT32_NOISE * feature.span, step / 1000)
            noise = np.minimum(np.maximum(FLOAT32_NOISE * np.abs(values), from_scaling), step / 4)
            for anchor in (on_grid, own[:, f]):  # The row's own value has the last word.
                np.copyto(meant[:, f], anchor, where=np.abs(values - anchor) <= noise)
    return meant


def outwards_onto_grid(action_set: ActionSet, points: Points, own: Points) -> Points:
    """Move each changed number away from the row's own value to the next grid value, and a fill to the nearest."""
    moved = points.copy()
    # A missing value and a special code have no position, so no move to or from one has a direction.
    changed = differs(points, own) & ~np.isnan(action_set.costs.positions(points))
    starts = np.where(np.isnan(action_set.costs.positions(own)), np.nan, own)
    for f, feature in enumerate(action_set.schema.features):
        if isinstance(feature, Numeric):
            grid, values, start = feature.grid, points[changed[:, f], f], starts[changed[:, f], f]
            nearest = np.clip(grid.floor(values + float(grid.step) / 2), *feature.index_bounds)
            above, below = feature.past_holes(grid.ceil(values), 1), feature.past_holes(grid.floor(values), -1)
            indices = np.select([values > start, values < start], [above, below], feature.past_holes(nearest, 1))
            moved[changed[:, f], f] = grid.values(indices)
    return moved
