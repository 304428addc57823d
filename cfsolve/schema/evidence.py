"""Defines the evidence for a suggested schema, which is printed with it and saved as comments."""

from collections.abc import Hashable, Iterable
from typing import NamedTuple


class Evidence(NamedTuple):
    """This says why `Schema.suggest` made one choice.

    Attributes
    ----------
    keyword : str
        The keyword of `Schema.infer` that makes the same choice.
    subject : hashable
        The column or group that it is about, or a rule's text. It is None for a note on the whole table.
    reason : str
        The choice and what the data shows, in words.

    Examples
    --------
    >>> X, y = cfsolve.make_loans()
    >>> cfsolve.Schema.suggest(X, y == "approved").evidence[0]
    Evidence(keyword='immutable', subject='age', reason="Immutable, as the word 'age' marks a protected attribute.")
    """

    keyword: str
    subject: Hashable
    reason: str


def reasons_by_subject(evidence: Iterable[Evidence]) -> dict[Hashable, list[str]]:
    """Return the reasons about each subject, in their order."""
    reasons: dict[Hashable, list[str]] = {}
    for each in evidence:
        reasons.setdefault(each.subject, []).append(each.reason)
    return reasons
