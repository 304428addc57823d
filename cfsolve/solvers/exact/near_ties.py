"""Points that are within a model's rounding error of the target, so that only the model can tell."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from cfsolve.forms.ir.form import Form
from cfsolve.models.judge import Judge
from cfsolve.problem.layout import Points
from cfsolve.problem.moves import Problems
from cfsolve.solvers.backend import Clock, Incumbents, is_settled
from cfsolve.solvers.exact.candidates import Offer
from cfsolve.solvers.exact.goals import Goals
from cfsolve.solvers.exact.searches import search_lines
from cfsolve.solvers.exact.tables import Tables
from cfsolve.support.arrays import Floats

_SPARE_ERRORS = (1.0, 1.1, 4.0)  # 1 takes back the benefit of the doubt, and 4 leaves no doubt


def close_calls(
    tables: Tables, judge: Judge, scores: Floats, errors: Floats, avoided: NDArray[np.intp]
) -> NDArray[np.bool_]:
    """The points for which a batch's verdict may not hold alone, as linear models round differently in a batch."""
    close = np.zeros(len(scores), dtype=np.bool_)
    for label in set(avoided.tolist()):
        close |= (avoided == label) & _is_close(tables.form, tables.goals(judge.aims(label)), scores, errors)
    return close


def sure_to_meet(
    tables: Tables, judge: Judge, scores: Floats, errors: Floats, avoided: NDArray[np.intp]
) -> NDArray[np.bool_]:
    """The points that meet the target by more than rounding can undo."""
    sure = np.zeros(len(scores), dtype=np.bool_)
    for label in set(avoided.tolist()):
        goals = tables.goals(judge.aims(label))
        spare, doubt = _spare_and_doubt(tables.form, goals, scores, errors)
        sure |= (avoided == label) & np.logical_and.reduceat(spare > doubt, goals.start[:-1], axis=1).any(axis=1)
    return sure


def _is_close(form: Form, goals: Goals, scores: Floats, errors: Floats) -> NDArray[np.bool_]:
    spare, doubt = _spare_and_doubt(form, goals, scores, errors)
    return (np.abs(spare) <= doubt).any(axis=1)


def _spare_and_doubt(form: Form, goals: Goals, scores: Floats, errors: Floats) -> tuple[Floats, Floats]:
    """By point and inequality."""
    return (scores - form.base) @ goals.weights.T - goals.need, goals.doubt + 2 * errors @ np.abs(goals.weights.T)


def settle_close_calls(
    tables: Tables,
    goals: Goals,
    problem: Problems,
    answer: Incumbents,
    accepts: Callable[[Points], NDArray[np.bool_]],
    offer: Offer,
    clock: Clock,
) -> float:
    """Put them to the model, cheapest first, until one is accepted. Returns a lower bound."""
    listed = np.empty((0, problem.moves.own.shape[1]), dtype=np.int64)
    unasked: list[float] = []  # the lower bounds at the last few listed
    while True:
        found = search_lines(tables, goals, problem, clock.watch, listed)
        point = problem.points(found.indices)
        scores, errors = tables.form.scores_and_errors(point)
        goes_on = found.cost[0] < np.inf and not is_settled(answer.cost[0], found.lower_bound[0]) and clock.left > 0
        goes_on = goes_on and _is_close(tables.form, goals, scores, errors)[0] and problem.obey_rules(point)[0]
        listed = np.concatenate([listed, found.indices])
        unasked.append(found.lower_bound[0])
        # In float32 there can be thousands, so the model is asked about ever more at a time.
        if goes_on and 4 * len(unasked) < len(listed):
            continue
        batch = listed[-len(unasked) :]
        worth_offering = accepts(problem.points(batch)) if len(batch) > 1 else [True]
        for indices, lower_bound, worth in zip(batch, unasked, worth_offering, strict=True):
            if worth and offer(indices):
                return lower_bound
        if not goes_on:
            return unasked[-1]
        unasked = []
        # An answer with more to spare is often within the tolerance, and is worth having if the time runs out.
        for spare in _SPARE_ERRORS if len(listed) == 1 else ():
            stricter = goals._replace(need=goals.need + spare * (goals.doubt / 2 + np.abs(goals.weights) @ errors[0]))
            if offer(search_lines(tables, stricter, problem, clock.watch).indices[0]):
                break
