"""Lays out a target's expression, and the form beneath it, in the flat arrays that the mixed search reads."""

from typing import NamedTuple

import numpy as np

from cfsolve.forms.ir.activations import RECTIFIER, Activation
from cfsolve.forms.ir.expressions import Expression, Layer
from cfsolve.forms.ir.form import Form
from cfsolve.forms.ir.terms import Terms
from cfsolve.solvers.exact.goals import Conditions, Goals
from cfsolve.support.arrays import Flags, Floats, Indices
from cfsolve.support.jit import Array, record

LAYER = record(
    start=np.int64,  # Its units run from here to `stop`.
    stop=np.int64,
    input_start=np.int64,  # The earlier units that it reads are listed in this range of `inputs`.
    input_stop=np.int64,
    weight_start=np.int64,  # Its weights follow from here, with a row for each input.
    kind=np.int64,
    leak=np.float64,
    knot_start=np.int64,
    knot_stop=np.int64,
    has_terms=np.bool_,
    feeds_layers=np.bool_,  # A layer other than the last reads it.
)
# A tally bounds how far the trees from `first_tree` to `stop_tree` can raise or lower one unit's argument.
TALLY = record(unit=np.int64, sign=np.float64, first_tree=np.int64, stop_tree=np.int64)
# A feature has terms if it moves any score. They are straight if no secant stands in for a curve.
FEATURE = record(has_terms=np.bool_, is_straight=np.bool_)

_IDENTITY = Activation(RECTIFIER, leak=1.0)


class Circuit(NamedTuple):
    """A unit's argument is its bias, plus its terms and trees, plus weighted earlier units.

    The last layer has a unit for each inequality, which holds where that unit is at least 0.
    """

    layers: Array
    inputs: Array
    weights: Array
    weight_errors: Array
    knots: Array
    heights: Array
    bias: Array
    bias_errors: Array
    goal_start: Array  # Each goal's units start here; the last entry is the number of units.
    features: Array
    is_sloped: Array  # This says for each cell of the terms whether any score varies within it.


class TreeTallies(NamedTuple):
    """These say how the trees add to the units."""

    goals: Goals  # It has one goal, with an inequality for each tally, so that the presolve weights the leaves.
    tallies: Array
    spans: Array  # The trees move no unit's argument by more than this.


class CompiledTarget(NamedTuple):
    """This is all that the mixed search needs to know of one target."""

    circuit: Circuit
    terms: Terms  # These add to the units where the form's add to the scores.
    trees: TreeTallies | None


def compile_target(form: Form, conditions: Conditions) -> CompiledTarget:
    layers = [*conditions.slacks.layers, Layer(_IDENTITY, conditions.slacks)]
    starts = np.cumsum([0, *(len(layer.argument) for layer in layers)])
    units = {layer: np.arange(start, start + len(layer.argument)) for layer, start in zip(layers, starts, strict=False)}
    arguments = [layer.argument for layer in layers]
    weights, errors = np.concatenate([_on_scores(each, len(form.base)) for each in arguments], axis=1)
    links = [_on_units(argument, units) for argument in arguments]
    terms, tree_sizes = _projected(form.terms, weights, errors), _tree_sizes(form)
    score_errors = (np.abs(weights) + errors) @ form.error + errors @ (np.abs(form.base) + tree_sizes)
    circuit = Circuit(
        _describe(layers, starts, links, terms),
        np.concatenate([link.inputs for link in links]),
        np.concatenate([link.weights.ravel() for link in links]),
        np.concatenate([link.errors.ravel() for link in links]),
        np.concatenate([layer.activation.knots for layer in layers], dtype=np.float64),
        np.concatenate([layer.activation.heights for layer in layers], dtype=np.float64),
        np.concatenate([argument.bias for argument in arguments]) + weights @ form.base,
        np.concatenate([argument.bias_error for argument in arguments]) + score_errors,
        starts[-2] + conditions.goals.start,
        _features(form.terms),
        form.terms.slope.any(axis=1),
    )
    tallies = _tallies(form, weights, _directions_that_matter(layers, units, links))
    return CompiledTarget(circuit, terms, _tree_tallies(tallies, weights, tree_sizes) if len(tallies) else None)


class _Link(NamedTuple):
    """These are the earlier units that a layer reads, with a row of weights and of errors for each."""

    inputs: Indices
    weights: Floats
    errors: Floats


def _on_scores(argument: Expression, scores: int) -> Floats:
    """Return the weights that a layer puts on the scores, and their errors."""
    return np.array(argument.sources[None]) if None in argument.sources else np.zeros((2, len(argument), scores))


def _on_units(argument: Expression, units: dict[Layer, Indices]) -> _Link:
    read = {layer: each for layer, each in argument.sources.items() if layer is not None}
    inputs = np.concatenate([np.zeros(0, np.int64), *(units[layer] for layer in read)])
    weights, errors = np.concatenate([np.zeros((2, len(argument), 0)), *map(np.array, read.values())], axis=2)
    used = (weights != 0).any(axis=0) | (errors != 0).any(axis=0)
    return _Link(inputs[used], weights.T[used], errors.T[used])


