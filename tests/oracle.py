"""Brute force: list every allowed row and ask the model. Shares no code with the package.

    oracle = Oracle(model, data, immutable=["age"])     # the keywords of Schema.infer
    truth = oracle.solve(data.iloc[[0]], target=1, k=2)
    truth.optimum, truth.fewest, truth.valid_rows()
    assert_matches(result, truth)

Every grid value is listed, so keep the grids small.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

MAX_ROWS = 3_000_000


class Probability(NamedTuple):
    label: object
    at_least: float | None = None
    at_most: float | None = None


class Between(NamedTuple):
    low: float
    high: float


class Rule(NamedTuple):
    """`holds(new, old)` takes a frame of candidates and the row as a dict, and returns a mask."""

    text: str  # the same rule in the package's language; never read here
    reads: list
    holds: Callable
    reads_old: tuple = ()


class Derived(NamedTuple):
    """`compute(new, old)` takes a frame of floats and the row as a dict of floats, and returns the column."""

    text: str  # the same formula in the package's language; never read here
    reads: list  # the columns whose new values it takes, which may be earlier derived ones
    compute: Callable
    digits: int | None = None
    reads_old: tuple = ()


class Feature(NamedTuple):
    name: object
    kind: str
    columns: list


def decimal(value):
    """The shortest decimal that round-trips in the value's own dtype, exactly."""
    return Fraction(str(value))


def default_step(values):
    distinct = [decimal(value) for value in np.unique(values)]
    step = Fraction(1)
    span = distinct[-1] - distinct[0]
    while any(value % step for value in distinct) and step > span / 10_000:
        step /= 10
    return step


def rank(values, data):
    knots, which = np.unique(np.percentile(data, np.arange(101)), return_inverse=True)
    ranks = np.bincount(which, np.arange(101) / 100) / np.bincount(which)
    beyond = values - np.clip(values, knots[0], knots[-1])
    return np.interp(values, knots, ranks) + beyond / (np.ptp(data) or 1)


def dummy_groups(data):
    by_prefix = {}
    for column in data:
        if "_" in str(column) and data[column].isin([0, 1]).all():
            by_prefix.setdefault(column.rsplit("_", 1)[0], []).append(column)
    return {
        prefix: columns
        for prefix, columns in by_prefix.items()
        if len(columns) > 1 and data[columns].astype(int).sum(axis=1).max() <= 1
    }


def choose(sizes, k):
    """Every way to pick one option per feature with at most k picks other than option 0."""
    picks = np.zeros((1, 0), dtype=np.int32)
    for size in sizes:
        free = picks if k is None else picks[np.count_nonzero(picks, axis=1) < k]
        assert len(free) * size <= MAX_ROWS, "too many rows for brute force: use coarser steps or a lower k"
        kept = np.column_stack([picks, np.zeros(len(picks), np.int32)])
        options = np.tile(np.arange(1, size, dtype=np.int32), len(free))
        picks = np.vstack([kept, np.column_stack([np.repeat(free, size - 1, axis=0), options])])
    return picks


def _all_within(outputs, low, high):
    """As a user would write it, so that NumPy compares in each model's own precision."""
    return np.all([(float(low) <= each) & (each <= float(high)) for each in outputs], axis=0)


