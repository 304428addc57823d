"""Defines what an explanation returns."""

import datetime
import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from decimal import Decimal
from os import PathLike
from typing import Any, overload

import numpy as np
import pandas as pd

from cfsolve.models.judge import Readings
from cfsolve.problem.rows import Rows
from cfsolve.results.base import STATUS_OF, Outcome, Question, ResultBase, batches_of
from cfsolve.results.display import Summary, changes_text, result_html, result_text
from cfsolve.results.letters.write import letter
from cfsolve.results.plot import plot_result
from cfsolve.results.records.results import save_results
from cfsolve.solvers.backend import Incumbents
from cfsolve.support.compat import TEXT


class Result(ResultBase):
    """The cheapest plan for one row, or the proof that there is none. `Explainer.explain` returns it.

    It cannot be changed. In `row` and `counterfactual`, a column keeps its dtype unless the row holds a value that
    the dtype cannot, such as NaN among integers. It then becomes float64.

    Attributes
    ----------
    status : Status
        One of "optimal", "feasible", "infeasible" and "unknown".
    is_proved : bool
        Whether the status is "optimal" or "infeasible".
    cost : float
        The plan's cost, which is infinite if there is no plan.
    lower_bound : float
        A proved bound, below which no allowed plan gets the target.
    changes : dict
        The plan, as `{feature: (old, new)}`. A group's values are tuples.
    effects : dict
        The derived columns that move with the plan, as `{name: (old, new)}`.
    n_changes : int
        The number of features that the plan changes.
    counterfactual : pandas.DataFrame or None
        The changed row, as the model takes it. It is None if there is no plan.
    row : pandas.DataFrame
        The row that was explained.
    index : hashable
        The row's label in the input.
    before : Outcome
        What the model says of the row.
    after : Outcome or None
        What the model says of the counterfactual, if there is one.
    solved_by : str
        One of "search", "cpsat", "genetic" and "enumeration".
    evaluations : int
        The number of rows that a black-box search had the model score, without those that tidy and recheck its answer.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> X, y = cfsolve.make_loans()
    >>> X = X[["income", "debt_payments", "savings"]]
    >>> model = DecisionTreeClassifier(max_depth=3, random_state=0).fit(X, y)
    >>> row = {"income": 2000, "debt_payments": 700, "savings": 0}
    >>> result = cfsolve.Explainer(model, X).explain(row, "approved")
    >>> print(result.status, result.changes)
    optimal {'income': (2000, 2436), 'debt_payments': (700, 615)}
    """

    __slots__ = ()

    def to_dict(self) -> dict[str, Any]:
        """Return the attributes as plain values, which `json.dumps(..., allow_nan=False)` takes.

        Returns
        -------
        dict
            The keys are the attributes' names. A frame becomes `{column: value}`, an outcome becomes
            `{"prediction": ..., "score": ...}` and a tuple becomes a list. A missing value or an infinite cost is
            None, and a date is text in the ISO format.

        Examples
        --------
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> X, y = cfsolve.make_loans()
        >>> X = X[["income", "debt_payments", "savings"]]
        >>> model = DecisionTreeClassifier(max_depth=3, random_state=0).fit(X, y)
        >>> row = {"income": 2000, "debt_payments": 700, "savings": 0}
        >>> result = cfsolve.Explainer(model, X).explain(row, "approved")
        >>> result.to_dict()["counterfactual"]
        {'income': 2436, 'debt_payments': 615, 'savings': 0}
        """
        return {name: _as_json(getattr(self, name)) for name in _ATTRIBUTES}

    def to_text(
        self,
        ranges: Mapping[Hashable, Any] | None = None,
        template: str | PathLike[str] | None = None,
        *,
        reasons: pd.DataFrame | None = None,
        outcomes: Mapping[Any, str] | None = None,
    ) -> str:
        """Write a letter to the person whose row it is: the outcome, the reasons for it, and then the plan.

        Parameters
        ----------
        ranges : SafeRanges, optional
            What `Explainer.safe_ranges` gave for this result. The letter then says which other values work.
        template : str or path-like, optional
            A Jinja file to use in place of the English default. It runs in a sandbox.
        reasons : pandas.DataFrame, optional
            What `Explainer.reasons` gave for this row, or some of its lines. By default, the model that gave the
            result is asked for four. A result that was loaded has no model, and warns if it is given no reasons.
        outcomes : dict, optional
            What to call the model's classes, such as `{0: "approved", 1: "declined"}`.

        Returns
        -------
        str
            Sentences with the schema's labels and units, which say only what was proved or confirmed.

        Raises
        ------
        CfsolveError
            If the schema restricts nothing, since the plan could then be to change one's age or sex.

        Examples
        --------
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> X, y = cfsolve.make_loans()
        >>> X = X[["income", "debt_payments", "savings"]]
        >>> model = DecisionTreeClassifier(max_depth=3, random_state=0).fit(X, y)
        >>> schema = cfsolve.Schema.infer(X, immutable=["savings"], units=dict.fromkeys(X, "$"))
        >>> row = {"income": 2000, "debt_payments": 700, "savings": 0}
        >>> print(cfsolve.Explainer(model, schema).explain(row, "approved").to_text())
        We have assessed your details, and the outcome is "declined".
        ...
        If your other details stayed the same, the outcome would be "approved" with both of the following:
        - Raise income from $2,000 to $2,436.
        - Lower debt_payments from $700 to $615.
        """
        return letter(self, ranges, template, reasons, outcomes)

    def plot(self, ranges: Mapping[Hashable, Any] | None = None, ax: Any = None) -> Any:
        """Draw each change against the spread of the data, with its safe range. It needs matplotlib.

        Parameters
        ----------
        ranges : SafeRanges, optional
            What `Explainer.safe_ranges` gave for this result. By default, the explainer that gave the result is
            asked. A result that was loaded has none, and is then drawn without ranges.
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, a new figure is made.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on, with a strip for each change.

        Examples
        --------
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> X, y = cfsolve.make_loans()
        >>> X = X[["income", "debt_payments", "savings"]]
        >>> model = DecisionTreeClassifier(max_depth=3, random_state=0).fit(X, y)
        >>> row = {"income": 2000, "debt_payments": 700, "savings": 0}
        >>> ax = cfsolve.Explainer(model, X).explain(row, "approved").plot()
        >>> [label.get_text() for label in ax.get_yticklabels()]
        ['income', 'debt_payments']
        """
        return plot_result(self, ranges, ax)

    def save(self, path: str | PathLike[str]) -> None:
        """Write a record, which `load_record` opens and `verify` rechecks. A failed save leaves the old file.

        Parameters
        ----------
        path : str or path-like
            The JSON Lines file to write.

        Examples
        --------
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> X, y = cfsolve.make_loans()
        >>> X = X[["income", "debt_payments", "savings"]]
        >>> model = DecisionTreeClassifier(max_depth=3, random_state=0).fit(X, y)
        >>> row = {"income": 2000, "debt_payments": 700, "savings": 0}
        >>> result = cfsolve.Explainer(model, X).explain(row, "approved")
        >>> result.save("result.jsonl")
        >>> cfsolve.verify("result.jsonl", model).ok
        True
        """
        save_results([self], path)

    def __repr__(self) -> str:
        return result_text(self)

    def _repr_html_(self) -> str:
        return result_html(self)


