"""Decides which children survive.

Most plans near a good one score exactly as some other does, because they differ only in ways that the model ignores.
Such plans share a niche, which keeps the cheapest, so that the parents all differ in ways that matter.
"""

import numpy as np

from cfsolve.solvers.blackbox.genetic import state
from cfsolve.solvers.blackbox.genetic.curves import add_mark
from cfsolve.solvers.blackbox.genetic.genes import copy_plan, hash_pair, merit_of, row_of
from cfsolve.solvers.blackbox.genetic.state import BEST, FIRST_CHILD, NICHES, UNRELATED, CostTables, Population
from cfsolve.solvers.blackbox.genetic.tighten import narrow_bracket, open_brackets
from cfsolve.support.jit import Array, Record, entry_point, kernel


@entry_point
def select(active: Array, rows: Array, block: Population, costs: CostTables, gains: Array) -> None:
    """Learn from the children's `gains`, which are in the order in which they were bred, and keep the fittest."""
    at = 0
    for r in active:
        row, own = rows[r], row_of(block, r)
        for place in range(FIRST_CHILD, FIRST_CHILD + row.children):
            child, gene = own.plans[place], own.genes[place, 0]
            child.gain, child.uses = gains[at], 0.0
            at += 1
            if child.size == 1:
                add_mark(costs, own.move_lists[gene.move_list], own.curves[gene.move_list], gene, child.gain)
            if child.lowered >= 0:
                narrow_bracket(own, place)
            _compete(row, own, place)
        row.stale = 0 if row.winner >= 0 else row.stale + 1
        if row.winner >= 0:
            copy_plan(own.plans, own.genes, FIRST_CHILD + row.winner, BEST)
            if own.plans[BEST].lowered == UNRELATED:
                open_brackets(own)


@kernel
def _compete(row: Record, own: Population, place: int) -> None:
    """Give the child its niche if it beats the holder."""
    child, niche = own.plans[place], _niche(own, place)
    holder = own.plans[niche]
    if holder.size and holder.gain == child.gain:
        child.uses = holder.uses if child.gain < 1 else 0.0
        wins = child.cost < holder.cost
    else:
        wins = holder.size == 0 or merit_of(row, child) > merit_of(row, holder)
    if wins and child.gain > 0:
        copy_plan(own.plans, own.genes, place, niche)


@kernel
def _niche(own: Population, place: int) -> int:
    """Return a child's niche, by its score. Those that meet the target score alike, so they go by move lists."""
    child = own.plans[place]
    key = hash_pair(0, int(max(child.gain, 0.0) * 2.0**50))
    if child.gain == 1 or child.gain == state.BROKEN_RULE_GAIN:
        for g in range(child.size):
            key += hash_pair(own.genes[place, g].move_list, 0)
    return 1 + int(np.int64(key % np.uint64(NICHES)))
