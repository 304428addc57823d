"""Writes an expression of the scores in CP-SAT, as a relaxation that is refined where it misleads.

A unit that is one straight line within the row's reach stays a sum of earlier variables. Any other gets an integer for
its argument and one for its value, and literals say on which piece the argument lies, as in Fischetti and Jo (2018).
Rectifiers and interpolations are exact on their pieces. A curve lies in a band on each, and a piece is split where a
solution has used the band's width. All bounds come from the program's own variables, and none from the search.
"""

from bisect import bisect_left
from collections.abc import Callable, Sequence

import numpy as np

from cfsolve.forms.ir.activations import EXPONENTIAL, LOGARITHM, RECTIFIER, Activation
from cfsolve.forms.ir.expressions import Expression, Source
from cfsolve.solvers.backend import Clock
from cfsolve.solvers.exact.cpsat.enclosures import Enclosure, RealSum, combined, require_not_negative, upper_sums
from cfsolve.solvers.exact.cpsat.program import Program
from cfsolve.solvers.exact.envelopes import ROUNDING, Band, band, chord_band, is_smooth, kinks

_STEPS = 2**24  # An integer divides its number's range into this many steps.
# An exponential may span a hundred orders of magnitude. Its integer covers a span that decides a probability.
_WIDEST_EXPONENTIAL = 2.0**8
_FIRST_PIECES = 8
_NARROWING = 8  # A refined piece is this many times narrower than the piece that it is cut from.


class _Integer:
    """An integer stands for a number from `low` to `high`, rounded down. A literal stands for all beyond `cap`."""

    def __init__(self, program: Program, low: float, high: float, cap: float = np.inf) -> None:
        self.cap, margin = min(cap, high), ROUNDING * (abs(low) + abs(min(cap, high)))
        self._low, self._step = low, (self.cap - low + margin) / _STEPS
        self._variable = program.variable(_STEPS)
        lower = {program.true: low - margin, self._variable: self._step}
        upper = {program.true: low + margin + self._step, self._variable: self._step}
        if cap < high:
            overflow = program.variable()
            program.linear({self._variable: 1}, low=_STEPS - 1, when=[overflow])
            upper[overflow] = high
        self.enclosure = Enclosure(lower, upper, low, high)

    def value(self, solution: Sequence[int]) -> float:
        return self._low + self._step * solution[self._variable]


class _BentUnit:
    """A unit whose activation is not one line on the range of its argument."""

    def __init__(self, program: Program, activation: Activation, argument: Enclosure) -> None:
        self._program, self._activation = program, activation
        low, high = argument.low, argument.high
        bottom, top = _heights(activation, low, high)
        is_wide = activation.kind == LOGARITHM
        self._argument = _Integer(program, low, high, max(low, 1.0) * _WIDEST_EXPONENTIAL if is_wide else np.inf)
        is_wide = activation.kind == EXPONENTIAL
        self.output = _Integer(program, bottom, top, max(bottom, 1.0) * _WIDEST_EXPONENTIAL if is_wide else np.inf)
        own = self._argument.enclosure
        require_not_negative(program, combined([(1.0, argument.upper), (-1.0, own.lower)]))
        require_not_negative(program, combined([(1.0, own.upper), (-1.0, argument.lower)]))
        # Each cut has a literal, which says that the argument is at least there, or else at most there.
        self._cuts, self._beyond = [low, high], [program.true, ~program.true]
        self._add_band(chord_band(activation, low, high), [])
        self._split(self._first_cuts())

    @property
    def literals(self) -> list[int]:
        return self._beyond[1:-1]

    def _first_cuts(self) -> list[float]:
        """Curves start with pieces where they bend the most."""
        cuts = kinks(self._activation).tolist()
        if not is_smooth(self._activation):
            return cuts
        low, high = self._cuts[0], self._argument.cap
        if self._activation.kind == LOGARITHM:
            return [*cuts, *np.geomspace(max(low, high * 1e-6, 1e-100), max(high, 1e-100), _FIRST_PIECES + 1)]
        if self._activation.kind == EXPONENTIAL:
            high = min(high, np.log(max(self.output.cap, 1e-300)))
            return [*cuts, *np.linspace(max(low, high - 12), high, _FIRST_PIECES + 1)]
        return np.linspace(max(low, -6), min(high, 6), _FIRST_PIECES + 1).tolist()

    def _split(self, places: Sequence[float]) -> None:
        """Add cuts, and a band for each piece that they make."""
        program, argument, one = self._program, self._argument.enclosure, {self._program.true: 1.0}
        new = {float(place) for place in places if self._cuts[0] < place < self._cuts[-1]} - set(self._cuts)
        for place in sorted(new):
            at, beyond = bisect_left(self._cuts, place), program.variable()
            program.clause([~beyond, self._beyond[at - 1]])
            program.clause([beyond, ~self._beyond[at]])
            require_not_negative(program, combined([(1.0, argument.upper), (-place, one)]), [beyond])
            require_not_negative(program, combined([(-1.0, argument.lower), (place, one)]), [~beyond])
            self._cuts.insert(at, place)
            self._beyond.insert(at, beyond)
        for at in range(len(self._cuts) - 1):
            if new.intersection(ends := self._cuts[at : at + 2]):
                self._add_band(chord_band(self._activation, *ends), [self._beyond[at], ~self._beyond[at + 1]])

    def _add_band(self, piece: Band, when: list[int]) -> None:
        """Hold the output in a band. An edge that holds on the whole range needs no literals, and helps the LP."""
        argument, output, one = self._argument.enclosure, self.output.enclosure, {self._program.true: 1.0}
        whole = band(self._activation, self._cuts[0], self._cuts[-1], piece.slope)
        negligible = (self.output.cap - output.low) / _STEPS
        below, above = piece.below - whole.below <= negligible, whole.above - piece.above <= negligible
        floor = [(1.0, output.upper), (-piece.slope, argument.lower), (-(whole if below else piece).below, one)]
        ceiling = [(-1.0, output.lower), (piece.slope, argument.upper), ((whole if above else piece).above, one)]
        require_not_negative(self._program, combined(floor), [] if below else when)
        require_not_negative(self._program, combined(ceiling), [] if above else when)

    def refine(self, solution: Sequence[int]) -> None:
        """Give the solution's argument a narrow piece, if its output is off the curve."""
        place, output = self._argument.value(solution), self.output
        height = min(float(self._activation(np.array(place))), output.cap)
        if abs(output.value(solution) - height) > 4 * (output.cap - output.enclosure.low) / _STEPS:
            at = min(max(bisect_left(self._cuts, place), 1), len(self._cuts) - 1)
            width = (min(self._cuts[at], self._argument.cap) - self._cuts[at - 1]) / _NARROWING
            if width > (self._argument.cap - self._cuts[0]) / _STEPS:
                self._split([place - width, place, place + width])


