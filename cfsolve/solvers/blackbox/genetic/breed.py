"""Makes a generation of children. A plan holds at most `k` genes, so no child can break the cap."""

import numpy as np

from cfsolve.solvers.blackbox.genetic.curves import list_steps, scan, survey
from cfsolve.solvers.blackbox.genetic.genes import chance, copy_plan, hash_pair, merit_of, next_child, pick, row_of
from cfsolve.solvers.blackbox.genetic.state import (
    FIRST_CHILD,
    SEEN,
    UNRELATED,
    Breeding,
    CostTables,
    Offspring,
    Population,
)
from cfsolve.solvers.blackbox.genetic.tighten import tighten
from cfsolve.solvers.blackbox.genetic.variation import explore, resize, vary
from cfsolve.support.jit import Array, Record, entry_point, kernel


@entry_point
def breed(
    active: Array, rows: Array, block: Population, costs: CostTables, scratch: Breeding, offspring: Offspring
) -> int:
    """Write the children of the `active` rows into `offspring`. Returns the number of their moves."""
    children = moves = 0
    for r in active:
        row, own = rows[r], row_of(block, r)
        row.children = 0
        tighten(row, own, costs)
        scan(row, own, costs, survey(row, own, costs))
        for place in range(FIRST_CHILD, FIRST_CHILD + row.children):
            _remember(own, place)
        list_steps(row, own, scratch.steps)
        ranked = _list_parents(row, own, scratch)
        for _ in range((row.wanted - row.children) * int(row.tuning.attempts)):
            if row.children < row.wanted:
                _make_child(row, own, scratch, ranked, costs)
        for place in range(FIRST_CHILD, FIRST_CHILD + row.children):
            moves = _write_child(own, place, offspring, children, moves)
            children += 1
    return moves


@kernel
def _write_child(own: Population, place: int, offspring: Offspring, number: int, first_move: int) -> int:
    """Write a child into the offspring arrays, with its cost summed afresh. Returns where its moves end."""
    child = own.plans[place]
    child.cost = 0.0
    for g in range(child.size):
        gene, move = own.genes[place, g], first_move + g
        offspring.moves[0, move], offspring.moves[1, move] = number, own.move_lists[gene.move_list].number
        offspring.moves[2, move] = gene.rank
        child.cost += gene.cost
    offspring.costs[number] = child.cost
    return first_move + child.size


@kernel
def _list_parents(row: Record, own: Population, scratch: Breeding) -> int:
    """List the parents, most promising first. Returns how many there are."""
    parents, merits, count = scratch.parents, scratch.merits, 0
    for place in range(FIRST_CHILD):
        if own.plans[place].size:
            merit, at = merit_of(row, own.plans[place]), count
            while at and merits[at - 1] < merit:
                merits[at], parents[at] = merits[at - 1], parents[at - 1]
                at -= 1
            merits[at], parents[at] = merit, place
            count = min(count + 1, int(row.tuning.parents))
    return count


@kernel
def _make_child(row: Record, own: Population, scratch: Breeding, ranked: int, costs: CostTables) -> None:
    """Make a child, which is kept if it is new. The longer the incumbent has stood, the more children explore."""
    child = next_child(row, own)
    if chance(row) * (row.stale + row.tuning.patience) < row.tuning.explore * row.stale and row.best < np.inf:
        explore(row, own, child, costs)
    else:
        if ranked:
            parent = scratch.parents[int(ranked * chance(row) ** 2)]
            own.plans[parent].uses += 1
            copy_plan(own.plans, own.genes, parent, child)
            own.plans[child].lowered = UNRELATED
        vary(row, own, child, scratch.steps, costs)
    for is_retry in (False, True):
        if is_retry and own.plans[child].size:
            resize(row, own, child, pick(row, own.plans[child].size), costs)
        if own.plans[child].size and _remember(own, child):
            row.children += 1
            return


@kernel
def _remember(own: Population, place: int) -> bool:
    """Note the plan's fingerprint, and return whether it is new."""
    fingerprint = np.uint64(0)
    for g in range(own.plans[place].size):
        fingerprint += hash_pair(own.genes[place, g].move_list, own.genes[place, g].rank)
    slot, tag = fingerprint & np.uint64(SEEN - 1), np.uint16(fingerprint >> np.uint64(48))
    known, own.seen[slot] = own.seen[slot], tag
    return known != tag
