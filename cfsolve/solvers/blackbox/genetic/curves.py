"""What each move list gains on its own. Scans measure that, and the rest of the search takes it as a guide."""

import numpy as np

from cfsolve.solvers.blackbox.genetic.genes import (
    add_gene,
    budget_of,
    chance,
    interpolate,
    next_child,
    rank_cost,
    top_rank,
)
from cfsolve.solvers.blackbox.genetic.state import MARKS, CostTables, Population
from cfsolve.support.jit import Array, Record, kernel

_MOST_IN_A_GAP = 6
_UNKNOWN_RISE = 0.3  # A curve is assumed to gain this much past its last mark.


@kernel
def mark_below(move_list: Record, curve: Array, rank: int) -> int:
    """Return the last mark at or below a rank."""
    at, count = 0, move_list.marks
    while count > 1:
        half = count >> 1
        at += half & ((curve[at + half].rank - rank - 1) >> 63)  # a branch here would mostly be mispredicted
        count -= half
    return at


@kernel
def add_mark(costs: CostTables, move_list: Record, curve: Array, gene: Record, gain: float) -> None:
    at = mark_below(move_list, curve, gene.rank) + 1
    if move_list.marks < MARKS and curve[at - 1].rank < gene.rank:
        for later in range(move_list.marks, at, -1):
            curve[later] = curve[later - 1]
        move_list.marks += 1
        mark = curve[at]
        mark.rank, mark.cost, mark.gain = gene.rank, gene.cost, gain
        mark.quantile = _quantile_of(costs, move_list, gene.rank)


@kernel
def _quantile_of(costs: CostTables, move_list: Record, rank: int) -> float:
    if move_list.listed:
        return rank / move_list.length
    percentiles, index = costs.percentiles[move_list.feature], move_list.start + move_list.sign * rank
    if not percentiles[0] < index < percentiles[-1]:
        return 1.0 if index > percentiles[0] else 0.0
    return interpolate(percentiles, costs.quantiles, 0, len(percentiles), index)


@kernel
def _rank_at(costs: CostTables, move_list: Record, quantile: float) -> int:
    index = interpolate(costs.quantiles, costs.percentiles[move_list.feature], 0, len(costs.quantiles), quantile)
    return int((index - move_list.start) * move_list.sign)


@kernel
def survey(row: Record, own: Population, costs: CostTables) -> float:
    """Cut each curve back to the incumbent's cost, and work out the need of its gaps. Returns all need."""
    total = 0.0
    for number in range(row.move_lists):
        move_list, curve = own.move_lists[number], own.curves[number]
        move_list.top = top_rank(costs, move_list, budget_of(row))
        move_list.marks = min(move_list.marks, mark_below(move_list, curve, move_list.top) + 2)
        curve[0].rank, curve[0].quantile = -1, _quantile_of(costs, move_list, -1)
        move_list.sweep = abs(_quantile_of(costs, move_list, move_list.length) - curve[0].quantile)
        for at in range(move_list.marks):
            curve[at].need = _need(row, move_list, curve, at, costs)
            total += curve[at].need
    return total


@kernel
def _gap_end(move_list: Record, curve: Array, at: int) -> int:
    """Return the first rank past the affordable part of the gap after a mark."""
    return min(curve[at + 1].rank if at + 1 < move_list.marks else move_list.length, move_list.top + 1)


@kernel
def _widths(row: Record, move_list: Record, curve: Array, at: int, costs: CostTables) -> tuple[float, float]:
    """Return the width of the gap after a mark in cost, and in quantiles, as models draw their lines among the data."""
    mark, end = curve[at], _gap_end(move_list, curve, at)
    scale = row.best if row.best < np.inf else move_list.most
    if at + 1 < move_list.marks and curve[at + 1].rank == end:
        cost, quantile = curve[at + 1].cost, curve[at + 1].quantile
    else:
        cost, quantile = min(scale, move_list.most), _quantile_of(costs, move_list, end)
    return (cost - mark.cost) / scale, quantile - mark.quantile


@kernel
def _need(row: Record, move_list: Record, curve: Array, at: int, costs: CostTables) -> float:
    """Return how much a new mark in the gap after this one might show."""
    ranks = _gap_end(move_list, curve, at) - curve[at].rank - 1
    if ranks <= 0 or move_list.marks == MARKS:
        return 0.0
    if move_list.listed:  # one category says nothing of the next
        return _UNKNOWN_RISE * min(ranks, _MOST_IN_A_GAP) / _MOST_IN_A_GAP
    rise = curve[at + 1].gain - curve[at].gain if at + 1 < move_list.marks else _UNKNOWN_RISE
    interest = row.tuning.flat_interest + min(abs(rise), 1.0)
    in_cost, in_quantile = _widths(row, move_list, curve, at, costs)
    return interest * (in_cost + row.tuning.quantile_width * abs(in_quantile))


@kernel
def scan(row: Record, own: Population, costs: CostTables, total_need: float) -> None:
    """Breed single moves into the gaps of the curves, in proportion to their need."""
    due, last = chance(row), min(row.children + row.scans, row.wanted)
    rate = (last - row.children) / total_need if total_need > 0 else 0.0
    for number in range(row.move_lists):
        move_list, curve = own.move_lists[number], own.curves[number]
        for at in range(move_list.marks):
            due += rate * curve[at].need
            if due >= 1:
                _split_gap(row, own, number, at, min(int(due), _MOST_IN_A_GAP, last - row.children), costs)
                due -= int(due)


@kernel
def _split_gap(row: Record, own: Population, number: int, at: int, count: int, costs: CostTables) -> None:
    """Breed up to `count` single moves, spread over the gap after a mark."""
    move_list, curve = own.move_lists[number], own.curves[number]
    low, end = curve[at].rank, _gap_end(move_list, curve, at)
    in_cost, in_quantile = _widths(row, move_list, curve, at, costs)
    by_quantile = not move_list.listed and row.tuning.quantile_width * abs(in_quantile) > 2 * in_cost * chance(row)
    rank = low
    for i in range(1, min(count, end - low - 1) + 1):
        share = i / (count + 1)
        aim = low + int(share * (end - low))
        if by_quantile:
            aim = _rank_at(costs, move_list, curve[at].quantile + share * in_quantile)
        if i == count and at + 1 == move_list.marks:
            aim = end
        if rank < end - 1:
            rank = min(max(aim, rank + 1), end - 1)
            add_gene(own, next_child(row, own), number, rank, rank_cost(costs, move_list, rank))
            row.children += 1


@kernel
def list_steps(row: Record, own: Population, steps: Array) -> None:
    """List the affordable marks at which a curve rises, as genes."""
    row.steps = 0
    for number in range(row.move_lists):
        move_list, curve = own.move_lists[number], own.curves[number]
        for at in range(1, move_list.marks):
            mark, step = curve[at], steps[row.steps]
            step.move_list, step.rank, step.cost, step.gain = number, mark.rank, mark.cost, mark.gain
            before = 0.0 if move_list.listed else curve[at - 1].gain
            row.steps += (mark.gain > before) & (mark.rank <= move_list.top)
