"""Kernels on single plans: chance, the costs of rungs, and edits."""

import numpy as np

from cfsolve.backends.genetic.state import Prices
from cfsolve.kernel import Array, Record, kernel

_STRIDE = np.uint64(0x9E3779B97F4A7C15)
_MIXERS = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)


@kernel
def scramble(bits: np.uint64) -> np.uint64:
    """The finaliser of SplitMix64 (Steele, Lea and Flood, 2014)."""
    bits = (bits ^ (bits >> np.uint64(30))) * _MIXERS[0]
    bits = (bits ^ (bits >> np.uint64(27))) * _MIXERS[1]
    return bits ^ (bits >> np.uint64(31))


@kernel
def pair_print(first: int, second: int) -> np.uint64:
    return scramble(np.uint64(first + 1) * _STRIDE + np.uint64(second))


@kernel
def chance(row: Record) -> float:
    """Uniform from 0 to 1, from the row's own stream."""
    row.random += _STRIDE
    return float(np.int64(scramble(row.random) >> np.uint64(11))) * 2.0**-53


@kernel
def pick(row: Record, count: int) -> int:
    return int(chance(row) * count)


@kernel
def _interpolate(xs: Array, ys: Array, low: int, count: int, x: float) -> float:
    high = low + count - 1
    while high - low > 1:
        middle = (low + high) >> 1
        if xs[middle] <= x:
            low = middle
        else:
            high = middle
    return ys[low] + (x - xs[low]) * (ys[high] - ys[low]) / (xs[high] - xs[low])


@kernel
def rung_cost(prices: Prices, ladder: Record, rung: int) -> float:
    if ladder.listed:
        return prices.listed[ladder.start + rung]
    if ladder.flat > 0:
        return ladder.flat
    index = float(ladder.start + ladder.sign * rung)
    return abs(_interpolate(prices.indices, prices.positions, ladder.knot, ladder.knots, index) - ladder.origin)


@kernel
def top_rung(prices: Prices, ladder: Record, budget: float) -> int:
    """The highest rung that the budget pays for, or -1."""
    if budget < ladder.least:
        return -1
    if budget >= ladder.most:
        return ladder.length - 1
    if ladder.listed:
        rung = 0
        while rung + 1 < ladder.length and prices.listed[ladder.start + rung + 1] <= budget:
            rung += 1
        return rung
    position = ladder.origin + ladder.sign * budget
    steps = (
        _interpolate(prices.positions, prices.indices, ladder.knot, ladder.knots, position) - ladder.start
    ) * ladder.sign
    return min(max(int(steps), 0), ladder.length - 1)


@kernel
def copy_plan(plans: Array, genes: Array, source: int, target: int) -> None:
    plans[target] = plans[source]
    for g in range(plans[source].size):
        genes[target, g] = genes[source, g]


@kernel
def drop_gene(plan: Record, genes: Array, g: int) -> None:
    plan.cost -= genes[g].cost
    plan.size -= 1
    genes[g] = genes[plan.size]


@kernel
def gene_for(plan: Record, genes: Array, row: Record, ladder: int, ladders: Array) -> int:
    """Where a gene on this ladder goes: in place of its feature's gene, in a free place, or in place of any."""
    for g in range(plan.size):
        if ladders[genes[g].ladder].feature == ladders[ladder].feature:
            return g
    if plan.size >= row.k:
        return pick(row, plan.size)
    genes[plan.size].cost = 0.0
    plan.size += 1
    return plan.size - 1
