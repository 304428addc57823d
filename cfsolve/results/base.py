"""A question and what was found for one row. `Result` adds the ways to show and save it."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cfsolve.models.model_set import ModelSet
from cfsolve.problem.layout import Points, differs
from cfsolve.problem.rows import Rows
from cfsolve.problem.target import Target
from cfsolve.schema import Schema


class Status(StrEnum):
    OPTIMAL = "optimal"  # valid, and proved cheapest
    FEASIBLE = "feasible"  # valid
    INFEASIBLE = "infeasible"  # proved to have no answer
    UNKNOWN = "unknown"  # nothing found, nothing proved


# By whether a plan was found, and whether the bounds meet.
STATUS = {
    (True, True): Status.OPTIMAL,
    (True, False): Status.FEASIBLE,
    (False, True): Status.INFEASIBLE,
    (False, False): Status.UNKNOWN,
}


class Outcome(NamedTuple):
    """What the model says of a row.

    The score is the probability of the target's class (with no target, of the row's own class), or its decision
    value if the model has no probabilities, or the predicted number. It is NaN if the model gives only labels.
    """

    prediction: Any
    score: float


class Origin:
    """The models that gave a result, for their hash in a saved record. It pickles as empty."""

    def __init__(self, model_set: ModelSet | None = None) -> None:
        self.model_set = model_set

    def __reduce__(self) -> tuple[Any, ...]:
        return Origin, ()


@dataclass(frozen=True)
class Question:
    """What was asked of a row."""

    schema: Schema
    target: Target
    k: int | None
    cost: str
    minimize: str
    model_columns: tuple[Hashable, ...]
    fallback: str | None = None  # why `backend="auto"` could not use the exact backend
    origin: Origin = field(default_factory=Origin, compare=False, repr=False)
    earlier_plans: int = field(default=0, compare=False)  # of `alternatives`; the schema has a rule against each


@dataclass(frozen=True, eq=False, repr=False, slots=True)
class Solution:
    status: Status
    cost: float
    lower_bound: float
    before: Outcome
    after: Outcome | None
    solved_by: str
    evaluations: int  # rows that a black-box search had the model score
    question: Question
    # The row is one of a batch, so that no frame is built until someone asks for it.
    rows: Rows
    position: int
    point: Points | None

    @property
    def index(self) -> Hashable:
        """The row's label in the input."""
        return self.rows.index[self.position]

    @property
    def is_proved(self) -> bool:
        """Optimal or infeasible."""
        return self.status in (Status.OPTIMAL, Status.INFEASIBLE)

    @property
    def changed_positions(self) -> list[int]:
        """Where the changed features stand among the schema's."""
        if self.point is None:
            return []
        return np.flatnonzero(differs(self.rows.points[self.position], self.point)).tolist()

    @property
    def changes(self) -> dict[Hashable, tuple[Any, Any]]:
        """`{feature: (old, new)}`; a group's values are tuples."""
        if self.point is None:
            return {}
        own, layout = self.rows.points[self.position], self.rows.layout
        return {
            layout.features[f].name: (layout.value(f, own[f]), layout.value(f, self.point[f]))
            for f in self.changed_positions
        }

    @property
    def n_changes(self) -> int:
        return len(self.changed_positions)

    @property
    def row(self) -> pd.DataFrame:
        """The row that was explained."""
        return self._frame(self.rows.points[self.position])

    @property
    def counterfactual(self) -> pd.DataFrame | None:
        """The changed row, as the model takes it."""
        return None if self.point is None else self._frame(self.point)

    def _frame(self, point: Points) -> pd.DataFrame:
        frame = self.rows.take([self.position]).frame(point[None])
        columns = list(self.question.model_columns)
        return frame if frame.columns.tolist() == columns else frame[columns]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Solution) and self._content() == other._content()

    def __hash__(self) -> int:
        return hash(self._content())

    def _content(self) -> tuple[Any, ...]:
        # As text, so that NaN equals NaN.
        return (
            self.status,
            self.cost,
            self.lower_bound,
            self.solved_by,
            repr((self.changes, self.before, self.after)),
        )
