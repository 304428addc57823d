"""Sorts points by what the form alone can say of them, given how the models round."""

from typing import NamedTuple

import numpy as np

from cfsolve.solvers.exact.tables import FormTables
from cfsolve.solvers.targets import RowTargets
from cfsolve.support.arrays import Flags, Floats


class Assessment(NamedTuple):
    """What the form alone can say of each point."""

    sure: Flags  # it meets the target by more than rounding can undo
    near_tie: Flags  # rounding decides some inequality


def assess(tables: FormTables, targets: RowTargets, scores: Floats, errors: Floats) -> Assessment:
    """Compare each point's slack with the error bound of its scores."""
    sure, near_tie = np.zeros((2, len(scores)), dtype=np.bool_)
    for aims, rows in targets.groups():
        conditions = tables.conditions(aims)
        goals = conditions.goals
        if conditions.is_linear:
            slack = (scores - tables.form.base) @ goals.weights.T - goals.need
            error_bound = goals.error_bound + 2 * errors @ np.abs(goals.weights.T)
        else:
            slack, radius = conditions.slacks.enclosed(scores, errors)
            error_bound = 2 * radius + 16 * max(head.epsilon for head, _ in tables.form.heads)
        sure |= rows & np.logical_and.reduceat(slack > error_bound, goals.start[:-1], axis=1).any(axis=1)
        near_tie |= rows & (np.abs(slack) <= error_bound).any(axis=1)
    return Assessment(sure, near_tie)
