"""One `explain` against one single-row `predict` of the same pipeline, timed in turns."""

import argparse
from collections.abc import Iterator
from itertools import product
from statistics import median

import cfsolve
from experiments import data, models, report


def each_bare_model(options: argparse.Namespace) -> Iterator[models.Fitted]:
    for name, features, outcome in data.each_set(options.sets, options.data):
        train, test, y_train, _ = (part.to_numpy() for part in data.split(features.select_dtypes("number"), outcome))
        for family, size in product(options.families, options.sizes):
            model = models.estimator(family, size).fit(train, y_train)
            rows = test[model.predict(test) != 1][: options.rows]
            yield models.Fitted(name, models.title(family, size), model, cfsolve.Explainer(model, train), rows)


def main() -> None:
    parser = data.parser(__doc__)
    models.add_options(parser, ["forest", "xgboost", "logistic"], "default", rows=30)
    parser.add_argument("-k", type=int, default=3)
    parser.add_argument("--cap", type=float, default=10, help="seconds per row")
    parser.add_argument("--bare", action="store_true", help="fit each model alone, on an array of the numeric columns")
    options = parser.parse_args()
    question = {"target": 1, "k": options.k, "time_limit": options.cap}
    report.start_table("Data", "Model", "Median predict", "Median explain", "Ratio", "Slowest", "Proved")
    for name, title, model, explainer, rows in (each_bare_model if options.bare else models.each_pipeline)(options):
        explainer.explain(rows[-1:], **question)
        predicting, explaining, results = [], [], []
        for i in range(len(rows)):
            row = rows[i : i + 1]
            predicting.append(models.timed(model.predict, row)[1])
            result, seconds = models.timed(explainer.explain, row, **question)
            explaining.append(seconds)
            results.append(result)
        report.line(
            name,
            title,
            report.duration(median(predicting)),
            report.duration(median(explaining)),
            f"{median(explaining) / median(predicting):.2f}",
            report.duration(max(explaining)),
            models.count_proved(results),
        )
    report.print_setting(models.libraries(options.families))


if __name__ == "__main__":
    main()
