"""interpret's explainable boosting machines."""

from typing import Any

import numpy as np

from cfsolve.models.libraries.base import Gauge, Library


def _gauge(model: Any) -> Gauge | None:
    """Its terms are often edited in place. Most of its other arrays only describe the training, and are far larger."""
    if not hasattr(model, "term_scores_"):
        return None

    def read() -> object:
        bins = [own.copy() if isinstance(own, dict) else own.tobytes() for levels in model.bins_ for own in levels]
        scores = [each.tobytes() for each in (np.asarray(model.intercept_), *model.term_scores_)]
        return bins, scores, list(model.term_features_)

    return read


INTERPRET = Library("interpret", readers=("interpret",), made_up_name="feature_{:04}", gauge=_gauge)
