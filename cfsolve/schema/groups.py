"""Builds groups, whose columns change together to a combination seen in the data."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cfsolve.errors import CfsolveError
from cfsolve.schema.arguments import as_items, known_names
from cfsolve.schema.columns import require_few
from cfsolve.schema.dtypes import plain, sort_key
from cfsolve.schema.features import Feature, Group
from cfsolve.support.arrays import Flags


def declared_groups(groups: Any, columns: Mapping[Hashable, Any]) -> dict[Hashable, list[Hashable]]:
    """Return the columns of each group that the user declared."""
    declared = {name: known_names(members, columns, f"Group {name!r}") for name, members in as_items(groups, "groups")}
    owners: dict[Hashable, Hashable] = {}
    for name, members in declared.items():
        if not members:
            raise CfsolveError(f"Group {name!r} has no columns. List the columns that change together.")
        for member in members:
            if member in owners:
                raise CfsolveError(
                    f"Column {member!r} is listed in group {owners[member]!r} and again in {name!r}. "
                    "List each column once."
                )
            owners[member] = name
        if name in columns and name not in members:
            raise CfsolveError(f"Group {name!r} has the name of a column outside it. Rename the group.")
    return declared


def require_movable(name: Hashable, members: Sequence[Feature]) -> None:
    for member in members:
        if member.locked:
            raise CfsolveError(
                f"Column {member.name!r} {member.locked.reason}, so it cannot change with group {name!r}. "
                f"Leave it out of the group. {member.locked.remedy}"
            )


def make_group(name: Hashable, members: Sequence[Feature], combinations: Sequence[tuple[Any, ...]]) -> Group:
    """Return the group of these columns. Whether it may be filled is set on the group, and not on its members."""
    if not combinations:
        raise CfsolveError(
            f"No row has a value in every column of group {name!r}, so there is no combination to change to. "
            "Leave out the columns that are mostly missing."
        )
    return Group(
        name=name,
        categories=tuple(combinations),
        members=tuple(replace(member, fillable=True, hint=None) for member in members),
    )


def seen_combinations(name: Hashable, columns: Sequence[pd.Series], ordinary: Flags) -> list[tuple[Any, ...]]:
    """Return the distinct `ordinary` rows that have no gap, in an order that does not depend on the rows'."""
    complete = ordinary.copy()
    keys = np.zeros(len(complete), dtype=np.int64)
    for column in columns:
        codes, distinct = pd.factorize(column)
        complete &= codes >= 0
        keys, _ = pd.factorize(keys * (len(distinct) + 1) + codes + 1)
    rows = np.flatnonzero(complete & ~pd.Index(keys).duplicated())
    require_few(name, len(rows))
    ranks, values = zip(*(_ranked(column.iloc[rows]) for column in columns), strict=True)
    order = np.lexsort(ranks[::-1])
    return list(zip(*(held[rank[order]].tolist() for rank, held in zip(ranks, values, strict=True)), strict=True))


def _ranked(column: pd.Series) -> tuple[NDArray[np.int32], NDArray[np.object_]]:
    """Return each row's position among the column's distinct values, and those values in order."""
    codes, distinct = pd.factorize(column)
    values = np.array(plain(distinct.tolist()), dtype=object)
    order = sorted(range(len(values)), key=lambda code: sort_key(values[code]))
    return np.argsort(order).astype(np.int32)[codes], values[order]
