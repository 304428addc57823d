"""A target as inequalities on a form's scores."""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, chain, pairwise, product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cfsolve.errors import UnsupportedModelError
from cfsolve.forms.ir.expressions import Expression
from cfsolve.forms.ir.form import Form
from cfsolve.forms.ir.heads import NEVER, Head, Inequality, Ways
from cfsolve.forms.ir.transforms import LARGEST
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


class Conditions:
    """A target in disjunctive normal form: there is a goal for each way in which all models can meet their aims.

    `goals` holds the inequalities that are linear in the scores, and takes any other as true.
    """

    def __init__(self, form: Form, aims: Sequence[Aim]) -> None:
        ways = [
            [_reading_scores(way, form.heads[model][1]) for way in _ways_to_meet(form, model, aim)]
            for model, aim in enumerate(aims)
        ]
        if math.prod(map(len, ways)) > MAX_GOALS:
            raise UnsupportedModelError(
                f"these models can meet the target in more than {MAX_GOALS:,} ways together "
                "(name the one class that you want)"
            )
        self._form = form
        self._by_model = [
            [*chain(*each), _always_true(scores)] for each, (_, scores) in zip(ways, form.heads, strict=True)
        ]
        self.is_linear = all(inequality.expression is None for inequality in chain(*self._by_model))
        # Inequalities are numbered across the models, and each goal lists its own. The last one is always true.
        firsts = accumulate(map(len, self._by_model), initial=0)
        numbered = [_numbered(each, first) for each, first in zip(ways, firsts, strict=False)]
        goals = [list(chain(*choice)) or [-1] for choice in product(*numbered)]
        self._members, sizes = list(chain(*goals)), [len(goal) for goal in goals]
        widened = [
            _widen(form, scores, head, _always_true(scores) if inequality.expression else inequality)
            for (head, scores), inequalities in zip(form.heads, self._by_model, strict=True)
            for inequality in inequalities
        ]
        weights, need, bonus, error_bound = (np.array(column)[self._members] for column in zip(*widened, strict=True))
        self.goals = Goals(weights, need, bonus, error_bound, np.cumsum([0, *sizes], dtype=np.int64), max(sizes))

    @cached_property
    def slacks(self) -> Expression:
        """This has an output for each inequality of `goals`, linear or not, which is at least 0 where that holds."""
        all_scores = Expression.scores(len(self._form.base))
        by_model = [
            Expression.stack([_slack(each, scores) for each in inequalities]).of(all_scores[scores])
            for (_, scores), inequalities in zip(self._form.heads, self._by_model, strict=True)
        ]
        return Expression.stack(by_model)[self._members]


def _reading_scores(way: list[Inequality], scores: slice) -> list[Inequality]:
    """Give a way that always holds an inequality that reads the model's scores.

    Widening can swallow a limit that the model still enforces. The solvers take a rejection to hold for every point in
    the same leaves, and keep only the trees that a goal reads, so without this one rejection would rule out all points.
    """
    if any(inequality.weights.any() or inequality.bound > 0 for inequality in way):
        return way
    return [Inequality(np.ones(scores.stop - scores.start), -LARGEST)]


def _always_true(scores: slice) -> Inequality:
    return Inequality(np.zeros(scores.stop - scores.start), -1.0)


def _slack(inequality: Inequality, scores: slice) -> Expression:
    """Return the left side less the bound, as an expression of one model's scores."""
    left = inequality.expression or Expression.scores(scores.stop - scores.start)
    return left.mapped(np.broadcast_to(inequality.weights, len(left)), -inequality.bound)


def _numbered(ways: Ways, first: int) -> list[range]:
    return [range(*ends) for ends in pairwise(accumulate(map(len, ways), initial=first))]


def _ways_to_meet(form: Form, model: int, aim: Aim) -> Ways:
    if not aim.labels or aim.is_probability:
        return form.limits(model, aim.labels, *aim.ends)
    head, _ = form.heads[model]
    winners, rivals = (aim.others, aim.labels) if aim.avoid else (aim.labels, aim.others)
    if aim.margin_of:
        return [[head.leads(winner, rival, aim.ends[0]) for rival in rivals] for winner in winners] or [[NEVER]]
    return (head.wins(winners, rivals) or [[NEVER]]) if rivals else [[]]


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
