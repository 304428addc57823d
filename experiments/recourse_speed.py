"""What rules, plausibility, several models, the recourse tools and letters add to the time of one explanation.

The first table is on hmeq, with the schema of docs/advice.md; each ratio is of medians over the same rows. The second
races treecf under one isolation forest. treecf takes no missing values there, so it runs on german.
"""

import argparse
from collections.abc import Callable
from itertools import cycle, islice
from statistics import mean, median
from time import process_time
from typing import Any
from unittest.mock import patch

import pandas as pd
from sklearn.ensemble import IsolationForest

import cfsolve
from cfsolve.models.predictor import Predictor
from experiments import data, hmeq, models, report
from experiments.against_treecf import whole_numbers
from experiments.peers import race

LETTERS = 200


def timings(tool: Callable[[Any], Any], inputs: list[Any]) -> tuple[list[Any], float]:
    """The outputs and the median seconds, after a warm-up."""
    tool(inputs[0])
    outputs, seconds = zip(*(models.timed(tool, each) for each in inputs), strict=True)
    return list(outputs), median(seconds)


def time_tools(family: str, size: str, options: argparse.Namespace) -> None:
    train, test, outcome, _ = data.split(*data.load("hmeq", options.data))
    refits = [hmeq.refit(family, size, train, outcome, seed) for seed in range(5)]
    forest = models.pipeline(IsolationForest(n_estimators=100, random_state=0)).fit(train)
    denied = models.denied(refits[0], test, options.rows)
    rows, schema = [denied.iloc[[i]] for i in range(len(denied))], hmeq.schema(train, rules=False)
    plain, question = cfsolve.Explainer(refits[0], schema), {"target": 1, "k": options.k}

    def explain(explainer: Any) -> tuple[list[Any], float]:
        return timings(lambda row: explainer.explain(row, **question), rows)

    def line(what: str, seconds: float, base: float, target: str, proved: str = "") -> None:
        report.line(models.title(family, size), what, report.duration(seconds), f"{seconds / base:.2f}", target, proved)

    plans, base = explain(plain)
    line("explain", base, base, "", models.count_proved(plans))
    for what, target, explainer in (
        ("with five rules", "5", plain.restrict(rules=hmeq.RULES)),
        ("with an isolation forest", "20", cfsolve.Explainer(refits[0], schema, plausibility=forest)),
        ("with five models", "20", cfsolve.Explainer(refits, schema)),
    ):
        results, seconds = explain(explainer)
        line(what, seconds, base, target, models.count_proved(results))
    frontiers, seconds = timings(lambda row: plain.frontier(row, 1, max_k=5), rows)
    line("frontier to k=5", seconds, base, "5", models.count_proved([each for found in frontiers for each in found]))
    answered = [plan for plan in plans if plan.changes]
    ranges, seconds = timings(plain.safe_ranges, answered)
    same_rows = timings(lambda plan: plain.explain(plan, **question), [plan.row for plan in answered])[1]
    line("safe_ranges", seconds, same_rows, "10", f"{sum(each.widest for each in ranges)}/{len(ranges)}")
    seconds = timings(lambda _: plain.restrict(immutable=["YOJ"], bounds={"LOAN": (5000, None)}), rows)[1]
    line("restrict", seconds, base, "1")
    line("reasons", timings(lambda row: plain.reasons(row, 1), rows)[1], base, "2")
    own = letter_seconds(plain, answered)
    line(f"{LETTERS} letters with ranges, CPU beside the model's", own, base, "1 s")


def letter_seconds(explainer: Any, plans: list[Any]) -> float:
    """The processor time of writing the letters, less that which is spent inside the model's `predict`."""
    inside = []

    def timed_predict(*given: Any) -> Any:
        started = process_time()
        predictions = explainer.model.predict(*given)
        inside.append(process_time() - started)
        return predictions

    plans[0].to_text(explainer.safe_ranges(plans[0]))
    attempt = Predictor._attempt
    with patch.object(Predictor, "_attempt", lambda self, _, *rest: attempt(self, timed_predict, *rest)):
        started = process_time()
        for plan in islice(cycle(plans), LETTERS):
            plan.to_text(explainer.safe_ranges(plan))
        return process_time() - started - sum(inside)


def race_treecf(options: argparse.Namespace) -> None:
    peer = race.Peer("treecf_plausible", whole_numbers, 1, 2e-6, "exact")
    report.start_table("Data", "Model", "treecf", "Proved", "cfsolve", "Proved", "Times faster", "Costs")
    for name, title, job in race.each_job(peer, options):
        forest = IsolationForest(n_estimators=100, random_state=0).fit(job.train)
        answers = race.ask(peer, options.peer_python, job._replace(model=(job.model, forest)))[1]
        steps = {column: 1 for column in job.train if job.train[column].nunique() > 2}
        schema = cfsolve.Schema.infer(job.train, groups=job.groups, steps=steps)
        rows = pd.DataFrame(job.rows[: len(answers)], columns=job.train.columns)
        explainer = cfsolve.Explainer(job.model, schema, plausibility=forest)
        results, ours = models.timed_batch(explainer, rows, target=1, backend="exact", time_limit=job.cap)
        theirs, proved = mean(answer.seconds for answer in answers), sum(answer.proved for answer in answers)
        mark = "" if proved == len(answers) else "≥ "
        verdicts = pd.Series(
            race.verdict(answer, row, result, job, peer)
            for answer, row, result in zip(answers, job.rows, results, strict=False)
        ).value_counts()
        report.line(
            name,
            title,
            mark + report.duration(theirs),
            f"{proved}/{len(answers)}",
            report.duration(ours),
            models.count_proved(results),
            f"{mark}{theirs / ours:,.1f}",
            ", ".join(f"{count} {word}" for word, count in verdicts.items()) or "none to compare",
        )


def main() -> None:
    parser = data.parser(__doc__, sets=["german"])
    models.add_options(parser, ["forest", "xgboost"], "100x6", rows=100)
    parser.add_argument("-k", type=int, default=3)
    parser.add_argument("--peer-python", help="a Python that has treecf; without one, the race is left out")
    parser.add_argument("--cap", type=float, default=10, help="seconds per row in the race")
    parser.add_argument("--budget", type=float, default=20, help="treecf starts no new row after these seconds")
    options = parser.parse_args()
    report.start_table("Model", "Call", "Median", "Times one explain", "Target", "Proved")
    for family in options.families:
        for size in options.sizes:
            time_tools(family, size, options)
    if options.peer_python:
        print()
        race_treecf(options)
    report.print_setting(models.libraries(options.families))


if __name__ == "__main__":
    main()
