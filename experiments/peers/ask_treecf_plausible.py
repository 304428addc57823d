"""treecf's exact search, with answers that an isolation forest takes for inliers."""

from functools import partial
from typing import Any
from unittest.mock import patch

import treecf

from experiments.peers import ask_treecf
from experiments.peers.worker import Job, Solve, serve


def prepare(job: Job) -> Solve:
    """The job's model is a pair: the classifier and the isolation forest."""
    model, forest = job.model
    # scikit-learn's inliers have an anomaly score of at most minus its offset.
    bound: Any = treecf.Plausibility.isolation_forest(forest, max_anomaly_score=-forest.offset_)
    with patch.object(treecf, "Explainer", partial(treecf.Explainer, plausibility=bound)):
        return ask_treecf.prepare(job._replace(model=model))


if __name__ == "__main__":
    serve("treecf", prepare)
