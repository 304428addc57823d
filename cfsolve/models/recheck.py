"""Puts finished answers to the user's models as the user would, by a path of its own.

The solvers see a model through points, an `Aim` and a `Judge`. None of those is used here: the changes are written
into the user's own frame, the model's method is called on it, and its output is compared with the target itself.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from cfsolve.errors import CfsolveError
from cfsolve.models.predictor import Predictor, as_output
from cfsolve.models.turns import quietly
from cfsolve.problem.layout import Points
from cfsolve.problem.rows import Rows
from cfsolve.problem.target import Between, Probability, Target, labels_of
from cfsolve.support.arrays import Flags, Indices, Values
from cfsolve.support.halving import by_halves

# A model that accepts a row 95 times in 100 accepts this many copies of it less than once in 100.
COPIES = 100
_CELLS_PER_CALL = 2_000_000


def evaluations_for(target: Target, copies: int) -> int:
    """How many rows a model scores to recheck one answer. With no target, each call needs the row's own class."""
    return copies + (min(copies, 2) if target is None else 0)


def rejected_answers(
    predictors: Sequence[Predictor], target: Target, rows: Rows, points: Points, which: Indices, copies: int = 1
) -> Flags:
    """For the rows at the positions `which`, whether a model rejects any of `copies` copies of the row's point."""
    rejected = np.zeros(len(which), dtype=np.bool_)
    if not len(which):
        return rejected
    before, after = (frame.iloc[which] for frame in rows.frames_as_given(points))
    size = max(_CELLS_PER_CALL // (copies * after.shape[1]), 1)
    for start in range(0, len(which), size):
        block = slice(start, start + size)
        rejected[block] = _rejected(predictors, target, before.iloc[block], after.iloc[block], 1)
        if copies > 1:
            rejected[block] |= _rejected(predictors, target, before.iloc[block], after.iloc[block], copies - 1)
    return rejected


def require_accepted(
    predictors: Sequence[Predictor], target: Target, rows: Rows, points: Points, which: Indices, copies: int
) -> None:
    """Refuses to go on if a model rejects an answer that it accepted from a solver."""
    rejected = rejected_answers(predictors, target, rows, points, which, copies)
    if rejected.any():
        raise CfsolveError(
            f"Row {rows.index[which[rejected]].tolist()[0]!r} cannot be explained, because the model gave different "
            "answers for the same changed row. Make it deterministic: turn off dropout and sampling, and let no "
            "row's answer depend on its index or on the other rows of a call."
        )


def _rejected(
    predictors: Sequence[Predictor], target: Target, before: pd.DataFrame, after: pd.DataFrame, copies: int
) -> Flags:
    def accepts(positions: Indices) -> Flags:
        frame = after.iloc[np.repeat(positions, copies)]
        if copies > 1:  # Code that aligns on the index cannot take a label twice, so only a single copy keeps it.
            frame = frame.reset_index(drop=True)
        avoided = np.repeat(_labels(predictors[0], before.iloc[positions]), copies) if target is None else None
        met = np.logical_and.reduce([_meets(predictor, target, frame, avoided) for predictor in predictors])
        return met.reshape(-1, copies).all(axis=1)

    rejected = np.ones(len(after), dtype=np.bool_)
    for positions, accepted in by_halves(accepts, np.arange(len(after)), Exception):
        if not isinstance(accepted, Exception):
            rejected[positions] = ~accepted
    return rejected


def _meets(predictor: Predictor, target: Target, frame: pd.DataFrame, avoided: Values | None) -> Flags:
    if not isinstance(target, Probability | Between):
        labels = _labels(predictor, frame).tolist()
        if avoided is None:
            wanted = labels_of(target)
            return np.array([label in wanted for label in labels])
        return np.array([label != own for label, own in zip(labels, avoided.tolist(), strict=True)])
    low, high = target.ends
    numbers = _numbers(predictor, target, frame)
    met = (low <= numbers) & (numbers <= high)
    # A batch can change the last digits, so a row that only just misses is asked about alone.
    near = ~met & (np.isclose(numbers, low, rtol=1e-5, atol=1e-5) | np.isclose(numbers, high, rtol=1e-5, atol=1e-5))
    if len(frame) > 1:
        for position in np.flatnonzero(near):
            met[position] = _meets(predictor, target, frame.iloc[[position]], None)[0]
    return met


def _labels(predictor: Predictor, frame: pd.DataFrame) -> Values:
    output = _call(predictor, frame, needs_probabilities=False)
    if output.ndim == 1:
        return output
    return np.array(predictor.column_labels(output.shape[1]), dtype=object)[output.argmax(axis=1)]


def _numbers(predictor: Predictor, target: Probability | Between, frame: pd.DataFrame) -> Values:
    output = _call(predictor, frame, needs_probabilities=isinstance(target, Probability))
    if isinstance(target, Probability):
        output = output.reshape(len(frame), -1)
        output = output[:, sorted(map(predictor.column_labels(output.shape[1]).index, labels_of(target)))].sum(axis=1)
    return output if output.dtype.kind == "f" else output.astype(np.float64)


def _call(predictor: Predictor, frame: pd.DataFrame, needs_probabilities: bool) -> Values:
    """A model that we give arrays is tried on the named frame first, in case it makes use of the names."""
    function, takes = predictor.method_for(needs_probabilities), predictor.takes
    returned: Any = None
    with quietly():
        if takes.container == "numpy" and all(isinstance(column, str) for column in takes.columns):
            with suppress(Exception):
                returned = function(frame.copy())
        if returned is None:
            returned = function(takes.of_frame(frame.copy(), takes.container))
    output = as_output(returned, len(frame), "the model", predictor.named_columns)
    return output[:, 0] if output.shape[1:] == (1,) else output
