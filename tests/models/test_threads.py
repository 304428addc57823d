import sqlite3
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier

from cfsolve import Explainer

ROWS = pd.DataFrame({"x": range(8)})


def pipeline_calling(effect):
    def step(inputs):
        effect()
        return inputs

    return make_pipeline(FunctionTransformer(step), DecisionTreeClassifier()).fit(ROWS, ROWS["x"] > 3)


class Wrapper:
    classes_ = np.array([False, True])

    def __init__(self, model):
        self.predict = model.predict


@pytest.fixture(params=[lambda model: model, lambda model: lambda rows: model.predict(rows), Wrapper])
def dress(request):
    """Gives a model as itself, a function or an object of the user's own."""
    return request.param


def test_threads_take_turns_even_with_explainers_of_their_own(dress):
    meeting, met = threading.Barrier(2), []

    def wait_for_another():
        if threading.current_thread() is not threading.main_thread():
            try:
                met.append(meeting.wait(0.3))
            except threading.BrokenBarrierError:
                met.append(None)

    explainers = [Explainer(dress(pipeline_calling(wait_for_another)), ROWS) for _ in range(2)]
    explainers[0].explain(ROWS.head(1), backend="genetic")  # so that neither thread waits for the compiler
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda explainer: explainer.explain(ROWS.head(1), backend="genetic"), explainers))
    assert set(met) == {None}


def test_the_warning_filters_outlive_a_model_that_loses_them(dress):
    """As a forest with `n_jobs=2` does, now and then."""
    with warnings.catch_warnings():
        model = pipeline_calling(warnings.resetwarnings)
    explainer = Explainer(dress(model), ROWS)
    warnings.filterwarnings("ignore", "a filter of the user's")
    explainer.explain_many(ROWS, backend="genetic", n_jobs=2)
    assert any(pattern and pattern.pattern == "a filter of the user's" for _, pattern, *_ in warnings.filters)


def test_a_function_is_called_in_the_callers_thread():
    connection = sqlite3.connect(":memory:")  # which no other thread may use

    def decide(rows):
        return rows["x"] > connection.execute("select 3").fetchone()[0]

    results = Explainer(decide, ROWS).explain_many(ROWS, True, n_jobs=2)
    connection.close()
    assert [result.changes for result in results] == [{"x": (x, 4)} for x in range(4)] + [{}] * 4
