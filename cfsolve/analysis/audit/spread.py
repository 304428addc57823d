"""The mean distance between two rows of one class, by which CERTIFAI normalises its score."""

import numpy as np
import pandas as pd

from cfsolve.analysis.audit.codes import row_codes
from cfsolve.problem.costs import Costs
from cfsolve.results.records.data_hash import as_numbers
from cfsolve.schema import Numeric, Ordinal
from cfsolve.support.arrays import Floats, Indices


def mean_distance_within(table: pd.DataFrame, classes: Indices, costs: Costs) -> float:
    """Return the exact mean distance over all pairs of rows in one class, or NaN if there is no pair.

    Each class counts by its share of the rows.
    """
    sizes = np.bincount(classes)
    members = [np.flatnonzero(classes == label) for label in np.flatnonzero(sizes > 1)]
    total = 0.0
    for f in range(len(costs.features)):
        positions, codes = _placed(table, f, costs)
        is_squared = costs.is_squared and isinstance(costs.features[f], Numeric)
        weight = (costs.down[f] + costs.up[f]) / 2  # Each pair counts once in each direction.
        for rows in members:
            pairs = _sum_over_pairs(positions[rows], codes[rows], costs.mismatch(f), is_squared)
            total += weight * pairs * 2 / (len(rows) - 1)
    return total / sizes[sizes > 1].sum() if members else np.nan


def _placed(table: pd.DataFrame, f: int, costs: Costs) -> tuple[Floats, Indices]:
    """Return each value's position on the feature's cost scale, and a code that tells apart those with none."""
    feature = costs.features[f]
    if isinstance(feature, Numeric):
        numbers = as_numbers(table[feature.name])
        ordinary = np.where(np.isin(numbers, feature.special), np.nan, numbers)
        return costs.position(f, ordinary), np.zeros(len(table), dtype=np.intp)
    codes = row_codes(table[column] for column in feature.columns)
    if (positions := costs.level_positions(f)) is None:
        return np.full(len(table), np.nan), codes
    assert isinstance(feature, Ordinal)
    position_of = dict(zip(feature.categories, positions, strict=True))
    return table[feature.name].astype(object).map(position_of).to_numpy(dtype=np.float64), codes


def _sum_over_pairs(positions: Floats, codes: Indices, mismatch: float, is_squared: bool) -> float:
    """Add up one feature's distances over all pairs of rows, without listing the pairs."""
    unplaced = np.isnan(positions)
    placed = np.sort(positions[~unplaced])
    if is_squared and len(placed):
        gaps = len(placed) ** 2 * float(placed.var())
    else:
        gaps = float(placed @ (2 * np.arange(len(placed)) - len(placed) + 1))
    alike = np.append(np.bincount(codes[unplaced]), len(placed)).astype(np.float64)
    return float(gaps + mismatch * (len(positions) ** 2 - alike @ alike) / 2)
