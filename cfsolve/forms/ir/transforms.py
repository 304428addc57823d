"""A raw column passes through transforms on its way into a model, and thresholds are traced back through them."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cfsolve.support.arrays import Flags, Floats, Values

Function = Callable[[Values], Values]
Precision = type[np.floating]
LARGEST = float(np.finfo(np.float32).max)  # Raw values are cut only up to this size.
# Values between steps may be this large: a power of a year can pass 1e100 before it is scaled.
WIDEST = float(np.finfo(np.float64).max)
_PROBES_PER_CALL = 2048


@dataclass(frozen=True, eq=False)
class Transform:
    """A transform is one step's effect on one column.

    Away from `breaks`, the step is constant if `flat`, else the monotone `function`, else the identity.
    """

    function: Function | None = None  # It computes in the precision of its input.
    breaks: Sequence[float] | Floats = ()  # At these inputs the step jumps, or starts to clip.
    flat: bool = False
    domain: tuple[float, float] = (-WIDEST, WIDEST)  # Outside this, the function gives no number.
    variant: Function | None = None  # The library rounds in this other way for some input, such as a sparse one.
    # This is what a step without a `function` does to any value, even a missing one. A flat step may omit it.
    lookup: Function | None = None
    curved: bool = False  # If so, the function is convex or concave between its `breaks` and `bends`.
    bends: Sequence[float] | Floats = ()
    scale: float = 1.0  # A straight function is `scale * value + offset`, or else constant.
    offset: float = 0.0
    roundings: float = 1.0  # This is the function's error, in units in the last place of its input and output.
    cancelled: float = 0.0  # The function subtracts numbers of this size, whose rounding stays in its output.
    keeps_integers: bool = False  # If so, the library computes on integers in their own dtype, where they can wrap.


def cast_to(precision: Precision) -> Transform:
    """Return the transform that rounds a column to this precision."""
    return Transform(partial(np.asarray, dtype=precision))


FLOAT32_CAST = cast_to(np.float32)


@dataclass(frozen=True)
class Lineage:
    """A lineage describes a column inside a pipeline as a chain of transforms of the one raw column `source`."""

    source: Hashable | None
    transforms: tuple[Transform, ...] = ()
    # Behind an opaque step, a number's column is not followed. It can be read at this tap and position instead.
    tap: tuple[Any, int] | None = None

    def tapped_at(self, place: tuple[Any, int]) -> "Lineage":
        """Move the tap, if there is one, behind a further step."""
        return self if self.tap is None else replace(self, tap=place)

    def then(self, *transforms: Transform) -> "Lineage":
        """Append transforms, unless the outputs so far are not followed. So a one-hot encoding is a single lineage."""
        if any(transform.flat and transform.lookup is None for transform in self.transforms):
            return self
        return Lineage(self.source, self.transforms + transforms)

    @property
    def is_flat(self) -> bool:
        """A flat column is constant between the breaks of its transforms, unless it has a tap."""
        return any(transform.flat for transform in self.transforms)

    @property
    def is_curved(self) -> bool:
        """A curved column is neither flat nor piecewise linear."""
        return not self.is_flat and any(transform.curved for transform in self.transforms)

    def run(self, values: Values, precision: Precision = np.float64) -> Values | None:
        """Compute the column for these raw values, or return None behind a step whose outputs are not followed."""
        with np.errstate(all="ignore"):
            values = values if values.dtype == object else values.astype(precision)
            for transform in self.transforms:
                if transform.lookup is not None:
                    values = transform.lookup(values)
                elif transform.flat:
                    return None
                elif transform.function is not None:
                    numbers = as_numbers(values) if values.dtype == object else values
                    if numbers is None:
                        return None
                    values = transform.function(numbers)
        return values


def as_numbers(values: Values) -> Floats | None:
    """Convert the values to float64, or return None if they are not all numbers."""
    try:
        return values.astype(np.float64, copy=False)
    except (TypeError, ValueError):
        return None


def is_among(values: Values, listed: Sequence[Any]) -> Flags:
    """Say which values are listed. Every kind of missing value counts as the same one."""
    present = {value for value in listed if not pd.isna(value)}
    found = np.array([value in present for value in values.tolist()], dtype=np.bool_)
    return found | (pd.isna(values) & (len(present) < len(listed)))


@dataclass(frozen=True)
class Guard:
    """A guard says that a step might raise if `lineage` carries NaN, an infinity or a value that is not `known`.

    Guards of one `name` treat such values alike.
    """

    lineage: Lineage
    name: Hashable
    known: tuple[Any, ...] | None = None
    is_opaque: bool = False  # If so, the step or a later one might raise on any value, and no two fare alike.


def preimage_cuts(
    cuts: Floats, transforms: Sequence[Transform], precisions: Sequence[Precision], bends: bool = False
) -> Floats:
    """Find the input cuts between which the output crosses none of `cuts`, and no transform breaks.

    With `bends`, no transform changes its curvature between them either. A *cut* is the largest float64 on the lower
    side of a boundary. Needless cuts do no harm, so a transform is tried in every way in which it might compute.
    """
    for transform in reversed(transforms):
        if not (len(cuts) or len(transform.breaks) or bends):
            continue
        functions = [function for function in (transform.function, transform.variant) if function is not None]
        found = [crossings(each, cuts, transform.domain, precision) for each in functions for precision in precisions]
        if not (functions or transform.flat):
            found = [cuts]
        elif functions and not transform.offset and 0 in cuts:
            # A sparse matrix tells a zero that it leaves out from a tiny value that underflows to zero.
            found.append(np.array([np.nextafter(0, -1), 0.0]))
        if bends:
            found.append(np.asarray(transform.bends, dtype=np.float64))
        with np.errstate(over="ignore"):
            # NumPy rounds a Python number to the precision of the array that it is compared with.
            breaks = np.concatenate([np.asarray(transform.breaks, dtype=each) for each in precisions], dtype=np.float64)
        cuts = np.unique(np.concatenate([*found, breaks, np.nextafter(breaks, -np.inf)]))
        cuts = cuts[np.abs(cuts) < WIDEST]
    return cuts[np.abs(cuts) < LARGEST]


def crossings(
    function: Function,
    cuts: Floats,
    domain: tuple[float, float] = (-LARGEST, LARGEST),
    precision: Precision = np.float64,
) -> Floats:
    """For each cut that a monotone function's output crosses, find the last float64 input before it does.

    This is bisection over the floats' bit patterns, so it is exact and takes at most 64 steps.
    """
    if not len(cuts):
        return cuts

    def exceeds(ranks: NDArray[np.uint64]) -> Flags:
        with np.errstate(all="ignore"):
            outputs = function(_from_rank(ranks.ravel()).astype(precision))
        return np.asarray(outputs, dtype=np.float64).reshape(ranks.shape) > cuts[:, None]

    ends = np.tile(_to_rank(np.array(domain, dtype=np.float64)), (len(cuts), 1))
    at_start, at_end = exceeds(ends).T
    crossed = at_start != at_end
    if not crossed.any():
        return np.empty(0)
    cuts, at_start, low = cuts[crossed], at_start[crossed, None], ends[crossed, :1]
    last = ends[0, 1]
    # Settle the bits of each rank from the top. Calls are slow, so few cuts settle several bits in one.
    bits = max(1, int(np.log2(_PROBES_PER_CALL / len(cuts))))
    offsets = np.arange(1, 2**bits, dtype=np.uint64)
    for shift in range(64 - bits, -bits, -bits):
        stride = np.uint64(2 ** max(shift, 0))
        probes = low + np.minimum(offsets * stride, last - low)
        low = low + stride * (exceeds(probes) == at_start).sum(axis=1, dtype=np.uint64, keepdims=True)
    return _from_rank(low[:, 0])


_SIGN = np.uint64(1 << 63)


def _to_rank(values: Floats) -> NDArray[np.uint64]:
    """Map floats to whole numbers in the same order, so that neighbours are one apart."""
    bits = values.view(np.uint64)
    return np.where(bits & _SIGN, ~bits, bits | _SIGN)


def _from_rank(ranks: NDArray[np.uint64]) -> Floats:
    return np.where(ranks & _SIGN, ranks ^ _SIGN, ~ranks).view(np.float64)
