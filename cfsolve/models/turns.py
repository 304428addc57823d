"""Lets one thread at a time call a model."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np

TURN = threading.RLock()
_HAS_TURN = ContextVar("has_turn", default=False)


@contextmanager
def taking_turns() -> Iterator[None]:
    """Surrounds every call of a model, since none is known to be safe in two threads at once.

    scikit-learn empties and refills the process's warning filters as it predicts. Two calls at once lose them for
    good, and so do the threads of one forest with `n_jobs` above 1. From then on it warns for every tree.
    """
    with TURN, warnings.catch_warnings():
        token = _HAS_TURN.set(True)
        try:
            yield
        finally:
            _HAS_TURN.reset(token)


def is_inside_a_model() -> bool:
    """Whether it was a model that called cfsolve. Other threads then get no turn until that model returns."""
    return _HAS_TURN.get()


@contextmanager
def quietly() -> Iterator[None]:
    """Surrounds a call on values of our own choosing, about which the user should get no warning."""
    with taking_turns(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        yield
