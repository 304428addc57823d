"""An audit's figures as tables. `Audit` says what each one holds."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cfsolve.analysis.audit.dependence import DirectDependence
from cfsolve.analysis.audit.estimates import share_of
from cfsolve.analysis.audit.gaps import ADJUSTED_BUDGET, GAPS_BUDGET, Line, Standardiser, gap, proved_sign, tail_for
from cfsolve.analysis.audit.measures import MEASURES, Cohort, Outcomes
from cfsolve.analysis.audit.profiles import Profile, find_profiles
from cfsolve.analysis.audit.sampling import Figure, wilson
from cfsolve.analysis.audit.spread import mean_distance_within
from cfsolve.problem.costs import Costs
from cfsolve.problem.target import Between
from cfsolve.results.records.data_hash import as_numbers
from cfsolve.results.records.record import DIRECT, MAIN, FlipCount, Record, RecordedEffect
from cfsolve.schema import Numeric
from cfsolve.support.arrays import Flags, Floats, Indices

SMALL = 30  # A figure with fewer rows behind it is flagged.
_CURVE_POINTS = 200


class AuditTables:
    """Works out each table from the record when it is first asked for. Groups are numbered as the record has them."""

    def __init__(self, record: Record) -> None:
        assert record.header.grouping is not None
        self.record, self.grouping = record, record.header.grouping
        self.question = record.header.questions[MAIN]
        self.outcomes = Outcomes(record)
        ends = np.bincount(record.groups, minlength=len(self.grouping.labels)).cumsum()
        members = np.split(np.argsort(record.groups, kind="stable"), ends[:-1])
        self.cohorts = [Cohort.of(self.outcomes, rows) for rows in members]
        self.everyone = Cohort.of(self.outcomes, np.arange(len(record.groups)))
        self.tail = tail_for(GAPS_BUDGET, self.cohorts)

    def label(self, group: int) -> Any:
        """Return what the user calls a group: a value, or a tuple of them if there are several names."""
        label = self.grouping.labels[group]
        return label if len(label) > 1 else label[0]

    def frame(self, lines: list[tuple[int, Any, dict[Any, Any]]], level: str | None = None) -> pd.DataFrame:
        """Build a table indexed by group. Each line has a group, its key in the further `level`, and the columns."""
        names, labels = list(self.grouping.names), self.grouping.labels
        if level is None and len(names) == 1:
            index = pd.Index([labels[g][0] for g, _, _ in lines], name=names[0], tupleize_cols=False)
        elif level is None:
            index = _multi_index([labels[g] for g, _, _ in lines], names)
        else:
            names.append(f"{level}_" if level in names else level)
            index = _multi_index([(*labels[g], key) for g, key, _ in lines], names)
        return pd.DataFrame([columns for _, _, columns in lines], index=index)

    def by_measure(self, by_group: dict[int, dict[str, Line]]) -> pd.DataFrame:
        lines = [(g, name, line) for g, measures in by_group.items() for name, line in measures.items()]
        return self.frame(lines, "measure")

    def listed(self, positions: Indices, **columns: list[str]) -> pd.DataFrame:
        """Build a table of some of the audited rows, with their groups."""
        groups = [self.label(group) for group in self.record.groups[positions].tolist()]
        return pd.DataFrame({"group": groups, **columns}, index=self.record.table.index[positions])

    @cached_property
    def direct(self) -> DirectDependence:
        return DirectDependence(self.record)

    @cached_property
    def group_lines(self) -> list[Line]:
        return [self._line(cohort) for cohort in self.cohorts]

    @cached_property
    def overall(self) -> Line:
        return self._line(self.everyone)

    def _line(self, cohort: Cohort) -> Line:
        outcomes = self.outcomes
        line: Line = {
            "n": len(cohort.rows),
            "n_denied": cohort.count(outcomes.denied),
            "n_undecided": cohort.count(outcomes.undecided),
            "n_no_recourse": cohort.count(outcomes.infeasible),
            "n_failed": cohort.count(outcomes.failed),
        }
        for name in MEASURES:
            line |= _columns(name, cohort.measure(name).figure)
        line["n_filling"] = cohort.count(self._fills)
        line["n_direct_low"], line["n_direct_high"] = cohort.count(self.direct.surely), cohort.count(self.direct.maybe)
        line["small"] = line["n"] < SMALL or (line["n_denied"] > 0 and cohort.count(outcomes.has_plan) < SMALL)
        return line | {"note": "; ".join(_notes(line))}

    @cached_property
    def _fills(self) -> Flags:
        """Which rows have a plan that fills in a missing value or a special code."""
        table, changed = self.record.table, self.record.result_arrays[MAIN].changed
        fills = np.zeros(len(table), dtype=np.bool_)
        for f, feature in enumerate(self.question.schema.features):
            if feature.fillable and isinstance(feature, Numeric):
                numbers = as_numbers(table[feature.name])
                fills |= changed[:, f] & (np.isnan(numbers) | np.isin(numbers, feature.special))
            elif feature.fillable:
                for part in feature.parts:
                    column = table[part.name]
                    fills |= changed[:, f] & (column.isna() | column.isin(part.special)).to_numpy(dtype=np.bool_)
        return fills

    @cached_property
    def gaps(self) -> dict[int, dict[str, Line]]:
        reference = self.cohorts[self.grouping.reference]
        return {g: _gaps(cohort, reference, self.tail) for g, cohort in enumerate(self.cohorts)}

    @cached_property
    def adjusted_gaps(self) -> dict[int, dict[str, Line]]:
        assert self.record.strata is not None
        standardiser = Standardiser(self.record.strata, self.cohorts[self.grouping.reference])
        tail, by_group = tail_for(ADJUSTED_BUDGET, self.cohorts), {}
        for g, cohort in enumerate(self.cohorts):
            own, reference, coverage = standardiser.pair(cohort)
            by_group[g] = {name: line | {"coverage": coverage} for name, line in _gaps(own, reference, tail).items()}
        return by_group

    @cached_property
    def by_cost(self) -> dict[int, dict[str, Line]]:
        cohorts = {self.question.cost: self.cohorts}
        for name, question in self.record.header.questions.items():
            if name not in (MAIN, DIRECT):
                outcomes = Outcomes(self.record, name)
                cohorts[question.cost] = [Cohort.of(outcomes, cohort.rows) for cohort in self.cohorts]
        by_group = {}
        for g in range(len(self.cohorts)):
            lines = {cost: self._burden_line(each[g], each[self.grouping.reference]) for cost, each in cohorts.items()}
            reversal = {+1, -1} <= set(map(proved_sign, lines.values()))
            by_group[g] = {cost: line | {"reversal": reversal} for cost, line in lines.items()}
        return by_group

    def _burden_line(self, cohort: Cohort, reference: Cohort) -> Line:
        line = gap(cohort.burden, reference.burden, self.tail)
        del line["significant"]  # The other costs have no share in the budget of false findings.
        return _columns("recourse", cohort.recourse.figure) | _columns("burden", cohort.burden.figure) | line

    @property
    def flip_counts(self) -> tuple[FlipCount, ...]:
        return self.record.flips.counts if self.record.flips else ()

    def flips(self) -> pd.DataFrame:
        counts = self.flip_counts
        index = _multi_index([(self.label(each.source), self.label(each.to)) for each in counts], ["from", "to"])
        dtypes = {"n": int, "n_gain": int, "n_loss": int, "exact": bool}
        columns = {name: [getattr(each, name) for each in counts] for name in dtypes}
        return pd.DataFrame(columns, index=index).astype(dtypes)

    @cached_property
    def unproved_profiles(self) -> list[Profile]:
        return find_profiles(self.record.table, self.question.schema, self.outcomes.infeasible)

    @property
    def profiles(self) -> list[Profile]:
        proved = self.record.proofs.profiles if self.record.proofs else ()
        return [each._replace(proved=each.text in proved) for each in self.unproved_profiles]

    @property
    def effects(self) -> tuple[RecordedEffect, ...]:
        return self.record.proofs.effects if self.record.proofs else ()

    def curve(self, costs: ArrayLike | None) -> pd.DataFrame:
        points = self._curve_costs() if costs is None else np.unique(np.asarray(costs, dtype=np.float64))
        lines = []
        for g, cohort in enumerate(self.cohorts):
            (surely, maybe), denied = cohort.within(points), cohort.count(self.outcomes.denied)
            total = denied or np.nan
            ends = surely / total, maybe / total, wilson(surely, denied)[0], wilson(maybe, denied)[1]
            lines += [
                (g, cost, Figure(*values)._asdict()) for cost, *values in np.column_stack([points, *ends]).tolist()
            ]
        return self.frame(lines, "cost")

    def _curve_costs(self) -> Floats:
        outcomes = self.outcomes
        steps = np.unique(np.r_[0.0, outcomes.cost[outcomes.has_plan], outcomes.lower_bound[outcomes.undecided]])
        if len(steps) <= _CURVE_POINTS:
            return steps
        dense = np.quantile(steps, np.linspace(0, 1, _CURVE_POINTS // 2), method="nearest")
        return np.union1d(dense, np.linspace(0, steps[-1], _CURVE_POINTS // 2))

    @cached_property
    def _changed(self) -> Flags:
        return self.record.result_arrays[MAIN].changed

    def feature_lines(self, cohort: Cohort) -> dict[Any, Line]:
        """Return, for each feature that may change, the share of the denied whose cheapest plan changes it."""
        changed, outcomes = self._changed[cohort.rows], self.outcomes
        plans, proved = changed.sum(axis=0), changed[outcomes.optimal[cohort.rows]].sum(axis=0)
        undecided, denied = cohort.count(outcomes.undecided), cohort.count(outcomes.denied)
        return {
            feature.name: {"n_plans": int(plans[f]), **share_of(proved[f], proved[f] + undecided, denied)._asdict()}
            for f, feature in enumerate(self.question.schema.features)
            if feature.mutable
        }

    def features(self) -> pd.DataFrame:
        lines = [(g, *line) for g, cohort in enumerate(self.cohorts) for line in self.feature_lines(cohort).items()]
        return self.frame(lines, "feature").reindex(columns=["n_plans", *Figure._fields])

    def importance(self) -> pd.DataFrame:
        lines = self.feature_lines(self.everyone)
        index = pd.Index(list(lines), name="feature", tupleize_cols=False)
        frame = pd.DataFrame(list(lines.values()), index=index, columns=["n_plans", *Figure._fields])
        return frame.sort_values("n_plans", ascending=False, kind="stable")

    def plan_sizes(self) -> pd.DataFrame:
        sizes = self.outcomes.n_changes.astype(np.intp)
        counts = [np.bincount(sizes[cohort.rows], minlength=sizes.max(initial=1) + 1)[1:] for cohort in self.cohorts]
        lines = [(g, None, dict(enumerate(each, 1))) for g, each in enumerate(counts)]
        return self.frame(lines).rename_axis(columns="changes")

    def certifai(self) -> pd.DataFrame:
        main = self.record.result_arrays[MAIN]
        decisions = self.outcomes.denied if isinstance(self.question.target, Between) else main.predictions[:, 0]
        classes = pd.factorize(decisions[main.asked], use_na_sentinel=False)[0]
        costs = Costs(self.question.schema.features, self.question.cost)
        spread = mean_distance_within(self.record.table[main.asked], classes, costs) or np.nan
        score = np.array(self.everyone.burden.figure)
        lines = {"CERScore": score, "NCERScore": score / spread, "recourse": np.array(self.everyone.recourse.figure)}
        return pd.DataFrame.from_dict(lines, orient="index", columns=list(Figure._fields)).rename_axis("measure")


def _multi_index(keys: list[tuple[Any, ...]], names: list[Any]) -> pd.MultiIndex:
    """Build an index whose levels are in order of appearance, which keeps it sorted whatever the labels are."""
    parts = [pd.Index([key[i] for key in keys], tupleize_cols=False).factorize() for i in range(len(names))]
    return pd.MultiIndex([levels for _, levels in parts], [codes for codes, _ in parts], names=names)


def _gaps(cohort: Cohort, reference: Cohort, tail: float) -> dict[str, Line]:
    return {name: gap(cohort.measure(name), reference.measure(name), tail) for name in MEASURES}


def _columns(name: str, figure: Figure) -> dict[str, float]:
    return {f"{name}_{end}": value for end, value in figure._asdict().items()}


def _notes(line: Line) -> Iterator[str]:
    if not line["n"]:
        yield "no rows"
        return
    if not line["n_denied"]:
        yield "nobody denied"
    elif line["n_no_recourse"] == line["n_denied"]:
        yield "nobody has recourse"
    if line["small"]:
        yield f"small: fewer than {SMALL} {'rows' if line['n'] < SMALL else 'plans'}"
    yield from (f"{line[f'n_{what}']:,} {what}" for what in ("undecided", "failed") if line[f"n_{what}"])
