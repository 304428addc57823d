"""statsmodels' fitted results, which predict a mean from a formula's columns or from a matrix with a constant."""

import ast
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from cfsolve.models.libraries.base import Adapter, Gauge, Library
from cfsolve.support.arrays import Floats, Values

_TYPES = (
    *("BinaryResultsWrapper", "L1BinaryResultsWrapper", "LogitResults", "ProbitResults", "L1BinaryResults"),
    *("GLMResultsWrapper", "GLMResults", "PoissonResultsWrapper", "PoissonResults"),
    *("RegressionResultsWrapper", "RegressionResults", "OLSResults", "RegularizedResultsWrapper"),
)


class Design:
    """This step makes a model's design matrix from the raw columns `names`, which are None for an array."""

    def __init__(self, results: Any) -> None:
        self.results, data = results, results.model.data
        # A formula is kept as `design_info` before statsmodels 0.15.
        self.formula = getattr(data, "model_spec", getattr(data, "design_info", None))
        self.width = len(results.params)
        # This is the position of a column of ones, which the user's rows need not have.
        self.constant = None if self.formula is not None or self.width == 1 else _column_of_ones(data)
        self.names: list[Hashable] | None = None
        if self.formula is not None:
            read = (name for code in _codes(self.formula) for name in names_in(ast.parse(code, mode="eval")))
            self.names = [name for name in dict.fromkeys(read) if name in data.frame]
        elif isinstance(data.orig_exog, pd.DataFrame) or (
            data.orig_exog is None and type(data).__name__ == "PandasData"
        ):
            self.names = [name for j, name in enumerate(data.xnames) if j != self.constant]

    def transform(self, rows: Any) -> Floats:
        """Return the matrix, which has NaN throughout a row that the formula drops."""
        if self.formula is not None:
            return self.results._transform_predict_exog(rows.reset_index(drop=True))[0].astype(np.float64)
        matrix = pd.DataFrame(rows).to_numpy(dtype=np.float64, na_value=np.nan)
        lacks_constant = self.constant is not None and matrix.shape[1] == self.width - 1
        return np.insert(matrix, self.constant or 0, 1.0, axis=1) if lacks_constant else matrix


class ResultsAdapter(Adapter):
    """A model of a probability is a classifier of 0 and 1, and for a `Between` target it predicts that probability."""

    def __init__(self, results: Any, as_number: bool = False) -> None:
        self.booster, self.design = results, Design(results)
        if self.design.names is not None:
            self.feature_names_in_ = np.array(self.design.names, dtype=object)
        if not as_number and _is_binary(results.model):
            self.classes_, self.predict_proba = np.array([0, 1]), self._probabilities
            self.for_numbers = ResultsAdapter(results, as_number=True)

    def _output(self, rows: Any) -> Values:
        matrix = self.design.transform(rows)
        if not np.isfinite(matrix).all():
            raise ValueError("a term of the model is missing or infinite")
        return np.asarray(self.booster.predict(matrix, transform=False))


def names_in(code: ast.AST) -> list[str]:
    """List the names that a formula's factor reads, with those that it quotes as `Q("a name")`."""
    names = []
    for node in ast.walk(code):
        match node:
            case ast.Name(name) | ast.Call(ast.Name("Q"), [ast.Constant(str(name))]):
                names.append(name)
    return names


def _codes(formula: Any) -> list[str]:
    """List a formula's factors as Python. patsy keeps their code, and formulaic the names that they read."""
    if hasattr(formula, "factor_infos"):
        return [factor.code for term in formula.terms for factor in term.factors]
    return [f"Q({str(name)!r})" for name in sorted(formula.required_variables)]


def _column_of_ones(data: Any) -> int | None:
    position = data.const_idx
    return None if position is None or (data.exog is not None and data.exog[0, position] != 1) else int(position)


def _is_binary(model: Any) -> bool:
    kinds = (*type(model).__mro__, type(getattr(model, "family", None)))
    return any(kind.__name__ in ("BinaryModel", "Binomial") for kind in kinds)


def link_of(results: Any) -> Any:
    """Return the link of a generalised linear model, or None for any other."""
    return getattr(getattr(results.model, "family", None), "link", None)


def _gauge(results: Any) -> Gauge | None:
    """Results hold their training data and cache their statistics, none of which bears on a prediction."""
    if not hasattr(results, "params"):
        return None
    return lambda: (np.asarray(getattr(results, "_results", results).params).tobytes(), id(link_of(results)))


STATSMODELS = Library("statsmodels", adapters=dict.fromkeys(_TYPES, ResultsAdapter), gauge=_gauge, has_estimators=False)
