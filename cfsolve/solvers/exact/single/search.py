"""Finds each feature's best value by branch and bound, for all features of a row at once.

A feature's values fall into *runs*, in which no tree changes its leaf and every term is a line or close to one. Both
ends of each run are scored, which settles trees and most linear models. A run is split while its bound is above the
best merit of its feature.
"""

import math
from collections.abc import Sequence
from functools import reduce
from weakref import WeakKeyDictionary

import numpy as np

from cfsolve.forms.ir.cells import Cells, locate
from cfsolve.forms.ir.form import Form
from cfsolve.forms.ir.heads import Layered
from cfsolve.problem.layout import Layout, Points
from cfsolve.problem.moves import ActionSet
from cfsolve.schema.features import Feature, Numeric
from cfsolve.solvers.exact.regions.affine import AffineBounds
from cfsolve.solvers.exact.single.scoring import score_at, score_range
from cfsolve.solvers.exact.single.tree_changes import tree_changes
from cfsolve.solvers.single_moves import BestMoves, Yardstick, data_runs, sources_of
from cfsolve.support.arrays import Floats, Indices, Integers

_PARTS = 8  # A run is split into this many.
_MOST_SCORES = 4_000_000  # The search holds this many at a time. Past that, it keeps the runs with the best bounds.
_NOISE = 1e-12  # This share of the largest leaf is more than summing the leaves can lose.