class Oracle:
    LISTS = ("immutable", "increase_only", "decrease_only", "fillable", "categorical", "rules")
    TABLES = ("ordinal", "groups", "bounds", "steps", "weights", "max_change", "choices", "transitions", "special")

    def __init__(self, model, data, *, cost="range", plausibility=None, classes=None, mutable=None, **given):
        self.models = model if isinstance(model, list) else [model]
        self.takes_arrays = isinstance(data, np.ndarray)
        self.data = pd.DataFrame(data)
        self.cost, self.plausibility, self.classes, self.mutable = cost, plausibility, classes, mutable
        for keyword in self.LISTS + self.TABLES:
            setattr(self, keyword, given.pop(keyword, [] if keyword in self.LISTS else {}))
        self.derived = given.pop("derived", {})
        assert set(given) <= {"labels", "units", "columnwise"}, f"unknown keywords {list(given)}"
        self.features = self._features()

    def solve(self, row, target=None, k=None):
        """Judge every allowed row within k of `row`, a one-row frame (or a 1-D array)."""
        row = pd.DataFrame([row]) if isinstance(row, np.ndarray) else row[self.data.columns]
        options, costs = zip(*(self._options(feature, row) for feature in self.features), strict=True)
        picks = choose([len(option) for option in options], k)
        parts = [option.take(picks[:, i]).reset_index(drop=True) for i, option in enumerate(options)]
        rows, row_with_derived = pd.concat(parts, axis=1), row.copy()
        changed = {column: picks[:, i] > 0 for i, feature in enumerate(self.features) for column in feature.columns}
        allowed = self._follow(rows, changed, row_with_derived)
        allowed &= self._obeys_rules(rows, changed, row_with_derived)
        rows, picks = rows.loc[allowed, self.data.columns].reset_index(drop=True), picks[allowed]
        cost = sum(feature_costs[picks[:, i]] for i, feature_costs in enumerate(costs))
        valid = self.meets(rows, target, row)
        if self.plausibility is not None:
            valid[1:] &= self.plausibility.predict(self._model_input(rows))[1:] == 1
        return Truth(self, row, target, options, picks, rows, cost, valid)

    def meets(self, rows, target, row):
        """Which rows meet the target under every model; `row` says what "any other class" excludes."""
        rows = self._model_input(rows)
        if isinstance(target, Probability):
            # An open end is no limit at all: a sum can round to over 1, and some models put out raw scores.
            low = -np.inf if target.at_least is None else target.at_least
            high = np.inf if target.at_most is None else target.at_most
            return _all_within([self._probability(model, rows, target.label) for model in self.models], low, high)
        if isinstance(target, Between):
            return _all_within([self._predict(model, rows) for model in self.models], target.low, target.high)
        outputs = np.array([self._predict(model, rows) for model in self.models])
        if target is None:
            return (outputs != self._predict(self.models[0], self._model_input(row))[0]).all(axis=0)
        wanted = target if isinstance(target, list) else [target]
        return np.any([outputs == label for label in wanted], axis=0).all(axis=0)

    def _model_input(self, rows):
        return rows.to_numpy() if self.takes_arrays else rows

    def _labels(self, model, n):
        return list(getattr(model, "classes_", range(n)) if self.classes is None else self.classes)

    def _predict(self, model, rows):
        output = np.asarray(getattr(model, "predict", model)(rows))
        if output.ndim == 2 and output.shape[1] > 1:
            return np.array(self._labels(model, output.shape[1]))[output.argmax(axis=1)]
        return output.ravel()

    def _probability(self, model, rows, label):
        output = np.asarray(getattr(model, "predict_proba", model)(rows))
        wanted = label if isinstance(label, list) else [label]
        return output[:, [each in wanted for each in self._labels(model, output.shape[1])]].sum(axis=1)

    def _features(self):
        declared = {*self.categorical, *self.ordinal}.union(*self.groups.values(), set(self.derived) & set(self.data))
        groups = dummy_groups(self.data.drop(columns=list(declared))) | self.groups
        grouped = set().union(*groups.values())
        singles = [
            Feature(name, self._kind(name), [name]) for name in self.data if name not in {*grouped, *self.derived}
        ]
        return singles + [Feature(name, "group", list(columns)) for name, columns in groups.items()]

    def _kind(self, column):
        dtype = self.data[column].dtype
        if column in self.categorical:
            return "categorical"
        if column in self.ordinal or getattr(dtype, "ordered", False):
            return "ordinal"
        return "numeric" if dtype.kind in "iuf" else "categorical"

    def _levels(self, column):
        levels = self.ordinal.get(column) or self.data[column].cat.categories
        return [level for level in levels if level not in self.special.get(column, [])]

    def _numbers(self, column):
        return self.data[column][self._has_values(self.data[[column]])].to_numpy()

    def _has_values(self, rows):
        """Which rows hold neither a missing value nor a special code."""
        known = rows.notna().all(axis=1)
        for column in set(rows) & set(self.special):
            known &= ~rows[column].isin(self.special[column])
        return known.to_numpy()

    def _options(self, feature, row):
        """The row's own value followed by every allowed new one, and what each costs."""
        names = {feature.name, *feature.columns}
        own = row[feature.columns].reset_index(drop=True)
        missing = not self._has_values(own)[0]
        frozen = names & set(self.immutable) or not (self.mutable is None or names & set(self.mutable))
        if frozen or (missing and not names & set(self.fillable)):
            return own, np.zeros(1)
        moves = self._domain(feature)
        moves = moves[self._has_values(moves)]
        if not missing:
            moves = moves[~same_values(moves, own)]
        for column in feature.columns:
            old = own[column].to_numpy()[0]
            mask = [self._may_move(column, old, new) for new in moves[column].to_numpy()]
            moves = moves[np.array(mask, dtype=bool)]
        weight = next((self.weights[name] for name in names if name in self.weights), 1)
        costs = np.ones(len(moves)) if missing else self._distances(feature, own, moves)
        if np.ndim(weight):
            weight = max(weight) if missing else np.take(weight, self._rises(feature, own, moves))
        return pd.concat([own, moves], ignore_index=True), np.r_[0, weight * costs]

    def _rises(self, feature, own, moves):
        """1 for each move up, and 0 for each move down."""
        place = self._levels(feature.name).index if feature.kind == "ordinal" else float
        return np.array([place(new) > place(own[feature.name][0]) for new in moves[feature.name]], dtype=int)

    def _domain(self, feature):
        name = feature.name
        if feature.kind in ("categorical", "group"):
            return self.data[feature.columns].dropna().drop_duplicates()
        if feature.kind == "ordinal":
            values = self._levels(name)
        else:
            numbers = self._numbers(name)
            step = decimal(self.steps[name]) if name in self.steps else default_step(numbers)
            low, high = self.bounds.get(name, (None, None))
            low = decimal(numbers.min() if low is None else low)
            high = decimal(numbers.max() if high is None else high)
            values = [float(i * step) for i in range(math.ceil(low / step), math.floor(high / step) + 1)]
        return pd.DataFrame({name: values}).astype(self.data[name].dtype)

    def _may_move(self, column, old, new):
        if column in self.choices and new not in self.choices[column]:
            return False
        ordinal = self._kind(column) == "ordinal"
        position = self._levels(column).index if ordinal else decimal
        low, high = self.bounds.get(column, (None, None))
        if (low is not None and position(new) < position(low)) or (high is not None and position(new) > position(high)):
            return False
        if pd.isna(old) or old in self.special.get(column, []):
            return True
        if new != old and new not in self.transitions.get(column, {}).get(old, [new]):
            return False
        if column not in (*self.increase_only, *self.decrease_only, *self.max_change):
            return True
        shift = position(new) - position(old)
        if (shift < 0 and column in self.increase_only) or (shift > 0 and column in self.decrease_only):
            return False
        limit = self.max_change.get(column)
        if isinstance(limit, str):
            return abs(shift) <= abs(position(old)) * decimal(limit.removesuffix("%")) / 100
        return limit is None or abs(shift) <= decimal(limit)

    def _distances(self, feature, own, moves):
        name = feature.name
        numeric_share = np.mean([other.kind == "numeric" for other in self.features])
        if feature.kind != "numeric":
            if self.cost == "certifai":
                return np.full(len(moves), 1 - numeric_share)
            if feature.kind != "ordinal":
                return np.ones(len(moves))
            levels = self._levels(name)
            shifts = [levels.index(new) - levels.index(own[name][0]) for new in moves[name]]
            return np.abs(shifts) / (len(levels) - 1)
        data, old, new = self._numbers(name).astype(float), float(own[name][0]), moves[name].to_numpy(float)
        if self.cost == "percentile":
            return np.abs(rank(new, data) - rank(old, data))
        span = np.ptp(data) or 1
        if self.cost == "squared":
            return ((new - old) / span) ** 2
        mad = np.median(np.abs(data - np.median(data))) or span
        return np.abs(new - old) / {"range": span, "mad": mad, "certifai": 1 / numeric_share}[self.cost]

    def _follow(self, rows, changed, row):
        """Add each derived column to `rows`, `changed` and `row`, and return which rows have allowed values."""
        allowed, touched = np.ones(len(rows), dtype=bool), dict(changed)
        for name, (_, reads, compute, digits, reads_old) in self.derived.items():
            old = {column: self._floats(row, [column]).iloc[0, 0] for column in reads_old}
            if name not in row:
                own = np.asarray(compute(self._floats(row, reads), old), dtype=float)
                row[name] = np.where(np.isfinite(own), own, np.nan)
            rows[name] = row[name].iloc[[0] * len(rows)].array
            features = [column for column in (*reads, *reads_old) if column in touched]
            touched[name] = np.any([touched[column] for column in features], axis=0)
            follows = touched[name] & self._has_values(rows[list(reads)]) & self._has_values(row[list(reads_old)])[0]
            if name in self.data:
                follows &= self._has_values(row[[name]])[0]
            with np.errstate(all="ignore"):
                values = np.asarray(compute(self._floats(rows, reads), old), dtype=float)
            values = values if digits is None else values.round(digits)
            allowed &= ~follows | np.isfinite(values)
            follows &= np.isfinite(values)
            rows.loc[follows, name] = pd.array(values[follows]).astype(rows[name].dtype)
            changed[name] = ~same_values(rows[[name]], row[[name]])
            low, high = self.bounds.get(name, (None, None))
            within = rows[name].between(-np.inf if low is None else low, np.inf if high is None else high)
            allowed &= ~changed[name] | (within.fillna(False).to_numpy(dtype=bool) & self._has_values(rows[[name]]))
        return allowed

    def _floats(self, rows, columns):
        return pd.DataFrame({c: rows[c].where(self._has_values(rows[[c]])).astype(float) for c in columns})

    def _obeys_rules(self, rows, changed, row):
        old = {column: row[column].iloc[0] for column in row}
        allowed = np.ones(len(rows), dtype=bool)
        for rule in self.rules:
            if not self._has_values(row[list(rule.reads_old)])[0]:
                continue
            binds = np.any([changed[column] for column in (*rule.reads, *rule.reads_old)], axis=0) & self._has_values(
                rows[list(rule.reads)]
            )
            allowed[binds] &= np.asarray(rule.holds(rows[binds], old), dtype=bool)
        return allowed


