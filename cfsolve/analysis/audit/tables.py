"""An audit's figures as tables."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from cfsolve.analysis.audit.measures import Denied, Figure, difference, share
from cfsolve.analysis.audit.sampling import wilson
from cfsolve.analysis.audit.spread import mean_distance_within
from cfsolve.problem.costs import Costs
from cfsolve.problem.target import Between
from cfsolve.results.records.data_hash import as_numbers
from cfsolve.results.records.record import DIRECT, MAIN, Record
from cfsolve.results.records.result_arrays import FEASIBLE, INFEASIBLE, OPTIMAL, UNKNOWN
from cfsolve.schema import Numeric

SMALL = 30  # rows behind a figure, below which its sampling interval is rough
_ENDS = ("low", "high", "ci_low", "ci_high")
_OF_THE_DENIED = ("recourse", "burden", "median_burden", "changes")
_CURVE_POINTS = 200
_ROUNDING = 1e-9


class Tables:
    def __init__(self, record: Record) -> None:
        assert record.header.grouping is not None
        self._record, self._grouping, self._main = record, record.header.grouping, record.result_arrays[MAIN]
        self._is_denied = self._main.denied
        order = np.argsort(record.groups, kind="stable")
        self._members = np.split(order, np.bincount(record.groups, minlength=len(self._grouping.labels)).cumsum()[:-1])

    def _denied(self, name: str, members: list[NDArray[np.intp]]) -> list[Denied]:
        result_arrays, question = self._record.result_arrays[name], self._record.header.questions[name]
        return [Denied(result_arrays.take(rows[self._is_denied[rows]]), question, g) for g, rows in enumerate(members)]

    @cached_property
    def _groups(self) -> list[Denied]:
        return self._denied(MAIN, self._members)

    @cached_property
    def _everyone(self) -> Denied:
        return self._denied(MAIN, [np.arange(len(self._is_denied))])[0]

    def _frame(self, lines: list[tuple[int, Any, dict[Any, Any]]], level: str | None) -> pd.DataFrame:
        """Each line is a group, its key within the group, and the columns."""
        names, labels = list(self._grouping.names), self._grouping.labels
        if level is None and len(names) == 1:
            index = pd.Index([labels[g][0] for g, _, _ in lines], name=names[0], tupleize_cols=False)
        else:
            # Levels in order of appearance keep the index sorted for look-ups, whatever the labels.
            keys = [labels[g] + (() if level is None else (key,)) for g, key, _ in lines]
            names += [] if level is None else [f"{level}_" if level in names else level]
            parts = [pd.Index([key[i] for key in keys], tupleize_cols=False).factorize() for i in range(len(names))]
            index = pd.MultiIndex([each for _, each in parts], [codes for codes, _ in parts], names=names)
        return pd.DataFrame([columns for _, _, columns in lines], index=index)

    def _figures(self, rows: NDArray[np.intp], denied: Denied) -> dict[str, Figure]:
        failed = int((~self._main.asked[rows]).sum())
        rate = share(len(denied), len(denied) + failed, len(rows))
        return {"denial_rate": rate} | {name: getattr(denied, name) for name in _OF_THE_DENIED}

    def _line(self, rows: NDArray[np.intp], denied: Denied) -> dict[str, Any]:
        direct = self._direct(rows[self._is_denied[rows]])
        line: dict[str, Any] = {
            "n": len(rows),
            "n_denied": len(denied),
            "n_undecided": denied.count(FEASIBLE, UNKNOWN),
            "n_no_recourse": denied.count(INFEASIBLE),
            "n_failed": int((~self._main.asked[rows]).sum()),
        }
        for name, figure in self._figures(rows, denied).items():
            line |= _columns(name, figure)
        line |= {"n_filling": int(self._fills[rows].sum()), "n_direct_low": direct[0], "n_direct_high": direct[1]}
        small = len(rows) < SMALL or (len(denied) > 0 and denied.count(OPTIMAL, FEASIBLE) < SMALL)
        return line | {"small": small, "note": "; ".join(_notes(line, small))}

    def _direct(self, denied: NDArray[np.intp]) -> tuple[int, int]:
        if DIRECT not in self._record.result_arrays:
            return 0, 0
        result_arrays, schema = self._record.result_arrays[DIRECT], self._record.header.schema
        # A feature with no listed values, such as free text, could not be tried, so nothing is ruled out.
        untried = any(schema[name].locked for name in self._grouping.frozen)
        ruled_out = 0 if untried else int((result_arrays.status[denied] == INFEASIBLE).sum())
        return int(result_arrays.answered[denied].sum()), len(denied) - ruled_out

    @cached_property
    def _fills(self) -> NDArray[np.bool_]:
        """The rows whose plan fills in a missing value."""
        table, changed = self._record.table, self._main.changed
        fills = np.zeros(len(table), dtype=np.bool_)
        for f, feature in enumerate(self._record.header.schema.features):
            if feature.fillable and isinstance(feature, Numeric):
                fills |= changed[:, f] & np.isnan(as_numbers(table[feature.name]))
            elif feature.fillable:
                fills |= changed[:, f] & table[list(feature.columns)].isna().any(axis=1).to_numpy()
        return fills

    def by_group(self) -> pd.DataFrame:
        pairs = enumerate(zip(self._members, self._groups, strict=True))
        return self._frame([(g, None, self._line(rows, denied)) for g, (rows, denied) in pairs], None)

    def overall(self) -> pd.Series:
        return pd.Series(self._line(np.arange(len(self._is_denied)), self._everyone), name="overall")

    def gaps(self) -> pd.DataFrame:
        figures = [self._figures(rows, denied) for rows, denied in zip(self._members, self._groups, strict=True)]
        reference = self._grouping.reference
        lines = [
            (g, name, _gap(figure, figures[reference][name], g == reference))
            for g, by_name in enumerate(figures)
            for name, figure in by_name.items()
        ]
        return self._frame(lines, "measure")

    def by_cost(self) -> pd.DataFrame:
        questions, reference = self._record.header.questions, self._grouping.reference
        by_cost = {
            question.cost: self._groups if name == MAIN else self._denied(name, self._members)
            for name, question in questions.items()
            if name != DIRECT
        }
        lines = []
        for g in range(len(self._members)):
            gaps = {
                cost: _gap(groups[g].burden, groups[reference].burden, g == reference)
                for cost, groups in by_cost.items()
            }
            reversal = {+1, -1} <= {_proved_sign(gap) for gap in gaps.values()}
            for cost, groups in by_cost.items():
                own = _columns("recourse", groups[g].recourse) | _columns("burden", groups[g].burden)
                lines.append((g, cost, own | gaps[cost] | {"reversal": reversal}))
        return self._frame(lines, "cost")

    def curve(self, costs: ArrayLike | None) -> pd.DataFrame:
        points = self._curve_costs() if costs is None else np.unique(np.asarray(costs, dtype=np.float64))
        lines = []
        for g, denied in enumerate(self._groups):
            surely, maybe = denied.within(points)
            total = len(denied) or np.nan
            ends = surely / total, maybe / total, wilson(surely, len(denied))[0], wilson(maybe, len(denied))[1]
            lines += [
                (g, cost, dict(zip(_ENDS, values, strict=True)))
                for cost, *values in np.column_stack([points, *ends]).tolist()
            ]
        return self._frame(lines, "cost")

    def _curve_costs(self) -> NDArray[np.float64]:
        found = self._everyone.result_arrays
        steps = np.unique(np.concatenate([[0.0], found.cost[found.answered], found.lower_bound[found.undecided]]))
        if len(steps) <= _CURVE_POINTS:
            return steps
        dense = np.quantile(steps, np.linspace(0, 1, _CURVE_POINTS // 2), method="nearest")
        return np.union1d(dense, np.linspace(0, steps[-1], _CURVE_POINTS // 2))

    def _importance(self, denied: Denied) -> Iterator[tuple[Any, dict[str, Any]]]:
        changed, undecided = denied.result_arrays.changed, denied.count(FEASIBLE, UNKNOWN)
        plans, proved = changed.sum(axis=0), changed[denied.result_arrays.status == OPTIMAL].sum(axis=0)
        for f, feature in enumerate(self._record.header.schema.features):
            if feature.mutable:
                figure = share(proved[f], proved[f] + undecided, len(denied))
                yield feature.name, {"n_plans": int(plans[f])} | dict(zip(_ENDS, figure, strict=False))

    def features(self) -> pd.DataFrame:
        lines = [(g, *line) for g, denied in enumerate(self._groups) for line in self._importance(denied)]
        return self._frame(lines, "feature").reindex(columns=["n_plans", *_ENDS])

    def importance(self) -> pd.DataFrame:
        lines = dict(self._importance(self._everyone))
        index = pd.Index(list(lines), name="feature", tupleize_cols=False)
        frame = pd.DataFrame(list(lines.values()), index=index, columns=["n_plans", *_ENDS])
        return frame.sort_values("n_plans", ascending=False, kind="stable")

    def plan_sizes(self) -> pd.DataFrame:
        sizes = [denied.n_changes[denied.result_arrays.answered].astype(np.intp) for denied in self._groups]
        most = max(each.max(initial=1) for each in sizes)
        counts = [dict(enumerate(np.bincount(each, minlength=most + 1)[1:], 1)) for each in sizes]
        return self._frame([(g, None, each) for g, each in enumerate(counts)], None).rename_axis(columns="changes")

    def certifai(self) -> pd.DataFrame:
        header, taken = self._record.header, self._main.asked
        outcomes = (
            self._is_denied if isinstance(header.questions[MAIN].target, Between) else self._main.predictions[:, 0]
        )
        classes = pd.factorize(outcomes[taken], use_na_sentinel=False)[0]
        costs = Costs(header.schema.features, header.questions[MAIN].cost)
        spread = mean_distance_within(self._record.table[taken], classes, costs) or np.nan
        score = np.array(self._everyone.burden[:4])
        lines = {"CERScore": score, "NCERScore": score / spread, "recourse": self._everyone.recourse[:4]}
        return pd.DataFrame.from_dict(lines, orient="index", columns=list(_ENDS)).rename_axis("measure")


def _columns(name: str, figure: Figure) -> dict[str, float]:
    return {f"{name}_{end}": getattr(figure, end) for end in _ENDS}


def _gap(figure: Figure, reference: Figure, is_reference: bool) -> dict[str, float]:
    if is_reference:
        nothing = np.nan if np.isnan(figure.low) else 0.0
        return dict.fromkeys(("difference", *_ENDS), nothing) | dict.fromkeys(("ratio_low", "ratio_high"), nothing + 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = np.divide([figure.low, figure.high], [reference.high, reference.low])
    gap = dict(zip(_ENDS, difference(figure, reference)[:4], strict=True))
    is_point = figure.is_point and reference.is_point
    gap = {"difference": figure.high - reference.high if is_point else np.nan} | gap
    return gap | {"ratio_low": ratios[0], "ratio_high": ratios[1]}


def _proved_sign(gap: dict[str, float]) -> int:
    """Equal burdens can differ by rounding, which is no gap."""
    return int(gap["ratio_low"] > 1 + _ROUNDING) - int(gap["ratio_high"] < 1 - _ROUNDING)


def _notes(line: dict[str, Any], small: bool) -> Iterator[str]:
    if not line["n"]:
        yield "no rows"
        return
    if not line["n_denied"]:
        yield "nobody denied"
    elif line["n_no_recourse"] == line["n_denied"]:
        yield "nobody has recourse"
    if small:
        yield f"small: fewer than {SMALL} {'rows' if line['n'] < SMALL else 'plans'}"
    yield from (f"{line[f'n_{what}']:,} {what}" for what in ("undecided", "failed") if line[f"n_{what}"])
