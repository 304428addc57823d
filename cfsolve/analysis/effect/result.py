"""The result of `effect`."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from cfsolve.support.templates import notebook_view
from cfsolve.support.text import show, text_table

_HEADER = ("feature", "lowest", "highest")


@dataclass(frozen=True, eq=False, repr=False)
class Effect:
    """How much a change to one feature can move the model's score, over every possible row.

    Attributes
    ----------
    feature : name
        The feature that changes.
    change, score : str
        The change, and the score that it moves, in words.
    low, high : float
        Proved bounds on the score after the change, less the score before. So `low >= 0` proves that it never hurts.
    proved : bool
        Whether both bounds are attained.
    lowest, highest : DataFrame
        The pairs of rows, "before" and "after", with the least and the greatest change that was found.
    low_found, high_found : float
        The changes of the score in those pairs. They equal the bounds if `proved` is true.
    reason : str or None
        Why the bounds are not attained.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> X, y = cfsolve.make_loans()
    >>> X = X[["income", "debt_payments", "savings"]]
    >>> model = DecisionTreeClassifier(max_depth=3, random_state=0).fit(X, y)
    >>> effect = cfsolve.effect(cfsolve.Explainer(model, X), "income", target="approved")
    >>> round(effect.low, 3), effect.proved
    (-0.161, True)
    """

    feature: Hashable
    change: str
    score: str
    low: float
    high: float
    proved: bool
    lowest: pd.DataFrame
    highest: pd.DataFrame
    low_found: float
    high_found: float
    reason: str | None = None

    def __repr__(self) -> str:
        return "\n".join([self._headline(), *text_table([_HEADER, *self._cells()]), *self._notes()])

    def _repr_html_(self) -> str:
        return notebook_view(self._headline(), _HEADER, self._cells(), self._notes())

    def _headline(self) -> str:
        found = f"{self.change} moves {self.score} by {self.low_found:+.4g} to {self.high_found:+.4g}"
        return f"proved: {found}" if self.proved else f"not proved: {found} in the rows tried"

    def _cells(self) -> list[tuple[str, ...]]:
        return [(show(name), _cell(self.lowest[name]), _cell(self.highest[name])) for name in self.lowest]

    def _notes(self) -> list[str]:
        verdict = ""
        if self.low >= 0 or self.high <= 0:
            verb = "moves" if self.low == self.high == 0 else "lowers" if self.low >= 0 else "raises"
            verdict = f", so it never {verb} the score"
        if self.proved:
            return [f"That holds for every possible row{verdict}."]
        bounds = f"For every possible row it lies from {self.low:+.4g} to {self.high:+.4g}{verdict}."
        return [bounds, f"No more is proved, because {show(self.reason)}."]


def _cell(column: "pd.Series[Any]") -> str:
    return " -> ".join(dict.fromkeys(map(show, column.tolist())))
