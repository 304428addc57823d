"""One `explain` against one single-row `predict` of the same pipeline, timed in turns."""

from statistics import median

from experiments import data, models, report


def main() -> None:
    parser = data.parser(__doc__)
    models.add_options(parser, ["forest", "xgboost", "logistic"], "default", rows=30)
    parser.add_argument("-k", type=int, default=3)
    parser.add_argument("--cap", type=float, default=10, help="seconds per row")
    options = parser.parse_args()
    question = {"target": 1, "k": options.k, "time_limit": options.cap}
    report.start_table("Data", "Model", "Median predict", "Median explain", "Ratio", "Slowest", "Proved")
    for name, title, model, explainer, rows in models.each_pipeline(options):
        explainer.explain(rows.tail(1), **question)
        predicting, explaining, results = [], [], []
        for i in range(len(rows)):
            row = rows.iloc[[i]]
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
