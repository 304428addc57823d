"""Time per row against optbinning's own counterfactual MIP, on the same scorecard and with the same cap on changes.

The two price a change differently: the MIP by weights of evidence, and cfsolve by raw values. So only the times are
compared, and whether each finds that there is a plan. The MIP answers with bins, and nothing checks them here.
"""

from statistics import median

from optbinning.scorecard import Counterfactual

import cfsolve
from experiments import data, models, report, scorecards


def main() -> None:
    parser = data.parser(__doc__, ["adult", "german", "hmeq"])
    parser.add_argument("--rows", type=int, default=10, help="denied rows per model")
    parser.add_argument("-k", type=int, default=3)
    parser.add_argument("--cap", type=int, default=10, help="seconds per row")
    options = parser.parse_args()
    question = {"target": 1, "k": options.k, "time_limit": options.cap}
    report.start_table("Data", "MIP", "explain", "Ratio", "In a batch", "Ratio", "Proved", "MIP proved", "Agree")
    for name, features, outcome in data.each_set(options.sets, options.data):
        train, test, y_train, _ = data.split(features, outcome)
        card = scorecards.scorecard(train).fit(train, y_train)
        # The MIP may move a missing value into a bin.
        schema = cfsolve.Schema.infer(train, fillable=list(train.columns[train.isna().any()]))
        explainer, peer = cfsolve.Explainer(card, schema), Counterfactual(card).fit(train)
        rows = models.denied(card, test, options.rows)
        results, in_a_batch = models.timed_batch(explainer, rows, **question)
        ours, theirs, statuses = [], [], []
        for row in (rows.iloc[[i]] for i in range(len(rows))):
            ours.append(models.timed(explainer.explain, row, **question)[1])
            limits = {"max_changes": options.k, "time_limit": options.cap}
            theirs.append(models.timed(peer.generate, row, 1, "binary", 1, **limits)[1])
            statuses.append(peer.status)
        found = [status in ("OPTIMAL", "FEASIBLE") for status in statuses]
        agreeing = sum(has_plan == bool(result.n_changes) for has_plan, result in zip(found, results, strict=True))
        report.line(
            name,
            report.duration(median(theirs)),
            report.duration(median(ours)),
            f"{median(theirs) / median(ours):.1f}",
            report.duration(in_a_batch),
            f"{sum(theirs) / len(rows) / in_a_batch:.1f}",
            models.count_proved(results),
            f"{sum(status in ('OPTIMAL', 'INFEASIBLE') for status in statuses)}/{len(rows)}",
            f"{agreeing}/{len(rows)}",
        )
    report.print_setting(["optbinning"])


if __name__ == "__main__":
    main()
