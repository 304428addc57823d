"""Rehearses every kind of question, so that no later one has to compile, import or build a table."""

import copy
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cfsolve.errors import CfsolveError
from cfsolve.explain.diagnosis.lifting import unrestricted
from cfsolve.models.inputs import typical_points
from cfsolve.problem.moves import ActionSet
from cfsolve.problem.target import Between, Probability, Target
from cfsolve.results.letters.template import LetterTemplate

_BRIEFLY: dict[str, Any] = {"time_limit": 0.5, "max_evaluations": 2000}
_MOST_CLASSES = 3


def rehearse(explainer: Any) -> None:
    """Ask an explainer about a typical row. Its restrictions are lifted, since they could end a question early."""
    from cfsolve.explain.exact_tools import import_second_prover

    free = copy.copy(explainer)
    free.schema = replace(explainer.schema, features=tuple(map(unrestricted, explainer.schema.features)), rules=())
    free._action_set = ActionSet(free.schema, explainer._action_set.costs)
    rows = explainer._layout.frame(typical_points(explainer._layout))
    row, refusals, answered = rows.iloc[[0]], [], []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for target in _targets(free, row):
            try:
                answered.append(free.explain(row, target, 2, **_BRIEFLY))
                free.reasons(row, target)
            except CfsolveError as error:  # Not every model can be asked for every kind of target.
                refusals.append(error)
        if not answered:
            raise refusals[0]
        for result in answered:
            if result.changes:
                free.safe_ranges(result, **_BRIEFLY)
        result = answered[0]
        target = result._question.target
        with suppress(CfsolveError):
            free.explain(row, target, 1, backend="cpsat", **_BRIEFLY)
        results = explainer.explain_many(rows, target, 1, progress=False, **_BRIEFLY)
        results.to_frame(), repr(results), repr(result), result.to_dict()
    import_second_prover()
    LetterTemplate(None)
    _rehearse_genetic_search(type(explainer))


def _targets(explainer: Any, row: pd.DataFrame) -> Iterator[Target]:
    """Yield a target of each kind that the row misses. A function's kind is not known, so it gets all of them."""
    yield None
    for label in (explainer._model_set.deciding[0].classes or [])[:_MOST_CLASSES]:
        yield from (label, Probability(label, at_least=0.6), Probability(label, 0.3, 0.4))
    with suppress(CfsolveError):
        own = explainer.explain(row, Between(low=0), 0, **_BRIEFLY).before.prediction
        step = 1e-3 * (abs(own) or 1.0)
        yield from (Between(low=own + step), Between(high=own - step), Between(own + step, own + 100 * step))


def _rehearse_genetic_search(make_explainer: Any) -> None:
    """Any model may be searched as a black box. This one has too many plans to list, so the search is sure to run."""
    data = pd.DataFrame(np.outer([0, 1000], np.ones(4)))
    explainer = make_explainer(lambda rows: rows.sum(axis=1), data)
    explainer.explain(data.iloc[[0]], Between(low=2500), time_limit=None, max_evaluations=2000)
