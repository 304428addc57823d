"""What `compare` returns."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from cfsolve.analysis.compare.grading import VERDICTS
from cfsolve.analysis.compare.plot import plot_gaps
from cfsolve.results.result import Results
from cfsolve.support.compat import TEXT
from cfsolve.support.templates import notebook_view
from cfsolve.support.text import count, show, text_table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_COLUMNS = {
    "verdict": TEXT,
    "cost": float,
    "optimum": float,
    "ratio": float,
    "grid_cost": float,
    "lower_bound": float,
    "proof": TEXT,
    "n_changes": int,
    "optimum_n_changes": float,
    "changes": TEXT,
    "reason": TEXT,
    "evaluations": float,
    "seconds": float,
    "proof_seconds": float,
}
_NOT_VALID = ("invalid", "over_k", "not_allowed")
_MEANINGS = {
    "optimal": "valid, and proved cheapest",
    "undecided": "valid, but the proof was cut off",
    "suboptimal": "valid, but a cheaper answer exists",
    "off_grid": "valid, but between the schema's steps",
    "not_allowed": "not valid: it breaks a restriction or a rule",
    "over_k": "not valid: it changes too many features",
    "invalid": "not valid: the model does not give the target",
    "no_answer": "no answer was given",
}


class Comparison:
    """A heuristic's answers, graded against the proved optimum of each row. `cfsolve.compare` returns one.

    Attributes
    ----------
    proofs : Results
        The results that the answers were measured against, one for each row.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> X, y = cfsolve.make_loans()
    >>> X = X[["income", "debt_payments", "loan"]]
    >>> model = DecisionTreeClassifier(max_depth=4, random_state=0).fit(X, y)
    >>> rows = X[model.predict(X) == "declined"].head(3)
    >>> answers = rows.assign(debt_payments=300)
    >>> comparison = cfsolve.compare(cfsolve.Explainer(model, X), rows, "approved", candidates=answers)
    >>> print(comparison.proofs[0].status)
    optimal
    """

    def __init__(self, grades: pd.DataFrame, by_row: pd.DataFrame, index: pd.Index, proofs: Results) -> None:
        # Both frames are indexed by the rows' positions.
        self.proofs = proofs
        self._index = index
        blanks = {"verdict": "no_answer", "cost": np.inf, "n_changes": 0, "changes": "", "reason": ""}
        unanswered = pd.DataFrame(blanks, index=by_row.index.difference(grades.index))
        lines = pd.concat([grades, unanswered]).sort_index(kind="stable").join(by_row)
        self._lines = lines[list(_COLUMNS)].astype(_COLUMNS)
        best = lines.groupby(level=0)[["grid_cost", "ratio"]].min()
        self._rows = by_row.join(best).assign(optimal=(lines["verdict"] == "optimal").groupby(level=0).any())

    def to_frame(self) -> pd.DataFrame:
        """List every answer with its verdict, and every row without one.

        Returns
        -------
        pandas.DataFrame
            It is under the rows' index and in their order. `verdict` and `reason` grade the answer, `cost` prices it,
            and `ratio` is its cost on the schema's steps over the `optimum`.

        Examples
        --------
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> X, y = cfsolve.make_loans()
        >>> X = X[["income", "debt_payments", "loan"]]
        >>> model = DecisionTreeClassifier(max_depth=4, random_state=0).fit(X, y)
        >>> rows = X[model.predict(X) == "declined"].head(3)
        >>> answers = rows.assign(debt_payments=300)
        >>> comparison = cfsolve.compare(cfsolve.Explainer(model, X), rows, "approved", candidates=answers)
        >>> comparison.to_frame()[["verdict", "cost", "optimum"]].round(3)
              verdict   cost  optimum
        2     invalid  0.471    0.161
        3  suboptimal  0.324    0.177
        4  suboptimal  0.618    0.136
        """
        return self._lines.set_axis(self._index[self._lines.index.to_numpy()])

    @property
    def summary(self) -> pd.Series:
        """The count of each verdict, and measures in which a row with several answers counts once, by its cheapest.

        `share_valid` is the share of the answers that meet the target and keep to `k`, the restrictions and the rules.
        `share_meeting_target` asks only the first.

        Examples
        --------
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> X, y = cfsolve.make_loans()
        >>> X = X[["income", "debt_payments", "loan"]]
        >>> model = DecisionTreeClassifier(max_depth=4, random_state=0).fit(X, y)
        >>> rows = X[model.predict(X) == "declined"].head(3)
        >>> answers = rows.assign(debt_payments=300)
        >>> comparison = cfsolve.compare(cfsolve.Explainer(model, X), rows, "approved", candidates=answers)
        >>> comparison.summary[["answers", "share_valid", "missed"]].to_dict()
        {'answers': 3, 'share_valid': 0.6666666666666666, 'missed': 1}
        """
        rows, verdicts = self._rows, self._lines["verdict"]
        answers = self._lines[verdicts != "no_answer"]
        solvable = rows[np.isfinite(rows["optimum"])]
        measures = {
            "rows": len(rows),
            "rows_proved": int(rows["optimum"].notna().sum()),
            "answers": len(answers),
            **{verdict: int((verdicts == verdict).sum()) for verdict in VERDICTS},
            "missed": int((np.isfinite(rows["best_cost"]) & rows["grid_cost"].isna()).sum()),
            "share_valid": (~answers["verdict"].isin(_NOT_VALID)).mean(),
            "share_meeting_target": (answers["verdict"] != "invalid").mean(),
            "share_optimal": solvable["optimal"].mean(),
            "share_within_1_percent": (solvable["ratio"] <= 1.01).mean(),
            "median_ratio": rows["ratio"].dropna().median(),
            "mean_ratio": rows["ratio"].mean(),
            "worst_ratio": rows["ratio"].max(),
            "mean_changes": answers["n_changes"].mean(),
            "optimum_mean_changes": rows["optimum_n_changes"].mean(),
            "evaluations_per_row": rows["evaluations"].mean(),
            "seconds_per_row": rows["seconds"].mean(),
            "proof_seconds_per_row": rows["proof_seconds"].mean(),
        }
        return pd.Series({name: x if isinstance(x, int) else float(x) for name, x in measures.items()}, dtype=object)

    def plot(self, ax: "Axes | None" = None, label: str | None = None) -> "Axes":
        """Draw the share of rows that are answered within each multiple of the optimum. This needs matplotlib.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw, such as the axes of another comparison. By default there is a new figure.
        label : str, optional
            The curve's name in the legend.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> X, y = cfsolve.make_loans()
        >>> X = X[["income", "debt_payments", "loan"]]
        >>> model = DecisionTreeClassifier(max_depth=4, random_state=0).fit(X, y)
        >>> rows = X[model.predict(X) == "declined"].head(3)
        >>> answers = rows.assign(debt_payments=300)
        >>> comparison = cfsolve.compare(cfsolve.Explainer(model, X), rows, "approved", candidates=answers)
        >>> comparison.plot(label="more income").get_xlabel()
        'Cost as a multiple of the proved optimum'
        """
        return plot_gaps(self._rows.loc[np.isfinite(self._rows["optimum"]), "ratio"].to_numpy(), ax, label)

    def __repr__(self) -> str:
        summary = self.summary.dropna()
        shown = summary.drop([verdict for verdict in VERDICTS if not summary[verdict]])
        lines = text_table(([name, _figure(name, value)] for name, value in shown.items()), indent=0)
        return "\n".join([*lines, *self._remarks()])

    def _repr_html_(self) -> str:
        summary = self.summary
        valid = summary["answers"] - summary[list(_NOT_VALID)].sum()
        heading = f"{count(summary['answers'], 'answer')} for {count(summary['rows'], 'row')}: {valid:,} valid"
        rows = [(verdict, f"{summary[verdict]:,}", text) for verdict, text in _MEANINGS.items() if summary[verdict]]
        return notebook_view(heading, ("verdict", "count", "meaning"), rows, [*_sentences(summary), *self._remarks()])

    def _remarks(self) -> list[str]:
        question = self.proofs[0]._question
        if question.fallback:
            return [f"Optima were proved only where enumeration could, because {show(question.fallback)}."]
        return question.assumptions


def _sentences(summary: pd.Series) -> Iterator[str]:
    """Put the summary's main measures into words."""
    if not np.isnan(summary["share_optimal"]):
        yield (
            f"Of the rows with a proved cheapest plan, {summary['share_optimal']:.1%} got an optimal answer, and "
            f"{summary['share_within_1_percent']:.1%} one within 1% of it."
        )
    if not np.isnan(summary["median_ratio"]):
        yield (
            f"A row's best valid answer costs {summary['median_ratio']:.3g} times the optimum at the median, and "
            f"{summary['worst_ratio']:.3g} times at worst."
        )
    if summary["missed"]:
        yield f"{count(summary['missed'], 'row')} with a known plan got no answer that is valid on the schema's steps."


def _figure(name: str, value: float) -> str:
    if name.startswith("share_"):
        return f"{value:.1%}"
    return f"{value:,.0f}" if value >= 1000 else f"{value:.4g}"
