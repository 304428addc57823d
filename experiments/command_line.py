"""Start-up: `cfsolve --help`, `import cfsolve`, and a warm `cfsolve explain` of one row, each in a new process."""

import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

import skops.io

import cfsolve
from experiments import data, models, report

COMMAND = "from cfsolve.cli import main; main()"
IMPORT = """
import time, pandas, sklearn.ensemble
start = time.perf_counter()
{}
print(time.perf_counter() - start)
"""
PREDICT = """
import pandas, skops.io
model = skops.io.load("model.skops", trusted=skops.io.get_untrusted_types(file="model.skops"))
print(model.predict(pandas.read_csv("row.csv")))
"""


def run(folder, code, *arguments):
    """The output and the seconds of one process."""
    return models.timed(subprocess.check_output, [sys.executable, "-c", code, *arguments], cwd=folder, text=True)


def typical(repeats, measure):
    measure()  # fills the caches
    return median(measure() for _ in range(repeats))


def write_files(folder, features, outcome, family):
    train, test, y_train, _ = data.split(features, outcome)
    model = models.pipeline(models.estimator(family, "100x6")).fit(train, y_train)
    skops.io.dump(model, folder / "model.skops")
    train.to_csv(folder / "train.csv", index=False)
    models.denied(model, test, 1).to_csv(folder / "row.csv", index=False)
    cfsolve.Schema.infer(train).save(folder / "schema.toml")


def report_explain(folder, title, repeats):
    baseline = typical(repeats, lambda: run(folder, PREDICT)[1])
    for source in (["--schema", "schema.toml"], ["--data", "train.csv"]):
        arguments = ["explain", "model.skops", *source, "--rows", "row.csv", "--target", "1", "-k", "3"]
        seconds = typical(repeats, lambda arguments=arguments: run(folder, COMMAND, *arguments)[1])
        ratio = f"{seconds / baseline:.2f} times {report.duration(baseline)}"
        report.line(f"`explain {source[0]}`, {title}", f"{report.duration(seconds)}, {ratio}", "1.5 times predicting")


def main():
    parser = data.parser(__doc__, ["adult"])
    parser.add_argument("--families", nargs="+", choices=models.FAMILIES, default=["forest", "xgboost"])
    parser.add_argument("--repeats", type=int, default=3, help="the median of this many runs is reported")
    options = parser.parse_args()
    report.start_table("Measure", "Time", "Target")
    with tempfile.TemporaryDirectory() as name:
        folder, repeats = Path(name), options.repeats
        report.line("`--help`", report.duration(typical(repeats, lambda: run(folder, COMMAND, "--help")[1])), "0.3 s")
        for statement in ("import cfsolve", "from cfsolve import Explainer"):
            seconds = typical(repeats, lambda code=statement: float(run(folder, IMPORT.format(code))[0]))
            report.line(f"`{statement}`, after pandas and scikit-learn", report.duration(seconds), "0.3 s")
        for set_name, features, outcome in data.each_set(options.sets, options.data):
            for family in options.families:
                write_files(folder, features, outcome, family)
                report_explain(folder, f"{set_name}, {models.title(family, '100x6')}", repeats)
    report.print_setting([*models.libraries(options.families), "skops"])


if __name__ == "__main__":
    main()
