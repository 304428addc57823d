"""What an explanation returns."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from os import PathLike
from typing import Any, NamedTuple, overload

import numpy as np
import pandas as pd

from cfsolve.answers import Answers
from cfsolve.judge import Readings
from cfsolve.layout import Points, differs
from cfsolve.letter import letter
from cfsolve.render import changes_text, result_html, result_text, results_html, results_text
from cfsolve.rows import Rows
from cfsolve.schema import Schema
from cfsolve.target import Target


class Status(StrEnum):
    OPTIMAL = "optimal"  # valid, and proved cheapest
    FEASIBLE = "feasible"  # valid
    INFEASIBLE = "infeasible"  # proved to have no answer
    UNKNOWN = "unknown"  # nothing found, nothing proved


class Outcome(NamedTuple):
    """What the model says of a row.

    The score is the probability of the target's class (with no target, of the row's own class), or its decision
    value if the model has no probabilities, or the predicted number. It is NaN if the model gives only labels.
    """

    prediction: Any
    score: float


class Origin:
    """The explainer that gave a result, for the hash of its models in a saved record. It pickles as empty."""

    def __init__(self, explainer: Any = None) -> None:
        self.explainer = explainer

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
class Result:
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

    def to_text(self, ranges: Mapping[Hashable, Any] | None = None) -> str:
        """The plan in plain sentences, with the schema's labels and units, and the leeway from `safe_ranges`."""
        return letter(self, ranges)

    def save(self, path: str | PathLike[str]) -> None:
        """Write a record that `cfsolve.load_record` and `cfsolve.verify` read."""
        _save([self], path)

    def _frame(self, point: Points) -> pd.DataFrame:
        frame = self.rows.take([self.position]).frame(point[None])
        columns = list(self.question.model_columns)
        return frame if frame.columns.tolist() == columns else frame[columns]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Result) and self._content() == other._content()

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

    def __repr__(self) -> str:
        return result_text(self)

    def _repr_html_(self) -> str:
        return result_html(self)


class Results(Sequence[Result]):
    """One result a row, in the order of the input."""

    counted = "row"  # what each result stands for

    def __init__(self, results: Sequence[Result], index: pd.Index) -> None:
        self._results = tuple(results)
        self._index = index

    @property
    def labels(self) -> pd.Index:
        """The index of `to_frame`."""
        return self._index

    @property
    def remarks(self) -> list[str]:
        """What a print-out says below the results."""
        return []

    def __len__(self) -> int:
        return len(self._results)

    def __iter__(self) -> Iterator[Result]:
        return iter(self._results)

    @overload
    def __getitem__(self, position: int) -> Result: ...
    @overload
    def __getitem__(self, position: slice) -> "Results": ...
    def __getitem__(self, position: int | slice) -> "Result | Results":
        if isinstance(position, slice):
            return Results(self._results[position], self._index[position])
        return self._results[position]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Results) and self._results == other._results

    def to_frame(self) -> pd.DataFrame:
        """One line a row, under the input's index."""
        lines = [
            (
                str(result.status),
                result.cost,
                result.lower_bound,
                len(changes),
                changes_text(changes),
                *result.before,
                *(result.after or (None, np.nan)),
                result.solved_by,
            )
            for result in self
            for changes in [result.changes]
        ]
        return pd.DataFrame(lines, index=self._index, columns=list(_COLUMNS), dtype=object).astype(_COLUMNS)

    def changes(self) -> pd.DataFrame:
        """One line for each changed feature of each row, under the input's index."""
        lines = [(i, name, *values) for i, result in enumerate(self) for name, values in result.changes.items()]
        frame = pd.DataFrame(lines, columns=["position", "feature", "old", "new"], dtype=object)
        return frame.set_axis(self._index[frame.pop("position").to_numpy(dtype=np.intp)])

    def save(self, path: str | PathLike[str]) -> None:
        """Write a record that `cfsolve.load_record` and `cfsolve.verify` read."""
        _save(self, path)

    def __repr__(self) -> str:
        return results_text(self)

    def _repr_html_(self) -> str:
        return results_html(self)


def _save(results: Sequence[Result], path: str | PathLike[str]) -> None:
    from cfsolve.records import save_results  # records are built on results, and few callers need them

    save_results(results, path, results[0].question.origin.explainer if results else None)


def build_results(question: Question, rows: Rows, answers: Answers, classes: Sequence[Hashable] | None) -> list[Result]:
    def outcomes(readings: Readings) -> list[Outcome]:
        pairs = readings[:, 0].tolist()
        return [Outcome(value if classes is None else classes[int(value)], score) for value, score in pairs]

    answers.points.flags.writeable = rows.points.flags.writeable = False
    found, settled = answers.found.tolist(), answers.settled.tolist()
    costs, bounds, evaluations = (
        answers.cost.tolist(),
        answers.lower_bound.tolist(),
        answers.evaluations.tolist(),
    )
    before, after = outcomes(answers.before), outcomes(answers.after)
    return [
        Result(
            STATUS[found[i], settled[i]],
            costs[i],
            bounds[i],
            before[i],
            after[i] if found[i] else None,
            answers.solved_by[i],
            evaluations[i],
            question,
            rows,
            i,
            answers.points[i] if found[i] else None,
        )
        for i in range(len(rows))
    ]


# By whether a plan was found, and whether the bounds meet.
STATUS = {
    (True, True): Status.OPTIMAL,
    (True, False): Status.FEASIBLE,
    (False, True): Status.INFEASIBLE,
    (False, False): Status.UNKNOWN,
}
_COLUMNS = {
    "status": "str",
    "cost": float,
    "lower_bound": float,
    "n_changes": int,
    "changes": "str",
    "prediction_before": object,
    "score_before": float,
    "prediction_after": object,
    "score_after": float,
    "solved_by": "str",
}
