"""A target as inequalities on a form's scores."""

import math
from collections.abc import Sequence
from itertools import accumulate, chain, product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cfsolve.errors import UnsupportedModelError
from cfsolve.forms.ir.form import Form
from cfsolve.forms.ir.heads import Head, Inequality
from cfsolve.limits import MAX_GOALS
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
    error_bound: Floats  # with less slack than this, only the model can tell
    start: NDArray[np.int64]  # by goal, its first inequality; then their number
    width: int  # the most inequalities in one goal


def build_goals(form: Form, aims: Sequence[Aim]) -> Goals:
    """Return the target in disjunctive normal form: a goal for each way in which all models can meet their aims."""
    by_model = [
        [[_widen(form, scores, head, inequality) for inequality in way] for way in _ways_to_meet(form, model, aim)]
        for model, ((head, scores), aim) in enumerate(zip(form.heads, aims, strict=True))
    ]
    if math.prod(map(len, by_model)) > MAX_GOALS:
        raise UnsupportedModelError(
            f"these models can leave a class in more than {MAX_GOALS:,} ways together (name the class that you want)"
        )
    always_true = [(np.zeros(len(form.base)), 0.0, 0.0, 0.0)]
    goals = [list(chain(*ways)) or always_true for ways in product(*by_model)]
    weights, need, bonus, error_bound = map(np.array, zip(*chain(*goals), strict=True))
    sizes = [len(goal) for goal in goals]
    return Goals(weights, need, bonus, error_bound, np.array([0, *accumulate(sizes)], dtype=np.int64), max(sizes))


def _ways_to_meet(form: Form, model: int, aim: Aim) -> list[list[Inequality]]:
    if aim.label is None or aim.is_probability:
        return [form.limits(model, aim.label, *aim.ends)]
    head, _ = form.heads[model]
    rivals = [rival for rival in range(aim.classes) if rival != aim.label]
    if aim.avoid:
        return [[_beats(head, aim, rival, aim.label)] for rival in rivals] or [[Inequality(np.zeros(1), 1.0)]]
    return [[_beats(head, aim, aim.label, rival) for rival in rivals]]


def _beats(head: Head, aim: Aim, winner: int, loser: int) -> Inequality:
    """One class beats another, by the aim's margin if it asks for one."""
    inequality = head.beats(winner, loser)
    if aim.margin_of and inequality.weights.any():
        return Inequality(inequality.weights, aim.ends[0] - 4 * head.epsilon)
    return inequality


def _widen(form: Form, scores: slice, head: Head, inequality: Inequality) -> tuple[Floats, float, float, float]:
    """Return an inequality's entries in `Goals`, with the model's rounding counted in its favour."""
    weights = np.zeros(len(form.base))
    weights[scores] = inequality.weights
    error = float(np.abs(weights) @ form.error)
    need = inequality.bound - float(weights @ form.base)
    if inequality.strict:
        # An exact tie falls short of `need`. One inexact leaf makes up for that, and for all rounding.
        return weights, need + 2 * error, 4 * error, 4 * error * len(form.trees.trees)
    return weights, need - error, 0.0, 2 * error + 16 * head.epsilon