class Results(Sequence[Result]):
    """A sequence of one `Result` for each row, in the order of the input. `Explainer.explain_many` returns it.

    A position gives a `Result`, and a slice gives `Results`.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> X, y = cfsolve.make_loans()
    >>> X = X[["income", "debt_payments", "savings"]]
    >>> model = DecisionTreeClassifier(max_depth=3, random_state=0).fit(X, y)
    >>> declined = X[model.predict(X) == "declined"]
    >>> results = cfsolve.Explainer(model, X).explain_many(declined.head(2), "approved")
    >>> results
    2 rows: 2 optimal
      3  optimal  0.1774  income: 2230 -> 3436
      4  optimal  0.0117  savings: 8200 -> 8551
    """

    counted = "row"  # This noun says what each result stands for.

    def __init__(self, results: Sequence[Result], index: pd.Index) -> None:
        self._results = tuple(results)
        self._index = index

    @property
    def remarks(self) -> list[str]:
        """The sentences that a print-out has below the results."""
        return []

    def __len__(self) -> int:
        return len(self._results)

    def __iter__(self) -> Iterator[Result]:
        return iter(self._results)

    @overload
    def __getitem__(self, position: int) -> Result: ...
    @overload
    def __getitem__(self, position: slice) -> "Results": ...
    def __getitem__(self, position: int | slice) -> "Result | Results":
        if isinstance(position, slice):
            return Results(self._results[position], self._index[position])
        return self._results[position]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Results) and self._results == other._results

    def to_frame(self) -> pd.DataFrame:
        """Return a table with one line for each result.

        Returns
        -------
        pandas.DataFrame
            It has the input's index, and the columns `status`, `cost`, `lower_bound`, `n_changes`, `changes` (as
            text), `prediction_before`, `score_before`, `prediction_after`, `score_after` and `solved_by`.

        Examples
        --------
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> X, y = cfsolve.make_loans()
        >>> X = X[["income", "debt_payments", "savings"]]
        >>> model = DecisionTreeClassifier(max_depth=3, random_state=0).fit(X, y)
        >>> declined = X[model.predict(X) == "declined"]
        >>> results = cfsolve.Explainer(model, X).explain_many(declined.head(2), "approved")
        >>> results.to_frame()[["status", "changes"]]
            status                changes
        3  optimal   income: 2230 -> 3436
        4  optimal  savings: 8200 -> 8551
        """
        lines = [_line(result) for result in self]
        return pd.DataFrame(lines, index=self._index, columns=list(_COLUMNS), dtype=object).astype(_COLUMNS)

    def changes(self) -> pd.DataFrame:
        """Return a table with one line for each changed feature of each row.

        Returns
        -------
        pandas.DataFrame
            It has the rows' labels as its index, and the columns `feature`, `old` and `new`.

        Examples
        --------
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> X, y = cfsolve.make_loans()
        >>> X = X[["income", "debt_payments", "savings"]]
        >>> model = DecisionTreeClassifier(max_depth=3, random_state=0).fit(X, y)
        >>> declined = X[model.predict(X) == "declined"]
        >>> results = cfsolve.Explainer(model, X).explain_many(declined.head(2), "approved")
        >>> results.changes()
           feature   old   new
        3   income  2230  3436
        4  savings  8200  8551
        """
        lines = [(i, name, *values) for i, result in enumerate(self) for name, values in result.changes.items()]
        frame = pd.DataFrame(lines, columns=["position", "feature", "old", "new"], dtype=object)
        return frame.set_axis(self._index[frame.pop("position").to_numpy(dtype=np.intp)])

    def counterfactuals(self) -> pd.DataFrame:
        """Return the changed rows in one frame, as the model takes them.

        Returns
        -------
        pandas.DataFrame
            It has the input's index, without the rows that have no plan. A row that already gets the target is
            there unchanged.

        Examples
        --------
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> X, y = cfsolve.make_loans()
        >>> X = X[["income", "debt_payments", "savings"]]
        >>> model = DecisionTreeClassifier(max_depth=3, random_state=0).fit(X, y)
        >>> declined = X[model.predict(X) == "declined"]
        >>> results = cfsolve.Explainer(model, X).explain_many(declined.head(2), "approved")
        >>> model.predict(results.counterfactuals()).tolist()
        ['approved', 'approved']
        """
        if not self._results:
            return pd.DataFrame(index=self._index)
        kept = [position for position, result in enumerate(self) if result._has_plan]
        if not kept:
            return self[0].row.iloc[:0].set_axis(self._index[:0])
        batches = batches_of(self[position] for position in kept)
        frames = [rows.frame(np.array([result._point for result in batch])) for batch, rows in batches]
        return pd.concat(frames)[list(self[0]._question.model_columns)].set_axis(self._index[kept])

    def save(self, path: str | PathLike[str]) -> None:
        """Write a record, which `load_record` opens and `verify` rechecks. A failed save leaves the old file.

        Parameters
        ----------
        path : str or path-like
            The JSON Lines file to write.

        Examples
        --------
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> X, y = cfsolve.make_loans()
        >>> X = X[["income", "debt_payments", "savings"]]
        >>> model = DecisionTreeClassifier(max_depth=3, random_state=0).fit(X, y)
        >>> declined = X[model.predict(X) == "declined"]
        >>> results = cfsolve.Explainer(model, X).explain_many(declined.head(2), "approved")
        >>> results.save("results.jsonl")
        >>> cfsolve.verify("results.jsonl", model).ok
        True
        """
        save_results(self, path)

    def __repr__(self) -> str:
        return self._summary().text()

    def _repr_html_(self) -> str:
        return self._summary().html()

    def _summary(self) -> Summary:
        return Summary(self, self._index, self.counted, self.remarks)


