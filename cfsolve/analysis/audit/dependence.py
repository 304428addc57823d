"""Reads from a record which denied rows would be accepted if only their sensitive features differed."""

import numpy as np

from cfsolve.results.display import changes_text
from cfsolve.results.records.record import DIRECT, MAIN, Crossing, Record
from cfsolve.results.records.result_arrays import INFEASIBLE
from cfsolve.results.restore import results_at
from cfsolve.support.arrays import Indices


class DirectDependence:
    """This marks the denied rows that other sensitive values `surely` get accepted, and those that they `maybe` do.

    They come from the search in which only sensitive features change. That search may stop within a row's own band,
    so where groups are bands, the rows come from the flips, which only try other bands.
    """

    def __init__(self, record: Record) -> None:
        assert record.header.grouping is not None
        self._record = record
        self.surely = self.maybe = np.zeros(len(record.table), dtype=np.bool_)
        self._crossings: dict[int, Crossing] | None = None
        if DIRECT not in record.result_arrays:
            return
        found, denied = record.result_arrays[DIRECT], record.result_arrays[MAIN].denied
        # A feature with no listed values, such as free text, could not be searched, so nothing is ruled out.
        is_unsearched = any(record.header.schema[name].locked for name in record.header.grouping.frozen)
        self.surely = denied & found.answered
        self.maybe = denied if is_unsearched else denied & (found.status != INFEASIBLE)
        if record.flips is not None and record.flips.crossings is not None:
            self._crossings = {crossing.row: crossing for crossing in record.flips.crossings}
            self.surely = np.isin(np.arange(len(denied)), list(self._crossings))
            is_exact = all(each.exact for each in record.flips.counts)
            self.maybe = self.surely if is_exact else self.surely | self.maybe

    def changes(self, positions: Indices) -> list[str]:
        """Describe a change that gets each of these rows accepted."""
        if self._crossings is not None:
            return [self._described(self._crossings[position]) for position in positions.tolist()]
        results = results_at(self._record, DIRECT, positions) if len(positions) else []
        return [changes_text(result.changes) for result in results]

    def _described(self, crossing: Crossing) -> str:
        table, features = self._record.table, self._record.header.schema.features
        columns = [column for f in crossing.features for column in features[f].columns]
        pairs = {name: (table[name].iloc[crossing.row], table[name].iloc[crossing.donor]) for name in columns}
        return changes_text({name: (old, new) for name, (old, new) in pairs.items() if str(old) != str(new)})
