"""Drives the compiled searches: their scratch space, the clock, Ctrl-C and their questions to the model."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

import numpy as np

from cfsolve.forms.ir.form import Form
from cfsolve.solvers.exact.assessment import assess
from cfsolve.solvers.exact.candidates import CandidatePlans, no_candidates
from cfsolve.solvers.exact.deepening import ACCEPTED, ASKING, CRAMPED, FINISHED, REJECTED, SearchLimits
from cfsolve.solvers.exact.goals import Goals
from cfsolve.solvers.exact.linear import search as linear_search
from cfsolve.solvers.exact.linear import segments
from cfsolve.solvers.exact.linear.search import search_rows
from cfsolve.solvers.exact.mixed import state as mixed_state
from cfsolve.solvers.exact.mixed.branch import SQUARED_GAP
from cfsolve.solvers.exact.mixed.derived import state as derived_state
from cfsolve.solvers.exact.mixed.derived.state import Derivation, Formulas
from cfsolve.solvers.exact.mixed.derived.tables import row_values, with_sources
from cfsolve.solvers.exact.mixed.leaves import Forest
from cfsolve.solvers.exact.mixed.run import advance_mixed
from cfsolve.solvers.exact.query import Query
from cfsolve.solvers.exact.tables import empty_reach
from cfsolve.solvers.exact.trees import state as tree_state
from cfsolve.solvers.exact.trees.run import advance
from cfsolve.support.arrays import Flags, Floats, Integers
from cfsolve.support.stopwatch import STOPWATCH

_WORK_PER_SECOND = 1.5e7  # This is rough, and only spaces out the looks at the clock.
_LONGEST_SLICE = 0.03
_ROWS_AT_ONCE = 64  # A row of the mixed search has a term for each feature and unit, so few are held at a time.
ENDLESS = 2**62
_FIRST_DEPTH = 256
_MOST_LISTED_CELLS = 8_000_000
_SEGMENTS_PER_SECOND = 1e8
_LONGEST_LISTING = 1.0  # seconds, in which Ctrl-C goes unnoticed
_NO_GOALS = Goals(np.zeros((0, 0)), np.zeros(0), np.zeros(0), np.zeros(0), np.zeros(2, np.int64), 0)


class _TreeSpace:
    """The scratch space of one tree search, which grows when a row's reach does not fit."""

    def __init__(self, form: Form, width: int) -> None:
        self._form, self._width, self._growths = form, width, -1
        self.grow()

    def grow(self) -> None:
        self._growths += 1
        self.reach, self.walk = empty_reach(self._form, self._width, self._growths)
        self.search = tree_state.allocate(self._form.cells, self._width, len(self.reach.leaves))

    def go_to(self, row: int) -> None:
        self.search.progress["row"], self.search.progress["started"] = row, False

    def judge(self, query: Query, row: int, candidates: CandidatePlans) -> None:
        """Tell the search what the model makes of the anchor that it asks about."""
        point = query.problems.points(self.search.candidate[None], [row])
        self.search.progress["verdict"] = ACCEPTED if query.targets.take([row]).accepts(point)[0] else REJECTED


