"""What an audit returns."""

from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from cfsolve.analysis.audit.report.page import audit_fragment, write_page
from cfsolve.analysis.audit.report.terminal import audit_text
from cfsolve.analysis.audit.tables import Tables
from cfsolve.errors import CfsolveError
from cfsolve.results.display import changes_text
from cfsolve.results.records.record import DIRECT, Record
from cfsolve.results.records.write import write_record
from cfsolve.results.restore import all_results, results_at
from cfsolve.results.result import Results


class Audit:
    """Columns ending in `low` and `high` are proof bounds, and those with `ci` are 95% sampling intervals."""

    def __init__(self, record: Record) -> None:
        assert record.header.grouping is not None
        self.record = record
        self.grouping = record.header.grouping
        self._tables = Tables(record)

    @property
    def reference(self) -> Any:
        """The group that gaps are measured from."""
        return self._label(self.grouping.reference)

    @cached_property
    def by_group(self) -> pd.DataFrame:
        return self._tables.by_group()

    @cached_property
    def overall(self) -> pd.Series:
        """The columns of `by_group`, for all rows together."""
        return self._tables.overall()

    @cached_property
    def gaps(self) -> pd.DataFrame:
        """By group and measure, the difference from the reference, and the ratio to it."""
        return self._tables.gaps()

    def curve(self, costs: ArrayLike | None = None) -> pd.DataFrame:
        """By group and cost, the share of the denied who have recourse for no more than that."""
        if costs is not None and pd.to_numeric(pd.Series(np.ravel(costs)), errors="coerce").isna().any():
            raise CfsolveError(f"The costs are {costs!r:.80}. Give numbers.")
        return self._tables.curve(costs)

    @cached_property
    def by_cost(self) -> pd.DataFrame:
        """By group and way of counting cost, the burden and its gap. `reversal` marks a gap that changes sign."""
        return self._tables.by_cost()

    @cached_property
    def features(self) -> pd.DataFrame:
        """By group and feature, the share of the denied whose cheapest plan changes it."""
        return self._tables.features()

    @cached_property
    def importance(self) -> pd.DataFrame:
        """As `features`, for all rows together: CERTIFAI's feature importance."""
        return self._tables.importance()

    @cached_property
    def plan_sizes(self) -> pd.DataFrame:
        """By group, how many of the plans that were found have each number of changes."""
        return self._tables.plan_sizes()

    @cached_property
    def certifai(self) -> pd.DataFrame:
        """CERScore and NCERScore, with the share of the denied whom they cover."""
        return self._tables.certifai()

    @cached_property
    def results(self) -> Results:
        """One for each row, in order. A row that failed is `unknown`, and solved by "failed"."""
        return all_results(self.record)

    @cached_property
    def direct_dependence(self) -> pd.DataFrame:
        """The denied rows that would be accepted if only their sensitive features differed."""
        return self.first_direct(None)

    def first_direct(self, count: int | None) -> pd.DataFrame:
        """The first lines of `direct_dependence`."""
        result_arrays = self.record.result_arrays.get(DIRECT)
        positions = np.flatnonzero(result_arrays.answered if result_arrays else [])[:count]
        results = results_at(self.record, DIRECT, positions) if result_arrays else []
        return self._listed(positions, changes=[changes_text(result.changes) for result in results])

    @cached_property
    def failures(self) -> pd.DataFrame:
        """The rows that the model could not take or whose search failed, and why."""
        positions = sorted(self.record.errors)
        return self._listed(np.array(positions, dtype=np.intp), error=[self.record.errors[at] for at in positions])

    def save(self, path: str | PathLike[str]) -> None:
        """Write a record that `cfsolve.load_record` and `cfsolve.verify` read. It holds the rows."""
        write_record(self.record, path)

    def to_html(self, path: str | PathLike[str]) -> None:
        """Write the report, one file that needs no other."""
        write_page(self, path)

    def __repr__(self) -> str:
        return audit_text(self)

    def _repr_html_(self) -> str:
        return audit_fragment(self)

    def _label(self, group: int) -> Any:
        label = self.grouping.labels[group]
        return label if len(label) > 1 else label[0]

    def _listed(self, positions: NDArray[np.intp], **columns: list[str]) -> pd.DataFrame:
        groups = [self._label(group) for group in self.record.groups[positions].tolist()]
        return pd.DataFrame({"group": groups, **columns}, index=self.record.table.index[positions])
