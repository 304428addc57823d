"""Holds the data as the searches for evidence read it."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from cfsolve.errors import CfsolveError, listing
from cfsolve.schema.boxing import as_floats
from cfsolve.schema.features import Feature, Group, Numeric, Ordinal
from cfsolve.schema.special import is_ordinary
from cfsolve.support.arrays import Flags, Floats, Indices

SAMPLE_ROWS = 2000  # Relations are screened on this many rows, and confirmed on all.


def read_wanted(wanted: Any, rows: int) -> Flags:
    """Return which rows had the wanted outcome."""
    remedy = "Pass one bool for each row, such as y == 'approved'."
    values = np.asarray(wanted)
    if values.shape not in ((rows,), (rows, 1)):
        raise CfsolveError(f"wanted has the shape {values.shape}, but the data has {rows:,} rows. {remedy}")
    column = pd.Series(values.ravel())
    if len(others := column[~column.isin([0, 1, False, True])]):
        raise CfsolveError(f"wanted holds {listing(others.drop_duplicates().tolist(), 3)}. {remedy}")
    flags: Flags = column.to_numpy(dtype=np.bool_)
    if flags.all() or not flags.any():
        raise CfsolveError(f"wanted is {flags[0]} in every row, so nothing goes with it. {remedy}")
    return flags


def sample_of(rows: int) -> Indices:
    """Return the positions of the rows to screen on, which are always the same."""
    return np.random.default_rng(0).permutation(rows)[:SAMPLE_ROWS]


@dataclass(frozen=True)
class Variable:
    """These are a feature's values as floats: numbers, or else codes. Missing values and special codes are NaN."""

    feature: Feature
    values: Floats

    @property
    def name(self) -> Hashable:
        return self.feature.name

    @property
    def is_numeric(self) -> bool:
        return isinstance(self.feature, Numeric)

    @cached_property
    def _tally(self) -> tuple[Floats, Indices]:
        return np.unique(self.values[~np.isnan(self.values)], return_counts=True)

    @property
    def distinct(self) -> Floats:
        """Return the distinct values in order."""
        return self._tally[0]

    @property
    def counts(self) -> Indices:
        """Return how often each of `distinct` occurs."""
        return self._tally[1]

    @property
    def unusual(self) -> int:
        """Return the number of rows with any value but the commonest."""
        return int(self.counts.sum() - self.counts.max(initial=0))


def variable_of(feature: Feature, columns: Mapping[Hashable, pd.Series]) -> Variable:
    """Return a feature's values. An ordinal's codes follow its levels, and a group's stand for combinations."""
    if isinstance(feature, Group):
        values = np.zeros(len(columns[feature.columns[0]]))
        for member in feature.members:
            values = _codes(values * len(values) + _codes(variable_of(member, columns).values))
        return Variable(feature, values)
    column = columns[feature.name]
    if isinstance(feature, Numeric):
        values = as_floats(column)
    elif isinstance(feature, Ordinal):
        values = column.astype(object).map(feature.codes).to_numpy(dtype=np.float64, na_value=np.nan)
    else:
        values = _codes(column)
    if feature.special:
        values = np.where(is_ordinary(column, feature.special), values, np.nan)
    return Variable(feature, values)


def _codes(values: Any) -> Floats:
    codes = pd.factorize(values)[0]
    return np.where(codes < 0, np.nan, codes)
