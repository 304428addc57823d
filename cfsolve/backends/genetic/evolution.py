"""Runs generations for a block of rows: breed, ask the model once for all of them, confirm the winners, select."""

import hashlib

import numpy as np
from scipy.special import expit

from cfsolve.answers import Answers
from cfsolve.backends.genetic.breed import breed
from cfsolve.backends.genetic.select import select
from cfsolve.backends.genetic.state import BROOD, GENE, LADDER, MOST_GENES, NURSERY, PLAN, ROW, SEEN, Prices
from cfsolve.backends.ladders import Integers, Ladders
from cfsolve.backends.scorer import MOST_CELLS, Flags, Floats, Guess, Indices, Scorer
from cfsolve.layout import Points
from cfsolve.problem import Problems, Space

_MOST_ROWS = 128
_MOST_GENE_BYTES = 50_000_000
_LEAST_GENERATIONS = 30
_PROBES_PER_LADDER = 6
_PROBING_SHARE = 0.12
_AUDIT_EVERY = 8  # generations between checks that `predict` rejects what the scores reject
_BROKEN_RULE = 0.5  # the shortfall of a plan that meets the target but breaks a rule
_LEAST_SHORTFALL = 1e-3
T = np.array(
    [
        2,
        1.5,
        0.004,
        0.02,
        48,
        0.03,
        0.08,
        0.25,
        0.6,
        1.0,
        0.45,
        0.01,
        0.2,
        0.4,
        0.25,
        0.35,
        0.4,
        0.4,
        0.1,
        0.7,
        0.3,
        0.2,
        1.3,
        8,
        0.95,
        0.002,
        2,
        1,
        0.05,
    ]
)


