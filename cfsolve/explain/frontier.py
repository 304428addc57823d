"""Finds the cheapest plan under each cap on changes."""

from dataclasses import replace
from itertools import accumulate
from typing import Any

import pandas as pd

from cfsolve.explain.job import Job
from cfsolve.explain.restating import restated
from cfsolve.problem.rows import Rows
from cfsolve.results.base import Status
from cfsolve.results.result import Result, Results
from cfsolve.support.plotting import axes_or_new

_MARKS = {
    Status.OPTIMAL: ("proved cheapest", {"marker": "o", "color": "C0"}),
    Status.FEASIBLE: ("not proved cheapest", {"marker": "o", "color": "C1", "markerfacecolor": "none"}),
    Status.INFEASIBLE: ("proved impossible", {"marker": "x", "color": "C3"}),
    Status.UNKNOWN: ("undecided", {"marker": "$?$", "color": "C7"}),
}


class Frontier(Results):
    """The results for k = 1, 2 and so on, as `Explainer.frontier` returns them.

    It is a `Results`, with k = 1 at position 0. Its frames are indexed by k.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> X, y = cfsolve.make_loans()
    >>> X = X[["income", "debt_payments", "savings"]]
    >>> model = DecisionTreeClassifier(max_depth=3, random_state=0).fit(X, y)
    >>> explainer, row = cfsolve.Explainer(model, X), X[model.predict(X) == "declined"].iloc[0]
    >>> explainer.frontier(row, "approved", max_k=2).to_frame()[["status", "n_changes"]]
        status  n_changes
    k
    1  optimal          1
    2  optimal          1
    """

    counted = "cap"

    def plot(self, ax: Any = None) -> Any:
        """Draw cost against k with matplotlib. A k with no plan is marked along the top.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, a new figure is made.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.

        Examples
        --------
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> X, y = cfsolve.make_loans()
        >>> X = X[["income", "debt_payments", "savings"]]
        >>> model = DecisionTreeClassifier(max_depth=3, random_state=0).fit(X, y)
        >>> explainer, row = cfsolve.Explainer(model, X), X[model.predict(X) == "declined"].iloc[0]
        >>> explainer.frontier(row, "approved").plot().get_ylabel()
        'cost (range)'
        """
        ax = axes_or_new(ax)
        from matplotlib import ticker

        table = self.to_frame()
        plans = table[table["status"].isin([Status.OPTIMAL, Status.FEASIBLE])]
        ax.plot(plans.index, plans["cost"], color="C0", linewidth=1)
        for status, (label, style) in _MARKS.items():
            part = table[table["status"] == status]
            if len(part) and status in (Status.OPTIMAL, Status.FEASIBLE):
                ax.plot(part.index, part["cost"], linestyle="", label=label, **style)
            elif len(part):
                top = [0.96] * len(part)
                ax.plot(part.index, top, linestyle="", label=label, transform=ax.get_xaxis_transform(), **style)
        unproved = plans[plans["status"] == Status.FEASIBLE]
        ax.vlines(unproved.index, unproved["lower_bound"], unproved["cost"], color="C1")
        ax.set_xlim(0.5, len(table) + 0.5)
        ax.set_ylim(0, 1.15 * max(plans["cost"], default=0) or 1)
        ax.set(xlabel="most features changed (k)", ylabel=f"cost ({self[0]._question.cost})")
        ax.xaxis.set_major_locator(ticker.MaxNLocator(integer=True, min_n_ticks=1))
        ax.legend(loc="lower left")
        return ax


def frontier(job: Job, row: Rows) -> Frontier:
    """Solve from the job's k downwards, since a proof also settles every smaller cap that its plan fits."""
    most = job.question.k
    assert most is not None
    solved: list[Result] = []
    for k in range(most, 0, -1):
        fits = solved and (k >= len(row.layout.features) or (solved[-1].is_proved and solved[-1].n_changes <= k))
        solved.append(solved[-1] if fits else job.asking(k=k).solve(row)[0])
    # Where a limit cut in, a bound still holds under smaller caps, and a plan under every cap that it fits.
    bounds = list(accumulate((result.lower_bound for result in solved), max))[::-1]
    plans = [result for result in {id(each): each for each in solved}.values() if result._has_plan]
    results = []
    for k, own, bound in zip(range(1, most + 1), reversed(solved), bounds, strict=True):
        best = min([own, *(plan for plan in plans if plan.n_changes <= k)], key=lambda plan: plan.cost)
        results.append(restated(best, replace(job.question, k=k), bound))
    return Frontier(results, pd.RangeIndex(1, most + 1, name="k"))
