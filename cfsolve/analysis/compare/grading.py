"""A verdict for each candidate."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cfsolve.analysis.compare.referee import Referee
from cfsolve.analysis.compare.snapping import outwards_onto_grid, without_noise
from cfsolve.problem.costs import tolerance
from cfsolve.problem.layout import Points, differs
from cfsolve.results.display import changes_text

# An answer gets the first that applies.
VERDICTS = ("no_answer", "invalid", "over_k", "not_allowed", "off_grid", "suboptimal", "undecided", "optimal")


def grade(referee: Referee, given: Points, k: int | None, proofs: pd.DataFrame) -> pd.DataFrame:
    """One line a candidate. `proofs` has its row's `best_cost`, `lower_bound` and `optimum`, line for line."""
    lines = np.arange(len(given))
    best_cost, lower_bound, optimum = (proofs[name].to_numpy() for name in ("best_cost", "lower_bound", "optimum"))
    ruling = referee.ask(given, lines)
    points = without_noise(referee, given, ruling.accepted)
    cost, n_changes = referee.cost(points, lines), differs(points, referee.own).sum(axis=1)
    objections = np.array([referee.objection(point, line) for line, point in enumerate(points)], dtype=object)
    objections[(objections == "") & ~ruling.plausible] = "the plausibility model calls it an outlier"
    over_k = n_changes > (np.inf if k is None else k)
    on_grid = outwards_onto_grid(referee.action_set, points, referee.own)
    off_grid = differs(on_grid, points).any(axis=1)

    sound = ruling.valid & ~over_k & (objections == "")
    grid_cost = np.where(sound, referee.cost(on_grid, lines), np.nan)
    spoiled = _spoiled_by_grid(referee, on_grid, sound & off_grid)
    grid_cost[spoiled] = np.nan
    if (grid_cost + 2 * tolerance(grid_cost) < lower_bound).any():
        raise RuntimeError(
            "A valid candidate is cheaper than a bound that cfsolve proved. Please report this as a bug."
        )

    beaten = cost - tolerance(cost) > best_cost
    unproved = np.isnan(optimum) & (cost - tolerance(cost) > lower_bound)
    faults = [  # in the order of VERDICTS
        (~ruling.valid, np.where(ruling.readable, "the model does not give the target", "the model cannot take it")),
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
            "changes": [_describe(referee, point, line) for line, point in enumerate(points)],
            "reason": np.select(applies, [np.asarray(reason, dtype=object) for reason in reasons], ""),
        }
    )


def _spoiled_by_grid(referee: Referee, on_grid: Points, moved: NDArray[np.bool_]) -> NDArray[np.bool_]:
    lines = np.flatnonzero(moved)
    forbidden = np.array([bool(referee.objection(on_grid[line], line)) for line in lines.tolist()], dtype=np.bool_)
    spoiled = np.zeros_like(moved)
    spoiled[lines] = forbidden | ~referee.ask(on_grid[lines], lines).accepted
    return spoiled


def _describe(referee: Referee, point: Points, line: int) -> str:
    return changes_text({referee.layout.features[f].name: pair for f, pair in referee.changes(point, line).items()})
