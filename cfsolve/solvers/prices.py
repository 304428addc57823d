"""A numeric move's cost as the kernels work it out, from one feature's `PRICE`."""

import numpy as np

from cfsolve.problem import costs
from cfsolve.support.jit import Record, kernel

move_cost = kernel(costs.move_cost)


@kernel
def unpaid_cost(price: Record, distance: float) -> float:
    """Return what is still to pay for a move that ends this signed distance from the row's own position."""
    return float(move_cost(distance, price.down, price.up, price.is_squared) - price.sunk)


@kernel
def weight_towards(price: Record, direction: int) -> float:
    return float(price.up if direction > 0 else price.down)


@kernel
def affordable_distance(price: Record, direction: int, budget: float) -> float:
    """Return how far from the row's own position a budget goes, which is the inverse of `unpaid_cost`."""
    unweighted = (budget + price.sunk) / weight_towards(price, direction)
    return float(np.sqrt(unweighted) if price.is_squared else unweighted)
