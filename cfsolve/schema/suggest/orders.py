"""Finds pairs of numbers of which one is at most the other in every row."""

from collections.abc import Iterator, Sequence

import numpy as np

from cfsolve.schema.suggest.survey import Variable, sample_of
from cfsolve.support.arrays import Floats

# If the two were unrelated, the order would fail in at least this many rows and this share of them.
FEWEST_FAILURES = 20
LEAST_FAILING_SHARE = 0.02


def find_orders(variables: Sequence[Variable]) -> Iterator[tuple[Variable, Variable, str]]:
    """Yield each lesser and greater variable with the evidence, but for the pairs that follow from two others."""
    if len(variables) < 2:
        return
    rows = sample_of(len(variables[0].values))
    sample = np.array([variable.values[rows] for variable in variables])
    ascending = [np.sort(values[~np.isnan(values)]) for values in sample]
    reasons = {}
    for low, lesser in enumerate(variables):
        for high in np.flatnonzero(~(sample[low] > sample).any(axis=1)).tolist():
            share = _failing_share(ascending[low], ascending[high]) if high != low else 0.0
            if share >= LEAST_FAILING_SHARE and not (lesser.values > variables[high].values).any():
                count = np.count_nonzero(lesser.values <= variables[high].values)
                if share * count >= FEWEST_FAILURES:
                    reasons[low, high] = f"It holds in all {count:,} rows, and by chance would fail in {share:.0%}."
    holds = np.zeros((len(variables), len(variables)), dtype=np.bool_)
    for pair in reasons:
        holds[pair] = True
    # A rule does not bind while a value is missing, so only a complete column can stand between two others.
    is_complete = np.array([variable.counts.sum() == len(variable.values) for variable in variables])
    one_way = holds & ~holds.T
    for (low, high), reason in reasons.items():
        if not (one_way[low] & one_way[:, high] & is_complete).any():
            yield variables[low], variables[high], reason


def _failing_share(lesser: Floats, greater: Floats) -> float:
    """Return the share of all pairs of the two sorted samples in which the first is the greater."""
    return float(np.searchsorted(greater, lesser).sum() / max(len(lesser) * len(greater), 1))
