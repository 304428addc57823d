"""`frontier` and `alternatives` against brute force."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

import cfsolve
from cfsolve.explain.job import Job
from tests.explain.situations import NAMES, situation
from tests.oracle import assert_matches


def within(truth, k):
    return replace(truth, valid=truth.valid & (truth.n_changes <= k))


def apart_from(truth, plan):
    columns = [i for i, feature in enumerate(truth.oracle.features) if feature.name in plan.changes]
    return replace(truth, valid=truth.valid & ~(truth.picks[:, columns] > 0).all(axis=1))


@pytest.mark.parametrize("name", NAMES)
def test_frontier_and_alternatives_equal_brute_force(name):
    given = situation(name)
    for row in given.rows(2):
        truth = given.case.oracle.solve(row, given.target, 3)
        frontier = given.ask("frontier", row, max_k=3)
        assert [result._question.k for result in frontier] == frontier.to_frame().index.tolist() == [1, 2, 3]
        for k, result in enumerate(frontier, 1):
            assert_matches(result, within(truth, k))
        plans = given.ask("alternatives", row, k=3, n=4)
        for plan in plans:
            assert plan.status == "optimal"
            assert_matches(plan, truth)
            truth = apart_from(truth, plan)
        assert len(plans) == 4 or (plans.exhausted and not truth.valid.any())
        assert not (plans.exhausted and truth.valid.any())


def test_a_search_that_is_cut_short_claims_only_what_it_proved():
    given = situation("black_box")
    statuses = set()
    for row in given.rows(3):
        truth = given.case.oracle.solve(row, 1, 3)
        frontier = given.ask("frontier", row, max_k=3, max_evaluations=25)
        for k, result in enumerate(frontier, 1):
            assert_matches(result, within(truth, k), proved=False)
        costs = [result.cost for result in frontier]
        assert costs == sorted(costs, reverse=True)
        plans = given.ask("alternatives", row, k=3, max_evaluations=25)
        for plan in plans:
            assert_matches(plan, truth, proved=False)
            truth = apart_from(truth, plan)
        assert not (plans.exhausted and truth.valid.any())
        statuses |= {result.status for result in [*frontier, *plans]}
    assert statuses & {"feasible", "unknown"}


def test_frontier_solves_once_for_each_distinct_plan(monkeypatch):
    given, solve, caps = situation("forest"), Job.solve, []
    monkeypatch.setattr(Job, "solve", lambda job, rows: caps.append(job.question.k) or solve(job, rows))
    frontier = given.ask("frontier", given.rows(1)[0], max_k=50)
    assert len(frontier) == 50
    assert len(caps) == len({result.n_changes for result in frontier})


def test_a_row_that_needs_no_change_has_one_plan_and_a_hopeless_row_none():
    given = situation("forest")
    accepted = given.case.data[given.case.model.predict(given.case.data) == 1].head(1)
    plans = given.ask("alternatives", accepted)
    assert ([plan.changes for plan in plans], plans.exhausted) == ([{}], True)
    none = given.ask("alternatives", given.rows(1)[0], k=0)
    assert (len(none), len(none.to_frame()), none.exhausted) == (0, 0, True)
    assert "Proved: there is no plan" in repr(none)


def test_saved_alternatives_verify(tmp_path):
    given = situation("mixed_models")
    plans = given.ask("alternatives", given.rows(1)[0], k=3)
    assert plans[-1].cost > plans[0].cost
    plans.save(tmp_path / "plans.jsonl")
    assert cfsolve.verify(tmp_path / "plans.jsonl", given.case.model, prove=True).ok


def test_plot_marks_each_cap():
    given = situation("mixed_models")
    frontier = next(
        each for row in given.rows(30) if (each := given.ask("frontier", row, max_k=3))[0].status == "infeasible"
    )
    drawn = {line.get_label(): line.get_xydata() for line in frontier.plot().lines}
    plans = [[k, result.cost] for k, result in enumerate(frontier, 1) if result.cost < np.inf]
    assert drawn["proved cheapest"].tolist() == plans
    assert len(drawn["proved impossible"]) == 3 - len(plans)


@pytest.mark.parametrize(
    ("tool", "options", "message"),
    [
        ("frontier", {"max_k": 0}, "max_k is 0"),
        ("frontier", {"max_k": 10**9}, "from 1 to 10,000"),
        ("alternatives", {"n": 1.5}, "n is 1.5"),
        ("diagnose", {"timelimit": 1}, "Did you mean 'time_limit'"),
    ],
)
def test_bad_options_are_refused(tool, options, message):
    given = situation("forest")
    with pytest.raises(cfsolve.CfsolveError, match=message):
        given.ask(tool, given.rows(1)[0], **options)


def test_alternatives_are_saved_and_loaded_whatever_their_features_are_called(tmp_path):
    X = pd.DataFrame({"it`s": [0, 0, 1, 1], "other": [0, 1, 0, 1]})
    model = DecisionTreeClassifier().fit(X, X.max(axis=1))
    plans = cfsolve.Explainer(model, cfsolve.Schema.infer(X, weights={"other": 2})).alternatives(X.iloc[0], 1, n=3)
    plans.save(tmp_path / "plans.jsonl")
    assert [plan.changes for plan in cfsolve.load_record(tmp_path / "plans.jsonl")] == [plan.changes for plan in plans]
    assert cfsolve.verify(tmp_path / "plans.jsonl", model).ok
