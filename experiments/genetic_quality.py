"""The genetic backend, given only a function, against the proved optimum.

The search was tuned on credit_default, spambase, hmeq, adult and california_housing, with forests and XGBoost, and
one number on spambase's vote and adult's network. The rest are held out.
A row is left out unless its optimum is proved within 10 s.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor
from xgboost import XGBRegressor

import cfsolve
from experiments import data, hmeq, models, report

REGRESSORS = {"forest": RandomForestRegressor, "xgboost": XGBRegressor}
CASES = ("scores", "no-cap", "rules", "labels")  # All but the second have k=3, and all but the last get probabilities.
RULES = {
    "adult": [
        "if `education-num` > old(`education-num`) then age >= old(age) + 2",
        "if changed(`capital-gain`) then `hours-per-week` >= old(`hours-per-week`) + 5",
        "`capital-gain` + `capital-loss` <= 200 * `hours-per-week`",
    ],
    "credit_default": [
        "PAY_0 >= PAY_2 - 1",
        "if changed(PAY_0) then PAY_AMT1 >= old(PAY_AMT1) + 1000",
        "BILL_AMT1 + PAY_AMT1 <= 1.2 * LIMIT_BAL",
    ],
    "german": [
        "credit_amount <= 250 * duration",
        "if changed(checking_status) then credit_amount <= old(credit_amount) - 100",
    ],
}


class Exam(NamedTuple):
    """Rows with proved optima, and the model's method that the search may call."""

    title: tuple[str, str, str]
    method: Callable[[pd.DataFrame], Any]
    schema: Any
    rows: pd.DataFrame
    target: Any
    k: int | None
    optima: np.ndarray


class Grade(NamedTuple):
    ratios: np.ndarray  # These are the costs over the optima, and infinite where there was no answer.
    overhead: float  # This is the search's own time over the model's.

    @property
    def close(self) -> int:
        return int(np.sum(self.ratios <= 1.01))


class Timed:
    """A model as a plain function, with the processor time spent inside it."""

    def __init__(self, method: Callable[[pd.DataFrame], Any]) -> None:
        self.method, self.seconds = method, 0.0

    def __call__(self, rows: pd.DataFrame) -> Any:
        start = time.process_time()
        output = self.method(rows)
        self.seconds += time.process_time() - start
        return output


def pose(name: str, family: str, split: data.Split, count: int) -> tuple[Any, Any, pd.DataFrame]:
    """A fitted model, a target, and rows that miss it."""
    regression = name == "california_housing"
    if regression:
        model = REGRESSORS[family](n_estimators=100, max_depth=6, n_jobs=1, random_state=0)
    else:
        model = models.estimator(family, "100x6")
    if family not in REGRESSORS or len(split.train.select_dtypes(exclude="number").columns):
        model = models.pipeline(model)
    if regression:
        low = float(split.y_train.median())
        model.fit(split.train, split.y_train)
        return model, cfsolve.Between(low), split.test[model.predict(split.test) < low].head(count)
    model.fit(split.train, pd.factorize(split.y_train, sort=True)[0])
    if data.SOURCES[name].favourable is None:
        return model, None, split.test.head(count)
    return model, 1, models.denied(model, split.test, count)


def schema_for(name: str, case: str, train: pd.DataFrame) -> Any:
    """The schema of a case, or None if the set has no rules for it."""
    if case != "rules":
        return cfsolve.Schema.infer(train)
    if name == "hmeq":
        return hmeq.schema(train)
    return cfsolve.Schema.infer(train, rules=RULES[name]) if name in RULES else None


def each_exam(options: argparse.Namespace) -> Iterator[Exam]:
    for (name, features, outcome), family in product(data.each_set(options.sets, options.data), options.families):
        if family not in REGRESSORS and (name == "california_housing" or features.isna().any(axis=None)):
            continue
        # XGBoost refuses some characters in names.
        split = data.split(features.rename(columns=lambda column: column.replace("[", "bracket")), outcome)
        model, target, rows = pose(name, family, split, options.rows)
        for case in options.cases:
            schema, k = schema_for(name, case, split.train), None if case == "no-cap" else 3
            if schema is None or (case == "labels" and not hasattr(model, "predict_proba")):
                continue
            exact = cfsolve.Explainer(model, schema).explain_many(rows, target, k, backend="exact", n_jobs=1)
            kept = np.array([result.status == "optimal" for result in exact])
            optima = np.array([result.cost for result in exact])[kept]
            method = model.predict if case == "labels" else getattr(model, "predict_proba", model.predict)
            yield Exam((name, family, case), method, schema, rows[kept], target, k, optima)


def grade(exam: Exam, evaluations: int, seed: int = 0) -> Grade:
    function = Timed(exam.method)
    explainer = cfsolve.Explainer(function, exam.schema)
    explainer.explain(exam.rows.head(1), exam.target, exam.k, max_evaluations=100)  # compiles
    function.seconds, start = 0.0, time.process_time()
    results = explainer.explain_many(
        exam.rows, exam.target, exam.k, n_jobs=1, time_limit=None, max_evaluations=evaluations, seed=seed
    )
    own = time.process_time() - start - function.seconds
    costs, bounds = np.array([(result.cost, result.lower_bound) for result in results]).T
    if (costs < exam.optima * (1 - 2e-6) - 2e-6).any() or (bounds > exam.optima * (1 + 2e-6) + 2e-6).any():
        raise SystemExit("A cost or a bound contradicts the proved optimum.")
    return Grade(costs / exam.optima, own / function.seconds)


def parser(description: str | None, sets: list[str], rows: int) -> argparse.ArgumentParser:
    result = data.parser(description, sets)
    result.add_argument("--families", nargs="+", choices=[*REGRESSORS, "mlp", "vote"], default=list(REGRESSORS))
    result.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    result.add_argument("--rows", type=int, default=rows, help="rows per model")
    result.add_argument("--evaluations", type=int, default=10_000)
    return result


def main() -> None:
    options = parser(__doc__, sorted(data.SOURCES), rows=100).parse_args()
    report.start_table("Data", "Model", "Case", "Within 1%", "Unanswered", "Worst ratio", "Own time / model's")
    for exam in each_exam(options):
        found = grade(exam, options.evaluations)
        answered = found.ratios[found.ratios < np.inf]
        counts = f"{found.close}/{len(found.ratios)}", len(found.ratios) - len(answered)
        report.line(*exam.title, *counts, f"{answered.max(initial=1):.2f}", f"{found.overhead:.2f}")
    report.print_setting(models.libraries(options.families))


if __name__ == "__main__":
    main()
