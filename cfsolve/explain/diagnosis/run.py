"""Says why a row has no plan: too few changes, which restrictions, and how near it gets."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd

from cfsolve.explain.diagnosis.blocking import Blocking, find_blocking
from cfsolve.explain.diagnosis.closest import Closest, Scale, find_closest
from cfsolve.explain.diagnosis.lifting import Restriction
from cfsolve.explain.job import Job
from cfsolve.problem.rows import Rows
from cfsolve.results.display import changes_text, headline
from cfsolve.results.result import Result
from cfsolve.schema.display import locked_notes
from cfsolve.support.templates import notebook_view
from cfsolve.support.text import count, show


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis:
    """Why a row has no plan, as `Explainer.diagnose` returns it.

    Where a limit cut a proof short, a part holds the best that was found, and its flag is False.

    Attributes
    ----------
    result : Result
        The answer to the question as it was asked.
    smallest_k : int or None
        The fewest changes that work under the restrictions, or None if no number of them does.
    smallest_k_proved : bool
        Whether `smallest_k` is proved.
    blocking : tuple of Restriction
        Lifting all of these gives a plan within `k`, and lifting only some of them does not.
    blocking_proved : bool
        Whether each of them is proved needed. If there are none, whether lifting everything is proved useless.
    lifted : Result or None
        The plan once those restrictions are lifted.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> X, y = cfsolve.make_loans()
    >>> X = X[["income", "debt_payments", "savings"]]
    >>> model = DecisionTreeClassifier(max_depth=3, random_state=0).fit(X, y)
    >>> explainer, row = cfsolve.Explainer(model, X), X[model.predict(X) == "declined"].iloc[0]
    >>> diagnosis = explainer.restrict(mutable=[]).diagnose(row, "approved")
    >>> [str(restriction) for restriction in diagnosis.blocking]
    ['income is immutable']
    """

    result: Result
    smallest_k: int | None
    smallest_k_proved: bool
    blocking: tuple[Restriction, ...]
    blocking_proved: bool
    lifted: Result | None
    _find_closest: Callable[[], Closest | None] = field(kw_only=True)

    @cached_property
    def closest(self) -> Closest | None:
        """The best score within `k` and the restrictions, which is found on first use.

        Returns
        -------
        Closest or None
            None if the model gives no score.
        """
        return self._find_closest()

    @property
    def locked(self) -> tuple[Hashable, ...]:
        """The columns that inference locked. No part of the diagnosis considers a change to them.

        Returns
        -------
        tuple
            Their names.
        """
        return tuple(feature.name for feature in self.result._question.schema if feature.locked)

    def to_frame(self) -> pd.DataFrame:
        """Put the diagnosis in a table.

        Returns
        -------
        pandas.DataFrame
            One line, under the row's label. Only a row without a plan gets its closest score.

        Examples
        --------
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> X, y = cfsolve.make_loans()
        >>> X = X[["income", "debt_payments", "savings"]]
        >>> model = DecisionTreeClassifier(max_depth=3, random_state=0).fit(X, y)
        >>> explainer, row = cfsolve.Explainer(model, X), X[model.predict(X) == "declined"].iloc[0]
        >>> explainer.diagnose(row, "approved").to_frame()[["status", "smallest_k"]]
            status smallest_k
        3  optimal          1
        """
        closest = None if self.result._has_plan else self.closest
        line = {
            "status": str(self.result.status),
            "smallest_k": self.smallest_k,
            "smallest_k_proved": self.smallest_k_proved,
            "blocking": "; ".join(map(str, self.blocking)),
            "blocking_proved": self.blocking_proved,
            "closest": None if closest is None else closest.score,
            "closest_proved": None if closest is None else closest.proved,
            "closest_changes": None if closest is None else changes_text(closest.changes),
            "locked": "; ".join(map(show, self.locked)),
        }
        return pd.DataFrame([line], index=self.result._rows.index, dtype=object)

    def __getstate__(self) -> dict[str, object]:
        """Pickle the closest score itself, and not the model that would find it."""
        return vars(self) | {"closest": self.closest, "_find_closest": None}

    def __repr__(self) -> str:
        return "\n".join(self._lines())

    def _repr_html_(self) -> str:
        return notebook_view(notes=self._lines())

    def _lines(self) -> list[str]:
        locked = locked_notes(self.result._question.schema)
        lines = [headline(self.result), f"Smallest k: {self._smallest_k_text()}"]
        if self.result._has_plan:
            return lines + locked
        lines.append(f"Blocking: {self._blocking_text()}")
        if self.lifted is not None:
            lines.append(f"  with that lifted: {changes_text(self.lifted.changes)}")
        if self.closest is not None:
            best = "to trail the strongest rival least" if self.closest.by_lead else "best"
            proof = f"proved {best}" if self.closest.proved else f"not proved {best}"
            how = f"by {changes_text(self.closest.changes)}" if self.closest.changes else "with no change"
            lines.append(f"Closest: score {self.closest:.6g} ({proof}), {how}")
        return lines + locked

    def _smallest_k_text(self) -> str:
        if self.smallest_k is None:
            return "none; no number of changes works" if self.smallest_k_proved else "none found within the limits"
        changes = count(self.smallest_k, "change")
        return f"{changes} will do" + ("" if self.smallest_k_proved else "; fewer were not ruled out")

    def _blocking_text(self) -> str:
        if self.blocking:
            listed = "; ".join(map(str, self.blocking))
            return listed if self.blocking_proved else f"{listed} (lifting less was not ruled out)"
        if not self.blocking_proved:
            return "undecided"
        cap = "" if self.result._question.k is None else f"k={self.result._question.k} and "
        cause = "perhaps a locked column" if self.locked else "nothing"
        return f"{cause}; lifting every restriction gives no plan within {cap}the data's range"


def diagnose(
    job: Job, row: Rows, implausible: Callable[[], Job] | None, scale_of: Callable[[Result], Scale | None]
) -> Diagnosis:
    """Diagnose one row. `implausible` gives the job without its plausibility model, if it has one."""
    result = job.solve(row)[0]
    blocking = Blocking((), None, True) if result._has_plan else find_blocking(job, row, implausible)
    if blocking.plan is not None and not blocking.restrictions:  # A limit had hidden this plan.
        result, blocking = blocking.plan, Blocking((), None, True)

    def closest() -> Closest | None:
        scale = scale_of(result)
        return None if scale is None else find_closest(job, row, scale)

    smallest_k, proved = _smallest_k(job, row, result)
    return Diagnosis(
        result, smallest_k, proved, blocking.restrictions, blocking.proved, blocking.plan, _find_closest=closest
    )


def _smallest_k(job: Job, row: Rows, asked: Result) -> tuple[int | None, bool]:
    """Return the fewest changes that work, if any number does, and whether that is proved."""
    if not asked._has_plan and asked.is_proved and job.question.k is None:
        return None, True
    fewest = job.asking(k=asked.n_changes if asked._has_plan else None, minimize="changes").solve(row)[0]
    if fewest.is_proved:
        return fewest.n_changes if fewest._has_plan else None, True
    smallest = min((each.n_changes for each in (fewest, asked) if each._has_plan), default=None)
    while smallest:
        fewer = job.asking(k=smallest - 1).solve(row)[0]
        if not fewer._has_plan:
            return smallest, fewer.is_proved
        smallest = fewer.n_changes
    return smallest, smallest == 0
