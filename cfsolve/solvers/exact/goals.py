"""A target as inequalities on a form's scores."""

from collections.abc import Sequence
from itertools import accumulate, pairwise, product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cfsolve.forms.ir.form import Form
from cfsolve.forms.ir.heads import Head, Inequality
from cfsolve.models.judge import Aim
from cfsolve.support.arrays import Floats

EXACT_FRACTION = 1024  # sums of multiples of its inverse have no rounding error


class Goals(NamedTuple):
    """The target is met only if all inequalities of some one goal hold. Arrays are by inequality.

    An inequality is `weights @ (leaves + terms) + bonus * inexact leaves >= need`. It is widened by the model's
    rounding error, so it keeps every row that the model accepts.
    """

    weights: Floats
    need: Floats
    bonus: Floats  # for each leaf with a value that does not add up exactly
    doubt: Floats  # with less to spare than this, only the model can tell
    start: NDArray[np.int64]  # by goal, its first inequality; then their number

    @property
    def width(self) -> int:
        """The most inequalities in one goal."""
        return max(stop - start for start, stop in pairwise(self.start.tolist()))


def build_goals(form: Form, aims: Sequence[Aim]) -> Goals:
    """Goals under which each model meets its aim."""
    choices = [_alternatives(head, aim) for (head, _), aim in zip(form.heads, aims, strict=True)]
    goals = [
        [
            _widen(form, scores, head, inequality)
            for (head, scores), inequalities in zip(form.heads, choice, strict=True)
            for inequality in inequalities
        ]
        or [(np.zeros(len(form.base)), 0.0, 0.0, 0.0)]
        for choice in product(*choices)
    ]
    weights, need, bonus, doubt = map(np.array, zip(*(each for goal in goals for each in goal), strict=True))
    return Goals(weights, need, bonus, doubt, np.array([0, *accumulate(map(len, goals))], dtype=np.int64))


def _alternatives(head: Head, aim: Aim) -> list[list[Inequality]]:
    if aim.label is None:
        return [head.between(*aim.ends)]
    if aim.is_probability:
        return [head.probability(aim.label, *aim.ends)]
    rivals = [rival for rival in range(aim.classes) if rival != aim.label]
    if aim.avoid:
        return [[head.beats(rival, aim.label)] for rival in rivals] or [[Inequality(np.zeros(1), 1.0)]]
    return [[head.beats(aim.label, rival) for rival in rivals]]


def _widen(form: Form, scores: slice, head: Head, inequality: Inequality) -> tuple[Floats, float, float, float]:
    weights = np.zeros(len(form.base))
    weights[scores] = inequality.weights
    error = float(np.abs(weights) @ form.error)
    need = inequality.bound - float(weights @ form.base)
    if inequality.strict:
        # An exact tie falls short of `need`. One inexact leaf makes up for that, and for all rounding.
        return weights, need + 2 * error, 4 * error, 4 * error * len(form.trees.trees)
    return weights, need - error, 0.0, 2 * error + 16 * head.epsilon
