"""Every public call and the main commands, at a usual size and at ten times the rows, features, categories and trees.

The data is generated, the model is XGBoost behind a one-hot encoder, and everything runs on one core. The network has a
hidden unit for every two trees, and the blend is a soft vote of the two.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import skops.io
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import VotingClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits
from xgboost import XGBClassifier

import cfsolve
from experiments import report

DEPTH = 4
ASKED_SHARE = 0.05  # of the training rows, the number that are explained and audited
QUESTION = {"target": 1, "k": 3}
SINGLE_ROWS = 3  # calls for one row are averaged over this many


class Size(NamedTuple):
    rows: int = 4000
    features: int = 12  # a quarter of them categorical
    categories: int = 8
    trees: int = 100


def generate(size, seed):
    """Rows and outcomes. Each feature matters less than the one before, and neighbours interact."""
    random = np.random.default_rng(seed)
    columns, effects = {}, []
    for number in range(size.features):
        if number % 4 == 3:
            codes = random.integers(size.categories, size=size.rows)
            columns[f"x{number}"] = [f"c{code}" for code in codes]
            effects.append(random.normal(size=size.categories)[codes])
        else:
            effects.append(random.normal(size=size.rows))
            columns[f"x{number}"] = (50 + 10 * effects[-1]).round(number % 4)
    effects = np.column_stack(effects) / np.sqrt(1 + np.arange(size.features))
    score = effects.sum(axis=1) + (effects[:, 1:] * effects[:, :-1]).sum(axis=1) + random.normal(0, 0.5, size.rows)
    return pd.DataFrame(columns), (score > np.median(score)).astype(int)


class Workload:
    """A model, its data and their files. Timed steps leave here what later steps need."""

    def __init__(self, size, folder, seed):
        self.folder = folder
        self.train, outcome = generate(size, seed)
        text = make_column_selector(dtype_exclude="number")
        encode = make_column_transformer((OneHotEncoder(sparse_output=False), text), remainder="passthrough")
        trees = XGBClassifier(n_estimators=size.trees, max_depth=DEPTH, learning_rate=0.1, n_jobs=1)
        self.model = make_pipeline(encode, trees).fit(self.train, outcome)
        self.outcome = outcome
        network = make_pipeline(StandardScaler(), MLPClassifier((size.trees // 2,), max_iter=10, random_state=seed))
        vote = VotingClassifier([("trees", trees), ("network", network)], voting="soft")
        with warnings.catch_warnings(action="ignore"):  # The network need not converge.
            self.network, self.blend = (
                make_pipeline(clone(encode), last).fit(self.train, outcome) for last in (network, vote)
            )
        self.rows = self.train.head(round(size.rows * ASKED_SHARE))
        self.denied = self.rows[self.model.predict(self.rows) == 0]
        self.singles = [self.denied.iloc[[position]] for position in range(SINGLE_ROWS)]
        folder.mkdir()
        skops.io.dump(self.model, folder / "model.skops")
        self.labelled = self.train.assign(outcome=outcome)
        for name in ("train", "rows", "denied", "labelled"):
            getattr(self, name).to_csv(folder / f"{name}.csv", index=False)

    def command(self, line):
        subprocess.run(
            [sys.executable, "-m", "cfsolve", *line.split()], cwd=self.folder, check=True, capture_output=True
        )


def for_one_row(tool, **keywords):
    return lambda w: [getattr(w.explainer, tool)(row, **keywords) for row in w.singles]


def diagnose(w):
    """With a restriction that leaves the rows no plan, so that there is something to find."""
    tight = w.explainer.restrict(mutable=["x1", "x2"], max_change={"x1": 0.1, "x2": 0.1})
    return [repr(tight.diagnose(row, **QUESTION)) for row in w.singles]


def batch_of(explainer):
    return lambda w: getattr(w, explainer).explain_many(w.denied.head(len(w.denied) // 5), **QUESTION, n_jobs=1)


def with_ratio(w):
    """An explainer in which one column that the model reads is the ratio of two others."""
    data = w.train.assign(x4=w.train["x0"] / w.train["x1"] * 50)
    explainer = cfsolve.Explainer(w.model, cfsolve.Schema.infer(data, derived={"x4": "x0 / x1 * 50"}))
    return explainer.explain_many(data.loc[w.denied.index[: len(w.denied) // 5]], **QUESTION, n_jobs=1)


def controlled_audit(w):
    return cfsolve.audit(w.explainer, w.rows, "x3", **QUESTION, control_features=w.rows["x0"] > 50, n_jobs=1)


class Step(NamedTuple):
    title: str
    run: object
    keep_as: str | None = None
    calls: int = 1


MODEL = "model.skops --schema schema.toml --target 1"
ASK, ONE_BY_ONE = f"{MODEL} -k 3 --jobs 1", f"{MODEL} --rows denied.csv"
CALLS = [
    Step("`Schema.infer`", lambda w: cfsolve.Schema.infer(w.train, immutable=["x3"]), "schema"),
    Step("`Schema.suggest`", lambda w: cfsolve.Schema.suggest(w.train, w.outcome == 1)),
    Step("`Schema.save`", lambda w: w.schema.save(w.folder / "schema.toml")),
    Step("`Schema.load`", lambda w: cfsolve.Schema.load(w.folder / "schema.toml")),
    Step("`Explainer()`", lambda w: cfsolve.Explainer(w.model, w.schema), "explainer"),
    Step("`restrict`", lambda w: w.explainer.restrict(increase_only=["x0"])),
    Step("`explain`, exact", for_one_row("explain", **QUESTION), "plans", SINGLE_ROWS),
    Step("`explain`, genetic", for_one_row("explain", **QUESTION, backend="genetic"), calls=SINGLE_ROWS),
    Step("`explain_many`", lambda w: w.explainer.explain_many(w.denied, **QUESTION, n_jobs=1), "results"),
    Step("`to_frame`", lambda w: w.results.to_frame()),
    Step("`counterfactuals`", lambda w: w.results.counterfactuals()),
    Step("`to_dict`", lambda w: [plan.to_dict() for plan in w.plans], calls=SINGLE_ROWS),
    Step("`to_text`", lambda w: [plan.to_text() for plan in w.plans], calls=SINGLE_ROWS),
    Step("`reasons`", for_one_row("reasons", target=1), calls=SINGLE_ROWS),
    Step("`Explainer()`, network", lambda w: cfsolve.Explainer(w.network, w.schema), "of_network"),
    Step("A fifth of the batch, network", batch_of("of_network")),
    Step("`Explainer()`, blend", lambda w: cfsolve.Explainer(w.blend, w.schema), "of_blend"),
    Step("A fifth of the batch, blend", batch_of("of_blend")),
    Step("Reading and a fifth of the batch, with a ratio", with_ratio),
    Step("`effect`", lambda w: cfsolve.effect(w.explainer, "x3", "c0", "c1", target=1)),
    Step("`frontier`", for_one_row("frontier", target=1, max_k=3), calls=SINGLE_ROWS),
    Step("`alternatives`", for_one_row("alternatives", **QUESTION, n=3), calls=SINGLE_ROWS),
    Step("`diagnose`", diagnose, calls=SINGLE_ROWS),
    Step("`safe_ranges`", lambda w: [w.explainer.safe_ranges(plan) for plan in w.plans], calls=SINGLE_ROWS),
    Step("`compare`", lambda w: cfsolve.compare(w.explainer, w.denied, **QUESTION, max_evaluations=500, n_jobs=1)),
    Step("`audit`", lambda w: cfsolve.audit(w.explainer, w.rows, "x3", **QUESTION, n_jobs=1), "audit"),
    Step("`audit` with `control_features`", controlled_audit, "controlled"),
    Step("`Audit.against`", lambda w: w.audit.against(w.controlled)),
    Step("`Audit.to_html`", lambda w: w.audit.to_html(w.folder / "audit.html")),
    Step("`Audit.save`", lambda w: w.audit.save(w.folder / "audit.jsonl")),
    Step("`load_record`", lambda w: cfsolve.load_record(w.folder / "audit.jsonl")),
    Step("`verify`", lambda w: cfsolve.verify(w.folder / "audit.jsonl", w.model)),
]
COMMANDS = [
    Step("`cfsolve schema`", lambda w: w.command("schema train.csv --model model.skops -o inferred.toml")),
    Step("`cfsolve explain`", lambda w: w.command(f"explain {ASK} --rows denied.csv -o advice.csv")),
    Step(
        "`cfsolve schema --suggest`", lambda w: w.command("schema labelled.csv --suggest outcome=1 -o suggested.toml")
    ),
    Step("`cfsolve advise`", lambda w: w.command(f"advise {ONE_BY_ONE} -k 3")),
    Step("`cfsolve reasons`", lambda w: w.command(f"reasons {ONE_BY_ONE} -o reasons.csv")),
    Step("`cfsolve effect`", lambda w: w.command(f"effect {MODEL} --feature x3 --from c0 --to c1")),
    Step("`cfsolve audit`", lambda w: w.command(f"audit {ASK} --rows rows.csv --sensitive x3 --report page.html")),
]


def cpu_time():
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def measure(step, workload, clock):
    start = clock()
    outcome = step.run(workload)
    seconds = clock() - start
    if step.keep_as:
        setattr(workload, step.keep_as, outcome)
    return seconds / step.calls


def print_table(folder, clock, seed):
    usual = Size()
    sizes = [usual, *(usual._replace(**{name: 10 * value}) for name, value in usual._asdict().items())]
    warm_up = Workload(Size(rows=600, trees=20), folder / "warm-up", seed)
    for step in CALLS:
        measure(step, warm_up, clock)
    workloads = [Workload(size, folder / str(number), seed) for number, size in enumerate(sizes)]
    report.start_table("Call", "Usual", *(f"10 times the {name}" for name in usual._fields))
    for step in [*CALLS, *COMMANDS]:
        report.line(step.title, *(report.duration(measure(step, workload, clock)) for workload in workloads))
    proved = [w.results.to_frame()["status"].isin(["optimal", "infeasible"]) for w in workloads]
    report.line("Denied rows proved", *(f"{each.sum():,} of {len(each):,}" for each in proved))
    print(
        f"\nUsual: {usual.rows:,} training rows, {len(workloads[0].rows):,} audited, {usual.features} features, "
        f"{usual.categories} categories in every fourth, {usual.trees} trees of depth {DEPTH}, k={QUESTION['k']}."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cpu", action="store_true", help="report CPU time, for a machine that is busy")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        print_table(Path(folder), cpu_time if options.cpu else time.perf_counter, options.seed)
    report.print_setting(["skops", "xgboost"])


if __name__ == "__main__":
    main()
