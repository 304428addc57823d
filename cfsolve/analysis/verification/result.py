"""Defines what `verify` returns."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

from cfsolve.support.text import show

_FAULTS_SHOWN = 20


class Fault(NamedTuple):
    """One thing that is wrong with a record.

    Attributes
    ----------
    what : str
        What is wrong.
    row : hashable or None
        The label of the row that it concerns, or None if it concerns the whole record.

    Examples
    --------
    >>> cfsolve.Fault("the cost is not that of the changes", row=7).row
    7
    """

    what: str
    row: Hashable = None


@dataclass(repr=False)
class Verification:
    """What `verify` found. It is true if the record passed.

    Attributes
    ----------
    ok : bool
        Whether there is no fault, and every claim that was to be proved again was.
    faults : list of Fault
        Each fault in words, with the label of its row.
    notes : list of str
        Remarks that do not fail the record.
    n_rows : int
        The number of rows in the record.
    n_proved : int or None
        The number of claims that a second solve confirmed. It is None if there was no second solve.
    n_unconfirmed : int
        The number of claims that the second solve could neither confirm nor refute within its limits.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> X, y = cfsolve.make_loans()
    >>> X = X[["income", "debt_payments", "savings"]]
    >>> model = DecisionTreeClassifier(max_depth=3, random_state=0).fit(X, y)
    >>> declined = X[model.predict(X) == "declined"]
    >>> results = cfsolve.Explainer(model, X).explain_many(declined.head(2), "approved")
    >>> results.save("results.jsonl")
    >>> verification = cfsolve.verify("results.jsonl", model.set_params(max_depth=4).fit(X, y))
    >>> verification.ok
    False
    >>> verification.faults[0].what
    'the model, or the plausibility model, is not the one that the record was made with'
    """

    faults: list[Fault] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    n_rows: int = 0
    n_proved: int | None = None
    n_unconfirmed: int = 0

    @property
    def ok(self) -> bool:
        """Whether there is no fault, and every claim that was to be proved again was."""
        return not self.faults and not self.n_unconfirmed

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        if self.faults:
            lines = [f"FAILED. Faults found: {len(self.faults):,}"]
        elif self.n_unconfirmed:
            lines = [f"NOT CONFIRMED. No fault was found, but {self.n_unconfirmed:,} claims were not proved again."]
        else:
            lines = [f"Verified. The answers to {self.n_rows:,} rows are valid, allowed and rightly priced."]
        for what, row in self.faults[:_FAULTS_SHOWN]:
            lines.append(f"  {what}" if row is None else f"  row {show(row)}: {what}")
        if len(self.faults) > _FAULTS_SHOWN:
            lines.append(f"  ... and {len(self.faults) - _FAULTS_SHOWN:,} more")
        if self.n_proved is not None:
            lines.append(f"Claims proved again: {self.n_proved:,}")
        elif not self.faults:
            lines.append("Claims that an answer is cheapest, or that there is none, were not proved again.")
        return "\n".join([*lines, *self.notes])
