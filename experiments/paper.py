"""Reproduces "Generating counterfactual explanations using cardinality constraints" (R. Ruiz-Torrubiano, 2024).

The paper's method stands beside our genetic search and the proved optimum: first on its own two sets, with its
perceptron and its cost, and then on larger sets, with cost against k. Fails if a row of its sets is not proved.
"""

import argparse
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.neural_network import MLPClassifier

import cfsolve
from experiments import data, models, report
from experiments.certifai import Certifai

REDRAWN, INHERITED, GENETIC, OPTIMUM = "Paper, redrawn", "Paper, inherited", "cfsolve genetic", "Proved optimum"
PRINTED = "Paper, as printed"
SOUND = ["off_grid", "suboptimal", "undecided", "optimal"]  # valid, allowed and within k


class Study(NamedTuple):
    """What the paper reports of a set. Its means and its answers are keyed by k."""

    mean_changes: dict[int | None, float]
    example: list[Any]
    answers: dict[int | None, list[Any]]


STUDIES = {
    "drug200": Study(
        {None: 3.1},
        [16, "M", "LOW", "HIGH", 12.006],
        {
            None: [17, "M", "NORMAL", "NORMAL", 11.29],
            2: [15, "M", "LOW", "HIGH", 22.82],
            3: [15, "M", "HIGH", "HIGH", 11.04],
        },
    ),
    "car": Study(
        {3: 1.6},
        ["vhigh", "med", "2", "2", "small", "med"],
        {
            None: ["low", "low", "2", "more", "small", "high"],
            2: ["vhigh", "med", "2", "more", "big", "med"],
            3: ["vhigh", "med", "4", "more", "big", "med"],
        },
    ),
}


class Run(NamedTuple):
    answers: dict[str, pd.DataFrame]  # by method, for the rows that it answered
    grades: dict[str, pd.DataFrame]  # line for line
    proofs: Any


def answers_of(results: Any, rows: pd.DataFrame) -> pd.DataFrame:
    return pd.concat([rows.head(0), *(result.counterfactual for result in results)])


def run_all(
    explainer: Any, rows: pd.DataFrame, k: int | None, answers: dict[str, pd.DataFrame], options: argparse.Namespace
) -> Run:
    """Add our search to the answers, and grade them all."""
    question = {"k": k, "time_limit": None, "n_jobs": 1}  # with no clock, any machine gives the same figures
    searched = explainer.explain_many(
        rows, backend="genetic", max_evaluations=options.evaluations, seed=options.seed, **question
    )
    answers = answers | {GENETIC: answers_of(searched, rows)}
    grades, proofs = grade_all(explainer, rows, answers, **question)
    return Run(answers, grades, cfsolve.Results(list(proofs.values()), rows.index))


def grade_all(
    explainer: Any, rows: pd.DataFrame, answers: dict[str, pd.DataFrame], **question: Any
) -> tuple[dict[str, pd.DataFrame], dict[Any, Any]]:
    """The grades by method and the proofs by row, from one call, so that each row is proved once."""
    frames = [frame[frame.index.isin(rows.index)] for frame in answers.values()]
    candidates = pd.concat(frames)
    comparison = cfsolve.compare(explainer, rows, candidates=candidates, **question)
    lines = comparison.to_frame().query("verdict != 'no_answer'")
    methods = np.repeat(list(answers), [len(frame) for frame in frames])
    methods = methods[np.argsort(rows.index.get_indexer(candidates.index), kind="stable")]
    proofs = dict(zip(rows.index, comparison.proofs, strict=True))
    return {method: lines[methods == method] for method in answers}, proofs


def cap_text(k: int | None) -> str:
    return "none" if k is None else str(k)


def print_means(run_at: Callable[[int | None], Run], study: Study) -> dict[int | None, Run]:
    """A cap of all the features is no cap."""
    report.start_table("k", "Method", "Answers", "Valid", "Over k", "Mean changes", "Mean cost", "Optimal")
    runs = {}
    for k in [*range(1, len(study.example)), None]:
        run = runs[k] = run_at(k)
        if k in study.mean_changes:
            report.line(cap_text(k), PRINTED, "", "", "", study.mean_changes[k], "", "")
        for method, lines in run.grades.items():
            verdicts = lines["verdict"]
            counts = len(lines), (verdicts != "invalid").sum(), (verdicts == "over_k").sum()
            means = f"{lines['n_changes'].mean():.2f}", f"{lines['cost'].mean():.3f}"
            report.line(cap_text(k), method, *counts, *means, (verdicts == "optimal").sum())
        best = run.proofs.to_frame().query("status == 'optimal'")
        means = f"{best['n_changes'].mean():.2f}", f"{best['cost'].mean():.3f}"
        report.line(cap_text(k), OPTIMUM, len(best), len(best), 0, *means, len(best))
    print("\nProved, as optimal or infeasible:")
    print(", ".join(f"{models.count_proved(run.proofs)} at k={cap_text(k)}" for k, run in runs.items()) + ".")
    return runs


