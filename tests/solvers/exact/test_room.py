import pytest
from sklearn.ensemble import RandomForestClassifier

from cfsolve.solvers.exact import tables
from tests.cases import ROUTES, Case, fit, numeric_data


@pytest.mark.parametrize("route", ROUTES)
def test_a_reach_outgrows_its_arrays(monkeypatch, route):
    rooms, allocate = set(), tables.allocate
    monkeypatch.setattr(tables, "_FIRST_ROOM", 64)
    monkeypatch.setattr(tables, "allocate", lambda *sizes: rooms.add(sizes[-1]) or allocate(*sizes))
    data = numeric_data(0)
    Case(fit(RandomForestClassifier(30), data, 0), data).check_denied(1, caps=[None], routes=[route])
    assert max(rooms) > 64
