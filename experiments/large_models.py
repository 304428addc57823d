"""XGBoost with 1,000 trees of depth 8, on easy and hard questions.

label        credit_default: the favourable class, no cap on changes
hard         the same with a probability of at least 0.9, k=5
hard-no-cap  the same with no cap
infeasible   the same with k=2 and the bills and payments frozen, which many rows cannot meet
between      california_housing: a predicted value from 300,000 to 301,000, k=3
ten-classes  california_housing in deciles (ten trees a round): the ninth decile, k=3
"""

import argparse
import statistics
from collections import Counter
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from xgboost import XGBClassifier, XGBRegressor

import cfsolve
from experiments import data, models, report


class Case(NamedTuple):
    task: str
    target: Any
    k: int | None
    frozen: slice = slice(0)  # by position, since OpenML names the columns differently


SETS = {"binary": "credit_default", "regression": "california_housing", "deciles": "california_housing"}
CONFIDENT = cfsolve.Probability(1, at_least=0.9)
CASES = {
    "label": Case("binary", 1, None),
    "hard": Case("binary", CONFIDENT, 5),
    "hard-no-cap": Case("binary", CONFIDENT, None),
    "infeasible": Case("binary", CONFIDENT, 2, frozen=slice(5, 23)),
    "between": Case("regression", cfsolve.Between(300_000, 301_000), 3),
    "ten-classes": Case("deciles", 8, 3),
}


@cache
def fitted(task: str, folder: Path | None, trees: int, depth: int) -> tuple[Any, pd.DataFrame, pd.DataFrame]:
    """The pipeline, its training rows, and held-out rows that are denied (or, for houses, valued low)."""
    features, outcome = data.load(SETS[task], folder)
    if task == "deciles":
        outcome, trees = pd.qcut(outcome, 10, labels=False), max(1, trees // 10)
    train, test, y_train, _ = data.split(features, outcome)
    kind = XGBRegressor if task == "regression" else XGBClassifier
    model = models.pipeline(kind(n_estimators=trees, max_depth=depth, n_jobs=1)).fit(train, y_train)
    return model, train, test[model.predict(test) < {"binary": 1, "regression": 300_000, "deciles": 8}[task]]


def measure(name: str, options: argparse.Namespace) -> None:
    case = CASES[name]
    model, train, rows = fitted(case.task, options.data, options.trees, options.depth)
    schema = cfsolve.Schema.infer(train, immutable=list(train.columns[case.frozen]))
    explainer, reading = models.timed(cfsolve.Explainer, model, schema)
    explainer.explain(rows.tail(1), target=case.target, k=1, time_limit=options.cap)
    results, times = [], []
    for i in range(min(options.rows, len(rows))):
        question = {"target": case.target, "k": case.k, "time_limit": options.cap}
        result, seconds = models.timed(explainer.explain, rows.iloc[[i]], **question)
        results.append(result)
        times.append(seconds)
        if sum(times) >= options.budget:
            break
    statuses = Counter(str(result.status) for result in results)
    report.line(
        name,
        *map(report.duration, [reading, statistics.median(times), statistics.mean(times), max(times)]),
        models.count_proved(results),
        ", ".join(f"{count} {status}" for status, count in statuses.most_common()),
    )


def main() -> None:
    parser = data.parser(__doc__, sets=())
    parser.add_argument("--cases", nargs="+", choices=CASES, default=["label", "hard", "infeasible"])
    parser.add_argument("--trees", type=int, default=1000)
    parser.add_argument("--depth", type=int, default=8)
    parser.add_argument("--rows", type=int, default=100)
    parser.add_argument("--cap", type=float, default=10, help="seconds per row")
    parser.add_argument("--budget", type=float, default=20, help="start no new row after these seconds; or inf")
    options = parser.parse_args()
    report.start_table("Case", "Reading the model", "Median", "Mean", "Slowest", "Proved", "Statuses")
    for name in options.cases:
        measure(name, options)
    print(f"\n{options.trees:,} trees of depth {options.depth}; each row cut off at {options.cap:g} s.")
    report.print_setting(["xgboost"])


if __name__ == "__main__":
    main()