class _MixedSpace:
    """The scratch space of one mixed search, with that of its trees if it has any."""

    def __init__(self, lines: segments.PiecewiseLinear, form: Form, tallies: int, derived: int) -> None:
        self._lines, self._tree_cells, self._derived = lines, len(form.cells.upper), derived
        self.trees = _TreeSpace(form, tallies) if tallies else None
        self._allocate(_FIRST_DEPTH)

    def _allocate(self, depth: int) -> None:
        self.search = search = mixed_state.allocate(self._lines, self._tree_cells, depth)
        cells = max(self._tree_cells, len(self._lines.terms.cells.upper))
        sizes = self._derived, cells, len(search.units), len(search.knapsack.options), depth
        self.derived = derived_state.allocate(*sizes) if self._derived else None

    def grow(self) -> None:
        if self.trees is not None:
            self.trees.grow()
        self._allocate(2 * len(self.search.boxes))

    def go_to(self, row: int) -> None:
        self.search.progress["row"], self.search.progress["started"] = row, False
        self.search.tie_counts[0] = 0, 1

    def judge(self, query: Query, row: int, candidates: CandidatePlans) -> None:
        """Have the model judge the listed near-ties, and make the cheapest that it accepts the candidate."""
        problem, counts = query.problems.take([row]), self.search.tie_counts[0]
        plans = self.search.ties[: counts["count"]]
        points = problem.points(plans)
        costs = problem.change_costs(points, np.zeros(len(plans), np.intp)).sum(axis=1)
        targets, form = query.targets.take([row]), query.tables.form
        # The search knows a curve only by its secants, so the form may still rule a plan out.
        is_valid = np.any(
            assess(query.tables, targets, *form.scores_and_errors(problem.layout.followed(points))), axis=0
        )
        if is_valid.any():
            is_valid[is_valid] = targets.accepts(points[is_valid])
        costs[~is_valid] = np.inf
        if costs.min() < candidates.cost[row]:
            candidates.indices[row], candidates.cost[row] = plans[costs.argmin()], costs.min()
        # In float32 there can be thousands, so the model is asked about ever more at a time.
        counts["count"], counts["enough"] = 0, min(4 * counts["enough"], mixed_state.MOST_TIES)


def limits_for(
    query: Query,
    *,
    first_cutoff: float | None = None,
    last_cutoff: float = np.inf,
    paid: Flags | None = None,
    ceiling: float = np.inf,
    most_work: int = ENDLESS,
) -> SearchLimits:
    """Return the limits of a search, which by default runs to the end."""
    paid = np.zeros(query.problems.moves.own.shape[1], np.bool_) if paid is None else paid
    first_cutoff = first_cutoff or query.tables.first_cutoff
    return SearchLimits(query.problems.k, first_cutoff, last_cutoff, paid, ceiling, most_work)


def search_boxes(query: Query, seconds: Floats, limits: SearchLimits) -> CandidatePlans:
    """Run the tree search where it applies, as it is the faster, and else the mixed search."""
    return (search_trees if query.is_stepwise else search_mixed)(query, seconds, limits)


def search_trees(query: Query, seconds: Floats, limits: SearchLimits) -> CandidatePlans:
    """Run the tree search on each row, for at most its `seconds`."""
    tables, goals = query.tables, query.goals
    arguments = tables.ensemble, goals, query.problems.moves, limits
    with tables.tree_spaces.lend(goals.width, lambda: _TreeSpace(tables.form, goals.width)) as space:
        return _drive(advance, lambda: (*arguments, space.reach, space.walk, space.search), space, query, seconds)