class ExpressionEncoding:
    """Requires every output of an expression to be at least 0.

    `largest` bounds a sum over the program's solutions. If the time runs out or a number overflows, nothing is
    required, which leaves a relaxation too.
    """

    def __init__(self, program: Program, largest: Callable[[RealSum], float]) -> None:
        self._program, self._largest = program, largest
        self._curves: list[_BentUnit] = []
        self.rectifiers: list[int] = []  # Each rectifier that bends has a literal here, layer by layer.

    def require(self, expression: Expression, scores: Sequence[tuple[RealSum, RealSum]], clock: Clock) -> None:
        """Each score comes as a sum that is at least the score, and one that is at least its negative."""
        values: dict[Source, list[Enclosure]] = {None: [self._enclosure(*each) for each in scores]}
        for layer in expression.layers:
            values[layer] = []
            for argument in self._outputs(layer.argument, values):
                if clock.left <= 0 or not np.isfinite(argument.high - argument.low):
                    return
                values[layer].append(self._unit(layer.activation, argument))
        for output in self._outputs(expression, values):
            require_not_negative(self._program, output.upper)

    def refine(self, solution: Sequence[int]) -> None:
        for unit in self._curves:
            unit.refine(solution)

    def _enclosure(self, upper: RealSum, negated: RealSum, low: float = -np.inf, high: float = np.inf) -> Enclosure:
        lower = {variable: -value for variable, value in negated.items()}
        low, high = max(low, -self._largest(negated)), min(high, self._largest(upper))
        return Enclosure(lower, upper, min(low, high), high)

    def _outputs(self, expression: Expression, values: dict[Source, list[Enclosure]]) -> list[Enclosure]:
        one = {self._program.true: 1.0}
        inputs = [Enclosure(one, one, 1.0, 1.0), *(each for source in expression.sources for each in values[source])]
        weights = np.column_stack([expression.bias, *(each.weights for each in expression.sources.values())])
        errors = np.column_stack([expression.bias_error, *(each.errors for each in expression.sources.values())])
        with np.errstate(all="ignore"):
            sums = [upper_sums(self._program, sign * weights, errors, inputs) for sign in (1, -1)]
        return [self._enclosure(upper, negated) for upper, negated in zip(*sums, strict=True)]

    def _unit(self, activation: Activation, argument: Enclosure) -> Enclosure:
        bottom, top = _heights(activation, argument.low, argument.high)
        slope, below, above = chord_band(activation, argument.low, argument.high)
        if above - below <= (top - bottom) / _STEPS + 8 * ROUNDING * (abs(bottom) + abs(top)):
            one = {self._program.true: 1.0}
            upper, negated = [(slope, argument.upper), (above, one)], [(-slope, argument.lower), (-below, one)]
            return self._enclosure(combined(upper), combined(negated), bottom, top)
        unit = _BentUnit(self._program, activation, argument)
        if is_smooth(activation):
            self._curves.append(unit)
        elif activation.kind == RECTIFIER:
            self.rectifiers += unit.literals
        return unit.output.enclosure


def _heights(activation: Activation, low: float, high: float) -> tuple[float, float]:
    """An activation never falls, so it is between its values at the ends."""
    bottom, top = activation(np.array([low, high])).tolist()
    return bottom - ROUNDING * abs(bottom), top + ROUNDING * abs(top)
