"""Works out an effect: by proof where the model is a sum of trees or terms, and by search where it is not."""

import math
from collections.abc import Hashable
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from cfsolve.analysis.effect.result import Effect
from cfsolve.errors import CfsolveError, UnsupportedModelError, listing
from cfsolve.explain.exact_tools import every_row_prover
from cfsolve.explain.explainer import Explainer
from cfsolve.explain.internals import job_of, model_set_of, rebuilt
from cfsolve.explain.job import Job
from cfsolve.forms.ir.form import Form
from cfsolve.forms.lowering.parity import require_parity
from cfsolve.models.judge import Judge
from cfsolve.models.model_set import ModelSet
from cfsolve.problem.layout import Layout, Points
from cfsolve.problem.target import Between, Probability, Target
from cfsolve.schema import Categorical, Numeric, Ordinal, Schema
from cfsolve.schema.grid import cast
from cfsolve.schema.restrictions import code_of
from cfsolve.solvers.backend import Clock, Watch
from cfsolve.solvers.possible.search import Scorer, output_scorer, search_pair
from cfsolve.solvers.possible.slots import Change, HeldNumbers, PossibleRows, Rise, Slots, possible_layout
from cfsolve.support.text import show

_TOLERANCE = 1e-6  # A bound counts as attained within this share of the effect's size, or of 1 if that is more.
_ANY_NUMBER = Between(0)  # A regressor's score does not depend on the target's ends.


def effect_of(
    explainer: Explainer,
    f: int,
    values: tuple[Any, Any] | None,
    target: Target,
    time_limit: float | None,
    may_search: bool = True,
) -> Effect:
    """Find the effect of going between two values, or else of any increase, or of any change if there is no order."""
    model_set = model_set_of(explainer)
    if len(model_set.deciding) > 1:
        raise CfsolveError("An effect is on one model's score, but this explainer has several. Build one for each.")
    job = job_of(explainer, _scored_target(model_set, target), None, time_limit=time_limit)
    missing = columns_with_gaps(explainer.schema)
    asked = _Asked(job.judge, possible_layout(model_set.layout, missing), missing, f, values)
    try:
        return _prove(asked, job)
    except UnsupportedModelError as error:
        if not may_search:
            raise
        return _search(asked, str(error), job.effort.time_limit)


def deciding_only(explainer: Explainer) -> Explainer:
    """Leave out the plausibility model, which judges only changed rows, and says nothing of who is possible."""
    if explainer.plausibility is None:
        return explainer
    return rebuilt(explainer, explainer.schema, explainer.cost, plausibility=False)


def columns_with_gaps(schema: Schema) -> set[Hashable]:
    """Return the columns in which the data had a missing value."""
    return {part.name for feature in schema.features for part in feature.parts if part.has_missing}


class _Asked(NamedTuple):
    """This is the question of an effect: the model, the possible rows, the feature and the values that it takes."""

    judge: Judge
    layout: Layout
    missing: set[Hashable]
    feature: int
    values: tuple[Any, Any] | None

    @property
    def label(self) -> int | None:
        """This is the position of the class whose score is meant. A regressor has none."""
        return next(iter(self.judge.aims(0)[0].labels), None)


class _End(NamedTuple):
    """This is a bound on the rise of a score or of its negative, the greatest rise that was found, and its pair."""

    bound: float
    found: float
    pair: Points


def _prove(asked: _Asked, job: Job) -> Effect:
    """Bound the effect from the model's form, or raise `UnsupportedModelError` if that is no sum."""
    prover = every_row_prover(job, asked.layout, asked.missing)
    form, rows = prover.form, prover.rows
    weights, change = form.heads[0][0].score_weights(asked.label), _change(asked, rows)
    up, down = prover.rises(change, weights, Clock(job.effort.time_limit, Watch()))
    highest = _end(up, rows, change, lambda points: form.scores(points) @ weights)
    lowest = _end(down, rows, change, lambda points: form.scores(points) @ -weights)
    require_parity(form, asked.judge.predictors[0], asked.layout, np.concatenate([highest.pair, lowest.pair]))
    reason = "the time ran out" if form.has_trees else "the feature's curve was traced at only some of its numbers"
    return _result(asked, _additive_name(asked, form), highest, lowest, reason)


def _end(rise: Rise, rows: PossibleRows, change: Change, score: Scorer) -> _End:
    """Score a solver's pair, and look for a better one if it falls short of the bound."""
    found, pair = -np.inf if rise.pair is None else float(np.diff(score(rise.pair))[0]), rise.pair
    if pair is not None and rise.bound - found <= _TOLERANCE * max(1.0, abs(found)):
        # The bound is the more exact of the two, as other trees' leaves do not cancel without rounding.
        return _End(rise.bound, rise.bound, pair)
    searched, other = search_pair(rows, change, score, Clock(0, Watch()))
    if searched > found:
        found, pair = searched, other
    assert pair is not None
    return _End(max(rise.bound, found), found, pair)


