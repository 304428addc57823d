"""Holds the reasons for a row's outcome, and turns them into the table that users get and back."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cfsolve.errors import CfsolveError
from cfsolve.support.compat import frame_from_blocks

PRINCIPAL = 4  # A letter gives this many reasons.


class Reason(NamedTuple):
    """This is one line of the table that `Explainer.reasons` documents."""

    feature: Hashable
    value: Any
    best_value: Any
    gain: float
    enough: bool | None  # A letter does not say this, and so spares the model's call.
    mutable: bool


class RowReasons(NamedTuple):
    """These are one row's reasons, with the largest gain first."""

    reasons: list[Reason]
    proved: bool
    is_accepted: bool  # The row meets the target as it is.

    def to_frame(self) -> pd.DataFrame:
        names, values, best_values, gains, enough, mutable = (
            zip(*self.reasons, strict=True) if self.reasons else [()] * 6
        )
        blocks = [
            (np.array([_objects(values), _objects(best_values)]), np.array([0, 1])),
            (np.array([gains], dtype=np.float64), np.array([2])),
            (np.array([enough, mutable], dtype=np.bool_), np.array([3, 4])),
        ]
        frame = frame_from_blocks(blocks, pd.Index(_objects(names), dtype=object, name="feature"), _COLUMNS.view())
        frame.attrs["proved"] = self.proved
        return frame


def from_frame(frame: Any) -> list[Reason]:
    """Read a table of reasons, of which the user may have kept only some lines."""
    if not isinstance(frame, pd.DataFrame) or not set(_COLUMNS) <= set(frame.columns):
        raise CfsolveError("reasons must be the table that explainer.reasons gives, or some of its lines.")
    return [Reason(*line) for line in zip(frame.index, *(frame[name].tolist() for name in _COLUMNS), strict=True)]


def _objects(values: Sequence[Any]) -> Any:
    return np.fromiter(values, dtype=object, count=len(values))


_COLUMNS = pd.Index(Reason._fields[1:])
