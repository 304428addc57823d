"""This decides whether a model may accept any point of a box of slots."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from cfsolve.forms.ir.form import Form
from cfsolve.problem.layout import Layout
from cfsolve.solvers.backend import Clock
from cfsolve.solvers.exact.every_row.encoding import SlotEncoding, whole_scale
from cfsolve.solvers.exact.every_row.leaves import Branches, Region
from cfsolve.solvers.exact.every_row.terms import trace_term
from cfsolve.solvers.exact.goals import EXACT_FRACTION, Goals
from cfsolve.solvers.possible.slots import Slots

_SAMPLES = 2000


def may_accept(form: Form, layout: Layout, goals: Goals, box: Sequence[Slots], clock: Clock) -> bool | None:
    """Return False if the target is proved to be met nowhere in the box, and None if the time runs out first."""
    random = np.random.default_rng(0)
    points = np.column_stack([random.choice(np.ravel(slots), _SAMPLES) for slots in box])
    holds = (form.scores(points) - form.base) @ goals.weights.T >= goals.need
    own = [slice(*ends) for ends in pairwise(goals.start.tolist())]
    if any(holds[:, inequalities].all(axis=1).any() for inequalities in own):
        return True
    for inequalities in own:
        if (verdict := _may_meet(form, layout, goals, inequalities, box, clock)) is not False:
            return verdict
    return False


def _may_meet(form: Form, layout: Layout, goals: Goals, own: slice, box: Sequence[Slots], clock: Clock) -> bool | None:
    """Decide one goal. Each term counts with its greatest value in the box, and each leaf is rounded up."""
    weights, needs, bonus = goals.weights[own], goals.need[own].copy(), goals.bonus[own]
    for i, row in enumerate(weights if form.has_terms else ()):
        traces = [trace_term(form.terms, layout, f, slots, row) for f, slots in enumerate(box)]
        needs[i] -= sum(trace.gains.max() + trace.overshoot + trace.error for trace in traces)
    if not form.has_trees:
        return bool((needs <= 0).all())
    scale = whole_scale(float(np.abs(form.trees.values).max() * np.abs(weights).sum(axis=1).max()))
    encoding = SlotEncoding(box, [f not in layout.levels for f in range(len(box))])
    branches, sums = Branches(form, box), [dict[int, int]() for _ in weights]
    for root, first, count in form.trees.trees.tolist():
        if clock.left <= 0:
            return None
        if (on_tree := weights[:, first : first + count]).any():
            leaves, regions = zip(*branches.leaves(root, Region()), strict=True)
            variables, values = [encoding.program.variable() for _ in leaves], form.trees.values[list(leaves), :count]
            encoding.take_one(zip(variables, regions, strict=True))
            is_inexact = (values * EXACT_FRACTION % 1 != 0) @ (on_tree != 0).T
            gains = np.ceil((values @ on_tree.T + bonus * is_inexact) * scale).astype(np.int64)
            for terms, column in zip(sums, gains.T.tolist(), strict=True):
                terms.update(zip(variables, column, strict=True))
    for terms, need in zip(sums, needs.tolist(), strict=True):
        encoding.program.linear(terms, low=math.ceil(need * scale))
    solution, _, finished = encoding.solve(clock)
    return solution is not None if finished else None
