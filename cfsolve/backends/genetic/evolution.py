"""Runs generations for a block of rows: breed, ask the model once for all of them, select.

Where scores only guess at `predict`, a row's *leader* becomes its answer at the next review, which asks `predict`.
"""

import hashlib
import itertools

import numpy as np
from scipy.special import expit

from cfsolve.answers import Answers
from cfsolve.backends.enumeration import is_finished
from cfsolve.backends.genetic.breed import breed
from cfsolve.backends.genetic.select import select
from cfsolve.backends.genetic.state import (
    BROOD,
    GENE,
    MARK,
    MARKS,
    MOST_GENES,
    NURSERY,
    PLAN,
    POOL,
    ROW,
    SEEN,
    SHELVES,
)
from cfsolve.backends.genetic.tables import ladder_table
from cfsolve.backends.ladders import Integers, Ladders
from cfsolve.backends.scorer import MOST_CELLS, Flags, Floats, Guess, Indices, Scorer
from cfsolve.layout import Points
from cfsolve.problem import Problems

_MOST_ROWS = 128
_MOST_GENE_BYTES = 50_000_000
_LEAST_GENERATIONS = 30
_PROBES_PER_LADDER = 6
_PROBING_SHARE = 0.12
_REVIEW_EVERY = 8  # generations; a call of a pipeline costs as much as thousands of rows
_REVIEW_COST = 2  # the leader and the nearest miss
_BROKEN_RULE = 0.5  # the shortfall of a plan that meets the target but breaks a rule
_LEAST_SHORTFALL = 1e-3


