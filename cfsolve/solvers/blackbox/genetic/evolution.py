"""Runs generations for a block of rows: breed, ask the model once for all of them, select.

Where scores only guess at `predict`, a row's *leader* becomes its answer at the next review, which asks `predict`.
"""

import itertools

import numpy as np
from scipy.special import expit

from cfsolve.problem.layout import Points
from cfsolve.solvers.backend import Incumbents
from cfsolve.solvers.blackbox.enumeration import is_finished
from cfsolve.solvers.blackbox.genetic import state
from cfsolve.solvers.blackbox.genetic.breed import breed
from cfsolve.solvers.blackbox.genetic.select import select
from cfsolve.solvers.blackbox.genetic.tables import (
    brood_size,
    knots_of,
    new_block,
    new_litter,
    new_rows,
    new_scratch,
    prices_of,
)
from cfsolve.solvers.blackbox.scorer import Guess, Scorer
from cfsolve.solvers.blackbox.sorted_moves import Ladders
from cfsolve.support.arrays import Flags, Floats, Indices, Integers

_SCANS_PER_LADDER = 2  # at least, if that takes no more than this share of the search
_MOST_SCANNED = 0.3
_REVIEW_EVERY = 12  # generations
_REVIEW_COST = 2  # the leader and the nearest miss
_LEAST_SHORTFALL = 1e-3
_MOST_SHORTFALL = 1e6  # a model's output may be infinite


