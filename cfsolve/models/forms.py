"""Reads models once, and gives their form for the dtypes and unseen values of each batch."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from cfsolve.layout import Layout
from cfsolve.memo import Memo
from cfsolve.models.form import Form
from cfsolve.models.parity import check_parity
from cfsolve.models.part import Part
from cfsolve.models.predictor import Predictor
from cfsolve.models.terms import build_terms, relative_error
from cfsolve.models.tree_builder import TreeBuilder


class Forms:
    """Raises `UnsupportedModelError` for anything that it cannot read exactly."""

    def __init__(self, predictors: Sequence[Predictor], layout: Layout) -> None:
        self._parts = [Part(predictor) for predictor in predictors]
        self._read = {f for part in self._parts for f in part.features(layout).tolist()}
        self._edges = [0, *accumulate(len(part.structure.base) for part in self._parts)]
        self._tree_error = np.concatenate([part.structure.tree_error() for part in self._parts])
        self._builders: Memo[TreeBuilder] = Memo(4)
        self._forms: Memo[Form] = Memo(32)
        self._layout = layout
        self._default = self._form(layout)

    def get(self, layout: Layout) -> Form:
        return self._default if layout is self._layout else self._form(layout)

    def _form(self, layout: Layout) -> Form:
        dtypes = tuple(str(layout.dtypes[layout.features[f].name]) for f in layout.numeric)
        # None and NaN are different categories to an encoder, and `repr` keeps them apart.
        extras = tuple((f, repr(values)) for f, values in layout.extras.items() if f in self._read)
        builder = self._builders.get(
            dtypes, lambda: self._checked_builder(Layout(layout.features, layout.dtypes))
        )
        return self._forms.get((dtypes, extras), lambda: self._build(layout, builder))

    def _checked_builder(self, layout: Layout) -> TreeBuilder:
        builder = TreeBuilder(layout, self._parts, self._edges[:-1])
        check_parity(self._build(layout, builder), builder, layout, self._parts)
        return builder

    def _build(self, layout: Layout, builder: TreeBuilder) -> Form:
        parts = self._parts
        linear = [part.structure.coefficients is not None for part in parts]
        base_errors = [
            np.abs(part.structure.base) * relative_error(layout, part) * is_linear
            for part, is_linear in zip(parts, linear, strict=True)
        ]
        return Form(
            np.concatenate([part.structure.base for part in parts]),
            self._tree_error + np.concatenate(base_errors),
            *builder.build(layout),
            build_terms(layout, parts, self._edges[:-1], self._edges[-1]),
            any(linear),
            [
                (part.structure.head, slice(*edges))
                for part, edges in zip(parts, pairwise(self._edges), strict=True)
            ],
        )