def search_mixed(query: Query, seconds: Floats, limits: SearchLimits, margin: float = 0.0) -> CandidatePlans:
    """Do as `search_trees` does, with the mixed search. With a `margin`, the model judges plans of less slack."""
    if len(seconds) > _ROWS_AT_ONCE:
        blocks = np.array_split(np.arange(len(seconds)), -(-len(seconds) // _ROWS_AT_ONCE))
        queries = (
            replace(query, problems=query.problems.take(rows), targets=query.targets.take(rows)) for rows in blocks
        )
        parts = [search_mixed(part, seconds[rows], limits, margin) for part, rows in zip(queries, blocks, strict=True)]
        return CandidatePlans(*map(np.concatenate, zip(*parts, strict=True)))
    tables, (circuit, terms, trees) = query.tables, query.tables.compiled(query.conditions)
    lines, tallies = tables.piecewise_linear._replace(terms=terms), 0 if trees is None else len(trees.tallies)
    own = segments.own_terms(lines, query.problems)
    program = None
    if query.problems.layout.following is not None:
        columns = tables.derived_columns(query.problems.layout)
        program, rows = Formulas(*(array.copy() for array in columns.program)), row_values(columns, query.problems)
        circuit, is_source = with_sources(circuit, terms.cells, program), program.sources["is_source"].copy()
    problem = mixed_state.MixedProblem(circuit, lines, own, query.problems.moves, float(margin), _NO_GOALS)
    with tables.mixed_spaces.lend(
        (len(circuit.bias), tallies),
        lambda: _MixedSpace(lines, tables.form, tallies, len(query.problems.action_set.schema.derived)),
    ) as space:

        def arguments() -> tuple[Any, ...]:
            scratch = space.trees
            forest = trees and Forest(tables.ensemble, trees, scratch.reach, scratch.walk, scratch.search)
            derivation = program and Derivation(program, rows, space.derived, is_source)
            return problem, limits, space.search, forest, derivation

        candidates = _drive(advance_mixed, arguments, space, query, seconds)
    if tables.costs.is_squared and margin == 0:
        np.minimum(candidates.lower_bound, np.maximum(candidates.cost - SQUARED_GAP, 0.0), out=candidates.lower_bound)
    return candidates


def _drive(
    search: Callable[..., int],
    arguments: Callable[[], tuple[Any, ...]],
    space: _TreeSpace | _MixedSpace,
    query: Query,
    seconds: Floats,
) -> CandidatePlans:
    """Call a search in slices until it has finished every row, or has used up that row's seconds."""
    candidates, watch = no_candidates(query.problems), query.watch
    work = int(_WORK_PER_SECOND * min(max(seconds.min() / 10, 3e-4), _LONGEST_SLICE))
    space.go_to(0)
    while True:
        progress = space.search.progress
        row, started = int(progress["row"][0]), STOPWATCH.now()
        outcome = search(*arguments(), candidates, work)
        watch.check()
        reached = int(progress["row"][0])
        watch.note_searched(0 if outcome == FINISHED else reached)
        if outcome == FINISHED:
            return candidates
        if outcome == ASKING:
            space.judge(query, reached, candidates)
        elif outcome == CRAMPED:
            # Starting afresh makes the row's candidate independent of how much room earlier rows left.
            space.grow()
            space.go_to(reached)
        if reached == row:
            candidates.seconds[row] += STOPWATCH.now() - started
            if candidates.seconds[row] >= seconds[row]:
                space.go_to(row + 1)


def search_linear(query: Query, seconds: Floats | None = None) -> CandidatePlans:
    """Run the linear search on each row. Its work is capped at some milliseconds, so it needs no `seconds`."""
    with _linear_space(query) as space:
        return _run_linear(query, *space)


def list_linear(query: Query, ceiling: float, seconds: float) -> tuple[Integers, float]:
    """List one row's plans under a cost, as far as there is room. Returns them, and a bound on all the others."""
    features = query.problems.moves.own.shape[1]
    with _linear_space(query) as (row_segments, plans):
        plans = plans._replace(listed=np.empty((_MOST_LISTED_CELLS // features, features), np.int64))
        plans.listing[0] = False, ceiling, _SEGMENTS_PER_SECOND * min(seconds, _LONGEST_LISTING), 0
        bound = _run_linear(query, row_segments, plans).lower_bound[0]
        return plans.listed[: plans.listing["count"][0]], bound


def _linear_space(query: Query) -> AbstractContextManager[tuple[segments.Segments, linear_search.Plans]]:
    tables, width = query.tables, query.goals.width
    return tables.linear_spaces.lend(
        width,
        lambda: (segments.allocate(tables.piecewise_linear, width), linear_search.allocate(len(tables.costs.features))),
    )


def _run_linear(query: Query, row_segments: segments.Segments, plans: linear_search.Plans) -> CandidatePlans:
    problems, model = query.problems, query.tables.piecewise_linear
    arguments = model, segments.own_terms(model, problems), query.goals, problems.moves, problems.k
    row, candidates, work = 0, no_candidates(problems), int(_WORK_PER_SECOND * _LONGEST_SLICE)
    while row < len(problems):
        query.watch.check()
        row = search_rows(*arguments, row, work, row_segments, plans, candidates)
    return candidates
