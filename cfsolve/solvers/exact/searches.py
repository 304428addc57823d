"""Drives the compiled searches: their scratch space, the clock, Ctrl-C and their questions to the model."""

import time
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from cfsolve.problem.moves import Problems
from cfsolve.solvers.backend import Watch
from cfsolve.solvers.exact.candidates import Found, nothing_found
from cfsolve.solvers.exact.goals import Goals
from cfsolve.solvers.exact.linear import search as linear_search
from cfsolve.solvers.exact.linear import segments
from cfsolve.solvers.exact.tables import Tables
from cfsolve.solvers.exact.trees import state
from cfsolve.solvers.exact.trees.run import ASKING, CRAMPED, FINISHED, Task, advance
from cfsolve.support.jit import is_loaded

Accepts = Callable[[int, NDArray[np.int64]], bool]  # whether the model accepts these indices for this row
Seconds = NDArray[np.float64]

_WORK_PER_SECOND = 1.5e7  # roughly; it only spaces out the looks at the clock
_LONGEST_SLICE = 0.03


class _TreeSpace:
    def __init__(self, tables: Tables, width: int) -> None:
        self._cells, self._width = tables.form.cells, width
        self._reaches = tables.growing_reaches(width)
        self.grow()

    def grow(self) -> None:
        self.reach, self.walk = next(self._reaches)
        self.search = state.allocate(self._cells, self._width, len(self.reach.leaves))

    def go_to(self, row: int) -> None:
        self.search.progress["row"], self.search.progress["started"] = row, False


def search_trees(
    tables: Tables, goals: Goals, problems: Problems, task: Task, limits: Seconds, watch: Watch, accepts: Accepts
) -> tuple[Found, Seconds]:
    """Also returns the time spent on each row, as far as it was noticed."""
    found, spent = nothing_found(problems), np.zeros(len(problems))
    work = int(_WORK_PER_SECOND * min(max(limits.min() / 10, 3e-4), _LONGEST_SLICE))
    with tables.tree_spaces.lend(goals.width, lambda: _TreeSpace(tables, goals.width)) as space:
        space.go_to(0)
        arguments = tables.ensemble, goals, problems.moves, task
        if not is_loaded(advance):
            advance(*arguments, space.reach, space.walk, space.search, found, 0)  # compiling is off the clock
        while True:
            progress = space.search.progress
            row, started = int(progress["row"][0]), time.perf_counter()
            outcome = advance(*arguments, space.reach, space.walk, space.search, found, work)
            watch.check()
            reached = int(progress["row"][0])
            watch.note_searched(0 if outcome == FINISHED else reached)
            if outcome == FINISHED:
                return found, spent
            if outcome == ASKING:
                progress["verdict"] = state.ACCEPTED if accepts(reached, space.search.candidate) else state.REJECTED
            elif outcome == CRAMPED:
                # Starting afresh makes the row's answer independent of how much room earlier rows left.
                space.grow()
                found.cost[reached], found.lower_bound[reached] = np.inf, 0.0
                space.go_to(reached)
            if reached == row:
                spent[row] += time.perf_counter() - started
                if spent[row] >= limits[row]:
                    space.go_to(row + 1)


def search_lines(
    tables: Tables, goals: Goals, problems: Problems, watch: Watch, rejected: NDArray[np.int64] | None = None
) -> Found:
    """Its work on a row is capped at some milliseconds, so it needs no clock. It skips the `rejected` indices."""
    found = nothing_found(problems)
    own = segments.own_terms(tables.lines, problems)
    linear = ~goals.weights[:, tables.tree_scores].any(axis=1)
    work = int(_WORK_PER_SECOND * _LONGEST_SLICE)

    def allocate() -> tuple[segments.Segments, linear_search.Plans]:
        return segments.allocate(tables.lines, goals.width), linear_search.allocate(len(tables.costs.features))

    with tables.linear_spaces.lend(goals.width, allocate) as space:
        row, plans = 0, space[1] if rejected is None else space[1]._replace(rejected=rejected)
        while row < len(problems):
            watch.check()
            row = linear_search.search_rows(
                tables.lines, own, goals, linear, problems.moves, problems.k, row, work, space[0], plans, found
            )
    return found
