"""Numbers the rows of a table so that those which agree in some columns get the same code."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from cfsolve.results.records.data_hash import value_codes
from cfsolve.support.arrays import Indices


def row_codes(columns: Iterable[pd.Series]) -> Indices:
    """Return equal numbers for the rows that have identical values in all these columns."""
    return combined([value_codes(column) for column in columns])


def combined(columns: list[Indices]) -> Indices:
    """Return equal numbers for the rows that agree in all these columns of codes."""
    keys = np.zeros(len(columns[0]), dtype=np.intp)
    for column in columns:
        keys = pd.factorize(keys * (column.max(initial=0) + 1) + column)[0]
    return keys
