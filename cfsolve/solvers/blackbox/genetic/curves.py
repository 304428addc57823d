"""What each ladder gains on its own. Scans measure that, and the rest of the search takes it as a guide."""

import numpy as np

from cfsolve.solvers.blackbox.genetic import state
from cfsolve.solvers.blackbox.genetic.genes import (
    add_gene,
    budget_of,
    chance,
    interpolate,
    next_child,
    rung_cost,
    top_rung,
)
from cfsolve.solvers.blackbox.genetic.state import MARKS, Population, Prices
from cfsolve.support.jit import Array, Record, kernel

_MOST_IN_A_GAP = 6


@kernel
def mark_below(ladder: Record, curve: Array, rung: int) -> int:
    """The last mark at or below a rung."""
    at, count = 0, ladder.marks
    while count > 1:
        half = count >> 1
        at += half & ((curve[at + half].rung - rung - 1) >> 63)  # a branch here would mostly be mispredicted
        count -= half
    return at


@kernel
def snap(ladder: Record, curve: Array, rung: int) -> int:
    """The lowest rung known to gain just as much. Models made of steps pay nothing for what lies past one."""
    at = mark_below(ladder, curve, rung)
    while at and curve[at - 1].gain == curve[at].gain:
        at -= 1
    return curve[at].rung if at and ladder.ordered else rung


@kernel
def add_mark(prices: Prices, ladder: Record, curve: Array, gene: Record, gain: float) -> None:
    at = mark_below(ladder, curve, gene.rung) + 1
    if ladder.marks < MARKS and curve[at - 1].rung < gene.rung:
        for later in range(ladder.marks, at, -1):
            curve[later] = curve[later - 1]
        ladder.marks += 1
        mark = curve[at]
        mark.rung, mark.cost, mark.gain, mark.rank = gene.rung, gene.cost, gain, _rank_of(prices, ladder, gene.rung)


@kernel
def _rank_of(prices: Prices, ladder: Record, rung: int) -> float:
    if ladder.listed:
        return rung / ladder.length
    percentiles, index = prices.percentiles[ladder.feature], ladder.start + ladder.sign * rung
    if not percentiles[0] < index < percentiles[-1]:
        return 1.0 if index > percentiles[0] else 0.0
    return interpolate(percentiles, prices.ranks, 0, len(percentiles), index)


@kernel
def _rung_at(prices: Prices, ladder: Record, rank: float) -> int:
    index = interpolate(prices.ranks, prices.percentiles[ladder.feature], 0, len(prices.ranks), rank)
    return int((index - ladder.start) * ladder.sign)


@kernel
def survey(row: Record, own: Population, prices: Prices) -> float:
    """Cut each curve back to the best answer's cost, and work out the need of its gaps. Returns all need."""
    total = 0.0
    for number in range(row.ladders):
        ladder, curve = own.ladders[number], own.curves[number]
        ladder.top = top_rung(prices, ladder, budget_of(row))
        ladder.marks = min(ladder.marks, mark_below(ladder, curve, ladder.top) + 2)
        curve[0].rung, curve[0].rank = -1, _rank_of(prices, ladder, -1)
        ladder.sweep = abs(_rank_of(prices, ladder, ladder.length) - curve[0].rank)
        for at in range(ladder.marks):
            curve[at].need = _need(row, ladder, curve, at, prices)
            total += curve[at].need
    return total


@kernel
def _gap_end(ladder: Record, curve: Array, at: int) -> int:
    """The first rung past the affordable part of the gap after a mark."""
    return min(curve[at + 1].rung if at + 1 < ladder.marks else ladder.length, ladder.top + 1)


@kernel
def _widths(row: Record, ladder: Record, curve: Array, at: int, prices: Prices) -> tuple[float, float]:
    """Of the gap after a mark: in cost, and in rank, since models draw their lines among the data."""
    mark, end = curve[at], _gap_end(ladder, curve, at)
    scale = row.best if row.best < np.inf else ladder.most
    if at + 1 < ladder.marks and curve[at + 1].rung == end:
        cost, rank = curve[at + 1].cost, curve[at + 1].rank
    else:
        cost, rank = min(scale, ladder.most), _rank_of(prices, ladder, end)
    return (cost - mark.cost) / scale, rank - mark.rank


@kernel
def _need(row: Record, ladder: Record, curve: Array, at: int, prices: Prices) -> float:
    rungs = _gap_end(ladder, curve, at) - curve[at].rung - 1
    if rungs <= 0 or ladder.marks == MARKS:
        return 0.0
    if ladder.listed:  # one category says nothing of the next
        return state.UNKNOWN_RISE * min(rungs, _MOST_IN_A_GAP) / _MOST_IN_A_GAP
    before = curve[at].gain
    after = curve[at + 1].gain if at + 1 < ladder.marks else before + state.UNKNOWN_RISE
    interest = state.BASE_INTEREST
    if after != before:
        interest += min(abs(after - before), 1.0) + state.LEVEL_INTEREST * max(before, after, 0.0)
    in_cost, in_rank = _widths(row, ladder, curve, at, prices)
    return interest * (in_cost + state.RANK_WIDTH * abs(in_rank))


@kernel
def scan(row: Record, own: Population, prices: Prices, total_need: float) -> None:
    """Breed single moves into the gaps of the curves, in proportion to their need."""
    due, last = chance(row), min(row.born + row.scans, row.wanted)
    rate = (last - row.born) / total_need if total_need > 0 else 0.0
    for number in range(row.ladders):
        ladder, curve = own.ladders[number], own.curves[number]
        for at in range(ladder.marks):
            due += rate * curve[at].need
            if due >= 1:
                _split_gap(row, own, number, at, min(int(due), _MOST_IN_A_GAP, last - row.born), prices)
                due -= int(due)


@kernel
def _split_gap(row: Record, own: Population, number: int, at: int, count: int, prices: Prices) -> None:
    ladder, curve = own.ladders[number], own.curves[number]
    low, end = curve[at].rung, _gap_end(ladder, curve, at)
    in_cost, in_rank = _widths(row, ladder, curve, at, prices)
    by_rank = not ladder.listed and state.RANK_WIDTH * abs(in_rank) > 2 * in_cost * chance(row)
    rung = low
    for i in range(1, min(count, end - low - 1) + 1):
        share = i / (count + 1)
        aim = _rung_at(prices, ladder, curve[at].rank + share * in_rank) if by_rank else low + int(share * (end - low))
        if i == count and at + 1 == ladder.marks:
            aim = end
        if rung < end - 1:
            rung = min(max(aim, rung + 1), end - 1)
            add_gene(own, next_child(row, own), number, rung, rung_cost(prices, ladder, rung))
            row.born += 1


@kernel
def list_steps(row: Record, own: Population, steps: Array) -> None:
    """List the affordable marks at which a curve rises, as genes."""
    row.steps = 0
    for number in range(row.ladders):
        ladder, curve = own.ladders[number], own.curves[number]
        for at in range(1, ladder.marks):
            mark, step = curve[at], steps[row.steps]
            step.ladder, step.rung, step.cost, step.gain = number, mark.rung, mark.cost, mark.gain
            before = 0.0 if ladder.listed else curve[at - 1].gain
            row.steps += (mark.gain > before) & (mark.rung <= ladder.top)
