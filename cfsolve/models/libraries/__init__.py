"""The libraries whose models cfsolve knows. To add one, describe it in a module here and list it below."""

from typing import Any

from cfsolve.models.libraries.base import Library
from cfsolve.models.libraries.catboost import CATBOOST
from cfsolve.models.libraries.interpret import INTERPRET
from cfsolve.models.libraries.lightgbm import LIGHTGBM
from cfsolve.models.libraries.networks import NETWORKS
from cfsolve.models.libraries.optbinning import OPTBINNING
from cfsolve.models.libraries.sklearn import IMBLEARN, SKLEARN
from cfsolve.models.libraries.statsmodels import STATSMODELS
from cfsolve.models.libraries.xgboost import XGBOOST

LIBRARIES = {
    library.package: library
    for library in (SKLEARN, IMBLEARN, XGBOOST, LIGHTGBM, CATBOOST, INTERPRET, NETWORKS, OPTBINNING, STATSMODELS)
}
_UNKNOWN = Library("")


def type_name(model: Any) -> tuple[str, str]:
    """The package and the name of a model's exact type, found without importing that package."""
    return type(model).__module__.partition(".")[0], type(model).__name__


def library_for(model: Any) -> Library:
    """The library that defines the model's exact type, or an empty entry if there is none."""
    return LIBRARIES.get(type_name(model)[0], _UNKNOWN)


def is_from_library(model: Any) -> bool:
    """Whether the model's exact type comes from a known library or from cfsolve, and so not from the user."""
    return type_name(model)[0] in LIBRARIES
