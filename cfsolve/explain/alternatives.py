"""Finds the cheapest plans that really differ: none changes all the features of an earlier one.

Such a plan leaves alone one feature of each earlier plan. So the plans that remain are covered by a few *branches*,
each the ordinary problem with some features frozen, which any backend can solve.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from cfsolve.explain.budget import Budget
from cfsolve.explain.job import Job
from cfsolve.explain.restating import restated
from cfsolve.problem.rows import Rows
from cfsolve.results.base import Question
from cfsolve.results.result import Result, Results
from cfsolve.schema import Schema
from cfsolve.schema.features import Feature
from cfsolve.schema.restrictions import frozen
from cfsolve.schema.rules import All, Changed, Rule
from cfsolve.schema.rules.source import back_quoted

Features = frozenset[int]


class Alternatives(Results):
    """Plans that really differ, as `Explainer.alternatives` returns them.

    It is a `Results`, in the order in which the plans were found. Its frames are indexed by plan, from 1.

    Attributes
    ----------
    exhausted : bool
        Whether it is proved that there is no further plan.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> X, y = cfsolve.make_loans()
    >>> X = X[["income", "debt_payments", "savings"]]
    >>> model = DecisionTreeClassifier(max_depth=3, random_state=0).fit(X, y)
    >>> explainer, row = cfsolve.Explainer(model, X), X[model.predict(X) == "declined"].iloc[0]
    >>> plans = explainer.alternatives(row, "approved", n=5)
    >>> [list(plan.changes) for plan in plans], plans.exhausted
    ([['income'], ['debt_payments', 'savings'], ['savings']], True)
    """

    counted = "plan"

    def __init__(self, plans: Sequence[Result], asked: int, exhausted: bool) -> None:
        super().__init__(plans, pd.RangeIndex(1, len(plans) + 1, name="plan"))
        self._asked = asked
        self.exhausted = exhausted

    @property
    def remarks(self) -> list[str]:
        """The sentences below the printed plans, which say why there are no more."""
        further = "further " if len(self) else ""
        if self.exhausted:
            return [f"Proved: there is no {further}plan."]
        return [] if len(self) == self._asked else [f"No {further}plan was found within the limits; there may be one."]


class _Branch(NamedTuple):
    """A branch holds the plans that leave some set of features alone."""

    lower_bound: float
    result: Result | None = None  # This is None until the branch is solved.


def alternatives(job: Job, row: Rows, n: int) -> Alternatives:
    """Return up to `n` plans for the row, cheapest first."""
    branches = {Features(): _Branch(0.0)}
    plans: list[Result] = []
    while len(plans) < n and (best := _cheapest(job, Budget(row), branches, plans)) is not None:
        bound = min(branch.lower_bound for branch in branches.values())
        plans.append(restated(best, _apart_from(job.question, plans), bound))
        _split(branches, plans)
    return Alternatives(plans, n, exhausted=not branches)


def _cheapest(job: Job, budget: Budget, branches: dict[Features, _Branch], plans: list[Result]) -> Result | None:
    """Solve branches until none that is left could hold a cheaper plan."""
    while True:
        found = [each.result for each in branches.values() if each.result and each.result._has_plan]
        best = min(found, key=lambda result: (result.cost, result.n_changes), default=None)
        cost = math.inf if best is None else best.cost
        waiting = [fixed for fixed, each in branches.items() if each.result is None and each.lower_bound < cost]
        if not waiting or budget.is_spent:
            return best
        fixed = min(waiting, key=lambda fixed: branches[fixed].lower_bound)
        result = budget.solve(job.asking(schema=_freezing(job.question.schema, fixed)), len(waiting))
        branches[fixed] = _Branch(max(result.lower_bound, branches[fixed].lower_bound), result)
        _split(branches, plans)


def _split(branches: dict[Features, _Branch], plans: list[Result]) -> None:
    """Drop the infeasible branches, and divide those whose plan repeats an earlier one."""
    earlier = [Features(plan._changed_positions) for plan in plans]
    for fixed, (bound, result) in list(branches.items()):
        if bound == math.inf:
            del branches[fixed]
        elif result is not None and result._has_plan:
            repeated = [features for features in earlier if features <= Features(result._changed_positions)]
            if repeated:
                del branches[fixed]
                shortest = min(repeated, key=len)
                for f in sorted(shortest):
                    if not any(other <= fixed | {f} for other in branches):
                        branches[fixed | {f}] = _Branch(bound)


def _freezing(schema: Schema, fixed: Features) -> Schema:
    return replace(schema, features=tuple(frozen(each) if f in fixed else each for f, each in enumerate(schema)))


def _apart_from(question: Question, plans: list[Result]) -> Question:
    """Return the question with a rule against each earlier plan, so that a saved result can be checked on its own."""
    schema = question.schema
    rules = [_not_all([schema.features[f] for f in plan._changed_positions]) for plan in plans]
    return replace(question, schema=replace(schema, rules=(*schema.rules, *rules)), earlier_plans=len(plans))


def _not_all(features: list[Feature]) -> Rule:
    """Return the rule that not all of these features change."""
    text = " and ".join(f"changed({back_quoted(feature.columns[0])})" for feature in features)
    changes = tuple(Changed(feature.columns) for feature in features)
    condition = All(changes) if len(changes) > 1 else changes[0]
    columns = tuple(column for feature in features for column in feature.columns)
    operands = tuple((feature.columns[0], False) for feature in features)
    return Rule(f"not ({text})", condition.negated(), columns, operands)
