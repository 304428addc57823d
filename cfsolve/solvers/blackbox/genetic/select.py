"""Decides which children survive.

Most plans near a good one score exactly as some other does, because they differ only in ways that the model ignores.
Such plans share a niche, which keeps the cheapest, so that the parents all differ in ways that matter.
"""

import numpy as np

from cfsolve.solvers.blackbox.genetic import state
from cfsolve.solvers.blackbox.genetic.curves import add_mark
from cfsolve.solvers.blackbox.genetic.genes import copy_plan, merit_of, pair_print, row_of
from cfsolve.solvers.blackbox.genetic.state import BEST, NICHES, NURSERY, UNRELATED, Population, Prices
from cfsolve.solvers.blackbox.genetic.tighten import narrow_bracket, open_brackets
from cfsolve.support.jit import Array, Record, entry_point, kernel


@entry_point
def select(active: Array, rows: Array, block: Population, prices: Prices, gains: Array) -> None:
    """`gains` has an entry for each child, in the order of their birth."""
    at = 0
    for r in active:
        row, own = rows[r], row_of(block, r)
        for place in range(NURSERY, NURSERY + row.born):
            child, gene = own.plans[place], own.genes[place, 0]
            child.gain, child.uses = gains[at], 0.0
            at += 1
            if child.size == 1:
                add_mark(prices, own.ladders[gene.ladder], own.curves[gene.ladder], gene, child.gain)
            if child.lowered >= 0:
                narrow_bracket(own, place)
            _compete(row, own, place)
        row.stale = 0 if row.winner >= 0 else row.stale + 1
        if row.winner >= 0:
            copy_plan(own.plans, own.genes, NURSERY + row.winner, BEST)
            if own.plans[BEST].lowered == UNRELATED:
                open_brackets(own)


@kernel
def _compete(row: Record, own: Population, place: int) -> None:
    child, niche = own.plans[place], _niche(own, place)
    holder = own.plans[niche]
    if holder.size and holder.gain == child.gain:
        holder.uses += state.REPEAT_USES
        child.uses = holder.uses if child.gain < 1 else 0.0
        wins = child.cost < holder.cost
    else:
        wins = holder.size == 0 or merit_of(row, child) > merit_of(row, holder)
    if wins and child.gain > 0:
        copy_plan(own.plans, own.genes, place, niche)


@kernel
def _niche(own: Population, place: int) -> int:
    """By score. Those that meet the target score alike, and so do those that break a rule: they go by ladders."""
    child = own.plans[place]
    key = pair_print(0, int(max(child.gain, 0.0) * 2.0**50))
    for g in range(child.size if child.gain == 1 or child.gain == state.BROKEN_RULE_GAIN else 0):
        key += pair_print(own.genes[place, g].ladder, 0)
    return 1 + int(np.int64(key % np.uint64(NICHES)))
