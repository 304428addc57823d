"""Rows that cannot be proved quickly: large forests, a probability of at least 0.9, and no cap on changes.

Each row is explained in 1 s and in 10 s, and by the genetic search and under smaller caps for comparison. The gap is
the share of the cost that the bound leaves open, and 1 without a plan.
"""

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier

import cfsolve
from experiments import data, models, report

FORESTS = {
    "forest default": lambda: RandomForestClassifier(random_state=0, n_jobs=-1),
    "500 extra trees": lambda: ExtraTreesClassifier(500, random_state=0, n_jobs=-1),
}
TARGET = cfsolve.Probability(1, at_least=0.9)


def gap(result):
    if result.status in models.PROVED:
        return 0.0
    return 1 - result.lower_bound / result.cost if result.cost < np.inf else 1.0


def main():
    parser = data.parser(__doc__, ["spambase", "credit_default"])
    parser.add_argument("--rows", type=int, default=5, help="denied rows per model")
    parser.add_argument("--train", type=int, default=10_000, help="the most rows to fit on")
    parser.add_argument("--caps", type=int, nargs="*", default=[3], help="the smaller caps to compare with")
    options = parser.parse_args()
    report.start_table("Data", "Model", "A plan in 1 s", "In 10 s", "Proved", "Median gap", "Cost over the best other")
    for name, features, outcome in data.each_set(options.sets, options.data):
        train, test, y_train, _ = data.split(features, outcome)
        for title, make in FORESTS.items():
            model = make().fit(train[: options.train], y_train[: options.train]).set_params(n_jobs=1)
            explainer, rows = cfsolve.Explainer(model, train), models.denied(model, test, options.rows)

            def ask(k=None, explainer=explainer, rows=rows, **how):
                return [explainer.explain(rows.iloc[[i]], TARGET, k, **how) for i in range(len(rows))]

            others = [ask(backend="genetic"), *(ask(k, time_limit=2) for k in options.caps)]
            best = np.min([[result.cost for result in results] for results in others], axis=0)
            quick, full = ask(time_limit=1), ask(time_limit=10)
            ratios = [result.cost / other for result, other in zip(full, best, strict=True) if other < np.inf]
            report.line(
                name,
                title,
                *(f"{sum(result.cost < np.inf for result in results)}/{len(rows)}" for results in (quick, full)),
                models.count_proved(full),
                f"{np.median([gap(result) for result in full]):.2f}",
                f"{min(ratios):.2f} to {max(ratios):.2f}" if ratios else "no other plan",
            )
    report.print_setting()


if __name__ == "__main__":
    main()
