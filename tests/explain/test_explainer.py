"""`explain` and `explain_many` as a user meets them: input, limits, threads and print-outs."""

import pickle
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from ortools.sat.python import cp_model
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import cfsolve
from cfsolve import CfsolveError, Explainer, Schema
from cfsolve.solvers.backend import Watch
from tests.cases import GROUPS, ROUTES, Case, encoder, fit, lightgbm, mixed_data, numeric_data, outcome, wide_data
from tests.oracle import assert_matches
from tests.solvers.rule_cases import some_rules

FOREST = RandomForestClassifier(5, max_depth=5, random_state=0)
MODELS = {"forest": FOREST, "linear": LogisticRegression(max_iter=500)}


@pytest.fixture(scope="module", params=MODELS)
def case(request):
    data = mixed_data(0)
    steps = encoder(data, SimpleImputer(), OneHotEncoder(handle_unknown="ignore"))
    return Case(make_pipeline(steps, MODELS[request.param]).fit(data, outcome(data, 0)), data, groups=GROUPS)


@pytest.fixture(scope="module")
def plain():
    data = numeric_data(0)
    return Case(fit(FOREST, data, 0), data)


BAD_QUESTIONS = {
    "unknown target": ({"target": "good"}, "'good' is not one of the model's classes"),
    "number from a classifier": ({"target": cfsolve.Between(0, 1)}, "Give a class"),
    "negative k": ({"k": -1}, "k is -1.*0 or more"),
    "fractional k": ({"k": 1.5}, "k is 1.5"),
    "backend": ({"backend": "exakt"}, "'exakt'.*'exact'"),
    "minimize": ({"minimize": "change"}, "'change'.*'changes'"),
    "negative time": ({"time_limit": -1}, "time_limit is -1"),
    "no time": ({"time_limit": np.nan}, "time_limit is nan"),
}
BAD_ROWS = {
    "missing column": (lambda rows: rows.drop(columns="debt"), "no column 'debt'"),
    "misspelt column": (lambda rows: rows.rename(columns={"debt": "dept"}), "'debt'.*'dept'"),
    "repeated column": (lambda rows: pd.concat([rows, rows.debt], axis=1), "more than one column named 'debt'"),
    "infinite": (lambda rows: rows.assign(debt=-np.inf), "-inf for 'debt'.*Give a number"),
    "text": (lambda rows: rows.assign(debt="much"), "'much' for 'debt'"),
    "short array": (lambda rows: rows.to_numpy()[:, 1:], "3 values.*4 columns"),
}


@pytest.mark.parametrize("method", ["explain", "explain_many"])
@pytest.mark.parametrize("name", BAD_QUESTIONS)
def test_bad_questions(plain, name, method):
    keywords, message = BAD_QUESTIONS[name]
    with pytest.raises(CfsolveError, match=message):
        getattr(plain.explainer, method)(plain.data.head(1), **keywords)


@pytest.mark.parametrize(("method", "count"), [("explain", 1), ("explain_many", 5)])
@pytest.mark.parametrize("name", BAD_ROWS)
def test_bad_rows(plain, name, method, count):
    spoil, message = BAD_ROWS[name]
    with pytest.raises(CfsolveError, match=message):
        getattr(plain.explainer, method)(spoil(plain.data.head(count)))


def test_bad_models_and_schemas(plain):
    model, data, row = plain.model, plain.data, plain.data.iloc[0].to_dict()
    for attempt, message in [
        (lambda: Explainer(RandomForestClassifier(), data), "not fitted"),
        (lambda: Explainer(model, data.drop(columns="age")), "needs 'age'"),
        (lambda: Explainer(model, data.assign(debt=np.inf)), "'debt'"),
        (lambda: Explainer(model, data.astype({"debt": "Sparse[float]"})), "'debt' is a sparse column"),
        (lambda: Explainer(model, data, cost="madd"), "'madd'.*'mad'"),
        (lambda: plain.explainer.restrict(immutable=["incom"]), "'incom'.*'income'"),
        (lambda: Schema.infer(data, increase_only=["age"], decrease_only=["age"]), "'age'"),
        (lambda: plain.explainer.explain_many([row, {"age": 20}]), "no column 'income'"),
        (lambda: plain.explainer.explain_many([row, [20, 1]]), "same form"),
        (lambda: plain.explainer.explain(data), "explain_many"),
        (lambda: plain.explainer.explain_many(data, n_jobs=0), "n_jobs is 0"),
    ]:
        with pytest.raises(CfsolveError, match=message):
            attempt()


