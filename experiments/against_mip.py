"""A batch of rows on a ReLU network, against a big-M MIP of the same problem on HiGHS. Fails if they contradict.

The MIP has a binary for each unit that can change sign (Fischetti and Jo, 2018), with bounds that use the cap on
changes (Tjeng, Xiao and Tedrake, 2019). It has our steps, bounds and cost, and only its solve is timed.
It takes the rows one by one until its budget is spent. Our time for a row is given for a batch of just those rows, and
for a batch of all. A row that the MIP leaves unproved counts as the cap, and marks its line with ≥.
"""

from collections import Counter
from statistics import geometric_mean
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

from experiments import data, models, report

LEAST_LOGIT = 1e-6  # HiGHS meets a constraint only to within its tolerance.
TOLERANCE = 1e-4  # Costs that are this close are equal.


class Mip:
    """Variables and constraints, which are added one at a time. A sum is a dict of coefficients by variable."""

    def __init__(self) -> None:
        self.variables: list[tuple[float, float, bool, float]] = []
        self.constraints: list[tuple[dict[int, float], float, float]] = []
        self.one = self.variable(1, 1)

    def variable(self, low: float = 0, high: float = 1, whole: bool = False, cost: float = 0) -> int:
        self.variables.append((low, high, whole, cost))
        return len(self.variables) - 1

    def require(self, terms: dict[int, float], low: float = -np.inf, high: float = np.inf) -> None:
        self.constraints.append((terms, low, high))

    def solve(self, seconds: float) -> tuple[Any, float]:
        low, high, whole, cost = np.array(self.variables, dtype=float).T
        sums, *ends = zip(*self.constraints, strict=True)
        entries = [(value, i, variable) for i, terms in enumerate(sums) for variable, value in terms.items()]
        values, *places = zip(*entries, strict=True)
        constraint = LinearConstraint(sparse.csr_array((values, places), shape=(len(sums), len(cost))), *ends)
        options = {"time_limit": seconds, "mip_rel_gap": 1e-6}
        return models.timed(
            milp, cost, integrality=whole, bounds=Bounds(low, high), constraints=constraint, options=options
        )


class Move(NamedTuple):
    """One feature's variables, with what each adds to the first layer for each unit of its value."""

    changed: list[int]
    effects: dict[int, np.ndarray]
    extremes: np.ndarray  # The feature can add each of these rows, and nothing outside their hull.
    steps: int | None = None


def first_layer(model: Any, rows: pd.DataFrame) -> np.ndarray:
    return model[0].transform(rows) @ model[-1].coefs_[0] + model[-1].intercepts_[0]


def add_feature(mip: Mip, model: Any, row: pd.DataFrame, feature: Any) -> Move:
    own = row[feature.name].iloc[0]

    def effects_of(values: list[Any]) -> np.ndarray:
        return first_layer(model, row.iloc[[0] * len(values)].assign(**{feature.name: values})) - first_layer(
            model, row
        )

    if hasattr(feature, "categories"):
        extremes = effects_of(list(feature.categories))
        chosen = [mip.variable(0, category != own, whole=True, cost=1) for category in feature.categories]
        mip.require(dict.fromkeys(chosen, 1), high=1)
        return Move(chosen, dict(zip(chosen, extremes, strict=True)), extremes)
    (first, last), step, span = feature.index_bounds, float(feature.grid.step), feature.span
    # The shift is in units of the range. A feature that is kept has 0 steps, whether or not its value is on the grid.
    changed, steps = mip.variable(whole=True), mip.variable(min(first, 0), max(last, 0), whole=True)
    up, down = mip.variable(0, np.inf, cost=1), mip.variable(0, np.inf, cost=1)
    mip.require({steps: 1, changed: -first}, low=0)
    mip.require({steps: 1, changed: -last}, high=0)
    mip.require({up: span / step, down: -span / step, steps: -1, changed: own / step}, 0, 0)
    lowest, highest, across = effects_of([first * step, last * step, own + span])
    return Move([changed], {up: across, down: -across}, np.array([lowest, highest]), steps)


def add_units(mip: Mip, effects: dict[int, np.ndarray], low: np.ndarray, high: np.ndarray) -> list[int]:
    """Return a variable for each unit of one layer, whose arguments lie between `low` and `high`."""
    outputs = []
    for unit, (least, most) in enumerate(zip(low, high, strict=True)):
        outputs.append(output := mip.variable(max(least, 0), max(most, 0)))
        excess = {output: 1} | {variable: -effect[unit] for variable, effect in effects.items()}
        if least >= 0:
            mip.require(excess, 0, 0)
        elif most > 0:
            active = mip.variable(whole=True)
            mip.require(excess, low=0)
            mip.require(excess | {active: -least}, high=-least)
            mip.require({output: 1, active: -most}, high=0)
    return outputs


