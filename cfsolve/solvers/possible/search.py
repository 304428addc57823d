"""Where there is no proof, random pairs of rows are tried, and the best are improved by small changes."""

from collections.abc import Callable

import numpy as np

from cfsolve.models.judge import Judge
from cfsolve.models.turns import quietly
from cfsolve.problem.layout import Layout, Points
from cfsolve.solvers.backend import Clock
from cfsolve.solvers.possible.slots import Change, PossibleRows, Slots
from cfsolve.support.arrays import Flags, Floats

Scorer = Callable[[Points], Floats]  # It gives NaN for a point that the model does not take.
_FIRST_PAIRS, _PAIRS_A_ROUND, _PARENTS = 1000, 500, 8
_PATIENCE, _MOST_ROUNDS = 4, 40
_MOST_ENTRIES = 1_000_000  # A round of very wide rows has fewer pairs.


def search_pair(rows: PossibleRows, change: Change, score: Scorer, clock: Clock) -> tuple[float, Points | None]:
    """Return the greatest rise that hill climbing finds, and its pair. The first round runs whatever the time."""
    random = np.random.default_rng(0)
    # A candidate is a row, followed by the feature's value after the change.
    axes = [*rows.slots, change.after]
    axes[change.feature] = change.before
    options = [
        _entries(rows, f, slots) for f, slots in zip([*range(len(rows.slots)), change.feature], axes, strict=True)
    ]
    parents, rises, stalled = np.empty((0, len(axes))), np.empty(0), 0
    for _ in range(_MOST_ROUNDS):
        count = max(min(_PAIRS_A_ROUND if len(parents) else _FIRST_PAIRS, _MOST_ENTRIES // len(axes)), _PARENTS)
        candidates = np.column_stack([random.choice(entries, count) for entries in options])
        if len(parents):
            kept = random.random(candidates.shape) > 1.5 / len(axes)
            candidates = np.where(kept, random.choice(parents, count), candidates)
        if change.relation == "higher":
            candidates[:, [change.feature, -1]] = np.sort(candidates[:, [change.feature, -1]], axis=1)
        if change.relation != "any":
            candidates = candidates[candidates[:, change.feature] != candidates[:, -1]]
        pairs, is_possible = _pairs(rows.layout, candidates, change.feature)
        before, after = score(pairs.reshape(-1, len(rows.slots))).reshape(2, -1)
        found = np.where(is_possible, after - before, np.nan)
        stalled = 0 if (found > rises.max(initial=-np.inf)).any() else stalled + 1
        parents, rises = np.concatenate([parents, candidates]), np.append(rises, found)
        best = np.argsort(-rises, kind="stable")[: min(_PARENTS, np.count_nonzero(~np.isnan(rises)))]
        parents, rises = parents[best], rises[best]
        if stalled == _PATIENCE or clock.left <= 0:
            break
    return (
        (float(rises[0]), _pairs(rows.layout, parents[:1], change.feature)[0][:, 0]) if len(rises) else (np.nan, None)
    )


def output_scorer(judge: Judge, layout: Layout) -> Scorer:
    """Score points by the model's own output: a probability, else a decision value or a number, else its verdict."""

    def score(points: Points) -> Floats:
        with quietly():
            readings = judge.try_to_read(layout, points)
            taken = ~np.isnan(readings["prediction"][:, 0])
            known, avoided = readings[taken], judge.avoided(readings[taken])
            outputs = judge.predictors[0].outputs(layout, points[taken]) if taken.any() else None
        if outputs is not None:
            judge.add_scores(known, outputs, avoided)
        scores = np.full(len(points), np.nan)
        scores[taken] = np.where(np.isnan(known["score"][:, 0]), judge.meets(known, avoided), known["score"][:, 0])
        return scores

    return score


def _entries(rows: PossibleRows, f: int, slots: Slots) -> Floats:
    return np.unique([slots.low[0], *slots.low[slots.low == slots.high], *slots.high, rows.likeliest(f, slots)])


def _pairs(layout: Layout, candidates: Points, f: int) -> tuple[Points, Flags]:
    """Return all the rows before and then all the rows after, and say where every derived column has a value."""
    before, following = candidates[:, :-1].copy(), layout.following
    is_possible = np.ones(len(before), dtype=np.bool_)
    for d, derived in following.derived.items() if following else ():
        assert following is not None
        # A formula that reads old values says how its column changes, and not what it is.
        if not any(is_old for _, is_old in derived.formula.operands):
            numbers = {c: following.numbers(c, before[:, following.axis_of[c]]) for c, _ in derived.formula.operands}
            before[:, d] = derived.computed(numbers, numbers)
            is_possible &= ~np.isnan(before[:, d]) | np.isnan(list(numbers.values())).any(axis=0)
    if following:
        following.settle(before)
    after = before.copy()
    after[:, f] = candidates[:, -1]
    if following:
        after, undefined = following.follow(after)
        is_possible &= ~undefined.any(axis=1)
    return np.stack([before, after]), is_possible