def test_every_form_of_row_gets_the_same_answer(case):
    (row,) = case.denied(1, 1)
    expected = case.explainer.explain(row, 1, 2)
    assert_matches(expected, case.oracle.solve(row, 1, 2))
    shuffled = row.iloc[:, ::-1].assign(unused=pd.Timestamp("2020-01-01"))
    for form in (shuffled, shuffled.iloc[0], shuffled.to_dict("records")[0], row.to_numpy()[0]):
        assert case.explainer.explain(form, 1, 2) == expected


@pytest.mark.parametrize("backend", ["numpy_nullable", "pyarrow"])
def test_dtypes_and_kept_values_come_back(backend):
    data = numeric_data(0).astype({"income": "float32"}).convert_dtypes(dtype_backend=backend)
    steps = encoder(numeric_data(0), SimpleImputer(), "drop")
    data = data.assign(key=2**62 + np.arange(200), day=pd.date_range("2020", periods=200, tz="UTC"))
    data.loc[0, "age"] = pd.NA
    model = make_pipeline(steps, FOREST).fit(data, outcome(numeric_data(0), 0))
    for i, result in enumerate(Explainer(model, data).explain_many(data.head(3), backend="exact")):
        row, kept = data.iloc[[i]], data.columns.difference(list(result.changes))
        assert result.counterfactual.dtypes.equals(data.dtypes)
        pd.testing.assert_frame_equal(result.counterfactual[kept], row[kept], check_exact=True)
        assert model.predict(result.counterfactual) != model.predict(row)


@pytest.mark.parametrize("index", [pd.Index(list("aab")), pd.MultiIndex.from_arrays([[1, 1, 2], list("aab")]), []])
def test_the_index_comes_back(plain, index):
    rows = plain.data.head(len(index)).set_axis(index)
    results = plain.explainer.explain_many(rows, k=2)
    assert results.to_frame().index.equals(rows.index)
    assert results.changes().index.equals(rows.index.repeat([result.n_changes for result in results]))


def test_lightgbm_columns_with_spaces():
    data = numeric_data(0).rename(columns={"income": "monthly income", "debt": "open debt"})
    case = Case(fit(lightgbm(), data, 0), data)
    assert all(truth.valid.any() for truth in case.check_denied(caps=(2, None)))


def test_data_and_model_are_left_alone(case):
    data, model = case.data.copy(), pickle.loads(pickle.dumps(case.model))
    stored = pickle.dumps(model)
    for result in Explainer(model, data).explain_many(data.head(4)):
        edited = result.counterfactual
        edited.loc[:, "age"] = 0
        assert result.counterfactual.age.item() > 0
    pd.testing.assert_frame_equal(data, case.data)
    assert pickle.dumps(model) == stored


def test_results_do_not_depend_on_workers_or_order(case):
    rows = case.data.head(16).astype({"age": float, "savings": object})
    rows.loc[3, "age"], rows.loc[6, "savings"], rows.loc[9, "savings"] = np.nan, "vast", "none"
    expected = case.explainer.explain_many(rows, k=2, n_jobs=1)
    order = np.random.default_rng(0).permutation(len(rows))
    for i, result in zip(order, case.explainer.explain_many(rows.iloc[order], k=2, n_jobs=2), strict=True):
        assert result == expected[i]
        pd.testing.assert_frame_equal(result.row, expected[i].row)


def test_an_unseen_category_stays_out_of_other_rows(case):
    rows = case.data.head(3).assign(savings=["low", "vast", "none"])
    results = case.explainer.explain_many(rows, n_jobs=1)
    assert results[0].counterfactual.dtypes.equals(case.data.dtypes)
    assert [result.row.savings.item() for result in results] == ["low", "vast", "none"]


