"""What an explanation returns."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from os import PathLike
from typing import Any, overload

import numpy as np
import pandas as pd

from cfsolve.models.judge import Readings
from cfsolve.problem.rows import Rows
from cfsolve.results.base import STATUS, Outcome, Question, Solution
from cfsolve.results.display import Summary, changes_text, result_html, result_text
from cfsolve.results.letter import letter
from cfsolve.results.records.results import save_results
from cfsolve.solvers.backend import Incumbents
from cfsolve.support.compat import TEXT


class Result(Solution):
    """What `explain` returns for a row."""

    __slots__ = ()

    def to_text(self, ranges: Mapping[Hashable, Any] | None = None) -> str:
        """The plan in plain sentences, with the schema's labels and units, and the leeway from `safe_ranges`."""
        return letter(self, ranges)

    def save(self, path: str | PathLike[str]) -> None:
        """Write a record that `cfsolve.load_record` and `cfsolve.verify` read."""
        save_results([self], path)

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
        save_results(self, path)

    def __repr__(self) -> str:
        return self._summary().text()

    def _repr_html_(self) -> str:
        return self._summary().html()

    def _summary(self) -> Summary:
        return Summary(self, self._index, self.counted, self.remarks)


def build_results(
    question: Question, rows: Rows, incumbents: Incumbents, classes: Sequence[Hashable] | None
) -> list[Result]:
    def outcomes(readings: Readings) -> list[Outcome]:
        pairs = readings[:, 0].tolist()
        return [Outcome(value if classes is None else classes[int(value)], score) for value, score in pairs]

    incumbents.points.flags.writeable = rows.points.flags.writeable = False
    found, settled = incumbents.found.tolist(), incumbents.settled.tolist()
    costs, bounds, evaluations = (
        incumbents.cost.tolist(),
        incumbents.lower_bound.tolist(),
        incumbents.evaluations.tolist(),
    )
    before, after = outcomes(incumbents.before), outcomes(incumbents.after)
    return [
        Result(
            STATUS[found[i], settled[i]],
            costs[i],
            bounds[i],
            before[i],
            after[i] if found[i] else None,
            incumbents.solved_by[i],
            evaluations[i],
            question,
            rows,
            i,
            incumbents.points[i] if found[i] else None,
        )
        for i in range(len(rows))
    ]


_COLUMNS = {
    "status": TEXT,
    "cost": float,
    "lower_bound": float,
    "n_changes": int,
    "changes": TEXT,
    "prediction_before": object,
    "score_before": float,
    "prediction_after": object,
    "score_after": float,
    "solved_by": TEXT,
}
