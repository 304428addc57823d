"""Runs the fuzz for a while, and fails if the oracle contradicts any result. A seed reproduces its fault."""

import argparse
import time
import traceback
from collections import Counter
from itertools import count

from experiments import models, report
from experiments.fuzz import trial


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--seeds", type=int, nargs="+", help="run only these")
    options = parser.parse_args()
    deadline, counts, faults = time.monotonic() + 60 * options.minutes, Counter(), []
    for seed in options.seeds or count(options.first_seed):
        if time.monotonic() > deadline:
            break
        try:
            counts += trial.run(seed)
        except Exception:
            faults.append(seed)
            report.note(f"Seed {seed}:\n{traceback.format_exc(limit=-3)}")
    report.start_table("Outcome", "Count")
    for outcome, times in sorted(counts.items()):
        report.line(outcome, times)
    report.line("seconds of CPU", round(time.process_time()))
    report.print_setting(models.libraries(["xgboost", "lightgbm", "catboost"]))
    if faults:
        raise SystemExit(f"{len(faults)} seeds failed: {' '.join(map(str, faults))}")


if __name__ == "__main__":
    main()
