"""The outcomes that can be asked for, besides one or several class labels, and `None` for any other class."""

import math
from collections.abc import Collection, Hashable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from cfsolve.errors import CfsolveError
from cfsolve.support.arrays import Floats, Values
from cfsolve.support.text import show


@dataclass(frozen=True)
class Probability:
    """A target that is met when the probability of a class lies within two ends, both inclusive.

    Parameters
    ----------
    label : hashable, or a list or set of them
        One of the model's classes. With several, the ends limit the sum of their probabilities.
    at_least, at_most : float, optional
        The ends, from 0 to 1. At least one must be given.

    Examples
    --------
    >>> print(cfsolve.Probability("approved", at_least=0.8))
    a probability of approved of at least 0.8
    >>> print(cfsolve.Probability(["A", "B"], at_least=0.8))
    a probability of A or B of at least 0.8
    """

    label: Hashable | Collection[Hashable]
    at_least: float | None = None
    at_most: float | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "label", as_target(self.label))
        if self.at_least is None and self.at_most is None:
            raise CfsolveError(f"Probability({self.label!r}) sets no limit. Give at_least, at_most or both.")
        for name, end in (("at_least", self.at_least), ("at_most", self.at_most)):
            if end is not None and not (isinstance(end, Real) and 0 <= float(end) <= 1):
                raise CfsolveError(f"{name} is {end!r}, which is not a probability. Give a number from 0 to 1.")
        _check_order(*self.ends)

    @property
    def ends(self) -> tuple[float, float]:
        """The least and the greatest probability, with an infinity for an end that is open."""
        return _ends(self.at_least, self.at_most)

    def __str__(self) -> str:
        return f"a probability of {_either(self.label)} {_describe(*self.ends)}"


@dataclass(frozen=True)
class Between:
    """A target that is met when the predicted number lies within two ends, both inclusive.

    Parameters
    ----------
    low, high : float, optional
        The ends. `None` leaves one open, but not both.

    Examples
    --------
    >>> print(cfsolve.Between(600, 700))
    a prediction from 600 to 700
    >>> cfsolve.Between(high=5).ends
    (-inf, 5.0)
    """

    low: float | None = None
    high: float | None = None

    def __post_init__(self) -> None:
        for name, end in (("low", self.low), ("high", self.high)):
            if end is not None and not (isinstance(end, Real) and not math.isnan(end)):
                raise CfsolveError(f"Between's {name} is {end!r}. Give a number, or None for an open end.")
        if self.ends == (-math.inf, math.inf):
            raise CfsolveError("Between sets no limit. Give low, high or both.")
        _check_order(*self.ends)

    @property
    def ends(self) -> tuple[float, float]:
        """The least and the greatest prediction, with an infinity for an end that is open."""
        return _ends(self.low, self.high)

    def __str__(self) -> str:
        return f"a prediction {_describe(*self.ends)}"


Target = Hashable | Collection[Hashable] | Probability | Between | None


def describe(target: Target) -> str:
    return "any other class" if target is None else _either(target)


def as_target(target: Target) -> Target:
    """Turn several classes into a frozenset, and a list of one class into that class. A tuple is a label."""
    if not isinstance(target, list | set | frozenset | range | np.ndarray | pd.Index | pd.Series):
        return target
    labels = list(target) if isinstance(target, list | set | frozenset | range) else np.atleast_1d(target).tolist()
    if not labels or any(
        not pd.api.types.is_hashable(each) or isinstance(each, Probability | Between) for each in labels
    ):
        raise CfsolveError(f"The target is {target!r:.80}. A list of targets must hold one or more class labels.")
    return labels[0] if len(set(labels)) == 1 else frozenset(labels)


def labels_of(target: Target) -> list[Any]:
    """List the classes that a target names, in a fixed order. It must have been through `as_target`."""
    if isinstance(target, Probability):
        return labels_of(target.label)
    if isinstance(target, frozenset):
        return sorted(target, key=lambda label: (0, label) if isinstance(label, Real) else (1, str(label)))
    return [] if target is None or isinstance(target, Between) else [target]


def _either(target: Target) -> str:
    *others, last = map(show, labels_of(target) if isinstance(target, frozenset) else [target])
    return f"{', '.join(others)} or {last}" if others else last


def as_compared(outputs: Values, ends: tuple[float, float]) -> Floats:
    """Widen a model's outputs to float64, so that they meet the ends just where NumPy says that the originals do.

    NumPy rounds an end to the outputs' precision, so float32's nearest to 4.1 is at least 4.1 although it is smaller.
    Such an output becomes the end itself.
    """
    wide = outputs.astype(np.float64)
    if outputs.dtype.kind != "f" or outputs.dtype.itemsize >= 8:
        return wide
    low, high = map(float, ends)
    with np.errstate(over="ignore"):
        return np.where((low <= outputs) & (outputs <= high), np.clip(wide, low, high), wide)


def _ends(low: float | None, high: float | None) -> tuple[float, float]:
    return -math.inf if low is None else float(low), math.inf if high is None else float(high)


def _check_order(low: float, high: float) -> None:
    if low > high or low == math.inf or high == -math.inf:
        raise CfsolveError(f"Nothing is at least {low} and at most {high}. Put the smaller end first.")


def _describe(low: float, high: float) -> str:
    if high == math.inf:
        return f"of at least {show(low)}"
    return f"of at most {show(high)}" if low == -math.inf else f"from {show(low)} to {show(high)}"
