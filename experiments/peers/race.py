"""Our side of a race: one model, the same rows and the same cost for both solvers."""

import argparse
import math
import pickle
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import cfsolve
from experiments import data, models, report
from experiments.peers.worker import Answer, Job


class Peer(NamedTuple):
    name: str
    rescale: Callable[[pd.Series], pd.Series]  # puts a numeric column in the form that the peer needs
    step: float  # our step on such columns
    tolerance: float  # costs this close agree
    backend: str  # ours


def encode(train: pd.DataFrame, test: pd.DataFrame, peer: Peer) -> tuple[pd.DataFrame, dict[str, list[str]]]:
    """The peers take no pipelines, so all solvers get the model's own columns, plainly named."""
    columns, groups = {}, {}
    for i, (name, values) in enumerate(pd.concat([train, test]).items()):
        seen = np.unique(train[name])
        if len(seen) == 2:
            columns[f"x{i}"] = values == seen[1]
        elif values.dtype.kind not in "iuf":
            dummies = {f"x{i} c{j:03}": values == category for j, category in enumerate(seen)}
            columns |= dummies
            groups[f"x{i}"] = list(dummies)
        elif len(seen) > 2:
            columns[f"x{i}"] = peer.rescale(values.clip(seen[0], seen[-1]))
    encoded = pd.DataFrame(columns).astype(float)
    encoded.columns = encoded.columns.astype(object)  # the peer may have no pyarrow to unpickle them
    for members in groups.values():
        encoded = encoded[encoded[members].any(axis=1)]  # neither peer takes an unseen category
    return encoded, groups


def cost_scales(train: pd.DataFrame, groups: dict[str, list[str]]) -> pd.Series:
    """Ranges; but a change of category moves two one-hot columns and must cost 1."""
    scales = train.max() - train.min()
    scales[[column for members in groups.values() for column in members]] = 2
    return scales


def ask(peer: Peer, python: str, job: Job) -> tuple[str, list[Answer]]:
    with tempfile.TemporaryDirectory() as folder:
        job_file, answer_file = Path(folder, "job"), Path(folder, "answers")
        job_file.write_bytes(pickle.dumps(job))
        command = [python, "-m", f"experiments.peers.ask_{peer.name.lower()}", job_file, answer_file]
        if subprocess.run(command).returncode:
            raise SystemExit(f"{peer.name} failed. Is it installed in {python}? See --peer-python.")
        return pickle.loads(answer_file.read_bytes())


def verdict(answer: Answer, row: np.ndarray, ours: Any, job: Job, peer: Peer) -> str | None:
    """How the peer's answer, priced here and judged by the model, stands to ours; None if it says nothing."""
    cost, off_grid = math.inf, False
    if answer.row is not None:
        # treecf can stop between two whole numbers, which would undercut any answer on the grid.
        moved = np.where(answer.row > row, np.ceil(answer.row), np.floor(answer.row)) if peer.step == 1 else answer.row
        off_grid = not np.array_equal(moved, answer.row)
        if job.model.predict(pd.DataFrame([moved], columns=job.train.columns))[0] != 1:
            return "peer off the grid" if off_grid else "peer invalid"
        cost = float(np.sum(np.abs(moved - row) / job.scales))
    if cost < ours.lower_bound - peer.tolerance:
        return "PEER CHEAPER"
    if answer.proved and ours.cost < cost - peer.tolerance:
        return "peer off the grid" if off_grid else "peer dearer"
    return "equal" if answer.proved and ours.status in models.PROVED else None


def each_job(peer: Peer, options: argparse.Namespace) -> Iterator[tuple[str, str, Job]]:
    for name, features, outcome in data.each_set(options.sets, options.data):
        raw_train, raw_test, y_train, _ = data.split(features, outcome)
        encoded, groups = encode(raw_train, raw_test, peer)
        train, test = encoded.loc[raw_train.index], encoded.drop(raw_train.index)
        scales = cost_scales(train, groups)
        for family, size in product(options.families, options.sizes):
            model = models.estimator(family, size).fit(train, y_train)
            rows = models.denied(model, test, options.rows).to_numpy()
            job = Job(model, train, groups, scales, rows, options.cap, options.budget)
            yield name, models.title(family, size), job


def run_ours(peer: Peer, job: Job, n_rows: int) -> tuple[Any, float]:
    steps = {column: peer.step for column in job.train if job.train[column].nunique() > 2}
    explainer = cfsolve.Explainer(job.model, cfsolve.Schema.infer(job.train, groups=job.groups, steps=steps))
    rows = pd.DataFrame(job.rows[:n_rows], columns=job.train.columns)
    results, seconds = models.timed_batch(explainer, rows, target=1, backend=peer.backend, time_limit=job.cap)
    unproved_share = statistics.mean(result.status not in models.PROVED for result in results)
    return results, max(seconds, unproved_share * job.cap)  # giving up early must not look fast


def race(peer: Peer, options: argparse.Namespace) -> None:
    report.start_table("Data", "Model", peer.name, "Proved", "cfsolve", "Proved", "Times faster", "Costs")
    ratios, versions, refuted = [], set(), False
    for name, title, job in each_job(peer, options):
        version, answers = ask(peer, options.peer_python, job)
        results, our_seconds = run_ours(peer, job, len(answers))
        peer_seconds = statistics.mean(answer.seconds for answer in answers)
        n_proved = sum(answer.proved for answer in answers)
        mark = "" if n_proved == len(answers) else "≥ "
        verdicts = pd.Series(
            verdict(answer, row, ours, job, peer) for answer, row, ours in zip(answers, job.rows, results, strict=False)
        ).value_counts()
        ratios.append(peer_seconds / our_seconds)
        versions.add(version)
        refuted |= "PEER CHEAPER" in verdicts
        report.line(
            name,
            title,
            mark + report.duration(peer_seconds),
            f"{n_proved}/{len(answers)}",
            report.duration(our_seconds),
            models.count_proved(results),
            f"{mark}{ratios[-1]:,.1f}",
            ", ".join(f"{count} {word}" for word, count in verdicts.items()) or "none to compare",
        )
    typical = statistics.geometric_mean(ratios)
    print(f"\nGeometric mean {typical:,.1f} times faster, {min(ratios):,.1f} at worst.")
    print(f"Mean time per row, one thread. ≥: {peer.name} {', '.join(versions)} left rows unproved;")
    print(f"a row counts as at most the cap of {options.cap:g} s.")
    report.print_setting(models.libraries(options.families))
    if refuted:
        raise SystemExit(f"{peer.name} found a valid row below our proved bound.")


def main(peer: Peer, description: str | None, cap: float, budget: float) -> None:
    parser = data.parser(description)
    models.add_options(parser, ["forest", "xgboost"], "100x6", rows=100)
    parser.add_argument("--peer-python", default=sys.executable, help=f"a Python that has {peer.name}")
    parser.add_argument("--cap", type=float, default=cap, help="seconds per row, for both solvers")
    parser.add_argument(
        "--budget",
        type=float,
        default=budget,
        help="the peer starts no new row of a model after these seconds",
    )
    race(peer, parser.parse_args())
