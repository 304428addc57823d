"""Chooses the scanner for a target, and says how far inside its limits a point is sure to meet it."""

from collections.abc import Callable

import numpy as np

from cfsolve.models.judge import Aim
from cfsolve.solvers.boxes import Box, Scanner, Varied
from cfsolve.solvers.exact.regions.box_scan import FormScanner
from cfsolve.solvers.exact.regions.expression_scan import ExpressionScanner
from cfsolve.solvers.exact.tables import FormTables
from cfsolve.support.arrays import Flags, Floats


def scanner_for(
    tables: FormTables, aims: tuple[Aim, ...], varied: Varied, outer: Box, accepts: Callable[[Floats], Flags]
) -> Scanner:
    """Conditions are widened by the output's rounding, which near a probability of 0 or 1 is much in the score."""
    narrowed = tuple(_narrowed(aim, head.epsilon) for aim, (head, _) in zip(aims, tables.form.heads, strict=True))
    needed, enough = tables.conditions(aims), tables.conditions(narrowed)
    if not needed.is_linear:
        return ExpressionScanner(tables, needed, enough, varied, outer, accepts)
    goals = needed.goals
    if enough.is_linear and np.array_equal(goals.weights, enough.goals.weights):
        goals = goals._replace(error_bound=goals.error_bound + np.maximum(enough.goals.need - goals.need, 0.0))
    return FormScanner(tables, goals, varied, outer, accepts)


def _narrowed(aim: Aim, epsilon: float) -> Aim:
    """Move each end that can be missed inwards, by more than a head widens it and a model rounds."""
    low, high = aim.ends
    least, most = (0.0, 1.0) if aim.is_probability else (-np.inf, np.inf)
    if low > least:
        low += 4 * epsilon * (1 if aim.is_probability else abs(low))
    if high < most:
        high -= 4 * epsilon * (1 if aim.is_probability else abs(high))
    return aim._replace(ends=(low, high))
