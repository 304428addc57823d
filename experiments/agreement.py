"""The two exact routes against each other on full-size models. Fails if one contradicts the other."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

import cfsolve
from experiments import data, models, report


def contradict(one: Any, other: Any) -> bool:
    """An answer below a proved bound. This also covers solves that were cut off."""
    cost = min(one.cost, other.cost)
    return max(one.lower_bound, other.lower_bound) > cost + 2e-6 * max(1, cost)


def count_rejected(model: Any, results: Sequence[Any]) -> int:
    answers = [result.counterfactual for result in results if result.counterfactual is not None]
    return int((model.predict(pd.concat(answers)) != 1).sum()) if answers else 0


def main() -> None:
    parser = data.parser(__doc__)
    models.add_options(parser, ["forest", "xgboost", "logistic"], "100x6", rows=5)
    parser.add_argument("-k", nargs="+", type=int, default=[1, 3, 0], help="0 stands for no cap")
    parser.add_argument("--cap", type=float, default=10, help="seconds per row")
    parser.add_argument("--cost", default="range")
    parser.add_argument("--weights", nargs=2, type=float, metavar=("DOWN", "UP"), help="for every number")
    options = parser.parse_args()
    report.start_table("Data", "Model", "k", "exact proved", "cpsat proved", "Contradictions", "Rejected")
    faults = 0
    for name, title, model, _, rows in models.each_pipeline(options):
        train = data.split(*data.load(name, options.data)).train
        weights = dict.fromkeys(train.select_dtypes("number"), options.weights or 1)
        explainer = cfsolve.Explainer(model, cfsolve.Schema.infer(train, weights=weights), options.cost)
        for k in options.k:
            exact, cpsat = (
                explainer.explain_many(rows, target=1, k=k or None, backend=route, time_limit=options.cap)
                for route in ("exact", "cpsat")
            )
            clashes = [row for row, *pair in zip(rows.index, exact, cpsat, strict=True) if contradict(*pair)]
            rejected = count_rejected(model, [*exact, *cpsat])
            faults += len(clashes) + rejected
            proved = map(models.count_proved, (exact, cpsat))
            report.line(name, title, k or "no cap", *proved, f"rows {clashes}" if clashes else 0, rejected)
    report.print_setting(models.libraries(options.families))
    if faults:
        raise SystemExit(f"{faults} answers were contradicted or rejected by the model.")


if __name__ == "__main__":
    main()
