"""Finds the best score that a row can reach, by bisection on how far the target is eased."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from cfsolve.explain.budget import Budget
from cfsolve.explain.job import Job
from cfsolve.models.judge import Judge
from cfsolve.problem.rows import Rows
from cfsolve.problem.target import Between, Probability, Target
from cfsolve.results.result import Result

_TOLERANCE = 1e-6  # This is relative to the score, where that is above 1.


class Closest(float):
    """The best score that a row can reach, as `Diagnosis.closest` gives it. It is a float with some attributes.

    Attributes
    ----------
    proved : bool
        Whether no allowed plan does better.
    by_lead : bool
        Whether the plan was chosen for its class's margin over the strongest rival, and not for this score.
    changes : dict
        The plan that has the score, as `{feature: (old, new)}`.
    counterfactual : pandas.DataFrame
        The changed row.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> X, y = cfsolve.make_loans()
    >>> X = X[["income", "debt_payments", "savings"]]
    >>> model = DecisionTreeClassifier(max_depth=3, random_state=0).fit(X, y)
    >>> explainer, row = cfsolve.Explainer(model, X), X[model.predict(X) == "declined"].iloc[0]
    >>> closest = explainer.restrict(mutable=[]).diagnose(row, "approved").closest
    >>> closest < 0.5, closest.proved, closest.changes
    (True, True, {})
    """

    proved: bool
    by_lead: bool
    changes: dict[Hashable, tuple[Any, Any]]
    counterfactual: pd.DataFrame

    @classmethod
    def _of(cls, score: float, result: Result, proved: bool, by_lead: bool) -> Self:
        """Return the score with the plan of this result."""
        closest = cls(score)
        closest.by_lead = by_lead
        closest.proved, closest.changes, closest.counterfactual = proved, result.changes, result.counterfactual
        return closest

    @property
    def score(self) -> float:
        """The score as a plain float."""
        return float(self)


class Scale(NamedTuple):
    """A scale measures closeness: a score of each model, the ends that it should lie in, and jobs for other ends."""

    ends: tuple[float, float]
    job_for: Callable[[float, float], Job]
    models: int
    is_shown: bool = True  # This is the score that results show, and not a margin.


def target_scale(job: Job, models: int, own_class: Hashable) -> Scale:
    """Measure closeness by the probability or the predicted number. For a class, the ideal is certainty."""
    target, predictors = job.question.target, job.judge.predictors
    label = target.label if isinstance(target, Probability) else own_class if target is None else target

    def job_for(low: float, high: float) -> Job:
        eased: Target = (
            Between(low, high) if isinstance(target, Between) else Probability(label, _limit(low), _limit(high))
        )
        return replace(job.asking(target=eased), judge=Judge(predictors[:models], eased, *predictors[models:]))

    certainty = (-np.inf, 0.0) if target is None else (1.0, np.inf)
    return Scale(target.ends if isinstance(target, Probability | Between) else certainty, job_for, models)


def _limit(end: float) -> float | None:
    return min(max(end, 0.0), 1.0) if np.isfinite(end) else None


def find_closest(job: Job, row: Rows, scale: Scale) -> Closest:
    """Return the score nearest to the scale's ends that any allowed plan reaches."""
    (low, high), budget = scale.ends, Budget(row)
    judge = scale.job_for(low, high).judge

    def worst(point: np.ndarray) -> tuple[float, float]:
        """Return how far the worst model is from the ends, and its score."""
        scores = judge.read(row.layout, point[None])["score"][0, : scale.models].tolist()
        return max((max(low - score, score - high, 0.0), score) for score in scores)

    def solve(ease: float) -> Result:
        return budget.solve(scale.job_for(low - ease, high + ease), shared_by=4)

    shortfall, score = worst(row.points[0])
    best = solve(2 * shortfall + 1)  # This much ease lets in the row itself.
    # The least ease that gives a plan lies above `ruled_out`, and is at most the best plan's `shortfall`.
    ruled_out, proved, ease, is_fresh = -1.0, True, 0.0, True
    while shortfall > 0 and (step := _TOLERANCE * max(1, abs(score))) < shortfall - ruled_out:
        result = solve(ease)
        if result._point is not None:
            best, (shortfall, score), is_fresh = result, worst(result._point), True
            ease = (max(ruled_out, 0.0) + shortfall) / 2
        else:
            ruled_out, proved = ease, result.is_proved
            # Trees have few scores, so the best so far is often the best: ask for just a little more, once.
            ease, is_fresh = shortfall - step / 2 if is_fresh else (ruled_out + shortfall) / 2, False
        if budget.is_spent and step < shortfall - ruled_out:
            proved = False
            break
    if not scale.is_shown:
        assert best._point is not None
        own = job.judge.read(row.layout, row.points)
        score = job.judge.read_with_scores(row.layout, best._point[None], own)["score"][0, 0]
    return Closest._of(score, best, proved or shortfall == 0, by_lead=not scale.is_shown)
