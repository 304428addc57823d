"""Runs generations for a block of rows: breed, ask the model once for all of them, select.

Where scores only guess at `predict`, a row's *candidate* becomes its incumbent once a review asks `predict`.
"""

import itertools

import numpy as np
from scipy.special import expit

from cfsolve.problem.layout import Points
from cfsolve.solvers.backend import Incumbents
from cfsolve.solvers.blackbox.enumeration import is_finished
from cfsolve.solvers.blackbox.genetic import state, tuning
from cfsolve.solvers.blackbox.genetic.breed import breed
from cfsolve.solvers.blackbox.genetic.select import select
from cfsolve.solvers.blackbox.genetic.tables import (
    generation_size,
    knots_of,
    new_block,
    new_cost_tables,
    new_offspring,
    new_rows,
    new_scratch,
)
from cfsolve.solvers.blackbox.scorer import Guess, Scorer
from cfsolve.solvers.blackbox.sorted_moves import SortedMoves
from cfsolve.support.arrays import Flags, Floats, Indices, Integers

_SCANS_PER_MOVE_LIST = 2  # at least, if that takes no more than this share of the search
_MOST_SCANNED = 0.3
_REVIEW_EVERY = 12  # generations
_REVIEW_COST = 2  # the candidate and the nearest miss
_LEAST_SHORTFALL = 1e-3
_MOST_SHORTFALL = 1e6  # a model's output may be infinite


