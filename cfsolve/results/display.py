"""Shows results as text and as HTML. Users' names and values are never anything but text."""

import math
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from cfsolve.problem.target import describe
from cfsolve.results.base import Outcome, ResultBase
from cfsolve.schema.display import locked_notes
from cfsolve.support.templates import notebook_view
from cfsolve.support.text import count, show, text_table

_ROWS_SHOWN = 10


def changes_text(changes: Mapping[Hashable, tuple[Any, Any]]) -> str:
    """Write a plan on one line, as in "income: 2000 -> 2400; loan: 9000 -> 8000"."""
    return "; ".join(f"{show(name)}: {show(old)} -> {show(new)}" for name, (old, new) in changes.items())


def result_text(result: ResultBase) -> str:
    return "\n".join([answer_text(result), *remarks(result)])


def answer_text(result: ResultBase) -> str:
    """Return the headline, the changes and what follows from them, without the remarks on the question."""
    changes = _change_cells(result)
    starts = text_table([(name, f"{old} ->") for name, old, _ in changes], right=[1])
    lines = [f"{start} {new}" for start, (_, _, new) in zip(starts, changes, strict=True)]
    return "\n".join([headline(result), *lines, *_consequences(result)])


def result_html(result: ResultBase) -> str:
    notes = [*_consequences(result), *remarks(result)]
    return notebook_view(headline(result), ("feature", "from", "to"), _change_cells(result), notes)


class Summary(NamedTuple):
    """A summary shows the first few of many results."""

    results: Sequence[ResultBase]
    labels: pd.Index
    counted: str  # This noun says what each result stands for.
    remarks: list[str]

    def text(self) -> str:
        return "\n".join([self._tally(), *text_table(self._cells(), right=[0, 2]), *self._rest()])

    def html(self) -> str:
        return notebook_view(self._tally(), (self.counted, "status", "cost", "changes"), self._cells(), self._rest())

    def _cells(self) -> list[tuple[str, ...]]:
        return [
            (show(label), str(result.status), f"{result.cost:.4g}", changes_text(result.changes))
            for label, result in zip(self.labels[:_ROWS_SHOWN], self.results, strict=False)
        ]

    def _tally(self) -> str:
        counts = Counter(str(result.status) for result in self.results)
        tally = ", ".join(f"{number:,} {status}" for status, number in counts.most_common())
        return count(len(self.results), self.counted) + (f": {tally}" if tally else "")

    def _rest(self) -> list[str]:
        hidden = len(self.results) - _ROWS_SHOWN
        more = [f"... and {hidden:,} more; to_frame() has them all"] if hidden > 0 else []
        return more + self.remarks + (locked_notes(self.results[0]._question.schema) if self.results else [])


def headline(result: ResultBase) -> str:
    """Return the sentence that gives a result's status, and says what was proved."""
    target, k = describe(result._question.target), result._question.k
    changes = f"{count(result.n_changes, 'change')}, cost {result.cost:.4g}"
    bound = f"no answer costs less than {result.lower_bound:.4g}"
    if result.status == "infeasible":
        cap = "" if k is None else f" to at most {count(k, 'feature')}"
        return f"infeasible: proved that no allowed change{cap} gives {target}"
    if result.status == "unknown":
        return f"unknown: no way to get {target} was found within the limits; {bound}"
    if result.status == "feasible":
        return f"feasible: {changes} to get {target}; not proved cheapest, but {bound}"
    if not result.n_changes:
        return f"optimal: the row already gets {target}"
    best = "cheapest with the fewest changes" if result._question.minimize == "changes" else "cheapest"
    return f"optimal: {changes} to get {target}; proved {best}" + ("" if k is None else f" within k={k}")


def _consequences(result: ResultBase) -> list[str]:
    """Return a line for each derived column that the plan moves, and one for the model's output."""
    after = f" -> {_outcome(result.after)}" if result.after and result.n_changes else ""
    notes = [
        f"So {show(name)}: {_short(old, new)} -> {_short(new, old)}" for name, (old, new) in result.effects.items()
    ]
    return [*notes, f"Model: {_outcome(result.before)}{after}"]


def remarks(result: ResultBase) -> list[str]:
    """Return the sentences about the question and its proofs, which the results of a batch share."""
    notes = []
    if result._question.earlier_plans:
        notes.append("Only plans that do not change all the features of an earlier plan were considered.")
    notes += result._question.assumptions
    if result._question.fallback:
        notes.append(f"Searched as a black box, because {show(result._question.fallback)}.")
    if result.n_changes and all(feature.mutable or feature.locked for feature in result._question.schema.features):
        notes.append("Every feature was free to change. Name the fixed ones with Schema.infer(..., immutable=[...]).")
    return notes if result._is_accepted else notes + locked_notes(result._question.schema)


def _short(value: Any, other: Any) -> str:
    return show(shortened_effect(value, other))


def shortened_effect(value: Any, other: Any) -> Any:
    """Return a derived value with four significant digits, or as many more as tell it from the other one."""
    if isinstance(value, int) or math.isnan(value):
        return value
    for digits in range(max(4, len(str(int(abs(value))))), 17):
        if f"{value:.{digits}g}" != f"{other:.{digits}g}":
            return float(f"{value:.{digits}g}")
    return value


def _outcome(outcome: Outcome) -> str:
    if isinstance(outcome.prediction, float) and outcome.prediction == outcome.score:
        return f"{outcome.score:.6g}"
    return show(outcome.prediction) + ("" if math.isnan(outcome.score) else f" (score {outcome.score:.4g})")


def _change_cells(result: ResultBase) -> list[tuple[str, ...]]:
    return [(show(name), show(old), show(new)) for name, (old, new) in result.changes.items()]
