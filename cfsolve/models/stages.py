"""What happens to one raw column on its way into a model, and how thresholds are pulled back through that."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn import config_context

Floats = NDArray[np.float64]
LARGEST = float(np.finfo(np.float32).max)
_PROBES_PER_CALL = 2048


@dataclass(frozen=True)
class Stage:
    """One step's effect on one column.

    Away from `breaks`, the step is constant if `flat`, else the monotone `function`, else the identity.
    """

    function: Callable[[NDArray[Any]], NDArray[Any]] | None = None
    breaks: Sequence[float] | Floats = ()  # input values at which the step jumps or bends
    flat: bool = False
    curved: bool = False  # the function is not a straight line
    domain: tuple[float, float] = (-LARGEST, LARGEST)  # where the function may be called
    fills_missing: bool = False


FLOAT32_CAST = Stage(lambda values: values.astype(np.float32))


@dataclass(frozen=True)
class Wire:
    """A column inside a pipeline: a function of the single raw column `source`."""

    source: Hashable | None
    stages: tuple[Stage, ...] = ()

    def then(self, *stages: Stage) -> "Wire":
        return replace(self, stages=self.stages + stages)


@dataclass(frozen=True)
class Guard:
    """A step raises unless `accepts` holds for the values on `wire`. Its verdict changes only at `breaks`."""

    wire: Wire
    accepts: Callable[[NDArray[Any]], NDArray[np.bool_]]
    breaks: Sequence[float] | Floats = ()

    @property
    def stage(self) -> Stage:
        return Stage(breaks=self.breaks)

    def passes(self, raw: NDArray[Any]) -> NDArray[np.bool_]:
        stages = self.wire.stages
        if any(stage.flat for stage in stages):
            return np.ones(
                len(raw), dtype=np.bool_
            )  # an earlier step's few outputs were all seen in training
        values = raw
        for stage in stages:
            if stage.function is not None:
                with np.errstate(all="ignore"), config_context(assume_finite=True):
                    values = stage.function(np.where(pd.isna(values), np.nan, values).astype(np.float64))
        return self.accepts(values) | (pd.isna(raw) & any(stage.fills_missing for stage in stages))


def pull_back(cuts: Floats, stages: Sequence[Stage], precisions: Sequence[type[np.floating]]) -> Floats:
    """Input cuts between which the stages' output crosses none of `cuts` and no stage breaks.

    A *cut* is the largest float64 on the lower side of a boundary. Spare cuts do no harm, so a stage is tried in every
    precision in which it might compute.
    """
    for stage in reversed(stages):
        if stage.flat:
            found = []
        elif stage.function is None:
            found = [cuts]
        else:
            found = [crossings(stage.function, cuts, stage.domain, precision) for precision in precisions]
        breaks = np.asarray(stage.breaks, dtype=np.float64)
        cuts = np.unique(np.concatenate([*found, breaks, np.nextafter(breaks, -np.inf)]))
        cuts = cuts[np.abs(cuts) < LARGEST]
    return cuts


def crossings(
    function: Callable[[NDArray[Any]], NDArray[Any]],
    cuts: Floats,
    domain: tuple[float, float] = (-LARGEST, LARGEST),
    precision: type[np.floating] = np.float64,
) -> Floats:
    """For each cut that a monotone function's output crosses, the last float64 input before it does."""
    if not len(cuts):
        return cuts

    def exceeds(ranks: NDArray[np.uint64]) -> NDArray[np.bool_]:
        with np.errstate(all="ignore"):
            outputs = function(_from_rank(ranks.ravel()).astype(precision))
        return np.asarray(outputs, dtype=np.float64).reshape(ranks.shape) > cuts[:, None]

    ends = np.tile(_to_rank(np.array(domain)), (len(cuts), 1))
    at_start, at_end = exceeds(ends).T
    crossed = at_start != at_end
    cuts, at_start, low = cuts[crossed], at_start[crossed, None], ends[crossed, :1]
    last = ends[0, 1]
    # Settle the bits of each rank from the top. Calls are slow, so few cuts settle several bits in one.
    bits = max(1, int(np.log2(_PROBES_PER_CALL / max(len(cuts), 1))))
    offsets = np.arange(1, 2**bits, dtype=np.uint64)
    for shift in range(64 - bits, -bits, -bits) if len(cuts) else ():
        stride = np.uint64(2 ** max(shift, 0))
        probes = low + np.minimum(offsets * stride, last - low)
        low = low + stride * (exceeds(probes) == at_start).sum(axis=1, dtype=np.uint64, keepdims=True)
    return _from_rank(low[:, 0])


_SIGN = np.uint64(1 << 63)


def _to_rank(values: Floats) -> NDArray[np.uint64]:
    """Whole numbers in the same order as the floats, with neighbours one apart."""
    bits = values.view(np.uint64)
    return np.where(bits & _SIGN, ~bits, bits | _SIGN)


def _from_rank(ranks: NDArray[np.uint64]) -> Floats:
    return np.where(ranks & _SIGN, ranks ^ _SIGN, ~ranks).view(np.float64)
