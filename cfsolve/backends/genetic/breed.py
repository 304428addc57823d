"""Makes a generation of children. A plan holds at most `k` genes, so no child can break the cap."""

import numpy as np

from cfsolve.backends.genetic.genes import (
    chance,
    copy_plan,
    drop_gene,
    gene_for,
    pair_print,
    pick,
    rung_cost,
    top_rung,
)
from cfsolve.backends.genetic.state import NURSERY, SEEN, Prices
from cfsolve.kernel import Array, Record, entry_point, kernel

_ATTEMPTS = 6  # for each child wanted, since some come out as plans that were tried before


@entry_point
def breed(
    active: Array,
    rows: Array,
    ladders: Array,
    plans: Array,
    genes: Array,
    seen: Array,
    prices: Prices,
    ranking: Array,
    merits: Array,
    costs: Array,
    moves: Array,
    T: Array,
) -> int:
    """Writes the children's `costs`, and their `moves` as child, ladder and rung. Returns the number of moves."""
    children = count = 0
    for r in active:
        row, own_ladders, own_plans, own_genes = rows[r], ladders[r], plans[r], genes[r]
        ranked = _rank(row, own_plans, ranking, merits, T)
        row.born = 0
        for _ in range(_ATTEMPTS * row.wanted):
            place = NURSERY + row.born
            _conceive(row, own_ladders, own_plans, own_genes, prices, ranking, ranked, place, T)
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
def _rank(row: Record, plans: Array, ranking: Array, merits: Array, T: Array) -> int:
    """Order the survivors, most promising first. A plan that has had many children makes way for others."""
    count = 0
    weight = T[0] * T[1] ** (2 * chance(row) - 1)
    for place in range(NURSERY):
        plan = plans[place]
        if plan.size:
            merit = plan.cost / row.best + weight * plan.shortfall + T[2] * plan.uses + T[3] * plan.size
            at = count
            while at and merits[at - 1] > merit:
                merits[at], ranking[at] = merits[at - 1], ranking[at - 1]
                at -= 1
            merits[at], ranking[at] = merit, place
            count = min(count + 1, int(T[4]))
    return count


@kernel
def _is_new(plan: Record, genes: Array, seen: Array) -> bool:
    plan.print, plan.cost = np.uint64(0), 0.0
    for g in range(plan.size):
        plan.print += pair_print(genes[g].ladder, genes[g].rung)
        plan.cost += genes[g].cost
    place, mark = plan.print & np.uint64(SEEN - 1), np.uint32(plan.print >> np.uint64(32))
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
    prices: Prices,
    ranking: Array,
    ranked: int,
    place: int,
    T: Array,
) -> None:
    child, own = plans[place], genes[place]
    if row.probed < row.probes or ranked == 0 or chance(row) < (T[5] if row.best < np.inf else 0.3):
        child.size, child.cost, child.parent, child.parent_shortfall = 0, 0.0, -1, 1.0
        child.tightened = child.tried = -1
        _found(row, ladders, child, own, prices, T)
        return
    parent = 0 if plans[0].size and chance(row) < T[6] else ranking[int(ranked * chance(row) ** 2)]
    plans[parent].uses += 1
    copy_plan(plans, genes, parent, place)
    child.parent, child.parent_print, child.parent_shortfall = parent, child.print, child.shortfall
    child.tightened = child.tried = -1
    if chance(row) < (T[7] if child.shortfall > 0 else T[8]) and _tighten(row, ladders, child, own, prices, T):
        return
    donor = ranking[pick(row, ranked)]
    _vary(row, ladders, child, own, genes[donor, pick(row, plans[donor].size)], prices, T)


