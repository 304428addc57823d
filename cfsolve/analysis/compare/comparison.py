"""What `compare` returns."""

from html import escape
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from cfsolve.analysis.compare.grading import VERDICTS
from cfsolve.analysis.compare.plot import plot_gaps
from cfsolve.results.result import Results
from cfsolve.support.compat import TEXT
from cfsolve.support.text import show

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


class Comparison:
    """Graded answers. `proofs` holds the results that they were measured against, one a row."""

    def __init__(self, grades: pd.DataFrame, by_row: pd.DataFrame, index: pd.Index, proofs: Results) -> None:
        """Both frames are indexed by the rows' positions."""
        self.proofs = proofs
        self._index = index
        blanks = {"verdict": "no_answer", "cost": np.inf, "n_changes": 0, "changes": "", "reason": ""}
        unanswered = pd.DataFrame(blanks, index=by_row.index.difference(grades.index))
        lines = pd.concat([grades, unanswered]).sort_index(kind="stable").join(by_row)
        self._lines = lines[list(_COLUMNS)].astype(_COLUMNS)
        best = lines.groupby(level=0)[["grid_cost", "ratio"]].min()
        self._rows = by_row.join(best).assign(optimal=(lines["verdict"] == "optimal").groupby(level=0).any())

    def to_frame(self) -> pd.DataFrame:
        """One line for each answer, and for each row without one, under the rows' index and in their order."""
        return self._lines.set_axis(self._index[self._lines.index.to_numpy()])

    @property
    def summary(self) -> pd.Series:
        """Counts of verdicts, and measures in which a row with several answers counts once, by its cheapest."""
        rows, verdicts = self._rows, self._lines["verdict"]
        answers = self._lines[verdicts != "no_answer"]
        solvable = rows[np.isfinite(rows["optimum"])]
        measures = {
            "rows": len(rows),
            "rows_proved": int(rows["optimum"].notna().sum()),
            "answers": len(answers),
            **{verdict: int((verdicts == verdict).sum()) for verdict in VERDICTS},
            "missed": int((np.isfinite(rows["best_cost"]) & rows["grid_cost"].isna()).sum()),
            "share_valid": (answers["verdict"] != "invalid").mean(),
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
        """The share of rows answered within each multiple of the optimum. Needs matplotlib."""
        return plot_gaps(self._rows.loc[np.isfinite(self._rows["optimum"]), "ratio"].to_numpy(), ax, label)

    def __repr__(self) -> str:
        summary = self.summary.dropna()
        shown = summary.drop([verdict for verdict in VERDICTS if not summary[verdict]])
        width = max(map(len, shown.index))
        lines = [f"{name:<{width}}  {_figure(name, value)}" for name, value in shown.items()]
        if fallback := self.proofs[0].question.fallback:
            lines.append(f"Optima were proved only where enumeration could, because {show(fallback)}.")
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        return f'<pre class="tex2jax_ignore mathjax_ignore">{escape(repr(self))}</pre>'


def _figure(name: str, value: float) -> str:
    if name.startswith("share_"):
        return f"{value:.1%}"
    return f"{value:,.0f}" if value >= 1000 else f"{value:.4g}"
