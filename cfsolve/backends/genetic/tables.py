"""The ladders and their costs, in the form that the kernels read."""

import numpy as np

from cfsolve.backends.genetic.state import LADDER, Prices
from cfsolve.backends.ladders import Ladders
from cfsolve.backends.scorer import Floats
from cfsolve.problem import Space
from cfsolve.schema.features import Numeric

_PERCENTILES = 101


def ladder_table(ladders: Ladders) -> tuple[Prices, np.ndarray]:
    """Each row's ladders, those that have rungs first."""
    problems = ladders.problems
    rows, features = np.arange(len(problems)), np.arange(len(ladders.sign)) >> 1
    indices, positions = zip(*(_knots(problems.space, f) for f in range(problems.moves.own.shape[1])), strict=True)
    sizes = np.array([len(each) for each in indices])
    table = np.zeros(ladders.length.shape, LADDER)
    table["feature"], table["number"] = features, np.arange(len(features))
    table["length"], table["start"], table["sign"] = ladders.length, ladders.start, ladders.sign
    table["listed"], table["ordered"] = ~ladders.is_numeric, ladders.is_numeric & ~ladders.is_fill
    table["flat"] = ladders.is_fill * problems.space.costs.weights[features]
    table["origin"] = problems.moves.own_position[:, features]
    table["knot"], table["knots"] = (np.cumsum(sizes) - sizes)[features], sizes[features]
    table["need"] = table["ordered"]
    table["least"] = ladders.rung_costs(rows, np.zeros_like(ladders.length))
    table["most"] = ladders.rung_costs(rows, np.maximum(ladders.length - 1, 0))
    order = np.argsort(ladders.length == 0, axis=1, kind="stable")
    percentiles = np.zeros((len(sizes), _PERCENTILES))
    for f, feature in enumerate(problems.layout.features):
        if isinstance(feature, Numeric):
            percentiles[f] = np.divide(feature.percentiles, float(feature.grid.step))
    prices = Prices(ladders.code_costs, np.concatenate(indices), np.concatenate(positions), percentiles)
    return prices, np.take_along_axis(table, order, axis=1)


def _knots(space: Space, f: int) -> tuple[Floats, Floats]:
    """Grid indices and their positions, between which and beyond which the position is linear."""
    if f not in space.grids:
        return np.zeros(0), np.zeros(0)
    costs, step = space.costs, float(space.grids[f].step)
    bends = costs.knots[f][0] if f in costs.knots else costs.origins[f : f + 1]
    margin = max(np.abs(bends).max(), step)
    values = np.concatenate([[bends[0] - margin], bends if f in costs.knots else [], [bends[-1] + margin]])
    return values / step, costs.position(f, values)
