"""scikit-learn, and imbalanced-learn, which builds on it."""

from operator import attrgetter
from typing import Any

from cfsolve.models.libraries.base import Library


def _best_of_search(search: Any) -> list[Any]:
    return [getattr(search, "best_estimator_", None)]


_SEARCHES = ("GridSearchCV", "HalvingGridSearchCV", "HalvingRandomSearchCV", "RandomizedSearchCV")
_ENSEMBLES = ("StackingClassifier", "StackingRegressor", "VotingClassifier", "VotingRegressor")

SKLEARN = Library(
    "sklearn",
    readers=("sklearn_linear", "sklearn_trees", "sklearn_histograms", "sklearn_networks"),
    wrappers={
        **dict.fromkeys(_SEARCHES, _best_of_search),
        **dict.fromkeys(_ENSEMBLES, attrgetter("estimators_")),
        "CalibratedClassifierCV": lambda model: [model.calibrated_classifiers_[0].estimator],
        "FixedThresholdClassifier": lambda model: [getattr(model, "estimator_", model.estimator)],
        "FrozenEstimator": lambda model: [model.estimator],
        "OneVsRestClassifier": lambda model: model.estimators_[:1],
        "TransformedTargetRegressor": lambda model: [model.regressor_],
        "TunedThresholdClassifierCV": lambda model: [model.estimator_],
    },
)
IMBLEARN = Library("imblearn", readers=("sklearn_trees",))
