"""Holds a question and its result for one row. `Result` adds the ways to show and save it."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import groupby
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from cfsolve.models.model_set import ModelSet
from cfsolve.problem.layout import Points, differs
from cfsolve.problem.rows import Rows
from cfsolve.problem.target import Target, as_target
from cfsolve.results.reasons import Reason
from cfsolve.schema import Schema
from cfsolve.support.text import printable


class Status(StrEnum):
    """What was found and what was proved for a row. Each status is also a string.

    Attributes
    ----------
    OPTIMAL
        The model accepts the plan, and no allowed plan is cheaper.
    FEASIBLE
        The model accepts the plan, but a limit cut in before it was proved cheapest.
    INFEASIBLE
        It is proved that no allowed plan gets the target.
    UNKNOWN
        No plan was found within the limits, and there may be one.

    Examples
    --------
    >>> cfsolve.Status.OPTIMAL == "optimal"
    True
    """

    OPTIMAL = "optimal"
    FEASIBLE = "feasible"
    INFEASIBLE = "infeasible"
    UNKNOWN = "unknown"


# The keys say whether a plan was found, and whether the bounds meet.
STATUS_OF = {
    (True, True): Status.OPTIMAL,
    (True, False): Status.FEASIBLE,
    (False, True): Status.INFEASIBLE,
    (False, False): Status.UNKNOWN,
}


class Outcome(NamedTuple):
    """What the model says of a row.

    Attributes
    ----------
    prediction : label or float
        The predicted class, or a regressor's number.
    score : float
        The probability of the target's class or, with no target, of the row's own class. A model without
        probabilities gives its decision value, a regressor its prediction, and one with only labels NaN. On the exact
        routes it may differ from the model's own output in the last digits.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> X, y = cfsolve.make_loans()
    >>> X = X[["income", "debt_payments", "savings"]]
    >>> model = DecisionTreeClassifier(max_depth=3, random_state=0).fit(X, y)
    >>> row = {"income": 2000, "debt_payments": 700, "savings": 0}
    >>> result = cfsolve.Explainer(model, X).explain(row, "approved")
    >>> result.before.prediction, result.after.prediction
    ('declined', 'approved')
    """

    prediction: Any
    score: float


class Adviser(Protocol):
    """These are the methods that a result calls on the explainer that gave it, to write a letter or draw a plot."""

    def _reasons_for(self, result: Any) -> list[Reason]: ...

    def safe_ranges(self, result: Any) -> Mapping[Hashable, Any]: ...


class Origin:
    """Points to the models and the explainer that gave a result, for records and letters. It pickles as empty."""

    def __init__(self, model_set: ModelSet | None = None, explainer: Adviser | None = None) -> None:
        self.model_set, self._explainer = model_set, explainer

    @property
    def explainer(self) -> Adviser | None:
        """The explainer, or None if pickling lost it or if its models have changed since they gave the result."""
        return None if self.model_set is None or self.model_set.watch.has_changed(rows=1) else self._explainer

    def restore(self, other: "Origin") -> None:
        """Point to what the other origin does, after a trip to another process."""
        self.model_set, self._explainer = other.model_set, other._explainer

    def __reduce__(self) -> tuple[Any, ...]:
        return Origin, ()


@dataclass(frozen=True)
class Question:
    """A question is what was asked of a row."""

    schema: Schema
    target: Target
    k: int | None
    cost: str
    minimize: str
    model_columns: tuple[Hashable, ...]
    fallback: str | None = None  # This says why `backend="auto"` could not use the exact backend.
    origin: Origin = field(default_factory=Origin, compare=False, repr=False)
    earlier_plans: int = field(default=0, compare=False)  # `alternatives` adds a rule against each of them.
    vouched: tuple[str, ...] = ()  # The proofs rest on the user's statement that these steps are column-wise.

    def __post_init__(self) -> None:
        object.__setattr__(self, "target", as_target(self.target))

    @property
    def assumptions(self) -> list[str]:
        """Say in a sentence what the proofs rest on beside the model, if they do."""
        if not self.vouched:
            return []
        steps = " and ".join(map(printable, self.vouched))
        return [f"Proofs rest on the statement (columnwise=True) that each output of {steps} depends on one column."]


@dataclass(frozen=True, eq=False, repr=False, slots=True)
class ResultBase:
    """Holds the fields of a `Result`, which documents them, for the modules that show and save one."""

    status: Status
    cost: float
    lower_bound: float
    before: Outcome
    after: Outcome | None
    solved_by: str
    evaluations: int
    _question: Question
    # The row is one of a batch, so that no frame is built until someone asks for it.
    _rows: Rows
    _position: int
    _point: Points | None

    @property
    def index(self) -> Hashable:
        """The row's label in the input."""
        return self._rows.index[self._position]

    @property
    def is_proved(self) -> bool:
        """Whether the status is `optimal` or `infeasible`."""
        return self.status in (Status.OPTIMAL, Status.INFEASIBLE)

    @property
    def _has_plan(self) -> bool:
        """Whether a plan was found. That of a row which already meets the target changes nothing."""
        return self._point is not None

    @property
    def _is_accepted(self) -> bool:
        """Whether the row meets the target as it is."""
        return self._has_plan and not self.n_changes

    @property
    def _own(self) -> Points:
        """The point of the row as it was given."""
        return self._rows.points[self._position]

    @property
    def _changed_positions(self) -> list[int]:
        """The positions of the changed features among the schema's."""
        if self._point is None:
            return []
        return np.flatnonzero(differs(self._own, self._point)).tolist()

    @property
    def changes(self) -> dict[Hashable, tuple[Any, Any]]:
        """The plan, as `{feature: (old, new)}`. A group's values are tuples."""
        if self._point is None:
            return {}
        own, layout = self._own, self._rows.layout
        return {
            layout.features[f].name: (layout.value(f, own[f]), layout.value(f, self._point[f]))
            for f in self._changed_positions
        }

    @property
    def effects(self) -> dict[Hashable, tuple[Any, Any]]:
        """The derived columns that the plan moves, as `{name: (old, new)}`."""
        layout, own = self._rows.layout, self._own
        if self._point is None or layout.following is None:
            return {}
        new = layout.followed(self._point[None])[0]
        moved = (d for d in layout.following.derived if differs(own[d], new[d]))
        return {layout.features[d].name: (layout.value(d, own[d]), layout.value(d, new[d])) for d in moved}

    @property
    def n_changes(self) -> int:
        """The number of features that the plan changes."""
        return len(self._changed_positions)

    @property
    def row(self) -> pd.DataFrame:
        """The row that was explained, as a frame of one row."""
        return self._frame(self._own)

    @property
    def counterfactual(self) -> pd.DataFrame | None:
        """The changed row as a frame that the model takes, or None if there is no plan."""
        return None if self._point is None else self._frame(self._point)

    def _frame(self, point: Points) -> pd.DataFrame:
        frame = self._rows.take([self._position]).frame(point[None])
        columns = list(self._question.model_columns)
        return frame if frame.columns.tolist() == columns else frame[columns]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ResultBase) and self._content() == other._content()

    def __hash__(self) -> int:
        return hash(self._content())

    def _content(self) -> tuple[Any, ...]:
        # The values are compared as text, so that NaN equals NaN.
        return (
            self.status,
            self.cost,
            self.lower_bound,
            self.solved_by,
            repr((self.changes, self.before, self.after)),
        )


def batches_of(results: Iterable[ResultBase]) -> Iterator[tuple[list[ResultBase], Rows]]:
    """Yield each run of results that were solved together, with their rows."""
    for _, run in groupby(results, lambda result: id(result._rows)):
        batch = list(run)
        yield batch, batch[0]._rows.take([result._position for result in batch])
