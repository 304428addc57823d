"""Batches, repeated rows, resuming and clusters."""

import os

import joblib
import pandas as pd
import pytest

import cfsolve
from cfsolve import CfsolveError
from cfsolve.analysis.audit import run as running
from tests.analysis.audit.audit_cases import explainer, population, run


@pytest.fixture
def solved(monkeypatch):
    """The labels of the rows that are solved for recourse, in batches of 20."""
    labels, solve_rows = [], running.solve_rows

    def counting(explainer, question, table, options):
        if not question.schema["job"].mutable:
            labels.extend(table.index)
        return solve_rows(explainer, question, table, options)

    monkeypatch.setattr(running, "solve_rows", counting)
    monkeypatch.setattr(running, "_LEAST_BATCH", 20)
    monkeypatch.setattr(running, "_LARGEST_BATCH", 20)
    return labels


def test_identical_rows_are_solved_once_across_batches(solved):
    distinct = population()[2].drop_duplicates().head(30)
    rows = pd.concat([distinct] * 3, ignore_index=True)
    audit = run(rows=rows)
    assert solved == list(range(30))
    assert audit.results == explainer().restrict(immutable=["job"]).explain_many(rows, 1, 2, n_jobs=1)
    assert [result.index for result in audit.results] == list(range(90))


def test_an_interrupted_run_keeps_its_finished_rows(tmp_path, solved, monkeypatch):
    path, counting = tmp_path / "audit.jsonl", running.solve_rows

    def interrupted(explainer, question, table, options):
        if 40 in table.index:
            raise KeyboardInterrupt
        return counting(explainer, question, table, options)

    with monkeypatch.context() as patch:
        patch.setattr(running, "solve_rows", interrupted)
        with pytest.raises(KeyboardInterrupt):
            run(record=path)
    with pytest.raises(CfsolveError, match="40 of 90 rows"):
        cfsolve.load_record(path)
    run(record=path)
    assert len(solved) == len(set(solved))
    assert cfsolve.load_record(path).results == run().results


def test_a_file_cut_anywhere_is_finished_to_the_same_bytes(tmp_path, solved):
    path = tmp_path / "audit.jsonl"
    expected = run(record=path, other_costs="mad")
    whole = path.read_bytes()
    header, middle = whole.index(b"\n") + 1, whole.index(b"\n", len(whole) // 2)
    for size in (0, header + 9, middle, middle + 1, middle - 5, len(whole) - 20, len(whole)):
        path.write_bytes(whole[:size])
        solved.clear()
        resumed = run(record=path, other_costs="mad")
        assert path.read_bytes() == whole
        assert min(solved, default=90) >= min(whole[:size].count(b"\n") - 1, 90)
        pd.testing.assert_frame_equal(resumed.by_cost, expected.by_cost)


def test_another_run_is_refused_and_the_file_is_kept(tmp_path):
    path, rows = tmp_path / "audit.jsonl", population()[2]
    run(record=path)
    path.write_bytes(part := path.read_bytes()[:-3000])
    for keywords, what in (
        ({"linear": True}, "the model"),
        ({"k": 1}, "the target, k"),
        ({"other_costs": ["mad"]}, "costs"),
        ({"control_features": "savings"}, "the control features"),
        ({"time_limit": 3}, "time limit"),
        ({"rows": rows.assign(age=rows["age"] + 1)}, "the rows"),
        ({"rows": rows.set_axis(rows.index + 1)}, "index"),
        ({"sensitive": "savings"}, "the schema"),
    ):
        with pytest.raises(CfsolveError, match=f"another run.*{what}"):
            run(record=path, **keywords)
        assert path.read_bytes() == part


@pytest.mark.parametrize("content", [b"age,job\n1,cook\n", b'{"a": 1}', b"\xff\xfe\x00"])
def test_a_file_that_is_no_record_is_not_overwritten(tmp_path, content):
    (path := tmp_path / "rows.csv").write_bytes(content)
    with pytest.raises(CfsolveError, match="not a cfsolve record"):
        run(record=path)
    assert path.read_bytes() == content


def test_an_edited_file_is_not_resumed(tmp_path):
    run(record=(path := tmp_path / "audit.jsonl"))
    path.write_bytes(path.read_bytes()[:-3000].replace(b'"optimal"', b'"feasible"', 1))
    with pytest.raises(CfsolveError, match="was changed"):
        run(record=path)


def test_threads_agree_with_one_worker():
    assert run(n_jobs=2).results == run().results


@pytest.mark.slow
def test_the_same_call_runs_on_a_cluster_of_processes():
    distributed = pytest.importorskip("distributed")
    expected = run()
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, processes=True, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        with joblib.parallel_config(backend="dask"):
            audit = run(n_jobs=-1)
        work = client.run(lambda dask_worker: (os.getpid(), dask_worker.state.executed_count))
    assert os.getpid() not in dict(work.values())
    assert sum(dict(work.values()).values()) >= 8
    assert audit.results == expected.results
    pd.testing.assert_frame_equal(audit.by_group, expected.by_group)
