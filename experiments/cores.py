"""`explain_many` on several cores against one. Each time is the best of a few runs, taken in turns."""

from experiments import data, models, report


def main() -> None:
    parser = data.parser(__doc__, ["adult", "credit_default"])
    models.add_options(parser, ["forest", "xgboost"], "100x6", rows=500)
    parser.add_argument("-k", type=int, default=3)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=2)
    options = parser.parse_args()
    report.start_table("Data", "Model", "One core", f"{options.jobs} cores", "Speed-up", "Proved", "Same plans")
    for name, title, _, explainer, rows in models.each_pipeline(options):
        runs = [
            models.timed_batch(explainer, rows, n_jobs, target=1, k=options.k)
            for n_jobs in [1, options.jobs] * options.repeats
        ]
        one, several = (min(seconds for _, seconds in runs[start::2]) for start in (0, 1))
        serial, parallel = runs[0][0], runs[1][0]
        same = sum(a.changes == b.changes for a, b in zip(serial, parallel, strict=True))
        times = map(report.duration, (one, several))
        report.line(name, title, *times, f"{one / several:.2f}", models.count_proved(parallel), same)
    print("\nTimes are per row.")
    report.print_setting(models.libraries(options.families))


if __name__ == "__main__":
    main()
