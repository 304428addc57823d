"""Builds the arrays that the kernels work on, for a block of rows."""

import hashlib
from typing import Any

import numpy as np

from cfsolve.problem.moves import ActionSet, Problems
from cfsolve.schema.features import Numeric
from cfsolve.solvers.blackbox.genetic import state, tuning
from cfsolve.solvers.blackbox.genetic.state import Breeding, CostTables, Offspring, Population
from cfsolve.solvers.blackbox.scorer import MOST_CELLS
from cfsolve.solvers.blackbox.sorted_moves import SortedMoves
from cfsolve.support.arrays import Floats

_MOST_ROWS = 128  # in a block
_MOST_BYTES = 150_000_000
_GENERATIONS = 30  # few, as a call of a pipeline costs as much as thousands of rows
_LEAST_GENERATION = 8
_PLACES = state.FIRST_CHILD + state.MOST_CHILDREN
_QUANTILES = np.linspace(0, 1, 101)

Knots = list[tuple[Floats, Floats]]  # by feature


def generation_size(evaluations: Any) -> Any:
    """Return the usual number of children in a generation. Splitting a budget evenly can raise it by half."""
    return np.clip(evaluations // _GENERATIONS, _LEAST_GENERATION, 2 * state.MOST_CHILDREN // 3)


def rows_per_block(problems: Problems, evaluations: int) -> int:
    features = problems.moves.own.shape[1]
    cells = 3 * int(generation_size(evaluations)) // 2 * features
    gene_bytes = _PLACES * min(problems.k, state.MOST_GENES) * state.GENE.itemsize
    curve_bytes = 2 * features * state.MARKS * state.MARK.itemsize
    return max(min(_MOST_ROWS, MOST_CELLS // cells, _MOST_BYTES // (gene_bytes + curve_bytes)), 1)


def new_rows(moves: SortedMoves, k: int, seed: int) -> np.ndarray:
    rows = np.zeros(len(moves.problems), state.ROW)
    rows["tuning"] = tuning.TUNING
    rows["random"] = [_seed_of(moves.problems, row, seed) for row in range(len(rows))]
    rows["move_lists"] = np.count_nonzero(moves.length, axis=1)
    rows["k"], rows["best"] = min(k, state.MOST_GENES), np.inf
    return rows


def new_block(moves: SortedMoves, knots: Knots, k: int) -> Population:
    count, width = len(moves.problems), min(k, state.MOST_GENES)
    return Population(
        move_lists=_move_list_table(moves, knots),
        curves=np.zeros((*moves.length.shape, state.MARKS), state.MARK),
        plans=np.zeros((count, _PLACES), state.PLAN),
        genes=np.zeros((count, _PLACES, width), state.GENE),
        brackets=np.zeros((count, width), state.BRACKET),
        seen=np.zeros((count, state.SEEN), np.uint16),
    )


def new_scratch(block: Population) -> Breeding:
    return Breeding(np.zeros(_PLACES, np.int64), np.empty(_PLACES), np.empty(block.curves[0].size, state.STEP))


def new_offspring(block: Population) -> Offspring:
    count, _, width = block.genes.shape
    return Offspring(
        np.empty(count * state.MOST_CHILDREN), np.empty((3, count * state.MOST_CHILDREN * width), np.int64)
    )


def knots_of(action_set: ActionSet) -> Knots:
    return [_knots(action_set, f) for f in range(len(action_set.costs.features))]


def new_cost_tables(moves: SortedMoves, knots: Knots) -> CostTables:
    features = moves.problems.layout.features
    indices, positions = map(np.concatenate, zip(*knots, strict=True))
    percentiles = np.zeros((len(features), len(_QUANTILES)))
    for f, feature in enumerate(features):
        if isinstance(feature, Numeric):
            percentiles[f] = np.divide(feature.percentiles, float(feature.grid.step))
    return CostTables(moves.code_costs, indices, positions, moves.problems.moves.prices, percentiles, _QUANTILES)


def _move_list_table(moves: SortedMoves, knots: Knots) -> np.ndarray:
    """Return each row's move lists, with those that have moves first."""
    problems = moves.problems
    rows, features = np.arange(len(problems)), np.arange(len(moves.sign)) >> 1
    sizes = np.array([len(indices) for indices, _ in knots])
    table = np.zeros(moves.length.shape, state.MOVE_LIST)
    table["feature"], table["number"] = features, np.arange(len(features))
    table["length"], table["start"], table["sign"] = moves.length, moves.start, moves.sign
    table["listed"], table["ordered"] = ~moves.is_numeric, moves.is_numeric & ~moves.is_fill
    table["flat"] = moves.is_fill * problems.action_set.costs.fill_costs[features]
    table["origin"] = problems.moves.own_position[:, features]
    table["knot"], table["knots"] = (np.cumsum(sizes) - sizes)[features], sizes[features]
    table["marks"] = 1
    table["least"] = moves.rank_costs(rows, np.zeros_like(moves.length))
    table["most"] = moves.rank_costs(rows, np.maximum(moves.length - 1, 0))
    order = np.argsort(moves.length == 0, axis=1, kind="stable")
    return np.take_along_axis(table, order, axis=1)


def _knots(action_set: ActionSet, f: int) -> tuple[Floats, Floats]:
    """Return grid indices and their positions, between which and beyond which the position is linear."""
    if f not in action_set.grids:
        return np.zeros(0), np.zeros(0)
    costs, step = action_set.costs, float(action_set.grids[f].step)
    bends = costs.knots[f][0] if f in costs.knots else costs.origins[f : f + 1]
    margin = max(np.abs(bends).max(), step)
    values = np.concatenate([[bends[0] - margin], bends if f in costs.knots else [], [bends[-1] + margin]])
    return values / step, costs.position(f, values)


def _seed_of(problems: Problems, row: int, seed: int) -> int:
    """Hash a seed from the row's content alone. Codes of unseen values depend on the batch, so they count as one."""
    moves = problems.moves
    own = moves.own[row]
    content = np.where(
        problems.action_set.is_numeric, np.nan_to_num(own, nan=np.inf), np.minimum(own, moves.categories)
    )
    return int.from_bytes(hashlib.blake2b(b"%d " % seed + content.tobytes(), digest_size=8).digest())