def same_values(rows, row):
    """Which rows equal the one-row frame exactly; missing equals missing."""
    left, right = (frame.to_numpy(object, copy=True) for frame in (rows, row))
    left[pd.isna(left)] = right[pd.isna(right)] = None
    return (left == right).all(axis=1)


@dataclass
class Truth:
    """Every allowed row within k. Line 0 is the unchanged row."""

    oracle: Oracle
    row: pd.DataFrame
    target: object
    options: tuple  # per feature, a frame of its values; the first is the row's own
    picks: np.ndarray  # lines x features, into `options`
    rows: pd.DataFrame
    cost: np.ndarray
    valid: np.ndarray

    @property
    def n_changes(self):
        return np.count_nonzero(self.picks, axis=1)

    @property
    def optimum(self):
        return self.cost[self.valid].min(initial=np.inf)

    @property
    def fewest(self):
        """The fewest changes of any valid row, or None."""
        return int(self.n_changes[self.valid].min()) if self.valid.any() else None

    @property
    def optimum_of_fewest(self):
        return self.cost[self.valid & (self.n_changes == self.fewest)].min(initial=np.inf)

    def changed(self, line):
        return frozenset(self.oracle.features[i].name for i in np.flatnonzero(self.picks[line]))

    def valid_rows(self):
        """The valid rows by line, cheapest first, with `cost` and `changed` (a set of feature names)."""
        lines = np.flatnonzero(self.valid)
        table = self.rows.iloc[lines].assign(cost=self.cost[lines], changed=list(map(self.changed, lines)))
        return table.sort_values("cost", kind="stable")

    def line_of(self, candidate):
        """The line that equals a one-row frame exactly, or None if it is not allowed within k."""
        matches = [same_values(option, candidate[option.columns]) for option in self.options]
        return self.line_of_picks([match.argmax() if match.any() else -1 for match in matches])

    def line_of_picks(self, picks):
        lines = np.flatnonzero((self.picks == picks).all(axis=1))
        return lines[0] if len(lines) else None


