"""The genetic search against DiCE: the same pipeline, rows and cost, with both graded against the proved optimum.

Neither has a cap on changes, since DiCE has none. Both may only call the model. Times are CPU time on one thread.
"""

import argparse
import sys
import time
from collections.abc import Iterator
from itertools import product
from typing import Any

import pandas as pd

import cfsolve
from experiments import data, models, report
from experiments.peers import race

DICE = race.Peer("DiCE", rescale=pd.Series.copy, step=0, tolerance=1e-6, backend="genetic")  # takes raw columns


def portable(frame: pd.DataFrame) -> pd.DataFrame:
    """Text as objects: DiCE's environment may have no pyarrow to unpickle it."""
    plain = frame.astype(dict.fromkeys(frame.select_dtypes(exclude="number"), object))
    return plain.set_axis(frame.columns.astype(object), axis=1)


def as_decisions(features: pd.DataFrame, outcome: pd.Series) -> tuple[pd.DataFrame, pd.Series]:
    """Complete rows and two classes, as DiCE needs: above the median, or else any but the commonest class."""
    if outcome.nunique() > 2:
        outcome = outcome > outcome.median() if outcome.dtype.kind in "if" else outcome != outcome.mode()[0]
    complete = features.notna().all(axis=1)
    return portable(features[complete]), outcome[complete].astype(int)


def each_model(options: argparse.Namespace) -> Iterator[tuple[models.Fitted, pd.DataFrame, pd.Series]]:
    for name, features, outcome in data.each_set(options.sets, options.data):
        train, test, y_train, _ = data.split(*as_decisions(features, outcome))
        # DiCE refuses a row with a category that the training data lacks.
        seen = [test[column].isin(train[column]) for column in train.select_dtypes(exclude="number")]
        test = test[pd.concat(seen, axis=1).all(axis=1)] if seen else test
        for family, size in product(options.families, options.sizes):
            model = models.pipeline(models.estimator(family, size)).fit(train, y_train)
            rows = models.denied(model, test, options.rows)
            yield (
                models.Fitted(name, models.title(family, size), model, cfsolve.Explainer(model, train), rows),
                train,
                y_train,
            )


def run_ours(explainer: Any, rows: pd.DataFrame, evaluations: int) -> tuple[pd.DataFrame, float]:
    question = {"target": 1, "backend": DICE.backend, "max_evaluations": evaluations, "n_jobs": 1}
    explainer.explain_many(rows.head(1), **question)
    start = time.process_time()
    results = explainer.explain_many(rows, **question)
    seconds = time.process_time() - start
    return pd.concat([rows.head(0), *(result.counterfactual for result in results)]), seconds


def grade(explainer: Any, rows: pd.DataFrame, answers: pd.DataFrame) -> tuple[pd.Series, list[str]]:
    """The cost of each row's answer if the model accepts it, and the table's cells."""
    comparison = cfsolve.compare(explainer, rows, target=1, candidates=answers, n_jobs=1)
    lines, summary = comparison.to_frame(), comparison.summary
    valid = ~lines["verdict"].isin(["no_answer", "invalid"])
    cells = [f"{valid.sum()}/{len(rows)}", f"{summary['median_ratio']:,.2f}", f"{summary['mean_changes']:.1f}"]
    return lines["cost"].where(valid).fillna(float("inf")), cells


def main() -> None:
    parser = data.parser(__doc__, sorted(data.SOURCES))
    models.add_options(parser, ["forest", "xgboost"], "100x6", rows=20)
    parser.add_argument("--peer-python", default=sys.executable, help="a Python that has dice-ml")
    parser.add_argument("--methods", nargs="+", choices=["random", "genetic", "kdtree"], default=["random", "genetic"])
    parser.add_argument("--budget", type=float, default=3, help="DiCE starts no new row after these seconds")
    parser.add_argument("--evaluations", type=int, default=10_000, help="our budget of scored rows, for each row")
    options = parser.parse_args()
    measures = ("Valid", "Median ratio", "Changes", "Time")
    headings = [f"{side}: {measure.lower()}" for side in ("DiCE", "cfsolve") for measure in measures]
    report.start_table("Data", "Model", "DiCE method", *headings, "Ours cheaper / dearer", "Our share of the time")
    for fitted, train, outcome in each_model(options):
        for method in options.methods:
            if method == "genetic" and train.select_dtypes("number").empty:
                report.note(f"Skipped DiCE's genetic method on {fitted.data_name}: it needs a numeric feature.")
                continue
            job = (fitted.model, train, outcome.to_numpy(), fitted.rows, method, options.budget)
            version, found, their_seconds = race.ask(DICE, options.peer_python, job)
            rows = fitted.rows.loc[list(found)]
            labels = [label for label, answers in found.items() for _ in answers]
            theirs = pd.DataFrame([answer for answers in found.values() for answer in answers], index=labels)
            ours, our_seconds = run_ours(fitted.explainer, rows, options.evaluations)
            their_costs, their_cells = grade(fitted.explainer, rows, theirs)
            our_costs, our_cells = grade(fitted.explainer, rows, ours)
            savings = their_costs - our_costs
            report.line(
                fitted.data_name,
                fitted.title,
                method,
                *their_cells,
                report.duration(their_seconds / len(rows)),
                *our_cells,
                report.duration(our_seconds / len(rows)),
                f"{(savings > DICE.tolerance).sum()} / {(savings < -DICE.tolerance).sum()}",
                f"{our_seconds / their_seconds:.2f}",
            )
    print(f"\nDiCE {version}. A ratio is cost over the proved optimum. Times are means per row; we get the rows that")
    print(f"DiCE tried, as one batch, and score at most {options.evaluations:,} rows for each.")
    report.print_setting(models.libraries(options.families))


if __name__ == "__main__":
    main()
