"""The report's plots, as inline SVG."""

from collections.abc import Iterator, Sequence
from itertools import cycle
from typing import NamedTuple

import numpy as np

from cfsolve.support.arrays import Floats
from cfsolve.support.markup import Html, join, tag

# Okabe and Ito's colours. The dashes keep lines apart in black and white.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#777777")
_DASHES = ("none", "7 3", "2 3", "10 3 2 3")
MOST_CURVES = len(_COLOURS)
_WIDTH, _HEIGHT = 820, 300
_LEFT, _RIGHT, _TOP, _BOTTOM = 64, 796, 12, 252


class Curve(NamedTuple):
    name: str
    low: Floats
    high: Floats


def curve_plot(ticks: Floats, costs: Floats, curves: Sequence[Curve], x_label: str, y_label: str) -> Html:
    """Shares against cost, in steps. Each line is the proved share, and its band reaches the most that may hold."""
    xs = _LEFT + costs / ticks[-1] * (_RIGHT - _LEFT)
    bands, lines, keys = [], [], []
    for curve, colour, dashes in zip(curves, _COLOURS, cycle(_DASHES)):
        low, high = _steps(xs, curve.low), _steps(xs, curve.high)
        stroke = {"stroke": colour, "stroke_width": 2, "stroke_dasharray": dashes, "fill": "none"}
        if low != high:
            bands.append(tag("polygon", points=" ".join(low + high[::-1]), fill=colour, opacity=0.15))
        lines.append(tag("polyline", points=" ".join(low), **stroke))
        keys.append(tag("li", tag("svg", tag("path", d="M0 5H30", **stroke), width=30, height=10), curve.name))
    box = f"0 0 {_WIDTH} {_HEIGHT}"
    plot = tag("svg", *_axes(ticks, x_label, y_label), *bands, *lines, viewBox=box, role="img", aria_label=y_label)
    return tag("figure", plot, tag("ul", *keys, class_="legend"))


def bar(low: float, high: float) -> Html:
    """A share: solid as far as it is proved, and pale as far as it may reach."""
    parts = [(1.0, "#eceff2")]
    if not np.isnan(low):
        parts += [(high, "#a8cde3"), (low, _COLOURS[0])]
    boxes = (tag("rect", width=f"{share * 48:.1f}", height=8, fill=colour) for share, colour in parts)
    return tag("svg", *boxes, width=48, height=8, class_="bar", aria_hidden="true")


def _y(share: float) -> float:
    return _BOTTOM - share * (_BOTTOM - _TOP)


def _steps(xs: Floats, shares: Floats) -> list[str]:
    return [f"{x:.1f},{_y(share):.1f}" for i, share in enumerate(shares) for x in xs[i : i + 2]]


def round_ticks(largest: float) -> Floats:
    """Round numbers from 0 that reach `largest`."""
    power = 10 ** np.floor(np.log10(largest / 8))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor * 8 >= largest)
    return np.arange(np.ceil(largest / step) + 1) * step


def _axes(ticks: Floats, x_label: str, y_label: str) -> Iterator[Html]:
    for share in np.linspace(0, 1, 5):
        yield tag("path", d=f"M{_LEFT} {_y(share)}H{_RIGHT}", stroke="#d9dde1" if share else "#555")
        yield tag("text", f"{share:.0%}", x=_LEFT - 8, y=_y(share) + 4, text_anchor="end")
    for tick in ticks:
        x = round(_LEFT + tick / ticks[-1] * (_RIGHT - _LEFT), 1)
        mark = tag("path", d=f"M{x} {_BOTTOM}v5", stroke="#555")
        yield join([mark, tag("text", f"{tick:.4g}", x=x, y=_BOTTOM + 20, text_anchor="middle")])
    yield tag("text", x_label, x=(_LEFT + _RIGHT) / 2, y=_HEIGHT - 6, text_anchor="middle")
    yield tag("text", y_label, transform=f"translate(14 {(_TOP + _BOTTOM) / 2}) rotate(-90)", text_anchor="middle")
