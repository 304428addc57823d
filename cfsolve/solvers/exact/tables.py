"""A form joined with the costs, in the arrays that the kernels read, and scratch space to go with them."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np

from cfsolve.forms.ir.form import Form
from cfsolve.models.judge import Aim
from cfsolve.problem.costs import Costs
from cfsolve.problem.layout import Layout, Points
from cfsolve.problem.moves import Moves
from cfsolve.solvers.exact.goals import Conditions, Goals
from cfsolve.solvers.exact.grid_cells import cell_spans, linear_pieces
from cfsolve.solvers.exact.linear.segments import PiecewiseLinear
from cfsolve.solvers.exact.mixed.circuit import CompiledTarget, compile_target
from cfsolve.solvers.exact.mixed.derived.tables import CompiledColumns, compile_columns
from cfsolve.solvers.exact.presolve import Ensemble, Reach, Walk, allocate, gather_one
from cfsolve.support.arrays import Floats, Indices
from cfsolve.support.memo import Memo

T = TypeVar("T")
_FIRST_ROOM = 2**13  # leaves
_NEGLIGIBLE_COST = 1e-10


class Pool(Generic[T]):
    """Scratch space that is lent to one thread at a time, and pickles as empty."""

    def __init__(self) -> None:
        self._idle: dict[Hashable, list[T]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Pool, ()

    @contextmanager
    def lend(self, shape: Hashable, make: Callable[[], T]) -> Iterator[T]:
        idle = self._idle.setdefault(shape, [])
        try:
            space = idle.pop()
        except IndexError:
            space = make()
        yield space
        idle.append(space)  # not after an exception, which may leave it half used


class FormTables:
    """What the strategies need to know of one form under one cost."""

    def __init__(self, form: Form, costs: Costs) -> None:
        self.form, self.costs = form, costs
        # All points that reach the same leaves have the same scores.
        self.is_stepwise = not form.has_terms
        # The library may round a point's scores differently in a batch and alone, as matrix products do.
        self.rounds_by_batch = form.has_terms
        self.first_cutoff = 0.002 * costs.unit
        self.tree_spaces: Pool[Any] = Pool()
        self.linear_spaces: Pool[Any] = Pool()
        self.mixed_spaces: Pool[Any] = Pool()
        self._derived_columns: Memo[CompiledColumns] = Memo(8)
        self._conditions: Memo[Conditions] = Memo(32)
        self._compiled: Memo[CompiledTarget] = Memo(8)

    @cached_property
    def ensemble(self) -> Ensemble:
        spans = cell_spans(self.form.cells, self.costs)
        return Ensemble(self.form.trees, self.form.cells, spans, self.costs.fill_costs)

    @cached_property
    def piecewise_linear(self) -> PiecewiseLinear:
        return PiecewiseLinear(self.form.terms, linear_pieces(self.form.terms.cells, self.costs), self.costs.fill_costs)

    @cached_property
    def understates_costs(self) -> bool:
        """Whether casting can make a plan noticeably dearer than the linear search says."""
        if self.is_stepwise:
            return False
        pieces = self.piecewise_linear.pieces.pieces
        drift = (pieces["drift"] * np.maximum(-pieces["first"], pieces["last"])).max(initial=0.0)
        # A square magnifies the drift by the length of the move.
        return self.costs.is_squared or bool(drift * self.costs.fill_costs.max() > _NEGLIGIBLE_COST)

    def outputs(self, scores: Floats) -> Floats:
        """Return what the first model puts out at these scores."""
        head, columns = self.form.heads[0]
        return head.outputs(scores[:, columns])

    def classify(self, points: Points) -> Indices:
        """Return the class that the form expects the first model to give each point."""
        head, columns = self.form.heads[0]
        return head.classify(self.form.scores_and_errors(points)[0][:, columns])

    def conditions(self, aims: tuple[Aim, ...]) -> Conditions:
        return self._conditions.get(aims, lambda: Conditions(self.form, aims))

    def compiled(self, conditions: Conditions) -> CompiledTarget:
        return self._compiled.get(conditions, lambda: compile_target(self.form, conditions))

    def derived_columns(self, layout: Layout) -> CompiledColumns:
        """Return the formulas of a layout, or raise `UnsupportedModelError` if the search cannot follow them."""
        return self._derived_columns.get(repr(layout.extras), lambda: compile_columns(layout, self.form))

    def presolve(self, goals: Goals, goal: int, moves: Moves, k: int, cutoff: float) -> Reach:
        """Return the reach of the first row of `moves`, in arrays that grow until it fits."""
        cutoff, growths = min(cutoff, np.finfo(np.float64).max), 0  # a move that is not allowed costs infinity
        reach, walk = empty_reach(self.form, goals.width, growths)
        while self.form.has_trees and not gather_one(self.ensemble, goals, goal, moves, k, cutoff, reach, walk):
            growths += 1
            reach, walk = empty_reach(self.form, goals.width, growths)
        return reach


def empty_reach(form: Form, width: int, growths: int) -> tuple[Reach, Walk]:
    """Return arrays for a reach, with four times the room for each time that they were too small."""
    return allocate(form.cells, width, _FIRST_ROOM * 4**growths)