def assert_matches(result, truth, *, minimize="cost", proved=True):
    """Hold a result to the truth. With `proved=False` it may be undecided, but never wrong."""
    optimum = truth.optimum if minimize == "cost" else truth.optimum_of_fewest
    tolerance = 1e-6 * max(1, optimum) if truth.valid.any() else 0
    statuses = ["optimal" if truth.valid.any() else "infeasible"]
    if not proved:
        statuses += ["feasible", "unknown"]
    assert result.status in statuses, f"{result.status} at {result.cost}, but the optimum is {optimum}"
    assert 0 <= result.lower_bound <= optimum + tolerance, f"bound {result.lower_bound} exceeds {optimum}"
    if result.status in ("infeasible", "unknown"):
        assert (result.cost, result.counterfactual, dict(result.changes)) == (np.inf, None, {})
        assert (result.lower_bound == np.inf) == (result.status == "infeasible")
        return
    line = assert_sound_answer(result, truth)
    if result.status == "optimal":
        assert result.cost <= optimum + tolerance, f"cost {result.cost}, but the optimum is {optimum}"
        assert result.cost - result.lower_bound <= tolerance
        assert minimize == "cost" or truth.n_changes[line] == truth.fewest


def assert_sound_answer(result, truth):
    """The answer is valid, allowed, within k, priced and described rightly, with no needless change."""
    oracle, row, answer = truth.oracle, truth.row, result.counterfactual
    assert answer.shape == row.shape
    assert oracle.meets(answer, truth.target, row)[0], f"the model rejects {result.changes}"
    if oracle.takes_arrays:
        answer = answer.set_axis(row.columns, axis=1)
    assert answer.dtypes.to_dict() == row.dtypes.to_dict()
    line = truth.line_of(answer)
    assert line is not None, f"not allowed within k: {result.changes}"
    assert truth.valid[line], f"not valid: {result.changes}"
    assert result.cost == pytest.approx(truth.cost[line], rel=1e-6, abs=1e-6)
    assert len(result.changes) == truth.n_changes[line]
    for name in set(oracle.derived) & set(row):
        assert same_values(answer[[name]], truth.rows.loc[[line], [name]])[0], f"{name} does not follow its sources"
        assert (name in result.effects) != same_values(answer[[name]], row[[name]])[0]
    for i, feature in enumerate(oracle.features):
        old, new = (tuple(frame[column].iloc[0] for column in feature.columns) for frame in (row, answer))
        if not truth.picks[line, i]:
            assert repr(new) == repr(old), f"{feature.name} was not kept bit for bit"
            continue
        undone = truth.line_of_picks(np.where(np.arange(len(oracle.features)) == i, 0, truth.picks[line]))
        assert undone is None or not truth.valid[undone], f"the change to {feature.name} could be undone"
        if not oracle.takes_arrays:
            told = pd.DataFrame(list(result.changes[feature.name]), columns=feature.columns)
            told = told.astype(answer.dtypes[feature.columns])
            assert same_values(told, row[feature.columns])[0], f"wrong old value in {result.changes}"
            assert same_values(told, answer[feature.columns])[1], f"wrong new value in {result.changes}"
    return line
