"""The portfolio for black boxes: search for a while, and enumerate as soon as few enough cheaper rows are left."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cfsolve.models.judge import Judge
from cfsolve.models.predictor import ModelCallError
from cfsolve.problem.moves import Problems
from cfsolve.solvers.backend import Effort, Incumbents
from cfsolve.solvers.blackbox.ends import confirm_answers, read_rows
from cfsolve.solvers.blackbox.enumeration import Enumeration, is_finished
from cfsolve.solvers.blackbox.genetic.evolution import Evolution
from cfsolve.solvers.blackbox.genetic.tables import rows_per_block
from cfsolve.solvers.blackbox.scorer import Indices, Scorer
from cfsolve.solvers.blackbox.sorted_moves import Integers, SortedMoves
from cfsolve.solvers.polish import finish

DEFAULT_SEARCH = 10_000  # evaluations
DEFAULT_PROOF = 100_000
_FIRST_PAUSES = (0.1, 0.3, 0.6)  # shares of the default search, or of a shorter one, after which a proof is tried
_PAUSE_GROWTH = 3
_QUICK_PROOF = 3_000  # by default, a larger space is first narrowed by some search
_USUAL_CHANGES = 6
_LAST_CAP_SHARE = 0.2  # of a budget, which no search under a lower cap on changes may use


class GeneticBackend:
    """Solves rows by calling the models alone, a block of rows at a time."""

    solved_by = "genetic"
    uses_threads = may_fall_back = False

    def solve(self, problems: Problems, judge: Judge, effort: Effort) -> Incumbents:
        size = rows_per_block(problems, min(effort.max_evaluations or DEFAULT_SEARCH, 2 * DEFAULT_SEARCH))
        blocks = np.split(np.arange(len(problems)), range(size, len(problems), size))
        parts = []
        try:
            for rows in blocks:
                parts.append(_Block(problems.take(rows), judge, effort).solve())
                effort.watch.note_searched(int(rows[-1]) + 1)
        except ModelCallError as error:
            raise ModelCallError(
                f"The search stopped, because {error}\n"
                "The model must take every row that the schema allows: correct it, or narrow the schema."
            ) from error.__cause__
        incumbents = Incumbents(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))
        finish(problems, incumbents, judge)
        return incumbents


class _Block:
    """One block of rows, whose plans share each call of the model."""

    def __init__(self, problems: Problems, judge: Judge, effort: Effort) -> None:
        self._problems, self._effort = problems, effort
        self._moves = SortedMoves(problems)
        self._scorer = Scorer(problems, judge, effort)
        self._incumbents = Incumbents.empty(problems, read_rows(self._scorer), "genetic")

    def solve(self) -> Incumbents:
        problems, scorer, incumbents = self._problems, self._scorer, self._incumbents
        incumbents.keep_rows(problems, scorer.judge.already_meets(incumbents.before))
        rows = np.flatnonzero(~incumbents.found)
        if problems.fewest_changes and problems.k > 1:
            self._solve_for_fewest(rows)
        else:
            self._solve_under(rows, 1, problems.k)
        confirm_answers(scorer, incumbents, rows[incumbents.found[rows]])
        return replace(incumbents, evaluations=scorer.spent)

    def _solve_for_fewest(self, rows: Indices) -> None:
        """Raise the cap on changes by one while that is proved too few, and after that by half."""
        incumbents, most = self._incumbents, self._problems.k
        unproved, k, next_unproved = rows[:0], 0, 0
        while k < most and len(rows) + len(unproved):
            k += 1
            if k >= min(next_unproved, most):
                self._solve_under(unproved, 1, k)
                # No plan is known to have the fewest changes, unless there is none at all.
                incumbents.lower_bound[unproved[(incumbents.lower_bound[unproved] < np.inf) | (k < most)]] = 0.0
                unproved, next_unproved = unproved[~incumbents.found[unproved]], k + max(k // 2, 1)
            self._solve_under(rows, k, k)
            rows = rows[~incumbents.found[rows]]
            if k < most:
                proved = incumbents.settled[rows]
                incumbents.lower_bound[rows] = 0.0
                rows, unproved = rows[proved], np.concatenate([unproved, rows[~proved]])

    def _solve_under(self, rows: Indices, least: int, k: int) -> None:
        """Solve with at most `k` changes, where fewer than `least` are known to fail."""
        incumbents, capped = self._incumbents, self._effort.max_evaluations is not None
        enumeration = Enumeration(self._moves, self._scorer, incumbents, least, k)
        enumeration.bound_by_first_ranks(rows)
        incumbents.solved_by[rows] = "enumeration"
        rows = self._open(rows)
        enumeration.settle(rows, self._room(rows, k) if capped else np.full(len(rows), _QUICK_PROOF))
        rows = self._open(rows)
        if not len(rows):
            return
        incumbents.solved_by[rows] = "genetic"
        shares = np.zeros(len(incumbents.cost), dtype=np.int64)
        shares[rows] = self._search_share(rows, k)
        evolution = Evolution(self._moves, self._scorer, incumbents, k, shares, self._effort.seed)
        begun = self._scorer.spent.copy()
        tried = np.full(len(shares), np.inf if capped else np.nan)  # the cost at the last try with full room
        reached = np.zeros_like(shares)
        for pause in _pauses(shares):
            evolution.run(rows[pause[rows] > reached[rows]], begun + pause)
            reached = pause
            rows = self._open(rows)
            improved = rows[incumbents.cost[rows] != tried[rows]]
            tried[improved] = incumbents.cost[improved]
            enumeration.settle(improved, self._room(improved, k))
            incumbents.solved_by[rows[incumbents.settled[rows]]] = "enumeration"
            rows = self._open(rows)
        if self._scorer.budget > DEFAULT_SEARCH and capped and k == self._problems.k:
            enumeration.raise_bounds(rows, self._room(rows, k))

    def _open(self, rows: Indices) -> Indices:
        return rows[~is_finished(self._incumbents)[rows] & (self._scorer.left(rows) > 0)]

    def _room(self, rows: Indices, k: int) -> Integers:
        """Return how many plans each row may enumerate."""
        if self._effort.max_evaluations is None:
            return np.full(len(rows), DEFAULT_PROOF)
        scorer = self._scorer
        fillable = (self._moves.is_fill[rows] & (self._moves.length[rows] > 0)).sum(axis=1)
        usual = scorer.closing_cost(np.full(len(rows), min(k, _USUAL_CHANGES)), np.minimum(fillable, k))
        in_hand = scorer.closing_cost_of(self._incumbents.points[rows], rows)
        return np.maximum(scorer.left(rows) - np.maximum(np.minimum(usual, scorer.left(rows) // 2), in_hand), 0)

    def _search_share(self, rows: Indices, k: int) -> Integers:
        """Past the default, half of a budget is kept for proofs. Half is also kept for higher caps, if any follow."""
        if self._effort.max_evaluations is None:
            return np.full(len(rows), DEFAULT_SEARCH)
        is_last = k == self._problems.k
        room = np.maximum(self._room(rows, k) - (0 if is_last else int(_LAST_CAP_SHARE * self._scorer.budget)), 0)
        share = np.minimum(room, (room + DEFAULT_SEARCH) // 2)
        return share if is_last else share // 2


def _pauses(shares: Integers) -> Iterator[Integers]:
    """Yield the evaluations of search after which each row tries for a proof. A large budget does not put them off."""
    pause = np.minimum(shares, DEFAULT_SEARCH)
    yield from ((share * pause).astype(np.int64) for share in _FIRST_PAUSES)
    yield pause
    while (pause < shares).any():
        pause = np.minimum(_PAUSE_GROWTH * pause, shares)
        yield pause