class SingleMoves:
    """The runs of all features under one form, in the order of the features. They are the same for every row.

    A source of a derived column has none, since more than one axis moves with it.
    """

    def __init__(self, form: Form, action_set: ActionSet, sources: Sequence[int]) -> None:
        features, self._action_set = action_set.schema.features, action_set
        partitions = [form.cells, form.terms.cells] if form.has_terms else [form.cells]
        blocks = [_runs_of(feature, f, partitions) for f, feature in enumerate(features)]
        table = np.concatenate(blocks, axis=1)
        table = table[:, ~np.isin(table[0], sources)]
        self.feature, self.ends, self.tree_cell = table[0], table[1:3], table[3]
        self._filler = np.zeros(len(form.cells.axes), dtype=np.int64)
        self._filler[self.feature] = self.ends[0]
        self.noise = _NOISE * float(np.abs(form.trees.values).max(initial=0.0))
        self.entries, self.terms = self.at(form, np.tile(self.feature, (2, 1)), self.ends)
        self.varies = np.zeros(len(self.feature), dtype=np.bool_)
        if form.has_terms:
            terms, cells = form.terms, table[4]
            # A curve is within its cell's error of a line, and so within twice that of any of its own chords.
            self.bulge = 2 * (terms.error[cells] - terms.straight[2][cells])
            self.varies = (self.terms[0] != self.terms[1]).any(axis=1) | self.bulge.any(axis=1)

    def at(self, form: Form, features: Indices, indices: Integers) -> tuple[Floats, Floats]:
        """Return the entry and the term of each feature at its index. Different features share a point."""
        shape, features, indices = features.shape, features.ravel(), indices.ravel()
        order = np.argsort(features, kind="stable")
        rank = np.empty_like(order)
        rank[order] = np.arange(len(order)) - np.searchsorted(features[order], features[order])
        entries, terms = np.empty(len(order)), np.zeros((len(order), len(form.base) if form.has_terms else 1))
        count, most = int(rank.max(initial=-1)) + 1, max(_MOST_SCORES // (len(self._filler) * terms.shape[1]), 1)
        for start in range(0, count, most):
            (some,) = ((start <= rank) & (rank < start + most)).nonzero()
            packed, places = np.tile(self._filler, (min(most, count - start), 1)), (rank[some] - start, features[some])
            packed[places] = indices[some]
            points = self._action_set.values(packed)
            entries[some] = points[places]
            if form.has_terms:
                terms[some] = form.terms.at(points)[0][places]
        return entries.reshape(shape), terms.reshape(*shape, terms.shape[1])


def _runs_of(feature: Feature, f: int, partitions: Sequence[Cells]) -> Integers:
    """Return a column for each usable run: its feature, its first and last index, and its cell in each partition."""
    blocks = [cells.of(f) for cells in partitions]
    if isinstance(feature, Numeric):
        cuts = [feature.grid.floor(cells.upper[block][1:]) for cells, block in zip(partitions, blocks, strict=True)]
        ends = data_runs(feature, np.concatenate(cuts))
        places = [1 + np.searchsorted(each, ends[1]) for each in cuts]
    else:
        ends = data_runs(feature)
        places = [ends[0]] * len(blocks)
    numbers = [np.minimum(block.start + place, block.stop - 1) for block, place in zip(blocks, places, strict=True)]
    usable = np.all([cells.usable[each] for cells, each in zip(partitions, numbers, strict=True)], axis=0)
    return np.array([np.full(ends.shape[1], f), *ends, *numbers], dtype=np.int64)[:, usable]


_RUNS: WeakKeyDictionary[Form, SingleMoves] = WeakKeyDictionary()


class SingleMoveSearch:
    """Searches one form. There is a yardstick for each of its first models, and the worst of them counts."""

    def __init__(self, form: Form, action_set: ActionSet, layout: Layout) -> None:
        if form not in _RUNS:
            _RUNS[form] = SingleMoves(form, action_set, sources_of(layout))
        self._form, self._features, self.runs = form, action_set.schema.features, _RUNS[form]

    def reproduces(self, yardsticks: Sequence[Yardstick]) -> bool:
        """Return whether the heads give the very outputs that the yardsticks read."""
        return all(
            each.method in (head.method, "predict")
            for (head, _), each in zip(self._form.heads, yardsticks, strict=False)
        )

    def is_monotone(self, yardsticks: Sequence[Yardstick]) -> bool:
        """Return whether the merit only rises or only falls on each run, whichever output the yardstick reads."""
        is_straight = len(self._form.base) == 1 and not self.runs.bulge.any()
        return is_straight and not isinstance(self._form.heads[0][0], Layered) and math.isinf(yardsticks[0].ends[0])

    def classify(self, points: Points) -> Indices:
        """Return the class that the form expects the first model to give each point."""
        head, columns = self._form.heads[0]
        return head.classify(self._form.scores(points)[:, columns])

    def merits(self, scores: Floats, yardsticks: Sequence[Yardstick]) -> Floats:
        """Return the merit of each row of scores."""
        merits = []
        for (head, columns), yardstick in zip(self._form.heads, yardsticks, strict=False):
            score = score_at(head, yardstick, scores[:, columns])
            merits.append(yardstick.merits(score, score))
        return reduce(np.minimum, merits)

    def merits_at(self, yardsticks: Sequence[Yardstick], points: Points) -> Floats:
        """Return the merits of any points, or NaN where the model would raise. Neighbours that share cells cost one."""
        form = self._form
        located = locate(form.cells, points)
        is_usable, is_new = form.cells.usable[located].all(axis=1), np.ones(len(points), dtype=np.bool_)
        if form.has_terms:
            is_usable &= form.terms.cells.usable[locate(form.terms.cells, points)].all(axis=1)
        else:
            is_new[1:] = (located[1:] != located[:-1]).any(axis=1)
        merits = self.merits(form.scores(points[is_new]), yardsticks)[np.cumsum(is_new) - 1]
        return np.where(is_usable, merits, np.nan)

    def best_moves(self, own: Points, yardsticks: Sequence[Yardstick]) -> BestMoves:
        """Search all the features that have runs."""
        form, runs, point = self._form, self.runs, own[None]
        own_scores = form.scores(point)
        best = BestMoves(self._features, own, float(self.merits(own_scores, yardsticks)[0]))
        # These are the scores on each run, without the term of the feature that moves.
        rest = np.broadcast_to(own_scores, (len(runs.feature), own_scores.shape[1]))
        if form.has_trees:
            rest = rest + tree_changes(form, own, runs.noise)[runs.tree_cell]
        if not form.has_terms:
            merits = self.merits(rest, yardsticks)
            best.offer(np.tile(runs.feature, 2), runs.entries.ravel(), np.tile(merits, 2))
            return best
        own_terms = form.terms.at(point)[0][0]
        # Each column of these arrays is a part of a run, and has the places at which that is scored.
        run, places, entries, terms = np.arange(len(runs.feature)), runs.ends, runs.entries, runs.terms
        while len(run):
            features = runs.feature[run]
            scores = rest[run] + (terms - own_terms[features])
            merits = self.merits(scores.reshape(-1, scores.shape[2]), yardsticks)
            best.offer(np.tile(features, len(places)), entries.ravel(), merits)
            run, places = self._split(run, places, scores, yardsticks, best)
            if len(run):
                entries, terms = runs.at(form, np.tile(runs.feature[run], (len(places), 1)), places)
        return best

    def _split(
        self, run: Indices, places: Integers, scores: Floats, yardsticks: Sequence[Yardstick], best: BestMoves
    ) -> tuple[Indices, Integers]:
        """Return the stretches between neighbouring places that may hold a better value, each with new places."""
        place, part = ((places[1:] - places[:-1] > 1) & self.runs.varies[run]).nonzero()
        run, first, last = run[part], scores[place, part], scores[place + 1, part]
        if not len(run):
            return run, places
        segments = (first + last) / 2, (last - first)[:, None] / 2, self.runs.bulge[run]
        bounds = reduce(
            np.minimum,
            (
                yardstick.merits(
                    *score_range(head, yardstick, AffineBounds(*(each[..., columns] for each in segments)))
                )
                for (head, columns), yardstick in zip(self._form.heads, yardsticks, strict=False)
            ),
        )
        (kept,) = best.could_improve(self.runs.feature[run], bounds).nonzero()
        most = max(_MOST_SCORES // (_PARTS * max(scores.shape[2], 32)), 1)
        if len(kept) > most:
            kept, best.proved = kept[np.argsort(-bounds[kept])[:most]], False
        low, high = places[place[kept], part[kept]], places[place[kept] + 1, part[kept]]
        return run[kept], low + (high - low) * np.arange(_PARTS + 1)[:, None] // _PARTS