def print_example(model: Any, row: pd.DataFrame, runs: dict[int | None, Run]) -> None:
    def print_answer(k: int | None, method: str, answer: pd.DataFrame, cost: float, verdict: str) -> None:
        cells = [new if new == old else f"**{new}**" for old, new in zip(row.iloc[0], answer.iloc[0], strict=True)]
        report.line(cap_text(k), method, *cells, model.predict(answer)[0], f"{cost:.3f}", verdict)

    report.start_table("k", "Method", *row.columns, "Class", "Cost", "Verdict")
    report.line("", "The row", *row.iloc[0], model.predict(row)[0], "", "")
    for k, run in runs.items():
        for method, lines in run.grades.items():
            if len(lines):
                print_answer(k, method, run.answers[method], *lines.iloc[0][["cost", "verdict"]])
        if (proof := run.proofs[0]).counterfactual is not None:
            print_answer(k, OPTIMUM, proof.counterfactual, proof.cost, proof.status)


def reproduce(name: str, rows: pd.DataFrame, outcome: pd.Series, options: argparse.Namespace) -> bool:
    """As in the paper, every training row is explained, with any other class as the target. Whether all was proved."""
    study = STUDIES[name]
    model = models.pipeline(MLPClassifier((25,), max_iter=2000, random_state=0)).fit(rows, outcome)
    explainer = cfsolve.Explainer(model, rows, cost="certifai")
    baselines = {REDRAWN: Certifai(model, rows, redraw=True), INHERITED: Certifai(model, rows)}

    def run(rows: pd.DataFrame, k: int | None, given: dict[str, pd.DataFrame]) -> Run:
        found = {method: baseline.explain(rows, k, options.seed) for method, baseline in baselines.items()}
        return run_all(explainer, rows, k, given | found, options)

    print(f"\n## {name}: {len(rows):,} rows, training accuracy {model.score(rows, outcome):.1%}\n", flush=True)
    runs = print_means(lambda k: run(rows, k, {}), study)
    print()
    row = pd.DataFrame([study.example], columns=rows.columns)
    printed = {k: pd.DataFrame([answer], columns=rows.columns) for k, answer in study.answers.items()}
    print_example(model, row, {k: run(row, k, {PRINTED: answer}) for k, answer in printed.items()})
    return all(proof.status in models.PROVED for each in runs.values() for proof in each.proofs)


def cost_cells(lines: pd.DataFrame, rows: pd.DataFrame) -> list[object]:
    sound = lines[lines["verdict"].isin(SOUND)]
    return [
        f"{lines['n_changes'].mean():.1f}",
        len(sound),
        median_text(sound["cost"].reindex(rows.index, fill_value=np.inf)),
        (sound["ratio"] <= 1.01).sum(),
    ]


def median_text(costs: pd.Series) -> str:
    return f"{median:.3g}" if np.isfinite(median := costs.median()) else "-"


def print_cost_against_k(options: argparse.Namespace) -> None:
    print(f"\n## Cost against k: {options.rows} denied rows of each model\n")
    measures = [
        f"{side}: {what}" for side in ("Paper", "Genetic") for what in ("changes", "answers", "cost", "within 1%")
    ]
    report.start_table("Data", "Model", "k", "Proved", "Optimum: answers", "Optimum: cost", *measures)
    for name, features, outcome in data.each_set(options.sets, options.data):
        train, test, y_train, _ = data.split(features, outcome)
        model = models.pipeline(models.estimator(options.family, options.size)).fit(train, y_train)
        explainer, rows = cfsolve.Explainer(model, train), models.denied(model, test, options.rows)
        baseline = Certifai(model, train, scaled=True)
        for k in [*options.caps, None]:
            run = run_all(explainer, rows, k, {INHERITED: baseline.explain(rows, k, options.seed)}, options)
            optima = run.proofs.to_frame()["cost"]
            best = models.count_proved(run.proofs), np.isfinite(optima).sum(), median_text(optima)
            cells = [cell for method in (INHERITED, GENETIC) for cell in cost_cells(run.grades[method], rows)]
            report.line(name, models.title(options.family, options.size), cap_text(k), *best, *cells)
    print("\nAnswers are valid and within k. Cost is the median over all rows, and - where half have no answer.")
    print("Changes is the mean over all that a method returned, within k or not.")


def main() -> None:
    parser = data.parser(__doc__)
    parser.add_argument("--studies", nargs="*", choices=STUDIES, default=list(STUDIES), help="the paper's own sets")
    parser.add_argument("--family", choices=models.FAMILIES, default="xgboost", help="the model for the larger sets")
    parser.add_argument("--size", default="100x6", help="default, TREES or TREESxDEPTH")
    parser.add_argument("--rows", type=int, default=20, help="denied rows of each larger set")
    parser.add_argument("--caps", nargs="*", type=int, default=[1, 2, 3, 5], help="values of k for the larger sets")
    parser.add_argument("--evaluations", type=int, default=10_000, help="the genetic search's budget for a row")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    unproved = [
        name
        for name, rows, outcome in data.each_set(options.studies, options.data)
        if not reproduce(name, rows, outcome, options)
    ]
    if options.caps:
        print_cost_against_k(options)
    report.print_setting(models.libraries([options.family]))
    if unproved:
        raise SystemExit(f"Rows of {' and '.join(unproved)} were left unproved.")


if __name__ == "__main__":
    main()
