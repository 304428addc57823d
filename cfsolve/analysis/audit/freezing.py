"""Finds the features that hold a sensitive feature, under whatever name and coding, so that no plan changes them.

A feature is frozen if it determines the groups, as age does its bands, or if the groups determine it, as they do a
dummy. Either must hold beyond chance. The test is that of minimum description length: writing down the rule must take
far less information than listing each row's label. A rule that saves `s` nats arises by chance with probability about
`exp(-s)` at most, and a rule for a column whose values all differ saves nothing.
"""

import math
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import betaln

from cfsolve.analysis.audit.codes import combined, row_codes
from cfsolve.analysis.audit.groups import MISSING, level_codes
from cfsolve.results.records.data_hash import as_numbers
from cfsolve.results.records.record import Grouping
from cfsolve.schema import Feature, Numeric, Schema
from cfsolve.support.arrays import Flags, Indices

_CHANCE = 1e-3  # The chance that any feature is frozen for nothing is about this at most.
_EXCEPTIONS = 0.01  # A rule may miss this share of the rows outside the commonest label, as data has errors.
# A rule with more pieces than labels may take this share of the information that it explains. Numbers are held to
# less, since an amount can identify a person who has several rows.
_SHARE_FOR_CATEGORIES, _SHARE_FOR_NUMBERS = 0.5, 0.1


class _Fit(NamedTuple):
    """How well the best rule from values to labels does. Information is in nats."""

    is_simple: bool  # It has one piece for each label.
    rule: float
    explained: float


class _DependenceTest(NamedTuple):
    """This tests whether one column determines another. It holds the rows' labels, and the nats that a rule needs."""

    labels: Indices
    is_first_copy: Flags
    evidence: float

    def determines(self, inputs: Indices, outputs: Indices, ordered: bool) -> bool:
        fit = _fit(inputs, outputs, ordered)
        if fit is not None and not fit.is_simple:
            # A repeated row agrees with itself, which would make a long rule look as if it predicted something.
            fit = _fit(inputs[self.is_first_copy], outputs[self.is_first_copy], ordered)
        if fit is None or fit.explained - fit.rule < self.evidence:
            return False
        return fit.is_simple or fit.rule <= fit.explained * (_SHARE_FOR_NUMBERS if ordered else _SHARE_FOR_CATEGORIES)


def sensitive_in(
    table: pd.DataFrame, schema: Schema, grouping: Grouping, groups: Indices
) -> list[tuple[Hashable, ...]]:
    """Return, for each of the grouping's names, the features that hold it."""
    codes = {feature.name: _codes(table, feature) for feature in schema.features}
    people = combined([groups, *codes.values()])
    is_first_copy = ~pd.Index(people).duplicated()
    evidence = math.log(len(codes) / _CHANCE)
    held = []
    for part, name in enumerate(grouping.names):
        levels, labels = level_codes(grouping, groups, part)
        known = np.array([level != MISSING for level in levels])[labels]
        known = known if len(np.unique(labels[known])) > 1 else np.ones_like(known)
        named = schema[name].name if name in schema else None
        test = _DependenceTest(labels[known], is_first_copy[known], evidence)
        values = {feature: each[known] for feature, each in codes.items()}
        found = {feature.name for feature in schema.features if _is_copy(table, feature, levels, labels)}
        found |= {schema[source].name for each in schema.derived if each.name == name for source in each.sources}
        found |= _holders(schema, values, test) | {named}
        held.append(tuple(feature for feature in codes if feature in found))
    return held


def _holders(schema: Schema, values: dict[Hashable, Indices], test: _DependenceTest) -> set[Hashable]:
    """Return the features that determine the labels or that the labels determine, and any that complete them."""
    numeric = {feature.name for feature in schema.features if isinstance(feature, Numeric)}
    found = [
        name
        for name, own in values.items()
        if test.determines(own, test.labels, name in numeric) or test.determines(test.labels, own, False)
    ]
    if not found:
        return set()
    base = combined([values[name] for name in found])
    if _fit(base, test.labels, False) is not None:
        return set(found)
    # In labels such as "young woman", sex has been found by now, and age determines the rest within each sex.
    return set(found) | {
        name
        for name, own in values.items()
        if test.determines(base * (own.max() + 1) + own, test.labels, name in numeric)
    }


def _codes(table: pd.DataFrame, feature: Feature) -> Indices:
    """Return a code for each row's value. The codes of numbers rise with them."""
    if isinstance(feature, Numeric):
        return np.unique(as_numbers(table[feature.name]), return_inverse=True)[1]
    return row_codes(table[column] for column in feature.columns)


def _is_copy(table: pd.DataFrame, feature: Feature, levels: list[Hashable], labels: Indices) -> bool:
    """Tell whether the labels are the feature's own values, which needs no evidence however few the rows are."""
    if len(feature.columns) > 1 or labels.min() == labels.max():
        return False
    pairs = zip(table[feature.columns[0]], labels, strict=True)
    return all(pd.isna(value) is True if levels[at] == MISSING else _equal(value, levels[at]) for value, at in pairs)


def _equal(value: object, level: Hashable) -> bool:
    return isinstance(value, Hashable) and value in {level}


def _fit(values: Indices, labels: Indices, ordered: bool) -> _Fit | None:
    """Give each value its commonest label. Return None if that misses too many rows.

    If the values are ordered, neighbours with one label form one piece, so that the rule carries over to new values.
    """
    sizes, width = np.bincount(labels), labels.max() + 1
    pairs, counts = np.unique(values * width + labels, return_counts=True)
    order = np.lexsort((-counts, pairs // width))
    best = order[np.diff(pairs[order] // width, prepend=-1) > 0]
    exceptions = len(labels) - counts[best].sum()
    if exceptions > _EXCEPTIONS * (len(labels) - sizes.max()):
        return None
    pieces = pairs[best] % width
    surprise = -np.log(np.maximum(sizes, 1) / len(labels))
    explained = counts[best] @ surprise[pieces] - _log_choose(len(labels), exceptions)
    cuts = 0.0
    if ordered:
        pieces = pieces[np.diff(pieces, prepend=-1) != 0]
        cuts = _log_choose(len(best) - 1, len(pieces) - 1)
    return _Fit(len(pieces) <= int(np.count_nonzero(sizes)), cuts + surprise[pieces].sum(), explained)


def _log_choose(total: int, chosen: int) -> float:
    return float(-math.log(total + 1) - betaln(total - chosen + 1, chosen + 1))
