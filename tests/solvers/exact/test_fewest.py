"""The fewest changes, when the time runs out between one cap and the next."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

import cfsolve
from cfsolve.solvers.exact.portfolio import Portfolio


@pytest.mark.parametrize("k", [4, 5])
def test_a_plan_in_hand_outlives_the_time_limit(monkeypatch, k):
    data = pd.DataFrame(np.random.default_rng(0).integers(0, 2, (40, 5)), columns=list("abcde"))
    explainer = cfsolve.Explainer(LinearRegression().fit(data, data.sum(axis=1)), data)
    solve, caps = Portfolio.solve, []

    def run_out_of_time(run, problems, clocks):
        """The first solve that has a plan cannot prove it, and the later ones find nothing."""
        incumbents = solve(run, problems, clocks)
        caps.append(problems.k)
        if problems.k > 3:
            incumbents.lower_bound[:] = 0.0
        if len(caps) > 4:
            incumbents.points[:], incumbents.cost[:] = problems.moves.own, np.inf
        return incumbents

    monkeypatch.setattr(Portfolio, "solve", run_out_of_time)
    result = explainer.explain(dict.fromkeys("abcde", 0), cfsolve.Between(3.5), k, minimize="changes")
    assert (result.status, result.n_changes) == ("feasible", 4)
