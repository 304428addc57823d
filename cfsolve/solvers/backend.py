"""What a backend is told about effort, and what it hands back."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from cfsolve.models.judge import Judge, Readings
from cfsolve.problem.costs import tolerance
from cfsolve.problem.layout import Points
from cfsolve.problem.moves import Problems
from cfsolve.support.arrays import Floats, Indices
from cfsolve.support.stopwatch import STOPWATCH


@dataclass
class Watch:
    """Shared by the threads of one call: they report progress here, and learn that the caller has given up."""

    cancelled: bool = False
    rows_done: int = 0
    _rows_searched: dict[int, int] = field(default_factory=dict)  # by thread, in the batch at hand

    @property
    def progress(self) -> int:
        return self.rows_done + sum(self._rows_searched.copy().values())

    def note_searched(self, rows: int) -> None:
        self._rows_searched[threading.get_ident()] = rows

    def check(self) -> None:
        if self.cancelled:
            raise KeyboardInterrupt


@dataclass(frozen=True)
class Effort:
    """What may be spent on each row."""

    time_limit: float  # seconds a row
    seed: int = 0
    max_evaluations: int | None = None
    watch: Watch = field(default_factory=Watch)
    threads: int = 1  # that a backend may use on one batch


@dataclass
class Incumbents:
    """The best confirmed plans and their bounds, by row.

    A point is the row itself where none was found; every other was accepted by the judge.
    """

    points: Points
    cost: NDArray[np.float64]  # infinite where none was found
    lower_bound: NDArray[np.float64]
    solved_by: NDArray[np.object_]
    before: Readings
    after: Readings
    evaluations: NDArray[np.int64]  # rows that a black-box search had the model score, before tidying
    centred: NDArray[np.bool_]  # its fills are already as near to the median as they can be

    @classmethod
    def empty(cls, problems: Problems, before: Readings, solved_by: str) -> "Incumbents":
        count = len(before)
        solvers = np.full(count, solved_by, dtype=object)
        cost, evaluations = np.full(count, np.inf), np.zeros(count, dtype=np.int64)
        points, centred = problems.moves.own.copy(), np.zeros(count, dtype=np.bool_)
        return cls(points, cost, np.zeros(count), solvers, before, before.copy(), evaluations, centred)

    def keep_rows(self, problems: Problems, rows: NDArray[np.bool_]) -> None:
        """Answer these rows with themselves."""
        if rows.any():
            self.points[rows], self.after[rows] = problems.moves.own[rows], self.before[rows]
            self.cost[rows] = self.lower_bound[rows] = 0.0

    def put(self, rows: NDArray[np.intp], other: "Incumbents") -> None:
        for name, values in vars(other).items():
            getattr(self, name)[rows] = values

    def take(self, rows: NDArray[np.intp] | NDArray[np.bool_]) -> "Incumbents":
        return Incumbents(*(values[rows] for values in vars(self).values()))

    @property
    def found(self) -> NDArray[np.bool_]:
        return self.cost < np.inf

    @property
    def settled(self) -> NDArray[np.bool_]:
        """Whether each row is proved optimal or infeasible."""
        return is_settled(self.cost, self.lower_bound)

    @property
    def infeasible(self) -> NDArray[np.bool_]:
        return self.settled & ~self.found

    @property
    def unknown(self) -> NDArray[np.bool_]:
        return ~self.settled & ~self.found


def is_settled(cost: Any, lower_bound: Any) -> Any:
    return lower_bound + tolerance(lower_bound) >= cost


class Backend(Protocol):
    """Returns finished incumbents: the judge has accepted each, and no change in one can be undone."""

    solved_by: str  # what a result says if no particular method settled its row
    uses_threads: bool  # whether it spreads one batch over `Effort.threads` by itself
    may_fall_back: bool  # If so, rows for which it cannot read the models are searched as a black box.

    def solve(self, problems: Problems, judge: Judge, effort: Effort) -> Incumbents: ...


class Clock:
    """A time limit that is running."""

    def __init__(self, seconds: float, watch: Watch) -> None:
        self._deadline = STOPWATCH.now() + seconds
        self.watch = watch

    @property
    def left(self) -> float:
        self.watch.check()
        return self._deadline - STOPWATCH.now()

    paused = STOPWATCH.paused


class RowClocks:
    """The stopped clocks of a batch's rows. A row pays only for the work that is done on it."""

    def __init__(self, seconds: Floats, watch: Watch, rows: Indices | None = None) -> None:
        self._seconds, self.watch = seconds, watch
        self._rows = np.arange(len(seconds)) if rows is None else rows

    @property
    def left(self) -> Floats:
        return self._seconds[self._rows]

    def take(self, rows: Indices) -> "RowClocks":
        """Return the same clocks, not copies, for some of the rows."""
        return RowClocks(self._seconds, self.watch, self._rows[rows])

    def charge(self, seconds: NDArray[np.floating]) -> None:
        self._seconds[self._rows] -= seconds

    @contextmanager
    def running(self, row: int) -> Iterator[Clock]:
        clock = Clock(self._seconds[self._rows[row]], self.watch)
        yield clock
        self._seconds[self._rows[row]] = clock.left
