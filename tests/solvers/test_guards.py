"""The last-resort guards, each provoked by a solver that is made to go wrong."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import cfsolve
from cfsolve.problem.moves import ActionSet
from cfsolve.solvers.boxes import Scan
from cfsolve.solvers.exact.backend import ExactBackend
from cfsolve.solvers.exact.cpsat import prove as cpsat
from cfsolve.solvers.exact.regions.box_scan import FormScanner

DATA = pd.DataFrame([(a, b, job) for a in range(10) for b in range(10) for job in (0, 1)], columns=["a", "b", "job"])
MODEL = LogisticRegression().fit(DATA, 2 * DATA["a"] + DATA["b"] + 12 * DATA["job"] > 16)
ROW = DATA.iloc[[0]]


def spoil(monkeypatch, damage):
    """Have the exact backend damage its incumbents, given which rows have `a` and `b` at 0."""
    solve = ExactBackend.solve

    def spoiled(backend, problems, judge, effort):
        incumbents = solve(backend, problems, judge, effort)
        damage(incumbents, np.flatnonzero(~problems.moves.own.any(axis=1)))
        return incumbents

    monkeypatch.setattr(ExactBackend, "solve", spoiled)


def leave_the_grid(incumbents, rows):
    incumbents.points[rows, 0] = 8.5


def overstate_the_bound(incumbents, rows):
    incumbents.lower_bound[rows] += 0.01


def crash(incumbents, rows):
    if len(rows):
        raise IndexError("a slip")


@pytest.mark.parametrize("damage", [leave_the_grid, overstate_the_bound, crash])
def test_a_fault_costs_only_its_own_row(monkeypatch, damage):
    explainer, rows = cfsolve.Explainer(MODEL, DATA), DATA.iloc[:9]
    sound = explainer.explain_many(rows, True)
    spoil(monkeypatch, damage)
    with pytest.warns(RuntimeWarning, match="Row 0 was left unsolved by a fault in cfsolve"):
        results = explainer.explain_many(rows, True)
    assert (results[0].status, results[0].lower_bound, results[0].counterfactual) == ("unknown", 0, None)
    assert [(each.status, each.changes) for each in results[1:]] == [("optimal", each.changes) for each in sound[1:]]


def test_a_fault_in_a_thread_costs_only_its_own_row(monkeypatch):
    def prove(row, clock):
        if not row.problems.moves.own.any():
            raise IndexError("a slip")
        return sound(row, clock)

    sound = cpsat.prove
    monkeypatch.setattr(cpsat, "prove", prove)
    with pytest.warns(RuntimeWarning, match="a slip"):
        results = cfsolve.Explainer(MODEL, DATA).explain_many(DATA.iloc[:4], True, backend="cpsat", n_jobs=2)
    assert [result.status for result in results] == ["unknown"] + ["optimal"] * 3


def test_an_audit_outlives_a_fault(monkeypatch):
    spoil(monkeypatch, crash)
    rows = DATA.iloc[:8]
    with pytest.warns(RuntimeWarning, match="a slip"):
        audit = cfsolve.audit(cfsolve.Explainer(MODEL, DATA), rows, rows["job"].to_numpy(), True)
    assert [result.status for result in audit.results] == ["unknown"] + ["optimal"] * 7


@pytest.mark.parametrize(
    "restriction",
    [
        {"immutable": ["a"]},
        {"decrease_only": ["a"]},
        {"bounds": {"a": (0, 1)}},
        {"max_change": {"a": 1}},
        {"choices": {"job": [0]}, "weights": {"job": 0.01}},
    ],
)
def test_the_check_does_not_trust_the_moves(monkeypatch, restriction):
    free = cfsolve.Schema.infer(DATA, categorical=["job"], weights=restriction.get("weights"))
    explainer, moves = (
        cfsolve.Explainer(MODEL, cfsolve.Schema.infer(DATA, categorical=["job"], **restriction)),
        ActionSet.moves,
    )
    monkeypatch.setattr(ActionSet, "moves", lambda self, *rows: moves(ActionSet(free, self.costs), *rows))
    with pytest.warns(RuntimeWarning, match="fails its own check"):
        assert explainer.explain(ROW, True).status == "unknown"


def test_ranges_that_the_model_rejects_are_withheld(monkeypatch):
    explainer = cfsolve.Explainer(MODEL, DATA)
    monkeypatch.setattr(FormScanner, "scan", lambda self, box, axis, clock: Scan(len(box[axis]), True))
    with pytest.raises(RuntimeError, match="ranges that fail its own check"):
        explainer.safe_ranges(explainer.explain(ROW, True))


def test_a_candidate_below_a_proved_bound_stops_a_comparison(monkeypatch):
    explainer = cfsolve.Explainer(MODEL, DATA)
    best = explainer.explain(ROW, True).counterfactual

    def claim_a_dear_optimum(incumbents, rows):
        incumbents.points[rows], incumbents.lower_bound[rows] = (9, 9, 1), 3.0

    spoil(monkeypatch, claim_a_dear_optimum)
    with pytest.raises(RuntimeError, match="cheaper than a bound"):
        cfsolve.compare(explainer, ROW, True, candidates=best)
