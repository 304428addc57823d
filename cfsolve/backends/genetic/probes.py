"""Children without parents, which find out what each ladder does."""

import numpy as np

from cfsolve.backends.genetic import state
from cfsolve.backends.genetic.genes import chance, gene_for, pick
from cfsolve.backends.genetic.state import MARKS, Prices
from cfsolve.backends.genetic.variation import choose_ladder, spend
from cfsolve.kernel import Array, Record, kernel


@kernel
def found(row: Record, ladders: Array, child: Record, genes: Array, prices: Prices) -> None:
    """A plan without parents: at first one probe of each ladder at ever shorter distances, later a random mix."""
    probing = row.probed < row.probes
    count = 1 if probing else 1 + pick(row, row.k)
    for left in range(count, 0, -1):
        number = row.probed % row.ladders if probing else choose_ladder(row, ladders)
        ladder, g = ladders[number], gene_for(child, genes, row, number, ladders)
        budget = min(row.best - child.cost, ladder.most)
        if probing and ladder.ordered:
            budget *= state.PROBE_RATIO ** (row.probed // row.ladders)
        elif not probing and ladder.ordered and (left > 1 or row.best == np.inf) and chance(row) < 0.8:
            budget *= chance(row)
        spend(row, ladders, child, genes, g, number, budget, prices)
    if probing:
        row.probed += 1
        child.tried = number


@kernel
def scan(row: Record, ladders: Array, child: Record, genes: Array, curves: Array, prices: Prices) -> None:
    """A single move into a gap of a ladder's curve: a wide gap, and above all one across which the gain rises."""
    number = pick(row, row.ladders)
    for _ in range(8):
        other = pick(row, row.ladders)
        if ladders[other].need > ladders[number].need:
            number = other
    ladder, scale = ladders[number], row.best if row.best < np.inf else ladders[number].most
    ladder.need = 0.0
    if not ladder.ordered or ladder.marks == MARKS:
        return
    rung, cost, gain, low, high = -1, 0.0, 0.0, 0.0, 0.0
    for at in range(ladder.marks + 1):
        mark = curves[number, at % MARKS]
        next_rung, next_cost, next_gain = (
            (mark.rung, mark.cost, mark.gain) if at < ladder.marks else (ladder.length, ladder.most, gain)
        )
        next_cost = min(next_cost, scale)
        interest = (
            max(next_gain - gain, 0.0)
            + state.LEVEL_INTEREST * min(max(abs(gain), abs(next_gain)), 1.0)
            + state.BASE_INTEREST
        )
        need = interest * (next_cost - cost) / scale
        if 1.5 * need > ladder.need and next_rung > rung + 1:
            need *= 0.5 + chance(row)
            if need > ladder.need:
                ladder.need, low, high = need, cost, next_cost
        if next_cost == scale:
            break
        rung, cost, gain = next_rung, next_cost, next_gain
    if ladder.need > 0:
        ladder.need *= 0.7
        child.size, child.tried, genes[0].cost = 1, number, 0.0
        spend(
            row,
            ladders,
            child,
            genes,
            0,
            number,
            max(low + (high - low) * (0.25 + 0.5 * chance(row)), ladder.least),
            prices,
        )
