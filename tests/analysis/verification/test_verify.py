"""Honest records pass. Stale and altered ones fail, even with fresh checksums."""

import pytest
from sklearn.ensemble import IsolationForest

import cfsolve
from tests import cases
from tests.analysis.audit.audit_cases import explainer, forge, population, run

SEED = 3


@pytest.fixture(scope="module")
def honest(tmp_path_factory):
    path = tmp_path_factory.mktemp("records") / "audit.jsonl"
    run(SEED, rows=population(SEED)[2].head(40), other_costs=["mad"], record=path)
    return path.read_bytes()


@pytest.fixture
def path(honest, tmp_path):
    (path := tmp_path / "audit.jsonl").write_bytes(honest)
    return path


def verify(path, **options):
    return cfsolve.verify(path, population(SEED)[0], n_jobs=1, **options)


def first(lines, status, feature=None):
    """The first denied row's line with that status, and with a change to that feature."""
    return next(
        line
        for line in lines[1:-1]
        for answer in [line["answers"]["main"]]
        if answer["status"] == status and answer["cost"] != 0 and (not feature or feature in dict(answer["changes"]))
    )


def test_an_honest_audit_is_proved_again_by_the_other_route(path, monkeypatch):
    routes, explain_many = set(), cfsolve.Explainer.explain_many

    def spying(self, rows, *args, **options):
        routes.add(options["backend"])
        return explain_many(self, rows, *args, **options)

    monkeypatch.setattr(cfsolve.Explainer, "explain_many", spying)
    outcome = verify(path, prove=True, rows=population(SEED)[2].head(40))
    assert (outcome.ok, routes) == (True, {"cpsat"})
    assert outcome.n_proved == 3 * cfsolve.load_record(path).overall["n_denied"]


def test_claims_that_could_not_be_proved_in_time_do_not_pass(path):
    outcome = verify(path, prove=True, time_limit=0)
    assert not outcome
    assert (outcome.faults, outcome.n_unconfirmed > 0) == ([], True)


def test_another_model_or_other_rows_fail(path):
    assert "not the one" in repr(cfsolve.verify(path, population(SEED, linear=True)[0]))
    assert "not those of the record" in repr(verify(path, rows=population(SEED)[2].head(41)))
    stranger = cases.fit(population()[0][-1], cases.numeric_data(0), 0)
    assert "does not fit the record" in repr(cfsolve.verify(path, stranger))


@pytest.mark.parametrize(
    ("edit", "fault"),
    [
        (lambda lines: lines[:5] + lines[6:], "line 6 was changed, added or moved"),
        (lambda lines: [lines[0], lines[2], lines[1], *lines[3:]], "line 2 was changed"),
        (lambda lines: lines[:-1], "no last line"),
        (lambda lines: [lines[0].replace(b'"k":2', b'"k":3'), *lines[1:]], "line 1 was changed"),
        (lambda lines: [*lines[:3], b"{oops\n", *lines[3:]], "Line 4 is damaged"),
    ],
)
def test_edits_by_hand_fail(path, edit, fault):
    path.write_bytes(b"".join(edit(path.read_bytes().splitlines(keepends=True))))
    outcome = verify(path)
    assert not outcome
    assert fault in repr(outcome)


def answer(lines, status="optimal", feature=None):
    return first(lines, status, feature)["answers"]["main"]


FORGERIES = {
    "the cost is not that": lambda lines: answer(lines).update(cost=1e-3, lower_bound=1e-3),
    "does not fit the cost": lambda lines: answer(lines).update(lower_bound=0),
    "breaks k, a step": lambda lines: answer(lines, feature="income").update(changes=[["income", 1.2345]]),
    "a restriction": lambda lines: answer(lines).update(changes=[["education", ["none", 8]]]),
    "the model rejects": lambda lines: answer(lines, "infeasible").update(
        status="optimal", cost=1, lower_bound=1, changes=[["age", 27]], after=[1, 0.9]
    ),
    "recorded as meeting it": lambda lines: answer(lines).update(cost=0, lower_bound=0, changes=[]),
    "output before": lambda lines: answer(lines).update(before=[0, 0.0123]),
    "output after": lambda lines: answer(lines).update(after=[0, answer(lines)["after"][1]]),
    "recorded as failed": lambda lines: first(lines, "infeasible").update(answers={}, error="lost"),
    "a result is absent": lambda lines: first(lines, "optimal")["answers"].pop("sensitive features alone"),
    "rows do not have the recorded hash": lambda lines: lines[1]["row"].__setitem__(0, 99),
    "groups do not have the recorded hash": lambda lines: [line.update(group=["cook"]) for line in lines[1:9]],
    "not whole": lambda lines: lines.pop(4),
    "was not frozen": lambda lines: lines[0]["groups"].update(frozen=[]),
    "does not match the audit's": lambda lines: lines[0]["questions"]["sensitive features alone"].update(k=0),
}


@pytest.mark.parametrize("fault", FORGERIES)
def test_forgeries_fail(path, fault):
    forge(path, FORGERIES[fault])
    assert any(fault in each.what for each in verify(path).faults)


def test_a_false_infeasible_needs_a_proof_to_be_caught(path):
    nothing = {"status": "infeasible", "cost": None, "lower_bound": None, "changes": [], "after": None}
    forge(path, lambda lines: answer(lines).update(nothing))
    assert verify(path)
    assert [fault.what for fault in verify(path, prove=True).faults] == [
        "it is recorded as infeasible, but has an answer"
    ]


@pytest.mark.parametrize(("minimize", "fault"), [("cost", "below the recorded lower bound"), ("changes", "fewer")])
def test_a_false_optimal_is_caught_by_a_proof(path, minimize, fault):
    # Optimal among the plans that keep savings, or among the cheapest, passed off as optimal outright.
    rows, free = population()[2].head(40), explainer().restrict()
    narrow = free.restrict(immutable=["savings"]) if minimize == "cost" else free
    free.explain_many(rows, 1, 3, minimize=minimize, n_jobs=1).save(path)
    header = {}
    forge(path, lambda lines: header.update(lines[0]))
    narrow.explain_many(rows, 1, 3, n_jobs=1).save(path)
    forge(path, lambda lines: lines[0].update(header))
    assert cfsolve.verify(path, free)
    assert fault in repr(cfsolve.verify(path, free, prove=True, n_jobs=1))


def test_black_boxes_and_plausibility(path):
    model, data, rows = population(SEED)
    detector = IsolationForest(n_estimators=5, random_state=0).fit(data[["age", "income", "debt"]])

    def function(table):
        return model.predict_proba(table)

    box = cfsolve.Explainer(function, explainer(SEED).schema, classes=["no", "yes"], plausibility=detector)
    cfsolve.audit(box, rows.head(12), "job", "yes", 1, record=(path := path.with_name("box.jsonl")), n_jobs=1)
    outcome = cfsolve.verify(path, function, plausibility=detector, prove=True, n_jobs=1)
    assert outcome, outcome
    assert outcome.n_proved
    assert not cfsolve.verify(path, function)