def test_threads_share_an_explainer_and_it_pickles(case):
    rows = case.data.head(8)
    expected = case.explainer.explain_many(rows, k=2, n_jobs=1)
    copy = pickle.loads(pickle.dumps(case.explainer))
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda row: copy.explain(row, k=2), rows.to_dict("records")))
    assert [(r.status, r.changes) for r in results] == [(r.status, r.changes) for r in expected]
    assert pickle.loads(pickle.dumps(expected)) == expected


@pytest.mark.parametrize("minimize", ["cost", "changes"])
def test_a_cut_off_solve_is_never_wrong(case, minimize):
    ruled = Case(case.model, case.data, groups=GROUPS, rules=some_rules(1))
    for row in ruled.denied(1, 2):
        truth = ruled.oracle.solve(row, 1, 2)
        for backend in ROUTES:
            for time_limit in (0, 0.002):
                result = ruled.explainer.explain(row, 1, 2, backend=backend, minimize=minimize, time_limit=time_limit)
                assert_matches(result, truth, minimize=minimize, proved=False)


@pytest.fixture(scope="module")
def hard():
    """Rows that take far too long to prove."""
    data = wide_data(0, 600, 30).drop(columns=["job", "region"])
    model = fit(RandomForestClassifier(40), data, 0)
    rows = data.iloc[np.argsort(model.predict_proba(data)[:, 1])[:4]]
    return Explainer(model, data), rows, cfsolve.Probability(1, at_least=0.99)


@pytest.mark.parametrize("backend", ROUTES)
def test_no_time_proves_nothing_hard(hard, backend):
    explainer, rows, target = hard
    for result in explainer.explain_many(rows, target, backend=backend, time_limit=0):
        assert result.status in ("unknown", "feasible")
        assert result.lower_bound < result.cost


@pytest.fixture
def ctrl_c_raises():
    """A shell's background job ignores Ctrl-C, and once optbinning has fitted with CP-SAT it ends the process."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.mark.usefixtures("ctrl_c_raises")
@pytest.mark.parametrize("count", [1, 4])
def test_ctrl_c_stops_every_thread(hard, count, monkeypatch):
    explainer, rows, target = hard
    watches, check, first = [], Watch.check, threading.Lock()

    def interrupt_once(watch):
        if first.acquire(blocking=False):
            watches.append(watch)
            signal.raise_signal(signal.SIGINT)
        check(watch)

    monkeypatch.setattr(Watch, "check", interrupt_once)
    with pytest.raises(KeyboardInterrupt):
        explainer.explain_many(rows.head(count), target, n_jobs=2)
    with pytest.raises(KeyboardInterrupt):
        check(watches[0])
    assert explainer.explain(rows.head(1), k=1).is_proved


@pytest.mark.usefixtures("ctrl_c_raises")
def test_ctrl_c_stops_cpsat(hard, monkeypatch):
    explainer, rows, target = hard
    solve, statuses = cp_model.CpSolver.solve, []

    def interrupted(solver, model):
        statuses.append(None)
        signal.raise_signal(signal.SIGINT)
        statuses[-1] = solve(solver, model)

    monkeypatch.setattr("cfsolve.solvers.exact.portfolio._SHARE_BEFORE_CPSAT", 0.0)
    monkeypatch.setattr(cp_model.CpSolver, "solve", interrupted)
    with pytest.raises(KeyboardInterrupt):
        explainer.explain(rows.head(1), target, backend="cpsat")
    assert len(statuses) == 1
    assert statuses[0] is not None  # no solve is left running


def test_print_outs_keep_users_text_as_text():
    name = "<b>pay</b>\x1b[2J"
    data = pd.DataFrame({name: np.arange(20)}, index=["<i>"] * 20)
    explainer = Explainer(LogisticRegression().fit(data, data[name] >= 10), data)
    results = explainer.explain_many(data, True, 1)
    assert repr(results[0]).startswith("optimal: 1 change")
    assert "Every feature was free to change" in repr(results[0])
    assert repr(results).startswith("20 rows: 20 optimal")
    for shown in (results, results[0]):
        text, html = repr(shown), shown._repr_html_()
        assert "0 -> 10" in text
        assert "&lt;b&gt;pay" in html
        assert not any(raw in html for raw in ("<b>pay", "<i>", "\x1b"))
        assert "\x1b" not in text
    assert repr(explainer.explain(data.head(1), True, 0)).startswith("infeasible: proved")
