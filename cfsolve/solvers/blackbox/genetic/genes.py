"""Kernels on single plans: chance, the costs of rungs, and edits."""

import numpy as np

from cfsolve.solvers.blackbox.genetic import state
from cfsolve.solvers.blackbox.genetic.state import NURSERY, UNRELATED, Population, Prices
from cfsolve.support.jit import Array, Record, kernel

_STRIDE = np.uint64(0x9E3779B97F4A7C15)
_MULTIPLIER = np.uint64(6364136223846793005)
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
    """Uniform from 0 to 1, from the row's own stream: the high bits of Knuth's 64-bit congruential generator."""
    row.random = row.random * _MULTIPLIER + _STRIDE
    return float(np.int64(row.random >> np.uint64(11))) * 2.0**-53


@kernel
def pick(row: Record, count: int) -> int:
    return int(chance(row) * count)


@kernel
def _last_up_to(values: Array, low: int, count: int, limit: float) -> int:
    """Among `count` rising values from `low`, the place of the last one up to the limit, or else of the first."""
    while count > 1:
        half = count >> 1
        low += half * (values[low + half] <= limit)
        count -= half
    return low


@kernel
def interpolate(xs: Array, ys: Array, low: int, count: int, x: float) -> float:
    """Along the `count` points from `low`, and straight on beyond them."""
    low = _last_up_to(xs, low, count - 1, x)
    return ys[low] + (x - xs[low]) * (ys[low + 1] - ys[low]) / (xs[low + 1] - xs[low])


@kernel
def rung_cost(prices: Prices, ladder: Record, rung: int) -> float:
    if ladder.listed:
        return prices.listed[ladder.start + rung]
    if ladder.flat > 0:
        return ladder.flat
    index = float(ladder.start + ladder.sign * rung)
    return abs(interpolate(prices.indices, prices.positions, ladder.knot, ladder.knots, index) - ladder.origin)


@kernel
def top_rung(prices: Prices, ladder: Record, budget: float) -> int:
    """The highest rung that the budget pays for, or -1."""
    if budget < ladder.least:
        return -1
    if budget >= ladder.most:
        return ladder.length - 1
    if ladder.listed:
        return _last_up_to(prices.listed, ladder.start, ladder.length, budget) - ladder.start
    position = ladder.origin + ladder.sign * budget
    steps = (
        interpolate(prices.positions, prices.indices, ladder.knot, ladder.knots, position) - ladder.start
    ) * ladder.sign
    return min(max(int(steps), 0), ladder.length - 1)


@kernel
def copy_plan(plans: Array, genes: Array, source: int, target: int) -> None:
    plans[target] = plans[source]
    for g in range(plans[source].size):
        genes[target, g] = genes[source, g]


@kernel
def budget_of(row: Record) -> float:
    """What a child may cost: just under the best answer."""
    return row.best * (1 - 1e-9)


@kernel
def merit_of(row: Record, plan: Record) -> float:
    """How promising a parent is. One that has had many children makes way for others."""
    cost = plan.cost / row.best
    return (
        plan.gain
        - state.COST_WEIGHT * cost
        - state.EXCESS_WEIGHT * max(cost - 1, 0.0)
        - state.USE_WEIGHT * plan.uses
        - state.SIZE_WEIGHT * plan.size
    )


@kernel
def next_child(row: Record, own: Population) -> int:
    """An empty plan in the first free place of the nursery."""
    plan = own.plans[NURSERY + row.born]
    plan.size, plan.cost, plan.lowered = 0, 0.0, UNRELATED
    return NURSERY + row.born


@kernel
def drop_gene(own: Population, child: int, g: int) -> None:
    plan, genes = own.plans[child], own.genes[child]
    plan.cost -= genes[g].cost
    plan.size -= 1
    genes[g] = genes[plan.size]


@kernel
def add_gene(own: Population, child: int, ladder: int, rung: int, cost: float) -> None:
    plan = own.plans[child]
    gene = own.genes[child, plan.size]
    gene.ladder, gene.rung, gene.cost = ladder, rung, cost
    plan.size += 1
    plan.cost += cost


@kernel
def changes_feature(own: Population, child: int, ladder: int) -> bool:
    """Whether the child has a gene on this ladder's feature."""
    changes = False
    for g in range(own.plans[child].size):
        changes |= own.ladders[own.genes[child, g].ladder].feature == own.ladders[ladder].feature
    return changes


@kernel
def row_of(block: Population, r: int) -> Population:
    return Population(
        block.ladders[r], block.curves[r], block.plans[r], block.genes[r], block.brackets[r], block.seen[r]
    )
