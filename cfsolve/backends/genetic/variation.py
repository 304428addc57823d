"""The ways in which a child comes to differ from its parent."""

import numpy as np

from cfsolve.backends.genetic import state
from cfsolve.backends.genetic.genes import chance, drop_gene, gene_for, pick, rung_cost, top_rung
from cfsolve.backends.genetic.state import Prices
from cfsolve.kernel import Array, Record, kernel


@kernel
def tighten(row: Record, ladders: Array, child: Record, genes: Array, prices: Prices) -> bool:
    """Lower one gene towards its floor, if any has slack. Models made of steps pay nothing for what lies past one."""
    g, widest = -1, 0.0
    for other in range(child.size):
        slack = genes[other].slack * chance(row)
        if slack > widest:
            g, widest = other, slack
    if g < 0 or (child.parent > 0 and genes[g].slack < state.LEAST_SLACK * min(row.best, child.cost)):
        return False
    gene = genes[g]
    child.tightened = g
    gene.rung = gene.floor + 1 + int((gene.rung - gene.floor - 1) * (0.1 + 0.8 * chance(row)))
    cost = rung_cost(prices, ladders[gene.ladder], gene.rung)
    gene.slack = gene.slack - (gene.cost - cost) if gene.rung > gene.floor + 1 else 0.0
    gene.cost, gene.fresh = cost, True
    return True


@kernel
def refill(row: Record, ladders: Array, child: Record, genes: Array, pool: Array) -> None:
    """Put the most gainful of some affordable genes from the pool in place of one or two of the child's."""
    while child.size and (child.size == row.k or chance(row) < state.DROP_MORE):
        drop_gene(child, genes, pick(row, child.size))
    for left in range(min(row.k - child.size, 3), 0, -1):
        chosen, most, left_to_spend = -1, 0.0, row.best - child.cost
        price = state.POOL_PRICE / row.best if left > 1 else 0.0
        place = pick(row, row.pooled)
        for _ in range(2 + pick(row, state.POOL_DRAWS)):
            place = place + 1 if place + 1 < row.pooled else 0
            gene = pool[place]
            worth = gene.gain - price * gene.cost
            if (worth > most) & (gene.cost < left_to_spend):
                clash = False
                for g in range(child.size):
                    clash |= ladders[genes[g].ladder].feature == ladders[gene.ladder].feature
                if not clash:
                    chosen, most = place, worth
        if chosen >= 0:
            genes[child.size] = pool[chosen]
            genes[child.size].fresh, genes[child.size].shelf = False, chosen
            child.size += 1
            child.cost += pool[chosen].cost
    expected = 1.0
    for g in range(child.size):
        expected -= genes[g].gain
    if expected > child.parent_shortfall + state.HOPE * chance(row):
        child.size = 0


@kernel
def vary(row: Record, ladders: Array, child: Record, genes: Array, donated: Record, prices: Prices) -> None:
    """Free some cost, perhaps take a gene from another plan, and spend what is left below the best answer's cost."""
    budget = row.best * (1 - 1e-9)
    if chance(row) < state.OVERSPEND:
        budget *= 1 + state.MOST_OVERSPENT * chance(row)
    if chance(row) < state.DROP:
        drop_gene(child, genes, pick(row, child.size))
    crossed = chance(row) < state.CROSS
    if crossed:
        g = gene_for(child, genes, row, donated.ladder, ladders)
        child.cost += donated.cost - genes[g].cost
        genes[g] = donated
    for stage in range(3):
        g = pick(row, child.size)
        number = genes[g].ladder
        if stage == 0:  # shrink a gene
            if child.size == 0 or crossed or chance(row) > state.SHRINK:
                continue
            amount = genes[g].cost * (1 - chance(row) ** 2)
        elif stage == 1:  # grow a gene, or add one
            if child.size and (
                chance(row) < (state.REST_AFTER_CROSS if crossed else state.REST) or (crossed and child.cost > budget)
            ):
                continue
            if child.size == 0 or chance(row) < (state.ADD if child.size < row.k else state.REPLACE):
                number = child.tried = choose_ladder(row, ladders)
                g = gene_for(child, genes, row, number, ladders)
            amount = min(budget - child.cost + genes[g].cost, ladders[number].most)
            if amount < ladders[number].least:
                amount = max(ladders[number].least, min(budget, ladders[number].most) * chance(row) ** 2)
            elif chance(row) < state.PARTIAL and ladders[number].ordered:
                amount = _part_of(row, ladders[number], amount, prices)
        else:  # cut back to the budget
            if child.cost <= budget or child.size == 0:
                continue
            amount = budget - child.cost + genes[g].cost
        spend(row, ladders, child, genes, g, number, amount, prices)
    if child.cost > budget * state.DEAREST:
        child.size = 0


@kernel
def choose_ladder(row: Record, ladders: Array) -> int:
    """The most promising of a few that can be afforded."""
    chosen, promise = 0, -np.inf
    for _ in range(1 + int(state.LADDER_DRAWS * chance(row) ** 2)):
        other = pick(row, row.ladders)
        value = ladders[other].promise if ladders[other].least < row.best else -1.0
        if value > promise:
            chosen, promise = other, value
    return chosen


@kernel
def _part_of(row: Record, ladder: Record, amount: float, prices: Prices) -> float:
    """A random part of a move: even in length, in its logarithm, or among the data, where models draw their lines."""
    if chance(row) < state.BY_PERCENTILE:
        marks = prices.percentiles[ladder.feature]
        for _ in range(4):
            at = chance(row) * (len(marks) - 1)
            mark = marks[int(at)] + (at - int(at)) * (marks[int(at) + 1] - marks[int(at)])
            rung = (int(mark) - ladder.start) * ladder.sign
            cost = rung_cost(prices, ladder, rung)
            if rung >= 0 and cost <= amount:
                return cost * (1 + 1e-9)
    if chance(row) < state.BY_LOGARITHM and ladder.least > 0:
        return ladder.least * (amount / ladder.least) ** chance(row)
    return max(amount * chance(row), ladder.least)


@kernel
def spend(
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
    if gene.ladder != number or gene.cost == 0:
        gene.gain = 0.0
    gene.fresh, gene.shelf = True, -1
    gene.ladder, gene.rung, gene.floor, gene.cost = number, rung, -1, cost
    gene.slack = cost if ladder.ordered and rung else 0.0
