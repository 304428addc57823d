"""Decides which children survive. Plans of about the same moves share a niche, which keeps the best of them."""

import math

import numpy as np

from cfsolve.backends.genetic import state
from cfsolve.backends.genetic.genes import copy_plan, pair_print
from cfsolve.backends.genetic.state import MARKS, NICHES, NURSERY, POOL, SHELVES
from cfsolve.kernel import Array, Record, entry_point, kernel


@entry_point
def select(
    active: Array,
    rows: Array,
    ladders: Array,
    plans: Array,
    genes: Array,
    curves: Array,
    pools: Array,
    shelves: Array,
    shortfalls: Array,
) -> None:
    """`shortfalls` has an entry for each child, in the order of their birth."""
    at = 0
    for r in active:
        row, own_plans, own_genes = rows[r], plans[r], genes[r]
        for place in range(NURSERY, NURSERY + row.born):
            child = own_plans[place]
            child.shortfall, child.uses = shortfalls[at], 0.0
            at += 1
            if child.size == 1:
                _mark(ladders[r], curves[r], own_genes[place, 0], 1 - child.shortfall)
            _credit(row, ladders[r], child, own_genes[place], pools[r], shelves[r])
            if child.tried >= 0:
                ladder = ladders[r, child.tried]
                gain = child.parent_shortfall - child.shortfall
                ladder.promise = max(ladder.promise * state.PROMISE_KEPT, gain)
            if child.tightened >= 0:
                _learn_floor(own_plans, own_genes, place)
            elif child.shortfall == child.parent_shortfall > 0 and (
                child.parent < 0 or child.cost >= own_plans[child.parent].cost
            ):
                continue  # its change did nothing
            niche = _niche(row, ladders[r], child, own_genes[place])
            if (
                own_plans[niche].size == 0
                or _badness(row, child)
                < _badness(row, own_plans[niche]) + state.NICHE_USE_WEIGHT * own_plans[niche].uses
            ):
                copy_plan(own_plans, own_genes, place, niche)
        if row.winner >= 0:
            copy_plan(own_plans, own_genes, NURSERY + row.winner, 0)
            for g in range(own_plans[0].size):
                gene = own_genes[0, g]
                if own_plans[0].tightened < 0 and ladders[r, gene.ladder].ordered and gene.rung:
                    gene.floor, gene.slack = -1, gene.cost


@kernel
def _learn_floor(plans: Array, genes: Array, place: int) -> None:
    """A lower rung that does as well makes the parent useless, and one that does worse is its new floor."""
    child = plans[place]
    parent = plans[child.parent]
    if parent.print == child.parent_print:
        lowered, gene = genes[place, child.tightened], genes[child.parent, child.tightened]
        if child.shortfall <= parent.shortfall:
            if child.parent:
                parent.size = 0
        elif lowered.rung > gene.floor:
            gene.floor = lowered.rung
            gene.slack = gene.cost - lowered.cost if gene.rung > gene.floor + 1 else 0.0


@kernel
def _badness(row: Record, plan: Record) -> float:
    return plan.cost / min(row.best, 1e30) + state.NICHE_SHORTFALL_WEIGHT * plan.shortfall


@kernel
def _niche(row: Record, ladders: Array, plan: Record, genes: Array) -> int:
    key = np.uint64(0)
    for g in range(plan.size):
        gene = genes[g]
        size = (
            int(state.NICHES_PER_DOUBLING * math.log2(max(gene.cost, state.LEAST_SHARE * plan.cost) + 1e-300) + 4096)
            if ladders[gene.ladder].ordered
            else gene.rung
        )
        key += pair_print(gene.ladder, size)
    return 1 + int(np.int64(key % np.uint64(NICHES)))


@kernel
def _credit(row: Record, ladders: Array, child: Record, genes: Array, pool: Array, shelves: Array) -> None:
    """What the inherited genes do not explain of a child's progress is put down to its fresh ones."""
    rest, fresh = 1 - child.shortfall, 0
    for g in range(child.size):
        rest -= genes[g].gain
        fresh += genes[g].fresh
    for g in range(child.size):
        gene = genes[g]
        if gene.fresh or not fresh:
            gene.gain += rest / (fresh if fresh else child.size)
        if gene.fresh and fresh == 1 and gene.gain > 0:
            size = (
                int(state.SHELVES_PER_DOUBLING * math.log2(gene.rung + 1.0))
                if ladders[gene.ladder].ordered
                else gene.rung
            )
            key = pair_print(gene.ladder, size) % np.uint64(SHELVES)
            place = shelves[key]
            if place < 0 and row.pooled < POOL:
                place = shelves[key] = row.pooled
                row.pooled += 1
            if place >= 0 and (
                pool[place].cost == 0
                or gene.gain - pool[place].gain > state.POOL_PRICE * (gene.cost - pool[place].cost) / row.best
            ):
                pool[place] = gene
        elif gene.shelf >= 0 and not fresh:
            pool[gene.shelf].gain += state.POOL_LEARNING * rest / child.size
    for g in range(child.size):
        genes[g].fresh, genes[g].shelf = False, -1


@kernel
def _mark(ladders: Array, curves: Array, gene: Record, gain: float) -> None:
    """Add a single move to its ladder's curve, which may also tell its floor."""
    ladder, curve = ladders[gene.ladder], curves[gene.ladder]
    if ladder.ordered and ladder.marks < MARKS:
        at = ladder.marks
        while at and curve[at - 1].rung > gene.rung:
            curve[at] = curve[at - 1]
            at -= 1
        curve[at].rung, curve[at].cost, curve[at].gain = gene.rung, gene.cost, gain
        ladder.marks += 1
        if at and curve[at - 1].gain < gain and curve[at - 1].rung < gene.rung:
            gene.floor = curve[at - 1].rung
            gene.slack = gene.cost - curve[at - 1].cost if gene.rung > gene.floor + 1 else 0.0
