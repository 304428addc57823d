import threading

import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier

from cfsolve import Explainer


def test_threads_take_turns_with_a_scikit_learn_model():
    """Its predictions rewrite the process's warning filters, which two at once would lose."""
    meeting, met = threading.Barrier(2), []

    def wait_for_another(inputs):
        if threading.current_thread() is not threading.main_thread():
            try:
                met.append(meeting.wait(0.3))
            except threading.BrokenBarrierError:
                met.append(None)
        return inputs

    rows = np.arange(8).reshape(-1, 1)
    model = make_pipeline(FunctionTransformer(wait_for_another), DecisionTreeClassifier()).fit(rows, rows[:, 0] > 3)
    Explainer(model, rows).explain_many(rows, backend="genetic", n_jobs=2)
    assert set(met) == {None}
