"""An audit proves two things about every possible person: the sensitive features' effects, and who is locked out."""

import operator
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from cfsolve.analysis.audit.profiles import Profile, ProfileCondition
from cfsolve.analysis.effect.solve import columns_with_gaps, deciding_only, effect_of
from cfsolve.errors import CfsolveError
from cfsolve.explain.exact_tools import every_row_prover
from cfsolve.explain.explainer import Explainer
from cfsolve.explain.internals import job_of, model_set_of
from cfsolve.results.records.data_hash import as_numbers
from cfsolve.results.records.record import MAIN, Proofs, Record, RecordedEffect
from cfsolve.schema import Categorical, Group, Numeric
from cfsolve.solvers.backend import Clock, Watch
from cfsolve.solvers.possible.slots import HeldNumbers, PossibleRows, Slots, possible_layout

_MOST_EFFECTS = 5
_SECONDS_AN_EFFECT, _SECONDS_A_PROFILE = 3.0, 1.0
_TOLERANCE = 1e-5
_COMPARISONS = {"<=": operator.le, ">=": operator.ge, "==": operator.eq, "!=": operator.ne}


def prove(explainer: Explainer, record: Record, profiles: Sequence[Profile]) -> Proofs:
    """Return the effects of the frozen features and the profiles that hold for everyone, in a few seconds each."""
    assert record.header.grouping is not None
    explainer = deciding_only(explainer)
    names = record.header.grouping.frozen[:_MOST_EFFECTS]
    effects = (_effect(explainer, record, name, _SECONDS_AN_EFFECT) for name in names)
    proved = (
        each.text
        for each in profiles
        if each.n == each.n_locked_out and _is_locked_out(explainer, record, each, _SECONDS_A_PROFILE)
    )
    return Proofs(tuple(filter(None, effects)), tuple(proved))


def refuted(explainer: Explainer, record: Record, profiles: Sequence[Profile], seconds: float | None) -> Iterator[str]:
    """Work out a record's proofs again, and describe each claim that is shown to be wrong."""
    explainer = deciding_only(explainer)
    for claim in record.proofs.effects if record.proofs else ():
        again = _effect(explainer, record, claim.feature, seconds)
        if again is None or not (_allows(claim, again) and _allows(again, claim)):
            yield f"the effect of {claim.feature!r} is not as recorded"
    for each in profiles:
        if each.proved and (each.n != each.n_locked_out or _is_locked_out(explainer, record, each, seconds) is False):
            yield f"the profile {each.text!r} is not proved for everyone"


def _allows(bounds: RecordedEffect, found: RecordedEffect) -> bool:
    """Return whether one effect's proved bounds take in what was found for the other."""
    slack = _TOLERANCE * max(1.0, abs(found.low_found), abs(found.high_found))
    return bounds.low - slack <= found.low_found and found.high_found <= bounds.high + slack


def _effect(explainer: Explainer, record: Record, name: Hashable, seconds: float | None) -> RecordedEffect | None:
    """Return the effect of any change to a feature, unless the model has no additive score to prove it on."""
    with suppress(CfsolveError):
        feature = explainer.schema[name]
        values = feature.categories if type(feature) is Categorical and len(feature.categories) == 2 else None
        f, target = explainer.schema.features.index(feature), record.header.questions[MAIN].target
        found = effect_of(explainer, f, values, target, seconds, may_search=False)
        return RecordedEffect(*(getattr(found, field) for field in RecordedEffect._fields))
    return None


def _is_locked_out(explainer: Explainer, record: Record, profile: Profile, seconds: float | None) -> bool | None:
    """Say whether it is proved that nobody who meets the profile has a plan. None means that the time ran out.

    Its box is widened by every move that the restrictions allow, for each choice of `k` features. Rules are left out,
    which only adds points.
    """
    question, model_set = record.header.questions[MAIN], model_set_of(explainer)
    if question.target is None:
        return False
    missing = columns_with_gaps(explainer.schema) | {name for name, column in record.table.items() if column.hasnans}
    clock = Clock(np.inf if seconds is None else seconds, Watch())
    with suppress(CfsolveError):
        layout = possible_layout(model_set.layout, missing)
        prover = every_row_prover(job_of(explainer, question.target, None), layout, missing)
        for box in _widened_boxes(prover.rows, record.table, profile, question.k):
            if (verdict := prover.may_accept(box, clock)) is not False:
                return None if verdict is None else False
        return True
    return False


