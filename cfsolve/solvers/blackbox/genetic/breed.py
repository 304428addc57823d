"""Makes a generation of children. A plan holds at most `k` genes, so no child can break the cap."""

import numpy as np

from cfsolve.solvers.blackbox.genetic import state
from cfsolve.solvers.blackbox.genetic.curves import list_steps, scan, survey
from cfsolve.solvers.blackbox.genetic.genes import chance, copy_plan, merit_of, next_child, pair_print, pick, row_of
from cfsolve.solvers.blackbox.genetic.state import NURSERY, SEEN, UNRELATED, Litter, Population, Prices, Scratch
from cfsolve.solvers.blackbox.genetic.tighten import tighten
from cfsolve.solvers.blackbox.genetic.variation import explore, resize, vary
from cfsolve.support.jit import Array, Record, entry_point, kernel


@entry_point
def breed(active: Array, rows: Array, block: Population, prices: Prices, scratch: Scratch, litter: Litter) -> int:
    """Writes the children of the `active` rows into the litter. Returns the number of their moves."""
    children = moves = 0
    for r in active:
        row, own = rows[r], row_of(block, r)
        row.born = 0
        tighten(row, own, prices)
        scan(row, own, prices, survey(row, own, prices))
        for place in range(NURSERY, NURSERY + row.born):
            _remember(own, place)
        list_steps(row, own, scratch.steps)
        ranked = _rank(row, own, scratch)
        for _ in range((row.wanted - row.born) * (1 + (row.best == np.inf))):
            if row.born < row.wanted:
                _conceive(row, own, scratch, ranked, prices)
        for place in range(NURSERY, NURSERY + row.born):
            moves = _deliver(own, place, litter, children, moves)
            children += 1
    return moves


@kernel
def _deliver(own: Population, place: int, litter: Litter, number: int, first_move: int) -> int:
    """Write a child into the litter, with its cost summed afresh. Returns where its moves end."""
    child = own.plans[place]
    child.cost = 0.0
    for g in range(child.size):
        gene, move = own.genes[place, g], first_move + g
        litter.moves[0, move], litter.moves[1, move] = number, own.ladders[gene.ladder].number
        litter.moves[2, move] = gene.rung
        child.cost += gene.cost
    litter.costs[number] = child.cost
    return first_move + child.size


@kernel
def _rank(row: Record, own: Population, scratch: Scratch) -> int:
    """List the parents, most promising first. Returns how many there are."""
    parents, merits, count = scratch.parents, scratch.merits, 0
    for place in range(NURSERY):
        if own.plans[place].size:
            merit, at = merit_of(row, own.plans[place]), count
            while at and merits[at - 1] < merit:
                merits[at], parents[at] = merits[at - 1], parents[at - 1]
                at -= 1
            merits[at], parents[at] = merit, place
            count = min(count + 1, state.PARENTS)
    return count


@kernel
def _conceive(row: Record, own: Population, scratch: Scratch, ranked: int, prices: Prices) -> None:
    """Make a child, which is born if it is new. The longer the best answer has stood, the more children explore."""
    child = next_child(row, own)
    if chance(row) * (row.stale + state.PATIENCE) < state.EXPLORE * row.stale and row.best < np.inf:
        explore(row, own, child, prices)
    else:
        _descend(row, own, child, scratch, ranked, prices)
    for is_retry in (False, True):
        if is_retry and own.plans[child].size:
            resize(row, own, child, pick(row, own.plans[child].size), prices)
        if own.plans[child].size and _remember(own, child):
            row.born += 1
            return


@kernel
def _descend(row: Record, own: Population, child: int, scratch: Scratch, ranked: int, prices: Prices) -> None:
    """Vary a parent, or until there is an answer sometimes an empty plan."""
    if ranked and (row.best < np.inf or chance(row) > state.FOUND):
        parent = scratch.parents[int(ranked * chance(row) ** 2)]
        own.plans[parent].uses += 1
        copy_plan(own.plans, own.genes, parent, child)
        own.plans[child].lowered = UNRELATED
    donor = scratch.parents[pick(row, ranked)]
    vary(row, own, child, own.genes[donor, pick(row, own.plans[donor].size)], scratch.steps, prices)


@kernel
def _remember(own: Population, place: int) -> bool:
    """Returns whether the plan is new."""
    fingerprint = np.uint64(0)
    for g in range(own.plans[place].size):
        fingerprint += pair_print(own.genes[place, g].ladder, own.genes[place, g].rung)
    slot, tag = fingerprint & np.uint64(SEEN - 1), np.uint16(fingerprint >> np.uint64(48))
    known, own.seen[slot] = own.seen[slot], tag
    return known != tag
