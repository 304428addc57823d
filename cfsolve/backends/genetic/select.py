"""Decides which children survive. Plans of about the same moves share a niche, which keeps the best of them."""

import math

import numpy as np

from cfsolve.backends.genetic.genes import copy_plan, pair_print
from cfsolve.backends.genetic.state import NICHES, NURSERY
from cfsolve.kernel import Array, Record, entry_point, kernel


@entry_point
def select(active: Array, rows: Array, ladders: Array, plans: Array, genes: Array, shortfalls: Array, T: Array) -> None:
    """`shortfalls` has an entry for each child, in the order of their birth."""
    at = 0
    for r in active:
        row, own_plans, own_genes = rows[r], plans[r], genes[r]
        for place in range(NURSERY, NURSERY + row.born):
            child = own_plans[place]
            child.shortfall, child.uses = shortfalls[at], 0.0
            at += 1
            if child.tried >= 0:
                ladder = ladders[r, child.tried]
                gain = child.parent_shortfall - child.shortfall
                ladder.promise = max(ladder.promise * T[24], gain)
            if child.tightened >= 0:
                _learn_floor(own_plans, own_genes, place)
            elif child.shortfall == child.parent_shortfall > 0 and (
                child.parent < 0 or child.cost >= own_plans[child.parent].cost
            ):
                continue  # its change did nothing
            niche = _niche(row, ladders[r], child, own_genes[place], T)
            if (
                own_plans[niche].size == 0
                or _badness(row, child, T) < _badness(row, own_plans[niche], T) + T[25] * own_plans[niche].uses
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
def _badness(row: Record, plan: Record, T: Array) -> float:
    return plan.cost / min(row.best, 1e30) + T[26] * plan.shortfall


@kernel
def _niche(row: Record, ladders: Array, plan: Record, genes: Array, T: Array) -> int:
    key = np.uint64(0)
    for g in range(plan.size):
        gene = genes[g]
        size = (
            int(T[27] * math.log2(max(gene.cost, T[28] * plan.cost) + 1e-300) + 4096)
            if ladders[gene.ladder].ordered
            else gene.rung
        )
        key += pair_print(gene.ladder, size)
    return 1 + np.int64(key % np.uint64(NICHES))
