"""A statsmodels design matrix is traced term by term. A formula's code is only parsed here, and patsy runs it."""

import ast
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NoReturn

import numpy as np

from cfsolve.errors import UnsupportedModelError
from cfsolve.forms.ir.transforms import Guard, Lineage, Transform
from cfsolve.forms.steps.discrete import numbers_among
from cfsolve.forms.steps.opaque import Tracing, output_of
from cfsolve.forms.steps.smooth import UFUNCS
from cfsolve.forms.steps.taps import Tap
from cfsolve.models.libraries.statsmodels import Design, names_in

# These work row by row once they are fitted, as does any ufunc.
_PATSY_FUNCTIONS = ("C", "I", "Q", "bs", "cc", "center", "cr", "scale", "standardize")
_NUMPY_FUNCTIONS = (np.clip, np.round, np.where)
_CONSTANT = Transform(flat=True)


def trace_design(design: Design, lineages: list[Lineage], tracing: Tracing, tap: Tap) -> list[Lineage]:
    """Return the lineages of the columns of the design matrix. Any raw column can stand behind a constant."""
    tracing.guards += [Guard(lineage, id(design)) for lineage in lineages]
    constant = lineages[0].then(_CONSTANT)
    if design.formula is None:
        position = design.constant
        if position is None or len(lineages) == design.width:
            return lineages
        return [*lineages[:position], constant, *lineages[position:]]
    if not hasattr(design.formula, "factor_infos"):
        raise UnsupportedModelError("a formula that formulaic evaluates cannot be read exactly (one of patsy's can)")
    inputs = dict(zip(design.names or (), lineages, strict=True))
    outputs: list[Lineage] = []
    for term, columns in design.formula.term_slices.items():
        factors = [_Factor(design.formula.factor_infos[each], inputs) for each in term.factors]
        read = list(dict.fromkeys(name for factor in factors for name in factor.columns))
        if len({tracing.layout.feature_of[inputs[name].source] for name in read}) > 1:
            _refuse(term, f"is an interaction of {read[0]!r} and {read[1]!r}")
        if factors and not (read and all(factor.works_by_row(factor.code) for factor in factors)):
            _refuse(term, "is not known to work row by row")
        own = [inputs[name] for name in read]
        known = factors[0].transform() if len(factors) == 1 else None
        if any(factor.categories is not None for factor in factors) or (factors and known is None):
            tracing.guards += [Guard(lineage, id(design), is_opaque=True) for lineage in own]
        for j in range(columns.start, columns.stop):
            if known is None:
                outputs.append(output_of(own, tracing.layout, (tap.after(design), j)) if factors else constant)
            else:
                outputs.append(own[0].then(known))
    return outputs


class _Factor:
    """A factor is a piece of Python in a formula, with the raw columns that it reads."""

    def __init__(self, info: Any, inputs: Collection[Any]) -> None:
        self.code, self.categories = ast.parse(info.factor.code, mode="eval").body, info.categories
        self._namespace: Mapping[str, Any] = info.state["eval_env"].namespace
        self.columns = [name for name in names_in(self.code) if name in inputs]

    def transform(self) -> Transform | None:
        """Describe a factor that is a column, its categories or a listed curve of it. Any other is run on the grid."""
        if self.categories is not None:
            is_coded = isinstance(self.code, ast.Call) and self._is_patsy(self.code.func, "C") and bool(self.code.args)
            coded = self.code.args[0] if isinstance(self.code, ast.Call) and is_coded else self.code
            return Transform(breaks=numbers_among(self.categories), flat=True) if self._is_column(coded) else None
        match self.code:
            case ast.Call(function, [argument], []) if self._is_column(argument):
                found = self._named(function)
                return UFUNCS.get(found) if isinstance(found, np.ufunc) else None
        return Transform() if self._is_column(self.code) else None

    def works_by_row(self, node: ast.expr) -> bool:
        """Say whether a row's value is known not to depend on the other rows, as it would in `x - x.mean()`."""
        if not set(names_in(node)).intersection(self.columns):
            return True
        if isinstance(node, ast.Call) and not self._is_elementwise(node.func):
            return False
        is_listed = isinstance(node, ast.Name | ast.Call | ast.UnaryOp | ast.Compare) or (
            isinstance(node, ast.BinOp) and not isinstance(node.op, ast.MatMult)
        )
        return is_listed and all(map(self.works_by_row, _operands(node)))

    def _is_elementwise(self, function: ast.expr) -> bool:
        found = self._named(function)
        if isinstance(found, np.ufunc):
            return found.signature is None
        return any(found is each for each in _NUMPY_FUNCTIONS) or self._is_patsy(function, *_PATSY_FUNCTIONS)

    def _is_column(self, node: ast.expr) -> bool:
        return isinstance(node, ast.Name) or (isinstance(node, ast.Call) and self._is_patsy(node.func, "Q"))

    def _is_patsy(self, function: ast.expr, *names: str) -> bool:
        from patsy import builtins

        found = self._named(function)
        return any(found is getattr(builtins, name) for name in names)

    def _named(self, node: ast.expr) -> Any:
        """Look up a name such as `np.log` where the formula does. Any other expression gives None."""
        if isinstance(node, ast.Attribute):
            return getattr(self._named(node.value), node.attr, None)
        return self._namespace.get(node.id) if isinstance(node, ast.Name) and node.id not in self.columns else None


def _operands(node: ast.expr) -> Iterator[ast.expr]:
    if isinstance(node, ast.Call):
        yield from (*node.args, *(keyword.value for keyword in node.keywords))
    else:
        yield from (child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr))


def _refuse(term: Any, reason: str) -> NoReturn:
    raise UnsupportedModelError(f"the formula's term {term.name()} cannot be read exactly: it {reason}")