def _widened_boxes(rows: PossibleRows, table: pd.DataFrame, profile: Profile, k: int | None) -> Iterator[list[Slots]]:
    layout = rows.layout
    box = [_everyone(rows, f, table) for f in range(len(layout.features))]
    for condition in profile.conditions:
        f = layout.feature_of[condition.column]
        box[f] = _meeting(rows, f, box[f], condition)
        if not len(box[f].low):
            raise CfsolveError("The schema describes nobody who meets the profile.")
    movable = [f for f in {layout.feature_of[each.column] for each in profile.conditions} if layout.features[f].mutable]
    for moved in combinations(movable, len(movable) if k is None else min(k, len(movable))):
        yield [_widened(rows, f, slots) if f in moved else slots for f, slots in enumerate(box)]


def _everyone(rows: PossibleRows, f: int, table: pd.DataFrame) -> Slots:
    """Return the values that anyone may have: those in the bounds, the data's range or the audited rows' range."""
    feature = rows.layout.features[f]
    if not isinstance(feature, Numeric):
        return rows.slots[f]
    seen = np.concatenate([as_numbers(table[feature.name]), rows.ordinary(f).low, feature.bounds, feature.percentiles])
    return _spanning(rows, f, seen[np.isfinite(seen) & ~np.isin(seen, feature.special)], rows.slots[f])


def _spanning(rows: PossibleRows, f: int, numbers: Any, gaps_of: Slots) -> Slots:
    """Return the slots that span the numbers, with the missing and special ones of `gaps_of`."""
    codes = [code for code in rows.layout.features[f].special if code in gaps_of.low]
    slots = rows.numbers(f, np.min(numbers, initial=np.inf), np.max(numbers, initial=-np.inf), codes)
    return slots.with_missing() if np.isnan(gaps_of.low).any() else slots


def _meeting(rows: PossibleRows, f: int, slots: Slots, condition: ProfileCondition) -> Slots:
    """Return the part of a feature's slots that meets the condition."""
    feature = rows.layout.features[f]
    if not isinstance(feature, Numeric):
        levels = [rows.layout.levels[f][int(code)] for code in slots.low]
        if isinstance(feature, Group):
            levels = [level[feature.columns.index(condition.column)] for level in levels]
        return slots.take(np.array([_holds(condition, level) for level in levels], dtype=np.bool_))
    if condition.operator == "missing":
        return slots.take(np.isnan(slots.low))
    # A threshold is compared in the column's precision.
    end, held = float(feature.grid.precision(condition.value)), HeldNumbers(rows.layout, f)
    if condition.operator == ">=":
        slots = slots._replace(low=np.maximum(slots.low, held.ceil(end)))
    else:
        slots = slots._replace(high=np.minimum(slots.high, held.floor(end)))
    return slots.take(slots.low <= slots.high)


def _holds(condition: ProfileCondition, value: Any) -> bool:
    if pd.isna(value) or condition.operator == "missing":
        return bool(pd.isna(value)) and condition.operator in ("missing", "!=")
    compare = _COMPARISONS[condition.operator]
    is_narrow = condition.operator in ("<=", ">=") and float(np.float32(condition.value)) == value
    return is_narrow or bool(compare(value, condition.value))


def _widened(rows: PossibleRows, f: int, slots: Slots) -> Slots:
    """Add every value that some value in the slots may change to."""
    feature = rows.layout.features[f]
    if isinstance(feature, Categorical):
        reached = np.any([feature.allowed_moves(rows.layout.levels[f][int(code)]) for code in slots.low], axis=0)
        return rows.slots[f].take(np.isin(rows.slots[f].low, np.append(slots.low, np.flatnonzero(reached))))
    assert isinstance(feature, Numeric)
    is_gap = np.isnan(slots.low) | np.isin(slots.low, feature.special)
    numbers = np.ravel(slots.take(~is_gap))
    # The ends of a range reach farthest, unless a number may move by more than its own size.
    limit = feature.max_change
    if (is_gap.any() and feature.fillable) or (limit and limit.percent and limit.amount > 100):
        numbers = np.append(numbers, feature.bounds)
    elif len(numbers):
        first, last = feature.allowed_moves(np.array([numbers.min(), numbers.max()]))
        if first.min() <= last.max():
            numbers = np.append(numbers, feature.grid.values([first.min(), last.max()]))
    return _spanning(rows, f, numbers, slots)
