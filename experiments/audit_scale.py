"""An audit of all of adult by sex: against treecf, the share of statistics and report, and ten times the rows.

treecf gets a sample of the denied rows, on one thread, and a price on sex that no plan would pay.
"""

import resource
import statistics
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd

import cfsolve
from experiments import data, models, report
from experiments.against_treecf import whole_numbers
from experiments.peers import race
from experiments.peers.worker import Job

TREECF = race.Peer("treecf", whole_numbers, 1, 2e-6, "exact")
TABLES = ("by_group", "gaps", "features", "certifai")


def timed_audit(explainer, rows, sensitive, jobs, record=None):
    """The audit, its seconds of solving, and its seconds of statistics and report."""
    str(cfsolve.audit(explainer, rows.head(50), sensitive, 1, n_jobs=jobs))  # a warm-up
    audit, solving = models.timed(cfsolve.audit, explainer, rows, sensitive, 1, n_jobs=jobs, record=record)
    with tempfile.TemporaryDirectory() as folder:
        _, tables = models.timed(lambda: [getattr(audit, name) for name in TABLES])
        _, page = models.timed(audit.to_html, Path(folder, "audit.html"))
    return audit, solving, tables + page


def against_treecf(features, outcome, options):
    raw_train, raw_test, y_train, _ = data.split(features, outcome)
    rows, groups = race.encode(raw_train, raw_test, TREECF)
    train, sex = rows.loc[raw_train.index], f"x{features.columns.get_loc('sex')}"
    model = models.estimator("xgboost", "100x6").fit(train, y_train)
    explainer = cfsolve.Explainer(model, cfsolve.Schema.infer(train, groups=groups))
    audit, solving, reporting = timed_audit(explainer, rows, sex, options.jobs)
    denied, undecided = audit.overall[["n_denied", "n_undecided"]]
    report.line("Denied rows proved", f"{denied - undecided:,} of {denied:,}", "all")
    report.line(f"Solving {len(rows):,} rows, with direct dependence", report.duration(solving), "")
    report.line("Statistics and report, as a share of that", f"{reporting / solving:.1%}", "under 20%")

    sample = np.random.default_rng(0).permutation(np.flatnonzero(model.predict(rows) != 1))[: options.sample]
    scales = race.cost_scales(train, groups)
    scales[sex] = 1e-3
    job = Job(model, train, groups, scales, rows.to_numpy()[sample], options.cap, options.budget)
    version, answers = race.ask(TREECF, options.peer_python, job)
    peer, ours = statistics.mean(answer.seconds for answer in answers), (solving + reporting) / denied
    verdicts = Counter(
        race.verdict(answer, row, audit.results[position], job, TREECF) or "not compared"
        for answer, row, position in zip(answers, job.rows, sample, strict=False)
    )
    proved = f"{sum(answer.proved for answer in answers)} of {len(answers)} proved"
    report.line(f"treecf {version} per denied row ({proved})", report.duration(peer), "")
    report.line("The whole audit per denied row", report.duration(ours), "")
    report.line("Times faster", f"{peer / ours:,.0f}", "100")
    report.line("Costs against treecf's", ", ".join(f"{count} {word}" for word, count in verdicts.items()), "")
    if "PEER CHEAPER" in verdicts:
        raise SystemExit("treecf found a valid row below our proved bound.")


def population(features: pd.DataFrame, count: int) -> pd.DataFrame:
    """Rows drawn from the data, each with a sampling weight of its own, so that hardly any is solved for free."""
    rows = features.sample(count, replace=True, random_state=0, ignore_index=True)
    return rows.assign(fnlwgt=rows["fnlwgt"] + np.random.default_rng(0).integers(-5000, 5000, count))


def at_size(model, features, count, jobs):
    """Seconds for the audit with its record and report, and this process's peak bytes."""
    with tempfile.TemporaryDirectory() as folder:
        explainer, record = cfsolve.Explainer(model, features), Path(folder, "audit.jsonl")
        _, solving, reporting = timed_audit(explainer, population(features, count), "sex", jobs, record)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return solving + reporting, peak * (1 if sys.platform == "darwin" else 1024)


def growth(features, outcome, options):
    train, _, y_train, _ = data.split(features, outcome)
    model = models.pipeline(models.estimator("xgboost", "100x6")).fit(train, y_train)
    seconds = []
    for count in (options.largest // 10, options.largest):
        with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as fresh:
            elapsed, peak = fresh.submit(at_size, model, features, count, options.jobs).result()
        seconds.append(elapsed)
        measured = f"{report.duration(elapsed)}, {peak / 1e6:,.0f} MB"
        report.line(f"{count:,} rows, with record and report", measured, "under 1,000 MB" * (count >= 300_000))
    report.line("Time for ten times the rows", f"{seconds[1] / seconds[0]:.1f} times", "at most 11")


def main():
    parser = data.parser(__doc__, sets=())
    parser.add_argument("--parts", nargs="+", choices=["treecf", "growth"], default=["growth", "treecf"])
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--largest", type=int, default=300_000, help="rows; a tenth of them is run too")
    parser.add_argument("--sample", type=int, default=100, help="denied rows for treecf")
    parser.add_argument("--cap", type=float, default=10, help="treecf's seconds per row")
    parser.add_argument("--budget", type=float, default=20, help="treecf starts no new row after these seconds")
    parser.add_argument("--peer-python", default=sys.executable, help="a Python that has treecf")
    options = parser.parse_args()
    features, outcome = data.load("adult", options.data)
    report.start_table("Measure", "Measured", "Target")
    # Growth comes first, because a new process inherits its parent's peak memory.
    for part in sorted(options.parts):
        {"treecf": against_treecf, "growth": growth}[part](features, outcome, options)
    report.print_setting(["xgboost"])


if __name__ == "__main__":
    main()