def rows_per_block(problems: Problems) -> int:
    gene_bytes = (NURSERY + BROOD) * min(max(problems.k, 1), MOST_GENES) * GENE.itemsize
    cells = BROOD * problems.moves.own.shape[1]
    return max(min(_MOST_ROWS, MOST_CELLS // cells, _MOST_GENE_BYTES // gene_bytes), 1)


class Evolution:
    """Improves `answers`. `shares` are the evaluations that each row's whole search may use."""

    def __init__(self, ladders: Ladders, scorer: Scorer, answers: Answers, k: int, shares: Integers, seed: int) -> None:
        self._ladders, self._scorer, self._answers = ladders, scorer, answers
        count, width = len(shares), min(k, MOST_GENES)
        self._prices, self._table = ladder_table(ladders)
        self._rows = np.zeros(count, ROW)
        self._rows["random"] = [_seed_of(ladders.problems, row, seed) for row in range(count)]
        self._rows["ladders"] = np.count_nonzero(ladders.length, axis=1)
        self._rows["k"], self._rows["best"] = width, np.inf
        self._rows["probes"] = np.minimum(_PROBES_PER_LADDER * self._rows["ladders"], _PROBING_SHARE * shares)
        self._plans = np.zeros((count, NURSERY + BROOD), PLAN)
        self._genes = np.zeros((count, NURSERY + BROOD, width), GENE)
        self._pool, self._shelves = np.zeros((count, POOL), GENE), np.full((count, SHELVES), -1, np.int16)
        self._curves = np.zeros((*self._table.shape, MARKS), MARK)
        self._seen = np.zeros((count, SEEN), np.uint16)
        self._costs, self._moves = np.empty(count * BROOD), np.empty((3, count * BROOD * width), np.int64)
        self._ranking = np.empty(NURSERY + 1, np.int64), np.empty(NURSERY + 1)
        self._broods = np.clip(shares // _LEAST_GENERATIONS, 8, BROOD)
        self._unborn = np.zeros(count, dtype=np.int64)  # wanted children for which no new plan was found
        self._leaders, self._unconfirmed = answers.points.copy(), np.zeros(count, dtype=np.bool_)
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
        for generation in itertools.count(1):
            room = self._room(rows, until)
            self._rows["wanted"][rows] = np.minimum(room, self._broods[rows])
            rows = rows[(room > 0) & ~is_finished(self._answers)[rows]]
            if not len(rows):
                break
            self._generation(rows, review=generation % _REVIEW_EVERY == 2)
            self._unborn[rows] += self._rows["wanted"][rows] - self._rows["born"][rows]
            rows = rows[self._rows["born"][rows] > 0]
        self._review(np.flatnonzero(self._unconfirmed), self._leaders[:0], rows)

    def _room(self, rows: Indices, until: Integers) -> Integers:
        """How many more children each row may have. Unborn ones count, so that rows short of ideas stop early."""
        scorer = self._scorer
        left = scorer.left(rows) - scorer.closing_cost_of(self._leaders[rows], rows)
        room = np.minimum(until[rows] - scorer.spent[rows] - self._unborn[rows], left)
        return np.where(self._doubted[rows], room // 2, room - _REVIEW_COST) if self._guesses else room

    def _breed(self, rows: Indices) -> int:
        state = self._rows, self._table, self._plans, self._genes, self._curves, self._pool, self._seen
        return breed(rows, *state, self._prices, *self._ranking, self._costs, self._moves)

    def _select(self, rows: Indices, shortfalls: Floats) -> None:
        select(
            rows, self._rows, self._table, self._plans, self._genes, self._curves, self._pool, self._shelves, shortfalls
        )

    def _generation(self, active: Indices, review: bool) -> None:
        moves = self._moves[:, : self._breed(active)]
        rows = np.repeat(active, self._rows["born"][active])
        if not len(rows):
            return
        points, costs = self._ladders.points(rows, *moves), self._costs[: len(rows)]
        guess = self._scorer.guess(points, rows)
        cheaper = costs < self._rows["best"][rows]
        met = guess.met.copy()
        doubted = np.flatnonzero(self._doubted[rows])
        met[doubted] = self._scorer.accepts(points[doubted], rows[doubted])
        hopeful = np.flatnonzero(met & cheaper)
        obeying = self._scorer.obey_rules(points[hopeful], rows[hopeful])
        winners = _least_of_each_row(hopeful[obeying], rows, costs)
        shortfalls = self._shortfalls(guess, met, rows)
        shortfalls[hopeful[~obeying]] = _BROKEN_RULE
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
        self._unconfirmed[led], self._plans["size"][refuted, 0] = False, 0
        misled = np.concatenate([refuted, missing[accepted[len(led) :]]])
        self._doubted[misled] = True
        self._seen[misled] = self._plans["size"][misled, 1:NURSERY] = 0  # what they learnt was judged wrongly

    def _shortfalls(self, guess: Guess, met: Flags, rows: Indices) -> Floats:
        """How far each child is from the target, as a share of how far its row is."""
        gaps = np.maximum(guess.gaps, 0.0).sum(axis=0)
        own = np.maximum(self._own_gaps, 0.0).sum(axis=0)
        shortfalls = gaps / np.where((own > 0) & (own < np.inf), own, 1.0)[rows]
        doubted = np.flatnonzero(self._doubted[rows])
        # Where `predict` draws its line is unknown, so a higher score is better without end.
        own = expit(self._own_gaps).sum(axis=0)[rows[doubted]]
        shortfalls[doubted] = expit(guess.gaps[:, doubted]).sum(axis=0) / np.maximum(own, 1e-12)
        # Only valid children are at 0. Single precision hides most of the rounding that depends on the batch.
        shortfalls = np.minimum(shortfalls + _LEAST_SHORTFALL * (1 - shortfalls), 1e6).astype(np.float32)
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
    least = np.full(rows[-1] + 1, np.inf)
    np.minimum.at(least, rows[children], keys[children])
    tied = children[keys[children] == least[rows[children]]]
    return tied[np.unique(rows[tied], return_index=True)[1]]


def _seed_of(problems: Problems, row: int, seed: int) -> int:
    """From the row's content alone. The codes of unseen values depend on the batch, so they count as one."""
    moves = problems.moves
    own = moves.own[row]
    content = np.where(problems.space.is_numeric, np.nan_to_num(own, nan=np.inf), np.minimum(own, moves.categories))
    return int.from_bytes(hashlib.blake2b(b"%d " % seed + content.tobytes(), digest_size=8).digest())
