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
from cfsolve.forms.lowering.own_values import OwnValues
from cfsolve.forms.lowering.parity import check_parity
from cfsolve.forms.lowering.ranges import level_probes, usable_levels
from cfsolve.forms.lowering.tabulation import ByFeature, isolating
from cfsolve.forms.lowering.terms import TermBuilder, float64_error
from cfsolve.forms.lowering.traced_model import TracedMember, TracedModel, members_of
from cfsolve.forms.lowering.trees import TreeBuilder
from cfsolve.forms.steps.grids import Grids
from cfsolve.forms.steps.trials import Witnesses
from cfsolve.models.predictor import ModelCallError, Predictor
from cfsolve.problem.layout import Layout, Points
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
    def __init__(self, predictors: Sequence[Predictor], layout: Layout, columnwise: bool = False) -> None:
        """With `columnwise`, the user states that each output of their own steps depends on one column."""
        _refuse_half_precision(layout)
        self._layout, self._columnwise = layout, columnwise
        self._models = [TracedModel(predictor, layout, columnwise) for predictor in predictors]
        # The forms are right only if the user's statement holds of the steps with these names.
        self.vouched = tuple(dict.fromkeys(name for member in members_of(self._models) for name in member.vouched))
        self._default = _Family(self._models, layout)
        self._widened: Memo[_Family] = Memo(4)
        self._witnessed: Memo[_Family] = Memo(8)

    def get(self, layout: Layout, own: Points | None = None) -> Form:
        """Return the form for a batch's layout. New dtypes take a new parity check, since they can change rounding.

        Behind an opaque step, it holds for the values on the grids, missing ones, and those of the points `own`.
        """
        family = self._default
        if layout is not self._layout and (dtypes := numeric_dtypes(layout)) != numeric_dtypes(self._layout):
            family = self._widened.get(dtypes, partial(self._family, layout))
        if own is not None and family.has_opaque_steps:
            if woken := family.woken(layout, own):
                witnesses = Witnesses(layout, own[sorted(set(woken.values()))])
                family = self._witnessed.get((family, *woken), partial(self._family, layout, witnesses))
            family = family.holding(own)
        return family.get(layout)

    @_refusing_surprises()
    def _family(self, layout: Layout, witnesses: Witnesses | None = None) -> "_Family":
        """Make the family for a layout's dtypes, on which opaque steps are run afresh."""
        plain = Layout(layout.features, layout.dtypes)
        models = [
            TracedModel(traced.predictor, plain, self._columnwise, witnesses) if traced.has_opaque_steps else traced
            for traced in self._models
        ]
        return _Family(models, plain)


class _Family:
    """A family is the forms for one set of dtypes. They share all but the cells of unseen categories."""

    @_refusing_surprises()
    def __init__(self, models: Sequence[TracedModel], layout: Layout, isolated: ByFeature | None = None) -> None:
        """Each of the `isolated` values gets a cell of its own."""
        self.has_opaque_steps = any(traced.has_opaque_steps for traced in models)
        self._own_cuts = {f: [isolating(values)] for f, values in (isolated or {}).items()}
        self._by_isolated: Memo[_Family] = Memo(8)
        self._models, self._members, self._layout = models, members_of(models), layout
        self._read = {f for member in self._members for f in member.features(layout).tolist()}
        self._edges = [0, *accumulate(len(member.parsed.base) for member in self._members)]
        self._error = np.concatenate([_constant_error(member) for member in self._members])
        self._by_extras: Memo[Form] = Memo(256)
        self._by_effect: Memo[Form] = Memo(32)
        with np.errstate(invalid="ignore"):  # Some trees take infinite columns.
            self._trees = TreeBuilder(layout, models, self._edges[:-1], self._own_cuts)
        self._heads = [traced.head(layout, self._trees.base) for traced in models]
        self._samples: list[ParitySample] = []  # Every form of the family shares this list.
        self.plain = self._build(layout)
        self._samples += check_parity(self.plain, self._trees, layout, models)

    @_refusing_surprises()
    def woken(self, layout: Layout, own: Points) -> dict[Hashable, int]:
        """Find the outputs of opaque steps that only these points move, each with the position of one such point."""
        return {
            (m, key): row for m, member in enumerate(self._members) for key, row in member.woken(layout, own).items()
        }

    @_refusing_surprises()
    def holding(self, own: Points) -> "_Family":
        """Return a family whose cells stand for these points' values. It is rarely another, and runs no grid again."""
        misread = self._own_values.misread(own)
        if not misread:
            return self
        key = tuple((f, values.tobytes()) for f, values in misread.items())
        return self._by_isolated.get(key, partial(_Family, self._models, self._layout, misread))

    @cached_property
    def _own_values(self) -> OwnValues:
        tabulations = [member.tabulation for member in self._members if member.tabulation]
        return OwnValues(tabulations, self._trees.ranges, self.plain)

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
            frozenset(f for member in self._members for grids in _grids_of(member) for f in grids.numbers),
        )

    @cached_property
    def _terms(self) -> TermBuilder:
        return TermBuilder(self._layout, self._models, self._edges[:-1], self._edges[-1], self._own_cuts)

    @_refusing_surprises()
    def _build_terms(self, layout: Layout) -> Terms:
        return self._terms.build(layout)


def _grids_of(member: TracedMember) -> list[Grids]:
    """List the grids on which a member's opaque steps were run."""
    return [each.grids for each in (member.tabulation, *member.silent) if each is not None]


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
