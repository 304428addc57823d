"""Reads models once, and gives their form for the dtypes and unseen values of each batch."""

from collections.abc import Hashable, Sequence
from functools import cached_property, partial
from itertools import accumulate, pairwise

import numpy as np

from cfsolve.errors import UnsupportedModelError
from cfsolve.forms.ir.form import Form
from cfsolve.forms.ir.heads import Head, Settled
from cfsolve.forms.ir.terms import Terms
from cfsolve.forms.ir.transforms import Floats
from cfsolve.forms.lowering.domain import numeric_dtypes
from cfsolve.forms.lowering.parity import check_parity
from cfsolve.forms.lowering.ranges import level_probes, usable_levels
from cfsolve.forms.lowering.terms import TermBuilder, float64_error
from cfsolve.forms.lowering.traced_model import TracedModel
from cfsolve.forms.lowering.trees import TreeBuilder
from cfsolve.models.predictor import Predictor, quietly
from cfsolve.problem.layout import Layout, Points
from cfsolve.schema.dtypes import numpy_dtype
from cfsolve.support.memo import Memo


class Forms:
    """Raises `UnsupportedModelError` for anything that it cannot read exactly."""

    def __init__(self, predictors: Sequence[Predictor], layout: Layout) -> None:
        _refuse_half_precision(layout)
        self._parts = [TracedModel(predictor) for predictor in predictors]
        self._layout = layout
        self._default = _Family(self._parts, layout)
        self._widened: Memo[_Family] = Memo(4)

    def get(self, layout: Layout) -> Form:
        if layout is self._layout:
            return self._default.plain
        dtypes = numeric_dtypes(layout)
        if dtypes == numeric_dtypes(self._layout):
            return self._default.get(layout)
        family = self._widened.get(dtypes, lambda: _Family(self._parts, Layout(layout.features, layout.dtypes)))
        return family.get(layout)


class _Family:
    """The forms for one set of dtypes. They share all but the cells of their layouts' extras."""

    def __init__(self, parts: Sequence[TracedModel], layout: Layout) -> None:
        self._parts, self._layout = parts, layout
        self._read = {f for part in parts for f in part.features(layout).tolist()}
        self._edges = [0, *accumulate(len(part.structure.base) for part in parts)]
        self._error = np.concatenate([_constant_error(part) for part in parts])
        self._by_extras: Memo[Form] = Memo(256)
        self._by_effect: Memo[Form] = Memo(32)
        with np.errstate(invalid="ignore"):  # some trees take infinite columns
            self._trees = TreeBuilder(layout, parts, self._edges[:-1])
        self._heads = [_head(part, layout, self._trees.base) for part in parts]
        self.plain = self._build(layout)
        check_parity(self.plain, self._trees, layout, parts)

    def get(self, layout: Layout) -> Form:
        extras = {f: values for f, values in layout.extras.items() if f in self._read}
        if not extras:
            return self.plain

        def find() -> Form:
            return self._by_effect.get(self._effect(layout, list(extras)), partial(self._build, layout))

        # None and NaN are different categories to an encoder, and `repr` keeps them apart.
        return self._by_extras.get(repr(extras), find)

    def _effect(self, layout: Layout, features: Sequence[int]) -> Hashable:
        """What the estimators see of the extras. Most unseen values look alike, and so share a form."""
        usable, base = usable_levels(layout, self._parts), self._trees.base
        codes = {f: level_probes(usable[f], base[f])[-len(layout.extras[f]) :] for f in features}
        seen = [part.respond(layout, base, codes).fingerprint() for part in self._parts]
        return *seen, *(usable[f].tobytes() for f in features)

    def _build(self, layout: Layout) -> Form:
        structures = [part.structure for part in self._parts]
        return Form(
            np.concatenate([structure.base for structure in structures]),
            self._error,
            *self._trees.build(layout),
            partial(self._build_terms, layout),
            any(structure.coefficients is not None for structure in structures),
            [(head, slice(*edges)) for head, edges in zip(self._heads, pairwise(self._edges), strict=True)],
        )

    @cached_property
    def _terms(self) -> TermBuilder:
        return TermBuilder(self._layout, self._parts, self._edges[:-1], self._edges[-1])

    def _build_terms(self, layout: Layout) -> Terms:
        return self._terms.build(layout)


def _refuse_half_precision(layout: Layout) -> None:
    for f, dtype in zip(layout.numeric, numeric_dtypes(layout), strict=True):
        if numpy_dtype(dtype) == np.float16:
            raise UnsupportedModelError(
                f"{layout.features[f].name!r} is a float16 column, which cannot be read exactly (float32 can)"
            )


def _head(part: TracedModel, layout: Layout, point: Points) -> Head:
    """A classifier without any coefficient has one score, so one call settles its class, even in a tie."""
    structure, predictor = part.structure, part.predictor
    if structure.coefficients is None or predictor.classes is None:
        return structure.head
    if structure.coefficients.any() or np.any(structure.coefficient_errors):
        return structure.head
    with quietly():
        return Settled(structure.head, int(predictor.predict(layout, point[None])[0]))


def _constant_error(part: TracedModel) -> Floats:
    """A linear model adds its intercept last, or else says in `extra_error` what it loses."""
    structure = part.structure
    summing = 0.0 if structure.coefficients is None else float64_error(part)
    return structure.tree_error() + summing * np.abs(structure.base)