class Evolution:
    """Improves `incumbents`. `shares` are the evaluations that each row's whole search may use."""

    def __init__(
        self, moves: SortedMoves, scorer: Scorer, incumbents: Incumbents, k: int, shares: Integers, seed: int
    ) -> None:
        self._moves, self._scorer, self._incumbents = moves, scorer, incumbents
        count, knots = len(shares), knots_of(moves.problems.action_set)
        self._cost_tables, self._block = new_cost_tables(moves, knots), new_block(moves, knots, k)
        self._rows = new_rows(moves, k, seed)
        self._scratch, self._offspring = new_scratch(self._block), new_offspring(self._block)
        self._generation_sizes = generation_size(shares)
        wide = np.minimum(_SCANS_PER_MOVE_LIST * self._rows["move_lists"], _MOST_SCANNED * shares)
        self._scan_spans = np.maximum(tuning.TUNING.scan_span * self._generation_sizes, wide)
        self._begun = scorer.spent.copy()
        self._missing_children = np.zeros(count, dtype=np.int64)  # wanted children for which no new plan was found
        self._candidates, self._unconfirmed = incumbents.points.copy(), np.zeros(count, dtype=np.bool_)
        self._guesses = scorer.guesses
        self._doubted = np.zeros(count, dtype=np.bool_)  # `predict` was seen to disagree with the scores
        self._own_gaps = np.zeros((len(scorer.judge.predictors), count))
        self._breed(np.empty(0, np.intp))
        self._select(np.empty(0, np.intp), np.empty(0))
        scorer.restart_clock()  # compiling is not the rows' time
        rows = np.flatnonzero(shares > 0)
        own = scorer.guess(moves.problems.moves.own[rows], rows)
        self._own_gaps[:, rows], self._doubted[rows] = own.gaps, own.met

    def run(self, rows: Indices, until: Integers) -> None:
        """Evolve these rows until each has spent `until` evaluations in all, its time, or its ideas."""
        rows = np.sort(rows)  # `_update_incumbents` finds a row's first child by bisection
        for generation in itertools.count(1):
            room = self._room(rows, until)
            going = (room > 0) & ~is_finished(self._incumbents)[rows]
            rows = rows[going]
            if not len(rows):
                break
            self._size_generation(rows, room[going])
            self._generation(rows, review=generation % _REVIEW_EVERY == 2)
            self._missing_children[rows] += self._rows["wanted"][rows] - self._rows["children"][rows]
            rows = rows[self._rows["children"][rows] > 0]
        self._review(np.flatnonzero(self._unconfirmed), self._candidates[:0], rows)

    def _size_generation(self, rows: Indices, room: Integers) -> None:
        """The room is split evenly, since a small last generation would cost a whole call of the model."""
        wanted = np.ceil(room / np.maximum(np.rint(room / self._generation_sizes[rows]), 1))
        wanted = np.minimum(wanted, self._scorer.affordable(rows))
        fading = np.exp((self._begun - self._scorer.spent) / self._scan_spans)[rows]
        self._rows["wanted"][rows] = wanted
        self._rows["scans"][rows] = np.ceil(wanted * np.maximum(fading, tuning.TUNING.last_scan_share))

    def _room(self, rows: Indices, until: Integers) -> Integers:
        """Return how many more children each row may have. Missing ones count, so that rows short of ideas stop."""
        scorer = self._scorer
        closing = scorer.closing_cost_of(self._candidates[rows], rows)
        if self._guesses:  # a refuted candidate gives way to the incumbent, which may have more changes
            closing = np.maximum(closing, scorer.closing_cost_of(self._incumbents.points[rows], rows))
        room = np.minimum(until[rows] - scorer.spent[rows] - self._missing_children[rows], scorer.left(rows) - closing)
        return np.where(self._doubted[rows], room // 2, room - _REVIEW_COST) if self._guesses else room

    def _breed(self, rows: Indices) -> int:
        return breed(rows, self._rows, self._block, self._cost_tables, self._scratch, self._offspring)

    def _select(self, rows: Indices, shortfalls: Floats) -> None:
        select(rows, self._rows, self._block, self._cost_tables, 1 - shortfalls)

    def _generation(self, active: Indices, review: bool) -> None:
        moves = self._offspring.moves[:, : self._breed(active)]
        rows = np.repeat(active, self._rows["children"][active])
        points, costs = self._moves.points(rows, *moves), self._offspring.costs[: len(rows)]
        guess = self._scorer.guess(points, rows)
        cheaper = costs < self._rows["best"][rows]
        met = guess.met.copy()
        doubted = np.flatnonzero(self._doubted[rows])
        met[doubted] = self._scorer.accepts(points[doubted], rows[doubted])
        obeying = self._scorer.problems.obey_rules(points, rows)
        winners = _least_of_each_row(np.flatnonzero(met & cheaper & obeying), rows, costs)
        shortfalls = self._shortfalls(guess, met, rows)
        shortfalls[~obeying] = 1 - state.BROKEN_RULE_GAIN * (1 - shortfalls[~obeying])
        self._update_incumbents(winners, points, rows, costs)
        self._select(active, shortfalls)
        if review and self._guesses:
            misses = _least_of_each_row(np.flatnonzero(~self._doubted[rows] & ~met), rows, guess.gaps.max(axis=0))
            self._review(active[self._unconfirmed[active]], points[misses], rows[misses])

    def _review(self, hopeful: Indices, misses: Points, missing: Indices) -> None:
        """Check that `predict` accepts the candidates of the `hopeful` rows, and rejects the `missing` rows' misses."""
        rows = np.concatenate([hopeful, missing])
        accepted = self._scorer.accepts(np.concatenate([self._candidates[hopeful], misses]), rows)
        confirmed, refuted = hopeful[accepted[: len(hopeful)]], hopeful[~accepted[: len(hopeful)]]
        self._adopt(confirmed)
        self._candidates[refuted], self._rows["best"][refuted] = (
            self._incumbents.points[refuted],
            self._incumbents.cost[refuted],
        )
        self._unconfirmed[hopeful], self._block.plans["size"][refuted, state.BEST] = False, 0
        misled = np.concatenate([refuted, missing[accepted[len(hopeful) :]]])
        self._doubted[misled] = True
        # What they learnt was judged wrongly.
        self._block.seen[misled] = self._block.plans["size"][misled, 1:] = 0
        self._block.move_lists["marks"][misled] = 1

    def _shortfalls(self, guess: Guess, met: Flags, rows: Indices) -> Floats:
        """Return how far each child is from the target, as a share of how far its row is."""
        gaps = np.maximum(guess.gaps, 0.0).sum(axis=0)
        own = np.maximum(self._own_gaps, 0.0).sum(axis=0)
        with np.errstate(over="ignore"):
            shortfalls = gaps / np.where((own > 0) & (own < np.inf), own, 1.0)[rows]
        doubted = np.flatnonzero(self._doubted[rows])
        # Where `predict` draws its line is unknown, so a higher score is better without end.
        own = expit(self._own_gaps).sum(axis=0)[rows[doubted]]
        shortfalls[doubted] = expit(guess.gaps[:, doubted]).sum(axis=0) / np.maximum(own, 1e-12)
        shortfalls = np.minimum(shortfalls, _MOST_SHORTFALL)
        # Only valid children are at 0. Single precision hides most of the rounding that depends on the batch.
        shortfalls = (shortfalls + _LEAST_SHORTFALL * (1 - shortfalls)).astype(np.float32)
        return np.where(met, 0.0, shortfalls).astype(np.float64)

    def _update_incumbents(self, winners: Indices, points: Points, rows: Indices, costs: Floats) -> None:
        """Make each winner its row's candidate, and also its incumbent unless `predict` has yet to confirm it."""
        scorer = self._scorer
        unsure = ~self._doubted & self._guesses
        closing = scorer.closing_cost_of(points[winners], rows[winners]) + _REVIEW_COST * unsure[rows[winners]]
        winners = winners[scorer.spent[rows[winners]] + closing <= scorer.budget]
        won = rows[winners]
        self._rows["winner"] = -1
        self._rows["winner"][won], self._rows["best"][won] = winners - np.searchsorted(rows, won), costs[winners]
        self._candidates[won], self._unconfirmed[won] = points[winners], unsure[won]
        self._adopt(won[~unsure[won]])

    def _adopt(self, rows: Indices) -> None:
        if len(rows):
            self._incumbents.points[rows] = self._candidates[rows]
            self._incumbents.cost[rows] = self._scorer.problems.change_costs(self._candidates[rows], rows).sum(axis=1)


def _least_of_each_row(children: Indices, rows: Indices, keys: Floats) -> Indices:
    """Return, among these children, each row's first with the least key."""
    least = np.full(rows.max(initial=0) + 1, np.inf)
    np.minimum.at(least, rows[children], keys[children])
    tied = children[keys[children] == least[rows[children]]]
    return tied[np.unique(rows[tied], return_index=True)[1]]
