"""The peer's side of a race: read the job, time each row, write the answers."""

import pickle
import sys
import time
import warnings
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

# Takes a row and a time limit; returns the new row or None, and whether that was proved.
Solve = Callable[[np.ndarray, float], tuple[np.ndarray | None, bool]]


class Job(NamedTuple):
    model: Any
    train: pd.DataFrame
    groups: dict[str, list[str]]
    scales: pd.Series  # a column's distance is divided by this
    rows: np.ndarray
    cap: float
    budget: float


class Answer(NamedTuple):
    row: np.ndarray | None
    proved: bool
    seconds: float


def serve(distribution: str, prepare: Callable[[Job], Solve]) -> None:
    job_file, answer_file = map(Path, sys.argv[1:])
    job = pickle.loads(job_file.read_bytes())
    warnings.simplefilter("ignore")  # both peers warn at each time-out, which the table shows
    solve = prepare(job)
    solve(job.rows[0], 0.05)
    answers: list[Answer] = []
    for row in job.rows:
        start = time.perf_counter()
        new_row, proved = solve(row, job.cap)
        answers.append(Answer(new_row, proved, min(time.perf_counter() - start, job.cap)))
        if sum(answer.seconds for answer in answers) >= job.budget:
            break
    answer_file.write_bytes(pickle.dumps((version(distribution), answers)))
