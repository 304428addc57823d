"""Holds the results of one question for many rows, as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from cfsolve.problem.layout import Points, differs
from cfsolve.results.base import Outcome, ResultBase, Status
from cfsolve.support.arrays import Flags, Floats, Integers

STATUSES = (Status.OPTIMAL, Status.FEASIBLE, Status.INFEASIBLE, Status.UNKNOWN)
OPTIMAL, FEASIBLE, INFEASIBLE, UNKNOWN = range(4)
NOT_ASKED = -1
FAILED = "failed"  # This stands in place of a solver's name.
_CODES = {status: code for code, status in enumerate(STATUSES)}


@dataclass
class ResultArrays:
    """These are the fields of many results, by row. `predictions` and `scores` have two columns: before and after."""

    status: NDArray[np.int8]
    cost: Floats
    lower_bound: Floats
    new: Points  # An unchanged feature is NaN here, since no plan changes anything to missing.
    predictions: NDArray[np.object_]
    scores: Floats
    solved_by: NDArray[np.object_]
    evaluations: Integers

    @classmethod
    def blank(cls, count: int, features: int) -> Self:
        """Return the arrays for rows that have not been asked about yet."""
        return cls(
            np.full(count, NOT_ASKED, dtype=np.int8),
            np.full(count, np.inf),
            np.zeros(count),
            np.full((count, features), np.nan),
            np.full((count, 2), None),
            np.full((count, 2), np.nan),
            np.full(count, FAILED, dtype=object),
            np.zeros(count, dtype=np.int64),
        )

    @classmethod
    def of(cls, results: Sequence[ResultBase], features: int) -> Self:
        result_arrays = cls.blank(len(results), features)
        result_arrays.status[:] = [_CODES[result.status] for result in results]
        for name in ("cost", "lower_bound", "solved_by", "evaluations"):
            getattr(result_arrays, name)[:] = [getattr(result, name) for result in results]
        nothing = Outcome(None, np.nan)
        for side, name in enumerate(("before", "after")):
            outcomes = [getattr(result, name) or nothing for result in results]
            result_arrays.predictions[:, side] = np.fromiter((each.prediction for each in outcomes), object)
            result_arrays.scores[:, side] = [each.score for each in outcomes]
        answered = [result for result in results if result._has_plan]
        if answered:
            own = np.array([result._own for result in answered])
            points = np.array([result._point for result in answered])
            result_arrays.new[result_arrays.answered] = np.where(differs(own, points), points, np.nan)[:, :features]
        return result_arrays

    def take(self, rows: Any) -> Self:
        return type(self)(*(values[rows] for values in vars(self).values()))

    def put(self, rows: Any, other: Self) -> None:
        for name, values in vars(other).items():
            getattr(self, name)[rows] = values

    @property
    def asked(self) -> Flags:
        return self.status != NOT_ASKED

    @property
    def answered(self) -> Flags:
        """Which rows have a plan, even an empty one."""
        return (self.status == OPTIMAL) | (self.status == FEASIBLE)

    @property
    def undecided(self) -> Flags:
        return (self.status == FEASIBLE) | (self.status == UNKNOWN)

    @property
    def changed(self) -> Flags:
        return ~np.isnan(self.new)

    @property
    def denied(self) -> Flags:
        """Which rows were asked about, and do not meet the target as they are."""
        return self.asked & (~self.answered | self.changed.any(axis=1))

    def points(self, own: Points) -> Points:
        """Return the rows' points with the changes made. Those have further entries where columns are derived."""
        points = own.copy()
        np.copyto(points[:, : self.new.shape[1]], self.new, where=self.changed)
        return points
