"""How many plans survive retraining on hmeq: minimal ones, those with a probability margin, and those of five refits.

Shares and costs are over the rows that have a plan under every strategy, so that all are judged on the same people.
"""

import numpy as np
import pandas as pd

import cfsolve
from experiments import data, hmeq, models, report

SEEN = 5


def main() -> None:
    parser = data.parser(__doc__, sets=())
    models.add_options(parser, ["xgboost"], "100x4", rows=150)
    parser.add_argument("-k", type=int, default=3)
    parser.add_argument("--unseen", type=int, default=10, help="refits that judge the plans")
    options = parser.parse_args()
    train, test, outcome, _ = data.split(*data.load("hmeq", options.data))
    schema = hmeq.schema(train)
    report.start_table(
        "Model", "Plans must get", "Rows with a plan", "Proved", "Accepted by unseen refits", "Mean cost", "Changes"
    )
    for family in options.families:
        for size in options.sizes:
            refits = [hmeq.refit(family, size, train, outcome, seed) for seed in range(SEEN + options.unseen)]
            rows = models.denied(refits[0], test, options.rows)
            one, five = cfsolve.Explainer(refits[0], schema), cfsolve.Explainer(refits[:SEEN], schema)
            strategies = {
                "the class": (one, 1),
                **{f"probability {p}": (one, cfsolve.Probability(1, at_least=p)) for p in (0.6, 0.7, 0.8)},
                "the class from five refits": (five, 1),
            }
            found = {
                name: explainer.explain_many(rows, target, options.k, n_jobs=1)
                for name, (explainer, target) in strategies.items()
            }
            has_plan = {name: np.isfinite([plan.cost for plan in plans]) for name, plans in found.items()}
            common = np.flatnonzero(np.all(list(has_plan.values()), axis=0))
            for name, results in found.items():
                plans = [results[position] for position in common]
                changed = pd.concat([plan.counterfactual for plan in plans])
                report.line(
                    models.title(family, size),
                    name,
                    f"{has_plan[name].sum()}/{len(rows)}",
                    models.count_proved(results),
                    f"{np.mean([model.predict(changed) == 1 for model in refits[SEEN:]]):.0%} (of {len(plans)} plans)",
                    f"{np.mean([plan.cost for plan in plans]):.3f}",
                    f"{np.mean([plan.n_changes for plan in plans]):.2f}",
                )
    report.print_setting(models.libraries(options.families))


if __name__ == "__main__":
    main()
