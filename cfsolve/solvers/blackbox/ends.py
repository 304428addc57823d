"""The first and last calls of the model, which also check that it answers the same row in the same way."""

import numpy as np

from cfsolve.errors import CfsolveError
from cfsolve.models.judge import Readings
from cfsolve.models.predictor import ModelCallError
from cfsolve.solvers.backend import Incumbents
from cfsolve.solvers.blackbox.scorer import Indices, Scorer

_MOST_REPEATS = 12
_BUDGET_PER_REPEAT = 25
_ROUNDING = 1e-4  # single precision sums depend a little on the batch


def read_rows(scorer: Scorer) -> Readings:
    """What the models say of the rows as they are."""
    problems, judge = scorer.problems, scorer.judge
    layout, own, rows = problems.layout, problems.moves.own, np.arange(len(problems))
    before = judge.read(layout, own)
    scorer.charge(rows, judge.passes)
    if np.isnan(before["prediction"]).any():
        raise ModelCallError("the model returned NaN")
    scorer.avoided[:] = judge.avoided(before)
    again = np.repeat(rows, min(_MOST_REPEATS, scorer.budget // (_BUDGET_PER_REPEAT * judge.passes)))
    if len(again):
        repeated = judge.read(layout, own[again])
        scorer.charge(again, judge.passes)
        _check_same(before["prediction"][again], repeated["prediction"])
        _check_same(before["score"][again], repeated["score"])
    if judge.predictors[0].has_outputs and scorer.budget > judge.passes:
        shown = np.concatenate([rows, again[:: max(len(again) // len(rows), 1)]])
        outputs = judge.predictors[0].outputs(layout, own[shown])
        assert outputs is not None
        scorer.charge(shown)
        _check_same(outputs[shown], outputs)
        judge.add_scores(before, outputs[: len(rows)], scorer.avoided)
    return before


def confirm_answers(scorer: Scorer, incumbents: Incumbents, rows: Indices) -> None:
    """Ask again about the answers of these rows, and record what is said."""
    if len(rows):
        judge = scorer.judge
        after = judge.read_with_scores(scorer.problems.layout, incumbents.points[rows], incumbents.before[rows])
        scorer.charge(rows, judge.passes_with_scores)
        if not judge.meets(after, scorer.avoided[rows]).all():
            raise _inconsistency()
        incumbents.after[rows] = after


def _check_same(first: np.ndarray, second: np.ndarray) -> None:
    if not np.allclose(first, second, rtol=_ROUNDING, atol=_ROUNDING / 10, equal_nan=True):
        raise _inconsistency()


def _inconsistency() -> CfsolveError:
    return CfsolveError(
        "The model gave different answers for the same row, so no explanation of it would hold. Make it "
        "deterministic: turn off dropout and sampling, and let no row's answer depend on the other rows of a call."
    )
