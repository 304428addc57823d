"""Makes a generation of children. A plan holds at most `k` genes, so no child can break the cap."""

import numpy as np

from cfsolve.backends.genetic import state
from cfsolve.backends.genetic.genes import chance, copy_plan, pair_print, pick
from cfsolve.backends.genetic.probes import found, scan
from cfsolve.backends.genetic.state import NURSERY, SEEN, Prices
from cfsolve.backends.genetic.variation import refill, tighten, vary
from cfsolve.kernel import Array, Record, entry_point, kernel

_ATTEMPTS = 6  # for each child wanted, since some come out as plans that were tried before


@entry_point
def breed(
    active: Array,
    rows: Array,
    ladders: Array,
    plans: Array,
    genes: Array,
    curves: Array,
    pools: Array,
    seen: Array,
    prices: Prices,
    ranking: Array,
    merits: Array,
    costs: Array,
    moves: Array,
) -> int:
    """Writes the children's `costs`, and their `moves` as child, ladder and rung. Returns the number of moves."""
    children = count = 0
    for r in active:
        row, own_ladders, own_plans, own_genes = rows[r], ladders[r], plans[r], genes[r]
        ranked = _rank(row, own_plans, ranking, merits)
        row.born = 0
        for _ in range(_ATTEMPTS * row.wanted):
            place = NURSERY + row.born
            _conceive(row, own_ladders, own_plans, own_genes, curves[r], pools[r], prices, ranking, ranked, place)
            child = own_plans[place]
            if _is_new(child, own_genes[place], seen[r]):
                for g in range(child.size):
                    gene = own_genes[place, g]
                    moves[0, count], moves[1, count] = children, own_ladders[gene.ladder].number
                    moves[2, count] = gene.rung
                    count += 1
                costs[children] = child.cost
                children += 1
                row.born += 1
                if row.born == row.wanted:
                    break
    return count


@kernel
def _rank(row: Record, plans: Array, ranking: Array, merits: Array) -> int:
    """Order the survivors, most promising first. A plan that has had many children makes way for others."""
    count = 0
    weight = state.SHORTFALL_WEIGHT * state.WEIGHT_SPREAD ** (2 * chance(row) - 1)
    for place in range(NURSERY):
        plan = plans[place]
        if plan.size:
            merit = (
                plan.cost / row.best
                + weight * plan.shortfall
                + state.USE_WEIGHT * plan.uses
                + state.SIZE_WEIGHT * plan.size
            )
            at = count
            while at and merits[at - 1] > merit:
                merits[at], ranking[at] = merits[at - 1], ranking[at - 1]
                at -= 1
            merits[at], ranking[at] = merit, place
            count = min(count + 1, state.PARENTS)
    return count


@kernel
def _is_new(plan: Record, genes: Array, seen: Array) -> bool:
    plan.print, plan.cost = np.uint64(0), 0.0
    for g in range(plan.size):
        plan.print += pair_print(genes[g].ladder, genes[g].rung)
        plan.cost += genes[g].cost
    place, mark = plan.print & np.uint64(SEEN - 1), np.uint16(plan.print >> np.uint64(48))
    if plan.size == 0 or seen[place] == mark:
        return False
    seen[place] = mark
    return True


@kernel
def _conceive(
    row: Record,
    ladders: Array,
    plans: Array,
    genes: Array,
    curves: Array,
    pool: Array,
    prices: Prices,
    ranking: Array,
    ranked: int,
    place: int,
) -> None:
    child, own = plans[place], genes[place]
    scanning = row.probed >= row.probes and chance(row) < state.SCAN
    if (
        scanning
        or row.probed < row.probes
        or ranked == 0
        or chance(row) < (state.FOUND if row.best < np.inf else state.FOUND_WITHOUT_ANSWER)
    ):
        child.size, child.cost, child.parent, child.parent_shortfall = 0, 0.0, -1, 1.0
        child.tightened = child.tried = -1
        if scanning:
            scan(row, ladders, child, own, curves, prices)
        else:
            found(row, ladders, child, own, prices)
        return
    parent = 0 if plans[0].size and chance(row) < state.FROM_BEST else ranking[int(ranked * chance(row) ** 2)]
    plans[parent].uses += 1
    copy_plan(plans, genes, parent, place)
    child.parent, child.parent_print, child.parent_shortfall = parent, child.print, child.shortfall
    child.tightened = child.tried = -1
    if chance(row) < (state.TIGHTEN_FAILING if child.shortfall > 0 else state.TIGHTEN_VALID) and tighten(
        row, ladders, child, own, prices
    ):
        return
    if row.pooled and chance(row) < state.REFILL:
        refill(row, ladders, child, own, pool)
        return
    donor = ranking[pick(row, ranked)]
    vary(row, ladders, child, own, genes[donor, pick(row, plans[donor].size)], prices)
