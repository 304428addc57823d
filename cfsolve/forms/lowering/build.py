"""Models are read once, and then give a form for the dtypes and unseen values of each batch."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from itertools import accumulate, pairwise

import numpy as np

from cfsolve.errors import CfsolveError, UnsupportedModelError
from cfsolve.forms.ir.form import Form
from cfsolve.forms.ir.samples import ParitySample
from cfsolve.forms.ir.terms import Terms
from cfsolve.forms.lowering.domain import numeric_dtypes
from cfsolve.forms.lowering.parity import check_parity
from cfsolve.forms.lowering.ranges import level_probes, usable_levels
from cfsolve.forms.lowering.terms import TermBuilder, float64_error
from cfsolve.forms.lowering.traced_model import TracedMember, TracedModel, members_of
from cfsolve.forms.lowering.trees import TreeBuilder
from cfsolve.models.predictor import ModelCallError, Predictor
from cfsolve.problem.layout import Layout
from cfsolve.schema.dtypes import numpy_dtype
from cfsolve.support.arrays import Floats
from cfsolve.support.memo import Memo


@contextmanager
def _refusing_surprises() -> Iterator[None]:
    """Turn whatever goes wrong in reading into a refusal, so that the model can still be searched as a black box.

    Reading relies on private attributes and stored formats, which any release of a library may change.
    """
    try:
        yield
    except ModelCallError as error:
        raise UnsupportedModelError(f"on values that the schema allows, {error}") from error
    except CfsolveError:
        raise
    except Exception as error:
        raise UnsupportedModelError(
            f"reading the model raised {type(error).__name__} ({error}), perhaps because its library has changed"
        ) from error


class Forms:
    """This gives the models' form for any layout, or raises `UnsupportedModelError` if it cannot do so exactly."""

    @_refusing_surprises()
    def __init__(self, predictors: Sequence[Predictor], layout: Layout) -> None:
        _refuse_half_precision(layout)
        self._models = [TracedModel(predictor) for predictor in predictors]
        self._layout = layout
        self._default = _Family(self._models, layout)
        self._widened: Memo[_Family] = Memo(4)

    def get(self, layout: Layout) -> Form:
        """Return the form for a batch's layout. New dtypes take a new parity check, since they can change rounding."""
        if layout is self._layout:
            return self._default.plain
        dtypes = numeric_dtypes(layout)
        if dtypes == numeric_dtypes(self._layout):
            return self._default.get(layout)
        family = self._widened.get(dtypes, lambda: _Family(self._models, Layout(layout.features, layout.dtypes)))
        return family.get(layout)


class _Family:
    """A family is the forms for one set of dtypes. They share all but the cells of unseen categories."""

    @_refusing_surprises()
    def __init__(self, models: Sequence[TracedModel], layout: Layout) -> None:
        self._models, self._members, self._layout = models, members_of(models), layout
        self._read = {f for member in self._members for f in member.features(layout).tolist()}
        self._edges = [0, *accumulate(len(member.parsed.base) for member in self._members)]
        self._error = np.concatenate([_constant_error(member) for member in self._members])
        self._by_extras: Memo[Form] = Memo(256)
        self._by_effect: Memo[Form] = Memo(32)
        with np.errstate(invalid="ignore"):  # Some trees take infinite columns.
            self._trees = TreeBuilder(layout, models, self._edges[:-1])
        self._heads = [traced.head(layout, self._trees.base) for traced in models]
        self._samples: list[ParitySample] = []  # Every form of the family shares this list.
        self.plain = self._build(layout)
        self._samples += check_parity(self.plain, self._trees, layout, models)

    def get(self, layout: Layout) -> Form:
        """Return the form that has a cell for each of the layout's unseen categories."""
        extras = {f: values for f, values in layout.extras.items() if f in self._read}
        if not extras:
            return self.plain

        def find() -> Form:
            return self._by_effect.get(self._effect(layout, list(extras)), partial(self._build, layout))

        # None and NaN are different categories to an encoder, and `repr` keeps them apart.
        return self._by_extras.get(repr(extras), find)

    @_refusing_surprises()
    def _effect(self, layout: Layout, features: Sequence[int]) -> Hashable:
        """Summarise what the estimators see of the unseen categories. Most look alike, and so share a form."""
        usable, base = usable_levels(layout, self._models), self._trees.base
        codes = {f: level_probes(usable[f], base[f])[-len(layout.extras[f]) :] for f in features}
        seen = [member.probe(layout, base, codes).fingerprint() for member in self._members]
        return *seen, *(usable[f].tobytes() for f in features)

    @_refusing_surprises()
    def _build(self, layout: Layout) -> Form:
        estimators = [member.parsed for member in self._members]
        edges = pairwise([0, *accumulate(traced.score_count for traced in self._models)])
        return Form(
            np.concatenate([parsed.base for parsed in estimators]),
            self._error,
            *self._trees.build(layout),
            partial(self._build_terms, layout),
            any(parsed.coefficients is not None for parsed in estimators),
            [(head, slice(*ends)) for head, ends in zip(self._heads, edges, strict=True)],
            self._samples,
        )

    @cached_property
    def _terms(self) -> TermBuilder:
        return TermBuilder(self._layout, self._models, self._edges[:-1], self._edges[-1])

    @_refusing_surprises()
    def _build_terms(self, layout: Layout) -> Terms:
        return self._terms.build(layout)


def _refuse_half_precision(layout: Layout) -> None:
    for f, dtype in zip(layout.numeric, numeric_dtypes(layout), strict=True):
        if numpy_dtype(dtype) == np.float16:
            raise UnsupportedModelError(
                f"{layout.features[f].name!r} is a float16 column, which cannot be read exactly (float32 can)"
            )


def _constant_error(member: TracedMember) -> Floats:
    """Bound the error of the base and the trees.

    A linear model adds its intercept last, or else says in `extra_error` what it loses.
    """
    parsed = member.parsed
    summing = 0.0 if parsed.coefficients is None else float64_error(member)
    return parsed.tree_error() + summing * np.abs(parsed.base)
