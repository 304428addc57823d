"""Spreads one time limit over several solves."""

from cfsolve.explain.job import Job
from cfsolve.problem.rows import Rows
from cfsolve.results.result import Result
from cfsolve.solvers.backend import Clock


class Budget:
    """This is one row's time for several solves.

    The first solve has the whole limit and starts the clock when it ends, since it may include compilation.
    """

    def __init__(self, row: Rows) -> None:
        self._row = row
        self._clock: Clock | None = None

    @property
    def is_spent(self) -> bool:
        return self._clock is not None and self._clock.left <= 0

    def solve(self, job: Job, shared_by: int = 1) -> Result:
        """Solve with an equal share of the time that is left."""
        if self._clock is not None:
            return job.within(max(self._clock.left, 0.0) / shared_by).solve(self._row)[0]
        result = job.solve(self._row)[0]
        self._clock = Clock(job.effort.time_limit, job.effort.watch)
        return result