def build_results(
    question: Question, rows: Rows, incumbents: Incumbents, classes: Sequence[Hashable] | None
) -> list[Result]:
    """Turn what a backend found for a batch of rows into a result for each."""

    def outcomes(readings: Readings) -> list[Outcome]:
        pairs = readings[:, 0].tolist()
        return [Outcome(value if classes is None else classes[int(value)], score) for value, score in pairs]

    incumbents.points.flags.writeable = rows.points.flags.writeable = False
    found, settled = incumbents.found.tolist(), incumbents.settled.tolist()
    costs, bounds = incumbents.cost.tolist(), incumbents.lower_bound.tolist()
    evaluations = incumbents.evaluations.tolist()
    before, after = outcomes(incumbents.before), outcomes(incumbents.after)
    return [
        Result(
            STATUS_OF[found[i], settled[i]],
            costs[i],
            bounds[i],
            before[i],
            after[i] if found[i] else None,
            incumbents.solved_by[i],
            evaluations[i],
            question,
            rows,
            i,
            incumbents.points[i] if found[i] else None,
        )
        for i in range(len(rows))
    ]


def _line(result: Result) -> tuple[Any, ...]:
    changes = result.changes
    plan = (str(result.status), result.cost, result.lower_bound, len(changes), changes_text(changes))
    return (*plan, *result.before, *(result.after or (None, np.nan)), result.solved_by)


def _as_json(value: Any) -> Any:
    if isinstance(value, pd.DataFrame):
        value = {name: column.iloc[0] for name, column in value.items()}
    if isinstance(value, Outcome):
        value = value._asdict()
    if isinstance(value, dict):
        return {str(name): _as_json(part) for name, part in value.items()}
    if isinstance(value, tuple | list | np.ndarray):
        return [_as_json(part) for part in value]
    if pd.isna(value):
        return None
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, float | np.floating | Decimal):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, np.integer | np.bool_):
        return value.item()
    return value if isinstance(value, int) else str(value)


_ATTRIBUTES = (
    *("index", "status", "is_proved", "cost", "lower_bound", "changes", "effects", "n_changes"),
    *("row", "counterfactual", "before", "after", "solved_by", "evaluations"),
)
_COLUMNS = {
    "status": TEXT,
    "cost": float,
    "lower_bound": float,
    "n_changes": int,
    "changes": TEXT,
    "prediction_before": object,
    "score_before": float,
    "prediction_after": object,
    "score_after": float,
    "solved_by": TEXT,
}
