"""What each tuned number of the genetic search is worth: its quality with that one switched off, or set as you say.

The first lines repeat the defaults under other seeds, and so show how large a difference chance makes.
"""

from unittest import mock

import numpy as np

from cfsolve.solvers.blackbox.genetic import tuning
from experiments import genetic_quality, models, report

# Any other is switched off by 0.
OFF = {"parents": 1, "attempts": 1, "scan_span": 0.01, "add": 1, "most_draws": 1}


def main():
    parser = genetic_quality.parser(__doc__, ["credit_default", "spambase"], rows=40)
    parser.add_argument("--set", nargs="+", metavar="NAME=VALUE", help="try only these, one at a time")
    parser.add_argument("--seeds", type=int, default=3, help="for the defaults")
    options = parser.parse_args()
    exams = list(genetic_quality.each_exam(options))
    changes = [(name, OFF.get(name, 0)) for name in tuning.Tuning._fields]
    if options.set:
        changes = [(name, float(value)) for name, value in (each.split("=") for each in options.set)]
    trials = [(f"defaults, seed {seed}", {}, seed) for seed in range(options.seeds)]
    trials += [(f"{name}={value:g}", {name: value}, 0) for name, value in changes]
    cases = [case for case in options.cases if any(exam.title[2] == case for exam in exams)]
    report.start_table("Setting", *(f"Within 1%, {case}" for case in cases), "Mean excess, at most 100%")
    for title, change, seed in trials:
        with mock.patch.object(tuning, "TUNING", tuning.TUNING._replace(**change)):
            ratios = [genetic_quality.grade(exam, options.evaluations, seed).ratios for exam in exams]
        by_case = [
            np.concatenate([each for exam, each in zip(exams, ratios, strict=True) if exam.title[2] == case])
            for case in cases
        ]
        excess = np.minimum(np.concatenate(ratios) - 1, 1).mean()
        report.line(title, *(f"{np.sum(each <= 1.01)}/{len(each)}" for each in by_case), f"{excess:.1%}")
    report.print_setting(models.libraries(options.families))


if __name__ == "__main__":
    main()
