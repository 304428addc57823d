"""What an audit measures of a set of rows. A new measure is a property of `Cohort` and an entry in `MEASURES`."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cfsolve.analysis.audit.estimates import Mean, Median, Sample, Share, with_least_mean, with_least_median
from cfsolve.results.records.record import MAIN, Record
from cfsolve.results.records.result_arrays import FEASIBLE, INFEASIBLE, OPTIMAL, UNKNOWN
from cfsolve.support.arrays import Flags, Floats, Indices

MEASURES = ("denial_rate", "locked_out", "recourse", "burden", "median_burden", "changes")
COST_MEASURES = ("burden", "median_burden")


class Outcomes:
    """What became of each row under one of a record's questions, as arrays over all the rows."""

    def __init__(self, record: Record, name: str = MAIN) -> None:
        found, question = record.result_arrays[name], record.header.questions[name]
        self.failed, self.denied = ~record.result_arrays[MAIN].asked, record.result_arrays[MAIN].denied
        self.has_plan = self.denied & found.answered
        self.optimal = self.denied & (found.status == OPTIMAL)
        self.infeasible = self.denied & (found.status == INFEASIBLE)
        self.unknown = self.denied & (found.status == UNKNOWN)
        self.undecided = self.denied & found.undecided
        self.n_changes = found.changed.sum(axis=1).astype(np.float64)
        self.cost, self.lower_bound = found.cost, found.lower_bound
        # Where fewer changes come first, the best plan may cost more than the one that was found.
        may_rise = (found.status == FEASIBLE) & (self.n_changes > 1) & (question.minimize == "changes")
        self.upper_bound = np.where(may_rise, np.inf, found.cost)
        free = sum(feature.mutable for feature in question.schema.features)
        self.most_changes = free if question.k is None else min(question.k, free)
        # The interval of any group's mean cost allows for an unseen plan as dear as the dearest in the audit.
        self.dearest = max(self.cost[self.has_plan].max(initial=0.0), self.lower_bound[self.unknown].max(initial=0.0))


@dataclass(frozen=True)
class Cohort:
    """Some of an audit's rows, such as one group's, with a weight for each."""

    outcomes: Outcomes
    rows: Indices
    weights: Floats

    @classmethod
    def of(cls, outcomes: Outcomes, rows: Indices) -> "Cohort":
        """Return the cohort in which every row counts once."""
        return cls(outcomes, rows, np.ones(len(rows)))

    def count(self, which: Flags) -> int:
        """Count the cohort's rows in a mask over all the rows."""
        return int(which[self.rows].sum())

    def measure(self, name: str) -> Mean:
        estimate: Mean = getattr(self, name)
        return estimate

    def _sample(self, values: Floats | Flags, among: Flags | None = None) -> Sample:
        kept = slice(None) if among is None else among[self.rows]
        return Sample(values[self.rows[kept]].astype(np.float64), self.weights[kept], self.rows[kept])

    def _share(self, surely: Flags, maybe: Flags, among: Flags | None = None) -> Share:
        return Share(self._sample(surely, among), self._sample(surely | maybe, among))

    @cached_property
    def denial_rate(self) -> Share:
        return self._share(self.outcomes.denied, self.outcomes.failed)

    @cached_property
    def locked_out(self) -> Share:
        """The share of all the rows that is denied and has no recourse."""
        return self._share(self.outcomes.infeasible, self.outcomes.unknown | self.outcomes.failed)

    @cached_property
    def recourse(self) -> Share:
        return self._share(self.outcomes.has_plan, self.outcomes.unknown, self.outcomes.denied)

    @cached_property
    def burden(self) -> Mean:
        return Mean(with_least_mean(*self._lower_bounds), self._upper_bounds, ceiling=self.outcomes.dearest)

    @cached_property
    def median_burden(self) -> Median:
        return Median(with_least_median(*self._lower_bounds), self._upper_bounds)

    @property
    def _lower_bounds(self) -> tuple[Sample, Sample]:
        """The least costs of the rows that have a plan, and of those that may have one."""
        bounds = self.outcomes.lower_bound
        return self._sample(bounds, self.outcomes.has_plan), self._sample(bounds, self.outcomes.unknown)

    @property
    def _upper_bounds(self) -> Sample:
        return self._sample(self.outcomes.upper_bound, self.outcomes.has_plan | self.outcomes.unknown)

    @cached_property
    def changes(self) -> Mean:
        """The mean number of changes. An undecided row's best plan has anything from one to the cap."""
        outcomes = self.outcomes
        fewest = np.where(outcomes.optimal, outcomes.n_changes, 1.0)
        most = np.where(outcomes.optimal, outcomes.n_changes, outcomes.most_changes)
        lowest = with_least_mean(self._sample(fewest, outcomes.has_plan), self._sample(fewest, outcomes.unknown))
        highest = with_least_mean(self._sample(-most, outcomes.has_plan), self._sample(-most, outcomes.unknown))
        ceiling = min(outcomes.most_changes, 2 * most[outcomes.has_plan | outcomes.unknown].max(initial=1.0))
        return Mean(lowest, highest.negated(), floor=1.0, ceiling=ceiling)

    def within(self, costs: Floats) -> tuple[Indices, Indices]:
        """Count for each cost the rows that surely have recourse for no more, and those that may."""
        outcomes = self.outcomes
        least = np.where(outcomes.optimal, outcomes.cost, outcomes.lower_bound)
        surely = np.sort(self._sample(outcomes.upper_bound, outcomes.has_plan).values)
        maybe = np.sort(self._sample(least, outcomes.has_plan | outcomes.unknown).values)
        return np.searchsorted(surely, costs, side="right"), np.searchsorted(maybe, costs, side="right")

    def typical_row(self) -> int | None:
        """Return the position of the row whose plan has the median cost, if any row has a plan."""
        plans = self._sample(self.outcomes.cost, self.outcomes.has_plan)
        return int(plans.rows[np.argsort(plans.values, kind="stable")[(plans.size - 1) // 2]]) if plans.size else None
