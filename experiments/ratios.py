"""One `explain` with three ratios that share sources, against the same row on a model fitted without them."""

import time
from statistics import median
from typing import Any

import numpy as np
import pandas as pd
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

import cfsolve
from experiments import data, models, report

RATIOS = {
    "hmeq": {"ltv": "LOAN / VALUE", "cltv": "(LOAN + MORTDUE) / VALUE", "loan_share": "LOAN / (LOAN + MORTDUE)"},
    "credit_default": {
        "utilisation": "BILL_AMT1 / LIMIT_BAL",
        "paid_of_limit": "PAY_AMT1 / LIMIT_BAL",
        "paid_of_bill": "PAY_AMT1 / BILL_AMT2",
    },
}


def with_ratios(table: pd.DataFrame, formulas: dict[str, str], digits: int | None) -> pd.DataFrame:
    """Return the table with the ratios, which are missing where they are not finite."""
    ratios = pd.DataFrame({name: table.eval(text) for name, text in formulas.items()}).replace(
        [np.inf, -np.inf], np.nan
    )
    return table.join(ratios if digits is None else ratios.round(digits))


def fitted(family: str, size: str, train: pd.DataFrame, outcome: pd.Series) -> Any:
    model = models.pipeline(models.estimator(family, size))
    if family.startswith(("logistic", "mlp")):
        model = make_pipeline(model[0], SimpleImputer(strategy="median"), model[-1])
    return model.fit(train, outcome)


def explained(explainer: Any, rows: pd.DataFrame, **question: Any) -> tuple[list[Any], list[float]]:
    """Return each row's result and its seconds of CPU, after a warm-up."""
    explainer.explain(rows.tail(1), **question)
    results, seconds = [], []
    for i in range(len(rows)):
        row, start = rows.iloc[[i]], time.process_time()
        results.append(explainer.explain(row, **question))
        seconds.append(time.process_time() - start)
    return results, seconds


def refuted(results: list[Any], others: list[Any]) -> list[Any]:
    """Return the rows for which one route has a plan under the other's bound."""
    pairs = zip(results, others, strict=True)
    return [a.index for a, b in pairs if min(a.cost, b.cost) * (1 + 2e-6) + 2e-6 < max(a.lower_bound, b.lower_bound)]


def main() -> None:
    parser = data.parser(__doc__, list(RATIOS))
    models.add_options(parser, ["xgboost", "forest", "logistic"], "100x6", rows=100)
    parser.add_argument("-k", type=int, default=3)
    parser.add_argument("--cap", type=float, default=10, help="seconds per row")
    parser.add_argument("--digits", type=int, help="round the ratios in the data to this many decimals")
    parser.add_argument("--against", choices=["cpsat", "genetic"], help="fail if this backend contradicts a proof")
    options = parser.parse_args()
    question = {"target": 1, "k": options.k, "time_limit": options.cap}
    report.start_table("Data", "Model", "Median without", "Median with", "Ratio", "Slowest", "Proved", "Use a ratio")
    for name, features, outcome in data.each_set(options.sets, options.data):
        train, test, y_train, _ = data.split(with_ratios(features, RATIOS[name], options.digits), outcome)
        plain, schema = list(features.columns), cfsolve.Schema.infer(train, derived=RATIOS[name])
        for family in options.families:
            model, without = (fitted(family, options.sizes[0], table, y_train) for table in (train, train[plain]))
            rows = models.denied(model, test[without.predict(test[plain]) != 1], options.rows)
            explainer = cfsolve.Explainer(model, schema)
            _, baseline = explained(cfsolve.Explainer(without, train[plain]), rows[plain], **question)
            results, seconds = explained(explainer, rows, backend="exact", **question)
            report.line(
                name,
                models.title(family, options.sizes[0]),
                *map(report.duration, (median(baseline), median(seconds))),
                f"{median(seconds) / median(baseline):.1f}",
                report.duration(max(seconds)),
                models.count_proved(results),
                sum(bool(result.effects) for result in results),
            )
            if options.against:
                others, _ = explained(explainer, rows, backend=options.against, **question)
                report.note(f"{options.against} proves {models.count_proved(others)}.")
                if wrong := refuted(results, others):
                    raise SystemExit(f"The routes disagree on the rows {wrong}.")
    report.print_setting(models.libraries(options.families))


if __name__ == "__main__":
    main()