@kernel
def _found(row: Record, ladders: Array, child: Record, genes: Array, prices: Prices, T: Array) -> None:
    """A plan without parents: at first one probe of each ladder at ever shorter distances, later a random mix."""
    probing = row.probed < row.probes
    count = 1 if probing else 1 + pick(row, row.k)
    for left in range(count, 0, -1):
        number = row.probed % row.ladders if probing else _choose_ladder(row, ladders, T)
        ladder, g = ladders[number], gene_for(child, genes, row, number, ladders)
        budget = min(row.best * T[9] - child.cost, ladder.most)
        if probing and ladder.ordered:
            budget *= T[10] ** (row.probed // row.ladders)
        elif not probing and ladder.ordered and (left > 1 or row.best == np.inf) and chance(row) < 0.8:
            budget *= chance(row)
        _spend(row, ladders, child, genes, g, number, budget, prices)
    if probing:
        row.probed += 1
        child.tried = number


@kernel
def _tighten(row: Record, ladders: Array, child: Record, genes: Array, prices: Prices, T: Array) -> bool:
    """Lower one gene towards its floor, if any has slack. Models made of steps pay nothing for what lies past one."""
    g, widest = -1, 0.0
    for other in range(child.size):
        slack = genes[other].slack * chance(row)
        if slack > widest:
            g, widest = other, slack
    if g < 0 or (child.parent > 0 and genes[g].slack < T[11] * min(row.best, child.cost)):
        return False
    gene = genes[g]
    child.tightened = g
    gene.rung = gene.floor + 1 + int((gene.rung - gene.floor - 1) * (0.1 + 0.8 * chance(row)))
    cost = rung_cost(prices, ladders[gene.ladder], gene.rung)
    gene.slack = gene.slack - (gene.cost - cost) if gene.rung > gene.floor + 1 else 0.0
    gene.cost = cost
    return True


@kernel
def _vary(row: Record, ladders: Array, child: Record, genes: Array, donated: Record, prices: Prices, T: Array) -> None:
    """Free some cost, perhaps take a gene from another plan, and spend what is left below the best answer's cost."""
    budget = row.best * (1 - 1e-9)
    if chance(row) < T[12]:
        budget *= 1 + T[13] * chance(row)
    if chance(row) < T[14]:
        drop_gene(child, genes, pick(row, child.size))
    crossed = chance(row) < T[15]
    if crossed:
        g = gene_for(child, genes, row, donated.ladder, ladders)
        child.cost += donated.cost - genes[g].cost
        genes[g] = donated
    for stage in range(3):
        g = pick(row, child.size)
        number = genes[g].ladder
        if stage == 0:  # shrink a gene
            if child.size == 0 or crossed or chance(row) > T[16]:
                continue
            amount = genes[g].cost * (1 - chance(row) ** 2)
        elif stage == 1:  # grow a gene, or add one
            if child.size and (chance(row) < (T[17] if crossed else T[18]) or (crossed and child.cost > budget)):
                continue
            if child.size == 0 or chance(row) < (T[19] if child.size < row.k else T[20]):
                number = child.tried = _choose_ladder(row, ladders, T)
                g = gene_for(child, genes, row, number, ladders)
            amount = min(budget - child.cost + genes[g].cost, ladders[number].most)
            if amount < ladders[number].least:
                amount = max(ladders[number].least, min(budget, ladders[number].most) * chance(row) ** 2)
            elif chance(row) < T[21]:
                amount *= chance(row)
        else:  # cut back to the budget
            if child.cost <= budget or child.size == 0:
                continue
            amount = budget - child.cost + genes[g].cost
        _spend(row, ladders, child, genes, g, number, amount, prices)
    if child.cost > budget * T[22]:
        child.size = 0


@kernel
def _choose_ladder(row: Record, ladders: Array, T: Array) -> int:
    """The most promising of a few that can be afforded."""
    chosen, promise = 0, -np.inf
    for _ in range(1 + int(T[23] * chance(row) ** 2)):
        other = pick(row, row.ladders)
        value = ladders[other].promise if ladders[other].least < row.best else -1.0
        if value > promise:
            chosen, promise = other, value
    return chosen


@kernel
def _spend(
    row: Record, ladders: Array, plan: Record, genes: Array, g: int, number: int, amount: float, prices: Prices
) -> None:
    """Make gene `g` the furthest move on a ladder that `amount` pays for. If it pays for none, the gene goes."""
    ladder, gene = ladders[number], genes[g]
    rung = top_rung(prices, ladder, amount)
    if rung < 0:
        drop_gene(plan, genes, g)
        return
    if not ladder.ordered:
        rung = pick(row, rung + 1)
    cost = rung_cost(prices, ladder, rung)
    plan.cost += cost - gene.cost
    gene.ladder, gene.rung, gene.floor, gene.cost = number, rung, -1, cost
    gene.slack = cost if ladder.ordered and rung else 0.0
