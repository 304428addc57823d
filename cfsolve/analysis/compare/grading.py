"""Gives each candidate its verdict."""

import numpy as np
import pandas as pd

from cfsolve.analysis.compare.checker import CandidateChecker
from cfsolve.analysis.compare.snapping import outwards_onto_grid, without_noise
from cfsolve.problem.costs import tolerance
from cfsolve.problem.layout import Points, differs
from cfsolve.results.display import changes_text
from cfsolve.support.arrays import Flags

# An answer gets the first that applies.
VERDICTS = ("no_answer", "invalid", "over_k", "not_allowed", "off_grid", "suboptimal", "undecided", "optimal")


def grade(checker: CandidateChecker, given: Points, k: int | None, proofs: pd.DataFrame) -> pd.DataFrame:
    """Return a line for each candidate. `proofs` has, line for line, what was proved about its row."""
    lines = np.arange(len(given))
    best_cost, lower_bound, optimum = (proofs[name].to_numpy() for name in ("best_cost", "lower_bound", "optimum"))
    judgement = checker.judge(given, lines)
    points = without_noise(checker, given, judgement.accepted)
    cost, n_changes = checker.cost(points, lines), differs(points, checker.own).sum(axis=1)
    objections = np.array([checker.objection(point, line) for line, point in enumerate(points)], dtype=object)
    objections[(objections == "") & ~judgement.plausible] = "the plausibility model calls it an outlier"
    # A row with a stale derived value cannot exist, so it does not matter what else is wrong with it.
    stale = checker.stale(points)
    objections = np.where(stale != "", stale, objections)
    over_k = (n_changes > (np.inf if k is None else k)) & (stale == "")
    on_grid = outwards_onto_grid(checker.action_set, points, checker.own)
    off_grid = differs(on_grid, points).any(axis=1)

    sound = judgement.valid & ~over_k & (objections == "")
    grid_cost = np.where(sound, checker.cost(on_grid, lines), np.nan)
    spoiled = _spoiled_by_grid(checker, on_grid, sound & off_grid)
    grid_cost[spoiled] = np.nan
    if (grid_cost + 2 * tolerance(grid_cost) < lower_bound).any():
        raise RuntimeError(
            "A valid candidate is cheaper than a bound that cfsolve proved. Please report this as a bug."
        )

    beaten = cost - tolerance(cost) > best_cost
    unproved = np.isnan(optimum) & (cost - tolerance(cost) > lower_bound)
    faults = [  # These are in the order of VERDICTS.
        (
            ~judgement.valid & (stale == ""),
            np.where(judgement.readable, "the model does not give the target", "the model cannot take it"),
        ),
        (over_k, f"more changes than k={k}"),
        (objections != "", objections),
        (off_grid, np.where(spoiled, "fails once moved onto the grid", "graded after moving it onto the grid")),
        (beaten, "a cheaper answer exists"),
        (unproved, "the proof was cut off"),
    ]
    applies, reasons = zip(*faults, strict=True)
    verdicts = np.select(applies, VERDICTS[1:-1], VERDICTS[-1])
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = np.where(np.abs(grid_cost - optimum) <= tolerance(grid_cost), 1.0, grid_cost / optimum)
    return pd.DataFrame(
        {
            "verdict": verdicts,
            "cost": cost,
            "ratio": np.where(verdicts == "optimal", 1.0, ratio),
            "grid_cost": grid_cost,
            "n_changes": n_changes,
            "changes": [_describe(checker, point, line) for line, point in enumerate(points)],
            "reason": np.select(applies, [np.asarray(reason, dtype=object) for reason in reasons], ""),
        }
    )


def _spoiled_by_grid(checker: CandidateChecker, on_grid: Points, moved: Flags) -> Flags:
    """Tell which candidates are no longer valid or allowed once they are moved onto the grid."""
    lines = np.flatnonzero(moved)
    forbidden = np.array([bool(checker.objection(on_grid[line], line)) for line in lines.tolist()], dtype=np.bool_)
    spoiled = np.zeros_like(moved)
    spoiled[lines] = forbidden | ~checker.judge(on_grid[lines], lines).accepted
    return spoiled


def _describe(checker: CandidateChecker, point: Points, line: int) -> str:
    return changes_text({checker.layout.features[f].name: pair for f, pair in checker.changes(point, line).items()})
