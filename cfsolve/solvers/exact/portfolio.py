"""Runs the strategies: a search takes all rows, the model judges them in one call, and the rest go on one by one."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from cfsolve.models.judge import Aim, Judge
from cfsolve.problem.layout import Points
from cfsolve.problem.moves import Problems
from cfsolve.solvers.backend import Backend, Clock, Effort, Incumbents, RowClocks
from cfsolve.solvers.exact.assessment import assess
from cfsolve.solvers.exact.candidates import CandidatePlans, no_candidates
from cfsolve.solvers.exact.query import OpenRow, Query
from cfsolve.solvers.exact.strategies import CASCADE, first_search
from cfsolve.solvers.exact.tables import FormTables
from cfsolve.solvers.polish import Polisher
from cfsolve.solvers.targets import RowTargets
from cfsolve.solvers.threads import spread
from cfsolve.support.arrays import Flags, Floats, Indices

_BLOCKS_PER_THREAD = 16
_SHARE_OF_FIRST_SEARCH = 0.5  # Under a short limit, this leaves time to find a hard row some plan.
_SHARE_BEFORE_CPSAT = 0.25  # of the time, where a search only supplies a first incumbent


class Portfolio:
    """Solves batches for one target. If the `prover` is "cpsat", no bound of a search counts."""

    def __init__(
        self, tables: FormTables, judge: Judge, effort: Effort, prover: str, black_box: Callable[[], Backend]
    ) -> None:
        self._tables, self._judge, self._prover = tables, judge, prover
        self._effort, self._black_box = effort, black_box
        self._watch, self._threads = effort.watch, effort.threads

    def solve(self, problems: Problems, clocks: RowClocks) -> Incumbents:
        tables, judge, own = self._tables, self._judge, problems.moves.own
        # The model is called only after the search, so the class that a row must leave is first taken from the form.
        guess = tables.classify(own) if judge.target is None else np.zeros(len(own), dtype=np.intp)
        expected = RowTargets(judge, problems.layout, guess)
        groups = expected.groups()
        seconds = clocks.left * (_SHARE_BEFORE_CPSAT if self._prover == "cpsat" else _SHARE_OF_FIRST_SEARCH)
        if len(groups) == 1 and self._threads == 1:
            query = self._query(groups[0][0], problems, expected)
            candidates = first_search(query).run(query, seconds)
        else:
            candidates = self._search_in_blocks(problems, expected, seconds)
        clocks.charge(candidates.seconds)

        incumbents, targets, unconfirmed = self._judge_candidates(problems, candidates, expected)
        guessed_right = guess == targets.avoided
        if self._prover == "search":
            incumbents.lower_bound = np.where(guessed_right, candidates.lower_bound, 0.0)
        incumbents.keep_rows(problems, judge.already_meets(incumbents.before))

        def resolve(row: int) -> None:
            one = np.array([row])
            target, incumbent = targets.take(one), incumbents.take(one)
            query = self._query(judge.aims(int(target.avoided[0])), problems.take(one), target)
            was_misled = unconfirmed[row] or not guessed_right[row]
            is_hard = not query.is_linear and candidates.lower_bound[row] < candidates.cost[row] and guessed_right[row]
            open_row = OpenRow(
                **vars(query),
                incumbent=incumbent,
                candidate=candidates.indices[row],
                is_hard=is_hard,
                ask_black_box=self._ask_black_box,
                was_misled=was_misled,
            )
            with clocks.running(row) as clock:
                self._cascade(open_row, clock)
            incumbents.put(one, incumbent)

        if unresolved := (~incumbents.settled).nonzero()[0].tolist():
            spread(resolve, unresolved, self._threads, self._watch)
        return incumbents

    def _query(self, aims: tuple[Aim, ...], problems: Problems, targets: RowTargets) -> Query:
        conditions = self._tables.conditions(aims)
        return Query(self._tables, conditions, conditions.goals, problems, targets, self._watch)

    def _ask_black_box(self, problem: Problems, clock: Clock) -> Incumbents:
        with clock.paused():
            backend = self._black_box()
        effort = replace(self._effort, time_limit=clock.left, threads=1)
        return backend.solve(replace(problem, fewest_changes=False), self._judge, effort)

    def _search_in_blocks(self, problems: Problems, targets: RowTargets, seconds: Floats) -> CandidatePlans:
        candidates = no_candidates(problems)

        def search(block: tuple[tuple[Aim, ...], Indices]) -> None:
            aims, rows = block
            query = self._query(aims, problems.take(rows), targets.take(rows))
            for whole, part in zip(candidates, first_search(query).run(query, seconds[rows]), strict=True):
                whole[rows] = part
            if self._threads > 1 and not problems.fewest_changes:  # this is the only chunk, and its only search
                self._watch.rows_done += len(rows)

        blocks = []
        for aims, group in targets.groups():
            is_shared = self._threads > 1 and first_search(self._query(aims, problems, targets)).gains_from_threads
            parts = min(_BLOCKS_PER_THREAD * self._threads, int(group.sum())) if is_shared else 1
            blocks += [(aims, rows) for rows in np.array_split(np.flatnonzero(group), parts)]
        spread(search, blocks, self._threads, self._watch)
        return candidates

    def _judge_candidates(
        self, problems: Problems, candidates: CandidatePlans, expected: RowTargets
    ) -> tuple[Incumbents, RowTargets, Flags]:
        """Return the valid candidates without bounds, the rows' true targets, and the candidates not borne out."""
        tables, judge, count = self._tables, self._judge, len(candidates.cost)
        unconfirmed = candidates.cost < np.inf
        (moved,) = (unconfirmed & (candidates.cost > 0)).nonzero()
        plans = problems.points(candidates.indices)
        centred = self._centre_fills(problems, plans, unconfirmed, expected)
        points = np.concatenate([problems.moves.own, plans[moved]])
        readings = judge.read(problems.layout, points)
        targets = RowTargets(judge, problems.layout, judge.avoided(readings[:count]))
        moved_targets = targets.take(moved)
        # The form's scores stand in for a second call of the model.
        scores, errors = tables.form.scores_and_errors(problems.layout.followed(points))
        judge.add_scores(readings, tables.outputs(scores), np.concatenate([targets.avoided, moved_targets.avoided]))

        accepted = moved_targets.meets(readings[count:])
        if tables.rounds_by_batch:
            accepted &= ~assess(tables, moved_targets, scores[count:], errors[count:]).near_tie
        unconfirmed[moved[accepted]] = False

        (valid,) = (accepted & problems.obey_rules(points[count:], moved)).nonzero()
        incumbents, rows = Incumbents.empty(problems, readings[:count], self._prover), moved[valid]
        incumbents.points[rows], incumbents.after[rows] = points[count + valid], readings[count + valid]
        costs = problems.change_costs(plans).sum(axis=1) if tables.understates_costs else candidates.cost
        incumbents.cost[rows], incumbents.centred[rows] = costs[rows], centred[rows]
        return incumbents, targets, unconfirmed

    def _centre_fills(self, problems: Problems, plans: Points, found: Flags, targets: RowTargets) -> Flags:
        """Centre fills by the form, which saves several calls of the model. Returns the rows that met no near-tie."""
        centred = found.copy()

        def works(points: Points, rows: Indices) -> Flags:
            scores = self._tables.form.scores_and_errors(problems.layout.followed(points))
            sure, near_tie = assess(self._tables, targets.take(rows), *scores)
            centred[rows[near_tie & ~sure]] = False
            return sure

        Polisher(problems, plans, works).centre_fills(found)
        return centred

    def _cascade(self, row: OpenRow, clock: Clock) -> None:
        incumbent = row.incumbent
        for strategy in CASCADE:
            if incumbent.settled[0] or clock.left <= 0 or not strategy.applies(row):
                continue
            bound_counts = self._prover in ("search", strategy.solved_by)
            share = strategy.share if bound_counts else _SHARE_BEFORE_CPSAT
            bound = strategy.improve(row, clock if share == 1 else Clock(share * clock.left, clock.watch))
            if bound_counts:
                incumbent.lower_bound[0] = max(incumbent.lower_bound[0], bound)
                incumbent.solved_by[0] = strategy.solved_by
