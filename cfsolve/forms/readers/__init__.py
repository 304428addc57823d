"""Each library has a small reader, which is imported only when one of that library's models arrives."""

from importlib import import_module
from typing import Any

from cfsolve.errors import UnsupportedModelError
from cfsolve.forms.readers.parts import ParsedModel
from cfsolve.forms.readers.scorecards import read_scorecard
from cfsolve.forms.readers.sklearn_blends import BLENDS
from cfsolve.forms.readers.sklearn_wrappers import WRAPPERS
from cfsolve.forms.readers.statsmodels import read_results
from cfsolve.models.libraries import library_for, type_name
from cfsolve.models.libraries.base import Adapter
from cfsolve.models.libraries.mlflow import PyfuncAdapter
from cfsolve.models.libraries.optbinning import ScorecardAdapter
from cfsolve.models.libraries.statsmodels import ResultsAdapter


def read(model: Any) -> ParsedModel:
    """Take a model apart. Only exact types are read, since a subclass may predict in any way it likes."""
    if isinstance(model, ScorecardAdapter):
        return read_scorecard(model, read)
    if isinstance(model, ResultsAdapter):
        return read_results(model)
    if isinstance(model, PyfuncAdapter):
        raw = read(model.raw)
        return raw._replace(steps=[model.signature, *raw.steps])
    unadapted = model.booster if isinstance(model, Adapter) else model
    library, name = kind = type_name(unadapted)
    if kind in (("sklearn", "Pipeline"), ("imblearn", "Pipeline")):
        last = read(model.steps[-1][1])
        # imbalanced-learn's samplers act only in training.
        own = [step for _, step in model.steps[:-1] if library == "sklearn" or not hasattr(step, "fit_resample")]
        return last._replace(steps=own + last.steps)
    if kind in BLENDS and (blend := BLENDS[kind](model, read)) is not None:
        return blend
    if kind in WRAPPERS:
        inner, rewrite = WRAPPERS[kind](model)
        wrapped = read(inner)
        return wrapped if rewrite is None else wrapped._replace(wrappers=(*wrapped.wrappers, rewrite))
    for module in library_for(unadapted).readers:
        reader = import_module(f"{__name__}.{module}").READERS.get(name)
        if reader is not None:
            return ParsedModel([], reader(model))
    raise UnsupportedModelError(f"the model {getattr(model, '__name__', name)} cannot be read exactly")