def rows_per_block(problems: Problems) -> int:
    gene_bytes = (NURSERY + BROOD) * min(max(problems.k, 1), MOST_GENES) * GENE.itemsize
    cells = BROOD * problems.moves.own.shape[1]
    return max(min(_MOST_ROWS, MOST_CELLS // cells, _MOST_GENE_BYTES // gene_bytes), 1)


class Evolution:
    """Improves `answers`. `shares` are the evaluations that each row's whole search may use."""

    def __init__(self, ladders: Ladders, scorer: Scorer, answers: Answers, k: int, shares: Integers, seed: int) -> None:
        self._ladders, self._scorer, self._answers = ladders, scorer, answers
        count, width = len(shares), min(k, MOST_GENES)
        self._prices, self._table = _ladder_table(ladders)
        self._rows = np.zeros(count, ROW)
        self._rows["random"] = [_seed_of(ladders.problems, row, seed) for row in range(count)]
        self._rows["ladders"] = np.count_nonzero(ladders.length, axis=1)
        self._rows["k"], self._rows["best"] = width, np.inf
        self._rows["probes"] = np.minimum(_PROBES_PER_LADDER * self._rows["ladders"], _PROBING_SHARE * shares)
        self._plans = np.zeros((count, NURSERY + BROOD), PLAN)
        self._genes = np.zeros((count, NURSERY + BROOD, width), GENE)
        self._seen = np.zeros((count, SEEN), np.uint32)
        self._costs, self._moves = np.empty(count * BROOD), np.empty((3, count * BROOD * width), np.int64)
        self._ranking = np.empty(NURSERY + 1, np.int64), np.empty(NURSERY + 1)
        self._broods = np.clip(shares // _LEAST_GENERATIONS, 8, BROOD)
        self._generations = np.zeros(count, dtype=np.int64)
        self._doubted = np.zeros(count, dtype=np.bool_)  # `predict` was seen to disagree with the scores
        self._own_gaps = np.zeros((len(scorer.judge.predictors), count))
        self._breed(np.empty(0, np.intp))
        self._select(np.empty(0, np.intp), np.empty(0))
        scorer.restart_clock()  # compiling is not the rows' time
        rows = np.flatnonzero(shares > 0)
        own = scorer.guess(ladders.problems.moves.own[rows], rows)
        self._own_gaps[:, rows], self._doubted[rows] = own.gaps, own.met & (own.gaps < 0).all(axis=0)

    def run(self, rows: Indices, until: Integers) -> None:
        """Evolve these rows until each has spent `until` evaluations in all, its time, or its ideas."""
        scorer, answers = self._scorer, self._answers
        while len(rows):
            left = scorer.left(rows) - scorer.closing_cost_of(answers.points[rows], rows)
            room = np.minimum(until[rows] - scorer.spent[rows], left)
            if scorer.guesses:
                room = np.where(self._doubted[rows], room // 2, room - 2)
            self._rows["wanted"][rows] = np.minimum(room, self._broods[rows])
            rows = rows[(room > 0) & ~answers.settled[rows]]
            self._generation(rows)
            rows = rows[self._rows["born"][rows] > 0]

    def _breed(self, rows: Indices) -> int:
        state = self._rows, self._table, self._plans, self._genes, self._seen
        return breed(rows, *state, self._prices, *self._ranking, self._costs, self._moves, T)

    def _select(self, rows: Indices, shortfalls: Floats) -> None:
        select(rows, self._rows, self._table, self._plans, self._genes, shortfalls, T)

    def _generation(self, active: Indices) -> None:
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
        if self._scorer.guesses:
            winners = self._confirmed(winners, points, rows, guess, met)
        shortfalls = self._shortfalls(guess, met, rows)
        shortfalls[hopeful[~obeying]] = _BROKEN_RULE
        self._crown(winners, points, rows, costs)
        self._select(active, shortfalls)
        self._generations[active] += 1

    def _confirmed(self, winners: Indices, points: Points, rows: Indices, guess: Guess, met: Flags) -> Indices:
        """Put the winners to `predict`, and now and then the nearest misses. Corrects `met`."""
        trusted = ~self._doubted[rows]
        due = np.flatnonzero((self._generations % _AUDIT_EVERY == 1)[rows] & trusted & ~met)
        misses = _least_of_each_row(due, rows, guess.gaps.max(axis=0))
        asked = np.concatenate([winners[trusted[winners]], misses])
        met[asked] = self._scorer.accepts(points[asked], rows[asked])
        surprises = asked[met[asked] != guess.met[asked]]
        self._doubted[rows[surprises]] = True
        return winners[met[winners]]

    def _shortfalls(self, guess: Guess, met: Flags, rows: Indices) -> Floats:
        """How far each child is from the target, as a share of how far its row is."""
        gaps = np.maximum(guess.gaps, 0.0).sum(axis=0)
        own = np.maximum(self._own_gaps, 0.0).sum(axis=0)
        shortfalls = gaps / np.where((own > 0) & (own < np.inf), own, 1.0)[rows]
        doubted = np.flatnonzero(self._doubted[rows])
        # Where `predict` draws its line is unknown, so a higher score is better without end.
        own = expit(self._own_gaps).sum(axis=0)[rows[doubted]]
        shortfalls[doubted] = expit(guess.gaps[:, doubted]).sum(axis=0) / np.maximum(own, 1e-12)
        # Single precision hides most of the rounding that depends on the batch.
        return np.where(
            met, 0.0, np.minimum(shortfalls + _LEAST_SHORTFALL * (1 - shortfalls), 1e6).astype(np.float32)
        ).astype(np.float64)

    def _crown(self, winners: Indices, points: Points, rows: Indices, costs: Floats) -> None:
        scorer, answers = self._scorer, self._answers
        closing = scorer.closing_cost_of(points[winners], rows[winners])
        winners = winners[scorer.spent[rows[winners]] + closing <= scorer.budget]
        won = rows[winners]
        self._rows["winner"] = -1
        self._rows["winner"][won], self._rows["best"][won] = winners - np.searchsorted(rows, won), costs[winners]
        answers.points[won] = points[winners]
        answers.cost[won] = scorer.problems.change_costs(points[winners], won).sum(axis=1)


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


def _ladder_table(ladders: Ladders) -> tuple[Prices, np.ndarray]:
    """Each row's ladders, those that have rungs first."""
    problems = ladders.problems
    rows, features = np.arange(len(problems)), np.arange(len(ladders.sign)) >> 1
    indices, positions = zip(*(_knots(problems.space, f) for f in range(problems.moves.own.shape[1])), strict=True)
    sizes = np.array([len(each) for each in indices])
    table = np.zeros(ladders.length.shape, LADDER)
    table["feature"], table["number"] = features, np.arange(len(features))
    table["length"], table["start"], table["sign"] = ladders.length, ladders.start, ladders.sign
    table["listed"], table["ordered"] = ~ladders.is_numeric, ladders.is_numeric & ~ladders.is_fill
    table["flat"] = ladders.is_fill * problems.space.costs.weights[features]
    table["origin"] = problems.moves.own_position[:, features]
    table["knot"], table["knots"] = (np.cumsum(sizes) - sizes)[features], sizes[features]
    table["least"] = ladders.rung_costs(rows, np.zeros_like(ladders.length))
    table["most"] = ladders.rung_costs(rows, np.maximum(ladders.length - 1, 0))
    order = np.argsort(ladders.length == 0, axis=1, kind="stable")
    prices = Prices(ladders.code_costs, np.concatenate(indices), np.concatenate(positions))
    return prices, np.take_along_axis(table, order, axis=1)


def _knots(space: Space, f: int) -> tuple[Floats, Floats]:
    """Grid indices and their positions, between which and beyond which the position is linear."""
    if f not in space.grids:
        return np.zeros(0), np.zeros(0)
    costs, step = space.costs, float(space.grids[f].step)
    bends = costs.knots[f][0] if f in costs.knots else costs.origins[f : f + 1]
    margin = max(np.abs(bends).max(), step)
    values = np.concatenate([[bends[0] - margin], bends if f in costs.knots else [], [bends[-1] + margin]])
    return values / step, costs.position(f, values)
