"""Proofs for black boxes: list the allowed rows below a cost, and score them cheapest first."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cfsolve.problem.costs import tolerance
from cfsolve.solvers.backend import Incumbents
from cfsolve.solvers.blackbox.scorer import MOST_CELLS, Scorer
from cfsolve.solvers.blackbox.sorted_moves import SortedMoves
from cfsolve.support.arrays import Flags, Floats, Indices, Integers

_MOST_LISTED = 5_000_000  # plans of one row, at about 100 bytes each
_LISTED_TOGETHER = 300_000
_FIRST_STRIDE = 64
_CHECKING_STRIDE = 4096  # below an incumbent that was searched for, most plans fail, so all will be scored
_SIFTED_FROM = 8  # rows; for fewer, a failed listing costs less than ruling it out
_NARROWINGS = 12
_BELOW = 1 - 1e-9  # ties with the incumbent need no scoring


def is_finished(incumbents: Incumbents) -> Flags:
    """Return which rows need no more work. This is stricter than `settled`, whose tolerance can exceed a tiny cost."""
    return incumbents.lower_bound >= incumbents.cost * _BELOW


@dataclass
class _Listing:
    """Every plan of a row that costs less than `cutoff`. A plan is its parent and one more move; plan 0 has none."""

    row: int
    cutoff: float
    cost: Floats
    parent: Integers
    move_list: Integers
    rank: Integers
    waiting: Indices  # the plans yet to be scored, cheapest first
    stride: int

    def moves(self, plans: Indices, first: int) -> Iterator[tuple[Integers, Integers, Integers]]:
        """Yield the moves of these plans, numbered from `first`, as `SortedMoves.points` takes them."""
        numbers = first + np.arange(len(plans))
        while len(plans):
            yield numbers, self.move_list[plans], self.rank[plans]
            longer = self.parent[plans] > 0
            numbers, plans = numbers[longer], self.parent[plans[longer]]


class Enumeration:
    """Improves `incumbents` and raises their bounds. Plans of fewer than `least` changes are known to fail."""

    def __init__(self, moves: SortedMoves, scorer: Scorer, incumbents: Incumbents, least: int, k: int) -> None:
        self._moves, self._scorer, self._incumbents, self._least, self._k = moves, scorer, incumbents, least, k

    def bound_by_first_ranks(self, rows: Indices) -> None:
        """These rows fail as they are, so each must make some move."""
        costs = self._moves.rank_costs(rows, np.zeros_like(self._moves.length[rows]))
        self._incumbents.lower_bound[rows] = costs.min(axis=1) if self._k else np.inf

    def settle(self, rows: Indices, limits: Integers) -> None:
        """Settle each row that has no more plans cheaper than its incumbent than its limit."""
        self._sweep_all(self._whole_listings(rows, np.minimum(limits, _MOST_LISTED)))

    def raise_bounds(self, rows: Indices, limits: Integers) -> None:
        """Score the cheapest plans of each row, as many as its limit allows."""
        pairs = zip(rows.tolist(), np.minimum(limits, _MOST_LISTED).tolist(), strict=True)
        self._sweep_all(self._widest_listing(row, limit) for row, limit in pairs)

    def _whole_listings(self, rows: Indices, limits: Integers) -> Iterator[_Listing | None]:
        cutoffs = self._incumbents.cost[rows] * _BELOW
        affordable = self._moves.count_below(rows, cutoffs, int(limits.max(initial=0)))
        hopeful = np.flatnonzero(affordable.sum(axis=1) <= limits)
        if self._k > 1 and len(hopeful) >= _SIFTED_FROM:
            pairs = self._least_pairs(rows[hopeful], cutoffs[hopeful], int(affordable.max()))
            hopeful = hopeful[pairs <= limits[hopeful]]
        for i in hopeful:
            yield self._list(rows[i], cutoffs[i], affordable[i], limits[i])

    def _least_pairs(self, rows: Indices, cutoffs: Floats, most: int) -> Floats:
        """Count the plans of two changes that each cost under half the cutoff, which a listing would have to hold."""
        halves = self._moves.count_below(rows, cutoffs / 2, most)
        by_feature = (halves[:, ::2] + halves[:, 1::2]).astype(np.float64)
        return (by_feature.sum(axis=1) ** 2 - (by_feature**2).sum(axis=1)) / 2

    def _widest_listing(self, row: int, limit: int) -> _Listing | None:
        """Bisect for the highest cutoff whose listing is within the limit."""
        low = max(self._incumbents.lower_bound[row], tolerance(0.0))
        high = min(self._incumbents.cost[row], 2 * self._moves.problems.dearest_plan(row))
        widest = None
        for _ in range(_NARROWINGS):
            cutoff = np.sqrt(low * high)
            affordable = self._moves.count_below(np.array([row]), np.array([cutoff]), limit)
            listing = self._list(row, cutoff, affordable[0], limit)
            low, high, widest = (low, cutoff, widest) if listing is None else (cutoff, high, listing)
        return widest

    def _list(self, row: int, cutoff: float, affordable: Integers, limit: int) -> _Listing | None:
        """List the row's plans below the cutoff, or return None if there are more than `limit`."""
        if affordable.sum() > limit:
            return None
        root = np.zeros(1, dtype=np.int64)
        parts = [(np.zeros(1), root, root, root, root)]
        ids, spent, changes = root, np.zeros(1), root  # the plans that have room for another change
        size = 1
        by_feature = affordable[::2] + affordable[1::2]
        # Long move lists come first, since they show soonest that there are too many plans.
        for f in np.argsort(-by_feature, kind="stable")[: np.count_nonzero(by_feature)].tolist():
            extendable = [(ids, spent, changes)]
            for move_list in (each for each in (2 * f, 2 * f + 1) if affordable[each]):
                costs = self._moves.costs(row, move_list, affordable[move_list])
                counts = np.searchsorted(costs, cutoff - spent)
                added = int(counts.sum())
                if size + added - 1 > limit:
                    return None
                base = np.repeat(np.arange(len(ids)), counts)
                ranks = np.arange(added) - (np.cumsum(counts) - counts)[base]
                cost, depth = spent[base] + costs[ranks], changes[base] + 1
                parts.append((cost, ids[base], np.full(added, move_list), ranks, depth))
                room = np.flatnonzero(depth < self._k)
                extendable.append((size + room, cost[room], depth[room]))
                size += added
            ids, spent, changes = map(np.concatenate, zip(*extendable, strict=True))
        cost, parents, move_lists, ranks, depth = map(np.concatenate, zip(*parts, strict=True))
        unknown = np.flatnonzero(depth >= self._least)
        waiting = unknown[np.argsort(cost[unknown], kind="stable")]
        stride = _CHECKING_STRIDE if self._incumbents.cost[row] < np.inf else _FIRST_STRIDE
        return _Listing(row, cutoff, cost, parents, move_lists, ranks, waiting, stride)

    def _sweep_all(self, listings: Iterator[_Listing | None]) -> None:
        group: list[_Listing] = []
        size = 0
        for listing in filter(None, listings):
            group.append(listing)
            size += len(listing.cost)
            if size > _LISTED_TOGETHER:
                self._sweep(group)
                group, size = [], 0
        self._sweep(group)

    def _sweep(self, listings: list[_Listing]) -> None:
        most = max(MOST_CELLS // self._incumbents.points.shape[1], 1)
        while listings := [listing for listing in listings if self._goes_on(listing)]:
            taken: list[tuple[_Listing, Indices]] = []
            size = 0
            for listing in listings:
                stride = min(listing.stride, most, int(self._scorer.affordable(listing.row)))
                if size + stride <= most:
                    taken.append((listing, listing.waiting[:stride]))
                    size += len(taken[-1][1])
            self._score(taken)

    def _goes_on(self, listing: _Listing) -> bool:
        """Raise the row's bound to its cheapest plan not yet scored, and return whether to score more."""
        incumbents, row = self._incumbents, listing.row
        proved = listing.cost[listing.waiting[0]] if len(listing.waiting) else listing.cutoff
        incumbents.lower_bound[row] = min(max(incumbents.lower_bound[row], proved), incumbents.cost[row])
        return bool(len(listing.waiting) and proved < incumbents.cost[row] and self._scorer.clocks.left[row] > 0)

    def _score(self, taken: list[tuple[_Listing, Indices]]) -> None:
        scorer, incumbents = self._scorer, self._incumbents
        sizes = [len(plans) for _, plans in taken]
        starts = np.cumsum([0, *sizes[:-1]]).tolist()
        rows = np.repeat([listing.row for listing, _ in taken], sizes)
        moves = [
            move for (listing, plans), start in zip(taken, starts, strict=True) for move in listing.moves(plans, start)
        ]
        points = self._moves.points(rows, *map(np.concatenate, zip(*moves, strict=True)))
        valid = scorer.accepts(points, rows)
        for (listing, plans), start in zip(taken, starts, strict=True):
            listing.waiting, listing.stride = listing.waiting[len(plans) :], 2 * listing.stride
            winner = self._first_to_obey(points, rows, start + np.flatnonzero(valid[start : start + len(plans)]))
            if len(winner):
                row, cost = listing.row, listing.cost[plans[winner[0] - start]]
                listing.cutoff, listing.waiting = cost, plans[:0]
                if scorer.spent[row] + scorer.closing_cost_of(points[winner], rows[winner])[0] <= scorer.budget:
                    incumbents.points[row], incumbents.cost[row] = points[winner[0]], cost
                    incumbents.solved_by[row] = "enumeration"

    def _first_to_obey(self, points: Floats, rows: Indices, accepted: Indices) -> Indices:
        """Return the first of the accepted points that obeys the rules, if any."""
        count = 8
        while len(accepted):
            some, accepted, count = accepted[:count], accepted[count:], 4 * count
            obeying = some[self._scorer.problems.obey_rules(points[some], rows[some])]
            if len(obeying):
                return obeying[:1]
        return accepted
