"""The genetic backend, given only a function, against the proved optimum.

The search was tuned on credit_default, spambase, generated data, and the forests of adult and california_housing.
The other sets are held out.
"""

import time
from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor
from sklearn.neural_network import MLPClassifier
from xgboost import XGBRegressor

import cfsolve
from experiments import data, models, report

REGRESSORS = {"forest": RandomForestRegressor, "xgboost": XGBRegressor}
PERCEPTRON_CAPS = {"car": None, "drug200": 2}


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
    if len(split.train.select_dtypes(exclude="number").columns):
        model = models.pipeline(model)
    if regression:
        low = float(split.y_train.median())
        model.fit(split.train, split.y_train)
        return model, cfsolve.Between(low), split.test[model.predict(split.test) < low].head(count)
    model.fit(split.train, pd.factorize(split.y_train, sort=True)[0])
    if data.SOURCES[name].favourable is None:
        return model, None, split.test.head(count)
    return model, 1, models.denied(model, split.test, count)


def grade(method: Any, schema: Any, rows: pd.DataFrame, optima: np.ndarray, **question: Any) -> list[str]:
    function = Timed(method)
    explainer = cfsolve.Explainer(function, schema)
    explainer.explain(rows.head(1), question["target"], question["k"], max_evaluations=100)  # compiles
    function.seconds, start = 0.0, time.process_time()
    results = explainer.explain_many(rows, n_jobs=1, time_limit=None, **question)
    own = time.process_time() - start - function.seconds
    costs, bounds = np.array([(result.cost, result.lower_bound) for result in results]).T
    if (costs < optima * (1 - 2e-6) - 2e-6).any() or (bounds > optima * (1 + 2e-6) + 2e-6).any():
        raise SystemExit("A cost or a bound contradicts the proved optimum.")
    ratios = costs[optima < np.inf] / optima[optima < np.inf]
    close = f"{np.sum(ratios <= 1.01)}/{len(ratios)}"
    return [close, f"{ratios.max(initial=1):.2f}", models.count_proved(results), f"{own / function.seconds:.2f}"]


def prove_perceptron(name: str, features: pd.DataFrame, outcome: pd.Series, k: int | None, budget: int | None) -> None:
    model = models.pipeline(MLPClassifier((25,), max_iter=2000, random_state=0)).fit(features, outcome)
    results = cfsolve.Explainer(model, features).explain_many(features, k=k, max_evaluations=budget, time_limit=None)
    evaluations = max(result.evaluations for result in results)
    report.line(name, k or "no cap", budget or "default", models.count_proved(results), evaluations)


def main() -> None:
    parser = data.parser(__doc__, sorted(data.SOURCES))
    parser.add_argument("--families", nargs="+", choices=REGRESSORS, default=list(REGRESSORS))
    parser.add_argument("--rows", type=int, default=100, help="rows per model")
    parser.add_argument("--evaluations", type=int, default=10_000)
    parser.add_argument("--given", nargs="+", choices=["scores", "labels"], default=["scores", "labels"])
    parser.add_argument("--proof-budget", type=int, help="for the perceptron, such as 3000000, which takes minutes")
    parser.add_argument("-k", type=int, default=3)
    options = parser.parse_args()
    sets = list(data.each_set(options.sets, options.data))
    report.start_table("Data", "Model", "Given", "Within 1%", "Worst ratio", "Proved", "Own time / model's")
    for (name, features, outcome), family in product(sets, options.families):
        # XGBoost refuses some characters in names.
        split = data.split(features.rename(columns=lambda column: column.replace("[", "bracket")), outcome)
        model, target, rows = pose(name, family, split, options.rows)
        schema = cfsolve.Schema.infer(split.train)
        exact = cfsolve.Explainer(model, schema).explain_many(rows, target, options.k, backend="exact", time_limit=None)
        optima = np.array([result.cost for result in exact])
        question = {"target": target, "k": options.k, "max_evaluations": options.evaluations}
        methods = {"scores": getattr(model, "predict_proba", model.predict), "labels": model.predict}
        for given in options.given:
            if given == "scores" or hasattr(model, "predict_proba"):
                report.line(name, family, given, *grade(methods[given], schema, rows, optima, **question))
    print("\nA perceptron of 25 hidden units, every row, any other class:\n")
    report.start_table("Data", "k", "Budget", "Proved", "Most evaluations")
    for name, features, outcome in sets:
        if name in PERCEPTRON_CAPS:
            prove_perceptron(name, features, outcome, PERCEPTRON_CAPS[name], options.proof_budget)
    report.print_setting(models.libraries(options.families))


if __name__ == "__main__":
    main()
