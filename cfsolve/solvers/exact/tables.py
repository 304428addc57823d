"""A form joined with the costs, in the arrays that the kernels read, and scratch space to go with them."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from cfsolve.forms.ir.form import Form
from cfsolve.models.judge import Aim
from cfsolve.problem.costs import Costs
from cfsolve.solvers.exact.goals import Goals, build_goals
from cfsolve.solvers.exact.grid_cells import cell_spans, linear_pieces
from cfsolve.solvers.exact.linear.segments import Lines
from cfsolve.solvers.exact.presolve import Ensemble, Reach, Walk, allocate
from cfsolve.support.memo import Memo

T = TypeVar("T")
_FIRST_ROOM = 2**13  # leaves


class Pool(Generic[T]):
    """Scratch space that is lent to one thread at a time, and pickles as empty."""

    def __init__(self) -> None:
        self._idle: dict[int, list[T]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Pool, ()

    @contextmanager
    def lend(self, width: int, make: Callable[[], T]) -> Iterator[T]:
        idle = self._idle.setdefault(width, [])
        try:
            action_set = idle.pop()
        except IndexError:
            action_set = make()
        yield action_set
        idle.append(action_set)  # not after an exception, which may leave it half used


class Tables:
    def __init__(self, form: Form, costs: Costs) -> None:
        self.form = form
        self.costs = costs
        self.first_cap = 0.002 * costs.unit
        self.tree_spaces: Pool[Any] = Pool()
        self.linear_spaces: Pool[Any] = Pool()
        self._goals: Memo[Goals] = Memo(256)

    @cached_property
    def ensemble(self) -> Ensemble:
        return Ensemble(self.form.trees, self.form.cells, cell_spans(self.form.cells, self.costs), self.costs.weights)

    @cached_property
    def lines(self) -> Lines:
        return Lines(self.form.terms, linear_pieces(self.form.terms.cells, self.costs), self.costs.weights)

    @cached_property
    def tree_scores(self) -> NDArray[np.bool_]:
        """Which scores trees add to."""
        added = np.zeros(len(self.form.base), dtype=np.bool_)
        for first, count in set(self.form.trees.trees[["first_score", "scores"]].tolist()):
            added[first : first + count] = True
        return added

    def goals(self, aims: tuple[Aim, ...]) -> Goals:
        return self._goals.get(aims, lambda: build_goals(self.form, aims))

    def growing_reaches(self, width: int) -> Iterator[tuple[Reach, Walk]]:
        """Empty arrays for a reach, each time with four times the room."""
        cells = self.form.cells  # a pooled generator that held the tables would keep them alive
        return (allocate(cells, width, _FIRST_ROOM * 4**step) for step in itertools.count())