class Evolution:
    """Improves `answers`. `shares` are the evaluations that each row's whole search may use."""

    def __init__(
        self, ladders: Ladders, scorer: Scorer, incumbents: Incumbents, k: int, shares: Integers, seed: int
    ) -> None:
        self._ladders, self._scorer, self._answers = ladders, scorer, incumbents
        count, knots = len(shares), knots_of(ladders.problems.action_set)
        self._prices, self._block = prices_of(ladders, knots), new_block(ladders, knots, k)
        self._rows = new_rows(ladders, k, seed)
        self._scratch, self._litter = new_scratch(self._block), new_litter(self._block)
        self._broods = brood_size(shares)
        wide = np.minimum(_SCANS_PER_LADDER * self._rows["ladders"], _MOST_SCANNED * shares)
        self._scan_spans = np.maximum(state.SCAN_SPAN * self._broods, wide)
        self._begun = scorer.spent.copy()
        self._unborn = np.zeros(count, dtype=np.int64)  # wanted children for which no new plan was found
        self._leaders, self._unconfirmed = incumbents.points.copy(), np.zeros(count, dtype=np.bool_)
        self._guesses = scorer.guesses
        self._doubted = np.zeros(count, dtype=np.bool_)  # `predict` was seen to disagree with the scores
        self._own_gaps = np.zeros((len(scorer.judge.predictors), count))
        self._breed(np.empty(0, np.intp))
        self._select(np.empty(0, np.intp), np.empty(0))
        scorer.restart_clock()  # compiling is not the rows' time
        rows = np.flatnonzero(shares > 0)
        own = scorer.guess(ladders.problems.moves.own[rows], rows)
        self._own_gaps[:, rows], self._doubted[rows] = own.gaps, own.met

    def run(self, rows: Indices, until: Integers) -> None:
        """Evolve these rows until each has spent `until` evaluations in all, its time, or its ideas."""
        rows = np.sort(rows)  # `_crown` finds a row's first child by bisection
        for generation in itertools.count(1):
            room = self._room(rows, until)
            going = (room > 0) & ~is_finished(self._answers)[rows]
            rows = rows[going]
            if not len(rows):
                break
            self._size_generation(rows, room[going])
            self._generation(rows, review=generation % _REVIEW_EVERY == 2)
            self._unborn[rows] += self._rows["wanted"][rows] - self._rows["born"][rows]
            rows = rows[self._rows["born"][rows] > 0]
        self._review(np.flatnonzero(self._unconfirmed), self._leaders[:0], rows)

    def _size_generation(self, rows: Indices, room: Integers) -> None:
        """The room is split evenly, since a small last generation would cost a whole call of the model."""
        wanted = np.ceil(room / np.maximum(np.rint(room / self._broods[rows]), 1))
        wanted = np.minimum(wanted, self._scorer.affordable(rows))
        fading = np.exp((self._begun - self._scorer.spent) / self._scan_spans)[rows]
        self._rows["wanted"][rows] = wanted
        self._rows["scans"][rows] = np.ceil(wanted * np.maximum(fading, state.LAST_SCAN_SHARE))

    def _room(self, rows: Indices, until: Integers) -> Integers:
        """How many more children each row may have. Unborn ones count, so that rows short of ideas stop early."""
        scorer = self._scorer
        closing = scorer.closing_cost_of(self._leaders[rows], rows)
        if self._guesses:  # a refuted leader gives way to the answer, which may have more changes
            closing = np.maximum(closing, scorer.closing_cost_of(self._answers.points[rows], rows))
        room = np.minimum(until[rows] - scorer.spent[rows] - self._unborn[rows], scorer.left(rows) - closing)
        return np.where(self._doubted[rows], room // 2, room - _REVIEW_COST) if self._guesses else room

    def _breed(self, rows: Indices) -> int:
        return breed(rows, self._rows, self._block, self._prices, self._scratch, self._litter)

    def _select(self, rows: Indices, shortfalls: Floats) -> None:
        select(rows, self._rows, self._block, self._prices, 1 - shortfalls)

    def _generation(self, active: Indices, review: bool) -> None:
        moves = self._litter.moves[:, : self._breed(active)]
        rows = np.repeat(active, self._rows["born"][active])
        points, costs = self._ladders.points(rows, *moves), self._litter.costs[: len(rows)]
        guess = self._scorer.guess(points, rows)
        cheaper = costs < self._rows["best"][rows]
        met = guess.met.copy()
        doubted = np.flatnonzero(self._doubted[rows])
        met[doubted] = self._scorer.accepts(points[doubted], rows[doubted])
        hopeful = np.flatnonzero(met & cheaper)
        obeying = self._scorer.obey_rules(points[hopeful], rows[hopeful])
        winners = _least_of_each_row(hopeful[obeying], rows, costs)
        shortfalls = self._shortfalls(guess, met, rows)
        shortfalls[hopeful[~obeying]] = 1 - state.BROKEN_RULE_GAIN
        self._crown(winners, points, rows, costs)
        self._select(active, shortfalls)
        if review and self._guesses:
            misses = _least_of_each_row(np.flatnonzero(~self._doubted[rows] & ~met), rows, guess.gaps.max(axis=0))
            self._review(active[self._unconfirmed[active]], points[misses], rows[misses])

    def _review(self, led: Indices, misses: Points, missing: Indices) -> None:
        """Check that `predict` accepts the leaders of the rows `led`, and rejects the misses of the rows `missing`."""
        rows = np.concatenate([led, missing])
        accepted = self._scorer.accepts(np.concatenate([self._leaders[led], misses]), rows)
        confirmed, refuted = led[accepted[: len(led)]], led[~accepted[: len(led)]]
        self._adopt(confirmed)
        self._leaders[refuted], self._rows["best"][refuted] = self._answers.points[refuted], self._answers.cost[refuted]
        self._unconfirmed[led], self._block.plans["size"][refuted, state.BEST] = False, 0
        misled = np.concatenate([refuted, missing[accepted[len(led) :]]])
        self._doubted[misled] = True
        # What they learnt was judged wrongly.
        self._block.seen[misled] = self._block.plans["size"][misled, 1:] = 0
        self._block.ladders["marks"][misled] = 1

    def _shortfalls(self, guess: Guess, met: Flags, rows: Indices) -> Floats:
        """How far each child is from the target, as a share of how far its row is."""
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

    def _crown(self, winners: Indices, points: Points, rows: Indices, costs: Floats) -> None:
        scorer = self._scorer
        unsure = ~self._doubted & self._guesses
        closing = scorer.closing_cost_of(points[winners], rows[winners]) + _REVIEW_COST * unsure[rows[winners]]
        winners = winners[scorer.spent[rows[winners]] + closing <= scorer.budget]
        won = rows[winners]
        self._rows["winner"] = -1
        self._rows["winner"][won], self._rows["best"][won] = winners - np.searchsorted(rows, won), costs[winners]
        self._leaders[won], self._unconfirmed[won] = points[winners], unsure[won]
        self._adopt(won[~unsure[won]])

    def _adopt(self, rows: Indices) -> None:
        if len(rows):
            self._answers.points[rows] = self._leaders[rows]
            self._answers.cost[rows] = self._scorer.problems.change_costs(self._leaders[rows], rows).sum(axis=1)


def _least_of_each_row(children: Indices, rows: Indices, keys: Floats) -> Indices:
    """Among these children, each row's first with the least key."""
    least = np.full(rows.max(initial=0) + 1, np.inf)
    np.minimum.at(least, rows[children], keys[children])
    tied = children[keys[children] == least[rows[children]]]
    return tied[np.unique(rows[tied], return_index=True)[1]]
