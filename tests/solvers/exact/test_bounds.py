"""The bounds themselves, on random boxes, against every point of the box. The kernels run here as plain Python."""

from itertools import product

import numpy as np
import pytest
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression

import cfsolve
from cfsolve.explain.internals import job_of, model_set_of
from cfsolve.problem.moves import KEEP
from cfsolve.problem.rows import one_row
from cfsolve.solvers.exact import presolve
from cfsolve.solvers.exact.linear import search, segments
from cfsolve.solvers.exact.trees import bound, boxes, gains, state
from tests.cases import fit, mixed_data


def as_records(arrays):
    """A copy of a named tuple, in which structured arrays have their fields as attributes, as in a kernel."""
    if isinstance(arrays, tuple):
        return type(arrays)(*map(as_records, arrays))
    return arrays.view(np.recarray) if arrays.dtype.names else arrays


def pose(estimator, seed, cost="range"):
    data = mixed_data(seed).drop(columns=["degree", "years"])
    explainer = cfsolve.Explainer(fit(estimator, data, seed, encoding="onehot"), data, cost)
    job, row = job_of(explainer, 1, None), one_row(data.iloc[[seed]], model_set_of(explainer).layout)
    tables = job.backend.models.tables(row.layout)
    return tables, tables.conditions(job.judge.aims(0)).goals, job.problems(row)


def measure(tables, goals, problem, choices):
    """The slack, cost and number of changes of every combination of the features' grid indices."""
    indices = np.array(list(product(*choices)))
    rows = np.zeros(len(indices), dtype=int)
    points = problem.points(indices, rows)
    slack = (tables.form.scores(points) - tables.form.base) @ goals.weights[0] - goals.need[0]
    return indices, slack, problem.change_costs(points, rows).sum(axis=1), (indices != KEEP).sum(axis=1)


def narrow_at_random(reach, box, sides, rng):
    """Narrow the box, and return each feature's cells in it."""
    kept = []
    for axis, side in zip(reach.axes, sides, strict=True):
        cells = [cell for cell in range(axis.start, axis.stop) if reach.cells[cell].cost < np.inf]
        low, high = sorted(rng.integers(len(cells), size=2)) if rng.random() < 0.4 else (0, len(cells) - 1)
        kept.append(cells[low : high + 1])
        if side.ordered:
            box[side.slot], box[side.slot + 1] = cells[low], cells[high]
        else:
            box[side.slot] = sum(1 << int(cell - axis.start) for cell in kept[-1])
    return kept


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    "estimator", [RandomForestClassifier(4, max_depth=4), GradientBoostingClassifier(n_estimators=6)]
)
def test_the_tree_bound_is_at_least_the_best_gain_in_the_box(estimator, seed, monkeypatch):
    for module in (gains, boxes):
        monkeypatch.setattr(module, "lowest_bit", lambda bits: int(bits & -bits).bit_length() - 1)
    tables, goals, problem = pose(estimator, seed)
    reach, walk = presolve.allocate(tables.form.cells, 1, 1024)
    assert presolve.gather_one(tables.ensemble, goals, 0, problem.moves, problem.k, 100.0, reach, walk)
    reach, rng, best_gains, grants, losses = as_records(reach), np.random.default_rng(seed), [], [], []
    allowance = goals.error_bound[0] + 1e-12  # the search credits inexact leaves with their rounding error
    for _ in range(25):
        _, stack, visit, scratch, _ = as_records(state.allocate(tables.form.cells, 1, 1024))
        boxes.open_root(reach, stack, visit.sides)
        box = stack.boxes[0]
        cells = narrow_at_random(reach, box, visit.sides, rng)
        anchor_cost, anchor_changes = boxes.find_anchor(reach, box, visit.sides)
        anchor = [reach.cells[side.anchor].index for side in visit.sides]
        budget, changes_left = rng.uniform(0.1, 2.5), int(rng.integers(1, 4))
        indices, slack, cost, changes = measure(tables, goals, problem, [reach.cells["index"][each] for each in cells])
        within = (cost <= anchor_cost + budget) & (changes <= anchor_changes + changes_left)
        true_gains = slack[within] - slack[(indices == anchor).all(axis=1)][0]
        best_gains.append(true_gains.max())

        boxes.propagate_bounds(reach, box, visit.sides, budget, changes_left)
        open_trees = boxes.filter_leaves(reach, stack, 0, visit, 1, budget, changes_left)
        scratch.tallies["demand"] = rng.choice([0.0, 0.6, 1.0], len(scratch.tallies)) * (rng.random() < 0.8)
        granted = gains.tally_gains(reach, box, visit, scratch, open_trees, 0, 1, budget, changes_left)
        tallied = scratch.tallies["gain"][np.array(list(product(*cells)))[within]]
        assert (granted + tallied.sum(axis=1) >= true_gains - allowance).all()
        grants.append(granted > 0)
        losses.append(tallied.min() < 0)
        bound.list_options(reach, box, visit.sides, scratch, budget)
        for multiplier in (0.0, *rng.exponential(1.0, 3)):
            value = bound.bound_at(visit.sides, scratch, multiplier, budget, changes_left)[0]
            assert granted + value >= best_gains[-1] - allowance
    assert np.count_nonzero(best_gains) > 10
    assert any(grants)
    assert any(losses)


@pytest.mark.parametrize("cost", ["range", "percentile"])
@pytest.mark.parametrize("seed", range(2))
def test_the_linear_bound_allows_the_best_gain_at_every_cost(cost, seed):
    """The bound is on the cost of a required gain, so it must not exceed the cost of any plan that has that gain."""
    tables, goals, problem = pose(LogisticRegression(), seed, cost)
    model, rng, bounds = tables.piecewise_linear, np.random.default_rng(seed), []
    listing = segments.allocate(model, 1)
    segments.list_segments(model, segments.own_terms(model, problem), goals, 0, problem.moves, 0, np.inf, listing)
    by_feature = np.split(listing.segments[: listing.start[-1]], listing.start[1:-1])
    moves = [
        [first + step for first, count in each[["first", "count"]].tolist() for step in range(count)]
        for each in by_feature
    ]
    own_slack = measure(tables, goals, problem, [[KEEP]] * len(moves))[1][0]
    for _ in range(40):
        plans, k = as_records(search.allocate(len(moves))), int(rng.integers(2, 6))
        plans.totals[search.BEST].cost = np.inf
        ends = [sorted(rng.integers(len(each), size=2)) if rng.random() < 0.4 else (0, len(each) - 1) for each in moves]
        plans.boxes[0] = list(map(tuple, ends))
        choices = [each[low : high + 1] for each, (low, high) in zip(moves, ends, strict=True)]
        _, slack, costs, changes = measure(tables, goals, problem, choices)
        listing.required_gains[0] = required = rng.uniform(0, 1) * max((slack - own_slack).max(), 0.1)
        cheapest = costs[(slack - own_slack >= required) & (changes <= k)].min(initial=np.inf)
        bounds.append(search._bound(as_records(listing), 0, k, plans.boxes[0], plans)[0])
        assert bounds[-1] <= cheapest + 1e-9
    assert sum(0 < each < np.inf for each in bounds) > 10
