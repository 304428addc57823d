"""Drives the compiled searches: their scratch space, the clock, Ctrl-C and their questions to the model."""

import time

import numpy as np

from cfsolve.forms.ir.form import Form
from cfsolve.solvers.exact.candidates import CandidatePlans, no_candidates
from cfsolve.solvers.exact.linear import search as linear_search
from cfsolve.solvers.exact.linear import segments
from cfsolve.solvers.exact.linear.search import search_rows
from cfsolve.solvers.exact.query import Query
from cfsolve.solvers.exact.tables import empty_reach
from cfsolve.solvers.exact.trees import state
from cfsolve.solvers.exact.trees.run import ASKING, CRAMPED, FINISHED, SearchLimits, advance
from cfsolve.support.arrays import Flags, Floats, Integers
from cfsolve.support.jit import is_loaded

_WORK_PER_SECOND = 1.5e7  # roughly; it only spaces out the looks at the clock
_LONGEST_SLICE = 0.03


class _TreeSpace:
    """The scratch space of one tree search, which grows when a row's reach does not fit."""

    def __init__(self, form: Form, width: int) -> None:
        self._form, self._width, self._growths = form, width, -1
        self.grow()

    def grow(self) -> None:
        self._growths += 1
        self.reach, self.walk = empty_reach(self._form, self._width, self._growths)
        self.search = state.allocate(self._form.cells, self._width, len(self.reach.leaves))

    def go_to(self, row: int) -> None:
        self.search.progress["row"], self.search.progress["started"] = row, False


def search_trees(
    query: Query, seconds: Floats, cutoff: float | None = None, paid: Flags | None = None
) -> CandidatePlans:
    """Run the tree search on each row, for at most its `seconds`, and under one `cutoff` if that is given."""
    tables, goals, problems, watch = query.tables, query.goals, query.problems, query.watch
    paid = np.zeros(problems.moves.own.shape[1], np.bool_) if paid is None else paid
    limits = SearchLimits(problems.k, cutoff or tables.first_cutoff, cutoff or np.inf, paid)
    candidates = no_candidates(problems)
    work = int(_WORK_PER_SECOND * min(max(seconds.min() / 10, 3e-4), _LONGEST_SLICE))
    with tables.tree_spaces.lend(goals.width, lambda: _TreeSpace(tables.form, goals.width)) as space:
        space.go_to(0)
        arguments = tables.ensemble, goals, problems.moves, limits
        if not is_loaded(advance):
            advance(*arguments, space.reach, space.walk, space.search, candidates, 0)  # compiling is off the clock
        while True:
            progress = space.search.progress
            row, started = int(progress["row"][0]), time.perf_counter()
            outcome = advance(*arguments, space.reach, space.walk, space.search, candidates, work)
            watch.check()
            reached = int(progress["row"][0])
            watch.note_searched(0 if outcome == FINISHED else reached)
            if outcome == FINISHED:
                return candidates
            if outcome == ASKING:
                point = problems.points(space.search.candidate[None], [reached])
                accepted = query.targets.take([reached]).accepts(point)[0]
                progress["verdict"] = state.ACCEPTED if accepted else state.REJECTED
            elif outcome == CRAMPED:
                # Starting afresh makes the row's candidate independent of how much room earlier rows left.
                space.grow()
                candidates.cost[reached], candidates.lower_bound[reached] = np.inf, 0.0
                space.go_to(reached)
            if reached == row:
                candidates.seconds[row] += time.perf_counter() - started
                if candidates.seconds[row] >= seconds[row]:
                    space.go_to(row + 1)


def search_linear(query: Query, seconds: Floats | None = None, excluded: Integers | None = None) -> CandidatePlans:
    """Run the linear search on each row, without the `excluded` plans.

    Its work on an inequality is capped at some milliseconds, so it needs no `seconds`.
    """
    tables, goals, problems = query.tables, query.goals, query.problems
    candidates, model, moves = no_candidates(problems), tables.piecewise_linear, problems.moves
    own = segments.own_terms(model, problems)
    linear = ~goals.weights[:, tables.tree_scores].any(axis=1)
    work = int(_WORK_PER_SECOND * _LONGEST_SLICE)

    def allocate() -> tuple[segments.Segments, linear_search.Plans]:
        return segments.allocate(model, goals.width), linear_search.allocate(len(tables.costs.features))

    with tables.linear_spaces.lend(goals.width, allocate) as (listing, plans):
        row, plans = 0, plans if excluded is None else plans._replace(excluded=excluded)
        while row < len(candidates.cost):
            query.watch.check()
            row = search_rows(model, own, goals, linear, moves, problems.k, row, work, listing, plans, candidates)
    return candidates