def _search(asked: _Asked, reason: str, seconds: float) -> Effect:
    """Look for the effect by hill climbing, which proves nothing. `reason` says why there is no proof."""
    model = asked.judge.predictors[0]
    rows, score = PossibleRows(asked.layout, asked.missing, None, model), output_scorer(asked.judge, asked.layout)
    change, pairs = _change(asked, rows), []
    for signed in (score, lambda points: -score(points)):
        found, pair = search_pair(rows, change, signed, Clock(seconds / 2, Watch()))
        if pair is None:
            raise CfsolveError("The model raised on every row that was tried. Check that it predicts on the data.")
        pairs.append((found, pair))
    label = _label(asked)
    if model.classes is None:
        name, bound = "the prediction", math.inf
    elif model.has_outputs and not model.has_probabilities:
        name, bound = f"the decision value for {label}", math.inf
    else:
        is_graded = model.has_outputs or isinstance(asked.judge.target, Between)
        name, bound = f"the probability of {label}" if is_graded else f"the verdict {label} (1 or 0)", 1.0
    highest, lowest = (_End(bound, *each) for each in pairs)
    return _result(asked, name, highest, lowest, reason, can_prove=False)


def _result(asked: _Asked, score: str, highest: _End, lowest: _End, reason: str, can_prove: bool = True) -> Effect:
    proved = can_prove and all(end.bound == end.found for end in (highest, lowest))
    feature, index = asked.layout.features[asked.feature], pd.Index(["before", "after"])
    if asked.values is None:
        change = f"any {'increase in' if isinstance(feature, Numeric | Ordinal) else 'change of'} {show(feature.name)}"
    else:
        change = f"changing {show(feature.name)} from {show(asked.values[0])} to {show(asked.values[1])}"
    return Effect(
        feature=feature.name,
        change=change,
        score=score,
        low=0.0 - lowest.bound,
        high=highest.bound + 0.0,
        proved=proved,
        lowest=asked.layout.frame(lowest.pair, index),
        highest=asked.layout.frame(highest.pair, index),
        low_found=0.0 - lowest.found,
        high_found=highest.found + 0.0,
        reason=None if proved else reason,
    )


def _label(asked: _Asked) -> str:
    classes, label = asked.judge.predictors[0].classes, asked.label
    return "" if classes is None or label is None else show(classes[label])


def _additive_name(asked: _Asked, form: Form) -> str:
    """Name the score by how it moves the model's output on the parity sample."""
    (head, _), sample, label = form.heads[0], form.samples[0], asked.label
    scores = sample.scores @ head.score_weights(label)
    if label is None:
        return "the prediction" if np.allclose(scores, sample.outputs, 1e-4, 1e-4) else "the model's raw score"
    if head.method == "predict_proba":
        for name, link in (("log-odds", expit), ("probability", np.positive)):
            if np.allclose(link(scores), sample.outputs[:, label], 0, 1e-4):
                return f"the {name} of {_label(asked)}"
    return f"the model's raw score for {_label(asked)}"


def _scored_target(model_set: ModelSet, target: Target) -> Target:
    """Return the target whose score the effect is on, or refuse if that could be any of several."""
    label = target.label if isinstance(target, Probability) else target
    if isinstance(label, list | set | frozenset) and len(label) > 1:
        raise CfsolveError("Each class has a score of its own. Give one class as the target.")
    if label is not None:
        return label
    classes = model_set.deciding[0].classes
    if classes is not None and len(classes) != 2:
        raise CfsolveError(f"Each class has a score of its own. Give one of {listing(classes)} as the target.")
    return _ANY_NUMBER if classes is None else classes[1]


def _change(asked: _Asked, rows: PossibleRows) -> Change:
    f, feature = asked.feature, asked.layout.features[asked.feature]
    if asked.values is None:
        slots = rows.ordinary(f)
        if not slots.low.size or slots.low[0] == slots.high[-1]:
            raise CfsolveError(f"{feature.name!r} has only one possible value, so it cannot change. Widen the schema.")
        return Change(f, slots, slots, "higher" if isinstance(feature, Numeric | Ordinal) else "other")
    entries = [_entry(asked.layout, f, value) for value in asked.values]
    for value, entry in zip(asked.values, entries, strict=True):
        if not rows.takes(asked.judge.predictors[0], f, entry):
            raise CfsolveError(f"The model does not predict where {feature.name!r} is {value!r}. Give another value.")
    return Change(f, Slots.single(entries[0]), Slots.single(entries[1]))


def _entry(layout: Layout, f: int, value: Any) -> float:
    """Return what stands for a value in a point."""
    feature = layout.features[f]
    if isinstance(feature, Categorical):
        for code, level in enumerate(layout.extras.get(f, ()), len(feature.categories)):
            if pd.api.types.is_scalar(value) and (pd.isna(level) is True if pd.isna(value) else value == level):
                return code
        return code_of(feature, value, "effect", layout.dtypes)
    held = HeldNumbers(layout, f)
    if value is pd.NA or isinstance(value, Real | Decimal):
        number = math.nan if pd.isna(value) else cast(value, held.precision)
        if feature.has_missing if math.isnan(number) else math.isfinite(number) and held.floor(number) == number:
            return number
    kind = "whole numbers" if held.is_whole else "finite numbers"
    raise CfsolveError(f"{feature.name!r} holds {kind}, so it cannot be {value!r}. Give such a number.")
