"""This reads the counts behind CatBoost's target statistics from its binary format.

The JSON form will not do, since it writes an empty bucket in place of one key in many tables. The binary form is a
series of FlatBuffers, whose fields are numbered as in CatBoost's `ctr_data.fbs`.
"""

import struct
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from cfsolve.support.arrays import Values

_KINDS = ("Borders", "Buckets", "BinarizedTargetMeanValue", "FloatTargetMeanValue", "Counter", "FeatureFreq")
_BUCKET = np.dtype([("key", "<u8"), ("row", "<u4")])
_MEAN = np.dtype([("sum", "<f4"), ("count", "<i4")])
_EMPTY_BUCKET = 2**64 - 1


class Projection(NamedTuple):
    """A statistic is of one combination of categories, and of the outcomes of some splits. Features go by index."""

    categories: tuple[int, ...]
    borders: tuple[tuple[int, float], ...]
    one_hot: tuple[tuple[int, int], ...]


class CountTable(NamedTuple):
    """A table holds what training saw of each combination, under a hash of that combination."""

    kind: str
    projection: Projection
    keys: NDArray[np.uint64]  # These are in rising order.
    counts: Values  # Each key has a row, with a count for each class, or a sum and a count, or one count.
    denominator: int


def count_tables(content: bytes) -> Iterator[CountTable]:
    """Yield the tables of a .cbm file that has some. They follow its trees, and each part follows its size."""
    position = 8 + _number(content, 4)
    count, position = _number(content, position), position + 4
    for _ in range(count):
        size, position = _number(content, position), position + 4
        yield _count_table(_FlatTable(content, position + _number(content, position)))
        position += size


def _count_table(stored: "_FlatTable") -> CountTable:
    base = stored.table(0)
    kind, combination = _KINDS[base.scalar(1, "<b")], base.table(0)
    projection = Projection(
        tuple(combination.vector(0, "<i4").tolist()),
        tuple(combination.vector(1, "<i4,<f4").tolist()),
        tuple(combination.vector(2, "<i4,<i4").tolist()),
    )
    buckets, blob = stored.vector(1, np.uint8).view(_BUCKET), stored.vector(2, np.uint8)
    buckets = buckets[buckets["key"] != _EMPTY_BUCKET]
    buckets = buckets[np.argsort(buckets["key"])]
    counts: Values
    if kind.endswith("MeanValue"):
        counts = np.column_stack([blob.view(_MEAN)["sum"], blob.view(_MEAN)["count"]])
    else:
        counts = blob.view("<i4").reshape(-1, stored.scalar(4) if kind in ("Borders", "Buckets") else 1)
    return CountTable(kind, projection, buckets["key"].copy(), counts[buckets["row"]], stored.scalar(3))


def _number(content: bytes, position: int, layout: str = "<I") -> int:
    return struct.unpack_from(layout, content, position)[0]


class _FlatTable(NamedTuple):
    """A FlatBuffers table starts with the distance back to the list of its fields' offsets."""

    content: bytes
    start: int

    def scalar(self, field: int, layout: str = "<i") -> int:
        position = self._position(field)
        return 0 if position is None else _number(self.content, position, layout)

    def table(self, field: int) -> "_FlatTable":
        position = self._position(field)
        assert position is not None
        return _FlatTable(self.content, position + _number(self.content, position))

    def vector(self, field: int, dtype: DTypeLike) -> Values:
        if self._position(field) is None:
            return np.empty(0, dtype)
        start = self.table(field).start
        return np.frombuffer(self.content, dtype, _number(self.content, start), start + 4)

    def _position(self, field: int) -> int | None:
        """Find a field, unless it is left out because it has its default."""
        offsets, entry = self.start - _number(self.content, self.start, "<i"), 4 + 2 * field
        offset = _number(self.content, offsets + entry, "<H") if entry < _number(self.content, offsets, "<H") else 0
        return self.start + offset if offset else None
