"""What plans `Schema.suggest` leads to with no other keyword, beside `Schema.infer`, and how long it takes.

A move goes against the data if the feature's rank correlation with the outcome has the other sign and a p-value under
0.05. The protected attributes are listed here, so that neither check shares anything with `suggest`.
"""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import spearmanr
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

import cfsolve
from experiments import data, models, report

PROTECTED = {
    "hmeq": set(),
    "german": {"personal_status", "age", "foreign_worker"},
    "credit_default": {"SEX", "AGE", "MARRIAGE"},
    "adult": {"sex", "race", "age", "native-country", "marital-status", "relationship"},
    "compas": {"race", "sex", "age"},
}


def trends(features: pd.DataFrame, wanted: pd.Series) -> dict[str, float]:
    """Return the sign of each number's trend, or 0 if it has none."""
    tests = {
        name: spearmanr(column, wanted, nan_policy="omit") for name, column in features.select_dtypes("number").items()
    }
    return {str(name): np.sign(test.statistic) * (test.pvalue < 0.05) for name, test in tests.items()}


def count_plans(results: Sequence[Any], protected: set[str], signs: dict[str, float]) -> list[Any]:
    plans = [result.changes for result in results if result.changes]
    against = [
        {name for name in plan.keys() & signs if np.sign(plan[name][1] - plan[name][0]) * signs[name] < 0}
        for plan in plans
    ]
    names = ", ".join(sorted(set().union(*against)))
    return [
        f"{len(plans)}/{len(results)} ({len(plans) / len(results):.0%})",
        models.count_proved(results),
        sum(not protected.isdisjoint(plan) for plan in plans),
        f"{sum(map(bool, against))}{f' ({names})' * bool(names)}",
    ]


def fitted(family: str, size: str, train: pd.DataFrame, wanted: pd.Series) -> Any:
    """Return the usual pipeline, which also imputes if the estimator takes no missing values."""
    model = models.pipeline(models.estimator(family, size))
    if family == "logistic":
        model = make_pipeline(model[0], SimpleImputer(strategy="median"), model[-1])
    return model.fit(train, wanted)


def wide_table(rows: int, columns: int) -> tuple[pd.DataFrame, pd.Series]:
    """Return amounts, counts, sparse columns and categories, with a ratio, a sum, a recoding and an order planted."""
    random = np.random.default_rng(0)
    kinds = [
        lambda: random.lognormal(8, 0.6, rows).round(2),
        lambda: random.poisson(2, rows),
        lambda: random.normal(size=rows),
        lambda: random.integers(1, 5000, rows) * (random.random(rows) < 0.05),
        lambda: np.where(random.random(rows) < 0.1, np.nan, random.integers(0, 900, rows)),
        lambda: random.choice(list("abcdef"), rows),
    ]
    table = pd.DataFrame({f"x{i}": kinds[i % len(kinds)]() for i in range(columns - 4)})
    planted = {
        "ratio": (table["x0"] / table["x6"]).round(3),
        "total": table["x12"] + table["x18"],
        "code": table["x5"].map(ord),
        "part": random.binomial(table["x1"], 0.5),
    }
    return table.assign(**planted), table["x2"] + random.normal(size=rows) > 0


def time_a_wide_table(rows: int, columns: int) -> None:
    table, wanted = wide_table(rows, columns)
    start = time.process_time()
    schema, seconds = models.timed(cfsolve.Schema.suggest, table, wanted)
    found = [each.subject for each in schema.evidence if each.keyword in ("derived", "groups", "rules")]
    report.note(f"{rows:,} rows of {columns} columns: {seconds:.1f} s ({time.process_time() - start:.1f} s of CPU).")
    report.note(f"Relations found, of 4 planted: {', '.join(map(str, found))}.")


def main() -> None:
    parser = data.parser(__doc__, ["hmeq", "german", "credit_default"])
    models.add_options(parser, ["forest", "xgboost", "logistic"], "100x6", rows=200)
    parser.add_argument("-k", type=int, default=3)
    parser.add_argument("--table", nargs=2, type=int, default=[100_000, 100], metavar=("ROWS", "COLUMNS"))
    options = parser.parse_args()
    report.start_table(
        "Data", "Model", "Schema", "With a plan", "Proved", "Change a protected attribute", "Go against the data"
    )
    for name, features, outcome in data.each_set(options.sets, options.data):
        train, test, y_train, _ = data.split(features, outcome)
        schemas = {"infer": cfsolve.Schema.infer(train), "suggest": cfsolve.Schema.suggest(train, y_train == 1)}
        signs = trends(train, y_train)
        for family in options.families:
            model = fitted(family, options.sizes[0], train, y_train)
            rows = models.denied(model, test, options.rows)
            for method, schema in schemas.items():
                results = cfsolve.Explainer(model, schema).explain_many(rows, target=1, k=options.k, n_jobs=1)
                counts = count_plans(results, PROTECTED.get(name, set()), signs)
                report.line(name, models.title(family, options.sizes[0]), method, *counts)
    time_a_wide_table(*options.table)
    report.print_setting(models.libraries(options.families))


if __name__ == "__main__":
    main()
