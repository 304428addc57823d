"""What an audit returns."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cfsolve.analysis.audit.against import changes_in_gaps
from cfsolve.analysis.audit.report.findings import findings
from cfsolve.analysis.audit.report.page import Report
from cfsolve.analysis.audit.report.plot import plot_outcomes
from cfsolve.analysis.audit.report.terminal import audit_text
from cfsolve.analysis.audit.report.wording import Wording
from cfsolve.analysis.audit.tables import AuditTables
from cfsolve.errors import CfsolveError
from cfsolve.results.records.record import Record, RecordedEffect
from cfsolve.results.records.write import write_record
from cfsolve.results.restore import all_results
from cfsolve.results.result import Results
from cfsolve.support.atomic import replacing

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Audit:
    """Who is denied, who has recourse and at what cost, by group. `cfsolve.audit` and `load_record` return one.

    In every table, columns that end in `low` and `high` are proof bounds: the true figure for these rows lies between
    them, and they meet once every row is proved. Columns with `ci` are 95% sampling intervals around those bounds.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> X, y = cfsolve.make_loans()
    >>> sex, X = X["sex"], X[["income", "debt_payments", "loan"]]
    >>> model = DecisionTreeClassifier(max_depth=4, random_state=0).fit(X, y)
    >>> schema = cfsolve.Schema.infer(X, immutable=["income"], max_change={"debt_payments": 200})
    >>> explainer = cfsolve.Explainer(model, schema)
    >>> audit = cfsolve.audit(explainer, X, sex, target="approved", k=1)
    >>> print(audit.findings[0])
    Rows with sex = female are denied more often than rows with sex = male: 41.0% (588 of 1,435) against 30.6%
    (479 of 1,565), which is 1.34 times as often.
    """

    def __init__(self, record: Record) -> None:
        self.record = record
        self._tables = AuditTables(record)

    @property
    def reference(self) -> Any:
        """The label of the group that gaps are measured from.

        Examples
        --------
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> X, y = cfsolve.make_loans()
        >>> sex, X = X["sex"], X[["income", "debt_payments", "loan"]]
        >>> model = DecisionTreeClassifier(max_depth=4, random_state=0).fit(X, y)
        >>> schema = cfsolve.Schema.infer(X, immutable=["income"], max_change={"debt_payments": 200})
        >>> explainer = cfsolve.Explainer(model, schema)
        >>> audit = cfsolve.audit(explainer, X, sex, target="approved", k=1)
        >>> audit.reference
        'male'
        """
        return self._tables.label(self._tables.grouping.reference)

    @property
    def frozen(self) -> tuple[Any, ...]:
        """The names of the features that hold the sensitive ones, which no plan was allowed to change.

        Examples
        --------
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> X, y = cfsolve.make_loans()
        >>> X = X[["income", "debt_payments", "age"]]
        >>> model = DecisionTreeClassifier(max_depth=6, random_state=0).fit(X, y)
        >>> audit = cfsolve.audit(cfsolve.Explainer(model, X), X, (X["age"] >= 40).rename("older"), "approved")
        >>> audit.frozen
        ('age',)
        """
        return self._tables.grouping.frozen

    @cached_property
    def findings(self) -> list[str]:
        """What the audit found, in sentences, with the most important first.

        A difference between groups is a finding only where its gap is `significant`.

        Examples
        --------
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> X, y = cfsolve.make_loans()
        >>> sex, X = X["sex"], X[["income", "debt_payments", "loan"]]
        >>> model = DecisionTreeClassifier(max_depth=4, random_state=0).fit(X, y)
        >>> schema = cfsolve.Schema.infer(X, immutable=["income"], max_change={"debt_payments": 200})
        >>> explainer = cfsolve.Explainer(model, schema)
        >>> audit = cfsolve.audit(explainer, X, sex, target="approved", k=1)
        >>> print(audit.findings[1])
        Rows with sex = female are accepted 0.85 times as often as rows with sex = male (59.0% against 69.4%).
        That ratio is not below four-fifths.
        """
        return [finding.text for finding in findings(Wording(self._tables))]

    @cached_property
    def by_group(self) -> pd.DataFrame:
        """A line for each group, with its counts, and four columns for each measure.

        The measures are `denial_rate`; `locked_out`, the share of all rows that is denied and has no recourse;
        `recourse`, the share of the denied with a plan; and the cheapest plans' mean cost (`burden`), median cost
        (`median_burden`) and mean number of `changes`.

        Examples
        --------
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> X, y = cfsolve.make_loans()
        >>> sex, X = X["sex"], X[["income", "debt_payments", "loan"]]
        >>> model = DecisionTreeClassifier(max_depth=4, random_state=0).fit(X, y)
        >>> schema = cfsolve.Schema.infer(X, immutable=["income"], max_change={"debt_payments": 200})
        >>> explainer = cfsolve.Explainer(model, schema)
        >>> audit = cfsolve.audit(explainer, X, sex, target="approved", k=1)
        >>> audit.by_group[["n", "denial_rate_low", "locked_out_low"]].round(3)
                   n  denial_rate_low  locked_out_low
        sex
        female  1435            0.410           0.243
        male    1565            0.306           0.166
        """
        return self._tables.frame([(g, None, line) for g, line in enumerate(self._tables.group_lines)])

    @cached_property
    def overall(self) -> pd.Series:
        """The columns of `by_group`, for all rows together.

        Examples
        --------
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> X, y = cfsolve.make_loans()
        >>> sex, X = X["sex"], X[["income", "debt_payments", "loan"]]
        >>> model = DecisionTreeClassifier(max_depth=4, random_state=0).fit(X, y)
        >>> schema = cfsolve.Schema.infer(X, immutable=["income"], max_change={"debt_payments": 200})
        >>> explainer = cfsolve.Explainer(model, schema)
        >>> audit = cfsolve.audit(explainer, X, sex, target="approved", k=1)
        >>> audit.overall["n_denied"]
        1067
        """
        return pd.Series(self._tables.overall, name="overall")

    @cached_property
    def gaps(self) -> pd.DataFrame:
        """By group and measure, the `difference` from the reference and the ratio to it, each with its interval.

        `significant` allows for the number of comparisons, so the chance of any false finding in the audit is at
        most 5%. `difference` is NaN unless its bounds meet.

        Examples
        --------
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> X, y = cfsolve.make_loans()
        >>> sex, X = X["sex"], X[["income", "debt_payments", "loan"]]
        >>> model = DecisionTreeClassifier(max_depth=4, random_state=0).fit(X, y)
        >>> schema = cfsolve.Schema.infer(X, immutable=["income"], max_change={"debt_payments": 200})
        >>> explainer = cfsolve.Explainer(model, schema)
        >>> audit = cfsolve.audit(explainer, X, sex, target="approved", k=1)
        >>> audit.gaps.loc["female", ["difference", "ci_low", "ci_high", "significant"]].head(2).round(3)
                     difference  ci_low  ci_high  significant
        measure
        denial_rate       0.104   0.069    0.138         True
        locked_out        0.076   0.048    0.105         True
        """
        return self._tables.by_measure(self._tables.gaps)

    @cached_property
    def adjusted_gaps(self) -> pd.DataFrame:
        """The columns of `gaps`, with every group given the whole sample's mix of the control features.

        A stratum in which the group or the reference has no rows is left out of that comparison, and `coverage` is
        the share of the whole sample in the strata that remain. Without control features the table is empty.

        Examples
        --------
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> X, y = cfsolve.make_loans()
        >>> sex, X = X["sex"], X[["income", "debt_payments", "loan"]]
        >>> model = DecisionTreeClassifier(max_depth=4, random_state=0).fit(X, y)
        >>> schema = cfsolve.Schema.infer(X, immutable=["income"], max_change={"debt_payments": 200})
        >>> explainer = cfsolve.Explainer(model, schema)
        >>> audit = cfsolve.audit(explainer, X, sex, target="approved", k=1)
        >>> bands = X["income"] // 1000
        >>> alike = cfsolve.audit(explainer, X, sex, target="approved", k=1, control_features=bands)
        >>> alike.adjusted_gaps.loc["female", ["difference", "significant"]].head(2).round(3)
                     difference  significant
        measure
        denial_rate       0.011        False
        locked_out        0.016        False
        """
        if self.record.header.controls is None:
            return self.gaps.assign(coverage=1.0).iloc[:0]
        return self._tables.by_measure(self._tables.adjusted_gaps)

    @cached_property
    def flips(self) -> pd.DataFrame:
        """By `from` and `to` group, the decisions that change when only the sensitive value becomes that of `to`.

        Of the `n` rows of `from`, `n_gain` are denied and then accepted, and `n_loss` the reverse. If `to` is a band,
        a row counts when any value that the band's rows have changes its decision. `exact` is false where those were
        too many to try, and then the counts are lower bounds. The table is empty if no feature is `frozen`.

        Examples
        --------
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> X, y = cfsolve.make_loans()
        >>> X = X[["income", "debt_payments", "age"]]
        >>> model = DecisionTreeClassifier(max_depth=6, random_state=0).fit(X, y)
        >>> audit = cfsolve.audit(cfsolve.Explainer(model, X), X, (X["age"] >= 40).rename("older"), "approved")
        >>> audit.flips
                        n  n_gain  n_loss  exact
        from  to
        False True   1191      73      68   True
        True  False  1809      58      75   True
        """
        return self._tables.flips()

    @cached_property
    def profiles(self) -> pd.DataFrame:
        """A few short `conditions` that describe who is locked out, as text that `DataFrame.query` reads.

        `n` rows meet the conditions, and `n_locked_out` of them are proved to have no recourse. `proved` is true only
        if that is proved of every possible person who meets them. A row can be in several profiles.

        Examples
        --------
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> X, y = cfsolve.make_loans()
        >>> sex, X = X["sex"], X[["income", "debt_payments", "loan"]]
        >>> model = DecisionTreeClassifier(max_depth=4, random_state=0).fit(X, y)
        >>> schema = cfsolve.Schema.infer(X, immutable=["income"], max_change={"debt_payments": 200})
        >>> explainer = cfsolve.Explainer(model, schema)
        >>> audit = cfsolve.audit(explainer, X, sex, target="approved", k=1)
        >>> audit.profiles.head(1)
                                              conditions    n  n_locked_out  proved
        profile
        0        debt_payments >= 830 and income <= 3430  382           382    True
        """
        lines = [(each.text, each.n, each.n_locked_out, each.proved) for each in self._tables.profiles]
        frame = pd.DataFrame(lines, columns=["conditions", "n", "n_locked_out", "proved"])
        return frame.astype({"n": int, "n_locked_out": int, "proved": bool}).rename_axis("profile")

    @cached_property
    def effects(self) -> pd.DataFrame:
        """By frozen feature, the most that a `change` to it alone moves the model's `score`, for any possible person.

        The columns are those of an `Effect`. There are lines only for one model that is a sum of trees or terms.

        Examples
        --------
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> X, y = cfsolve.make_loans()
        >>> X = X[["income", "debt_payments", "loan"]].assign(male=X["sex"] == "male")
        >>> model = DecisionTreeClassifier(max_depth=4, random_state=0).fit(X, y)
        >>> audit = cfsolve.audit(cfsolve.Explainer(model, X), X.head(200), "male", target="approved", k=1)
        >>> audit.effects[["low", "high", "proved"]]
                 low  high  proved
        feature
        male     0.0   0.0    True
        """
        return pd.DataFrame(list(self._tables.effects), columns=RecordedEffect._fields).set_index("feature")

    def against(self, other: "Audit") -> pd.DataFrame:
        """Measure how each gap differs from that in another audit, of another model or another period.

        Parameters
        ----------
        other : Audit
            The baseline, with the same groups. Its gaps are taken from this audit's reference.

        Returns
        -------
        pandas.DataFrame
            By group and measure, this audit's `gap`, the `other_gap`, and their `difference` with its bounds and
            interval. `significant` holds the chance of any false finding in this table to 5%. `paired` says that the
            interval uses that the rows are the same. Burdens are left out if the audits count cost differently.

        Examples
        --------
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> X, y = cfsolve.make_loans()
        >>> sex, X = X["sex"], X[["income", "debt_payments", "loan"]]
        >>> model = DecisionTreeClassifier(max_depth=4, random_state=0).fit(X, y)
        >>> schema = cfsolve.Schema.infer(X, immutable=["income"], max_change={"debt_payments": 200})
        >>> explainer = cfsolve.Explainer(model, schema)
        >>> audit = cfsolve.audit(explainer, X, sex, target="approved", k=1)
        >>> current = cfsolve.audit(explainer, X, sex, target="approved", k=2)
        >>> audit.against(current).loc["female", ["gap", "other_gap", "difference", "paired"]].head(2).round(3)
                       gap  other_gap  difference  paired
        measure
        denial_rate  0.104      0.104         0.0    True
        locked_out   0.076      0.076         0.0    True
        """
        return self._tables.by_measure(changes_in_gaps(self._tables, _tables_of(other)))

    def curve(self, costs: ArrayLike | None = None) -> pd.DataFrame:
        """Give the share of each group's denied who have recourse for no more than each cost.

        Parameters
        ----------
        costs : array-like, optional
            The costs at which to read the curve. By default they are up to 200 that span the plans.

        Returns
        -------
        pandas.DataFrame
            The share's bounds and interval, by group and cost.

        Examples
        --------
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> X, y = cfsolve.make_loans()
        >>> sex, X = X["sex"], X[["income", "debt_payments", "loan"]]
        >>> model = DecisionTreeClassifier(max_depth=4, random_state=0).fit(X, y)
        >>> schema = cfsolve.Schema.infer(X, immutable=["income"], max_change={"debt_payments": 200})
        >>> explainer = cfsolve.Explainer(model, schema)
        >>> audit = cfsolve.audit(explainer, X, sex, target="approved", k=1)
        >>> audit.curve([0.2])[["low", "high"]].round(3)
                       low   high
        sex    cost
        female 0.2   0.408  0.408
        male   0.2   0.451  0.451
        """
        if costs is not None and pd.to_numeric(pd.Series(np.ravel(costs)), errors="coerce").isna().any():
            raise CfsolveError(f"The costs are {costs!r:.80}. Give numbers.")
        return self._tables.curve(costs)

    @cached_property
    def by_cost(self) -> pd.DataFrame:
        """By group and way of counting cost, the burden and its gap. `reversal` marks a gap that changes sign.

        Examples
        --------
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> X, y = cfsolve.make_loans()
        >>> sex, X = X["sex"], X[["income", "debt_payments", "loan"]]
        >>> model = DecisionTreeClassifier(max_depth=4, random_state=0).fit(X, y)
        >>> schema = cfsolve.Schema.infer(X, immutable=["income"], max_change={"debt_payments": 200})
        >>> explainer = cfsolve.Explainer(model, schema)
        >>> audit = cfsolve.audit(explainer, X, sex, target="approved", k=1)
        >>> audit.by_cost[["ratio_low", "reversal"]].round(2)
                      ratio_low  reversal
        sex    cost
        female range       0.96     False
        male   range       1.00     False
        """
        lines = [(g, cost, line) for g, by_cost in self._tables.by_cost.items() for cost, line in by_cost.items()]
        return self._tables.frame(lines, "cost")

    @cached_property
    def features(self) -> pd.DataFrame:
        """By group and feature, the share of the denied whose cheapest plan changes that feature.

        Examples
        --------
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> X, y = cfsolve.make_loans()
        >>> sex, X = X["sex"], X[["income", "debt_payments", "loan"]]
        >>> model = DecisionTreeClassifier(max_depth=4, random_state=0).fit(X, y)
        >>> schema = cfsolve.Schema.infer(X, immutable=["income"], max_change={"debt_payments": 200})
        >>> explainer = cfsolve.Explainer(model, schema)
        >>> audit = cfsolve.audit(explainer, X, sex, target="approved", k=1)
        >>> audit.features.loc["female", ["n_plans", "low"]].round(3)
                       n_plans    low
        feature
        debt_payments      234  0.398
        loan                 6  0.010
        """
        return self._tables.features()

    @cached_property
    def importance(self) -> pd.DataFrame:
        """The columns of `features` for all rows together, which are CERTIFAI's feature importance.

        Examples
        --------
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> X, y = cfsolve.make_loans()
        >>> sex, X = X["sex"], X[["income", "debt_payments", "loan"]]
        >>> model = DecisionTreeClassifier(max_depth=4, random_state=0).fit(X, y)
        >>> schema = cfsolve.Schema.infer(X, immutable=["income"], max_change={"debt_payments": 200})
        >>> explainer = cfsolve.Explainer(model, schema)
        >>> audit = cfsolve.audit(explainer, X, sex, target="approved", k=1)
        >>> audit.importance["n_plans"].to_dict()
        {'debt_payments': 439, 'loan': 20}
        """
        return self._tables.importance()

    @cached_property
    def plan_sizes(self) -> pd.DataFrame:
        """By group, how many of the plans that were found have each number of changes.

        Examples
        --------
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> X, y = cfsolve.make_loans()
        >>> sex, X = X["sex"], X[["income", "debt_payments", "loan"]]
        >>> model = DecisionTreeClassifier(max_depth=4, random_state=0).fit(X, y)
        >>> schema = cfsolve.Schema.infer(X, immutable=["income"], max_change={"debt_payments": 200})
        >>> explainer = cfsolve.Explainer(model, schema)
        >>> audit = cfsolve.audit(explainer, X, sex, target="approved", k=1)
        >>> audit.plan_sizes[1].to_dict()
        {'female': 240, 'male': 219}
        """
        return self._tables.plan_sizes()

    @cached_property
    def certifai(self) -> pd.DataFrame:
        """CERScore and NCERScore (Sharma, Henderson and Ghosh, AIES 2020), and the share of the denied they cover.

        Examples
        --------
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> X, y = cfsolve.make_loans()
        >>> sex, X = X["sex"], X[["income", "debt_payments", "loan"]]
        >>> model = DecisionTreeClassifier(max_depth=4, random_state=0).fit(X, y)
        >>> schema = cfsolve.Schema.infer(X, immutable=["income"], max_change={"debt_payments": 200})
        >>> explainer = cfsolve.Explainer(model, schema)
        >>> audit = cfsolve.audit(explainer, X, sex, target="approved", k=1)
        >>> audit.certifai["high"].round(2).to_dict()
        {'CERScore': 0.05, 'NCERScore': 0.1, 'recourse': 0.43}
        """
        return self._tables.certifai()

    @cached_property
    def results(self) -> Results:
        """A result for each row, in order. That of a row which failed is `unknown`, and solved by "failed".

        Examples
        --------
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> X, y = cfsolve.make_loans()
        >>> sex, X = X["sex"], X[["income", "debt_payments", "loan"]]
        >>> model = DecisionTreeClassifier(max_depth=4, random_state=0).fit(X, y)
        >>> schema = cfsolve.Schema.infer(X, immutable=["income"], max_change={"debt_payments": 200})
        >>> explainer = cfsolve.Explainer(model, schema)
        >>> audit = cfsolve.audit(explainer, X, sex, target="approved", k=1)
        >>> len(audit.results)
        3000
        """
        return all_results(self.record)

    @cached_property
    def direct_dependence(self) -> pd.DataFrame:
        """The denied rows that would be accepted with another group's sensitive values, with their `changes`.

        Examples
        --------
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> X, y = cfsolve.make_loans()
        >>> X = X[["income", "debt_payments", "age"]]
        >>> model = DecisionTreeClassifier(max_depth=6, random_state=0).fit(X, y)
        >>> audit = cfsolve.audit(cfsolve.Explainer(model, X), X, (X["age"] >= 40).rename("older"), "approved")
        >>> len(audit.direct_dependence)
        131
        """
        positions = np.flatnonzero(self._tables.direct.surely)
        return self._tables.listed(positions, changes=self._tables.direct.changes(positions))

    @cached_property
    def failures(self) -> pd.DataFrame:
        """The rows that the model could not take or whose search failed, each with its `error`.

        Examples
        --------
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> X, y = cfsolve.make_loans()
        >>> sex, X = X["sex"], X[["income", "debt_payments", "loan"]]
        >>> model = DecisionTreeClassifier(max_depth=4, random_state=0).fit(X, y)
        >>> schema = cfsolve.Schema.infer(X, immutable=["income"], max_change={"debt_payments": 200})
        >>> explainer = cfsolve.Explainer(model, schema)
        >>> audit = cfsolve.audit(explainer, X, sex, target="approved", k=1)
        >>> len(audit.failures)
        0
        """
        positions = sorted(self.record.errors)
        errors = [self.record.errors[position] for position in positions]
        return self._tables.listed(np.array(positions, dtype=np.intp), error=errors)

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        outcome_labels: Sequence[str] | None = None,
        group_labels: Mapping[Any, Any] | None = None,
    ) -> "Axes":
        """Draw each group's shares of accepted, can recover and locked out. This needs matplotlib.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default there is a new figure.
        outcome_labels, group_labels : optional
            They are as for `to_html`.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> X, y = cfsolve.make_loans()
        >>> sex, X = X["sex"], X[["income", "debt_payments", "loan"]]
        >>> model = DecisionTreeClassifier(max_depth=4, random_state=0).fit(X, y)
        >>> schema = cfsolve.Schema.infer(X, immutable=["income"], max_change={"debt_payments": 200})
        >>> explainer = cfsolve.Explainer(model, schema)
        >>> audit = cfsolve.audit(explainer, X, sex, target="approved", k=1)
        >>> [label.get_text() for label in audit.plot().get_yticklabels()]
        ['sex = female', 'sex = male']
        """
        return plot_outcomes(Wording(self._tables, outcome_labels, group_labels), ax)

    def save(self, path: str | PathLike[str]) -> None:
        """Write a record that `cfsolve.load_record` and `cfsolve.verify` read. It holds the rows.

        Parameters
        ----------
        path : path
            The file to write. A failed save leaves the old one.

        Examples
        --------
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> X, y = cfsolve.make_loans()
        >>> sex, X = X["sex"], X[["income", "debt_payments", "loan"]]
        >>> model = DecisionTreeClassifier(max_depth=4, random_state=0).fit(X, y)
        >>> schema = cfsolve.Schema.infer(X, immutable=["income"], max_change={"debt_payments": 200})
        >>> explainer = cfsolve.Explainer(model, schema)
        >>> audit = cfsolve.audit(explainer, X, sex, target="approved", k=1)
        >>> audit.save("audit.jsonl")
        >>> cfsolve.load_record("audit.jsonl").findings == audit.findings
        True
        """
        write_record(self.record, path)

    def to_html(
        self,
        path: str | PathLike[str],
        *,
        title: str | None = None,
        model_name: str | None = None,
        outcome_labels: Sequence[str] | None = None,
        group_labels: Mapping[Any, Any] | None = None,
        against: "Audit | None" = None,
    ) -> None:
        """Write the report, which is one file with no script and nothing to fetch.

        Parameters
        ----------
        path : path
            The file to write.
        title : str, optional
            The report's heading.
        model_name : str, optional
            What the report calls the model.
        outcome_labels : pair of str, default ("accepted", "denied")
            The words for a row that has the wanted outcome, and for one that does not.
        group_labels : dict, optional
            Words for the groups' values, as in ``{1: "male"}``, or by feature, as in ``{"sex": {1: "male"}}``.
        against : Audit, optional
            A baseline. The report then shows how each gap has changed from it.

        Examples
        --------
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> X, y = cfsolve.make_loans()
        >>> sex, X = X["sex"], X[["income", "debt_payments", "loan"]]
        >>> model = DecisionTreeClassifier(max_depth=4, random_state=0).fit(X, y)
        >>> schema = cfsolve.Schema.infer(X, immutable=["income"], max_change={"debt_payments": 200})
        >>> explainer = cfsolve.Explainer(model, schema)
        >>> audit = cfsolve.audit(explainer, X, sex, target="approved", k=1)
        >>> audit.to_html("audit.html", title="Personal loans", outcome_labels=("approved", "declined"))
        """
        baseline = None if against is None else _tables_of(against)
        page = Report(Wording(self._tables, outcome_labels, group_labels), title, model_name, baseline).page()
        with replacing(path) as draft:
            draft.write_text(page, encoding="utf-8")

    def __repr__(self) -> str:
        return audit_text(Wording(self._tables))

    def _repr_html_(self) -> str:
        return Report(Wording(self._tables)).summary()


def _tables_of(other: Any) -> AuditTables:
    if not isinstance(other, Audit):
        raise CfsolveError(
            f"An audit can be set against another audit, not a {type(other).__name__}. "
            "Run cfsolve.audit on the other model or rows, or open its record with cfsolve.load_record."
        )
    return other._tables
