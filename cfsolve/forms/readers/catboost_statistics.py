"""A split on one of CatBoost's target statistics is a truth table over the categories and splits that it combines.

The model keeps no categories, only counts under keys. A key is a sum of the categories' 32-bit hashes times odd
weights, modulo 2**64. So it can be solved for one hash once the others are known, and no training data are needed.
"""

import math
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from cfsolve.errors import UnsupportedModelError
from cfsolve.forms.readers.catboost_tables import CountTable, Projection
from cfsolve.limits import MAX_STATISTIC_ENTRIES
from cfsolve.support.arrays import Flags, Indices, Integers

Keys = NDArray[np.uint64]
_MULTIPLIER = 0x4906BA494954CB65
_OUTCOMES = np.array([0, 1])


class TargetStatistics:
    """These are a model's statistics. `hashes` lists, by feature, the signed hashes of all the categories in them."""

    def __init__(self, tables: Iterable[CountTable]) -> None:
        self._tables: dict[tuple[str, Projection], CountTable] = {}
        for table in tables:
            if self._tables.setdefault((table.kind, table.projection), table) is not table:
                raise UnsupportedModelError(
                    "CatBoost's statistics of several binnings of the target cannot be read exactly"
                )
        self.hashes: dict[int, Integers] = {
            feature: np.empty(0, dtype=np.int64) for _, each in self._tables for feature in each.categories
        }
        self._rows: dict[tuple[str, Projection], Indices] = {}
        self._find_hashes()

    def require_few_entries(self, statistics: Iterable[dict[str, Any]]) -> None:
        """Refuse the model if the truth tables of splits on these statistics would be too large."""
        _require_few(sum(math.prod(self._shape(projection_of(statistic))) for statistic in statistics))

    def truth_table(self, statistic: dict[str, Any], border: float) -> Flags:
        """Say where a statistic exceeds the border.

        Each feature's axis has its `hashes` and then an unseen category. Each split's axis has its two outcomes.
        """
        name = statistic["ctr_type"], projection_of(statistic)
        if name not in self._rows:
            self._rows[name] = self._rows_of(self._tables[name])
        return (_values(statistic, self._tables[name]) > np.float32(border))[self._rows[name]]

    def _shape(self, projection: Projection) -> list[int]:
        bits = len(projection.borders) + len(projection.one_hot)
        return [len(self.hashes[feature]) + 1 for feature in projection.categories] + [2] * bits

    def _terms(self, projection: Projection) -> list[Keys]:
        """Return what each value of each part of a projection adds to its key."""
        _require_few(math.prod(self._shape(projection)))
        parts = [self.hashes[feature] for feature in projection.categories]
        parts += [_OUTCOMES] * (len(projection.borders) + len(projection.one_hot))
        return [part.astype(np.uint64) * np.uint64(_weight(i, len(parts))) for i, part in enumerate(parts)]

    def _rows_of(self, table: CountTable) -> Indices:
        """Find each combination's row of counts, or -1 if training never saw it."""
        keys = _sums(self._terms(table.projection))
        rows = np.searchsorted(table.keys, keys).clip(max=len(table.keys) - 1)
        unseen = [(0, int(axis < len(table.projection.categories))) for axis in range(keys.ndim)]
        return np.pad(np.where(table.keys[rows] == keys, rows, -1), unseen, constant_values=-1)

    def _find_hashes(self) -> None:
        """Solve keys for hashes until every key is accounted for, which shows that no category was missed."""
        waiting = list(self._tables.values())
        # Statistics of one feature show most categories at once, so a model that is far too large is refused early.
        for table in waiting:
            if len(table.projection.categories) == 1:
                self._solve(table)
        while waiting:
            _require_few(sum(math.prod(self._shape(table.projection)) for table in waiting))
            known = sum(map(len, self.hashes.values()))
            waiting = [table for table in waiting if self._solve(table)]
            if waiting and sum(map(len, self.hashes.values())) == known:
                raise UnsupportedModelError("the categories in CatBoost's target statistics cannot be told apart")

    def _solve(self, table: CountTable) -> bool:
        """Learn what the table's unexplained keys show, and say whether there were any."""
        terms = self._terms(table.projection)
        keys = table.keys[~np.isin(table.keys, _sums(terms))]
        for i, feature in enumerate(table.projection.categories if len(keys) else ()):
            others = _sums([*terms[:i], np.zeros(1, dtype=np.uint64), *terms[i + 1 :]]).ravel()
            inverse = np.uint64(pow(_weight(i, len(terms)), -1, 2**64))
            found = _small_differences(keys * inverse, others * inverse)
            self.hashes[feature] = np.union1d(self.hashes[feature], found)
        return len(keys) > 0


def projection_of(statistic: dict[str, Any]) -> Projection:
    """Return the projection of a statistic in the JSON form."""
    categories, borders, one_hot = (
        [each for each in statistic["elements"] if each["combination_element"] == kind]
        for kind in ("cat_feature_value", "float_feature", "cat_feature_exact_value")
    )
    return Projection(
        tuple(each["cat_feature_index"] for each in categories),
        tuple((each["float_feature_index"], float(np.float32(each["border"]))) for each in borders),
        tuple((each["cat_feature_index"], each["value"]) for each in one_hot),
    )


def _weight(position: int, parts: int) -> int:
    """CatBoost folds each part into the key as `multiplier * (key + multiplier * part)`."""
    return pow(_MULTIPLIER, parts - position + 1, 2**64)


def _sums(terms: Sequence[Keys]) -> Keys:
    return reduce(np.add.outer, terms)


def _small_differences(first: Keys, second: Keys) -> Integers:
    """Return the differences between the two sets that fit in 32 bits. One that fits by chance is an unused hash."""
    if not len(second):
        return np.empty(0, dtype=np.int64)
    second = np.sort(second)
    after = np.searchsorted(second, first)
    differences = (first - second[np.array([after - 1, after % len(second)])]).view(np.int64)
    return differences[differences == differences.astype(np.int32)]


def _values(statistic: dict[str, Any], table: CountTable) -> NDArray[np.float32]:
    """Compute the statistic of each row of counts, and last of an unseen combination, in float32 as CatBoost does."""
    counts, target = np.pad(table.counts, ((0, 1), (0, 0))), statistic["target_border_idx"]
    if table.kind == "Borders":
        good, total = counts[:, target + 1 :].sum(axis=1), counts.sum(axis=1)
    elif table.kind == "Buckets":
        good, total = counts[:, target], counts.sum(axis=1)
    elif table.kind.endswith("MeanValue"):
        good, total = counts.T
    else:
        good, total = counts[:, 0], np.full(len(counts), table.denominator)
    prior, weight, shift, scale = (
        np.float32(statistic[name]) for name in ("prior_numerator", "prior_denomerator", "shift", "scale")
    )
    return ((good.astype(np.float32) + prior) / (total.astype(np.float32) + weight) + shift) * scale


def _require_few(entries: int) -> None:
    if entries > MAX_STATISTIC_ENTRIES:
        refuse_size(f"span at least {entries:,} combinations of categories", MAX_STATISTIC_ENTRIES)


def refuse_size(size: str, limit: int) -> NoReturn:
    raise UnsupportedModelError(
        f"CatBoost's target statistics {size}, and the limit is {limit:,} "
        "(merge rare categories, or fit with max_ctr_complexity=1)"
    )
