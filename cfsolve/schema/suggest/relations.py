"""Screens a sample for numbers that add up, or multiply, to a constant. `formulas` confirms what this finds."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cfsolve.schema.derived.data import NOISE
from cfsolve.support.arrays import Floats

SCREENING_ROWS = 40
FEWEST_AGREEING = 10
MOST_PER_COLUMN = 20  # More relations than this through one column come from copies of its operands.
MOST_MISSING = 0.01  # Long sums are looked for among the columns with a smaller share of missing values.


class Relation(NamedTuple):
    """The sum of the columns times their signs is a constant. For a product, the signs are powers."""

    is_product: bool
    columns: tuple[int, ...]
    signs: tuple[int, ...]


def screen(sample: Floats, half_units: Floats) -> list[Relation]:
    """Return the likely relations between the sample's columns, each of which may be rounded by its half unit."""
    error = np.where(half_units < 0.5, half_units, 0.0) + NOISE * np.abs(sample)  # Whole numbers add up exactly.
    sizes, size_error = np.abs(sample), half_units + NOISE * np.abs(sample)
    with np.errstate(divide="ignore"):
        log_low, log_high = np.log(np.maximum(sizes - size_error, 0.0)), np.log(sizes + size_error)
    # A zero that is exact makes a product zero, and its logarithm would compare with nothing.
    log_high = np.maximum(log_high, np.log(np.finfo(np.float64).tiny))
    found = [
        *_triples(sample, sample - error, sample + error, is_product=False),
        *_triples(sample, log_low, log_high, is_product=True),
        *_long_sums(sample),
    ]
    return list(dict.fromkeys(found))


def _triples(sample: Floats, low: Floats, high: Floats, *, is_product: bool) -> Iterator[Relation]:
    """Yield the a, b and c for which one constant lies within the interval of `a + b - c` in each of a few rows.

    Either a or b may be a column of zeros, which finds the relations of two columns.
    """
    width = sample.shape[1]
    low, high = (np.column_stack([ends, np.zeros(len(ends))]) for ends in (low, high))
    order = np.argsort(np.isnan(sample).sum(axis=1), kind="stable")
    pairs = np.array(np.triu_indices(width + 1, 0 if is_product else 1))
    for c in range(width + 1):
        rows = order if c == width else _telling_rows(sample[:, c], order)
        a, b = pairs[:, (pairs != c).all(axis=0) & (pairs[0] < width)]
        least, most, agreeing = np.full(len(a), -np.inf), np.full(len(a), np.inf), np.zeros(len(a), np.intp)
        for row in rows[:SCREENING_ROWS]:
            lowest, highest = low[row, a] + low[row, b] - high[row, c], high[row, a] + high[row, b] - low[row, c]
            least, most, agreeing = np.fmax(least, lowest), np.fmin(most, highest), agreeing + np.isfinite(lowest)
            kept = np.flatnonzero(least <= most)
            a, b, least, most, agreeing = a[kept], b[kept], least[kept], most[kept], agreeing[kept]
        # Relations of two columns go first, as a third that hardly varies would pass beside them.
        best = [at for at in np.lexsort((most - least, b != width)) if agreeing[at] >= FEWEST_AGREEING]
        for at in best[:MOST_PER_COLUMN]:
            yield _relation([(int(a[at]), 1), (int(b[at]), 1), (c, -1)], width, is_product=is_product)


def _telling_rows(values: Floats, order: np.ndarray) -> np.ndarray:
    """Return the rows in which the value is not 0, in the given order but with each distinct value's first in front."""
    rows = order[np.abs(values[order]) > 0]
    is_first = np.zeros(len(rows), dtype=np.bool_)
    is_first[np.unique(values[rows], return_index=True)[1]] = True
    return np.concatenate([rows[is_first], rows[~is_first]])


def _relation(terms: list[tuple[int, int]], width: int, *, is_product: bool) -> Relation:
    """Write each relation in one way only: by column, and with a positive first sign."""
    signs: dict[int, int] = {}
    for column, sign in sorted(terms):
        if column < width:
            signs[column] = signs.get(column, 0) + sign
    flip = 1 if next(iter(signs.values())) > 0 else -1
    return Relation(is_product, tuple(signs), tuple(flip * sign for sign in signs.values()))


def _long_sums(sample: Floats) -> Iterator[Relation]:
    """Yield the sums of any length, by regressing each column on those before it that no others explain."""
    columns = np.flatnonzero(np.isnan(sample).mean(axis=0) < MOST_MISSING)
    complete = sample[:, columns][~np.isnan(sample[:, columns]).any(axis=1)]
    if len(complete) < 2 * len(columns) + FEWEST_AGREEING:
        return
    centred = complete - complete.mean(axis=0)
    products, free = centred.T @ centred, np.zeros(0, dtype=np.intp)
    sizes = np.sqrt(np.diag(products))
    for c in np.flatnonzero(sizes > 0):
        scaled = products[np.ix_(free, free)] / np.outer(sizes[free], sizes[free])
        weights = np.linalg.solve(scaled, products[free, c] / sizes[free]) / sizes[free]
        if products[c, c] - weights @ products[free, c] > 1e-7 * products[c, c]:
            free = np.append(free, c)
            continue
        # A weight on a column that hardly varies may be far from 0 through rounding alone.
        signs = np.where(np.abs(weights) * sizes[free] > 1e-5 * sizes[c], np.rint(weights), 0).astype(int)
        if np.abs(signs).max(initial=0) == 1:
            terms = [(int(columns[at]), int(sign)) for at, sign in zip(free, signs, strict=True) if sign]
            yield _relation([*terms, (int(columns[c]), -1)], sample.shape[1], is_product=False)
