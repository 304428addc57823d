"""Audits of networks, and their records, against brute force."""

import numpy as np
import pytest

import cfsolve
from tests.analysis.audit.audit_cases import forge
from tests.cases import Case, mixed_data, numeric_data
from tests.networks import dense_steps, graph, mlp


@pytest.mark.parametrize("kind", ["mlp", "onnx"])
def test_an_audit_equals_brute_force_and_is_proved_again(kind, tmp_path):
    if kind == "mlp":
        data, sensitive = mixed_data(0).drop(columns=["degree", "years"]), "job"
        model = mlp(data, 0)
    else:
        data, sensitive = numeric_data(0), "balance"
        model = cfsolve.Network(graph(dense_steps(data, 1), 4), [0, 1])
    case, path = Case(model, data, immutable=[sensitive], max_change={"age": 1, "income": 0.2}), tmp_path / "a.jsonl"
    rows = data[model.predict(data) == 0].head(10)
    audit = cfsolve.audit(case.explainer, rows, sensitive, 1, 2, n_jobs=1, record=path)
    optima = [case.oracle.solve(rows.iloc[[i]], 1, 2).optimum for i in range(len(rows))]
    assert [result.cost for result in audit.results] == pytest.approx(optima)
    assert np.isfinite(optima).any()
    assert cfsolve.verify(path, model, prove=True, n_jobs=1)

    def deny_recourse(lines):
        answers = next(line["answers"] for line in lines[1:-1] if line["answers"]["main"]["status"] == "optimal")
        answers["main"].update(status="infeasible", cost=None, lower_bound=None, changes=[], after=None)

    forge(path, deny_recourse)
    assert cfsolve.verify(path, model, n_jobs=1)
    assert not cfsolve.verify(path, model, prove=True, n_jobs=1)