def solve_row(model: Any, schema: Any, row: pd.DataFrame, k: int | None, cap: float) -> tuple[Any, Any, float]:
    """Return HiGHS's result, the changed row if it has one, and the seconds."""
    mip, network, own = Mip(), model[-1], first_layer(model, row)[0]
    moves = {feature: add_feature(mip, model, row, feature) for feature in schema}
    if k is not None:
        mip.require({variable: 1 for move in moves.values() for variable in move.changed}, high=k)
    effects = {mip.one: own} | {variable: each for move in moves.values() for variable, each in move.effects.items()}
    low, high = (
        own
        + sign
        * np.sort([(sign * move.extremes).max(axis=0, initial=0) for move in moves.values()], axis=0)[::-1][:k].sum(
            axis=0
        )
        for sign in (-1, 1)
    )
    for weights, bias in zip(network.coefs_[1:], network.intercepts_[1:], strict=True):
        effects = {mip.one: bias} | dict(zip(add_units(mip, effects, low, high), weights, strict=True))
        low, high = np.maximum(low, 0), np.maximum(high, 0)
        middle, radius = (low + high) / 2 @ weights + bias, (high - low) / 2 @ np.abs(weights)
        low, high = middle - radius, middle + radius
    mip.require({variable: effect[0] for variable, effect in effects.items()}, low=LEAST_LOGIT)
    result, seconds = mip.solve(cap)
    if result.x is None:
        return result, None, seconds
    changes = {}
    for feature, move in moves.items():
        for chosen in np.flatnonzero(result.x[move.changed] > 0.5):
            steps = None if move.steps is None else round(result.x[move.steps])
            changes[feature.name] = feature.categories[chosen] if steps is None else float(feature.grid.values(steps))
    return result, row.assign(**changes), seconds


def verdict(ours: Any, result: Any, answer: pd.DataFrame | None, row: pd.DataFrame, fitted: models.Fitted) -> str:
    """Price the MIP's answer here, and hold each side's answer against the other's bound."""
    cost = np.inf
    if answer is not None and fitted.model.predict(answer)[0] == 1:
        pairs = [(each, row[each.name].iloc[0], answer[each.name].iloc[0]) for each in fitted.explainer.schema]
        cost = sum(
            old != new if hasattr(each, "categories") else abs(new - old) / each.span for each, old, new in pairs
        )
    if cost < ours.lower_bound - 2e-6 * max(cost, 1):
        return "below our bound"
    if result.status not in (0, 2) or ours.status not in models.PROVED:
        return "unproved"
    if answer is not None and cost == np.inf:
        return "MIP invalid"
    return "equal" if cost == ours.cost or abs(cost - ours.cost) <= TOLERANCE else "MIP dearer"


def main() -> None:
    parser = data.parser(__doc__)
    parser.add_argument("--layers", dest="sizes", nargs="+", default=["100", "64,32"], help="hidden layers")
    parser.add_argument("--rows", type=int, default=200, help="denied rows per model")
    parser.add_argument("-k", nargs="+", type=int, default=[3, 0], help="0 stands for no cap")
    parser.add_argument("--cap", type=float, default=30, help="seconds per row")
    parser.add_argument("--budget", type=float, default=60, help="the MIP's seconds per model and k")
    options = parser.parse_args()
    options.families = [f"mlp:{layers}" for layers in options.sizes]
    options.sizes = ["default"]
    report.start_table(
        "Data", "Model", "k", "MIP", "Same rows", "Ratio", "All rows", "Ratio", "MIP proved", "cfsolve proved", "Costs"
    )
    ratios, faults = [], 0
    for fitted in models.each_pipeline(options):
        for k in (each or None for each in options.k):
            solved: list[tuple[Any, Any, float]] = []
            while len(solved) < len(fitted.rows) and sum(seconds for *_, seconds in solved) < options.budget:
                row = fitted.rows.iloc[[len(solved)]]
                solved.append(solve_row(fitted.model, fitted.explainer.schema, row, k, options.cap))
            rows = fitted.rows.head(len(solved))
            results, ours = models.timed_batch(fitted.explainer, rows, target=1, k=k, time_limit=options.cap)
            verdicts = Counter(
                verdict(results[i], result, answer, rows.iloc[[i]], fitted)
                for i, (result, answer, _) in enumerate(solved)
            )
            theirs = np.mean([min(seconds, options.cap) for *_, seconds in solved])
            proved = sum(result.status in (0, 2) for result, *_ in solved)
            everything, in_bulk = models.timed_batch(
                fitted.explainer, fitted.rows, target=1, k=k, time_limit=options.cap
            )
            ratios.append((theirs / ours, theirs / in_bulk))
            faults += verdicts["below our bound"]
            mark = "≥ " if proved < len(rows) else ""
            report.line(
                *(fitted.data_name, fitted.title, k or "no cap", report.duration(theirs)),
                *(report.duration(ours), f"{mark}{theirs / ours:,.0f}"),
                *(report.duration(in_bulk), f"{mark}{theirs / in_bulk:,.0f}"),
                *(f"{proved}/{len(rows)}", models.count_proved(everything)),
                ", ".join(f"{count} {name}" for name, count in verdicts.items()),
            )
    same, every = map(geometric_mean, zip(*ratios, strict=True))
    print(f"\nGeometric mean of the ratios: {same:,.0f} on the same rows, and {every:,.0f} on all rows.")
    report.print_setting(["scipy"])
    if faults:
        raise SystemExit(f"{faults} of the MIP's valid answers cost less than our proved bound.")


if __name__ == "__main__":
    main()
