"""Finds the columns that `get_dummies` made from one feature."""

import re
from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from cfsolve.schema.boxing import as_floats, boxing_of
from cfsolve.schema.dtypes import is_numeric
from cfsolve.support.arrays import Flags

SEPARATOR = re.compile(r"[\W_]+")
LONGEST_PREFIX = 8  # A prefix has at most this many words, which bounds the passes over the data.

Ones = Mapping[str, Flags]  # For each column, this marks the rows in which it is 1.


def find_dummies(
    columns: Mapping[Hashable, pd.Series], taken: Collection[Hashable]
) -> dict[Hashable, Sequence[Hashable]]:
    """Return groups of 0/1 columns that share a name prefix and exclude each other, under names not yet taken."""
    flags = {
        name: ones
        for name, column in columns.items()
        if isinstance(name, str) and SEPARATOR.search(name) and (ones := _as_flag(column)) is not None
    }
    position = {name: index for index, name in enumerate(flags)}
    groups: dict[Hashable, Sequence[Hashable]] = {}
    for family in _by_word(list(flags), 0):
        for members in _exclusive_sets(family, flags, 1):
            name = _prefix(members)
            while name in taken or name in groups:
                name += "_*"
            groups[name] = sorted(members, key=position.__getitem__)
    return groups


def _as_flag(column: pd.Series) -> Flags | None:
    """Return where the column is 1, or None if it holds anything but 0 and 1."""
    if not (is_numeric(column.dtype) or column.dtype.kind == "b" or boxing_of(column)):
        return None
    values = as_floats(column)
    ones, zeros = values == 1, values == 0
    return ones if (ones | zeros).any() and (ones | zeros | np.isnan(values)).all() else None


def _by_word(names: list[str], index: int) -> list[list[str]]:
    """Return the names that agree in the word at `index` and go on after it, in sets of two or more."""
    families = defaultdict(list)
    for name in names:
        words = SEPARATOR.split(name, maxsplit=index + 1)
        if len(words) > index + 1:
            families[words[index]].append(name)
    return [family for family in families.values() if len(family) > 1]


def _exclusive_sets(names: list[str], flags: Ones, shared_words: int) -> list[list[str]]:
    """Split names that start alike into sets of which no row has two 1s."""
    if _exclusive(names, flags):
        return [names]
    # Several features start alike, as in loan_type_car and loan_term_short, or loan_yes beside them.
    families = _by_word(names, shared_words) if shared_words < LONGEST_PREFIX else []
    found = [group for family in families for group in _exclusive_sets(family, flags, shared_words + 1)]
    grouped = {name for group in found for name in group}
    rest = [name for name in names if name not in grouped]
    found += [rest] if rest and _exclusive(rest, flags) else _complete_runs(rest, flags)
    position = {name: index for index, name in enumerate(names)}
    found.sort(key=lambda group: position[group[0]])
    return [group for group in _joined(found, flags) if len(group) > 1]


def _joined(groups: list[list[str]], flags: Ones) -> list[list[str]]:
    """Join neighbouring groups that exclude each other. They are one feature, some of whose values start alike."""
    joined: list[list[str]] = []
    covered: Any = False
    for group in groups:
        ones = reduce(np.logical_or, (flags[name] for name in group))
        if not joined or (covered & ones).any():
            joined.append([])
            covered = False
        joined[-1] += group
        covered = covered | ones
    return joined


def _exclusive(names: list[str], flags: Ones) -> bool:
    """Return whether no row has a 1 in more than one of these columns."""
    covered = np.zeros_like(flags[names[0]])
    for name in names:
        if (covered & flags[name]).any():
            return False
        covered |= flags[name]
    return True


def _complete_runs(names: list[str], flags: Ones) -> list[list[str]]:
    """Return neighbours with exactly one 1 in every row. Among unrelated flags, anything less could be chance."""
    runs: list[list[str]] = []
    owner = np.full(len(flags[names[0]]) if names else 0, -1)  # This is each row's last column with a 1.
    start = 0
    for index, name in enumerate(names):
        start = max(start, owner[flags[name]].max(initial=-1) + 1)
        owner[flags[name]] = index
        if index > start and owner.min() >= start:
            runs.append(names[start : index + 1])
            start = index + 1
    return runs


def _prefix(names: list[str]) -> str:
    """Return the start that the names share, which names their group."""
    first, last = min(names), max(names)
    common = first[: next((at for at, char in enumerate(first) if char != last[at]), len(first))]
    # get_dummies joins with an underscore, so that is the likeliest end of the feature's own name.
    ends = [match.start() for match in re.finditer("_+", common)]
    ends = ends or [match.start() for match in SEPARATOR.finditer(common)] or [len(common)]
    return common[: ends[-1]] or names[0] + "_*"


def is_one_hot(combination: tuple[Any, ...]) -> bool:
    """Return whether a group's combination is all zeros, but for at most one 1."""
    ones = combination.count(1)
    return ones <= 1 and ones + combination.count(0) == len(combination)
