"""A curved column is approximated by secants over runs of grid values, with proved bounds on their error."""

from typing import NamedTuple

import numpy as np

from cfsolve.forms.ir.transforms import Lineage, Precision, preimage_cuts
from cfsolve.schema.features import Numeric
from cfsolve.support.arrays import Floats, Integers

_SAMPLES = np.linspace(0, 1, 17)
# Between a convex curve's furthest point from its secant and the far end, a sample lies within 1/16 of that point,
# and so is at least 7/8 as far from the secant.
_UNSAMPLED = 8 / 7
# A secant may be wrong by what a move of this share of the range gains: a tenth of the tolerance of `optimal`.
# Tying it to the step makes fewer runs, but leaves hundreds of near-ties once several features move.
SHARE_OF_SPAN = 1e-7
FLATTEST = 1e-3  # A stretch flatter than this share of the mean slope gains too little to deserve finer runs.
_FEW_VALUES = 256  # So few values are taken two at a time, which leaves no error.
_MOST_PIECES = 8
_MOST_RUNS = 8192


class SecantErrors(NamedTuple):
    """In each run, the exact curve is `low` to `high` above its secant, and within `noise` of the computed one."""

    rise: Floats
    low: Floats
    high: Floats
    noise: Floats


def secant_errors(lineage: Lineage, first: Floats, last: Floats, precision: Precision) -> SecantErrors:
    """Bound the errors on runs from `first` to `last`, in which no transform may break or bend.

    A secant of secants is the secant of the whole, so the bounds of successive transforms chain.
    """
    low, high, noise = np.zeros((3, len(first)))
    with np.errstate(all="ignore"):
        for transform in lineage.transforms:
            if transform.function is None:
                continue
            inputs = first[:, None] + (last - first)[:, None] * (_SAMPLES if transform.curved else _SAMPLES[[0, -1]])
            inputs[:, -1] = last
            outputs = transform.function(inputs)
            rise = outputs[:, -1] - outputs[:, 0]
            slope = np.where(first == last, 0.0, rise / (last - first)) if transform.curved else transform.scale
            low, high = np.minimum(slope * low, slope * high), np.maximum(slope * low, slope * high)
            if transform.curved:
                above = (outputs - outputs[:, :1] - rise[:, None] * _SAMPLES) * _UNSAMPLED
                low, high = low + above.min(axis=1), high + above.max(axis=1)
            unit = transform.roundings * float(np.finfo(precision).eps)
            steepest = np.abs(slope) * (2 if transform.curved else 1)
            output_size = np.abs(outputs).max(axis=1) + transform.cancelled
            noise = steepest * (noise + unit * np.abs(inputs).max(axis=1)) + unit * output_size
            first, last = outputs[:, 0], outputs[:, -1]
        # Where a curve gives no number, the model raises or an imputer makes the column constant.
        return SecantErrors(*np.nan_to_num([last - first, low, high, noise], posinf=0.0, neginf=0.0))


def run_ends(lineage: Lineage, feature: Numeric, precisions: tuple[Precision, ...]) -> Integers:
    """Split a feature's grid into runs, until every secant is close enough to the curve.

    The result holds the last grid index of each run, and starts with the index before the feature's bounds.
    """
    grid, (low, high) = feature.grid, feature.index_bounds
    bends = grid.floor(preimage_cuts(np.empty(0), lineage.transforms, precisions, bends=True))
    ends = np.unique(np.clip(np.append(bends, [low - 1, high]), low - 1, max(high, low - 1)))
    if high - low < _FEW_VALUES:
        return np.union1d(ends, np.arange(low - 1, high, 2))
    tolerance = SHARE_OF_SPAN * feature.span
    while 1 < len(ends) < _MOST_RUNS:
        first, last = grid.values([ends[:-1] + 1, ends[1:]])
        found, counts = secant_errors(lineage, first, last, np.float64), np.diff(ends)
        slope = np.abs(found.rise) / np.maximum(last - first, float(grid.step))
        allowed = tolerance * np.maximum(slope, FLATTEST * np.abs(found.rise).sum() / feature.span) + 4 * found.noise
        excess = np.divide(found.high - found.low, allowed, out=np.zeros(len(counts)), where=allowed > 0)
        # A secant's error falls with the square of its length, and one through two values has none.
        pieces = np.minimum(np.ceil(np.sqrt(excess)), np.minimum((counts + 1) // 2, _MOST_PIECES)).astype(np.int64)
        if (pieces <= 1).all():
            break
        inner = [(ends[:-1] + counts * i // np.maximum(pieces, 1))[pieces > i] for i in range(1, _MOST_PIECES)]
        ends = np.unique(np.concatenate([ends, *inner]))
    return ends
