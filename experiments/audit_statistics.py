"""Do an audit's findings and intervals keep their promises on real, skewed costs?

Each population is solved once. After that its rows are only drawn and regrouped, so the truth is known: under random
groups every gap is zero, and a sample's figures estimate those of the whole population.
"""

from collections import Counter
from dataclasses import replace

import numpy as np

import cfsolve
from cfsolve.analysis.audit.against import changes_in_gaps
from cfsolve.analysis.audit.measures import MEASURES
from cfsolve.analysis.audit.tables import AuditTables
from cfsolve.results.records.record import MAIN, Controls, Grouping, Record
from experiments import data, models, report

# These are the shares of the rows in each random group.
SPLITS = ((0.5, 0.5), (0.95, 0.05), (0.5, 0.3, 0.1, 0.05, 0.03, 0.02), (0.05,) * 20)
FIXED = {
    "adult": ["age", "race", "sex", "native-country", "relationship", "marital-status", "education", "fnlwgt"],
    "compas": ["age", "race", "sex"],
    "credit_default": ["AGE", "SEX", "MARRIAGE", "EDUCATION", "PAY_0"],
    "hmeq": ["DEROG", "DELINQ", "CLAGE", "JOB"],
}


def regrouped(record, rows, groups, strata=None):
    """The tables of an audit of these solved rows in these groups. The first group is the reference."""
    header = replace(
        record.header,
        questions={MAIN: record.header.questions[MAIN]},
        grouping=Grouping(("group",), tuple((g,) for g in range(groups.max() + 1)), 0, ()),
        controls=None if strata is None else Controls(("stratum",), tuple((s,) for s in range(strata.max() + 1)), ""),
    )
    table = record.table.iloc[rows].reset_index(drop=True)
    return AuditTables(Record(header, table, groups, {MAIN: record.result_arrays[MAIN].take(rows)}, strata=strata))


def any_significant(*tables):
    return any(line["significant"] for table in tables for lines in table.values() for line in lines.values())


def false_findings(record, shares, size, trials, random):
    """The share of audits of random groups, with control features, that have any significant gap."""
    found = 0
    for _ in range(trials):
        rows, groups = random.choice(len(record.table), size), random.choice(len(shares), size, p=shares)
        tables = regrouped(record, rows, groups, strata=rows % 4)
        found += any_significant(tables.gaps, tables.adjusted_gaps)
    return found / trials


def covers(line, truth, prefix=""):
    """Whether the interval holds the truth. No interval counts as a miss."""
    return bool(line[f"{prefix}ci_low"] - 1e-6 <= truth <= line[f"{prefix}ci_high"] + 1e-6)


def coverage(record, plans, reference_plans, trials, random, tilted=False):
    """How often the intervals of a group with this many plans hold the truth, by measure and kind of interval.

    If `tilted`, the group's population leans towards dear plans, so that the true gap is not zero.
    """
    found = record.result_arrays[MAIN]
    everyone = np.flatnonzero(found.denied & found.answered)
    own = everyone
    if tilted:
        own = np.concatenate([everyone, *[everyone[found.cost[everyone] > np.median(found.cost[everyone])]] * 2])
    whole = regrouped(record, np.concatenate([everyone, own]), np.repeat([0, 1], [len(everyone), len(own)]))
    hits = Counter()
    for _ in range(trials):
        rows = np.concatenate([random.choice(everyone, reference_plans), random.choice(own, plans)])
        tables = regrouped(record, rows, np.repeat([0, 1], [reference_plans, plans]))
        for measure in ("burden", "median_burden", "changes"):
            truth, line = whole.gaps[1][measure], tables.gaps[1][measure]
            figure = tables.cohorts[1].measure(measure).figure._asdict()
            hits[measure, "group"] += covers(figure, whole.cohorts[1].measure(measure).figure.high)
            hits[measure, "gap"] += covers(line, truth["difference"])
            hits[measure, "ratio"] += covers(line, truth["ratio_low"], "ratio_")
    return {key: count / trials for key, count in hits.items()}


def paired(record, other, size, trials, random):
    """For two models on the same rows in random groups: the least coverage of a change, and the false findings."""
    hits, found = Counter(), 0
    for _ in range(trials):
        rows, groups = random.choice(len(record.table), size), (random.random(size) < 0.25).astype(np.intp)
        changes = changes_in_gaps(regrouped(record, rows, groups), regrouped(other, rows, groups))
        found += any_significant(changes)
        for measure in MEASURES:
            line = changes[1][measure]
            hits[measure] += covers(line, 0) or np.isnan(line["ci_low"])
    return min(hits.values()) / trials, found / trials


def solved(name, features, outcome, family, cost, count):
    train, _, y_train, _ = data.split(features, outcome)
    model = models.pipeline(models.estimator(family, "30x4")).fit(train, y_train)
    schema = cfsolve.Schema.infer(train, immutable=[column for column in FIXED.get(name, []) if column in train])
    rows = features.sample(min(count, len(features)), random_state=0)
    return cfsolve.audit(cfsolve.Explainer(model, schema, cost), rows, np.zeros(len(rows)), 1, 2, n_jobs=1).record


def main():
    parser = data.parser(__doc__, sets=tuple(FIXED))
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--rows", type=int, default=6000, help="the rows of each population")
    parser.add_argument("--costs", nargs="+", default=["range", "mad"])
    options = parser.parse_args()
    random = np.random.default_rng(0)
    report.start_table(
        "Data, cost",
        "Skew",
        "False findings (at most 5%)",
        "Coverage at 30 plans: mean, its gap and its ratio (93%)",
        "Least coverage of any interval, at 30 and at 20 plans",
        "Two models: least coverage, false findings",
    )
    for name, features, outcome in data.each_set(options.sets, options.data):
        for cost in options.costs:
            record, other = (
                solved(name, features, outcome, family, cost, options.rows) for family in ("xgboost", "lightgbm")
            )
            found = record.result_arrays[MAIN]
            costs = found.cost[found.denied & found.answered]
            skew = (((costs - costs.mean()) / costs.std()) ** 3).mean()
            false = max(false_findings(record, shares, 1500, options.trials // 4, random) for shares in SPLITS)
            settings = [(30, 30, False), (30, 500, False), (30, 30, True), (30, 500, True), (20, 20, False)]
            *at_30, at_20 = (coverage(record, *sizes, options.trials, random, tilted) for *sizes, tilted in settings)
            least = [min(each["burden", kind] for each in at_30) for kind in ("group", "gap", "ratio")]
            least_change, false_changes = paired(record, other, 800, options.trials // 2, random)
            report.line(
                f"{name}, {cost}",
                f"{skew:.1f}",
                f"{false:.1%}",
                ", ".join(f"{share:.1%}" for share in least),
                f"{min(min(each.values()) for each in at_30):.1%}, {min(at_20.values()):.1%}",
                f"{least_change:.1%}, {false_changes:.1%}",
            )
    report.print_setting(["xgboost", "lightgbm"])


if __name__ == "__main__":
    main()
