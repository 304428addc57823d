"""Sets one audit against another: a candidate model beside the current one, or this period beside the last."""

import numpy as np
import pandas as pd

from cfsolve.analysis.audit.gaps import CHANGES_BUDGET, Line, change_in_gap, tail_for
from cfsolve.analysis.audit.measures import COST_MEASURES, MEASURES, Cohort
from cfsolve.analysis.audit.tables import AuditTables
from cfsolve.errors import CfsolveError, listing
from cfsolve.results.records.data_hash import as_numbers, value_codes
from cfsolve.schema import Numeric
from cfsolve.support.arrays import Indices


def changes_in_gaps(own: AuditTables, other: AuditTables) -> dict[int, dict[str, Line]]:
    """Return the lines of `Audit.against` by group and measure. Both audits' gaps are from this one's reference."""
    matched = _matched_groups(own, other)
    nobody = Cohort.of(other.outcomes, np.empty(0, dtype=np.intp))
    pairs = [(cohort, other.cohorts[matched[g]] if g in matched else nobody) for g, cohort in enumerate(own.cohorts)]
    reference = pairs[own.grouping.reference]
    if not len(reference[1].rows):
        known = [other.label(g) for g, cohort in enumerate(other.cohorts) if len(cohort.rows)]
        raise CfsolveError(
            f"The other audit has no rows in the reference group {own.label(own.grouping.reference)!r}; its groups "
            f"are {listing(known)}. Audit both by the same sensitive features, with a reference that both have."
        )
    pairing, tail = _pairing(own, other, matched), tail_for(CHANGES_BUDGET, own.cohorts)
    # Burdens under different costs have different units.
    measures = [name for name in MEASURES if name not in COST_MEASURES or own.question.cost == other.question.cost]
    return {
        g: {
            name: change_in_gap(
                (now.measure(name), before.measure(name)),
                (reference[0].measure(name), reference[1].measure(name)),
                pairing,
                tail,
            )
            for name in measures
        }
        for g, (now, before) in enumerate(pairs)
    }


def _matched_groups(own: AuditTables, other: AuditTables) -> dict[int, int]:
    """Return, for each of this audit's groups that the other has too, its number there."""
    names, other_names = own.grouping.names, other.grouping.names
    order = [other_names.index(name) for name in names] if set(names) == set(other_names) else range(len(other_names))
    position = {tuple(label[part] for part in order): g for g, label in enumerate(other.grouping.labels)}
    return {g: position[label] for g, label in enumerate(own.grouping.labels) if label in position}


def _pairing(own: AuditTables, other: AuditTables, matched: dict[int, int]) -> Indices | None:
    """Return for each of the other's rows its position in this audit, or None unless they are the same rows.

    Rows are the same if their labels, their groups and the columns that both models take agree. Labels alone would
    not do, since two periods are often both numbered from 0.
    """
    table, other_table = own.record.table, other.record.table
    shared = [name for name in table.columns if name in other_table.columns]
    if len(table) != len(other_table) or not shared:
        return None
    if table.index.equals(other_table.index) or not table.index.is_unique:
        pairing = np.arange(len(table))
    else:
        pairing = table.index.to_flat_index().get_indexer(other_table.index.to_flat_index())
    their_groups = np.array([matched.get(g, -1) for g in range(len(own.cohorts))])[own.record.groups]
    if len(set(pairing.tolist()) - {-1}) < len(table) or (their_groups[pairing] != other.record.groups).any():
        return None
    numeric = {each.name for each in own.question.schema._axes if isinstance(each, Numeric)}
    for name in shared:
        if not _agree(table[name].iloc[pairing], other_table[name], name in numeric):
            return None
    return pairing


def _agree(first: pd.Series, second: pd.Series, is_numeric: bool) -> bool:
    """Tell whether two columns hold the same values, whatever their dtypes."""
    if is_numeric:
        return np.allclose(as_numbers(first), as_numbers(second), rtol=1e-6, atol=0, equal_nan=True)
    codes = value_codes(pd.Series([*first.tolist(), *second.tolist()], dtype=object))
    return bool((codes[: len(first)] == codes[len(first) :]).all())
