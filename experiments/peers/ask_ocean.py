"""OCEAN's CP-SAT encoding, with one worker, on columns scaled to a range of 1."""

import numpy as np
import ocean
import pandas as pd

from experiments.peers.worker import Job, Solve, serve


def raw_features(job: Job) -> pd.DataFrame:
    """OCEAN makes its own one-hot columns, from categories named as ours are."""
    features = {}
    for name in dict.fromkeys(column.split()[0] for column in job.train):
        if name in job.groups:
            features[name] = job.train[job.groups[name]].idxmax(axis=1).str.split().str[1]
        else:
            features[name] = job.train[name]
    return pd.DataFrame(features)


def prepare(job: Job) -> Solve:
    encoded, mapper = ocean.feature.parse_features(raw_features(job), scale=False)
    if not np.array_equal(encoded.to_numpy(float), job.train.to_numpy(float)):
        raise SystemExit("OCEAN encodes this data differently from the model's training data.")
    explainer = ocean.cp.Explainer(job.model, mapper=mapper)

    def solve(row: np.ndarray, cap: float) -> tuple[np.ndarray | None, bool]:
        found = explainer.explain(row, y=1, norm=1, max_time=cap, num_workers=1)
        return None if found is None else found.x, explainer.get_solving_status() in ("OPTIMAL", "INFEASIBLE")

    return solve


if __name__ == "__main__":
    serve("oceanpy", prepare)
