"""Veritas's default search for the greatest difference between a model at two values of one feature."""

import math
import pickle
import sys
import time
from pathlib import Path
from typing import Any

import veritas
import xgboost


def greatest(trees: Any, box: dict[int, Any], seconds: float) -> tuple[float, bool]:
    """The best output that was found, and whether it is proved."""
    config = veritas.Config(veritas.HeuristicType.MAX_OUTPUT)
    config.stop_when_optimal = True
    search, deadline = config.get_search(trees, box), time.perf_counter() + seconds
    going = (veritas.StopReason.NONE, veritas.StopReason.NUM_NEW_SOLUTIONS_EXCEEDED)
    reason = going[0]
    while reason in going and time.perf_counter() < deadline:
        reason = search.steps(100)
    best = search.get_solution(0).output if search.num_solutions() else -math.inf
    return best, reason in (veritas.StopReason.OPTIMAL, veritas.StopReason.NO_MORE_OPEN)


def main() -> None:
    question, answer = map(Path, sys.argv[1:])
    job = pickle.loads(question.read_bytes())
    booster = xgboost.Booster(model_file=bytearray(job["model"]))
    booster.feature_names = None
    trees, feature = veritas.get_addtree(booster, silent=True), job["feature"]
    start = time.perf_counter()
    testing = veritas.AddTree(1, veritas.AddTreeType.REGR)
    for tree in trees:
        alone = veritas.AddTree(1, veritas.AddTreeType.REGR)
        alone.add_tree(tree)
        if feature in alone.get_splits():
            testing.add_tree(tree)
    before, after = (testing.prune({feature: veritas.Interval(value, value + 0.5)}) for value in job["values"])
    box = {f: veritas.Interval(low, high + 0.5) for f, (low, high) in enumerate(job["bounds"])}
    high, high_is_proved = greatest(after.concat_negated(before), box, job["cap"] / 2)
    fall, low_is_proved = greatest(before.concat_negated(after), box, start + job["cap"] - time.perf_counter())
    answer.write_bytes(pickle.dumps((-fall, high, high_is_proved and low_is_proved, time.perf_counter() - start)))


if __name__ == "__main__":
    main()