def _describe(layers: list[Layer], starts: Indices, links: list[_Link], terms: Terms) -> Array:
    table = np.zeros(len(layers), dtype=LAYER)
    table["start"], table["stop"] = starts[:-1], starts[1:]
    inputs = np.cumsum([0, *(len(link.inputs) for link in links)])
    table["input_start"], table["input_stop"] = inputs[:-1], inputs[1:]
    table["weight_start"] = np.cumsum([0, *(link.weights.size for link in links)])[:-1]
    knots = np.cumsum([0, *(len(layer.activation.knots) for layer in layers)])
    table["knot_start"], table["knot_stop"] = knots[:-1], knots[1:]
    table["kind"] = [layer.activation.kind for layer in layers]
    table["leak"] = [layer.activation.leak for layer in layers]
    has_terms = np.any([lines.any(axis=0) for lines in terms[1:]], axis=0)
    for curve in terms.curves:
        has_terms |= curve.coefficients != 0
    table["has_terms"] = np.logical_or.reduceat(has_terms, starts[:-1])
    table["feeds_layers"] = [any(layer in later.argument.sources for later in layers[:-1]) for layer in layers]
    return table


def _projected(terms: Terms, weights: Floats, errors: Floats) -> Terms:
    """Return the terms of `weights @ scores`, which the library computes to within `errors @ |scores|`."""

    def project(values: Floats, value_errors: Floats) -> tuple[Floats, Floats]:
        return values @ weights.T, value_errors @ (np.abs(weights) + errors).T + np.abs(values) @ errors.T

    def project_lines(intercept: Floats, slope: Floats, error: Floats, error_slope: Floats) -> Floats:
        (intercept, error), (slope, error_slope) = project(intercept, error), project(slope, error_slope)
        return np.array([intercept, slope, error, error_slope])

    projected = Terms(terms.cells, *project_lines(*terms[1:]))
    projected.straight = project_lines(*terms.straight)
    projected.curves = [
        curve._replace(coefficients=coefficients, errors=unit_errors)
        for curve in terms.curves
        for coefficients, unit_errors in [project(curve.coefficients, curve.errors)]
    ]
    return projected


def _features(terms: Terms) -> Array:
    features = np.zeros(len(terms.cells.axes), dtype=FEATURE)
    moves_a_score = terms.intercept.any(axis=1) | terms.slope.any(axis=1)
    curved = {curve.feature for curve in terms.curves}
    for f in range(len(features)):
        features[f] = moves_a_score[terms.cells.of(f)].any() or f in curved, f not in curved
    return features


def _trees_of_scores(form: Form) -> Flags:
    """Say, for each tree and score, whether the tree adds to the score."""
    first, count = (form.trees.trees[field][:, None] for field in ("first_score", "scores"))
    scores = np.arange(len(form.base))
    return (first <= scores) & (scores < first + count)


def _tree_sizes(form: Form) -> Floats:
    """Bound the size of what the trees add to each score."""
    return _trees_of_scores(form).sum(axis=0) * np.abs(form.trees.values).max(initial=0.0)


def _directions_that_matter(layers: list[Layer], units: dict[Layer, Indices], links: list[_Link]) -> Flags:
    """Say for each unit whether its rise, and whether its fall, can help an inequality."""
    matters = np.zeros((2, units[layers[-1]][-1] + 1), dtype=np.bool_)
    matters[0, units[layers[-1]]] = True
    for layer, link in reversed(list(zip(layers, links, strict=True))):
        own = units[layer]
        if layer.activation.kind == RECTIFIER and layer is not layers[-1]:
            matters[:, own] = matters[:, own].any(axis=0)  # An active unit overshoots its line by falling.
        matters[:, link.inputs] |= matters[:, own] @ (link.weights > 0).T | matters[::-1, own] @ (link.weights < 0).T
    return matters


def _tallies(form: Form, weights: Floats, matters: Flags) -> Array:
    """List a tally for each direction that matters of each unit that has trees."""
    tallies = []
    adds_to = _trees_of_scores(form)
    for unit in np.flatnonzero(weights[:, adds_to.any(axis=0)].any(axis=1)).tolist():
        trees = np.flatnonzero(adds_to @ (weights[unit] != 0))
        # Even a unit that helps nothing needs one tally, which gives its value at the anchor.
        signs = np.array([1.0, -1.0])[matters[:, unit]].tolist() or [1.0]
        tallies += [(unit, sign, trees[0], trees[-1] + 1) for sign in signs]
    return np.array(tallies, dtype=TALLY)


def _tree_tallies(tallies: Array, weights: Floats, tree_sizes: Floats) -> TreeTallies:
    count = len(tallies)
    signed = tallies["sign"][:, None] * weights[tallies["unit"]]
    unused = np.zeros(count)
    goals = Goals(signed, unused, unused, unused, np.array([0, count]), count)
    return TreeTallies(goals, tallies, 2 * np.abs(weights) @ tree_sizes)
