import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import cfsolve
from cfsolve.forms.lowering import build
from tests import cases


def test_rows_whose_own_dtypes_fail_parity_fall_back(monkeypatch, tmp_path):
    data = cases.numeric_data(0)
    model = cases.fit(LogisticRegression(), data, 0)
    explainer = cfsolve.Explainer(model, data)
    rows = data[model.predict(data) == 0].head(2).assign(age=[21.5, 22.5])  # This widens a column of whole numbers.
    proved = cfsolve.Explainer(model, data).explain_many(rows, 1, k=1, backend="exact")

    def refuse(*_):
        raise cfsolve.UnsupportedModelError("it rounds in another way")

    monkeypatch.setattr(build, "check_parity", refuse)
    results = explainer.explain_many(rows, 1, k=1, n_jobs=1)
    assert np.allclose([each.cost for each in results], [each.cost for each in proved])
    assert "because it rounds in another way" in repr(results[0])
    results.save(tmp_path / "results.cfs")
    assert cfsolve.verify(tmp_path / "results.cfs", model).ok
    assert explainer.safe_ranges(results[0]) == explainer.safe_ranges(results[0], backend="genetic")
    assert len(explainer.reasons(rows.head(1), 1))
    assert not explainer.diagnose(rows.head(1), 1, k=0).closest.changes
    with pytest.raises(cfsolve.UnsupportedModelError, match="rounds in another way"):
        explainer.explain(rows.head(1), 1, backend="exact")
