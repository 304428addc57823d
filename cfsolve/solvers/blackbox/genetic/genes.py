"""Kernels on single plans: chance, the costs of ranks, and edits."""

import numpy as np

from cfsolve.solvers.blackbox.genetic.state import FIRST_CHILD, UNRELATED, CostTables, Population
from cfsolve.solvers.prices import affordable_distance, unpaid_cost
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
def hash_pair(first: int, second: int) -> np.uint64:
    return scramble(np.uint64(first + 1) * _STRIDE + np.uint64(second))


@kernel
def chance(row: Record) -> float:
    """Draw a number from 0 to 1 from the row's own stream: the high bits of Knuth's 64-bit congruential generator."""
    row.random = row.random * _MULTIPLIER + _STRIDE
    return float(np.int64(row.random >> np.uint64(11))) * 2.0**-53


@kernel
def pick(row: Record, count: int) -> int:
    return int(chance(row) * count)


@kernel
def _last_up_to(values: Array, low: int, count: int, limit: float) -> int:
    """Return the place of the last of `count` rising values from `low` that is within the limit, or else `low`."""
    while count > 1:
        half = count >> 1
        low += half * (values[low + half] <= limit)
        count -= half
    return low


@kernel
def interpolate(xs: Array, ys: Array, low: int, count: int, x: float) -> float:
    """Interpolate along the `count` points from `low`, and go straight on beyond them."""
    low = _last_up_to(xs, low, count - 1, x)
    return ys[low] + (x - xs[low]) * (ys[low + 1] - ys[low]) / (xs[low + 1] - xs[low])


@kernel
def rank_cost(costs: CostTables, move_list: Record, rank: int) -> float:
    if move_list.listed:
        return costs.listed[move_list.start + rank]
    if move_list.flat > 0:
        return move_list.flat
    index = float(move_list.start + move_list.sign * rank)
    position = interpolate(costs.indices, costs.positions, move_list.knot, move_list.knots, index)
    return unpaid_cost(costs.prices[move_list.feature], position - move_list.origin)


@kernel
def top_rank(costs: CostTables, move_list: Record, budget: float) -> int:
    """Return the highest rank that the budget pays for, or -1."""
    if budget < move_list.least:
        return -1
    if budget >= move_list.most:
        return move_list.length - 1
    if move_list.listed:
        return _last_up_to(costs.listed, move_list.start, move_list.length, budget) - move_list.start
    distance = affordable_distance(costs.prices[move_list.feature], move_list.sign, budget)
    position = move_list.origin + move_list.sign * distance
    steps = (
        interpolate(costs.positions, costs.indices, move_list.knot, move_list.knots, position) - move_list.start
    ) * move_list.sign
    return min(max(int(steps), 0), move_list.length - 1)


@kernel
def copy_plan(plans: Array, genes: Array, source: int, target: int) -> None:
    plans[target] = plans[source]
    for g in range(plans[source].size):
        genes[target, g] = genes[source, g]


@kernel
def budget_of(row: Record) -> float:
    """Return what a child may cost, which is just under the incumbent's cost."""
    return row.best * (1 - 1e-9)


@kernel
def merit_of(row: Record, plan: Record) -> float:
    """Return how promising a parent is. One that has had many children makes way for others."""
    return plan.gain - row.tuning.cost_weight * plan.cost / row.best - row.tuning.use_weight * plan.uses


@kernel
def next_child(row: Record, own: Population) -> int:
    """Start an empty plan in the first free place for a child, and return that place."""
    plan = own.plans[FIRST_CHILD + row.children]
    plan.size, plan.cost, plan.lowered = 0, 0.0, UNRELATED
    return FIRST_CHILD + row.children


@kernel
def drop_gene(own: Population, child: int, g: int) -> None:
    plan, genes = own.plans[child], own.genes[child]
    plan.cost -= genes[g].cost
    plan.size -= 1
    genes[g] = genes[plan.size]


@kernel
def add_gene(own: Population, child: int, move_list: int, rank: int, cost: float) -> None:
    plan = own.plans[child]
    gene = own.genes[child, plan.size]
    gene.move_list, gene.rank, gene.cost = move_list, rank, cost
    plan.size += 1
    plan.cost += cost


@kernel
def changes_feature(own: Population, child: int, move_list: int) -> bool:
    """Return whether the child has a gene on this move list's feature."""
    changes = False
    for g in range(own.plans[child].size):
        changes |= own.move_lists[own.genes[child, g].move_list].feature == own.move_lists[move_list].feature
    return changes


@kernel
def row_of(block: Population, r: int) -> Population:
    return Population(
        block.move_lists[r], block.curves[r], block.plans[r], block.genes[r], block.brackets[r], block.seen[r]
    )
