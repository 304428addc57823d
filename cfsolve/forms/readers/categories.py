"""The readers of native categorical splits share these helpers."""

from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cfsolve.forms.ir.transforms import Transform
from cfsolve.forms.readers.parsed import Tree
from cfsolve.support.arrays import Flags, Floats

UNLISTED = -1.0  # This is the code of every value that no split names.


def bitset_codes(bitsets: NDArray[np.unsignedinteger]) -> list[frozenset[int]]:
    """For each row of words, return the positions of the bits that are set."""
    rows = [row.tobytes() for row in bitsets]
    codes = {
        row: frozenset(np.flatnonzero(np.unpackbits(np.frombuffer(row, np.uint8), bitorder="little")).tolist())
        for row in set(rows)
    }
    return [codes[row] for row in rows]


def encoder_transforms(encoder: Any, is_categorical: Flags) -> dict[int, tuple[Transform, ...]]:
    """Describe, by column, what an estimator's own OrdinalEncoder does to numbers."""
    return {
        column: (Transform(breaks=[float(c) for c in categories if isinstance(c, Real | np.bool_)], flat=True),)
        for column, categories in zip(np.flatnonzero(is_categorical).tolist(), encoder.categories_, strict=True)
    }


def listed_codes(trees: Iterable[Tree]) -> dict[int, Floats]:
    """Return, by column, the codes that some split names."""
    codes: dict[int, set[int]] = {}
    for tree in trees:
        for node, (listed, _) in tree.categories.items():
            codes.setdefault(int(tree.column[node]), set()).update(listed)
    return {column: np.array(sorted(listed), dtype=np.float64) for column, listed in codes.items()}


def truncation(codes: Floats, *other_breaks: float) -> Transform:
    """Return the transform of a library that takes a number's whole part as its code."""
    return Transform(breaks=np.concatenate([codes, codes + 1, [-1.0, *other_breaks]]), flat=True)


def truncated(values: Floats, codes: Floats) -> Floats:
    """Return each value's whole part if a split names that code, and `UNLISTED` if none does. NaN stays NaN."""
    whole = np.trunc(values)
    return np.where(np.isin(whole, codes) | np.isnan(values), whole, UNLISTED)
